"""`ctx.transaction`: the user's writes and the step's record in one commit."""

import threading
from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection, Engine, event
from sqlalchemy.exc import DBAPIError
from sqlmodel import Session

from quiesce.model.errors import DatabaseUnavailable, QuiesceError, UsageError
from quiesce.model.statuses import StepStatus
from quiesce.storage import steps
from quiesce.storage.batch import Batch
from quiesce.storage.database import Database
from quiesce.storage.instance import Fence
from quiesce.storage.steps import Notes, Record
from quiesce.storage.store import Store

_FROM_HOST = "quiesce_from_host"


def engine_for(database: Database) -> Engine:
    """One that marks its errors, to tell them from those of any other database that a function uses."""
    engine = database.engine()
    event.listen(engine, "handle_error", lambda context: setattr(context.original_exception, _FROM_HOST, True))
    return engine


class TransactionTimeout(QuiesceError, TimeoutError):
    """A transaction was rolled back because it held up every other write."""


class Rerun(Exception):
    """The database, not the function, failed the transaction. It may or may not have committed."""


class _AlreadyCommitted(Exception):
    def __init__(self, record: Record) -> None:
        self.record = record


class Transaction:
    """One attempt. `run` blocks its thread, and `abort` ends it from any other."""

    def __init__(self, store: Store, engine: Engine, fence: Fence, on_timeout: Callable[[], None]) -> None:
        """`on_timeout` is called, on another thread, once the time limit has rolled the transaction back."""
        self._on_timeout = on_timeout
        self._store = store
        self._database = store.database
        self._engine = engine
        self._fence = fence
        self._lock = threading.Lock()
        self._driver: Any = None
        self._aborted = False

    def run(self, work: Callable[[Session], tuple[Record, Notes | None]]) -> Record:
        try:
            with self._database.transaction(self._engine) as connection:
                return self._run_on(connection, work)
        except _AlreadyCommitted as earlier:
            return earlier.record
        except Exception as error:
            if self._aborted:
                raise self.timed_out() from None
            if isinstance(error, DatabaseUnavailable) or (isinstance(error, DBAPIError) and self._is_outage(error)):
                raise Rerun from error
            raise

    def timed_out(self) -> TransactionTimeout:
        return TransactionTimeout(
            f"the transaction was rolled back after {self._database.transaction_limit or 0:g} seconds, "
            "because on SQLite it stops every other write; do the slow part in a step"
        )

    def _is_outage(self, error: DBAPIError) -> bool:
        # The function's own statement_timeout, or another database that is down, would be repeated for ever.
        if not getattr(error.orig, _FROM_HOST, False) or getattr(error.orig, "sqlstate", None) == "57014":
            return False
        return self._database.outage(error.orig or error) is not None

    def _run_on(self, connection: Connection, work: Callable[[Session], tuple[Record, Notes | None]]) -> Record:
        with self._lock:
            self._refuse_if_aborted()
            self._driver = connection.connection.driver_connection
        limit = self._database.transaction_limit
        timer = threading.Timer(limit or 0, lambda: self.abort() and self._on_timeout())
        timer.daemon = True
        if limit:
            timer.start()
        try:
            # Under a savepoint, a commit() in the function cannot commit its writes without the record.
            with Session(connection, join_transaction_mode="create_savepoint", expire_on_commit=False) as session:
                event.listen(connection, "commit", _refuse_commit)
                record, notes = work(session)
                session.commit()
            event.remove(connection, "commit", _refuse_commit)
            self._record(connection, record, notes)
        except Exception as error:
            # The function may have wrapped or swallowed the error that said so.
            if connection.invalidated and not self._aborted:
                raise Rerun from error
            raise
        finally:
            timer.cancel()
            with self._lock:
                self._driver = None
        self._refuse_if_aborted()
        return record

    def _record(self, connection: Connection, record: Record, notes: Notes | None) -> None:
        self._refuse_if_aborted()
        self._database.guard(connection)
        batch = Batch(self._database.borrow(connection), self._store.scope, self._store.clock, [self._fence.key])
        if earlier := committed(batch, self._fence, record.name):
            raise _AlreadyCommitted(earlier)
        steps.save_record(batch, self._fence, record, notes)
        batch.finish()

    def _refuse_if_aborted(self) -> None:
        if self._aborted:
            raise TransactionTimeout

    def abort(self) -> bool:
        """True when this call rolled it back. Otherwise it has not begun, has ended or is committing."""
        with self._lock:
            self._aborted = True
            driver, self._driver = self._driver, None
            if driver is not None:
                self._database.abort(driver)
            return driver is not None


def _refuse_commit(connection: Connection) -> None:
    # SQLAlchemy takes the transaction for ended either way, and would lend the connection out with its rows.
    connection.connection.rollback()
    raise UsageError("a transaction is committed with its step's record; do not commit its connection")


def committed(batch: Batch, fence: Fence, name: str) -> Record | None:
    """The record of an attempt whose answer was lost. The row's lock waits for that attempt to end."""
    batch.owned(fence)
    found = [Record(*row) for row in batch.rows(steps.RECORD, key=fence.key, name=name)]
    return found[0] if found and found[0].status == StepStatus.SUCCEEDED else None
