import asyncio
import itertools
from datetime import date

import pytest

from quiesce import ChildFailed, Concurrency, Context, Retry, Stage, StageFailed, UsageError, WorkflowFailed, workflow
from quiesce.runtime.execution.context import child_calls
from tests.support import only_postgres, only_sqlite
from tests.support.hosts import admin, advance, log_of, make_host, reaches
from tests.support.probes import Probe, counting_rows, results
from tests.support.waiting import eventually


def leaf_of(probe, **options):
    @workflow(**options)
    async def leaf(ctx: Context, label: str) -> str:
        return await ctx.step("work", probe.work, label)

    return leaf


async def children_of(host, id):
    """Oldest first."""
    return (await admin(host, "GET", f"instances?parent={id}&limit=1000"))["items"][::-1]


async def statuses(host, id):
    return [child["status"] for child in await children_of(host, id)]


async def test_three_levels_finish_in_one_slot_with_lineage_and_types(database_url):
    @workflow
    async def nested(ctx: Context, depth: int) -> date:
        return await ctx.run("inner", nested.call(depth - 1)) if depth else date(2030, 1, 2)

    async with make_host(database_url, nested, max_cycles=1) as host:
        top = await host.submit(nested, 2)
        assert await top.result() == date(2030, 1, 2)
        [child] = await children_of(host, top.id)
        [grandchild] = await children_of(host, child["id"])
        assert (child["parentId"], grandchild["parentId"]) == (top.id, child["id"])


async def test_a_parent_is_woken_once_and_gets_results_in_order(database_url):
    probe = Probe(shut=["a"])
    leaf = leaf_of(probe)

    @workflow
    async def parent(ctx: Context) -> list[str]:
        return await ctx.map("all", leaf, ["a", "b" * 2_000, "c"])

    async with make_host(database_url, parent, leaf) as host:
        handle = await host.submit(parent)
        await reaches(handle, "Suspended")
        await eventually(lambda: len(probe.ended) == 2)
        probe.shut.clear()
        assert await handle.result() == ["a", "b" * 2_000, "c"]
        assert len(await log_of(host, handle.id, "WorkflowWoken")) == 1
        assert len(probe.began) == 3


async def test_empty_maps_and_stages_end_at_once(database_url):
    leaf = leaf_of(Probe())

    @workflow
    async def parent(ctx: Context) -> list:
        gap = await ctx.stages("gap", Stage(), Stage(leaf.call("a")), Stage())
        none = [await ctx.map("map", leaf, [], concurrency=2), await ctx.parallel("parallel")]
        return [*none, (await ctx.stages("none")).stages, [len(stage) for stage in gap.stages]]

    async with make_host(database_url, parent, leaf) as host:
        assert await (await host.submit(parent)).result() == [[], [], [], [0, 1, 0]]


async def test_failures_are_raised_or_returned_in_place_after_the_childs_own_retries(database_url):
    probe = Probe(failing=["bad"])
    leaf = leaf_of(probe, retry=Retry(2, delay=0), concurrency=Concurrency(5, key=lambda label: label[0]))

    @workflow
    async def parent(ctx: Context) -> list[str]:
        found = await ctx.map("some", leaf, ["a", "bad", ""], return_exceptions=True)
        with pytest.raises(ChildFailed, match="bad is broken"):
            await ctx.run("one", leaf.call("bad"))
        return [it.error_type if isinstance(it, ChildFailed) else it for it in found]

    async with make_host(database_url, parent, leaf) as host:
        assert await (await host.submit(parent)).result() == ["a", "StepFailed", "InvalidValue"]
    assert probe.began.count("bad") == 4


async def test_a_maps_concurrency_holds_on_two_nodes_without_waking_the_parent(database_url):
    probe = Probe(shut=["all"])
    leaf, labels = leaf_of(probe), [str(n) for n in range(20)]

    @workflow
    async def parent(ctx: Context) -> list[str]:
        return await ctx.map("all", leaf, labels, concurrency=3)

    async with make_host(database_url, parent, leaf) as host, make_host(database_url, parent, leaf):
        handle = await host.submit(parent)
        await reaches(handle, "Suspended")
        await eventually(lambda: len(probe.began) == 3)
        assert [child["heldBy"] for child in await children_of(host, handle.id)] == [None] * 3 + ["parent"] * 17
        probe.shut.clear()
        assert await handle.result() == labels
        assert (await handle.describe()).executions == 2
    assert probe.peak[None] == 3


async def test_cancel_reaches_all_but_detached_descendants_and_retry_brings_them_back(database_url):
    probe = Probe(shut=["b", "free"])
    leaf = leaf_of(probe)

    @workflow
    async def middle(ctx: Context) -> list[str]:
        return await ctx.map("all", leaf, "abc", concurrency=1)

    @workflow
    async def top(ctx: Context) -> list[str]:
        free = await ctx.spawn("free", leaf.call("free"), detached=True)
        child = await ctx.spawn("middle", middle.call())
        return [*await ctx.join("joined", child), await ctx.join("freed", free)]

    async with make_host(database_url, top, middle, leaf) as host:
        handle = await host.submit(top)
        await probe.sees("b")
        await probe.sees("free")
        await handle.cancel()
        # One of its own children has finished, so it is replayed before it ends.
        await reaches(host.handle((await children_of(host, handle.id))[1]["id"]), "Cancelled")
        free, child = await children_of(host, handle.id)
        assert (free["status"], child["status"]) == ("Executing", "Cancelled")
        assert await statuses(host, child["id"]) == ["Finished", "Cancelled", "Cancelled"]
        await eventually(lambda: probe.running[None] == 1)
        probe.shut.clear()
        await handle.retry()
        assert await handle.result() == ["a", "b", "c", "free"]
    assert sorted(probe.began) == ["a", "b", "b", "c", "free"]


@pytest.mark.parametrize("retried", ["parent", "children"])
async def test_a_retry_keeps_within_the_concurrency_of_a_map_that_still_runs(database_url, retried):
    probe = Probe(shut="de", failing="abc")
    leaf = leaf_of(probe)

    @workflow(timeout="1h")
    async def parent(ctx: Context) -> list[str]:
        return await ctx.map("all", leaf, "abcdef", concurrency=2)

    async with make_host(database_url, parent, leaf) as host:
        await reaches(handle := await host.submit(parent), "Suspended")
        await probe.sees("d")
        await probe.sees("e")
        probe.failing.clear()
        if retried == "parent":
            advance("1h", host)
            await reaches(handle, "Faulted")
            await handle.retry()
        else:
            await admin(host, "POST", "instances/retry", {"workflow": "leaf"})
        assert [child["heldBy"] for child in await children_of(host, handle.id)][:3] == ["parent"] * 3
        probe.shut.remove("d")
        await probe.sees("f")
        probe.shut.clear()
        assert await handle.result() == list("abcdef")
    assert probe.peak[None] == 2


async def test_a_cancelled_child_fails_its_parent(database_url):
    probe = Probe(shut=["a"])
    leaf = leaf_of(probe)

    @workflow
    async def parent(ctx: Context) -> str:
        return await ctx.run("one", leaf.call("a"))

    async with make_host(database_url, parent, leaf) as host:
        handle = await host.submit(parent)
        await probe.sees("a")
        await host.handle((await children_of(host, handle.id))[0]["id"]).cancel()
        with pytest.raises(WorkflowFailed, match=r"ChildFailed.*Cancelled"):
            await handle.result()


async def test_a_retry_keeps_the_children_even_if_their_inputs_come_out_differently(database_url):
    probe, labels = Probe(failing=["b"]), ["a", "b"]
    leaf = leaf_of(probe)

    @workflow
    async def parent(ctx: Context) -> list[str]:
        return await ctx.map("all", leaf, labels)

    async with make_host(database_url, parent, leaf) as host:
        handle = await host.submit(parent)
        await reaches(handle, "Faulted")
        probe.failing.clear()
        labels[0] = "other"
        await handle.retry()
        assert await handle.result() == ["a", "b"]
    assert sorted(probe.began) == ["a", "b", "b"]


@pytest.mark.parametrize(("second", "ran"), [("ab", "abb"), ("xyz", "abxyz")])
async def test_from_step_reuses_children_only_for_the_same_inputs(database_url, second, ran):
    probe, lists = Probe(failing=["b"]), iter(["ab", second])
    leaf = leaf_of(probe)

    @workflow
    async def parent(ctx: Context) -> list[str]:
        return await ctx.map("all", leaf, await ctx.step("list", next, lists))

    async with make_host(database_url, parent, leaf) as host:
        handle = await host.submit(parent)
        await reaches(handle, "Faulted")
        probe.failing.clear()
        await handle.retry(from_step="list")
        assert await handle.result() == list(second)
    assert sorted(probe.began) == list(ran)


async def test_stages_are_barriers_and_a_retry_resumes_at_the_failed_one(database_url):
    probe = Probe(shut=["a"], failing=["b", "d"])
    # One line for all: a retry that gave a later stage the earlier turn would never end.
    leaf = leaf_of(probe, ordered_by=lambda label: label if label in "ab" else "line")

    @workflow
    async def plan(ctx: Context) -> list[list[str]]:
        a, b, c, d, e, f = map(leaf.call, "abcdef")
        try:
            report = await ctx.stages("plan", Stage(a, b, on_failure="continue"), Stage(c, d), Stage(e), Stage(f))
        except StageFailed as failure:
            await ctx.set("report", [[it.status for it in stage] for stage in failure.report.stages])
            raise
        return [[it.result for it in stage] for stage in report.stages]

    async with make_host(database_url, plan, leaf) as host:
        handle = await host.submit(plan)
        await probe.sees("a")
        await probe.sees("b")
        assert (await statuses(host, handle.id))[2:] == ["Pending"] * 4
        assert sorted(probe.began) == ["a", "b"]
        probe.shut.clear()
        assert "d is broken" in (await reaches(handle, "Faulted")).error.message
        assert await handle.get("report") == [["Finished", "Faulted"]] * 2 + [["Unreachable"]] * 2
        probe.failing.clear()
        await handle.retry()
        assert await handle.result() == [["a", "b"], ["c", "d"], ["e"], ["f"]]
    assert probe.began[2:] == list("cdbdef")


@only_sqlite
async def test_misuse_names_the_fix(database_url):
    leaf, stranger = leaf_of(Probe()), leaf_of(Probe(), name="stranger")

    @workflow
    async def parent(ctx: Context) -> None:
        for call, advice in [
            (lambda: ctx.run("a", leaf), r"\.call\(input\)"),
            (lambda: ctx.map("b", leaf, "x", concurrency=0), "concurrency"),
            (lambda: ctx.join("c", "an id"), "ctx.spawn"),
            (lambda: ctx.stages("d", leaf.call("x")), "Stage"),
            (lambda: ctx.run("e", stranger.call("x")), "not given to this host"),
        ]:
            with pytest.raises(UsageError, match=advice):
                await call()

    async with make_host(database_url, parent, leaf) as host:
        assert await (await host.submit(parent)).result() is None


@workflow
async def same(ctx: Context, n: int) -> int:
    return n


@workflow
async def fan_out(ctx: Context, size: int) -> int:
    return sum(await ctx.map("all", same, range(size), concurrency=200))


@only_sqlite
async def test_a_fan_out_of_ten_thousand_costs_each_child_the_same(database_url, monkeypatch):
    async with make_host(database_url, fan_out, same) as host:
        with counting_rows(monkeypatch) as counts:
            handle = await host.submit(fan_out, 10_000)
            assert await handle.result() == sum(range(10_000))
        assert (await handle.describe()).executions <= 2
    assert counts["written"] < 5 * 10_000
    assert counts["statements"] < 10 * 10_000
    assert counts["read"] < 50 * 10_000


@only_postgres
async def test_small_families_on_two_nodes_do_not_deadlock(database_url, postgres):
    log = postgres.folder / "server.log"
    before = log.read_text().count("deadlock detected")
    async with make_host(database_url, fan_out, same) as one, make_host(database_url, fan_out, same) as two:

        async def run(host):
            return [await results([await host.submit(fan_out, 3)]) for _ in range(5)]

        assert await asyncio.gather(*map(run, [one, two] * 15)) == [[[3]] * 5] * 30
    assert log.read_text().count("deadlock detected") == before


async def test_a_replay_starts_no_second_child(database_url):
    @workflow
    async def child(ctx) -> str:
        return ctx.instance_id

    @workflow
    async def parent(ctx) -> None:
        seen.append([(await ctx.spawn("one", child.call())).id, await ctx.run("other", child.call())])
        await ctx.wait("go")

    seen = []
    async with make_host(database_url, parent, child) as host:
        handle = await host.submit(parent)
        await eventually(lambda: seen)
        await reaches(handle, "Suspended")
        await handle.signal("go")
        await handle.result()
        children = (await admin(host, "GET", f"instances?parent={handle.id}"))["items"]
    assert seen[0] == seen[1] and sorted(it["id"] for it in children) == sorted(seen[0])


@only_sqlite
async def test_a_map_over_endless_inputs_is_refused_with_the_limit(database_url):
    leaf = leaf_of(Probe())

    @workflow
    async def parent(ctx: Context) -> list[str]:
        return await ctx.map("all", leaf, itertools.repeat("a"))

    async with make_host(database_url, parent, leaf) as host:
        info = await reaches(await host.submit(parent), "Faulted")
    assert (info.error.type, info.children) == ("LimitExceeded", {})
    assert "the limit is 5,000,000 children" in info.error.message


@only_sqlite
async def test_a_map_takes_as_many_inputs_as_its_limit(database_url, monkeypatch):
    monkeypatch.setattr(child_calls, "MAX_MAP_INPUTS", 2)
    leaf = leaf_of(Probe())

    @workflow
    async def parent(ctx: Context, labels: str) -> int:
        return len(await ctx.map("all", leaf, iter(labels)))

    async with make_host(database_url, parent, leaf) as host:
        assert await (await host.submit(parent, "ab")).result() == 2
        with pytest.raises(WorkflowFailed, match="the limit is 2 children"):
            await (await host.submit(parent, "abc")).result()
