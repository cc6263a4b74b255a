"""One execution cycle: what its `ctx` calls share, and how it is asked or made to stop."""

import asyncio
import contextvars
import threading
import time
from collections.abc import Awaitable, Callable, Collection
from typing import Any, NamedTuple, NoReturn, TypeVar, TypeVarTuple

from quiesce.model.durations import Micros
from quiesce.model.errors import DatabaseUnavailable, InvalidValue
from quiesce.model.failures import Failure
from quiesce.model.policies import is_crash_suspect
from quiesce.model.process.threads import call_soon
from quiesce.model.statuses import Interruption
from quiesce.runtime.execution.attempt import Attempt, Step, current_attempt
from quiesce.runtime.execution.branches import Branches, CycleEnded, Parked
from quiesce.runtime.execution.flag import Flag
from quiesce.runtime.execution.journal import Journal
from quiesce.runtime.execution.output.variables import Variables
from quiesce.runtime.execution.services import NodeServices
from quiesce.runtime.execution.shared_checks import FEW_WAITS, NEVER_CHECKED, SharedChecks
from quiesce.runtime.execution.state import CycleState, Phase
from quiesce.runtime.execution.throttle_waits import ThrottleWaits
from quiesce.storage.instances import arrivals
from quiesce.storage.instances.claiming.claims import Claim
from quiesce.storage.instances.cycles import Ending, Interrupt, Release
from quiesce.storage.instances.mismatches import Mismatch
from quiesce.storage.records.bookmarks import Bookmark
from quiesce.storage.records.steps import PendingVariables, Record
from quiesce.storage.schema.instance import Fence, Fenced
from quiesce.storage.transaction.batch import Batch

BeforeAttempt = Callable[["Cycle", Step], Awaitable[None]]
"""Is awaited before each attempt. The test kit uses it to replace a step's function, or to stop the cycle there."""

T = TypeVar("T")
Args = TypeVarTuple("Args")

WRITE_REFUSALS = (Fenced, DatabaseUnavailable)
"""A cycle's writes wait out every outage, so the second means that the store has closed or its writer died."""

_CLOCK_LAG = 250_000
_NONE: frozenset[Any] = frozenset()
"""Shared, since the garbage collector's work grows with each container that a cycle holds."""

current_cycle: contextvars.ContextVar["Cycle | None"] = contextvars.ContextVar("quiesce.cycle", default=None)


class UnfitSignal(NamedTuple):
    """A wait that has raised InvalidValue for its signal's payload."""

    error: InvalidValue
    wait: Record
    since: Micros
    """Records that are newer than this came after the error."""


class Cycle:
    """One call of a workflow's function from the top, for an instance that this node has claimed."""

    # Past 30 attributes, Python would give each cycle a dict of its own, and slow down every use of it.
    __slots__ = (
        "_pause_ending",
        "aborts",
        "attempts",
        "before_attempt",
        "branches",
        "changed",
        "child_seed",
        "compensations",
        "definition",
        "fence",
        "has_deferred_step",
        "has_exited",
        "has_read_number",
        "input",
        "instance",
        "is_handing_over",
        "is_suspect",
        "journal",
        "lacks_defaults",
        "mismatch",
        "nudges",
        "pausing",
        "saw_stopping",
        "services",
        "shared_checks",
        "started_at",
        "started_monotonic",
        "state",
        "step",
        "threads",
        "threads_at_abandonment",
        "throttle_waits",
        "unfit_signals",
        "untracked_thread_saw_stopping",
        "variables",
    )  # fmt: skip

    def __init__(
        self, services: NodeServices, claim: Claim, claimed_at: Micros, before_attempt: BeforeAttempt | None
    ) -> None:
        instance = claim.instance
        self.services = services
        self.before_attempt = before_attempt

        # What was claimed.
        self.instance = instance
        """As it was when claimed."""
        self.input = claim.input
        self.lacks_defaults = claim.lacks_defaults
        self.definition = services.catalog.versions[instance.workflow, instance.version]
        self.fence = Fence(instance.key, instance.executions, services.node_id, instance.created_at)
        self.child_seed = instance.created_at
        """Tells the children's ids from those of an earlier parent with this id, which may still be retained."""
        self.started_at = claimed_at
        self.started_monotonic = time.monotonic()

        # How far it has come.
        self.state = CycleState()
        self.has_exited = False
        """Its runner has returned, after cancelling what was left of the workflow."""
        self.has_read_number = False
        """The workflow's body has read `ctx.execution` or `ctx.action`, which differ in the next cycle."""
        self.step: str | None = None
        """The step in flight, or else the last one."""
        self.journal = Journal({})
        self.variables = Variables(services.store, services.settings, self.fence, services.loop)
        self.changed = Flag(services.loop)
        """Set whenever the runner may have something to decide."""
        self.branches = Branches(services.loop, self.changed)
        self.shared_checks: SharedChecks | None = None
        """None until more than a few branches wait."""
        self.compensations: dict[str, Callable[[], Awaitable[object]]] = {}
        self.mismatch: Mismatch | None = None
        """Why the code cannot follow the instance's past. No further call begins once it is set."""
        self.unfit_signals: tuple[UnfitSignal, ...] = ()
        self.attempts: dict[str, Attempt] = {}
        """The running attempts by step. One that the cycle's closing has cut off stays, for its last checkpoint."""
        self.threads_at_abandonment: Collection[threading.Thread] = ()
        """The threads that existed when an attempt was last abandoned. Any of them may still work for it."""
        self.threads: frozenset[asyncio.Future[Any]] = _NONE
        self.aborts: frozenset[Callable[[], object]] = _NONE
        """Each rolls back a transaction or kills a worker process. `abandon` calls them, from any thread."""
        self.throttle_waits: dict[str, ThrottleWaits] | None = None
        """By the throttle's name."""
        self.is_suspect = is_crash_suspect(instance.crashes, services.settings.max_crashes)
        self.nudges = instance.nudges
        """The highest count of nudges that this cycle has heard of."""

        # Whether it should stop, and who has seen that.
        self.pausing = bool(instance.pausing)
        """An operator has asked to pause this instance."""
        self.is_handing_over = False
        """A draining node leaves the cycle's further steps to a peer. It does not set `ctx.stopping`."""
        self.has_deferred_step = False
        """A handover or a pause has left a step to the next cycle, so no further call begins."""
        self.saw_stopping = False
        """Code outside any step has read `ctx.stopping` as true."""
        self.untracked_thread_saw_stopping = False
        self._pause_ending: Ending | None = None

    def continue_as(self, claimed: "Cycle") -> None:
        """Become the next cycle of a kept workflow, whose frames all refer to this object. `claimed` has not begun."""
        self.instance, self.fence = claimed.instance, claimed.fence
        self.started_at, self.started_monotonic = claimed.started_at, claimed.started_monotonic
        self.is_suspect, self.nudges, self.pausing = claimed.is_suspect, claimed.nudges, claimed.pausing
        self.step = self._pause_ending = None
        self.has_exited = False
        self.journal.begin_cycle()
        self.variables.begin_cycle(claimed.fence)
        # Shared, since another thread may have found `claimed` a moment ago and be about to abandon it.
        claimed.changed = self.changed
        self.state = claimed.state

    def note_read_of_number(self) -> None:
        if current_attempt.get() is None:
            self.has_read_number = True

    def has_read_what_changes(self) -> bool:
        """Whether the workflow's body has seen something that a replay would see differently."""
        has_seen_a_stop = self.saw_stopping or self.untracked_thread_saw_stopping or self.is_handing_over
        return has_seen_a_stop or self.has_read_number or self.variables.has_outdated_read

    @property
    def closed(self) -> bool:
        """Whether `ctx` runs and records nothing more."""
        return self.state.is_closed

    @property
    def ending(self) -> Ending | None:
        """The ending that has been chosen, and is being written or has been."""
        return self.state.ending

    @property
    def is_running(self) -> bool:
        """Whether the stored row should still name this cycle. If it does not, the instance was taken away."""
        return self.state.phase is Phase.RUNNING

    @property
    def is_compensating(self) -> bool:
        """The workflow is replayed only to collect its compensations, which then run."""
        return self.instance.ending is not None

    def is_replaying_body(self) -> bool:
        """Whether the caller is the workflow's body in such a replay. What it sets in variables is not stored."""
        return self.is_compensating and current_attempt.get() is None and current_cycle.get() is self

    def now(self) -> Micros:
        now = self.services.store.clock.now()
        # The estimate lags a little, and a timer that woke this cycle must be due in it. A larger gap is a step back.
        return self.started_at if 0 < self.started_at - now < _CLOCK_LAG else now

    def interruption(self, reason: Interruption) -> Interrupt:
        return Interrupt(reason, self.step, time.monotonic() - self.started_monotonic)

    def asked_to_stop(self) -> Ending | None:
        """The ending to take at the next step boundary, or None to go on."""
        requests = self.services.stop_requests
        if requests.handover_at is not None and time.monotonic() >= requests.handover_at:
            return self.interruption(Interruption.HANDOVER)
        # Kept after a resume, since a step may already have left its work half done.
        if self.pausing or requests.is_holding:
            self._pause_ending = Release("InstancePause" if self.pausing else "AdministrativePause")
        return self._pause_ending

    def ending_at_boundary(self) -> Ending | None:
        """The ending to take once every branch has stopped at a step boundary or is waiting."""
        return self.interruption(Interruption.HANDOVER) if self.is_handing_over else self.asked_to_stop()

    def must_stop_before(self, step: Step) -> bool:
        """Whether the step must not begin: the cycle is asked to stop, or a drain's deadline would cut the step off."""
        if self.is_handing_over or self.asked_to_stop():
            return True
        foresight = self.services.stop_requests.foresight
        if foresight is not None and self.instance.auto_resume:
            estimate = self.services.step_durations.estimate(step.site, step.name, self.now())
            self.is_handing_over = not foresight.has_time_for(step.timeout, estimate, time.monotonic())
        return self.is_handing_over

    def read_stopping(self) -> bool:
        """`ctx.stopping`. Code that reads True may leave its work half done, so this notes who has read it."""
        attempt = current_attempt.get()
        if self.state.is_closed or (attempt is not None and attempt.abandoned):
            return True
        if self.asked_to_stop() is None:
            return False
        if attempt is not None:
            attempt.saw_stopping = True
        elif current_cycle.get() is self:
            self.saw_stopping = True
        else:
            # A thread of the user's own has no context variables, so it may be working for any step.
            self.untracked_thread_saw_stopping = True
        return True

    def accepts_checkpoints(self) -> bool:
        """A step that is being interrupted may make a last checkpoint. The workflow's own `finally` may not."""
        attempt = current_attempt.get()
        if attempt is not None:
            return not attempt.abandoned
        return not self.state.is_closed or current_cycle.get() is not self

    def abandon(self) -> None:
        """From any thread: record nothing more, and cancel what is running. The caller changes the stored row."""
        self.state.abandon()
        for abort in self.aborts:
            abort()
        call_soon(self.services.loop, self.changed.set)

    def end_with(self, ending: Ending) -> None:
        """On the event loop: close the cycle, and have its runner store `ending`."""
        self.state.begin_ending(ending)
        self.changed.set()

    def nudge(self, nudges: int | None = None) -> None:
        """From any thread: a signal, a child's end or a moved clock may have ended a wait."""
        self.nudges = max(self.nudges, nudges or 0)
        call_soon(self.services.loop, self._wake_branches, nudges)

    def _wake_branches(self, nudges: int | None) -> None:
        if nudges is None:
            self.branches.wake()
        else:
            self.check_waits(nudges)
        self.changed.set()

    def check_waits(self, nudges: int | None = None) -> None:
        """Have every wait checked again, or those that were last checked before the count was `nudges`."""
        if len(self.branches.parked) > FEW_WAITS:
            self._check_together()
        else:
            self.branches.wake(nudges)

    def _check_together(self) -> None:
        # A suspension that is being written misses nothing: the database calls it off, and all waits are then checked.
        if self.is_running:
            self.shared_checks = self.shared_checks or SharedChecks(self.branches, self._find_arrivals, self.now)
            self.shared_checks.check_soon()

    def _find_arrivals(self, families: list[str]) -> asyncio.Future[arrivals.Arrivals] | None:
        try:
            return self.queue(arrivals.find, families)
        except (CycleEnded, DatabaseUnavailable):
            return None

    def note_task(self, task: asyncio.Future[Any]) -> None:
        """The workflow has started a task. One that a step starts belongs to that step, and is no branch."""
        if current_attempt.get() is None:
            self.branches.add_task(task)

    def check_open(self) -> None:
        if self.state.is_closed:
            raise CycleEnded

    async def wait_out_suspension(self) -> None:
        """Hold a call back while a suspension is being written. Raises CycleEnded unless that is called off."""
        while self.branches.suspension_settled is not None:
            await self.branches.suspension_settled.wait()
        self.check_open()

    async def write(self, operation: Callable[[Batch, Fence, *Args], T], *args: *Args) -> T:
        """Run a storage operation under this cycle's fence, and wait for its commit."""
        return await self.committed(self.queue(operation, *args))

    def queue(self, operation: Callable[[Batch, Fence, *Args], T], *args: *Args) -> asyncio.Future[T]:
        """The first half of `write`, for a caller that must queue it under a lock. Pass the result to `committed`."""
        self.check_open()
        for argument in args:
            if isinstance(argument, Record):
                self.journal.place(argument, self.now())
        return self.services.store.write(operation, self.fence, *args, locks=(self.fence.key,), wait_out_outage=True)

    def queue_success(self, record: Record, pending: PendingVariables | None) -> asyncio.Future[Record]:
        """`queue`, for the record of a step that has succeeded."""
        self.check_open()
        self.journal.place(record, self.now())
        return self.services.store.record_success(self.services.loop, self.fence, record, pending)

    async def committed(self, write: Awaitable[T]) -> T:
        """The result of a queued write. Raises CycleEnded if the cycle has lost its instance or was closed."""
        try:
            result = await write
        except WRITE_REFUSALS:
            self.lose_instance()
        self.check_open()
        record = result[0] if isinstance(result, tuple) else result
        if isinstance(record, Record):
            self.journal.note_written(record)
        return result

    def lose_instance(self) -> NoReturn:
        """A write has failed with one of `WRITE_REFUSALS`."""
        self.abandon()
        raise CycleEnded from None

    async def wait(
        self, bookmark: Bookmark, nudges: int | None = None, woken: asyncio.Future[None] | None = None
    ) -> None:
        """Return when the wait should be checked again. If every branch comes to wait, the cycle suspends instead.

        `nudges` is the stored count when the wait was last checked, or None for a timer. Resolving `woken` also ends
        the wait.
        """
        if nudges is None or nudges >= self.nudges:
            await self._park(bookmark, nudges, woken)
        else:
            # After a failover the stored count may stay the lower one. If it is not, the next poll raises this again.
            self.nudges = nudges
        await self.wait_out_suspension()

    def is_one_of_many_waits(self, record: Record) -> bool:
        """Whether the record is an open wait among so many that a replay should begin it with `wait_unchecked`."""
        return self.journal.open_waits > FEW_WAITS and not record.settled and self.journal.is_from_earlier_cycle(record)

    async def wait_unchecked(self, bookmark: Bookmark) -> None:
        """`wait`, after one check for all the branches that come to their waits together."""
        self._check_together()
        await self._park(bookmark, NEVER_CHECKED, None)
        await self.wait_out_suspension()

    async def _park(self, bookmark: Bookmark, nudges: int | None, woken: asyncio.Future[None] | None) -> None:
        timeout = None if bookmark.until is None else max((bookmark.until - self.now()) / 1e6, 0.001)
        await self.branches.park(Parked(bookmark, nudges), timeout, woken)

    async def stop_here(self) -> NoReturn:
        """Go no further on this branch, and let the others finish the steps that they have in flight."""
        await self.branches.park(Parked(None, None), None)
        raise CycleEnded

    async def defer_step(self) -> NoReturn:
        """Leave this branch's step to the next cycle. What the workflow makes of its absence decides nothing."""
        self.has_deferred_step = True
        await self.stop_here()

    async def stop_for_mismatch(self, name: str, error: Exception) -> NoReturn:
        """Have the instance held, since its record `name` does not fit this code. The workflow sees no error."""
        self.mismatch = self.mismatch or Mismatch(name, Failure.of(error))
        await self.stop_here()
