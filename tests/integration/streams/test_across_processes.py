"""L1 to L4 with real nodes: a stream crosses a drain and a SIGKILL with nothing lost and nothing doubled."""

import json
import signal
import subprocess
import sys

import pytest

from quiesce import SyncClient
from tests.support import only_sqlite
from tests.support.hosts import ADMIN
from tests.support.ports import unused_port
from tests.support.processes import QUIESCE
from tests.support.streams import events, standing
from tests.support.waiting import PATIENCE, until

APP = "tests.apps.streaming:host"
SETTINGS = {"lease": "2s", "drain_deadline": "50ms", "recovery_interval": "200ms"}
ROUTE = f"{ADMIN}/instances/a/streams/out"


def read_until(source, is_last):
    found = [next(source)]
    while not is_last(found[-1]):
        found.append(next(source))
    return found


def shown(received):
    """What a page shows that obeys these events."""
    values = {}
    for name, id, data in received:
        if name == "message":
            assert id not in values
            values[id] = data
        for first, last in data["offsets"] if name == "retract" else ():
            values = {offset: value for offset, value in values.items() if not first <= offset <= last}
    return list(values.values())


def test_every_kind_of_reader_crosses_a_drain_and_a_kill(deployment):
    first = deployment.start(APP, **SETTINGS)
    first.submit("counting", id="a")
    follow = [*QUIESCE, "instances", "follow", "a", "out", "--json"]
    command = subprocess.Popen(follow, env=deployment.environment(), stdout=subprocess.PIPE, text=True)
    try:
        with SyncClient(deployment.database_url) as client:
            stream, printed = client.handle("a").stream("out"), map(json.loads, command.stdout)
            items = read_until(stream, lambda item: item.value == 10)
            lines = read_until(printed, lambda line: line["value"] == 10)

            with first.http.stream("GET", ROUTE) as response:
                source = events(response.iter_lines())
                received = read_until(source, lambda event: event[2] == 10)
                first.signal(signal.SIGTERM)
                assert list(source) == []
            first.wait()

            second = deployment.start(APP, **SETTINGS)
            items += read_until(stream, lambda item: item.value == 20)
            with second.http.stream("GET", ROUTE, headers={"Last-Event-ID": str(received[-1][1])}) as response:
                received += read_until(events(response.iter_lines()), lambda event: event[2] == 20)
            second.kill()

            deployment.open_gate("gate-3")
            third = deployment.start(APP, **SETTINGS)
            received += events(third.http.get(ROUTE, headers={"Last-Event-ID": str(received[-1][1])}).iter_lines())
            items += stream
            late = list(client.handle("a").stream("out"))
        lines += printed
        assert command.wait(PATIENCE) == 0
    finally:
        command.kill()
        command.communicate()
    assert [item.retracts_after for item in items if item.retracts_after is not None] == [5, 21]
    assert late == standing(items)
    assert [item.value for item in late] == shown(received) == list(range(1, 31))
    assert received[-1] == ("end", None, {"status": "Finished"})
    assert {line["offset"] for line in lines} >= {item.offset for item in late} | {11}


@only_sqlite
def test_a_server_with_only_a_client_is_not_held_up_by_open_streams(deployment):
    deployment.start(APP).submit("counting", id="a")
    port = unused_port()
    web = deployment.spawn([sys.executable, "-m", "uvicorn", "tests.apps.streaming:web", "--port", str(port)], port)
    until(lambda: web.readiness() == 404, "the web server")
    with web.http.stream("GET", "/numbers/a") as response:
        source = events(response.iter_lines())
        read_until(source, lambda event: event[2] == 10)
        web.signal(signal.SIGTERM)
        assert list(source) == []
    web.wait()
    assert "Application shutdown complete" in web.output() and "Traceback" not in web.output()


@only_sqlite
@pytest.mark.parametrize("cause", ["signal", "max-requests"])
def test_open_streams_do_not_hold_up_a_server_whose_signals_a_host_handles(deployment, cause):
    port = unused_port()
    command = [sys.executable, "-m", "uvicorn", "tests.apps.streaming:web_with_host", "--port", str(port)]
    web = deployment.spawn([*command, "--limit-max-requests", "3"], port, **SETTINGS)
    until(lambda: web.readiness() == 404, "the web server")
    with SyncClient(deployment.database_url) as client:
        client.submit("counting", id="a")
    with web.http.stream("GET", "/numbers/a") as response:
        source = events(response.iter_lines())
        read_until(source, lambda event: event[2] == 10)
        if cause == "signal":
            web.signal(signal.SIGTERM)
        else:
            until(lambda: web.readiness() is None, "the port to close")
        web.wait()
        assert list(source) == []
    assert "Application shutdown complete" in web.output() and "Traceback" not in web.output()
