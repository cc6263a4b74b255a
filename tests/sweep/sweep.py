"""Strikes a workload at each of its commits in turn, with a new run for each."""

import collections
import itertools
import random
from typing import NamedTuple

from tests.sweep.points import ANY, SIDES, START, Point
from tests.sweep.run import Run

_FURTHER_CRASHES = (0, 1, 2, 3, 4, 5)
_COMMITS_OF_RECOVERY = 7


class Failure(NamedTuple):
    workload: str
    seed: int
    points: list[Point]
    breaches: list[tuple[str, str]]
    ledger: str
    stride: int = 1


class Sweep:
    def __init__(self, server, folder):
        self.runs = 0
        self.blows = collections.Counter()
        """How many points each kind of blow has struck. "again" is a crash of a node that recovers from another."""
        self.places = collections.Counter()
        self._server = server
        self._folder = folder

    def failures(self, workload, seed, blow, stride=1):
        """Sweep a workload, and yield each run that fails. With a `stride`, only one commit in so many is struck."""
        to_sweep = [START]
        for series in to_sweep:
            for points in _runs(random.Random(f"{seed}/{workload.name}/{blow}/{series}"), blow, series, stride):
                ledger, failure = self.run(workload, seed, points)
                to_sweep += [place for it in ledger.noted("done") for place in it.places if place not in to_sweep]
                if failure is not None:
                    yield failure._replace(stride=stride)
                if not ledger.noted("struck"):
                    break  # The series has fewer commits than that.

    def run(self, workload, seed, points):
        """The run's ledger, and the failure if there is one."""
        has_file = workload.has_processes or any(point.blow == "kill" for point in points)
        run = Run(self._server, workload, seed, points, self._folder if has_file else None)
        breaches = run.perform()
        struck = run.ledger.noted("struck")
        self.runs += 1
        self.blows.update("again" if n else it.point[0] for n, it in enumerate(struck))
        self.places.update(it.place for it in struck)
        return run.ledger, Failure(workload.name, seed, points, breaches, str(run.ledger)) if breaches else None


def _runs(chance, blow, series, stride):
    """The points of each run, without end."""
    for number in itertools.count(chance.randint(1, stride), stride):
        # The two sides of a freeze differ little: the commit is made, or is made again on waking.
        for side in [chance.choice(SIDES)] if blow == "freeze" else SIDES:
            yield [Point(blow, side, series, number), *(further_crashes(chance) if blow == "crash" else ())]


def further_crashes(chance):
    """Crashes of the nodes that follow, among the commits by which they join, reclaim and replay."""
    count = chance.choice(_FURTHER_CRASHES)
    return [Point("crash", chance.choice(SIDES), ANY, chance.randint(1, _COMMITS_OF_RECOVERY)) for _ in range(count)]
