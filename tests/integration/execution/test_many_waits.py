"""A signal or a child's end costs work only for the branch that waits for it, and large results are read in pages."""

import asyncio
import collections

import pytest

from quiesce import WaitTimeout, workflow
from quiesce.runtime.execution import large_results
from quiesce.storage.instances import signals
from quiesce.storage.records import joins, steps
from tests.support import only_sqlite
from tests.support.hosts import advance, make_host, reaches
from tests.support.probes import Probe
from tests.support.waiting import eventually

MANY = 20


@pytest.fixture
def looks(monkeypatch):
    """How often each wait has been checked on its own."""
    counts = collections.Counter()

    def counting(look):
        def counted(batch, fence, record, *args):
            counts[record.name] += 1
            return look(batch, fence, record, *args)

        return counted

    monkeypatch.setattr(signals, "look", counting(signals.look))
    monkeypatch.setattr(joins, "look", counting(joins.look))
    return counts


@workflow
async def child(ctx):
    return await ctx.wait("go")


@pytest.mark.parametrize("is_running", [False, True])
async def test_a_signal_or_a_childs_end_checks_only_its_own_wait(database_url, looks, is_running):
    probe, ended, children = Probe(shut=["busy"] if is_running else []), [], {}

    @workflow
    async def wide(ctx):
        async def wait(n):
            ended.append(await ctx.wait(f"wait-{n}"))

        async def join(n):
            children[n] = await ctx.spawn(f"spawn-{n}", child.call())
            ended.append(await ctx.join(f"join-{n}", children[n]))

        waits = [*map(wait, range(MANY)), *map(join, range(3))]
        await asyncio.gather(ctx.step("busy", probe.work, "busy"), *waits)

    async def has_taken(value):
        await eventually(lambda: value in ended)
        await reaches(handle, "Executing" if is_running else "Suspended")

    async with make_host(database_url, wide, child) as host:
        handle = await host.submit(wide)
        await eventually(lambda: len(looks) == MANY + 4)
        await reaches(handle, "Executing" if is_running else "Suspended")
        await handle.signal("wait-7", "signal")
        await has_taken("signal")
        await host.handle(children[1].id).signal("go", "child")
        await has_taken("child")
        del looks["go"]
        assert {name: count for name, count in looks.items() if count > 1} == {"wait-7": 2, "join-1": 2}


@only_sqlite
async def test_many_waits_for_one_name_take_its_signals_in_order_and_time_out(database_url, looks):
    @workflow
    async def wide(ctx):
        waits = [ctx.wait(f"wait-{n}", "item", timeout="1h") for n in range(MANY)]
        outcomes = await asyncio.gather(*waits, return_exceptions=True)
        return ["late" if isinstance(outcome, WaitTimeout) else outcome for outcome in outcomes]

    async with make_host(database_url, wide) as host:
        handle = await host.submit(wide)
        for n in range(2):
            await reaches(handle, "Suspended")
            await handle.signal("item", n)
        await reaches(handle, "Suspended")
        assert looks.total() == MANY + 2
        advance("1h", host)
        assert await handle.result() == [0, 1, *["late"] * (MANY - 2)]


@only_sqlite
async def test_many_waits_for_any_of_several_names_share_the_signals(database_url):
    @workflow
    async def wide(ctx):
        return [it.payload for it in await asyncio.gather(*(ctx.wait_any(f"any-{n}", ["a", "b"]) for n in range(MANY)))]

    async with make_host(database_url, wide) as host:
        handle = await host.submit(wide)
        await reaches(handle, "Suspended")
        for n in range(MANY):
            await handle.signal("b", n)
        assert sorted(await handle.result(10)) == list(range(MANY))


@only_sqlite
async def test_a_signal_that_the_woken_branch_leaves_goes_to_another(database_url):
    probe = Probe(shut=["busy"])

    @workflow
    async def wide(ctx):
        idle = [ctx.wait(f"idle-{n}") for n in range(MANY)]
        others = asyncio.gather(ctx.step("busy", probe.work, "busy"), *idle, return_exceptions=True)
        # The first is woken for "a", and takes the older "b".
        either, only = await asyncio.gather(ctx.wait_any("either", ["a", "b"]), ctx.wait("only", "a"))
        others.cancel()
        return [either.name, only]

    def send_both(batch, key):
        for name in "ba":
            signals.send(batch, signals.Sending(key, name, "1"))

    async with make_host(database_url, wide) as host:
        handle = await host.submit(wide)
        node = host._node()
        await eventually(lambda: any(len(cycle.branches.parked) == MANY + 2 for cycle in node.registry.cycles()))
        await node.store.write(send_both, node.store.key(handle.id))
        assert await handle.result() == ["b", 1]


@pytest.mark.parametrize("is_gathered", [False, True])
@pytest.mark.parametrize("budget, expected", [(1 << 20, []), (1, [10, 10, 10])])
async def test_a_replay_reads_large_results_once_and_in_bounded_pages(
    database_url, monkeypatch, is_gathered, budget, expected
):
    monkeypatch.setattr(steps, "_MEDIUM_BUDGET", budget)
    pages, read_values = [], steps.read_values
    monkeypatch.setattr(large_results, "_READ_AHEAD", 9 * 17_002)
    monkeypatch.setattr(steps, "read_values", lambda *args: pages.append(args[-1]) or read_values(*args))

    @workflow
    async def large(ctx):
        async def text(n):
            return f"{n:02}" * 8_500

        # They fill the first page of records.
        await asyncio.gather(*(ctx.step(f"small-{n}", asyncio.sleep, 0) for n in range(steps._PAGE)))
        calls = (ctx.step(f"step-{n}", text, n) for n in range(30))
        results = await asyncio.gather(*calls) if is_gathered else [await call for call in calls]
        await ctx.wait("go")
        return results == [await text(n) for n in range(30)]

    async with make_host(database_url, large) as host:
        await reaches(await host.submit(large, id="large"), "Suspended")
    async with make_host(database_url, large) as host:
        await host.handle("large").signal("go")
        assert await host.handle("large").result() is True
    assert [len(page) for page in pages] == expected
