"""Which of a compensated instance's calls were undone, for whoever must choose where a retry begins."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from sqlalchemy import case, func, select

from quiesce.model.statuses import Kind, StepStatus
from quiesce.storage.backends.statements import Statement, json_field, param
from quiesce.storage.schema.tables import steps
from quiesce.storage.transaction.reader import Reader

LISTED = 20
_s = steps.c
_call = steps.alias("call_row")
_its_own = _s.instance == param("key")
_is_compensation = _s.kind == Kind.COMPENSATION.value
_has_run = _s.attempts > 0
_is_armed = _s.status == StepStatus.ARMED.value
_is_followed = (_call.c.instance == param("key")) & (_call.c.name == _s.follows)
_family = case((_call.c.kind == Kind.JOIN.value, json_field(_call.c.value, "family")))
_compensations = (
    select(_s.name, _s.status, _call.c.name.label("call"), _call.c.recorded_at, _family.label("family"))
    .select_from(steps.outerjoin(_call, _is_followed))
    .where(_its_own, _is_compensation)
)
_time = func.coalesce(_call.c.recorded_at, 0)
# A spent one has succeeded without an attempt.
_BEGUN = Statement(
    _compensations.where(_has_run | ~_s.status.in_([StepStatus.SUCCEEDED.value, StepStatus.ARMED.value]))
    .order_by(_time)
    .limit(1_000)
)
_NEWEST_ARMED = Statement(_compensations.where(_is_armed).order_by(_time.desc()).limit(1))
_FIRST_CALL = Statement(
    select(_s.name, _s.recorded_at).where(_its_own, ~_is_compensation).order_by(_s.recorded_at).limit(1)
)
_SPAWNS = Statement(
    select(json_field(_s.value, "family").label("family"), _s.name, _s.recorded_at).where(
        _its_own, _s.kind == Kind.SPAWN.value
    ),
    packed=True,
)


class UndoneCall(NamedTuple):
    at: int
    name: str
    compensation: str
    outcome: Literal["undone", "failed", "cut off"]


@dataclass(frozen=True)
class Undone:
    calls: list[UndoneCall]
    """The first `LISTED`, in the order in which they ran."""
    has_more: bool
    first: UndoneCall
    """The first that was undone for certain, or else the first that may have been."""


def read(reader: Reader, key: str) -> Undone | None:
    """For an ended instance that has an `ending`. None means that a plain retry is allowed."""
    begun, armed = reader.gather((_BEGUN, {"key": key}), (_NEWEST_ARMED, {"key": key}))
    # They run newest first, so of those without an attempt only the newest can have been running at a forced cancel.
    rows = begun + armed
    # One that names no call was noted before all, or by release 1.0, and may undo any.
    first_call = reader.rows(_FIRST_CALL, key=key) if any(call is None for _, _, call, _, _ in rows) else []
    # A join only gives what its child has done, so the work begins again with the spawn.
    spawns = reader.rows(_SPAWNS, key=key) if any(family for *_, family in rows) else []
    spawn_of = {family: (name, at) for family, name, at in spawns}
    calls = []
    for compensation, status, call, at, family in rows:
        name, at = spawn_of.get(family, (call, at)) if call else (first_call or [("", 0)])[0]
        calls.append(UndoneCall(at, name, compensation, _outcome(status)))
    if not calls:
        return None
    calls.sort()
    first = next((call for call in calls if call.outcome == "undone"), calls[0])
    return Undone(calls[:LISTED], len(calls) > LISTED, first)


def _outcome(status: str) -> Literal["undone", "failed", "cut off"]:
    if status == StepStatus.SUCCEEDED:
        return "undone"
    return "failed" if status == StepStatus.FAILED else "cut off"
