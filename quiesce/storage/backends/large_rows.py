"""Splits the rows of a bulk write by size, since each driver makes several copies of a statement's values."""

import functools
import operator
from collections.abc import Sequence

from quiesce.storage.backends.statements import Row

PART_SIZE = 1 << 20
_PAYLOAD_COLUMNS = frozenset({"input", "result", "error", "progress", "value", "payload", "reply", "lines"})


def in_parts(columns: tuple[str, ...], rows: Sequence[Row]) -> list[Sequence[Row]]:
    """The rows in order, in parts that each have one row, or at most `PART_SIZE` characters of users' values."""
    if len(rows) == 1:
        return [rows]
    places = _payload_places(columns)
    total = 0
    for place in places:
        total += sum(map(len, filter(None, map(operator.itemgetter(place), rows))))
    if total <= PART_SIZE:
        return [rows] if rows else []
    parts: list[Sequence[Row]] = []
    start = total = 0
    for number, row in enumerate(rows):
        size = sum(len(row[place] or "") for place in places)
        if total + size > PART_SIZE and number > start:
            parts.append(rows[start:number])
            start, total = number, 0
        total += size
    return [*parts, rows[start:]]


@functools.cache
def _payload_places(columns: tuple[str, ...]) -> list[int]:
    return [place for place, name in enumerate(columns) if name in _PAYLOAD_COLUMNS]
