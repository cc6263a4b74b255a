"""Starts a runner on the event loop for each cycle that the dispatcher has admitted, and notes when it has exited."""

import asyncio
import contextvars
import logging
from collections import deque
from collections.abc import Callable, Coroutine
from typing import Any

from quiesce.model.process.threads import call_soon
from quiesce.runtime.execution.cycle import Cycle
from quiesce.runtime.execution.registry import ExecutionCycleRegistry
from quiesce.runtime.execution.running import taskless_runner
from quiesce.runtime.execution.running.runner import CycleRunner, resume_or_replay
from quiesce.runtime.execution.running.taskless_runner import TasklessRunner
from quiesce.runtime.execution.running.workflow_cache import WorkflowCache
from quiesce.runtime.execution.services import NodeServices
from quiesce.runtime.execution.state import CycleState
from quiesce.storage.schema.instance import Fence, id_of
from quiesce.storage.store import waits_out_outages
from quiesce.storage.writer.large_writes import SIZE_AT_ONCE

logger = logging.getLogger("quiesce")


class Launcher:
    """Use it on the event loop only."""

    def __init__(self, services: NodeServices, registry: ExecutionCycleRegistry, on_slot: Callable[[], None]) -> None:
        """`on_slot` is called when a cycle has left its slot without a stored ending."""
        self.tasks: dict[asyncio.Task[None], tuple[Fence, CycleState]] = {}
        """The runners that have a task, until they have exited. The event loop itself holds tasks only weakly."""
        self.cache = WorkflowCache[CycleRunner](registry)
        self._loop = services.loop
        self._carry = services.carry
        self._store = services.store
        self._registry = registry
        self._waiting: deque[Cycle] = deque()
        """Admitted cycles that are behind large inputs."""
        self._on_slot = on_slot
        self._context = services.carry.cleared(contextvars.copy_context())
        self._context.run(waits_out_outages.set, True)
        self._stand_in: asyncio.Task[object] | None = None
        """An idle task in place of those that taskless runners lack, for code that cancels every task of the loop."""

    def start(self) -> None:
        self._stand_in = self._loop.create_task(asyncio.Event().wait(), context=self._context.copy())
        self._stand_in.add_done_callback(self._abandon_taskless)

    def close(self) -> None:
        self._waiting.clear()
        self.cache.close()
        if self._stand_in is not None:
            self._stand_in.cancel()

    @property
    def is_cancelled(self) -> bool:
        return self._stand_in is None or self._stand_in.cancelling() > 0

    def _abandon_taskless(self, _: object) -> None:
        for cycle in self._registry.cycles():
            if cycle.changed.has_callback:
                cycle.abandon()

    def launch(self, cycles: list[Cycle]) -> None:
        """Start the cycles in order, and those with large inputs a few at a time.

        A running cycle makes several copies of its input. Between each few the writer answers once, so that short
        cycles end and free theirs. None waits for another to end, since that one might be waiting for it.
        """
        is_pacing = bool(self._waiting)
        self._waiting.extend(cycles)
        if not is_pacing:
            self._launch_next()

    def _launch_next(self) -> None:
        try:
            self._launch_few()
        finally:  # Or one error would leave every later cycle waiting.
            if self._waiting:
                answered = self._store.enqueue(lambda batch: None)
                answered.add_done_callback(lambda _: call_soon(self._loop, self._launch_next))

    def _launch_few(self) -> None:
        cache, needs_tasks, size = self.cache, self.is_cancelled, 0
        while self._waiting and size < SIZE_AT_ONCE:
            cycle = self._waiting.popleft()
            size += len(cycle.input)
            if cycle.fence.key in cache:
                self._start_task(resume_or_replay(cycle, cache), cycle)
            elif needs_tasks or not taskless_runner.can_start(cycle):
                self._start_task(CycleRunner(cycle, cache).run(), cycle)
            else:
                context = self._carry.restored(self._context, cycle.instance.carried)
                context.run(TasklessRunner(cycle, cache).start, self)

    def give_task(self, runner: CycleRunner, cycle: Cycle) -> None:
        # The caller may be in the workflow's context, where a new task would count as one of its branches.
        self._loop.call_soon(self._take_over, runner, cycle, context=self._context)

    def _take_over(self, runner: CycleRunner, cycle: Cycle) -> None:
        if self.is_cancelled:
            cycle.abandon()  # The workflow may have been cancelled too, and that must not be stored as its failure.
        self._start_task(runner.run(), cycle)

    def _start_task(self, run: Coroutine[Any, Any, None], cycle: Cycle) -> None:
        task = self._loop.create_task(run, context=self._carry.restored(self._context, cycle.instance.carried))
        self.tasks[task] = cycle.fence, cycle.state
        task.add_done_callback(self._task_done, context=self._context)

    def _task_done(self, task: asyncio.Task[None]) -> None:
        fence, state = self.tasks.pop(task)
        if task.cancelled():
            state.mark_not_stored()  # The task may never have begun, though the workflow has.
        self.release(fence, state, None if task.cancelled() else task.exception())

    def release(self, fence: Fence, state: CycleState, error: BaseException | None) -> None:
        if error is not None:
            logger.error("The cycle of %r failed, and is left to recovery", id_of(fence.key), exc_info=error)
        if fence in self._registry and self._registry.leave_if_same(fence, state):
            self._on_slot()
