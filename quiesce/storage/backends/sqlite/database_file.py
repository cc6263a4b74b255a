"""Opens sqlite3 connections to one database, and runs statements on them under its locks and its file guard."""

import functools
import os
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from quiesce.model.errors import DatabaseUnavailable
from quiesce.model.names import new_id
from quiesce.storage.backends.database import Contention
from quiesce.storage.backends.sqlite import errors
from quiesce.storage.backends.sqlite.fair_lock import FairLock
from quiesce.storage.backends.sqlite.file_guard import Driver, FileBusy, FileGuard
from quiesce.storage.backends.statements import Row

T = TypeVar("T")
D = TypeVar("D", bound=Driver)

LOCK_WAIT = 5.0
_BUSY_TIMEOUT = 0.02
_RETRY_DELAY = 0.001
_READ_ATTEMPTS = 20
_WAL_SIZE_KEPT = 16 << 20


class DatabaseFile:
    """The database at `path`. Without a path, it lives in memory for as long as this object."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self.label = "the in-memory database" if path is None else str(path)
        self._uri = f"file:/{new_id()}?vfs=memdb" if path is None else f"{path.as_uri()}?"
        self._guard = None if path is None else FileGuard(path)
        self._writer_lock = FairLock()
        self._keep_alive = self.open(Driver, create=True) if path is None else None

    @property
    def fault(self) -> str | None:
        return None if self._guard is None else self._guard.fault

    def renew_guard(self) -> None:
        """Guard later connections by the files that are at the path now, and forget any fault."""
        if self._path is not None:
            self._guard = FileGuard(self._path)

    def open(self, factory: type[D], *, create: bool = False) -> D:
        """A new connection of the class `factory`, in autocommit mode and with full syncs."""
        self.check()
        uri = self._uri if self._path is None or create else f"{self._uri}mode=rw"
        try:
            driver = sqlite3.connect(
                uri,
                uri=True,
                timeout=_BUSY_TIMEOUT,
                isolation_level=None,
                check_same_thread=False,
                cached_statements=256,
                factory=factory,
            )
        except sqlite3.Error as error:
            raise DatabaseUnavailable(f"cannot open {self.label}: {self._explain_failure_to_open(error)}") from None
        try:
            self._add_to_guard(driver)
            self.execute(driver, "PRAGMA synchronous = FULL")
            # The WAL is cut back to this when it next starts again, and would otherwise keep the size of any burst.
            self.execute(driver, f"PRAGMA journal_size_limit = {_WAL_SIZE_KEPT}")
            # On macOS a plain sync leaves the data in the drive's cache. Other systems ignore these two.
            self.execute(driver, "PRAGMA fullfsync = ON")
            self.execute(driver, "PRAGMA checkpoint_fullfsync = ON")
        except BaseException:
            driver.close()
            raise
        return driver

    def _explain_failure_to_open(self, error: sqlite3.Error) -> str:
        if self._path is None:
            return str(error)
        if self._path.is_dir():
            return "it is a folder"
        if not self._path.parent.is_dir():
            return "its folder does not exist"
        if not self._path.exists() and os.access(self._path.parent, os.W_OK):
            return "it does not exist; check database_url, or create it with `quiesce migrate` or `quiesce serve`"
        return str(error)

    def check(self, driver: Driver | None = None) -> None:
        """Raises DatabaseUnavailable, then and ever after, if a file has been replaced, removed or overwritten."""
        guard = (driver and driver.guard) or self._guard
        if guard is not None:
            guard.check(driver)

    def _add_to_guard(self, driver: Driver) -> None:
        if self._guard is not None and driver.guard is None:
            self._retry_while_busy(functools.partial(self._guard.add, driver), LOCK_WAIT)

    def _retry_while_busy(self, call: Callable[[], T], timeout: float) -> T:
        # SQLite's own waits grow to 100 ms, so a busy process would win the lock every time. Short ones are fair.
        deadline = time.monotonic() + timeout
        while True:
            try:
                return call()
            except (sqlite3.Error, FileBusy) as error:
                if not errors.is_busy(error) or time.monotonic() > deadline:
                    raise errors.outage(error, self.label) or error from None
                time.sleep(_RETRY_DELAY)

    def execute(
        self, driver: Driver | sqlite3.Cursor, sql: str, params: Any = (), timeout: float = LOCK_WAIT
    ) -> list[Row]:
        """Run a statement, and wait up to `timeout` while the database is locked."""
        try:
            return driver.execute(sql, params).fetchall()
        except sqlite3.Error as error:
            if not errors.is_busy(error):
                raise errors.outage(error, self.label) or error from None
        return self._retry_while_busy(lambda: driver.execute(sql, params).fetchall(), timeout)

    def read(self, driver: Driver, sql: str, params: Any = (), timeout: float = LOCK_WAIT) -> list[Row]:
        """Run a statement outside a transaction. It must be harmless to repeat."""
        self._add_to_guard(driver)
        guard = driver.guard
        if guard is None:
            return self.execute(driver, sql, params, timeout)
        for _ in range(_READ_ATTEMPTS):
            guard.raise_if_unusable(driver)
            index_before = guard.read_index()
            try:
                rows = self.execute(driver, sql, params, timeout)
            except DatabaseUnavailable as error:
                guard.check(driver)
                if isinstance(error, Contention) or not guard.was_read_disturbed(index_before):
                    raise
            else:
                if not guard.was_read_disturbed(index_before):
                    return rows
        raise Contention(f"{self.label} is being checkpointed too often to be read")

    def begin(self, driver: Driver, timeout: float) -> None:
        """Open a write transaction. Once it has ended, call `release_locks`, and only once."""
        # This process's writers queue here, where the first to wait is the first served.
        if not self._writer_lock.acquire(timeout):
            raise Contention(f"{self.label} is locked by a long transaction")
        try:
            if self._guard is not None and driver.guard is None:
                # A restored backup may have lost WAL mode, and commits are guarded only in that mode.
                self.execute(driver, "PRAGMA journal_mode = WAL", timeout=timeout)
                self._add_to_guard(driver)
            if driver.guard is None:
                self.execute(driver, "BEGIN IMMEDIATE", timeout=timeout)
            else:
                self._retry_while_busy(functools.partial(driver.guard.begin, driver), timeout)
        except BaseException:
            self.release_locks(driver)
            raise

    def release_locks(self, driver: Driver) -> None:
        try:
            if driver.guard is not None:
                driver.guard.release_write_lock()
        finally:
            self._writer_lock.release()

    def confirm_commit(self, driver: Driver) -> None:
        """Raises DatabaseUnavailable if the commit that `driver` has just made went to files that nobody will read."""
        if driver.guard is not None:
            driver.guard.confirm_commit(driver)
