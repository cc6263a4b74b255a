"""Schedules, as `on=` and `host.schedule` take them, and the arithmetic of their occurrences."""

import functools
import itertools
import re
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from typing import Any, Literal

from cronsim import CronSim, CronSimError

from quiesce.model.cron import read_expression, read_offset, read_zone
from quiesce.model.durations import Duration, Micros, micros, positive_seconds, to_datetime, to_micros
from quiesce.model.errors import UsageError
from quiesce.model.names import check_choice, check_count, check_id

Delivery = Literal["occurrence", "permanent"]
Misfire = Literal["skip", "latest", "all"]

MAX_CATCH_UP = 1_000
MAX_BACKFILL = 10_000
_SECOND = 1_000_000
_MINUTE = 60 * _SECOND
SKIPPED_AFTER = _MINUTE
"""How late an occurrence may be under `misfire="skip"`."""


@dataclass(frozen=True)
class Firing:
    """One occurrence of a schedule that has been admitted to run. A workflow reads it as `ctx.firing`."""

    id: str
    """Identifies the firing. It stays the same through drains and crashes."""
    schedule: str
    """The schedule's name."""
    scheduled_at: datetime
    """When it was due, which may be well before it runs."""
    manual: bool
    """Whether an operator triggered it."""


@dataclass(frozen=True, kw_only=True)
class Schedule(ABC):
    """The options that `Every` and `Cron` share. Their docstrings describe them."""

    name: str | None = None
    input: Any = None
    delivery: Delivery = "occurrence"
    misfire: Misfire = "skip"
    max_outstanding: int | None = None
    keep_steps: bool = False
    job: str | None = None

    def __post_init__(self) -> None:
        if self.name is not None:
            check_id("a schedule's name", self.name)
        check_choice("delivery", self.delivery, ("occurrence", "permanent"))
        check_choice("misfire", self.misfire, ("skip", "latest", "all"))
        if self.max_outstanding is not None:
            check_count("max_outstanding", self.max_outstanding)
        if self.keep_steps and self.delivery != "permanent":
            raise UsageError('keep_steps needs delivery="permanent": each occurrence starts with no steps')
        if self.job is not None:
            check_id("job", self.job)
            if self.delivery != "permanent":
                raise UsageError('job needs delivery="permanent": each occurrence has an instance of its own')

    @abstractmethod
    def _after(self, instant: Micros) -> Iterator[Micros]:
        """Yield the occurrences later than `instant`, in order."""

    @abstractmethod
    def __str__(self) -> str:
        """The timing alone, as it is stored and shown."""


@dataclass(frozen=True)
class Every(Schedule):
    """A schedule that fires at a fixed interval, once however many nodes run.

    It fires at each multiple of `interval` since 1970 in UTC, so `Every("1h")` fires on the hour.

    Args:
        interval: The time between occurrences. It is 10 ms or more.
        name: The schedule's name, by default the workflow's. Needed when a workflow has several schedules.
        input: The workflow's input.
        delivery: `"occurrence"` starts a fresh instance each time. `"permanent"` runs one instance again and again,
            which never overlaps itself and keeps its variables.
        misfire: What to do about occurrences missed in a pause or an outage: `"skip"` them, fire the `"latest"`, or
            fire `"all"` (up to 1,000). The default is `"skip"`.
        max_outstanding: How many firings may be unfinished at once. `1` prevents overlap.
        keep_steps: Whether a permanent instance keeps its steps from one firing to the next, until `ctx.reset()`.
        job: Permanent schedules of one workflow that give the same name share one instance, and take turns on it.

    Example:
        @workflow(on=[Every("5m", max_outstanding=1)])
        async def poll(ctx: Context) -> None: ...
    """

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
    """A schedule that fires on a cron expression, once however many nodes run.

    Args:
        expression: Five fields, six with the seconds first, or an alias such as `@daily`.
        tz: The time zone to read it in, such as `"Europe/Berlin"`.
        name: The schedule's name, by default the workflow's. Needed when a workflow has several schedules.
        input: The workflow's input.
        delivery: `"occurrence"` starts a fresh instance each time. `"permanent"` runs one instance again and again,
            which never overlaps itself and keeps its variables.
        misfire: What to do about occurrences missed in a pause or an outage: `"skip"` them, fire the `"latest"`, or
            fire `"all"` (up to 1,000). The default is `"latest"`.
        max_outstanding: How many firings may be unfinished at once. `1` prevents overlap.
        keep_steps: Whether a permanent instance keeps its steps from one firing to the next, until `ctx.reset()`.
        job: Permanent schedules of one workflow that give the same name share one instance, and take turns on it.

    Raises:
        UsageError: The expression is not valid or never fires, or the zone is unknown.

    Example:
        @workflow(on=[Cron("30 2 * * mon-fri", tz="Europe/Berlin")])
        async def report(ctx: Context) -> None: ...
    """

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

    @functools.cached_property
    def _seconds(self) -> list[int]:
        return sorted(CronSim(f"{self._fields[0]} * * * * *", datetime.now(UTC)).seconds)

    def _after(self, instant: Micros) -> Iterator[Micros]:
        # cronsim follows clock changes only for five fields, so it finds the minute and the seconds are added here.
        start = to_datetime(instant - instant % _MINUTE - _SECOND).astimezone(read_zone(self.tz))
        for minute in map(to_micros, CronSim(" ".join(self._fields[1:]), start)):
            # Started inside a repeated hour, cronsim can return the past.
            for offset in self._seconds:
                occurrence = minute + offset * _SECOND
                if occurrence > instant:
                    instant = occurrence
                    yield occurrence

    def __str__(self) -> str:
        return f"{' '.join(self.expression.split())} {self.tz}"


@dataclass(frozen=True)
class Due:
    """The occurrences of a schedule that have come due."""

    occurrences: list[Micros]
    """Those to fire, oldest first."""
    skipped: tuple[Micros, Micros] | None
    """The first and the last of those before them that the misfire policy skips."""


def next_occurrence(schedule: Schedule, after: Micros) -> Micros:
    return next(schedule._after(after))


@functools.lru_cache(maxsize=4_096)
def read_timing(timing: str, misfire: Misfire = "skip") -> Schedule:
    """The reverse of `str`, so that a schedule's row is enough to find its occurrences."""
    interval = re.fullmatch(r"every (.+)s", timing)
    if interval:
        return Every(float(interval[1]), misfire=misfire)
    expression, _, zone = timing.rpartition(" ")
    return Cron(expression, read_offset(zone) or zone, misfire=misfire)


@functools.lru_cache(maxsize=4_096)
def next_of(timing: str, after: Micros) -> Micros:
    """`next_occurrence` for a stored timing. Schedules that are due together mostly ask the same."""
    return next_occurrence(read_timing(timing), after)


def is_occurrence(timing: str, instant: Micros) -> bool:
    return next_of(timing, instant - 1) == instant


def between(timing: str, since: Micros, until: Micros, limit: int) -> list[Micros]:
    """The first `limit` occurrences from `since` to `until`, with both ends included."""
    found = itertools.takewhile(lambda instant: instant <= until, read_timing(timing)._after(since - 1))
    return list(itertools.islice(found, limit))


def due(schedule: Schedule, cursor: Micros, now: Micros) -> Due:
    """Apply the misfire policy to the occurrences after `cursor` and up to `now`."""
    wanted = MAX_CATCH_UP if schedule.misfire == "all" else 1
    latest = _latest(schedule, cursor, now, wanted + 1)
    if latest and schedule.misfire == "skip" and now - latest[-1] > SKIPPED_AFTER:
        return Due([], (next_occurrence(schedule, cursor), latest[-1]))
    if len(latest) > wanted:
        return Due(latest[1:], (next_occurrence(schedule, cursor), latest[0]))
    return Due(latest, None)


def _latest(schedule: Schedule, cursor: Micros, now: Micros, count: int) -> list[Micros]:
    """Return the last `count` occurrences. It looks back in growing windows, since the cursor may be years old."""
    window = _SECOND
    while True:
        start = max(cursor, now - window)
        found = deque(itertools.takewhile(lambda instant: instant <= now, schedule._after(start)), maxlen=count)
        if len(found) == count or start == cursor:
            return list(found)
        window *= 4
