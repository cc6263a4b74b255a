"""What the rest of storage asks of a database. Only locking, wake-ups and bulk writes differ by dialect."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection as SqlAlchemyConnection
from sqlalchemy import Engine, Table

from quiesce.model.errors import DatabaseUnavailable
from quiesce.storage.backends.charset import UNICODE, Charset
from quiesce.storage.backends.statements import DialectName, Query, Row, Statement


class Contention(DatabaseUnavailable):
    """Another transaction was in the way. The database is there, so trying again will help."""


class Hint(StrEnum):
    """A reason to look at the database before the next poll. Losing one costs only time."""

    WORK = "work"
    CONTROL = "control"
    ENDED = "ended"
    TIMER = "timer"
    SCHEDULE = "schedule"
    LOCK = "lock"
    REPLY = "reply"
    STREAM = "stream"


HintListener = Callable[[Collection[Hint]], None]


class Statements(ABC):
    """Runs statements on a connection whose transaction is someone else's to end."""

    dialect: DialectName
    charset = UNICODE
    """A statement with text that is not in it raises UnstorableText, and is not sent."""

    @abstractmethod
    def rows(self, statement: Statement, /, **params: Any) -> list[Row]:
        """Run a statement, and return its rows."""

    def gather(self, *queries: Query) -> list[list[Row]]:
        """The rows of several statements, in one round trip where there are round trips."""
        return [self.rows(statement, **params) for statement, params in queries]

    def value(self, statement: Statement, /, **params: Any) -> Any:
        """The first column of the first row, or None."""
        found = self.rows(statement, **params)
        return found[0][0] if found else None

    @abstractmethod
    def run(self, statement: Statement, /, **params: Any) -> None:
        """Run a statement without rows. It may be sent with the next one that has some."""

    @abstractmethod
    def insert(self, table: Table, columns: tuple[str, ...], rows: Sequence[Row], *, replace: bool = False) -> None:
        """Insert the rows. With `replace`, each overwrites any row that has its key."""

    @abstractmethod
    def update(self, table: Table, columns: tuple[str, ...], rows: Sequence[Row]) -> None:
        """Update each row by the first of `columns`."""

    @abstractmethod
    def serialise(self, name: str, *, shared: bool = False) -> None:
        """Hold the lock `name` until the transaction ends."""

    @abstractmethod
    def evict(self, node: str) -> None:
        """End the open transactions of a node that is given up for dead."""


class Connection(Statements):
    """A connection of quiesce's own, used by one thread at a time."""

    @abstractmethod
    def begin(self, timeout_multiplier: int = 1) -> None:
        """Open a write transaction. `timeout_multiplier` lengthens the time limits, after one has run into them."""

    @abstractmethod
    def limit_lock_waits(self, seconds: float) -> None:
        """For the rest of the transaction, raise Contention rather than wait longer for a lock."""

    @abstractmethod
    def commit(self) -> None: ...

    def commit_with(self, *queries: Query) -> list[list[Row]]:
        """Run the last statements and commit, in one round trip where there are round trips."""
        found = self.gather(*queries)
        self.commit()
        return found

    @abstractmethod
    def rollback(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


class Database(ABC):
    """One database, which hands out connections and classifies their errors."""

    dialect: DialectName
    label: str
    """Names the database in messages, without its password."""
    answers_get_lost: bool
    """Whether a commit can succeed and still be reported as an error."""
    write_timeout: float
    """The seconds that the writer waits for one call, before it takes the database to be locked or away."""
    max_transactions: int
    """How many calls of `ctx.transaction` a node runs at once."""
    transaction_limit: float | None
    """The seconds that a user's transaction may stay open."""
    charset = UNICODE
    """The text that it can hold. `schema.ensure` sets it."""

    @property
    def fault(self) -> str | None:
        """Why the database must not be used until a restart. Readiness shows it to anyone, so it names no path."""
        return None

    @abstractmethod
    def connect(self, *, timeout: float | None = None, create: bool = False) -> Connection:
        """Open a connection. `timeout` bounds each call on it, and `create` allows a missing SQLite file."""

    def read_charset(self, db: Statements) -> Charset:
        """Find out which text the database can hold."""
        return UNICODE

    @abstractmethod
    def prepare(self) -> None:
        """Make the settings that the database keeps, once it is known to be usable."""

    @abstractmethod
    def borrow(self, connection: SqlAlchemyConnection) -> Statements:
        """Run statements inside the transaction of a user's session."""

    @abstractmethod
    def guard(self, connection: SqlAlchemyConnection) -> None:
        """Call before a user's transaction locks an instance, so that a frozen node cannot keep that lock."""

    @abstractmethod
    def engine(self) -> Engine:
        """A new engine, for migrations and `ctx.transaction`."""

    @abstractmethod
    def transaction(self, engine: Engine) -> AbstractContextManager[SqlAlchemyConnection]:
        """A write transaction on `engine`, which commits unless its block raises."""

    @abstractmethod
    def begin_session(self, connection: SqlAlchemyConnection) -> None:
        """Call before a user's function gets the connection, so that what it sets there ends with its transaction."""

    @abstractmethod
    def restore_driver(self, driver_connection: Any) -> None:
        """Undo what a user's function has set on the driver, as far as quiesce's own statements need."""

    @abstractmethod
    def roll_back(self, connection: SqlAlchemyConnection) -> None:
        """End a user's transaction without SQLAlchemy's knowledge."""

    @abstractmethod
    def is_lost(self, driver_connection: Any) -> bool:
        """Whether the connection to the server has ended."""

    @abstractmethod
    def abort(self, driver_connection: Any) -> None:
        """End, from another thread, a transaction that its own thread will not."""

    @abstractmethod
    def outage(self, error: BaseException) -> DatabaseUnavailable | None:
        """The error to report when `error` is the database's fault rather than the statement's."""

    @abstractmethod
    def is_disk_failure(self, error: BaseException) -> bool:
        """Whether the disk is full or has refused a write."""

    @abstractmethod
    def is_serialization_failure(self, error: BaseException) -> bool:
        """Whether the database itself refused a transaction because a concurrent one has committed."""

    @abstractmethod
    def listen(self, scope: str, origin: str, listener: HintListener, stop: threading.Event) -> None:
        """Pass on other writers' hints until `stop` is set."""

    @abstractmethod
    def announce(self, scope: str, origin: str, hints: Collection[Hint], run: Callable[[Query], object]) -> None:
        """Send hints to the scope's other writers. `run` runs a statement outside any transaction."""

    @abstractmethod
    def interrupt_listener(self, scope: str, origin: str) -> bool:
        """Have a `listen` whose `stop` is set return at once. Returns False if that cannot be done."""

    @abstractmethod
    def hold_presence(self, node: str) -> AbstractContextManager[object]:
        """Show, where the system can tell, that this node's process lives."""

    @abstractmethod
    def is_present(self, node: str) -> bool | None:
        """Whether a node's process lives, or None when only its lease can tell."""

    @abstractmethod
    def forget_presence(self, node: str) -> None:
        """Remove whatever `hold_presence` left behind for a node that has died."""
