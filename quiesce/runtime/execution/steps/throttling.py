"""An attempt's place under its throttle: waiting for it, reporting that the function began, and giving it back."""

import asyncio
import time
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from quiesce.model.durations import micros, seconds
from quiesce.model.names import derive, new_id
from quiesce.model.policies import Throttle
from quiesce.model.process.threads import call_soon
from quiesce.runtime.execution.attempt import Attempt, Step
from quiesce.runtime.execution.branches import Parked
from quiesce.runtime.execution.cycle import Cycle
from quiesce.runtime.execution.steps.attempts import StepDeferred
from quiesce.runtime.execution.throttle_waits import ThrottleWaits
from quiesce.storage.instances.throttles import requests
from quiesce.storage.instances.throttles.requests import Answer, Begin, Decline, Release, Ticket
from quiesce.storage.instances.throttles.state import Limits
from quiesce.storage.records.bookmarks import Bookmark
from quiesce.storage.schema.instance import Fence
from quiesce.storage.transaction.batch import Batch

T = TypeVar("T")
Args = TypeVarTuple("Args")

_REPORT_DELAY = 0.005
"""A function that ends sooner needs no report of its own. One on a thread or in a worker has truly begun by then."""
_FRESH_FOR = 0.05
"""For how long a place may be used without asking whether another node has held the throttle back since."""


class PlaceLost(Exception):
    """The attempt must wait for its throttle again. Its function has not begun."""


class Place:
    """Call `take`, then `confirm` just before the function, and `close` at the end, whatever has happened."""

    def __init__(self, cycle: Cycle, step: Step, throttle: Throttle) -> None:
        self._cycle = cycle
        self._step = step
        limits = Limits(throttle.concurrency, throttle.rate, micros(seconds(throttle.per)))
        waiter_id = derive(cycle.fence.key, step.name, throttle.name)
        self._ticket = Ticket(throttle.name, limits, cycle.fence, step.name, waiter_id, new_id())
        self._attempt: Attempt | None = None
        self._may_be_held = False
        """Whether the place is granted, or an ask is unanswered."""
        self._granted_at = 0.0
        self._holds_at_ask = 0
        self._begins = 0
        self._is_reported = False
        self._is_closed = False
        cycle.services.throttle_use.tokens.add(self._ticket.token)

    async def take(self) -> None:
        """Wait for the place. The cycle suspends if no other branch has work. Raises StepDeferred."""
        cycle, step, name = self._cycle, self._step, self._ticket.throttle
        if cycle.throttle_waits is None:
            cycle.throttle_waits = {}
        waits = cycle.throttle_waits.setdefault(name, ThrottleWaits())
        bookmark = Bookmark(step.name, "throttle", throttle=name)
        try:
            while True:
                woken = waits.before_asking(step.name)
                if cycle.must_stop_before(step):
                    raise StepDeferred
                answer = await self._ask()
                if answer.is_granted:
                    break
                if not waits.is_first(step.name):
                    await cycle.branches.park(Parked(bookmark, None), None, woken)
                    await cycle.wait_out_suspension()
                else:
                    await cycle.wait(bookmark, answer.nudges, woken)
        finally:
            waits.leave(step.name)
        if cycle.must_stop_before(step):
            raise StepDeferred

    async def _ask(self) -> Answer:
        self._may_be_held = True
        self._holds_at_ask = self._cycle.services.throttle_use.holds
        answer = await self._cycle.write(requests.ask, self._ticket)
        self._may_be_held, self._granted_at = answer.is_granted, time.monotonic()
        self._wake_reserved(answer)
        return answer

    def _wake_reserved(self, answer: Answer) -> None:
        assert self._cycle.throttle_waits is not None
        self._cycle.throttle_waits[self._ticket.throttle].wake(answer.reserved_steps)

    async def confirm(self, attempt: Attempt) -> None:
        """After the waits for this node's own slots. Raises PlaceLost if a `RetryAfter` has come meanwhile."""
        is_stale = time.monotonic() - self._granted_at > _FRESH_FOR
        is_stale |= self._cycle.services.throttle_use.holds != self._holds_at_ask
        if is_stale and not self._begins and not (await self._ask()).is_granted:
            raise PlaceLost
        self._attempt = attempt
        attempt.on_begin = self._note_begin

    def _note_begin(self) -> None:
        """On whichever thread calls the function."""
        loop = self._cycle.services.loop
        self._begins += 1
        call_soon(loop, loop.call_later, _REPORT_DELAY, self._report_begin, self._begins)

    def _report_begin(self, begins: int) -> None:
        """What a plain function returns may do the real work on the event loop, and then begins once more."""
        assert self._attempt is not None
        has_returned = begins == 1 and self._attempt.running is not None and not self._attempt.is_running
        if not (self._is_closed or self._is_reported or has_returned or begins < self._begins):
            self._is_reported = True
            self._send(Begin(self._ticket))

    def queue_outcome(
        self, hold: float, operation: Callable[[Batch, Fence, *Args], T], *args: *Args
    ) -> asyncio.Future[T]:
        """`Cycle.queue`, which gives the place back in the same commit unless the function runs on.

        No attempt of the throttle begins for `hold` seconds.
        """
        if self._attempt is not None and self._attempt.is_running:
            return self._cycle.queue(operation, *args)
        self._cycle.services.throttle_use.holds += hold > 0
        release = self._release(micros(hold))
        written = self._cycle.queue(requests.release_with, release, operation, *args)
        self._forget()
        written.add_done_callback(lambda _: self._wake_reserved(release.answer))
        return written

    def _release(self, hold: int = 0) -> Release:
        counts_start = self._begins > 0 and not self._is_reported
        return Release(self._ticket, Answer(), counts_start, hold, leaves_line=self._attempt is None)

    def close(self, *, keeps_position: bool) -> None:
        """Give the place back, or leave the line. With `keeps_position`, a step that has not begun stays in line."""
        if self._is_closed:
            return
        if self._attempt is not None and self._attempt.is_running:
            self._attempt.after_end(lambda: self.close(keeps_position=keeps_position))
            return
        if self._begins:
            self._send(self._release())
        elif not keeps_position:
            self._send(self._release(), locks=(self._cycle.fence.key,))
        elif self._may_be_held or not self._cycle.closed:
            self._send(Decline(self._ticket), locks=(self._cycle.fence.key,))
        self._forget()

    def _send(self, request: requests.Request, locks: tuple[str, ...] = ()) -> None:
        # Under no fence, since a cycle that has lost its instance must still give its place back.
        self._cycle.services.store.enqueue(requests.send, request, locks=locks)

    def _forget(self) -> None:
        self._is_closed = True
        self._cycle.services.throttle_use.tokens.discard(self._ticket.token)
