"""Follows the concurrent branches of one cycle through their `ctx` calls, to know when all of them are waiting."""

import asyncio
import contextvars
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from quiesce.runtime.execution.containment import Resumptions
from quiesce.runtime.execution.flag import Flag

if TYPE_CHECKING:
    from quiesce.storage.records.bookmarks import Bookmark

SETTLING_TIME = 0.1
"""For how long all branches must have waited before their cycle may suspend."""

_QUIET_TURNS = 4
"""A task that is woken through a few futures does not run in the turns between."""
_MAX_TURNS = 1_000
_NO_TASKS: Any = frozenset()
_last_call_of_task = contextvars.ContextVar("quiesce.last_call", default="")


class CycleEnded(asyncio.CancelledError):
    """Raised by every `ctx` call once its cycle has ended. `except Exception` does not catch it."""


@dataclass(slots=True)
class Parked:
    """Why a branch is waiting."""

    bookmark: "Bookmark | None"
    """None for a branch that was stopped rather than one that waits."""
    nudges: int | None
    """The instance's count of nudges when the wait was last checked, or None for a timer."""


class Branches:
    """The tasks of one workflow that make `ctx` calls. Each call runs inside `with branches:`."""

    def __init__(self, loop: asyncio.AbstractEventLoop, changed: Flag) -> None:
        """`changed` is set when all branches have come to wait."""
        self._loop = loop
        self.root: asyncio.Task[Any] | None = None
        """The workflow's own task."""
        self.others: set[asyncio.Task[Any]] = _NO_TASKS
        """The other tasks that have made a call."""
        self.parked: dict[asyncio.Future[None], Parked] = {}
        self.suspension_settled: asyncio.Event | None = None
        """Exists while a suspension is being written, so that no step starts meanwhile."""
        self.all_waiting = False
        self.has_branched = False
        """Whether the workflow has ever had a task beside its own."""
        self.has_cancelled_call = False
        """Whether a call was cancelled, as by `asyncio.timeout`. Its success may have been stored all the same."""
        self._changed = changed
        self.tasks: set[asyncio.Future[Any]] = _NO_TASKS
        """The tasks that the workflow has started, whether or not they have made a call yet."""
        self._in_flight = 0
        self.last_of_all = ""
        """The name of the call that began or succeeded last, in any branch."""
        self._timer: asyncio.Handle | None = None
        self._held_wakes: list[asyncio.Future[None]] | None = None
        self._forgotten: Collection[asyncio.Future[None]] = ()
        """Kept alive, since a task that waits on an unreferenced future is collected before it can be cancelled."""

    @property
    def in_flight(self) -> int:
        """The calls that have begun and are not waiting."""
        return self._in_flight

    def count_in_flight(self, change: int) -> None:
        """Count work that is done for the branches as a call, so that they do not suspend before its end."""
        self._in_flight += change
        self._restart_timer()

    def add_task(self, task: asyncio.Future[Any]) -> None:
        self._note_branch()
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)

    def _note_branch(self) -> None:
        # Most workflows have no branch, and are spared the two sets.
        if not self.has_branched:
            self.has_branched = True
            self.others, self.tasks = set(), set()

    def note_call(self, name: str) -> None:
        self.last_of_all = name
        _last_call_of_task.set(name)

    def last_call(self) -> str:
        """The name of the last call that led to this point of the current branch, or "" if there was none."""
        has_joined_all = asyncio.current_task() is self.root and not self.others
        return self.last_of_all if has_joined_all or not self.last_of_all else _last_call_of_task.get()

    def __enter__(self) -> None:
        """A call is in flight."""
        task = asyncio.current_task(self._loop)  # Python 3.11 would ask for the process id to find the loop.
        if task is not self.root and task is not None and task not in self.others:
            self._note_branch()
            self.others.add(task)
            task.add_done_callback(self.others.discard)
        self._in_flight += 1
        if self._timer is not None or self.all_waiting:
            self._restart_timer()

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        if error_type is asyncio.CancelledError:
            self.has_cancelled_call = True
        self._in_flight -= 1
        if self.parked:
            self._restart_timer()

    async def park(self, parked: Parked, timeout: float | None, woken: asyncio.Future[None] | None = None) -> None:
        """From inside a call: wait for `wake`, the timeout or `woken`, without counting as in flight."""
        loop = asyncio.get_running_loop()
        woken = woken or loop.create_future()
        timer = None if timeout is None else loop.call_later(timeout, self.wake_one, woken)
        self.parked[woken] = parked
        self._in_flight -= 1
        self._restart_timer()
        try:
            await woken
        finally:
            self.parked.pop(woken, None)
            self._in_flight += 1
            self._restart_timer()
            if timer is not None:
                timer.cancel()

    def wake(self, nudges: int | None = None) -> None:
        """Make waiting branches check their waits again: those that have not seen `nudges`, or all if it is None."""
        for woken, parked in self.parked.items():
            if parked.bookmark and (nudges is None or (parked.nudges is not None and parked.nudges < nudges)):
                self.wake_one(woken)

    def wake_one(self, woken: asyncio.Future[None]) -> None:
        if self._held_wakes is not None:
            self._held_wakes.append(woken)
        elif not woken.done():
            woken.set_result(None)
            self._restart_timer()

    def hold_wakes(self) -> None:
        """Leave every branch in its wait until `release_wakes`, whatever timer or nudge comes."""
        self._held_wakes = []

    def release_wakes(self) -> None:
        held, self._held_wakes = self._held_wakes, None
        for woken in held or ():
            self.wake_one(woken)

    def _restart_timer(self) -> None:
        self.all_waiting = False
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        if self.parked and not self._in_flight:
            # Another branch may be between two calls, where it cannot be seen.
            if self.others or self.tasks:
                self._timer = asyncio.get_running_loop().call_later(SETTLING_TIME, self._wait_until_quiet, None, 0, 0)
            else:
                self._timer = asyncio.get_running_loop().call_later(0, self._check_all_waiting)

    def _wait_until_quiet(self, resumptions: Resumptions | None, quiet_turns: int, turns: int) -> None:
        """Wait for the tasks to stop running. On a loop that lags, the settling time is only a few of its turns."""
        if resumptions is None or resumptions.has_changed():
            resumptions, quiet_turns = Resumptions([*self.tasks, *filter(None, [self.root])]), 0
        else:
            quiet_turns += 1
        if quiet_turns == _QUIET_TURNS or turns == _MAX_TURNS:
            self._check_all_waiting()
        else:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_soon(self._wait_until_quiet, resumptions, quiet_turns, turns + 1)

    def _check_all_waiting(self) -> None:
        if self.parked and not any(woken.done() for woken in self.parked):
            self.all_waiting = True
            self._changed.set()

    def forget_parked(self) -> None:
        """The branches stay stopped until the cycle ends, and no longer count as waiting."""
        self._forgotten = list(self.parked)
        self.parked.clear()
        self._restart_timer()
