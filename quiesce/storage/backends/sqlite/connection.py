"""Statements and connections on SQLite."""

import bisect
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pydantic_core import from_json
from sqlalchemy import Table

from quiesce.model.codec.plain import dumps
from quiesce.storage.backends.database import Connection, Statements
from quiesce.storage.backends.large_rows import in_parts
from quiesce.storage.backends.sqlite.database_file import DatabaseFile
from quiesce.storage.backends.sqlite.file_guard import Driver
from quiesce.storage.backends.statements import Row, Statement, on_conflict

_CHUNK_SIZES = (1, 4, 16, 64, 256)


class SqliteStatements(Statements):
    """Writes statements as SQLite's SQL, and gives each with its parameters to `execute`."""

    dialect = "sqlite"

    def __init__(self, execute: Callable[[str, Any], list[Row]]) -> None:
        self._execute = execute

    def rows(self, statement: Statement, /, **params: Any) -> list[Row]:
        values = {name: dumps(value) if type(value) is list else value for name, value in params.items()}
        rows = self._execute(statement.sql("sqlite"), values)
        return from_json(rows[0][0]) if statement.packed else rows

    def run(self, statement: Statement, /, **params: Any) -> None:
        self.rows(statement, **params)

    def insert(self, table: Table, columns: tuple[str, ...], rows: Sequence[Row], *, replace: bool = False) -> None:
        for part in in_parts(columns, rows):
            self._in_chunks(functools.partial(_insert_sql, table, columns, replace), part)

    def update(self, table: Table, columns: tuple[str, ...], rows: Sequence[Row]) -> None:
        for part in in_parts(columns, rows):
            self._in_chunks(functools.partial(_update_sql, table, columns), part)

    def _in_chunks(self, sql_for: Callable[[int], str], rows: Sequence[Row]) -> None:
        for size, values in _chunks(rows):
            self._execute(sql_for(size), values)

    def serialise(self, name: str, *, shared: bool = False) -> None:
        """Does nothing: a write transaction already excludes every other."""

    def evict(self, node: str) -> None:
        """Does nothing: no other write transaction is open while this one is."""


def _chunks(rows: Sequence[Row]) -> Iterator[tuple[int, Row]]:
    """For each statement, how many rows it takes and their values."""
    # Unlike executemany this gives up the GIL once a chunk, and a few fixed sizes stay in the statement cache.
    done = 0
    while done < len(rows):
        size = _CHUNK_SIZES[bisect.bisect(_CHUNK_SIZES, len(rows) - done) - 1]
        yield size, tuple(itertools.chain.from_iterable(rows[done : done + size]))
        done += size


def _values(width: int, count: int) -> str:
    return "VALUES " + ",".join([f"({','.join('?' * width)})"] * count)


@functools.cache
def _with_values(sql: str, width: int, count: int) -> str:
    return sql.format(rows=_values(width, count))


@functools.cache
def _insert_sql(table: Table, columns: tuple[str, ...], replace: bool, count: int) -> str:
    return f"INSERT INTO {table.name} ({', '.join(columns)}) {_values(len(columns), count)}" + (
        on_conflict(table, columns) if replace else ""
    )


@functools.cache
def _update_sql(table: Table, columns: tuple[str, ...], count: int) -> str:
    changes = ", ".join(f"{name} = new.column{number}" for number, name in enumerate(columns[1:], 2))
    return f"UPDATE {table.name} SET {changes} FROM ({_values(len(columns), count)}) new WHERE {columns[0]} = column1"


class SqliteConnection(SqliteStatements, Connection):
    """A connection of quiesce's own. Each statement waits up to `timeout` while the database is locked."""

    def __init__(self, file: DatabaseFile, driver: Driver, timeout: float) -> None:
        super().__init__(self._execute_or_read)
        self._file = file
        self._driver = driver
        self._timeout = timeout
        self._has_locks = False

    def _execute_or_read(self, sql: str, params: Any) -> list[Row]:
        if self._driver.in_transaction:
            return self._file.execute(self._driver, sql, params, self._timeout)
        return self._file.read(self._driver, sql, params, self._timeout)

    def run_with_rows(self, sql: str, rows: Sequence[Row]) -> int:
        """Run `sql`, in which `{rows}` stands for the rows' VALUES, and return how many rows it has changed."""
        # Not by `total_changes`, which would also count the rows that a user's trigger writes.
        cursor, changed = self._driver.cursor(), 0
        for size, values in _chunks(rows):
            self._file.execute(cursor, _with_values(sql, len(rows[0]), size), values, self._timeout)
            changed += cursor.rowcount
        return changed

    def begin(self, timeout_multiplier: int = 1) -> None:
        self._file.begin(self._driver, self._timeout)
        self._has_locks = True

    def limit_lock_waits(self, seconds: float) -> None:
        """Does nothing: a write transaction already has SQLite's only lock."""

    def commit(self) -> None:
        self._execute("COMMIT", ())
        try:
            self._file.confirm_commit(self._driver)
        finally:
            self._release_locks()

    def rollback(self) -> None:
        try:
            if self._driver.in_transaction:
                self._execute("ROLLBACK", ())
                # A repeated write is acknowledged from what this transaction read, so the files must be intact.
                self._file.check(self._driver)
        finally:
            self._release_locks()

    def close(self) -> None:
        try:
            self._driver.close()
        finally:
            self._release_locks()

    def _release_locks(self) -> None:
        if self._has_locks:
            self._has_locks = False
            self._file.release_locks(self._driver)
