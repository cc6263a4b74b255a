"""Commits a batch of nothing but successful steps and plain finishes, the commonest kind, without loading any instance.

Such a write needs only the fence, which is checked under the row's lock. It needs no receipt either, since making it
twice is harmless. On PostgreSQL it is one round trip. Whatever this does not store goes into an ordinary batch.
"""

import operator
from typing import Any

from sqlalchemy import ColumnElement, literal_column, text

from quiesce.model.durations import Micros
from quiesce.model.statuses import Event, Kind, Status
from quiesce.storage.backends.database import Connection
from quiesce.storage.backends.sqlite.connection import SqliteConnection
from quiesce.storage.backends.statements import (
    POSTGRES_CLOCK,
    POSTGRES_UP_SINCE,
    Query,
    Statement,
    on_conflict,
)
from quiesce.storage.instances.plain_finishes import UNSET_FLAGS, UNSET_VALUES, PlainFinish
from quiesce.storage.records import steps
from quiesce.storage.records.steps import PendingVariables, Record
from quiesce.storage.schema import tables
from quiesce.storage.schema.instance import Fence, fence_holds
from quiesce.storage.schema.scope import Clock
from quiesce.storage.transaction.batch import LOG_COLUMNS

LARGEST_VALUE = 16_384
_STEP, _FINISH_EVENT = Kind.STEP.value, Event.FINISHED.value
_COLUMNS = steps.ROW_COLUMNS
_NAMES = ", ".join(_COLUMNS)
_SET_FINISHED = f"status = '{Status.FINISHED}', node = NULL, error = NULL, logged = logged + 1"
_IS_PLAIN = " AND ".join([*(f"{name} IS NULL" for name in UNSET_VALUES), *(f"NOT {name}" for name in UNSET_FLAGS)])


def _fence_as_sql(execution: str, node: str, created_at: str, fence: tuple[str, str, str, str]) -> str:
    given: list[ColumnElement[Any]] = [literal_column(name) for name in fence]
    return str(fence_holds(literal_column(execution), literal_column(node), literal_column(created_at), given))


_FENCE_HOLDS = _fence_as_sql(
    "i.executions", "i.node", "i.created_at", ("r.instance", "r.execution", ":node", "r.created_at")
)
_TYPED_COLUMNS = ", ".join(f"{name} {tables.steps.c[name].type}" for name in _COLUMNS)
# An instance with crashes goes into an ordinary batch, which clears its count.
# A pooler hides a failover, after which the cycles must first be checked against what has survived.
_MAY_WRITE = f"{_FENCE_HOLDS} AND i.crashes = 0 AND {POSTGRES_UP_SINCE} = :server_started_at"
_RECORD_IF_OWNED = Statement(
    text(
        f"INSERT INTO quiesce_steps ({_NAMES}) SELECT {_NAMES}"
        f" FROM json_to_recordset(:rows) AS r ({_TYPED_COLUMNS}, created_at bigint), LATERAL ("
        "SELECT node, executions, created_at, crashes FROM quiesce_instances WHERE key = r.instance"
        # OFFSET keeps the conditions below out of this lookup, which could otherwise go by the node's index.
        " OFFSET 0 FOR UPDATE) i"
        f" WHERE {_MAY_WRITE}{on_conflict(tables.steps, _COLUMNS)} RETURNING instance, execution"
    ),
    hot=True,
)
_FINISH_IF_PLAIN = Statement(
    text(
        f"WITH plain AS MATERIALIZED (SELECT r.instance, r.value, {POSTGRES_CLOCK} + :offset AS now"
        " FROM json_to_recordset(:rows) AS r (instance text, execution bigint, created_at bigint, value text),"
        f" LATERAL (SELECT node, executions, created_at, crashes, {_IS_PLAIN} AS is_plain"
        " FROM quiesce_instances WHERE key = r.instance"
        # It waits for no lock, since the batch's steps have taken theirs already and the order of keys is lost.
        f" OFFSET 0 FOR UPDATE SKIP LOCKED) i WHERE {_MAY_WRITE} AND i.is_plain),"
        f" finished AS (UPDATE quiesce_instances SET {_SET_FINISHED}, result = value,"
        " finished_at = greatest(now, created_at), updated_at = greatest(now, updated_at)"
        " FROM plain WHERE key = instance RETURNING key, logged, now, executions)"
        f" INSERT INTO quiesce_log ({', '.join(LOG_COLUMNS)}) SELECT key, logged, :event, now, executions, '{{}}'"
        " FROM finished RETURNING instance, execution"
    ),
    hot=True,
)
POSTGRES_ONLY = (_RECORD_IF_OWNED, _FINISH_IF_PLAIN)

# On SQLite each row begins with its fence. Each plus keeps the lookup from going by another index than the key's.
_OWNS = "key = column1 AND crashes = 0 AND " + _fence_as_sql(
    "executions", "+node", "+created_at", ("column1", "column2", "column3", "column4")
)
_SQLITE_RECORD = (
    f"INSERT INTO quiesce_steps ({_NAMES}) SELECT {', '.join(f'column{n + 5}' for n in range(len(_COLUMNS)))}"
    f" FROM ({{rows}}) CROSS JOIN quiesce_instances WHERE {_OWNS}{on_conflict(tables.steps, _COLUMNS)}"
)
_SQLITE_LOG_FINISH = (
    f"INSERT OR FAIL INTO quiesce_log ({', '.join(LOG_COLUMNS)})"
    f" SELECT key, logged + 1, '{_FINISH_EVENT}', column5, executions, '{{{{}}}}'"
    f" FROM ({{rows}}) CROSS JOIN quiesce_instances WHERE {_OWNS} AND {_IS_PLAIN}"
)
_SQLITE_FINISH = (
    f"UPDATE OR FAIL quiesce_instances SET {_SET_FINISHED}, result = column2,"
    " finished_at = max(column3, created_at), updated_at = max(column3, updated_at) FROM ({rows}) WHERE key = column1"
)

Success = tuple[Fence, Record]
_fence_of = operator.itemgetter(0)


def applies_to(record: Record, pending: PendingVariables | None) -> bool:
    """Whether a success with this record, and these variables to write beside it, may take the fast path."""
    return pending is None and record.kind == _STEP and len(record.value or "") <= LARGEST_VALUE


def commit(
    db: Connection, successes: list[Success], finishes: list[PlainFinish], clock: Clock, server_started_at: Micros
) -> list[Success | PlainFinish]:
    """Store the records and then the finishes, and end the open transaction. Returns those that were not stored."""
    for _, record in successes:
        record.recorded_at = record.place
    if not isinstance(db, SqliteConnection):
        return _commit_in_one_round_trip(db, successes, finishes, clock.offset, server_started_at)
    if _store_on_sqlite(db, successes, finishes, clock):
        db.commit()
        return []
    db.rollback()
    return [*successes, *finishes]


def store_beside_others(db: Connection, successes: list[Success], clock: Clock) -> bool:
    """Store the records in a transaction that goes on. Unless this returns True, write them all again in its batch.

    On PostgreSQL it does nothing, since the batch must lock all its instances in one order.
    """
    if not isinstance(db, SqliteConnection):
        return False
    for _, record in successes:
        record.recorded_at = record.place
    return _store_on_sqlite(db, successes, [], clock)


def _commit_in_one_round_trip(
    db: Connection, successes: list[Success], finishes: list[PlainFinish], offset: Micros, server_started_at: Micros
) -> list[Success | PlainFinish]:
    common = {"node": (successes or finishes)[0][0].node, "server_started_at": server_started_at}
    queries: list[Query] = []
    if successes:
        in_order = sorted(successes, key=_fence_of)  # As every other write locks them.
        rows = [
            dict(zip(_COLUMNS, steps.row_of(it.key, it.execution, record), strict=True), created_at=it.created_at)
            for it, record in in_order
        ]
        queries.append((_RECORD_IF_OWNED, {"rows": rows, **common}))
    if finishes:
        rows = [
            {"instance": fence.key, "execution": fence.execution, "created_at": fence.created_at, "value": result}
            for fence, _, result in finishes
        ]
        queries.append((_FINISH_IF_PLAIN, {"rows": rows, "offset": offset, "event": _FINISH_EVENT, **common}))
    found = db.commit_with(*queries)
    if sum(map(len, found)) == len(successes) + len(finishes):
        return []
    recorded, finished = set(found[0]), set(found[-1])
    left: list[Success | PlainFinish] = [it for it in successes if it[0][:2] not in recorded]
    return left + [it for it in finishes if it.fence[:2] not in finished]


def _store_on_sqlite(db: SqliteConnection, successes: list[Success], finishes: list[PlainFinish], clock: Clock) -> bool:
    """Returns whether all were stored. To learn which would cost every batch a statement, and a refusal is rare."""
    if successes:
        rows = [fence + steps.row_of(fence.key, fence.execution, record) for fence, record in successes]
        if db.run_with_rows(_SQLITE_RECORD, rows) < len(rows):
            return False
    if finishes:
        now = clock.now()
        if db.run_with_rows(_SQLITE_LOG_FINISH, [(*finish.fence, now) for finish in finishes]) < len(finishes):
            return False
        db.run_with_rows(_SQLITE_FINISH, [(fence.key, result, now) for fence, _, result in finishes])
    return True
