"""What the code could not take: instances that are held by code, and signals that are set aside.

The mistake may be the release's, so neither is final. Each has a row that lists the nodes which have tried it, and
`mismatch_retries` finds the rows that a node has yet to try.
"""

import dataclasses
import functools
import logging
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import delete, func, or_, select, tuple_, update

from quiesce.model.codec.plain import dumps, loads
from quiesce.model.durations import Micros
from quiesce.model.failures import Failure
from quiesce.model.names import printable
from quiesce.model.statuses import Event, Hold, Interruption, SignalCheck, Status, StepStatus
from quiesce.storage.backends.database import Hint
from quiesce.storage.backends.statements import Statement, among, param
from quiesce.storage.records import asks
from quiesce.storage.records.steps import Record, put_record
from quiesce.storage.schema.instance import HELD_BY_CODE, Fence, Instance
from quiesce.storage.schema.tables import instances, log, mismatches, nodes, steps
from quiesce.storage.transaction.batch import Batch
from quiesce.storage.transaction.reader import Reader

logger = logging.getLogger("quiesce")

HOLD_ID = 0
"""The id of a held instance's row. The rows of its signals have higher ones, in the order of their rejection."""

_LOGGED_TEXT = 4_000
_i, _m, _s, _l = instances.c, mismatches.c, steps.c, log.c
_COLUMNS = tuple(mismatches.columns.keys())
_in_scope = _m.scope == param("scope")
_this_row = (_m.instance == param("key"), _m.id == param("id"))
_of_this_wait = (_m.instance == param("key"), _m.wait == param("wait"))
_epoch = select(_i.epoch).where(_i.key == _m.instance).correlate(mismatches).scalar_subquery()

LAST_MISMATCH = Statement(select(func.max(_m.number)).where(_in_scope))
WAIT_IS_OPEN = (
    select(_s.name)
    .where(_s.instance == _m.instance, _s.name == _m.wait, _s.started_at == _m.wait_started_at)
    .where(_s.status == StepStatus.WAITING.value, _s.signal_check == SignalCheck.SET_ASIDE.value)
    .where(_m.wait_epoch == _epoch)
    .correlate(mismatches)
    .exists()
)
_TRIED_BY = Statement(select(_m.execution, _m.tried_by).where(*_this_row))
_KNOWN_NODES = Statement(select(nodes.c.id).where(among(nodes.c.id, "nodes")))
_SET_TRIED_BY = Statement(update(mismatches).where(*_this_row).values(tried_by=param("tried_by")))
_FORGET_TRIES = Statement(
    update(mismatches)
    .where(_m.instance == param("key"), _m.id != HOLD_ID, WAIT_IS_OPEN)
    .values(tried_by="[]")
    .returning(_m.id)
)
_NEWEST_OF_WAIT = Statement(select(func.max(_m.id)).where(*_of_this_wait))
_RENUMBER = Statement(update(mismatches).where(*_this_row).values(number=param("number")))
_SIGNALS_OF_WAIT = Statement(select(_m.id, _m.tried_by).where(*_of_this_wait, WAIT_IS_OPEN).order_by(_m.id))
_SIGNAL = Statement(select(_m.signal).where(*_this_row))
_DELETE = Statement(delete(mismatches).where(*_this_row))
# A lookup for each row, which no planner can turn into a scan of the instances.
_held_workflow = (
    select(_i.workflow)
    .where(_i.key == _m.instance, _i.status + "" == Status.PENDING.value)
    .where(_i.held_by.is_(None), _i.position >= HELD_BY_CODE)
    .correlate(mismatches)
    .scalar_subquery()
)
_held = select(_held_workflow.label("workflow")).where(_in_scope, _m.id == HOLD_ID).subquery()
_COUNT_HELD = Statement(select(_held.c.workflow, func.count()).group_by(_held.c.workflow).order_by(_held.c.workflow))
_instance = select(_i.key).where(_i.key == _m.instance).correlate(mismatches)
_may_be_held = _instance.where(
    _i.finished_at.is_(None), (_i.position >= HELD_BY_CODE) | (_i.executions <= _m.execution + 1)
)
_spent = select(_m.instance, _m.id).where(
    _in_scope,
    or_(
        _instance.scalar_subquery().is_(None),
        (_m.id == HOLD_ID) & _may_be_held.scalar_subquery().is_(None),
        (_m.id != HOLD_ID) & (_m.number < param("cutoff")) & ~WAIT_IS_OPEN,
    ),
)
_TRIM = Statement(
    delete(mismatches)
    .where(tuple_(_m.instance, _m.id).in_(_spent.limit(param("count")).correlate(None)))
    .returning(_m.id)
)
_ENDS_BY_ITSELF = (
    Event.SUSPENDED,
    Event.FAULTED,
    Event.COMPENSATING,
    Event.CANCELLED,
    Event.FIRING_FINISHED,
    Event.FIRING_FAILED,
    Event.SIGNAL_REJECTED,
)
_ENDS_FROM_OUTSIDE = (Event.INTERRUPTED, Event.RELEASED, Event.ORPHANED)
_recorded_in = select(_s.execution).where(_s.instance == param("key"), _s.name == param("name")).scalar_subquery()
_ENDINGS_SINCE = Statement(
    select(_l.event, _l.payload)
    .where(_l.instance == param("key"), _l.execution >= _recorded_in)
    .where(_l.event.in_([event.value for event in (*_ENDS_BY_ITSELF, *_ENDS_FROM_OUTSIDE)]))
    .order_by(_l.number)
)


@dataclass(frozen=True, slots=True)
class Mismatch:
    """The ending of a cycle whose code cannot follow the instance's past."""

    name: str | None
    """The record that does not fit or was not reached, or None for the input."""
    failure: Failure


class Rejection(NamedTuple):
    """A wait whose signal did not fit its type."""

    wait: Record
    """As it was stored with the signal."""
    failure: Failure


def hold(batch: Batch, instance: Instance, node: str, mismatch: Mismatch) -> None:
    """Make the instance Pending and held by code, and note that `node` has tried it."""
    found = batch.rows(_TRIED_BY, key=instance.key, id=HOLD_ID)
    # If a cycle has run since the last hold, this is another mismatch, which every node tries anew.
    earlier = found[0][1] if found and instance.executions <= found[0][0] + 1 else "[]"
    row = (instance.key, HOLD_ID, batch.scope, _next_number(batch), instance.executions, _with(batch, earlier, node))
    batch.put(mismatches, _COLUMNS, (*row, None, None, None, None))
    instance.held_by = Hold.CODE
    warning = "Instance %r of %s is held, since this code cannot follow it: %s"
    cause = printable(str(mismatch.failure))
    batch.after_commit.append(functools.partial(logger.error, warning, instance.id, instance.workflow, cause))
    failure = mismatch.failure
    trace = failure.traceback and failure.traceback[-_LOGGED_TEXT:]
    details = {"errorType": failure.type, "message": failure.message, "traceback": trace}
    batch.move(instance, Status.PENDING, Event.CODE_MISMATCH, name=mismatch.name, node=node, **details)


def set_aside(batch: Batch, instance: Instance, node: str, rejection: Rejection) -> None:
    """Take the signal out of its wait's record, and open the wait again with the deadline that it had."""
    wait = rejection.wait
    assert wait.value is not None
    number = _next_number(batch)
    row = (instance.key, number, batch.scope, number, instance.executions, dumps([node]))
    batch.put(mismatches, _COLUMNS, (*row, wait.name, instance.epoch, wait.started_at, wait.value))
    if wait.reply_to is not None:
        asks.reject(batch, instance, wait.reply_to, number, rejection.failure)
    reopened = dataclasses.replace(
        wait,
        status=StepStatus.WAITING,
        value=dumps([loads(wait.value)["name"]]),
        signal_check=SignalCheck.SET_ASIDE.value,
        reply_to=None,
        place=wait.recorded_at,
    )
    put_record(batch, instance, reopened)
    batch.move(instance, Status.PENDING, Event.SIGNAL_REJECTED, **_describe(wait.name, wait.value, rejection.failure))


def offer_signals(batch: Batch, instance: Instance, wait: str) -> None:
    """Let other nodes find the signals that this wait has set aside, now that its instance is suspended."""
    # A node tries all of a wait's signals at once, so the newest stands for them.
    newest = batch.value(_NEWEST_OF_WAIT, key=instance.key, wait=wait)
    if newest is not None:
        batch.run(_RENUMBER, key=instance.key, id=newest, number=_next_number(batch))


def untried_signals(reader: Reader, fence: Fence, wait: Record) -> list[int]:
    """The ids of the wait's set-aside signals that this node has not tried, oldest first."""
    rows = reader.rows(_SIGNALS_OF_WAIT, key=fence.key, wait=wait.name)
    return [id for id, tried_by in rows if fence.node not in loads(tried_by)]


def has_set_aside(reader: Reader, key: str, wait: str) -> bool:
    """Whether the wait is open, and has set a signal aside."""
    return bool(reader.rows(_SIGNALS_OF_WAIT, key=key, wait=wait))


def read_signal(reader: Reader, key: str, id: int) -> str | None:
    """A set-aside signal, as the value for its wait's record."""
    signal: str | None = reader.value(_SIGNAL, key=key, id=id)
    return signal


def accept_signal(batch: Batch, fence: Fence, wait: Record, id: int) -> Record:
    """Store the record of a wait that has taken a set-aside signal."""
    instance = batch.owned(fence)
    batch.run(_DELETE, key=fence.key, id=id)
    return put_record(batch, instance, dataclasses.replace(wait, reply_to=asks.accept(batch, instance, id)))


def reject_signal_again(batch: Batch, fence: Fence, wait: str, id: int, signal: str, failure: Failure) -> None:
    """Note that a set-aside signal does not fit on this node either."""
    instance = batch.owned(fence)
    for _, tried_by in batch.rows(_TRIED_BY, key=fence.key, id=id):
        batch.run(_SET_TRIED_BY, key=fence.key, id=id, tried_by=_with(batch, tried_by, fence.node))
    batch.log(instance, Event.SIGNAL_REJECTED, **_describe(wait, signal, failure))


def forget_signal_tries(batch: Batch, instance: Instance) -> bool:
    """Have the set-aside signals of the instance's open waits tried again. Returns whether it has any."""
    return bool(batch.rows(_FORGET_TRIES, key=instance.key))


def count_held(reader: Reader) -> dict[str, int]:
    """For each workflow that has any, the number of instances that are held by code."""
    return {workflow: count for workflow, count in reader.rows(_COUNT_HELD) if workflow is not None}


def trim(batch: Batch, count: int, cutoff: Micros) -> int:
    """Delete up to `count` rows that no node will try again, and return how many. A signal is kept until `cutoff`."""
    return len(batch.rows(_TRIM, count=count, cutoff=cutoff))


def went_past(reader: Reader, key: str, newest: str, recorded: frozenset[str]) -> bool:
    """Whether an earlier cycle went on from the newest record to a call that it was stopped before recording.

    A cycle that has crashed, or is still running, does not say how far it came, and counts as if it had.
    """
    endings = reader.rows(_ENDINGS_SINCE, key=key, name=newest)
    for event, text in endings:
        if event in _ENDS_BY_ITSELF:
            return False
        if event != Event.INTERRUPTED:
            return True
        payload = loads(text)
        if payload["reason"] == Interruption.HANDOVER or payload["lastActivityId"] not in {None, *recorded}:
            return True
    return not endings


def _next_number(batch: Batch) -> int:
    # Numbered under a lock that lasts until the commit, so that a node which follows the numbers misses no row.
    batch.serialise("mismatches")
    batch.hints.add(Hint.CONTROL)
    # The highest row may have been deleted, and its number must not come again.
    return max(int(batch.value(LAST_MISMATCH) or 0) + 1, batch.positions.next())


def _with(batch: Batch, tried_by: str, node: str) -> str:
    """Add `node` to a list of nodes, and drop those that have left, so that deploys do not make the list grow."""
    earlier = loads(tried_by)
    known = [id for (id,) in batch.rows(_KNOWN_NODES, nodes=earlier)] if earlier else []
    return dumps(sorted({*known, node}))


def _describe(wait: str, signal: str, failure: Failure) -> dict[str, object]:
    """The payload of a SignalRejected entry. It repeats the signal's own payload if that is small."""
    received = loads(signal)
    described = {"name": received["name"], "wait": wait, "errorType": failure.type, "message": failure.message}
    if len(signal) <= _LOGGED_TEXT:
        described["payload"] = received["payload"]
    return described
