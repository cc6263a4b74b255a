"""Runs a first cycle without a task for its runner, for as long as there is nothing to decide but a plain finish.

That task would cost a short workflow as much as one of its steps.
"""

import asyncio
from typing import Protocol

from quiesce.model.errors import DatabaseUnavailable
from quiesce.runtime.execution.containment import contain_tasks
from quiesce.runtime.execution.cycle import Cycle, current_cycle
from quiesce.runtime.execution.running.runner import CycleRunner
from quiesce.runtime.execution.state import CycleState
from quiesce.storage.instances.cycles import Finish
from quiesce.storage.schema.instance import Fence, Fenced


class Owner(Protocol):
    """Whoever has started the runner."""

    @property
    def is_cancelled(self) -> bool:
        """Whether all of the event loop's tasks were cancelled, which would have reached a runner's too."""

    def give_task(self, runner: CycleRunner, cycle: Cycle) -> None:
        """Have `runner.run` take the cycle on from where it is, or abandon it if `is_cancelled` by then."""

    def release(self, fence: Fence, state: CycleState, error: BaseException | None) -> None:
        """The cycle has exited without a task, perhaps by an error that is not the workflow's."""


def can_start(cycle: Cycle) -> bool:
    """Whether the cycle has nothing to load, no time to watch, and nothing that must be entered around it."""
    instance, services = cycle.instance, cycle.services
    if cycle.fence.execution > 1 or instance.has_streams or instance.ending or instance.deadline:
        return False
    return not (services.around_cycle or services.telemetry.wraps_cycles or cycle.before_attempt or cycle.closed)


class TasklessRunner(CycleRunner):
    def start(self, owner: Owner) -> None:
        """Call it in the cycle's context, and only if `can_start`."""
        self._owner = owner
        current_cycle.set(self._cycle)
        contain_tasks(self._cycle.services.loop)
        self._start_workflow()
        self._cycle.changed.call_when_set(self._on_change)

    def _on_change(self) -> None:
        cycle = self._cycle
        if not self._owner.is_cancelled and self._has_only_finished() and self._begin_ending_if_due():
            written = self._queue_plain_finish()
            if written is not None:
                written.add_done_callback(self._on_written)
                return
        self._owner.give_task(self, cycle)

    def _has_only_finished(self) -> bool:
        """Whether the workflow has returned, and left nothing running."""
        [task], cycle = self._tasks, self._cycle
        if not task.done() or task.cancelled() or task.exception() is not None:
            return False
        return type(task.result()) is Finish and not (cycle.threads or cycle.branches.has_branched)

    def _on_written(self, written: asyncio.Future[bool]) -> None:
        cycle = self._cycle
        error = written.exception()
        if error is None:
            assert cycle.ending is not None
            cycle.state.mark_stored(cycle.ending)
            cycle.variables.close()
        else:
            cycle.state.mark_not_stored()
        cycle.branches.root = None
        cycle.has_exited = True
        is_refusal = isinstance(error, Fenced | DatabaseUnavailable)
        self._owner.release(cycle.fence, cycle.state, None if is_refusal else error)
