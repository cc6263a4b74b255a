"""The geometry of the throughput chart, in percent of its width and height."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

from quiesce.admin.dashboard.runtime.stops import Stop
from quiesce.model.durations import micros, to_datetime, to_micros
from quiesce.storage.reports.activity import Bucket

BARS = 60


class Window(NamedTuple):
    label: str
    bar_seconds: int
    bars_per_tick: int
    time_format: str

    @property
    def bar_width(self) -> int:
        return micros(self.bar_seconds)


WINDOWS = {
    "15m": Window("15 minutes", 15, 12, "%H:%M"),
    "1h": Window("hour", 60, 10, "%H:%M"),
    "1d": Window("day", 1_440, 10, "%H:%M"),
    "5d": Window("5 days", 7_200, 12, "%d %b"),
}


def window_named(name: str) -> str:
    """The name if it is a window's, or else that of the shortest."""
    return name if name in WINDOWS else next(iter(WINDOWS))


class Bar(NamedTuple):
    x: float
    height: float
    faulted_height: float
    bucket: Bucket


@dataclass(frozen=True)
class Chart:
    bars: list[Bar]
    top: int
    ticks: list[tuple[float, str]]
    drains: list[tuple[float, Stop]]
    losses: list[tuple[float, Stop]]
    ended: int
    faulted: int
    is_estimate: bool


def draw(window: Window, buckets: list[Bucket], stops: list[Stop]) -> Chart:
    def x_of(instant: int) -> float:
        return round(100 * (instant - buckets[0].start) / (window.bar_width * len(buckets)), 2)

    marks = [(x, stop) for x, stop in ((x_of(to_micros(it.at)), it) for it in stops) if 0 <= x <= 100]
    top = _round_up(max(bucket.ended for bucket in buckets))
    ticked = (it.start for it in buckets[2:-2] if it.start % (window.bar_width * window.bars_per_tick) == 0)
    return Chart(
        bars=[Bar(x_of(it.start), 100 * it.ended / top, 100 * it.faulted / top, it) for it in buckets if it.ended],
        top=top,
        ticks=[(x_of(start), to_datetime(start).strftime(window.time_format)) for start in ticked],
        drains=[(x, stop) for x, stop in marks if stop.outcome],
        losses=[(x, stop) for x, stop in marks if stop.is_lost],
        ended=sum(bucket.ended for bucket in buckets),
        faulted=sum(bucket.faulted for bucket in buckets),
        is_estimate=any(bucket.is_estimate for bucket in buckets),
    )


def _round_up(highest: int) -> int:
    """Return a round maximum for the axis, whose half is a round number too."""
    tops = (step * int(10**power) for power in itertools.count() for step in (2, 4, 6, 8, 10))
    return next(top for top in tops if top >= highest)
