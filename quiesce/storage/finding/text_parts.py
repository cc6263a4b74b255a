"""The SQL that looks for a part of a text. It knows only the cases of the letters A to Z."""

import re
from typing import Any

from sqlalchemy import ColumnElement, func

from quiesce.storage.backends.statements import param


def matches_pattern(column: Any) -> ColumnElement[bool]:
    """Whether the column, in lower case, is like the parameter `pattern`."""
    return func.lower(column).like(param("pattern"), escape="!")


def escape(text: str) -> str:
    """The text for a pattern, in which none of its characters is a wildcard."""
    return re.sub("[!%_]", r"!\g<0>", text)
