"""Reads the type and the start of the message of many instances' errors, without their tracebacks."""

import json
import re

from sqlalchemy import func, select

from quiesce.model import error_groups
from quiesce.storage.backends.statements import Statement, among
from quiesce.storage.schema.tables import instances
from quiesce.storage.transaction.reader import Reader

_i = instances.c
# The JSON is cut and read here: PostgreSQL refuses to parse one with a NUL. An escaped character takes up to 12 bytes.
_HEADS = Statement(
    select(_i.key, func.substr(_i.error, 1, 12 * error_groups.READ).label("head")).where(
        among(_i.key, "keys"), _i.error.is_not(None)
    ),
    packed=True,
)
_TEXT = r'((?:[^"\\]++|\\u[0-9a-f]{4}|\\[^u])*+)'
_HEAD = re.compile(rf'\{{"type":"{_TEXT}(?:","message":"{_TEXT})?')


def read(reader: Reader, keys: list[str]) -> dict[str, str]:
    """By key, the start of `Type: message` for each of the instances that has an error."""
    heads = ((key, _HEAD.match(head)) for key, head in reader.rows(_HEADS, keys=keys))
    return {key: json.loads(f'"{it[1]}: {it[2] or ""}"')[: error_groups.READ] for key, it in heads if it}
