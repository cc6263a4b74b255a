"""Turns what the engine reports into spans and metrics."""

import asyncio
import contextlib
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.metrics import Histogram, MeterProvider, NoOpMeterProvider
from opentelemetry.trace import NoOpTracerProvider, Span, SpanKind, TracerProvider

from quiesce.host.telemetry import providers, spans
from quiesce.host.telemetry.base import HostTelemetry
from quiesce.host.telemetry.instruments import OUTCOME, SCOPE, STEP, WORKFLOW, instruments_of
from quiesce.model.durations import to_micros
from quiesce.model.failures import Failure
from quiesce.model.policies import is_postponement
from quiesce.model.statuses import DrainResult, Interruption
from quiesce.model.views import DrainOutcome
from quiesce.runtime.execution.steps.attempts import AttemptFailed, StepDeferred
from quiesce.runtime.node.node import Node
from quiesce.runtime.telemetry import ReportedCycle
from quiesce.storage.admission.submissions import Submission
from quiesce.storage.instances import cycles
from quiesce.storage.instances.mismatches import Mismatch
from quiesce.storage.schema.instance import Outcome

_INSTANCE = "quiesce.instance.id"
_NODE = "quiesce.node.id"
_LAG_INTERVAL = 0.25
_NO_METERS = NoOpMeterProvider()
_OUTCOMES: dict[type, str] = {
    cycles.Finish: "Finished",
    cycles.Fault: "Faulted",
    cycles.TryAgain: "Retrying",
    cycles.Suspend: "Suspended",
    cycles.Restart: "Restarted",
    cycles.Compensated: "Compensated",
    cycles.Release: "Released",
    cycles.Interrupt: "Interrupted",
    cycles.RejectSignals: "SignalRejected",
    Mismatch: "Held",
}


class _Running(NamedTuple):
    """A cycle, or an attempt of one of its steps."""

    cycle: ReportedCycle
    span: Span
    durations: Histogram
    labels: dict[str, str]
    began: float


class Reporter(HostTelemetry):
    wraps_cycles = True

    def __init__(self, tracers: TracerProvider | None, meters: MeterProvider | None) -> None:
        self._tracers = tracers
        self._meters = meters
        self._spans = spans.Spans(tracers or NoOpTracerProvider())
        self._metrics = instruments_of(meters or _NO_METERS)
        self._node: Node | None = None
        self._scope: dict[str, str] = {}
        self._running: dict[object, _Running] = {}

    @contextlib.contextmanager
    def serving(self, node: Node) -> Iterator[None]:
        self._node = node
        self._scope = {SCOPE: node.store.scope}
        self._metrics.nodes[node.id] = node
        try:
            yield
        finally:
            del self._metrics.nodes[node.id]

    def ended(self, outcomes: Sequence[Outcome]) -> None:
        for outcome in outcomes:
            self._metrics.ended.add(1, self._scope | {WORKFLOW: outcome.workflow, OUTCOME: str(outcome.status)})

    def request(self, headers: Iterable[tuple[bytes, bytes]]) -> contextlib.AbstractContextManager[object]:
        return self._spans.continuing(headers)

    @contextlib.contextmanager
    def submitting(self, submission: Submission) -> Iterator[None]:
        attributes = self._scope | {WORKFLOW: submission.workflow, _INSTANCE: submission.id}
        if submission.source is not None:
            attributes["quiesce.source"] = submission.source
        span = self._spans.start(f"submit {submission.workflow}", attributes, kind=SpanKind.PRODUCER)
        submission.trace = spans.stored_form(span)
        try:
            yield
        except BaseException as error:
            spans.end(span, "Failed", Failure.of(error))
            raise
        spans.end(span, "Stored")

    def current_trace(self) -> str | None:
        return spans.stored_form(trace.get_current_span())

    @contextlib.contextmanager
    def cycle(self, cycle: ReportedCycle) -> Iterator[None]:
        instance = cycle.instance
        labels = self._scope | {WORKFLOW: instance.workflow}
        numbers = {"quiesce.workflow.version": instance.version, "quiesce.execution": cycle.fence.execution}
        assert self._node is not None
        span = self._spans.start_cycle(
            cycle, self._node.store, {**labels, **numbers, _INSTANCE: instance.id, _NODE: cycle.fence.node}
        )
        self._running[cycle] = _Running(cycle, span, self._metrics.cycles, labels, time.monotonic())
        try:
            with spans.current(span):
                yield
        finally:
            self._end_cycle(cycle)

    def _end_cycle(self, cycle: ReportedCycle) -> None:
        ending = cycle.ending
        failure = ending.failure if isinstance(ending, cycles.Fault | cycles.TryAgain) else None
        self._end(cycle, _OUTCOMES.get(type(ending)) or self._outcome_without_ending(cycle), failure)

    def _outcome_without_ending(self, cycle: ReportedCycle) -> str:
        """Interrupted if a drain cut the cycle off. Otherwise it was cancelled, or another node has its instance."""
        drain = self._node and self._node.drain.progress
        return "Interrupted" if drain and cycle in drain.cut_off else "Abandoned"

    @contextlib.contextmanager
    def step(self, cycle: ReportedCycle, name: str, attempt: int) -> Iterator[None]:
        instance, key = cycle.instance, object()
        labels = self._scope | {WORKFLOW: instance.workflow, STEP: self._metrics.step_label(instance, name)}
        details = {STEP: name, _INSTANCE: instance.id, _NODE: cycle.fence.node}
        span = self._spans.start(f"step {name}", {**labels, **details, "quiesce.attempt": attempt})
        self._running[key] = _Running(cycle, span, self._metrics.steps, labels, time.monotonic())
        outcome, failure = "Succeeded", None
        try:
            with spans.current(span):
                yield
        except (asyncio.CancelledError, GeneratorExit, StepDeferred):
            outcome = "Interrupted" if cycle.asked_to_stop() else "Abandoned"
            raise
        except AttemptFailed as failed:
            if is_postponement(failed.error):
                outcome = "Retrying"
            else:
                outcome, failure = "Failed", Failure.of(failed.error)
            raise
        except BaseException as error:
            outcome, failure = "Failed", Failure.of(error)
            raise
        finally:
            # Once the cycle is closed, the outcome is never recorded, whatever it was.
            if cycle.closed:
                outcome, failure = self._outcome_without_ending(cycle), None
            self._end(key, outcome, failure)

    def _end(self, key: object, outcome: str, failure: Failure | None = None) -> None:
        """End a span and record its duration, once. The event loop and the drain's thread may both ask."""
        running = self._running.pop(key, None)
        if running is not None:
            running.durations.record(time.monotonic() - running.began, running.labels | {OUTCOME: outcome})
            spans.end(running.span, outcome, failure)

    def drained(self, outcome: DrainOutcome) -> None:
        # A step that blocks the loop or swallows its cancellation would otherwise never end its spans.
        for key, running in reversed(list(self._running.items())):
            if key is running.cycle:
                self._end_cycle(running.cycle)
            else:
                self._end(key, self._outcome_without_ending(running.cycle))
        result = str(outcome.overall_result)
        labels = self._scope | {"quiesce.trigger": str(outcome.trigger)}
        self._metrics.drains.record(
            (outcome.completed_at - outcome.started_at).total_seconds(), labels | {OUTCOME: result}
        )
        cut_off = outcome.execution_cycles_force_cancelled_count
        handed_over = outcome.execution_cycles_handed_over_count
        for count, reason in ((cut_off, _reason(outcome)), (handed_over, Interruption.HANDOVER)):
            if count:
                self._metrics.interruptions.add(count, self._scope | {"quiesce.reason": reason.value})
        counts = {"quiesce.cycles.force_cancelled": cut_off, "quiesce.cycles.handed_over": handed_over}
        attributes: spans.Attributes = {**labels, **counts, _NODE: self._node.id if self._node else ""}
        span = self._spans.start("drain", attributes, Context(), start_time=to_micros(outcome.started_at) * 1000)
        lost = outcome.persistence_failures
        failure = Failure("PersistenceFailure", lost[0].error) if lost else None
        spans.end(span, result, failure, to_micros(outcome.completed_at) * 1000)

    async def watch_event_loop(self) -> None:
        while self._meters is not None:
            due = time.monotonic() + _LAG_INTERVAL
            await asyncio.sleep(_LAG_INTERVAL)
            self._metrics.lag.record(max(time.monotonic() - due, 0), self._scope)

    def flush(self, timeout: float) -> None:
        providers.flush([self._tracers, self._meters], timeout)


def _reason(outcome: DrainOutcome) -> Interruption:
    if outcome.persistence_failures:
        return Interruption.PERSISTENCE_FAILURE
    return Interruption.FORCE if outcome.overall_result is DrainResult.FORCED else Interruption.DEADLINE
