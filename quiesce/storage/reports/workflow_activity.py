"""What one workflow has been doing, at a cost that stays low however many instances it has."""

import re
import statistics
from collections import Counter, defaultdict
from typing import NamedTuple

from sqlalchemy import func, select, tuple_

from quiesce.model import error_groups
from quiesce.model.durations import Micros
from quiesce.model.filters import InstanceFilter
from quiesce.model.statuses import TERMINAL, Kind, Status, StepStatus
from quiesce.storage.backends.statements import Statement, among, param
from quiesce.storage.finding import search, stored_errors
from quiesce.storage.reports import activity, step_samples
from quiesce.storage.reports.activity import Bucket
from quiesce.storage.schema.instance import id_of
from quiesce.storage.schema.tables import instances
from quiesce.storage.transaction.reader import Reader

COUNTED = 10_000
"""Counting one status of one workflow stops here."""
GROUPED = 2_000
"""So many of the newest Faulted instances are grouped by their error."""
_SAMPLED = 500
# A loop gives one step many names, with a number or an id in each.
_NUMBER = re.compile(r"[0-9a-f]{8}[0-9a-f-]{8,}|\d+")
_i = instances.c
_in_scope = _i.scope == param("scope")
# As a range of pairs, since with an equal workflow PostgreSQL may choose another index.
_of_workflow = tuple_(_i.workflow, _i.created_at).between(
    tuple_(param("workflow"), 0), tuple_(param("workflow"), 2**62)
)
_group = select().where(_in_scope, _i.status == param("status"), _of_workflow).order_by(_i.workflow, _i.created_at)
_COUNT = Statement(select(func.count()).select_from(_group.add_columns(_i.workflow).limit(COUNTED).subquery()))
_ends = _group.add_columns(_i.finished_at).limit(COUNTED).subquery()
_ENDS = Statement(select(_ends.c.finished_at).where(_ends.c.finished_at >= param("start")), packed=True)
_sample = select(_i.workflow, _i.status).where(*activity.IN_PERIOD).order_by(_i.finished_at).limit(_SAMPLED).subquery()
_SAMPLE = Statement(
    select(_sample.c.status, func.count()).where(_sample.c.workflow == param("workflow")).group_by(_sample.c.status)
)
_TIMES = Statement(select(_i.key, _i.finished_at).where(among(_i.key, "keys")), packed=True)


class FailureGroup(NamedTuple):
    error: str
    """The value of the filter `error` that selects it."""
    example: str
    """The start of the newest instance's error."""
    ids: list[str]
    last_at: Micros


class StepTimes(NamedTuple):
    name: str
    kind: str
    runs: int
    failed: int
    seconds: list[float]
    """How long each successful run took, the shortest first."""

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    @property
    def slow(self) -> float:
        """The 95th percentile."""
        return self.seconds[-1 - len(self.seconds) // 20]


def counts(reader: Reader, workflows: list[str]) -> dict[str, dict[Status, int]]:
    """The number of each workflow's instances in each status, up to `COUNTED`."""
    queries = [(_COUNT, {"workflow": name, "status": it.value}) for name in workflows for it in Status]
    found = iter(reader.gather(*queries) if queries else ())
    return {name: {status: next(found)[0][0] for status in Status} for name in workflows}


def throughput(reader: Reader, workflow: str, by_status: dict[Status, int], width: Micros, count: int) -> list[Bucket]:
    """Its instances that ended in each of the latest `count` periods.

    No index has both the workflow and the end. So a status with few instances is read in full, and one with many is
    estimated from its share among the first that ended in each period.
    """
    periods = activity.latest_periods(reader, width, count)
    start = periods[0]["start"]
    ended: list[Counter[Status]] = [Counter() for _ in periods]
    many = {status for status in TERMINAL if by_status[status] >= COUNTED}
    for status in TERMINAL - many:
        for (at,) in reader.rows(_ENDS, workflow=workflow, status=status.value, start=start):
            ended[min((at - start) // width, count - 1)][status] += 1
    totals = activity.ended_in(reader, periods) if many else [0] * count
    for period, total, its in zip(periods, totals, ended, strict=True):
        for status, seen in reader.rows(_SAMPLE, workflow=workflow, **period) if total else ():
            if status in many:
                its[Status(status)] = round(seen * max(total / _SAMPLED, 1))
    return [
        Bucket(period["start"], its.total(), its[Status.FAULTED], total > _SAMPLED)
        for period, total, its in zip(periods, totals, ended, strict=True)
    ]


def failures(reader: Reader, workflow: str) -> list[FailureGroup]:
    """The newest Faulted instances by their error, the largest group first."""
    keys, _ = search.find_keys(
        reader, InstanceFilter.model_construct(workflow=workflow, status=[Status.FAULTED]), GROUPED, None
    )
    errors, times = stored_errors.read(reader, keys), {key: at for key, at in reader.rows(_TIMES, keys=keys) if at}
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for key in keys:
        if key in errors and key in times:
            groups[error_groups.group_of(errors[key])].append(key)
    found = (
        FailureGroup(error, errors[its[0]], list(map(id_of, its)), max(times[key] for key in its))
        for error, its in groups.items()
    )
    return sorted(found, key=lambda group: -len(group.ids))


def step_times(reader: Reader, workflow: str) -> tuple[list[StepTimes], int]:
    """The calls of its newest instances that have run, in their order; and how many instances they come from.

    Those that have ended are sampled apart from the others, or a backlog would hide the last steps.
    """
    keys: list[str] = []
    for statuses in (TERMINAL - {Status.UNREACHABLE}, {Status.EXECUTING, Status.SUSPENDED, Status.PAUSED, Status.IDLE}):
        wanted = InstanceFilter.model_construct(workflow=workflow, status=list(statuses))
        keys += search.find_keys(reader, wanted, step_samples.INSTANCES // 2, None)[0]
    sample = step_samples.read(reader, keys)
    calls: defaultdict[tuple[str, str], list[step_samples.Call]] = defaultdict(list)
    for records in sorted(sample.values(), key=len, reverse=True):
        for it in records:
            has_run = it.kind != Kind.COMPENSATION or it.attempts
            if has_run and it.status in (StepStatus.SUCCEEDED, StepStatus.FAILED):
                calls[_NUMBER.sub("#", it.name), it.kind].append(it)
    return [_times_of(name, kind, its) for (name, kind), its in calls.items()], len(sample)


def _times_of(name: str, kind: str, calls: list[step_samples.Call]) -> StepTimes:
    seconds = sorted((it.recorded_at - it.started_at) / 1e6 for it in calls if it.status == StepStatus.SUCCEEDED)
    names = {it.name for it in calls}
    return StepTimes(names.pop() if len(names) == 1 else name, kind, len(calls), len(calls) - len(seconds), seconds)
