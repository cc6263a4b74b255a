"""What a node's scheduler reads at each tick. Its cost does not depend on the schedules that are not due."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, ColumnElement, Select, Table, TableValuedAlias, func, literal_column, select, update

from quiesce.model.durations import Micros
from quiesce.storage.backends.statements import Row, Statement, among, param, postgres_items, sqlite_items
from quiesce.storage.schedules.admission import PAGE
from quiesce.storage.schedules.rows import TABLES, Defined, in_scope
from quiesce.storage.schema.tables.scheduling import SCHEDULE_DUE_AT
from quiesce.storage.transaction.batch import Batch
from quiesce.storage.transaction.positions import WRONG_CLOCK
from quiesce.storage.transaction.reader import Reader
from quiesce.storage.transaction.schedule_gates import NEVER

_PAGE_SIZE = 8 << 20
"""The most characters of input that one commit admits, unless one schedule has more."""
_due_at = literal_column(SCHEDULE_DUE_AT, BigInteger)


def _is_waiting(table: Table) -> ColumnElement[bool]:
    return table.c.retry_at.is_not(None) & (table.c.retry_at < NEVER)


def _glance(table: Table, workflows: TableValuedAlias) -> Select[Any]:
    def first_due(condition: ColumnElement[bool]) -> ColumnElement[Any]:
        its = in_scope(table, _due_at).where(table.c.workflow == workflows.c.value, condition)
        return func.min(its.order_by(_due_at).limit(1).correlate(workflows).scalar_subquery())

    return select(
        first_due(_due_at <= param("now")),
        first_due(_due_at > param("now")),
        in_scope(table, func.max(table.c.cursor)).scalar_subquery(),
        in_scope(table, table.c.name).where(_is_waiting(table)).order_by(table.c.name).limit(1).scalar_subquery(),
    ).select_from(workflows)


def _due(table: Table, *conditions: ColumnElement[bool]) -> Statement:
    return Statement(
        in_scope(table, _due_at.label("due_at"), table.c.name, func.length(table.c.template).label("size"))
        .where(among(table.c.workflow, "workflows"), _due_at <= param("now"), *conditions)
        .order_by(_due_at)
        .limit(PAGE),
        packed=True,
    )


_GLANCE = [
    Statement(_glance(it, postgres_items("workflows")), sqlite=_glance(it, sqlite_items("workflows"))) for it in TABLES
]
_DUE = [_due(TABLES[False], among(TABLES[False].c.fingerprint, "fingerprints")), _due(TABLES[True])]
_AHEAD = [
    Statement(
        in_scope(it, literal_column("0").label("due_at"), it.c.name, func.length(it.c.template).label("size"))
        .where(it.c.cursor >= param("wrong"))
        .limit(PAGE),
        packed=True,
    )
    for it in TABLES
]
_WAITING = [
    Statement(
        in_scope(it, it.c.name).where(_is_waiting(it), it.c.name > param("after")).order_by(it.c.name).limit(PAGE),
        packed=True,
    )
    for it in TABLES
]
_STOP_WAITING = [
    Statement(update(it).where(it.c.scope == param("scope"), among(it.c.name, "names")).values(retry_at=None))
    for it in TABLES
]


class Duties:
    """The schedules that one node admits: those that it declares, and the stored ones of the workflows it serves."""

    def __init__(self, declared: Iterable[Defined], served: Iterable[str]) -> None:
        self.declared = {it.name: it for it in declared}
        self.fingerprints = sorted({it.fingerprint for it in self.declared.values()})
        self.workflows = sorted({it.workflow for it in self.declared.values()}), sorted(set(served))
        """Indexed by `is_stored`."""


class Outlook(NamedTuple):
    due: list[str]
    """The names of the next page of schedules to admit."""
    next_at: Micros | None
    """When another comes due."""
    any_waiting: bool
    """Whether any schedule waits for room."""


def read(source: Reader | Batch, duties: Duties, now: Micros) -> Outlook:
    found: list[Row] = []
    coming = []
    any_waiting = False
    for is_stored, workflows in enumerate(duties.workflows):
        if not workflows:
            continue
        [(first_due, next_at, last_cursor, first_waiting)] = source.rows(_GLANCE[is_stored], workflows=workflows)
        if first_due is not None:
            found += source.rows(_DUE[is_stored], workflows=workflows, fingerprints=duties.fingerprints)
        if last_cursor is not None and last_cursor >= now + WRONG_CLOCK:
            found += source.rows(_AHEAD[is_stored], wrong=now + WRONG_CLOCK)
        if next_at is not None and next_at < NEVER:
            coming.append(next_at)
        any_waiting |= first_waiting is not None
    names = []
    size = 0
    for _, name, its_size in sorted(found)[:PAGE]:
        names.append(name)
        size += its_size
        if size > _PAGE_SIZE:
            break
    return Outlook(names, min(coming, default=None), any_waiting)


def stop_waiting(batch: Batch, is_stored: bool, after: str) -> str | None:
    """Have a page of the schedules that wait for room looked at again. Returns the next `after`, or None at the end."""
    names = [name for (name,) in batch.rows(_WAITING[is_stored], after=after)]
    if names:
        batch.run(_STOP_WAITING[is_stored], names=names)
    return max(names) if len(names) == PAGE else None
