"""Running one step or transaction: its attempts, and the record of its outcome."""

import asyncio
import contextlib
import dataclasses
import functools
import inspect
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from sqlmodel import Session

from quiesce.model import annotations
from quiesce.model.codec import Codec
from quiesce.model.durations import micros
from quiesce.model.errors import RetryAfter, StepAmbiguous, StepFailed
from quiesce.model.failures import Failure, ungrouped
from quiesce.model.policies import Retry, retry_delay
from quiesce.model.statuses import Kind, StepStatus
from quiesce.model.threads import call_soon
from quiesce.runtime.branches import CycleEnded
from quiesce.runtime.cycle import Attempt, Cycle, current_attempt, current_step
from quiesce.storage import steps, transactions
from quiesce.storage.cycles import Bookmark
from quiesce.storage.instance import Fenced
from quiesce.storage.steps import Notes, Record

logger = logging.getLogger("quiesce")

T = TypeVar("T")

_RERUN_DELAY = 0.1
_QUIET_RERUNS = 5


@dataclass(slots=True)
class Step:
    name: str
    kind: Kind
    function: Callable[..., Any]
    args: tuple[Any, ...]
    codec: Codec | None
    """None when the result is not kept."""
    retry: Retry
    timeout: float | None = None
    at_most_once: bool = False
    attempt: int = 0

    @property
    def result(self) -> str:
        return f"the result of step {self.name!r}"


async def perform(cycle: Cycle, step: Step, record: Record | None) -> Any:
    """The step's outcome: the recorded one, or else that of running it."""
    cause: BaseException | None = None
    while record is None or not record.settled:
        await _await_turn(cycle, step, record)
        if cycle.around.before_attempt is not None:
            await cycle.around.before_attempt(cycle, step)
            cycle.check_open()
        attempt = Record(step.name, step.kind, StepStatus.STARTED, record.attempts + 1 if record else 1)
        attempt.started_at, attempt.value = cycle.now(), record.value if record else None
        if step.at_most_once:
            await cycle.write(steps.save_record, dataclasses.replace(attempt), None)
        cycle.step, step.attempt = step.name, attempt.attempts
        try:
            return await (_transact if step.kind is Kind.TRANSACTION else _run)(cycle, step, attempt)
        except _AttemptFailed as failed:
            cause = failed.error
        except _GaveUp:
            await cycle.stop_here()
        record = await _record_failure(cycle, step, attempt, cause)
    if failure := steps.decode_failure(record.error):
        raise StepFailed(step.name, failure.type, failure.message) from cause
    return await _recorded_result(cycle, step, record)


class _AttemptFailed(Exception):
    """Tells the function's own errors from those of recording its outcome."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


class _GaveUp(Exception):
    """The cycle is asked to stop, and the step is left to the next one, at the cost of no attempt."""


async def _await_turn(cycle: Cycle, step: Step, record: Record | None) -> None:
    if record is not None and record.status == StepStatus.STARTED and step.at_most_once:
        raise StepAmbiguous(step.name)
    while record is not None and record.due_at is not None and cycle.now() < record.due_at:
        await cycle.wait(Bookmark(step.name, "retry", until=record.due_at))
    if cycle.asked_to_stop():
        await cycle.stop_here()


async def _recorded_result(cycle: Cycle, step: Step, record: Record) -> Any:
    if step.codec is None:
        return None
    text = record.value or await cycle.around.store.read(steps.read_value, cycle.fence.key, step.name, patient=True)
    if text is None:
        raise CycleEnded  # The record is gone, so this cycle has lost its instance.
    return step.codec.decode(text, step.result)


def _succeed(cycle: Cycle, step: Step, attempt: Record, value: Any) -> Any:
    """Fill in the record, and give the value as a replay would rebuild it."""
    limit = cycle.around.settings.max_payload
    text, rebuilt = ("null", None) if step.codec is None else step.codec.round_trip(value, step.result, limit)
    attempt.status, attempt.value = StepStatus.SUCCEEDED, text
    return rebuilt


def _left_early(cycle: Cycle, step: Step, run: Attempt) -> bool:
    # What cannot be run again has no later cycle to continue in, so its outcome counts.
    return cycle.may_have_left_early(run) and not step.at_most_once


async def _guarded(cycle: Cycle, step: Step, run: Attempt, work: Callable[[], Awaitable[T]]) -> T:
    """Run the user's code under the step's name and timeout."""
    named, running, task = current_step.set(step.name), current_attempt.set(run), asyncio.current_task()
    cancellations = task.cancelling() if task else 0
    try:
        with cycle.around.telemetry.step(cycle, step.name, step.attempt):
            if step.timeout is None:
                return await work()
            async with asyncio.timeout(step.timeout) as limit:
                return await work()
    except (GeneratorExit, KeyboardInterrupt, Fenced, transactions.Rerun):
        raise
    except asyncio.CancelledError as error:
        if cycle.closed or (task and task.cancelling() > cancellations):
            run.abandoned = not cycle.closed
            raise
        raise (_GaveUp() if cycle.asked_to_stop() else _AttemptFailed(error)) from None
    except BaseException as error:
        if isinstance(error, TimeoutError) and step.timeout is not None and limit.expired():
            run.abandoned = True
            error = TimeoutError(f"the attempt took longer than its timeout of {step.timeout:g}s")
        raise (_GaveUp() if _left_early(cycle, step, run) else _AttemptFailed(ungrouped(error))) from None
    finally:
        with contextlib.suppress(ValueError):  # An abandoned coroutine is finalised in another context.
            current_step.reset(named)
            current_attempt.reset(running)


async def _run(cycle: Cycle, step: Step, attempt: Record) -> Any:
    async def work() -> Any:
        value = call() if is_async else await cycle.in_thread(call)
        while inspect.isawaitable(value):
            value = await value
        if _left_early(cycle, step, run):
            raise CycleEnded
        return _succeed(cycle, step, attempt, value)

    run, call = Attempt(), functools.partial(step.function, *step.args)
    if is_async := annotations.is_async(step.function):
        value = await _guarded(cycle, step, run, work)
    else:
        async with cycle.around.thread_turns:
            cycle.check_open()
            if cycle.asked_to_stop() and not step.at_most_once:
                raise _GaveUp
            value = await _guarded(cycle, step, run, work)
    with cycle.variables.taken() as notes:
        written = cycle.queue(steps.save_record, attempt, notes)
    _remember(cycle, await cycle.committed(written))
    return value


def _remember(cycle: Cycle, record: Record) -> Record:
    cycle.suspect &= not record.settled
    if record.status == StepStatus.SUCCEEDED:
        # Without its value: a name is used once a cycle, so nothing reads it again.
        record = Record(record.name, record.kind, record.status, record.attempts)
    return cycle.journal.keep(record)


async def _transact(cycle: Cycle, step: Step, attempt: Record) -> Any:
    with cycle.variables.taken() as earlier:
        flushed = earlier and cycle.queue(steps.save_notes, earlier)
    if flushed:
        await cycle.committed(flushed)
    record: Record | None = None
    reruns = 0
    while record is None:
        held: dict[str, str] = {}
        try:
            record = await _transact_once(cycle, step, attempt, held)
        except transactions.Rerun as rerun:
            if (reruns := reruns + 1) == _QUIET_RERUNS:
                cause = Failure.of(rerun.__cause__ or rerun).message.partition("\n")[0]
                logger.warning("The transaction %r of %r keeps running again: %r", step.name, cycle.instance.id, cause)
            await asyncio.sleep(_RERUN_DELAY)
            record = await cycle.write(transactions.committed, step.name)
    cycle.variables.remember(held)
    _remember(cycle, record)
    return await _recorded_result(cycle, step, record)


async def _transact_once(cycle: Cycle, step: Step, attempt: Record, held: dict[str, str]) -> Record:
    def in_session(session: Session) -> tuple[Record, Notes | None]:
        value = step.function(session, *step.args)
        if _left_early(cycle, step, run):
            raise CycleEnded
        session.flush()
        record = dataclasses.replace(attempt)
        _succeed(cycle, step, record, value)
        return record, Notes(held)

    async def work() -> Record:
        committing = cycle.start_thread(transaction.run, in_session)
        either: list[asyncio.Future[Any]] = [committing, timed_out]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if committing.done():
            return committing.result()
        # Waiting for a function that hangs would keep every other transaction from its turn.
        run.abandoned = True
        raise transaction.timed_out()

    around, run, timed_out = cycle.around, Attempt(held), cycle.around.loop.create_future()
    on_timeout = functools.partial(call_soon, around.loop, timed_out.set_result, None)
    transaction = transactions.Transaction(around.store, around.engine, cycle.fence, on_timeout)
    async with around.transaction_turns:
        if cycle.asked_to_stop():
            raise _GaveUp
        cycle.aborts.add(transaction.abort)
        try:
            cycle.check_open()
            return await cycle.committed(_guarded(cycle, step, run, work))
        finally:
            cycle.aborts.discard(transaction.abort)
            transaction.abort()


async def _record_failure(cycle: Cycle, step: Step, attempt: Record, error: BaseException) -> Record:
    if isinstance(error, RetryAfter):
        attempt.attempts -= 1
        delay: float | None = error.delay
    else:
        delay = retry_delay(step.retry, error, attempt.attempts)
    attempt.status = StepStatus.FAILED if delay is None else StepStatus.RETRYING
    length = None if delay is None else micros(delay)
    with cycle.variables.taken() as notes:
        if isinstance(error, RetryAfter):
            written = cycle.queue(steps.save_record, attempt, notes, length)
        else:
            written = cycle.queue(steps.save_failure, attempt, notes, length, Failure.of(error))
    return _remember(cycle, await cycle.committed(written))
