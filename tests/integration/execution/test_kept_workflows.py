"""A workflow with a costly history goes on from its waits without a replay, and nothing else shows that it does."""

import asyncio
import contextlib
import contextvars
import gc
import logging
import weakref

import pytest

from quiesce import Client, Retry, WaitTimeout, WorkflowFailed, workflow
from quiesce.runtime.execution.running import kept_workflow, workflow_cache
from quiesce.storage.instances import cycles, signals
from quiesce.storage.records import steps
from quiesce.testing import TestHost
from tests.support import only_sqlite
from tests.support.hosts import admin, advance, make_host, reaches
from tests.support.probes import Probe, waits_for
from tests.support.waiting import eventually

COSTLY = "x" * kept_workflow.MIN_SIZE


async def echo(value):
    return value


def costly(body, **options):
    """A workflow that runs `body` after a large result. Its `calls` has an item for each call from the top."""
    calls = []

    @workflow(name="costly", **options)
    async def run(ctx):
        calls.append(ctx.instance_id)
        await ctx.step("large", echo, COSTLY)
        return await body(ctx)

    return run, calls


async def two_waits(ctx):
    return [await ctx.wait("first"), await ctx.wait("second")]


async def answer(handle, *names):
    for name in names:
        await waits_for(handle, name)
        await handle.signal(name, name)


def kept(host):
    return list(host._node().dispatcher.launcher.cache._entries)


@pytest.mark.parametrize("size, turns, replays", [(1, 36, 31), (20_000, 18, 13)])
async def test_turns_past_the_threshold_are_not_replayed(database_url, monkeypatch, size, turns, replays):
    calls, loads, read = [], [], steps.read_records
    monkeypatch.setattr(steps, "read_records", lambda *args: loads.append(args) or read(*args))

    @workflow
    async def agent(ctx):
        calls.append(None)
        heard = []
        for n in range(turns):
            await ctx.step(f"think-{n}", echo, "x" * size)
            heard.append(await ctx.wait(f"turn-{n}"))
        return heard

    async with make_host(database_url, agent) as host, Client(database_url) as client:
        handle = await host.submit(agent)
        for n in range(turns):
            await waits_for(handle, f"turn-{n}")
            await eventually(lambda: not host._node().registry.cycles())
            await (client if n == turns - 1 else host).handle(handle.id).signal(f"turn-{n}", n)
        assert await handle.result() == list(range(turns))
        assert (len(calls), len(loads), (await handle.describe()).executions) == (replays + 1, replays, turns + 1)


async def test_a_wake_up_in_the_commit_of_the_suspension_needs_no_replay(database_url, monkeypatch):
    run, calls = costly(two_waits)
    end_cycle = cycles.end_cycle

    def then_signal(batch, fence, ending, pending):
        has_ended = end_cycle(batch, fence, ending, pending)
        if isinstance(ending, cycles.Suspend):
            signals.send(batch, signals.Sending(fence.key, ending.bookmarks[0].name, "1"))
        return has_ended

    monkeypatch.setattr(cycles, "end_cycle", then_signal)
    async with make_host(database_url, run) as host:
        handle = await host.submit(run)
        assert (await handle.result(), len(calls), (await handle.describe()).executions) == ([1, 1], 1, 3)


@only_sqlite
async def test_timers_children_and_retries_wake_a_kept_workflow(database_url):
    @workflow
    async def child(ctx):
        await ctx.sleep("rest", 0.2)
        return "child"

    async def flaky(ctx):
        assert ctx.attempt > 1
        return ctx.execution

    async def body(ctx):
        await ctx.sleep("rest", 0.05)
        with contextlib.suppress(WaitTimeout):
            await ctx.wait("never", timeout=0.05)
        execution = await ctx.step("flaky", flaky, ctx, retry=Retry(attempts=2, delay=0.05))
        many = asyncio.gather(*(ctx.run(f"child-{n}", child.call()) for n in range(10)))
        return [execution > 1, await many, await ctx.wait("last")]

    run, calls = costly(body)
    async with make_host(database_url, run, child) as host:
        handle = await host.submit(run)
        await answer(handle, "last")
        assert (await handle.result(), len(calls)) == ([True, ["child"] * 10, "last"], 1)


async def test_another_nodes_cycle_leads_to_a_replay(database_url):
    async def body(ctx):
        return [await ctx.wait(name) for name in ("first", "second", "third")]

    run, calls = costly(body)
    async with make_host(database_url, run) as host:
        handle = await host.submit(run)
        await waits_for(handle, "first")
        await admin(host, "POST", "pause", {"node": host._node().id})
        async with make_host(database_url, run):
            await answer(handle, "first")
            await waits_for(handle, "second")
        assert kept(host)
        await admin(host, "POST", "resume", {"node": host._node().id})
        await answer(handle, "second", "third")
        assert (await handle.result(), len(calls)) == (["first", "second", "third"], 3)


async def test_a_retry_from_a_step_and_a_new_instance_under_the_id_are_replayed(database_url):
    ran = []

    async def body(ctx):
        number = await ctx.step("count", lambda: ran.append(None) or len(ran))
        await ctx.wait("go")
        return number

    run, _ = costly(body)
    async with make_host(database_url, run) as host:
        handle = await host.submit(run, id="one")
        await waits_for(handle, "go")
        await handle.cancel()
        await handle.retry(from_step="count")
        await answer(handle, "go")
        assert await handle.result() == 2

        handle = await host.submit(run, id="two")
        await waits_for(handle, "go")
        await handle.cancel()
        await handle.delete()
        # Another node runs the new instance as far, so that its log and its number are those of the kept one.
        await admin(host, "POST", "pause", {"node": host._node().id})
        async with make_host(database_url, run):
            await waits_for(await host.submit(run, id="two"), "go")
        await admin(host, "POST", "resume", {"node": host._node().id})
        await answer(handle, "go")
        assert await handle.result() == 4


@only_sqlite
@pytest.mark.parametrize("end", ["cancel", "timeout"])
async def test_a_kept_workflow_is_paused_and_compensated(database_url, end):
    undone = []

    async def body(ctx):
        await ctx.wait("first")
        await ctx.compensate("undo", undone.append, "undone")
        await ctx.wait("second")
        undone.append("went on")

    run, calls = costly(body, timeout="1h")
    async with make_host(database_url, run) as host:
        handle = await host.submit(run)
        await waits_for(handle, "first")
        await handle.pause()
        await handle.signal("first")
        await handle.resume()
        await waits_for(handle, "second")
        assert len(calls) == 1
        await handle.cancel() if end == "cancel" else advance("2h", host)
        with pytest.raises(WorkflowFailed):
            await handle.result()
        assert (undone, kept(host)) == (["undone"], [])


@only_sqlite
async def test_a_restart_and_a_fork_begin_from_the_top(database_url):
    async def body(ctx):
        if await ctx.wait("first") == "restart":
            await ctx.restart()
        return await ctx.wait("second")

    run, calls = costly(body)
    async with make_host(database_url, run) as host:
        handle = await host.submit(run, id="one")
        await waits_for(handle, "first")
        await handle.signal("first", "restart")
        await eventually(lambda: len(calls) == 2)
        await answer(handle, "first")
        await waits_for(handle, "second")
        fork = await handle.fork(from_step="first", id="fork")
        await answer(fork, "first", "second")
        await handle.signal("second", "own")
        assert (await handle.result(), await fork.result(), calls) == ("own", "second", ["one", "one", "fork"])


async def in_finally(ctx, seen):
    try:
        await two_waits(ctx)
    finally:
        seen.append("left")


async def in_with(ctx, seen):
    with contextlib.ExitStack() as stack:
        stack.callback(seen.append, "left")
        await two_waits(ctx)


async def in_a_branch(ctx, seen):
    async with asyncio.TaskGroup() as group:
        group.create_task(in_finally(ctx, seen))


async def in_a_generator(ctx, seen):
    async def items():
        yield await in_with(ctx, seen)

    return [item async for item in items()]


async def between_a_generators_items(ctx, seen):
    async def names():
        try:
            yield "first"
            yield "second"
        finally:
            seen.append("left")

    async for name in names():
        await ctx.wait(name)


async def catching_the_cancellation(ctx, seen):
    try:
        await two_waits(ctx)
    except (KeyError, asyncio.CancelledError):
        seen.append("left")
        raise


@only_sqlite
@pytest.mark.parametrize(
    "body", [in_finally, in_with, in_a_branch, in_a_generator, between_a_generators_items, catching_the_cancellation]
)
async def test_clean_up_around_a_wait_runs_at_every_suspension(database_url, body):
    seen = []
    run, _ = costly(lambda ctx: body(ctx, seen))
    async with make_host(database_url, run) as host:
        handle = await host.submit(run)
        await answer(handle, "first")
        await waits_for(handle, "second")
        await eventually(lambda: seen == ["left", "left"])
        assert kept(host) == []


async def reads_its_number(ctx):
    number = ctx.execution
    await two_waits(ctx)
    return number


async def reads_its_action(ctx):
    action = ctx.action
    await two_waits(ctx)
    return 3 if action == ctx.action else None


async def counts_its_cycles(ctx):
    count = await ctx.get("count", 0) + 1
    await ctx.set("count", count)
    await two_waits(ctx)
    return count


@only_sqlite
@pytest.mark.parametrize("body", [reads_its_number, reads_its_action, counts_its_cycles])
async def test_a_body_that_has_read_what_differs_between_cycles_is_replayed(database_url, body):
    run, _ = costly(body)
    async with make_host(database_url, run) as host:
        handle = await host.submit(run)
        await answer(handle, "first", "second")
        assert await handle.result() == 3


@only_sqlite
async def test_a_task_that_is_resumed_while_suspended_runs_no_further(database_url):
    futures, seen = [], []

    async def branch(ctx):
        await ctx.step("small", echo, 1)
        futures.append(asyncio.get_running_loop().create_future())
        seen.append(await futures[-1])

    async def body(ctx):
        await asyncio.gather(branch(ctx), ctx.wait("go"))

    run, calls = costly(body)
    async with make_host(database_url, run) as host:
        handle = await host.submit(run)
        await eventually(lambda: kept(host))
        futures[0].set_result("while suspended")
        await handle.signal("go")
        await eventually(lambda: len(futures) == 2)
        futures[1].set_result("in the replay")
        await handle.result()
        assert (seen, len(calls)) == (["in the replay"], 2)


@only_sqlite
async def test_a_branch_that_has_made_no_call_yet_is_cancelled_at_the_suspension(database_url):
    future = asyncio.get_running_loop().create_future()

    async def prepare():
        await future

    run, _ = costly(lambda ctx: asyncio.gather(prepare(), ctx.wait("go")))
    async with make_host(database_url, run) as host:
        await waits_for(await host.submit(run), "go")
        await eventually(future.cancelled)


@only_sqlite
async def test_branches_that_only_gather_others_are_kept(database_url):
    async def gathering(ctx):
        await asyncio.gather(ctx.wait("a", "go"))

    async def grouping(ctx):
        async with asyncio.TaskGroup() as group:
            group.create_task(ctx.wait("b", "go"))

    run, _ = costly(lambda ctx: asyncio.gather(gathering(ctx), grouping(ctx)))
    async with make_host(database_url, run) as host:
        await host.submit(run)
        await eventually(lambda: kept(host))


@only_sqlite
@pytest.mark.parametrize("is_paused", [False, True])
async def test_a_step_that_the_workflow_has_given_up_on_runs_in_the_next_cycle(database_url, is_paused):
    """It was cut off, or else a pause that is then withdrawn had left it to the next cycle."""
    probe, may_begin, waits = Probe(shut=["slow"]), asyncio.Event(), []

    async def body(ctx):
        if not may_begin.is_set():
            waits.append(asyncio.create_task(ctx.wait("go")))
            await ctx.step("gate", may_begin.wait)
            slow = asyncio.create_task(ctx.step("slow", probe.work, "slow"))
            await eventually(lambda: probe.began or ctx._cycle.has_deferred_step)
            slow.cancel()
            return await ctx.step("after", echo, await waits[0])
        return [await ctx.step("slow", probe.work, "slow"), await ctx.wait("go")]

    run, _ = costly(body)
    async with make_host(database_url, run) as host:
        handle = await host.submit(run)
        await eventually(lambda: waits and "gate" in host._node().registry.cycles()[0].attempts)
        if is_paused:
            await handle.pause()
            await eventually(lambda: host._node().registry.cycles()[0].pausing)
        may_begin.set()
        await reaches(handle, "Paused" if is_paused else "Suspended")
        probe.shut.clear()
        await handle.signal("go", "go")
        await handle.resume()
        assert await handle.result(10) == ["slow", "go"]


@only_sqlite
async def test_a_cycle_that_is_closed_while_it_suspends_is_not_kept(database_url, monkeypatch):
    """Meanwhile, a branch's next call would have ended that branch."""
    run, calls = costly(lambda ctx: ctx.wait("go"))
    end_cycle = cycles.end_cycle

    def abandon_first(batch, fence, ending, pending):
        if isinstance(ending, cycles.Suspend):
            host._node().registry.cycles()[0].abandon()
        return end_cycle(batch, fence, ending, pending)

    monkeypatch.setattr(cycles, "end_cycle", abandon_first)
    async with make_host(database_url, run) as host:
        handle = await host.submit(run)
        await answer(handle, "go")
        assert (await handle.result(), len(calls)) == ("go", 2)


@only_sqlite
async def test_variables_streams_replies_and_logs_belong_to_the_new_cycle(database_url, caplog):
    async def body(ctx):
        log = ctx.log
        for name in ("first", "second"):
            await ctx.wait(name)
            await ctx.step(f"emit-{name}", ctx.emit, "out", name)
            await ctx.set("last", name)
            await ctx.reply(name, name)
            log.warning("turn")

    run, calls = costly(body)
    async with make_host(database_url, run) as host:
        handle = await host.submit(run)
        for name in ("first", "second"):
            await waits_for(handle, name)
            assert (await handle.ask(name), await handle.get("last")) == (name, name)
        assert [item.value async for item in handle.stream("out")] == ["first", "second"]
    warnings = [it.execution for it in caplog.records if (it.levelno, it.msg) == (logging.WARNING, "turn")]
    assert (warnings, len(calls)) == ([2, 3], 1)


@only_sqlite
async def test_a_users_cycle_hook_and_the_test_kit_always_replay(database_url):
    run, calls = costly(two_waits)
    async with make_host(database_url, run, around_cycle=[lambda ctx: contextlib.nullcontext()]) as host:
        handle = await host.submit(run)
        await answer(handle, "first", "second")
        await handle.result()
    async with TestHost([run]) as host:
        handle = await host.submit(run)
        await answer(handle, "first", "second")
        await handle.result()
    assert len(calls) == 6


@only_sqlite
async def test_what_the_body_has_set_or_mutated_stays(database_url):
    tags, tenant = contextvars.ContextVar("tags"), contextvars.ContextVar("tenant")

    async def body(ctx):
        tags.get().append("own")
        tenant.set("own")
        items = await ctx.step("items", echo, [])
        for name in ("first", "second"):
            items.append(await ctx.wait(name))
        return [tags.get(), tenant.get(), items]

    run, calls = costly(body)
    async with make_host(database_url, run, carry=[tags, tenant]) as host:
        tags.set(["given"])
        tenant.set("given")
        handle = await host.submit(run)
        await answer(handle, "first", "second")
        assert (await handle.result(), len(calls)) == ([["given", "own"], "own", ["first", "second"]], 1)


@only_sqlite
async def test_a_drain_counts_no_kept_workflow_and_interrupts_one_that_has_gone_on(database_url):
    probe = Probe(shut=["slow"])

    async def body(ctx):
        await ctx.wait("go")
        ctx.checkpoint("note", "kept")
        return await ctx.step("slow", probe.work, "slow")

    run, _ = costly(body)
    async with make_host(database_url, run) as host:
        await waits_for(await host.submit(run, id="idle"), "go")
        await answer(await host.submit(run, id="busy"), "go")
        await probe.sees("slow")
        assert (await admin(host, "POST", "force"))["interrupted"] == 1
        statuses = [(await host.handle(id).describe()).status for id in ("idle", "busy")]
        assert (statuses, await host.handle("busy").get("note")) == (["Suspended", "Interrupted"], "kept")


class Local:
    pass


@only_sqlite
@pytest.mark.parametrize("bound", ["MAX_COUNT", "MAX_SIZE", "MAX_IDLE", "the host's end"])
async def test_past_a_bound_the_oldest_workflow_is_freed_and_later_replayed(database_url, monkeypatch, bound):
    limits = {"MAX_COUNT": 1, "MAX_SIZE": len(COSTLY) * 3 // 2, "MAX_IDLE": 0.01}
    if bound in limits:
        monkeypatch.setattr(workflow_cache, bound, limits[bound])
    alive = weakref.WeakValueDictionary()

    async def body(ctx):
        local = alive[ctx.instance_id] = Local()
        return [await ctx.wait("go"), type(local).__name__]

    def is_freed():
        return "old" not in alive or (gc.collect() and "old" not in alive)

    run, calls = costly(body)
    async with make_host(database_url, run) as host:
        for id in ("old", "new"):
            await reaches(await host.submit(run, id=id), "Suspended")
        if bound in limits:
            await eventually(is_freed)
            assert bound == "MAX_IDLE" or "new" in alive
    await eventually(is_freed)
    async with make_host(database_url, run) as host:
        await answer(host.handle("old"), "go")
        assert (await host.handle("old").result(), calls) == (["go", "Local"], ["old", "new", "old"])


@only_sqlite
@pytest.mark.parametrize("held_as", ["small objects", "input", "variable"])
async def test_the_bound_on_memory_counts_more_than_the_text_of_results(database_url, monkeypatch, held_as):
    monkeypatch.setattr(workflow_cache, "MAX_SIZE", len(COSTLY) * 5)

    @workflow
    async def run(ctx, text: str):
        await ctx.step("large", echo, [{"n": 1}] * (len(COSTLY) // 8) if held_as == "small objects" else COSTLY)
        await ctx.set("text", COSTLY * 2 if held_as == "variable" else "")
        await ctx.wait("go")

    async with make_host(database_url, run) as host:
        for id in ("old", "new"):
            await reaches(await host.submit(run, COSTLY if held_as == "input" else "", id=id), "Suspended")
            await eventually(lambda: not host._node().dispatcher.launcher.tasks)
            assert len(kept(host)) == 1
