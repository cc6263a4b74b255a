"""What every `ctx` call goes through: the check of its name, its place among the branches, and a forgotten `await`."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from typing import Any, NoReturn, Protocol, TypeVar, cast

from quiesce.model.errors import UsageError
from quiesce.model.statuses import Kind
from quiesce.runtime.execution.attempt import current_attempt
from quiesce.runtime.execution.branches import CycleEnded
from quiesce.runtime.execution.cycle import Cycle
from quiesce.runtime.execution.journal import OtherKindRecorded
from quiesce.storage.records.steps import Record

T = TypeVar("T")

_MAX_REFUSALS = 100
_WITHOUT_EFFECT = (Kind.WAIT, Kind.SLEEP)
_COMPENSATION = Kind.COMPENSATION


Perform = Callable[[Record | None], Awaitable[T]]
"""Does a named call's work. It is given the call's record, if there is one."""


class Replay(Protocol):
    """Decides what the named calls do in a cycle that must start no new work."""

    async def call(
        self, name: str, kind: Kind, signals: Sequence[str], record: Record | None, perform: Perform[Any]
    ) -> Any:
        """Stands in for `perform(record)`. `signals` are those that a wait is for."""

    def should_stop(self) -> bool:
        """Whether `ctx.stopping` is true for the workflow's body, which may be polling it."""


class Calls:
    """Wraps the `ctx` calls of one cycle."""

    def __init__(self, cycle: Cycle, replay: Replay | None) -> None:
        self._cycle = cycle
        self._replay = replay
        self._unawaited: dict[object, tuple[str, Coroutine[Any, Any, Any]]] = {}
        self._too_late: set[object] | None = None
        """Once the workflow has returned: the calls with an effect that only then began."""
        self._last_refused_task: object = None
        self._refusals_in_a_row = 0

    def named(self, name: str, kind: Kind, perform: Perform[T], signals: Sequence[str] = ()) -> Coroutine[Any, Any, T]:
        """A call whose outcome is recorded under `name`. A wait also says which `signals` it is for."""
        # Methods rather than closures, whose cells would be much of the garbage collector's work for each step.
        token = object()
        coroutine = self._run_named(token, name, kind, perform, signals)
        self._unawaited[token] = name, coroutine
        return coroutine

    def unnamed(self, label: str, run: Callable[[], Awaitable[T]], has_effect: bool = True) -> Coroutine[Any, Any, T]:
        """A call without a record of its own, such as `ctx.set`. `label` names it in errors."""
        token = object()
        coroutine = self._run_unnamed(token, label, run, has_effect)
        self._unawaited[token] = label, coroutine
        return coroutine

    async def _run_named(self, token: object, name: str, kind: Kind, perform: Perform[T], signals: Sequence[str]) -> T:
        cycle = self._cycle
        if not self._begin(token, name, has_effect=kind not in _WITHOUT_EFFECT):
            await self._refuse()
        if current_attempt.get() is not None:
            self.refuse_inside_step(name)
        with cycle.branches:
            if self._is_held_back():
                await self._hold_back()
            try:
                record = cycle.journal.open(name, kind)
            except OtherKindRecorded as error:
                await cycle.stop_for_mismatch(name, UsageError(str(error)))
            if record is None and not name.isascii():
                cycle.services.store.charset.check("the name of a call", name)
            is_compensation = kind is _COMPENSATION
            if not is_compensation:
                cycle.branches.note_call(name)
            if self._replay is not None:
                return cast(T, await self._replay.call(name, kind, signals, record, perform))
            result = await perform(record)
            if not is_compensation:
                # Of calls that were gathered, the last to begin need not be the last to be recorded.
                cycle.branches.last_of_all = name
            return result

    async def _run_unnamed(self, token: object, label: str, run: Callable[[], Awaitable[T]], has_effect: bool) -> T:
        if not self._begin(token, label, has_effect):
            await self._refuse()
        if current_attempt.get() is not None:
            return await run()
        with self._cycle.branches:
            if self._is_held_back():
                await self._hold_back()
            return await run()

    def _begin(self, token: object, label: str, has_effect: bool) -> bool:
        """Note that the call is awaited. Returns False if that comes after the end of its workflow or cycle."""
        self._unawaited.pop(token, None)
        if self._too_late is None:
            return not self._cycle.state.is_closed
        if has_effect and label not in self._cycle.journal.records:
            self._too_late.add(token)
        return False

    def _is_held_back(self) -> bool:
        """Whether `_hold_back` may have anything to do. Asking first spares most calls a coroutine."""
        cycle = self._cycle
        return cycle.branches.suspension_settled is not None or cycle.mismatch is not None or cycle.has_deferred_step

    async def _hold_back(self) -> None:
        """Wait while a suspension is being written, and go no further in a cycle that may begin no more calls."""
        cycle = self._cycle
        await cycle.wait_out_suspension()
        if (cycle.mismatch is not None or cycle.has_deferred_step) and self._replay is None:
            await cycle.stop_here()

    async def _refuse(self) -> NoReturn:
        """End a call that comes after the end of its cycle."""
        task = asyncio.current_task(self._cycle.services.loop)
        if task is not self._last_refused_task:
            self._last_refused_task = task
            self._refusals_in_a_row = 0
        self._refusals_in_a_row += 1
        if self._refusals_in_a_row > _MAX_REFUSALS:
            # A loop around a bare `except:` would otherwise never let the event loop run again.
            await self._cycle.services.loop.create_future()
        raise CycleEnded

    def should_end_replay(self) -> bool:
        """Whether the caller is the workflow's body, in a replay that has no more use for it."""
        replay = self._replay
        return replay is not None and self._cycle.is_replaying_body() and replay.should_stop()

    def refuse_inside_step(self, name: str) -> None:
        outer = current_attempt.get()
        if outer is not None:
            raise UsageError(
                f"{name!r} is called inside the step {outer.step!r}, which a replay would skip; "
                'call it from the workflow itself, under its own name, such as f"page-{n}"'
            )

    def refuse_unawaited(self, args: Iterable[object]) -> None:
        """Raise UsageError if a step's argument is an earlier `ctx` call whose `await` was forgotten."""
        if not self._unawaited:
            return
        for arg in filter(inspect.iscoroutine, args):
            for label, coroutine in self._unawaited.values():
                if arg is coroutine:
                    coroutine.close()
                    raise _never_awaited(label)

    @property
    def has_unawaited(self) -> bool:
        return bool(self._unawaited)

    async def check_awaited(self) -> None:
        """Raise UsageError if the workflow has ended with a call that never began, and would be silently skipped."""
        suspects = self._not_begun()
        if not suspects:
            return
        # A replay may not have yielded once, so a call that was given to a task gets its turn to show that.
        self._too_late = set()
        await asyncio.sleep(0)
        lost = self._too_late | self._not_begun().keys()
        forgotten = [token for token in suspects if token in lost]
        for token in forgotten:
            suspects[token][1].close()
        if forgotten:
            raise _never_awaited(suspects[forgotten[0]][0])

    def _not_begun(self) -> dict[object, tuple[str, Coroutine[Any, Any, Any]]]:
        calls = list(self._unawaited.items())
        return {token: it for token, it in calls if inspect.getcoroutinestate(it[1]) == inspect.CORO_CREATED}


def _never_awaited(label: str) -> UsageError:
    return UsageError(f"the ctx call {label!r} was never awaited, so it did not run; put `await` before it")
