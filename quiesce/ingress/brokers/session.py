"""Handles the messages of one connection: each is stored and acknowledged, dead-lettered, or handed back."""

import asyncio
import contextlib
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from quiesce.ingress.brokers.message import Delivery, Misconfigured
from quiesce.model.errors import DatabaseUnavailable, InstanceNotFound, StimulusQueueOverflow
from quiesce.model.failures import Failure
from quiesce.model.names import printable
from quiesce.model.policies import RetryAfter
from quiesce.runtime.execution.containment import must_propagate

logger = logging.getLogger("quiesce")

REQUEST_TIMEOUT = 15.0
"""A broker that takes longer than this over one request counts as gone."""
_CLOSE_TIMEOUT = 2.0
_COPY_GRACE = 2.0
"""How long a stop waits for the broker to confirm a copy."""
_MAX_REASON = 1_000
_MAX_SET_ASIDE = 10_000
_MAX_SET_ASIDE_BYTES = 64 << 20
_RETRYABLE = (DatabaseUnavailable, StimulusQueueOverflow, Misconfigured)


def backoff() -> Iterator[float]:
    yield from (0.1, 0.2, 0.5, 1.0, 2.0)
    while True:
        yield 3.0


def retrieve_exception(task: asyncio.Future[Any]) -> None:
    """A done callback that keeps asyncio from logging the task's exception as never retrieved."""
    if not task.cancelled():
        task.exception()


class CannotKeep(Exception):
    """The broker would soon drop the message, so it must become a dead letter."""


class Link(ABC):
    """One connection to a broker. It never reconnects: the source makes a new one."""

    def __init__(self) -> None:
        self.lost: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()

    def fail(self, error: BaseException) -> None:
        if not self.lost.done():
            self.lost.set_result(error)

    @abstractmethod
    async def open(self) -> None:
        """Connect, and check or create what the source needs on the broker."""

    @abstractmethod
    async def fetch(self, session: "Session") -> None:
        """Pass messages to `session.receive` until cancelled."""

    @abstractmethod
    async def stop_fetching(self) -> None:
        """Return when the last message that the broker had sent has been passed on."""

    @abstractmethod
    async def acknowledge(self, delivery: Delivery) -> None: ...

    @abstractmethod
    async def hand_back(self, delivery: Delivery) -> None:
        """Have the broker redeliver a message, at the latest after `flush`."""

    @abstractmethod
    async def dead_letter(self, delivery: Delivery, reason: str) -> None:
        """Return once the broker has stored the copy."""

    def set_aside(self, delivery: Delivery) -> None:
        """Stop counting a message towards the prefetch, if it is the broker that counts."""
        return

    def needs_renewal(self, delivery: Delivery) -> bool:
        """Return whether the message is close to a limit on its deliveries."""
        return False

    async def renew(self, delivery: Delivery) -> None:
        """Return once the broker has queued a copy whose deliveries count from zero. May raise `CannotKeep`."""
        raise NotImplementedError

    @abstractmethod
    async def flush(self) -> None:
        """Return once the broker has seen every acknowledgement."""

    @abstractmethod
    async def close(self) -> None: ...


class Session:
    """Runs the handler for each message of one link, until the session is stopped or the connection fails."""

    def __init__(
        self,
        name: str,
        link: Link,
        handle: Callable[[Delivery], Awaitable[object]],
        report: Callable[[str | None], None],
        instance_wait: float,
        prefetch: int,
    ) -> None:
        self.was_connected = False
        self._name = name
        self._link = link
        self._handle = handle
        self._report = report
        self._instance_wait = instance_wait
        self._stopping: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._working: set[asyncio.Task[None]] = set()
        self._problems: dict[int, str] = {}
        self._prefetch = prefetch
        # A link may deliver more than the prefetch while it makes up for messages that are set aside.
        self._handler_slots = asyncio.Semaphore(prefetch)
        self._slot_freed = asyncio.Event()
        self._set_aside = 0
        self._set_aside_bytes = 0
        self._retry_turn = asyncio.Lock()
        self._renewals: set[asyncio.Task[None]] = set()

    def stop(self) -> None:
        if not self._stopping.done():
            self._stopping.set_result(None)

    async def run(self) -> None:
        """Handle messages. Return after `stop`, and raise if the connection fails."""
        try:
            await self._unless_lost(self._open_and_fetch(), self._stopping)
            if self.was_connected:
                await self._unless_lost(self._finish())
        finally:
            self.stop()
            # The broker redelivers whatever these have not acknowledged.
            for task in self._working:
                task.cancel()
            with contextlib.suppress(Exception):
                async with asyncio.timeout(_CLOSE_TIMEOUT):
                    await self._link.close()

    async def _open_and_fetch(self) -> None:
        await with_timeout(self._link.open())
        self.was_connected = True
        self._report(None)
        await self._link.fetch(self)

    async def _finish(self) -> None:
        await with_timeout(self._link.stop_fetching())
        while self._working:
            await asyncio.wait(self._working)
        await with_timeout(self._link.flush())

    async def _unless_lost(self, work: Awaitable[None], *endings: asyncio.Future[None]) -> None:
        """Run `work` until it ends or one of `endings` is done. Raise if the connection is lost first."""
        task = asyncio.ensure_future(work)
        task.add_done_callback(retrieve_exception)
        awaited: list[asyncio.Future[Any]] = [task, self._link.lost, *endings]
        try:
            await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
        finally:
            task.cancel()
        if self._link.lost.done():
            raise self._link.lost.result()
        if task.done():
            # Client libraries cancel the calls that wait on a connection which has closed.
            if task.cancelled():
                raise ConnectionError("the connection closed")
            task.result()

    async def free_slots(self) -> int:
        """Wait until another message may be fetched, and return how many may be."""
        while True:
            free = self._prefetch + self._set_aside - len(self._working)
            if free > 0:
                return free
            self._slot_freed.clear()
            await self._slot_freed.wait()

    def receive(self, delivery: Delivery) -> None:
        # Tasks start in the order made, so messages reach the database in the order delivered, and share commits.
        task = asyncio.create_task(self._settle(delivery))
        self._working.add(task)
        task.add_done_callback(self._forget)

    def _forget(self, task: asyncio.Task[None]) -> None:
        self._working.discard(task)
        self._slot_freed.set()

    async def _settle(self, delivery: Delivery) -> None:
        try:
            if await self._store(delivery):
                await self._link.acknowledge(delivery)
            else:
                await self._link.hand_back(delivery)
        except Exception as error:
            self._link.fail(error)
        finally:
            self.clear_problem(delivery)

    async def _store(self, delivery: Delivery) -> bool:
        """Return True once the message is stored, renewed or dead-lettered, or False if the session stops first."""
        reason = delivery.fault
        # Renewals come before any handler, since one that hangs or ends the process may do so at each delivery.
        if self._link.needs_renewal(delivery):
            renewal = asyncio.create_task(self._copy(self._link.renew(delivery)))
            self._renewals.add(renewal)
            renewal.add_done_callback(self._renewals.discard)
            try:
                await renewal
                logger.info("The source %r renewed the message %r, which came back often", self._name, delivery.id)
                return True
            except CannotKeep as error:
                reason = reason or str(error)
            except Exception as error:
                logger.info("The source %r cannot renew the message %r: %r", self._name, delivery.id, error)
        if reason is None:
            async with self._handler_slots:
                if self._renewals:
                    await asyncio.wait(self._renewals)
                outcome = await self._run_handler(delivery)
            if isinstance(outcome, bool):
                return outcome
            reason = outcome
        return await self._dead_letter(delivery, reason)

    async def _run_handler(self, delivery: Delivery) -> bool | str:
        """Return True once the message is stored, False if the session stops first, or the reason to dead-letter it."""
        delays = backoff()
        deadline = time.monotonic() + self._instance_wait
        task = asyncio.current_task()
        while not self._stopping.done():
            delay = next(delays)
            try:
                await self._call_handler(delivery)
                return True
            except RetryAfter as error:
                delay = max(error.delay, 0.01)
            except _RETRYABLE as error:
                self.report_problem(delivery, f"messages are waiting: {error}")
            except BaseException as error:
                if isinstance(error, asyncio.CancelledError) or must_propagate(error, task):
                    raise
                # The message that starts the instance may be just behind, or with another node.
                if not isinstance(error, InstanceNotFound) or time.monotonic() >= deadline:
                    return str(Failure.of(error))
            await asyncio.wait([self._stopping], timeout=delay)
        return False

    def report_problem(self, owner: object, problem: str) -> None:
        self._problems[id(owner)] = problem
        self._report(problem)

    def clear_problem(self, owner: object) -> None:
        if self._problems.pop(id(owner), None) is not None and not self._stopping.done():
            self._report(next(iter(self._problems.values()), None))

    async def _call_handler(self, delivery: Delivery) -> None:
        try:
            await self._handle(delivery)
        except asyncio.CancelledError:
            if self._stopping.done():
                raise
            # Left alone, the message would be neither acknowledged nor handed back.
            raise RuntimeError("the handler was cancelled") from None
        except ExceptionGroup as group:
            # An error that calls for a retry does so from inside a task group too.
            cause: Exception | None = group.subgroup((*_RETRYABLE, RetryAfter, InstanceNotFound))
            while isinstance(cause, ExceptionGroup):
                cause = cause.exceptions[0]
            raise cause or group from None

    async def _dead_letter(self, delivery: Delivery, reason: str) -> bool:
        reason = printable(reason)[:_MAX_REASON]
        if await self._try_dead_letter(delivery, reason):
            return True
        with self._setting_aside(delivery):
            for delay in backoff():
                # One at a time, so that thousands of waiting messages are no load on a broker in trouble.
                async with self._retry_turn:
                    if self._stopping.done():
                        break
                    if await self._try_dead_letter(delivery, reason):
                        return True
                    await asyncio.wait([self._stopping], timeout=delay)
        return False

    async def _try_dead_letter(self, delivery: Delivery, reason: str) -> bool:
        try:
            await self._copy(self._link.dead_letter(delivery, reason))
        except Exception as error:
            self.report_problem(delivery, f"cannot store a dead letter: {Failure.of(error)}")
            return False
        logger.warning("The source %r dead-lettered the message %r: %s", self._name, delivery.id, reason)
        return True

    @contextlib.contextmanager
    def _setting_aside(self, delivery: Delivery) -> Iterator[None]:
        """Let another message take the place of one that waits to be dead-lettered, as long as memory allows."""
        if self._set_aside >= _MAX_SET_ASIDE or self._set_aside_bytes >= _MAX_SET_ASIDE_BYTES:
            yield
            return
        # Headers count too, since each message may have 64 KiB of them or more.
        size = len(delivery.body) + len(str(delivery.headers))
        self._set_aside += 1
        self._set_aside_bytes += size
        self._link.set_aside(delivery)
        self._slot_freed.set()
        try:
            yield
        finally:
            self._set_aside -= 1
            self._set_aside_bytes -= size

    async def _copy(self, copying: Awaitable[None]) -> None:
        """Wait for the broker to confirm a copy. One that it does not answer holds up a stop only briefly."""
        task = asyncio.create_task(with_timeout(copying))
        task.add_done_callback(retrieve_exception)
        awaited: list[asyncio.Future[None]] = [task, self._stopping]
        try:
            await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
            await asyncio.wait([task], timeout=_COPY_GRACE)
        finally:
            task.cancel()
        if not task.done() or task.cancelled():
            raise ConnectionError("the broker did not confirm the copy")
        task.result()


async def with_timeout(request: Awaitable[object]) -> None:
    try:
        async with asyncio.timeout(REQUEST_TIMEOUT):
            await request
    except TimeoutError:
        raise TimeoutError("the broker did not answer in time") from None
