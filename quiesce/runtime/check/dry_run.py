"""Replays one instance without running or writing anything, and notes which calls the code makes."""

import asyncio
import contextlib
import dataclasses
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from quiesce.model.errors import StepAmbiguous
from quiesce.model.statuses import Kind, StepStatus
from quiesce.runtime.execution.branches import SETTLING_TIME, Parked
from quiesce.runtime.execution.containment import contain_tasks, must_propagate, task_observer
from quiesce.runtime.execution.context.calls import Perform
from quiesce.runtime.execution.context.context import Context
from quiesce.runtime.execution.context.engine import Engine
from quiesce.runtime.execution.cycle import Cycle, current_cycle
from quiesce.runtime.execution.hooks import HookStack
from quiesce.runtime.execution.journal import Journal
from quiesce.runtime.execution.running.runner import call_workflow, mismatch_on_entry
from quiesce.runtime.execution.services import NodeServices
from quiesce.storage.instances.claiming.claims import Claim
from quiesce.storage.records.bookmarks import Bookmark
from quiesce.storage.records.steps import Record
from quiesce.storage.reports.unfinished import Stored

HUNG_AFTER = 5.0
"""For how many seconds a workflow's body may make no named call."""

_MAX_NEW_CALLS = 1_000


class DryCycle(Cycle):
    """A cycle that no node has claimed. It stores nothing, since all of it counts as a replay."""

    def is_replaying_body(self) -> bool:
        return True


def is_checking() -> bool:
    """Whether the caller is a workflow's body in a check."""
    return isinstance(current_cycle.get(), DryCycle)


@dataclass(slots=True)
class NewCall:
    """A call that has no record."""

    name: str
    kind: Kind
    signals: Sequence[str]
    was_passed: bool = False
    """Whether the replay went on past it, with None for its result."""
    precedes_a_record: bool = False
    """Whether the replay came to a recorded call after passing it."""


class DryRun:
    """The `Replay` of a check. A recorded call gives its record, and any other call stops its branch."""

    def __init__(self, services: NodeServices, stored: Stored) -> None:
        next_execution = dataclasses.replace(stored.instance, executions=stored.instance.executions + 1)
        self.cycle = DryCycle(services, Claim(next_execution, stored.input, False), services.store.clock.now(), None)
        self.cycle.journal = Journal(stored.records)
        self.new_calls: list[NewCall] = []
        self.open_waits: dict[str, Sequence[str]] = {}
        """The signals that this code gives to each recorded wait that is still open."""
        self.error: BaseException | None = None
        """What the body raised."""
        self.is_hung = False
        self.last_call_at = 0.0

    async def run(self, arguments: Sequence[Any]) -> None:
        """Replay until the body ends, or nothing more can be learnt. The caller then calls `close`."""
        cycle = self.cycle
        current_cycle.set(cycle)
        contain_tasks()
        self.last_call_at = time.monotonic()
        root = cycle.branches.root = asyncio.create_task(self._run_body(arguments))
        root.add_done_callback(cycle.changed)
        while not (root.done() or cycle.closed or self.is_hung):
            if not cycle.branches.all_waiting:
                await self._wait_for_change()
            elif self._should_pass_new_calls():
                cycle.branches.wake()
            else:
                return

    async def _run_body(self, arguments: Sequence[Any]) -> None:
        task = asyncio.current_task()
        task_observer.set(self.cycle.note_task)
        self.last_call_at = time.monotonic()
        try:
            ctx = Context(Engine(self.cycle, self))
            hooks = HookStack(self.cycle.services.around_cycle, ctx)
            self._enter(hooks)
            try:
                await call_workflow(ctx, arguments)
            finally:
                hooks.exit(None)  # A hook that reports errors must not take this one for a real instance's.
        except BaseException as error:
            if must_propagate(error, task):
                raise
            if not self.cycle.closed:
                self.error = error

    def _enter(self, hooks: HookStack) -> None:
        try:
            hooks.enter()
        except BaseException as error:
            self.cycle.mismatch = mismatch_on_entry(error)
            raise

    async def _wait_for_change(self) -> None:
        cycle = self.cycle
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self.last_call_at + HUNG_AFTER - time.monotonic()):
                await cycle.changed.next_set()
                return
        # Other replays may have kept the event loop from this one, which then deserves a turn before it is judged.
        await asyncio.sleep(SETTLING_TIME * 2)
        is_late = time.monotonic() > self.last_call_at + HUNG_AFTER
        self.is_hung = is_late and not cycle.changed.is_set

    def _should_pass_new_calls(self) -> bool:
        """Whether records lie beyond the new calls at which branches have stopped.

        Otherwise those calls are the instance's next work, and say nothing about the code.
        """
        cycle = self.cycle
        stopped_at = [call for call in self.new_calls if not call.was_passed]
        if not stopped_at or cycle.is_compensating or cycle.mismatch or len(self.new_calls) > _MAX_NEW_CALLS:
            return False
        if any(call.kind is Kind.WAIT for call in stopped_at) and not cycle.branches.has_branched:
            return False  # The instance would stay here too.
        return not self.has_reached_newest or (cycle.branches.has_branched and bool(self.unreached()))

    @property
    def has_reached_newest(self) -> bool:
        newest = self.cycle.journal.newest_at_start
        return newest is None or self.cycle.journal.has_reached(newest)

    def unreached(self) -> list[Record]:
        """The records whose calls the replay has not made, oldest first."""
        journal = self.cycle.journal
        found = [record for record in journal.records.values() if not journal.has_reached(record.name)]
        return sorted(found, key=lambda record: record.recorded_at)

    async def call(
        self, name: str, kind: Kind, signals: Sequence[str], record: Record | None, perform: Perform[Any]
    ) -> Any:
        cycle = self.cycle
        self.last_call_at = time.monotonic()
        if record is None:
            if kind is not Kind.COMPENSATION:
                await self._stop_at_new_call(NewCall(name, kind, signals))
            return None
        for call in self.new_calls:
            call.precedes_a_record |= call.was_passed
        if kind in (Kind.COMPENSATION, Kind.CHILDREN, Kind.JOIN) or record.settled:
            return await perform(record)  # With such a record, it only decodes results or keeps the compensation.
        if kind is Kind.WAIT:
            self.open_waits[name] = signals
        if record.status == StepStatus.STARTED and name != cycle.journal.newest_at_start:
            raise StepAmbiguous(name)  # As it did in the cycle that went on to the later records.
        return await cycle.stop_here()

    async def _stop_at_new_call(self, call: NewCall) -> None:
        self.new_calls.append(call)
        await self.cycle.branches.park(Parked(Bookmark(call.name, call.kind), None), None)
        call.was_passed = True

    def should_stop(self) -> bool:
        return False

    def tasks(self) -> list[asyncio.Future[Any]]:
        """The body's own task, and those that it has started."""
        branches = self.cycle.branches
        roots = [] if branches.root is None else [branches.root]
        return [*roots, *branches.tasks, *branches.others]

    def close(self) -> None:
        """Cancel what is left of the body, as a suspension does."""
        self.cycle.state.abandon()
        for task in set(self.tasks()):
            task.cancel()
        self.cycle.branches.root = None
