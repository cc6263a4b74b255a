"""Writes what the steps of a node have emitted, for all its cycles at once."""

import concurrent.futures
import contextlib
import threading
import time

from quiesce.runtime.execution.output.variables import Variables
from quiesce.storage.records import streams
from quiesce.storage.schema.instance import Fence
from quiesce.storage.store import Store

_DELAY = 0.02
_MAX_CYCLES = 1_000
_MAX_SIZE = 8 << 20


class StreamFlusher:
    """Has a thread of its own from the first item on, so that a step that blocks the event loop delays nothing."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._due: dict[Variables, None] = {}
        self._changed = threading.Condition(threading.Lock())
        self._started = False
        self._closed = False

    def flush_soon(self, variables: Variables) -> None:
        """From any thread: this cycle has begun to buffer items."""
        with self._changed:
            if not self._due:
                self._changed.notify()
            self._due[variables] = None
            if not self._started:
                self._started = True
                self._store.liveness.start_thread("streams", self._run)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def _run(self) -> None:
        while not self._closed:
            with self._changed:
                self._changed.wait_for(lambda: self._due or self._closed)
            time.sleep(_DELAY)
            with self._changed:
                due, self._due = list(reversed(self._due)), {}
            while due:
                self._write_some(due)

    def _write_some(self, due: list[Variables]) -> None:
        """Take cycles from the end of `due`, and write their items. Waiting for that lets the next chunks grow."""
        emitted: list[tuple[Fence, streams.PendingItems]] = []
        size = 0
        # Each lock is held until the write is queued, or a step's outcome could be queued ahead of its items.
        with contextlib.ExitStack() as locks:
            while due and len(emitted) < _MAX_CYCLES and size < _MAX_SIZE:
                variables = due.pop()
                locks.enter_context(variables.lock)
                buffer = variables.streams
                if buffer is not None and buffer.pending is not None and not variables.is_closed:
                    emitted.append((variables.fence, buffer.pending))
                    size += buffer.pending.size
                    buffer.mark_queued()
            if not emitted:
                return
            written = self._store.enqueue(streams.save_items, emitted, locks=[fence.key for fence, _ in emitted])
        concurrent.futures.wait([written])
