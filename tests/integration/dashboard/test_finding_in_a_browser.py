"""The list of instances, its search and bulk actions, and the pages of workflows, in a browser."""

import asyncio
from urllib.parse import urlencode

import pytest
from playwright.async_api import expect

from quiesce.admin.dashboard.finding import list_page
from quiesce.model.filters import InstanceFilter
from quiesce.storage.finding import index_walks
from tests.apps.trips import Trips, start
from tests.support.browsers import confirm, control, follow
from tests.support.hosts import admin, reaches


@pytest.fixture
def trips():
    return Trips()


@pytest.fixture
async def host(trips, sqlite_url):
    async with trips.host(sqlite_url) as host:
        yield host


def rows(page):
    return page.locator("tbody .lead .id")


async def count(page, button, question):
    await control(page, "button", button).click()
    await expect(page.get_by_role("dialog").get_by_role("heading")).to_have_text(question)
    return page.get_by_role("dialog")


async def carry_out(page, button, outcome):
    await control(page.get_by_role("dialog"), "button", button).click()
    await expect(page.get_by_role("dialog").get_by_role("heading")).to_have_text(outcome)


async def retried(host):
    entries = (await admin(host, "GET", "audit"))["items"]
    return [id for it in entries if it["event"] == "InstanceRetryRequested" for id in it["payload"]["ids"]]


async def test_after_back_the_form_the_rows_and_a_bulk_retry_agree(page, host):
    for id in ("eu-1", "eu-2", "us-1"):
        await start(host, id, error="no", labels={"region": id[:2]})
    waiting = await start(host, "eu-3", waits=True, error="no", labels={"region": "eu"})
    await page.goto("instances?label=region:eu")
    await page.get_by_label("Label").fill("region:us")
    await page.locator("[name=workflow]").select_option("trip")
    await expect(page.get_by_text("until you press Filter")).to_be_visible()
    await expect(control(page, "button", "Retry all matching")).to_be_hidden()
    await follow(page, control(page, "button", "Filter").click())
    await expect(rows(page)).to_have_text(["us-1"])

    await page.evaluate("history.back()")
    await expect(rows(page)).to_have_text(["eu-3", "eu-2", "eu-1"])
    await expect(page.get_by_label("Label")).to_have_value("region:eu")
    await expect(page.locator("[name=workflow]")).to_have_value("")
    dialog = await count(page, "Retry all matching", "Retry 2 instances?")
    await expect(dialog.locator(".counted")).to_contain_text("Label region:eu")

    await waiting.signal("go")
    await reaches(waiting, "Faulted")
    await start(host, "eu-4", error="no", labels={"region": "eu"})
    await carry_out(page, "Retry 2 instances", "Retried 2 instances")
    await expect(dialog).to_contain_text("1 skipped: neither Faulted nor Cancelled")
    assert await retried(host) == ["eu-1", "eu-2"]


async def test_the_search_box_finds_from_any_page_and_says_how_far_it_looked(page, host, monkeypatch):
    await start(host, "order-1042", waits=True)
    await start(host, "keyed", key="Doc/7", labels={"customer": "50%_ACME"})
    await asyncio.gather(*(start(host, f"newer-{n}") for n in range(3)))
    box = page.get_by_label("Search instances")
    for path, typed, id in [("./", " R-104 ", "order-1042"), ("audit", "doc/7", "keyed"), (None, "50%_acme", "keyed")]:
        if path:
            await page.goto(path)
        await box.fill(typed)
        await follow(page, box.press("Enter"))
        await expect(rows(page)).to_have_text([id])
    await expect(page.locator(".tag.found")).to_have_text("customer:50%_ACME")

    monkeypatch.setattr(list_page, "_SEARCH_TIME", 0)
    monkeypatch.setattr(index_walks, "_FIRST_SLICE", 2)
    await page.goto("instances?q=1042")
    await expect(page.locator("#content")).to_contain_text("No match so far")
    await expect(page.locator("#extent")).to_contain_text("This search looked back to")
    await follow(page, control(page, "link", "Search further back").click())
    await expect(rows(page)).to_have_text(["order-1042"])
    await expect(page.locator("#extent")).to_have_count(0)


async def test_every_filter_is_shown_and_a_last_day_is_included(page, host):
    info = await (await start(host, "today")).describe()
    days = {"until": str(info.created_at.date()), "endedUntil": str(info.finished_at.date())}
    await page.goto("instances")
    await page.get_by_label("Created until").fill(days["until"])
    await page.get_by_label("Ended until").fill(days["endedUntil"])
    await follow(page, control(page, "button", "Filter").click())
    await expect(rows(page)).to_have_text(["today"])

    special = {"status": "Paused,Idle", "heldBy": "Ordered-By", "everInterrupted": "no", "label": "a:b"}
    fields = {name: field.alias for name, field in InstanceFilter.model_fields.items()}
    await page.goto("instances?" + urlencode({name: special.get(alias, "2h") for name, alias in fields.items()}))
    await expect(page.locator("#content")).to_contain_text("No instance matches")
    in_view = """() => [...document.forms.filters.elements]
        .filter((it) => it.name && it.checkVisibility()).map((it) => [it.name, it.value])"""
    assert dict(await page.evaluate(in_view)) == {alias: special.get(alias, "2h") for alias in fields.values()}


async def test_a_bulk_retry_says_what_it_skips_and_warns_of_undone_steps(page, trips, host):
    await start(host, "plain", error="no")
    undone = await start(host, "undone", error="no", undoes=True)
    trips.is_mended = True
    await page.goto("instances?status=Faulted")
    dialog = await count(page, "Retry all matching", "Retry 1 instance?")
    await expect(dialog.locator(".skips")).to_contain_text("1 skipped: compensated")
    await expect(control(dialog.locator(".skips"), "link", "undone")).to_be_visible()
    await dialog.get_by_label("From the step").select_option("pay")
    await expect(dialog.locator("#undone")).to_contain_text("The work of reserve was undone")
    await dialog.get_by_label("From the step").select_option(label="reserve (the first that was undone)")
    await expect(dialog.locator("#undone")).to_contain_text("the first undone step is reserve")
    await expect(dialog.locator("#repeated")).to_contain_text("1 other was not, and would repeat")

    await host.handle("plain").retry()
    await carry_out(page, "Retry 2 instances", "Retried 1 instance")
    await expect(dialog.locator(".skips")).to_contain_text("1 skipped: changed meanwhile")
    await undone.result()
    assert trips.ran.count(("undone", "reserve")) == 2


async def test_instances_are_paused_resumed_and_deleted_in_bulk_and_rows_say_why_they_stand(page, host):
    waiting = await start(host, "waiting", waits=True)
    await start(host, "done")
    await host.submit("elsewhere", id="unserved")
    await page.goto("instances")
    await expect(page.locator("td.detail")).to_contain_text(["No live node runs elsewhere", "Took", "Waiting for go"])
    await page.get_by_label("Select waiting").check()
    await page.get_by_label("Select done").check()
    dialog = await count(page, "Pause selected", "Pause 1 instance?")
    await expect(dialog).to_contain_text("1 skipped: already ended")
    await carry_out(page, "Pause 1 instance", "Paused 1 instance")
    await confirm(page, "Close")
    await expect(page.locator("td.detail").last).to_contain_text("Paused")

    await page.goto("instances?workflow=trip")
    await count(page, "Resume all matching", "Resume 1 instance?")
    await carry_out(page, "Resume 1 instance", "Resumed 1 instance")
    await confirm(page, "Close")
    await reaches(waiting, "Suspended")
    await count(page, "Delete all matching", "Delete 1 instance?")
    await dialog.get_by_label("Reason").fill(" ")
    await control(dialog, "button", "Delete 1 instance").click()
    await expect(dialog.get_by_role("alert")).to_contain_text("the reason is blank")
    await dialog.get_by_label("Reason").fill("erasure")
    await carry_out(page, "Delete 1 instance", "Deleted 1 instance")
    await confirm(page, "Close")
    await expect(rows(page)).to_have_text(["waiting"])


async def test_a_workflows_page_retries_one_group_of_failures_and_fits_a_phone(page, host):
    errors = {"a": "seat 12 is taken", "b": "seat 7 is taken", "c": "seat 7 is taken twice", "w" * 200: "<b>" * 99}
    for id, error in errors.items():
        await start(host, id, error=error, labels={"l" * 200: "v" * 200})
    await start(host, "done")
    await page.set_viewport_size({"width": 360, "height": 740})
    overflow = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
    for path in ("instances?workflow=trip&error=" + "e" * 150, "instances?workflow=trip", "workflows"):
        await page.goto(path)
        assert await page.evaluate(overflow) == 0, path
    await follow(page, control(page, "link", "trip").click())
    assert await page.evaluate(overflow) == 0
    await expect(page.locator("#throughput .legend")).to_contain_text("5 ended 4 faulted", use_inner_text=True)
    await expect(page.locator("#steps tbody strong")).to_have_text(["reserve", "pay"])
    await expect(page.locator("#failures .size")).to_have_text(["2", "1", "1"])
    await control(page.locator("#failures tbody tr").first, "link", "b").wait_for()
    await page.locator("#failures button").first.click()
    await carry_out(page, "Retry 2 instances", "Retried 2 instances")
    assert await retried(host) == ["a", "b"]
