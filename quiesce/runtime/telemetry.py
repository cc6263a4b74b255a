"""The hooks through which the runtime reports. This base class reports nothing; a host may give it OpenTelemetry."""

import contextlib
from collections.abc import Sequence
from typing import Protocol

from quiesce.model.views import DrainOutcome
from quiesce.storage.admission.submissions import Submission
from quiesce.storage.instances.cycles import Ending
from quiesce.storage.schema.instance import Fence, Instance, Outcome

NO_REPORT = contextlib.nullcontext()


class ReportedCycle(Protocol):
    """What telemetry may read of an execution cycle."""

    instance: Instance
    fence: Fence

    @property
    def closed(self) -> bool: ...

    @property
    def ending(self) -> Ending | None: ...

    def asked_to_stop(self) -> Ending | None: ...


class Telemetry:
    wraps_cycles = False
    """Whether `cycle` does anything. If not, it need not be called."""

    def submitting(self, submission: Submission) -> contextlib.AbstractContextManager[object]:
        """Wrap the write of a submission. It may set `submission.trace`."""
        return NO_REPORT

    def current_trace(self) -> str | None:
        """Return the trace context for a child that is started now, so that it continues its parent's trace."""
        return None

    def cycle(self, cycle: ReportedCycle) -> contextlib.AbstractContextManager[object]:
        """Wrap a whole cycle. On the way out its `ending` is set, unless it was abandoned."""
        return NO_REPORT

    def step(self, cycle: ReportedCycle, name: str, attempt: int) -> contextlib.AbstractContextManager[object]:
        """Wrap one attempt's function, whose failure passes as AttemptFailed. Not called for a replayed step."""
        return NO_REPORT

    def ended(self, outcomes: Sequence[Outcome]) -> None:
        """Report instances that have ended. Called on the writer's thread, after their commit."""

    def drained(self, outcome: DrainOutcome) -> None:
        """Report a drain's outcome. Called on the drain's thread."""
