"""Keeps whatever users' code raises from ending the event loop.

A task that ends with SystemExit or KeyboardInterrupt raises it out of the loop itself, past every caller. So in the
tasks that users' code starts, these become an exception group of one, which is an ordinary failure to asyncio.
"""

import asyncio
import contextlib
import contextvars
import functools
import operator
import os
import sys
import traceback
from collections.abc import Awaitable, Callable, Coroutine, Generator, Iterable, Iterator
from typing import Any

from quiesce.model.failures import EXITS, Failure, grouped
from quiesce.model.process import forks
from quiesce.model.process.interrupts import is_from_signal

_in_users_code = contextvars.ContextVar("quiesce.in_users_code", default=False)
task_observer = contextvars.ContextVar[Callable[[asyncio.Future[Any]], None] | None]("quiesce.tasks", default=None)
"""Is told of each task that is started in its context."""


def contain_tasks(loop: asyncio.AbstractEventLoop | None = None) -> contextvars.Token[bool]:
    """Contain the tasks that the current one starts from now on, and theirs. The app's other tasks are left alone."""
    loop = loop or asyncio.get_running_loop()
    # Checked each time, since the app may set a factory of its own after the host has started.
    factory = loop.get_task_factory()
    if not isinstance(factory, _TaskFactory):
        loop.set_task_factory(_TaskFactory(factory))
    return _in_users_code.set(True)


@contextlib.contextmanager
def containing_tasks() -> Iterator[None]:
    """`contain_tasks`, for a task that goes on to run other code."""
    token = contain_tasks()
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):  # An abandoned coroutine is finalised in another context.
            _in_users_code.reset(token)


def must_propagate(error: BaseException, task: asyncio.Task[Any] | None) -> bool:
    """Whether what was caught around users' code in `task` is not its failure. Cancellation is left to the caller."""
    if isinstance(error, GeneratorExit):
        # The collector closes an abandoned coroutine from outside its task.
        return task is None or asyncio.current_task(task.get_loop()) is not task
    return isinstance(error, EXITS) and is_from_signal(error)


class _ExitIfForked:
    """Guards any number of blocks in the process `pid`.

    A forked child is a copy of the node. Left alone, it would take its own `sys.exit` for a failed step and run on.
    """

    __slots__ = ("_pid",)

    def __init__(self, pid: int) -> None:
        self._pid = pid

    def __enter__(self) -> None:
        pass

    def __exit__(self, error_type: object, error: BaseException | None, trace: object) -> None:
        # GeneratorExit is a child's collector closing its copy of some other step's coroutine.
        if forks.pid == self._pid or isinstance(error, GeneratorExit):
            return
        status = 1
        try:
            status = _report_exit(error)
            sys.stdout.flush()
        finally:
            os._exit(status)


_in_process = functools.cache(_ExitIfForked)


def exit_if_forked() -> _ExitIfForked:
    """`with exit_if_forked():` ends a process that users' code forks inside the block, when it leaves the block."""
    return _in_process(forks.pid)


def _report_exit(error: BaseException | None) -> int:
    """Print what the interpreter would for a program that ends so, and return its exit status."""
    if error is None:
        return 0
    if not isinstance(error, SystemExit):
        traceback.print_exception(error)
    elif isinstance(error.code, int | None):
        return error.code or 0
    else:
        print(error.code, file=sys.stderr)
    return 1


def start_contained(call: Callable[[], Awaitable[object]]) -> asyncio.Task[str | None]:
    """Run users' code in a task of its own, which gives the reason why it failed, or None."""

    async def run() -> str | None:
        task = asyncio.current_task()
        try:
            await call()
        except BaseException as error:
            if isinstance(error, asyncio.CancelledError) or must_propagate(error, task):
                raise
            return str(Failure.of(error))
        return None

    with containing_tasks():
        return asyncio.create_task(run())


class Resumptions:
    """Tells whether the event loop has run any of some contained tasks."""

    def __init__(self, tasks: Iterable[asyncio.Future[Any]]) -> None:
        self._coroutines = list(filter(None, map(contained_coroutine, tasks)))
        self._at_start = self._count()

    def has_changed(self) -> bool:
        return self._count() != self._at_start

    def _count(self) -> int:
        return sum(map(operator.attrgetter("resumptions"), self._coroutines))


def contained_coroutine(task: asyncio.Future[Any]) -> "_Contained | None":
    """None for a task that the task factory has not wrapped."""
    coroutine = task.get_coro() if isinstance(task, asyncio.Task) else None
    return coroutine if isinstance(coroutine, _Contained) else None


class _TaskFactory:
    def __init__(self, previous: Callable[..., Any] | None) -> None:
        self._previous = previous

    def __call__(self, loop: asyncio.AbstractEventLoop, coroutine: Any, /, **options: Any) -> Any:
        if _in_users_code.get() and asyncio.iscoroutine(coroutine):
            coroutine = _Contained(coroutine)
        if self._previous is None:
            task = asyncio.Task(coroutine, loop=loop, **options)
        else:
            task = self._previous(loop, coroutine, **options)
        observer = task_observer.get()
        if observer is not None:
            observer(task)
        return task

    def __getattr__(self, name: str) -> Any:
        """anyio must recognise the eager factory, since its task groups cannot work with that one."""
        return getattr(self._previous, name)


class _Contained(Coroutine[Any, Any, Any]):
    """Wraps a coroutine, and turns an exit that it raises into an exception group.

    An `async def` wrapper would leave the coroutine unawaited if its task were cancelled before it began.
    """

    __slots__ = ("guard", "resumptions", "wrapped")

    def __init__(self, coroutine: Any) -> None:
        self.wrapped = coroutine
        self.resumptions = 0
        self.guard: Callable[[], bool] | None = None
        """Is called before each resumption. If it gives False, the coroutine is cancelled instead."""

    def send(self, value: Any = None) -> Any:
        self.resumptions += 1
        if self.guard is not None and not self.guard():
            return self.throw(asyncio.CancelledError())
        try:
            return self.wrapped.send(value)
        except EXITS as error:
            if is_from_signal(error):
                raise
            raise grouped(error) from None

    __next__ = send

    def throw(self, thrown: Any, *details: Any) -> Any:
        if self.guard is not None and not self.guard():
            thrown, details = asyncio.CancelledError(), ()
        elif isinstance(thrown, GeneratorExit):
            # It is an awaited future's error. As it is, it would close each coroutine on the way to that await.
            thrown = grouped(thrown)
        try:
            return self.wrapped.throw(thrown, *details)
        except EXITS as error:
            if is_from_signal(error):
                raise
            raise grouped(error) from None
        finally:
            del thrown  # Its traceback holds this frame, and only a collection would free the two.

    def close(self) -> None:
        self.wrapped.close()

    def __await__(self) -> Generator[Any, Any, Any]:
        return self

    def __getattr__(self, name: str) -> Any:
        """asyncio and anyio read a task's name, frame and state from its coroutine."""
        return getattr(self.wrapped, name)
