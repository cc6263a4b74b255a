"""`quiesce serve` at a hangup, under `--reload`, and with idle connections."""

import contextlib
import os
import pty
import signal
import socket
import subprocess

import pytest

from quiesce import SyncClient
from quiesce.model.settings import Settings
from tests.support import only_sqlite
from tests.support.ports import unused_port
from tests.support.processes import QUIESCE
from tests.support.waiting import PATIENCE, until

pytestmark = only_sqlite

APP = "tests.apps.heavy:host"


@pytest.fixture(autouse=True)
def _hangups_are_not_ignored():
    """The tests themselves may run under nohup. A handler is not inherited, so the servers get the default."""
    previous = signal.signal(signal.SIGHUP, lambda *_: None)
    yield
    signal.signal(signal.SIGHUP, previous)


def status_of(deployment, id):
    with SyncClient(deployment.database_url) as client:
        return client.handle(id).describe().status


@pytest.mark.parametrize("flags", [["--workers", "2"], ["--reload", "--drain-deadline", "1h"]], ids=lambda it: it[0])
def test_a_hangup_drains_the_workers(deployment, flags):
    server = deployment.start(APP, *flags)
    id = server.submit("prints")
    deployment.wait_for("gate")
    os.killpg(server.pid, signal.SIGHUP)
    until(lambda: "Waiting up to" in server.output())
    deployment.open_gate()
    assert server.wait() == 0
    assert status_of(deployment, id) == "Finished"


def test_a_closed_terminal_fails_neither_a_step_nor_the_exit_code(deployment):
    terminal, tty = pty.openpty()
    options = {"cwd": deployment.folder, "env": deployment.environment(), "stdin": tty, "stdout": tty, "stderr": tty}
    server = subprocess.Popen([*QUIESCE, "serve", APP, "--port", "0"], **options)
    os.close(tty)
    try:
        with open(terminal, "rb") as screen, contextlib.ExitStack() as stack:
            assert any(b"Listening" in line for line in screen)
            client = stack.enter_context(SyncClient(deployment.database_url))
            handle = client.submit("prints")
            deployment.wait_for("gate")
            screen.close()
            server.send_signal(signal.SIGHUP)
            until(lambda: client.status().nodes[0].reason == "Drain")
            deployment.open_gate()
            assert server.wait(PATIENCE) == 0
            assert handle.describe().status == "Finished"
    finally:
        server.kill()
        server.wait()


def test_a_hangup_that_was_ignored_at_the_start_stays_ignored(deployment):
    port = unused_port()
    server = deployment.spawn(["nohup", *QUIESCE, "serve", APP, "--port", str(port)], port).wait_until_ready()
    server.signal(signal.SIGHUP)
    deployment.open_gate()
    server.reaches(server.submit("prints"), "Finished")
    assert server.readiness() == 200


@pytest.mark.parametrize(("deadline", "waits"), [(None, "2.0s"), ("20s", "20.0s")])
def test_reload_waits_two_seconds_unless_a_deadline_is_set(deployment, deadline, waits):
    server = deployment.start(APP, "--reload", drain_deadline=deadline)
    (deployment.folder / "changed.py").touch()
    until(lambda: "to finish" in server.output())
    assert f"with {waits} to finish" in server.output()


def test_keep_alive_is_how_long_an_idle_connection_stays_open(deployment):
    assert Settings().keep_alive == 75
    (deployment.folder / "spy.py").write_text(
        "from quiesce.host.serve.protocol import Protocol\n"
        "from tests.apps.heavy import host, leave\n"
        "close = Protocol.timeout_keep_alive_handler\n"
        "Protocol.timeout_keep_alive_handler = lambda it: (leave('idle', value=it.timeout_keep_alive), close(it))\n"
    )
    server = deployment.start("spy:host", "--keep-alive", "250ms")
    with socket.create_connection(("127.0.0.1", server.port), PATIENCE) as connection:
        connection.sendall(b"GET /health/live HTTP/1.1\r\nHost: test\r\n\r\n")
        assert connection.makefile("rb").read().startswith(b"HTTP/1.1 200")
    assert [entry["value"] for entry in deployment.trail("idle")] == [0.25]
