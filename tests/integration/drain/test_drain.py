"""The drain and the way back from it, with hosts inside the test's process."""

import asyncio
import logging
from collections import Counter

import pytest

from quiesce import Client, Context, Http, Retry, workflow
from quiesce.model.statuses import Trigger
from quiesce.runtime.drain.phases import DrainPhases
from quiesce.storage.instances import interrupted
from tests.support import only_postgres, only_sqlite
from tests.support.hosts import admin, http, log_of, make_host, reaches
from tests.support.waiting import PATIENCE, eventually

NEVER = "1h"
PATIENT = {"drain_deadline": NEVER, "shutdown_timeout": None}


class Work:
    """A workflow of three steps, whose second waits at a gate."""

    def __init__(self, **options):
        self.gate = asyncio.Event()
        self.begun = []

        async def note(step: str, id: str) -> None:
            self.begun.append((step, id))
            if step == "gate":
                await self.gate.wait()

        @workflow(name="work", **options)
        async def work(ctx: Context) -> None:
            for step in ("before", "gate", "after"):
                await ctx.step(step, note, step, ctx.instance_id)

        self.flow = work

    def ids(self, step):
        return [id for name, id in self.begun if name == step]

    async def hold(self, host, count=1):
        ids = [f"w{n}" for n in range(count)]
        handles = await asyncio.gather(*(host.submit(self.flow, id=id) for id in ids))
        await eventually(lambda: len(self.ids("gate")) == count)
        return handles


async def begin_drain(host):
    draining = asyncio.create_task(host.drain())
    await eventually(lambda: host.quiescence.is_draining)
    return draining


async def test_a_cycle_that_can_finish_does_and_nothing_new_starts(database_url, caplog):
    caplog.set_level(logging.INFO, "quiesce")
    work = Work()
    async with make_host(database_url, work.flow, **PATIENT) as host:
        [running] = await work.hold(host)
        draining = await begin_drain(host)
        late = await host.submit(work.flow, id="late")
        await eventually(lambda: "for 1 cycle: work 'w0' at 'gate'" in caplog.text)
        assert not draining.done()
        work.gate.set()
        outcome = await draining
        assert [(await it.describe()).status for it in (running, late)] == ["Finished", "Pending"]
        assert (outcome.trigger, outcome.overall_result) == ("ShellDeactivation", "CompletedWithinDeadline")
        assert await host.drain() is outcome
    assert [it.levelname for it in caplog.records if "Drain ended" in it.message] == ["INFO"]


@only_sqlite
async def test_a_cycle_that_can_reach_a_wait_suspends(database_url):
    gate, reached = asyncio.Event(), asyncio.Event()

    async def held() -> None:
        reached.set()
        await gate.wait()

    @workflow
    async def waits(ctx: Context) -> None:
        await ctx.step("held", held)
        await ctx.wait("approval")

    async with make_host(database_url, waits, **PATIENT) as host:
        handle = await host.submit(waits)
        await reached.wait()
        draining = await begin_drain(host)
        gate.set()
        assert (await draining).overall_result == "CompletedWithinDeadline"
        assert (await handle.describe()).status == "Suspended"


async def test_the_deadline_leaves_an_instance_interrupted_with_one_entry(database_url, caplog):
    work = Work(on=[Http("/work")], retry=Retry(attempts=1))
    host = make_host(database_url, work.flow)
    async with host, http(host) as client:
        id = (await client.post("/work")).json()["id"]
        await eventually(lambda: work.ids("gate"))
        outcome = await host.drain()
        info = await host.handle(id).describe()
        assert (info.status, info.node, info.interruptions) == ("Interrupted", None, 1)
        [entry] = await log_of(host, id, "WorkflowInterrupted")
        assert entry["payload"].pop("burstDuration") > 0
        assert entry["payload"] == {
            "interruptedAt": entry["at"],
            "reason": "DeadlineBreach",
            "generationId": (await host.status()).state.generation_id,
            "lastActivityId": "gate",
            "lastActivityNodeId": "work/gate",
            "ingressSourceName": "http.trigger",
        }
        started, audited = (await admin(host, "GET", "audit"))["items"]
        assert started["event"] == "DrainStarted"
        assert (audited["event"], audited["payload"]) == ("DrainCompleted", outcome.model_dump(mode="json"))
        assert (outcome.overall_result, outcome.force_cancelled_instance_ids) == ("DeadlineExceeded", [id])
    assert [it.levelname for it in caplog.records if "Drain ended" in it.message] == ["WARNING"]
    work.gate.set()
    async with host:  # Its one attempt has not been used.
        await host.handle(id).result()


async def test_a_thousand_are_marked_in_one_transaction(database_url):
    work = Work()
    async with make_host(database_url, work.flow, max_cycles=1000, max_reported_ids=7, lease=NEVER) as host:
        await work.hold(host, 1000)
        writer, marked_together = host._node().store.writer, []
        deliver = writer._deliver
        writer._deliver = lambda attempt: (marked_together.append(len(attempt.batch.vacated)), deliver(attempt))
        outcome = await host.drain()
        assert (outcome.execution_cycles_force_cancelled_count, len(outcome.force_cancelled_instance_ids)) == (1000, 7)
        assert (await admin(host, "GET", "summary"))["counts"]["Interrupted"] == 1000
    assert [count for count in marked_together if count] == [1000]


async def test_a_cancel_during_the_grace_wins_and_a_last_checkpoint_is_kept(database_url):
    begun, unwinding, leave = [], [], asyncio.Event()

    @workflow
    async def tidy(ctx: Context) -> None:
        async def step() -> None:
            try:
                begun.append(ctx.instance_id)
                await asyncio.Event().wait()
            finally:
                unwinding.append(ctx.instance_id)
                await leave.wait()
                ctx.checkpoint("row", 41)

        await ctx.step("step", step)

    async with make_host(database_url, tidy, cancel_grace=NEVER, shutdown_timeout=NEVER) as host:
        kept, cancelled = [await host.submit(tidy) for _ in range(2)]
        await eventually(lambda: len(begun) == 2)
        draining = await begin_drain(host)
        await eventually(lambda: len(unwinding) == 2)
        await cancelled.cancel()
        leave.set()
        assert (await draining).force_cancelled_instance_ids == [kept.id]
        assert [(await it.describe()).status for it in (kept, cancelled)] == ["Interrupted", "Cancelled"]
        assert await kept.get("row") == 41
        assert await log_of(host, cancelled.id, "WorkflowInterrupted") == []


async def test_handover_stops_at_a_step_boundary_and_a_standby_goes_on(database_url):
    work = Work()
    async with make_host(database_url, work.flow, handover_after=0, **PATIENT) as old:
        handles = await work.hold(old, 3)
        async with make_host(database_url, work.flow) as standby:
            draining = await begin_drain(old)
            work.gate.set()
            outcome = await draining
            assert (outcome.overall_result, outcome.execution_cycles_handed_over_count) == (
                "CompletedWithinDeadline",
                3,
            )
            for handle in handles:
                await standby.handle(handle.id).result()
                [entry] = await log_of(standby, handle.id, "WorkflowInterrupted")
                assert (entry["payload"]["reason"], entry["payload"]["lastActivityId"]) == ("Handover", "gate")
    assert len(work.begun) == len(set(work.begun)) == 9


@only_sqlite
async def test_a_cycle_that_ends_before_handover_after_is_not_handed_over(database_url):
    work = Work()
    async with make_host(database_url, work.flow, handover_after="30m", **PATIENT) as host:
        [handle] = await work.hold(host)
        draining = await begin_drain(host)
        work.gate.set()
        assert (await draining).execution_cycles_handed_over_count == 0
        assert (await handle.describe()).status == "Finished"


@only_sqlite
async def test_a_force_does_not_wait(database_url):
    work = Work()
    async with make_host(database_url, work.flow, handover_after=0, **PATIENT) as host:
        [handle] = await work.hold(host)
        outcome = await host.drain(force=True)
        assert (outcome.trigger, outcome.overall_result) == ("OperatorForce", "Forced")
        [entry] = await log_of(host, handle.id, "WorkflowInterrupted")
        assert entry["payload"]["reason"] == "OperatorForce"


async def test_a_claim_under_way_is_released(database_url):
    work = Work()
    async with make_host(database_url, work.flow) as host:
        runtime = host._node()
        claim = runtime.dispatcher.claim

        def claim_then_drain(batch):
            claim(batch)
            if any(instance.status == "Executing" for instance in batch.instances.values()):
                runtime.drain.begin(Trigger.STOP_SIGNAL)

        runtime.dispatcher.claim = claim_then_drain
        handle = await host.submit(work.flow)
        await eventually(lambda: host.quiescence.is_draining)
        assert (await host.drain()).execution_cycles_force_cancelled_count == 0
        assert (await reaches(handle, "Pending")).node is None
    assert work.begun == []


async def test_the_lease_is_renewed_all_through_a_drain(database_url):
    work = Work()
    async with make_host(database_url, work.flow, **PATIENT) as host, Client(database_url) as client:

        async def last_seen():
            [node] = (await client.status()).nodes
            return node.reason == "Drain" and node.last_seen_at

        await work.hold(host)
        draining = await begin_drain(host)
        first = await eventually(last_seen)

        async def is_renewed():
            return (await last_seen() - first).total_seconds() > 0.5

        await eventually(is_renewed)
        work.gate.set()
        await draining
    async with Client(database_url) as client:
        assert (await client.status()).nodes == []


@only_postgres
async def test_without_its_database_a_drain_ends_and_crash_recovery_takes_over(database_url, postgres):
    work = Work()
    async with make_host(database_url, work.flow, shutdown_timeout=1, lease=2) as host:
        [handle] = await work.hold(host)
        await asyncio.to_thread(postgres.stop)
        store = host._node().store
        outcome = await host.drain()
    assert [(it.instance_id, it.reason) for it in outcome.persistence_failures] == [(handle.id, "PersistenceFailure")]
    # The writer makes a last attempt after its delay, which would store the mark if the database were back by then.
    await asyncio.to_thread(store._writer.join, PATIENCE)
    await asyncio.to_thread(postgres.start)
    work.gate.set()
    async with make_host(database_url, work.flow, lease=2) as host:
        await host.handle(handle.id).result()
        assert len(await log_of(host, handle.id, "ExecutionOrphaned")) == 1


@only_sqlite
async def test_a_drain_that_fails_still_gives_an_outcome(database_url, monkeypatch):
    monkeypatch.setattr(DrainPhases, "mark_interrupted", lambda self: 1 / 0)
    work = Work()
    host = make_host(database_url, work.flow)
    async with host:
        [handle] = await work.hold(host)
        outcome = await host.drain()
    assert outcome.overall_result == "AbortedByUnhandledException"
    assert [failure.instance_id for failure in outcome.persistence_failures] == [handle.id]
    work.gate.set()
    async with host:
        await handle.result()


@only_sqlite
async def test_a_caller_that_stops_waiting_for_the_drain_does_not_stop_it(database_url):
    work = Work()
    host = await make_host(database_url, work.flow, **PATIENT).__aenter__()
    await work.hold(host)
    signal, writer = host.quiescence, host._node().store.writer
    leaving = asyncio.create_task(host.__aexit__())
    await eventually(lambda: signal.is_draining)
    leaving.cancel()
    work.gate.set()
    await eventually(lambda: not writer._thread.is_alive())
    async with Client(database_url) as client:
        assert (await client.handle("w0").describe()).status == "Finished"


@pytest.mark.parametrize("count", [1, 10, 100])
async def test_the_next_start_resumes_every_interrupted_instance(database_url, count, caplog):
    caplog.set_level(logging.INFO, "quiesce")
    work = Work()
    async with make_host(database_url, work.flow) as host:
        ids = [handle.id for handle in await work.hold(host, count)]
    work.gate.set()
    async with make_host(database_url, work.flow, max_cycles=8) as host:
        await asyncio.gather(*(host.handle(id).result() for id in ids))
        events = [entry["event"] for entry in await log_of(host, ids[-1])]
    assert events[2:] == ["WorkflowInterrupted", "WorkflowRequeued", "ExecutionStarted", "WorkflowFinished"]
    assert Counter(step for step, _ in work.begun) == {"before": count, "gate": 2 * count, "after": count}
    assert f"Requeueing {count} interrupted instance" in caplog.text


async def test_interrupted_work_goes_first_a_few_at_a_time_and_readiness_does_not_wait(database_url):
    work = Work()
    async with make_host(database_url, work.flow) as host:
        ids = {handle.id for handle in await work.hold(host, 4)}
        await host.drain()
        await host.submit(work.flow, id="newer")
    work.begun.clear()
    async with make_host(database_url, work.flow, max_cycles=2) as host, http(host) as client:

        async def are_requeued():
            counts = (await admin(host, "GET", "summary"))["counts"]
            return (counts["Executing"], counts["Pending"], counts["Interrupted"]) == (2, 3, 0)

        assert (await client.get("/health/ready")).status_code == 200
        await eventually(are_requeued)
        work.gate.set()
        await host.handle("newer").result()
        began = {id: (await log_of(host, id, "ExecutionStarted"))[-1]["at"] for id in [*ids, "newer"]}
    assert began["newer"] == max(began.values())


@only_sqlite
async def test_the_scanner_goes_on_past_one_that_fails_and_leaves_what_is_not_served(database_url, monkeypatch, caplog):
    work, other, requeue = Work(), Work(version=2), interrupted.requeue
    async with make_host(database_url, other.flow) as host:
        unserved = await host.submit(other.flow)
        await eventually(lambda: other.ids("gate"))
    async with make_host(database_url, work.flow) as host:
        await work.hold(host, 5)
    monkeypatch.setattr(interrupted, "requeue", lambda batch, key: 1 / 0 if key.endswith("w3") else requeue(batch, key))
    async with make_host(database_url, work.flow, max_cycles=1) as host:
        await reaches(host.handle("w4"), "Pending")
        await eventually(lambda: "cannot be requeued" in caplog.text)
        assert (await host.handle(unserved.id).describe()).status == "Interrupted"


@only_sqlite
async def test_a_scan_that_fails_ends_no_other_loop(database_url, monkeypatch, caplog):
    monkeypatch.setattr(interrupted, "waiting", lambda *args: 1 / 0)
    work = Work()
    async with make_host(database_url, work.flow, max_cycles=1, ingress_pause_timeout=60) as host:
        for _ in range(2):
            await host.submit(work.flow)
        await eventually(lambda: "failed, and is restarted" in caplog.text)
        assert {source.state for source in (await host.pause()).sources} == {"Paused"}
