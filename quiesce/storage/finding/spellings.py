"""Finds the ids, keys and labels that equal a text in any letter case, with indexes that tell the cases apart.

The text is spelled a few letters at a time, in every case, and a spelling is dropped once nothing begins with it.
"""

from collections.abc import Callable
from typing import Any

from sqlalchemy import ColumnElement, Select, TableValuedAlias, func, select, true

from quiesce.storage.backends.statements import Row, Statement, param, postgres_items, sqlite_items
from quiesce.storage.schema import tables
from quiesce.storage.schema.instance import key_of
from quiesce.storage.transaction.reader import Reader

_AT_ONCE = 16
_i, _k, _l = tables.instances.c, tables.keys.c, tables.labels.c

Items = Callable[[str], TableValuedAlias]


def _is_stored(column: Any, spelling: Any, *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    """Whether a value begins with the spelling. With an empty parameter `end`, whether one equals it."""
    in_range = column.between(spelling, spelling.concat(param("end")))
    first = select(column).where(*conditions, in_range).order_by(column).limit(1).correlate_except(column.table)
    return first.scalar_subquery().is_not(None)


def _of_ids(items: Items) -> Select[Any]:
    spelling = items("spellings").c.value
    return select(spelling).where(_is_stored(_i.key, spelling))


def _of_keys(items: Items) -> Select[Any]:
    spelling = items("spellings").c.value
    return select(spelling).where(_is_stored(_k.submission_key, spelling, _k.scope == param("scope")))


def _of_labels(items: Items) -> Select[Any]:
    spellings, names = items("spellings"), items("names").alias("n")
    pairs = select(spellings.c.value, names.c.value).select_from(spellings.join(names, true()))
    return pairs.where(_is_stored(_l.value, spellings.c.value, _l.name == names.c.value))


_IDS, _KEYS, _LABELS = (
    Statement(query(postgres_items), sqlite=query(sqlite_items)) for query in (_of_ids, _of_keys, _of_labels)
)
_names = select(func.min(_l.name).label("name")).cte("names", recursive=True)
_next_name = select(func.min(_l.name)).where(_l.name > _names.c.name).correlate(_names).scalar_subquery()
_names = _names.union_all(select(_next_name).where(_names.c.name.is_not(None)))
_LABEL_NAMES = Statement(select(_names.c.name).where(_names.c.name.is_not(None)), packed=True)


def of_ids(reader: Reader, text: str) -> list[str]:
    """The keys of the instances with this id."""
    return [key for (key,) in _stored(reader, _IDS, key_of(reader.scope, ""), text)]


def of_keys(reader: Reader, text: str) -> list[str]:
    return [key for (key,) in _stored(reader, _KEYS, "", text)]


def of_labels(reader: Reader, text: str) -> list[tuple[str, str]]:
    """The name and value of each label whose value is the text, or that the text gives as `name:value`."""
    names = [name for (name,) in reader.rows(_LABEL_NAMES)]
    found = _stored(reader, _LABELS, "", text, names=names)
    typed_name, colon, typed_value = text.partition(":")
    named = [name for name in names if name.casefold() == typed_name.strip().casefold()]
    if colon and named:
        found += _stored(reader, _LABELS, "", typed_value.strip(), names=named)
    return [(name, value) for value, name in found]


def _stored(reader: Reader, statement: Statement, start: str, text: str, **params: Any) -> list[Row]:
    charset = reader.database.charset
    spellings = [start]
    for character in text:
        if len(spellings) >= _AT_ONCE:
            begun = reader.rows(statement, spellings=spellings, end=charset.prefix_end, **params)
            spellings = list({row[0] for row in begun})
        cases = {character} | {it for it in (character.lower(), character.upper()) if charset.escape(it) == it}
        spellings = [spelling + case for spelling in spellings for case in cases]
    return reader.rows(statement, spellings=spellings, end="", **params) if spellings else []
