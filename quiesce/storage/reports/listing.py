"""Reading instances and their history for people: one, a page, or counts."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Select, func, select

from quiesce.model.codec.plain import loads
from quiesce.model.durations import Micros, to_datetime
from quiesce.model.errors import NotFound, UsageError
from quiesce.model.filters import InstanceFilter
from quiesce.model.statuses import Status, StepStatus
from quiesce.model.views import (
    AuditEntry,
    InstanceInfo,
    InstanceSummary,
    LogEntry,
    Page,
    StepInfo,
    Summary,
    VariableInfo,
)
from quiesce.storage.backends.statements import Row, Statement, among, param
from quiesce.storage.finding import search
from quiesce.storage.records import child_counts, summaries
from quiesce.storage.records.summaries import moment
from quiesce.storage.schema import tables
from quiesce.storage.schema.instance import Outcome, id_of, key_of
from quiesce.storage.transaction.batch import missing_instance
from quiesce.storage.transaction.reader import Reader

T = TypeVar("T")

_i, _s, _v, _l, _a = tables.instances.c, tables.steps.c, tables.variables.c, tables.log.c, tables.audit.c
_b = tables.labels.c
_DESCRIPTIONS = Statement(summaries.ALL.add_columns(_i.input, _i.result).where(among(_i.key, "keys")))
_LABELS = Statement(
    select(_b.instance, _b.created_at, _b.name, _b.value).where(among(_b.instance, "keys")), packed=True
)
_EXISTS = Statement(select(_i.key).where(_i.key == param("key")))
_COUNTS = Statement(
    select(_i.status, _i.workflow, func.count()).where(_i.scope == param("scope")).group_by(_i.status, _i.workflow)
)
_outcomes = select(_i.key, _i.workflow, _i.status, _i.result, _i.error).where(among(_i.key, "keys"))
_OUTCOMES = Statement(_outcomes)
_LONGEST_SHORT_RESULT = 16_384
_SHORT_OUTCOMES = Statement(
    _outcomes.where(func.coalesce(func.length(_i.result), 0) <= _LONGEST_SHORT_RESULT), packed=True
)
PAGE_SIZE = 32 << 20
"""A page of history ends early once its text passes this, or a thousand steps could be two gigabytes."""
_ROWS_PER_READ = 25
_LARGE_PARENTS_COUNTED = 5
"""How many parents of more than `child_counts.SMALL` children get a progress in one page, the unfinished first."""


def _paged(query: Select[Any], order: ColumnElement[int]) -> Statement:
    """Page a query by the column `order`, which is added as the last of each row."""
    return Statement(query.add_columns(order).where(order > param("after")).order_by(order).limit(param("count")))


_LOG = _paged(select(_l.event, _l.at, _l.execution, _l.payload).where(_l.instance == param("key")), _l.number)
_STEPS = _paged(
    select(_s.name, _s.kind, _s.status, _s.attempts, _s.execution, _s.value, _s.error, _s.due_at, _s.started_at).where(
        _s.instance == param("key")
    ),
    _s.recorded_at,
)
_VARIABLES = _paged(select(_v.name, _v.value).where(_v.instance == param("key")), _v.updated_at)
_VARIABLE = Statement(select(_v.value, _v.updated_at).where(_v.instance == param("key"), _v.name == param("name")))
_AUDIT = _paged(select(_a.event, _a.at, _a.actor, _a.payload).where(_a.scope == param("scope")), _a.number)


def _read_with_labels(
    reader: Reader, statement: Statement, of_children: Statement, keys: list[str]
) -> tuple[dict[str, tuple[Row, dict[str, str]]], list[Row]]:
    """By key and in the order of `keys`, the row and the labels of each instance; and the rows of `of_children`."""
    rows, label_rows, child_rows = reader.gather(*((it, {"keys": keys}) for it in (statement, _LABELS, of_children)))
    labels: defaultdict[tuple[str, Micros], dict[str, str]] = defaultdict(dict)
    for key, created_at, name, value in sorted(label_rows):
        labels[key, created_at][name] = value
    by_key = {key_of(reader.scope, row[0]): row for row in rows}
    found = {key: (by_key[key], labels[key, by_key[key][summaries.CREATED_AT]]) for key in keys if key in by_key}
    return found, child_rows


def describe_all(reader: Reader, keys: list[str]) -> list[InstanceInfo]:
    """Those of the instances that exist, in the order of `keys`."""
    found, child_rows = _read_with_labels(reader, _DESCRIPTIONS, child_counts.BY_STATUS, keys)
    children = child_counts.by_parent(child_rows)
    return [
        InstanceInfo(
            **summaries.fields_of(row, labels, child_counts.progress_of(children[key])),
            input=loads(row[-2]),
            result=loads(row[-1]),
            children=children[key],
        )
        for key, (row, labels) in found.items()
    ]


def describe_matching(reader: Reader, wanted: InstanceFilter, keys: list[str]) -> list[InstanceInfo]:
    """`describe_all` for keys that a search found earlier, without the instances that have ceased to match."""
    described = describe_all(reader, keys)
    # Tested afterwards, so that a change between the two reads leaves the instance out too.
    matching = search.still_matching(reader, wanted, keys)
    return [info for info in described if key_of(reader.scope, info.id) in matching]


def describe(reader: Reader, key: str) -> InstanceInfo:
    found = describe_all(reader, [key])
    if not found:
        raise missing_instance(key)
    return found[0]


def outcomes(reader: Reader, keys: list[str]) -> list[Outcome]:
    """The status, result and error of each instance, whether or not it has ended."""
    return [Outcome(*row) for row in reader.rows(_OUTCOMES, keys=keys)]


def short_outcomes(reader: Reader, keys: list[str]) -> list[Outcome]:
    """The same for any number of instances, but without those that have a large result."""
    return [Outcome(*row) for row in reader.rows(_SHORT_OUTCOMES, keys=keys)]


def require(reader: Reader, key: str) -> None:
    """Raise InstanceNotFound unless the instance exists."""
    if not reader.rows(_EXISTS, key=key):
        raise missing_instance(key)


def find_instances(reader: Reader, wanted: InstanceFilter, limit: int, cursor: str | None) -> Page[InstanceSummary]:
    keys, next_cursor = search.find_keys(reader, wanted, limit, cursor)
    return Page[InstanceSummary](items=summarise(reader, keys), next_cursor=next_cursor)


def summarise(reader: Reader, keys: list[str]) -> list[InstanceSummary]:
    """Those of the instances that exist, in the order of `keys`."""
    found, counts = _read_with_labels(reader, summaries.OF_KEYS, child_counts.UP_TO_SMALL, keys)
    progress: dict[str, dict[str, int] | None] = {
        key: {"done": ended, "total": total} for key, ended, total in counts if 0 < total <= child_counts.SMALL
    }
    totals = {key: total for key, _, total in counts}
    large = [key for key in found if totals.get(key, 0) > child_counts.SMALL]
    large.sort(key=lambda key: found[key][0][summaries.FINISHED_AT] is not None)
    if large:
        children = child_counts.by_parent(reader.rows(child_counts.BY_STATUS, keys=large[:_LARGE_PARENTS_COUNTED]))
        progress |= {key: child_counts.progress_of(by_status) for key, by_status in children.items()}
    return [InstanceSummary(**summaries.fields_of(*parts, progress.get(key))) for key, parts in found.items()]


def _page(
    reader: Reader, statement: Statement, key: str | None, limit: int, cursor: str | None, item: Callable[..., T]
) -> Page[T]:
    """Read one page of a `_paged` statement, a few rows at a time, and make an `item` of each row."""
    if cursor and not re.fullmatch(r"[0-9]{1,18}", cursor):
        raise UsageError(search.BAD_CURSOR)
    items: list[T] = []
    after, size = int(cursor or 0), 0
    while True:
        count = min(limit + 1 - len(items), _ROWS_PER_READ)
        rows = reader.rows(statement, key=key, after=after, count=count)
        for row in rows:
            if len(items) == limit or size > PAGE_SIZE:
                return Page(items=items, next_cursor=str(after))
            items.append(item(*row))
            after = row[-1]
            size += sum(len(cell) for cell in row if isinstance(cell, str))
        if len(rows) < count:
            if key is not None and not items:
                require(reader, key)
            return Page(items=items)


def log(reader: Reader, key: str, limit: int, cursor: str | None) -> Page[LogEntry]:
    def entry(event: str, at: Micros, execution: int, payload: str, _: int) -> LogEntry:
        return LogEntry(event=event, at=to_datetime(at), execution=execution, payload=loads(payload))

    return _page(reader, _LOG, key, limit, cursor, entry)


def steps(reader: Reader, key: str, limit: int, cursor: str | None) -> Page[StepInfo]:
    def step(*row: Any) -> StepInfo:
        name, kind, status, attempts, execution, value, error, due_at, started_at, recorded_at = row
        fields = {
            "name": name,
            "kind": kind,
            "status": status,
            "attempts": attempts,
            "execution": execution,
            "due_at": moment(due_at),
            "started_at": moment(started_at),
            "recorded_at": moment(recorded_at),
            "result": loads(value) if status == StepStatus.SUCCEEDED else None,
            "error": summaries.error_of(error),
        }
        return StepInfo.model_validate(fields)

    return _page(reader, _STEPS, key, limit, cursor, step)


def variables(reader: Reader, key: str, limit: int, cursor: str | None) -> Page[VariableInfo]:
    def variable(name: str, value: str, updated_at: Micros) -> VariableInfo:
        return VariableInfo(name=name, value=loads(value), updated_at=to_datetime(updated_at))

    return _page(reader, _VARIABLES, key, limit, cursor, variable)


def variable(reader: Reader, key: str, name: str) -> VariableInfo:
    found = reader.rows(_VARIABLE, key=key, name=name)
    if not found:
        require(reader, key)
        raise NotFound(f"the instance {id_of(key)!r} has not set the variable {name!r}", "variable-not-found")
    value, updated_at = found[0]
    return VariableInfo(name=name, value=loads(value), updated_at=to_datetime(updated_at))


def audit(reader: Reader, limit: int, cursor: str | None) -> Page[AuditEntry]:
    def entry(event: str, at: Micros, actor: str, payload: str, _: int) -> AuditEntry:
        return AuditEntry(event=event, at=to_datetime(at), by=actor, payload=loads(payload))

    return _page(reader, _AUDIT, None, limit, cursor, entry)


def summary(reader: Reader) -> Summary:
    counts = dict.fromkeys(Status, 0)
    workflows: dict[str, dict[Status, int]] = {}
    for status, workflow, count in reader.rows(_COUNTS):
        counts[Status(status)] += count
        workflows.setdefault(workflow, dict.fromkeys(Status, 0))[Status(status)] = count
    return Summary(counts=counts, workflows=dict(sorted(workflows.items())))
