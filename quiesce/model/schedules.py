"""Schedules that a workflow declares with `on=`, and the arithmetic of their occurrences."""

import functools
import itertools
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from typing import Any, Literal

from cronsim import CronSim, CronSimError

from quiesce.model.cron import read_expression, read_zone
from quiesce.model.durations import Duration, Micros, micros, positive_seconds, to_datetime, to_micros
from quiesce.model.errors import UsageError
from quiesce.model.names import check_choice, check_count, check_id

Delivery = Literal["occurrence", "permanent"]
Misfire = Literal["skip", "latest", "all"]

MAX_CATCH_UP = 1_000
_SECOND = 1_000_000
_MINUTE = 60 * _SECOND


@dataclass(frozen=True)
class Firing:
    """One admitted occurrence. It keeps its id through drains and crashes."""

    id: str
    schedule: str
    scheduled_at: datetime
    manual: bool


@dataclass(frozen=True, kw_only=True)
class Schedule(ABC):
    name: str | None = None
    input: Any = None
    delivery: Delivery = "occurrence"
    misfire: Misfire = "skip"
    max_outstanding: int | None = None
    keep_steps: bool = False

    def __post_init__(self) -> None:
        if self.name is not None:
            check_id("a schedule's name", self.name)
        check_choice("delivery", self.delivery, ("occurrence", "permanent"))
        check_choice("misfire", self.misfire, ("skip", "latest", "all"))
        if self.max_outstanding is not None:
            check_count("max_outstanding", self.max_outstanding)
        if self.keep_steps and self.delivery != "permanent":
            raise UsageError('keep_steps needs delivery="permanent": each occurrence starts with no steps')

    @abstractmethod
    def _after(self, instant: Micros) -> Iterator[Micros]:
        """The occurrences later than `instant`."""

    @abstractmethod
    def __str__(self) -> str:
        """The timing alone, as it is stored and shown."""


@dataclass(frozen=True)
class Every(Schedule):
    """Fires at each multiple of `interval` since 1970, so that all nodes agree on the occurrences."""

    interval: Duration

    def __post_init__(self) -> None:
        super().__post_init__()
        if self._length() < _SECOND // 100:
            raise UsageError(f"Every({self.interval!r}) is too short; the shortest interval is 10ms")

    def _length(self) -> int:
        return micros(positive_seconds("an interval", self.interval))

    def _after(self, instant: Micros) -> Iterator[Micros]:
        length = self._length()
        return itertools.count((instant // length + 1) * length, length)

    def __str__(self) -> str:
        return f"every {self._length() / _SECOND:.15g}s"


@dataclass(frozen=True)
class Cron(Schedule):
    """Fires on a cron expression of five fields, or six with seconds first, in the zone `tz`."""

    expression: str
    tz: str | tzinfo = "UTC"
    misfire: Misfire = field(default="latest", kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "tz", read_zone(self.tz))
        try:
            next(self._after(to_micros(datetime.now(UTC))))
        except (CronSimError, StopIteration):  # Each field is valid by itself, so no date has them all.
            raise UsageError(f"the cron expression {self.expression!r} never fires: no date matches it") from None

    @functools.cached_property
    def _fields(self) -> tuple[str, ...]:
        return read_expression(self.expression)

    def _after(self, instant: Micros) -> Iterator[Micros]:
        # cronsim follows clock changes only for five fields, so it finds the minute and the seconds are added here.
        fields = self._fields
        start = to_datetime(instant - instant % _MINUTE - _SECOND).astimezone(read_zone(self.tz))
        offsets = sorted(CronSim(" ".join(fields), start).seconds)
        for minute in map(to_micros, CronSim(" ".join(fields[1:]), start)):
            # Started inside a repeated hour, cronsim can return the past.
            for offset in offsets:
                if minute + offset * _SECOND > instant:
                    yield (instant := minute + offset * _SECOND)

    def __str__(self) -> str:
        return f"{' '.join(self.expression.split())} {self.tz}"


@dataclass(frozen=True)
class Due:
    """What a schedule owes: the occurrences to fire, oldest first, and the range that it skips before them."""

    occurrences: list[Micros]
    skipped: tuple[Micros, Micros] | None


def next_occurrence(schedule: Schedule, after: Micros) -> Micros:
    return next(schedule._after(after))


def due(schedule: Schedule, cursor: Micros, now: Micros) -> Due:
    """Apply the misfire policy to the occurrences after `cursor` and up to `now`."""
    wanted = MAX_CATCH_UP if schedule.misfire == "all" else 1
    latest = _latest(schedule, cursor, now, wanted + 1)
    if latest and schedule.misfire == "skip" and now - latest[-1] > _MINUTE:
        return Due([], (next_occurrence(schedule, cursor), latest[-1]))
    if len(latest) > wanted:
        return Due(latest[1:], (next_occurrence(schedule, cursor), latest[0]))
    return Due(latest, None)


def _latest(schedule: Schedule, cursor: Micros, now: Micros, count: int) -> list[Micros]:
    """The last `count` occurrences, found by looking further and further back: the cursor may be years old."""
    window = _SECOND
    while True:
        start = max(cursor, now - window)
        found = deque(itertools.takewhile(lambda instant: instant <= now, schedule._after(start)), maxlen=count)
        if len(found) == count or start == cursor:
            return list(found)
        window *= 4
