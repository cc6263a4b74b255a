import asyncio
import contextlib
import threading

import pytest
from sqlalchemy import text
from sqlalchemy.orm import Session

from quiesce import Client, Concurrency, Context, Debounce, InvalidValue, Rate, Throttle, workflow
from quiesce.storage.admission import fair_queuing
from quiesce.storage.backends.statements import Statement
from quiesce.storage.cluster import nodes
from quiesce.storage.reports import backlog
from quiesce.storage.schema import tables
from tests.integration.composition.test_flow_control import first_letter, job_of, submit_all
from tests.support import only_sqlite
from tests.support.hosts import admin, advance, make_host, reaches
from tests.support.probes import Probe, counting_rows, is_held, results
from tests.support.sql import engine_for
from tests.support.waiting import eventually


def labels_of(key, count):
    return " ".join(f"{key}{n:03}" for n in range(count))


async def flood(host, job, key, count, **options):
    labels = labels_of(key, count).split()
    return await asyncio.gather(*(host.submit(job, label, id=label, **options) for label in labels))


def keys_of(labels):
    return "".join(label[0] for label in labels)


def is_in_order_by_key(labels):
    return all(mine == sorted(mine) for key in keys_of(labels) if (mine := [it for it in labels if it[0] == key]))


@contextlib.asynccontextmanager
async def slot_taken(host, job, probe):
    """Keeps a node's one slot, or the one place under a limit, while the block queues work."""
    probe.shut.add("_")
    handle = await host.submit(job, "_")
    await eventually(lambda: probe.running["_"])
    yield
    probe.began.clear()
    probe.shut.remove("_")
    await handle.result()


def execute(host, sql, **params):
    return host._node().store.write(lambda batch: batch.run(Statement(text(sql), writes=True), **params))


async def rows_in(host, table):
    return len(await host._node().store.read(lambda reader: reader.rows(Statement(table.select()))))


@pytest.mark.parametrize(
    "limit",
    [None, Concurrency(1), [Concurrency(1, key=first_letter), Concurrency(1)]],
    ids=["slot", "limit", "list"],
)
async def test_keys_take_turns_in_their_own_order(database_url, limit):
    probe = Probe()
    job = job_of(probe, fair_by=first_letter, concurrency=limit)
    async with make_host(database_url, job, max_cycles=5 if limit else 1) as host:
        async with slot_taken(host, job, probe):
            handles = [*await flood(host, job, "a", 6), *await flood(host, job, "b", 4)]
            handles += await submit_all(host, job, "c1 c2 d1")
        await results(handles)
        assert await rows_in(host, tables.fair_places) == 0
    assert keys_of(probe.began) == "abcdabcababaa"
    assert is_in_order_by_key(probe.began), probe.began


async def test_a_new_key_and_other_work_get_the_next_slots_however_far_a_backlog_has_run(database_url):
    probe = Probe(shut=["a005"])
    job, other = job_of(probe, fair_by=first_letter), job_of(probe, name="other", fair_by=first_letter)
    plain = job_of(probe, name="plain")
    async with make_host(database_url, job, other, plain, max_cycles=1) as host, Client(database_url) as client:
        await flood(host, job, "a", 30)
        await probe.sees("a005")
        # The same value under another workflow is another key.
        handles = [await client.submit(it, label) for it, label in [(job, "b"), (other, "a!"), (plain, "p")]]
        probe.shut.clear()
        await results(handles)
    assert sorted(probe.began[6:9]) == ["a!", "b", "p"]


@only_sqlite
async def test_priority_comes_before_turns(database_url):
    probe = Probe()
    job = job_of(probe, fair_by=first_letter)
    async with make_host(database_url, job, max_cycles=1) as host:
        async with slot_taken(host, job, probe):
            handles = await submit_all(host, job, "a1 a2 b1")
            handles += await submit_all(host, job, "a3 a4 a5 c1", priority=1)
        await results(handles)
    assert probe.began == ["a3", "c1", "a4", "a5", "a1", "b1", "a2"]


async def test_one_key_fills_every_slot_of_two_nodes(database_url):
    probe = Probe(shut=["all"])
    job = job_of(probe, fair_by=first_letter)
    async with make_host(database_url, job, max_cycles=3) as one, make_host(database_url, job, max_cycles=3):
        handles = await flood(one, job, "a", 20)
        await eventually(lambda: probe.running["a"] == 6)
        probe.shut.clear()
        await results(handles)
    assert sorted(probe.ended) == labels_of("a", 20).split()


@only_sqlite
@pytest.mark.parametrize("concurrency", [None, 10])
async def test_children_take_their_parents_key(database_url, concurrency):
    probe = Probe(shut=["a000"])
    # The child's own function would put all in one line, and cannot even run.
    child = job_of(probe, **({"fair_by": lambda label: 1 / 0} if concurrency else {}))

    @workflow(fair_by=lambda labels: labels[0])
    async def parent(ctx: Context, labels: str) -> None:
        await ctx.map("all", child, labels.split(), concurrency=concurrency)

    async with make_host(database_url, parent, child, max_cycles=1) as host:
        busy = await host.submit(parent, labels_of("a", 15))
        await probe.sees("a000")
        small = await host.submit(parent, "b1 b2")
        probe.shut.clear()
        await results([busy, small])
    assert probe.began.index("b2") <= 4
    assert is_in_order_by_key(probe.began), probe.began


@pytest.mark.parametrize("way", ["name", "session", "delay", "debounce", "signal", "retry", "resume"])
async def test_a_backlog_takes_turns_however_it_arrives(database_url, way):
    labels = labels_of("a", 8).split()
    probe = Probe(failing=labels if way == "retry" else [])

    @workflow(fair_by=first_letter)
    async def job(ctx: Context, label: str) -> None:
        if way == "signal" and label in labels:
            await ctx.wait("go")
        await ctx.step("work", probe.work, label, label[0])

    async with make_host(database_url, job, max_cycles=1) as host, Client(database_url) as client:
        if way in ("signal", "retry"):
            handles = await flood(host, job, "a", 8)
            await reaches(handles[-1], "Suspended" if way == "signal" else "Faulted")
            probe.failing.clear()
        async with slot_taken(host, job, probe):
            if way == "name":
                handles = await flood(client, "job", "a", 8)
            elif way == "session":
                with engine_for(database_url) as engine, Session(engine) as session:
                    handles = [await host.submit(job, label, session=session) for label in labels]
                    session.commit()
            elif way in ("delay", "debounce"):
                options = [{"delay": "1h"} if way == "delay" else {"debounce": Debounce(it, "1h")} for it in labels]
                handles = [await host.submit(job, label, **it) for label, it in zip(labels, options, strict=True)]
                advance("2h", host)
                await is_held(handles[-1], None)
            elif way == "resume":
                handles = await flood(host, job, "a", 8)
                for action, order in [("pause", labels), ("resume", labels[::-1])]:
                    for label in order:
                        await admin(host, "POST", f"instances/{label}/{action}")
            else:
                for handle in handles:
                    await (handle.signal("go") if way == "signal" else handle.retry())
            # Both have their keys before the first, and the key's order still holds.
            handles += await submit_all(host, job, "a999 b1")
        await results(handles)
    assert probe.began.index("b1") <= 1
    assert is_in_order_by_key(probe.began), probe.began


@only_sqlite
async def test_an_instance_that_keeps_restarting_takes_one_turn_a_round(database_url):
    probe = Probe()

    @workflow(fair_by=first_letter)
    async def job(ctx: Context, label: str) -> None:
        await ctx.step("work", probe.work, label, label[0])
        if label[0] == "a" and len(label) < 5:
            await ctx.restart(label + "+")

    async with make_host(database_url, job, max_cycles=1) as host:
        async with slot_taken(host, job, probe):
            handles = await submit_all(host, job, "a1 a2 a3 b1 b2 b3")
        await results(handles)
    assert keys_of(probe.began)[:6] == "ababab"


@pytest.mark.parametrize("limit", [None, Concurrency(2)], ids=["slot", "limit"])
async def test_a_backlog_in_a_throttles_line_neither_holds_up_other_work_nor_waits_behind_its_key(database_url, limit):
    probe = Probe(shut=["a000"])

    @workflow(fair_by=first_letter, concurrency=limit)
    async def job(ctx: Context, label: str) -> None:
        throttle = Throttle("api", concurrency=1) if label.startswith("a0") else None
        await ctx.step("work", probe.work, label, label[0], throttle=throttle)

    plain = job_of(probe, name="plain")
    async with make_host(database_url, job, plain, max_cycles=2) as host:
        handles = await flood(host, job, "a", 1)
        await probe.sees("a000")
        for label in labels_of("a", 8).split()[1:]:
            handles.append(await host.submit(job, label))
            await reaches(handles[-1], "Suspended")
        probe.shut.add("_")
        await host.submit(job, "_")
        await probe.sees("_")
        handles += [*await flood(host, job, "a1", 8), await host.submit(job, "b"), await host.submit(plain, "p")]
        probe.began.clear()
        probe.shut.remove("a000")
        await results(handles)
        probe.shut.clear()
    assert {"a001", "b", "p"} <= set(probe.began[:5]), probe.began


@only_sqlite
async def test_steady_submissions_by_name_do_not_give_every_slot_to_other_work(database_url):
    probe, may_compute = Probe(), threading.Event()
    may_compute.set()
    # As with any key that takes longer than a commit, other work has the slot before the key is there.
    job = job_of(probe, fair_by=lambda label: may_compute.wait(60) and label[0])

    async def submit_one_more(label):
        probe.began.append(label)
        may_compute.set()
        await eventually(lambda: not host._node().dispatcher._flow_key_worker.busy_workflows())
        may_compute.clear()
        await client.submit("job", "a")

    @workflow
    async def plain(ctx: Context, label: str) -> None:
        await ctx.step("work", submit_one_more, label)

    async with make_host(database_url, job, plain, max_cycles=1) as host, Client(database_url) as client:
        async with slot_taken(host, job, probe):
            await flood(host, job, "a", 4)
            handles = await flood(host, plain, "p", 8)
        await results(handles)
        may_compute.set()
    assert probe.began.index("a001") < probe.began.index("p007"), probe.began


@only_sqlite
async def test_keys_that_were_computed_long_ago_do_not_let_a_backlog_pass_a_new_key(database_url):
    probe = Probe(shut=["a000"])
    job = job_of(probe, fair_by=first_letter, concurrency=Concurrency(9))
    async with make_host(database_url, job, max_cycles=1) as host, Client(database_url) as client:

        async def all_are_placed():
            return await rows_in(host, tables.fair_places) == 2

        async with slot_taken(host, job, probe):
            await flood(host, job, "a", 2)
        await probe.sees("a000")
        last = await client.submit("job", "a002")
        await eventually(all_are_placed)
        await admin(host, "POST", "instances", {"workflow": "job", "input": "b"})
        probe.shut.clear()
        await last.result()
    assert probe.began == ["a000", "b", "a001", "a002"]


async def test_keys_are_computed_while_every_slot_is_taken(database_url):
    probe = Probe()
    job = job_of(probe, fair_by=first_letter)
    async with make_host(database_url, job, max_cycles=1) as host, Client(database_url) as client:
        async with slot_taken(host, job, probe):
            await flood(client, "job", "a", 520)
            small = await client.submit("job", "b")

            async def all_are_placed():
                return await rows_in(host, tables.fair_places) == 521

            await eventually(all_are_placed)
        await small.result()
    assert probe.began[:2] == ["a000", "b"]


@only_sqlite
@pytest.mark.parametrize("rival", ["new keys", "plain work", "the same workflow"])
async def test_a_steady_flood_does_not_starve_a_backlog(database_url, rival):
    began, refills = [], iter(range(40))

    async def work(label):
        began.append(label)
        if label[0] != "a" and (number := next(refills, None)) is not None:
            await host.submit(flooding, f"{chr(0x100 + number)}")

    async def run(ctx: Context, label: str) -> None:
        await ctx.step("work", work, label)

    job = workflow(name="job", fair_by=None if rival == "the same workflow" else first_letter)(run)
    flooding = workflow(name="plain")(run) if rival == "plain work" else job

    @workflow(fair_by=first_letter)
    async def parent(ctx: Context, labels: str) -> None:
        await ctx.map("all", job, labels.split())

    async with make_host(database_url, *{job, flooding, parent}, max_cycles=1) as host:
        await host.pause()
        handle = await host.submit(parent, labels_of("a", 5))
        await submit_all(host, flooding, "x y")
        await host.resume()
        await handle.result()
    assert began.index("a004") < 25


async def test_a_key_whose_backlog_was_cancelled_owes_nothing(database_url):
    probe = Probe()
    job = job_of(probe, fair_by=first_letter)
    async with make_host(database_url, job, max_cycles=1) as host:
        async with slot_taken(host, job, probe):
            await flood(host, job, "a", 20)
            *cancelled, survivor = await flood(host, job, "b", 20)
            await asyncio.gather(*(handle.cancel() for handle in [*cancelled, *await flood(host, job, "c", 20)]))
            again = await host.submit(job, "c999")
        await results([survivor, again])
    assert {"b019", "c999"} <= set(probe.began[:4])


@pytest.mark.parametrize("concurrency", [None, Concurrency(1)], ids=["slot", "limit"])
async def test_a_key_that_its_rate_has_held_back_does_not_catch_up_at_the_cost_of_others(database_url, concurrency):
    probe = Probe()
    job = job_of(probe, fair_by=first_letter, rate=Rate(8, per="1h", key=first_letter), concurrency=concurrency)
    async with make_host(database_url, job, max_cycles=5 if concurrency else 1) as host:
        behind = await flood(host, job, "a", 16)
        await results(behind[:8])
        for key in "bcdefghijklmnopqrstu":
            await results(await submit_all(host, job, key))
        async with slot_taken(host, job, probe):
            advance("1h", host)
            await is_held(behind[8], "concurrency" if concurrency else None)
            new = await submit_all(host, job, "z1 z2")
        await results([*behind, *new])
    assert probe.began.index("z2") <= 4
    assert is_in_order_by_key(probe.began), probe.began


async def test_interrupted_instances_go_first_after_a_drain(database_url):
    probe = Probe(shut=["a003", "p"])
    job, plain = job_of(probe, fair_by=first_letter), job_of(probe, name="plain")
    async with make_host(database_url, job, plain, max_cycles=2) as host:
        await host.submit(plain, "p")
        await flood(host, job, "a", 6)
        await probe.sees("a003")
        await submit_all(host, job, "b c")
    probe.shut.clear()
    probe.began.clear()
    async with make_host(database_url, job, plain, max_cycles=1) as host:
        await host.handle("a005").result()
    assert probe.began == ["p", "a003", "b", "c", "a004", "a005"]


async def test_an_orphan_goes_first_once_it_has_been_taken_back(database_url):
    probe = Probe(shut=["b"])
    job = job_of(probe, fair_by=first_letter)
    async with make_host(database_url, job, max_cycles=1) as host:
        await host.pause()
        await flood(host, job, "a", 3)
        await host.submit(job, "b")
        await host.resume()
        await probe.sees("b")
        [cycle] = host._node().registry.cycles()
        probe.shut.clear()
        await host._node().store.write(nodes.orphan_strays, [cycle.fence], 3)
        await host.handle("a002").result()
    assert probe.began == ["a000", "b", "b", "a001", "a002"]


@only_sqlite
@pytest.mark.parametrize(
    ("before", "after", "limit"),
    [
        (None, first_letter, None),
        (None, first_letter, Concurrency(1)),
        (first_letter, None, None),
        (first_letter, len, None),
    ],
    ids=["added", "added under a limit", "removed", "changed"],
)
async def test_a_deploy_that_changes_fair_by_strands_nothing(database_url, before, after, limit):
    probe = Probe(shut=["a000"])
    slots = {"max_cycles": 5 if limit else 1}
    async with make_host(database_url, job := job_of(probe, fair_by=before, concurrency=limit), **slots) as host:
        await flood(host, job, "a", 10)
        small = await host.submit(job, "b", id="b")
        await (is_held(small, "concurrency") if limit else probe.sees("a000"))
    probe.shut.clear()
    probe.began.clear()
    async with make_host(database_url, job_of(probe, fair_by=after, concurrency=limit), **slots) as host:
        await results([host.handle("a009"), host.handle("b")])
    assert probe.began[0] == "a000"
    assert probe.began.index("b") <= 2
    assert is_in_order_by_key(probe.began), probe.began


async def test_places_that_release_1_0_leaves_cost_no_turn_and_are_trimmed(database_url):
    probe = Probe()
    job = job_of(probe, fair_by=first_letter)
    async with make_host(database_url, job, max_cycles=1) as host:
        store = host._node().store
        async with slot_taken(host, job, probe):
            handles = await flood(host, job, "a", 8)
            await flood(host, job, "b", 8)
            await execute(host, "UPDATE quiesce_instances SET status = 'Cancelled', queue = NULL WHERE id LIKE 'b%'")
            handles += await submit_all(host, job, "b999")
            assert (await store.read(backlog.by_workflow))["job"].age > 0
            await store.write(fair_queuing.trim, 500)
            assert await rows_in(host, tables.fair_places) == 9
        await results(handles)
        advance("2m", host)
        await store.write(fair_queuing.trim, 500)
        assert await rows_in(host, tables.fair_clocks) == 0
    assert probe.began.index("b999") <= 1


@only_sqlite
async def test_a_fair_by_that_raises_fails_only_its_own_instance(database_url):
    job = job_of(Probe(), fair_by=first_letter)
    async with make_host(database_url, job) as host, Client(database_url) as client:
        with pytest.raises(InvalidValue, match="fair_by key of job failed with IndexError"):
            await host.submit(job, "")
        bad, good = [await client.submit("job", label) for label in ("", "a")]
        assert "IndexError" in (await reaches(bad, "Faulted")).error.message
        assert await good.result() == "a"
    with pytest.raises(ValueError, match="fair_by must be a function of the input"):
        job_of(None, fair_by="tenant")


@only_sqlite
async def test_a_turn_costs_the_same_behind_any_backlog(database_url, monkeypatch):
    probe = Probe(shut=["a001"])
    job = job_of(probe, fair_by=first_letter)
    async with make_host(database_url, job, max_cycles=1) as host:
        await flood(host, job, "a", 200)
        await probe.sees("a001")
        with counting_rows(monkeypatch) as counts:
            small = await host.submit(job, "b")
            probe.shut = {"a002"}
            await small.result()
    assert counts["read"] + counts["written"] < 20
