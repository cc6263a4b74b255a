"""`ctx.emit`: which attempt an item belongs to, which items a checkpoint covers, and retracting the others."""

import threading

from quiesce.model.errors import UsageError
from quiesce.runtime.execution.attempt import Attempt, current_attempt
from quiesce.runtime.execution.cycle import Cycle, current_cycle
from quiesce.runtime.execution.output.stream_buffer import StreamBuffer
from quiesce.storage.records import streams
from quiesce.storage.records.streams import PendingItems, Usage

_PASS_CONTEXT = "start the thread with asyncio.to_thread, or run its function with contextvars.copy_context().run"


def emit(cycle: Cycle, stream: str, line: str) -> None:
    """Append an item, which `encode_item` has made."""
    cycle.services.store.charset.check("the name of a stream", stream)
    variables = cycle.variables
    # The attempt is looked up under the lock, so that its item cannot slip in after its outcome or its retraction.
    with variables.lock:
        attempt = running_attempt(cycle)
        if attempt is None:
            return _refuse_unless_abandoned(cycle)
        buffer = variables.streams = variables.streams or StreamBuffer({}, set())
        emitted = attempt.emitted = attempt.emitted or {}
        if attempt.transaction is not None and attempt.transaction.items is None:
            attempt.transaction.items = PendingItems()
        was_empty = buffer.pending is None
        count = emitted.get(stream, 0)
        buffer.add(stream, attempt.step, line, count == 0, attempt.transaction.items if attempt.transaction else None)
        emitted[stream] = count + 1
        if was_empty and attempt.transaction is None:
            cycle.services.stream_flusher.flush_soon(variables)
        return None


def running_attempt(cycle: Cycle) -> Attempt | None:
    """The attempt that the caller works for, if that is certain and the attempt has not ended."""
    attempt = current_attempt.get()
    if attempt is not None:
        return attempt if cycle.attempts.get(attempt.step) is attempt and not attempt.abandoned else None
    if current_cycle.get() is cycle or threading.current_thread() in cycle.threads_at_abandonment:
        return None
    # A thread of the user's own has no context variables.
    running = list(cycle.attempts.copy().values())
    return running[0] if len(running) == 1 and not running[0].abandoned else None


def _refuse_unless_abandoned(cycle: Cycle) -> None:
    attempt = current_attempt.get()
    if attempt is not None:
        if attempt.abandoned or cycle.closed:
            return
        raise UsageError(
            f"ctx.emit is called after the attempt of step {attempt.step!r} has ended, or from another "
            "instance's step; have a step wait for the tasks and threads that it starts"
        )
    # No attempt runs here while a retry waits for its delay, or runs in a later cycle.
    may_be_abandoned = threading.current_thread() in cycle.threads_at_abandonment
    if current_cycle.get() is cycle or not (cycle.attempts or may_be_abandoned):
        raise UsageError(
            "ctx.emit is called outside a step, so each replay would emit the item again; "
            "call it in the function of a ctx.step"
        )
    if len(cycle.attempts) > 1:
        raise UsageError(f"ctx.emit cannot tell which of several running steps this thread works for; {_PASS_CONTEXT}")
    raise UsageError(
        f"ctx.emit cannot tell whether this thread works for an attempt that timed out or was cancelled; "
        f"{_PASS_CONTEXT}"
    )


def kept_by_checkpoint(cycle: Cycle) -> dict[tuple[str, str], int]:
    """How many items the caller's attempt has emitted to each stream. Call it under the lock of the variables."""
    if cycle.variables.streams is None:
        return {}
    attempt = running_attempt(cycle)
    if attempt is None:
        _refuse_if_items_would_be_lost(cycle)
        return {}
    if attempt.transaction is not None and current_attempt.get() is None:
        return {}  # This checkpoint is stored whether or not the transaction's items are.
    return {(attempt.step, stream): count for stream, count in (attempt.emitted or {}).items()}


def _refuse_if_items_would_be_lost(cycle: Cycle) -> None:
    """A rerun would go on from a checkpoint that belongs to no running attempt, without the items before it."""
    attempt = current_attempt.get()
    if attempt is not None and attempt.emitted and not attempt.abandoned:
        raise UsageError(
            f"ctx.checkpoint is called after the attempt of step {attempt.step!r} has ended, too late to keep "
            "the items that it emitted; have a step wait for the tasks and threads that it starts"
        )
    if current_cycle.get() is None and any(running.emitted for running in cycle.attempts.copy().values()):
        raise UsageError(
            "ctx.checkpoint cannot tell which step this thread works for, and so which emitted items it covers; "
            + _PASS_CONTEXT
        )


async def load(cycle: Cycle) -> None:
    """At the start of a cycle whose instance has streams."""
    key, epoch = cycle.fence.key, cycle.instance.epoch
    usage, emitters = await cycle.services.store.read(streams.read_state, key, epoch, wait_out_outage=True)
    cycle.variables.streams = StreamBuffer(usage, emitters)


async def retract_earlier_attempt(cycle: Cycle, buffer: StreamBuffer, step: str) -> None:
    """Before a step runs again, whether or not it will emit anything this time."""
    freed = await cycle.write(streams.retract_attempt, step, buffer.note_written)
    with cycle.variables.lock:
        buffer.emitters.discard(step)
        buffer.release(freed)


def roll_back(cycle: Cycle, items: PendingItems | None) -> None:
    """Stop counting the items of a transaction that did not commit."""
    buffer = cycle.variables.streams
    if items is not None and buffer is not None:
        with cycle.variables.lock:
            buffer.release((chunk.stream, Usage(len(chunk.lines), chunk.size)) for chunk in items.chunks)
