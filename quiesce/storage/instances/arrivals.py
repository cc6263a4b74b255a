"""What has come for a running instance, read once for all its waiting branches."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Select, TableValuedAlias, select

from quiesce.storage.backends.statements import Statement, postgres_items, sqlite_items
from quiesce.storage.instances import lifecycle
from quiesce.storage.schema.instance import Fence
from quiesce.storage.schema.tables import instances
from quiesce.storage.transaction.batch import Batch

_i = instances.c


def _select_ended(families: TableValuedAlias) -> Select[Any]:
    live = select(_i.ordinal).where(_i.family == families.c.value, _i.finished_at.is_(None)).order_by(_i.ordinal)
    return select(families.c.value).where(live.limit(1).correlate(families).scalar_subquery().is_(None))


_ENDED = Statement(_select_ended(postgres_items("families")), sqlite=_select_ended(sqlite_items("families")))


class Arrivals(NamedTuple):
    nudges: int
    """The instance's count of nudges at this check."""
    signals: dict[str, int]
    """How many signals of each name are unread."""
    ended_families: set[str]


def find(batch: Batch, fence: Fence, families: Sequence[str]) -> Arrivals:
    """The instance's unread signals, and those of `families` in which every child has ended."""
    instance = batch.owned(fence)
    signals: dict[str, int] = dict(batch.rows(lifecycle.UNREAD, key=instance.key)) if instance.has_mail else {}
    ended = {family for (family,) in batch.rows(_ENDED, families=list(families))} if families else set()
    return Arrivals(instance.nudges, signals, ended)
