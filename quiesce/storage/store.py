"""One scope of one database. Every read and write goes through here."""

import asyncio
import concurrent.futures
import contextvars
import functools
import time
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar, TypeVarTuple
from weakref import WeakValueDictionary

from quiesce.model.errors import DatabaseUnavailable, StartupError
from quiesce.model.process.liveness import Liveness
from quiesce.model.process.threads import Threads, resolve_all
from quiesce.storage.backends.charset import UnstorableText
from quiesce.storage.backends.connections import ReadConnections
from quiesce.storage.backends.database import Contention, Database, Hint
from quiesce.storage.hints import Hints
from quiesce.storage.instances import plain_finishes
from quiesce.storage.instances.plain_finishes import PlainFinish
from quiesce.storage.records import steps
from quiesce.storage.records.steps import PendingVariables, Record
from quiesce.storage.schema.instance import Fence, Outcome, key_of
from quiesce.storage.schema.schema import Schema
from quiesce.storage.schema.scope import Clock
from quiesce.storage.schema.table_guard import TableGuard
from quiesce.storage.transaction.batch import Batch
from quiesce.storage.transaction.reader import Reader
from quiesce.storage.writer import fast_path
from quiesce.storage.writer.large_writes import LARGE, LargeWrites
from quiesce.storage.writer.write_queue import Write, WriteQueue
from quiesce.storage.writer.writer import Claimant, Writer

T = TypeVar("T")
Args = TypeVarTuple("Args")

OnEnded = Callable[[list[Outcome]], bool]
"""Is given the instances that a commit has ended, and says whether all of them had a waiter in this process."""

_CONCURRENT_READS = 4
_RETRY_DELAY = 0.25
_READ_TIMEOUT = 8.0

waits_out_outages = contextvars.ContextVar("quiesce.waits_out_outages", default=False)
"""Implies `wait_out_outage` for every call. True in a cycle, where an outage would otherwise fail a step."""


class Store:
    """Reads work at once. Writes are queued, and are committed once `start_writer` has been called."""

    def __init__(self, database: Database, scope: str, schema: Schema, clock: Clock | None = None) -> None:
        self.database = database
        self.charset = database.charset
        self.check_declared("the scope", [scope])
        self.scope = scope
        self.identity = schema.identity
        self.search_path = schema.search_path
        self.table_guard = TableGuard(schema.identity, database.label)
        self.clock = clock or Clock()
        self._connections = ReadConnections(database)
        self.liveness = Liveness()
        self.hints = Hints(database, scope, self._connections, self.liveness)
        self.threads = Threads("quiesce-storage")
        self._queue = WriteQueue()
        self._large_writes: dict[asyncio.AbstractEventLoop, LargeWrites] = {}
        self._writer: Writer | None = None
        # Only the reads under way hold a semaphore, since it keeps its event loop alive.
        self._read_slots: WeakValueDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakValueDictionary()
        self._last_read_at = 0.0
        self._closed = False

    def start_writer(self, on_ended: OnEnded | None = None, claimant: Claimant | None = None) -> None:
        """Start the writer's thread. `__init__` cannot, since the writer's collaborators are built with this store."""
        on_commit = functools.partial(self._announce_commit, on_ended)
        self._writer = Writer(
            self._queue, self.database, self.scope, self.clock, self.liveness, self.table_guard, on_commit, claimant
        )

    @property
    def writer(self) -> Writer:
        assert self._writer is not None, "start_writer has not been called"
        return self._writer

    def key(self, id: str) -> str:
        """The key of the instance with this id. Raises UnstorableText if no instance can have it."""
        return key_of(self.scope, self.charset.check("the id", id))

    def check_declared(self, what: str, names: Iterable[str]) -> None:
        """Raise StartupError if the database cannot hold one of the names, since every use of it would fail."""
        try:
            self.charset.check_all(what, list(names))
        except UnstorableText as error:
            raise StartupError(str(error)) from None

    def write(
        self,
        operation: Callable[[Batch, *Args], T],
        *args: *Args,
        locks: Sequence[str] = (),
        exclusive: bool = False,
        wait_out_outage: bool = False,
        is_submission: bool = False,
        incoming_size: int = 0,
    ) -> asyncio.Future[T]:
        """Queue `operation(batch, *args)` now. `Write` explains the options.

        `incoming_size` is the length of the input or the signal that it brings. The future resolves after the commit.
        Cancelling it does not withdraw the write.
        """
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        wait_out_outage = wait_out_outage or waits_out_outages.get()
        write = Write(operation, args, answer, locks, exclusive, wait_out_outage, is_submission)
        loop = answer.get_loop()
        # A write that waits out an outage is never paced, since it would keep those behind it waiting as long.
        if wait_out_outage or (incoming_size < LARGE and loop not in self._large_writes):
            self._put(write)
            return answer
        if loop not in self._large_writes:
            self._large_writes[loop] = LargeWrites(self._put_or_answer, functools.partial(self._large_writes.pop, loop))
        self._large_writes[loop].add(write, incoming_size)
        return answer

    def record_success(
        self, loop: asyncio.AbstractEventLoop, fence: Fence, record: Record, pending: PendingVariables | None
    ) -> asyncio.Future[Record]:
        """Queue the record of a step that has succeeded, as `write` would, on the writer's fast path if it applies."""
        answer: asyncio.Future[Record] = loop.create_future()
        write = Write(steps.save_record, (fence, record, pending), answer, (fence.key,), wait_out_outage=True)
        if fast_path.applies_to(record, pending):
            write.step_success = fence, record
        self._put(write)
        return answer

    def record_finish(self, loop: asyncio.AbstractEventLoop, finish: PlainFinish) -> asyncio.Future[bool]:
        """The same for a finish that is likely to be plain. It reports every error through the future."""
        answer: asyncio.Future[bool] = loop.create_future()
        write = Write(plain_finishes.store, (finish,), answer, (finish.fence.key,), wait_out_outage=True)
        if len(finish.result) <= fast_path.LARGEST_VALUE:
            write.finish = finish
        self._put_or_answer(write)
        return answer

    def enqueue(
        self, operation: Callable[[Batch, *Args], T], *args: *Args, locks: Sequence[str] = (), exclusive: bool = False
    ) -> concurrent.futures.Future[T]:
        """Queue a write from any thread. It waits out an outage, and reports every error through the future."""
        answer: concurrent.futures.Future[T] = concurrent.futures.Future()
        self._put_or_answer(Write(operation, args, answer, locks, exclusive, wait_out_outage=True))
        return answer

    def _put(self, write: Write) -> None:
        if not self._queue.put(write):
            raise DatabaseUnavailable(f"the connection to {self.database.label} has been closed")

    def _put_or_answer(self, write: Write) -> None:
        try:
            self._put(write)
        except DatabaseUnavailable as error:
            resolve_all([(write.answer, error)])

    def request_claim(self) -> None:
        """Have the writer run a batch, even an empty one, so that the claimant can claim in it."""
        self._queue.request_batch()

    async def read(self, query: Callable[[Reader, *Args], T], *args: *Args, wait_out_outage: bool = False) -> T:
        """Run `query(reader, *args)` on a thread.

        Unless it waits out outages, it raises DatabaseUnavailable soon when the database is away or stays busy.
        """
        slots = self._read_slots.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(_CONCURRENT_READS))
        wait_out_outage = wait_out_outage or waits_out_outages.get()
        began = time.monotonic()
        while True:
            try:
                async with slots:
                    # Against a silent server, each of many queued reads would otherwise wait out its own time limit.
                    if not wait_out_outage and time.monotonic() - max(began, self._last_read_at) > _READ_TIMEOUT:
                        raise DatabaseUnavailable(f"{self.database.label} has answered no read for {_READ_TIMEOUT:g}s")
                    return await self.threads.run(self.read_now, query, *args)
            except DatabaseUnavailable as error:
                is_worth_retrying = isinstance(error, Contention) and time.monotonic() + 1 < began + _READ_TIMEOUT
                if self._closed or not (wait_out_outage or is_worth_retrying):
                    raise
            await asyncio.sleep(_RETRY_DELAY)

    def read_now(self, query: Callable[[Reader, *Args], T], *args: *Args) -> T:
        """Run `query(reader, *args)` once, on the calling thread."""
        result = self._connections.run(lambda db: query(Reader(self.database, self.scope, self.clock, db), *args))
        self._last_read_at = time.monotonic()
        return result

    def check_tables(self) -> None:
        """Have the guard look at the tables, on the calling thread. Raises DatabaseUnavailable."""
        self._connections.run(self.table_guard.check)

    def _announce_commit(self, on_ended: OnEnded | None, ended: list[Outcome], hints: set[Hint]) -> None:
        if ended and on_ended is not None and on_ended(ended):
            # A second waiter elsewhere is rare and polls anyway, and each notification is a transaction of its own.
            hints.discard(Hint.ENDED)
        if hints:
            self.hints.publish(hints)

    def close(self, timeout: float = 1) -> None:
        """Close the store. Blocks for up to `timeout` seconds, while the writes that are queued finish."""
        self._closed = True
        give_up = time.monotonic() + timeout
        for paced in self._large_writes.copy().values():
            paced.flush()
        self._queue.close()
        if self._writer is not None:
            self._writer.join(timeout)
        self.hints.close(max(give_up - time.monotonic(), 0))
        self.threads.close()
        self._connections.close()
