"""A schedule's definition and its row. Declared and stored schedules have a table each, with the same columns."""

import dataclasses
import functools
import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Select, Table, delete, literal, select

from quiesce.model.codec.plain import dumps, loads
from quiesce.model.durations import Micros
from quiesce.model.names import derive
from quiesce.model.schedules import Misfire, Schedule, next_occurrence
from quiesce.storage.backends.statements import Statement, among, param
from quiesce.storage.cluster.nodes import NodeRow
from quiesce.storage.schema.instance import key_of
from quiesce.storage.schema.tables import schedules, stored_schedules
from quiesce.storage.transaction.batch import Batch
from quiesce.storage.transaction.positions import WRONG_CLOCK
from quiesce.storage.transaction.schedule_gates import PERMANENT_PREFIX

TABLES = (schedules, stored_schedules)
"""Indexed by `is_stored`, as is each list of statements that is made from it."""

JOB = "job"
"""The stored `delivery` of a permanent schedule with `job=`.

Release 1.0 would trigger it on an instance of its own. With this delivery and a `maxOutstanding` of 0, it refuses.
"""


@dataclass(slots=True)
class ScheduleRow:
    scope: str
    name: str
    workflow: str
    timing: str
    delivery: str
    misfire: Misfire
    fingerprint: str
    paused: bool
    cursor: Micros
    """The latest occurrence that was admitted or skipped."""
    next_at: Micros
    last_at: Micros | None
    last_instance: str | None
    template: str
    """JSON: what a firing needs, so that it can be admitted without the code."""
    job: str | None
    """It counts only with the delivery JOB, since release 1.0 leaves it when it redefines the schedule."""
    gate: str | None
    """What it waits for when it has no room: see `transaction.schedule_gates`. None if it always has room."""
    history: str | None
    """The stored form of a `History`."""
    backfill: str | None
    """JSON: the occurrences that backfills have yet to fire, oldest first."""
    retry_at: Micros | None
    """Set while it has no room, or no node declares it. It is not looked at until then, unless its gate opens."""
    turn: int | None
    """Its position among the schedules that wait for the instance of their job."""
    is_stored: bool

    @property
    def is_permanent(self) -> bool:
        return self.delivery != "occurrence"

    @property
    def permanent_id(self) -> str:
        job = self.job if self.delivery == JOB and self.job else self.name
        return f"{PERMANENT_PREFIX}{job:.150}:{derive(job, self.workflow):.8}"

    def is_ahead_of(self, now: Micros) -> bool:
        """Whether a wrong clock moved the cursor. After a shorter step back, waiting repeats no occurrence."""
        return self.cursor - now >= WRONG_CLOCK


@dataclass(frozen=True)
class Defined:
    """A schedule as code declares it, or as a call stores it."""

    name: str
    schedule: Schedule
    workflow: str
    version: int
    input: str
    """As it was given: each firing fills in its own defaults."""
    carried: str | None = None

    @functools.cached_property
    def template(self) -> str:
        schedule = self.schedule
        limits = {"keepSteps": schedule.keep_steps, "maxOutstanding": schedule.max_outstanding}
        template: dict[str, Any] = {"version": self.version, "input": self.input, **limits}
        # Without these, the fingerprint is the one that release 1.0 gives the same schedule.
        if schedule.job is not None:
            template |= {"job": schedule.job, "maxOutstanding": 0}
        if self.carried is not None:
            template["carried"] = self.carried
        return dumps(template)

    @functools.cached_property
    def fingerprint(self) -> str:
        return derive(self.workflow, str(self.schedule), self.schedule.delivery, self.schedule.misfire, self.template)

    def row(self, batch: Batch, old: ScheduleRow | None, *, is_stored: bool) -> ScheduleRow:
        """The row that replaces `old`, whose pause and past it keeps."""
        schedule, timing = self.schedule, str(self.schedule)
        # A new timing starts from now. Any other change keeps the occurrences that were missed meanwhile.
        if old is None:
            cursor = batch.now
        elif old.timing == timing:
            cursor = old.cursor
        else:
            cursor = max(batch.now, old.cursor)
        past = old if old is not None and old.workflow == self.workflow else None
        row = ScheduleRow(
            scope=batch.scope,
            name=self.name,
            workflow=self.workflow,
            timing=timing,
            delivery=schedule.delivery if schedule.job is None else JOB,
            misfire=schedule.misfire,
            fingerprint=self.fingerprint,
            paused=bool(old and old.paused),
            cursor=cursor,
            next_at=next_occurrence(schedule, cursor),
            last_at=old.last_at if old else None,
            last_instance=old.last_instance if old else None,
            template=self.template,
            job=schedule.job,
            gate=None,
            history=past.history if past else None,
            backfill=past.backfill if past else None,
            retry_at=None,
            turn=past.turn if past and past.timing == timing and schedule.delivery == "permanent" else None,
            is_stored=is_stored,
        )
        row.gate = gate_of(row, schedule.max_outstanding)
        return row


def gate_of(row: ScheduleRow, max_outstanding: int | None) -> str | None:
    if row.is_permanent:
        return key_of(row.scope, row.permanent_id)
    return None if max_outstanding is None else key_of(row.scope, row.name)


def in_scope(table: Table, *columns: Any) -> Select[Any]:
    return select(*columns).where(table.c.scope == param("scope"))


_COLUMNS = tuple(field.name for field in dataclasses.fields(ScheduleRow))[:-1]
_values = operator.attrgetter(*_COLUMNS)
_LOCK = [
    Statement(
        in_scope(table, *(table.c[name] for name in _COLUMNS), literal(is_stored).label("is_stored"))
        .where(among(table.c.name, "names"))
        .with_for_update(),
        packed=True,
    )
    for is_stored, table in enumerate(TABLES)
]
_DELETE = [Statement(delete(it).where(it.c.scope == param("scope"), it.c.name == param("name"))) for it in TABLES]


class LockedSchedules(dict[str, ScheduleRow | None]):
    """The schedules that a batch has locked, by name. None stands for one that does not exist."""


def lock(batch: Batch, names: Iterable[str]) -> list[ScheduleRow]:
    """Lock the scope's schedules, and return those with these names. A stored one hides a declared one."""
    wanted = list(dict.fromkeys(names))
    locked = batch.state(LockedSchedules)
    missing = [name for name in wanted if name not in locked]
    if missing:
        batch.serialise("schedules")
        locked.update(dict.fromkeys(missing))
        for found in batch.db.gather(*((it, {"scope": batch.scope, "names": missing}) for it in _LOCK)):
            locked.update((row.name, row) for row in (ScheduleRow(*values) for values in found))
    return [row for row in map(locked.__getitem__, wanted) if row is not None]


def find(batch: Batch, name: str) -> ScheduleRow | None:
    return next(iter(lock(batch, [name])), None)


def save(batch: Batch, row: ScheduleRow) -> None:
    batch.state(LockedSchedules)[row.name] = row
    batch.put(TABLES[row.is_stored], _COLUMNS, _values(row))


def remove(batch: Batch, row: ScheduleRow) -> None:
    batch.run(_DELETE[row.is_stored], name=row.name)
    del batch.state(LockedSchedules)[row.name]  # It may have hidden another.


def current_fingerprints(live: list[NodeRow]) -> dict[str, str]:
    """The fingerprint of each declared schedule's current definition, by name. `live` is oldest first.

    The newest live node that declares a schedule defines it, so old and new nodes never overwrite each other.
    """
    fingerprints: dict[str, str] = {}
    for node in live:
        if not node.draining:
            fingerprints.update(loads(node.schedules))
    return fingerprints
