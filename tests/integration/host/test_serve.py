"""`quiesce serve`, with real processes and real signals."""

import concurrent.futures
import contextlib
import os
import signal
import socket
import sqlite3

import pytest

from quiesce import SyncClient
from tests.support import only_postgres, only_sqlite
from tests.support.hosts import ADMIN
from tests.support.ports import unused_port
from tests.support.waiting import until

APP = "tests.apps.draining:host"
NEVER = "1h"


def stored(deployment, *ids, scope=None):
    with SyncClient(deployment.database_url, scope) as client:
        return [client.handle(id).describe().status for id in ids]


def begin_drain(server, number=signal.SIGTERM):
    server.signal(number)
    until(lambda: server.readiness() == 503, "readiness to fail")


def logs(server, text, count=1):
    until(lambda: server.output().count(text) >= count, f"{text!r} in the log")


@only_sqlite
def test_short_cycles_finish_while_the_port_stays_open(deployment):
    server = deployment.start(APP, drain_deadline=NEVER)
    short, cancelled = server.submit("gated", "gate"), server.submit("gated", "other")
    deployment.wait_for("gate"), deployment.wait_for("other")
    begin_drain(server)
    server.signal(signal.SIGTERM)
    server.signal(signal.SIGINT)  # The first Ctrl-C, whatever came before it.
    logs(server, f"gated {short!r} at 'wait'")
    assert server.http.get("/health/live").status_code == 200
    assert server.admin("GET", "status")["state"]["reason"] == "Drain"
    assert server.http.post("/gated", json="gate").status_code == 503
    buffered = server.http.post("/buffered", json="gate", headers={"Connection": "keep-alive"})
    assert buffered.headers["connection"] == "close"
    server.admin("POST", f"instances/{cancelled}/cancel", {"force": True})
    deployment.open_gate()
    assert server.wait() == 0
    assert stored(deployment, short, cancelled, buffered.json()["id"]) == ["Finished", "Cancelled", "Pending"]
    assert "Drain ended, CompletedWithinDeadline" in server.output()


def test_of_a_mix_the_long_cycles_are_interrupted_and_the_next_start_finishes_them(deployment):
    server = deployment.start(APP, drain_deadline=3, shutdown_timeout=NEVER)
    short, long = server.submit("gated", "gate"), server.submit("gated", "other")
    with concurrent.futures.ThreadPoolExecutor() as callers:
        waiting = callers.submit(server.http.post, "/gated", json="other", headers={"Prefer": "wait=3600"})
        deployment.wait_for("gate"), deployment.wait_for("other", 2)
        begin_drain(server)
        deployment.open_gate()
        assert server.wait() == 0
    assert waiting.result().status_code == 202
    assert stored(deployment, short, long, waiting.result().json()["id"]) == ["Finished", "Interrupted", "Interrupted"]

    deployment.open_gate("other")
    server = deployment.start(APP)
    until(lambda: server.counts()["Finished"] == 3)
    assert len(deployment.trail("before")) == len(deployment.trail("after")) == 3
    [drained] = server.entries("audit", "DrainCompleted")
    assert (drained["payload"]["trigger"], drained["payload"]["overallResult"]) == (
        "HostStopSignal",
        "DeadlineExceeded",
    )


@only_sqlite
@pytest.mark.parametrize("ways", [["swallow", "thread"], ["spin"], ["native"]], ids="+".join)
def test_nothing_that_refuses_to_stop_holds_the_process(deployment, ways):
    app = "tests.apps.draining:with_hanging_source"
    server = deployment.start(app, drain_deadline=0.2, cancel_grace=0.2, shutdown_timeout=NEVER)
    with socket.create_connection(("127.0.0.1", server.port)) as stalled, SyncClient(deployment.database_url) as client:
        stalled.sendall(b"POST /gated HTTP/1.1\r\nHost: test\r\nContent-Length: 9\r\n\r\n{")
        ids = [client.submit("stubborn", how).id for how in ways]
        deployment.wait_for("stuck", len(ways))
        assert server.terminate() == 0
    assert stored(deployment, *ids) == ["Interrupted"] * len(ways)
    assert "Traceback" not in server.output()


@only_sqlite
def test_the_shutdown_timeout_cuts_every_other_wait_and_an_unstored_instance_is_exit_code_1(deployment):
    waits = dict.fromkeys(("drain_deadline", "cancel_grace", "linger"), NEVER)
    server = deployment.start("tests.apps.draining:with_hanging_source", shutdown_timeout=1, **waits)
    id = server.submit("stubborn", "swallow")
    deployment.wait_for("stuck")
    with contextlib.closing(sqlite3.connect(deployment.folder / "quiesce.db", timeout=60)) as other_writer:
        other_writer.execute("BEGIN IMMEDIATE")
        assert server.terminate() == 1
    assert stored(deployment, id) == ["Executing"]


@only_sqlite
def test_a_drain_that_is_itself_stuck_cannot_hold_the_process(deployment):
    (deployment.folder / "blocked.py").write_text(
        "import logging, threading\n"
        "from tests.apps.draining import host\n"
        "logging.getLogger('quiesce').addFilter(lambda it: 'Draining' not in it.msg or threading.Event().wait())\n"
    )
    assert deployment.start("blocked:host", shutdown_timeout=1).terminate() == 1


@only_sqlite
def test_a_second_ctrl_c_ends_the_wait_and_the_linger(deployment):
    server = deployment.start(APP, drain_deadline=NEVER, linger=NEVER)
    id = server.submit("gated", "gate")
    deployment.wait_for("gate")
    begin_drain(server, signal.SIGINT)
    server.signal(signal.SIGINT)
    assert server.wait() == 0
    assert stored(deployment, id) == ["Interrupted"]
    assert "Drain ended, Forced" in server.output()


@only_sqlite
def test_linger_keeps_the_port_open_after_the_drain(deployment):
    server = deployment.start(APP, drain_deadline=NEVER, linger=NEVER)
    begin_drain(server, signal.SIGINT)
    logs(server, "Drain ended")
    for _ in range(50):
        assert server.http.post("/buffered", json="gate").status_code == 202
    assert (server.readiness(), server.counts()["Pending"]) == (503, 50)
    server.signal(signal.SIGINT)
    assert server.wait() == 0


@only_sqlite
def test_a_step_may_fork_and_handle_signals_of_its_own(deployment):
    server = deployment.start(APP)
    assert server.reaches(server.submit("forking"), "Finished")["result"] == -signal.SIGTERM
    assert server.readiness() == 200
    assert server.terminate() == 0


@only_sqlite
@pytest.mark.parametrize("moment", ["importing", "waiting for the database", "about to claim"])
def test_a_signal_during_the_start_ends_it_with_nothing_run(deployment, moment):
    source = "import os, signal, time\nfrom tests.apps.draining import host, leave\n"
    settings = {}
    if moment == "importing":
        source += "leave('starting')\ntime.sleep(3600)"
    elif moment == "waiting for the database":
        source += "start = host._start\nhost._start = lambda: (leave('starting'), start())[1]"
        settings = {"database_url": f"postgresql://127.0.0.1:{unused_port()}/absent", "startup_wait": NEVER}
    else:
        source += (
            "from quiesce.host.os_signals import relay\nfrom quiesce.recovery.startup_scanner import StartupScanner\n"
            "async def announce(scanner):\n"
            "    node = scanner._node\n"
            "    node.dispatcher.start = lambda: leave('dispatching', value=node.signal.is_accepting_new_work)\n"
            "    leave('starting')\n"
            "    while not relay.is_stopping: time.sleep(0.01)\n"
            "StartupScanner.announce = announce"
        )
    (deployment.folder / "slow.py").write_text(source)
    server = deployment.launch("slow:host", **settings)
    deployment.wait_for("starting")
    assert server.terminate() == 0
    assert not any(entry["value"] for entry in deployment.trail("dispatching")), "it could have claimed work"
    assert "Traceback" not in server.output()


@only_sqlite
def test_a_flag_beats_code_which_beats_the_environment_which_beats_the_env_file(deployment):
    settings = b'QUIESCE_DRAIN_DEADLINE="0.1s"\r\nQUIESCE_LINGER=1h\r\nQUIESCE_SHUTDOWN_TIMEOUT=1h\r\nQUIESCE_LEESE=1'
    (deployment.folder / ".env").write_bytes(b"\xef\xbb\xbf" + settings)
    flags = ["--scope", "flag", "--env-file", ".env"]
    server = deployment.start("tests.apps.draining:with_settings", *flags, max_reported_ids=2, linger=0)
    ids = [server.submit("gated", "gate") for _ in range(2)]
    deployment.wait_for("gate", 2)
    assert server.terminate() == 0
    assert stored(deployment, *ids, scope="flag") == ["Interrupted"] * 2
    assert f'"forceCancelledInstanceIds":["{ids[0]}"]' in server.output()
    assert "with 0.1s to finish" in server.output()
    assert "did you mean QUIESCE_LEASE?" in server.output()


@only_sqlite
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([APP, "--drain-deadline", "soon"], "bad value for the setting drain_deadline"),
        ([APP, "--port", "{taken}"], "Address already in use"),
        (["broken:host", "--workers", "2"], "importing broken failed at broken.py:1: ZeroDivisionError"),
    ],
)
@pytest.mark.unmigrated
def test_a_start_that_fails_says_why_in_one_line(deployment, arguments, message):
    (deployment.folder / "broken.py").write_text("1 / 0")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        arguments = [argument.format(taken=taken.getsockname()[1]) for argument in arguments]
        ran = deployment.cli("serve", "--port", "0", *arguments)
    [line] = ran.stderr.splitlines()
    assert message in line
    assert ran.returncode == 2
    assert not (deployment.folder / "quiesce.db").exists()


@only_postgres
def test_workers_are_replaced_and_all_drain_at_one_ctrl_c(deployment):
    server = deployment.start(APP, "--workers", "2", drain_deadline=NEVER, max_cycles=1, lease=NEVER)
    logs(server, "Listening", 2)
    os.kill(deployment.trail("imported")[0]["pid"], signal.SIGKILL)
    logs(server, "Listening", 3)
    ids = [server.submit("gated", "gate") for _ in range(2)]
    assert len({entry["pid"] for entry in deployment.wait_for("gate", 2)}) == 2
    os.killpg(server.pid, signal.SIGINT)  # As a terminal sends it.
    logs(server, "Waiting up to", 2)
    assert server.readiness() == 503
    assert "Drain ended" not in server.output()
    server.signal(signal.SIGINT)
    assert server.wait() == 0
    assert stored(deployment, *ids) == ["Interrupted"] * 2


@only_sqlite
def test_reload_drains_survives_a_typo_and_resumes(deployment):
    (code := deployment.folder / "app.py").write_text("from tests.apps.draining import host")
    server = deployment.start("app:host", "--reload", drain_deadline=0.1)
    id = server.submit("gated", "gate")
    deployment.wait_for("gate")
    code.write_text("from tests.apps.draining import")
    logs(server, "SyntaxError")
    assert stored(deployment, id) == ["Interrupted"]
    deployment.open_gate()
    code.write_text("from tests.apps.draining import host  # mended")
    assert server.reaches(id, "Finished")["interruptions"] == 1
    server.process.kill()  # A worker whose parent has died drains by itself.
    logs(server, "Drain ended, CompletedWithinDeadline")
    until(lambda: server.readiness() is None, "the port to close")
    assert "Traceback" not in server.output()


@only_sqlite
def test_a_signal_drains_the_hosts_of_a_group_side_by_side(deployment):
    server = deployment.start("tests.apps.draining:group", drain_deadline=NEVER)
    for prefix in ("/acme", "/globex"):
        server.http.post(f"{prefix}{ADMIN}/instances", json={"workflow": "gated", "input": "gate", "id": "same"})
    deployment.wait_for("gate", 2)
    begin_drain(server)
    assert [server.readiness(prefix) for prefix in ("/acme", "/globex")] == [503, 503]
    deployment.open_gate()
    assert server.wait() == 0
    assert [stored(deployment, "same", scope=scope) for scope in ("acme", "globex")] == [["Finished"]] * 2
