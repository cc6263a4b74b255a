"""The latest part of one instance's history, with large values cut short."""

import heapq
import itertools
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import func, select

from quiesce.model.codec.plain import loads
from quiesce.model.durations import Micros
from quiesce.storage.backends.statements import Statement, among, param
from quiesce.storage.records.forgotten_steps import PREVIEW
from quiesce.storage.schema import tables
from quiesce.storage.transaction.reader import Reader

_s, _l, _v, _f = tables.steps.c, tables.log.c, tables.variables.c, tables.forgotten_steps.c
# No index orders the steps, so the names are found first. Otherwise every value would be read for the sort.
_LATEST_NAMES = Statement(
    select(_s.name)
    .where(_s.instance == param("key"), _s.recorded_at < param("before"))
    .order_by(_s.recorded_at.desc())
    .limit(param("count")),
    packed=True,
)
_STEPS = Statement(
    select(_s.name, _s.kind, _s.status, _s.attempts, _s.execution, _s.started_at, _s.recorded_at, _s.error)
    .add_columns(func.substr(_s.value, 1, PREVIEW + 1).label("preview"), _s.due_at)
    .where(_s.instance == param("key"), among(_s.name, "names"), _s.recorded_at < param("before")),
    packed=True,
)
_FORGOTTEN = Statement(
    select(_f.name, _f.kind, _f.status, _f.attempts, _f.execution, _f.started_at, _f.recorded_at, _f.error, _f.preview)
    .where(_f.instance == param("key"), _f.created_at == param("created_at"), _f.recorded_at < param("before"))
    .order_by(_f.recorded_at.desc())
    .limit(param("count")),
    packed=True,
)
_LOG = Statement(
    select(_l.number, _l.event, _l.at, _l.execution, _l.payload)
    .where(_l.instance == param("key"), _l.number < param("before"))
    .order_by(_l.number.desc())
    .limit(param("count")),
    packed=True,
)
_VARIABLES = Statement(
    select(_v.name, func.substr(_v.value, 1, PREVIEW + 1).label("preview"), _v.updated_at)
    .where(_v.instance == param("key"))
    .order_by(_v.name)
    .limit(param("count")),
    packed=True,
)


class Step(NamedTuple):
    name: str
    kind: str
    status: str
    attempts: int
    execution: int
    started_at: Micros
    at: Micros
    error: str | None
    preview: str | None
    due_at: Micros | None = None
    is_forgotten: bool = False
    """Whether it is only a copy of a record that a retry has forgotten."""


class Logged(NamedTuple):
    number: int
    event: str
    at: Micros
    execution: int
    payload: dict[str, Any]


class Variable(NamedTuple):
    name: str
    preview: str
    updated_at: Micros


class Position(NamedTuple):
    """Where a page of history ends: it has only what comes before this log entry and this step's time."""

    entry: int = 2**62
    step: Micros = 2**62


@dataclass(frozen=True)
class History:
    """A page of history. `earlier` is the position of the page before it, if there is one."""

    steps: list[Step]
    log: list[Logged]
    earlier: Position | None


def read(reader: Reader, key: str, limit: int, before: Position, created_at: Micros) -> History:
    """The latest `limit` steps and log entries together, each list oldest first. `created_at` is the instance's."""
    common = {"key": key, "count": limit + 1}
    names = [name for (name,) in reader.rows(_LATEST_NAMES, **common, before=before.step)]
    step_rows, forgotten_rows, log_rows = reader.gather(
        (_STEPS, {"key": key, "names": names, "before": before.step}),
        (_FORGOTTEN, {**common, "before": before.step, "created_at": created_at}),
        (_LOG, {**common, "before": before.entry}),
    )
    recorded = [Step(*row) for row in step_rows] + [Step(*row)._replace(is_forgotten=True) for row in forgotten_rows]
    kinds: list[list[Step | Logged]] = [
        [*sorted(recorded, key=lambda it: it.at, reverse=True)],
        [Logged(number, event, at, execution, loads(text)) for number, event, at, execution, text in log_rows],
    ]
    latest = list(itertools.islice(heapq.merge(*kinds, key=lambda it: (it.execution, it.at), reverse=True), limit))
    steps = [it for it in reversed(latest) if isinstance(it, Step)]
    log = [it for it in reversed(latest) if isinstance(it, Logged)]
    earlier = Position(log[0].number if log else before.entry, steps[0].at if steps else before.step)
    return History(steps, log, earlier if len(recorded) + len(log_rows) > limit else None)


def variables(reader: Reader, key: str, limit: int) -> list[Variable]:
    """The instance's first `limit` variables, by name."""
    return [Variable(*row) for row in reader.rows(_VARIABLES, key=key, count=limit)]
