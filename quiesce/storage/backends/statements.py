"""SQLAlchemy Core statements, compiled once for each dialect and then run on the plain drivers."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from sqlalchemy import ClauseElement, ColumnElement, Table, TableValuedAlias, TextClause, func, literal_column, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

DialectName = Literal["sqlite", "postgresql"]
Row = tuple[Any, ...]

_TABLE_NAME = re.compile(r"quiesce_\w+")


class Statement:
    """One statement. `sqlite=` replaces it there, and `packed` fetches its rows there as one JSON value.

    sqlite3 gives up the GIL for every row, and takes 5 ms to get it back from a thread that is computing.
    PostgreSQL plans a `hot` statement once, so mark only those whose plan is the same for a table of any size.
    """

    def __init__(
        self, core: Any, *, sqlite: Any = None, packed: bool = False, writes: bool = False, hot: bool = False
    ) -> None:
        self._core: dict[DialectName, Any] = {"postgresql": core, "sqlite": core if sqlite is None else sqlite}
        self._sql: dict[DialectName, str] = {}
        self._table_names: dict[DialectName, frozenset[str]] = {}
        self.packed = packed
        self.hot = hot
        self.writes = writes or bool(getattr(core, "is_dml", False))

    def sql(self, dialect: DialectName) -> str:
        """The statement's text, with parameters written as `:name`."""
        if dialect not in self._sql:
            self._sql[dialect] = self._compile(dialect)
        return self._sql[dialect]

    def table_names(self, dialect: DialectName) -> frozenset[str]:
        """The tables that the statement names. They are read from its SQL, since parts of it may be plain text."""
        if dialect not in self._table_names:
            self._table_names[dialect] = frozenset(_TABLE_NAME.findall(self.sql(dialect)))
        return self._table_names[dialect]

    def _compile(self, dialect: DialectName) -> str:
        core = self._core[dialect]
        if isinstance(core, TextClause):
            return core.text
        target = (sqlite.dialect if dialect == "sqlite" else postgresql.dialect)(paramstyle="named")
        # Constants are written out, since a partial index serves only a query that spells its condition.
        sql = str(core.compile(dialect=target, compile_kwargs={"literal_binds": True}))
        if self.packed and dialect == "sqlite":
            columns = ", ".join(f'"{column.name}"' for column in core.selected_columns)
            return f"SELECT json_group_array(json_array({columns})) FROM ({sql})"
        return sql


def postgres_only(sql: str) -> Statement:
    """A statement that does nothing on SQLite."""
    return Statement(text(sql), sqlite=text("SELECT NULL"))


Query = tuple[Statement, Mapping[str, Any]]


class _ByDialect(ColumnElement[Any]):
    """An expression with a template for each dialect, in which `{}` stands for an operand."""

    inherit_cache = False

    def __init__(self, *operands: ClauseElement, sqlite: str, postgresql: str) -> None:
        self.operands = operands
        self.templates = {"sqlite": sqlite, "postgresql": postgresql}


@compiles(_ByDialect)
def _compile_by_dialect(element: _ByDialect, compiler: SQLCompiler, **options: Any) -> str:
    operands = (compiler.process(operand, **options) for operand in element.operands)
    return element.templates[compiler.dialect.name].format(*operands)


def param(name: str) -> ColumnElement[Any]:
    """A value given when the statement runs. Users' text reaches SQL in no other way."""
    return literal_column(f":{name}")


def among(column: ColumnElement[Any], name: str) -> ColumnElement[bool]:
    """`column IN (...)`, for a parameter that is a list of text."""
    return _ByDialect(
        column,
        sqlite=f"{{}} IN (SELECT value FROM json_each(:{name}))",
        postgresql=f"{{}} = ANY(ARRAY(SELECT json_array_elements_text(:{name})))",
    )


def sqlite_items(name: str) -> TableValuedAlias:
    """A table with a row for each item of a parameter that is a list of text. Its column is `value`."""
    return func.json_each(param(name)).table_valued("value").alias("q")


def postgres_items(name: str) -> TableValuedAlias:
    """The same on PostgreSQL."""
    return func.json_array_elements_text(param(name)).table_valued("value").alias("q")


def json_field(column: ColumnElement[Any], name: str) -> ColumnElement[str]:
    """The text under the constant `name`, in a column that holds a JSON object or NULL."""
    return _ByDialect(column, sqlite=f"json_extract({{}}, '$.{name}')", postgresql=f"(CAST({{}} AS json) ->> '{name}')")


POSTGRES_CLOCK = "(extract(epoch FROM clock_timestamp()) * 1e6)::bigint"
CLOCK = _ByDialect(sqlite="NULL", postgresql=POSTGRES_CLOCK)
"""The database's time. SQLite has none but the machine's, which the caller reads more finely."""

POSTGRES_UP_SINCE = "(extract(epoch FROM pg_postmaster_start_time()) * 1e6)::bigint"
UP_SINCE = _ByDialect(sqlite="0", postgresql=POSTGRES_UP_SINCE)
"""When the database server started. A change shows a restart or a failover."""

SEARCH_PATH = _ByDialect(
    sqlite="''", postgresql="array_to_string(ARRAY(SELECT quote_ident(unnest(current_schemas(false)))), ', ')"
)
"""The schemas in which the connection looks for tables, written so that they mean the same to any role."""


def unless_serializable(value: ColumnElement[Any]) -> ColumnElement[Any]:
    """`value`, or NULL without reading it in a SERIALIZABLE transaction, which the read would make conflict."""
    return _ByDialect(
        value,
        sqlite="{}",
        postgresql="CASE WHEN current_setting('transaction_isolation') <> 'serializable' THEN {} END",
    )


def on_conflict(table: Table, columns: tuple[str, ...]) -> str:
    """The clause that makes an insert of `columns` replace the row with its key."""
    keys = [column.name for column in table.primary_key]
    changes = ", ".join(f"{name} = excluded.{name}" for name in columns if name not in keys)
    return f" ON CONFLICT ({', '.join(keys)}) DO UPDATE SET {changes}"
