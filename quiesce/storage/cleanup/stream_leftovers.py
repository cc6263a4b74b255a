"""Finding and deleting the streams of instances that the retention of release 1.0 has deleted."""

from typing import Any

from sqlalchemy import Table, delete, select

from quiesce.storage.backends.statements import Statement, among, param
from quiesce.storage.records.streams import TABLES
from quiesce.storage.schema.instance import key_of
from quiesce.storage.schema.tables import instances, streams
from quiesce.storage.transaction.batch import Batch
from quiesce.storage.transaction.reader import Reader

_PAGE = 1_000


def _is_leftover(table: Table) -> Any:
    """Its id may have been used again since, by an instance that has emitted nothing."""
    has_streams = select(instances.c.has_streams).where(instances.c.key == table.c.instance).correlate(table)
    return has_streams.scalar_subquery().is_(None)


_NEXT = Statement(
    select(streams.c.instance, _is_leftover(streams).label("is_leftover"))
    .where(streams.c.instance > param("after"), streams.c.instance < param("before"))
    .order_by(streams.c.instance)
    .limit(_PAGE),
    packed=True,
)
_DELETE = [Statement(delete(table).where(among(table.c.instance, "keys"), _is_leftover(table))) for table in TABLES]


def find(reader: Reader, after: str | None) -> tuple[list[str], str | None]:
    """The keys that have leftovers among the scope's next streams, and the next `after`, which is None at the end."""
    # "0" is the character after "/", so this range holds exactly the scope's keys.
    rows = reader.rows(_NEXT, after=after or key_of(reader.scope, ""), before=f"{reader.scope}0")
    return sorted({key for key, is_leftover in rows if is_leftover}), max(rows)[0] if len(rows) == _PAGE else None


def remove(batch: Batch, keys: list[str]) -> None:
    for statement in _DELETE:
        batch.run(statement, keys=keys)
