"""Deleting what has outlived its retention, in bounded batches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import delete, func, select, tuple_

from quiesce.model.durations import Micros, micros
from quiesce.model.statuses import TERMINAL, Status
from quiesce.storage.admission import fair_queuing
from quiesce.storage.backends.statements import Statement, among, param
from quiesce.storage.finding.groups import status_groups
from quiesce.storage.instances import key_repairs, keyed_submissions, mismatches
from quiesce.storage.records import asks, streams
from quiesce.storage.schema import tables
from quiesce.storage.transaction.batch import Batch
from quiesce.storage.transaction.positions import LAST_POSITION
from quiesce.storage.transaction.reader import Reader

BATCH = 500
CHOSEN_ID_KEPT = 60
"""The seconds for which `retention=0` keeps an instance whose id was chosen, so that a repeat finds it."""
_POSITIONS_BATCH = 4 * BATCH
_FOREVER = -1
_RECEIPTS_KEPT = micros(30 * 86_400)
_i, _w, _a, _s = tables.instances.c, tables.workflows.c, tables.audit.c, tables.signals.c
_f = tables.follow_ups.c
_parent = tables.instances.alias("parent_row")
_is_needed_by_parent = select(_parent.c.key).where(
    _parent.c.key == _i.parent, _parent.c.epoch == _i.parent_epoch, _parent.c.created_at <= _i.created_at
)
_POLICIES = Statement(select(_w.name, _w.retention, _w.failed_retention).where(_w.scope == param("scope")))
_OLDEST = Statement(
    select(_i.created_at, _i.key, _i.finished_at, _is_needed_by_parent.scalar_subquery())
    .where(_i.scope == param("scope"), _i.status == param("status"), _i.workflow == param("workflow"))
    .where(_i.created_at > param("after"), _i.created_at < param("cutoff"))
    .order_by(_i.created_at)
    .limit(param("count"))
)
# The row is checked again when it is deleted, because an operator may have retried it since it was read.
_DELETE_INSTANCES = Statement(
    delete(tables.instances)
    .where(among(_i.key, "keys"), _i.finished_at + 0 < param("cutoff"), ~_is_needed_by_parent.exists())
    .returning(_i.key)
)
_DELETE_LOCKED = Statement(delete(tables.instances).where(among(_i.key, "keys")).returning(_i.key))
_DELETE_PARTS = [
    Statement(delete(table).where(among(table.c.instance, "keys")))
    for table in (
        tables.steps,
        tables.forgotten_steps,
        tables.labels,
        tables.log,
        tables.variables,
        tables.signals,
        tables.mismatches,
        tables.stops,
        tables.asks,
        tables.keys,
        tables.aliases,
        tables.throttle_waiters,
        tables.fair_places,
    )
] + streams.DELETE_ALL
# A follow-up that stands for a waiting instance stays until that has its timer, or nothing would ever start it.
_DELETE_PARTS.append(Statement(delete(tables.follow_ups).where(among(_f.instance, "keys"), _f.signals > 0)))
_j = tables.job_changes.c
_DELETE_PARTS.append(
    Statement(delete(tables.job_changes).where(_j.scope == param("scope"), among(_j.instance, "keys")))
)
_in_scope = _a.scope == param("scope")
_first_audits = select(_a.number).where(_in_scope).order_by(_a.number).limit(BATCH).correlate(None)
_last_audit = select(func.max(_a.number)).where(_in_scope).correlate(None).scalar_subquery()
# An idempotency key is normally deleted with its instance, but an instance that starts over may live for ever.
_starts_over = select(_i.epoch).where(_i.key == _s.instance).correlate(tables.signals).scalar_subquery() > 0
_spent_keys = select(_s.instance, _s.key).where(
    _s.scope == param("scope"), _s.consumed_at < param("cutoff"), _starts_over
)
# The same goes for the note of a stop. One without an instance was left by the retention of release 1.0.
_t = tables.stops.c
_epoch = select(_i.epoch).where(_i.key == _t.instance, _i.created_at + 0 == _t.created_at).correlate(tables.stops)
_spent_stops = select(_t.node, _t.created_at, _t.instance).where(
    _t.scope == param("scope"), _t.at < param("cutoff"), func.coalesce(_epoch.scalar_subquery(), 1) > 0
)
_p = tables.positions.c
_first_positions = select(_p.position).where(_p.scope == param("scope")).order_by(_p.position).limit(_POSITIONS_BATCH)
_TRIM_POSITIONS = Statement(
    delete(tables.positions)
    .where(_p.scope == param("scope"), _p.position.in_(_first_positions.correlate(None)), _p.position < LAST_POSITION)
    .returning(_p.position)
)
_TRIMS = [
    # The last entry stays, since the next one is numbered from it.
    Statement(
        delete(tables.audit)
        .where(_in_scope, _a.number.in_(_first_audits), _a.number < _last_audit, _a.at < param("cutoff"))
        .returning(_a.number)
    ),
    Statement(
        delete(tables.signals)
        .where(tuple_(_s.instance, _s.key).in_(_spent_keys.limit(BATCH).correlate(None)))
        .returning(_s.key)
    ),
    Statement(
        delete(tables.stops)
        .where(tuple_(_t.node, _t.created_at, _t.instance).in_(_spent_stops.limit(BATCH).correlate(None)))
        .returning(_t.node)
    ),
]
_DELETE_RECEIPTS = Statement(delete(tables.receipts).where(tables.receipts.c.at < param("cutoff")))


@dataclass(frozen=True, slots=True)
class Policy:
    """A workflow's own periods in seconds. None follows the setting, and infinity keeps for ever."""

    workflow: str
    retention: float | None
    failed_retention: float | None


@dataclass(frozen=True, slots=True)
class Sweep:
    """The instances of one status and workflow that ended before `cutoff`."""

    status: Status
    workflow: str
    cutoff: Micros


def declare(batch: Batch, policies: Sequence[Policy]) -> None:
    """Store the workflows' retention periods, so that nodes without their code apply them too."""
    for policy in policies:
        row = (batch.scope, policy.workflow, _stored_period(policy.retention), _stored_period(policy.failed_retention))
        batch.put(tables.workflows, tuple(tables.workflows.columns.keys()), row)


def _stored_period(seconds: float | None) -> int | None:
    if seconds is None:
        return None
    return _FOREVER if math.isinf(seconds) else micros(seconds)


def plan(reader: Reader, default: float) -> list[Sweep]:
    """A sweep for each terminal status and workflow that has instances and does not keep them for ever."""
    reader.control()  # Sets the clock by the database's.
    policies = {name: periods for name, *periods in reader.rows(_POLICIES)}
    sweeps = []
    for status, workflow in status_groups(reader, sorted(TERMINAL)):
        retention, failed_retention = policies.get(workflow, (None, None))
        period = failed_retention if status == Status.FAULTED and failed_retention is not None else retention
        if not period:
            # With a period of zero, this is for what `zero_retention` keeps, such as a fault.
            seconds = default if period is None else max(default, CHOSEN_ID_KEPT)
            period = _FOREVER if math.isinf(seconds) else micros(seconds)
        if period != _FOREVER:
            sweeps.append(Sweep(status, workflow, reader.clock.now() - period))
    return sweeps


def expired(reader: Reader, sweep: Sweep, after: Micros, count: int) -> tuple[list[str], Micros | None]:
    """The next keys to delete, and the `after` for the next call, which is None at the end."""
    rows = reader.rows(
        _OLDEST, status=sweep.status.value, workflow=sweep.workflow, after=after, cutoff=sweep.cutoff, count=count
    )
    keys = [key for _, key, finished_at, parent in rows if finished_at < sweep.cutoff and parent is None]
    return keys, rows[-1][0] if len(rows) == count else None


def delete_instances(batch: Batch, keys: list[str], cutoff: Micros | None) -> None:
    """Delete those of the instances that are still expired, with their rows in every table.

    Without a `cutoff` it deletes them all, and the caller has locked them and seen that they have ended.
    """
    key_repairs.repair_before_deletion(batch, keys)
    statement = _DELETE_LOCKED if cutoff is None else _DELETE_INSTANCES
    deleted = [key for (key,) in batch.rows(statement, keys=keys, cutoff=cutoff)]
    for key in deleted:
        batch.instances.pop(key, None)
    batch.db.gather(*((part, {"scope": batch.scope, "keys": deleted}) for part in _DELETE_PARTS))


def trim(batch: Batch, period: float) -> int:
    """Delete a batch of old audit entries, consumed signals' keys, notes of stops, positions and receipts.

    Returns how many rows were deleted, not counting receipts.
    """
    batch.run(_DELETE_RECEIPTS, cutoff=batch.now - _RECEIPTS_KEPT)
    count = len(batch.rows(_TRIM_POSITIONS))
    count += fair_queuing.trim(batch, BATCH)
    count += mismatches.trim(batch, BATCH, 0 if math.isinf(period) else batch.now - micros(period))
    if math.isinf(period):
        return count
    count += asks.trim(batch, BATCH, batch.now - micros(period))
    count += keyed_submissions.trim(batch, BATCH, batch.now - micros(period))
    return count + sum(len(batch.rows(statement, cutoff=batch.now - micros(period))) for statement in _TRIMS)
