"""An instance's parent and children, as far as they bear on what an operator should do next."""

from typing import NamedTuple

from sqlalchemy import case, select

from quiesce.model.statuses import Kind, Status, StepStatus
from quiesce.model.views import InstanceSummary
from quiesce.storage.backends.statements import Statement, json_field, param
from quiesce.storage.inspection import obstacles, undone
from quiesce.storage.records import joins, steps, summaries
from quiesce.storage.schema import tables
from quiesce.storage.schema.instance import Instance, id_of, key_of
from quiesce.storage.transaction.reader import Reader

SHOWN = 20
_CALLS = 5
_i, _s = tables.instances.c, tables.steps.c
_children = select(_i.key).where(_i.parent == param("key"), _i.created_at >= param("since")).limit(SHOWN)
_urgency = case(
    (_i.status == Status.FAULTED.value, 0),
    (_i.finished_at.is_(None) & (_i.status != Status.PENDING.value), 1),
    (_i.status != Status.FINISHED.value, 2),
    else_=3,
)
_MOST_URGENT = Statement(_children.where(_i.parent_epoch == param("epoch")).order_by(_urgency, _i.created_at))
_LATEST = Statement(_children.order_by(_i.created_at.desc()))
_FAILED_CALLS = Statement(
    select(_s.name, json_field(_s.value, "family"))
    .where(_s.instance == param("key"), _s.status == StepStatus.FAILED.value)
    .where(_s.kind.in_([Kind.CHILDREN.value, Kind.JOIN.value]))
    .order_by(_s.recorded_at.desc())
    .limit(_CALLS)
)
_ERROR = Statement(select(_i.error).where(_i.key == param("key")))
_members = select(_i.key, _i.status, _i.ending).where(_i.family == param("family")).order_by(_i.ordinal).limit(1)
_FIRST_FAILED = Statement(_members.where(_i.essential, _i.status + "" != Status.FINISHED.value, _i.finished_at + 0 > 0))
_FIRST_FINISHED = Statement(_members.where(_i.status + "" == Status.FINISHED.value))
_FIRST_LIVE = Statement(_members.where(_i.finished_at.is_(None)))
_FIRST = Statement(_members)


class FailedCall(NamedTuple):
    """A call for children that has faulted the parent, and how those children stand now."""

    name: str
    child: str | None
    """One that has ended without a result, or else one that is live. None if all have finished since."""
    status: str | None
    is_compensated: bool = False


def children(reader: Reader, parent: Instance, of_this_run: bool) -> list[InstanceSummary]:
    """Up to `SHOWN`: those of the current run with the faulted and the live ones first, or else the latest of all."""
    since = max(parent.created_at, parent.started_at or 0) if of_this_run else parent.created_at
    found = reader.rows(_MOST_URGENT if of_this_run else _LATEST, key=parent.key, since=since, epoch=parent.epoch)
    keys = [key for (key,) in found]
    rows = {key_of(reader.scope, row[0]): row for row in reader.rows(summaries.OF_KEYS, keys=keys)} if keys else {}
    return [InstanceSummary(**summaries.fields_of(rows[key], {})) for key in keys if key in rows]


def parent_of(reader: Reader, child: Instance) -> Instance | None:
    """The parent, if it is still in the run that started the child."""
    parent = obstacles.read_instances(reader, [child.parent]).get(child.parent) if child.parent else None
    is_same_run = parent is not None and child.is_child_of(parent) and parent.epoch == child.parent_epoch
    return parent if is_same_run else None


def winner_over(reader: Reader, child: Instance) -> str | None:
    """The id of the child that has won the race which this one was in."""
    found = reader.rows(_FIRST_FINISHED, family=child.family) if child.family and joins.is_race(child.family) else []
    return id_of(found[0][0]) if found else None


def failed_calls(reader: Reader, parent: Instance) -> list[FailedCall]:
    """For a Faulted parent. A failure that it has handled is left out."""
    failure = steps.decode_failure(reader.value(_ERROR, key=parent.key))
    causes = failure.calls if failure else []
    calls = [call for call in reader.rows(_FAILED_CALLS, key=parent.key) if call[0] in causes or not causes]
    return [_standing(reader, name, family) for name, family in calls if reader.rows(_FIRST, family=family)]


def _standing(reader: Reader, name: str, family: str) -> FailedCall:
    if joins.is_race(family) and reader.rows(_FIRST_FINISHED, family=family):
        return FailedCall(name, None, None)
    found = reader.rows(_FIRST_FAILED, family=family)
    if found:
        key, status, ending = found[0]
        return FailedCall(name, id_of(key), status, ending is not None and undone.read(reader, key) is not None)
    found = reader.rows(_FIRST_LIVE, family=family)
    return FailedCall(name, id_of(found[0][0]), found[0][1]) if found else FailedCall(name, None, None)
