"""N3 on both databases: the limits, the order of the line, and every way in which a place comes back."""

import asyncio
import contextlib
import copy
import json
import time
from types import SimpleNamespace

import pytest
from sqlalchemy import text

from quiesce import Context, PermanentError, Retry, RetryAfter, Throttle, workflow
from quiesce.recovery.builtin import Retention
from quiesce.runtime.execution.steps.throttling import Place
from quiesce.storage.backends.postgres.connection import PostgresConnection
from quiesce.storage.backends.sqlite.connection import SqliteConnection
from quiesce.storage.instances.throttles import settling
from quiesce.storage.instances.throttles.requests import Unsettled
from quiesce.storage.schema.instance import Fence
from tests.support import only_postgres, only_sqlite
from tests.support.hosts import admin, advance, make_host, reaches, set_back
from tests.support.sql import engine_for, query
from tests.support.storage import column, execute
from tests.support.throttles import ONE, Service, becomes, in_use, stored_rows
from tests.support.waiting import eventually


@pytest.fixture
def api():
    return Service()


def host_for(database_url, api, *others, **settings):
    return make_host(database_url, api.first, api.second, *others, **{"lease": "3650d"} | settings)


async def results(*handles):
    return await asyncio.gather(*(handle.result() for handle in handles))


async def test_workflows_on_two_nodes_share_a_throttle_in_the_order_of_asking(database_url, api):
    async with (
        host_for(database_url, api, run=["first"], max_cycles=2) as one,
        host_for(database_url, api, run=["second"], max_cycles=1),
    ):
        handles = [await api.start(one, "0")]
        handles += [await api.queue(one, str(n), workflow="second" if n % 3 else "first") for n in range(1, 7)]
        wait = {"name": "call", "kind": "throttle", "signals": [], "until": None}
        assert (await admin(one, "GET", "instances/1"))["waitingFor"] == [wait | {"throttle": "api"}]
        [shown] = column(database_url, "SELECT waiting_for FROM quiesce_instances_view WHERE id = '1'")
        assert (json.loads(shown) if isinstance(shown, str) else shown) == [wait]
        assert await in_use(one) == {"api": (1, 6)}
        api.end_all()
        await results(*handles)
        assert (api.began, api.peak) == (list("0123456"), 1)
        assert [(await it.describe()).executions for it in handles] == [1] + [2] * 6
        assert stored_rows(database_url) == []


async def test_no_window_has_more_beginnings_than_the_rate_on_busy_nodes(database_url):
    began = []

    async def call():
        began.append(time.time())

    @workflow
    async def calling(ctx: Context, n: int) -> None:
        function = [call, lambda: began.append(time.time()), lambda: call()][n % 3]
        await ctx.step("call", function, throttle=Throttle("api", rate=8, per=0.15, concurrency=5))

    async with make_host(database_url, calling) as one, make_host(database_url, calling) as other:
        await results(*await asyncio.gather(*((one, other)[n % 2].submit(calling, n) for n in range(40))))
    began.sort()
    assert len(began) == 40
    assert min(later - earlier for earlier, later in zip(began, began[8:], strict=False)) >= 0.15


async def test_a_place_counts_against_the_rate_until_its_function_has_begun(database_url, api):
    @workflow
    async def busy(ctx: Context) -> None:
        await ctx.step("call", api.call, "busy")

    hourly = {"name": "api", "rate": 1, "per": "1h"}
    async with host_for(database_url, api, busy, max_running_steps=1) as host:
        await host.submit(busy)
        await api.has_begun("busy")
        late = await host.submit(api.first, hourly, id="late")
        await becomes(host, {"api": (1, 0)})
        advance("2h", host)
        behind = await api.queue(host, "behind", hourly)
        api.end_all()
        await late.result()
        advance("59m", host)
        await api.queue(host, "last", hourly)
        assert api.began == ["busy", "late"]
        advance("61s", host)
        await behind.result()
        assert await in_use(host) == {"api": (0, 1)}


async def test_each_attempt_obeys_the_limits_that_it_names(database_url, api):
    three = ONE | {"concurrency": 3}
    async with host_for(database_url, api) as host:
        await api.start(host, "a", three)
        await api.start(host, "b", three)
        await api.queue(host, "strict")
        await api.queue(host, "behind", three)
        api.end("a")
        await host.handle("a").result()
        assert await in_use(host) == {"api": (1, 2)}
        api.end("b")
        await api.has_begun("behind")
        assert api.began == ["a", "b", "strict", "behind"]


async def test_waiters_that_cannot_run_are_passed_over_and_keep_their_positions(database_url, api):
    async with host_for(database_url, api) as host:
        await api.start(host, "holder")
        paused, cancelled, deleted = [await api.queue(host, id) for id in ("paused", "cancelled", "deleted")]
        of_paused_workflow = await api.queue(host, "of-paused-workflow", workflow="second")
        await api.queue(host, "next")
        last = await api.queue(host, "last")
        await paused.pause()
        await cancelled.cancel()
        await deleted.cancel()
        await deleted.delete()
        await admin(host, "POST", "workflows/second/pause")
        api.end("holder")
        await api.has_begun("next")
        await paused.resume()
        await reaches(paused, "Suspended")
        await admin(host, "POST", "workflows/second/resume")
        api.end_all()
        await results(paused, of_paused_workflow, last)
        assert api.began == ["holder", "next", "paused", "of-paused-workflow", "last"]
        assert stored_rows(database_url) == []


async def test_an_unserved_waiter_holds_up_nobody_and_goes_on_when_it_is_served(database_url, api):
    async with host_for(database_url, api, run=["first"]) as host:
        await api.start(host, "holder")
        async with host_for(database_url, api, run=["second"]):
            unserved = await api.queue(host, "unserved", workflow="second")
        served = await api.queue(host, "served")
        api.end_all()
        await served.result()
        execute(database_url, "UPDATE quiesce_throttles SET wake_at = wake_at + 600000000")
        async with host_for(database_url, api, run=["second"]):
            await unserved.result(timeout=15)
        assert api.began == ["holder", "served", "unserved"]


async def test_a_place_that_is_kept_for_an_instance_goes_on_when_that_is_paused(database_url, api):
    @workflow
    async def busy(ctx: Context) -> None:
        await ctx.step("call", api.call, "busy")

    async with (
        host_for(database_url, api, run=["first"]) as host,
        host_for(database_url, api, busy, run=["second", "busy"], max_cycles=1),
    ):
        await api.start(host, "holder")
        slotless = await api.queue(host, "slotless", workflow="second")
        await api.queue(host, "next")
        await host.submit("busy")
        await api.has_begun("busy")
        api.end("holder")
        await reaches(slotless, "Pending")
        assert await in_use(host) == {"api": (0, 2)}
        await slotless.pause()
        advance("2s", host)
        await api.has_begun("next")


async def test_the_line_keeps_its_order_across_a_drain(database_url, api):
    async with host_for(database_url, api) as host:
        await api.start(host, "holder")
        for id in "cab":
            await api.queue(host, id)
    assert column(database_url, "SELECT status FROM quiesce_instances WHERE id < 'd'") == ["Suspended"] * 3
    api.end_all()
    async with host_for(database_url, api) as host:
        await results(*map(host.handle, ["holder", *"cab"]))
    assert [id for id in api.began if id != "holder"] == list("cab")
    assert stored_rows(database_url) == []


@pytest.mark.parametrize("end", ["failure", "timeout", "cancel", "abandoned branch"])
async def test_a_place_comes_back_however_its_attempt_ends(database_url, api, end):
    async def call():
        await api.call("holder")
        raise PermanentError("no")

    @workflow
    async def holding(ctx: Context) -> None:
        step = ctx.step("call", call, throttle=Throttle(**ONE), timeout=0.05 if end == "timeout" else None)
        with contextlib.suppress(Exception):
            await asyncio.wait_for(step, 0.2 if end == "abandoned branch" else None)
        await ctx.wait("never")

    async with host_for(database_url, api, holding) as host:
        holder = await host.submit(holding)
        await api.has_begun("holder")
        await host.submit(api.first, ONE, id="next")
        if end == "cancel":
            await holder.cancel()
        elif end == "failure":
            api.end("holder")
        await api.has_begun("next")
        assert api.peak == 1


@only_sqlite
async def test_a_thread_that_runs_on_keeps_its_place_until_it_ends(database_url, api):
    @workflow
    async def hanging(ctx: Context) -> None:
        await ctx.step("call", api.call_plain, "thread", throttle=Throttle(**ONE), timeout=0.02)

    async with host_for(database_url, api, hanging) as host:
        await reaches(await host.submit(hanging), "Faulted")
        await api.has_begun("thread")
        await api.queue(host, "next")
        api.end("thread")
        await api.has_begun("next")
        assert api.peak == 1


@only_sqlite
async def test_a_branch_that_gives_up_leaves_the_line(database_url, api):
    @workflow
    async def impatient(ctx: Context) -> None:
        waiting = asyncio.create_task(ctx.step("call", api.call, "impatient", throttle=Throttle(**ONE)))
        await ctx.step("before", api.call, "before")
        waiting.cancel()
        await ctx.step("after", api.call, "after")

    async with host_for(database_url, api, impatient) as host:
        await api.start(host, "holder")
        await host.submit(impatient)
        await becomes(host, {"api": (1, 1)})
        api.end("before")
        await becomes(host, {"api": (1, 0)})


@pytest.mark.parametrize(("id", "keeps_position"), [("holder", True), ("waiter", False)])
async def test_a_cycle_that_a_later_one_has_replaced_cannot_change_the_line(database_url, api, id, keeps_position):
    async with host_for(database_url, api) as host:
        await api.start(host, "holder")
        [running] = host._node().registry.cycles()
        await api.queue(host, "waiter")
        store = host._node().store
        stale = copy.copy(running)
        [created_at] = column(database_url, f"SELECT created_at FROM quiesce_instances WHERE id = '{id}'")
        stale.fence = Fence(store.key(id), 0, "a node that was frozen", created_at)
        place = Place(stale, SimpleNamespace(name="call"), Throttle(**ONE))
        place.close(keeps_position=keeps_position)
        await store.write(lambda batch: None)
        assert column(database_url, "SELECT instance FROM quiesce_throttle_waiters") == [store.key("waiter")]


@pytest.mark.parametrize("keeps_position", [True, False])
async def test_a_cycle_of_a_deleted_instance_leaves_the_next_with_its_id_in_line(database_url, api, keeps_position):
    waiters = "SELECT instance, position, declined_in FROM quiesce_throttle_waiters"
    async with host_for(database_url, api) as host:
        deleted = await api.start(host, "reused")
        [cycle] = host._node().registry.cycles()
        late = Place(cycle, SimpleNamespace(name="call"), Throttle(**ONE))
        late._may_be_held = True
        api.end("reused")
        await deleted.result()
        await eventually(lambda: not host._node().registry)
        await deleted.delete()
        await api.start(host, "holder")
        await api.queue(host, "reused")
        [waiter] = query(database_url, waiters)
        late.close(keeps_position=keeps_position)
        await host._node().store.write(lambda batch: None)
        assert query(database_url, waiters) == [waiter]


async def test_the_places_of_a_node_that_release_1_0_has_reclaimed_are_freed(database_url, api):
    async with host_for(database_url, api) as host:
        await api.start(host, "holder")
        await api.queue(host, "next")
        # All that is left of such a node is its id in the throttle.
        execute(database_url, f"UPDATE quiesce_throttles SET state = replace(state, '{host._node().id}', 'dead')")
        advance("2s", host)
        await api.has_begun("next")


@only_sqlite
async def test_a_place_that_a_failover_brings_back_is_freed(database_url, api):
    async with host_for(database_url, api) as host:
        await api.start(host, "lost", ONE | {"concurrency": 2})
        await api.start(host, "running", ONE | {"concurrency": 2})
        [state] = column(database_url, "SELECT state FROM quiesce_throttles")
        api.end("lost")
        await host.handle("lost").result()
        execute(database_url, f"UPDATE quiesce_throttles SET state = '{state}'")
        assert await in_use(host) == {"api": (2, 0)}
        host._generation._throttle_watcher._server_started_at = -1
        await becomes(host, {"api": (1, 0)})


async def test_retry_after_holds_back_the_others_even_one_that_has_its_place(database_url, api):
    answers = [RetryAfter("1h")]

    async def call():
        await api.call("refused")
        if answers:
            raise answers.pop()

    @workflow
    async def refused(ctx: Context) -> None:
        await ctx.step("call", call, throttle=Throttle("api"))

    async with host_for(database_url, api, refused, max_running_steps=1) as host:
        first = await host.submit(refused)
        await api.has_begun("refused")
        granted = await host.submit(api.first, {"name": "api"}, id="granted")
        await becomes(host, {"api": (2, 0)})
        api.end_all()
        await reaches(granted, "Suspended")
        later = await api.queue(host, "later", {"name": "api"})
        await (await host.submit(api.first, {"name": "other"}, id="other")).result()
        [listed] = (await admin(host, "GET", "throttles"))["items"]
        assert listed["heldUntil"] is not None
        assert api.began == ["refused", "other"]
        advance("1h", host)
        await results(first, granted, later)
        assert (await in_use(host), stored_rows(database_url)) == ({}, [])


async def test_gathered_steps_share_a_throttle_beside_other_branches(database_url, api, monkeypatch):
    requests, settle = [], settling.settle
    monkeypatch.setattr(settling, "settle", lambda batch: (requests.extend(batch.state(Unsettled)), settle(batch)))
    count = 60

    async def call(n):
        api._begin(n)
        await asyncio.sleep(0)
        api.running.discard(n)

    @workflow
    async def fanning(ctx: Context) -> None:
        throttle = Throttle("api", concurrency=3)
        calls = (ctx.step(f"call-{n}", call, n, throttle=throttle) for n in range(count))
        await asyncio.gather(ctx.wait("go"), *calls)

    async with make_host(database_url, fanning) as host:
        handle = await host.submit(fanning)
        await eventually(lambda: len(api.began) == count)
        await handle.signal("go")
        await handle.result()
    assert sorted(api.began) == list(range(count))
    assert api.peak <= 3
    assert len(requests) < 8 * count


async def test_a_grant_costs_the_same_however_long_the_line_is(database_url, api, monkeypatch):
    connection = SqliteConnection if database_url.startswith("sqlite") else PostgresConnection
    rows, settle, costs = connection.rows, settling.settle, []

    def counting_settle(batch):
        read = []
        batch.db.rows = lambda *args, **params: read.append(rows(batch.db, *args, **params)) or read[-1]
        try:
            settle(batch)
        finally:
            del batch.db.rows
        costs.append(len(read) + sum(map(len, read)))

    async with host_for(database_url, api) as host:
        await api.start(host, "holder")
        await api.queue(host, "next")
        await asyncio.gather(*(host.submit(api.first, ONE) for _ in range(200)))
        await eventually(lambda: len(query(database_url, "SELECT 1 FROM quiesce_instances WHERE node > ''")) == 1)
        await becomes(host, {"api": (1, 201)})
        monkeypatch.setattr(settling, "settle", counting_settle)
        api.end("holder")
        await api.has_begun("next")
        assert 0 < max(costs) < 20
        assert len(query(database_url, "SELECT 1 FROM quiesce_instances WHERE executions > 1")) == 1


async def test_a_waiter_has_a_timer_for_release_1_0_which_does_not_wake_it_here(database_url, api):
    def stored():
        return query(database_url, "SELECT * FROM quiesce_instances WHERE id = 'waiter'")[0]

    async with host_for(database_url, api) as host:
        await api.start(host, "holder")
        await api.queue(host, "waiter")
        before = stored()
        assert [fields[:5] for fields in json.loads(before["waiting_for"])] == [["call", "retry", [], None, None]]
        assert before["wake_at"] - before["updated_at"] <= 30_000_000
        advance("31s", host)
        await eventually(lambda: stored()["wake_at"] != before["wake_at"])
        assert (stored()["status"], stored()["executions"]) == ("Suspended", 1)

        execute(database_url, "DELETE FROM quiesce_throttle_waiters")
        advance("1m", host)
        await becomes(host, {"api": (1, 1)})


async def test_transactions_and_compensations_take_places_too(database_url, api):
    @workflow
    async def saga(ctx: Context) -> None:
        await ctx.compensate("refund", api.call, "refund", throttle=Throttle("refunds", concurrency=1))
        await ctx.transaction("book", lambda session: api.began.append("book"), throttle=Throttle(**ONE))
        raise PermanentError("no")

    async with host_for(database_url, api, saga) as host:
        await api.start(host, "holder")
        await api.start(host, "refunder", ONE | {"name": "refunds"})
        handle = await host.submit(saga)
        await becomes(host, {"api": (1, 1), "refunds": (1, 0)})
        api.end("holder")
        await becomes(host, {"refunds": (1, 1)})
        api.end_all()
        await reaches(handle, "Faulted")
        assert api.began == ["holder", "refunder", "book", "refund"]


async def test_idle_names_and_the_waiters_of_ended_instances_leave_no_rows(database_url, api):
    api.end_all()
    async with host_for(database_url, api) as host:
        await results(
            *[await host.submit(api.first, {"name": f"tenant/{n}", "rate": 1, "per": "1h"}) for n in range(3)]
        )
        page = await admin(host, "GET", "throttles?limit=2")
        rest = await admin(host, "GET", f"throttles?cursor={page['nextCursor']}")
        assert [it["name"] for it in page["items"] + rest["items"]] == ["tenant/0", "tenant/1", "tenant/2"]
        passed_over = await api.queue(host, "passed-over", {"name": "tenant/0", "rate": 1, "per": "1h"})
        await passed_over.pause()
        advance("61m", host)
        await becomes(host, {})
        assert len(stored_rows(database_url)) == 1
        await passed_over.cancel()
        job = Retention(host._node())
        await job.recover(await job.states())
        assert stored_rows(database_url) == []


@only_postgres
async def test_a_locked_waiter_stalls_no_write_and_is_not_overtaken(database_url, api):
    async with host_for(database_url, api) as host:
        holder = await api.start(host, "holder")
        waiters = [await api.queue(host, id) for id in ("locked", "last")]
        with engine_for(database_url) as engine, engine.begin() as connection:
            connection.execute(text("SELECT 1 FROM quiesce_instances WHERE id = 'locked' FOR UPDATE"))
            api.end_all()
            await holder.result()
            assert await in_use(host) == {"api": (0, 2)}
        await results(*waiters)
        assert api.began == ["holder", "locked", "last"]


@only_sqlite
async def test_each_attempt_asks_and_the_wait_is_no_part_of_its_timeout(database_url, api):
    attempts = []

    async def flaky():
        attempts.append(1)
        if len(attempts) == 1:
            raise OSError

    @workflow
    async def retrying(ctx: Context) -> None:
        throttle = Throttle("api", rate=1, per="1h")
        await ctx.step("call", flaky, throttle=throttle, timeout="1m", retry=Retry(2, delay=0))
        await ctx.wait("go")

    async with host_for(database_url, api, retrying) as host:
        handle = await host.submit(retrying)
        await becomes(host, {"api": (0, 1)})
        advance("61m", host)
        await eventually(lambda: len(attempts) == 2)
        await reaches(handle, "Suspended")
        await handle.signal("go")
        await handle.result(timeout=15)  # Its replay needs no place, of which there is none for an hour.


@only_sqlite
@pytest.mark.parametrize("is_restarted", [False, True])
async def test_a_clock_that_is_set_back_does_not_stop_the_line(database_url, api, is_restarted):
    api.end_all()
    limits = {"name": "api", "rate": 1, "per": "1m"}
    host = host_for(database_url, api)
    async with contextlib.AsyncExitStack() as running:
        await running.enter_async_context(host)
        await (await host.submit(api.first, limits)).result()
        await api.queue(host, "waiter", limits)
        [due] = column(database_url, "SELECT wake_at FROM quiesce_throttles")
        if is_restarted:
            await running.aclose()
        set_back("1d", host)
        if is_restarted:
            await running.enter_async_context(host)

        def is_due_a_minute_from_now():
            [wake_at] = column(database_url, "SELECT wake_at FROM quiesce_throttles")
            return host._clock.now() < wake_at < due - 3_600_000_000

        await eventually(is_due_a_minute_from_now)
        advance("61s", host)
        await api.has_begun("waiter")


@only_sqlite
async def test_a_waiter_that_is_held_by_code_is_passed_over(database_url, api):
    is_broken = False

    @workflow
    async def changing(ctx: Context) -> None:
        await (ctx.sleep("first", 0) if is_broken else ctx.step("first", int))
        await ctx.step("call", api.call, "held", throttle=Throttle(**ONE))

    async with host_for(database_url, api, changing) as host:
        await api.start(host, "holder")
        held = await api.queue(host, "held", None, "changing")
        await api.queue(host, "next")
        is_broken = True
        api.end("holder")
        await api.has_begun("next")
        assert (await held.describe()).held_by == "code"


async def test_a_waiter_whose_only_node_is_paused_is_passed_over_until_the_resume(database_url, api):
    async with host_for(database_url, api, run=["first"]) as host, host_for(database_url, api, run=["second"]) as other:
        await api.start(host, "holder")
        paused = await api.queue(host, "paused", workflow="second")
        served = await api.queue(host, "served")
        await admin(host, "POST", "pause", {"node": other._node().id})
        api.end_all()
        await served.result()
        await admin(host, "POST", "resume", {"node": other._node().id})
        await paused.result()
        assert api.began == ["holder", "served", "paused"]
