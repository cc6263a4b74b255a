"""JSON that somebody has typed into a form."""

import json
import re
from typing import Any

from quiesce.model.codec import plain
from quiesce.model.codec.advice import advice_for
from quiesce.model.errors import InvalidValue, LimitExceeded

_SHOWN = 20
_TEXT_OR_CONSTANT = re.compile(r'"(?:[^"\\]|\\.)*+"|(NaN|-?Infinity)')


def parse(what: str, text: str) -> Any:
    """Return the value, or None for a blank field. Raise InvalidValue with the place and cause of a mistake."""
    text = text.replace("\r\n", "\n").rstrip()
    try:
        return plain.parse(text) if text else None
    except LimitExceeded:
        raise
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        problem = f"{_place(text, error.pos)}: {cause[0].lower()}{cause[1:]}{advice_for(text)}"
    except ValueError as error:
        constant = next((found for found in _TEXT_OR_CONSTANT.finditer(text) if found[1]), None)
        problem = f"{_place(text, constant.start()) if constant else ''}: {error}"
    raise InvalidValue(f"{what} is not valid JSON{problem}")


def _place(text: str, position: int) -> str:
    line, column = text.count("\n", 0, position) + 1, position - text.rfind("\n", 0, position)
    rest = text[position : position + _SHOWN].partition("\n")[0]
    return f" at line {line}, column {column}, " + (f"before {rest!r}" if rest else "where it ends")
