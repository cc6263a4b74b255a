"""An instance's row as a write holds it, without its large columns."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

from quiesce.model.durations import Micros
from quiesce.model.statuses import CLAIMABLE, Hold, Status

UNBOUND = 0
"""The version of an instance that was submitted by name and that no node has seen yet."""

GENERATED_ID = "- "
"""Begins the `fingerprints` of a submission without a chosen id. To release 1.0 it is a hash that fits nothing."""

NO_HANDLER = ""
"""The `on_fault` of a handler and of its descendants, whose faults could otherwise start handlers without end."""

FAIR_START = 2**59
"""The positions from here to HELD_BY_CODE are not times, but turns that `admission.fair_queuing` gives out."""

HELD_BY_CODE = 2**60
"""Is added to the stored position of an instance that is held by code. Claims pass over such positions.

Release 1.0 fails on a `held_by` that it does not know, and must be able to continue the instance after a rollback. So
the row has no `held_by`, and stays in its ready queue. `InstanceRows` converts between the two forms.
"""


class JobPause(StrEnum):
    """An instance's part in a pause with `children=True`. To release 1.0 each of them is paused on its own."""

    ROOT = "root"
    """The pause was asked of it."""
    MEMBER = "member"
    """It is paused only because an ancestor is."""
    MEMBER_AND_OWN = "member+own"
    """An operator has also paused it on its own, so it stays paused when the ancestor is resumed."""


@dataclass(slots=True)
class Instance:
    key: str
    """`scope/id`. Other tables refer to an instance by it."""
    id: str
    workflow: str
    version: int
    created_at: Micros
    updated_at: Micros
    position: int
    """Its place in the queue, given when it was accepted or last woken."""
    status: str = Status.PENDING
    held_by: str | None = None
    queue: str | None = None
    """Derived by `queue_of` when the row is written, so that one index serves claims and limits."""
    priority: int = 0
    node: str | None = None
    source: str | None = None
    executions: int = 0
    interruptions: int = 0
    crashes: int = 0
    """How many times in a row it was orphaned with no new step recorded."""
    failures: int = 0
    """Attempts spent on errors raised outside steps."""
    epoch: int = 0
    revision: int = 0
    """Incremented by a retry after compensation, which gives new idempotency keys and keeps the earlier steps."""
    logged: int = 0
    """The number of its latest log entry."""
    nudges: int = 0
    """Incremented by whatever may end a wait, so that a cycle can tell whether it has missed anything."""
    has_mail: bool = False
    """Whether its inbox has an announced signal that no wait has consumed."""
    pausing: bool = False
    """Whether an operator has asked to pause it while its cycle runs."""
    auto_resume: bool = True
    compensable: bool = False
    """Set by every claim. Only release 1.0 reads it, and cancels without compensating where it is false."""
    ending: str | None = None
    """The status that follows its compensations. Kept afterwards, as the mark of a compensated instance."""
    waiting_for: str | None = None
    """JSON: the bookmarks of a suspended instance."""
    wake_at: Micros | None = None
    deadline: Micros | None = None
    parent: str | None = None
    parent_epoch: int | None = None
    family: str | None = None
    """Shared by the children of one call."""
    ordinal: int | None = None
    stage: int | None = None
    family_limit: int | None = None
    essential: bool = False
    """Whether its failure fails the parent's call, and stops later stages."""
    detached: bool = False
    concurrency_key: str | None = None
    rate_key: str | None = None
    order_key: str | None = None
    turn: int | None = None
    """Its place under `order_key`: zero once it has begun, and None between firings or while its parent holds it."""
    schedule: str | None = None
    firing: str | None = None
    trace: str | None = None
    fingerprints: str | None = None
    started_at: Micros | None = None
    finished_at: Micros | None = None
    has_streams: bool | None = None
    """Set by its first item. Without it, no table of streams is read or written."""
    submission_key: str | None = None
    """The `key` of `submit`, or that of its debounce."""
    carried: str | None = None
    """JSON: the values of its carried context variables, by name."""
    on_fault: str | None = None
    """The name of the workflow that its fault starts, or NO_HANDLER."""
    fair_key: str | None = None
    """The key under which it takes turns: its parent's, or else that of its workflow's `fair_by`."""
    fair_arrival: int | None = None
    """The position that its turn has replaced. Its start puts that back, so the two are equal after its turn."""
    limit_keys: str | None = None
    """JSON: all its keys under lists of limits. `concurrency_key` and `rate_key` are the first of each list."""
    job_pause: str | None = None
    """A `JobPause`. It can outlast the pause, as when release 1.0 resumes the instance."""

    def take_handler(self, name: str | None) -> None:
        """Follow the `on_fault` of a node's code. A node that names no handler leaves the stored one."""
        if name is not None and self.on_fault != NO_HANDLER:
            self.on_fault = name

    def is_owned_by(self, fence: "Fence") -> bool:
        return bool(fence_holds(self.executions, self.node, self.created_at, fence))

    def is_child_of(self, parent: "Instance") -> bool:
        """Given the instance that has its parent's id now. False if its parent was an earlier one, since deleted."""
        return self.created_at >= parent.created_at


COLUMNS = tuple(field.name for field in dataclasses.fields(Instance))
_FIXED = {"id", "workflow", "created_at", "priority", "parent", "parent_epoch", "family", "ordinal", "stage"}
_FIXED |= {"family_limit", "essential", "detached", "schedule", "fingerprints", "submission_key"}
CHANGING = tuple(name for name in COLUMNS if name not in _FIXED)


class Fence(NamedTuple):
    """A cycle's right to write: it holds while the instance is Executing under this execution number."""

    key: str
    execution: int
    node: str
    created_at: Micros
    """Tells the instance from a later one with its id, whose cycles begin again at the first number."""


def fence_holds(stored_execution: Any, stored_node: Any, stored_created_at: Any, fence: Sequence[Any]) -> Any:
    """Whether a fence matches the row with its key. Takes plain values, or SQLAlchemy expressions for a statement."""
    _, execution, node, created_at = fence
    return (stored_node == node) & (stored_execution == execution) & (stored_created_at == created_at)


class Outcome(NamedTuple):
    """An instance's status, with its result or error as JSON."""

    key: str
    workflow: str
    status: str
    result: str | None
    error: str | None


class Fenced(Exception):
    """The instance was cancelled, interrupted or reclaimed, so the write changed nothing."""


def key_of(scope: str, id: str) -> str:
    return f"{scope}/{id}"


def id_of(key: str) -> str:
    return key.partition("/")[2]


def ready_queue(scope: str, workflow: str, version: int) -> str:
    return f"{scope}/ready/{version}/{workflow}"


def suspect_queue(scope: str, workflow: str, version: int) -> str:
    return f"{scope}/suspect/{version}/{workflow}"


def queue_of(scope: str, instance: Instance) -> str | None:
    """The queue that the instance waits in: a ready queue, a suspects' queue, a flow key's, or none."""
    if instance.status not in CLAIMABLE:
        return None
    match instance.held_by:
        case None:
            return ready_queue(scope, instance.workflow, instance.version)
        case Hold.SUSPECT:
            return suspect_queue(scope, instance.workflow, instance.version)
        case Hold.CONCURRENCY | Hold.RATE if instance.limit_keys is not None:
            return instance.queue  # It has several keys, and whoever parked it has chosen.
        case Hold.CONCURRENCY:
            return instance.concurrency_key
        case Hold.RATE:
            return instance.rate_key
    return None
