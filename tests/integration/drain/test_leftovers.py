"""What a drain's deadline leaves running: programs and threads."""

import asyncio
import contextlib
import os
import shlex
import signal
import threading

import pytest

from quiesce import Client, Context, Retry, workflow
from tests.support import only_sqlite
from tests.support.hosts import admin, make_host, reaches
from tests.support.ports import unused_port
from tests.support.processes import QUIESCE, is_alive, wait_until_gone
from tests.support.waiting import eventually, until

APP = "tests.apps.heavy:host"


@pytest.fixture
def start_programs(deployment):
    """Runs a step that starts programs, and gives those that a drain should end, and the one that it should not."""
    started = []

    def start(server, wait):
        id = server.submit("programs", wait)
        [entry] = deployment.wait_for("programs")
        started.extend([*entry["value"]["ended"], entry["value"]["spared"]])
        server.reaches(id, "Executing" if wait else "Finished")
        return entry["value"]["ended"], entry["value"]["spared"]

    yield start
    for pid in filter(is_alive, started):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


@only_sqlite
def test_serve_ends_what_cut_off_steps_left_and_nothing_that_it_did_not_start(deployment, start_programs):
    port = unused_port()
    # The neighbour is the node's child and in its group, but was started by the shell.
    serve = shlex.join([*QUIESCE, "serve", APP, "--port", str(port)])
    command = ["sh", "-c", f"sleep 3600 & echo $! > neighbour; exec {serve}"]
    server = deployment.spawn(command, port, drain_deadline=0.1, cancel_grace=0.1).wait_until_ready()
    neighbour = int((deployment.folder / "neighbour").read_text())
    try:
        ended, spared = start_programs(server, wait=True)
        assert server.terminate() == 0
        wait_until_gone(*ended)
        assert deployment.trail("next program") == []
        assert is_alive(spared)
        assert is_alive(neighbour)
    finally:
        os.kill(neighbour, signal.SIGKILL)


@only_sqlite
def test_a_drain_that_cuts_nothing_off_ends_no_program(deployment, start_programs):
    server = deployment.start(APP)
    ended, _ = start_programs(server, wait=False)
    assert server.terminate() == 0
    assert all(map(is_alive, ended))


@only_sqlite
def test_a_force_ends_them_without_an_exit_and_spares_the_other_workers(deployment, start_programs):
    server = deployment.start(APP, "--workers", "2", cancel_grace=0.1)
    until(lambda: server.output().count("Listening") == 2)
    nodes = server.admin("GET", "status")["nodes"]
    ended, _ = start_programs(server, wait=True)
    [owner] = [node for node in nodes if node["pid"] == deployment.trail("programs")[0]["pid"]]
    server.admin("POST", "force", {"node": owner["id"]})
    wait_until_gone(*ended)
    assert all(is_alive(pid) for pid in [server.pid, *(node["pid"] for node in nodes)])
    # The other worker has resumed the step, so its programs must be cleared away too.
    resumed = deployment.wait_for("programs", 2)[1]["value"]
    os.kill(resumed["spared"], signal.SIGKILL)
    server.admin("POST", "force", {"node": next(node["id"] for node in nodes if node is not owner)})
    wait_until_gone(*resumed["ended"])
    assert server.terminate() == 0


async def test_the_status_counts_abandoned_threads(database_url):
    release, running = threading.Event(), threading.Semaphore(0)

    def hang() -> None:
        running.release()
        release.wait()

    @workflow
    async def flow(ctx: Context, timeout: float | None) -> None:
        await ctx.step("hang", hang, timeout=timeout, retry=Retry(attempts=2, delay=0))

    async def count(caller):
        return (await caller.status()).abandoned_threads

    async def counts(caller, expected):
        return await count(caller) == expected

    async with make_host(database_url, flow) as host, Client(database_url) as client:
        try:
            healthy = await host.submit(flow, None)
            await asyncio.to_thread(running.acquire)
            assert await count(host) == 0
            await reaches(await host.submit(flow, 0.01), "Faulted")
            assert (await admin(host, "GET", "status"))["abandonedThreads"] == 2
            await healthy.cancel()
            await eventually(lambda: counts(client, 3))
        finally:
            release.set()
        await eventually(lambda: counts(host, 0))
