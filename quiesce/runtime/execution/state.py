"""The life of one execution cycle, as a state with named transitions.

from                to          by
RUNNING             SUSPENDING  begin_suspending
SUSPENDING          RUNNING     call_off_suspension
RUNNING, SUSPENDING ENDING      begin_ending
SUSPENDING          ENDING      abandon, since the suspension is already being written
ENDING              ABANDONED   call_off_suspension, if that suspension was its ending
RUNNING             ABANDONED   abandon
SUSPENDING, ENDING  ENDED       mark_stored
any but ENDED       ABANDONED   mark_not_stored
"""

import enum
import threading

from quiesce.storage.instances.cycles import Ending, Suspend


class Phase(enum.Enum):
    RUNNING = enum.auto()
    """The workflow runs, and its calls are recorded."""
    SUSPENDING = enum.auto()
    """A suspension is being written. Calls wait, since a signal that arrives meanwhile calls it off."""
    ENDING = enum.auto()
    """The ending is chosen, and is being written or is about to be."""
    ENDED = enum.auto()
    """The ending is stored."""
    ABANDONED = enum.auto()
    """The cycle stores no ending. A drain, a cancel or crash recovery changes the instance's row."""


_OPEN = (Phase.RUNNING, Phase.SUSPENDING)


class CycleState:
    """Thread-safe: the writer, the monitor and the drain abandon cycles while the event loop runs them."""

    __slots__ = ("_lock", "ending", "is_closed", "phase")

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._enter(Phase.RUNNING, None)

    def _enter(self, phase: Phase, ending: Ending | None) -> None:
        self.phase = phase
        self.ending = ending
        """Set in SUSPENDING, ENDING and ENDED."""
        self.is_closed = phase not in _OPEN
        """Whether `ctx` runs and records nothing more. It never turns false again."""

    def begin_suspending(self, suspension: Suspend) -> None:
        """Does nothing once the cycle is closed."""
        with self._lock:
            if self.phase is Phase.RUNNING:
                self._enter(Phase.SUSPENDING, suspension)

    def call_off_suspension(self) -> None:
        """The database has refused the suspension, because something arrived that it would miss."""
        with self._lock:
            if self.phase is Phase.SUSPENDING:
                self._enter(Phase.RUNNING, None)
            elif self.phase is Phase.ENDING and isinstance(self.ending, Suspend):
                self._enter(Phase.ABANDONED, None)

    def begin_ending(self, ending: Ending) -> None:
        """The first ending wins, so this does nothing once the cycle is closed."""
        with self._lock:
            if not self.is_closed:
                self._enter(Phase.ENDING, ending)

    def abandon(self) -> None:
        """Close the cycle. An ending that is being written keeps its chance, and the fence decides."""
        with self._lock:
            if self.phase is Phase.RUNNING:
                self._enter(Phase.ABANDONED, None)
            elif self.phase is Phase.SUSPENDING:
                self._enter(Phase.ENDING, self.ending)

    def mark_stored(self, ending: Ending) -> None:
        with self._lock:
            self._enter(Phase.ENDED, ending)

    def mark_not_stored(self) -> None:
        """The cycle is over. Unless its ending was stored, it has none."""
        with self._lock:
            if self.phase is not Phase.ENDED:
                self._enter(Phase.ABANDONED, None)
