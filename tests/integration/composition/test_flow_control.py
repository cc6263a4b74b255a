import asyncio
import random

import pytest

from quiesce import Client, Concurrency, Context, InvalidValue, Rate, Stage, workflow
from tests.support import only_sqlite
from tests.support.hosts import admin, advance, make_host, reaches
from tests.support.probes import Probe, counting_rows, is_held, results
from tests.support.waiting import eventually


def first_letter(label):
    return label[0]


def job_of(probe, **options):
    """A label's first letter is its key. One that ends in "?" waits for a signal after its step."""

    @workflow(**options)
    async def job(ctx: Context, label: str) -> str:
        await ctx.step("work", probe.work, label, label[0])
        if label.endswith("?"):
            await ctx.wait("go")
        return label

    return job


async def submit_all(host, job, labels, **options):
    return [await host.submit(job, label, id=label.strip("?"), **options) for label in labels.split()]


async def test_concurrency_holds_across_nodes_and_a_full_key_holds_up_no_other(database_url):
    labels = [f"a{n}" for n in range(12)]
    probe = Probe(shut=labels)
    job = job_of(probe, concurrency=Concurrency(2, key=first_letter))
    async with make_host(database_url, job, max_cycles=3) as one, make_host(database_url, job, max_cycles=3) as two:
        handles = [await host.submit(job, label) for host, label in zip([one, two] * 6, labels, strict=True)]
        assert await results(await submit_all(two, job, "b1 c1")) == ["b1", "c1"]
        await is_held(handles[-1], "concurrency")
        await eventually(lambda: probe.running["a"] == 2)
        probe.shut.clear()
        assert await results(handles) == labels
    assert probe.peak["a"] == 2


async def test_a_waiting_instance_holds_no_slot(database_url):
    job = job_of(Probe(), concurrency=Concurrency(1))
    async with make_host(database_url, job) as host:
        waiting, other = await submit_all(host, job, "a? b")
        assert await other.result() == "b"
        await waiting.signal("go")
        assert await waiting.result() == "a?"


@pytest.mark.parametrize("limit", [{"concurrency": Concurrency(1)}, {"ordered_by": first_letter}], ids=["slot", "turn"])
async def test_cancels_pauses_and_retries_lose_no_turn_and_cause_no_overlap(database_url, limit):
    probe = Probe(shut=["a1"])
    async with make_host(database_url, job := job_of(probe, **limit)) as host:
        running, cancelled, paused, last = await submit_all(host, job, "a1 a2 a3 a4")
        await is_held(last, next(iter(limit)))
        await probe.sees("a1")
        await cancelled.cancel()
        await admin(host, "POST", "instances/a3/pause")
        await running.cancel()
        await cancelled.retry()
        await admin(host, "POST", "instances/a3/resume")
        await results([cancelled, paused, last])
    assert sorted(probe.ended) == ["a2", "a3", "a4"]
    assert probe.ended.index("a4") < probe.ended.index("a2")
    assert probe.peak["a"] == 1


async def test_a_rate_counts_starts_across_nodes_for_each_key(database_url):
    probe = Probe()
    job = job_of(probe, rate=Rate(2, per="1h", key=first_letter))
    async with make_host(database_url, job) as one, make_host(database_url, job) as two:
        waiting, second = await submit_all(one, job, "a1? a2")
        await reaches(waiting, "Suspended")
        await second.result()
        third, fourth, fifth, sixth, other = await submit_all(two, job, "a3 a4 a5 a6 b1")
        await waiting.signal("go")
        await results([waiting, other])
        await is_held(sixth, "rate")
        await third.cancel()
        advance("1h", one, two)
        await results([fourth, fifth])
        await is_held(sixth, "rate")
        assert "a6" not in probe.began
        advance("1h", one, two)
        assert await sixth.result() == "a6"


async def test_a_newcomer_does_not_overtake_those_parked_behind_a_rate(database_url):
    probe = Probe()
    async with make_host(database_url, job := job_of(probe, rate=Rate(2, per="1h"))) as host:
        handles = await submit_all(host, job, "a b c d")
        await is_held(handles[-1], "rate")
        late = await host.submit(job, "e", delay="1h")
        advance("1h", host)
        await results(handles)
        await is_held(late, "rate")
    assert sorted(probe.began) == ["a", "b", "c", "d"]


async def test_ordered_instances_run_each_to_its_end_whatever_their_priority_or_sender(database_url):
    probe = Probe()
    job = job_of(probe, ordered_by=first_letter)
    async with make_host(database_url, job, run=[]) as web, Client(database_url) as client:
        [first] = await submit_all(client, "job", "a1?")
        await submit_all(web, job, "a2", priority=5)
        await submit_all(client, "job", "a3", priority=9)
        last, other = await submit_all(web, job, "a4 b1")
        async with make_host(database_url, job), make_host(database_url, job):
            await other.result()
            await reaches(first, "Suspended")
            await is_held(last, "ordered_by")
            assert sorted(probe.began) == ["a1?", "b1"]
            await first.signal("go")
            await last.result()
    assert [label for label in probe.began if label != "b1"] == ["a1?", "a2", "a3", "a4"]


@pytest.mark.parametrize("limit", [{}, {"concurrency": Concurrency(1)}], ids=["queued", "parked"])
async def test_priority_comes_first_and_then_the_order_accepted(database_url, limit):
    probe = Probe(shut=["first"])
    job = job_of(probe, **limit)
    async with make_host(database_url, job, max_cycles=9 if limit else 1) as host:
        await host.submit(job, "first")
        await probe.sees("first")
        ranks = {"low": -1, "plain": 0, "high": 7, "plain too": 0, "high too": 7}
        handles = [await host.submit(job, label, priority=rank) for label, rank in ranks.items()]
        probe.shut.clear()
        await results(handles)
    assert probe.began == ["first", "high", "high too", "plain", "plain too", "low"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"concurrency": Concurrency(1)}, {}),
        ({"concurrency": Concurrency(1)}, {"concurrency": Concurrency(4)}),
        ({"ordered_by": first_letter}, {}),
        ({"rate": Rate(1, per="1d")}, {}),
        ({"rate": Rate(1, per="1d")}, {"rate": Rate(4, per="1d")}),
    ],
)
async def test_a_deploy_that_lifts_a_limit_frees_those_behind_it(database_url, before, after):
    probe = Probe(shut=["all"])
    async with make_host(database_url, job := job_of(probe, **before)) as host:
        await is_held((await submit_all(host, job, "a1 a2 a3 a4"))[-1], next(iter(before)))
    async with make_host(database_url, job_of(probe, **after)):
        await eventually(lambda: probe.running["a"] == 4)


async def test_parked_instances_of_a_version_that_is_gone_strand_no_others(database_url):
    probe = Probe(shut=["a1"])
    old, new = (job_of(probe, version=version, concurrency=Concurrency(1)) for version in (1, 2))
    async with make_host(database_url, old, new) as host:
        await submit_all(host, old, "a1 a2 a3")
        await is_held(await host.submit(new, "a4", id="a4"), "concurrency")
    async with make_host(database_url, new) as host:
        await eventually(lambda: advance("5s", host) or probe.ended == ["a4"])


async def test_all_limits_together_hold_on_two_nodes_through_cancels(database_url):
    probe, dice = Probe(), random.Random(5)
    limits = {"concurrency": Concurrency(2, key=first_letter), "rate": Rate(25, per=0.2)}
    job = job_of(probe, **limits, ordered_by=lambda label: label[:2])
    labels = [f"{dice.choice('ab')}{dice.choice('wxyz')}{n:03}" for n in range(120)]
    async with make_host(database_url, job) as one, make_host(database_url, job) as two, Client(database_url) as client:
        kept = []
        for n, label in enumerate(labels):
            handle = await dice.choice([one, two, client]).submit("job", label, priority=dice.randrange(3))
            await handle.cancel() if n % 30 == 7 else kept.append(handle)
        await results(kept)
    assert max(probe.peak.values()) <= 2
    for line in {label[:2] for label in labels}:
        started = [label for label in probe.began if label.startswith(line)]
        assert started == sorted(started)


async def test_a_key_function_that_raises_fails_only_its_own_instance(database_url):
    job = job_of(Probe(), concurrency=Concurrency(1, key=first_letter))
    async with make_host(database_url, job) as host, Client(database_url) as client:
        with pytest.raises(InvalidValue, match="concurrency key of job failed with IndexError"):
            await host.submit(job, "")
        bad, good = [await client.submit("job", label) for label in ("", "a")]
        assert "IndexError" in (await reaches(bad, "Faulted")).error.message
        assert await good.result() == "a"


@only_sqlite
async def test_a_backlog_behind_a_full_key_costs_other_keys_nothing(database_url, monkeypatch):
    probe = Probe(shut=["a"])
    job = job_of(probe, concurrency=Concurrency(1, key=first_letter))
    async with make_host(database_url, job, max_cycles=2) as host:
        await host.pause()
        backlog = await asyncio.gather(*(host.submit(job, "a") for _ in range(5_000)))
        with counting_rows(monkeypatch) as parking:
            await host.resume()
            await is_held(backlog[-1], "concurrency")
        with counting_rows(monkeypatch) as others:
            await results(await submit_all(host, job, "b c d e f"))
    # One free slot must not mean one commit for each instance parked.
    assert parking["statements"] < 500
    assert others["read"] + others["written"] < 200


@pytest.mark.parametrize(
    ("declare", "reason"),
    [
        (lambda: Concurrency(0), "Concurrency limit"),
        (lambda: Concurrency(1, key="customer"), "function of the input"),
        (lambda: Concurrency(1, key=lambda: 1), "function of the input"),
        (lambda: Rate(0), "Rate limit"),
        (lambda: Rate(1, per=0), "Rate per"),
        (lambda: job_of(None, concurrency=5), r"Concurrency\(5\)"),
        (lambda: job_of(None, ordered_by="id"), "function of the input"),
        (lambda: job_of(None, ordered_by=Probe().sees), "plain"),
    ],
)
def test_an_impossible_limit_fails_at_import(declare, reason):
    with pytest.raises(ValueError, match=reason):
        declare()


@only_sqlite
async def test_plain_work_pays_nothing_for_a_limited_workflow_beside_it(database_url, monkeypatch):
    plain, limited = job_of(Probe()), job_of(Probe(), name="limited", concurrency=Concurrency(1))
    async with make_host(database_url, plain, limited) as host:
        written = []
        # A recoverable's write that shares a batch can add to any one count, but not to all.
        for name in "abcde":
            with counting_rows(monkeypatch) as counts:
                await results(await submit_all(host, plain, name))
            written.append(counts["written"])
    assert min(written) == 1  # The submission with its claim. The finish takes the writer's fast path.


@only_sqlite
@pytest.mark.parametrize("key", [None, first_letter], ids=["one rate", "a rate for each key"])
async def test_a_backlog_under_two_limits_is_not_moved_back_and_forth(database_url, monkeypatch, key):
    probe = Probe(shut=["all"])
    job = job_of(probe, concurrency=Concurrency(2, key=first_letter), rate=Rate(3, per="1h", key=key))
    async with make_host(database_url, job) as host:
        backlog = await asyncio.gather(*(host.submit(job, f"a{n}") for n in range(2_000)))
        await is_held(backlog[-1], "concurrency")
        with counting_rows(monkeypatch) as counts:
            probe.shut.clear()
            for hour in range(3):
                await results(backlog[3 * hour : 3 * hour + 3])
                await is_held(backlog[3 * hour + 3], "rate")
                advance("1h", host)
            await results(backlog[:12])
            # Each of these commits would carry on a move that had begun.
            for _ in range(300):
                await backlog[0].cancel()
    assert counts["written"] < 400
    assert sorted(probe.ended) == sorted(f"a{n}" for n in range(12))


async def test_a_key_that_one_limit_holds_strands_no_other_key_under_the_second(database_url):
    probe = Probe(shut=[f"a{n}" for n in range(9)])
    job = job_of(probe, concurrency=Concurrency(1, key=first_letter), rate=Rate(2, per="1h"))
    async with make_host(database_url, job) as host:
        await results(await submit_all(host, job, "x y"))
        *_, other = await submit_all(host, job, "a0 a1 a2 a3 a4 a5 a6 a7 a8 b")
        await is_held(other, "rate")
        advance("1h", host)
        assert await other.result() == "b"


async def test_a_child_that_its_parent_holds_keeps_nobody_waiting(database_url):
    ran = []

    @workflow(ordered_by=lambda n: "one line")
    async def ordered(ctx: Context, n: int) -> None:
        await ctx.step("note", ran.append, n)

    @workflow
    async def middle(ctx: Context) -> None:
        await ctx.map("first", ordered, [1, 2, 3], concurrency=2)

    @workflow
    async def staged(ctx: Context) -> None:
        await ctx.stages("all", Stage(middle.call()), Stage(ordered.call(4), ordered.call(5)))

    async with make_host(database_url, ordered, middle, staged) as host:
        await (await host.submit(staged)).result()
    assert ran == [1, 2, 3, 4, 5]
