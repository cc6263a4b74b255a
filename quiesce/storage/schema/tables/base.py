"""What every table is declared with: its base class, its column types and its indexes."""

from typing import Any, ClassVar

from sqlalchemy import BigInteger, Index, Table, Text, text
from sqlalchemy.orm import registry
from sqlmodel import Field, SQLModel

# Byte order on both databases, so that prefixes are ranges and sorting agrees.
_SORTED_TEXT = Text().with_variant(Text(collation="C"), "postgresql")
CLUSTERED = {"sqlite_with_rowid": False}


def text_column(**options: Any) -> Any:
    return Field(sa_type=_SORTED_TEXT, **options)


def key_column() -> Any:
    return text_column(primary_key=True)


def bigint_column(**options: Any) -> Any:
    return Field(sa_type=BigInteger, sa_column_kwargs={"autoincrement": False}, **options)


def index(name: str, *columns: Any, where: str | None = None) -> Index:
    condition = None if where is None else text(where)
    return Index(f"quiesce_{name}", *columns, sqlite_where=condition, postgresql_where=condition)


class Base(SQLModel, registry=registry()):
    """Has its own registry, which keeps these tables out of the user's metadata."""

    # No row is ever made from these classes, so building their validators would only slow the start.
    model_config = {"defer_build": True}
    __table__: ClassVar[Table]
