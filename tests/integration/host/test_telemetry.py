"""Spans and metrics, as an app's own providers receive them."""

import asyncio
import dataclasses
import importlib.metadata
import threading
from datetime import UTC, datetime

import pytest
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from quiesce import Client, Context, Cron, Http, Retry, RetryAfter, StartupError, workflow
from quiesce.host.telemetry import providers
from quiesce.host.telemetry.base import HostTelemetry
from quiesce.host.telemetry.selection import make_telemetry
from quiesce.runtime.execution.running.kept_workflow import MIN_SIZE
from quiesce.testing import TestHost
from tests.support.hosts import advance, http, make_host, reaches
from tests.support.ports import unused_port
from tests.support.waiting import eventually

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


class Observed:
    def __init__(self):
        self._exporter, self._reader = InMemorySpanExporter(), InMemoryMetricReader()
        self.tracers = TracerProvider(shutdown_on_exit=False)
        self.tracers.add_span_processor(SimpleSpanProcessor(self._exporter))
        self.meters = MeterProvider([self._reader], shutdown_on_exit=False)

    def spans(self, prefix=""):
        return [span for span in self._exporter.get_finished_spans() if span.name.startswith(prefix)]

    def outcomes(self, prefix):
        return [span.attributes["quiesce.outcome"] for span in self.spans(prefix)]

    def traces(self, prefix):
        return [f"{span.context.trace_id:032x}" for span in self.spans(prefix)]

    def points(self):
        [collected] = self._reader.get_metrics_data().resource_metrics
        found = [metric for scope in collected.scope_metrics for metric in scope.metrics]
        return [(metric.name, point) for metric in found for point in metric.data.data_points]

    def read(self, metric, *labels):
        """The value, or a histogram's count, for each combination of these labels."""
        return {
            "/".join(point.attributes[f"quiesce.{it}"] for it in labels): getattr(point, "count", None) or point.value
            for name, point in self.points()
            if name == f"quiesce.{metric}"
        }


@pytest.fixture
def observed(monkeypatch):
    """The API takes a global provider only once for a process, so these are put in its place."""
    made = Observed()
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", made.tracers)
    monkeypatch.setattr(metrics._internal, "_METER_PROVIDER", made.meters)
    return made


def query() -> None:
    trace.get_tracer("shop").start_span("query").end()


@workflow(on=[Http("/orders")])
async def order(ctx: Context) -> None:
    await ctx.step("charge", query)
    await ctx.sleep("cool", "1d")


async def test_an_apps_own_spans_and_providers_are_joined_and_left_running(observed, monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "not-looked-at")
    async with make_host("sqlite://", order) as host, http(host) as client:
        with trace.get_tracer("shop").start_as_current_span("checkout"):
            accepted = await client.post("/orders", headers={"traceparent": f"00-{TRACE}-00f067aa0ba902b7-01"})
        await reaches(host.handle(accepted.json()["id"]), "Suspended")
    names = {span.context.span_id: span.name for span in observed.spans()}
    assert {span.name: span.parent and names[span.parent.span_id] for span in observed.spans()} == {
        "checkout": None,
        "submit order": "checkout",
        "cycle order": "submit order",
        "step charge": "cycle order",
        "query": "step charge",
        "drain": None,
    }
    query()
    assert len(observed.spans("query")) == 2


async def test_providers_that_are_named_like_the_apis_placeholders_and_have_no_hash_are_used(observed, monkeypatch):
    """logfire's are both."""
    tracers = dataclasses.make_dataclass("ProxyTracerProvider", ["get_tracer"])(observed.tracers.get_tracer)
    meters = dataclasses.make_dataclass("ProxyMeterProvider", ["get_meter"])(observed.meters.get_meter)
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", tracers)
    monkeypatch.setattr(metrics._internal, "_METER_PROVIDER", meters)
    async with make_host("sqlite://", order) as host:
        await reaches(await host.submit(order), "Suspended")
    assert len(observed.spans("step charge")) == 1
    assert observed.read("step.duration", "step") == {"charge": 1}


async def test_a_clients_trace_is_stored_and_a_replayed_step_makes_no_span(observed, database_url):
    async with make_host(database_url, order) as host, Client(database_url) as client:
        handle = await client.submit(order)
        await reaches(handle, "Suspended")
        advance("1d", host)
        await handle.result()
    assert observed.outcomes("cycle") == ["Suspended", "Finished"]
    assert observed.traces("step") == observed.traces("submit") == observed.traces("cycle")[1:]


@pytest.mark.parametrize(
    ("traceparent", "spans"), [("nonsense", 1), (f"00-{'0' * 32}-{'0' * 16}-01", 1), (f"00-{TRACE}-{'1' * 16}-00", 0)]
)
async def test_a_bad_traceparent_is_ignored_and_an_unsampled_one_is_obeyed(observed, traceparent, spans):
    async with TestHost([order]) as host, http(host) as client:
        accepted = await client.post("/orders", headers={"traceparent": traceparent, "tracestate": b"\xff=,"})
        await host.handle(accepted.json()["id"]).result()
    assert (len(observed.spans("step")), len(observed.spans("cycle"))) == (spans, 2 * spans)


@pytest.mark.parametrize("delivery", ["occurrence", "permanent"])
async def test_each_firing_of_a_schedule_is_one_trace(observed, delivery):
    @workflow(on=[Cron("@daily", delivery=delivery)])
    async def nightly(ctx: Context) -> None:
        await ctx.sleep("rest", "1h")

    async with TestHost([nightly], now=datetime(2030, 1, 1, 12, tzinfo=UTC)) as host:
        await host.advance("2d")
    first, first_woken, second, second_woken = observed.traces("cycle")
    assert first == first_woken != second == second_woken


async def test_failures_are_errors_and_every_outcome_is_counted(observed):
    @workflow
    async def failing(ctx: Context) -> None:
        await ctx.step("divide", lambda: 1 / 0, retry=Retry(2))

    async with TestHost([failing, order]) as host:
        await host.submit(failing)
        cancelled, _ = await host.submit(order), await host.submit(order)
        await host.settle()
        await cancelled.cancel()
        await host.advance("1d")
    attempts = observed.spans("step divide")
    assert [span.attributes["quiesce.attempt"] for span in attempts] == [1, 2]
    assert {span.status.description for span in attempts} == {"ZeroDivisionError: division by zero"}
    assert [span.status.is_ok for span in observed.spans("cycle failing")] == [True, False]
    ended = observed.read("instances.ended", "workflow", "outcome")
    assert ended == {"failing/Faulted": 1, "order/Cancelled": 1, "order/Finished": 1}
    assert observed.read("step.duration", "step", "outcome") == {"divide/Failed": 2, "charge/Succeeded": 2}
    assert observed.read("cycle.duration", "workflow", "outcome")["order/Suspended"] == 2


async def test_gauges_follow_the_node_and_a_drain_ends_the_spans_of_a_stubborn_step(observed, database_url):
    began, release = asyncio.Event(), asyncio.Event()

    async def stubborn() -> None:
        began.set()
        try:
            await release.wait()
        finally:
            await release.wait()

    @workflow
    async def slow(ctx: Context) -> None:
        await ctx.step("hold", stubborn)

    async with make_host(database_url, slow, order, max_cycles=1, cancel_grace=0.01) as host:
        await host.submit(slow)
        await began.wait()
        await host.submit(slow)
        await host.submit("slow")
        await host.submit(slow, delay="1d")
        host._clock.offset += 5_000_000
        assert observed.read("cycles.active", "scope") == {"default": 1}
        assert observed.read("queue.depth", "workflow") == {"slow": 2, "order": 0}
        assert observed.read("queue.age", "workflow")["slow"] > 4
        await eventually(lambda: observed.read("event_loop.lag"))
        await host.drain(force=True)
        assert observed.outcomes("step") == observed.outcomes("cycle") == ["Interrupted"]
        assert observed.read("interruptions", "reason") == {"OperatorForce": 1}
        assert observed.read("drain.duration", "trigger", "outcome") == {"OperatorForce/Forced": 1}
        assert observed.read("node.accepting") == {"": 0}
        release.set()
    assert observed.read("cycles.active") == {}


async def test_two_hosts_share_the_gauges_and_sources_show_their_state(observed):
    async with TestHost([order], scope="acme") as acme, TestHost([order], scope="globex"):
        await acme.pause()
        states = {key for key, value in observed.read("source.state", "source", "scope", "state").items() if value}
    assert {key for key in states if key.startswith("http")} == {
        "http.trigger/acme/Paused",
        "http.trigger/globex/Running",
    }


async def test_no_label_holds_an_instance_id_or_grows_without_bound(observed):
    @workflow
    async def paging(ctx: Context) -> None:
        for name in (f"load-{ctx.instance_id}", "page-1", "page-22", "s3-put", f"key-{ctx.idempotency_key('k')}"):
            await ctx.step(name, asyncio.sleep, 0)

    @workflow
    async def wordy(ctx: Context) -> None:
        await asyncio.gather(*(ctx.step("x" * length, asyncio.sleep, 0) for length in range(1, 121)))

    async with TestHost([paging, wordy]) as host:
        handles = [await host.submit(paging, id="zed"), await host.submit(paging), await host.submit(wordy)]
        await host.settle()
        labels = " ".join(str(dict(point.attributes)) for _, point in observed.points())
    assert not any(handle.id in labels for handle in handles)
    steps = observed.read("step.duration", "workflow", "step")
    assert {key: count for key, count in steps.items() if "x" not in key} == {
        "paging/load-*": 2,
        "paging/page-*": 4,
        "paging/s3-put": 2,
        "paging/key-*": 2,
        "wordy/*": 20,
    }


@pytest.mark.parametrize("hook", ["on_start", "on_end", "force_flush"])
async def test_a_span_processor_that_raises_harms_no_workflow(observed, hook):
    @workflow
    async def plain(ctx: Context) -> int:
        return await ctx.step("one", lambda: 1)

    observed.tracers.add_span_processor(type("Broken", (SpanProcessor,), {hook: lambda *_, **__: 1 / 0})())
    async with TestHost([plain]) as host:
        assert await (await host.submit(plain)).result() == 1


async def test_a_flush_that_hangs_is_left_behind(observed):
    flushing, release = threading.Event(), threading.Event()

    class Hanging(SpanProcessor):
        def force_flush(self, timeout_millis=0):
            flushing.set()
            return release.wait()

    observed.tracers.add_span_processor(Hanging())
    async with TestHost([order], shutdown_timeout="1h"):
        pass
    await eventually(flushing.is_set)
    release.set()


def test_the_variables_can_turn_it_off(observed, monkeypatch):
    monkeypatch.setenv("OTEL_SDK_DISABLED", "TRUE")
    assert type(make_telemetry(for_node=True)) is HostTelemetry


def test_none_overrides_an_endpoint(monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{unused_port()}")
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "none")
    monkeypatch.setenv("OTEL_METRICS_EXPORTER", "None")
    assert type(make_telemetry(for_node=True)) is HostTelemetry


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"TRACES_EXPORTER": "otpl"}, "OTEL_TRACES_EXPORTER names 'otpl'.*did you mean otlp"),
        ({"TRACES_EXPORTER": "otlp", "EXPORTER_OTLP_PROTOCOL": "udp"}, "OTEL_EXPORTER_OTLP_PROTOCOL must be"),
        ({"METRICS_EXPORTER": "prometheus", "EXPORTER_PROMETHEUS_PORT": "99999"}, "PORT must be a number"),
        ({"TRACES_EXPORTER": "console", "BSP_MAX_QUEUE_SIZE": "-1"}, "cannot be used.*max_queue_size"),
    ],
)
async def test_a_bad_variable_stops_the_start_and_is_named(variables, message, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(f"OTEL_{name}", value)
    with pytest.raises(StartupError, match=message):
        await make_host("sqlite://", order).__aenter__()


@pytest.mark.parametrize(("variable", "extra"), [("TRACES", "otlp"), ("METRICS", "otlp"), ("METRICS", "prometheus")])
async def test_a_missing_extra_is_named_with_its_command(variable, extra, monkeypatch):
    monkeypatch.setattr(providers, "entry_points", lambda group: importlib.metadata.EntryPoints())
    monkeypatch.setenv(f"OTEL_{variable}_EXPORTER", extra)
    with pytest.raises(StartupError, match=rf"pip install 'quiesce\[{extra}\]'"):
        await make_host("sqlite://", order).__aenter__()


async def test_a_steps_outcome_is_the_one_that_is_recorded(observed):
    postponed = ExceptionGroup("both", [RetryAfter(0), RetryAfter(0)])
    errors = [postponed, GeneratorExit(), asyncio.CancelledError()]

    async def call():
        if errors:
            raise errors.pop(0)

    @workflow
    async def flow(ctx: Context) -> None:
        await ctx.step("call", call, retry=Retry(attempts=3, delay=0, on=BaseException))

    async with make_host("sqlite://", flow) as host:
        await (await host.submit(flow)).result()
    assert observed.outcomes("step") == ["Retrying", "Failed", "Failed", "Succeeded"]


async def test_the_steps_of_a_kept_workflow_belong_to_the_span_of_their_own_cycle(observed):
    calls = []

    @workflow
    async def long(ctx):
        calls.append(None)
        await ctx.step("large", lambda: "x" * MIN_SIZE)
        for name in ("first", "second"):
            await ctx.wait(name)
            await ctx.step(f"after-{name}", query)

    async with make_host("sqlite://", long) as host:
        handle = await host.submit(long)
        for name in ("first", "second"):
            await reaches(handle, "Suspended")
            await handle.signal(name)
        await handle.result()
    assert (observed.outcomes("cycle"), len(calls)) == (["Suspended", "Suspended", "Finished"], 1)
    assert [it.parent.span_id for it in observed.spans("step")] == [
        it.context.span_id for it in observed.spans("cycle")
    ]
