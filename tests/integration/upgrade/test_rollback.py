"""Real nodes of release 1.0 and of today's code replace each other, under load."""

import collections
import contextlib
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import release
from tests.support.dashboard import token
from tests.support.hosts import ADMIN
from tests.support.ports import unused_port
from tests.support.processes import QUIESCE, Server
from tests.support.sql import query
from tests.support.waiting import until

pytestmark = pytest.mark.unmigrated

APP = "tests.apps.upgraded:host"
UNFINISHED = "instances?status=Pending,Executing,Suspended,Interrupted,Paused&limit=1000"
STEPS = ("charge", "pack", "ship", "open", "close", "call", "read", "sweep")


@pytest.fixture(scope="module")
def old_code():
    try:
        with release.installed_release() as folder:
            yield folder
    except release.NoHistory as error:
        pytest.skip(str(error))


def start(deployment, code):
    port = unused_port()
    command = [*QUIESCE, "serve", APP, "--port", str(port)]
    # A race that is won under 1.0 waits for a round of recovery.
    environment = deployment.environment(recovery_interval="2s") | {"PYTHONPATH": str(code)}
    deployment.servers.append(Server(command, port, deployment.folder, environment))
    return deployment.servers[-1].wait_until_ready()


def send(node, id, text="done", name="text"):
    node.admin("POST", f"instances/{id}/signals/{name}", text)


class Load:
    """Submits orders, and sends each its address a few orders later, so that some wait through every stop."""

    LAG = 4

    def __init__(self, node):
        self.node = node
        self.submitted = 0
        self._turn = threading.Lock()
        self._stop = threading.Event()

    @contextlib.contextmanager
    def running(self):
        with ThreadPoolExecutor(1) as pool:
            self._sending = pool.submit(self._run)
            try:
                yield self
            finally:
                self._stop.set()
        self._sending.result()
        for number in range(self.submitted - self.LAG, self.submitted):
            self._address(number)

    def _run(self):
        while not self._stop.wait(0.1):
            with self._turn:
                self.node.submit("order", self.submitted, id=f"order-{self.submitted}")
                if self.submitted >= self.LAG:
                    self._address(self.submitted - self.LAG)
                self.submitted += 1

    def _address(self, number):
        send(self.node, f"order-{number}", f"street {number}", "address")

    def move_to(self, node):
        """Move as a load balancer does, and stop the node that has served until now."""
        with self._turn:
            previous, self.node = self.node, node
        assert previous.terminate() == 0, previous.output()

    def wait_for_a_whole_order(self):
        number = self.submitted + 1
        until(lambda: self._sending.done() or self.submitted > number + self.LAG, "more orders")
        assert not self._sending.done(), self._sending.exception()
        self.node.reaches(f"order-{number}", "Finished")


def use_new_features(node):
    """Leaves an instance in each state that release 1.0 does not know."""
    for workflow in ("job", "brief", "racing", "desk", "counted"):
        node.submit(workflow, id=workflow)
    send(node, "counted", "no number")
    node.submit("note", id="keyed", key="k", labels={"customer": "42"}, signal={"name": "other"})
    node.submit("note", id="debounced", debounce={"key": "d", "period": "1h"})
    node.submit("broken", id="broken")
    node.submit("rationed", id="first")
    node.reaches("first", "Finished")
    node.submit("rationed", id="throttled")
    assert node.reaches("throttled", "Suspended")["waitingFor"][0]["kind"] == "throttle"

    assert node.admin("POST", "instances/desk/asks/question", 7) == {"replied": True, "value": 7}
    node.reaches("keyed", "Suspended")
    node.admin("POST", "instances/keyed/fork", {"fromStep": "text", "id": "fork"})
    for id in ("job", "racing"):
        node.reaches(id, "Suspended")
    node.admin("POST", "instances/job/pause", {"children": True})
    node.admin("POST", "schedules", {"name": "stored", "workflow": "pack", "input": 0, "cron": "0 0 29 2 *"})

    until(lambda: node.entries("instances/counted/log", "SignalRejected"), "the signal to be set aside")

    send(node, "reshaped")
    until(lambda: node.admin("GET", "instances/reshaped")["heldBy"] == "code", "the instance to be held")
    node.admin("POST", "workflows/reshaped/pause")
    until(lambda: ids(node, "instances?workflow=alert&status=Finished"), "the fault's handler")


def ids(node, route):
    return [it["id"] for it in node.admin("GET", route)["items"]]


def read_everything(node):
    """Every list and page answers, and so does each instance, apart from most of the load."""
    for route in ("status", "summary", "audit?limit=1000", "workflows", "schedules"):
        node.admin("GET", route)
    listed = node.admin("GET", "instances?limit=1000")["items"]
    chosen = [it["id"] for it in listed if it["workflow"] not in ("order", "pack")]
    assert {"keyed", "debounced", "throttled", "fork", "job", "racing", "desk", "reshaped"} <= set(chosen)
    chosen += [it["id"] for it in listed if it["workflow"] == "order"][:6]
    for id in chosen:
        for part in ("", "/log", "/steps", "/variables"):
            node.admin("GET", f"instances/{id}{part}")

    csrf = re.search(r'name="csrf" value="(\w+)"', node.http.get("/admin/login").text)[1]
    node.http.post("/admin/login", data={"csrf": csrf, "token": token()})
    for page in ("", "instances", "schedules", "audit", *(f"instances/{id}" for id in chosen)):
        response = node.http.get(f"/admin/{page}")
        assert response.status_code == 200, f"{page}: {node.output()[-4000:]}"


def end_the_rest(node):
    node.admin("POST", "schedules/sweep/pause")
    node.admin("POST", "instances/job/resume")
    node.admin("POST", "instances/debounced/start-now")
    node.admin("POST", "instances/throttled/cancel")
    for id in ("brief", "desk", "debounced", *ids(node, "instances?parent=job")):
        send(node, id)
    send(node, "counted", 3)
    # The first instance of the key left a signal unread, so it has a successor.
    until(lambda: len(ids(node, "instances?key=k")) == 2, "the successor")
    send(node, ids(node, "instances?key=k")[0])
    until(lambda: {it["workflow"] for it in node.admin("GET", UNFINISHED)["items"]} <= {"sweep"}, "all to end")


@pytest.mark.timeout(300)
def test_a_roll_forward_back_and_forward_again_loses_and_repeats_nothing(deployment, old_code):
    first = start(deployment, old_code)
    assert query(deployment.database_url, "SELECT format FROM quiesce_format") == [{"format": 1}]
    first.submit("reshaped", id="reshaped")
    first.reaches("reshaped", "Suspended")

    with Load(first).running() as load:
        load.wait_for_a_whole_order()
        upgraded = start(deployment, release.ROOT)
        load.move_to(upgraded)
        use_new_features(upgraded)
        load.wait_for_a_whole_order()
        loser, winner = ids(upgraded, "instances?parent=racing")

        rolled_back = start(deployment, old_code)
        assert rolled_back.http.get(f"{ADMIN}/throttles").status_code == 404
        [node] = [it["id"] for it in rolled_back.admin("GET", "status")["nodes"] if it["pid"] == upgraded.pid]
        upgraded.admin("POST", "pause", {"node": node})
        load.move_to(rolled_back)
        read_everything(rolled_back)
        rolled_back.admin("POST", "workflows/reshaped/resume")
        for id in ("keyed", "fork", winner):
            send(rolled_back, id)
        for id in ("keyed", "fork", winner, "reshaped"):
            assert rolled_back.reaches(id, "Finished")["result"] == "done"
        load.wait_for_a_whole_order()

        last = start(deployment, release.ROOT)
        load.move_to(last)
        load.wait_for_a_whole_order()
    end_the_rest(last)

    for number in range(load.submitted):
        assert last.reaches(f"order-{number}", "Finished")["result"] == [number, f"street {number}"]
    assert last.reaches("racing", "Finished")["result"][1] == "done"
    assert ids(last, "instances?status=Faulted") == ["broken"]
    assert set(ids(last, "instances?status=Cancelled")) - {"throttled"} == {loser}
    assert ids(last, "instances?label=customer:42&id=keyed") == ["keyed"]
    assert last.admin("GET", "schedules/stored")["active"]

    runs = [entry for entry in deployment.trail() if entry["what"] in STEPS]
    assert [run for run, count in collections.Counter((it["id"], it["what"]) for it in runs).items() if count > 1] == []
    assert deployment.trail("refund") == deployment.trail("open", "fork") == []
    # Each node has shipped an order that an earlier one, of the other release, had charged.
    charged = {it["id"]: it["value"] for it in deployment.trail("charge")}
    crossed = {it["pid"] for it in deployment.trail("ship") if it["value"] != charged[it["id"]]}
    assert crossed >= {upgraded.pid, rolled_back.pid, last.pid}
    assert last.terminate() == 0
    # The one fault is logged by the node that stored it.
    assert [node.output().count("Traceback") for node in deployment.servers] == [0, 1, 0, 0]
