"""Each instance that is not moving says why, and what would move it."""

import re
from unittest import mock

import pytest
import sqlalchemy as sa
from playwright.async_api import expect

from quiesce import Client, Context, workflow
from quiesce.recovery.builtin import DeadNodes
from quiesce.storage.records import recent_audit
from tests.apps import standstill
from tests.apps.standstill import HOLIDAY, reaches_its_step
from tests.support import only_postgres
from tests.support.browsers import control, served
from tests.support.dashboard import logged_in
from tests.support.draining import begin_drain
from tests.support.hosts import admin, make_host, reaches
from tests.support.sql import engine_for

SAID = {
    "signal": ["Waiting for approve or reject, times out in", "when that signal is sent, or at the timeout"],
    "set-aside": ["Waiting for amount", "valid integer", "was set aside", "resume"],
    "sleep": ["Sleeping in night, wakes in", "continues by itself, at 20"],
    "retry": ["Tries call-bank again in", "ConnectionError: the bank does not answer", "The next attempt begins"],
    "throttle": ["send waits for the throttle mail", "when the throttle has room"],
    "batch": ["Waiting for the children of parts", "when they have ended"],
    "parent-limit": ["only 2 of these children at once", "earlier children of batch"],
    "stage": ["An earlier stage of its parent", "earlier stages of staged"],
    "concurrency": ["A concurrency limit is full", "when holder ends or waits"],
    "rate": ["A rate limit is used up", "next looked at in"],
    "order": ["Earlier instances go first", "the turn of first-in-line"],
    "delay": ["Delayed, due in", "Start now ends the delay"],
    "debounce": ["Debounced, due in", "the key draft-7"],
    "key": ["with the key doc-1 goes first", "the turn of first-of-key"],
    "paused": ["Paused By operator,", HOLIDAY, "Resume it"],
    "holder": ["A pause was asked for By operator,", "too slow", "when its running step has ended"],
    "job": ["Paused, with its children By operator,", "wrong prices"],
    "member": ["Paused with its job By operator,", "wrong prices", "Resume job to continue the whole job"],
    "workflow": ["The workflow closed is paused By operator,", "stocktaking", "resume the workflow"],
    "version": ["No live node runs version 1 of renewed", "only version 2"],
    "code": ["The code cannot follow its records", "prepare", "roll back"],
    "operator": ["Interrupted, and waiting for an operator", "auto_resume=False"],
    "cancelled": ["Cancelled By operator,", "a duplicate", "A retry continues it"],
    "loser": ["Cancelled, since it lost a race", "The winner was"],
    "crowd": ["Waiting for vote-", "And 2 more waits"],
    "compensating": ["Compensating, after ValueError", "out of stock", "Tries refund again"],
    "unreachable": ["Never started, since an earlier stage failed", "A retry of its parent doomed"],
    "schedule": ["Its schedule dusting is paused By operator,", "no dust", "Resume or trigger dusting"],
    "idle": ["Waiting for its next firing", "tidying is next due in"],
}


def pattern(*parts):
    return re.compile(".*".join(re.escape(part).replace(r"\ ", r"\s+") for part in parts), re.DOTALL)


async def says(page, id, *parts):
    await page.goto(f"instances/{id}")
    assert pattern(*parts).search(said := await page.locator("#why").inner_text()), said


async def test_each_way_of_standing_still_is_explained_and_fits_a_phone(dashboard_at, sqlite_url):
    async with (
        standstill.standstill(sqlite_url) as (host, ids),
        served(host) as server,
        dashboard_at(server.origin) as page,
    ):
        await page.set_viewport_size({"width": 360, "height": 740})
        for name, parts in SAID.items():
            await says(page, ids[name], *parts)
            assert await page.evaluate("document.documentElement.scrollWidth") <= 360, name
        await page.goto("instances/order")
        await control(page.locator("#why"), "link", "first-in-line").click()
        await expect(page.locator("h1")).to_have_text("first-in-line Suspended")

        for id, wait in (("cancelled", "decision"), ("sleep", "given-up")):
            await page.goto(f"instances/{id}")
            await expect(page.locator(f".step[data-key={wait}] .badge")).to_have_text("Cancelled")
        await expect(page.locator(".step[data-key=night] .badge")).to_have_text("Waiting")


@only_postgres
async def test_the_same_causes_are_found_on_postgresql(database_url):
    async with standstill.standstill(database_url) as (host, ids), logged_in(host) as visitor:
        for name, parts in SAID.items():
            await reads(visitor, ids[name], *parts)


@pytest.fixture
async def host(sqlite_url):
    async with make_host(sqlite_url, standstill.single, standstill.approve, max_cycles=1, lease="10m") as host:
        yield host


async def test_what_holds_up_many_instances_is_named_on_each(page, host, sqlite_url):
    await reaches(await host.submit("approve", id="waiting"), "Suspended")
    await reaches_its_step(await host.submit("single", id="running"))
    await page.goto("instances/running")
    await expect(page.locator("#why")).to_have_count(0)
    for id in ("next", "later"):
        await host.submit("approve", id=id)
    await says(page, "later", "The only slot is busy", "max_cycles", "Ahead of it in this workflow: 1.")
    async with Client(database_url=sqlite_url) as client:
        await client.submit("aprove", id="mistyped")
    await says(page, "mistyped", "No live node runs aprove", "check the name")

    node = (await host.status()).nodes[0]
    await admin(host, "POST", "pause", {"node": node.id, "reason": "a bad disk"})
    await says(page, "next", f"The node {node.hostname}", "is paused By operator,", "a bad disk", "Resume the node")
    await admin(host, "POST", "resume", {"node": node.id})
    await admin(host, "POST", "pause", {"reason": "an upgrade", "hold": True})
    await says(page, "waiting", "Waiting for approve", "All work is paused By operator,", "an upgrade")
    await says(page, "running", "All work is paused", "stops when its running step has ended")


@only_postgres
async def test_an_instance_whose_node_drains_or_has_died_says_so(dashboard_at, database_url, monkeypatch):
    async with (
        make_host(database_url, run="none") as watcher,
        served(watcher) as server,
        dashboard_at(server.origin) as page,
        make_host(database_url, standstill.single, drain_deadline="10m", shutdown_timeout="11m") as worker,
    ):
        running = await worker.submit("single", id="running")
        await reaches_its_step(running)
        await admin(watcher, "POST", "instances", {"workflow": "single", "id": "delayed", "delay": "1d"})
        begin_drain(worker)
        try:
            await page.goto("instances/running")
            await expect(page.locator("#why")).to_contain_text(pattern("Its node", "is draining", "another node"))
            await says(page, "delayed", "Delayed", "Every node that runs single is draining")
        finally:
            await running.cancel(force=True)

        monkeypatch.setattr(DeadNodes, "recover", mock.AsyncMock())  # Even a paused node would take the orphan back.
        orphan = "status = 'Executing', node = 'gone', held_by = NULL, wake_at = NULL"
        change(database_url, f"UPDATE quiesce_instances SET {orphan} WHERE id = 'delayed'")
        await says(page, "delayed", "Its node gone has died", "Nothing is running it")
        await expect(page.locator(".timeline .now")).to_have_count(0)


def change(database_url, statement):
    with engine_for(database_url) as engine, engine.begin() as connection:
        connection.execute(sa.text(statement))


async def reads(visitor, id, *parts):
    said = re.sub(r" (?=[,.:])", "", await visitor.read(f"instances/{id}"))
    assert pattern(*parts).search(said), said


@only_postgres
async def test_an_instance_that_depends_on_another_node_says_whether_that_answers(database_url):
    async with make_host(database_url, run="none") as host, logged_in(host) as visitor:
        for id in ("queued", "suspect", "running"):
            await admin(host, "POST", "instances", {"workflow": "far", "id": id})
        # A node that takes nothing, since it is only a row.
        fields = """'id', 'peer', 'workflows', '[["far", 1]]', 'lease', 10000000000, 'seen_at', seen_at + 1000000000"""
        copy = f"json_populate_record(n, json_build_object({fields}))"
        change(database_url, f"INSERT INTO quiesce_nodes SELECT r.* FROM quiesce_nodes n, {copy} r")
        change(database_url, "UPDATE quiesce_instances SET held_by = 'suspect', queue = NULL WHERE id = 'suspect'")
        owned = "status = 'Executing', node = 'peer', queue = NULL"
        change(database_url, f"UPDATE quiesce_instances SET {owned} WHERE id = 'running'")
        await reads(visitor, "queued", "Queued for a node", "takes it as soon as it can")
        await reads(visitor, "suspect", "Suspected of crashing nodes", "no other suspect")
        await reads(visitor, "running", "On the node peer")

        change(database_url, "UPDATE quiesce_nodes SET seen_at = seen_at - 2 * 1000000000 WHERE id = 'peer'")
        await reads(visitor, "queued", "The node", "peer is not answering", "start another that runs far")
        await reads(visitor, "running", "Its node", "peer is not answering", "crash recovery")


@workflow
async def endless(ctx: Context, n: int):
    await ctx.step("work", standstill.for_ever, ctx.instance_id)


@workflow
async def supervisor(ctx: Context):
    await ctx.map("parts", endless, [1, 2])


async def test_a_running_member_of_a_job_names_each_pause_that_was_asked_for(sqlite_url):
    async with make_host(sqlite_url, supervisor, endless) as host, logged_in(host) as visitor:
        await host.submit(supervisor, id="job")
        first, second = await standstill.children_of(host, "job", 2)
        for id in (first, second):
            await reaches_its_step(host.handle(id))
        await admin(host, "POST", f"instances/{second}/pause", {"reason": "its own"})
        await admin(host, "POST", "instances/job/pause", {"reason": "all of it", "children": True})
        of_job = ["A pause of its job was asked for By operator,", "all of it", "Resume job to withdraw"]
        await reads(visitor, first, *of_job)
        await reads(visitor, second, "A pause was asked for By operator,", "its own", *of_job)


async def test_an_instance_whose_schedule_is_gone_says_so(sqlite_url):
    async with make_host(sqlite_url, standstill.closed) as host, logged_in(host) as visitor:
        await admin(
            host, "POST", "schedules", {"name": "brief", "workflow": "closed", "every": "300d", "delivery": "permanent"}
        )
        id = (await admin(host, "POST", "schedules/brief/trigger"))["id"]
        await reaches(host.handle(id), "Idle")
        await admin(host, "POST", "schedules/brief/delete")
        await reads(visitor, id, "Cancelled, since its schedule brief was removed", "Nothing fires it")
        # Release 1.0 removes a schedule without ending its instance.
        change(sqlite_url, "UPDATE quiesce_instances SET status = 'Idle', finished_at = NULL")
        await reads(visitor, id, "Its schedule brief no longer exists", "runs again only if")


async def test_a_pause_whose_author_is_not_found_says_how_far_it_looked(host, monkeypatch):
    monkeypatch.setattr(recent_audit, "SEARCHED", 1)
    for id in ("early", "late"):
        await host.submit("approve", id=id, delay="1d")
        await admin(host, "POST", f"instances/{id}/pause", {"reason": "early"})
    async with logged_in(host) as visitor:
        assert "The latest 1 entries of the audit log do not say by whom" in await visitor.read("instances/early")
        assert pattern("Paused By operator", "early", "Delayed").search(await visitor.read("instances/late"))
