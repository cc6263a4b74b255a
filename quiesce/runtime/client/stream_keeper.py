"""Keeps an instance with `retention=0` from deletion while a slow reader in this process has yet to read its stream."""

import contextlib
import threading
import weakref

from quiesce.model.errors import DatabaseUnavailable
from quiesce.storage.cleanup import zero_retention
from quiesce.storage.store import Store

_INTERVAL = zero_retention.GRACE / 4


class StreamKeeper:
    """Its thread starts with the first reader. A reader that waits for new items is left out, and costs nothing."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._readers: weakref.WeakKeyDictionary[object, str] = weakref.WeakKeyDictionary()
        """The key of each reader's instance. A reader that is dropped without a word keeps nothing."""
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._started = False

    def add(self, reader: object, key: str) -> None:
        with self._lock:
            self._readers[reader] = key
            if not self._started:
                self._started = True
                self._store.liveness.start_thread("stream-keeper", self._run)

    def discard(self, reader: object) -> None:
        with self._lock:
            self._readers.pop(reader, None)

    def behind(self) -> set[str]:
        """The keys of the instances whose readers have yet to ask for their next page."""
        with self._lock:
            return set(self._readers.values())

    def close(self) -> None:
        self._closed.set()

    def _run(self) -> None:
        while not self._closed.wait(_INTERVAL):
            keys = list(self.behind())
            with contextlib.suppress(DatabaseUnavailable):
                ended = self._store.read_now(zero_retention.about_to_go, keys) if keys else []
                if ended:
                    self._store.enqueue(zero_retention.keep, ended, locks=ended)
