"""Calls a step's function where it belongs, on the event loop or in a thread, and under its timeout."""

import asyncio
import functools
import inspect
import re
import time
from collections.abc import Awaitable, Callable
from typing import Any

from quiesce.model.errors import UsageError
from quiesce.model.failures import message_of, ungrouped
from quiesce.runtime.execution.attempt import Attempt, Step, note_begin, note_running
from quiesce.runtime.execution.containment import contain_tasks, exit_if_forked
from quiesce.runtime.execution.cycle import Cycle
from quiesce.runtime.execution.steps import generators, step_threads
from quiesce.runtime.execution.steps.hooked_calls import HooksOnThread, await_in_hooks

_NO_LOOP = re.compile("There is no current event loop in thread|no running event loop")


def invoke(cycle: Cycle, step: Step, attempt: Attempt, *, on_loop: bool) -> Awaitable[Any]:
    """Call the function. Await the result at once."""
    if on_loop:
        if step.hooks is None:
            return _invoke_on_loop(cycle, step, attempt)
        return await_in_hooks(step.hooks(), functools.partial(_invoke_on_loop, cycle, step, attempt))
    call = functools.partial(_call_plain, cycle, step)
    if step.hooks is None:
        return _invoke_in_thread(cycle, step, attempt, call)
    hooks = HooksOnThread(step.hooks(), cycle, step)
    return hooks.around(_invoke_in_thread(cycle, step, attempt, functools.partial(hooks.call, call)))


def _invoke_on_loop(cycle: Cycle, step: Step, attempt: Attempt) -> Awaitable[Any]:
    if step.timeout is not None:
        return _TimedCall(cycle, step, attempt, step.timeout).in_task(functools.partial(step.function, *step.args))
    if attempt.on_begin is not None:
        attempt.on_begin()
    return generators.finish(step, step.function(*step.args), cycle.services.settings.max_payload)


async def _invoke_in_thread(cycle: Cycle, step: Step, attempt: Attempt, call: Callable[[], Any]) -> Any:
    if step.timeout is not None:
        timed = _TimedCall(cycle, step, attempt, step.timeout)
        value = await timed.in_thread(call)
        return await timed.in_task(lambda: value) if generators.needs_event_loop(step, value) else value
    value = await step_threads.run(cycle, call)
    if generators.is_finished(value):
        return value
    if attempt.on_begin is not None and generators.needs_event_loop(step, value):
        note_begin()
    return await generators.finish(step, value, cycle.services.settings.max_payload)


def _call_plain(cycle: Cycle, step: Step) -> Any:
    note_begin()
    try:
        value = step.function(*step.args)
    except RuntimeError as error:
        if _NO_LOOP.match(message_of(error)):
            raise _no_event_loop_error(step) from error
        raise
    if generators.is_finished(value):
        return value
    # An earlier function may have left a loop of its own on this thread, which nothing runs.
    if asyncio.isfuture(value) and value.get_loop() is not cycle.services.loop:
        raise _no_event_loop_error(step)
    return generators.exhaust(step, value, cycle.services.settings.max_payload)


def _no_event_loop_error(step: Step) -> UsageError:
    return UsageError(
        f"the function of step {step.name!r} needs the event loop, but a plain `def` or a lambda runs in a thread; "
        "write an `async def`, such as `async def both(): return await asyncio.gather(a(), b())`"
    )


def call_in_session(cycle: Cycle, step: Step, function: Callable[..., Any], *args: Any) -> Any:
    """Call a transaction's function. A generator's body must run while the session is open."""
    note_begin()
    value = function(*args)
    if inspect.iscoroutine(value):
        value.close()
    if generators.needs_event_loop(step, value):
        raise not_plain_error(step)
    return generators.exhaust(step, value, cycle.services.settings.max_payload)


def not_plain_error(step: Step) -> UsageError:
    return UsageError(f"the function of the transaction {step.name!r} must be a plain `def`, taking a Session")


def timeout_error(timeout: float) -> TimeoutError:
    return TimeoutError(f"the attempt took longer than its timeout of {timeout:g}s")


class _TimedCall:
    """One attempt of a step that has a timeout.

    What counts is when the function ended, and not when a busy event loop came to hear of it.
    """

    def __init__(self, cycle: Cycle, step: Step, attempt: Attempt, timeout: float) -> None:
        self._cycle = cycle
        self._step = step
        self._attempt = attempt
        self._timeout = timeout
        self._deadline = time.monotonic() + timeout
        self._ended_in_time = False

    async def in_thread(self, function: Callable[[], Any]) -> Any:
        def call() -> Any:
            try:
                return function()
            finally:
                self._ended_in_time = self._time_left() >= 0

        running = step_threads.start(self._cycle, call)
        while not running.done() and self._time_left() > 0:
            await asyncio.wait([running], timeout=self._time_left())
        if not self._ended_in_time:
            raise self._timed_out(running)
        if not running.done():
            await asyncio.wait([running])
        return running.result()

    async def in_task(self, begin: Callable[[], Any]) -> Any:
        """Run the function in a task of its own, which can be left behind if it ignores its cancellation."""

        async def call() -> Any:
            try:
                self._cycle.check_open()
                note_begin()
                with exit_if_forked():
                    return await generators.finish(self._step, begin(), self._cycle.services.settings.max_payload)
            finally:
                self._ended_in_time = self._time_left() >= 0

        self._ended_in_time = False
        contain_tasks()
        task = asyncio.create_task(call())
        note_running(task)
        task.add_done_callback(lambda done: done.cancelled() or done.exception())
        is_interrupted = False
        while not task.done() and self._time_left() > 0:
            try:
                await asyncio.wait([task], timeout=self._time_left())
            except asyncio.CancelledError as cancellation:
                # As without a timeout, the function hears of it, and its clean-up comes before the caller's.
                if not task.cancel(*cancellation.args[:1]):
                    raise
                is_interrupted = True
        if task.done() and self._ended_in_time:
            return task.result()
        await self._stop(task)
        raise asyncio.CancelledError if is_interrupted else self._timed_out(task)

    async def _stop(self, task: asyncio.Task[Any]) -> None:
        if task.cancel():
            try:
                await asyncio.wait([task], timeout=self._cycle.services.settings.cancel_grace)
            finally:
                task.cancel()

    def _time_left(self) -> float:
        return self._deadline - time.monotonic()

    def _timed_out(self, late: asyncio.Future[Any]) -> TimeoutError:
        self._attempt.abandoned = True
        error = timeout_error(self._timeout)
        if late.done() and not late.cancelled():
            cause = late.exception()
            error.__cause__ = None if cause is None else ungrouped(cause)
        return error
