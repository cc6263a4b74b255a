"""Actions and locks: named work on this node, which recovery can tell from work that died."""

import asyncio
import concurrent.futures
import contextlib
import math
import threading
import time
from collections.abc import AsyncIterator, Callable, Collection
from dataclasses import dataclass
from typing import Any

from quiesce.model.action import Action
from quiesce.model.durations import Duration, seconds
from quiesce.model.errors import Conflict, LockTimeout, UsageError
from quiesce.model.names import check_name, new_id
from quiesce.model.process.threads import Wakeup, call_soon
from quiesce.runtime.execution.branches import CycleEnded
from quiesce.runtime.execution.cycle import Cycle, current_cycle
from quiesce.storage.backends.database import Hint
from quiesce.storage.cluster import actions
from quiesce.storage.cluster.polling import PollResult
from quiesce.storage.instances.cycles import Release
from quiesce.storage.schema.instance import Fenced
from quiesce.storage.store import Store

_POLL_INTERVAL = 0.4
_LEASE_CHECK = 0.1
_RELEASE_WAIT = 2.0


def action_of(cycle: Cycle) -> Action:
    return Action(cycle.fence.node, actions.cycle_action_id(cycle.instance.id, cycle.fence.execution))


@dataclass(frozen=True)
class _Holder:
    name: str
    task: asyncio.Task[Any]
    cycle: Cycle | None
    since: float


class Actions:
    """Implements `host.action` and `host.lock`. `leased` says whether this node's lease is still valid."""

    def __init__(self, store: Store, node: str, leased: Callable[[], bool]) -> None:
        self._store = store
        self._node = node
        self._leased = leased
        self._loop = asyncio.get_running_loop()
        self._holders: dict[str, _Holder] = {}
        self._waiters: set[Wakeup] = set()
        self._open: dict[Action, asyncio.Task[Any] | None] = {}
        """The task of each action outside a cycle."""
        self._none_open = threading.Event()
        self._none_open.set()
        self._stopped = False
        store.hints.subscribe(self._on_hints)

    def _on_hints(self, hints: Collection[Hint]) -> None:
        if Hint.LOCK in hints:
            for wakeup in list(self._waiters):
                wakeup.set()

    def _own_cycle(self) -> Cycle | None:
        cycle = current_cycle.get()
        return cycle if cycle is not None and cycle.fence.node == self._node else None

    @contextlib.asynccontextmanager
    async def action(self, name: str) -> AsyncIterator[Action]:
        name = check_name("an action's name", name)
        action = Action(self._node, new_id())
        if self._own_cycle() is None:
            self._open[action] = asyncio.current_task()
            self._none_open.clear()
        try:
            if self._stopped:
                raise Conflict("the host is stopping, so no action can begin and no lock be taken", "runtime-draining")
            # Inside a cycle, an outage must not become the workflow's failure.
            await self._store.write(
                actions.begin, action.id, self._node, name, wait_out_outage=self._own_cycle() is not None
            )
            yield action
        finally:
            ended = self._store.enqueue(actions.end, action.id)
            self._open.pop(action, None)
            if not self._open:
                self._none_open.set()
            await _wait_briefly(ended)

    def stop(self, deadline: Callable[[], float], grace: float, give_up: float) -> None:
        """Wait for open actions until the drain's deadline, and then cancel them. Runs on the stopping thread.

        Once the node leaves its scope, peers take its actions and locks for ended, so they must have ended.
        """
        while not self._none_open.is_set() and time.monotonic() < deadline():
            self._none_open.wait(_LEASE_CHECK)
        self._stopped = True
        for task in filter(None, set(self._open.copy().values())):
            call_soon(self._loop, task.cancel, "the host is stopping")
        self._none_open.wait(min(grace, give_up - time.monotonic()))

    @contextlib.asynccontextmanager
    async def lock(self, name: str, timeout: Duration | None) -> AsyncIterator[None]:
        task = asyncio.current_task()
        cycle = self._own_cycle()
        token = new_id()
        if task is None or any((it.name, it.task) == (name, task) for it in self._holders.values()):
            raise UsageError(f"this task already holds the lock {name!r}, and would wait for itself")
        async with contextlib.AsyncExitStack() as stack:
            # Not the action of an enclosing block, which a task that it started may outlive.
            action = action_of(cycle) if cycle else await stack.enter_async_context(self.action(name))
            try:
                await self._take(
                    check_name("a lock's name", name), actions.HeldLock(token, self._node, action.id), timeout
                )
                self._holders[token] = _Holder(name, task, cycle, time.monotonic())
                self._watch_lease(token)
                yield
            finally:
                self._holders.pop(token, None)
                await _wait_briefly(self._store.enqueue(actions.release_locks, [token]))

    async def _take(self, name: str, lock: actions.HeldLock, timeout: Duration | None) -> None:
        give_up = math.inf if timeout is None else time.monotonic() + seconds(timeout)
        cycle, wakeup = self._own_cycle(), Wakeup()
        fence = cycle.fence if cycle else None
        self._waiters.add(wakeup)
        try:
            while not await self._store.write(actions.take_lock, name, lock, fence, wait_out_outage=cycle is not None):
                left = give_up - time.monotonic()
                if left <= 0:
                    raise LockTimeout(f"the lock {name!r} was still held after {seconds(timeout or 0):g}s")
                await wakeup.wait(min(left, _POLL_INTERVAL))
            # After an outage the lock can be granted before the lease is renewed, and would be lost at once.
            while not self._leased():
                await wakeup.wait(_LEASE_CHECK)
        except Fenced:
            if cycle is not None:
                cycle.abandon()
            raise CycleEnded from None
        finally:
            self._waiters.discard(wakeup)

    def _watch_lease(self, token: str) -> None:
        """A node that is cut off cannot read that it has lost a lock, so it goes by its own lease."""
        if not self._leased():
            self._lose(token)
        elif token in self._holders:
            self._loop.call_later(_LEASE_CHECK, self._watch_lease, token)

    def observe(self, poll: PollResult, began: float) -> None:
        """Stop the holders of locks that a poll shows as lost."""
        for token, holder in list(self._holders.items()):
            if holder.since < began and token not in poll.lock_tokens:
                call_soon(self._loop, self._lose, token)

    def _lose(self, token: str) -> None:
        holder = self._holders.pop(token, None)
        if holder is None:
            return
        if holder.cycle is None:
            holder.task.cancel(f"the lock {holder.name!r} was lost")
        else:
            holder.cycle.end_with(Release("LockLost"))
            holder.task.cancel()


async def _wait_briefly(write: concurrent.futures.Future[None]) -> None:
    """Wait a short time for a write that is made in any case. An outage must not hold up a task that is unwinding."""
    written = asyncio.wrap_future(write)
    written.add_done_callback(lambda done: done.cancelled() or done.exception())
    await asyncio.wait([written], timeout=_RELEASE_WAIT)
