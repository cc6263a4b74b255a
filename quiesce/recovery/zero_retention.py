"""The recoverable that deletes the instances of workflows with `retention=0`."""

import time

from quiesce.model.durations import Micros, micros
from quiesce.recovery.builtin import FIRST_BATCH, NO_ACTION, BuiltIn, rest_after_deletion
from quiesce.recovery.recoverable import RecoveryState
from quiesce.runtime.node.node import Node
from quiesce.storage.cleanup import retention, zero_retention
from quiesce.storage.cleanup.zero_retention import Group
from quiesce.storage.cluster import actions
from quiesce.storage.transaction.batch import Batch

_INTERVAL = 1.0
_REST_AFTER_IDLE_READS = 20
"""A group is left alone for this many times as long as it took to read pages of instances that are all still needed."""


class Spent(RecoveryState):
    group: Group


class ZeroRetention(BuiltIn[Spent]):
    """Runs each second on the nodes that have such a workflow. On others it runs as rarely as retention does.

    Every node looks, since choosing one takes a write, and finding nothing takes only a read.
    """

    name = "internal.zero-retention"
    on_every_node = True

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        policies = node.gateway.catalog.retention_policies() if node.gateway.catalog else []
        is_used_here = any(0 in (it.retention, it.failed_retention) for it in policies)
        self._tick = min(node.settings.recovery_interval, _INTERVAL)
        self.interval = self._tick if is_used_here else None
        self._resting_until: dict[Group, float] = {}

    def _may_delete(self) -> bool:
        # After an outage or a leap of the clock, those who wait for a result have yet to see that it is there.
        return self._node.signal.is_accepting_new_work and self._node.heartbeat.unbroken_for() >= zero_retention.GRACE

    async def states(self) -> list[Spent]:
        groups = await self._store.read(zero_retention.find_groups) if self._may_delete() else []
        now = time.monotonic()
        return [Spent(self._node.id, NO_ACTION, it) for it in groups if self._resting_until.get(it, now) <= now]

    async def recover(self, states: list[Spent]) -> None:
        if await self._store.write(actions.take_tick, "internal.zero-retention", micros(self._tick)):
            for state in states:
                await self._sweep(state.group)

    async def _sweep(self, group: Group) -> None:
        after: Micros | None = 0
        count, idle = FIRST_BATCH, 0.0
        while after is not None and self._may_delete():
            began = time.monotonic()
            keys, after = await self._store.read(zero_retention.find_spent, group, after, retention.BATCH)
            if not keys and after is not None:
                idle += time.monotonic() - began
            while keys and self._may_delete():
                part, keys = keys[:count], keys[count:]
                took = await self._store.write(_timed_deletion, group, part, locks=part)
                count = await rest_after_deletion(took, count)
        self._resting_until[group] = time.monotonic() + idle * _REST_AFTER_IDLE_READS


def _timed_deletion(batch: Batch, group: Group, keys: list[str]) -> float:
    began = time.monotonic()
    zero_retention.delete_spent(batch, group, keys)
    return time.monotonic() - began
