"""Where a run is struck, and the count of commits that finds the place."""

import collections
import threading
from typing import NamedTuple

SIDES = ("before", "after")
START, ANY = "start", "any"
"""Commits are numbered apart for each place that makes them, since threads that race would shift each other's numbers.

Two series are no place: the commits before the client's first call, and all commits but the heartbeat's.
"""


class Point(NamedTuple):
    blow: str
    """"crash" in this process, "kill" by a real SIGKILL, or "freeze"."""
    side: str
    series: str
    number: int
    """From 1. It counts from the start of the run, or from the run's previous point."""

    def __str__(self):
        return ":".join(map(str, self))


class Counter:
    """Counts the commits of a run's nodes, and says which of them is the next of `points`."""

    def __init__(self, points):
        self.total = 0
        self.has_started = False
        self.places = set()
        self._points = collections.deque(points)
        self._counts = collections.Counter()
        self._lock = threading.Lock()

    def count(self, place):
        with self._lock:
            self.total += 1
            self._counts[place if self.has_started else START] += 1
            self._counts[ANY] += place != "lease"
            self.places.add(place)
            if self._points and self._counts[self._points[0].series] == self._points[0].number:
                self._counts.clear()
                return self._points.popleft()
        return None
