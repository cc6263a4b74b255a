"""One run of a drill: injects its interruption, records each call, and compares replays with earlier cycles."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from quiesce.model.codec import annotations
from quiesce.model.durations import Micros
from quiesce.model.statuses import Kind
from quiesce.runtime.declaration.definition import Definition
from quiesce.runtime.declaration.workflow import Workflow
from quiesce.runtime.execution.attempt import Step
from quiesce.runtime.execution.branches import CycleEnded
from quiesce.runtime.execution.context.context import Context
from quiesce.runtime.execution.cycle import Cycle
from quiesce.testing import faults
from quiesce.testing.report import Change, Finding, contrast
from quiesce.testing.scenario import ROOT_ID, unattended
from quiesce.testing.snapshots import bound_values, services_in, snapshot

CLOCK_STEP: Micros = 1_000
"""How far the clock moves at each interruption, and between the starts of two runs."""

# A random choice of two outside a step comes out the same in all of these replays once in 65,536 drills.
_REPLAYS_AT_END = 16
# The methods of `ctx` that are recorded.
_CALLS = ("step", "transaction", "compensate", "sleep", "wait", "wait_any")
_CALLS_OF_CHILDREN = ("run", "map", "parallel", "race", "spawn", "join", "stages")
# The parameters of those methods that are compared.
# Durations are left out: they are stored by the first cycle, so jitter in them is harmless.
_ONE_ARGUMENT = ("call", "child", "signal")
_MANY_ARGUMENTS = ("args", "calls", "inputs", "stages", "signals")


class Place(NamedTuple):
    """Where every instance of a workflow is interrupted.

    Without `step`, the step is identified by `ordinal`: its position among the steps, in order of first attempt.
    """

    workflow: str
    when: faults.When | Literal["end"]
    step: str | None = None
    ordinal: int = 0


class CallKey(NamedTuple):
    """Identifies one named `ctx` call of one instance."""

    instance: str
    epoch: int
    workflow: str
    name: str

    @property
    def label(self) -> str:
        return self.name if self.instance == ROOT_ID else f"{self.workflow}/{self.name}"


class _Argument(NamedTuple):
    value: object
    text: str
    """The snapshot of the value at the time of the call."""


@dataclass
class _Epoch:
    """What the cycles of one instance have done since its steps were last cleared."""

    calls: dict[str, list[_Argument]] = field(default_factory=dict)
    """The arguments with which each call was first made, by the call's name."""
    ordinals: dict[str, int] = field(default_factory=dict)
    """Each step's position, in order of first attempt."""
    interruptions: int = 0
    discarded_outcome: str | None = None
    """How the previous cycle ended, if it was interrupted at its end to force a replay."""


class RunObserver:
    """Interrupts one run at `place`, or nowhere, and collects what the drill compares. `where` describes the place."""

    def __init__(self, place: Place | None, where: str, deps: object) -> None:
        self.arguments: dict[CallKey, str] = {}
        self.attempts: Counter[CallKey] = Counter()
        self.places: list[Place] = []
        self.findings: list[Finding] = []
        self.instances: dict[str, None] = {}
        self._place = place
        self._where = where
        self._epochs: dict[tuple[str, int], _Epoch] = {}
        self._services = services_in(deps)  # Kept, so that no other object takes one of their ids.
        self._opaque = set(map(id, self._services))

    @property
    def was_interrupted(self) -> bool:
        return any(epoch.interruptions for epoch in self._epochs.values())

    def instrumented(self, definition: Definition, firing: str | None) -> Workflow[Any, Any]:
        """Return a copy of the workflow that reports to this observer."""

        @functools.wraps(definition.function)
        async def function(ctx: Context[Any], *args: Any) -> Any:
            cycle = ctx._cycle
            made = self._wrap_calls(ctx, definition)
            # Children's ids, and so their idempotency keys, must be the same in every run.
            cycle.child_seed = 0
            if ctx.instance_id == ROOT_ID:
                cycle.instance.firing = firing
            try:
                result = await definition.function(ctx, *args)
            except Exception as error:
                self._record_end(cycle, f"raising {type(error).__name__}", None)
                raise
            self._record_end(cycle, snapshot(result, self._opaque), made)
            return result

        return unattended(definition, function)

    def _wrap_calls(self, ctx: Context[Any], definition: Definition) -> set[str]:
        """Make the methods of `ctx` record their calls. Return the set that collects the names of this cycle's."""
        cycle = ctx._cycle
        restart = ctx.restart
        made: set[str] = set()
        self.instances[ctx.instance_id] = None

        def recording(method: Callable[..., Any], *args: Any, **options: Any) -> Any:
            call = annotations.signature(method).bind(*args, **options)
            given = call.arguments
            for name in _MANY_ARGUMENTS:
                if isinstance(given.get(name), Iterator):  # Both the method and the snapshot read it.
                    given[name] = list(given[name])
            pending = method(*call.args, **call.kwargs)
            values = bound_values(given["fn"], definition, cycle.branches.has_branched) if "fn" in given else []
            values += [given[name] for name in _ONE_ARGUMENT if name in given]
            values += [value for name in _MANY_ARGUMENTS for value in given.get(name, ())]
            if not cycle.closed and given["name"] not in made:
                made.add(given["name"])
                self._record_call(cycle, given["name"], values)
            return pending

        async def restarting(*args: Any, **options: Any) -> Any:
            arguments = snapshot([*args, *options.values()], self._opaque).removeprefix("[").removesuffix("]")
            self._record_end(cycle, f"restart({arguments})", made)
            return await restart(*args, **options)

        for name in (*_CALLS, *_CALLS_OF_CHILDREN):
            setattr(ctx, name, functools.partial(recording, getattr(ctx, name)))
        vars(ctx)["restart"] = restarting
        return made

    def _epoch(self, cycle: Cycle) -> _Epoch:
        return self._epochs.setdefault((cycle.instance.id, cycle.instance.epoch), _Epoch())

    def _record_call(self, cycle: Cycle, name: str, values: list[object]) -> None:
        epoch, key = self._epoch(cycle), _key(cycle, name)
        now = [_Argument(value, snapshot(value, self._opaque)) for value in values]
        if name not in epoch.calls:
            if epoch.discarded_outcome is not None and not epoch.discarded_outcome.startswith("raising"):
                self._add_finding("steps", key.label, f"a replay made the new call {key.label!r}")
            epoch.calls[name] = now
            self.arguments[key] = _listed(now)
            return
        before = epoch.calls[name]
        if _differ(before, now):
            change = contrast(_listed(before), _listed(now))
            self._add_finding("arguments", key.label, f"a replay changed the arguments of {key.label!r} {change}")

    def _record_end(self, cycle: Cycle, outcome: str, made: set[str] | None) -> None:
        """Compare how the workflow's function ended with its previous cycle, and force another replay if that is due.

        `made` has the names of this cycle's calls. It is None if the function raised, since its other branches may
        then have stopped anywhere.
        """
        if cycle.closed or cycle.is_compensating:
            return
        epoch, workflow = self._epoch(cycle), cycle.instance.workflow
        self.places.append(Place(workflow, "end"))
        for name in epoch.calls:
            if made is not None and name not in made:
                label = _key(cycle, name).label
                self._add_finding("steps", label, f"a replay left out the call {label!r}")
        if epoch.discarded_outcome not in (None, outcome):
            change = contrast(epoch.discarded_outcome or "", outcome)
            self._add_finding("result", None, f"a replay changed the result of {workflow} {change}")
        epoch.discarded_outcome = None
        if self._place == Place(workflow, "end") and epoch.interruptions < _REPLAYS_AT_END and not self.findings:
            epoch.interruptions += 1
            epoch.discarded_outcome = outcome
            _interrupt(cycle)
            raise CycleEnded

    def _add_finding(self, changed: Change, step: str | None, detail: str) -> None:
        self.findings.append(Finding(changed, step, self._where, detail))

    def before_attempt(self, cycle: Cycle, step: Step) -> None:
        """Record the places at which this step can be interrupted, and interrupt it if one is this run's."""
        epoch = self._epoch(cycle)
        workflow = cycle.instance.workflow
        place = self._place
        ordinal = epoch.ordinals.setdefault(step.name, len(epoch.ordinals))
        moments = [when for when in faults.MOMENTS if when != "during" or step.kind is not Kind.TRANSACTION]
        self.places += [Place(workflow, when, step.name, ordinal) for when in moments]
        if place is not None and place.when != "end" and place.workflow == workflow and not epoch.interruptions:
            is_the_place = place.ordinal == ordinal if place.step is None else place.step == step.name
            if is_the_place:
                epoch.interruptions = 1
                if place.when == "before":
                    _interrupt(cycle)
                    return
                faults.interrupt_inside(cycle, step, place.when, functools.partial(_interrupt, cycle))
        if step.kind is not Kind.TRANSACTION:  # An interrupted transaction is rolled back, so it takes effect once.
            self.attempts[_key(cycle, step.name)] += 1


def _interrupt(cycle: Cycle) -> None:
    if not cycle.closed:
        # Time must pass, or `ctx.now()` outside a step would go unnoticed. It is too little to reach a timeout.
        cycle.services.store.clock.offset += CLOCK_STEP
        faults.interrupt(cycle)


def _key(cycle: Cycle, name: str) -> CallKey:
    return CallKey(cycle.instance.id, cycle.instance.epoch, cycle.instance.workflow, name)


def _listed(arguments: list[_Argument]) -> str:
    return f"({', '.join(argument.text for argument in arguments)})"


def _differ(before: list[_Argument], now: list[_Argument]) -> bool:
    if len(before) != len(now):
        return True
    # The very same object in two cycles is a service or a global, so its contents are allowed to change.
    return any(old.value is not new.value and old.text != new.text for old, new in zip(before, now, strict=True))
