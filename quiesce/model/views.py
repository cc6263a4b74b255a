"""What quiesce reports. Python sees snake_case attributes, and JSON the same fields in camelCase."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from quiesce.model.statuses import DrainResult, Hold, Interruption, Kind, SourceState, Status, StepStatus, Trigger

Item = TypeVar("Item")


class View(BaseModel):
    """The base of every report: a frozen model whose JSON has camelCase names."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        frozen=True,
        defer_build=True,
        json_schema_serialization_defaults_required=True,
    )


class Page(View, Generic[Item]):
    """One page of a list."""

    items: list[Item]
    next_cursor: str | None = None
    """The `cursor` that gives the next page, or None on the last."""


class ErrorInfo(View):
    """A stored exception."""

    type: str
    """Its class name."""
    message: str
    traceback: str | None = None


class Progress(View):
    """What the workflow last reported with `ctx.progress`, or else how many of its children have ended."""

    done: int | float
    total: int | float | None


class WaitingFor(View):
    """One pending wait, sleep, retry, join or throttle."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=False)

    name: str
    """The name of the call."""
    kind: Literal["signal", "sleep", "retry", "children", "throttle"]
    signals: list[str]
    """The names of the signals that would end the wait."""
    until: datetime | None
    """When it times out or comes due."""
    throttle: str | None = Field(None, exclude_if=lambda name: name is None)
    """The name of the throttle that the step waits for. JSON has it only for that kind."""


class FiringInfo(View):
    """The occurrence of a schedule that an instance runs for."""

    id: str
    schedule: str
    scheduled_at: datetime
    manual: bool
    """Whether an operator triggered it."""


class InstanceSummary(View):
    """An instance without its input and result, which can be large."""

    id: str
    workflow: str
    version: int | None
    """The workflow's version. It is None for one submitted by name, until a node has given it one."""
    status: Status
    error: ErrorInfo | None
    parent_id: str | None
    key: str | None = None
    """The `key` that it was submitted with, or that of its debounce."""
    node: str | None
    """The id of the node that is executing it."""
    source: str | None
    """The name of the ingress source that submitted it."""
    priority: int
    executions: int
    """How many execution cycles have begun."""
    interruptions: int
    """How many times a drain has interrupted it."""
    waiting_for: list[WaitingFor]
    held_by: Hold | None
    """Why it is not claimed yet, if a limit, a delay or something else holds it back."""
    compensating: bool
    """Whether its compensations have begun and it has not ended yet."""
    progress: Progress | None
    firing: FiringInfo | None
    created_at: datetime
    updated_at: datetime
    finished_at: datetime | None
    """When it reached a terminal status."""
    labels: dict[str, str] = Field(default_factory=dict)
    """Those from `submit`, from the workflow's `labels` function and from its parent."""
    forked_from: str | None = None
    """The id of the instance that it is a fork of. That one may have been deleted since."""


class InstanceInfo(InstanceSummary):
    """One instance of a workflow, with its input and result."""

    input: Any
    """As plain JSON."""
    result: Any
    """As plain JSON, or None until it is Finished."""
    children: dict[Status, int] = Field(default_factory=dict)
    """How many of its stored children have each status that occurs. A restart or a new firing begins a new count."""


class Accepted(View):
    """The id and status of the instance that a submission or a signal was stored for."""

    id: str
    status: Status


class Reply(View):
    """The answer to an ask."""

    replied: bool
    """False if the time was up or the node drained first. The signal is stored all the same."""
    value: Any


class LogEntry(View):
    """One entry of an instance's log."""

    event: str
    at: datetime
    execution: int
    payload: dict[str, Any]


class StepInfo(View):
    """The record of one step, wait or other call of an instance."""

    name: str
    kind: Kind
    """`step`, `transaction`, `compensation`, `sleep`, `wait`, `spawn`, `join`, or `children` for their other calls."""
    status: StepStatus
    """`Succeeded` or `Failed` once it has an outcome. Until then `Started`, `Waiting` or `Retrying`, and `Armed` for a
    compensation that is only noted."""
    attempts: int
    execution: int
    """The number of the execution cycle that wrote the record."""
    result: Any
    """As plain JSON."""
    error: ErrorInfo | None
    due_at: datetime | None
    """When its next attempt, its timer or its timeout is due."""
    started_at: datetime
    recorded_at: datetime


class VariableInfo(View):
    """One of an instance's durable variables."""

    name: str
    value: Any
    updated_at: datetime


class AuditEntry(View):
    """One entry of the scope's audit log: a pause, a drain, a cancel or another change that had an effect."""

    event: str
    """What happened, such as `RuntimePauseRequested`."""
    at: datetime
    by: str
    """Who asked: a token's subject, for example, or `program` for the Python API."""
    payload: dict[str, Any]
    """The details, which depend on the event."""


class Summary(View):
    """How many instances have each status, in all and for each workflow."""

    counts: dict[Status, int]
    workflows: dict[str, dict[Status, int]]


class WorkflowInfo(View):
    """A workflow that the scope knows."""

    name: str
    versions: list[int]
    """The versions that live nodes run."""
    paused: bool


class ThrottleInfo(View):
    """A throttle that is in use."""

    name: str
    running: int
    """How many attempts have a place."""
    waiting: int
    """How many attempts wait for one, without those of paused instances."""
    held_until: datetime | None
    """Until when a `RetryAfter` holds it back."""


class ScheduleInfo(View):
    """A schedule, with its last and next firing."""

    name: str
    workflow: str
    timing: str
    """Its interval, or its cron expression and zone."""
    delivery: str
    """Like `misfire`, the option of its `Cron` or `Every`."""
    misfire: str
    paused: bool
    active: bool
    """Whether a live node declares it, or serves its workflow if it is stored."""
    next_firing_at: datetime | None
    last_firing_at: datetime | None
    last_instance_id: str | None
    stored: bool = False
    """Whether it comes from `host.schedule`, and not from a workflow's `on=`."""
    job: str | None = None
    """The name under which it shares a permanent instance."""
    last_status: Status | None = None
    """How its last firing ended, or the status of its instance until then. None if there is no record of it."""
    last_error: ErrorInfo | None = None
    """Why its last firing failed. For a permanent schedule it stays until the next firing has ended."""


class Backfilled(View):
    """The answer to a backfill."""

    count: int
    """How many occurrences it fires. Those that had fired before are not counted."""


class RuntimeState(View):
    """Whether new work may start, and if not, why. The time, text and author of a pause are those of the scope's."""

    reason: Literal["None", "AdministrativePause", "Drain", "AdministrativePause, Drain"]
    is_accepting_new_work: bool
    paused_at: datetime | None
    drain_started_at: datetime | None
    pause_reason_text: str | None
    pause_requested_by: str | None
    generation_id: str | None
    """The id of the answering node, or None when no node is answering."""


class SourceStatus(View):
    """The state of one ingress source on the answering node."""

    name: str
    state: SourceState
    last_error: str | None
    last_transition_at: datetime


class ActiveCycle(View):
    """An execution cycle that a node is running."""

    instance_id: str
    workflow: str
    step: str | None
    started_at: datetime
    source: str | None


class PauseReason(View):
    """Who asked for a pause, when and why."""

    at: datetime
    by: str
    reason: str | None


class PauseInfo(PauseReason):
    """The pause of the scope, or of one node."""

    hold: bool
    """Whether running cycles stop at their next step boundary."""
    persist: bool
    """Whether it outlives every node. That of one node never does."""
    later_reasons: list[PauseReason]
    """The latest ten other reasons that were given while it was in force, oldest first."""


class NodeInfo(View):
    """A node of the scope, as it last reported."""

    id: str
    hostname: str
    pid: int
    reason: str
    """Its quiescence reason, which is `None` while it accepts work."""
    active_execution_cycle_count: int
    last_seen_at: datetime
    """When it last renewed its lease."""
    quiet: bool = False
    """Whether it accepts no work and runs no cycle."""
    pause: PauseInfo | None = None
    """Its own pause, from `pause(node=...)`. That of the scope is in `RuntimeStatus`."""
    oldest_cycles: list[ActiveCycle] = Field(default_factory=list)
    """Up to five of its cycles. A node of release 1.0 reports none."""


class Unserved(View):
    """Instances that wait for a workflow or version that no live node runs, or only one that is paused on its own."""

    workflow: str
    version: int | None
    count: int


class RecoverableStatus(View):
    """The last run of a recoverable."""

    name: str
    last_run_at: datetime | None
    last_error: str | None


class RuntimeStatus(View):
    """The state of the scope, and of the answering node if there is one."""

    state: RuntimeState
    sources: list[SourceStatus]
    """Those of the answering node. A client gets none."""
    active_execution_cycle_count: int
    """The answering node's count. A client gets the sum over all nodes."""
    active_execution_cycles: list[ActiveCycle]
    """Up to 100 of the answering node's cycles."""
    abandoned_threads: int = 0
    """Threads that are still in a step's function after its timeout, cancel or interruption.

    It is the answering node's count. A client gets the sum over all nodes.
    """
    stimulus_queue_depth: int
    """How many submissions and signals the pause is holding."""
    pause: PauseInfo | None = None
    """The scope's pause, with all its options and reasons."""
    nodes: list[NodeInfo]
    """Those whose lease has not lapsed."""
    silent_nodes: list[NodeInfo] = Field(default_factory=list)
    """Those that have not reported for four seconds or are known to be dead, until a peer takes over their work."""
    quiet: bool
    """Whether nothing is executing and no node accepts work, so that maintenance is safe."""
    unserved: list[Unserved]
    mismatched: dict[str, int] = Field(default_factory=dict)
    """For each workflow, how many of its instances are held because the code cannot follow their records."""
    recoverables: list[RecoverableStatus]
    database_error: str | None
    """Why the database cannot be read. While this is set, the fields about the scope are the last ones read."""


class InterruptionPayload(View):
    """The payload of a WorkflowInterrupted log entry."""

    interrupted_at: datetime
    reason: Interruption
    generation_id: str
    last_activity_id: str | None
    last_activity_node_id: str | None
    ingress_source_name: str | None
    burst_duration: float


class DrainedSource(View):
    """The state in which a drain left an ingress source."""

    name: str
    state: SourceState
    last_error: str | None
    was_force_stopped: bool
    """Whether its `force_stop` was called."""


class PersistenceFailure(View):
    """An instance that a drain could not mark Interrupted. Crash recovery takes it over."""

    instance_id: str
    reason: Literal["PersistenceFailure"] = "PersistenceFailure"
    error: str


class DrainOutcome(View):
    """How one node's drain went."""

    trigger: Trigger
    overall_result: DrainResult
    started_at: datetime
    completed_at: datetime
    pause_phase_duration: float
    """The seconds spent waiting for the sources to pause."""
    wait_phase_duration: float
    """The seconds then spent waiting for cycles to end."""
    sources: list[DrainedSource]
    execution_cycles_force_cancelled_count: int
    """How many cycles were still running at the deadline."""
    execution_cycles_handed_over_count: int
    """How many stopped at a step boundary, and left the next step to a peer."""
    force_cancelled_instance_ids: list[str]
    """The instances of the cancelled cycles, up to `max_reported_ids`."""
    persistence_failures: list[PersistenceFailure]
    """The instances that could not be marked Interrupted."""
    node: str | None = None
    """The node's id, for the filter `stoppedBy`. Like `hostname` and `pid`, it is None from a node of release 1.0."""
    hostname: str | None = None
    pid: int | None = None


class Forced(View):
    """What a force did, and the outcomes of the forced nodes' drains, whichever force began them."""

    outcome: DrainOutcome
    """The answering node's outcome if it was among those forced, and otherwise the first."""
    outcomes: dict[str, DrainOutcome]
    """By node id."""
    already_drained: list[str]
    """The nodes that an earlier force had drained, to which this one did nothing."""
    interrupted: int
    """How many cycles this force interrupted."""


class Affected(View):
    """The instances that a bulk repair changed, or a deletion removed."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=False)

    count: int
    ids: list[str]
    """The first 1,000."""
    skipped: dict[str, int] = Field(default_factory=dict, exclude_if=lambda reasons: not reasons)
    """How many matches were left as they were, by a code for the reason. JSON has it only if there are any."""


class LogLevelInfo(View):
    """A logger's temporary level, and when the old one comes back."""

    logger: str
    level: str
    until: datetime


FindingKind = Literal["mismatch", "unserved", "renamed", "moved", "hung", "conflict", "added"]


class CheckFinding(View):
    """One way in which the code does not follow some of a workflow's instances or stored schedules."""

    kind: FindingKind
    """`mismatch`: they would be held or would fault. `unserved`: the code lacks their workflow or version. `renamed`:
    work may be done twice. `moved`: they would wait for another signal. `hung`: the body made no `ctx` call in time.
    `conflict`: the code declares the name of a stored schedule. `added`: a new step would run, which is harmless."""
    workflow: str
    detail: str
    count: int
    """How many of the checked instances, or of the stored schedules, it applies to."""
    ids: list[str]
    """The ids or names of the first ten."""


class CheckReport(View):
    """Whether some code can take over the stored instances."""

    ok: bool
    """True unless there is a finding of another kind than `added`."""
    checked: int
    """How many unfinished instances were checked."""
    skipped: int
    """How many were left out, because enough with the same shape of history had been checked."""
    sampled: bool
    """Whether any were left out."""
    findings: list[CheckFinding]


class Health(View):
    """The answer of a liveness or readiness probe."""

    status: Literal["Healthy", "Degraded", "Unhealthy"]
    reason: str
