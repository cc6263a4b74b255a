"""Waits for instances to end: at once when this process writes the end, and by hint or poll when another does."""

import asyncio
import threading
import time
from collections.abc import Callable, Collection, Mapping

from quiesce.model.errors import DatabaseUnavailable, UsageError
from quiesce.model.process.threads import Answer, resolve_all
from quiesce.model.statuses import TERMINAL, Status
from quiesce.storage.backends.database import Hint
from quiesce.storage.reports import listing
from quiesce.storage.schema.instance import Outcome
from quiesce.storage.store import Store
from quiesce.storage.transaction.batch import missing_instance

_FAULTED = Status.FAULTED
_POLL_INTERVAL = 0.4
_DELAY_BETWEEN_READS = 0.002
_LARGE_RESULTS_PER_READ = 8


class Results:
    def __init__(self, store: Store, runs_here: Callable[[str], bool]) -> None:
        """`runs_here` says whether an instance's first cycle is running on this node. If so, it needs no read."""
        self._runs_here = runs_here
        self._store = store
        self._waiters: dict[str, list[asyncio.Future[Outcome]]] = {}
        self._unread: set[str] = set()
        """The keys to read as soon as possible, without waiting for the next poll."""
        self._read_all = False
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._is_idle = False
        """Whether the thread has stopped polling, since a poll found no waiter. Until then a wait need not wake it."""
        self._started = False
        self._closed = False

    def wait(self, key: str) -> asyncio.Future[Outcome]:
        """A future for the instance's outcome, once it has ended. Cancel it to stop waiting."""
        answer: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()
        with self._lock:
            if self._closed:
                raise _stopped()
            self._waiters.setdefault(key, []).append(answer)
            if not self._runs_here(key):
                self._unread.add(key)
            if self._unread or self._is_idle:
                self._is_idle = False
                self._changed.notify()
            if not self._started:
                self._started = True
                self._store.hints.subscribe(self._on_hints, own=False)
                self._store.liveness.start_thread("results", self._run)
        return answer

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._changed.notify()
            keys = list(self._waiters)
        self._answer({key: _stopped() for key in keys})

    def on_ended(self, outcomes: list[Outcome]) -> bool:
        """On the writer's thread: answer the waiters, and say whether every instance had one."""
        answers: list[tuple[Answer, Outcome]] = []
        were_awaited = True
        with self._lock:
            for outcome in outcomes:
                waiters = self._waiters.get(outcome.key)
                if not waiters or waiters[-1].done():
                    were_awaited = False
                if outcome.error is None and outcome.status == _FAULTED:
                    # The error of an instance that was compensated is from an earlier commit, so it has to be read.
                    self._unread.add(outcome.key)
                    self._changed.notify()
                else:
                    for waiter in self._waiters.pop(outcome.key, ()):
                        answers.append((waiter, outcome))
        resolve_all(answers)
        return were_awaited

    def _on_hints(self, hints: Collection[Hint]) -> None:
        if Hint.ENDED in hints and self._waiters:
            with self._lock:
                self._read_all = True
                self._changed.notify()

    def _run(self) -> None:
        next_poll = 0.0
        while not self._closed:
            with self._lock:
                self._changed.wait_for(lambda: not self._is_idle or self._closed)
                timeout = next_poll - time.monotonic()
                self._changed.wait_for(lambda: self._unread or self._read_all or self._closed, timeout)
                if self._read_all or time.monotonic() >= next_poll:
                    self._forget_cancelled()
                    self._unread = set(self._waiters)
                    self._is_idle = not self._waiters
                    next_poll = time.monotonic() + _POLL_INTERVAL
                keys = list(self._unread & self._waiters.keys())
                self._unread = set()
                self._read_all = False
            if keys:
                self._read(keys)
                time.sleep(_DELAY_BETWEEN_READS)

    def _forget_cancelled(self) -> None:
        waiting = {key: [it for it in waiters if not it.done()] for key, waiters in self._waiters.items()}
        self._waiters = {key: waiters for key, waiters in waiting.items() if waiters}

    def _read(self, keys: list[str]) -> None:
        try:
            others = self._answer_ended(keys, self._store.read_now(listing.short_outcomes, keys))
            for start in range(0, len(others), _LARGE_RESULTS_PER_READ):
                page = others[start : start + _LARGE_RESULTS_PER_READ]
                missing = self._answer_ended(page, self._store.read_now(listing.outcomes, page))
                self._answer({key: missing_instance(key) for key in missing}, were_read=True)
        except DatabaseUnavailable:
            return
        except Exception as error:
            self._answer(dict.fromkeys(keys, error))

    def _answer_ended(self, keys: list[str], found: list[Outcome]) -> list[str]:
        """Answer for the instances that were found to have ended, and return the keys that were not found."""
        self._answer({outcome.key: outcome for outcome in found if outcome.status in TERMINAL}, were_read=True)
        return list(set(keys).difference(outcome.key for outcome in found))

    def _answer(self, outcomes: Mapping[str, Outcome | Exception], *, were_read: bool = False) -> None:
        with self._lock:
            if were_read:
                # Whoever began to wait during the read may have retried the instance first, and gets the next read.
                outcomes = {key: outcome for key, outcome in outcomes.items() if key not in self._unread}
            answers = [(waiter, outcome) for key, outcome in outcomes.items() for waiter in self._waiters.pop(key, ())]
        resolve_all(answers)


def _stopped() -> UsageError:
    return UsageError("the host or client was stopped before the instance ended")
