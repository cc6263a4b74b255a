"""The items that a cycle's steps have emitted and that are not stored yet, and the limits on them."""

from collections import deque
from collections.abc import Iterable

from quiesce.model.errors import LimitExceeded
from quiesce.storage.records.streams import Chunk, PendingItems, Revision, Usage

MAX_STREAMS = 10_000
MAX_ITEMS = 1_000_000
MAX_SIZE = 256 << 20
MAX_UNWRITTEN = 64 << 20
_CHUNK_SIZE = 16 << 10


class StreamBuffer:
    """Belongs to a cycle's `Variables`, whose lock guards it."""

    def __init__(self, usage: dict[str, Usage], emitters: set[str]) -> None:
        self.emitters = emitters
        """The steps that may have items to retract."""
        self.pending: PendingItems | None = None
        self.last_written: Revision | None = None
        """The newest write that the database has acknowledged."""
        self._usage = usage
        self._in_flight: deque[PendingItems] = deque()
        self._in_flight_size = 0

    def add(self, stream: str, step: str, line: str, is_first: bool, to_transaction: PendingItems | None) -> None:
        """Buffer an item. A transaction keeps its own until it commits. Raises LimitExceeded, and changes nothing."""
        size = len(line)
        usage = self._usage_with_room(stream, size)
        if to_transaction is None:
            self._check_unwritten(size)
            items = self.pending = self.pending or self.new_items()
        else:
            _check_transaction(to_transaction, size)
            items = to_transaction
        items.size += size
        chunks = items.chunks
        last = chunks[-1] if chunks else None
        if last is None or is_first or last.stream != stream or last.step != step or last.size + size > _CHUNK_SIZE:
            last = Chunk(stream, step, is_first)
            chunks.append(last)
            self._usage[stream] = usage
            self.emitters.add(step)
        last.lines.append(line)
        last.size += size
        usage.item_count += 1
        usage.size += size

    def new_items(self) -> PendingItems:
        return PendingItems(on_commit=self.note_written)

    def note_written(self, revision: Revision) -> None:
        """On the writer's thread, which is also the only one that reads it."""
        self.last_written = revision

    def _usage_with_room(self, stream: str, size: int) -> Usage:
        usage = self._usage.get(stream)
        if usage is None:
            if len(self._usage) >= MAX_STREAMS:
                raise LimitExceeded(
                    f"the stream {stream!r} cannot be begun: the instance has reached the limit of "
                    f"{MAX_STREAMS:,} streams"
                )
            usage = Usage()
        if usage.item_count >= MAX_ITEMS:
            raise LimitExceeded(
                f"the stream {stream!r} has reached the limit of {MAX_ITEMS:,} items; go on under another name"
            )
        if usage.size + size > MAX_SIZE:
            raise LimitExceeded(
                f"the stream {stream!r} would pass the limit of {MAX_SIZE:,} bytes; go on under another name"
            )
        return usage

    def _check_unwritten(self, size: int) -> None:
        self._forget_stored()
        unwritten = self._in_flight_size + (self.pending.size if self.pending else 0)
        if unwritten and unwritten + size > MAX_UNWRITTEN:
            raise LimitExceeded(
                f"the instance's unwritten stream items would pass the limit of {MAX_UNWRITTEN:,} bytes; "
                "the database is away, or slower than the step that emits them"
            )

    def mark_queued(self) -> None:
        """The pending items have been given to the writer."""
        self._forget_stored()
        if self.pending is not None:
            self._in_flight.append(self.pending)
            self._in_flight_size += self.pending.size
        self.pending = None

    def _forget_stored(self) -> None:
        while self._in_flight and self._in_flight[0].is_stored:
            self._in_flight_size -= self._in_flight.popleft().size

    def release(self, freed: Iterable[tuple[str, Usage]]) -> None:
        """Stop counting items that were retracted or rolled back."""
        for stream, taken in freed:
            usage = self._usage.setdefault(stream, Usage())
            usage.item_count -= taken.item_count
            usage.size -= taken.size


def _check_transaction(items: PendingItems, size: int) -> None:
    if items.size and items.size + size > MAX_UNWRITTEN:
        raise LimitExceeded(
            f"the transaction's unwritten stream items would pass the limit of {MAX_UNWRITTEN:,} bytes; "
            "they are held until it commits, so emit them from a step"
        )
