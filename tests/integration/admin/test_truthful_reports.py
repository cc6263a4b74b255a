"""What the API and the command line say of repeated pauses, silent nodes and failed firings."""

import asyncio
import re

import pytest

from quiesce import Context, Cron, Every, PermanentError, workflow
from quiesce.model.statuses import Audit
from quiesce.storage.cluster import control
from tests.support import only_sqlite
from tests.support.commands import invoke
from tests.support.dashboard import logged_in
from tests.support.hosts import admin, advance, reaches
from tests.support.operating import Shop, audited
from tests.support.schedules import START, Reports, admit_now, host_at
from tests.support.storage import execute, reclaim_as_dead


async def cli(database_url, line):
    return (await asyncio.to_thread(invoke, line, QUIESCE_DATABASE_URL=database_url)).stdout


def reasons(pause):
    return [pause.reason, *(it.reason for it in pause.later_reasons)]


async def test_a_repeated_pause_keeps_each_new_reason_and_leaves_the_state_as_it_was(database_url):
    async with Shop(database_url).host() as host:
        first = await host.pause("migration")
        for reason in (None, "migration", "backup é", "backup é"):
            status = await host.pause(reason)
        assert (status.state, reasons(status.pause)) == (first.state, ["migration", "backup é"])
        assert [it["event"] for it in await audited(host)] == ["RuntimePauseRequested", "PauseReasonAdded"]
        status = await host.pause("stuck", hold=True)
        assert (reasons(status.pause)[-1], status.pause.hold, status.pause.persist) == ("stuck", True, False)
        assert "backup é" in await cli(database_url, "status")

        for n in range(11):
            status = await host.pause(str(n))
        assert reasons(status.pause) == ["migration", *map(str, range(1, 11))]

        # Release 1.0 resumes and pauses anew without clearing the later reasons.
        execute(database_url, "UPDATE quiesce_scopes SET paused_at = paused_at + 1, version = version + 1")
        assert reasons((await host.status()).pause) == ["migration"]
        assert (await host.resume()).pause is None


@only_sqlite
@pytest.mark.parametrize("route", ["pause", "workflows/report/pause", "schedules/report/pause", "instances/a/pause"])
async def test_the_pause_of_a_node_workflow_schedule_or_instance_keeps_each_new_reason(database_url, route):
    async with host_at(START, database_url, Reports(Every("1d")).workflow) as host:
        await host.submit("report", id="a", delay="1d")
        node = {"node": host._node().id} if route == "pause" else {}
        for reason in ("first", "first", "second", None, "second"):
            await admin(host, "POST", route, {"reason": reason} | node)
        await admin(host, "POST", route.replace("pause", "resume"), node)
        for reason in ("third", "second"):
            await admin(host, "POST", route, {"reason": reason} | node)
        entries = [(it["event"] == "PauseReasonAdded", it["payload"]["reason"]) for it in await audited(host)]
        assert entries == [(False, "first"), (True, "second"), (False, None), (False, "third"), (True, "second")]
        if not route.startswith("schedules"):
            async with logged_in(host) as visitor:
                assert re.search("third Again by operator, [^:]*: second", await visitor.read("instances/a"))


async def test_a_node_that_stops_reporting_is_silent_and_its_drain_is_not_forgotten(database_url):
    shop = Shop(database_url)
    async with shop.host() as quiet, shop.host(run="none") as peer:
        await shop.running(quiet, "order-1")
        await quiet.pause(node=quiet._node().id)
        node = quiet._node()
        await asyncio.to_thread(node.heartbeat.stop, 60)
        advance("5s", peer)
        [silent] = (await peer.status()).silent_nodes
        assert (silent.id, [it.step for it in silent.oldest_cycles]) == (node.id, ["first"])

        await node.store.write(control.audit, Audit.DRAIN_STARTED, "quiesce", {"node": node.id})
        await peer._node().store.write(reclaim_as_dead, node.id)
        [loss] = await audited(peer, "NodeLost")
        assert (loss["payload"]["wasDraining"], (await peer.status()).silent_nodes) == (True, [])


@only_sqlite
async def test_the_command_line_names_a_silent_node_and_lists_nothing_for_a_second_force(database_url):
    shop = Shop(database_url)
    async with shop.host() as host:
        await shop.running(host, "order-1")
        assert ["order-1" in await cli(database_url, "force") for _ in range(2)] == [True, False]
        await asyncio.to_thread(host._node().heartbeat.stop, 60)
        execute(database_url, "UPDATE quiesce_nodes SET seen_at = seen_at - 5000000")
        assert host._node().id in (await cli(database_url, "status")).partition("do not report")[2]


async def test_a_schedule_tells_how_its_last_firing_went(database_url):
    timing = {"expression": "0 3 1 6 *", "delivery": "permanent"}
    shared = [Cron(**timing, name=name, job="shared") for name in ("full", "delta")]

    @workflow(on=[Cron(**timing, name="own"), *shared, Cron("0 3 1 6 *", name="fresh")])
    async def sync(ctx: Context) -> None:
        if await ctx.wait("fails"):
            raise PermanentError("the feed is gone")

    async with host_at(START, database_url, sync) as host:

        async def outcome(name):
            [found] = [it for it in await host.schedules() if it.name == name]
            return found.last_status, found.last_error and found.last_error.message

        async def fire(name):
            handle = host.handle((await admin(host, "POST", f"schedules/{name}/trigger"))["id"])
            await reaches(handle, "Suspended")
            return handle

        async def end(handle, fails, status="Idle"):
            await handle.signal("fails", fails)
            await reaches(handle, status)

        failed = ("Faulted", "the feed is gone")
        assert await outcome("own") == (None, None)
        await end(await fire("own"), True)
        assert await outcome("own") == failed
        assert (await admin(host, "POST", "schedules/own/resume"))["lastStatus"] == "Faulted"
        assert "Failed with PermanentError" in await cli(database_url, "schedules show own")
        again = await fire("own")
        assert await outcome("own") == ("Suspended", "the feed is gone")
        await end(again, False)
        assert await outcome("own") == ("Finished", None)

        await end(await fire("full"), True)
        await end(await fire("delta"), False)
        assert [await outcome(name) for name in ("full", "delta")] == [failed, ("Finished", None)]
        await end(await fire("fresh"), True, "Faulted")
        assert await outcome("fresh") == failed


@only_sqlite
@pytest.mark.parametrize(
    ("misfire", "later", "said", "hours"),
    [
        ("latest", "3h", "fires at once, for the latest", [3]),
        ("all", "3h", "fires at once, for every", [1, 2, 3]),
        ("skip", "170m", "fires at once, for the latest", [3]),
        ("skip", "3h", "skips what it has missed", []),
    ],
)
async def test_what_a_resumed_schedule_is_said_to_do_is_what_it_does(database_url, misfire, later, said, hours):
    reports = Reports(Every("1h", misfire=misfire))
    async with host_at(START, database_url, reports.workflow) as host:
        await admin(host, "POST", "schedules/report/pause")
        operations = await host._operations()
        assert operations.catching_up(await operations.schedule("report")) is None
        advance(later, host)
        assert said in operations.catching_up(await operations.schedule("report"))
        await admin(host, "POST", "schedules/report/resume")
        await admit_now(host)
        assert len((await admin(host, "GET", "instances"))["items"]) == len(hours)
        await reports.reach(len(hours))
        assert sorted(reports.hours()) == hours
