"""Finding and deleting the keys, aliases, asks and forgotten steps of instances that release 1.0 has deleted."""

from sqlalchemy import Table, delete, select

from quiesce.storage.backends.statements import Statement, among, param
from quiesce.storage.schema import tables
from quiesce.storage.schema.instance import key_of
from quiesce.storage.transaction.batch import Batch
from quiesce.storage.transaction.reader import Reader

_PAGE = 1_000
_i = tables.instances.c


class Leftovers:
    """The statements for one table."""

    def __init__(self, table: Table) -> None:
        row = table.c
        # With the time, since the id of a deleted instance may have been used again.
        instance = select(_i.key).where(_i.key == row.instance, _i.created_at + 0 == row.created_at).correlate(table)
        is_leftover = instance.scalar_subquery().is_(None)
        self._next_page = Statement(
            select(row.instance, is_leftover.label("is_leftover"))
            .where(row.instance > param("after"), row.instance < param("before"))
            .order_by(row.instance)
            .limit(_PAGE),
            packed=True,
        )
        self._delete = Statement(delete(table).where(among(row.instance, "keys"), is_leftover))

    def find(self, reader: Reader, after: str | None) -> tuple[list[str], str | None]:
        """The keys of the deleted instances on the next page, and the next `after`, which is None at the end."""
        # "0" is the character after "/", so this range holds exactly the scope's keys.
        rows = reader.rows(self._next_page, after=after or key_of(reader.scope, ""), before=f"{reader.scope}0")
        return [key for key, is_leftover in rows if is_leftover], max(rows)[0] if len(rows) == _PAGE else None

    def remove(self, batch: Batch, keys: list[str]) -> None:
        batch.run(self._delete, keys=keys)


TABLES = [Leftovers(table) for table in (tables.keys, tables.aliases, tables.asks, tables.forgotten_steps)]
