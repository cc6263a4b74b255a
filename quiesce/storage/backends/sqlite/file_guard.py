"""Keeps commits safe from whatever else reads, copies, replaces or removes SQLite's files."""

import contextlib
import ctypes
import fcntl
import logging
import os
import sqlite3
import threading
import time
import weakref
from pathlib import Path

from quiesce.model.errors import DatabaseUnavailable
from quiesce.storage.backends.sqlite import file_descriptors, file_locks
from quiesce.storage.backends.sqlite.wal_files import FileChanged, OpenFile, WalFiles, open_file
from quiesce.storage.backends.sqlite.wal_index import WalIndex

logger = logging.getLogger("quiesce")

_CHECKPOINT_FRAMES = 1000
_LOCK_WAIT = 5.0
_RESCUE_WAIT = 1.0
_RETRY_DELAY = 0.001
_WAL_FORMAT_OFFSET, _WAL_FORMAT = 18, b"\2"


class FileBusy(Exception):
    """Like SQLITE_BUSY, for the guard's own locks."""


class Driver(sqlite3.Connection):
    """A sqlite3 connection that tells its guard when it is closed, whether by quiesce or by SQLAlchemy."""

    guard: "FileGuard | None" = None
    """Set once the connection has the WAL open."""

    def close(self) -> None:
        if self.guard is None:
            super().close()
        else:
            self.guard.close(self)


class FileGuard:
    """Holds the files for as long as one of its connections has the WAL open."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.fault: str | None = None
        self._reset_state()
        _guards.add(self)

    def _reset_state(self) -> None:
        # Re-entrant, because the garbage collector can close an abandoned client on a thread that holds it.
        self._lock = threading.RLock()
        self._drivers: weakref.WeakSet[Driver] = weakref.WeakSet()
        self._files: WalFiles | None = None
        self._is_rescue_due = False
        """Whether a fault has been found, and the WAL's commits may still have to be checkpointed."""

    def add(self, driver: Driver) -> None:
        """Guard a connection, unless the database is not in WAL mode. Raises what a read would, or FileBusy."""
        with self._lock:
            if not self._drivers:
                self._release()  # The last connection was collected without being closed.
            self._check()
            if self._files is None:
                self._files = self._open_files(driver)
            else:
                _open_wal(driver)
            if self._files is not None:
                # SQLite would checkpoint inside COMMIT, before the files have been checked.
                driver.execute("PRAGMA wal_autocheckpoint = 0")
                driver.guard = self
                self._drivers.add(driver)
                self._check()

    def _open_files(self, driver: Driver) -> WalFiles | None:
        try:
            with contextlib.ExitStack() as cleanup:
                database = open_file(self._path, cleanup)
                if os.pread(database.descriptor, 1, _WAL_FORMAT_OFFSET) != _WAL_FORMAT:
                    return None
                # Before SQLite opens the WAL, so that the files opened below are the ones that it has.
                _keep_in_use(database.descriptor, file_locks.DATABASE_IN_USE)
                self._refuse_stale_index(database)
                if not _open_wal(driver):
                    return None
                wal = open_file(Path(f"{self._path}-wal"), cleanup)
                index = open_file(Path(f"{self._path}-shm"), cleanup)
                _keep_in_use(index.descriptor, file_locks.INDEX_IN_USE)
                files = WalFiles(database, wal, index)
                cleanup.pop_all()
                return files
        except OSError as error:
            if self._path.exists() and not os.access(self._path, os.W_OK):
                return None  # A process that can only read has no commit to lose.
            raise DatabaseUnavailable(f"cannot open {error.filename or self._path}: {error.strerror}") from None
        except sqlite3.OperationalError:
            # After a crash in the switch to WAL mode, the lock above stops SQLite from rolling that switch back.
            if os.path.exists(f"{self._path}-journal"):
                _open_wal(driver)
            raise

    def _refuse_stale_index(self, database: OpenFile) -> None:
        """SQLite gives a new connection the -shm file that its process has open already, whatever is at the path."""
        if any(files.has_stale_index_for(database) for files in _inherited):
            raise DatabaseUnavailable(
                f"cannot use {self._path}: this process was forked with the database open, and its -shm file has "
                "been removed since; restart it, and close clients before a fork"
            )

    def close(self, driver: Driver) -> None:
        with self._lock:
            if driver not in self._drivers:
                # It is closed already, or a forked child's copy, whose close could remove the parent's WAL.
                return
            with contextlib.suppress(sqlite3.Error):
                driver.rollback()
            is_last = len(self._drivers) == 1
            if is_last or self.fault is not None:
                with contextlib.suppress(DatabaseUnavailable):
                    self._check(driver)
            self._drivers.remove(driver)
            if is_last:
                self._close_last(driver)
            else:
                sqlite3.Connection.close(driver)

    def _close_last(self, driver: Driver) -> None:
        """Close the last connection. Unless locked out, SQLite checkpoints and removes the file at the WAL's path."""
        assert self._files is not None
        if self.fault is None:
            # The application's own connections rely on that lock from here on.
            with contextlib.suppress(OSError):
                self._files.renew_posix_lock()
            self._release()
            sqlite3.Connection.close(driver)
        elif self._files.has_ofd_locks:
            sqlite3.Connection.close(driver)
        else:
            _never_close(driver)
        self._release()
        file_descriptors.close_unused()

    def _release(self) -> None:
        if self._files is not None:
            self._files.write_lock.release()
            self._files.release()
            self._files = None

    def raise_if_faulted(self) -> None:
        if self.fault is not None:
            raise DatabaseUnavailable(f"cannot use {self._path}: {self.fault}")

    def raise_if_unusable(self, driver: Driver) -> None:
        if self.fault is not None or driver not in self._drivers:
            self.raise_if_faulted()
            raise DatabaseUnavailable(f"the connection to {self._path} is closed, or belongs to the parent process")

    def check(self, driver: Driver | None = None) -> None:
        """Raises DatabaseUnavailable, from then on, if a file has changed. `driver` is outside any transaction."""
        with self._lock:
            self._check(driver)

    def _check(self, driver: Driver | None = None) -> WalIndex | None:
        if self.fault is None and self._files is not None:
            try:
                return self._files.check()
            except FileChanged as change:
                self._fail(str(change), driver)
            except OSError as error:
                self._fail(f"the database's files cannot be checked ({error.strerror}); fix that, and restart", driver)
        if self.fault is not None:
            self._limit_damage(driver)
        self.raise_if_faulted()
        return None

    def _fail(self, fault: str, driver: Driver | None) -> None:
        if self.fault is None:
            self.fault = fault
            self._is_rescue_due = True
            self._limit_damage(driver)
            logger.error("Nothing more is written to %s: %s", self._path, fault)

    def _limit_damage(self, driver: Driver | None) -> None:
        """After a fault, keep other processes out, and save the commits of a WAL that has been removed."""
        if self._files is None:
            return
        with contextlib.suppress(OSError):
            self._files.keep_other_processes_out()
        if not self._is_rescue_due or driver is None or driver.guard is None:
            return
        # The commits in a WAL that was removed exist only for as long as this process has it open.
        self._is_rescue_due = False
        deadline = time.monotonic() + _RESCUE_WAIT
        with contextlib.suppress(OSError, sqlite3.Error):
            if self._files.is_checkpoint_a_rescue():
                while not _checkpoint(driver) and time.monotonic() < deadline:
                    time.sleep(_RETRY_DELAY)

    def read_index(self) -> WalIndex | None:
        """Read the WAL index. This and the methods below need a guarded connection, which keeps the files open."""
        assert self._files is not None
        return self._files.read_index()

    def was_read_disturbed(self, before: WalIndex | None) -> bool:
        """Whether a checkpoint may have passed a read that began after `before`, as it can once its lock is dropped."""
        after = self.read_index()
        if before is None or after is None:
            return True
        return after.salt != before.salt or after.checkpoint_target > before.frames

    def begin(self, driver: Driver) -> None:
        """One try at a write transaction whose lock cannot be dropped. `release_write_lock` must follow."""
        self.raise_if_unusable(driver)
        files = self._files
        assert files is not None
        try:
            if not files.write_lock.exclude_quiesce():
                raise FileBusy
            # The first try fails whenever it has waited for another program's commit, so there is a second.
            if not (self._try_to_begin(files, driver) or self._try_to_begin(files, driver)):
                raise FileBusy
        except FileChanged as change:
            with self._lock:
                self._fail(str(change), None)
            self.raise_if_faulted()
        except OSError as error:
            raise DatabaseUnavailable(f"cannot lock {self._path}: {error.strerror}") from None
        finally:
            if not driver.in_transaction:
                self.release_write_lock()

    def _try_to_begin(self, files: WalFiles, driver: Driver) -> bool:
        """Begin a write transaction and secure its lock. Leaves no transaction open unless it returns True."""
        before = files.read_index()
        try:
            driver.execute("BEGIN IMMEDIATE")
        except sqlite3.Error:
            self.check(driver)
            raise
        is_secured = False
        try:
            index = files.read_index() if files.write_lock.take_over_from_sqlite() else None
            # Any commit since `before` may have come after this transaction took its snapshot.
            if before is not None and index is not None and index.header == before.header:
                files.check_wal_size(index)
                is_secured = True
        finally:
            if not is_secured:
                # It has written nothing. A rollback would adopt the newest header and keep the pages cached before it.
                driver.commit()
                files.write_lock.admit_other_programs()
        return is_secured

    def release_write_lock(self) -> None:
        with self._lock:
            if self._files is not None and self.fault is None:
                self._files.write_lock.release()

    def confirm_commit(self, driver: Driver) -> None:
        """Check the files after a commit, and checkpoint if that is due. Call it before the write lock is released.

        It raises only with a fault, so a commit is never repeated.
        """
        with self._lock:
            assert self._files is not None
            if not self._files.has_ofd_locks:
                self._wait_for_closing_processes(self._files)
            index = self._check(driver)
            if index is None or (index.frames < _CHECKPOINT_FRAMES and not index.is_checkpoint_unfinished):
                return
        # Under the write lock nobody can start the WAL again meanwhile, which is SQLite's WAL-reset bug.
        with contextlib.suppress(sqlite3.Error):
            _checkpoint(driver)
        self.check(driver)

    def _wait_for_closing_processes(self, files: WalFiles) -> None:
        """Take the shared lock again, which waits for any other process that is closing the database.

        One that was removing the WAL has done so by then, and one that closes later checkpoints this commit.
        """
        deadline = time.monotonic() + _LOCK_WAIT
        while not files.renew_posix_lock():
            if time.monotonic() > deadline:
                self._fail("another process has taken this one's lock on the database file; restart both", None)
                return
            time.sleep(_RETRY_DELAY)


def _keep_in_use(descriptor: int, where: file_locks.Range) -> None:
    if file_locks.has_ofd_locks(descriptor) and not file_locks.set_ofd_lock(descriptor, fcntl.F_RDLCK, where):
        raise FileBusy


def _open_wal(driver: Driver) -> bool:
    """Make SQLite open the WAL, which it does at the first read. Returns False if the database has none."""
    driver.execute("PRAGMA schema_version").fetchall()
    return bool(driver.execute("PRAGMA journal_mode").fetchall() == [("wal",)])


def _checkpoint(driver: Driver) -> bool:
    """Checkpoint, and return whether the whole WAL is in the database file."""
    [(is_busy, frames, checkpointed)] = driver.execute("PRAGMA main.wal_checkpoint(PASSIVE)").fetchall()
    return not is_busy and frames == checkpointed


def _never_close(driver: Driver) -> None:
    """Leak the connection, since Python closes one when it frees it, even at exit."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(driver))


_guards: weakref.WeakSet[FileGuard] = weakref.WeakSet()
_inherited: list[WalFiles] = []
"""The files that SQLite had open when this process was forked, and so keeps open."""


def _disown_in_child() -> None:
    for guard in _guards:
        for driver in guard._drivers:
            _never_close(driver)
        if guard._drivers and guard._files is not None:
            _inherited.append(guard._files)
        guard._reset_state()


os.register_at_fork(after_in_child=_disown_in_child)
