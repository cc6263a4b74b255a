"""An attempt that fails after a stop signal is not held against its step."""

import asyncio
import os
import signal
import sys
import threading

import pytest

from quiesce import Context, PermanentError, Retry, RetryAfter, SyncClient, workflow
from quiesce.host import os_signals
from quiesce.model.statuses import Trigger
from tests.support import only_sqlite
from tests.support.draining import Gate, Stopwatch, begin_drain, default_host, interruptions
from tests.support.hosts import admin, log_of, reaches
from tests.support.ports import unused_port
from tests.support.storage import column
from tests.support.waiting import PATIENCE, eventually

APP = "tests.apps.converting:host"
SERVERS = {
    "serve": "quiesce serve {app} --port {port}",
    "workers": "quiesce serve {app} --port {port} --workers 2",
    "uvicorn": "uvicorn {app} --port {port}",
    "gunicorn": "gunicorn {app} --bind 127.0.0.1:{port} --worker-class uvicorn.workers.UvicornWorker "
    "--no-control-socket",
}


@pytest.mark.parametrize("kind", ["step", "timeout", "transaction", "compensation", "last attempt"])
async def test_a_failure_after_the_signal_uses_no_attempt_and_starts_no_compensation(database_url, kind):
    begun, signalled, undone, runs = threading.Event(), threading.Event(), [], []

    @workflow
    async def flow(ctx: Context) -> None:
        def work(*session) -> None:
            runs.append(ctx.execution)
            if signalled.is_set():
                return
            if kind == "last attempt" and len(runs) == 1:
                raise OSError("before the signal")
            ctx.checkpoint("row", 41)
            begun.set()
            signalled.wait(PATIENCE)
            raise OSError("the proxy has gone")

        async def hang() -> None:
            if not signalled.is_set():
                ctx.checkpoint("row", 41)
                begin_drain(host, signalled=True)
                begun.set()
                await asyncio.Event().wait()

        await ctx.compensate("undo", undone.append, "undone")
        if kind == "compensation":
            await ctx.compensate("work", work)
            raise PermanentError("no")
        if kind == "transaction":
            await ctx.transaction("work", work)
        elif kind == "timeout":
            await ctx.step("work", hang, timeout="1h" if signalled.is_set() else "50ms")
        else:
            await ctx.step("work", work, retry=Retry(attempts=1 + (kind == "last attempt"), delay=0))

    earlier_failures = int(kind == "last attempt")
    host = default_host(flow, database_url=database_url)
    async with host:
        handle = await host.submit(flow, id="it")
        await eventually(begun.is_set)
        begin_drain(host, signalled=True)
        signalled.set()
        assert (await host.drain()).execution_cycles_handed_over_count == 1
        assert (await interruptions(host, "it"), undone) == (["Handover"], [])
        assert len(await log_of(host, "it", "StepFailed")) == earlier_failures
        # A transaction's checkpoints roll back with it.
        assert await handle.get("row") == (None if kind == "transaction" else 41)
    async with host:
        await reaches(host.handle("it"), "Faulted" if kind == "compensation" else "Finished")
        [record] = [it for it in (await admin(host, "GET", "instances/it/steps"))["items"] if it["name"] == "work"]
        assert (record["status"], record["attempts"]) == ("Succeeded", 1 + earlier_failures)


@pytest.mark.parametrize(
    ("case", "status"),
    [
        ("foresight off", "Interrupted"),
        ("permanent", "Faulted"),
        ("permanent in a group", "Faulted"),
        ("postponed", "Suspended"),
        ("at_most_once", "Faulted"),
        ("no auto_resume", "Faulted"),
        ("drain, then a signal", "Faulted"),
        ("end of the block", "Faulted"),
    ],
)
async def test_which_failures_in_a_drain_still_count(tmp_path, case, status):
    gate = Gate()
    errors = {
        "permanent": PermanentError("no"),
        "permanent in a group": ExceptionGroup("both", [OSError(), PermanentError("no")]),
        "postponed": RetryAfter("1h"),
    }

    async def fail() -> None:
        await gate.wait()
        raise errors.get(case, OSError())

    @workflow(auto_resume=case != "no auto_resume")
    async def flow(ctx: Context) -> None:
        await ctx.step("work", fail, at_most_once=case == "at_most_once")

    url = f"sqlite:///{tmp_path}/quiesce.db"
    async with default_host(flow, database_url=url, foresight=case != "foresight off") as host:
        await host.submit(flow)
        await gate.reached()
        loop = asyncio.get_running_loop()
        host.quiescence.subscribe(lambda reason: loop.call_soon_threadsafe(gate.open))
        if case == "drain, then a signal":
            host._node().drain.begin(Trigger.DEACTIVATION)
        if case != "end of the block":
            begin_drain(host, signalled=True)
    assert column(url, "SELECT status FROM quiesce_instances") == [status]


@pytest.fixture
def server_handler():
    """A handler of SIGTERM, as a server has. Gives the signals that have reached it."""
    heard = []
    previous = signal.signal(signal.SIGTERM, lambda number, frame: heard.append(number))
    yield heard
    signal.signal(signal.SIGTERM, previous)


@pytest.mark.parametrize("first", ["signal", "failure"])
async def test_a_failure_may_be_seen_before_the_signal_s_thread_has_run(server_handler, monkeypatch, first):
    gate, threads = Gate(), []
    start_daemon = os_signals.start_daemon
    monkeypatch.setattr(os_signals, "start_daemon", lambda *args: threads.append(args))
    monkeypatch.setattr(os_signals, "_SIGNAL_LAG", 0 if first == "signal" else PATIENCE)

    async def fail() -> None:
        await gate.wait()
        if first == "signal":
            signal.raise_signal(signal.SIGTERM)
        else:
            asyncio.get_running_loop().call_soon(signal.raise_signal, signal.SIGTERM)
        raise OSError("the program was killed")

    @workflow
    async def flow(ctx: Context) -> None:
        await ctx.step("work", fail)

    async with default_host(flow) as host:
        handle = await host.submit(flow, id="it")
        await gate.reached()
        gate.open()
        [thread] = await eventually(lambda: threads)
        assert (await handle.describe()).status == "Executing"
        start_daemon(*thread)
        await eventually(lambda: server_handler)
        assert (await host.drain()).execution_cycles_handed_over_count == 1
        assert (await interruptions(host, "it"), gate.arrivals) == (["Handover"], 1)


async def test_a_host_without_a_server_also_waits_for_a_signal_that_trails_a_failure(monkeypatch):
    gate = Gate()
    monkeypatch.setattr(os_signals, "_SIGNAL_LAG", PATIENCE)
    stopwatch = Stopwatch(monkeypatch)

    async def fail() -> None:
        await gate.wait()
        stopwatch.spend(PATIENCE)
        asyncio.get_running_loop().call_soon(lambda: begin_drain(host, signalled=True))
        raise OSError("the program was killed")

    @workflow
    async def flow(ctx: Context) -> None:
        await ctx.step("work", fail)

    async with default_host(flow) as host:
        await host.submit(flow, id="it")
        await gate.reached()
        gate.open()
        assert await eventually(lambda: interruptions(host, "it")) == ["Handover"]


@only_sqlite
@pytest.mark.parametrize("server", SERVERS)
def test_a_signal_to_the_whole_process_group_faults_nothing(deployment, server):
    """The failure of each of the forty programs races the start of the drain."""
    port = unused_port()
    command = [sys.executable, "-m", *SERVERS[server].format(app=APP, port=port).split()]
    node = deployment.spawn(command, port).wait_until_ready()
    with SyncClient(deployment.database_url) as client:
        for n in range(40):
            client.submit("convert", n % 2 == 0)
    deployment.wait_for("program", 40)
    os.killpg(node.pid, signal.SIGTERM)
    node.wait()
    entries = column(deployment.database_url, "SELECT payload FROM quiesce_log WHERE event = 'WorkflowInterrupted'")
    assert ['"reason":"Handover"' in entry for entry in entries] == [True] * 40
    assert column(deployment.database_url, "SELECT DISTINCT status FROM quiesce_instances") == ["Interrupted"]
    assert (len(deployment.trail("program")), deployment.trail("undone")) == (40, [])
