"""The shop of examples/embedding under other servers than `quiesce serve`."""

import signal
import subprocess
import sys

import pytest

from quiesce import SyncClient
from tests.support import only_postgres, only_sqlite
from tests.support.hosts import ADMIN
from tests.support.ports import unused_port
from tests.support.processes import ROOT
from tests.support.waiting import PATIENCE, until

APP = "tests.apps.embedded:app"
MOUNT = "/workflows"
UVICORN = "uvicorn {app} --port {port}"
GUNICORN = "gunicorn {app} --bind 127.0.0.1:{port} --worker-class uvicorn.workers.UvicornWorker --no-control-socket"


def launch(deployment, command, app=APP, **settings):
    port = unused_port()
    command = [sys.executable, "-m", *command.format(app=app, port=port).split()]
    return deployment.spawn(command, port, **{"drain_deadline": "1h"} | settings)


def place_order(server, reference="A-1"):
    response = server.http.post("/orders", json={"reference": reference, "cents": 250})
    assert response.status_code == 202, response.text
    return response.json()["instance"]


def describe(deployment, id):
    with SyncClient(deployment.database_url) as client:
        return client.handle(id).describe()


@only_sqlite
@pytest.mark.parametrize("command", [UVICORN, f"{UVICORN} --workers 2", GUNICORN], ids=["one", "workers", "gunicorn"])
def test_the_drain_starts_at_the_signal_and_the_port_stays_open(deployment, command):
    server = launch(deployment, command).wait_until_ready(MOUNT)
    until(lambda: server.output().count("startup complete") == 1 + ("--workers" in command), "every worker")
    id = place_order(server)
    deployment.wait_for("gate")
    server.signal(signal.SIGTERM)
    until(lambda: server.readiness(MOUNT) == 503, "readiness to fail")
    until(lambda: server.output().count("Finished server process") == ("--workers" in command), "the idle worker")
    assert server.http.get(f"{MOUNT}/health/live").status_code == 200
    assert server.http.get(f"{MOUNT}{ADMIN}/status").json()["state"]["reason"] == "Drain"
    late = place_order(server, "A-2")
    deployment.open_gate()
    assert server.wait() in (0, -signal.SIGTERM)
    assert (describe(deployment, id).result, describe(deployment, late).status) == ("paid 250", "Pending")
    assert "Traceback" not in server.output()


@only_sqlite
def test_a_host_is_an_asgi_app_by_itself_and_a_second_ctrl_c_ends_its_wait(deployment):
    server = launch(deployment, UVICORN, "tests.apps.draining:host").wait_until_ready()
    assert server.reaches(server.submit("forking"), "Finished")["result"] == -signal.SIGTERM
    id = server.submit("gated", "gate")
    deployment.wait_for("gate")
    server.signal(signal.SIGINT)
    until(lambda: server.readiness() == 503, "readiness to fail")
    server.signal(signal.SIGINT)
    server.wait()
    assert describe(deployment, id).status == "Interrupted"


@only_sqlite
def test_uvicorn_reload_interrupts_and_resumes(deployment):
    (code := deployment.folder / "app.py").write_text("from tests.apps.embedded import app")
    server = launch(deployment, f"{UVICORN} --reload", "app:app", drain_deadline=0.1).wait_until_ready(MOUNT)
    id = place_order(server)
    deployment.wait_for("gate")
    code.write_text("from tests.apps.embedded import app  # changed")
    deployment.wait_for("gate", 2)
    deployment.open_gate()
    until(lambda: server.http.get("/orders/A-1").json()["receipt"] == "paid 250", "the receipt")
    assert describe(deployment, id).interruptions == 1


@only_postgres
def test_a_web_node_behind_a_proxy_takes_orders_and_a_worker_runs_them(deployment):
    web, worker = launch(deployment, f"{UVICORN} --root-path /shop", run="none"), launch(deployment, UVICORN)
    web.wait_until_ready(MOUNT), worker.wait_until_ready(MOUNT)
    id = place_order(web)
    assert [entry["pid"] for entry in deployment.wait_for("gate")] == [worker.pid]

    # The row is refused, so the workflow that was submitted before it is rolled back too.
    assert web.http.post("/orders", json={"reference": "A-1", "cents": 9}).status_code == 409
    assert [it["id"] for it in web.http.get(f"{MOUNT}{ADMIN}/instances").json()["items"]] == [id]

    assert f"/shop{MOUNT}" in web.http.get(f"{MOUNT}{ADMIN}/openapi.json").json()["servers"][0]["url"]
    web.terminate()
    deployment.open_gate()
    script = [sys.executable, ROOT / "examples/embedding/receipt.py", id]
    assert subprocess.check_output(script, env=deployment.environment(), timeout=PATIENCE) == b"paid 250\n"
    assert worker.http.get("/orders/A-1").json()["receipt"] == "paid 250"


@only_sqlite
def test_under_uvicorn_a_step_that_spins_is_marked_all_the_same(deployment):
    server = launch(deployment, UVICORN, "tests.apps.draining:host", drain_deadline=0.1, cancel_grace=0.1)
    server.wait_until_ready()
    with SyncClient(deployment.database_url) as client:
        handle = client.submit("stubborn", "spin")
        deployment.wait_for("stuck")
        server.signal(signal.SIGTERM)
        until(lambda: handle.describe().status == "Interrupted", "the mark")
        assert handle.describe().interruptions == 1
