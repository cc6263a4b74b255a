"""A first-come, first-served lock, at which a process's threads queue for SQLite's one write lock."""

import threading
from collections import deque


class FairLock:
    """A lock that a busy thread cannot take again ahead of one that waits."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._is_held = False
        self._turns: deque[threading.Event] = deque()

    def acquire(self, timeout: float) -> bool:
        with self._lock:
            if not self._is_held:
                self._is_held = True
                return True
            turn = threading.Event()
            self._turns.append(turn)
        turn.wait(timeout)
        with self._lock:
            if not turn.is_set():
                self._turns.remove(turn)
            return turn.is_set()

    def release(self) -> None:
        with self._lock:
            if self._turns:
                self._turns.popleft().set()  # It stays held, for the thread that has waited longest.
            else:
                self._is_held = False
