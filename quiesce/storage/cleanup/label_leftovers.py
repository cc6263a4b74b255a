"""Finding and deleting the labels of instances that the retention of release 1.0 has deleted."""

from sqlalchemy import delete, select

from quiesce.storage.backends.statements import Statement, among, param
from quiesce.storage.schema.instance import key_of
from quiesce.storage.schema.tables import instances, labels
from quiesce.storage.transaction.batch import Batch
from quiesce.storage.transaction.reader import Reader

_PAGE = 1_000
_i, _l = instances.c, labels.c
_its_instance = select(_i.key).where(_i.key == _l.instance, _i.created_at + 0 == _l.created_at).correlate(labels)
_is_leftover = _its_instance.scalar_subquery().is_(None)
_NEXT = Statement(
    select(_l.instance, _is_leftover.label("is_leftover"))
    .where(_l.instance > param("after"), _l.instance < param("before"))
    .order_by(_l.instance)
    .limit(_PAGE),
    packed=True,
)
_DELETE = Statement(delete(labels).where(among(_l.instance, "keys"), _is_leftover))


def find(reader: Reader, after: str | None) -> tuple[list[str], str | None]:
    """The keys that have leftovers among the scope's next labels, and the next `after`, which is None at the end."""
    # "0" is the character after "/", so this range holds exactly the scope's keys.
    rows = reader.rows(_NEXT, after=after or key_of(reader.scope, ""), before=f"{reader.scope}0")
    return sorted({key for key, is_leftover in rows if is_leftover}), max(rows)[0] if len(rows) == _PAGE else None


def remove(batch: Batch, keys: list[str]) -> None:
    batch.run(_DELETE, keys=keys)
