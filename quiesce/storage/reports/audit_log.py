"""The audit log from its end, as the dashboard shows it."""

from typing import NamedTuple

from sqlalchemy import Select, select

from quiesce.model.codec.plain import loads
from quiesce.model.durations import to_datetime
from quiesce.model.statuses import Audit
from quiesce.model.views import AuditEntry
from quiesce.storage.backends.statements import Statement, param
from quiesce.storage.schema.tables import audit
from quiesce.storage.transaction.batch import LAST_AUDIT
from quiesce.storage.transaction.reader import Reader

SEARCHED = 200_000
"""A search for stops looks at so many entries."""
STOP_EVENTS = [Audit.DRAIN_STARTED.value, Audit.DRAIN_COMPLETED.value, Audit.NODE_LOST.value]

_a = audit.c
_entries = select(_a.number, _a.event, _a.at, _a.actor, _a.payload).where(_a.scope == param("scope"))


def _newest(query: Select[*tuple[object, ...]]) -> Statement:
    bounded = query.where(_a.number < param("before"), _a.number >= param("first"))
    return Statement(bounded.order_by(_a.number.desc()).limit(param("count")), packed=True)


_ALL = _newest(_entries)
_STOPS = _newest(_entries.where(_a.event.in_(STOP_EVENTS)))


class Excerpt(NamedTuple):
    entries: dict[int, AuditEntry]
    """By number, newest first."""
    next_before: int | None
    """Where to go on, or None at the start of the log."""
    is_cut_short: bool
    """Whether the search ended at `SEARCHED` entries, before it had found enough."""


def backwards(reader: Reader, limit: int, before: int | None, only_stops: bool) -> Excerpt:
    """The latest entries with numbers below `before`. Stops are the starts and ends of drains, and lost nodes."""
    end = (reader.value(LAST_AUDIT) or 0) + 1
    before = min(before or end, end)
    first = before - SEARCHED
    rows = reader.rows(_STOPS if only_stops else _ALL, before=before, first=first, count=limit + 1)
    entries = {
        number: AuditEntry(event=event, at=to_datetime(at), by=actor, payload=loads(payload))
        for number, event, at, actor, payload in rows[:limit]
    }
    if len(rows) > limit:
        return Excerpt(entries, min(entries), is_cut_short=False)
    has_older = bool(reader.rows(_ALL, before=first, first=0, count=1))
    return Excerpt(entries, first if has_older else None, has_older)
