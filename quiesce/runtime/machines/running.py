"""Runs a state machine.

Each signal or timeout is handled in one epoch, which is one run of the workflow function up to `ctx.restart`. So no
cycle replays more than one transition.
"""

import copy
import dataclasses
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Generic, NoReturn

from quiesce.model.codec.codec import codec_for
from quiesce.model.codec.plain import dumps
from quiesce.model.durations import seconds
from quiesce.model.errors import InvalidValue, PermanentError, StepFailed, UsageError, WaitTimeout
from quiesce.model.failures import Failure
from quiesce.model.signal import Signal
from quiesce.runtime.execution.context.context import Context
from quiesce.runtime.execution.context.step_functions import DISCARDED
from quiesce.runtime.machines.declaration import After, Model, On, State, Transition

# The names of the instance's variables.
STATE = "state"
POSITION = "machine"
REFUSAL = "last-refusal"


def event_variable(number: int) -> str:
    return f"event-{number}"


@dataclass(frozen=True)
class MachineSnapshot(Generic[Model]):
    """The state and model of a machine at one moment. It is also the result of one that has finished."""

    state: str
    """The state's name."""
    model: Model
    """The machine's data, after the fold of the last transition."""
    since: datetime
    """When the machine entered this state."""
    transitions: int
    """How many transitions it has made, not counting its start."""


@dataclass(frozen=True)
class Position(Generic[Model]):
    """What one epoch leaves for the next."""

    snapshot: MachineSnapshot[Model]
    entering: Transition | None
    """The event that the state's enter action has yet to be run for."""


@dataclass(frozen=True)
class Decision(Generic[Model]):
    """The chosen transition, its event and the resulting model. A refusal has no event."""

    way: int = 0
    """The transition's index among those that the state has for this signal."""
    moves: bool = False
    """Whether the transition has a `to`, and so leaves the state."""
    event: Transition | None = None
    model: Model | None = None


@dataclass(frozen=True)
class Chart:
    """A machine's checked declaration."""

    states: Mapping[str, State[Any]]
    payload_types: Mapping[str, Any]
    model: Any
    fold: Callable[[Any, Transition], Any] | None

    def typed(self, generic: Any) -> Any:
        """Return a generic class with the machine's model as its type argument."""
        return generic[self.model]

    def rebuilt(self, event: Transition) -> Transition:
        """Return the event with its payload rebuilt as the declared type."""
        codec = codec_for(self.payload_types.get(event.signal or "", Any))
        return dataclasses.replace(event, payload=codec.decode(dumps(event.payload), "its payload"))

    def folded(self, model: Any, event: Transition) -> Any:
        """Return the model after the event."""
        if self.fold is None:
            return model
        # A copy, so that a fold which changes the model and then raises has changed nothing.
        folded = self.fold(copy.deepcopy(model), event)
        if folded is None:
            raise PermanentError("fold must return the model")
        return folded


class Epoch:
    """Enters the current state, waits for one signal or timeout, makes the transition, and restarts the workflow."""

    def __init__(self, chart: Chart, ctx: Context) -> None:
        self._chart = chart
        self._ctx = ctx

    async def run(self, initial: Any) -> MachineSnapshot[Any]:
        chart, ctx = self._chart, self._ctx
        # Variables are live: read outside a step, a replay would take this epoch's transition for its start.
        position: Position[Any] = await ctx.step("load", self._load, initial, type=chart.typed(Position))
        before = position.snapshot
        state = chart.states.get(before.state)
        if state is None:
            error = UsageError(f"the machine is in the state {before.state!r}, which it no longer declares")
            await self._hold("load", error)
        if position.entering is not None:
            await self._act("enter", state.enter, before.model, position.entering)
        if not state.ways:
            return before
        signal = await self._next_signal(state, before)
        try:
            decision = await ctx.step("decide", self._decide, state, before, signal, type=chart.typed(Decision))
        except StepFailed as failure:
            if signal is None:
                raise
            # Its payload is too large or too deep to be kept as an event.
            decision = self._refuse(state, signal, failure.message)
        self._save_position(await self._apply(state, before, decision))
        await ctx.restart()
        raise AssertionError("ctx.restart does not return")

    async def _load(self, initial: Any) -> Position[Any]:
        position: Position[Any] | None = await self._ctx.get(POSITION, type=self._chart.typed(Position))
        if position is None:
            start = self._event(0, None, next(iter(self._chart.states)))
            position = Position(MachineSnapshot(start.target, initial, start.at, 0), start)
            self._ctx.checkpoint(event_variable(0), start)
            self._save_position(position)
        return position

    def _save_position(self, position: Position[Any]) -> None:
        """Checkpoint the position. It is written with the next step's outcome or the restart, in the same commit."""
        self._ctx.checkpoint(POSITION, position)
        self._ctx.checkpoint(STATE, position.snapshot.state)

    def _event(self, number: int, source: str | None, target: str, signal: Signal | None = None) -> Transition:
        ctx = self._ctx
        id = ctx.idempotency_key(f"transition-{number}")
        name, payload = signal or (None, None)
        return Transition(id, ctx.instance_id, number, ctx.now(), source, target, name, payload)

    async def _next_signal(self, state: State[Any], before: MachineSnapshot[Any]) -> Signal | None:
        """Wait for the next signal, or return None at the state's timeout.

        Signals that only other states allow are taken too, or they would apply once the state changed.
        """
        lengths = [seconds(way.duration) for way in state.ways if isinstance(way, After)]
        due = before.since + timedelta(seconds=lengths[0]) if lengths else None
        if due is not None and not self._chart.payload_types:
            await self._ctx.sleep("wait", due)
            return None
        try:
            return await self._ctx.wait_any("wait", list(self._chart.payload_types), timeout=due)
        except WaitTimeout:
            return None

    def _decide(self, state: State[Any], before: MachineSnapshot[Any], signal: Signal | None) -> Decision[Any]:
        try:
            return self._choose(state, before, signal)
        except BaseException as error:
            if signal is None:
                raise
            # A retry would meet the same signal again, so one bad payload would end the machine for good.
            return self._refuse(state, signal, str(Failure.of(error)))

    def _refuse(self, state: State[Any], signal: Signal | None, reason: str) -> Decision[Any]:
        if signal is not None:
            self._ctx.log.warning("The signal %r is refused in the state %r: %r", signal.name, state.name, reason)
            self._ctx.checkpoint(REFUSAL, {"signal": signal.name, "state": state.name, "reason": reason})
        return Decision()

    def _choose(self, state: State[Any], before: MachineSnapshot[Any], signal: Signal | None) -> Decision[Any]:
        chart = self._chart
        refusal = "the state does not allow it"
        for index, way in enumerate(_transitions_for(state, signal.name if signal else None)):
            event = self._event(before.transitions + 1, state.name, way.to or state.name, signal)
            rebuilt = chart.rebuilt(event)
            if isinstance(way, After) or way.guard is None or _passes(way.guard, before.model, rebuilt):
                model = self._storable(chart.folded(before.model, rebuilt))
                return Decision(way=index, moves=way.to is not None, event=event, model=model)
            refusal = "its guard says no"
        return self._refuse(state, signal, refusal)

    def _storable(self, model: Any) -> Any:
        codec, what = codec_for(self._chart.model), "the folded model"
        return codec.decode(codec.encode(model, what, 2**62), what)

    async def _apply(self, state: State[Any], before: MachineSnapshot[Any], decision: Decision[Any]) -> Position[Any]:
        event = decision.event
        if event is None:
            return Position(before, None)
        if decision.moves:
            await self._act("leave", state.leave, before.model, event)
        # A slice, since a deploy may have removed the transition after it was decided.
        for way in _transitions_for(state, event.signal)[decision.way : decision.way + 1]:
            await self._act("action", way.action, decision.model, event)
        self._ctx.checkpoint(event_variable(event.number), event)
        since = event.at if decision.moves else before.since
        entering = event if decision.moves else None
        return Position(MachineSnapshot(event.target, decision.model, since, event.number), entering)

    async def _act(self, step: str, action: Callable[..., object] | None, model: Any, event: Transition) -> None:
        if action is None:
            return
        try:
            rebuilt = self._chart.rebuilt(event)
        except InvalidValue as error:  # It fitted when the transition was decided.
            await self._hold(step, error)
        # Copies, since a replay skips the action and must still see what the first run saw.
        await self._ctx.step(step, action, copy.deepcopy(model), rebuilt, type=DISCARDED)

    async def _hold(self, step: str, error: Exception) -> NoReturn:
        """Have the instance held, since this declaration cannot follow its past."""
        cycle = self._ctx._cycle
        with cycle.branches:
            await cycle.stop_for_mismatch(step, error)


def _passes(guard: Callable[[Any, Transition], object], model: Any, event: Transition) -> bool:
    """Call a guard on copies, so that it changes nothing."""
    verdict = guard(*copy.deepcopy((model, event)))
    # Each of these objects is truthy, so the guard would always pass.
    if inspect.isawaitable(verdict) or inspect.isgenerator(verdict) or inspect.isasyncgen(verdict):
        if inspect.iscoroutine(verdict):
            verdict.close()
        raise UsageError("a guard must give True or False; work that waits belongs in an action")
    return bool(verdict)


def _transitions_for(state: State[Any], signal: str | None) -> list[On[Any] | After[Any]]:
    """Return the state's transitions for a signal, or its timeout if `signal` is None."""
    return [way for way in state.ways if (way.signal if isinstance(way, On) else None) == signal]
