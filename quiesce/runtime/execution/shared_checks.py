"""Checks the waits of many branches with one write, so that a signal costs work only for the branch that takes it."""

import asyncio
import functools
from collections import Counter
from collections.abc import Callable

from quiesce.model.durations import Micros
from quiesce.runtime.execution.branches import Branches, Parked
from quiesce.storage.instances.arrivals import Arrivals
from quiesce.storage.records import joins
from quiesce.storage.records.bookmarks import Bookmark

FEW_WAITS = 8
"""Up to this many waits each check for themselves, which spares the one that is over a round trip."""
NEVER_CHECKED = -1
"""As a wait's count of nudges."""

_Waits = list[tuple[asyncio.Future[None], Parked]]


class SharedChecks:
    """Wakes only the branches whose waits may be over. Each of those then checks its wait as it would have alone."""

    def __init__(
        self,
        branches: Branches,
        find: Callable[[list[str]], asyncio.Future[Arrivals] | None],
        now: Callable[[], Micros],
    ) -> None:
        """`find` queues `arrivals.find` for some families, or gives None if the cycle can write no more."""
        self._branches = branches
        self._find = find
        self._now = now
        self._is_scheduled = False

    def check_soon(self) -> None:
        """Check after the branches that are ready to run have come to their waits, or queued their own checks."""
        if not self._is_scheduled:
            self._is_scheduled = True
            self._branches.count_in_flight(1)
            asyncio.get_running_loop().call_soon(self._check)

    def _check(self) -> None:
        self._is_scheduled = False
        # Only these: a branch that begins to wait later may have seen more than this check will.
        waits = list(self._branches.parked.items())
        found = self._find([it.bookmark.family for _, it in waits if it.bookmark and it.bookmark.family])
        if found is None:
            self._give_up()
        else:
            found.add_done_callback(functools.partial(self._on_answer, waits))

    def _give_up(self) -> None:
        """Each branch meets the failure in its own check."""
        self._branches.wake()
        self._branches.count_in_flight(-1)

    def _on_answer(self, waits: _Waits, found: asyncio.Future[Arrivals]) -> None:
        if found.cancelled() or found.exception() is not None:
            self._give_up()
            return
        self._wake_those_affected(waits, found.result())
        self._branches.count_in_flight(-1)

    def _wake_those_affected(self, waits: _Waits, arrivals: Arrivals) -> None:
        now, unclaimed = self._now(), Counter(arrivals.signals)
        has_passed_over = False
        for woken, parked in waits:
            bookmark = parked.bookmark
            if bookmark is None or woken.done():
                continue
            if bookmark.until is not None and bookmark.until <= now:
                self._branches.wake_one(woken)
            elif parked.nudges is None:
                continue
            elif unclaimed and not unclaimed.keys().isdisjoint(bookmark.signals):
                name = max(bookmark.signals, key=unclaimed.__getitem__)
                if unclaimed[name]:
                    unclaimed[name] -= 1
                    self._branches.wake_one(woken)
                else:
                    has_passed_over = True
            elif parked.nudges != arrivals.nudges and _may_be_over(bookmark, arrivals):
                self._branches.wake_one(woken)
            else:
                parked.nudges = arrivals.nudges
        if has_passed_over:
            # A branch that was woken may take another signal, time out or be cancelled, and leave its signal to these.
            self.check_soon()


def _may_be_over(bookmark: Bookmark, arrivals: Arrivals) -> bool:
    """For a wait that has no signal."""
    if bookmark.family is None:
        return bookmark.throttle is not None
    # A race ends before its family does, and a fork's call, which alone has a timer, may hold its outcome itself.
    return bookmark.family in arrivals.ended_families or joins.is_race(bookmark.family) or bookmark.until is not None
