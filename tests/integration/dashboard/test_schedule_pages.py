"""The pages of schedules and throttles."""

import re

import pytest
from playwright.async_api import expect

from quiesce import Context, Cron, Every, PermanentError, workflow
from quiesce.admin.dashboard import schedule_pages
from quiesce.storage.finding import name_search
from quiesce.storage.reports import throttle_usage
from tests.support.browsers import confirm, control
from tests.support.dashboard import link, logged_in, text_of
from tests.support.hosts import admin, advance, reaches
from tests.support.schedules import START, Reports, host_at
from tests.support.throttles import Service
from tests.support.waiting import eventually

MARKUP = "<img src=x> é?#%"


@workflow(on=[Cron("0 3 1 6 *", name="sync", delivery="permanent")])
async def sync(ctx: Context) -> None:
    raise PermanentError("the feed is gone")


@pytest.fixture
def reports():
    return Reports(Every("1h", name="hourly", misfire="latest"))


@pytest.fixture
def service():
    return Service()


@pytest.fixture
async def host(sqlite_url, reports, service):
    async with host_at(START, sqlite_url, sync, reports.workflow, service.first) as host:
        yield host


def names(response):
    return re.findall(r'<tr data-key="(.*?)"', response.text)


async def test_a_permanent_schedule_whose_firing_failed_shows_as_failed(page, host):
    await reaches(host.handle((await admin(host, "POST", "schedules/sync/trigger"))["id"]), "Idle")
    await page.goto("schedules")
    row = page.locator("tr[data-key=sync]")
    await expect(row.locator(".badge")).to_have_text(["Failed", "Faulted"])
    await expect(row).to_contain_text("the feed is gone")
    await page.goto("./")
    await control(page.locator(".banner.bad"), "link", "sync").click()
    await expect(page.locator("h1")).to_have_text("sync Failed")


async def test_the_dialog_says_that_a_resumed_schedule_fires_at_once(page, host, reports):
    await page.goto("schedules")
    await control(page, "button", "Pause hourly").click()
    await confirm(page, "Pause")
    await control(page, "button", "Resume hourly").click()
    await expect(page.get_by_role("dialog")).to_contain_text("It has missed nothing so far. If you resume it after")
    advance("3h", host)
    await page.reload()
    await control(page, "button", "Resume hourly").click()
    await expect(page.get_by_role("dialog")).to_contain_text("It fires at once, for the latest occurrence")
    await confirm(page, "Resume")
    await reports.reach(1)
    assert reports.hours() == [3]


async def test_a_stored_schedule_is_set_found_changed_backfilled_triggered_and_deleted(page, host, reports):
    await page.goto("schedules")
    await control(page, "button", "Set a schedule").click()
    dialog = page.get_by_role("dialog")
    await dialog.get_by_label("Name", exact=True).fill(MARKUP)
    await dialog.get_by_label("Workflow").select_option("report")
    await dialog.get_by_label("Cron", exact=True).fill("0 9 * * *")
    await dialog.get_by_label("Time zone").fill("Asia/Tokyo")
    await dialog.get_by_label("Input").fill("{oops")
    await control(dialog, "button", "Set").click()
    await expect(dialog.get_by_role("alert")).to_contain_text("not valid JSON")
    await dialog.get_by_label("Input").fill("41")
    await dialog.get_by_label("Name", exact=True).fill("a/b")
    await control(dialog, "button", "Set").click()
    await expect(dialog.get_by_role("alert")).to_have_text("name: the value 'a/b' contains '/'")
    await dialog.get_by_label("Name", exact=True).fill(MARKUP)
    await confirm(page, "Set")

    await page.get_by_label("Part of a schedule").fill("IMG")
    await page.keyboard.press("Enter")
    await expect(page.locator("tbody strong")).to_have_text([MARKUP])
    await control(page, "link", MARKUP).click()
    await control(page, "button", "Set").click()
    await dialog.get_by_label("Input").fill("42")
    await confirm(page, "Set")
    await expect(page.locator("#definition")).to_contain_text("0 9 * * * Asia/Tokyo")

    await control(page, "button", "Backfill").click()
    await dialog.get_by_label("Since").fill("2030-12-30")
    await dialog.get_by_label("Until").fill("2030-12-31T12:00")
    await confirm(page, "Backfill")
    await expect(page.get_by_role("status")).to_contain_text("fires 2 occurrences")
    await control(page, "button", "Trigger").click()
    await confirm(page, "Trigger")
    await reports.reach(3)
    assert reports.fired == [(MARKUP, 0, 42)] * 3

    await control(page, "button", "Delete").click()
    await confirm(page, "Delete")
    await expect(page.locator("tbody strong")).to_have_text(["hourly", "sync"])


async def test_spaces_around_a_typed_name_make_no_second_schedule(host):
    await host.schedule("padded ", "report", Every("1d"))
    async with logged_in(host) as visitor:
        for name in ("nightly", " nightly\xa0"):
            await visitor.act("set-schedule", name=name, workflow="report", every="1d")
        hidden = re.search(r'name="replaces" value="(.*?)"', (await visitor.get("schedules/padded%20")).text)
        await visitor.act("set-schedule", replaces=hidden[1], workflow="report", every="2d")
    assert [it.name for it in await host.schedules() if it.stored] == ["nightly", "padded "]


async def test_throttles_show_their_limits_and_who_waits_and_these_pages_fit_a_phone(page, host, service):
    limits = {"name": "w" * 150, "concurrency": 1, "rate": 100, "per": "1m"}
    await service.start(host, "a", limits)
    await service.queue(host, "b", limits)
    await host.schedule("w" * 150, "report", Every("1d"))
    await host.pause("w" * 300)
    await page.set_viewport_size({"width": 360, "height": 740})
    for path in ("./", f"nodes/{host._node().id}", "schedules", f"schedules/{'w' * 150}", "audit", "throttles"):
        await page.goto(path)
        assert await page.evaluate("document.documentElement.scrollWidth") <= 360, path
    await expect(page.locator("tbody td")).to_contain_text(
        ["holds up first", "wait", "1 at once, 100 per 1m", "1", "1"]
    )


async def test_schedules_are_paged_and_searched_and_a_search_says_how_far_it_looked(database_url, monkeypatch):
    monkeypatch.setattr(schedule_pages, "_ROWS", 2)
    reports = Reports(Every("1d", name="declared"))
    async with host_at(START, database_url, reports.workflow) as host, logged_in(host) as visitor:
        for name in (".", "50%", "a_b", "axb", "Tenant-1", "tenant-2", "tenant-3", "Éva!"):
            await host.schedule(name, "report", Every("1d"))
        for reason in ("unpaid", "closed"):
            await admin(host, "POST", "schedules/tenant-2/pause", {"reason": reason})
        assert re.search("by operator: unpaid Paused again .* closed", await visitor.read("schedules/tenant-2"))

        async def all_pages(path):
            found = []
            while path:
                response = await visitor.get(path)
                found += names(response)
                path = link(response, "Next")
            return found

        assert await all_pages("schedules") == [it.name for it in await host.schedules()]
        assert len(await all_pages("schedules?q=REPORT")) == 9
        for query, expected in [("%25", ["50%"]), ("a_", ["a_b"]), ("+%C3%89VA!+", ["Éva!"]), ("%5C", [])]:
            assert await all_pages(f"schedules?q={query}") == expected
        assert "A stored schedule" in await visitor.read(link(await visitor.get("schedules"), r"\."))

        monkeypatch.setattr(name_search, "SEARCHED", 3)
        assert await all_pages("schedules?q=tenant") == ["Tenant-1", "tenant-2", "tenant-3"]
        assert await all_pages("schedules?only=paused") == ["tenant-2"]
        assert "so far Show all. This page looked at 3 schedules" in await visitor.read("schedules?q=tenant-3")
        for path, status in [("schedules?q=%00", 400), ("throttles?cursor=%00", 400), ("schedules/axc", 404)]:
            assert (await visitor.get(path)).status_code == status


async def test_counting_the_waiters_of_a_throttle_stops_at_a_cap_and_says_so(database_url, service, monkeypatch):
    async with host_at(START, database_url, service.first) as host, logged_in(host) as visitor:
        assert "No throttle is in use" in await visitor.read("throttles")
        await service.start(host, "running")
        for id in "abcd":
            await service.queue(host, id)
        await host.handle("a").pause()
        assert "api holds up first Steps wait 1 at once 1 3" in await visitor.read("throttles?q=AP")
        assert "No throttle matches" in await visitor.read("throttles?q=other")
        monkeypatch.setattr(throttle_usage, "COUNTED", 2)
        assert "1 at once 1 2 +" in text_of(await visitor.get("throttles"))
        service.end_all()
        await eventually(lambda: len(service.began) == 4)
