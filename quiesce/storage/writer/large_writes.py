"""Passes a burst of large inputs and signals to the writer a few at a time.

The cycles of the first ones can then end, and free their copies of the values, before those of the last make theirs.
The pace is that of the callers' event loop, since a writer that ran ahead of it would claim them all.
"""

import functools
import threading
from collections import deque
from collections.abc import Callable

from quiesce.model.errors import DatabaseUnavailable
from quiesce.model.process.threads import Answer
from quiesce.storage.writer.write_queue import Write

LARGE = 64 << 10
SIZE_AT_ONCE = 4 << 20
"""How much of a burst of large values is passed on before the writer has answered."""


class LargeWrites:
    """The writes of one event loop's callers, in order, for as long as a large one among them is unanswered."""

    def __init__(self, put: Callable[[Write], None], on_empty: Callable[[], object]) -> None:
        self._put = put
        self._on_empty = on_empty
        self._waiting: deque[tuple[Write, int]] = deque()
        self._unanswered = 0
        """The size of the large writes that the writer has been given."""
        self._lock = threading.Lock()

    def add(self, write: Write, size: int) -> None:
        self._waiting.append((write, size))
        self._pass_on()

    def flush(self) -> None:
        """From any thread: give the writer all that waits."""
        with self._lock:
            while self._waiting:
                write, _ = self._waiting.popleft()
                self._put(write)

    def _pass_on(self) -> None:
        with self._lock:
            while self._waiting and self._unanswered < SIZE_AT_ONCE:
                write, size = self._waiting.popleft()
                if size >= LARGE:
                    self._unanswered += size
                    write.answer.add_done_callback(functools.partial(self._answered, size))
                self._put(write)

    def _answered(self, size: int, answer: Answer) -> None:
        self._unanswered -= size
        # After a cancel the event loop may be about to end. In an outage, each few would wait out a time limit anew.
        if answer.cancelled() or isinstance(answer.exception(), DatabaseUnavailable):
            self.flush()
        self._pass_on()
        if not self._unanswered:
            self._on_empty()
