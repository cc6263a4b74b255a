"""Runs one execution cycle from its claim to its stored ending."""

import asyncio
import contextlib
import dataclasses
import logging
from collections.abc import Coroutine, Sequence
from typing import Any

from quiesce.model.durations import micros
from quiesce.model.errors import (
    DatabaseUnavailable,
    InvalidValue,
    LimitExceeded,
    QuiesceError,
    RecordedError,
    UsageError,
)
from quiesce.model.failures import Failure, leaves, message_of, ungrouped
from quiesce.model.names import printable
from quiesce.model.policies import next_attempt
from quiesce.runtime.execution.containment import contain_tasks, exit_if_forked, must_propagate, task_observer
from quiesce.runtime.execution.context import compensation, mistakes
from quiesce.runtime.execution.context.compensation_replay import CompensationReplay
from quiesce.runtime.execution.context.context import Context
from quiesce.runtime.execution.context.engine import Engine
from quiesce.runtime.execution.cycle import Cycle, current_cycle
from quiesce.runtime.execution.hooks import HookStack
from quiesce.runtime.execution.journal import Journal
from quiesce.runtime.execution.running import body_errors, workflow_cache
from quiesce.runtime.execution.running.kept_workflow import KeptWorkflow, is_worth_keeping
from quiesce.runtime.execution.running.workflow_cache import WorkflowCache
from quiesce.runtime.execution.state import Phase
from quiesce.runtime.execution.steps import emitting
from quiesce.storage.admission import submissions
from quiesce.storage.instances import cycles, fault_reports, plain_finishes
from quiesce.storage.instances.cycles import Ending, Fault, Finish, RejectSignals, Release, Suspend, TryAgain
from quiesce.storage.instances.mismatches import Mismatch
from quiesce.storage.instances.plain_finishes import PlainFinish
from quiesce.storage.records import labels, steps
from quiesce.storage.schema.instance import Fenced

logger = logging.getLogger("quiesce")

_REPLAY_CHECK_INTERVAL = 1.0


class CycleRunner:
    """Starts the workflow in a task, chooses the cycle's ending, stores it, and cancels what is still running.

    The task is a plain asyncio one. It is cancelled once, is given `cancel_grace`, and is then left behind.
    A workflow that is kept at its suspension keeps its runner, which is run again for the next cycle.
    """

    def __init__(self, cycle: Cycle, cache: "WorkflowCache[CycleRunner]") -> None:
        self._cycle = cycle
        self._cache = cache
        self._kept: KeptWorkflow | None = None
        self._may_keep = False
        """Whether the cache expects the workflow, whose suspension is being written or has been."""
        self._tasks: tuple[asyncio.Task[Ending | None], ...] = ()
        """The workflow's task, and then that of the compensations. Each gives the ending that it calls for."""
        self._replay: CompensationReplay | None = None
        """Exists from the start of a replay for compensations until they begin to run."""
        self._hooks: HookStack | None = None
        self._error: BaseException | None = None
        """What left the workflow's function, unless that was only the cycle's own end."""

    async def run(self) -> None:
        cycle = self._cycle
        current_cycle.set(cycle)
        contain_tasks(cycle.services.loop)
        with cycle.services.telemetry.cycle(cycle):
            try:
                await self._run_to_ending()
            except (Fenced, DatabaseUnavailable):
                pass  # The instance belongs to another cycle now, or the store has closed.
            finally:
                cycle.state.mark_not_stored()
                # Those of an abandoned cycle stay open, since a drain stores its last checkpoints with the mark.
                if cycle.state.phase is Phase.ENDED:
                    cycle.variables.close()
                is_kept = self._may_keep and self._keep()
                try:
                    if not is_kept:
                        await self._cancel_leftovers()
                finally:
                    self._exit_hooks()
                if not is_kept:
                    # Breaks the reference cycle through the task. Full collections would cost much of the throughput.
                    cycle.branches.root = self._error = None
                cycle.has_exited = True

    def _keep(self) -> bool:
        """Put the workflow in the cache, and return False if it must be cancelled instead."""
        cycle = self._cycle
        self._stop_expecting()
        self._kept = self._kept or KeptWorkflow(cycle)
        return cycle.state.phase is Phase.ENDED and self._cache.put(self._kept, self)

    def _stop_expecting(self) -> None:
        self._may_keep = False
        self._cache.settle(self._cycle.fence.key)

    def _resume(self, kept: KeptWorkflow) -> None:
        cycle = self._cycle
        goes_on = not cycle.closed and not self._is_overdue() and self._enter_hooks()
        kept.resume()
        if goes_on:
            cycle.branches.release_wakes()
            cycle.check_waits()

    async def _begin(self) -> None:
        cycle = self._cycle
        if cycle.fence.execution > 1:
            records = await cycle.services.store.read(steps.read_records, cycle.fence.key, wait_out_outage=True)
            cycle.journal = Journal(records)
        if cycle.instance.has_streams:
            await emitting.load(cycle)
        if cycle.is_compensating:
            self._replay = CompensationReplay(cycle)
        if not cycle.closed and not self._is_overdue():
            self._start_workflow()

    async def _run_to_ending(self) -> None:
        cycle = self._cycle
        if self._kept is not None:
            self._resume(self._kept)
        elif not self._tasks:  # A `TasklessRunner` has begun already.
            await self._begin()
        while cycle.state.phase is not Phase.ENDED:
            while cycle.is_running and not self._begin_ending_if_due():
                await self._next_change()
            ending = cycle.ending
            if ending is None:  # The cycle has been abandoned.
                return
            if isinstance(ending, Fault):
                # Inside the hooks, whose tags an error tracker adds. Before the commit, so that no crash loses it.
                fault_reports.log(cycle.instance, ending.failure, self._error)
            if self._tasks and self._tasks[-1].done():
                self._exit_hooks()  # Before anyone can hear of the instance's end.
            written = self._queue_plain_finish()
            if written is None:
                await self._store(ending)
            else:
                await written
                cycle.state.mark_stored(ending)

    def _queue_plain_finish(self) -> asyncio.Future[bool] | None:
        """Queue the chosen ending if it may take the writer's fast path. Otherwise it is left to `_store`."""
        cycle, ending = self._cycle, self._cycle.state.ending
        if isinstance(ending, Finish) and cycle.variables.is_all_queued and plain_finishes.is_likely(cycle.instance):
            finish = PlainFinish(cycle.fence, cycle.instance.workflow, ending.result)
            return cycle.services.store.record_finish(cycle.services.loop, finish)
        return None

    def _start_workflow(self) -> None:
        cycle = self._cycle
        ctx = Context(Engine(cycle, self._replay))
        if cycle.services.around_cycle:
            self._hooks = HookStack(cycle.services.around_cycle, ctx)
        if self._enter_hooks():
            self._start(self._run_workflow(ctx))

    def _enter_hooks(self) -> bool:
        """In this task, so that the workflow's and the compensations' both inherit the variables that hooks set."""
        if self._hooks is not None:
            try:
                self._hooks.enter()
            except BaseException as error:
                if must_propagate(error, asyncio.current_task()):
                    raise
                self._cycle.end_with(mismatch_on_entry(error))
                return False
        return True

    def _exit_hooks(self) -> None:
        if self._hooks is not None:
            self._hooks.exit(self._error)

    def _start(self, work: Coroutine[Any, Any, Ending | None]) -> None:
        task = self._cycle.services.loop.create_task(work)
        task.add_done_callback(self._cycle.changed)
        self._cycle.branches.root = task
        self._tasks += (task,)

    async def _run_workflow(self, ctx: Context[Any]) -> Ending | None:
        cycle, definition = self._cycle, self._cycle.definition
        task = asyncio.current_task(cycle.services.loop)
        task_observer.set(cycle.note_task)
        try:
            if cycle.lacks_defaults or cycle.fence.execution > 1:
                bad_input = await self._fill_in_defaults()
                if bad_input is not None:
                    return bad_input
            try:
                arguments = definition.arguments(cycle.input)
            except QuiesceError as error:
                cycle.mismatch = Mismatch(None, Failure.of(error))
                return cycle.mismatch
            result = await call_workflow(ctx, arguments)
            if cycle.saw_stopping or cycle.has_deferred_step:
                return cycle.ending_at_boundary()
            limit = cycle.services.settings.max_payload
            text, _ = definition.result_codec.round_trip(result, f"the result of {definition.name}", limit)
            return Finish(text)
        except BaseException as error:
            if must_propagate(error, task):
                raise
            if cycle.closed:
                return None
            if not cycle.is_compensating:
                self._error = ungrouped(error)
            return await self._ending_after(error)

    async def _fill_in_defaults(self) -> Fault | None:
        """Store the input with its defaults, once, so that every replay sees the same ones. Store its labels too.

        The claim cannot do it, since it runs the user's validators.
        """
        cycle = self._cycle
        # The cycle that should have done it may have been cut off first, and then it has recorded nothing.
        may_have_been_missed = cycle.fence.execution > 1 and not cycle.journal.records
        if cycle.is_compensating or not (cycle.lacks_defaults or may_have_been_missed):
            return None
        try:
            limit = fault_reports.input_limit(cycle.instance.on_fault, cycle.services.settings.max_payload)
            filled = cycle.definition.normalise(cycle.input, limit)
            # The input of a restart leaves the labels as they are.
            if cycle.definition.labels is not None and (cycle.lacks_defaults or cycle.instance.epoch == 0):
                await cycle.write(labels.save_derived, cycle.definition.derive_labels(filled))
        except (InvalidValue, LimitExceeded, UsageError) as error:
            if not cycle.lacks_defaults:
                return None
            self._error = error
            return Fault(Failure.of(error), unbind=True)
        if filled != cycle.input:
            await cycle.write(submissions.save_input, filled)
            cycle.input = filled
        return None

    async def _ending_after(self, raised: BaseException) -> Ending | None:
        cycle = self._cycle
        if cycle.is_compensating:
            cycle.mismatch = cycle.mismatch or await body_errors.mismatch_in_compensation(cycle, raised)
            return None
        # An error may be how the workflow obeyed a request to stop, and then it is no failure.
        if cycle.saw_stopping or isinstance(raised, asyncio.CancelledError):
            requested = cycle.asked_to_stop()
            if requested is not None:
                return requested
        # The step that was left to the next cycle may have run out a timeout of the workflow's own.
        if cycle.has_deferred_step and not any(isinstance(it, RecordedError) for it in leaves(raised)):
            return cycle.ending_at_boundary()
        for_value = body_errors.ending_for_value(cycle, raised)
        if for_value is not None:
            return for_value
        error = ungrouped(raised)
        failure = Failure.of(error)
        retry = next_attempt(cycle.definition.retry, error, cycle.instance.failures + 1)
        if retry is not None:
            return TryAgain(failure, micros(retry.delay), costs_attempt=retry.costs_attempt)
        if body_errors.is_code_error(error) and await body_errors.is_short_of_last_call(cycle):
            return Mismatch(cycle.journal.newest_at_start, failure)
        return Fault(failure, compensate=compensation.may_be_needed(cycle))

    def _start_compensations(self) -> None:
        self._replay = None
        self._cycle.branches.forget_parked()
        self._start(self._run_compensations())

    async def _run_compensations(self) -> Ending | None:
        with contextlib.suppress(asyncio.CancelledError):
            return await compensation.run_all(self._cycle)
        return None

    def _seconds_until_timeout(self) -> float | None:
        if self._replay is not None:
            return self._replay.seconds_until_given_up()
        deadline = None if self._cycle.is_compensating else self._cycle.instance.deadline
        return None if deadline is None else (deadline - self._cycle.now()) / 1e6

    def _is_overdue(self) -> bool:
        left = self._seconds_until_timeout()
        return left is not None and left <= 0

    def _begin_ending_if_due(self) -> bool:
        """Returns False while the cycle should go on."""
        ending = self._choose_ending()
        if isinstance(ending, Suspend):
            self._cycle.state.begin_suspending(ending)
        elif ending is not None:
            self._cycle.state.begin_ending(ending)
        return ending is not None

    def _next_change(self) -> asyncio.Future[None]:
        cycle = self._cycle
        changed = cycle.changed.next_set()
        left = self._seconds_until_timeout()
        if left is None and self._replay is not None:
            left = _REPLAY_CHECK_INTERVAL  # Its limit begins when the last noted compensation is reached.
        if left is not None:
            timer = cycle.services.loop.call_later(max(left, 0.001), cycle.changed.set)
            changed.add_done_callback(lambda _: timer.cancel())
        return changed

    def _choose_ending(self) -> Ending | None:
        """None while the cycle should go on."""
        cycle, branches = self._cycle, self._cycle.branches
        is_done = bool(self._tasks) and self._tasks[-1].done()
        if self._replay is not None:
            if is_done or branches.all_waiting:
                self._start_compensations()
            elif self._is_overdue():
                logger.warning(
                    "The replay of instance %r has stalled between two ctx calls, so a later ctx.compensate is not "
                    "reached; waiting belongs in ctx.sleep or a step",
                    cycle.instance.id,
                )
                self._tasks[-1].cancel()
                self._start_compensations()
            return None
        if is_done:
            ending = None if self._tasks[-1].cancelled() else self._tasks[-1].result()
            # A task that was cancelled from outside has no ending of its own, and its instance must not stay owned.
            return cycle.mismatch or ending or Release("Cancelled")
        if self._is_overdue():
            return Fault(Failure("WorkflowTimeout", "the workflow did not end within its timeout"), compensate=True)
        if not branches.all_waiting:
            return None
        if cycle.mismatch is not None:
            return cycle.mismatch
        waits = list(branches.parked.values())
        bookmarks = [wait.bookmark for wait in waits if wait.bookmark is not None]
        if len(bookmarks) < len(waits):  # A branch has stopped at a step boundary.
            return cycle.ending_at_boundary()
        return Suspend(bookmarks, min((wait.nudges for wait in waits if wait.nudges is not None), default=None))

    async def _store(self, ending: Ending) -> None:
        """Write the ending. The database calls a suspension off if something has arrived meanwhile."""
        cycle, store = self._cycle, self._cycle.services.store
        settled = asyncio.Event()
        cycle.branches.suspension_settled = settled
        if isinstance(ending, Suspend) and is_worth_keeping(cycle, ending, workflow_cache.MAX_IDLE):
            self._may_keep = True
            self._cache.expect(cycle.fence.key)
            cycle.branches.hold_wakes()
        try:
            # With its parent, whom its end may wake, so that both are locked in key order and nodes cannot deadlock.
            locks = (cycle.fence.key, cycle.instance.parent) if cycle.instance.parent else (cycle.fence.key,)
            with cycle.variables.taken() as pending:
                written = store.write(cycles.end_cycle, cycle.fence, ending, pending, locks=locks, wait_out_outage=True)
            if await written:
                if self._may_keep and cycle.closed:  # Its branches may have been told that the cycle has ended.
                    self._stop_expecting()
                cycle.state.mark_stored(ending)
            else:
                cycle.state.call_off_suspension()
                if self._may_keep:
                    self._stop_expecting()
                    cycle.branches.release_wakes()
                cycle.check_waits()
        finally:
            cycle.branches.suspension_settled = None
            settled.set()
        if isinstance(ending, RejectSignals):
            cause = printable(str(ending.rejections[0].failure))
            logger.warning("Instance %r has set a signal aside, and waits on: %s", cycle.instance.id, cause)

    async def _cancel_leftovers(self) -> None:
        cycle = self._cycle
        tasks = [task for task in self._tasks if not task.done()]
        if not (tasks or cycle.threads or cycle.branches.others):
            return
        give_up = cycle.services.loop.time() + cycle.services.settings.cancel_grace
        # The root goes first: a task group cancels its own branches, and a second cancel would cut their clean-up.
        await _cancel(tasks, give_up)
        await _cancel([task for task in cycle.branches.others if not task.cancelling()], give_up)
        await _wait([*cycle.branches.others, *cycle.threads], give_up)


def mismatch_on_entry(error: BaseException) -> Mismatch:
    """The ending of a cycle whose hook has raised on entry."""
    failure = Failure.of(error)
    return Mismatch(None, dataclasses.replace(failure, message=f"{failure.message} (in an around_cycle hook)".strip()))


async def resume_or_replay(claimed: Cycle, cache: WorkflowCache[CycleRunner]) -> None:
    """Run a cycle of an instance whose workflow may have been kept."""
    runner = await cache.take(claimed) or CycleRunner(claimed, cache)
    await runner.run()


async def call_workflow(ctx: Context[Any], arguments: Sequence[Any]) -> object:
    """Call the workflow's function, and turn common mistakes in its calls into advice."""
    calls = ctx._calls
    try:
        with exit_if_forked():
            result = await ctx._cycle.definition.function(ctx, *arguments)
    except (AttributeError, TypeError) as error:
        if "coroutine" in message_of(error):
            await calls.check_awaited()
        mistakes.explain(error)
        raise
    if calls.has_unawaited:
        await calls.check_awaited()
    return result


async def _cancel(tasks: Sequence[asyncio.Task[Any]], give_up: float) -> None:
    for task in tasks:
        task.cancel()
    if tasks:
        # Most end in one turn of the loop, which spares a drain of a thousand cycles as many timers.
        await asyncio.sleep(0)
        await _wait([task for task in tasks if not task.done()], give_up)


async def _wait(running: Sequence[asyncio.Future[Any]], give_up: float) -> None:
    if running:
        await asyncio.wait(running, timeout=max(give_up - asyncio.get_running_loop().time(), 0))
