"""Running one step or transaction: its attempts, and the record of its outcome."""

import asyncio
import dataclasses
import functools
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn

from quiesce.model.codec import annotations
from quiesce.model.durations import micros
from quiesce.model.errors import StepAmbiguous, StepFailed
from quiesce.model.failures import Failure
from quiesce.model.policies import asked_delay, next_attempt
from quiesce.model.process.threads import call_soon
from quiesce.model.statuses import Kind, StepStatus
from quiesce.runtime.execution.attempt import Attempt, Step
from quiesce.runtime.execution.branches import CycleEnded
from quiesce.runtime.execution.cycle import WRITE_REFUSALS, Cycle
from quiesce.runtime.execution.output.variables import mismatch_for_variable
from quiesce.runtime.execution.steps import emitting
from quiesce.runtime.execution.steps.admission import admit
from quiesce.runtime.execution.steps.attempts import (
    AttemptFailed,
    StepDeferred,
    fill_in_success,
    hands_over_after_failure,
    keep_in_journal,
    may_have_left_early,
    recorded_result,
    run_attempt,
)
from quiesce.runtime.execution.steps.hooked_calls import await_in_hooks
from quiesce.runtime.execution.steps.invocation import call_in_session, invoke
from quiesce.runtime.execution.steps.process_call import ProcessCall
from quiesce.runtime.execution.steps.throttling import Place, PlaceLost
from quiesce.runtime.execution.steps.transactions import transact
from quiesce.storage.records import steps
from quiesce.storage.records.bookmarks import Bookmark
from quiesce.storage.records.steps import Record

# Python 3.11 takes as long to look a member up in its enum as to make three calls.
_TRANSACTION, _STARTED = Kind.TRANSACTION, StepStatus.STARTED


async def perform(cycle: Cycle, step: Step, record: Record | None) -> Any:
    """The step's outcome: the recorded one, or else that of running it."""
    cause: BaseException | None = None
    place: Place | None = None
    try:
        while record is None or not record.settled:
            if record is not None:
                await _wait_until_due(cycle, step, record)
            try:
                if step.throttle is not None:
                    place = place or Place(cycle, step, step.throttle)
                    await place.take()
                elif cycle.must_stop_before(step):
                    raise StepDeferred
                if cycle.before_attempt is not None:
                    await cycle.before_attempt(cycle, step)
                    cycle.check_open()
                streams = cycle.variables.streams
                if streams is not None and step.name in streams.emitters:
                    await emitting.retract_earlier_attempt(cycle, streams, step.name)
                started = _next_record(cycle, step, record)
                if step.kind is _TRANSACTION:
                    return await _run_transaction(cycle, step, started, place)
                value = await _run_function(cycle, step, started, place)
                written = _queue_success(cycle, started, place)
                try:  # `cycle.committed`, without a coroutine for each of the steps that wait here.
                    stored = await written
                except WRITE_REFUSALS:
                    cycle.lose_instance()
                cycle.check_open()
                cycle.journal.note_written(stored)
                keep_in_journal(cycle, stored)
                return value
            except PlaceLost:
                continue
            except AttemptFailed as failed:
                cause = failed.error
                await _hold_for_unfit_variable(cycle, step, cause, place)
                if await hands_over_after_failure(cycle, step, failed):
                    await _defer(cycle, place)
            except StepDeferred:
                await _defer(cycle, place)
            record = await _record_failure(cycle, step, started, cause, place)
            if place is not None:
                place.close(keeps_position=False)
                place = None
    except GeneratorExit:
        if place is not None:  # An abandoned coroutine may be finalised on any thread.
            call_soon(cycle.services.loop, functools.partial(place.close, keeps_position=False))
            place = None
        raise
    finally:
        if place is not None:
            place.close(keeps_position=cycle.closed)
    failure = steps.decode_failure(record.error)
    if failure is not None:
        raise StepFailed(step.name, failure.type, failure.message) from cause
    return await recorded_result(cycle, step, record)


def _next_record(cycle: Cycle, step: Step, earlier: Record | None) -> Record:
    step.attempt = earlier.attempts + 1 if earlier else 1
    value = earlier.value if earlier else None
    return Record(step.name, step.kind, _STARTED, step.attempt, started_at=cycle.now(), value=value)


async def _defer(cycle: Cycle, place: Place | None) -> NoReturn:
    if place is not None:  # At once, since other branches may run for long.
        place.close(keeps_position=True)
    await cycle.defer_step()


async def _wait_until_due(cycle: Cycle, step: Step, record: Record) -> None:
    """Wait out the delay after an earlier attempt, unless that was the only one allowed."""
    if record.status == StepStatus.STARTED and step.at_most_once:
        raise StepAmbiguous(step.name)
    while record.due_at is not None and cycle.now() < record.due_at:
        await cycle.wait(Bookmark(step.name, "retry", until=record.due_at))


async def _hold_for_unfit_variable(cycle: Cycle, step: Step, error: BaseException, place: Place | None) -> None:
    """Leave the step to other code, with no attempt used, if this code cannot read a variable that it needs."""
    mismatch = mismatch_for_variable(error)
    if mismatch is not None and not step.at_most_once:  # No other code could run that one again.
        cycle.mismatch = cycle.mismatch or mismatch
        if place is not None:
            place.close(keeps_position=False)
        await cycle.stop_here()


async def _run_transaction(cycle: Cycle, step: Step, record: Record, place: Place | None) -> Any:
    function = functools.partial(call_in_session, cycle, step, step.function)
    return await transact(cycle, dataclasses.replace(step, function=function), record, place)


async def _invoke_and_encode(cycle: Cycle, step: Step, record: Record, attempt: Attempt, on_loop: bool) -> Any:
    value = await invoke(cycle, step, attempt, on_loop=on_loop)
    if may_have_left_early(cycle, step, attempt):
        raise CycleEnded
    return fill_in_success(cycle, step, record, value)


def _queue_success(cycle: Cycle, record: Record, place: Place | None) -> asyncio.Future[Record]:
    if place is None and cycle.variables.is_all_queued:
        return cycle.queue_success(record, None)
    with cycle.variables.taken() as pending:
        if place is None:
            return cycle.queue_success(record, pending)
        return place.queue_outcome(0, steps.save_record, record, pending, None)


def _run_function(cycle: Cycle, step: Step, record: Record, place: Place | None) -> Awaitable[Any]:
    """Make one attempt, and fill in the record if it succeeds. Await the result at once."""
    if step.process:
        return _run_in_process(cycle, step, record, place)
    if annotations.runs_on_loop(step.function):
        return _run_in_node(cycle, step, record, place, on_loop=True)
    return _run_in_thread(cycle, step, record, place)


async def _run_in_thread(cycle: Cycle, step: Step, record: Record, place: Place | None) -> Any:
    slots = cycle.services.thread_slots
    await slots.acquire()
    try:
        cycle.check_open()
        if cycle.must_stop_before(step):  # Time has passed in the wait for a thread.
            raise StepDeferred
        return await _run_in_node(cycle, step, record, place, on_loop=False)
    finally:
        slots.release()


def _run_in_node(cycle: Cycle, step: Step, record: Record, place: Place | None, *, on_loop: bool) -> Awaitable[Any]:
    attempt = Attempt(step.name, step.attempt)
    if place is None and cycle.services.step_slots is None and not step.at_most_once:
        return run_attempt(cycle, step, attempt, _invoke_and_encode(cycle, step, record, attempt, on_loop))
    return _run_once_admitted(cycle, step, record, attempt, place, on_loop)


async def _run_once_admitted(
    cycle: Cycle, step: Step, record: Record, attempt: Attempt, place: Place | None, on_loop: bool
) -> Any:
    with await admit(cycle, step, attempt, place):
        if cycle.services.step_slots is not None:
            record.started_at = cycle.now()
        if step.at_most_once:
            await _record_start(cycle, record)
        return await run_attempt(cycle, step, attempt, _invoke_and_encode(cycle, step, record, attempt, on_loop))


async def _run_in_process(cycle: Cycle, step: Step, record: Record, place: Place | None) -> Any:
    def run() -> Awaitable[Any]:
        return call.run() if step.around_process is None else step.around_process(call.run())

    async def work() -> Any:
        result = await (run() if step.hooks is None else await_in_hooks(step.hooks(), run))
        return fill_in_success(cycle, step, record, result)

    with ProcessCall(cycle, step) as call:
        if not await call.prepare(functools.partial(cycle.must_stop_before, step)):
            raise StepDeferred
        attempt = Attempt(step.name, step.attempt)
        with await admit(cycle, step, attempt, place):
            record.started_at = cycle.now()
            if step.at_most_once:  # Only now, so that a stop during the wait for a worker leaves nothing ambiguous.
                await _record_start(cycle, record)
            return await run_attempt(cycle, step, attempt, work())


async def _record_start(cycle: Cycle, record: Record) -> None:
    """Record that an at-most-once step begins. From then on it cannot be left to another cycle."""
    cycle.step = record.name
    await cycle.write(steps.save_record, dataclasses.replace(record), None)


async def _record_failure(
    cycle: Cycle, step: Step, record: Record, error: BaseException, place: Place | None
) -> Record:
    again = next_attempt(step.retry, error, record.attempts)
    record.status = StepStatus.FAILED if again is None else StepStatus.RETRYING
    delay = None if again is None else micros(again.delay)
    failure = Failure.of(error) if again is None or again.costs_attempt else None
    queue: Callable[..., asyncio.Future[Record]] = cycle.queue
    if place is not None:
        queue = functools.partial(place.queue_outcome, asked_delay(error))
    with cycle.variables.taken() as pending:
        if failure is None:
            record.attempts -= 1
            written = queue(steps.save_record, record, pending, delay)
        else:
            written = queue(steps.save_failure, record, pending, delay, failure)
    return keep_in_journal(cycle, await cycle.committed(written))
