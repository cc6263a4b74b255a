"""A step as the workflow asked for it, and one attempt to run its function."""

import asyncio
import contextvars
import weakref
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from quiesce.model.codec.codec import Codec
from quiesce.model.policies import Retry, Throttle
from quiesce.model.statuses import Kind
from quiesce.runtime.execution.hooks import HookStack
from quiesce.runtime.execution.step_durations import CallSite

if TYPE_CHECKING:
    from quiesce.storage.records.steps import PendingVariables

_NO_SITE = CallSite("", "", ())


@dataclass(slots=True)
class Step:
    """One call of `ctx.step`, `ctx.transaction` or `ctx.compensate`, with its options checked."""

    name: str
    kind: Kind
    function: Callable[..., Any]
    args: tuple[Any, ...]
    codec: Codec | None
    """None when the result is not kept."""
    retry: Retry
    timeout: float | None = None
    site: CallSite = _NO_SITE
    """Identifies the step among the node's recent runs. It is blank in a worker process."""
    at_most_once: bool = False
    attempt: int = 0
    """The number of the attempt that is running, from 1."""
    result_type: Any = Any
    """As it was declared."""
    process: bool = False
    """The function runs in a worker process."""
    throttle: Throttle | None = None
    hooks: Callable[[], HookStack] | None = None
    """Makes the `around_step` hooks of one attempt. None if the host has none."""
    around_process: Callable[[Awaitable[Any]], Awaitable[Any]] | None = None
    """The test kit's way to wrap a call in a worker process, since a wrapper of the function could not be pickled."""

    @property
    def result_label(self) -> str:
        """How an error message names the result."""
        return f"the result of step {self.name!r}"


@dataclass(slots=True)
class Attempt:
    """One run of a step's function."""

    step: str
    number: int
    transaction: "PendingVariables | None" = None
    """None outside a transaction. Inside one, the checkpoints and items that commit or roll back with it."""
    emitted: dict[str, int] | None = None
    """How many items it has emitted to each stream."""
    saw_stopping: bool = False
    """The function has read `ctx.stopping` as true."""
    abandoned: bool = False
    """It timed out or its caller was cancelled, and its thread may still be running."""
    running: weakref.ref[asyncio.Future[Any]] | None = None
    """The thread, task or worker's job that has the function, where that can outlast the attempt.

    It is held weakly, since its error's traceback has the function's locals.
    """
    on_begin: Callable[[], None] | None = None
    """Is called, on any thread, just before the function."""

    @property
    def is_running(self) -> bool:
        return self._unfinished() is not None

    def _unfinished(self) -> asyncio.Future[Any] | None:
        running = None if self.running is None else self.running()
        return None if running is None or running.done() else running

    def after_end(self, callback: Callable[[], None]) -> None:
        """On the event loop, once the attempt is over: call back when its function has ended too."""
        running = self._unfinished()
        if running is None:
            callback()
        else:
            running.add_done_callback(lambda _: callback())


current_attempt: contextvars.ContextVar[Attempt | None] = contextvars.ContextVar("quiesce.attempt", default=None)


def note_begin() -> None:
    """The current attempt's function is about to be called."""
    attempt = current_attempt.get()
    if attempt is not None and attempt.on_begin is not None:
        attempt.on_begin()


def note_running(running: asyncio.Future[Any]) -> None:
    attempt = current_attempt.get()
    if attempt is not None:
        attempt.running = weakref.ref(running)
