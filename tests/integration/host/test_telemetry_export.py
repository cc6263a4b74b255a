"""Real processes, configured by the OTEL_* variables alone."""

import contextlib
import json
import socket
import subprocess
import sys

import httpx2
import pytest

from tests.support.collector import Collector
from tests.support.ports import unused_port
from tests.support.processes import Deployment
from tests.support.waiting import PATIENCE, until

APP = "tests.apps.traced:host"
TRACE, CALLER = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
QUICK_DRAIN = {"drain_deadline": "50ms", "shutdown_timeout": "30s"}


@pytest.fixture
def deployment(tmp_path):
    with contextlib.closing(Deployment(tmp_path, f"sqlite:///{tmp_path}/quiesce.db")) as made:
        yield made


@pytest.fixture
def collector(monkeypatch):
    with contextlib.closing(Collector()) as made:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", made.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield made


def python(code, deployment):
    options = {"env": deployment.environment(), "cwd": deployment.folder, "timeout": PATIENCE}
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert run.returncode == 0, run.stderr
    return run.stdout


def test_one_trace_runs_from_the_request_across_a_sigterm_to_the_end_on_another_node(
    deployment, collector, monkeypatch
):
    # No timer exports anything, so all that arrives was flushed by a node as it stopped.
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "3600000")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-tenant=acme")
    monkeypatch.setenv("OTEL_SERVICE_NAME", "old")
    # A node outlives its flush by a moment only, unless it lingers. That makes this hold on a starved machine.
    old = deployment.start(APP, "--log-format", "json", linger="3s", **QUICK_DRAIN)
    id = old.http.post("/orders", headers={"traceparent": f"00-{TRACE}-{CALLER}-01"}).json()["id"]
    deployment.wait_for("gate")
    monkeypatch.setenv("OTEL_SERVICE_NAME", "new")
    # With one slot, the child cannot end before its parent has suspended.
    new = deployment.launch(APP, linger="3s", max_cycles=1, **QUICK_DRAIN)
    assert old.terminate() == 0
    deployment.open_gate()
    new.wait_until_ready().reaches(id, "Finished")
    assert new.terminate() == 0

    trace = [span for span in collector.spans if span.trace == TRACE]
    names = {span.id: span.name for span in trace} | {CALLER: "the caller"}
    told = [
        (it.attributes["service.name"], it.name, it.attributes["quiesce.outcome"], names[it.parent]) for it in trace
    ]
    assert sorted(told) == [
        ("new", "cycle label", "Finished", "cycle order"),
        ("new", "cycle order", "Finished", "submit order"),
        ("new", "cycle order", "Suspended", "submit order"),
        ("new", "step pack", "Succeeded", "cycle order"),
        ("new", "step print", "Succeeded", "cycle label"),
        ("old", "cycle order", "Interrupted", "submit order"),
        ("old", "step charge", "Succeeded", "cycle order"),
        ("old", "step pack", "Interrupted", "cycle order"),
        ("old", "submit order", "Stored", "the caller"),
    ]
    drains = [span.attributes["quiesce.outcome"] for span in collector.named("drain")]
    assert drains == ["DeadlineExceeded", "CompletedWithinDeadline"]
    assert {"quiesce.interruptions", "quiesce.drain.duration", "quiesce.queue.depth"} <= collector.metrics
    assert {headers["x-tenant"] for headers in collector.headers} == {"acme"}

    lines, packing = [json.loads(line) for line in old.output().splitlines()], collector.named("step pack")[0]
    [logged] = [line for line in lines if line["message"] == "packing"]
    assert (logged["instance_id"], logged["step"]) == (id, "pack")
    assert (logged["trace_id"], logged["span_id"]) == (TRACE, packing.id)
    assert {line["node_id"] for line in lines if "Drain" in line["message"]} == {packing.attributes["quiesce.node.id"]}


def test_a_collector_that_never_answers_holds_up_neither_work_nor_the_exit(deployment, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "3600")
        monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "1")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        deployment.open_gate()
        # With no server there is no watchdog to end the process, and the budget is far beyond the test's patience.
        code = """
import asyncio
from quiesce import Client, Host
from tests.apps.traced import label, order
async def main():
    async with Host([order, label], shutdown_timeout="1h"), Client() as client:
        print(await (await client.submit(order)).result())
asyncio.run(main())
"""
        assert python(code, deployment) == "label\n"
        silent.settimeout(PATIENCE)
        with silent.accept()[0] as connection:
            assert connection.recv(9) == b"POST /v1/"


def test_prometheus_is_served_on_its_own_port_once_that_is_free(deployment, monkeypatch):
    port = unused_port()
    monkeypatch.setenv("OTEL_METRICS_EXPORTER", " Prometheus ")
    monkeypatch.setenv("OTEL_EXPORTER_PROMETHEUS_HOST", "127.0.0.1")
    monkeypatch.setenv("OTEL_EXPORTER_PROMETHEUS_PORT", str(port))
    with socket.create_server(("127.0.0.1", port)):
        server = deployment.start(APP)
    deployment.open_gate()
    id = server.submit("order")
    server.reaches(id, "Finished")

    def scraped():
        with contextlib.suppress(httpx2.TransportError):
            text = httpx2.get(f"http://127.0.0.1:{port}/metrics", trust_env=False, verify=False, timeout=PATIENCE).text
            return text if "quiesce_event_loop_lag_seconds_count" in text else None
        return None

    text = until(scraped)
    for name in ("cycles_active", "queue_age_seconds", "instances_ended_total", "step_duration_seconds_bucket"):
        assert f"\nquiesce_{name}{{" in text
    assert id not in text


def test_with_no_exporter_named_opentelemetry_is_not_even_imported(deployment, monkeypatch):
    monkeypatch.setenv("OTEL_SERVICE_NAME", "shop")
    code = """
import asyncio, sys
import quiesce.cli.logs
from tests.apps.traced import host, label
async def main():
    async with host:
        await (await host.submit(label)).result()
asyncio.run(main())
print([name for name in sys.modules if name.startswith(("opentelemetry", "prometheus"))])
"""
    assert python(code, deployment) == "[]\n"
