"""The Database interface on SQLite: one writer at a time, on one machine."""

import contextlib
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Generator, Iterator
from pathlib import Path
from typing import Any

from sqlalchemy import Connection as SqlAlchemyConnection
from sqlalchemy import Engine, QueuePool, create_engine, event
from sqlalchemy.pool import ConnectionPoolEntry

from quiesce.model.errors import DatabaseUnavailable, StartupError
from quiesce.storage.backends.database import Connection, Database, Hint, HintListener, Statements
from quiesce.storage.backends.sqlite import errors
from quiesce.storage.backends.sqlite.connection import SqliteConnection, SqliteStatements
from quiesce.storage.backends.sqlite.database_file import LOCK_WAIT, DatabaseFile
from quiesce.storage.backends.sqlite.file_guard import Driver
from quiesce.storage.backends.sqlite.hint_file import HintFile
from quiesce.storage.backends.sqlite.presence import Presence
from quiesce.storage.backends.sqlite.session_driver import SessionDriver
from quiesce.storage.backends.statements import Query, Row

_OLDEST_VERSION = (3, 36)
_WATCH_INTERVAL = 0.08
_MAX_PAGE_COUNT = 4_294_967_294


class Sqlite(Database):
    """The SQLite database at `path`. Without a path, it lives in memory for as long as this object."""

    dialect = "sqlite"
    answers_get_lost = False
    write_timeout = LOCK_WAIT
    max_transactions = 1
    transaction_limit = 5.0

    def __init__(self, path: Path | None) -> None:
        if sqlite3.sqlite_version_info < _OLDEST_VERSION:
            raise StartupError(f"quiesce needs SQLite 3.36 or later, and this Python has {sqlite3.sqlite_version}")
        self.path = path
        self._file = DatabaseFile(path)
        self.label = self._file.label
        self._presence = path and Presence(_nodes_folder(path))
        self._lock_releases: dict[int, Callable[[], None]] = {}
        """For the driver of each open `transaction`, by its id: how `abort` frees its write locks."""

    @property
    def fault(self) -> str | None:
        return self._file.fault

    def connect(self, *, timeout: float | None = None, create: bool = False) -> Connection:
        if create:
            # A host is starting. Its files may have been replaced since it stopped, even with a connection left open.
            self._file.renew_guard()
        return SqliteConnection(self._file, self._file.open(Driver, create=create), timeout or LOCK_WAIT)

    def borrow(self, connection: SqlAlchemyConnection) -> Statements:
        def execute(sql: str, params: Any) -> list[Row]:
            result = connection.exec_driver_sql(sql, params)
            return [tuple(row) for row in result] if result.returns_rows else []

        self._file.check()
        return SqliteStatements(execute)

    def guard(self, connection: SqlAlchemyConnection) -> None:
        """Does nothing: a write transaction already has SQLite's only lock."""

    def engine(self) -> Engine:
        engine = create_engine(
            "sqlite://", creator=self._open_for_session, poolclass=QueuePool, pool_size=1, max_overflow=-1
        )
        event.listen(engine, "checkin", _close_unless_reusable)
        return engine

    def _open_for_session(self) -> SessionDriver:
        driver = self._file.open(SessionDriver)
        driver.stateful_uses.clear()  # Every new connection gets the same pragmas.
        return driver

    def prepare(self) -> None:
        with contextlib.closing(self._file.open(Driver)) as driver:
            self._file.execute(driver, "PRAGMA journal_mode = WAL", timeout=60)

    @contextlib.contextmanager
    def transaction(self, engine: Engine) -> Iterator[SqlAlchemyConnection]:
        pool = engine.pool
        with engine.connect() as connection:
            driver: Any = connection.connection.driver_connection
            # A connection from the pool has not looked at the files since its last commit.
            self._file.check()
            self._file.begin(driver, LOCK_WAIT)
            with contextlib.ExitStack() as locks:
                locks.callback(self._file.release_locks, driver)
                self._lock_releases[id(driver)] = locks.close
                try:
                    with connection.begin():
                        yield connection
                    self._file.confirm_commit(driver)
                finally:
                    self._lock_releases.pop(id(driver), None)
            driver.close_cursors()
            # An engine that was disposed of meanwhile has a new pool, and nothing would close what the old one kept.
            driver.has_ended_cleanly = engine.pool is pool

    def begin_session(self, connection: SqlAlchemyConnection) -> None:
        driver: Any = connection.connection.driver_connection
        driver.begin_session()

    def restore_driver(self, driver_connection: SessionDriver) -> None:
        if not driver_connection.stateful_uses:
            return
        # Either callback could refuse even a rollback.
        driver_connection.set_authorizer(None)
        driver_connection.set_progress_handler(None, 0)
        driver_connection.row_factory, driver_connection.text_factory = None, str
        driver_connection.execute("PRAGMA query_only = OFF")
        driver_connection.execute(f"PRAGMA max_page_count = {_MAX_PAGE_COUNT}").fetchall()

    def roll_back(self, connection: SqlAlchemyConnection) -> None:
        connection.connection.rollback()

    def is_lost(self, driver_connection: sqlite3.Connection) -> bool:
        return False

    def abort(self, driver_connection: sqlite3.Connection) -> None:
        deadline = time.monotonic() + 1
        while time.monotonic() < deadline:
            try:
                driver_connection.interrupt()
                # Read-only first, or the thread's next statement would run outside a transaction and be kept.
                driver_connection.execute("PRAGMA query_only = ON")
                driver_connection.rollback()
                break
            except sqlite3.OperationalError:
                time.sleep(0.005)
            except sqlite3.ProgrammingError:
                break
        release_locks = self._lock_releases.pop(id(driver_connection), None)
        if release_locks is not None:
            release_locks()

    def outage(self, error: BaseException) -> DatabaseUnavailable | None:
        return errors.outage(error, self.label)

    def is_disk_failure(self, error: BaseException) -> bool:
        return errors.is_disk_failure(error)

    def is_serialization_failure(self, error: BaseException) -> bool:
        return False

    def listen(self, scope: str, origin: str, listener: HintListener, stop: threading.Event) -> None:
        """Also looks for commits that sent no hint, as those of release 1.0, and then has the listener poll."""
        with (
            contextlib.closing(self._file.open(Driver)) as driver,
            contextlib.closing(self._receive(scope, origin, stop)) as received,
        ):
            last_version = None
            for hints in received:
                if hints:
                    listener(hints)
                    continue
                try:
                    # This is how a node that writes nothing finds a fault.
                    self._file.check(driver)
                    version = self._file.read(driver, "PRAGMA data_version")
                except DatabaseUnavailable:
                    if driver.guard is None or driver.guard.fault is None:
                        raise
                    continue  # While the connection is open, the guard keeps other processes from writing.
                if version != last_version:
                    last_version = version
                    listener((Hint.CONTROL, Hint.ENDED, Hint.LOCK))

    def _receive(self, scope: str, origin: str, stop: threading.Event) -> Generator[list[Hint], None, None]:
        file = self._hint_file(scope, origin)
        if file is not None:
            yield from file.receive(_WATCH_INTERVAL, stop)
        while not stop.wait(_WATCH_INTERVAL):
            yield []

    def announce(self, scope: str, origin: str, hints: Collection[Hint], run: Callable[[Query], object]) -> None:
        file = self._hint_file(scope, origin)
        if file is not None:
            file.send(hints)

    def interrupt_listener(self, scope: str, origin: str) -> bool:
        file = self._hint_file(scope, origin)
        if file is not None:
            file.wake_receivers()
        return True

    def _hint_file(self, scope: str, origin: str) -> HintFile | None:
        return None if self.path is None else HintFile(self.path, _nodes_folder(self.path), scope, origin)

    def hold_presence(self, node: str) -> contextlib.AbstractContextManager[object]:
        return self._presence.hold(node) if self._presence else contextlib.nullcontext()

    def is_present(self, node: str) -> bool | None:
        return self._presence.is_held(node) if self._presence else None

    def forget_presence(self, node: str) -> None:
        if self._presence:
            self._presence.forget(node)


def _nodes_folder(path: Path) -> Path:
    return path.with_name(f"{path.name}-nodes")


def _close_unless_reusable(driver: SessionDriver | None, entry: ConnectionPoolEntry) -> None:
    """Called as a connection returns to the pool. `driver` is None if SQLAlchemy has closed it already."""
    if driver is None:
        return
    if driver.has_ended_cleanly and not driver.stateful_uses:
        driver.has_ended_cleanly = False
        entry.info.clear()
    else:
        entry.close()
