"""PostgreSQL: connecting, the limits of a transaction, and telling an outage from a bad statement."""

import contextlib
import threading
from collections.abc import Callable, Collection, Iterator
from typing import Any

import psycopg
from sqlalchemy import Connection as SqlAlchemyConnection
from sqlalchemy import Engine, create_engine, event

from quiesce.model.codec.plain import dumps, loads
from quiesce.model.errors import DatabaseUnavailable
from quiesce.storage.backends.charset import Charset
from quiesce.storage.backends.database import Contention, Database, Hint, HintListener, Statements
from quiesce.storage.backends.postgres import encoding, session_reset
from quiesce.storage.backends.postgres.connection import (
    CHANNEL,
    PING_INTERVAL,
    PostgresConnection,
    PostgresStatements,
    SessionStatements,
)
from quiesce.storage.backends.postgres.connector import Connector, Password, cause_of, cut_off
from quiesce.storage.backends.statements import Query, Row, postgres_only

_LOCK_TIMEOUT = 5.0
_CALL_TIMEOUT = 15.0
_LONGEST_IDLE = 60.0
_CONTENTION = ("40001", "40P01", "55P03")
_UNAVAILABLE = ("08", "28", "3D", "53", "57", "58", "25P03", "25006")
_UNUSABLE = ("55", "XX", "42501", "42P01")
"""A user's statement can cause these. From quiesce's own, they mean a database that is damaged or being restored."""
_NOTIFY = postgres_only(f"SELECT pg_notify('{CHANNEL}', :payload)")


class Postgres(Database):
    """The PostgreSQL database at `url`. `lease` bounds how long a frozen node can keep its locks."""

    dialect = "postgresql"
    answers_get_lost = True
    write_timeout = _LOCK_TIMEOUT + 2
    max_transactions = 8
    transaction_limit = None

    def __init__(self, url: str, lease: float, password: Password = None, *, may_only_read: bool = False) -> None:
        self._connector = Connector(url, password, may_only_read=may_only_read)
        self.label = self._connector.label
        self._idle_limit = min(max(lease / 2, 1), _LONGEST_IDLE)

    def _settings(self, timeout_multiplier: int, local: bool) -> str:
        """The statement that applies quiesce's settings to the transaction, if `local`, or else to the session."""
        values = {
            # A node frozen inside a transaction lets go of its locks before its lease lapses.
            "idle_in_transaction_session_timeout": f"{self._idle_limit * timeout_multiplier * 1000:.0f}",
            "lock_timeout": f"{_LOCK_TIMEOUT * 1000:.0f}",
            # Queues swing between empty and huge faster than statistics follow; an index is right at either size.
            "enable_seqscan": "off",
            "enable_bitmapscan": "off",
            # The planner takes any batch for 100 rows, and would read a whole index to join one.
            "enable_hashjoin": "off",
            "enable_mergejoin": "off",
            "jit": "off",
            "plan_cache_mode": "force_generic_plan",
        }
        calls = ", ".join(f"set_config('{name}', '{value}', {local})" for name, value in values.items())
        # An acknowledged write must be on the disk. Any stronger level that the administrator chose stays.
        synced = f"WHEN 'off' THEN set_config('synchronous_commit', 'on', {local})"
        return f"SELECT {calls}, CASE current_setting('synchronous_commit') {synced} END"

    def open(self, *, autocommit: bool = False) -> psycopg.Connection[Any]:
        """Open a driver connection."""
        return self._connector.open(autocommit=autocommit)

    def connect(self, *, timeout: float | None = None, create: bool = False) -> PostgresConnection:
        return PostgresConnection(
            self.open(autocommit=True),
            timeout or _CALL_TIMEOUT,
            self._settings,
            self._translate,
            self.charset,
            refuses_read_only=self._connector.refuses_read_only,
        )

    def read_charset(self, db: Statements) -> Charset:
        return encoding.read_charset(db)

    def _translate(self, error: psycopg.Error) -> Exception:
        is_unusable = (error.sqlstate or "").startswith(_UNUSABLE)
        return self.outage(error) or (self._unavailable(error) if is_unusable else error)

    def prepare(self) -> None:
        """Does nothing: a server's settings are left to its administrator."""

    def borrow(self, connection: SqlAlchemyConnection) -> Statements:
        def execute(sql: str) -> list[Row]:
            result = connection.exec_driver_sql(sql, execution_options={"no_parameters": True})
            return [tuple(row) for row in result] if result.returns_rows else []

        if session_reset.has_begun(connection):
            return SessionStatements(execute, self.charset, connection)
        return PostgresStatements(execute, self.charset)

    def guard(self, connection: SqlAlchemyConnection) -> None:
        session_reset.reset(connection, then=self._settings(1, local=True))

    def engine(self) -> Engine:
        engine = create_engine(
            "postgresql+psycopg://",
            creator=self.open,
            pool_size=self.max_transactions,
            max_overflow=-1,
            # Only with an answer does a server report that it has become read-only, for `begin_session` to see.
            pool_pre_ping=self._connector.needs_writable,
        )
        event.listen(engine, "connect", lambda driver, entry: session_reset.note_if_pooled(driver, entry.info))
        return engine

    def transaction(self, engine: Engine) -> contextlib.AbstractContextManager[SqlAlchemyConnection]:
        return engine.begin()

    def begin_session(self, connection: SqlAlchemyConnection) -> None:
        driver: Any = connection.connection.driver_connection
        if session_reset.is_read_only(driver):
            # This session would stay read-only after the database has ceased to be.
            connection.invalidate()
            raise DatabaseUnavailable(f"cannot use {self.label}: it is read-only")
        session_reset.begin(connection)

    def restore_driver(self, driver_connection: psycopg.Connection[Any]) -> None:
        session_reset.restore_driver(driver_connection)

    def roll_back(self, connection: SqlAlchemyConnection) -> None:
        session_reset.roll_back(connection)
        connection.connection.rollback()

    def is_lost(self, driver_connection: psycopg.Connection[Any]) -> bool:
        return driver_connection.closed

    def abort(self, driver_connection: psycopg.Connection[Any]) -> None:
        cut_off(driver_connection)

    def outage(self, error: BaseException) -> DatabaseUnavailable | None:
        if not isinstance(error, psycopg.Error):
            return None
        if error.sqlstate in _CONTENTION:
            return Contention(f"{self.label} is busy: {error.diag.message_primary}")
        if error.sqlstate is None and not isinstance(error, psycopg.OperationalError):
            return None
        return self._unavailable(error) if (error.sqlstate or "08").startswith(_UNAVAILABLE) else None

    def is_disk_failure(self, error: BaseException) -> bool:
        return isinstance(error, psycopg.errors.DiskFull)

    def is_serialization_failure(self, error: BaseException) -> bool:
        # A function's own RAISE can give the same code.
        return (
            isinstance(error, psycopg.errors.SerializationFailure) and error.diag.source_function != "exec_stmt_raise"
        )

    def _unavailable(self, error: psycopg.Error) -> DatabaseUnavailable:
        return DatabaseUnavailable(f"cannot use {self.label}: {cause_of(error)}")

    def listen(self, scope: str, origin: str, listener: HintListener, stop: threading.Event) -> None:
        with contextlib.closing(self.connect(timeout=PING_INTERVAL)) as connection:
            if connection.is_pooled():
                # LISTEN would stay in a server session that other clients are lent next.
                connection.close()
                stop.wait()
                return
            for payload in connection.notifications(stop):
                with contextlib.suppress(ValueError, TypeError):
                    for_scope, sender, hints = loads(payload)
                    if for_scope == scope and sender != origin:
                        listener([hint for hint in Hint if hint in hints])

    def announce(self, scope: str, origin: str, hints: Collection[Hint], run: Callable[[Query], object]) -> None:
        run((_NOTIFY, {"payload": dumps([scope, origin, list(hints)])}))

    def interrupt_listener(self, scope: str, origin: str) -> bool:
        return False

    @contextlib.contextmanager
    def hold_presence(self, node: str) -> Iterator[None]:
        """Name the node in its connections, which is how `evict` finds them, also through PgBouncer."""
        usual = self._connector.application_name
        self._connector.application_name = f"{usual.encode('ascii', 'ignore').decode():.26} {node}"
        try:
            yield
        finally:
            self._connector.application_name = usual

    def is_present(self, node: str) -> bool | None:
        return None

    def forget_presence(self, node: str) -> None:
        """Does nothing: a node leaves only its row."""
