import concurrent.futures
import contextlib
import subprocess
import sys
import threading

import httpx2
import psycopg
import pytest

from tests.support.ports import unused_port
from tests.support.processes import QUIESCE, ROOT, Server
from tests.support.waiting import until

MOST_ORDERS = 600
GUNICORN_FLAGS = "--preload --workers 2 --bind 127.0.0.1:PORT --no-control-socket"


class Shop:
    """The example's processes. They are told of the database only through Django's settings."""

    def __init__(self, deployment, **variables):
        self._deployment = deployment
        paths = {"PYTHONPATH": f"{ROOT}:{ROOT}/examples/django"}
        self._environment = deployment.environment(database_url=None) | paths | variables
        command = [sys.executable, ROOT / "examples/django/manage.py", "migrate"]
        subprocess.run(command, cwd=deployment.folder, env=self._environment, check=True)

    def start(self, *command):
        """`PORT` in the command stands for a free port."""
        port = unused_port()
        command = [part.replace("PORT", str(port)) for part in command]
        server = Server(command, port, self._deployment.folder, self._environment)
        self._deployment.servers.append(server)
        return server

    def start_node(self):
        return self.start(*QUIESCE, "serve", "shop.worker:host", "--port", "PORT")


def overview(web):
    with contextlib.suppress(httpx2.TransportError):
        response = web.http.get("/")
        return response.json() if response.is_success else {}
    return {}


@pytest.mark.unmigrated
@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_every_task_finishes_through_a_restart_of_postgresql_and_a_sigterm_under_load(deployment, postgres):
    url = deployment.database_url
    address = {"PGHOST": "127.0.0.1", "PGPORT": str(postgres.port), "PGUSER": "postgres"}
    shop = Shop(deployment, PGDATABASE=url.rpartition("/")[2], CONN_MAX_AGE="600", **address)
    web = shop.start(sys.executable, "-m", "gunicorn", "shop.wsgi", *GUNICORN_FLAGS.split())
    first = shop.start_node().wait_until_ready()
    until(lambda: overview(web), "the web server")
    accepted, enough = [], threading.Event()

    def place_orders():
        while not enough.wait(0.03) and len(accepted) < MOST_ORDERS:
            response = web.http.post("/orders/tea")
            if response.status_code == 201:
                accepted.append(response.json())

    def count(sql):
        with psycopg.connect(url) as connection:
            return connection.execute(f"SELECT count(*) FROM {sql}").fetchone()[0]

    def wait_for_more_receipts():
        before = count("shop_receipt")
        until(lambda: count("shop_receipt") >= before + 10, "more receipts")

    with concurrent.futures.ThreadPoolExecutor() as pool:
        customers = [pool.submit(place_orders) for _ in range(2)]
        try:
            wait_for_more_receipts()
            postgres.stop()
            until(lambda: first.readiness() == 503, "the node to notice")
            postgres.start()
            wait_for_more_receipts()
            assert first.terminate() == 0
        finally:
            enough.set()
    assert [customer.result() for customer in customers] == [None, None]

    last = web.http.post("/orders/tea").json()
    assert web.http.get(f"/receipts/{last['receipt']}").json() == {"status": "READY", "attempts": 0}
    shop.start_node().wait_until_ready()
    until(lambda: count("quiesce_instances WHERE workflow <> 'tally' AND finished_at IS NULL") == 0, "all to end")

    orders = count("shop_order")
    assert orders > len(accepted) >= 20
    for finished in ("django.tasks.default", "fulfil"):
        assert count(f"quiesce_instances WHERE workflow = '{finished}' AND status = 'Finished'") == orders
    assert count("quiesce_instances WHERE workflow <> 'tally'") == 2 * orders
    assert count("shop_receipt") == count("shop_order WHERE is_shipped AND cents = 450") == orders
    results = [web.http.get(f"/receipts/{it['receipt']}").json() for it in accepted]
    assert {it["status"] for it in results} == {"SUCCESSFUL"}


@pytest.mark.unmigrated
@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_one_process_serves_django_runs_the_periodic_job_and_alerts_on_a_fault(deployment, monkeypatch):
    monkeypatch.delenv("PGDATABASE", raising=False)
    server = Shop(deployment).start(sys.executable, "-m", "uvicorn", "shop.asgi:application", "--port", "PORT")
    server.wait_until_ready("/workflows")
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(server.http.post, ["/orders/tea"] * 20))
    assert {it.status_code for it in answers} == {201}
    wrong = server.http.post("/orders/cocoa").json()

    found = until(lambda: (it := overview(server))["receipts"] == 21 and it["tally"] == 20 and it["alerts"] and it)
    [alert] = found["alerts"]
    assert alert["instance"] == f"order-{wrong['order']}" and "there is no product 'cocoa'" in alert["message"]
    server.terminate()
    assert "Application shutdown complete" in server.output()
