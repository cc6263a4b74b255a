"""Schedules as operators see them, a page at a time."""

import heapq
from typing import Any, NamedTuple

from sqlalchemy import Select, Table

from quiesce.model.codec.plain import loads
from quiesce.model.durations import Micros
from quiesce.model.errors import NotFound
from quiesce.model.names import suggestion
from quiesce.model.views import Page, ScheduleInfo
from quiesce.storage.backends.database import Database
from quiesce.storage.backends.statements import Row, Statement, among, param
from quiesce.storage.cluster import nodes
from quiesce.storage.records.summaries import moment
from quiesce.storage.reports.overview import served_versions
from quiesce.storage.schedules import outcomes
from quiesce.storage.schedules.rows import JOB, TABLES, ScheduleRow, current_fingerprints, in_scope
from quiesce.storage.schema.tables import stored_schedules
from quiesce.storage.transaction.batch import Batch
from quiesce.storage.transaction.reader import Reader

_SHOWN = ("name", "workflow", "timing", "delivery", "misfire", "paused", "next_at", "last_at", "last_instance", "job")
_NEIGHBOURS = 100
_INPUTS_AT_ONCE = 100


def _shown(table: Table) -> Select[Any]:
    return in_scope(table, *(table.c[name] for name in _SHOWN)).limit(param("count"))


_AFTER = [Statement(_shown(it).where(it.c.name > param("name")).order_by(it.c.name), packed=True) for it in TABLES]
_UP_TO = [
    Statement(_shown(it).where(it.c.name <= param("name")).order_by(it.c.name.desc()), packed=True) for it in TABLES
]
_NAMED = [Statement(_shown(it).where(among(it.c.name, "names")), packed=True) for it in TABLES]
_s = stored_schedules.c
_INPUTS = Statement(
    in_scope(stored_schedules, _s.name, _s.workflow, _s.template)
    .where(_s.name > param("name"))
    .order_by(_s.name)
    .limit(param("count"))
)


class Coverage:
    """Which schedules the live nodes that are not draining would admit."""

    def __init__(self, source: Reader | Batch, database: Database, now: Micros) -> None:
        live, _ = nodes.survey(source, database, now)
        self._has_nodes = any(not node.draining for node in live)
        self._declared = current_fingerprints(live)
        self._served = served_versions(live)

    def is_dropped(self, row: ScheduleRow) -> bool:
        """Whether code no longer declares the schedule. That cannot be known while no node runs."""
        return not row.is_stored and self._has_nodes and row.name not in self._declared

    def serves(self, workflow: str) -> bool:
        return workflow in self._served

    def describe(self, row: ScheduleRow) -> ScheduleInfo:
        return self.describe_values(row.is_stored, [getattr(row, name) for name in _SHOWN])

    def describe_values(self, is_stored: bool, values: Any) -> ScheduleInfo:
        name, workflow, timing, delivery, misfire, paused, next_at, last_at, last_instance, job = values
        return ScheduleInfo(
            name=name,
            workflow=workflow,
            timing=timing,
            delivery="permanent" if delivery == JOB else delivery,
            misfire=misfire,
            paused=paused,
            active=self.serves(workflow) if is_stored else name in self._declared,
            next_firing_at=moment(next_at),
            last_firing_at=moment(last_at),
            last_instance_id=last_instance,
            stored=is_stored,
            job=job if delivery == JOB else None,
        )


def _coverage(reader: Reader) -> Coverage:
    reader.control()  # Sets the clock by the database's.
    return Coverage(reader, reader.database, reader.clock.now())


def page(reader: Reader, limit: int, cursor: str | None) -> Page[ScheduleInfo]:
    """The schedules whose names follow `cursor`, in order."""
    # Neither database takes every string, and no name has the characters that they refuse.
    after = (cursor or "").partition("\0")[0].encode(errors="replace").decode()
    found = _by_name(reader, _AFTER, name=after, count=limit + 1)
    names = heapq.nsmallest(limit, found)
    return Page(items=_described(reader, found, names), next_cursor=names[-1] if len(found) > limit else None)


def named(reader: Reader, names: list[str]) -> list[ScheduleInfo]:
    """Those of the schedules that exist, in order."""
    found = _by_name(reader, _NAMED, names=names, count=len(names))
    return _described(reader, found, sorted(found))


def _by_name(reader: Reader, statements: list[Statement], **params: Any) -> dict[str, tuple[bool, Row]]:
    """Whether each schedule is stored, and its values. A stored one hides a declared one."""
    return {
        values[0]: (bool(is_stored), values)
        for is_stored, statement in enumerate(statements)
        for values in reader.rows(statement, **params)
    }


def _described(reader: Reader, found: dict[str, tuple[bool, Row]], names: list[str]) -> list[ScheduleInfo]:
    coverage = _coverage(reader)
    return outcomes.added_to(reader, [coverage.describe_values(*found[name]) for name in names])


def one(reader: Reader, name: str) -> ScheduleInfo:
    for schedule in named(reader, [name]):
        return schedule
    raise missing(reader, name)


def missing(source: Reader | Batch, name: str) -> NotFound:
    near = [values[0] for it in (*_UP_TO, *_AFTER) for values in source.rows(it, name=name, count=_NEIGHBOURS)]
    return NotFound(f"no schedule is named {name!r}{suggestion(name, near)}", "schedule-not-found")


class StoredInput(NamedTuple):
    schedule: str
    workflow: str
    input: str


def stored_inputs(reader: Reader, after: str) -> list[StoredInput]:
    """What the next stored schedules by name would submit. It is empty after the last."""
    found = reader.rows(_INPUTS, name=after, count=_INPUTS_AT_ONCE)
    return [StoredInput(name, workflow, loads(template)["input"]) for name, workflow, template in found]
