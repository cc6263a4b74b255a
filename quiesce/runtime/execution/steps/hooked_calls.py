"""Enters an attempt's `around_step` hooks where its function runs: on the event loop, or on its thread."""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import functools
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from quiesce.model.failures import ungrouped
from quiesce.model.process.threads import EarlyResult, call_soon
from quiesce.runtime.execution.attempt import Step
from quiesce.runtime.execution.containment import exit_if_forked
from quiesce.runtime.execution.cycle import Cycle
from quiesce.runtime.execution.hooks import HookStack
from quiesce.runtime.execution.steps import generators
from quiesce.storage.reruns import Rerun

T = TypeVar("T")

_UNSET = object()


async def await_in_hooks(hooks: HookStack, begin: Callable[[], Awaitable[T]]) -> T:
    # A forked child must not exit the hooks, which would close the connections that it shares with the node.
    with hooks, exit_if_forked():
        return await begin()


def transact_in_hooks(hooks: HookStack, run: Callable[[], T]) -> T:
    """Run a transaction to its commit on this thread."""
    hooks.enter()
    try:
        with exit_if_forked():
            record = run()
    except BaseException as error:
        hooks.exit(error.error if isinstance(error, Rerun) else error)
        raise
    hooks.exit(None)
    return record


class HooksOnThread:
    """The hooks of one attempt of a plain function.

    Such a function may return something to await, as a lambda does. The hooks then stay entered, and keep their
    thread, until the event loop has finished that.
    """

    def __init__(self, hooks: HookStack, cycle: Cycle, step: Step) -> None:
        self._hooks = hooks
        self._cycle = cycle
        self._step = step
        self._outcome: concurrent.futures.Future[BaseException | None] = concurrent.futures.Future()
        """Set once the attempt has ended for its caller, to its error if it has one."""
        self._exited: asyncio.Event | None = None
        """Exists if the hooks wait for the event loop."""

    async def around(self, attempt: Awaitable[T]) -> T:
        """On the event loop: await an attempt whose thread runs `call`."""
        try:
            result = await attempt
        except GeneratorExit as closing:
            self._outcome.set_result(closing)
            raise
        except BaseException as error:
            await self._end(ungrouped(error))
            raise
        await self._end(None)
        return result

    async def _end(self, error: BaseException | None) -> None:
        self._outcome.set_result(error)
        if self._exited is not None:
            await self._exited.wait()

    def call(self, function: Callable[[], Any]) -> Any:
        """On the attempt's thread: enter the hooks, and call the function."""
        self._hooks.enter()
        try:
            with exit_if_forked():
                value = function()
        except BaseException as error:
            self._hooks.exit(error)
            raise
        if generators.needs_event_loop(self._step, value):
            self._exited = asyncio.Event()
            rest = self._finish_in(contextvars.copy_context(), value)
            return EarlyResult(rest, then=functools.partial(self._exit_after_outcome, self._exited))
        # A timeout or a cancel may have ended the attempt while the function ran on.
        self._hooks.exit(self._outcome.result() if self._outcome.done() else None)
        return value

    def _exit_after_outcome(self, exited: asyncio.Event) -> None:
        try:
            self._hooks.exit(self._outcome.result())
        finally:
            call_soon(self._cycle.services.loop, exited.set)

    async def _finish_in(self, context: contextvars.Context, value: Any) -> Any:
        """Finish the function's work with the context variables that the hooks have set on its thread."""
        tokens = [variable.set(held) for variable, held in context.items() if variable.get(_UNSET) is not held]
        try:
            return await generators.finish(self._step, value, self._cycle.services.settings.max_payload)
        finally:
            with contextlib.suppress(ValueError):  # An abandoned coroutine is finalised in another context.
                for token in tokens:
                    token.var.reset(token)
