"""Finding schedules and throttles by a part of their name, at a bounded cost."""

import functools
import heapq
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Table, or_, select

from quiesce.model.names import MAX_NAME
from quiesce.storage.backends.statements import Statement, param
from quiesce.storage.finding import text_parts
from quiesce.storage.transaction.reader import Reader

SEARCHED = 200_000
"""One search looks at so many rows of a table."""


class Wanted(NamedTuple):
    text: str
    """A part of the name or of the workflow's name, in either case of the letters A to Z. It may be empty."""
    after: str
    limit: int
    only_paused: bool = False


class Found(NamedTuple):
    names: list[str]
    next_after: str | None
    """Where to go on, or None at the end."""
    is_cut_short: bool
    """Whether the search ended at `SEARCHED` rows, before it had found enough."""


def find(reader: Reader, tables: Sequence[Table], wanted: Wanted) -> Found:
    """The first names that match, in order. Each table's key is a scope and a name."""
    is_narrowed = bool(wanted.text or wanted.only_paused)
    ends = [reader.value(_name_at(it), after=wanted.after, skipped=SEARCHED - 1) for it in tables if is_narrowed]
    end = min(filter(None, ends), default=None)
    # As `lower` does in both databases, this leaves letters outside ASCII alone.
    escaped = text_parts.escape(wanted.text.encode().lower().decode())
    params = {
        "after": wanted.after,
        "end": end or reader.database.charset.last * MAX_NAME,
        "pattern": f"%{escaped}%",
        "count": wanted.limit + 1,
    }
    found = {name for it in tables for (name,) in reader.rows(_matching(it, wanted.only_paused), **params)}
    names = heapq.nsmallest(wanted.limit, found)
    if len(found) > wanted.limit:
        return Found(names, names[-1], is_cut_short=False)
    return Found(names, end, is_cut_short=end is not None)


@functools.cache
def _name_at(table: Table) -> Statement:
    names = select(table.c.name).where(table.c.scope == param("scope"), table.c.name > param("after"))
    return Statement(names.order_by(table.c.name).limit(1).offset(param("skipped")))


@functools.cache
def _matching(table: Table, only_paused: bool) -> Statement:
    searched = [table.c[name] for name in ("name", "workflow") if name in table.c]
    names = select(table.c.name).where(
        table.c.scope == param("scope"),
        table.c.name > param("after"),
        table.c.name <= param("end"),
        or_(*(text_parts.matches_pattern(column) for column in searched)),
        *([table.c.paused] if only_paused else []),
    )
    return Statement(names.order_by(table.c.name).limit(param("count")), packed=True)
