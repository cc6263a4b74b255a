"""Reads the fronts of the ready queues. One probe for each queue, so another queue's backlog costs it nothing."""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, TableValuedAlias, column, select, true

from quiesce.storage.admission import fair_queuing
from quiesce.storage.backends.statements import Query, Statement, param, postgres_items, sqlite_items
from quiesce.storage.schema.instance import FAIR_START, HELD_BY_CODE, Instance
from quiesce.storage.schema.tables import instances
from quiesce.storage.transaction.batch import INSTANCE, Batch

_i = instances.c
_front = instances.alias("front")
_sqlite_queues = sqlite_items("queues")
_postgres_queues = postgres_items("queues")
_sqlite_front = (
    select(_front.c.key)
    .where(_front.c.queue == _sqlite_queues.c.value, _front.c.position < HELD_BY_CODE)
    .order_by(_front.c.priority.desc(), _front.c.position)
    .limit(param("count"))
    .correlate(_sqlite_queues)
)
_postgres_front = (
    INSTANCE.where(_i.queue == _postgres_queues.c.value, _i.position < HELD_BY_CODE)
    .order_by(_i.priority.desc(), _i.position)
    .limit(param("count"))
    .with_for_update(skip_locked=True)
    .lateral("front")
)
_in_order: tuple[Any, ...] = (column("priority").desc(), column("position"))
_postgres_fronts = select(_postgres_front).select_from(_postgres_queues.join(_postgres_front, true()))
_sqlite_fronts = INSTANCE.select_from(_sqlite_queues.join(instances, _i.key.in_(_sqlite_front)))
_CANDIDATES = Statement(
    _postgres_fronts.order_by(*_in_order).limit(param("count")),
    sqlite=_sqlite_fronts.order_by(*_in_order).limit(param("count")),
    packed=True,
    hot=True,
)
_EACH_FRONT = Statement(_postgres_fronts, sqlite=_sqlite_fronts, packed=True, hot=True)
_is_placed = (_i.position >= FAIR_START, _i.position < HELD_BY_CODE)
_PLACED = Statement(
    INSTANCE.where(_i.queue == param("queue"), _i.priority == param("priority"), *_is_placed)
    .order_by(_i.position)
    .limit(param("count"))
    .with_for_update(skip_locked=True),
    packed=True,
    hot=True,
)


def _of_first(queues: TableValuedAlias, name: str) -> ColumnElement[Any]:
    waiting = select(_front.c[name]).where(_front.c.queue == queues.c.value, _front.c.position < HELD_BY_CODE)
    return waiting.order_by(_front.c.priority.desc(), _front.c.position).limit(1).correlate(queues).scalar_subquery()


def _select_occupied(queues: TableValuedAlias) -> Select[Any]:
    """Select those of the given queues that are not empty."""
    waiting = select(_i.position).where(_i.queue == queues.c.value, _i.position < HELD_BY_CODE)
    first = waiting.order_by(*_in_order).limit(1).correlate(queues)
    return select(queues.c.value).where(first.scalar_subquery().is_not(None))


def _select_states(queues: TableValuedAlias) -> Select[Any]:
    """Select a `QueueState` for each of the given queues that is not empty."""
    placed = select(_i.position).where(_i.queue == queues.c.value, _i.priority == _of_first(queues, "priority"))
    has_placed = placed.where(*_is_placed).order_by(_i.position).limit(1).correlate(queues).scalar_subquery()
    return _select_occupied(queues).add_columns(_of_first(queues, "position") < FAIR_START, has_placed.is_not(None))


OCCUPIED = Statement(_select_occupied(_postgres_queues), sqlite=_select_occupied(_sqlite_queues), hot=True)
STATES = Statement(_select_states(_postgres_queues), sqlite=_select_states(_sqlite_queues))


class QueueState(NamedTuple):
    """What waits at the highest priority of one queue."""

    queue: str
    has_unplaced: bool
    has_placed: bool
    """Whether any instance waits for its fair key's turn."""


class QueueFronts:
    """Loads candidates into a batch: the first of all queues together, or of each while any wait under fair keys."""

    def __init__(self) -> None:
        self.expects_placed = False

    def load(self, batch: Batch, queues: Collection[str], count: int, *others: Query) -> list[list[Any]]:
        """Load at least the first `count` instances. `others` share the round trip, and their rows are returned."""
        if not queues:
            return batch.db.gather(*others) if others else []
        # The batch's own rows are merged in memory, so a submission that starts at once is written only once.
        count += sum(instance.queue in queues for instance in batch.changed())
        params = {"queues": list(queues), "count": count}
        is_each = self.expects_placed or any(map(fair_queuing.is_placed, batch.instances.values()))
        rows, *rest = batch.db.gather((_EACH_FRONT if is_each else _CANDIDATES, params), *others)
        loaded = batch.adopt(rows)
        if not is_each and any(map(fair_queuing.is_placed, loaded)):
            is_each = True
            if len(queues) > 1 and len(loaded) == count:
                loaded = batch.adopt(batch.db.rows(_EACH_FRONT, **params))
        if is_each:
            self._load_placed(batch, loaded, count)
        return rest

    def _load_placed(self, batch: Batch, loaded: list[Instance], count: int) -> None:
        """Read past the instances without a place, which are first in their queue and must not starve the others."""
        fronts: dict[str | None, list[Instance]] = {}
        for instance in loaded:
            fronts.setdefault(instance.queue, []).append(instance)
        queries: list[Query] = []
        for queue, front in fronts.items():
            priority = min(instance.priority for instance in front)
            if len(front) == count and any(it.priority == priority and not fair_queuing.is_placed(it) for it in front):
                queries.append((_PLACED, {"queue": queue, "priority": priority, "count": count}))
        for rows in batch.db.gather(*queries) if queries else ():
            batch.adopt(rows)

    def load_page(self, batch: Batch, queues: Collection[str], count: int) -> None:
        """Load the first `count` instances of each queue, as they are stored."""
        batch.adopt(batch.db.rows(_EACH_FRONT, queues=list(queues), count=count))
