"""One attempt of `ctx.transaction`, run again while the database is away and a few times after a conflict."""

import asyncio
import dataclasses
import functools
import logging
import random
from collections import Counter
from typing import Any

from sqlmodel import Session

from quiesce.model.failures import Failure
from quiesce.model.process.threads import call_soon
from quiesce.runtime.execution.attempt import Attempt, Step
from quiesce.runtime.execution.branches import CycleEnded
from quiesce.runtime.execution.cycle import Cycle
from quiesce.runtime.execution.steps import emitting, step_threads
from quiesce.runtime.execution.steps.admission import admit
from quiesce.runtime.execution.steps.attempts import (
    AttemptFailed,
    StepDeferred,
    fill_in_success,
    keep_in_journal,
    may_have_left_early,
    recorded_result,
    run_attempt,
)
from quiesce.runtime.execution.steps.hooked_calls import transact_in_hooks
from quiesce.runtime.execution.steps.throttling import Place
from quiesce.storage import reruns, step_transactions
from quiesce.storage.backends.database import Hint
from quiesce.storage.records import steps
from quiesce.storage.records.steps import PendingVariables, Record

logger = logging.getLogger("quiesce")

_RERUN_DELAY = 0.1
_QUIET_RERUNS = 5


async def transact(cycle: Cycle, step: Step, started: Record, place: Place | None) -> Any:
    """Run one attempt until it has committed, and return its result. Raises AttemptFailed."""
    with cycle.variables.taken() as earlier:
        flushed = earlier and cycle.queue(steps.save_variables, earlier)
    if flushed:
        await cycle.committed(flushed)
    record: Record | None = None
    failures: Counter[int | None] = Counter()
    while record is None:
        pending = PendingVariables({})
        try:
            record = await _transact_once(cycle, step, started, pending, place)
        except reruns.Rerun as rerun:
            failures[rerun.limit] += 1
            if failures.total() == _QUIET_RERUNS:
                cause = Failure.of(rerun.error).message.partition("\n")[0]
                logger.warning("The transaction %r of %r keeps running again: %r", step.name, cycle.instance.id, cause)
            await _wait_before_rerun(cycle, rerun)
            # Also after the last run, whose commit may have gone through.
            record = await cycle.write(step_transactions.committed, step.name)
            if record is None and rerun.limit is not None and failures[rerun.limit] > rerun.limit:
                raise AttemptFailed(rerun.error) from None
        finally:
            if record is None:
                emitting.roll_back(cycle, pending.items)
    cycle.variables.remember(pending.variables)
    if pending.items is not None:
        cycle.services.store.hints.publish([Hint.STREAM])
    keep_in_journal(cycle, dataclasses.replace(record))
    return await recorded_result(cycle, step, record)


async def _wait_before_rerun(cycle: Cycle, rerun: reruns.Rerun) -> None:
    if rerun.limit is not None:
        # At random, or two rivals would meet again.
        await asyncio.sleep(random.uniform(0, _RERUN_DELAY))
        return
    await asyncio.sleep(_RERUN_DELAY)
    # The writer waits out the outage. A run that failed in its last moment would be taken for a failure of its own.
    await cycle.write(reruns.write_nothing)


async def _transact_once(
    cycle: Cycle, step: Step, started: Record, pending: PendingVariables, place: Place | None
) -> Record:
    def run_in_session(session: Session) -> tuple[Record, PendingVariables | None]:
        value = step.function(session, *step.args)
        if may_have_left_early(cycle, step, attempt):
            raise CycleEnded
        session.flush()
        record = dataclasses.replace(started)
        fill_in_success(cycle, step, record, value)
        cycle.journal.place(record, cycle.now())
        return record, pending

    async def work() -> Record:
        run = functools.partial(transaction.run, run_in_session)
        if step.hooks is not None:
            run = functools.partial(transact_in_hooks, step.hooks(), run)
        committing = step_threads.start(cycle, run)
        either: list[asyncio.Future[Any]] = [committing, timed_out]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if committing.done():
            return committing.result()
        # Waiting for a function that hangs would keep every other transaction from its turn.
        attempt.abandoned = True
        raise transaction.timed_out()

    services = cycle.services
    attempt = Attempt(step.name, step.attempt, pending)
    timed_out = services.loop.create_future()
    on_timeout = functools.partial(call_soon, services.loop, timed_out.set_result, None)
    slots = services.transaction_slots
    transaction = step_transactions.Transaction(services.store, slots.engine, cycle.fence, step.name, on_timeout)
    async with slots:
        if cycle.must_stop_before(step):
            raise StepDeferred
        with await admit(cycle, step, attempt, place):
            cycle.aborts |= {transaction.abort}
            try:
                cycle.check_open()
                return await cycle.committed(run_attempt(cycle, step, attempt, work()))
            finally:
                cycle.aborts -= {transaction.abort}
                transaction.abort()
