"""Finding the instances that match a filter, newest first.

With `q`, those whose id, key or label is that text come first. Indexes find them, however old they are. Those that only
contain it follow, and cost a look at each instance.
"""

import base64
import contextlib
import functools
import math
import re
import time
from typing import NamedTuple

from sqlalchemy import select

from quiesce.model import error_groups
from quiesce.model.durations import Micros
from quiesce.model.errors import UsageError
from quiesce.model.filters import InstanceFilter
from quiesce.model.names import check_id
from quiesce.storage.backends.statements import Statement, among
from quiesce.storage.finding import index_walks, spellings, stored_errors, text_parts
from quiesce.storage.finding.index_walks import NEWEST, Criteria, Place
from quiesce.storage.schema import tables
from quiesce.storage.schema.instance import id_of, key_of
from quiesce.storage.transaction.reader import Reader

BAD_CURSOR = "cursor: it is not a nextCursor that this list gave"
_PARTIAL = "~"
"""Begins a cursor that is past the exact matches of `q`."""
_i, _l = tables.instances.c, tables.labels.c
_KEYS = Statement(select(_i.key, _i.created_at, _i.submission_key).where(among(_i.key, "keys")), packed=True)
_LABELS = Statement(select(_l.instance, _l.created_at, _l.value).where(among(_l.instance, "keys")), packed=True)


class Found(NamedTuple):
    places: list[Place]
    next_cursor: str | None
    looked_back_to: Micros | None = None
    """If the time ran out, the time of creation at which `next_cursor` goes on."""
    is_past_exact: bool = False
    """Whether no exact match of `q` is left for later pages."""

    @property
    def keys(self) -> list[str]:
        return [place.key for place in self.places]


def find_keys(reader: Reader, wanted: InstanceFilter, limit: int, cursor: str | None) -> tuple[list[str], str | None]:
    """The keys of the matching instances, and the cursor of the next page."""
    found = find(reader, wanted, limit, cursor)
    return found.keys, found.next_cursor


def find(reader: Reader, wanted: InstanceFilter, limit: int, cursor: str | None, seconds: float = math.inf) -> Found:
    """A page of matches. After about `seconds` it stops looking, so the page may be short although more follow."""
    deadline = time.monotonic() + seconds
    stage, after = _decode_cursor(reader, cursor) if cursor else ("", NEWEST)
    search = _Search(reader, wanted)
    found: list[tuple[str, Place]] = []
    stopped_at = None
    if not stage or not wanted.q:
        places, stopped_at = search.walk_whole(limit + 1, after, deadline)
        found, stage, after = [("", place) for place in places], "", NEWEST
    if wanted.q and stopped_at is None and len(found) <= limit:
        places, stopped_at = search.walk_partial(limit + 1 - len(found), after, deadline)
        found, stage = found + [(_PARTIAL, place) for place in places], _PARTIAL
    page = [place for _, place in found[:limit]]
    if len(found) > limit:
        return Found(page, _encode_cursor(*found[limit - 1]), None, bool(stage))
    if stopped_at is None:
        return Found(page, None, None, bool(stage))
    return Found(page, _encode_cursor(stage, stopped_at), stopped_at.created_at, bool(stage))


def still_matching(reader: Reader, wanted: InstanceFilter, keys: list[str]) -> set[str]:
    """Those of the keys whose instances match now."""
    return _Search(reader, wanted).among(keys)


class _Search:
    def __init__(self, reader: Reader, wanted: InstanceFilter) -> None:
        self._reader = reader
        self._text = wanted.q or ""
        self._error = wanted.error
        self._criteria = index_walks.criteria_of(reader, wanted)

    @functools.cached_property
    def _whole(self) -> list[Criteria]:
        """One for each id, key and label that is the text. An instance may meet any of them."""
        reader, text, criteria = self._reader, self._text, self._criteria
        if not text:
            return [criteria]
        return [
            *(criteria.plus("whole_id", whole_id=key) for key in spellings.of_ids(reader, text)),
            *(criteria.plus("whole_key", whole_key=key) for key in spellings.of_keys(reader, text)),
            *(
                criteria.plus("whole_label", whole_label_name=name, whole_label_value=value)
                for name, value in spellings.of_labels(reader, text)
            ),
        ]

    @functools.cached_property
    def _partial(self) -> Criteria:
        """SQL knows only the cases of ASCII, so any other letter passes here, and `_containing` decides."""
        escaped = text_parts.escape(self._text)
        pattern = "".join(it.lower() if it.isascii() or it.lower() == it.upper() else "%" for it in escaped)
        return self._criteria.plus("part", pattern=re.sub("(?<!!)%+", "%", f"%{pattern}%"))

    def walk_whole(self, count: int, after: Place, deadline: float) -> index_walks.Walked:
        keep = self._with_error if self._error else None
        walks = [index_walks.walk(self._reader, it, count, after, deadline, keep) for it in self._whole]
        stopped_at = max((it.stopped_at for it in walks if it.stopped_at), default=None)
        places = {place for it in walks for place in it.places if stopped_at is None or place >= stopped_at}
        return index_walks.Walked(sorted(places, reverse=True)[:count], stopped_at)

    def walk_partial(self, count: int, after: Place, deadline: float) -> index_walks.Walked:
        def keep(keys: list[str]) -> set[str]:
            return self._with_error(list(self._containing(keys) - self._meeting(self._whole, keys)))

        return index_walks.walk(self._reader, self._partial, count, after, deadline, keep)

    def among(self, keys: list[str]) -> set[str]:
        partial = self._containing(list(self._meeting([self._partial], keys))) if self._text else set()
        return self._with_error(list(partial | self._meeting(self._whole, keys)))

    def _meeting(self, any_of: list[Criteria], keys: list[str]) -> set[str]:
        return {key for criteria in any_of for key in index_walks.meeting(self._reader, criteria, keys)}

    def _containing(self, keys: list[str]) -> set[str]:
        text = self._text.casefold()
        in_id = {key for key in keys if text in id_of(key).casefold()}
        others = [key for key in keys if key not in in_id]
        if not others:
            return in_id
        own, labels = self._reader.gather((_KEYS, {"keys": others}), (_LABELS, {"keys": others}))
        # A label may be left from an earlier instance with the id.
        existing = {(key, at) for key, at, _ in own}
        values = ((key, value or "") for key, at, value in (*own, *labels) if (key, at) in existing)
        return in_id | {key for key, value in values if text in value.casefold()}

    def _with_error(self, keys: list[str]) -> set[str]:
        if self._error is None:
            return set(keys)
        errors = stored_errors.read(self._reader, keys)
        return {key for key, it in errors.items() if error_groups.selects(self._error, it)}


def _encode_cursor(stage: str, place: Place) -> str:
    """The cursor after a place. It has the id too, since nodes can give two instances the same time."""
    return f"{stage}{place.created_at}.{base64.urlsafe_b64encode(id_of(place.key).encode()).decode().rstrip('=')}"


def _decode_cursor(reader: Reader, cursor: str) -> tuple[str, Place]:
    found = re.fullmatch(rf"({_PARTIAL}?)(\d{{1,18}})\.([\w-]*)", cursor, re.ASCII)
    if found:
        with contextlib.suppress(ValueError):
            id = found[3] and check_id("it", base64.urlsafe_b64decode(found[3] + "==").decode())
            return found[1], Place(int(found[2]), key_of(reader.scope, id))
    raise UsageError(BAD_CURSOR)
