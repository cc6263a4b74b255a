"""Carries hints between writers: at once inside a process, and coalesced, outside transactions, to other ones."""

import logging
import threading
import time
from collections.abc import Collection

from quiesce.model.names import new_id
from quiesce.model.process.liveness import Liveness
from quiesce.storage.backends.connections import ReadConnections
from quiesce.storage.backends.database import Database, Hint, HintListener
from quiesce.storage.backends.statements import Query

logger = logging.getLogger("quiesce")

_SPACING = 0.005
_RECONNECT_DELAY = 0.5


class Hints:
    """Tells listeners that something has changed, so that they need not wait for their next poll."""

    def __init__(self, database: Database, scope: str, connections: ReadConnections, liveness: Liveness) -> None:
        self._liveness = liveness
        self._database = database
        self._connections = connections
        self._scope = scope
        self._origin = new_id()
        self._listeners: list[tuple[HintListener, bool]] = []
        self._unsent: set[Hint] = set()
        self._changed = threading.Condition()
        self._stop = threading.Event()
        self._listener: threading.Thread | None = None
        self._announcer = liveness.start_thread("announcer", self._announce)

    def subscribe(self, listener: HintListener, *, own: bool = True) -> None:
        """Have `listener` called on storage's threads. Without `own`, it gets only the hints of other writers."""
        with self._changed:
            self._listeners = [*self._listeners, (listener, own)]
            if self._listener is None:
                self._listener = self._liveness.start_thread("listener", self._listen)

    def publish(self, hints: Collection[Hint]) -> None:
        """Call this process's listeners now, and queue the hints for other processes."""
        for listener, own in self._listeners:
            if own:
                listener(hints)
        with self._changed:
            self._unsent.update(hints)
            self._changed.notify()

    def close(self, timeout: float) -> None:
        self._stop.set()
        with self._changed:
            self._changed.notify()
        give_up = time.monotonic() + timeout
        # Wait for the last hint to be sent, since it tells peers of the work that this node has left.
        self._announcer.join(timeout)
        if self._listener is not None and self._database.interrupt_listener(self._scope, self._origin):
            # SQLite removes its -wal and -shm files only if this thread's connection closes before the process ends.
            self._listener.join(max(give_up - time.monotonic(), 0))

    def _receive(self, hints: Collection[Hint]) -> None:
        for listener, _ in self._listeners:
            listener(hints)

    def _listen(self) -> None:
        while not self._stop.is_set():
            try:
                self._database.listen(self._scope, self._origin, self._receive, self._stop)
            except Exception as error:
                logger.debug("Listening for hints failed, and polling goes on: %s", error)
                self._stop.wait(_RECONNECT_DELAY)

    def _announce(self) -> None:
        for hints in iter(self._next_unsent, []):
            try:
                self._database.announce(self._scope, self._origin, hints, self._run)
            except Exception as error:
                logger.debug("A hint was lost, and polling will do its work: %s", error)
            self._stop.wait(_SPACING)

    def _run(self, query: Query) -> None:
        self._connections.run(lambda db: db.gather(query))

    def _next_unsent(self) -> list[Hint]:
        """Wait for hints to send, and take them. The list is empty once this object is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._unsent or self._stop.is_set())
            hints = sorted(self._unsent)
            self._unsent = set()
            return hints
