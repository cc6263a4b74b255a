"""Statements and connections on PostgreSQL. Nothing is kept in a pooled session, and every call has a deadline."""

import functools
import hashlib
import re
import select
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import psycopg
from psycopg import pq, sql
from psycopg.adapt import PyFormat, Transformer
from psycopg.errors import error_from_result
from pydantic_core import to_json
from sqlalchemy import Connection as SqlAlchemyConnection
from sqlalchemy import Table

from quiesce.storage.backends.charset import UNICODE, Charset
from quiesce.storage.backends.database import Connection, Statements
from quiesce.storage.backends.large_rows import PART_SIZE, in_parts
from quiesce.storage.backends.postgres.session_reset import is_read_only
from quiesce.storage.backends.statements import Query, Row, Statement, on_conflict

CHANNEL = "quiesce"
PING_INTERVAL = 5.0
_FATAL_ERROR = pq.ExecStatus.FATAL_ERROR
_PARAMETER = re.compile(r"(?<![:\w]):([a-z_]+)")
_quote = psycopg.adapters.get_dumper(str, PyFormat.TEXT)(str).quote
"""What `sql.quote` ends up calling for text, without the five calls on the way."""
_ROWS = "json_populate_recordset(NULL::{}, :rows) r"
_OPEN_TRANSACTIONS = (
    "SELECT pid FROM pg_stat_activity WHERE right(application_name, length(:node) + 1) = ' ' || :node"
    " AND xact_start IS NOT NULL AND usename = current_user AND pid <> pg_backend_pid()"
    " AND has_function_privilege('pg_terminate_backend'::regproc::oid, 'execute')"
)


@functools.lru_cache(maxsize=512)
def _pieces(text: str) -> list[str]:
    """Split SQL at its parameters. The odd items are their names."""
    return _PARAMETER.split(text)


def _render(text: str, params: Mapping[str, Any]) -> str:
    """Bind on the client, since only the simple protocol takes several statements in one round trip."""
    pieces = _pieces(text).copy()
    pieces[1::2] = [_literal(params[name]) for name in pieces[1::2]]
    return "".join(pieces)


def _json(value: list[Any]) -> str:
    """Not escaped to ASCII, because a database in SQL_ASCII refuses such escapes."""
    return to_json(value).decode()


def _literal(value: Any) -> str:
    if type(value) is int:
        return f" {value}"
    if type(value) is list:
        value = _json(value)
    # An enum's member stands for its value, as in JSON and on SQLite. psycopg and `str()` would both give its name.
    if isinstance(value, str):
        return str(_quote(str.__str__(value)), "utf-8")
    return sql.quote(int(value) if isinstance(value, int) and not isinstance(value, bool) else value)


class PostgresStatements(Statements):
    """Writes statements as PostgreSQL's SQL, with their values bound, and gives each to `execute`."""

    dialect = "postgresql"

    def __init__(self, execute: Callable[[str], list[Row]], charset: Charset = UNICODE) -> None:
        self._execute = execute
        self.charset = charset

    def _send(self, text: str) -> None:
        self._execute(text)

    def _bind_hot(self, text: str, params: Mapping[str, Any]) -> str:
        return _render(text, params)

    def _bind(self, statement: Statement, params: Mapping[str, Any]) -> str:
        if self.charset.characters is not None:
            self.charset.check_all("the text", params)
        text = statement.sql("postgresql")
        return self._bind_hot(text, params) if statement.hot else _render(text, params)

    def rows(self, statement: Statement, /, **params: Any) -> list[Row]:
        return self._execute(self._bind(statement, params))

    def run(self, statement: Statement, /, **params: Any) -> None:
        self._send(self._bind(statement, params))

    def insert(self, table: Table, columns: tuple[str, ...], rows: Sequence[Row], *, replace: bool = False) -> None:
        self._check_rows(table, columns, rows)
        for part in _as_json(columns, rows):
            self._send(self._bind_hot(_insert_sql(table, columns, replace), {"rows": part}))

    def update(self, table: Table, columns: tuple[str, ...], rows: Sequence[Row]) -> None:
        self._check_rows(table, columns, rows)
        for part in _as_json(columns, rows):
            self._send(self._bind_hot(_update_sql(table, columns), {"rows": part}))

    def _check_rows(self, table: Table, columns: tuple[str, ...], rows: Sequence[Row]) -> None:
        if self.charset.characters is not None:
            noun = table.name.removeprefix("quiesce_").removesuffix("s")
            for column, values in zip(columns, zip(*rows, strict=True), strict=False):
                self.charset.check_all(f"the {noun}'s {column}".replace("_", " "), values)

    def serialise(self, name: str, *, shared: bool = False) -> None:
        self._send(_lock_sql(name, shared))

    def evict(self, node: str) -> None:
        for (pid,) in self._execute(_render(_OPEN_TRANSACTIONS, {"node": node})):
            self._execute(f"SELECT pg_terminate_backend({pid})")


class SessionStatements(PostgresStatements):
    """Gathers in one round trip, on quiesce's own engine. A user's engine may have a driver that cannot."""

    def __init__(self, execute: Callable[[str], list[Row]], charset: Charset, connection: SqlAlchemyConnection) -> None:
        super().__init__(execute, charset)
        self._connection = connection

    def gather(self, *queries: Query) -> list[list[Row]]:
        # SQLAlchemy describes each column of the first result, which for a wide row costs more than reading it.
        text = ";".join(["SELECT 1", *(self._bind(statement, params) for statement, params in queries)])
        with self._connection.exec_driver_sql(text, execution_options={"no_parameters": True}) as result:
            cursor: Any = result.context.cursor
            return [[] if cursor.rownumber is None else cursor.fetchall() for _ in cursor.results()][1:]


@functools.lru_cache(maxsize=512)
def _lock_sql(name: str, shared: bool) -> str:
    key = int.from_bytes(hashlib.sha256(f"quiesce/{name}".encode()).digest()[:8]) >> 1
    return f"SELECT pg_advisory_xact_lock{'_shared' if shared else ''}({key})"


@functools.cache
def _insert_sql(table: Table, columns: tuple[str, ...], replace: bool) -> str:
    names = ", ".join(columns)
    conflict = on_conflict(table, columns) if replace else ""
    return f"INSERT INTO {table.name} ({names}) SELECT {names} FROM {_ROWS.format(table.name)}{conflict}"


@functools.cache
def _update_sql(table: Table, columns: tuple[str, ...]) -> str:
    key = columns[0]
    changes = ", ".join(f"{name} = r.{name}" for name in columns[1:])
    # The last condition always holds. It makes the planner expect one row, and so probe the key even while the table
    # is tiny: that plan is kept while the table grows.
    matches = f"t.{key} = r.{key} AND length(r.{key}) = length(r.{key} || '')"
    return f"UPDATE {table.name} t SET {changes} FROM {_ROWS.format(table.name)} WHERE {matches}"


def _as_json(columns: tuple[str, ...], rows: Sequence[Row]) -> Iterator[str]:
    """The rows as JSON arrays. Splitting them also keeps far from 1 GB, at which a server drops the connection."""
    for part in in_parts(columns, rows):
        yield _json([dict(zip(columns, row, strict=True)) for row in part])


class PostgresConnection(PostgresStatements, Connection):
    """A connection of quiesce's own. Statements without rows are held back, and sent with the next that has some."""

    def __init__(
        self,
        driver: psycopg.Connection[Any],
        timeout: float,
        settings: Callable[[int, bool], str],
        translate: Callable[[psycopg.Error], Exception],
        charset: Charset,
        *,
        refuses_read_only: Callable[[], bool],
    ) -> None:
        """`settings` gives the statement that sets up a transaction or a session, given its timeout multiplier.

        While `refuses_read_only` says so, every call fails on a server that is read-only.
        """
        super().__init__(lambda text: self._exchange(text)[-1], charset)
        self._refuses_read_only = refuses_read_only
        self._driver = driver
        self._timeout = self._usual_timeout = timeout
        self._settings = settings
        self._translate = translate
        self._unsent: list[str] = []
        self._loader = Transformer(self._driver)
        self._pooled: bool | None = None
        self._session_timeout_multiplier: int | None = None
        self._in_transaction = False
        self._prepared: dict[str, str] = {}
        """For each prepared statement, the EXECUTE that stands for it."""

    def _bind_hot(self, text: str, params: Mapping[str, Any]) -> str:
        """Bind to a prepared statement, to save the planning. Only transactions do, as their settings shape a plan."""
        call = self._prepared.get(text)
        if call is None:
            if not self._in_transaction or self.is_pooled():
                return _render(text, params)
            call = self._prepared[text] = self._prepare(text)
        return _render(call if self._in_transaction else text, params)

    def _prepare(self, text: str) -> str:
        """Prepare a statement on the server, and return the EXECUTE that runs it."""
        name = f"quiesce_{len(self._prepared)}"
        parameters = list(dict.fromkeys(_pieces(text)[1::2]))
        numbered = _PARAMETER.sub(lambda match: f"${parameters.index(match[1]) + 1}", text)
        self._execute_now(f"PREPARE {name} AS {numbered}")
        arguments = ", ".join(f":{parameter}" for parameter in parameters)
        return f"EXECUTE {name}({arguments})" if parameters else f"EXECUTE {name}"

    def _execute_now(self, text: str) -> list[Row]:
        """Run a statement ahead of those that are waiting to be sent."""
        unsent, self._unsent = self._unsent, []
        found = self._exchange(text)[0]
        self._unsent = unsent
        return found

    def _send(self, text: str) -> None:
        self._unsent.append(text)
        if sum(map(len, self._unsent)) > PART_SIZE:
            self._exchange()

    def gather(self, *queries: Query) -> list[list[Row]]:
        texts = [self._bind(statement, params) for statement, params in queries]
        return self._exchange(*texts)[-len(texts) :]

    def begin(self, timeout_multiplier: int = 1) -> None:
        self._timeout = self._usual_timeout * timeout_multiplier
        self._in_transaction = True
        self._send("BEGIN ISOLATION LEVEL READ COMMITTED")
        if self.is_pooled():
            self._send(self._settings(timeout_multiplier, True))
        elif timeout_multiplier != self._session_timeout_multiplier:
            self._execute_now(self._settings(timeout_multiplier, False))
            self._session_timeout_multiplier = timeout_multiplier

    def limit_lock_waits(self, seconds: float) -> None:
        self._send(f"SET LOCAL lock_timeout = {seconds * 1000:.0f}")

    def commit(self) -> None:
        self._in_transaction = False
        self._exchange("COMMIT")

    def commit_with(self, *queries: Query) -> list[list[Row]]:
        texts = [self._bind(statement, params) for statement, params in queries]
        self._in_transaction = False
        return self._exchange(*texts, "COMMIT")[:-1]

    def rollback(self) -> None:
        self._in_transaction = False
        self._unsent.clear()
        if self._driver.pgconn.transaction_status != pq.TransactionStatus.IDLE:
            self._exchange("ROLLBACK")

    def close(self) -> None:
        self._driver.close()

    def _exchange(self, *texts: str) -> list[list[Row]]:
        """Send the waiting statements and `texts` in one message, and return the rows of each of `texts`."""
        message = ";".join([*self._unsent, *texts])
        self._unsent = []
        try:
            results = self._round_trip(message.encode())
            for result in results:
                if result.status == _FATAL_ERROR:
                    raise error_from_result(result)
            if self._refuses_read_only() and is_read_only(self._driver):
                # It would go on answering reads, with rows that are ever further behind those of the new primary.
                raise psycopg.OperationalError("the server has become read-only")
        except psycopg.Error as error:
            raise self._translate(error) from None
        return [self._load(result) for result in results[-len(texts) :]]

    def _round_trip(self, message: bytes) -> list[pq.abc.PGresult]:
        # libpq is driven by hand because no timeout of its own, or of the server's, ends a call to a frozen server.
        wire = self._driver.pgconn
        deadline = time.monotonic() + self._timeout
        wire.send_query(message)
        while wire.flush():
            self._await_socket(select.POLLIN | select.POLLOUT, deadline)
        results: list[pq.abc.PGresult] = []
        while True:
            while wire.is_busy():
                self._await_socket(select.POLLIN, deadline)
            result = wire.get_result()
            if result is None:
                return results
            results.append(result)

    def _await_socket(self, events: int, deadline: float) -> None:
        if not self._poll(events, deadline - time.monotonic()):
            self._driver.close()
            raise psycopg.OperationalError(f"no answer within {self._timeout:g}s")

    def _poll(self, events: int, timeout: float) -> bool:
        poller = select.poll()
        poller.register(self._driver.pgconn.socket, events)
        ready = bool(poller.poll(max(timeout, 0) * 1000))
        if ready:
            self._driver.pgconn.consume_input()
        return ready

    def _load(self, result: pq.abc.PGresult) -> list[Row]:
        if not result.ntuples:
            return []
        self._loader.set_pgresult(result)
        return self._loader.load_rows(0, result.ntuples, tuple)

    def is_pooled(self) -> bool:
        """Whether this goes through a pooler, which reports a process id other than that of the server's backend."""
        if self._pooled is None:
            self._pooled = bool(self._execute_now("SELECT pg_backend_pid()")[0][0] != self._driver.pgconn.backend_pid)
        return self._pooled

    def notifications(self, stop: threading.Event) -> Iterator[str]:
        """Yield the payload of each notification until `stop` is set."""
        self._exchange(f"LISTEN {CHANNEL}")
        next_ping = time.monotonic() + PING_INTERVAL
        while not stop.is_set():
            while notification := self._driver.pgconn.notifies():
                yield notification.extra.decode(errors="replace")
            self._poll(select.POLLIN, 0.5)
            if time.monotonic() > next_ping:
                # A connection that has died silently looks the same as a quiet one.
                self._exchange(f"LISTEN {CHANNEL}")
                next_ping = time.monotonic() + PING_INTERVAL
