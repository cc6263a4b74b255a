"""What the timeline says of one record, where its stored form would mislead."""

import re

from quiesce.model.codec.plain import loads
from quiesce.model.statuses import TERMINAL, Kind, Status, StepStatus
from quiesce.model.views import InstanceSummary
from quiesce.storage.inspection.history import Step
from quiesce.storage.records import joins
from quiesce.storage.records.forgotten_steps import PREVIEW

_OPEN = (StepStatus.WAITING, StepStatus.RETRYING)
_LIVE_CHILD = re.compile(f" is ({'|'.join(set(Status) - TERMINAL)})$")


def status_of(step: Step, instance: InstanceSummary) -> str:
    """A cancel leaves a call's record open, and nothing closes a compensation that is never needed."""
    is_over = step.is_forgotten or instance.status in TERMINAL
    if step.kind == Kind.COMPENSATION:
        return _status_of_compensation(step, is_over)
    if step.status in _OPEN and (is_over or instance.compensating or _has_moved_on(step, instance)):
        return "Cancelled"
    # A wait for children is stored as failed if its parent ends before they do.
    if step.kind in joins.KINDS and step.error and _LIVE_CHILD.search(loads(step.error)["message"]):
        return "Cancelled"
    return "Cut off" if step.status == StepStatus.STARTED and is_over else step.status


def _status_of_compensation(step: Step, is_over: bool) -> str:
    is_spent = step.status == StepStatus.SUCCEEDED and not step.attempts
    if is_spent or (is_over and step.status == StepStatus.ARMED):
        return "Not run"
    return "Cancelled" if is_over and step.status in _OPEN else step.status


def _has_moved_on(step: Step, instance: InstanceSummary) -> bool:
    """Whether the workflow has cancelled the call itself, as `asyncio.timeout` does, and waits for other things."""
    names = {wait.name for wait in instance.waiting_for}
    # After an error outside any step it waits under its workflow's name, and then comes back to its open calls.
    return bool(names) and step.name not in names and instance.workflow not in names


def has_children(step: Step) -> bool:
    return step.kind in joins.KINDS_WITH_FAMILY


def child_of(step: Step) -> str | None:
    """The id of the call's child, if it is known to have only one."""
    value = _family_value(step)
    is_single = value and (value.get("count") == 1 or step.kind != Kind.CHILDREN)
    return joins.child_id(str(value["family"]), 0) if is_single else None


def result_of(step: Step) -> str | None:
    """The start of the result's JSON. A call for children stores theirs among its own notes, if they are short."""
    if step.status != StepStatus.SUCCEEDED:
        return None
    if not has_children(step):
        return None if step.kind == Kind.COMPENSATION and not step.attempts else step.preview
    results = _family_value(step).get("results")
    if not isinstance(results, list) or None in results:
        return None
    return str(results[0]) if len(results) == 1 else f"[{','.join(results)}]"


def _family_value(step: Step) -> dict[str, object]:
    is_whole = has_children(step) and step.preview and len(step.preview) <= PREVIEW
    return loads(step.preview) if is_whole else {}
