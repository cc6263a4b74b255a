"""What callers and operators do to one schedule: store, remove, pause, trigger and backfill it."""

from collections.abc import Iterable
from typing import NamedTuple
from weakref import WeakKeyDictionary

from quiesce.model.codec.plain import dumps, loads
from quiesce.model.durations import Micros, rfc3339
from quiesce.model.errors import Conflict, LimitExceeded, UsageError
from quiesce.model.schedules import MAX_BACKFILL, between
from quiesce.model.statuses import Audit
from quiesce.model.views import ScheduleInfo
from quiesce.storage.admission import submissions
from quiesce.storage.backends.database import Database, Hint
from quiesce.storage.instances.repairs import Request
from quiesce.storage.records import recent_audit
from quiesce.storage.schedules import admission, firings, listing, rows
from quiesce.storage.schedules.history import History
from quiesce.storage.schedules.listing import Coverage
from quiesce.storage.schedules.rows import Defined, ScheduleRow
from quiesce.storage.transaction.batch import Batch
from quiesce.storage.transaction.reader import Reader
from quiesce.storage.transaction.schedule_gates import NEVER

_CLOCK_SKEW = 60_000_000
"""How far a caller's present may be ahead of the database's."""

_coverages: WeakKeyDictionary[Batch, Coverage] = WeakKeyDictionary()


def _coverage(batch: Batch, database: Database) -> Coverage:
    """It is read once for all the writes of a batch. Nodes join and leave only in exclusive writes."""
    if batch not in _coverages:
        _coverages[batch] = Coverage(batch, database, batch.now)
    return _coverages[batch]


def _get(batch: Batch, name: str) -> ScheduleRow:
    row = rows.find(batch, name)
    if row is None:
        raise listing.missing(batch, name)
    return row


def _get_active(batch: Batch, database: Database, name: str) -> ScheduleRow:
    row = _get(batch, name)
    if _coverage(batch, database).is_dropped(row):
        raise Conflict(f"no running node declares the schedule {name!r} any more", "schedule-inactive")
    return row


def _refuse_if_declared(batch: Batch, database: Database, row: ScheduleRow) -> None:
    if not row.is_stored and not _coverage(batch, database).is_dropped(row):
        raise Conflict(
            f"the schedule {row.name!r} is declared in the code of the workflow {row.workflow}; change it there. "
            "Its name is free once nodes are running and none of them declares it",
            "schedule-declared",
        )


def _refuse_if_misspelt(batch: Batch, database: Database, old: ScheduleRow, workflow: str) -> None:
    """A slip in the workflow's name must not end a permanent instance, and so lose its variables."""
    coverage = _coverage(batch, database)
    has_variables = coverage.describe(old).delivery == "permanent" and old.last_instance is not None
    if has_variables and workflow != old.workflow and not coverage.serves(workflow):
        raise Conflict(
            f"no live node serves the workflow {workflow!r}, and the change would end the permanent instance of "
            f"{old.workflow} with its variables; if that is meant, remove the schedule {old.name!r} first",
            "schedule-inactive",
        )


def read_ahead(batch: Batch, to_store: Iterable[Defined]) -> None:
    """Read together the rows that this batch's calls of `store` replace."""
    rows.lock(batch, (it.name for it in to_store))


def store(batch: Batch, defined: Defined, database: Database, request: Request) -> ScheduleInfo:
    """Store a schedule, or replace the stored one with its name."""
    old = rows.find(batch, defined.name)
    if old is not None and old.is_stored and old.fingerprint == defined.fingerprint:
        return _coverage(batch, database).describe(old)
    if old is not None and old.is_stored:
        _refuse_if_misspelt(batch, database, old, defined.workflow)
    elif old is not None:
        _refuse_if_declared(batch, database, old)
        rows.remove(batch, old)
        # It has not fired since code dropped it, and owes nothing for that time.
        # Its backfill stays, since the history counts that as fired and no later backfill would make up for it.
        old.cursor, old.paused = max(old.cursor, batch.now), False
    row = defined.row(batch, old, is_stored=True)
    rows.save(batch, row)
    if old is not None and old.gate != row.gate:
        firings.retire(batch, old)
    what = {"schedule": row.name, "workflow": row.workflow, "timing": row.timing}
    batch.audit(Audit.SCHEDULE_STORE, request.by, **what, reason=request.reason)
    batch.hints.add(Hint.SCHEDULE)
    return _coverage(batch, database).describe(row)


def remove(batch: Batch, name: str, database: Database, request: Request) -> ScheduleInfo:
    """Remove a stored schedule, or one that code has dropped, and return it as it was."""
    row = _get(batch, name)
    _refuse_if_declared(batch, database, row)
    rows.remove(batch, row)
    firings.retire(batch, row)
    batch.audit(Audit.SCHEDULE_DELETE, request.by, schedule=name, workflow=row.workflow, reason=request.reason)
    batch.hints.add(Hint.SCHEDULE)
    return _coverage(batch, database).describe(row)


def set_paused(batch: Batch, name: str, paused: bool, database: Database, request: Request) -> ScheduleInfo:
    row = _get(batch, name)
    if bool(row.paused) != paused:
        row.paused, row.turn = paused, None
        _stop_waiting(batch, row)
        event = Audit.SCHEDULE_PAUSE if paused else Audit.SCHEDULE_RESUME
        batch.audit(event, request.by, schedule=name, reason=request.reason)
    elif paused:
        recent_audit.add_pause_reason(batch, Audit.SCHEDULE_PAUSE, name, request.by, request.reason)
    return _coverage(batch, database).describe(row)


def _stop_waiting(batch: Batch, row: ScheduleRow) -> None:
    """Save the row, and have the schedulers look at it afresh."""
    if row.retry_at != NEVER:
        row.retry_at = None
    rows.save(batch, row)
    batch.hints.add(Hint.SCHEDULE)


def trigger(batch: Batch, name: str, database: Database, request: Request) -> str:
    """Fire now, leaving the cursor alone. Returns the instance's id."""
    row = _get_active(batch, database, name)
    if not firings.Room(batch, [row]).left(row, 1):
        raise Conflict(f"the schedule {name!r} has no room for another firing until one has settled", "schedule-busy")
    submissions.count_stimulus(batch)
    # The caller may not have the workflow, so the node that claims it chooses the version and checks the input.
    firings.start(batch, [firings.Wanted(row, batch.now, manual=True)])
    rows.save(batch, row)
    assert row.last_instance is not None
    batch.audit(Audit.SCHEDULE_TRIGGER, request.by, schedule=name, id=row.last_instance, reason=request.reason)
    return row.last_instance


class Backfill(NamedTuple):
    """The occurrences of a range, which are found off the writer's thread."""

    name: str
    timing: str
    since: Micros
    until: Micros
    occurrences: list[Micros]


def plan_backfill(reader: Reader, name: str, since: Micros, until: Micros) -> Backfill:
    """Raises UsageError for a range that is not in the past, and LimitExceeded for one with too many occurrences."""
    timing = listing.one(reader, name).timing
    now = reader.clock.now()
    if since > until:
        raise UsageError(f"since, {rfc3339(since)}, is later than until, {rfc3339(until)}")
    if until > now + _CLOCK_SKEW:
        raise UsageError(f"until, {rfc3339(until)}, is in the future; a backfill fires past occurrences only")
    until = min(until, now)
    occurrences = between(timing, since, until, MAX_BACKFILL + 1)
    if len(occurrences) > MAX_BACKFILL:
        raise LimitExceeded(
            f"the range has more than the limit of {MAX_BACKFILL:,} occurrences a backfill; "
            f"the first {MAX_BACKFILL:,} end at {rfc3339(occurrences[-2])}"
        )
    return Backfill(name, timing, since, until, occurrences)


def backfill(batch: Batch, planned: Backfill, database: Database, request: Request) -> int | None:
    """Store the occurrences that have not fired as owed, and fire the first of them.

    Returns how many are new, or None if the timing has changed since the plan.
    """
    row = _get_active(batch, database, planned.name)
    if row.timing != planned.timing:
        return None
    history = History.read(row.history)
    waiting = set(loads(row.backfill) or ())
    new = [it for it in planned.occurrences if it not in waiting and not history.has(it, row.timing)]
    new = firings.without_instances(batch, row, new)
    if len(waiting) + len(new) > MAX_BACKFILL:
        raise LimitExceeded(
            f"the schedule {row.name!r} has yet to fire {len(waiting):,} occurrences of earlier backfills, "
            f"and the limit is {MAX_BACKFILL:,} at once"
        )
    if new:
        submissions.count_stimulus(batch, count=len(new))
        history.add(planned.since - 1, planned.until, row.timing)
        row.history, row.backfill = str(history), dumps(sorted(waiting.union(new)))
        _stop_waiting(batch, row)
        admission.admit_backfill(batch, row.name)
    what = {"schedule": row.name, "since": rfc3339(planned.since), "until": rfc3339(planned.until), "count": len(new)}
    batch.audit(Audit.SCHEDULE_BACKFILL, request.by, **what, reason=request.reason)
    return len(new)
