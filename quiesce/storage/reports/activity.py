"""What the scope has been doing, at a cost that stays low however many instances it holds."""

from dataclasses import dataclass

from sqlalchemy import case, func, select

from quiesce.model.durations import Micros
from quiesce.model.statuses import Status
from quiesce.storage.backends.statements import Statement, param
from quiesce.storage.schema.tables import instances
from quiesce.storage.transaction.reader import Reader

COUNTED = 100_000
"""Counting one status stops here."""
_SAMPLED = 250

_i = instances.c
_in_scope = _i.scope == param("scope")
IN_PERIOD = (_in_scope, _i.finished_at.is_not(None), _i.finished_at >= param("start"), _i.finished_at < param("end"))
# Ordered as the index is. Otherwise PostgreSQL expects to reach the limit sooner with a table scan.
_of_status = select(_i.workflow).where(_in_scope, _i.status == param("status")).order_by(_i.workflow)
_COUNT = Statement(select(func.count()).select_from(_of_status.limit(COUNTED).subquery()))
_ENDED = Statement(select(func.count()).where(*IN_PERIOD))
# The index has no status, and fetching the row of every instance that ended would cost too much.
_sample = select(_i.status).where(*IN_PERIOD).order_by(_i.finished_at).limit(_SAMPLED).subquery()
_FAULTED = Statement(select(func.count(), func.count(case((_sample.c.status == Status.FAULTED.value, 1)))))


@dataclass(frozen=True)
class Bucket:
    """The instances that ended in one period."""

    start: Micros
    ended: int
    faulted: int
    is_estimate: bool
    """Whether `faulted` is scaled up from a sample, and for one workflow `ended` too."""


def counts(reader: Reader) -> dict[Status, int]:
    """The number of instances in each status, up to `COUNTED`."""
    found = reader.gather(*((_COUNT, {"status": status.value}) for status in Status))
    return {status: rows[0][0] for status, rows in zip(Status, found, strict=True)}


def latest_periods(reader: Reader, width: Micros, count: int) -> list[dict[str, Micros]]:
    """The parameters of `IN_PERIOD` for each of them. The last period is the current one."""
    end = (reader.clock.now() // width + 1) * width
    return [{"start": start, "end": start + width} for start in range(end - count * width, end, width)]


def ended_in(reader: Reader, periods: list[dict[str, Micros]]) -> list[int]:
    return [rows[0][0] for rows in reader.gather(*((_ENDED, period) for period in periods))]


def throughput(reader: Reader, width: Micros, count: int) -> list[Bucket]:
    """The instances that ended in each of the latest `count` periods."""
    periods = latest_periods(reader, width, count)
    totals = ended_in(reader, periods)
    busy = [period for period, total in zip(periods, totals, strict=True) if total]
    samples = iter(reader.gather(*((_FAULTED, period) for period in busy)) if busy else ())
    buckets = []
    for period, total in zip(periods, totals, strict=True):
        seen, faulted = next(samples)[0] if total else (0, 0)
        buckets.append(Bucket(period["start"], total, round(total * faulted / max(seen, 1)), total > seen))
    return buckets
