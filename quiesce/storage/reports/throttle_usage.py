"""Throttles with their limits and workflows, at a cost that stays low however many attempts wait."""

from dataclasses import dataclass

from sqlalchemy import case, func, select

from quiesce.model.durations import Micros
from quiesce.model.statuses import Status
from quiesce.storage.backends.statements import Statement, among, param
from quiesce.storage.instances.throttles.state import Limits, State
from quiesce.storage.schema.tables import instances, throttle_waiters, throttles
from quiesce.storage.transaction.reader import Reader

COUNTED = 20_000
"""About so many waiters are counted in one call."""
_i, _t, _w = instances.c, throttles.c, throttle_waiters.c
_STATES = Statement(
    select(_t.name, _t.state).where(_t.scope == param("scope"), among(_t.name, "names")).order_by(_t.name)
)
_front = (
    select(_w.instance, _w.concurrency, _w.rate, _w.period)
    .where(_w.line == param("line"))
    .order_by(_w.position, _w.id)
    .limit(param("count"))
    .subquery("waiter")
)
_status = select(_i.status).where(_i.key == _front.c.instance, _i.finished_at.is_(None)).correlate(_front)
_limits = (_front.c.concurrency, _front.c.rate, _front.c.period)
_is_waiting = _status.scalar_subquery() != Status.PAUSED.value
_WAITERS = Statement(select(*_limits, func.count(), func.count(case((_is_waiting, 1)))).group_by(*_limits))


@dataclass(frozen=True)
class Usage:
    name: str
    running: int
    waiting: int
    has_more_waiting: bool
    """Whether counting stopped before the end of a line."""
    held_until: Micros | None
    limits: list[Limits]
    """Each that an attempt names which runs or waits."""
    workflows: list[str]
    """Those whose attempts wait."""


def of(reader: Reader, names: list[str]) -> list[Usage]:
    """Those of the throttles that are still in use, by name."""
    reader.control()  # Sets the clock by the database's.
    now = reader.clock.now()
    states = [State.decode(name, text, now) for name, text in reader.rows(_STATES, names=names)]
    lines = [line for state in states for line in state.lines]
    share = max(COUNTED // max(len(lines), 1), 1)
    counted = reader.gather(*((_WAITERS, {"line": line, "count": share + 1}) for line in lines)) if lines else []
    waiters = dict(zip(lines, counted, strict=True))
    usages = []
    for state in states:
        groups = [group for line in state.lines for group in waiters[line]]
        limits = [Limits(it.concurrency, it.rate, it.period) for it in state.places.values()]
        limits += [*state.not_begun(), *(Limits(*group[:3]) for group in groups)]
        usage = Usage(
            name=state.name,
            running=len(state.places),
            waiting=len(state.reservations) + sum(waiting for *_, waiting in groups),
            has_more_waiting=any(sum(seen for *_, seen, _ in waiters[line]) > share for line in state.lines),
            held_until=state.held_until if state.held_until > now else None,
            limits=list(dict.fromkeys(limits)),
            workflows=sorted({workflow for workflow, _ in state.lines.values()}),
        )
        usages.append(usage)
    return usages
