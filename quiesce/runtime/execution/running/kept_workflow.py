"""The tasks of a suspended workflow, kept so that its next cycle can go on from its waits without a replay.

To the workflow that is as if its signal had come just before it suspended, which any workflow must allow for. So it is
kept only while the suspension itself would have had no effect that it could see.
"""

import asyncio
import contextvars
from typing import Any

from quiesce.runtime.execution.containment import contained_coroutine
from quiesce.runtime.execution.cycle import Cycle
from quiesce.runtime.execution.journal import estimate_memory
from quiesce.runtime.execution.running.cleanup import has_cleanup, waits_for_tasks
from quiesce.storage.instances.cycles import Suspend

MIN_CALLS = 64
MIN_SIZE = 256 << 10
"""A history below both costs less to replay than a cycle's own writes do."""

_BYTES_OF_CALL = 512
_BYTES_OF_TASK = 8 << 10
_UNSET: Any = object()


def is_worth_keeping(cycle: Cycle, suspension: Suspend, max_idle: float) -> bool:
    """Whether the replay would be costly, and nothing that is known before the suspension rules keeping out."""
    if cycle.journal.calls < MIN_CALLS and cycle.journal.size < MIN_SIZE:
        return False
    bookmarks = suspension.bookmarks
    is_long_sleep = suspension.nudges is None and min(it.until or 0 for it in bookmarks) > cycle.now() + max_idle * 1e6
    # A new cycle takes up a throttle's line and set-aside signals in ways of its own.
    if is_long_sleep or any(bookmark.throttle or bookmark.has_rejected_signals for bookmark in bookmarks):
        return False
    # The test kit is there to find what a replay would break.
    if cycle.before_attempt is not None or cycle.is_compensating:
        return False
    # The workflow may hold something that a user's hook gave it, and closes at the end of the cycle.
    modules = (str(getattr(hook, "__module__", "")) for hook in cycle.services.around_cycle)
    return all(module.startswith("quiesce.integrations.") for module in modules)


class KeptWorkflow:
    """One call of a workflow's function, from its first suspension to the cycle in which it ends or is dropped."""

    def __init__(self, cycle: Cycle) -> None:
        self.cycle = cycle
        self.is_suspended = False
        self.is_disturbed = False
        """Whether one of its tasks was resumed while it was suspended, as by a timer of the workflow's own."""
        self.context = self._runners_context()
        """That of its latest runner, with the cycle's span and what hooks have set."""
        self.size = 0
        """An estimate of the bytes that it holds."""
        self.unmoved: set[asyncio.Future[Any] | None] = set()
        """The tasks that have not run since they were found to have no clean-up."""

    def _runners_context(self) -> contextvars.Context:
        """Without the carried variables: they are the same in each cycle, and the workflow may have mutated them."""
        return self.cycle.services.carry.cleared(contextvars.copy_context())

    def suspend(self) -> bool:
        """After the suspension is stored. Returns False if the workflow must be cancelled instead."""
        cycle, branches = self.cycle, self.cycle.branches
        if not branches.all_waiting or cycle.threads or cycle.attempts or cycle.has_read_what_changes():
            return False
        # A replay would make a cancelled call again, or find its record. That may be a step which a pause has deferred.
        if branches.has_cancelled_call:
            return False
        assert branches.root is not None
        tasks = {branches.root, *branches.tasks, *branches.others}
        if any(woken.done() for woken in branches.parked) or not all(map(self._guard, tasks - self.unmoved)):
            return False
        values = cycle.journal.memory + len(cycle.input) + estimate_memory(cycle.input) + cycle.variables.memory
        self.size = values + _BYTES_OF_CALL * cycle.journal.calls + _BYTES_OF_TASK * len(tasks)
        self.is_suspended = True
        return True

    def _guard(self, task: asyncio.Future[Any]) -> bool:
        """Watch the task from now on. Returns False if cancelling it could run any of the user's code."""
        coroutine = contained_coroutine(task)
        if coroutine is None or task.done():
            return False
        if has_cleanup(coroutine.wrapped):
            return False
        # Whether the suspension would end a task that has made no call depends on who awaits it, so it must not run.
        if not self.is_branch(task) and not waits_for_tasks(coroutine.wrapped):
            return False
        coroutine.guard = coroutine.guard or _Guard(self)
        self.unmoved.add(task)
        return True

    def is_branch(self, task: asyncio.Future[Any] | None) -> bool:
        """Whether it is the workflow's own task or has made a `ctx` call, so that a suspension would cancel it."""
        return task is self.cycle.branches.root or task in self.cycle.branches.others

    def resume(self) -> None:
        """In the next cycle's runner, once its hooks are entered."""
        self.context = self._runners_context()
        self.is_suspended = False

    def drop(self) -> None:
        """Cancel the tasks as the suspension would have. They have no clean-up to wait for."""
        branches = self.cycle.branches
        self.is_suspended = False
        for task in filter(None, [branches.root, *branches.others]):
            task.cancel()
        branches.root = None


class _Guard:
    """Is called inside a kept task whenever that is resumed, and says whether it may run."""

    __slots__ = ("_context", "_workflow")

    def __init__(self, workflow: KeptWorkflow) -> None:
        self._workflow = workflow
        self._context = workflow.context

    def __call__(self) -> bool:
        workflow, task = self._workflow, asyncio.current_task()
        workflow.unmoved.discard(task)
        if workflow.is_suspended:
            workflow.is_disturbed = True
            return not workflow.is_branch(task)
        if self._context is not workflow.context:
            self._inherit(workflow.context)
        return True

    def _inherit(self, context: contextvars.Context) -> None:
        """Take on the new runner's context variables, except for those that the workflow has set itself."""
        for variable, value in context.items():
            if variable.get(_UNSET) is self._context.get(variable, _UNSET):
                variable.set(value)
        self._context = context
