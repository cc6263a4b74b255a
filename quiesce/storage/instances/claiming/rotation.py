"""The order of a claim's candidates when some wait under fair keys, whose positions compare only within a workflow."""

import itertools
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator

from quiesce.storage.admission import fair_queuing
from quiesce.storage.admission.fair_queuing import Clocks
from quiesce.storage.schema.instance import Instance
from quiesce.storage.transaction.batch import Batch

_MAX_CLOCKS = 1_000
_Stream = tuple[str, bool]
"""A workflow's placed instances, and whether they are those that were read past lines that have fallen behind."""
_UNPLACED: _Stream = ("", False)


def claim_order(instance: Instance) -> tuple[int, int, int]:
    """The order within one queue."""
    return -instance.priority, instance.position, instance.fair_arrival or 0


class Rotation:
    """One node's turns among each workflow's placed instances, and all other work as one."""

    def __init__(self) -> None:
        self._clocks: Clocks = {}
        self._starts = 0
        self._last_start: defaultdict[_Stream, int] = defaultdict(int)
        self._on_time: set[str] = set()
        """The instances that the current claim has read past lines that have fallen behind."""

    def find_on_time(
        self, batch: Batch, candidates: Iterable[Instance], queues: Collection[str], count: int
    ) -> list[Instance]:
        """If a candidate's line has fallen behind, lock the next of the other lines, which must not wait for it."""
        late = set()
        for instance in filter(fair_queuing.is_placed, candidates):
            lane = fair_queuing.lane_of(batch.scope, instance)
            if instance.position <= self._clocks.get(lane, 0) - fair_queuing.ROUND:
                late.add(lane)
        found = []
        for lane in sorted(late):
            found += fair_queuing.lock_on_time(batch, lane, self._clocks[lane], queues, count)
        self._on_time = {instance.key for instance in found}
        return found

    def order(self, candidates: Iterable[Instance]) -> list[Instance]:
        """Sort by priority, and within a priority by turns."""
        ordered = sorted(candidates, key=claim_order)
        if not any(map(fair_queuing.is_placed, ordered)):
            return ordered
        last_start = self._last_start.copy()
        by_priority = itertools.groupby(ordered, key=lambda instance: instance.priority)
        return [instance for _, same in by_priority for instance in self._interleave(same, last_start)]

    def _interleave(self, ordered: Iterable[Instance], last_start: defaultdict[_Stream, int]) -> Iterator[Instance]:
        streams: defaultdict[_Stream, deque[Instance]] = defaultdict(deque)
        for instance in ordered:
            streams[self._stream_of(instance)].append(instance)
        starts = max(last_start.values(), default=0)
        while streams:
            stream = _UNPLACED if _unplaced_goes_first(streams) else min(streams, key=last_start.__getitem__)
            starts += 1
            last_start[stream] = starts
            yield streams[stream].popleft()
            if not streams[stream]:
                del streams[stream]

    def note_start(self, batch: Batch, instance: Instance) -> None:
        """Count the start against the instance's stream, and free its place."""
        self._starts += 1
        self._last_start[self._stream_of(instance)] = self._starts
        if instance.fair_key is not None:
            if len(self._clocks) > _MAX_CLOCKS:
                self._clocks.clear()
            fair_queuing.take_turn(batch, instance, self._clocks)

    def _stream_of(self, instance: Instance) -> _Stream:
        return (instance.workflow, instance.key in self._on_time) if fair_queuing.is_placed(instance) else _UNPLACED


def _unplaced_goes_first(streams: dict[_Stream, deque[Instance]]) -> bool:
    """Whether the next instance without a place was cut short, or arrived before the next of every other stream."""
    if _UNPLACED not in streams:
        return False
    first = streams[_UNPLACED][0]
    arrivals = (stream[0].fair_arrival or 0 for name, stream in streams.items() if name != _UNPLACED)
    return fair_queuing.is_resuming(first) or all(first.position < arrival for arrival in arrivals)
