"""The changes of status that several operations share: waking, requeueing, and coming to an end."""

import functools

from sqlalchemy import delete, func, select, update

from quiesce.model.codec.plain import dumps, loads
from quiesce.model.failures import Failure
from quiesce.model.statuses import TERMINAL, Event, Hold, Kind, Status, StepStatus
from quiesce.storage.admission import follow_ups, limits
from quiesce.storage.backends.database import Hint
from quiesce.storage.backends.statements import Statement, among, param
from quiesce.storage.instances import fault_reports
from quiesce.storage.records import job_changes, joins, steps
from quiesce.storage.schema.instance import Fence, Instance, JobPause
from quiesce.storage.schema.tables import instances, log, signals
from quiesce.storage.schema.tables import steps as step_rows
from quiesce.storage.transaction.batch import Batch
from quiesce.storage.transaction.reader import Reader

_i = instances.c
_ENDINGS = {
    Status.FINISHED: Event.FINISHED,
    Status.FAULTED: Event.FAULTED,
    Status.CANCELLED: Event.CANCELLED,
    Status.UNREACHABLE: Event.UNREACHABLE,
}
ERROR = Statement(select(_i.error).where(_i.key == param("key")))
_ATTACHED_CHILDREN = Statement(
    select(_i.key).where(among(_i.parent, "keys"), _i.parent.is_not(None), _i.finished_at.is_(None), ~_i.detached)
)
_s = step_rows.c
_its_steps = _s.instance == param("key")
_DISARM_COMPENSATIONS = Statement(
    update(step_rows).where(_its_steps, _s.status == StepStatus.ARMED.value).values(status=StepStatus.SUCCEEDED.value)
)
# An at-most-once step that began must still be known to have begun.
_FORGET_UNSUCCESSFUL = Statement(
    delete(step_rows).where(_its_steps, _s.status.not_in([StepStatus.SUCCEEDED.value, StepStatus.STARTED.value]))
)
_MAX_UNREAD_NAMES = 100
UNREAD = Statement(
    select(signals.c.name, func.count())
    .where(signals.c.instance == param("key"), signals.c.consumed_at.is_(None), signals.c.announced_at.is_not(None))
    .group_by(signals.c.name)
    .order_by(signals.c.name)
)
_KINDS_OF_RECORD = Statement(
    select(_s.kind, _s.status, func.max(_s.execution)).where(_its_steps).group_by(_s.kind, _s.status)
)
_LAST_SUSPENSION = Statement(
    select(log.c.execution, log.c.payload)
    .where(log.c.instance == param("key"), log.c.event == Event.SUSPENDED.value)
    .order_by(log.c.number.desc())
    .limit(1)
)


def wake(batch: Batch, instance: Instance, cause: str, position: int | None = None) -> None:
    """Make a suspended instance claimable, at `position` or else behind all work that has been accepted."""
    if instance.fair_key is not None and cause == "throttle":
        instance.fair_arrival = None
        batch.woken_by_throttles.add(instance.key)
    elif instance.fair_key is not None and position == instance.position:
        instance.fair_arrival = position  # It keeps its position, so it needs no second turn under `fair_by`.
    instance.position = position or batch.positions.next()
    instance.wake_at = None
    batch.move(instance, Status.PENDING, Event.WOKEN, cause=cause)


def nudge(batch: Batch, instance: Instance) -> None:
    """Make a running cycle check its waits again, and stop it from suspending until it has."""
    instance.nudges += 1
    batch.change(instance)
    if instance.node is not None:
        batch.hints.add(Hint.CONTROL)


def requeue(batch: Batch, instance: Instance) -> None:
    """Make an interrupted instance Pending. It keeps its position, which puts it ahead of newer work."""
    batch.move(instance, Status.PENDING, Event.REQUEUED)


def is_paused(instance: Instance) -> bool:
    """Whether the instance is Paused, or will be when its cycle ends."""
    return instance.status == Status.PAUSED or bool(instance.pausing)


def request_pause(batch: Batch, instance: Instance) -> None:
    """Pause the instance, or ask its running cycle to stop so that it is paused then."""
    if instance.status == Status.EXECUTING:
        instance.pausing = True
        batch.change(instance)
        batch.hints.add(Hint.CONTROL)
    else:
        pause(batch, instance)


def withdraw_pause(batch: Batch, instance: Instance) -> None:
    """Withdraw a pause that the instance's cycle has not yet obeyed."""
    instance.pausing = False
    batch.change(instance)
    batch.hints.add(Hint.CONTROL)


def end_job_pause(batch: Batch, instance: Instance) -> None:
    """Take the instance out of a job's pause, and note that its own members are to follow."""
    instance.job_pause = None
    batch.change(instance)
    if instance.executions:
        job_changes.note(batch, instance.key)


def honour_pause(batch: Batch, instance: Instance) -> None:
    """Apply, at the end of a cycle, a pause that an operator asked for while the cycle ran."""
    if instance.pausing:
        instance.pausing = False
        if instance.status not in TERMINAL:
            pause(batch, instance)


def pause(batch: Batch, instance: Instance) -> None:
    """Make the instance Paused. Of its holds, only a delay, its parent's and that of a crash suspect stay.

    So does an operator's in the member of a job, since whoever resumes the job has not looked at this instance.
    """
    awaits_operator = instance.held_by == Hold.OPERATOR and instance.job_pause == JobPause.MEMBER
    if instance.held_by not in (Hold.DELAY, Hold.PARENT, Hold.SUSPECT) and not awaits_operator:
        instance.held_by = None
    batch.move(instance, Status.PAUSED, Event.PAUSED)


def is_permanent(instance: Instance) -> bool:
    """Whether this is the one instance that runs every firing of a schedule with `delivery="permanent"`."""
    return instance.firing is not None and loads(instance.firing)["permanent"]


def is_between_firings(instance: Instance) -> bool:
    """Whether a permanent instance is Idle, or was paused while it was Idle."""
    return instance.turn is None and instance.parent is None


def conclude(
    batch: Batch, instance: Instance, status: Status, *, result: str | None = None, failure: Failure | None = None
) -> None:
    """End the instance, or the firing of a permanent one."""
    # These come first because their reads flush the batch, and `move` gives waiters only an unflushed result or error.
    if instance.submission_key is not None:
        follow_ups.after_end(batch, instance, status)
    if instance.has_mail and not is_permanent(instance):
        log_unread_signals(batch, instance)
    if failure is None and instance.ending is not None:
        failure = steps.decode_failure(batch.value(ERROR, key=instance.key))
    payload = {} if failure is None else {"errorType": failure.type, "message": failure.message}
    if failure is not None:
        batch.change(instance, result=None, error=steps.encode_failure(failure))
    elif status is Status.FINISHED:
        batch.change(instance, result=result, error=None)
    if instance.firing is not None:
        batch.hints.add(Hint.SCHEDULE)
    if status is Status.FAULTED and instance.on_fault:
        payload["handlerId"] = fault_reports.handler_id(instance)
    if is_permanent(instance):
        _settle_firing(batch, instance, status, payload)
    else:
        batch.move(instance, status, _ENDINGS[status], **payload)
    if "handlerId" in payload:
        fault_reports.start_handler(batch, instance, payload["handlerId"])
    if instance.on_fault and is_permanent(instance):
        instance.on_fault = None  # It never ends, and would keep for good a handler that the code has dropped.
        batch.change(instance)
    honour_pause(batch, instance)


def fault(batch: Batch, instance: Instance, failure: Failure, error: BaseException | None = None) -> None:
    """Fault an instance that has no cycle to log it, and run no compensations."""
    conclude(batch, instance, Status.FAULTED, failure=failure)
    batch.after_commit.append(functools.partial(fault_reports.log, instance, failure, error))


def read_failure(reader: Reader, key: str) -> Failure | None:
    """The error that faulted the instance, or that began its compensation."""
    return steps.decode_failure(reader.value(ERROR, key=key))


def log_unread_signals(batch: Batch, instance: Instance) -> None:
    """Log the signals that no wait has consumed. Their senders were told only that they were stored."""
    counts = batch.rows(UNREAD, key=instance.key)
    if counts:
        total = sum(count for _, count in counts)
        batch.log(instance, Event.SIGNALS_UNREAD, signals=dict(counts[:_MAX_UNREAD_NAMES]), total=total)


def _settle_firing(batch: Batch, instance: Instance, status: Status, payload: dict[str, str]) -> None:
    """End the current firing of a permanent instance, and leave the instance Idle for the next."""
    firing = loads(instance.firing)
    event = Event.FIRING_FINISHED if status is Status.FINISHED else Event.FIRING_FAILED
    batch.move(instance, Status.IDLE, event, firingId=firing["id"], status=status, **payload)
    if firing["keepSteps"] and not _was_compensated(batch, instance):
        # A later firing must neither undo this one's work nor meet its failures again.
        batch.run(_DISARM_COMPENSATIONS, key=instance.key)
        batch.run(_FORGET_UNSUCCESSFUL, key=instance.key)
        steps.trim_log(batch, instance)
    else:
        steps.begin_epoch(batch, instance)
    instance.ending = instance.started_at = instance.deadline = instance.wake_at = instance.held_by = None
    instance.crashes = instance.failures = 0
    # It leaves its `ordered_by` line, so that it holds up nobody between firings.
    instance.turn = None
    batch.change(instance)


def _was_compensated(batch: Batch, instance: Instance) -> bool:
    records = steps.load_records(batch, instance.key) if instance.ending else []
    return any(record.kind == Kind.COMPENSATION and record.attempts for record in records)


def reset(batch: Batch, fence: Fence, at_once: bool) -> int:
    """Clear a permanent instance's steps, at once or when its firing ends, and return the epoch.

    They are cleared at once only the first time in a firing, so that a replay of the firing repeats no step.
    """
    instance = batch.owned(fence)
    firing = loads(instance.firing)
    if at_once and not firing.get("wasReset"):
        steps.begin_epoch(batch, instance)
    if at_once:
        firing["wasReset"] = True
    else:
        firing["keepSteps"] = False
    instance.firing = dumps(firing)
    batch.change(instance)
    return instance.epoch


def compensate_and_conclude(batch: Batch, instance: Instance, status: Status, failure: Failure | None = None) -> None:
    """End the instance at once if its records show that nothing is to be undone, and otherwise after a replay."""
    if _may_have_work_to_undo(batch, instance):
        _begin_compensating(batch, instance, status, failure)
    else:
        conclude(batch, instance, status, failure=failure)


def _begin_compensating(batch: Batch, instance: Instance, ending: Status, failure: Failure | None) -> None:
    """Queue the instance for a replay, which collects its compensations: they are closures and cannot be stored."""
    if instance.node is not None:
        limits.keep_slot(batch, instance)
    instance.ending = ending.value
    instance.wake_at = instance.held_by = None
    instance.pausing = False
    if instance.turn is None:  # Its parent was holding it, outside its `ordered_by` line.
        instance.turn = batch.positions.next()
    batch.change(instance, error=steps.encode_failure(failure) if failure else None)
    batch.move(instance, Status.PENDING, Event.COMPENSATING, then=ending)


def cancel(batch: Batch, instance: Instance, force: bool) -> bool:
    """Cancel the instance and its attached descendants, and return whether that changed the instance."""
    if not _cancel_one(batch, instance, force):
        return False
    level = [instance]
    # Only an instance that has run can have children.
    while started := {parent.key: parent for parent in level if parent.executions}:
        children = batch.lock(key for (key,) in batch.rows(_ATTACHED_CHILDREN, keys=list(started)))
        level = _without_those_of_deleted_parents(batch, children, started)
        for child in level:
            _cancel_one(batch, child, force)
    return True


def _without_those_of_deleted_parents(
    batch: Batch, children: list[Instance], parents: dict[str, Instance]
) -> list[Instance]:
    """`parents` has, by key, the instances that have their parents' ids now."""
    older = {child.key: child.parent or "" for child in children if not child.is_child_of(parents[child.parent or ""])}
    # Release 1.0 dates a child before its parent if the clock was set back between the two, so the records decide.
    families = {key: _families_in_records(batch, key) for key in set(older.values())}
    return [child for child in children if child.key not in older or child.family in families[older[child.key]]]


def _families_in_records(batch: Batch, key: str) -> set[str]:
    records = steps.load_records(batch, key)
    return {joins.family_of(record) for record in records if record.kind in joins.KINDS_WITH_FAMILY}


def _cancel_one(batch: Batch, instance: Instance, force: bool) -> bool:
    if instance.status in TERMINAL or is_between_firings(instance) or (instance.ending and not force):
        return False
    if instance.job_pause == JobPause.ROOT:
        # The cancel passes over members that compensate or whose parent has ended, and they must not stay paused.
        end_job_pause(batch, instance)
    was_running = instance.node is not None
    if was_running:
        batch.hints.add(Hint.CONTROL)
        limits.cut_off(batch, instance)
    if force or not instance.executions:
        conclude(batch, instance, Status.CANCELLED)
    else:
        compensate_and_conclude(batch, instance, Status.CANCELLED)
    if was_running and is_between_firings(instance):
        # The cycle runs until its node hears of the cancel, and the next firing waits for that.
        instance.wake_at = batch.now + limits.CANCEL_ARRIVES_WITHIN
    return True


def _may_have_work_to_undo(batch: Batch, instance: Instance) -> bool:
    """Whether the records allow that a replay would find a compensation to run.

    What the code does after a success cannot be known without running it, so the code itself is never inspected.
    """
    found = batch.rows(_KINDS_OF_RECORD, key=instance.key)
    unsettled = {kind for kind, status, _ in found if status not in (StepStatus.SUCCEEDED, StepStatus.FAILED)}
    waits_for_children = unsettled.intersection(joins.KINDS)
    if waits_for_children and joins.settle_for_compensation(batch, instance, steps.load_records(batch, instance.key)):
        return True
    if Kind.COMPENSATION in unsettled:
        return True
    # A call for children that has failed may still have children that succeeded.
    successes = [
        execution
        for kind, status, execution in found
        if status == StepStatus.SUCCEEDED or (status == StepStatus.FAILED and kind in joins.KINDS)
    ]
    return bool(successes) and not _has_suspended_since(batch, instance, max(successes))


def _has_suspended_since(batch: Batch, instance: Instance, execution: int) -> bool:
    """Whether the instance suspended in this cycle or a later one.

    If so, the code has passed every `compensate` that follows from what that cycle recorded.
    """
    found = batch.rows(_LAST_SUSPENSION, key=instance.key)
    if not found:
        return False
    suspended_in, payload = found[0]
    # One that waits to be tried again has raised, perhaps while another branch stood just before its `compensate`.
    return suspended_in >= execution and "errorType" not in loads(payload)
