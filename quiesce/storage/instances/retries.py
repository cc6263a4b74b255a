"""Running an ended instance again, with the children that it still needs."""

import dataclasses
from collections import deque
from collections.abc import Iterable

from sqlalchemy import delete, select

from quiesce.model.errors import Conflict, NotFound
from quiesce.model.failures import Failure
from quiesce.model.names import suggestion
from quiesce.model.statuses import Event, Kind, Status, StepStatus
from quiesce.storage.admission import key_lines
from quiesce.storage.backends.statements import Statement, among, param
from quiesce.storage.instances import families, job_pauses, lifecycle, races
from quiesce.storage.records import forgotten_steps, joins, steps, streams
from quiesce.storage.records.steps import Record
from quiesce.storage.schema.instance import Fence, Instance
from quiesce.storage.schema.tables import instances
from quiesce.storage.schema.tables import steps as step_rows
from quiesce.storage.transaction.batch import Batch

RETRYABLE = (Status.FAULTED, Status.CANCELLED)
_i, _s = instances.c, step_rows.c
_FORGET = Statement(delete(step_rows).where(_s.instance == param("key"), among(_s.name, "names")))
_UNFINISHED = Statement(
    select(_i.key)
    .where(among(_i.family, "families"), _i.family.is_not(None))
    .where(_i.finished_at.is_not(None), _i.status != Status.FINISHED.value)
)


def retry(batch: Batch, root: Instance, from_step: str | None) -> None:
    """Retry a Faulted or Cancelled instance, and the unfinished children whose outcomes it still needs."""
    if root.status not in RETRYABLE:
        raise Conflict(
            f"the instance {root.id!r} is {root.status}; only a Faulted or Cancelled one can be retried",
            "not-retryable",
        )
    line = None if root.submission_key is None else key_lines.require_free(batch, root)
    _retry_families(batch, _retry_one(batch, root, from_step))
    if line is not None:
        key_lines.rejoin(batch, line, root)
    if root.family_limit is not None:
        families.hold(batch, root)
        families.resume(batch, root)


def start_or_retry(batch: Batch, fence: Fence, family: families.Family, record: Record) -> Record:
    """Record a call and create its children. If `fromStep` forgot the same call they exist, and are retried."""
    parent = batch.owned(fence)
    if not families.start(batch, parent, family):
        _retry_families(batch, {family.key})
    return steps.put_record(batch, parent, dataclasses.replace(record))


def _unfinished(batch: Batch, family_keys: Iterable[str]) -> list[Instance]:
    """Lock the children that ended without a result, oldest first, which is their order under `ordered_by`.

    The losers of a race stay as they are.
    """
    wanted = [family for family in family_keys if not races.is_won(batch, family)]
    found = batch.lock(key for (key,) in batch.rows(_UNFINISHED, families=wanted)) if wanted else []
    return sorted((it for it in found if it.finished_at and it.status != Status.FINISHED), key=lambda it: it.created_at)


def _retry_families(batch: Batch, family_keys: Iterable[str]) -> None:
    waiting = deque(_unfinished(batch, family_keys))
    held_families: dict[str | None, Instance] = {}
    while waiting:
        child = waiting.popleft()
        try:
            its_families = _retry_one(batch, child, None)
        except Conflict:
            continue  # A compensated child needs its own fromStep, so the parent meets its failure again.
        if child.stage is not None or child.family_limit is not None:
            families.hold(batch, child)
            held_families[child.family] = child
        waiting += _unfinished(batch, its_families)
    for member in held_families.values():
        families.resume(batch, member)


def _retry_one(batch: Batch, instance: Instance, from_step: str | None) -> set[str]:
    """Make one instance Pending again, and return the keys of the families whose outcome it has yet to see."""
    records = sorted(steps.load_records(batch, instance.key), key=lambda record: record.recorded_at)
    calls = [record for record in records if record.kind != Kind.COMPENSATION]
    spent = [record for record in records if record.is_spent_compensation]
    compensations = {it.name for it in records if it.kind == Kind.COMPENSATION and not it.is_spent_compensation}
    # A compensation that a forced cancel cut off has no outcome, and may have taken effect all the same.
    compensated = bool(compensations) and instance.ending is not None
    if compensated and from_step is None:
        raise Conflict(
            f"the instance {instance.id!r} was compensated, so a plain retry would build on work that is undone; "
            "say with fromStep where to begin again",
            "compensated",
        )
    forgotten = _names_from_step(calls, from_step, compensations, instance)
    if forgotten and instance.has_streams:
        # Now and not as each begins, since the workflow may take another way and never run some of them again.
        streams.retract(batch, instance, forgotten)
    forgotten |= _spent_after(batch, instance, spent, forgotten)
    failure = steps.decode_failure(batch.value(lifecycle.ERROR, key=instance.key))
    failed = _failed_calls(calls, failure)
    kept = [record for record in calls if record.name not in forgotten]
    # A fork leaves the original's children alone.
    kept = [record for record in kept if not joins.is_copied(record)]
    # A failed wait for children is opened again rather than forgotten, so that it keeps its family.
    reopened = [record for record in kept if record.name in failed and record.kind in joins.KINDS]
    forgotten |= compensations | (failed - {record.name for record in reopened})
    forgotten_steps.keep(batch, instance, [it.name for it in records if it.name in forgotten or it.name in failed])
    batch.run(_FORGET, key=instance.key, names=list(forgotten))
    for record in reopened:
        record.status, record.error = StepStatus.WAITING, None
    steps.put_records_last(batch, instance, reopened, records)

    if compensated:
        instance.revision += 1
    instance.ending = instance.finished_at = instance.deadline = None
    instance.crashes = instance.failures = 0
    instance.position = instance.turn = batch.positions.next()
    batch.change(instance, result=None, error=None)
    batch.move(instance, Status.PENDING, Event.RETRIED, fromStep=from_step)
    job_pauses.after_retry(batch, instance)

    started = {joins.family_of(record) for record in kept if record.kind in (Kind.CHILDREN, Kind.SPAWN)}
    joined = {joins.family_of(record) for record in kept if record.kind in joins.KINDS and record.settled}
    return started - joined


def _spent_after(batch: Batch, instance: Instance, spent: list[Record], forgotten: set[str]) -> set[str]:
    """The names of a fork's spent compensations whose calls it will now make itself, and so may have to undo."""
    if not spent or not forgotten:
        return set()
    predecessors = steps.read_predecessors(batch, instance.key)
    return {record.name for record in spent if predecessors[record.name] in forgotten}


def _failed_calls(records: list[Record], failure: Failure | None) -> set[str]:
    """The names of the failed calls that a retry runs again.

    A failure that the workflow handled and got past stays, since running it afresh would repeat its fallback's effect.
    """
    names = {record.name for record in records if record.status == StepStatus.RETRYING}
    failed = [record for record in records if record.status == StepStatus.FAILED]
    if failure is not None and failure.traceback is not None and not failure.calls:
        # It raised an error of its own, as after `gather(return_exceptions=True)`, so any failure may be the reason.
        return names | {record.name for record in failed}
    last_success = max((it.recorded_at for it in records if it.status == StepStatus.SUCCEEDED), default=0)
    causes = set(failure.calls if failure else ())
    return names | causes | {record.name for record in failed if record.recorded_at > last_success}


def _names_from_step(calls: list[Record], step: str | None, compensations: set[str], instance: Instance) -> set[str]:
    """The names of `step` and of every call that was recorded after it."""
    names = [record.name for record in calls]
    if step in compensations:
        raise NotFound(f"fromStep: {step!r} is a compensation; name the step that it undid", "step-not-found")
    if step is not None and step not in names:
        raise NotFound(
            f"fromStep: the instance {instance.id!r} has no step {step!r}{suggestion(step, names)}", "step-not-found"
        )
    return set() if step is None else set(names[names.index(step) :])
