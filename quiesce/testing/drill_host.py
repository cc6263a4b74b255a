"""The host of one run of a drill, with the controls that a `TestHost` does not give to users."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from quiesce.model.durations import Micros
from quiesce.model.statuses import Trigger
from quiesce.model.views import CheckReport
from quiesce.runtime.client.handle import Handle
from quiesce.runtime.declaration.catalog import Catalog
from quiesce.runtime.declaration.workflow import Workflow
from quiesce.runtime.execution.attempt import Step
from quiesce.runtime.execution.cycle import BeforeAttempt, Cycle
from quiesce.testing.host import TestHost


class DrillHost(TestHost):
    def __init__(
        self,
        workflows: Iterable[Workflow[Any, Any]],
        before_attempt: BeforeAttempt,
        clock_offset: Micros = 0,
        /,
        **options: Any,
    ) -> None:
        """`before_attempt` must call `apply_script`, so that the drill chooses what comes before the user's fakes."""
        super().__init__(workflows, **options)
        self._before_attempt = before_attempt
        self._clock.offset = clock_offset

    async def apply_script(self, cycle: Cycle, step: Step) -> None:
        """Apply the fakes, stalls and interruptions that the user has asked for."""
        await self._script.before_attempt(cycle, step)

    async def run_to_end(self, handle: Handle[Any], on_idle: Callable[[], Awaitable[bool]]) -> None:
        """Move the clock until the instance ends, or raise Stuck. `on_idle` says whether it has made new work."""
        await self._skip_to_end(handle, None, on_idle)

    def begin_drain(self) -> None:
        self._node().drain.begin(Trigger.DEACTIVATION)

    async def deploy(self, workflows: Iterable[Workflow[Any, Any]]) -> CheckReport:
        """Stop the node, check `workflows` against the stored instances, and start a node that runs them."""
        await self._stop(Trigger.STOP_SIGNAL)
        self._catalog = Catalog(workflows, self._catalog.on_fault)
        report = await self.check(all=True)
        await self.__aenter__()
        return report
