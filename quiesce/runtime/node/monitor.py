"""Polls for what other processes have asked or changed. Hints only make it look sooner."""

import concurrent.futures
import functools
import logging
import threading
import time
from collections.abc import Callable, Collection, Sequence

from quiesce.model.errors import DatabaseUnavailable
from quiesce.runtime.node.log_levels import LogLevels
from quiesce.storage.backends.database import Hint
from quiesce.storage.cluster.polling import PollResult, read_poll
from quiesce.storage.instances.claiming.claims import Claimer
from quiesce.storage.schema.scope import Control
from quiesce.storage.store import Store

logger = logging.getLogger("quiesce")

_INTERVAL = 0.4
_DELAY_BETWEEN_POLLS = 0.01
_SILENT_TOO_LONG = 3.0
_TABLE_CHECK_INTERVAL = 0.3
"""Every poll of an idle node checks the tables, but not each of the many that hints can cause."""

Observer = Callable[[PollResult, float], None]
"""Is given each poll's result, and the monotonic time at which the poll began. Runs on the monitor's thread."""


class Monitor:
    def __init__(self, store: Store, node: str, claimer: Claimer) -> None:
        self.control = Control()
        """The scope's row, as of the last poll."""
        self._store = store
        self._log_levels = LogLevels(store.clock)
        self._node = node
        self._claimer = claimer
        self._error: str | None = None
        self._polling_since: float | None = None
        self._next_table_check = 0.0
        self._due = threading.Event()
        self._waiting: list[concurrent.futures.Future[None]] = []
        self._lock = threading.Lock()
        self._stopped = False

    @property
    def error(self) -> str | None:
        """Why the database cannot be polled, or None if it can."""
        since = self._polling_since
        if since is not None and time.monotonic() - since > _SILENT_TOO_LONG:
            return f"{self._store.database.label} does not answer"
        return self._store.table_guard.error or self._error

    def start(self, control: Control, observers: Sequence[Observer]) -> None:
        """Start polling. `control` is the scope's row as the node found it. Observers get each poll in order."""
        self.control = control
        self._store.hints.subscribe(self._on_hints)
        self._due.set()
        self._store.liveness.start_thread("monitor", functools.partial(self._run, observers))

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            waiting, self._waiting = self._waiting, []
        self._due.set()
        self._log_levels.restore()
        for done in waiting:
            done.set_result(None)

    def refresh(self) -> concurrent.futures.Future[None]:
        """Ask for a poll now.

        The future resolves once a poll that began after this call has been acted on, has failed, or will never be made.
        """
        done: concurrent.futures.Future[None] = concurrent.futures.Future()
        done.set_running_or_notify_cancel()
        with self._lock:
            if self._stopped:
                done.set_result(None)
            else:
                self._waiting.append(done)
        self._due.set()
        return done

    def _on_hints(self, hints: Collection[Hint]) -> None:
        if Hint.CONTROL in hints or Hint.TIMER in hints:
            self._due.set()

    def _run(self, observers: Sequence[Observer]) -> None:
        while not self._stopped:
            self._due.wait(_INTERVAL)
            self._due.clear()
            with self._lock:
                waiting, self._waiting = self._waiting, []
            try:
                if not self._stopped:
                    self._poll(observers)
                    # Also after a poll that failed, or a level would outlast its time while the database is away.
                    self._log_levels.apply(self.control)
            finally:
                for done in waiting:
                    done.set_result(None)
            time.sleep(_DELAY_BETWEEN_POLLS)

    def _poll(self, observers: Sequence[Observer]) -> None:
        began = self._polling_since = time.monotonic()
        try:
            if began >= self._next_table_check or self._error is not None:
                self._next_table_check = began + _TABLE_CHECK_INTERVAL
                self._store.check_tables()
            queues = list(self._claimer.queues(self.control.paused_workflows, suspects=True))
            poll = self._store.read_now(read_poll, self._node, queues)
        except Exception as error:
            self._error = str(error) if isinstance(error, DatabaseUnavailable) else "the database cannot be read"
            logger.debug("A poll failed: %s", error)
            return
        finally:
            self._polling_since = None
        if poll.control.paused_workflows != self.control.paused_workflows:
            self._due.set()
        self._error = None
        self.control = poll.control
        for observer in observers:
            try:
                observer(poll, began)
            except Exception:
                logger.exception("Acting on a poll failed")
