"""Runs a step's function on a thread, and keeps its cycle and its node aware of that thread until it has ended."""

import asyncio
import functools
from collections.abc import Callable
from typing import Any, TypeVar

from quiesce.model.process.threads import set_result_if_pending
from quiesce.runtime.execution.attempt import Attempt, current_attempt, note_running
from quiesce.runtime.execution.containment import exit_if_forked
from quiesce.runtime.execution.cycle import Cycle

T = TypeVar("T")


async def run(cycle: Cycle, function: Callable[[], T]) -> T:
    """Cancelling this leaves the thread running."""
    # Not `shield`, which from Python 3.14 would log how the thread then ends, nor the much slower `wait`.
    ended = cycle.services.loop.create_future()
    running = start(cycle, function, ended)
    await ended
    return running.result()


def start(cycle: Cycle, function: Callable[[], T], ended: asyncio.Future[None] | None = None) -> asyncio.Future[T]:
    """`ended` is resolved when the function has ended. Cancelling it leaves the returned future alone."""
    running = cycle.services.threads.run(_call_unless_closed, cycle, function)
    note_running(running)
    cycle.services.running_threads.add(running, functools.partial(_has_abandoned, cycle, current_attempt.get()))
    # The runner gives an abandoned thread time to see `ctx.stopping` and make its last checkpoint.
    cycle.threads |= {running}
    running.add_done_callback(functools.partial(_on_done, cycle, ended))
    return running


def _call_unless_closed(cycle: Cycle, function: Callable[[], T]) -> T:
    cycle.check_open()  # A cancel may have returned to its caller while the thread was starting.
    with exit_if_forked():
        return function()


def _has_abandoned(cycle: Cycle, attempt: Attempt | None) -> bool:
    return cycle.closed or (attempt is not None and attempt.abandoned)


def _on_done(cycle: Cycle, ended: asyncio.Future[None] | None, running: asyncio.Future[Any]) -> None:
    cycle.services.running_threads.remove(running)
    cycle.threads -= {running}
    running.exception()  # Marks it as retrieved, since its waiter may be gone.
    if ended is not None:
        set_result_if_pending(ended, None)
