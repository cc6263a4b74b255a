"""Merges an instance's steps and log entries into one timeline, grouped by cycle."""

from dataclasses import dataclass, field
from typing import Literal

from quiesce.admin.dashboard.formats import duration, short_id, words
from quiesce.admin.dashboard.instance import step_rows
from quiesce.model.durations import Micros
from quiesce.model.statuses import Event, Interruption, Kind
from quiesce.model.views import InstanceSummary
from quiesce.storage.inspection.history import History, Logged, Step

Tone = Literal["plain", "good", "warn", "bad"]

_CAUSES: dict[str, str] = {
    Interruption.DEADLINE: "The drain's deadline passed while it ran.",
    Interruption.FORCE: "An operator forced its node to drain.",
    Interruption.HANDOVER: "Its node was draining, and handed it over between two steps.",
    Interruption.PERSISTENCE_FAILURE: "Its state could not be stored during a drain.",
}
_TONES: dict[str, Tone] = {
    **dict.fromkeys((Event.FINISHED, Event.FIRING_FINISHED), "good"),
    **dict.fromkeys((Event.INTERRUPTED, Event.ORPHANED, Event.SIGNAL_REJECTED), "warn"),
    **dict.fromkeys((Event.FAULTED, Event.FIRING_FAILED, Event.STEP_FAILED, Event.CODE_MISMATCH), "bad"),
}
_DURING_A_CYCLE = (Event.STEP_FAILED, Event.SIGNAL_RECEIVED, Event.FIRED)
_WAKERS = {
    "timer": "its timer",
    "signal": "a signal",
    "children": "its children",
    "rejected signal": "a signal that was set aside",
}
_THINNEST_BAR = 1.5


@dataclass(frozen=True)
class Note:
    at: Micros
    tone: Tone
    title: str
    detail: str
    code: str | None = None
    instance: str | None = None
    """The id of another instance, with which the detail ends."""


@dataclass(frozen=True)
class Span:
    step: Step
    x: float
    width: float
    """Its place in the cycle's time, in percent."""
    status: str
    result: str | None
    has_children: bool
    child: str | None


@dataclass
class Cycle:
    """One cycle's rows. Number 0 holds what happened before the first cycle."""

    number: int
    node: str | None = None
    started_at: Micros | None = None
    rows: list[Note | Span] = field(default_factory=list)

    @property
    def steps(self) -> list[Step]:
        """Those that a retry or a fork can begin from."""
        steps = (row.step for row in self.rows if isinstance(row, Span))
        return [step for step in steps if step.kind != Kind.COMPENSATION and not step.is_forgotten]


def by_cycle(history: History, instance: InstanceSummary) -> list[Cycle]:
    logs: dict[int, list[Logged]] = {}
    steps: dict[int, list[Step]] = {}
    for entry in history.log:
        logs.setdefault(entry.execution, []).append(entry)
    for step in history.steps:
        steps.setdefault(step.execution, []).append(step)
    numbers = sorted(logs.keys() | steps)
    return [_cycle(number, logs.get(number, []), steps.get(number, []), instance) for number in numbers]


def _cycle(number: int, log: list[Logged], steps: list[Step], instance: InstanceSummary) -> Cycle:
    cycle = Cycle(number)
    if log and log[0].event == Event.STARTED:
        started, *log = log
        cycle.node = started.payload.get("node")
        cycle.started_at = started.at
    closed_at = next((entry.at for entry in log if entry.event not in _DURING_A_CYCLE), 0)
    start = cycle.started_at or min((step.started_at for step in steps), default=0)
    length = max([closed_at, start + 1, *(step.at for step in steps)]) - start
    spans = [_span(step, start, length, instance) for step in reversed(steps)]
    for entry in log:
        # A step stored in the commit that ends its cycle has a later time than the ending.
        while spans and (spans[-1].step.at < entry.at or entry.event not in _DURING_A_CYCLE):
            cycle.rows.append(spans.pop())
        cycle.rows.append(_note(entry))
    cycle.rows += reversed(spans)
    return cycle


def _span(step: Step, start: Micros, length: int, instance: InstanceSummary) -> Span:
    began = max(step.started_at, start)
    width = max(100 * (step.at - began) / length, _THINNEST_BAR)
    x = min(100 * (began - start) / length, 100 - width)
    status, result = step_rows.status_of(step, instance), step_rows.result_of(step)
    return Span(
        step, round(x, 2), round(width, 2), status, result, step_rows.has_children(step), step_rows.child_of(step)
    )


def _note(entry: Logged) -> Note:
    payload = entry.payload
    tone = _TONES.get(entry.event, "plain")
    title = words(entry.event.removeprefix("Workflow").removeprefix("Execution"))
    match entry.event:
        case Event.INTERRUPTED:
            step = payload.get("lastActivityId")
            if step:
                title += f" {'at' if payload['reason'] == Interruption.HANDOVER else 'in'} {step}"
            cause = _CAUSES.get(payload["reason"], "")
            detail = f"{cause} The cycle had run for {duration(payload['burstDuration'])}."
            return Note(entry.at, tone, title, detail, payload["reason"])
        case Event.ORPHANED:
            detail = f"The node {short_id(str(payload.get('node')))} died or lost its lease, with no drain."
        case Event.STEP_FAILED:
            title = f"Attempt {payload['attempt']} of {payload['step']} failed"
            detail = f"{payload['errorType']}: {payload['message']}"
        case Event.SIGNAL_RECEIVED:
            title = f"Signal {payload['name']} received"
            detail = "during a pause" if payload.get("buffered") else ""
        case Event.SUBMITTED:
            detail = f"through {payload['source']}" if payload.get("source") else ""
        case Event.FIRED:
            cause = "by an operator" if payload["manual"] else f"due at {payload['scheduledAt']}"
            detail = f"{payload['schedule']}, {cause}"
        case Event.WOKEN:
            detail = f"by {_WAKERS.get(payload['cause'], payload['cause'])}"
        case Event.FORKED:
            return Note(entry.at, tone, title, f"at {payload['fromStep']}, from", instance=payload["forkedFrom"])
        case Event.SIGNALS_PASSED_ON:
            return Note(entry.at, tone, title, f"{payload['total']:,} to", instance=payload["successor"])
        case Event.SIGNALS_TAKEN_OVER:
            return Note(entry.at, tone, title, f"{payload['total']:,} from", instance=payload["predecessor"])
        case Event.RETRIED:
            detail = f"from {payload['fromStep']}" if payload.get("fromStep") else ""
        case _ if "handlerId" in payload:
            detail = f"{payload['errorType']}: {payload['message']:.300}. Its handler is"
            return Note(entry.at, tone, title, detail, instance=payload["handlerId"])
        case _ if "errorType" in payload:
            detail = f"{payload['errorType']}: {payload.get('message', '')}"
        case _:
            detail = ", ".join(f"{words(name).lower()} {_listed(value)}" for name, value in payload.items() if value)
    return Note(entry.at, tone, title, detail)


def _listed(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)
