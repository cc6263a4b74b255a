"""Daemon threads for blocking calls. Those of asyncio and anyio keep a process alive while one of them hangs."""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import functools
import queue
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from quiesce.model.failures import grouped

T = TypeVar("T")
Answer = asyncio.Future[Any] | concurrent.futures.Future[Any]

_IDLE_TIMEOUT = 10.0


@dataclass(frozen=True, slots=True)
class EarlyResult:
    """Returned by a function of `Threads.run` that answers with `value`, and goes on to call `then` on its thread."""

    value: Any
    then: Callable[[], None]


class Threads:
    """Reuses an idle thread or starts another, so a call never queues behind one that hangs."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._idle: list[queue.SimpleQueue[Callable[[], None] | None]] = []
        self._lock = threading.Lock()
        self._closed = False

    def run(self, function: Callable[..., T], *args: Any) -> asyncio.Future[T]:
        """Call with the caller's context variables. Cancelling the future abandons the thread."""
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self.start(functools.partial(_call, answer, contextvars.copy_context(), function, args))
        return answer

    def start(self, job: Callable[[], None]) -> None:
        """Run `job` without waiting for it. Any thread may call this."""
        with self._lock:
            jobs = self._idle.pop() if self._idle else None
        if jobs is None:
            jobs = queue.SimpleQueue()
            threading.Thread(target=self._work, args=(jobs,), name=self._name, daemon=True).start()
        jobs.put(job)

    def _work(self, jobs: queue.SimpleQueue[Callable[[], None] | None]) -> None:
        while True:
            try:
                job = jobs.get(timeout=_IDLE_TIMEOUT)
            except queue.Empty:
                with self._lock:
                    if jobs in self._idle:
                        self._idle.remove(jobs)
                        return
                continue
            if job is None:
                return
            job()
            del job
            with self._lock:
                if self._closed:
                    return
                self._idle.append(jobs)

    def close(self) -> None:
        """End the idle threads now, and each of the others when its job is done."""
        with self._lock:
            self._closed = True
            while self._idle:
                self._idle.pop().put(None)


def _call(
    answer: asyncio.Future[Any], context: contextvars.Context, function: Callable[..., Any], args: tuple[Any, ...]
) -> None:
    try:
        result = context.run(function, *args)
    except BaseException as error:
        call_soon(answer.get_loop(), _set_exception_if_pending, answer, _safe_for_future(error))
    else:
        is_early = type(result) is EarlyResult
        call_soon(answer.get_loop(), set_result_if_pending, answer, result.value if is_early else result)
        if is_early:
            context.run(result.then)
    finally:
        del answer  # It holds the error, whose traceback holds this frame, and only a collection would free them.


def _safe_for_future(error: BaseException) -> BaseException:
    """A future refuses StopIteration, so its waiter would hang. GeneratorExit would close the waiter's coroutines."""
    if isinstance(error, StopIteration):
        return RuntimeError(f"the function raised {type(error).__name__}")
    return grouped(error) if isinstance(error, GeneratorExit) else error


def set_result_if_pending(future: asyncio.Future[Any], result: object) -> None:
    """Its waiter may have been cancelled meanwhile."""
    if not future.done():
        future.set_result(result)


def _set_exception_if_pending(future: asyncio.Future[Any], error: BaseException) -> None:
    if not future.done():
        future.set_exception(error)


def call_soon(loop: asyncio.AbstractEventLoop, callback: Callable[..., object], *args: Any) -> None:
    """Call on `loop` from any thread. Does nothing if the loop is closed."""
    try:  # noqa: SIM105
        loop.call_soon_threadsafe(callback, *args)
    except RuntimeError:
        pass


def resolve_all(outcomes: Iterable[tuple[Answer, Any]]) -> None:
    """From any thread: give each future its result or exception, and wake each event loop once, for all of its own."""
    by_loop: defaultdict[asyncio.AbstractEventLoop, list[tuple[Answer, Any]]] = defaultdict(list)
    for pair in outcomes:
        answer = pair[0]
        if isinstance(answer, asyncio.Future):
            by_loop[answer.get_loop()].append(pair)
        else:
            _resolve([pair])
    for loop, waiting in by_loop.items():
        call_soon(loop, _resolve, waiting)


def _resolve(outcomes: list[tuple[Answer, Any]]) -> None:
    for answer, outcome in outcomes:
        if answer.done():
            continue
        if isinstance(outcome, Exception):
            answer.set_exception(outcome)
        else:
            answer.set_result(outcome)


def start_daemon(name: str, function: Callable[..., object], *args: Any) -> threading.Thread:
    """Start a daemon thread named `quiesce-<name>`."""
    thread = threading.Thread(target=function, args=args, name=f"quiesce-{name}", daemon=True)
    thread.start()
    return thread


class Wakeup:
    """Wakes one task from any thread. A `set` while the task is busy is kept for its next wait."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._is_set = asyncio.Event()

    def set(self) -> None:
        call_soon(self._loop, self._is_set.set)

    async def wait(self, timeout: float | None = None) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self._is_set.wait()
        self._is_set.clear()
