"""The suspended workflows that a node keeps in memory, within bounds. Losing any of them costs only a replay."""

import asyncio
import contextlib
from typing import Generic, NamedTuple, TypeVar

from quiesce.model.errors import DatabaseUnavailable
from quiesce.runtime.execution.cycle import Cycle
from quiesce.runtime.execution.registry import ExecutionCycleRegistry
from quiesce.runtime.execution.running.kept_workflow import KeptWorkflow
from quiesce.storage.records import suspensions

MAX_COUNT = 1_000
MAX_SIZE = 128 << 20
MAX_IDLE = 300.0

Runner = TypeVar("Runner")


class _Entry(NamedTuple, Generic[Runner]):
    workflow: KeptWorkflow
    runner: Runner
    expiry: asyncio.TimerHandle


class WorkflowCache(Generic[Runner]):
    """Use it on the event loop only. Past a bound, the workflow that has waited longest is dropped."""

    def __init__(self, registry: ExecutionCycleRegistry) -> None:
        self._registry = registry
        self._entries: dict[str, _Entry[Runner]] = {}
        self._expected: dict[str, asyncio.Event] = {}
        self._size = 0
        self._is_closed = False

    def __contains__(self, key: str) -> bool:
        return key in self._entries or key in self._expected

    def expect(self, key: str) -> None:
        """Before a suspension is written, since the next cycle may be claimed in the same commit. Call `settle`."""
        self._expected.setdefault(key, asyncio.Event())

    def settle(self, key: str) -> None:
        """The expected workflow has been put here, or will not be."""
        expected = self._expected.pop(key, None)
        if expected is not None:
            expected.set()

    def put(self, workflow: KeptWorkflow, runner: Runner) -> bool:
        """Returns whether the workflow is kept."""
        if self._is_closed or not workflow.suspend():
            return False
        key = workflow.cycle.fence.key
        self._drop(key)
        self._entries[key] = _Entry(workflow, runner, asyncio.get_running_loop().call_later(MAX_IDLE, self._drop, key))
        self._size += workflow.size
        # The only workflow is judged by its JSON alone. It may hold no results, and a replay builds them all.
        if (workflow.size if len(self._entries) > 1 else workflow.cycle.journal.size) > MAX_SIZE:
            self._drop(key)
        while len(self._entries) > MAX_COUNT or (self._size > MAX_SIZE and len(self._entries) > 1):
            self._drop(next(iter(self._entries)))
        return True

    async def take(self, claimed: Cycle) -> Runner | None:
        """The runner of the instance's kept workflow, whose cycle now stands for `claimed`. None calls for a replay."""
        key = claimed.fence.key
        if key in self._expected:
            await self._expected[key].wait()
        entry = self._remove(key)
        if entry is None:
            return None
        workflow, cycle = entry.workflow, entry.workflow.cycle
        try:
            is_current = await _follows(claimed, cycle)
            if is_current and not workflow.is_disturbed and self._registry.replace(claimed, cycle):
                return entry.runner
        except BaseException:
            workflow.drop()
            raise
        workflow.drop()
        return None

    def close(self) -> None:
        self._is_closed = True
        for key in list(self._entries):
            self._drop(key)

    def _remove(self, key: str) -> _Entry[Runner] | None:
        entry = self._entries.pop(key, None)
        if entry is not None:
            entry.expiry.cancel()
            self._size -= entry.workflow.size
        return entry

    def _drop(self, key: str) -> None:
        entry = self._remove(key)
        if entry is not None:
            entry.workflow.drop()


async def _follows(claimed: Cycle, suspended: Cycle) -> bool:
    """Whether the stored instance is as `suspended` left it."""
    if claimed.fence.execution == suspended.fence.execution + 1:
        with contextlib.suppress(DatabaseUnavailable):  # The store has closed.
            return await claimed.services.store.read(
                suspensions.has_only_waited, suspended.instance, suspended.started_at, wait_out_outage=True
            )
    return False
