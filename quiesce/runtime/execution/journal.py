"""The records of one cycle's instance, and the rule that a name stands for one call."""

import sys
import threading
from collections.abc import Collection

from quiesce.model.durations import Micros
from quiesce.model.errors import LimitExceeded, UsageError
from quiesce.model.names import check_name
from quiesce.model.statuses import Kind, StepStatus
from quiesce.runtime.execution.large_results import LargeResults
from quiesce.storage.records.steps import Record

MAX_STEPS = 50_000
_UNCOUNTED = (Kind.CHILDREN, Kind.SPAWN, Kind.JOIN)
_WAITING = StepStatus.WAITING
_NAME_OF_CALL = {kind: f"the name of a {kind} call" for kind in Kind}
_SAMPLE = 256
_BYTES_OF_OBJECT = 300
_BYTES_OF_ITEM = 40


def estimate_memory(text: str) -> int:
    """The bytes of the value that is rebuilt from this JSON. Small objects take up to twenty times their text."""
    sample = "".join([text[start : start + _SAMPLE] for start in range(0, len(text), max(len(text) // 4, _SAMPLE))])
    overhead = _BYTES_OF_OBJECT * sample.count("{") + _BYTES_OF_ITEM * sample.count(",")
    return sys.getsizeof(text) + overhead * len(text) // max(len(sample), 1)


class OtherKindRecorded(UsageError):
    """A call has the name under which earlier code recorded another kind of call."""


class Journal:
    """The records that a cycle has loaded or written, and the names that its calls have used."""

    def __init__(self, records: dict[str, Record]) -> None:
        self.records = records
        self.last_written: tuple[str, Micros] | None = None
        """The name and `recorded_at` of the newest record that the database has acknowledged."""
        self.last_replied_to: str | None = None
        """The name of the wait whose reply the database has acknowledged last."""
        self.last_progress: Micros = 0
        """The `recorded_at` of the newest record that is more than an open wait."""
        self.has_made_new_call = False
        """Whether this cycle has come to a call that had no record."""
        self.last_place = 0
        self.size = 0
        """The characters in the values that the workflow has been given, or will be."""
        self.memory = 0
        """An estimate of the bytes of those values."""
        self.open_waits = 0
        """How many waits for signals or children earlier cycles left."""
        self.unloaded: Collection[str] = ()
        """The names of the steps whose results were too large to come with their records."""
        self.large_results: LargeResults | None = None
        self._placing = threading.Lock()
        self._steps = 0
        for record in records.values():
            self.note_written(record)
            self.last_place = max(self.last_place, record.recorded_at)
            self._steps += record.kind not in _UNCOUNTED
            self.open_waits += record.status == StepStatus.WAITING and record.kind != Kind.SLEEP
        if records:
            self.unloaded = {
                it.name for it in records.values() if it.value is None and it.status == StepStatus.SUCCEEDED
            }
        self._newest_at_start: tuple[str, Micros] | None = self.last_written
        self._used: dict[str, None] = {}
        """Not a set, which the garbage collector would count and follow."""

    @property
    def is_unused(self) -> bool:
        """Whether this cycle has made no named call yet."""
        return not self._used

    @property
    def calls(self) -> int:
        """How many named calls the workflow has made, all of which a replay would make again."""
        return len(self._used)

    def begin_cycle(self) -> None:
        """For a kept workflow: all that is recorded is now from earlier cycles."""
        self._newest_at_start = self.last_written
        self.has_made_new_call = False

    def open(self, name: str, kind: Kind) -> Record | None:
        """Take `name` for a call of this kind, and give its record if it has one."""
        check_name(_NAME_OF_CALL[kind], name)
        record = self.records.get(name)
        if name in self._used:
            raise UsageError(f'the name {name!r} is used twice; give each call its own, such as f"{name}-{{n}}"')
        if record is not None and record.kind != kind:
            raise OtherKindRecorded(
                f"the name {name!r} was recorded for a {record.kind} call and is now used for a {kind} call; "
                f'give each call its own, such as f"{name}-{{n}}"'
            )
        if record is None:
            self.has_made_new_call = True
        if record is None and kind not in _UNCOUNTED:
            if self._steps >= MAX_STEPS:
                raise LimitExceeded(
                    f"the instance has reached the limit of {MAX_STEPS:,} recorded steps; "
                    "call ctx.restart(input) to go on with none"
                )
            self._steps += 1
        self._used[name] = None
        return record

    def place(self, record: Record, now: Micros) -> None:
        """Put a record that is about to be written after all others, wherever the clock stands. Thread-safe."""
        with self._placing:
            record.place = self.last_place = max(now, self.last_place + 1)

    def note_written(self, record: Record) -> None:
        if self.last_written is None or record.recorded_at > self.last_written[1]:
            self.last_written = record.name, record.recorded_at
        if record.status != _WAITING:
            self.last_progress = max(self.last_progress, record.recorded_at)
            self.count_value(record.value)

    def count_value(self, text: str | None) -> None:
        if text is not None:
            self.size += len(text)
            self.memory += estimate_memory(text) if len(text) > _SAMPLE else len(text)

    @property
    def newest_at_start(self) -> str | None:
        """The name of the newest record that earlier cycles left."""
        return None if self._newest_at_start is None else self._newest_at_start[0]

    def is_from_earlier_cycle(self, record: Record) -> bool:
        return self._newest_at_start is not None and 0 < record.recorded_at <= self._newest_at_start[1]

    @property
    def has_recorded(self) -> bool:
        """Whether this cycle has written a record."""
        return self.last_written != self._newest_at_start

    def has_reached(self, name: str) -> bool:
        return name in self._used

    @property
    def has_unreached_success(self) -> bool:
        """Whether this cycle has not come as far as an earlier one."""
        return any(it.status == StepStatus.SUCCEEDED and it.name not in self._used for it in self.records.values())

    def keep(self, record: Record) -> Record:
        """Put a record in the place of the earlier one with its name."""
        self.records[record.name] = record
        return record
