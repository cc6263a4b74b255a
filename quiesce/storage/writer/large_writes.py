"""Passes a burst of large inputs and signals to the writer a few at a time.

The cycles of the first ones can then end, and free their copies of the values, before those of the last make theirs.
The pace is that of the callers' event loop, since a writer that ran ahead of it would claim them all.
"""

import asyncio
import functools
from collections import deque
from collections.abc import Callable
from typing import Any

from quiesce.model.errors import DatabaseUnavailable
from quiesce.storage.writer.write_queue import Write

LARGE = 64 << 10
_MAX_UNANSWERED = 4 << 20


class LargeWrites:
    """The writes of one event loop's callers, in order, for as long as a large one among them is unanswered."""

    def __init__(self, put: Callable[[Write], None], on_empty: Callable[[], object]) -> None:
        self._put = put
        self._on_empty = on_empty
        self._waiting: deque[tuple[Write, asyncio.Future[Any], int]] = deque()
        self._unanswered = 0
        """The size of the large writes that the writer has been given."""

    def add(self, write: Write, answer: asyncio.Future[Any], size: int) -> None:
        self._waiting.append((write, answer, size))
        self._pass_on()

    def _pass_on(self, *, everything: bool = False) -> None:
        while self._waiting and (everything or self._unanswered < _MAX_UNANSWERED):
            write, answer, size = self._waiting.popleft()
            if size >= LARGE:
                self._unanswered += size
                answer.add_done_callback(functools.partial(self._answered, size))
            try:
                self._put(write)
            except DatabaseUnavailable as error:
                if not answer.done():
                    answer.set_exception(error)

    def _answered(self, size: int, answer: asyncio.Future[Any]) -> None:
        self._unanswered -= size
        # In an outage, each few would otherwise wait out a time limit of their own.
        self._pass_on(everything=not answer.cancelled() and isinstance(answer.exception(), DatabaseUnavailable))
        if not self._unanswered:
            self._on_empty()
