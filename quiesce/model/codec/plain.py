"""JSON text, and the plain values that it can hold without loss."""

import base64
import inspect
import itertools
import json
import math
import re
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from enum import Enum
from typing import Any

from pydantic import Secret, SecretBytes, SecretStr
from pydantic_core import to_jsonable_python

from quiesce.model.codec.scalars import is_numpy_number, python_number
from quiesce.model.errors import InvalidValue, LimitExceeded

MAX_DEPTH = 100
BYTES_TAG = "$base64"
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_STRINGS = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_NOT_BRACKETS = re.compile(r"[^\[\]{}]+")

dumps: Callable[[Any], str] = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
"""ASCII-escaped text, which both databases keep as it is, NUL included."""


class NotPlain(InvalidValue):
    """A value that JSON alone could not rebuild."""


class TooLarge(Exception):
    """A value's text is sure to pass the limit."""

    def __init__(self, size: int) -> None:
        self.size = size
        """The bytes counted so far."""


def loads(text: str | None) -> Any:
    """Read stored JSON. A NULL column gives None."""
    return None if text is None else json.loads(text)


def parse(text: str, depth: int = MAX_DEPTH) -> Any:
    """Read JSON from outside, nested up to `depth`. Raises ValueError when it is malformed."""
    if text.count("[") + text.count("{") > depth:
        # Checked on the text, because the parser would exhaust the stack before it could say so.
        level = 0
        for bracket in _NOT_BRACKETS.sub("", _STRINGS.sub("", text)):
            level += 1 if bracket in "[{" else -1
            if level > depth:
                raise too_deep()
    try:
        return json.loads(text, parse_constant=_refuse_constant)
    except ValueError as error:
        if "int_max_str_digits" in str(error):
            raise ValueError(
                f"a number has more than {sys.get_int_max_str_digits():,} digits; send it as text"
            ) from None
        raise


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


def flatten(value: Any, *, rich: bool, limit: int) -> Any:
    """Reduce `value` to plain JSON. Without `rich`, it has to be plain already.

    Raises TooLarge as soon as its text is sure to pass `limit`, so a huge or endless value is never copied.
    """
    return _Flattener(rich, limit).flatten(value, 0)


class _Flattener:
    """Flattens one value, and counts a lower bound of its text's size on the way."""

    def __init__(self, rich: bool, limit: int) -> None:
        self._rich = rich
        self._limit = limit
        self._size = 0

    def _count(self, size: int) -> None:
        self._size += size
        if self._size > self._limit:
            raise TooLarge(self._size)

    def flatten(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if value is None or kind is bool:
            return value
        if kind is int:
            if value.bit_length() > 64:
                self._count(value.bit_length() // 4)  # A digit holds fewer than four bits.
            return value
        if kind is str:
            self._count(len(value))
            return _checked_text(value)
        if kind is float:
            if not math.isfinite(value):
                raise InvalidValue(f"JSON cannot hold NaN or infinity, and this value has {value}; use None or text")
            return value
        if kind is list or kind is dict:
            return self._container(value, depth + 1)
        if inspect.isawaitable(value):
            raise InvalidValue(f"it holds a {kind.__name__} that was never awaited; an `await` is missing")
        if not self._rich:
            raise NotPlain(f"{kind.__name__} is not plain JSON")
        if isinstance(value, range | Iterator):
            return self._container(list(itertools.islice(value, self._limit + 1)), depth + 1)
        if isinstance(value, Mapping | list | tuple | set | frozenset | deque):
            return self._container(value, depth + 1)
        return self._leaf(value, depth)

    def _container(self, value: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise too_deep()
        self._count(2 * len(value))  # Each item has a character, and a comma or a bracket after it.
        if type(value) is list:
            return [self.flatten(item, depth) for item in value] if value else []
        if type(value) is dict or isinstance(value, Mapping):
            flat = {self._key(key): self.flatten(item, depth) for key, item in value.items()}
            if len(flat) != len(value):
                raise InvalidValue("two keys of a dict are the same as JSON text")
            return flat
        items = [self.flatten(item, depth) for item in value]
        # A set's order differs between processes, and equal inputs must compare equal as text.
        return sorted(items, key=dumps) if isinstance(value, set | frozenset) else items

    def _leaf(self, value: Any, depth: int) -> Any:
        if isinstance(value, bytes | bytearray):
            self._count(len(value))
            return {BYTES_TAG: base64.b64encode(value).decode()}
        if isinstance(value, Secret | SecretStr | SecretBytes):
            raise InvalidValue(f"a {type(value).__name__} would be stored in the clear; pass a reference to the secret")
        if is_numpy_number(value):
            return self.flatten(python_number(value), depth)
        return self.flatten(value.value if isinstance(value, Enum) else to_jsonable_python(value), depth)

    def _key(self, key: Any) -> str:
        if type(key) is not str:
            if not self._rich:
                raise NotPlain(f"a dict with {type(key).__name__} keys is not plain JSON")
            [key] = to_jsonable_python({python_number(key): None})
        self._count(len(key))
        return _checked_text(key)


def _checked_text(text: str) -> str:
    found = None if text.isascii() else _SURROGATE.search(text)
    if found:
        raise InvalidValue(f"its text has a lone surrogate, {found[0]!a}, which is not valid Unicode")
    return text


def too_deep() -> LimitExceeded:
    return LimitExceeded(f"the value is nested deeper than the limit of {MAX_DEPTH} levels of nesting")
