"""What many schedules cost, in statements and in the rows that a tick finds."""

import asyncio
import collections
import contextlib
import sqlite3

import pytest

from quiesce import Cron, Every, workflow
from quiesce.storage.schedules import outlook
from quiesce.storage.schedules.rows import LockedSchedules
from quiesce.storage.transaction.batch import Batch
from tests.support import only_sqlite
from tests.support.hosts import admin, advance, reaches
from tests.support.schedules import START, Reports, found_due, host_at, next_hours
from tests.support.storage import execute
from tests.support.waiting import eventually


@pytest.fixture
def batches(monkeypatch):
    """For each batch that has written schedules: how many, and how many statements it sent before it finished."""
    sent, found = collections.Counter(), []
    init, finish = Batch.__init__, Batch.finish

    class Counting:
        def __init__(self, db):
            self._db = db

        def __getattr__(self, name):
            sent[self] += callable(getattr(self._db, name))
            return getattr(self._db, name)

    def finish_and_note(batch):
        if any(batch.state(LockedSchedules).values()):
            found.append((len(batch.state(LockedSchedules)), sent[batch.db]))
        finish(batch)

    monkeypatch.setattr(Batch, "__init__", lambda batch, db, *args, **more: init(batch, Counting(db), *args, **more))
    monkeypatch.setattr(Batch, "finish", finish_and_note)
    return found


async def test_schedules_are_declared_stored_and_admitted_together(database_url, batches):
    kinds = [{}, {"max_outstanding": 1}, {"delivery": "permanent"}]
    reports = Reports(*(Cron("@hourly", name=f"declared-{n}", **kinds[n % 3]) for n in range(120)))
    async with host_at(START, database_url, reports.workflow) as host:
        assert [count for count, _ in batches] == [120]
        await admin(host, "POST", "workflows/report/pause")
        await asyncio.gather(
            *(host.schedule(f"stored-{n}", "report", Cron("@hourly", **kinds[n % 3])) for n in range(120))
        )
        stored = len(batches)
        advance("1h", host)

        async def are_admitted():
            return set((await next_hours(host)).values()) == {2}

        await eventually(are_admitted)
        assert (await admin(host, "GET", "summary"))["counts"]["Pending"] == 240
    # The clock may move between the reads of the two tables.
    assert [count for count, _ in batches[stored:]] in ([240], [120, 120])
    assert max(statements for _, statements in batches) < 30


async def test_a_tick_finds_no_schedule_that_lacks_room_or_a_node(database_url):
    @workflow
    async def child(ctx):
        await ctx.wait("go")

    @workflow
    async def spawner(ctx):
        await ctx.spawn("child", child.call())

    async def all_wait():
        return not await found_due(host)

    hourly = {"interval": "1h", "misfire": "all"}
    async with host_at(START, database_url, Reports(Every(name="dropped", **hourly)).workflow):
        pass
    reports = Reports(Every(name="limited", max_outstanding=1, **hourly), holds=True)
    async with host_at(START, database_url, reports.workflow, spawner, child) as host:
        await host.schedule("unserved", "absent", Every(**hourly))
        await host.schedule("parent", spawner, Every(delivery="permanent", **hourly))
        advance("2h", host)
        await eventually(all_wait)
        assert await next_hours(host) == {"dropped": 1, "unserved": 1, "limited": 2, "parent": 2}

        async def waiting():
            found = [it async for it in host.instances(status="Suspended")]
            return len(found) == 2 and found

        for instance in await eventually(waiting):
            await host.handle(instance.id).signal("go")

        async def have_gone_on():
            return await next_hours(host) == {"dropped": 1, "unserved": 1, "limited": 3, "parent": 3}

        await eventually(have_gone_on)


@pytest.mark.parametrize("way", ["beside it", "after a rollback"])
async def test_a_schedule_goes_on_when_release_1_0_has_ended_its_firing(database_url, way):
    reports = Reports(holds=True)
    end = "UPDATE quiesce_instances SET status = 'Finished', finished_at = updated_at"
    old_node = (
        "INSERT INTO quiesce_nodes (id, scope, hostname, pid, started_at, lease, workflows, schedules, seen_at, reason,"
        " active, control_version, recoverables, forced)"
        " SELECT 'old', scope, hostname, pid, 0, lease, workflows, '{}', seen_at, reason, 0, 0, '[]', forced"
        " FROM quiesce_nodes"
    )

    async def has_no_room():
        return reports.fired and not await found_due(host)

    host = host_at(START, database_url, reports.workflow)
    async with host:
        await host.schedule("acme", "report", Every("1h", misfire="all", max_outstanding=1))
        advance("2h", host)
        await eventually(has_no_room)
        await reaches(host.handle((await host.schedules())[0].last_instance_id), "Suspended")
        if way == "beside it":
            with host._node().store.database.hold_presence("old"):
                execute(database_url, old_node, end)
                await reports.reach(2)
    if way == "after a rollback":
        execute(database_url, end)
        async with host:
            await reports.reach(2)
    assert reports.hours() == [1, 2]


@only_sqlite
async def test_a_tick_reads_schedules_only_through_their_indexes(database_url):
    async with host_at(START, database_url):
        pass
    with contextlib.closing(sqlite3.connect(database_url.removeprefix("sqlite:///"))) as database:
        for statement in (*outlook._GLANCE, *outlook._DUE, *outlook._AHEAD, *outlook._WAITING):
            plan = database.execute(f"EXPLAIN QUERY PLAN {statement.sql('sqlite')}", collections.defaultdict(int))
            reads = [row[3] for row in plan if "quiesce_" in row[3]]
            assert reads and all(
                "_due (scope=? AND workflow=? AND <expr>" in it or "_by_cursor" in it or "_waiting" in it
                for it in reads
            ), reads
