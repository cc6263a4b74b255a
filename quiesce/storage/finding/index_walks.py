"""The SQL of a search: which index gives the instances that meet some criteria, newest first.

A search walks one index, and tests the other filters row by row. The index is chosen here and not by the planner, whose
statistics may be missing or behind. A column inside an expression, as in `column + 0`, cannot use an index.
"""

import functools
import math
import string
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, CompoundSelect, FromClause, Select, Table, case, func, select, tuple_

from quiesce.model.durations import Micros, to_micros
from quiesce.model.filters import InstanceFilter
from quiesce.model.labels import MAX_LABELS, parse_label
from quiesce.model.statuses import CLAIMABLE, TERMINAL, Hold, Status
from quiesce.storage.backends.statements import Statement, among, json_field, param
from quiesce.storage.finding.groups import in_each_status, workflows_in
from quiesce.storage.finding.text_parts import matches_pattern
from quiesce.storage.schema import tables
from quiesce.storage.schema.instance import HELD_BY_CODE, key_of
from quiesce.storage.transaction.reader import Reader

_FEW = 5_000
"""So many rows of an index are cheap to read in full, and to sort."""
_FIRST_SLICE = 2_000
"""A walk in slices reads so many rows of its index, and then twice as many while that takes a `_SHORT_TIME`."""
_SHORT_TIME = 0.04
_SMALLEST_SHARE = 100
_KEPT_AT_ONCE = 500
_END_OF_TIME = 2**62
_LABELS = [f"label_{letter}" for letter in string.ascii_lowercase[:MAX_LABELS]]
"""A name for each label of a filter. The names of parameters cannot have digits."""
_i, _l, _t, _k = tables.instances.c, tables.labels.c, tables.stops.c, tables.keys.c

Params = dict[str, Any]


class Place(NamedTuple):
    """Where an instance stands in the order of a list."""

    created_at: Micros
    key: str


NEWEST = Place(_END_OF_TIME, "")


class Criteria(NamedTuple):
    filters: tuple[str, ...]
    """The names of the tests that an instance has to pass."""
    statuses: frozenset[Status]
    params: Params

    def plus(self, filter: str, **params: Any) -> "Criteria":
        return Criteria((*self.filters, filter), self.statuses, self.params | params)


class Walked(NamedTuple):
    places: list[Place]
    stopped_at: Place | None
    """How far it had looked when the time ran out."""


class _Index(NamedTuple):
    """An index, with the condition that selects a filter's rows in it. `table` has the column `created_at`."""

    condition: ColumnElement[bool]
    table: Table = tables.instances
    is_by_age: bool = True
    """Whether it gives those rows in the order of their creation."""
    is_by_status: bool = False
    """Whether they lie in a separate range for each status."""


def _of_instance(table: FromClause) -> ColumnElement[bool]:
    # With the time, since the id of a deleted instance may have been used again.
    return (table.c.instance == _i.key) & (table.c.created_at + 0 == _i.created_at)


def _has_label(label: str) -> ColumnElement[bool]:
    own = tables.labels.alias("own_label")
    value = select(own.c.value).where(_of_instance(own), own.c.name + "" == param(f"{label}_name"))
    return value.correlate(tables.instances).scalar_subquery() == param(f"{label}_value")


def _a_label_contains() -> ColumnElement[bool]:
    own = tables.labels.alias("own_label")
    # With EXISTS, PostgreSQL may choose to read all labels, however short the slice.
    found = select(own.c.name).where(_of_instance(own), matches_pattern(own.c.value)).limit(1)
    return found.correlate(tables.instances).scalar_subquery().is_not(None)


def _label_index(label: str) -> _Index:
    is_label = (_l.name == param(f"{label}_name")) & (_l.value == param(f"{label}_value"))
    return _Index(is_label & (_l.scope == param("scope")), tables.labels)


def _key_index(name: str) -> _Index:
    return _Index((_k.scope == param("scope")) & (_k.submission_key == param(name)), tables.keys)


_in_scope = _i.scope == param("scope")
_stop = select(_t.node).where(_of_instance(tables.stops), _t.node + "" == param("node")).correlate(tables.instances)
IS_HELD_BY_CODE = (_i.status + "" == Status.PENDING.value) & _i.held_by.is_(None) & (_i.position >= HELD_BY_CODE)
# As a range of pairs, since with an equal workflow PostgreSQL would often walk the whole scope by age instead.
_in_group = tuple_(_i.workflow, _i.created_at).between(
    tuple_(param("workflow"), param("since")), tuple_(param("workflow"), param("before"))
)
# Each filter, as a test of one instance's row that uses no index of the instances.
_TESTS: dict[str, ColumnElement[bool]] = {
    "status": among(_i.status + "", "statuses"),
    "workflow": _i.workflow + "" == param("workflow"),
    "parent": _i.parent + "" == param("parent"),
    "id": (_i.key + "").between(param("low"), param("high")),
    "key": _i.submission_key == param("submission_key"),
    "interrupted": _i.interruptions + 0 > 0,
    "uninterrupted": _i.interruptions == 0,
    "stop": _stop.limit(1).scalar_subquery().is_not(None),
    "schedule": json_field(_i.firing, "schedule") == param("schedule"),
    "hold": case((IS_HELD_BY_CODE, Hold.CODE.value), else_=_i.held_by) == param("hold"),
    "ended": (_i.finished_at + 0).between(param("ended_since"), param("ended_until")),
    "error": _i.error.is_not(None),
    "part": matches_pattern(_i.id) | matches_pattern(_i.submission_key) | _a_label_contains(),
    "whole_id": _i.key + "" == param("whole_id"),
    "whole_key": _i.submission_key == param("whole_key"),
    **{label: _has_label(label) for label in (*_LABELS, "whole_label")},
}
# An index with the name of a filter makes that filter's test unnecessary.
_INDEXES: dict[str, _Index] = {
    "age": _Index(_in_scope),
    "group": _Index(_in_scope & _in_group, is_by_status=True),
    "parent": _Index(_i.parent == param("parent")),
    "id": _Index((_i.key >= param("low")) & (_i.key < param("high")), is_by_age=False),
    "interrupted": _Index(_in_scope & (_i.interruptions > 0)),
    "stop": _Index(_t.node == param("node"), tables.stops),
    "key": _key_index("submission_key"),
    "ended": _Index(_in_scope & _i.finished_at.between(param("ended_since"), param("ended_until")), is_by_age=False),
    "whole_id": _Index(_i.key == param("whole_id"), is_by_age=False),
    "whole_key": _key_index("whole_key"),
    **{label: _label_index(label) for label in (*_LABELS, "whole_label")},
}
_BY_PREFERENCE = (
    "whole_id",
    "whole_key",
    "stop",
    "parent",
    "key",
    "whole_label",
    *_LABELS,
    "id",
    "ended",
    "interrupted",
)


def criteria_of(reader: Reader, wanted: InstanceFilter) -> Criteria:
    """All of the filter but its `q`. Of `error`, they test only that there is one."""
    statuses = _possible_statuses(wanted)
    return Criteria(_filters(wanted, statuses), statuses, _params(reader, wanted, statuses))


def walk(
    reader: Reader,
    criteria: Criteria,
    count: int,
    after: Place,
    deadline: float,
    keep: Callable[[list[str]], set[str]] | None = None,
) -> Walked:
    """The next `count` instances that meet the criteria, and whose keys `keep` picks.

    It gives up once `time.monotonic()` has passed the deadline, but always looks at some.
    """
    filters, statuses, params = criteria
    if not statuses:
        return Walked([], None)
    index, ranges = _choose_index(reader, filters, statuses, params | _after(params, after))
    covered = {"status", "workflow"} if index == "group" else {index}
    tests = tuple(name for name in filters if name not in covered)
    # One statement that read every instance's labels could outlast PostgreSQL's time limit.
    must_be_short = deadline < math.inf or "part" in tests
    is_sliced = must_be_short and (bool(tests) or count > _FIRST_SLICE) and _INDEXES[index].is_by_age
    at_once, size = max(count, _KEPT_AT_ONCE) if keep else count, _FIRST_SLICE
    places: list[Place] = []
    while ranges:
        began = time.monotonic()
        bounds = _after(params, after) | {"count": at_once}
        oldest = _end_of_slice(reader, index, statuses, [it | bounds for it in ranges], size) if is_sliced else None
        bounds["since"] = params["since"] if oldest is None else oldest
        parts = reader.gather(*((search(index, tests, statuses), it | bounds) for it in ranges))
        found = sorted((Place(*row) for part in parts for row in part), reverse=True)[:at_once]
        kept = keep([place.key for place in found]) if keep and found else None
        places += (place for place in found if kept is None or place.key in kept)
        if len(places) >= count:
            break
        if len(found) == at_once:
            after = found[-1]
        elif oldest is None:
            break
        else:
            after = Place(oldest, key_of(reader.scope, ""))
            size *= 2 if time.monotonic() - began < _SHORT_TIME else 1
        if time.monotonic() >= deadline:
            return Walked(places, after)
    return Walked(places[:count], None)


def meeting(reader: Reader, criteria: Criteria, keys: list[str]) -> list[str]:
    """Those of the keys whose instances meet the criteria."""
    return [key for (key,) in reader.rows(_test_of_keys(criteria.filters), keys=keys, **criteria.params)]


def _after(params: Params, place: Place) -> Params:
    return {"before": min(params["before"], place.created_at), "last_at": place.created_at, "last_key": place.key}


def _end_of_slice(
    reader: Reader, index: str, statuses: frozenset[Status], ranges: list[Params], size: int
) -> Micros | None:
    """The time of creation back to which no range has more than its share of `size` rows, or None if none has."""
    size = max(size // len(ranges), min(size, _SMALLEST_SHARE))
    earlier = (it | {"before": min(it["before"], it["last_at"] - 1), "size": size} for it in ranges)
    parts = reader.gather(*((_time_at_offset(index, statuses), it) for it in earlier))
    return max((created_at for part in parts for (created_at,) in part), default=None)


@functools.lru_cache(maxsize=256)
def _time_at_offset(name: str, statuses: frozenset[Status]) -> Statement:
    index = _INDEXES[name]
    times = _newest_first(index, select(index.table.c.created_at))
    return Statement(_across(index, times.offset(param("size")).limit(1), statuses))


@functools.lru_cache(maxsize=256)
def _test_of_keys(filters: tuple[str, ...]) -> Statement:
    is_in_range = (_i.created_at + 0).between(param("since"), param("before"))
    tests = (_TESTS[name] for name in filters)
    return Statement(select(_i.key).where(among(_i.key, "keys"), is_in_range, *tests), packed=True)


def _possible_statuses(wanted: InstanceFilter) -> frozenset[Status]:
    statuses = frozenset(wanted.status or Status)
    if wanted.held_by is not None:
        statuses &= CLAIMABLE
    if wanted.ended_since or wanted.ended_until:
        statuses &= TERMINAL
    return statuses


def _filters(wanted: InstanceFilter, statuses: frozenset[Status]) -> tuple[str, ...]:
    given = {
        "status": statuses != set(Status),
        "workflow": wanted.workflow,
        "parent": wanted.parent,
        "id": wanted.id,
        "key": wanted.key,
        "interrupted": wanted.ever_interrupted is True,
        "uninterrupted": wanted.ever_interrupted is False,
        "stop": wanted.stopped_by,
        "schedule": wanted.schedule,
        "hold": wanted.held_by,
        "ended": wanted.ended_since or wanted.ended_until,
        "error": wanted.error,
    }
    return (*(name for name, value in given.items() if value), *_LABELS[: len(wanted.label)])


def _params(reader: Reader, wanted: InstanceFilter, statuses: frozenset[Status]) -> Params:
    scope = reader.scope
    ended_until = _micros_or(wanted.ended_until, _END_OF_TIME)
    params = {
        "since": _micros_or(wanted.since, 0),
        # No instance ends before it is created.
        "before": min(_micros_or(wanted.until, _END_OF_TIME), ended_until),
        "statuses": [it.value for it in statuses],
        "workflow": wanted.workflow,
        "parent": key_of(scope, wanted.parent or ""),
        "low": key_of(scope, wanted.id or ""),
        "high": key_of(scope, (wanted.id or "") + reader.database.charset.prefix_end),
        "node": wanted.stopped_by,
        "submission_key": wanted.key,
        "schedule": wanted.schedule,
        "hold": wanted.held_by and wanted.held_by.value,
        "ended_since": _micros_or(wanted.ended_since, 0),
        "ended_until": ended_until,
    }
    for label, text in zip(_LABELS, wanted.label, strict=False):
        params[f"{label}_name"], params[f"{label}_value"] = parse_label(text)
    return params


def _micros_or(moment: datetime | None, default: Micros) -> Micros:
    return default if moment is None else to_micros(moment)


def _choose_index(
    reader: Reader, filters: tuple[str, ...], statuses: frozenset[Status], params: Params
) -> tuple[str, list[Params]]:
    """The index to walk, and the parameters of each range in it.

    It is the first that has few rows for its filter, or else the first that gives its many in order.
    """
    names = [name for name in _BY_PREFERENCE if name in filters]
    is_grouped = "status" in filters or "workflow" in filters

    def candidates() -> Iterator[tuple[str, list[Params]]]:
        for name in names:
            yield name, [params]
        if is_grouped:
            yield "group", _group_ranges(reader, statuses, params)

    fallback = None
    has_choice = len(names) + is_grouped > 1
    for name, ranges in candidates():
        is_by_age = _INDEXES[name].is_by_age
        if (is_by_age and not has_choice) or _has_few_rows(reader, _count(name, statuses), ranges):
            return name, ranges
        if is_by_age and fallback is None:
            fallback = name, ranges
    return fallback or ("age", [params])


def _group_ranges(reader: Reader, statuses: frozenset[Status], params: Params) -> list[Params]:
    return [params] if params["workflow"] else [params | {"workflow": it} for it in workflows_in(reader, statuses)]


def _has_few_rows(reader: Reader, counting: Statement, ranges: list[Params]) -> bool:
    count = 0
    for params in ranges:
        count += reader.value(counting, **params)
        if count >= _FEW:
            return False
    return True


def _across(index: _Index, query: Select[Any], statuses: frozenset[Status]) -> Select[Any] | CompoundSelect[Any]:
    return in_each_status(query, statuses) if index.is_by_status else query


def _newest_first(index: _Index, query: Select[Any]) -> Select[Any]:
    """A query of the index's rows that were created between `since` and `before`."""
    created_at = index.table.c.created_at if index.is_by_age else index.table.c.created_at + 0
    query = query.where(index.condition)
    if index.is_by_status:
        return query.order_by(_i.workflow.desc(), created_at.desc())
    return query.where(created_at.between(param("since"), param("before"))).order_by(created_at.desc())


@functools.lru_cache(maxsize=256)
def _count(name: str, statuses: frozenset[Status]) -> Statement:
    """Counts an index's rows, up to `_FEW`. The order keeps PostgreSQL from looking for them in a scan of the table."""
    index = _INDEXES[name]
    order = {"id": _i.key, "whole_id": _i.key, "ended": _i.finished_at}.get(name, index.table.c.created_at)
    leading = [_i.workflow] if index.is_by_status else []
    rows = select(order).where(index.condition).order_by(*leading, order).limit(_FEW)
    return Statement(select(func.count()).select_from(_across(index, rows, statuses).subquery()))


@functools.lru_cache(maxsize=256)
def search(index_name: str, filters: tuple[str, ...], statuses: frozenset[Status] = frozenset(Status)) -> Statement:
    """The statement that walks a filter's rows in an index, and tests these filters."""
    index = _INDEXES[index_name]
    table = index.table
    tests = [_TESTS[name] for name in filters]
    if table is tables.instances:
        key = _i.key
    else:
        key = table.c.instance
        is_its_instance = (_i.key == key, _i.created_at + 0 == table.c.created_at, _i.scope + "" == param("scope"))
        tests = [select(_i.key).where(*is_its_instance, *tests).correlate(table).scalar_subquery().is_not(None)]
    is_after_cursor = (table.c.created_at + 0 < param("last_at")) | (key + "" < param("last_key"))
    newest = _newest_first(index, select(table.c.created_at, key).where(is_after_cursor, *tests))
    # Asked to order by key too, PostgreSQL sorts the whole range whenever its statistics are behind.
    return Statement(
        _across(index, newest.fetch(param("count"), with_ties=True), statuses),
        sqlite=_across(index, newest.order_by((key + "").desc()).limit(param("count")), statuses),
        packed=True,
    )
