"""The shutdown drill: the same workflow, undisturbed and then interrupted at every place in turn."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from quiesce.model.errors import UsageError
from quiesce.model.statuses import Status
from quiesce.runtime.declaration.catalog import Catalog
from quiesce.runtime.declaration.definition import Definition
from quiesce.runtime.declaration.workflow import Workflow, definition_of
from quiesce.runtime.execution.attempt import Step
from quiesce.runtime.execution.cycle import Cycle
from quiesce.testing.drill_host import DrillHost
from quiesce.testing.host import Stuck, TestHost
from quiesce.testing.observer import CLOCK_STEP, CallKey, Place, RunObserver
from quiesce.testing.report import Change, DrillReport, Finding, contrast
from quiesce.testing.scenario import ROOT_ID, Scenario, SignalSender, await_if_needed, outcome_of, require_function
from quiesce.testing.snapshots import snapshot

# With this many repeats, a step's own randomness is blamed on an interruption in at most one of 4 ** 6 cases.
_CONFIRMATIONS = 6
_PLACE_WORDING = {"before": "before {}", "during": "during {}", "after": "after {} ran and before it was recorded"}

Observation = CallKey | Change
"""One thing that is compared between runs: the arguments of one call, the result, or the effects."""


async def shutdown_drill(
    workflow: Workflow[Any, Any],
    input: object = None,
    *,
    workflows: Iterable[Workflow[Any, Any]] = (),
    signals: Mapping[str, object] | Iterable[tuple[str, object]] = (),
    deps: Callable[[], Any] | None = None,
    setup: Callable[[TestHost], object] | None = None,
    effects: Callable[[Any], object] | None = None,
    expect_failure: bool = False,
    **options: Any,
) -> DrillReport:
    """Check that a workflow does the same wherever a deploy interrupts it.

    The workflow is run undisturbed, and then again for each place at which it could be stopped: before, during and
    after each step, its children's included, and as each workflow ends. Each run has a new `TestHost`. Steps that are
    not faked really run, many times.

    Args:
        workflow: The workflow to drill.
        input: Its input.
        workflows: The workflows that it starts as children.
        signals: Payloads by signal name, or (name, payload) pairs to send a name twice. Each is sent once to an
            instance, when that waits for it. A wait that gets none times out.
        deps: Called for each run to make its `ctx.deps`. It may be async, as may `setup` and `effects`.
        setup: Called with each run's `TestHost`, for example to install fakes.
        effects: Called with the run's deps when it has ended, to return its side effects. They are compared like the
            result, which finds a step that is not safe to repeat.
        expect_failure: The undisturbed run is meant to fail, as when compensations are drilled.
        **options: Passed to `TestHost`.

    Returns:
        The report. Findings do not raise: call its `check()`.

    Raises:
        UsageError: An argument is not valid, or the undisturbed run never ends or contradicts `expect_failure`.

    Example:
        report = await shutdown_drill(invite, "a@example.com", signals={"confirmed": True})
        report.check()
    """
    require_function("effects", effects)
    if isinstance(workflows, Workflow):
        raise UsageError("the drill takes workflows=[child]")
    scenario = Scenario(definition_of(workflow), input, signals, deps, setup, expect_failure, options)
    return await _Drill(scenario, list(Catalog([workflow, *workflows]).versions.values()), effects).perform()


class _Run(NamedTuple):
    observer: RunObserver
    observations: dict[Observation, str]
    status: Status


@dataclass
class _Drill:
    scenario: Scenario
    definitions: list[Definition]
    effects: Callable[[Any], object] | None
    findings: dict[tuple[Change, str | None], Finding] = field(default_factory=dict)
    varying: set[Observation] = field(default_factory=set)
    """What has been seen to differ between undisturbed runs."""
    runs: int = 0

    async def perform(self) -> DrillReport:
        undisturbed = await self._run(None, "suspended and woken, with no interruption")
        self._add_findings(undisturbed.observer.findings)
        if not self.findings:
            result = undisturbed.observations["result"]
            self.scenario.check_undisturbed(undisturbed.status, result, "name its children in workflows=")
        # One run for each step name, even if instances reach the step at different ordinals.
        places = {place._replace(ordinal=0): place for place in undisturbed.observer.places}.values()
        ran_twice: dict[str, None] = {}
        for place in places:
            where = self._describe(place)
            run = await self._run(place, where)
            if not run.observer.was_interrupted:
                # The step's name differs in each run, as with a generated id in it, so find it by its ordinal.
                place = place._replace(step=None)
                run = await self._run(place, where)
            self._add_findings(run.observer.findings)
            await self._compare(undisturbed, run, place, where)
            for key, count in run.observer.attempts.items():
                if count > undisturbed.observer.attempts.get(key, count):
                    ran_twice[key.label] = None
        varying = [_label(observation) for observation in undisturbed.observations if observation in self.varying]
        return DrillReport(
            workflow=self.scenario.root.name,
            interruptions=[self._describe(place) for place in places],
            findings=list(self.findings.values()),
            ran_twice=list(ran_twice),
            varying=list(dict.fromkeys(varying)),
        )

    def _describe(self, place: Place) -> str:
        if place.when == "end":
            return f"interrupted as {place.workflow} ended"
        label = place.step if place.workflow == self.scenario.root.name else f"{place.workflow}/{place.step}"
        return "interrupted " + _PLACE_WORDING[place.when].format(repr(label))

    def _add_findings(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            self.findings.setdefault((finding.changed, finding.step), finding)

    async def _compare(self, undisturbed: _Run, run: _Run, place: Place, where: str) -> None:
        """Add a finding for each difference between the two runs that the interruption causes.

        A step may be random, so a difference counts only if it never shows in further undisturbed runs, and always
        shows in further interrupted ones.
        """
        expected = undisturbed.observations
        suspects: dict[Observation, Finding] = {}
        for observation in _differences(expected, run.observations):
            finding = _finding(observation, expected.get(observation), run.observations.get(observation), where)
            if observation not in self.varying and (finding.changed, finding.step) not in self.findings:
                suspects[observation] = finding
        for _ in range(_CONFIRMATIONS):
            if suspects:
                control = await self._run(None, where)
                self.varying.update(_differences(expected, control.observations))
                suspects = {key: finding for key, finding in suspects.items() if key not in self.varying}
            if suspects:
                repeat = await self._run(place, where)
                changed_again = set(_differences(expected, repeat.observations))
                suspects = {key: finding for key, finding in suspects.items() if key in changed_again}
        self._add_findings(suspects.values())

    async def _run(self, place: Place | None, where: str) -> _Run:
        scenario = self.scenario
        deps = await scenario.make_deps()
        observer = RunObserver(place, where, deps)
        firing = scenario.firing()
        instrumented = {definition: observer.instrumented(definition, firing) for definition in self.definitions}

        async def before_attempt(cycle: Cycle, step: Step) -> None:
            await host.apply_script(cycle, step)
            if not cycle.closed:
                observer.before_attempt(cycle, step)

        # Each run begins at a different time, so that a step which reads the clock is recognised as varying.
        host = DrillHost(instrumented.values(), before_attempt, self.runs * CLOCK_STEP, deps=deps, **scenario.options)
        self.runs += 1
        async with host:
            await scenario.set_up(host)
            handle = await host.submit(instrumented[scenario.root], scenario.input, id=ROOT_ID)
            try:
                await host.run_to_end(handle, SignalSender(scenario, host, observer.instances).send)
                info = await handle.describe()
                status = info.status
                result = outcome_of(info)
            except Stuck as stuck:
                status = Status.SUSPENDED
                result = f"no result: {stuck}"
            observations: dict[Observation, str] = {"result": result}
            observations.update(observer.arguments.items())
            if self.effects is not None:
                observations["effects"] = snapshot(await await_if_needed(self.effects(deps)))
        return _Run(observer, observations, status)


def _differences(expected: dict[Observation, str], found: dict[Observation, str]) -> list[Observation]:
    return [key for key in expected | found if found.get(key) != expected.get(key)]


def _label(observation: Observation) -> str:
    return observation.label if isinstance(observation, CallKey) else f"the {observation}"


def _finding(observation: Observation, expected: str | None, found: str | None, where: str) -> Finding:
    if not isinstance(observation, CallKey):
        return Finding(observation, None, where, f"the {observation} changed {contrast(expected or '', found or '')}")
    step = observation.label
    if expected is None or found is None:
        what = "was made" if expected is None else "is missing"
        return Finding("steps", step, where, f"the call {step!r} {what}, unlike in the undisturbed run")
    return Finding("arguments", step, where, f"the arguments of {step!r} changed {contrast(expected, found)}")
