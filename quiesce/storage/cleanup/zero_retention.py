"""Deleting the instances of workflows with `retention=0`, as soon as nothing needs them."""

from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, and_, func, or_, select, update

from quiesce.model.durations import Micros, micros
from quiesce.model.statuses import Kind, Status, StepStatus
from quiesce.storage.backends.statements import Statement, among, param
from quiesce.storage.cleanup import retention
from quiesce.storage.schema import tables
from quiesce.storage.schema.instance import GENERATED_ID, JobPause
from quiesce.storage.transaction.batch import Batch
from quiesce.storage.transaction.reader import Reader

GRACE = 3.0
"""The seconds for which an ended instance stays, in which every process that waits for it polls several times."""
_KEPT_FOR_READER = micros(6)
_LONGEST_READ = micros(3_600)
_i, _w, _s, _a = tables.instances.c, tables.workflows.c, tables.steps.c, tables.aliases.c
_p, _m = tables.instances.alias("parent_row").c, tables.instances.alias("member").c


def _finds_none(rows: Select[Any]) -> ColumnElement[bool]:
    """A lookup for each row, which no planner can turn into a scan as it can NOT EXISTS."""
    return rows.limit(1).correlate(tables.instances).scalar_subquery().is_(None)


_a_minute_ago = param("now") - micros(retention.CHOSEN_ID_KEPT)
# Only submissions and forks have fingerprints. Without the mark, as from a client of release 1.0, the id may be chosen.
_has_no_chosen_id = _i.fingerprints.is_(None) | (func.substr(_i.fingerprints, 1, len(GENERATED_ID)) == GENERATED_ID)
_recent_alias = select(_a.at).where(_a.instance == _i.key, _a.at + 0 >= _a_minute_ago)
# A parent that is Faulted or Cancelled may be retried, and a live one replays.
_parent_in_need = select(_p.key).where(
    _p.key == _i.parent,
    _p.epoch == _i.parent_epoch,
    _p.created_at + 0 <= _i.created_at,
    _p.status + "" != Status.FINISHED.value,
)
# Later stages and the losers of a race go by how their siblings have ended.
_live_sibling = select(_m.ordinal).where(_m.family == _i.family, _m.finished_at.is_(None)).order_by(_m.ordinal)
_failed_compensation = select(_s.name).where(
    _s.instance == _i.key, _s.kind == Kind.COMPENSATION.value, _s.status == StepStatus.FAILED.value
)
_is_spent = and_(
    _i.finished_at + 0 < param("now") - micros(GRACE),
    _has_no_chosen_id | (_i.finished_at + 0 < _a_minute_ago),
    func.coalesce(_i.kept_until, 0) < param("now"),
    func.coalesce(_i.job_pause, "") != JobPause.ROOT.value,  # A resume must still find its members through it.
    _i.submission_key.is_(None) | _finds_none(_recent_alias),
    or_(_i.parent.is_(None), _finds_none(_parent_in_need) & _finds_none(_live_sibling)),
    or_(_i.status + "" != Status.CANCELLED.value, _finds_none(_failed_compensation)),
)
_OLDEST = Statement(
    select(_i.created_at, _i.key, _is_spent.label("is_spent"))
    .where(_i.scope == param("scope"), _i.status == param("status"), _i.workflow == param("workflow"))
    .where(_i.created_at > param("after"))
    .order_by(_i.created_at)
    .limit(param("count")),
    packed=True,
)
_STILL_SPENT = Statement(select(_i.key).where(among(_i.key, "keys"), _i.status + "" == param("status"), _is_spent))
_is_zero = (_w.scope == param("scope"), (_w.retention == 0) | (_w.failed_retention == 0))
_POLICIES = Statement(select(_w.name, _w.retention, _w.failed_retention).where(*_is_zero))
_about_to_go = (
    among(_i.key, "keys"),
    _i.finished_at + 0 > param("now") - _LONGEST_READ,
    (_i.workflow + "").in_(select(_w.name).where(*_is_zero)),
)
_ABOUT_TO_GO = Statement(select(_i.key).where(*_about_to_go))
_KEEP = Statement(update(tables.instances).where(*_about_to_go).values(kept_until=param("now") + _KEPT_FOR_READER))


class Group(NamedTuple):
    status: str
    workflow: str


def find_groups(reader: Reader) -> list[Group]:
    """Each status and workflow that has instances and is kept for no time."""
    groups = []
    for workflow, period, failed_period in reader.rows(_POLICIES):
        if period == 0:
            groups += [Group(it.value, workflow) for it in (Status.FINISHED, Status.CANCELLED, Status.UNREACHABLE)]
        if failed_period == 0:
            groups.append(Group(Status.FAULTED.value, workflow))
    probes = [(_OLDEST, {**group._asdict(), "after": 0, "count": 1}) for group in groups]
    found = reader.gather(*probes) if probes else []
    return [group for group, rows in zip(groups, found, strict=True) if rows]


def find_spent(reader: Reader, group: Group, after: Micros, count: int) -> tuple[list[str], Micros | None]:
    """The next keys to delete, and the `after` for the next call, which is None at the end."""
    rows = reader.rows(_OLDEST, **group._asdict(), after=after, count=count)
    keys = [key for _, key, is_spent in rows if is_spent]
    return keys, max(row[0] for row in rows) if len(rows) == count else None


def delete_spent(batch: Batch, group: Group, keys: list[str]) -> None:
    """Delete those of the locked instances that are still spent. An operator may have retried one since."""
    spent = [key for (key,) in batch.rows(_STILL_SPENT, keys=keys, status=group.status)]
    if spent:
        retention.delete_instances(batch, spent, cutoff=None)


def about_to_go(reader: Reader, keys: list[str]) -> list[str]:
    """Those of the instances that have ended, and that a reader must `keep`."""
    return [key for (key,) in reader.rows(_ABOUT_TO_GO, keys=keys)]


def keep(batch: Batch, keys: list[str]) -> None:
    """Put off the deletion of these instances for a few seconds."""
    batch.run(_KEEP, keys=keys)
