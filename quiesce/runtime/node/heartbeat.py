"""Renews the node's lease on a thread and a connection of its own, so that nothing else can hold it up."""

import contextlib
import dataclasses
import functools
import logging
import threading
import time
from collections.abc import Callable

from quiesce.model.durations import Micros
from quiesce.model.errors import DatabaseUnavailable
from quiesce.storage.backends.database import Connection, Contention
from quiesce.storage.cluster import nodes
from quiesce.storage.store import Store

logger = logging.getLogger("quiesce")

_LONGEST_INTERVAL = 1.0
_LOCKED_TOO_LONG = 6.0
_RETRY_DELAY = 0.2
_SMALLEST_CLOCK_STEP = 1.0


class Heartbeat:
    def __init__(self, store: Store, row: nodes.NodeRow) -> None:
        self.row = row
        self.error: str | None = None
        self._lease = row.lease / 1e6
        self.interval = min(self._lease / 4, _LONGEST_INTERVAL)
        self._store = store
        self._connection: Connection | None = None
        self._renewed = self._unbroken_since = time.monotonic()
        self._seen_at = store.clock.now()
        self._last_reading: tuple[Micros, float] | None = None
        """The database's time at the last renewal, and the monotonic time at which that began."""
        self._due = threading.Event()
        self._stopped = False
        self._thread: threading.Thread | None = None

    def is_leased(self) -> bool:
        return time.monotonic() - self._renewed < self._lease

    def unbroken_for(self) -> float:
        """Return for how many seconds this node has renewed on time.

        Before that, a silent peer may only have been in the same outage as this node.
        """
        return 0 if self._is_broken() else self._renewed - self._unbroken_since

    def _is_broken(self) -> bool:
        # The database's clock counts too: when it leaps, or the machine wakes from sleep, every lease looks lapsed.
        silent_for = max(time.monotonic() - self._renewed, abs(self._store.clock.now() - self._seen_at) / 1e6)
        return self.error is not None or silent_for > self.interval + min(self._lease / 2, 1)

    def start(self, describe: Callable[[nodes.NodeRow], None]) -> None:
        """Start renewing. `describe` is called before each renewal, to put the node's present state in the row."""
        self._renewed = self._unbroken_since = time.monotonic()
        self._seen_at = self.row.seen_at
        self._thread = self._store.liveness.start_thread("heartbeat", functools.partial(self._run, describe))

    def beat_now(self) -> None:
        self._due.set()

    def stop(self, timeout: float) -> None:
        """Stop renewing. It waits for a renewal in flight, which would bring back the row of a node that has left."""
        self._stopped = True
        self._due.set()
        if self._thread is not None:
            self._thread.join(timeout)

    def _run(self, describe: Callable[[nodes.NodeRow], None]) -> None:
        try:
            self._renew_until_stopped(describe)
        finally:
            # A thread that dies inside a renewal must not keep SQLite's write lock from the drain that follows.
            self._disconnect()

    def _renew_until_stopped(self, describe: Callable[[nodes.NodeRow], None]) -> None:
        failures = 0
        while True:
            backoff = _RETRY_DELAY * (failures - 1)
            self._due.wait(min(self.interval, backoff) if failures else self.interval)
            self._due.clear()
            if self._stopped:
                return
            try:
                describe(self.row)
                self._renew()
                failures = 0
            except Exception as error:
                failures += 1
                self._failed(error, failures)

    def _renew(self) -> None:
        # The row of a node that can do no work would keep its instances from the others.
        self._store.table_guard.raise_if_faulty()
        began = time.monotonic()
        self._connection = self._connection or self._store.database.connect(timeout=min(max(self._lease / 3, 1), 5))
        row = dataclasses.replace(self.row)
        nodes.renew(self._connection, self._store.clock, row)
        self._report_clock_step(row.seen_at, began)
        if self._is_broken():
            self._unbroken_since = time.monotonic()
        self._renewed = began
        self._seen_at = row.seen_at
        self.error = None

    def _report_clock_step(self, now: Micros, began: float) -> None:
        reading = now - self._store.clock.offset
        last, self._last_reading = self._last_reading, (reading, began)
        if last is None:
            return
        last_reading, last_began = last
        # Each reading was taken at some moment of its renewal, so only what lies outside these bounds is a step.
        elapsed = (reading - last_reading) / 1e6
        longest = time.monotonic() - last_began
        if elapsed < -_SMALLEST_CLOCK_STEP:
            logger.warning("The database's clock went back by %.0fs. Timers already set come that much late", -elapsed)
        elif elapsed > longest + _SMALLEST_CLOCK_STEP:
            logger.warning("The database's clock went forward by %.0fs. Timers come that much early", elapsed - longest)

    def _failed(self, error: Exception, failures: int) -> None:
        self._disconnect()
        if isinstance(error, Contention) and time.monotonic() - self._renewed < _LOCKED_TOO_LONG:
            return
        if failures > 1:
            if self.error is None:
                logger.warning("The lease cannot be renewed: %s", error)
            self.error = str(error) if isinstance(error, DatabaseUnavailable) else "the lease cannot be renewed"

    def _disconnect(self) -> None:
        if self._connection is not None:
            with contextlib.suppress(Exception):
                self._connection.close()
            self._connection = None
