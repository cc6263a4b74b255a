"""A cycle's durable variables, with the checkpoints, progress and emitted items that are written lazily."""

import asyncio
import contextlib
import dataclasses
import threading
from collections.abc import Iterator
from types import NoneType
from typing import Any

from quiesce.model.codec.codec import codec_for
from quiesce.model.errors import InvalidValue
from quiesce.model.failures import Failure, leaves
from quiesce.model.process.threads import call_soon
from quiesce.model.settings import Settings
from quiesce.model.statuses import SignalCheck
from quiesce.runtime.execution.output.stream_buffer import StreamBuffer
from quiesce.storage.instances.mismatches import Mismatch
from quiesce.storage.records import steps, streams
from quiesce.storage.records.steps import PendingVariables
from quiesce.storage.schema.instance import Fence
from quiesce.storage.store import Store

_PROGRESS_DELAY = 1.0
_SIGNAL_CHECK_DELAY = 0.1
_NOTHING_TAKEN = contextlib.nullcontext()


class Variables:
    """A write-behind cache, which stays valid because only this cycle writes its instance's variables. Thread-safe."""

    def __init__(self, store: Store, settings: Settings, fence: Fence, loop: asyncio.AbstractEventLoop) -> None:
        self._store = store
        self._settings = settings
        self.fence = fence
        self._loop = loop
        self.lock = threading.RLock()
        self.streams: StreamBuffer | None = None
        """None until the instance has emitted an item."""
        self._known: dict[str, str | None] = {}
        self._inherited: dict[str, str | None] = {}
        self._unwritten: PendingVariables | None = None
        self._checkpoints_since_write = 0
        self._scheduled_delays: tuple[float, ...] = ()
        self._read_by_body: dict[str, str | None] = {}
        self.has_outdated_read = False
        """Whether a variable has changed since the workflow's body read it, so that a replay would read another."""
        self.has_been_read = False
        self.is_closed = False

    async def get(self, name: str) -> str | None:
        self.has_been_read = True
        # Only cycles write variables and executions are never renumbered, so the first one has none to read.
        if name not in self._known and self.fence.execution > 1:
            stored = await self._store.read(steps.read_variable, self.fence.key, name, wait_out_outage=True)
            self._known.setdefault(name, stored)
            self._inherited[name] = stored
        return self._known.get(name)

    def note_read_by_body(self, name: str) -> None:
        self._read_by_body.setdefault(name, self._known.get(name))

    def _set_known(self, name: str, value: str) -> None:
        self._known[name] = value
        if self._read_by_body.get(name, value) != value:
            self.has_outdated_read = True

    def begin_cycle(self, fence: Fence) -> None:
        """For a kept workflow. No other cycle has run since, so what is known still holds."""
        with self.lock:
            self.fence = fence
            self._inherited.update(self._known)
            self.is_closed = False

    @property
    def memory(self) -> int:
        """About the bytes of the values that are cached."""
        with self.lock:
            return sum(map(len, filter(None, self._known.values())))

    def is_inherited(self, name: str, value: str) -> bool:
        """Whether this is the value that an earlier cycle left, which other code may have run."""
        return self._inherited.get(name) == value

    def put(self, name: str, value: str) -> None:
        with self.lock:
            self._set_known(name, value)
            self._pending().variables[name] = value

    def remember(self, written: dict[str, str]) -> None:
        """Give these values to later reads without writing them, as after a transaction that has committed them."""
        for name, value in written.items():
            self._set_known(name, value)

    def checkpoint(self, name: str, value: str, kept: streams.Kept) -> None:
        with self.lock:
            self.put(name, value)
            self._pending().kept.update(kept)
            self._checkpoints_since_write += 1
            if self._checkpoints_since_write >= self._settings.checkpoint_batch:
                self._flush()
            elif self._settings.checkpoint_interval:
                self._flush_within(self._settings.checkpoint_interval)

    def progress(self, value: str) -> None:
        with self.lock:
            self._pending().progress = value
            self._flush_within(min(self._settings.checkpoint_interval or _PROGRESS_DELAY, _PROGRESS_DELAY))

    def note_signal_check(self, wait: str, check: SignalCheck) -> None:
        """Store whether a wait's payload fitted. It usually goes with the next write, at no commit of its own."""
        with self.lock:
            self._pending().signal_checks[wait] = check.value
            self._flush_within(_SIGNAL_CHECK_DELAY)

    @property
    def is_all_queued(self) -> bool:
        """Whether `taken` has nothing to give."""
        return self._unwritten is None and self.streams is None

    def taken(self) -> contextlib.AbstractContextManager[PendingVariables | None]:
        """Take the unwritten values. Queue their write inside the block, or a later value could be queued ahead of it.

        If the block raises, as when a closed cycle refuses the write, they stay to be stored with the interruption.
        """
        if self.is_all_queued:
            return _NOTHING_TAKEN  # Most steps write no variable, and this spares them the lock and a generator.
        return self._take()

    @contextlib.contextmanager
    def _take(self) -> Iterator[PendingVariables | None]:
        with self.lock:
            buffer = self.streams
            if buffer is None or (buffer.pending is None and not (self._unwritten and self._unwritten.kept)):
                yield self._unwritten
            else:
                items = buffer.pending or buffer.new_items()
                yield dataclasses.replace(self._unwritten or PendingVariables({}), items=items)
                buffer.mark_queued()
            self._unwritten = None
            self._checkpoints_since_write = 0

    def close(self) -> None:
        self.is_closed = True

    def _pending(self) -> PendingVariables:
        self._unwritten = self._unwritten or PendingVariables({})
        return self._unwritten

    def _flush_within(self, delay: float) -> None:
        if delay not in self._scheduled_delays:
            self._scheduled_delays += (delay,)
            call_soon(self._loop, self._loop.call_later, delay, self._flush_on_time, delay)

    def _flush_on_time(self, delay: float) -> None:
        with self.lock:
            self._scheduled_delays = tuple(other for other in self._scheduled_delays if other != delay)
            self._flush()

    def _flush(self) -> None:
        with self.lock:
            if self.is_closed or self._unwritten is None:
                return
            with self.taken() as pending:
                self._store.enqueue(steps.save_variables, self.fence, pending, locks=[self.fence.key])


def decode_variable(name: str, stored: str, default: object, annotation: Any) -> Any:
    """Rebuild a variable as `annotation`, or else as the class of a default that is not plain JSON."""
    if stored == "null" and default is None:
        return None
    if annotation is None:
        is_plain = type(default) in (NoneType, bool, int, float, str, list, dict)
        annotation = Any if is_plain or stored == "null" else type(default)
    return codec_for(annotation).decode(stored, f"the variable {name!r}")


def mismatch_for_variable(error: BaseException) -> Mismatch | None:
    """The mismatch, if the error is that a variable from an earlier cycle does not fit its type."""
    for leaf in leaves(error):
        if isinstance(leaf, InvalidValue) and leaf._inherited_variable is not None:
            return Mismatch(leaf._inherited_variable, Failure.of(leaf))
    return None
