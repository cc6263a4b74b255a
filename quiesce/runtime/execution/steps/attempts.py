"""What steps and transactions share around one attempt: its context, classifying its error, encoding its result."""

import asyncio
import contextlib
import logging
import threading
import time
from collections.abc import Awaitable
from typing import Any, TypeVar

from quiesce.model.errors import InvalidValue, PermanentError
from quiesce.model.failures import Failure, free_locals, leaves, ungrouped
from quiesce.model.policies import is_postponement
from quiesce.model.statuses import StepStatus
from quiesce.runtime.execution.attempt import Attempt, Step, current_attempt
from quiesce.runtime.execution.branches import CycleEnded
from quiesce.runtime.execution.containment import exit_if_forked, must_propagate
from quiesce.runtime.execution.cycle import Cycle
from quiesce.runtime.execution.large_results import LargeResults
from quiesce.runtime.execution.steps.generators import Encoded
from quiesce.storage import step_transactions
from quiesce.storage.records.steps import Record
from quiesce.storage.schema.instance import Fenced

logger = logging.getLogger("quiesce")

T = TypeVar("T")

_SUCCEEDED = StepStatus.SUCCEEDED


class AttemptFailed(Exception):
    """Carries an error of the user's function, to tell it from an error in recording the outcome."""

    def __init__(self, error: BaseException, duration: float = 0.0) -> None:
        self.error = error
        self.duration = duration
        """For how many seconds the function ran."""


class StepDeferred(Exception):
    """The cycle stops, and the step is left to the next one, at the cost of no attempt."""


async def recorded_result(cycle: Cycle, step: Step, record: Record) -> Any:
    """Rebuild the result of a step that has succeeded. A large one is read only now."""
    if step.codec is None:
        return None
    text = record.value or await _read_large_result(cycle, step.name)
    if text is None:
        raise CycleEnded  # The record is gone, so this cycle has lost its instance.
    record.value = None  # A name is used once a cycle, and a kept workflow would hold the text for long.
    try:
        return step.codec.decode(text, step.result_label)
    except InvalidValue as error:
        await cycle.stop_for_mismatch(step.name, error)


async def _read_large_result(cycle: Cycle, name: str) -> str | None:
    journal = cycle.journal
    if journal.large_results is None:
        journal.large_results = LargeResults(cycle.services.store, cycle.fence.key, journal.unloaded)
    text = await journal.large_results.take(name)
    journal.count_value(text)
    return text


def fill_in_success(cycle: Cycle, step: Step, record: Record, value: Any) -> Any:
    """Fill in the record, and give the value as a replay would rebuild it."""
    if step.codec is None or (value is None and step.codec.is_for_none):
        text, rebuilt = "null", None
    elif isinstance(value, Encoded):
        text = value.text
        rebuilt = step.codec.decode(text, step.result_label)
    else:
        text, rebuilt = step.codec.round_trip(value, step.result_label, cycle.services.settings.max_payload)
    record.status, record.value = _SUCCEEDED, text
    return rebuilt


def may_have_left_early(cycle: Cycle, step: Step, attempt: Attempt) -> bool:
    """Whether the function saw `ctx.stopping`, so that its outcome may stand for half-done work."""
    # An at-most-once step has no later cycle to continue in, so its outcome counts.
    return (attempt.saw_stopping or cycle.untracked_thread_saw_stopping) and not step.at_most_once


async def run_attempt(cycle: Cycle, step: Step, attempt: Attempt, work: Awaitable[T]) -> T:
    """Run the user's code under the step's name, and remember how long it took.

    Raises AttemptFailed for the function's own failure, and StepDeferred if it obeyed a stop.
    """
    task = asyncio.current_task(cycle.services.loop)
    cancellations = task.cancelling() if task else 0
    cycle.step = step.name
    cycle.attempts[step.name] = attempt
    token = current_attempt.set(attempt)
    began, succeeded = time.monotonic(), False
    try:
        with cycle.services.telemetry.step(cycle, step.name, step.attempt):
            try:
                with exit_if_forked():
                    value = await work
            except (Fenced, step_transactions.Rerun):
                raise
            except BaseException as error:
                is_cancellation = isinstance(error, asyncio.CancelledError)
                if is_cancellation and (cycle.closed or (task and task.cancelling() > cancellations)):
                    attempt.abandoned = not cycle.closed
                    raise
                if must_propagate(error, task):
                    raise
                raise _outcome_of(error, cycle, step, attempt, time.monotonic() - began) from None
        succeeded = True
        return value
    finally:
        # A closed cycle's coroutine may be finalised much later, and on any thread.
        if not cycle.state.is_closed:
            cycle.services.step_durations.add(step.site, step.name, time.monotonic() - began, cycle.now(), succeeded)
            cycle.attempts.pop(step.name, None)
        if attempt.abandoned:
            cycle.threads_at_abandonment = frozenset(threading.enumerate())
        try:  # noqa: SIM105
            current_attempt.reset(token)
        except ValueError:
            pass  # An abandoned coroutine is finalised in another context.


def _outcome_of(
    error: BaseException, cycle: Cycle, step: Step, attempt: Attempt, duration: float
) -> AttemptFailed | StepDeferred:
    """Tell the function's own failure from its way of obeying a stop."""
    # The error lives on as the cause of StepFailed, for as long as the workflow keeps that.
    free_locals(error)
    if isinstance(error, asyncio.CancelledError):
        return StepDeferred() if cycle.asked_to_stop() else AttemptFailed(error, duration)
    return StepDeferred() if may_have_left_early(cycle, step, attempt) else AttemptFailed(ungrouped(error), duration)


async def hands_over_after_failure(cycle: Cycle, step: Step, failed: AttemptFailed) -> bool:
    """Begin a handover if a stop signal may have caused the failure, and return whether so.

    The signal may have reached the step's subprocess too, or a proxy beside the node.
    """
    cycle.check_open()
    is_deliberate = is_postponement(failed.error) or any(isinstance(it, PermanentError) for it in leaves(failed.error))
    if is_deliberate or step.at_most_once or not cycle.instance.auto_resume:
        return False
    requests = cycle.services.stop_requests
    if cycle.services.signal_lag and not requests.is_signalled:
        # Processes are signalled one by one. The wait is no longer than the attempt, so quick failures stay quick.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(cycle.services.signal_lag, failed.duration)):
                await requests.drain_begun.wait()
    if not requests.is_signalled:
        return False
    # Until the drain has begun, this node would claim the instance again.
    await requests.drain_begun.wait()
    cycle.is_handing_over = True
    message = "The step %r of %r failed after the stop signal, and is handed over with no attempt used: %r"
    logger.info(message, step.name, cycle.instance.id, str(Failure.of(failed.error)))
    return True


def keep_in_journal(cycle: Cycle, record: Record) -> Record:
    """Note a committed record. This erases the value of a success in `record` itself."""
    if record.settled:
        cycle.is_suspect = False
    if record.status == _SUCCEEDED:
        record.value = None  # A name is used once a cycle, so nothing reads it again.
    return cycle.journal.keep(record)
