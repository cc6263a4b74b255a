"""A page that is not current says so, whatever the cause."""

import asyncio
import signal

import pytest
from playwright.async_api import expect

from tests.apps.shop import Shop
from tests.support import only_postgres
from tests.support.browsers import confirm, control
from tests.support.dashboard import token
from tests.support.hosts import admin

HIDE = """(hidden) => {
  Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
  document.dispatchEvent(new Event("visibilitychange", { bubbles: true }));
}"""


@pytest.fixture
async def host(sqlite_url):
    shop = Shop()
    async with shop.host(sqlite_url) as host:
        await shop.fill(host)
        yield host


async def open_with_clock(page, path):
    await page.clock.install()
    await page.goto(path)


async def is_stale(page, cause):
    await page.clock.fast_forward(10_000)
    await expect(page.locator("#stale")).to_contain_text(f"{cause}, so this page is out of date")
    await expect(page.locator("#stale")).to_be_visible()
    await expect(page.locator("#content")).to_have_css("filter", "grayscale(1)")


async def is_fresh(page):
    await expect(page.locator("#stale")).to_be_hidden()
    await expect(page.locator("#live")).to_have_text("Live")


async def select_heading(page):
    await page.locator("h1").evaluate("(heading) => getSelection().selectAllChildren(heading)")


async def update(page):
    async with page.expect_response(page.url):
        await page.clock.fast_forward(5_000)


@only_postgres
async def test_safe_to_stop_is_struck_out_when_the_node_hangs_or_dies_or_loses_its_database(
    deployment, postgres, dashboard_at
):
    node = await asyncio.to_thread(deployment.start, "tests.apps.operated:host", lease="10m")
    node.admin("POST", "pause")
    async with dashboard_at(f"http://127.0.0.1:{node.port}") as page:
        await open_with_clock(page, "./")
        heading = page.locator("h1")
        await expect(heading).to_have_text("Safe to stop")
        await select_heading(page)
        node.signal(signal.SIGSTOP)
        await is_stale(page, "while text is selected")
        await expect(page.locator("#verdict")).to_contain_text("Out of date")
        await expect(heading).to_have_css("text-decoration-line", "line-through")

        await page.evaluate("getSelection().removeAllRanges()")
        await control(page, "button", "Resume").click()
        await is_stale(page, "The node does not answer")
        node.signal(signal.SIGCONT)
        await page.keyboard.press("Escape")
        await is_fresh(page)
        await expect(heading).to_have_css("text-decoration-line", "none")

        await asyncio.to_thread(postgres.stop)
        await update(page)
        await expect(heading).to_have_text("Cannot tell whether it is safe to stop")
        await expect(page.locator(".badge.good")).to_have_count(0)
        node.kill()
        await is_stale(page, "The node does not answer")


async def test_each_thing_that_holds_updates_marks_the_page(page, host):
    await open_with_clock(page, "instances")
    await page.get_by_label("Select request").check()
    await host.submit("echo", 1, id="newcomer")
    await is_stale(page, "Updates wait while rows are ticked")
    await expect(control(page, "link", "newcomer")).to_have_count(0)
    await page.get_by_label("Select request").uncheck()
    await expect(control(page, "link", "newcomer")).to_be_visible()
    await is_fresh(page)

    await page.evaluate(HIDE, True)
    await is_stale(page, "Updates wait while the tab is hidden")
    await page.evaluate(HIDE, False)
    await is_fresh(page)


async def test_not_live_is_remembered_and_marks_every_page(page, host):
    await open_with_clock(page, "./")
    await control(page, "button", "Live").click()
    for path in (f"nodes/{host._node().id}", "instances/request", "schedules/yearly", "throttles", "audit"):
        await page.goto(path)
        await expect(page.locator("#live")).to_have_text("Not live")
        await is_stale(page, "Live updates are off")
    await control(page, "button", "Not live").click()
    await is_fresh(page)
    await page.reload()
    await is_fresh(page)


async def test_the_page_behind_a_dialog_is_updated_and_an_ended_login_keeps_what_was_typed(page, host):
    await open_with_clock(page, "./")
    await control(page, "button", "Force drain").click()
    await page.keyboard.type("half a reason")
    await host.pause()
    await update(page)
    await expect(page.locator("h1")).to_have_text("Safe to stop")

    [session] = [cookie for cookie in await page.context.cookies() if "session" in cookie["name"]]
    await page.context.add_cookies([session | {"value": token(ttl=-60)}])
    await is_stale(page, "Your login has ended")
    await expect(page.get_by_role("dialog").get_by_label("Reason")).to_have_value("half a reason")
    await page.keyboard.press("Escape")
    await page.clock.fast_forward(5_000)
    await expect(page.locator("#problem")).to_contain_text("the token has expired")


async def test_the_focus_stays_on_its_control_when_an_update_moves_or_removes_it(page, host):
    await open_with_clock(page, "./")
    button = control(page, "button", "Pause the workflow pay")
    await button.focus()
    await admin(host, "POST", "instances", {"workflow": "absent"})
    await update(page)
    await expect(page.get_by_text("No live node runs absent")).to_be_visible()
    await expect(button).to_be_focused()

    # The element of the first warning is reused for the one that comes before it.
    link = control(page.locator(".banner"), "link", "absent")
    await link.focus()
    await admin(host, "POST", "instances", {"workflow": "a-first"})
    await update(page)
    await expect(page.get_by_text("No live node runs a-first")).to_be_visible()
    await expect(link).to_be_focused()

    await button.focus()
    await admin(host, "POST", "workflows/pay/pause")
    await update(page)
    await expect(control(page, "button", "Resume the workflow pay")).to_be_visible()
    await expect(page.locator("li[data-key=pay]")).to_be_focused()


async def test_a_blank_reason_is_refused_and_an_old_tab_can_log_out(page, host):
    await page.goto("./")
    for opener, verb in (("Pause", "Pause"), ("Force drain", "Force drain"), ("Pause the workflow pay", "Pause")):
        await control(page, "button", opener).click()
        dialog = page.get_by_role("dialog")
        await dialog.get_by_label("Reason").fill(" \u00a0\u200b")
        await control(dialog, "button", verb).click()
        await expect(dialog.get_by_role("alert")).to_contain_text("the reason is blank")
        if "workflow" not in opener:
            await page.keyboard.press("Escape")
    assert (await admin(host, "GET", "audit"))["items"] == []
    await dialog.get_by_label("Reason").fill("")
    await confirm(page, "Pause")

    [session] = [cookie for cookie in await page.context.cookies() if "session" in cookie["name"]]
    await page.context.add_cookies([session | {"value": token(subject="a later login")}])
    await control(page, "button", "Log out").click()
    await expect(page.locator("h1")).to_have_text("Log in")
    assert not [cookie for cookie in await page.context.cookies() if "session" in cookie["name"]]
