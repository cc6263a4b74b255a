"""Runs to its end what a step's function only began: a generator, an async generator or an awaitable."""

import contextlib
import inspect
import json
from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator, Sequence
from dataclasses import dataclass
from types import CoroutineType
from typing import Any, get_origin

from quiesce.model.codec import annotations
from quiesce.model.codec.codec import codec_for
from quiesce.model.errors import LimitExceeded
from quiesce.runtime.execution.attempt import Step, current_attempt
from quiesce.runtime.execution.branches import CycleEnded

_FINISHED_TYPES = frozenset({type(None), bool, int, float, str, list, dict})
"""The commonest results. Testing for them first spares each step several slow checks against abstract classes."""


@dataclass(frozen=True, slots=True)
class Encoded:
    """A step's result that is already the JSON text to store."""

    text: str


class Items:
    """What a step has yielded. Each item is encoded as it comes, since the generator may go on to change it."""

    def __init__(self, step: Step, limit: int) -> None:
        self._step = step
        self._limit = limit
        self._attempt = current_attempt.get()
        self._codec = codec_for(annotations.item_type(step.result_type) or Any)
        self._what = f"an item of {step.result_label}"
        self._texts: list[str] = []
        self._size = len("[")

    def add(self, item: Any) -> None:
        if self._attempt is not None and self._attempt.abandoned:
            raise CycleEnded
        if self._step.codec is None:
            return
        if self._codec.typed:
            text = self._codec.round_trip(item, self._what, self._limit)[0]
        else:
            text = self._codec.encode(item, self._what, self._limit, infer=self._step.codec.typed)
        self._size += _size_in_utf8(text) + len(",")
        if self._size > self._limit:
            limit = f"the limit max_payload is {self._limit} bytes"
            raise LimitExceeded(f"{self._step.result_label} is at least {self._size:,} bytes; {limit}")
        self._texts.append(text)

    def encoded(self) -> Encoded:
        return Encoded(f"[{','.join(self._texts)}]")


def _size_in_utf8(text: str) -> int:
    if "\\u" not in text:
        return len(text)
    return len(json.dumps(json.loads(text), separators=(",", ":"), ensure_ascii=False).encode())


def exhaust(step: Step, value: Any, limit: int) -> Any:
    """Run a generator to its end on this thread, and encode its items in up to `limit` bytes.

    Any other value is returned as it is.
    """
    if type(value) in _FINISHED_TYPES:
        return value
    if not isinstance(value, Iterator) or inspect.isawaitable(value) or not _should_be_exhausted(step, value):
        return value
    items = Items(step, limit)
    with contextlib.closing(value) if isinstance(value, Generator) else contextlib.nullcontext():
        for item in value:
            items.add(item)
    return items.encoded()


async def finish(step: Step, value: Any, limit: int) -> Any:
    """`exhaust` on the event loop, for the async kinds too."""
    while type(value) is CoroutineType or (type(value) not in _FINISHED_TYPES and inspect.isawaitable(value)):
        value = await value
    if type(value) in _FINISHED_TYPES:
        return value
    if not isinstance(value, AsyncIterator) or not _should_be_exhausted(step, value):
        return exhaust(step, value, limit)
    items = Items(step, limit)
    async with contextlib.aclosing(value) if isinstance(value, AsyncGenerator) else contextlib.nullcontext():
        async for item in value:
            items.add(item)
    return items.encoded()


def is_finished(value: Any) -> bool:
    """True for most results, with which `finish` has nothing to do."""
    return type(value) in _FINISHED_TYPES


def needs_event_loop(step: Step, value: Any) -> bool:
    return inspect.isawaitable(value) or (isinstance(value, AsyncIterator) and _should_be_exhausted(step, value))


def _should_be_exhausted(step: Step, iterator: object) -> bool:
    """A cursor or a file is an iterator too, and is read only if the step's type asks for its items."""
    if isinstance(iterator, Generator | AsyncGenerator) or type(iterator).__module__ in ("builtins", "itertools"):
        return True
    declared = step.result_type
    return annotations.item_type(declared) is not None or (get_origin(declared) or declared) in (list, Sequence)
