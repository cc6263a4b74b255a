"""N11: `retention=0`, and `checkpoint_interval=0`."""

import asyncio

import pytest

from quiesce import Client, Context, PermanentError, StartupError, workflow
from quiesce.recovery.zero_retention import ZeroRetention
from quiesce.runtime.client import stream_keeper
from quiesce.storage.cleanup import zero_retention
from quiesce.testing import TestHost
from tests.support import only_sqlite
from tests.support.hosts import advance, make_host, reaches
from tests.support.operating import lose_notifications
from tests.support.waiting import eventually


def fail():
    raise PermanentError("broken")


@workflow(retention=0)
async def brief(ctx: Context, what: str = "") -> str:
    if what == "undo":
        await ctx.step("done", str)
        await ctx.compensate("undo", fail)
    if what == "fail":
        await ctx.step("fail", fail)
    if what == "emit":
        await ctx.step("one", ctx.emit, "out", 1)
    if what:
        await ctx.wait("go")
    if what == "emit":
        await ctx.step("two", ctx.emit, "out", 2)
    return what


@workflow(retention="0s", failed_retention=0)
async def careless(ctx: Context) -> None:
    await ctx.step("fail", fail)


@workflow
async def parent(ctx: Context) -> int:
    results = await ctx.map("all", brief, [""] * 20, concurrency=20)
    if await ctx.wait("go") == "fail":
        await ctx.step("fail", fail)
    return len(results)


def host_on(database_url, **settings):
    return make_host(database_url, brief, careless, parent, **{"lease": "1h"} | settings)


async def stored(host, workflow=None):
    return {info.id async for info in host.instances(workflow)}


async def sweep(host, after="4s"):
    """Move the clock, and run the deletion once without waiting for an unbroken lease."""
    advance(after, host)
    deletion = ZeroRetention(host._node())
    deletion._may_delete = lambda: True
    for state in await deletion.states():
        await deletion._sweep(state.group)


@only_sqlite
async def test_with_default_settings_it_goes_within_seconds_and_a_polling_waiter_gets_the_result(
    database_url, monkeypatch
):
    lose_notifications(monkeypatch)
    async with (
        host_on(database_url, recovery_interval="1h") as host,
        host_on(database_url),
        Client(database_url) as client,
    ):
        assert await (await client.submit("brief", "")).result(timeout=60) == ""
        handle = await client.submit("brief", "wait")
        waiting = asyncio.create_task(handle.result(timeout=60))
        await handle.signal("go")
        assert await waiting == "wait"

        async def are_gone():
            return not await stored(host)

        await eventually(are_gone, patience=40)


async def test_what_is_kept_and_for_how_long(database_url):
    async with host_on(database_url) as host:
        plain, chosen = await host.submit(brief, ""), await host.submit(brief, "", id="chosen")
        keyed = await host.submit(brief, "wait", key="k")
        await host.submit(brief, "wait", key="k", id="alias")
        await keyed.signal("go")
        faulted, dropped = await host.submit(brief, "fail"), await host.submit(careless)
        cancelled, not_undone = await host.submit(brief, "wait"), await host.submit(brief, "undo")
        for handle in (cancelled, not_undone):
            await reaches(handle, "Suspended")
            await handle.cancel()
        ends = {"Finished": (plain, chosen, keyed), "Faulted": (faulted, dropped), "Cancelled": (cancelled, not_undone)}
        for status, handles in ends.items():
            for handle in handles:
                await reaches(handle, status)
        await sweep(host)
        assert await stored(host) == {"chosen", keyed.id, faulted.id, not_undone.id}
        await host.submit(brief, "", id="chosen")
        assert (await chosen.describe()).status == "Finished"
        await sweep(host, "1m")
        assert await stored(host) == {faulted.id, not_undone.id}


@only_sqlite
async def test_a_fault_goes_with_the_setting(database_url):
    async with host_on(database_url, retention="10m", recovery_interval="50ms") as host:
        await reaches(await host.submit(brief, "fail"), "Faulted")
        advance("11m", host)

        async def is_gone():
            return not await stored(host)

        await eventually(is_gone)


@only_sqlite
async def test_nothing_goes_at_once_or_just_after_an_outage(database_url, monkeypatch):
    async with host_on(database_url) as host:
        handle = await host.submit(brief, "")
        await handle.result()
        monkeypatch.setattr(host._node().heartbeat, "unbroken_for", lambda: 0)
        host._clock.offset -= 30_000_000
        await sweep(host, 0)
        assert await stored(host) == {handle.id}
        advance("1m", host)
        assert await ZeroRetention(host._node()).states() == []


async def test_children_stay_while_their_parent_may_replay_or_be_retried(database_url):
    async with host_on(database_url) as host:
        good, bad = await host.submit(parent), await host.submit(parent)
        await bad.signal("go", "fail")
        await reaches(bad, "Faulted")

        async def waits():
            return [it.name for it in (await good.describe()).waiting_for] == ["go"]

        await eventually(waits)
        await sweep(host)
        assert len(await stored(host, brief)) == 40
        await good.signal("go")
        assert await good.result(timeout=60) == 20
        await sweep(host)
        assert {info.parent_id async for info in host.instances(brief)} == {bad.id}


async def test_a_slow_reader_of_a_stream_keeps_its_instance(database_url, monkeypatch):
    monkeypatch.setattr(stream_keeper, "_INTERVAL", 0.02)
    kept, keep = [], zero_retention.keep
    monkeypatch.setattr(
        zero_retention,
        "keep",
        lambda batch, keys: batch.after_commit.append(lambda: kept.extend(keys)) or keep(batch, keys),
    )
    async with host_on(database_url) as host:
        handle = await host.submit(brief, "emit")
        items = handle.stream("out")
        assert (await anext(items)).value == 1
        await handle.signal("go")
        await handle.result(timeout=60)
        await eventually(lambda: kept)
        await sweep(host, "3s")
        assert [item.value async for item in items] == [2]

        async def is_gone():
            await sweep(host, "7s")
            return not await stored(host)

        await eventually(is_gone)


def test_the_setting_cannot_be_zero():
    with pytest.raises(StartupError, match="give a workflow retention=0"):
        make_host("sqlite://", retention=0)


async def test_a_checkpoint_interval_of_zero_sets_no_timer():
    reached, go_on = asyncio.Event(), asyncio.Event()

    @workflow
    async def counting(ctx: Context) -> None:
        async def count():
            ctx.checkpoint("n", 1)
            reached.set()
            await go_on.wait()

        await ctx.step("count", count)

    async with make_host("sqlite://", counting, checkpoint_interval=0) as host:
        handle = await host.submit(counting)
        await reached.wait()
        await host._node().store.write(lambda batch: None)
        [cycle] = host._node().registry.cycles()
        assert (cycle.variables._scheduled_delays, await handle.get("n")) == ((), None)
        go_on.set()
        await handle.result()
        assert await handle.get("n") == 1


async def test_in_the_test_kit_it_goes_as_the_clock_is_advanced():
    async with TestHost([brief]) as host:
        assert await (await host.submit(brief)).result() == ""
        await host.submit(brief, id="chosen")
        read = await host.submit(brief, "emit")
        await host.settle()
        stream = read.stream("out")
        await anext(stream)
        await read.signal("go")
        await host.advance("5s")
        assert await stored(host) == {"chosen", read.id}
        assert len([it async for it in stream]) == 1
        await host.advance("1m")
        assert await stored(host) == set()
