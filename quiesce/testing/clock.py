"""A clock that stands still until a test moves it, and the writes that fire whatever has become due."""

import time
from typing import NamedTuple

from sqlalchemy import func, select

from quiesce.model.durations import Micros
from quiesce.runtime.node.node import Node
from quiesce.storage.backends.statements import Row, Statement, param
from quiesce.storage.cleanup import retention, zero_retention
from quiesce.storage.instances import timers
from quiesce.storage.instances.claiming import mismatch_retries
from quiesce.storage.instances.claiming.queue_fronts import OCCUPIED
from quiesce.storage.instances.throttles.requests import Unsettled
from quiesce.storage.schedules import admission, declarations, outlook
from quiesce.storage.schedules.rows import TABLES
from quiesce.storage.schema.scope import Clock, Control
from quiesce.storage.schema.tables import instances
from quiesce.storage.transaction.batch import Batch

_ANY_OWNED = Statement(select(instances.c.key).where(instances.c.node == param("node")).limit(1))
_NEXT_OCCURRENCE = [
    Statement(
        select(func.min(it.c.next_at)).where(it.c.scope == param("scope"), it.c.next_at > param("now"), ~it.c.paused)
    )
    for it in TABLES
]


class ManualClock(Clock):
    """Ignores the database's time, and moves only when its `offset` is changed."""

    def __init__(self, start: Micros | None) -> None:
        super().__init__()
        self._start = time.time_ns() // 1000 if start is None else start

    def now(self) -> Micros:
        return self._start + self.offset

    def read(self, row: Row) -> tuple[Micros, Control]:
        return self.now(), super().read(row)[1]


def next_time(batch: Batch) -> Micros:
    """Return a time no earlier than the start of any delay that this writer has stored."""
    return batch.positions.next_time(batch.now)


class Idle(NamedTuple):
    """A node has nothing to do until its next timer or its next occurrence of a schedule, if it has either."""

    timer: Micros | None = None
    occurrence: Micros | None = None


def catch_up(batch: Batch, node: Node, duties: outlook.Duties) -> Idle | None:
    """Fire the timers and schedules that are due. Return None while the node has work, and `Idle` when it has none.

    This must be an exclusive write, so that no other write can add work between the checks.
    """
    if batch.state(Unsettled) or batch.rows(_ANY_OWNED, node=node.id):
        return None
    if batch.control.paused or not node.signal.is_accepting_new_work:
        return Idle()
    fired = timers.fire_due(batch)
    declarations.declare(batch, node.store.database, duties.declared)
    names = outlook.read(batch, duties, batch.now).due
    if (names and admission.admit(batch, names, duties.declared)) or fired:
        return None
    queues = node.claimer.queues(batch.control.paused_workflows, suspects=True)
    mismatch_retries.release(batch, mismatch_retries.read_untried(batch, node.id, queues, after=0).keys)
    if batch.rows(OCCUPIED, queues=list(queues)):
        node.dispatcher.look_for_work()
        return None
    batch.flush()
    due = [when for when in batch.rows(timers.NEXT_DUE)[0] if when is not None and when > batch.now]
    occurrences = filter(None, (batch.value(statement) for statement in _NEXT_OCCURRENCE))
    return Idle(timer=min(due, default=None), occurrence=min(occurrences, default=None))


async def delete_spent(node: Node) -> None:
    """Delete what `retention=0` has made due. The node's own sweep waits for seconds of real time."""
    store, being_read = node.store, node.gateway.stream_keeper.behind()
    for group in await store.read(zero_retention.find_groups):
        after: Micros | None = 0
        while after is not None and node.signal.is_accepting_new_work:
            found, after = await store.read(zero_retention.find_spent, group, after, retention.BATCH)
            keys = [key for key in found if key not in being_read]
            if keys:
                await store.write(zero_retention.delete_spent, group, keys, locks=keys)
