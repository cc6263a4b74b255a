"""The recoverables that every host has."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Any

from quiesce.model.durations import Micros, micros
from quiesce.model.names import counted
from quiesce.recovery.recoverable import Recoverable, RecoveryState, State
from quiesce.runtime.client import jobs
from quiesce.runtime.node.node import Node
from quiesce.storage.cleanup import key_leftovers, label_leftovers, retention, stream_leftovers
from quiesce.storage.cluster import actions, nodes
from quiesce.storage.cluster.polling import read_poll
from quiesce.storage.instances import key_repairs, races
from quiesce.storage.records import job_changes
from quiesce.storage.reports import throttles
from quiesce.storage.schema.instance import Fence
from quiesce.storage.transaction.batch import Batch
from quiesce.storage.transaction.reader import Reader

logger = logging.getLogger("quiesce")

NO_ACTION = ""
_KEY_REPAIR_INTERVAL = 5.0
_KEY_REPAIRS_AT_ONCE = 100
_JOB_CHANGE_STALLS_AFTER = 5.0
FIRST_BATCH = 8
_DELETION_TIME = 0.05
_LEFTOVER_PAGES_IN_A_RUN = 20
_REST_FACTOR = 2
"""Retention rests this many times as long as each batch held the writer."""

FindLeftovers = Callable[[Reader, str | None], tuple[list[str], str | None]]


class BuiltIn(Recoverable[State]):
    on_every_node = False
    """Whether every node runs it at each interval, and not only one node of the scope."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._store = node.store


class DeadNode(RecoveryState):
    seen_at: Micros


class DeadNodes(BuiltIn[DeadNode]):
    """Reclaims a dead node's instances, and drops its row, locks and actions in the same commit."""

    name = "internal.orphaned-executions"
    on_every_node = True

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self.interval = node.heartbeat.interval

    async def states(self) -> list[DeadNode]:
        return await self._store.read(self._find)

    def _find(self, reader: Reader) -> list[DeadNode]:
        now = reader.clock.now()
        live, lapsed = nodes.survey(reader, reader.database, now)
        # After the clock has been set back, only a dead node's last renewal stays in the future.
        lapsed += [node for node in live if node.seen_at > now + node.lease]
        watched_for = self._node.heartbeat.unbroken_for()
        seen = dict.fromkeys(nodes.owners_without_rows(reader), 0)
        for node in lapsed:
            # A lapsed lease proves death only if this node could itself reach the database for a whole lease.
            if reader.database.is_present(node.id) is False or watched_for >= node.lease / 1e6:
                seen[node.id] = node.seen_at
        return [DeadNode(id, NO_ACTION, seen_at) for id, seen_at in seen.items() if id != self._node.id]

    async def recover(self, states: list[DeadNode]) -> None:
        for node in states:
            max_crashes = self._node.settings.max_crashes
            count = await self._store.write(nodes.reclaim, node.node_id, node.seen_at, max_crashes)
            if count:
                logger.warning("Reclaimed %s of the dead node %s", counted(count, "instance"), node.node_id)
            self._store.database.forget_presence(node.node_id)


class Stray(RecoveryState):
    fence: Fence


class Strays(BuiltIn[Stray]):
    """Reclaims the instances that this node owns and is not running."""

    name = "internal.stray-executions"
    on_every_node = True

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self.interval = min(node.settings.recovery_interval, node.settings.lease)
        self._noticed: set[Fence] = set()

    async def states(self) -> list[Stray]:
        owned = (await self._store.read(read_poll, self._node.id, list[str]())).owned
        # Twice in a row, since a cycle that has just been claimed or has just ended looks the same once.
        earlier = self._noticed
        self._noticed = {fence for fence in owned if fence not in self._node.registry}
        return [Stray(fence.node, NO_ACTION, fence) for fence in earlier & self._noticed]

    async def recover(self, states: list[Stray]) -> None:
        def reclaim(batch: Batch) -> None:
            strays = [it.fence for it in states if it.fence not in self._node.registry]
            nodes.orphan_strays(batch, strays, self._node.settings.max_crashes)

        await self._store.write(reclaim, locks=[state.fence.key for state in states])


class EndedKey(RecoveryState):
    instance: key_repairs.Overdue


class EndedKeys(BuiltIn[EndedKey]):
    """Passes on the signals, and starts the next debounced instance, where a keyed instance's end could not.

    It runs on every node, since choosing one would take a write, and finding nothing takes only a read.
    """

    name = "internal.ended-keys"
    on_every_node = True

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self.interval = min(node.settings.recovery_interval, _KEY_REPAIR_INTERVAL)
        self._after: str | None = None

    async def states(self) -> list[EndedKey]:
        overdue, self._after = await self._store.read(key_repairs.find, self._after)
        return [EndedKey(self._node.id, NO_ACTION, instance) for instance in overdue]

    async def recover(self, states: list[EndedKey]) -> None:
        for start in range(0, len(states), _KEY_REPAIRS_AT_ONCE):
            overdue = [state.instance for state in states[start : start + _KEY_REPAIRS_AT_ONCE]]
            await self._store.write(key_repairs.repair, overdue, locks=[instance.key for instance in overdue])


class LockState(RecoveryState):
    token: str


class AbandonedLocks(BuiltIn[LockState]):
    """Frees the locks whose action has ended."""

    name = "internal.abandoned-locks"

    async def states(self) -> list[LockState]:
        return [LockState(lock.node, lock.action, lock.token) for lock in await self._store.read(actions.held_locks)]

    async def recover(self, states: list[LockState]) -> None:
        await self._store.write(actions.release_locks, [lock.token for lock in states])


class WonRace(RecoveryState):
    family: str
    parent: str


class WonRaces(BuiltIn[WonRace]):
    """Wakes the parents of the races whose winners have ended on a node of release 1.0."""

    name = "internal.won-races"

    async def states(self) -> list[WonRace]:
        return [WonRace(self._node.id, NO_ACTION, *race) for race in await self._store.read(races.find_unnoticed_wins)]

    async def recover(self, states: list[WonRace]) -> None:
        for race in states:
            await self._store.write(races.wake_parent, race.family, race.parent, locks=(race.parent,))


class JobChange(RecoveryState):
    root: str


class JobChanges(BuiltIn[JobChange]):
    """Finishes the pause or resume of a job whose caller died or gave up before it had reached every member."""

    name = "internal.job-changes"
    on_every_node = True

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self.interval = min(node.settings.recovery_interval, _JOB_CHANGE_STALLS_AFTER)

    async def states(self) -> list[JobChange]:
        roots = await self._store.read(job_changes.stalled, micros(_JOB_CHANGE_STALLS_AFTER))
        return [JobChange(self._node.id, NO_ACTION, root) for root in roots]

    async def recover(self, states: list[JobChange]) -> None:
        for state in states:
            await jobs.reach_members(self._store, state.root)


class Expired(RecoveryState):
    sweep: retention.Sweep | None
    """None stands for the audit log and the other small tables."""


class Retention(BuiltIn[Expired]):
    """Deletes ended instances and audit entries once their retention period has passed."""

    name = "internal.retention"

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._checked_up_to: dict[FindLeftovers, str | None] = {}

    async def states(self) -> list[Expired]:
        sweeps = await self._store.read(retention.plan, self._node.settings.retention)
        return [Expired(self._node.id, NO_ACTION, sweep) for sweep in [*sweeps, None]]

    async def recover(self, states: list[Expired]) -> None:
        for state in states:
            if state.sweep is None:
                await self._trim()
                await self._delete_leftovers(stream_leftovers.find, stream_leftovers.remove, FIRST_BATCH)
                await self._delete_leftovers(label_leftovers.find, label_leftovers.remove, retention.BATCH)
                await self._delete_leftovers(throttles.find_leftovers, throttles.remove_leftovers, retention.BATCH)
                for table in key_leftovers.TABLES:
                    await self._delete_leftovers(table.find, table.remove, retention.BATCH)
            else:
                await self._sweep(state.sweep)

    async def _trim(self) -> None:
        while await self._store.write(retention.trim, self._node.settings.retention) >= retention.BATCH:
            await asyncio.sleep(_DELETION_TIME)

    async def _delete_leftovers(
        self, find: FindLeftovers, remove: Callable[[Batch, list[str]], None], at_once: int
    ) -> None:
        """Look through a part of a table, going on from the last run, for rows whose instance is gone."""
        for _ in range(_LEFTOVER_PAGES_IN_A_RUN):
            keys, last = await self._store.read(find, self._checked_up_to.get(find))
            for start in range(0, len(keys), at_once):
                await self._store.write(remove, keys[start : start + at_once])
            self._checked_up_to[find] = last
            if last is None or not self._node.signal.is_accepting_new_work:
                return

    async def _sweep(self, sweep: retention.Sweep) -> None:
        after: Micros | None = 0
        count = FIRST_BATCH
        while after is not None and self._node.signal.is_accepting_new_work:
            keys, after = await self._store.read(retention.expired, sweep, after, count)
            took = await self._store.write(_timed_deletion, keys, sweep.cutoff) if keys else 0
            count = await rest_after_deletion(took, count)


async def rest_after_deletion(took: float, count: int) -> int:
    """Leave the writer to others after deleting `count` instances, and return how many to delete next."""
    await asyncio.sleep(took * _REST_FACTOR)
    # An instance may have three steps or fifty thousand, so only the time taken can bound a batch.
    return max(count // 2, 1) if took > _DELETION_TIME else min(count * 2, retention.BATCH)


def _timed_deletion(batch: Batch, keys: list[str], cutoff: Micros) -> float:
    began = time.monotonic()
    retention.delete_instances(batch, keys, cutoff)
    return time.monotonic() - began


def built_in(node: Node) -> list[Recoverable[Any]]:
    return [
        DeadNodes(node),
        Strays(node),
        EndedKeys(node),
        AbandonedLocks(node),
        WonRaces(node),
        JobChanges(node),
        Retention(node),
    ]
