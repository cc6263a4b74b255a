"""L3: a step that runs again never doubles its output."""

import asyncio
import contextlib
import itertools
import threading

import pytest

from quiesce import PermanentError, Retry, RetryAfter, UsageError, workflow
from quiesce.runtime.execution.output import stream_buffer
from quiesce.testing import TestHost
from tests.support.hosts import admin, make_host, reaches
from tests.support.running import failure, forever
from tests.support.streams import Reader, values_of
from tests.support.waiting import PATIENCE, eventually

AGAIN = Retry(5, delay="1ms")


class Counter:
    """A step that emits numbers from its checkpoint on. An attempt that reaches one of `stops` waits, and fails."""

    def __init__(self, end, stops, checkpoints=()):
        self.end, self.stops, self.checkpoints = end, list(stops), checkpoints
        self.failures = asyncio.Semaphore(0)

    async def count(self, ctx):
        for n in range(await ctx.get("done", 0) + 1, self.end + 1):
            ctx.emit("out", n)
            if n in self.checkpoints:
                ctx.checkpoint("done", n)
            if self.stops[:1] == [n]:
                self.stops.pop(0)
                await self.failures.acquire()
                raise ValueError(n)

    def workflow(self, **options):
        @workflow
        async def counting(ctx):
            await ctx.step("count", self.count, ctx, **options)

        return counting


@pytest.mark.parametrize("checkpoint", [0, 2])
async def test_only_readers_that_have_passed_a_void_item_get_the_marker(database_url, checkpoint):
    counter = Counter(6, stops=[4], checkpoints=[checkpoint])
    async with make_host(database_url, counter.workflow(retry=AGAIN)) as host:
        handle = await host.submit("counting")
        live = await Reader(handle).until(4)
        counter.failures.release()
        await live.to_end()
        assert (live.values, live.markers) == ([1, 2, 3, 4, 5, 6], [("count", checkpoint)])
        assert (live.items[4].offset, live.items[4].value) == (5, None)
        assert await values_of(handle) == live.values
        for after in range(1, live.items[-1].offset + 2):
            resumed = await Reader(handle, after=after).to_end()
            assert resumed.markers == ([("count", checkpoint)] if checkpoint < after <= 4 else []), after
            resumed.items[:0] = [item for item in live.items if item.offset <= after]
            assert resumed.values == live.values


async def test_each_attempt_is_retracted_back_to_its_own_checkpoint(database_url):
    counter = Counter(9, stops=[3, 4, 7, 8], checkpoints=[2, 5, 8])
    async with make_host(database_url, counter.workflow(retry=AGAIN)) as host:
        handle = await host.submit("counting")
        live, slow = Reader(handle), await Reader(handle).until(3)
        for stop in [3, 4, 7, 8]:
            await live.until(stop)
            counter.failures.release()
        await live.to_end()
        await slow.to_end()
        assert live.values == slow.values == await values_of(handle) == list(range(1, 10))
        # The last attempt to fail had emitted nothing after its checkpoint.
        assert (len(live.markers), len(slow.markers)) == (3, 1)


async def test_a_rerun_that_emits_nothing_still_retracts_every_stream(database_url, monkeypatch):
    monkeypatch.setattr(stream_buffer, "MAX_ITEMS", 2)
    attempts = itertools.count()

    @workflow
    async def flow(ctx):
        async def work():
            if next(attempts) < 3:
                for stream in "aabb":
                    ctx.emit(stream, "void")
                raise RetryAfter("1ms")

        await ctx.step("work", work)
        await ctx.step("next", ctx.emit, "a", "kept")

    async with make_host(database_url, flow) as host:
        handle = await host.submit(flow)
        await handle.result()
        assert (await values_of(handle, "a"), await values_of(handle, "b")) == (["kept"], [])


async def test_parallel_steps_on_one_stream_are_retracted_apart(database_url):
    turns = {"a": asyncio.Queue(), "b": asyncio.Queue()}

    @workflow
    async def flow(ctx):
        async def obey(name):
            while (order := await turns[name].get()) != "end":
                if order == "fail":
                    raise ValueError
                ctx.checkpoint(name, True) if order == "checkpoint" else ctx.emit("out", order)

        await asyncio.gather(*(ctx.step(name, obey, name, retry=AGAIN) for name in turns))

    async with make_host(database_url, flow) as host:
        handle = await host.submit(flow)
        live = Reader(handle)
        orders = ["a1", "b1", "checkpoint", "a2", "b2", "a3", "checkpoint", "fail", "a4", "end", "end"]
        for name, order in zip("abaababaaab", orders, strict=True):
            turns[name].put_nowait(order)
            if order[-1].isdigit():
                await live.until(order)
        await live.to_end()
        assert live.values == await values_of(handle) == ["a1", "b1", "b2", "a4"]
        assert live.markers == [("a", 2)]


@pytest.mark.parametrize("delay", [0, "200ms"], ids=["same-cycle", "later-cycle"])
@pytest.mark.parametrize("checkpoints", [False, True])
async def test_a_thread_that_has_timed_out_adds_nothing_beside_its_retry(database_url, checkpoints, delay):
    retry_began, late_emitted, refusals = threading.Event(), threading.Event(), []
    attempts = itertools.count()

    @workflow
    async def flow(ctx):
        def helper():
            retry_began.wait(PATIENCE)
            try:
                ctx.emit("out", "from the helper")
            except Exception as error:
                refusals.append(str(error))

        def work():
            if next(attempts) > 0:
                ctx.emit("out", "again")
                retry_began.set()
                late_emitted.wait(PATIENCE)
                return
            thread = threading.Thread(target=helper)
            thread.start()
            ctx.emit("out", "first")
            if checkpoints:
                ctx.checkpoint("done", 1)
            ctx.emit("out", "void")
            thread.join()
            ctx.emit("out", "late")
            ctx.checkpoint("done", 2)
            late_emitted.set()

        await ctx.step("work", work, timeout="1s", retry=Retry(5, delay=delay))

    async with make_host(database_url, flow) as host:
        handle = await host.submit(flow)
        live = await Reader(handle).to_end()
        assert live.values == await values_of(handle) == ["first", "again"][not checkpoints :]
        assert "late" not in [item.value for item in live.items]
        assert "an attempt that timed out" in refusals[0]


async def test_a_checkpoint_is_refused_if_nothing_says_whose_items_it_covers(database_url):
    @workflow
    async def flow(ctx):
        began, ended = asyncio.Event(), asyncio.Event()

        async def other():
            began.set()
            await ended.wait()

        async def work():
            await began.wait()
            try:
                await asyncio.get_running_loop().run_in_executor(None, ctx.checkpoint, "done", 0)
                ctx.emit("out", 1)
                await asyncio.get_running_loop().run_in_executor(None, ctx.checkpoint, "done", 1)
            finally:
                ended.set()

        await asyncio.gather(ctx.step("other", other), ctx.step("work", work))

    async with make_host(database_url, flow) as host:
        handle = await host.submit(flow)
        assert "ctx.checkpoint cannot tell" in str(await failure(handle))
        assert await handle.get("done") == 0


async def test_a_task_that_outlives_its_attempt_makes_no_checkpoint_past_void_items(database_url):
    retry_began, tasks = asyncio.Event(), []

    @workflow
    async def flow(ctx):
        async def checkpoint_late():
            await retry_began.wait()
            with pytest.raises(UsageError, match="has ended"):
                ctx.checkpoint("done", True)

        async def work():
            if not tasks:
                ctx.emit("out", 1)
                tasks.append(asyncio.create_task(checkpoint_late()))
                raise ValueError
            retry_began.set()
            await asyncio.wait(tasks)
            if not await ctx.get("done"):
                ctx.emit("out", 1)

        # The second step keeps the retry in this cycle.
        await asyncio.gather(ctx.step("work", work, retry=AGAIN), ctx.step("hold", retry_began.wait))

    async with make_host(database_url, flow) as host:
        assert (await Reader(await host.submit(flow)).to_end()).values == [1]
        await tasks[0]


async def test_an_async_step_that_times_out_is_retracted(database_url):
    counter = Counter(4, stops=[3], checkpoints=[1])
    async with make_host(database_url, counter.workflow(timeout="300ms", retry=AGAIN)) as host:
        live = await Reader(await host.submit("counting")).to_end()
        assert live.values == [1, 2, 3, 4]


async def test_a_failed_step_keeps_its_items_until_an_operator_retries_it(database_url):
    counter = Counter(4, stops=[3], checkpoints=[1])
    counter.failures.release()
    async with make_host(database_url, counter.workflow()) as host:
        handle = await host.submit("counting")
        await failure(handle)
        assert await values_of(handle) == [1, 2, 3]
        await handle.retry()
        resumed = await Reader(handle, after=3).to_end()
        assert [item.value for item in resumed.items] == [None, 2, 3, 4]
        assert resumed.markers == [("count", 1)]


async def test_a_retry_from_a_step_retracts_the_steps_that_it_forgets(database_url):
    way = ["old"]

    @workflow
    async def flow(ctx):
        await ctx.step("first", ctx.emit, "out", "first")
        await ctx.step("second", ctx.emit, "out", "second")
        await ctx.step(way[0], ctx.emit, "out", way[0])
        if way[0] == "old":
            raise PermanentError("wrong way")

    async with make_host(database_url, flow) as host:
        handle = await host.submit(flow)
        await failure(handle)
        way[0] = "new"
        await handle.retry(from_step="second")
        assert (await Reader(handle, after=3).to_end()).markers == [("second", 1), ("old", 2)]
        assert await values_of(handle) == ["first", "second", "new"]


async def test_a_restart_keeps_the_stream_and_its_steps_are_new_ones(database_url):
    failed = set()

    @workflow
    async def flow(ctx, n: int):
        async def work():
            ctx.emit("out", n)
            if n not in failed:
                failed.add(n)
                raise ValueError

        await ctx.step("work", work, retry=AGAIN)
        if n < 3:
            await ctx.restart(n + 1)

    async with make_host(database_url, flow) as host:
        handle = await host.submit(flow, 1)
        assert (await Reader(handle).to_end()).values == await values_of(handle) == [1, 2, 3]


async def test_a_step_that_leaves_at_a_pause_goes_on_from_its_checkpoint(database_url):
    @workflow
    async def flow(ctx):
        async def work():
            if await ctx.get("done") is None:
                ctx.emit("out", "kept")
                ctx.checkpoint("done", True)
                ctx.emit("out", "void")
                await eventually(lambda: ctx.stopping)
            else:
                ctx.emit("out", "resumed")

        await ctx.step("work", work)

    async with make_host(database_url, flow) as host:
        handle = await host.submit(flow)
        live = await Reader(handle).until("void")
        await admin(host, "POST", f"instances/{handle.id}/pause")
        await reaches(handle, "Paused")
        await admin(host, "POST", f"instances/{handle.id}/resume")
        assert (await live.to_end()).values == ["kept", "resumed"]


async def test_the_checkpoint_of_a_step_that_a_drain_cuts_off_keeps_its_items(database_url):
    @workflow
    async def flow(ctx):
        async def work():
            if await ctx.get("done"):
                return ctx.emit("out", "resumed")
            ctx.emit("out", "early")
            try:
                await forever()
            finally:
                ctx.emit("out", "last")
                ctx.checkpoint("done", True)
                ctx.emit("out", "void")

        await ctx.step("work", work)

    async with make_host(database_url, flow) as host:
        await Reader(await host.submit(flow, id="a")).until("early")
    async with make_host(database_url, flow) as host:
        await host.handle("a").result()
        assert await values_of(host.handle("a")) == ["early", "last", "resumed"]


async def test_a_step_that_the_workflow_cancelled_is_retracted_when_a_replay_runs_it(database_url):
    @workflow
    async def flow(ctx):
        emitted = asyncio.Event()

        async def work():
            ctx.emit("out", ctx.execution)
            emitted.set()
            await forever()

        task = asyncio.ensure_future(ctx.step("work", work))
        await emitted.wait()
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task
        await ctx.wait("go")

    async with make_host(database_url, flow) as host:
        handle = await host.submit(flow)
        await reaches(handle, "Suspended")
        await handle.signal("go")
        await handle.result()
        assert await values_of(handle) == [2]


@pytest.mark.parametrize("when", ["before", "during", "after"])
@pytest.mark.parametrize("fault", ["interrupt_at", "crash_at"])
async def test_the_test_hosts_faults_double_nothing_and_a_reader_moves_its_clock(fault, when):
    @workflow
    async def flow(ctx):
        async def count():
            for n in range(await ctx.get("done", 0), 4):
                ctx.emit("out", n)
                ctx.checkpoint("done", n + 1)
                await asyncio.sleep(0)

        await ctx.sleep("first", "1d")
        await ctx.step("count", count)
        await ctx.sleep("second", "30d")
        await ctx.step("last", ctx.emit, "out", "last")

    async with TestHost([flow]) as host:
        getattr(host, fault)("count", when)
        assert (await Reader(await host.submit(flow)).to_end()).values == [0, 1, 2, 3, "last"]
