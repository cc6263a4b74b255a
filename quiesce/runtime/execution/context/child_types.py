"""What the `ctx` calls of children take and give."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from quiesce.model.errors import RecordedError, UsageError
from quiesce.model.names import check_choice
from quiesce.model.statuses import Status
from quiesce.runtime.declaration.definition import Definition
from quiesce.runtime.declaration.workflow import Call

Result = TypeVar("Result", covariant=True)


@dataclass(frozen=True)
class Child(Generic[Result]):
    """A child that `ctx.spawn` has started. Pass it to `ctx.join`. `id` is the child's instance id."""

    id: str
    _spawned: str = field(repr=False, compare=False)
    """The value of the spawn's record, with which that of the join begins."""
    _definition: Definition


class Stage:
    """A group of children that run in parallel, for `ctx.stages`.

    Args:
        *calls: Each child with its input: `my_workflow.call(input)`.
        on_failure: With "stop", a child that ends without a result makes the later stages `Unreachable`. With
            "continue", they still run.
    """

    def __init__(self, *calls: Call[Any], on_failure: Literal["stop", "continue"] = "stop") -> None:
        check_choice("on_failure", on_failure, ("stop", "continue"))
        self._calls = check_calls("Stage", calls)
        self._stops = on_failure == "stop"


@dataclass(frozen=True)
class MemberReport:
    """How one child of a stage ended. It has a `result` if it finished, and else `error_type` and `message`."""

    id: str
    workflow: str
    status: Status
    result: Any = None
    error_type: str | None = None
    message: str | None = None


@dataclass(frozen=True)
class StageReport:
    """The outcome of `ctx.stages`: for each stage, a `MemberReport` for each of its children, in order."""

    stages: list[list[MemberReport]]

    @property
    def succeeded(self) -> bool:
        """Whether every child of every stage has finished."""
        return all(member.status is Status.FINISHED for stage in self.stages for member in stage)


class StageFailed(RecordedError):
    """A stage failed, and the later ones were not started. `report` says how each child ended."""

    def __init__(self, name: str, report: StageReport) -> None:
        super().__init__(name, report)
        self.report = report

    def __str__(self) -> str:
        failed = [it for stage in self.report.stages for it in stage if it.status in (Status.FAULTED, Status.CANCELLED)]
        return f"stages {self.name!r} stopped: " + "; ".join(f"{it.workflow}: {it.message}" for it in failed[-3:])


def check_calls(what: str, calls: Sequence[object]) -> list[Call[Any]]:
    checked = [call for call in calls if isinstance(call, Call)]
    if len(checked) != len(calls):
        raise UsageError(f"{what} takes workflows with their input: write my_workflow.call(input)")
    return checked
