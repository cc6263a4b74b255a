"""The latest items of an instance's streams. Void items are deleted as they are retracted, so none is read."""

from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Integer, case, cast, func, select

from quiesce.storage.backends.statements import Row, Statement, param
from quiesce.storage.schema.tables import stream_chunks, streams
from quiesce.storage.transaction.reader import Reader

STREAMS = 10
CHARACTERS = 20_000
_CHUNKS = 1_000

_h, _c = streams.c, stream_chunks.c
_HEADS = Statement(
    select(_h.name, _h.item_count).where(_h.instance == param("key")).order_by(_h.name).limit(STREAMS + 1)
)
_in_stream = (_c.instance == param("key"), _c.stream == param("stream"))
_SIZES = Statement(
    select(_c.last_offset, _c.size + _c.item_count).where(*_in_stream).order_by(_c.last_offset.desc()).limit(_CHUNKS)
)
_excess = cast(func.length(_c.lines), Integer) - CHARACTERS
_end = case((_excess > 0, func.substr(_c.lines, _excess + 1)), else_=_c.lines)
_ENDS = Statement(
    select(_c.last_offset, _c.step, _c.item_count, (_excess > 0).label("is_cut"), _end.label("lines"))
    .where(*_in_stream, _c.last_offset >= param("first"), _c.last_offset <= param("last"))
    .order_by(_c.last_offset),
    packed=True,
)


class _Chunk(NamedTuple):
    last_offset: int
    step: str
    item_count: int
    is_cut: bool
    lines: str


@dataclass(frozen=True)
class Tail:
    """The end of one stream."""

    name: str
    item_count: int
    items: list[str]
    """As JSON, oldest first. There are none if the latest alone is longer than `CHARACTERS`."""
    retracted: list[str]
    """The steps that have had output retracted among these items."""


def read(reader: Reader, key: str) -> tuple[list[Tail], bool]:
    """The first `STREAMS` streams by name, and whether there are more. The instance must have `has_streams`."""
    heads = reader.rows(_HEADS, key=key)
    return [_tail(reader, key, name, item_count) for name, item_count in heads[:STREAMS]], len(heads) > STREAMS


def _tail(reader: Reader, key: str, name: str, item_count: int) -> Tail:
    offsets = _latest_that_fit(reader.rows(_SIZES, key=key, stream=name))
    rows = reader.rows(_ENDS, key=key, stream=name, first=offsets[-1], last=offsets[0]) if offsets else []
    chunks = sorted(_Chunk(*row) for row in rows)
    items: list[str] = []
    for chunk in chunks:
        if chunk.item_count:
            items += chunk.lines.split("\n")[1 if chunk.is_cut else 0 :]
    retracted = dict.fromkeys(chunk.step for chunk in chunks if not chunk.item_count)
    return Tail(name, item_count, items, list(retracted))


def _latest_that_fit(sizes: list[Row]) -> list[int]:
    """The offsets of the newest chunks, up to the one that fills `CHARACTERS`. Only that one can be cut."""
    offsets, total = [], 0
    for last_offset, size in sizes:
        offsets.append(last_offset)
        total += size
        if total >= CHARACTERS:
            break
    return offsets
