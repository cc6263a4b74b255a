"""The dashboard in a headless browser, against a host that the test serves on loopback."""

import pytest
from playwright.async_api import expect

from tests.apps.shop import Shop
from tests.support.browsers import confirm, control
from tests.support.dashboard import token
from tests.support.hosts import admin, reaches

MARKUP = "<img src=x><script>document.title = 'changed'</script>"


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
async def host(shop, sqlite_url):
    await shop.interrupt_a_shipment(sqlite_url)
    async with shop.host(sqlite_url) as host:
        await host.handle("shipment").result()
        await shop.fill(host)
        yield host


async def test_an_operator_pauses_and_resumes_by_keyboard_and_sees_changes_live(page, host, server):
    await page.context.clear_cookies()
    await page.goto(f"login#token={token()}", wait_until="commit")
    await page.wait_for_url(f"{server.origin}/admin/")
    assert await page.evaluate("document.cookie") == ""
    await control(page, "button", "Pause").press("Enter")
    await page.keyboard.press("Escape")
    assert not host.quiescence.reason
    await page.keyboard.press("Enter")
    await page.keyboard.type("database upgrade")
    async with page.expect_event("load"):
        await page.keyboard.press("Enter")
    await expect(page.locator("h1")).to_have_text("Safe to stop")
    assert (await host.status()).state.pause_reason_text == "database upgrade"

    await control(page, "button", "Resume").click()
    await confirm(page, "Resume")
    await expect(page.locator("h1")).to_contain_text("Not safe to stop")

    await control(page, "link", "All drains").focus()
    await admin(host, "POST", "pause", {"reason": "from the API"})
    await expect(page.locator(".verdict")).to_contain_text("from the API")
    await expect(control(page, "link", "All drains")).to_be_focused()


async def test_an_operator_finds_what_was_interrupted_and_reads_its_timeline(page):
    await page.goto("./")
    await control(page, "link", "Instances").click()
    await control(page, "link", "Interrupted").click()
    await expect(page.get_by_text("Nothing is Interrupted now")).to_be_visible()
    await control(page, "link", "Ever interrupted").click()
    await page.wait_for_url("instances?everInterrupted=true")
    await page.keyboard.press("/")
    await page.keyboard.type("ship\n")
    await page.wait_for_url("instances?q=ship&everInterrupted=true")
    await expect(page.locator("tbody .id")).to_have_text(["shipment"])
    await control(page, "link", "shipment").click()
    await expect(page.locator(".timeline .warn").first).to_contain_text("Interrupted in book-courier DeadlineBreach")
    await expect(page.locator(".step strong")).to_have_text(["charge", "book-courier", "email"])


async def test_an_operator_retries_from_a_step_and_cancels_ticked_rows(page, shop, host):
    shop.declined, charges = None, shop.charges
    await page.goto("instances/payment")
    await page.locator(".step summary").first.click()
    await control(page, "button", "Retry from this step").first.click()
    await confirm(page, "Retry")
    await expect(page.locator("h1")).to_contain_text("Finished")
    assert shop.charges == charges + 1

    await page.goto("instances")
    await page.get_by_label("Select request").check()
    await control(page, "button", "Cancel selected").click()
    await control(page, "button", "Cancel 1 instance").click()
    await reaches(host.handle("request"), "Cancelled")


async def test_markup_is_shown_as_text_and_a_refusal_keeps_what_was_typed(page, host):
    await (await host.submit("echo", MARKUP, id="markup")).result()
    await page.goto("instances/markup")
    await expect(page.locator("#input")).to_have_text(f'"{MARKUP}"')

    await page.goto("instances/request")
    await control(page, "button", "Signal").click()
    await page.get_by_label("Payload").fill(MARKUP)
    await control(page.get_by_role("dialog"), "button", "Signal").click()
    await expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("not valid JSON")
    await expect(page.get_by_label("Payload")).to_have_value(MARKUP)
    await page.get_by_label("Payload").fill(f'"{MARKUP}"')
    await confirm(page, "Signal")
    await expect(page.locator("#result")).to_have_text(f'"{MARKUP}"')
    await expect(page.locator("main img, main script")).to_have_count(0)


async def test_links_and_forms_reach_an_instance_whatever_its_id(page, host):
    ids = [".", "..", " ", " é?#%2e%2E 50% 🙂+\\\"'&amp; "]
    for id in ids:
        await host.submit("echo", 1, id=id, delay="1d")
    for row, id in enumerate(reversed(ids)):
        await page.goto("instances")
        await page.locator("tbody a.id").nth(row).click()
        await control(page, "button", "Pause").click()
        await confirm(page, "Pause")
        assert (await host.handle(id).describe()).status == "Paused"
    await page.goto("instances?status=Paused")
    await page.get_by_label("Select every row").check()
    await control(page, "button", "Cancel selected").click()
    await control(page, "button", "Cancel 4 instances").click()
    await confirm(page, "Close")
    assert {(await host.handle(id).describe()).status for id in ids} == {"Cancelled"}


async def test_pages_fit_a_phone_and_follow_or_override_its_theme(page, host):
    await (await host.submit("echo", "x" * 500, id="w" * 200)).result()
    await page.set_viewport_size({"width": 360, "height": 740})
    for path in ("./", "instances", "instances/shipment", "instances/" + "w" * 200, "schedules", "audit"):
        await page.goto(path)
        assert await page.evaluate("document.documentElement.scrollWidth") <= 360, path

    background = "getComputedStyle(document.body).backgroundColor"
    light = await page.evaluate(background)
    await page.get_by_label("Switch between light and dark").click()
    await page.reload()
    dark = await page.evaluate(background)
    assert dark != light
    if page.context.browser.browser_type.name == "chromium":  # Firefox cannot emulate the system's theme.
        await page.emulate_media(color_scheme="dark")
        await page.get_by_label("Switch between light and dark").click()
        assert await page.evaluate(background) == light
        await page.evaluate("localStorage.clear()")
        await page.reload()
        assert await page.evaluate(background) == dark


async def test_an_open_page_holds_up_no_stop_and_says_that_it_is_out_of_date(page, server):
    await page.goto("./")
    async with page.expect_response(page.url):
        pass
    server.should_exit = True
    await expect(page.get_by_role("alert")).to_contain_text("this page is out of date")
    assert not server.server_state.connections
