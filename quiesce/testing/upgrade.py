"""The upgrade drill: a workflow begins on old code, is stopped at each boundary in turn, and goes on with new code."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from quiesce.model.errors import UsageError
from quiesce.model.statuses import Hold, Status
from quiesce.model.views import CheckReport, FindingKind
from quiesce.runtime.check.diagnosis import Finding
from quiesce.runtime.check.findings import FindingTally, make_report
from quiesce.runtime.declaration.definition import Definition
from quiesce.runtime.declaration.workflow import Workflow, definition_of
from quiesce.runtime.execution.attempt import Step
from quiesce.runtime.execution.branches import CycleEnded
from quiesce.runtime.execution.context.context import Context
from quiesce.runtime.execution.cycle import Cycle
from quiesce.testing import faults
from quiesce.testing.drill_host import DrillHost
from quiesce.testing.host import Stuck, TestHost
from quiesce.testing.scenario import ROOT_ID, Scenario, SignalSender, outcome_of, unattended

Code = Workflow[Any, Any] | Sequence[Workflow[Any, Any]]

# The old node stops between steps, and lets those in flight on other branches finish.
_STOP_AT_BOUNDARIES: dict[str, Any] = {"handover_after": 0, "drain_deadline": "1h", "shutdown_timeout": "2h"}


async def upgrade_drill(
    old: Code,
    new: Code,
    input: object = None,
    *,
    signals: Mapping[str, object] | Iterable[tuple[str, object]] = (),
    deps: Callable[[], Any] | None = None,
    setup: Callable[[TestHost], object] | None = None,
    expect_failure: bool = False,
    **options: Any,
) -> CheckReport:
    """Check that new code can take over an instance of old code, wherever a deploy finds it.

    The boundaries are before each step, at each wait, and just before each workflow ends, its children's included. For
    each one, the old code runs up to it on a new `TestHost`. The new code is then checked as by `Host.check`, and
    continues the instance to its end. Steps that are not faked really run, once for each boundary.

    Args:
        old: The workflow as it is deployed, or a list of it and then the workflows that it starts.
        new: The workflow, or all the workflows, of the next release. They are matched by name and version.
        input: The input, as the old code takes it.
        signals: Payloads by signal name, or (name, payload) pairs to send a name twice. Each is sent once to an
            instance, when that waits for it under either code. A wait that gets none times out.
        deps: Called for each run to make its `ctx.deps`. It may be async, as may `setup`.
        setup: Called with each run's `TestHost`, for example to install fakes. They apply to both codes.
        expect_failure: The old code is meant to fail, as when compensations are drilled.
        **options: Passed to `TestHost`.

    Returns:
        The report of `Host.check`, with boundaries in the place of instances: `checked` and each finding's `count`
        count them, and `ids` names them. An instance that ends in another status than under the old code is a
        `mismatch`, and one that is left waiting has `moved`.

    Raises:
        UsageError: An argument is not valid, or the old code alone never ends or contradicts `expect_failure`.

    Example:
        report = await upgrade_drill(released.fulfil, fulfil, {"total": 30}, signals={"packed": None})
        assert report.ok, report.findings
    """
    old_code, new_code = _definitions("old", old), _definitions("new", new)
    scenario = Scenario(old_code[0], input, signals, deps, setup, expect_failure, options)
    undisturbed = _Run(scenario, old_code, await scenario.make_deps(), stop_at=None)
    await undisturbed.perform(new_code)
    scenario.check_undisturbed(undisturbed.status, undisturbed.outcome, "list its children after it in `old`")
    tally = FindingTally()
    checked = 0
    for number in range(len(undisturbed.boundaries)):
        run = _Run(scenario, old_code, await scenario.make_deps(), stop_at=number)
        await run.perform(new_code)
        if run.stopped_at is not None:  # Otherwise chance has led this run along a shorter path.
            checked += 1
            for workflow, finding in run.findings(undisturbed.status):
                tally.add(workflow, finding, run.stopped_at)
    return make_report(checked, 0, tally.findings())


def _definitions(name: str, code: Code) -> list[Definition]:
    workflows = code if isinstance(code, list | tuple) else [code]
    if not workflows:
        raise UsageError(f"the drill needs a workflow in `{name}`")
    return [definition_of(workflow) for workflow in workflows]


class _Stopped(Exception):
    """The old code has been stopped at the run's boundary."""


class _Run:
    """One instance, which changes code at the boundary with the number `stop_at`, or never."""

    def __init__(self, scenario: Scenario, old_code: Sequence[Definition], deps: Any, stop_at: int | None) -> None:
        self.boundaries: dict[str, None] = {}
        """Those that the old code has reached, in order. Instances of one workflow share theirs."""
        self.stopped_at: str | None = None
        self.status = Status.PENDING
        self.outcome = ""
        self._scenario = scenario
        self._stop_at = stop_at
        self._instances: dict[str, None] = {}
        self._checked: list[tuple[str, Finding]] = []
        self._held: list[tuple[str, Finding]] = []
        self._old_code = [self._observed(definition) for definition in old_code]
        self._host = DrillHost(
            self._old_code, self._before_attempt, deps=deps, **scenario.options | _STOP_AT_BOUNDARIES
        )
        self._sender = SignalSender(scenario, self._host, self._instances)

    async def perform(self, new_code: Sequence[Definition]) -> None:
        host = self._host
        async with host:
            await self._scenario.set_up(host)
            await host.submit(self._old_code[0], self._scenario.input, id=ROOT_ID)
            with contextlib.suppress(_Stopped):
                await self._run_to_end(self._stop_or_signal)
            if self.stopped_at is not None:
                await self._deploy(new_code)
                await self._run_to_end(self._sender.send)
                self._held = await self._find_held()

    def findings(self, expected: Status) -> list[tuple[str, Finding]]:
        """What is wrong at this run's boundary, with the name of each finding's workflow."""
        if any(finding.kind != "added" for _, finding in self._checked):
            return self._checked  # How the instance went on is only a consequence.
        if self._held or self.status is expected:
            return self._held or self._checked
        kind: FindingKind = "moved" if self.status is Status.SUSPENDED else "mismatch"
        return [(self._scenario.root.name, Finding(kind, f"continued on the new code, it gives {self.outcome}"))]

    async def _run_to_end(self, on_idle: Callable[[], Any]) -> None:
        handle = self._host.handle(ROOT_ID)
        try:
            await self._host.run_to_end(handle, on_idle)
        except Stuck as stuck:
            self.status, self.outcome = Status.SUSPENDED, f"no result: {stuck}"
        else:
            info = await handle.describe()
            self.status, self.outcome = info.status, outcome_of(info)

    async def _deploy(self, new_code: Sequence[Definition]) -> None:
        report = await self._host.deploy([self._observed(definition) for definition in new_code])
        self._checked = [(it.workflow, Finding(it.kind, it.detail)) for it in report.findings]

    async def _find_held(self) -> list[tuple[str, Finding]]:
        described = [await self._host.handle(id).describe() for id in self._instances]
        held = {info.workflow for info in described if info.held_by is Hold.CODE}
        return [(name, Finding("mismatch", "continued on the new code, it is held")) for name in sorted(held)]

    def _observed(self, definition: Definition) -> Workflow[Any, Any]:
        @functools.wraps(definition.function)
        async def function(ctx: Context[Any], *args: Any) -> Any:
            self._instances[ctx.instance_id] = None
            if ctx.instance_id == ROOT_ID:
                ctx._cycle.instance.firing = self._scenario.firing()
            result = await definition.function(ctx, *args)
            if self._is_stop(definition.name, "before its end"):
                faults.interrupt(ctx._cycle)
                raise CycleEnded
            return result

        return unattended(definition, function)

    async def _before_attempt(self, cycle: Cycle, step: Step) -> None:
        if self._is_stop(cycle.instance.workflow, f"before {step.name!r}"):
            await cycle.stop_here()
        await self._host.apply_script(cycle, step)

    async def _stop_or_signal(self) -> bool:
        """The old code is idle: each wait is a boundary."""
        for id in list(self._instances):
            info = await self._host.handle(id).describe()
            for wait in info.waiting_for or ():
                self._is_stop(info.workflow, f"at {wait.name!r}")
        if self.stopped_at is not None:
            raise _Stopped
        return await self._sender.send()

    def _is_stop(self, workflow: str, place: str) -> bool:
        """Note a boundary. If it is this run's, begin the old node's drain and return True."""
        if self.stopped_at is not None:
            return False
        boundary = place if workflow == self._scenario.root.name else f"{workflow} {place}"
        self.boundaries[boundary] = None
        if len(self.boundaries) - 1 != self._stop_at:
            return False
        self.stopped_at = boundary
        self._host.begin_drain()
        return True
