"""Whether a node is running, dead or frozen. Each of its calls to the database passes through here."""

import os
import signal
import threading

from quiesce import DatabaseUnavailable


class Fate:
    """`on_blow(point, place)` is called on the committing thread, before the blow takes effect."""

    def __init__(self, counter, on_blow):
        self.blow = None
        self.commits_under_way = set()
        self._counter = counter
        self._on_blow = on_blow
        self._thawed = threading.Event()
        self._lock = threading.Lock()

    @property
    def is_dead(self):
        return self.blow == "crash"

    @property
    def is_frozen(self):
        return self.blow == "freeze" and not self._thawed.is_set()

    def thaw(self):
        self._thawed.set()

    def admit(self, roll_back=None):
        """Let a call through, unless the node is dead. `roll_back` ends the caller's transaction, if it has one.

        A frozen node waits. It loses an open transaction, as it does when PostgreSQL ends a silent one.
        """
        if self.is_dead or (self.is_frozen and roll_back):
            if roll_back:
                roll_back()
            self._wait_while_frozen()
            raise DatabaseUnavailable("the connection has ended")
        self._wait_while_frozen()

    def _wait_while_frozen(self):
        if self.is_frozen:
            self._thawed.wait()

    def commit(self, place, commit, roll_back):
        """Make a commit, and strike just before or after it if it is the run's next point."""
        thread = threading.get_ident()
        self.commits_under_way.add(thread)
        try:
            point = None if self.blow else self._counter.count(place)
            if point and point.side == "before":
                self._strike(point, place)
            self.admit(roll_back)
            answer = commit()
            if point and point.side == "after":
                self._strike(point, place)
        finally:
            self.commits_under_way.discard(thread)
        self.admit()
        return answer

    def _strike(self, point, place):
        with self._lock:
            if self.blow is None:
                self.blow = point.blow
                self._on_blow(point, place)
                if point.blow == "kill":
                    os.kill(os.getpid(), signal.SIGKILL)
