"""Finds the held instances and set-aside signals that one node has yet to try, and makes them claimable."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import select

from quiesce.model.codec.plain import loads
from quiesce.model.statuses import CLAIMABLE, Hold, Status
from quiesce.storage.backends.statements import Statement, among, param
from quiesce.storage.instances import lifecycle
from quiesce.storage.instances.mismatches import HOLD_ID, WAIT_IS_OPEN
from quiesce.storage.records.bookmarks import bookmarks_of
from quiesce.storage.schema.instance import HELD_BY_CODE, ready_queue
from quiesce.storage.schema.tables import instances, mismatches
from quiesce.storage.transaction.batch import Batch
from quiesce.storage.transaction.reader import Reader

_PAGE_SIZE = 1_000
_i, _m = instances.c, mismatches.c
_ROWS = Statement(
    select(
        _m.instance, _m.number, _m.execution, _m.tried_by, _m.wait, ((_m.id == HOLD_ID) | WAIT_IS_OPEN).label("open")
    )
    .where(_m.scope == param("scope"), _m.number > param("after"))
    .order_by(_m.number)
    .limit(_PAGE_SIZE),
    packed=True,
)
_STATES = Statement(
    select(_i.key, _i.workflow, _i.version, _i.status, _i.position, _i.executions, _i.waiting_for).where(
        among(_i.key, "keys")
    ),
    packed=True,
)


class _Row(NamedTuple):
    key: str
    number: int
    execution: int
    tried_by: str
    wait: str | None
    is_open: bool


class _State(NamedTuple):
    key: str
    workflow: str
    version: int
    status: str
    position: int
    executions: int
    waiting_for: str | None


class Untried(NamedTuple):
    """One page of the mismatches, as one node sees it."""

    keys: list[str]
    """The instances that the node should try."""
    last_number: int | None
    """Where the next page begins, or None if this one was empty."""


def read_untried(source: Reader | Batch, node: str, queues: Collection[str], after: int) -> Untried:
    """Read the rows numbered after `after`, for a node that claims from `queues`."""
    rows = [_Row(*row) for row in source.rows(_ROWS, after=after)]
    if not rows:
        return Untried([], None)
    states = {row[0]: _State(*row) for row in source.rows(_STATES, keys=[row.key for row in rows])}
    keys = []
    for row in rows:
        state = states.get(row.key)
        is_served = state is not None and ready_queue(source.scope, state.workflow, state.version) in queues
        if state is not None and is_served and _is_untried(row, state, node):
            keys.append(row.key)
    return Untried(list(dict.fromkeys(keys)), rows[-1].number)


def _is_untried(row: _Row, state: _State, node: str) -> bool:
    has_tried = node in loads(row.tried_by)
    if row.wait is None:
        # A node of release 1.0 may have run it since, after which no earlier try counts.
        is_same_hold = state.executions == row.execution
        return state.status in CLAIMABLE and state.position >= HELD_BY_CODE and not (has_tried and is_same_hold)
    is_waiting = any(bookmark.name == row.wait for bookmark in bookmarks_of(state.waiting_for))
    return row.is_open and is_waiting and not has_tried


def release(batch: Batch, keys: Collection[str]) -> None:
    """Make the instances claimable, each at the position that it had, so that this batch's claim takes them first."""
    for instance in batch.lock(keys):
        if instance.status == Status.SUSPENDED:
            lifecycle.wake(batch, instance, "rejected signal", instance.position)
        elif instance.status in CLAIMABLE:
            if instance.held_by == Hold.CODE:
                instance.held_by = None
            batch.change(instance)
