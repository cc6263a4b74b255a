"""What an operator does to one instance: cancel, retry, pause, resume and start.

A repair of one instance returns True if it may have left a change for the members of a job: see `job_pauses`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import select

from quiesce.model.errors import Conflict, InstanceEnded, NotFound
from quiesce.model.skips import Skip
from quiesce.model.statuses import TERMINAL, Audit, Event, Hold, Status
from quiesce.storage.admission import debounces
from quiesce.storage.backends.statements import Statement, param
from quiesce.storage.instances import lifecycle, mismatches, retries
from quiesce.storage.records import job_changes, recent_audit
from quiesce.storage.schema.instance import Instance, JobPause
from quiesce.storage.schema.tables import instances
from quiesce.storage.transaction.batch import Batch
from quiesce.storage.transaction.reader import Reader

_i = instances.c
_ANY_CHILD = Statement(select(_i.key).where(_i.parent == param("key")).limit(1))
_IS_TIED = Statement(select(_i.key).where(_i.key == param("key"), _i.parent.is_not(None) | _i.order_key.is_not(None)))


@dataclass(frozen=True, slots=True)
class Request:
    """Who asks for a repair and why, with the option of a cancel (`force`), a retry (`from_step`) or a pause."""

    by: str
    reason: str | None = None
    force: bool = False
    from_step: str | None = None
    children: bool = False


class Repaired(NamedTuple):
    """The ids of the instances that a bulk repair changed, and by id why it skipped the others."""

    ids: list[str]
    skipped: dict[str, Skip]


def _repair_each(instances: list[Instance], repair: Callable[[Instance], Skip | None]) -> Repaired:
    outcomes = {instance.id: repair(instance) for instance in instances}
    return Repaired([id for id, skip in outcomes.items() if not skip], {id: it for id, it in outcomes.items() if it})


def reaches_others(reader: Reader, key: str) -> bool:
    """Whether a repair may lock further instances. It must then be an exclusive write, or it could deadlock."""
    return any(reader.gather((_ANY_CHILD, {"key": key}), (_IS_TIED, {"key": key})))


def cancel(batch: Batch, key: str, request: Request) -> None:
    instance = batch.get(key)
    if lifecycle.cancel(batch, instance, request.force):
        batch.audit(Audit.INSTANCE_CANCEL, request.by, id=instance.id, reason=request.reason, force=request.force)


def cancel_all(batch: Batch, keys: Sequence[str], request: Request) -> Repaired:
    def cancel_one(instance: Instance) -> Skip | None:
        if lifecycle.cancel(batch, instance, request.force):
            return None
        if instance.status in TERMINAL:
            return Skip.ENDED
        return Skip.IDLE if lifecycle.is_between_firings(instance) else Skip.COMPENSATING

    repaired = _repair_each(batch.lock(keys), cancel_one)
    if repaired.ids:
        batch.audit(Audit.INSTANCE_CANCEL, request.by, ids=repaired.ids, reason=request.reason, force=request.force)
    return repaired


def retry(batch: Batch, key: str, request: Request) -> None:
    instance = batch.get(key)
    retries.retry(batch, instance, request.from_step)
    batch.audit(Audit.INSTANCE_RETRY, request.by, id=instance.id, reason=request.reason, fromStep=request.from_step)


def retry_all(batch: Batch, keys: Sequence[str], request: Request) -> Repaired:
    def retry_one(instance: Instance) -> Skip | None:
        try:
            retries.retry(batch, instance, request.from_step)
        except (Conflict, NotFound) as refusal:
            return Skip(refusal.code)
        return None

    repaired = _repair_each(batch.lock(keys), retry_one)
    if repaired.ids:
        batch.audit(
            Audit.INSTANCE_RETRY, request.by, ids=repaired.ids, reason=request.reason, fromStep=request.from_step
        )
    return repaired


def pause(batch: Batch, key: str, request: Request) -> None:
    """Pause the instance, or ask its running cycle to stop so that it is paused then."""
    instance = batch.get(key)
    if instance.status in TERMINAL:
        raise InstanceEnded(f"the instance {instance.id!r} is {instance.status}, so it cannot be paused")
    if _pause(batch, instance, request.children):
        batch.audit(Audit.INSTANCE_PAUSE, request.by, id=instance.id, reason=request.reason, children=request.children)
    else:
        recent_audit.add_pause_reason(batch, Audit.INSTANCE_PAUSE, instance.id, request.by, request.reason)


def pause_all(batch: Batch, keys: Sequence[str], request: Request) -> Repaired:
    """Pause instances that have not ended."""
    repaired = _repair_each(
        batch.lock(keys), lambda it: None if _pause(batch, it, request.children) else Skip.ALREADY_PAUSED
    )
    if repaired.ids:
        batch.audit(
            Audit.INSTANCE_PAUSE, request.by, ids=repaired.ids, reason=request.reason, children=request.children
        )
    return repaired


def _pause(batch: Batch, instance: Instance, children: bool) -> bool:
    was_paused, old = lifecycle.is_paused(instance), instance.job_pause
    if children or old == JobPause.ROOT:
        instance.job_pause = JobPause.ROOT
    else:
        instance.job_pause = JobPause.MEMBER_AND_OWN if was_paused and old else None
    if children and instance.executions:
        job_changes.note(batch, instance.key)  # Also in a repeat, which pauses the members that were resumed singly.
    if was_paused and instance.job_pause == old:
        return False
    batch.change(instance)
    if not was_paused:
        lifecycle.request_pause(batch, instance)
    return True


def resume(batch: Batch, key: str, request: Request) -> None:
    """Resume an instance that is Paused, Interrupted or held by code, or withdraw a pause that is not yet obeyed.

    Signals that its open waits have set aside are tried again. The descendants that a job's pause holds follow it.
    """
    instance = batch.get(key)
    # The root of a job can end before it hears of the pause, and leave its members paused.
    if instance.status in TERMINAL and instance.job_pause != JobPause.ROOT:
        raise InstanceEnded(f"the instance {instance.id!r} is {instance.status}, so it cannot be resumed")
    if _resume(batch, instance):
        batch.audit(Audit.INSTANCE_RESUME, request.by, id=instance.id, reason=request.reason)


def resume_all(batch: Batch, keys: Sequence[str], request: Request) -> Repaired:
    """Resume instances that have not ended."""
    repaired = _repair_each(batch.lock(keys), lambda it: None if _resume(batch, it) else Skip.NOT_PAUSED)
    if repaired.ids:
        batch.audit(Audit.INSTANCE_RESUME, request.by, ids=repaired.ids, reason=request.reason)
    return repaired


def _resume(batch: Batch, instance: Instance) -> bool:
    was_in_job_pause = instance.job_pause is not None
    if was_in_job_pause:
        lifecycle.end_job_pause(batch, instance)
    if instance.status in TERMINAL:
        return True
    has_rejected_signals = mismatches.forget_signal_tries(batch, instance)
    if instance.pausing:
        lifecycle.withdraw_pause(batch, instance)
    elif instance.status in (Status.PAUSED, Status.INTERRUPTED) or instance.held_by == Hold.CODE:
        if instance.held_by in (Hold.OPERATOR, Hold.CODE):
            instance.held_by = None
        batch.move(instance, Status.IDLE if lifecycle.is_between_firings(instance) else Status.PENDING, Event.RESUMED)
    elif has_rejected_signals and instance.status == Status.SUSPENDED:
        lifecycle.wake(batch, instance, "rejected signal")
    else:
        return has_rejected_signals or was_in_job_pause
    return True


def start_now(batch: Batch, key: str, request: Request) -> None:
    """End the delay or the debounce that the instance was submitted with. One that is Paused stays so."""
    instance = batch.get(key)
    if instance.held_by != Hold.DELAY:
        return
    if instance.submission_key is None:
        instance.held_by = instance.wake_at = None
    elif not debounces.end(batch, instance):
        return
    instance.position = batch.positions.next()
    batch.log(instance, Event.DELAY_ENDED)
    batch.audit(Audit.INSTANCE_START, request.by, id=instance.id, reason=request.reason)
