"""How a cycle ends. Each ending is a value, which `end_cycle` writes.

A plain finish may not come here. Whatever gives a `Finish` more to do must be ruled out in `plain_finishes.py`.
"""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from quiesce.model.durations import to_datetime
from quiesce.model.failures import Failure
from quiesce.model.statuses import Event, Hold, Interruption, Status
from quiesce.model.views import InterruptionPayload
from quiesce.storage.backends.database import Hint
from quiesce.storage.instances import lifecycle, mismatches
from quiesce.storage.instances.mismatches import Mismatch, Rejection
from quiesce.storage.records import steps, stops
from quiesce.storage.records.bookmarks import Bookmark, encode_bookmarks, wake_time
from quiesce.storage.records.steps import PendingVariables
from quiesce.storage.schema.instance import UNBOUND, Fence, Fenced, Instance
from quiesce.storage.transaction.batch import Batch


@dataclass(frozen=True, slots=True)
class Finish:
    """The workflow returned. `result` is JSON."""

    result: str


@dataclass(frozen=True, slots=True)
class Fault:
    """The workflow failed and has no attempts left."""

    failure: Failure
    compensate: bool = False
    """False when the cycle has seen that there is nothing to undo. Otherwise the records decide."""
    unbind: bool = False
    """Its input does not fit this version, so a retry takes the version that is then the latest."""


@dataclass(frozen=True, slots=True)
class TryAgain:
    """An error outside any step, with attempts left."""

    failure: Failure
    delay: int
    costs_attempt: bool


@dataclass(frozen=True, slots=True)
class Suspend:
    """Every branch of the workflow is waiting."""

    bookmarks: Sequence[Bookmark]
    nudges: int | None
    """The instance's count of nudges when the waits were last checked, or None if only timers are pending."""


@dataclass(frozen=True, slots=True)
class Restart:
    """The workflow called `ctx.restart`. `input` is JSON."""

    input: str


@dataclass(frozen=True, slots=True)
class Compensated:
    """Every compensation has an outcome."""


@dataclass(frozen=True, slots=True)
class Release:
    """The cycle stopped at a step boundary or before it began. The instance becomes Pending."""

    reason: str


@dataclass(frozen=True, slots=True)
class Interrupt:
    """The cycle was cut short, as by a drain. `duration` is how long it had run, in seconds."""

    reason: Interruption
    step: str | None
    duration: float


@dataclass(frozen=True, slots=True)
class RejectSignals:
    """A signal's InvalidValue left the workflow. The signals are set aside, and their waits go on."""

    rejections: Sequence[Rejection]


Ending: TypeAlias = (
    Finish | Fault | TryAgain | Suspend | Restart | Compensated | Release | Interrupt | Mismatch | RejectSignals
)


def end_cycle(batch: Batch, fence: Fence, ending: Ending, pending: PendingVariables | None) -> bool:
    """Store the cycle's ending together with its pending variables, and return whether the cycle has ended.

    A suspension is refused, and the instance stays Executing, if something has arrived since its waits were checked.
    """
    instance = batch.owned(fence)
    steps.put_variables(batch, instance, pending)
    if isinstance(ending, Suspend) and ending.nudges not in (None, instance.nudges):
        return False
    if not isinstance(ending, Release | Interrupt):
        instance.crashes = 0
    _apply(batch, instance, fence.node, ending)
    lifecycle.honour_pause(batch, instance)
    batch.vacated.append(fence)
    return True


def _apply(batch: Batch, instance: Instance, node: str, ending: Ending) -> None:
    match ending:
        case Finish():
            lifecycle.conclude(batch, instance, Status.FINISHED, result=ending.result)
        case Fault(compensate=True):
            lifecycle.compensate_and_conclude(batch, instance, Status.FAULTED, ending.failure)
        case Fault():
            if ending.unbind:
                instance.version = UNBOUND
            lifecycle.conclude(batch, instance, Status.FAULTED, failure=ending.failure)
        case Compensated():
            lifecycle.conclude(batch, instance, Status(str(instance.ending)))
        case TryAgain():
            instance.failures += ending.costs_attempt
            cause = {"errorType": ending.failure.type, "message": ending.failure.message}
            _suspend(batch, instance, [Bookmark(instance.workflow, "retry", until=batch.now + ending.delay)], cause)
        case Suspend():
            _suspend(batch, instance, ending.bookmarks, {})
        case Restart():
            steps.begin_epoch(batch, instance)
            instance.position = batch.positions.next()
            batch.change(instance, input=ending.input)
            batch.move(instance, Status.PENDING, Event.RESTARTED, epoch=instance.epoch)
        case Release():
            batch.move(instance, Status.PENDING, Event.RELEASED, reason=ending.reason)
        case Interrupt():
            _interrupt(batch, instance, ending)
        case Mismatch():
            mismatches.hold(batch, instance, node, ending)
        case RejectSignals():
            for rejection in ending.rejections:
                mismatches.set_aside(batch, instance, node, rejection)


def _suspend(batch: Batch, instance: Instance, bookmarks: Sequence[Bookmark], payload: dict[str, Any]) -> None:
    instance.wake_at = wake_time(instance, bookmarks, batch.now)
    if instance.wake_at is not None:
        batch.hints.add(Hint.TIMER)
    instance.waiting_for = encode_bookmarks(bookmarks)
    for bookmark in bookmarks:
        if bookmark.has_rejected_signals:
            mismatches.offer_signals(batch, instance, bookmark.name)
    names = [bookmark.name for bookmark in bookmarks[:20]]
    batch.move(instance, Status.SUSPENDED, Event.SUSPENDED, waitingFor=names, **payload)


def _interrupt(batch: Batch, instance: Instance, ending: Interrupt) -> None:
    payload = InterruptionPayload(
        interrupted_at=to_datetime(batch.now),
        reason=ending.reason,
        generation_id=instance.node or "",
        last_activity_id=ending.step,
        last_activity_node_id=ending.step and f"{instance.workflow}/{ending.step}",
        ingress_source_name=instance.source,
        burst_duration=round(ending.duration, 6),
    )
    stops.note(batch, instance)
    instance.interruptions += 1
    instance.held_by = None if instance.auto_resume else Hold.OPERATOR
    batch.move(instance, Status.INTERRUPTED, Event.INTERRUPTED, **payload.model_dump(mode="json"))


def end_cycles(batch: Batch, endings: Sequence[tuple[Fence, Ending, PendingVariables | None]]) -> list[Fence]:
    """End several cycles, and return their fences. A cycle that has lost its instance is left out."""
    ended = []
    for fence, ending, pending in endings:
        with contextlib.suppress(Fenced):
            end_cycle(batch, fence, ending, pending)
            ended.append(fence)
    return ended
