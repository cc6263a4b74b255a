"""The writes that wait for the writer."""

import itertools
import queue
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from quiesce.model.process.threads import Answer
from quiesce.storage.instances.plain_finishes import PlainFinish
from quiesce.storage.records.steps import Record
from quiesce.storage.schema.instance import Fence

_MAX_WRITES = 1_000


@dataclass(slots=True)
class Write:
    """A queued call of `operation(batch, *args)`.

    The operation may run more than once, and may raise QuiesceError or Fenced only before it changes anything.
    """

    operation: Callable[..., Any]
    args: tuple[Any, ...]
    answer: Answer
    locks: Sequence[str] = ()
    exclusive: bool = False
    """Run with every other write of the scope excluded, on every node."""
    wait_out_outage: bool = False
    """Wait out an outage instead of failing."""
    is_submission: bool = False
    """It may make work claimable, so its batch looks at the queues in its first round trip."""
    step_success: tuple[Fence, Record] | None = None
    """Set when the write does nothing but store this record, so that it may take the fast path."""
    finish: PlainFinish | None = None
    """The same for the end of a workflow."""
    queued_at: float = field(default_factory=time.monotonic)


def _is_shared(write: Write) -> bool:
    return not write.exclusive


class WriteQueue:
    """Any thread may put writes in, and the writer takes them out a batch at a time."""

    def __init__(self) -> None:
        self.closed = False
        self._writes: list[Write] = []
        self._lock = threading.Lock()
        self._wakeups: queue.SimpleQueue[None] = queue.SimpleQueue()
        """Costs a fraction of a `Condition`, which is written in Python."""
        self._is_writer_waiting = False
        self._is_batch_requested = False

    def __len__(self) -> int:
        return len(self._writes)

    def put(self, write: Write) -> bool:
        """Queue a write. Returns False, and queues nothing, once the queue is closed."""
        with self._lock:
            if self.closed:
                return False
            self._writes.append(write)
            if self._is_writer_waiting:
                self._wake_writer()
            return True

    def _wake_writer(self) -> None:
        if self._is_writer_waiting:
            self._is_writer_waiting = False
            self._wakeups.put(None)

    def request_batch(self) -> None:
        """Have a batch run even if no write waits, for the sake of its claim."""
        with self._lock:
            self._is_batch_requested = True
            self._wake_writer()

    def close(self) -> None:
        with self._lock:
            self.closed = True
            self._wake_writer()

    def take(self) -> tuple[list[Write], bool] | None:
        """Wait for the next batch's writes, and say whether a batch was requested. None once closed and empty."""
        while True:
            with self._lock:
                if self._writes or self._is_batch_requested:
                    is_requested, self._is_batch_requested = self._is_batch_requested, False
                    if self._writes and self._writes[0].exclusive:
                        return [self._writes.pop(0)], is_requested  # It gets a batch of its own.
                    return self._take_while(_is_shared, _MAX_WRITES), is_requested
                if self.closed:
                    return None
                self._is_writer_waiting = True
            self._wakeups.get()

    def take_more(self, taken: list[Write], can_join: Callable[[Write], object] = _is_shared) -> list[Write]:
        """Take the next writes for as long as they can join the batch of those `taken`, without waiting."""
        if not self._writes:
            return []
        with self._lock:
            return self._take_while(can_join, _MAX_WRITES - len(taken))

    def _take_while(self, can_join: Callable[[Write], object], most: int) -> list[Write]:
        writes = list(itertools.takewhile(can_join, self._writes[:most]))
        del self._writes[: len(writes)]
        return writes

    def remove_expired(self, taken: list[Write], queued_before: float) -> list[Write]:
        """Remove the writes that may wait no longer, from the queue and from those already `taken` out of it."""
        removed: list[Write] = []
        with self._lock:
            for waiting in (taken, self._writes):
                kept: list[Write] = []
                for write in waiting:
                    if write.wait_out_outage or write.queued_at > queued_before:
                        kept.append(write)
                    else:
                        removed.append(write)
                waiting.clear()
                waiting.extend(kept)
        return removed
