"""What a bulk action would do with each instance, read without a lock. The action itself decides again."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, case, false, select

from quiesce.model.durations import Micros
from quiesce.model.skips import Skip
from quiesce.model.statuses import TERMINAL, Kind, Status, StepStatus
from quiesce.storage.backends.statements import Statement, among, param
from quiesce.storage.finding.index_walks import IS_HELD_BY_CODE
from quiesce.storage.instances import repairs, retries
from quiesce.storage.schema import tables
from quiesce.storage.schema.instance import JobPause
from quiesce.storage.transaction.reader import Reader

_i, _s, _m = tables.instances.c, tables.steps.c, tables.mismatches.c
_p = tables.instances.alias("p").c

Reasons = dict[Skip, ColumnElement[bool]]


class Outlook(NamedTuple):
    created_at: Micros
    key: str
    skip: Skip | None
    is_compensated: bool


def _exists(column: Any, *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    # With EXISTS, PostgreSQL may choose to read the other table in full.
    return select(column).where(*conditions).limit(1).correlate(tables.instances).scalar_subquery().is_not(None)


_has_ended = _i.finished_at.is_not(None)
_is_spent = (_s.status == StepStatus.SUCCEEDED.value) & (_s.attempts == 0)
_is_compensation = _s.kind == Kind.COMPENSATION.value
_is_compensated = _i.ending.is_not(None) & _exists(_s.name, _s.instance == _i.key, _is_compensation, ~_is_spent)
_is_paused = (_i.status == Status.PAUSED.value) | _i.pausing


def _retry(has_step: bool) -> Reasons:
    is_recorded = _exists(_s.name, _s.instance == _i.key, _s.name == param("step"), ~_is_compensation)
    return {
        Skip.NOT_RETRYABLE: _i.status.not_in([it.value for it in retries.RETRYABLE]),
        **({Skip.NO_SUCH_STEP: ~is_recorded} if has_step else {Skip.COMPENSATED: _is_compensated}),
    }


def _cancel(force: bool) -> Reasons:
    return {
        Skip.ENDED: _has_ended,
        Skip.IDLE: _i.turn.is_(None) & _i.parent.is_(None),
        Skip.COMPENSATING: false() if force else _i.ending.is_not(None),
    }


def _pause(children: bool) -> Reasons:
    as_root = _i.job_pause == JobPause.ROOT.value
    as_own = _i.job_pause.is_(None) | (_i.job_pause != JobPause.MEMBER.value)
    return {Skip.ENDED: _has_ended, Skip.ALREADY_PAUSED: _is_paused & (as_root if children else as_own)}


def _resume(_: bool) -> Reasons:
    has_rejected_signal = _exists(_m.id, _m.instance == _i.key, _m.id > 0)
    is_stopped = _is_paused | (_i.status == Status.INTERRUPTED.value) | IS_HELD_BY_CODE | _i.job_pause.is_not(None)
    return {Skip.ENDED: _has_ended, Skip.NOT_PAUSED: ~is_stopped & ~has_rejected_signal}


def _delete(_: bool) -> Reasons:
    is_parent = (_p.key == _i.parent, _p.created_at + 0 <= _i.created_at, _p.epoch == _i.parent_epoch)
    return {
        Skip.NOT_ENDED: _i.status.not_in([it.value for it in sorted(TERMINAL)]),
        Skip.NEEDED_BY_PARENT: _exists(_p.key, *is_parent, _p.status + "" != Status.FINISHED.value),
    }


_REASONS: dict[str, Callable[[bool], Reasons]] = {
    "retry": _retry,
    "cancel": _cancel,
    "pause": _pause,
    "resume": _resume,
    "delete": _delete,
}


@functools.cache
def _statement(action: str, has_option: bool) -> Statement:
    skip = case(*((condition, reason.value) for reason, condition in _REASONS[action](has_option).items()))
    is_compensated = _is_compensated if action == "retry" else false()
    columns = (_i.created_at, _i.key, skip.label("skip"), is_compensated.label("is_compensated"), _i.parent)
    return Statement(select(*columns).where(among(_i.key, "keys")), packed=True)


def read(reader: Reader, action: str, keys: list[str], request: repairs.Request) -> list[Outlook]:
    """The outlook of each instance that exists, oldest first."""
    statement = _statement(action, bool(request.from_step or request.force or request.children))
    outlooks, reached = [], set()
    for created_at, key, skip, is_compensated, parent in sorted(
        reader.rows(statement, keys=keys, step=request.from_step)
    ):
        is_reached = skip is None or (skip == Skip.NEEDED_BY_PARENT and parent in reached)
        if is_reached:
            reached.add(key)
        outlooks.append(Outlook(created_at, key, None if is_reached else Skip(skip), bool(is_compensated)))
    return outlooks
