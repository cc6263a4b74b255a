"""The tables. Times are microseconds since 1970, and payloads are JSON text."""

from typing import Any, ClassVar

from sqlalchemy import BigInteger, Index, Table, Text, text
from sqlalchemy.orm import registry
from sqlmodel import Field, SQLModel

# Byte order on both databases, so that prefixes are ranges and sorting agrees.
SORTED_TEXT = Text().with_variant(Text(collation="C"), "postgresql")
_CLUSTERED = {"sqlite_with_rowid": False}


def _text(**options: Any) -> Any:
    return Field(sa_type=SORTED_TEXT, **options)


def _key() -> Any:
    return _text(primary_key=True)


def _bigint(**options: Any) -> Any:
    return Field(sa_type=BigInteger, sa_column_kwargs={"autoincrement": False}, **options)


def _index(name: str, *columns: Any, where: str | None = None) -> Index:
    condition = None if where is None else text(where)
    return Index(f"quiesce_{name}", *columns, sqlite_where=condition, postgresql_where=condition)


class Base(SQLModel, registry=registry()):
    """Has its own registry, which keeps these tables out of the user's metadata."""

    __table__: ClassVar[Table]


class InstanceRow(Base, table=True):
    """`storage.schema.instance.Instance` says what the columns mean."""

    __tablename__ = "quiesce_instances"
    __table_args__ = (
        _index("instances_by_age", "scope", "created_at"),
        _index("instances_by_status", "scope", "status", "workflow", "created_at"),
        _index("instances_by_end", "scope", "finished_at", where="finished_at IS NOT NULL"),
        _index("instances_queued", "queue", text("priority DESC"), "position", where="queue IS NOT NULL"),
        _index("instances_owned", "node", where="node IS NOT NULL"),
        _index("instances_timed", "scope", "wake_at", where="wake_at IS NOT NULL"),
        _index("instances_interrupted", "scope", "created_at", where="interruptions > 0"),
        _index("instances_by_parent", "parent", "created_at", where="parent IS NOT NULL"),
        _index("instances_by_family", "family", "ordinal", where="family IS NOT NULL"),
        _index("instances_live_family", "family", "ordinal", where="family IS NOT NULL AND finished_at IS NULL"),
        _index("instances_limited", "concurrency_key", where="concurrency_key IS NOT NULL AND node IS NOT NULL"),
        _index("instances_ordered", "order_key", "turn", where="order_key IS NOT NULL AND finished_at IS NULL"),
        _index("instances_outstanding", "schedule", where="schedule IS NOT NULL AND finished_at IS NULL"),
    )

    key: str = _key()
    scope: str = _text()
    id: str = _text()
    workflow: str = _text()
    version: int
    status: str = _text()
    held_by: str | None = _text()
    queue: str | None = _text()
    priority: int
    position: int = _bigint()
    node: str | None = _text()
    source: str | None = _text()
    executions: int = _bigint()
    interruptions: int
    crashes: int
    failures: int
    epoch: int = _bigint()
    revision: int
    logged: int = _bigint()
    nudges: int = _bigint()
    has_mail: bool
    pausing: bool
    auto_resume: bool
    compensable: bool
    ending: str | None = _text()
    waiting_for: str | None = _text()
    wake_at: int | None = _bigint()
    deadline: int | None = _bigint()
    parent: str | None = _text()
    parent_epoch: int | None = _bigint()
    family: str | None = _text()
    ordinal: int | None
    stage: int | None
    family_limit: int | None
    essential: bool
    detached: bool
    concurrency_key: str | None = _text()
    rate_key: str | None = _text()
    order_key: str | None = _text()
    turn: int | None = _bigint()
    schedule: str | None = _text()
    firing: str | None = _text()
    trace: str | None = _text()
    fingerprints: str | None = _text()
    created_at: int = _bigint()
    started_at: int | None = _bigint()
    updated_at: int = _bigint()
    finished_at: int | None = _bigint()
    # The large columns come last: SQLite reads a row from its start.
    progress: str | None = _text()
    error: str | None = _text()
    result: str | None = _text()
    input: str = _text()
    forked_from: str | None = _text()
    """The id of the instance that this one is a fork of."""
    has_streams: bool | None
    submission_key: str | None = _text()
    carried: str | None = _text()
    on_fault: str | None = _text()
    fair_key: str | None = _text()
    fair_arrival: int | None = _bigint()
    limit_keys: str | None = _text()
    job_pause: str | None = _text()
    kept_until: int | None = _bigint()
    """Until when a reader of its streams keeps it from the deletion that `retention=0` asks for."""


class StepRow(Base, table=True):
    """The record of one named `ctx` call. `size` is the length of `value`."""

    __tablename__ = "quiesce_steps"
    __table_args__ = _CLUSTERED

    instance: str = _key()
    name: str = _key()
    kind: str = _text()
    status: str = _text()
    attempts: int
    execution: int = _bigint()
    due_at: int | None = _bigint()
    started_at: int = _bigint()
    recorded_at: int = _bigint()
    size: int
    error: str | None = _text()
    value: str | None = _text()
    follows: str | None = _text()
    """In a compensation, the call that it was noted after: empty if there was none, and None from release 1.0."""
    signal_check: str | None = _text()
    reply_to: str | None = _text()


class ForgottenStepRow(Base, table=True):
    """A record that a retry has forgotten, with the start of its value. `created_at` is its instance's."""

    __tablename__ = "quiesce_forgotten_steps"
    __table_args__ = _CLUSTERED

    instance: str = _key()
    created_at: int = _bigint(primary_key=True)
    retry: int = _bigint(primary_key=True)
    """The number of the last log entry before the retry."""
    name: str = _key()
    kind: str = _text()
    status: str = _text()
    attempts: int
    execution: int = _bigint()
    started_at: int = _bigint()
    recorded_at: int = _bigint()
    error: str | None = _text()
    preview: str | None = _text()


class VariableRow(Base, table=True):
    __tablename__ = "quiesce_variables"
    __table_args__ = _CLUSTERED

    instance: str = _key()
    name: str = _key()
    updated_at: int = _bigint()
    value: str = _text()


class LabelRow(Base, table=True):
    """One label of an instance.

    `created_at` is the instance's own. It puts a label's instances in the order of a list, and tells the instance from
    an earlier one with its id, whose labels the retention of release 1.0 has left.
    """

    __tablename__ = "quiesce_labels"
    __table_args__ = (_index("labels_by_value", "name", "value", "scope", "created_at"), _CLUSTERED)

    instance: str = _key()
    created_at: int = _bigint(primary_key=True)
    name: str = _key()
    value: str = _text()
    scope: str = _text()
    derived: bool
    """Whether the workflow's `labels` function gave it."""


class StreamRow(Base, table=True):
    """One stream of an instance. `item_count` and `size` count what is not void, and `largest` is its largest chunk."""

    __tablename__ = "quiesce_streams"
    __table_args__ = _CLUSTERED

    instance: str = _key()
    name: str = _key()
    last_offset: int = _bigint()
    item_count: int = _bigint()
    size: int = _bigint()
    largest: int = _bigint()
    revision: int = _bigint()
    """Rises with each write of its items, checkpoints or retractions, so that a cycle can tell that one is lost."""


class StreamChunkRow(Base, table=True):
    """Consecutive items of one step, a line of JSON for each. A marker has `retracts_after` and no items."""

    __tablename__ = "quiesce_stream_chunks"

    instance: str = _key()
    stream: str = _key()
    last_offset: int = _bigint(primary_key=True)
    step: str = _text()
    item_count: int
    size: int = _bigint()
    retracts_after: int | None = _bigint()
    lines: str = _text()


class StreamAttemptRow(Base, table=True):
    """Where a step's latest attempt began in a stream, and how many of its items its stored checkpoint covers."""

    __tablename__ = "quiesce_stream_attempts"
    __table_args__ = _CLUSTERED

    instance: str = _key()
    epoch: int = _bigint(primary_key=True)
    step: str = _key()
    stream: str = _key()
    first_offset: int | None = _bigint()
    kept: int | None = _bigint()


class LogRow(Base, table=True):
    __tablename__ = "quiesce_log"
    __table_args__ = _CLUSTERED

    instance: str = _key()
    number: int = _bigint(primary_key=True)
    event: str = _text()
    at: int = _bigint()
    execution: int = _bigint()
    payload: str = _text()


class SignalRow(Base, table=True):
    """A consumed signal stays, without its payload, while its key can still stop a repeat."""

    __tablename__ = "quiesce_signals"
    __table_args__ = (
        _index("signals_inbox", "instance", "name", "position", where="consumed_at IS NULL"),
        _index("signals_unannounced", "scope", "position", where="announced_at IS NULL"),
        _index("signals_buffered", "scope", "position", where="buffered_at IS NOT NULL"),
        _index("signals_consumed", "scope", "consumed_at", where="consumed_at IS NOT NULL"),
    )

    instance: str = _key()
    key: str = _key()
    scope: str = _text()
    name: str = _text()
    position: int = _bigint()
    source: str | None = _text()
    buffered_at: int | None = _bigint()
    announced_at: int | None = _bigint()
    consumed_at: int | None = _bigint()
    payload: str | None = _text()
    sent_at: int | None = _bigint()
    """None in a signal from release 1.0, whose position is its time."""
    passes_on: bool | None
    """Whether it came with a keyed submission, and so goes to a successor if it is left unread."""
    ask: str | None = _text()
    """The id of the ask that sent it."""


class AskRow(Base, table=True):
    """A signal whose sender waits for a reply. In this table and the next three, `created_at` is the instance's own.

    It tells the instance from an earlier one with its id, whose rows the retention of release 1.0 has left.
    """

    __tablename__ = "quiesce_asks"
    __table_args__ = (_index("asks_by_instance", "instance"), _index("asks_by_age", "scope", "updated_at"))

    id: str = _key()
    instance: str = _text()
    created_at: int = _bigint()
    scope: str = _text()
    signal: str = _text()
    """The key of its signal's row."""
    updated_at: int = _bigint()
    wait: str | None = _text()
    """The name of the wait that has taken the signal."""
    mismatch: int | None = _bigint()
    """While the signal is set aside: the id of its row among the mismatches."""
    rejection: str | None = _text()
    reply: str | None = _text()


class KeyRow(Base, table=True):
    """A keyed instance's place in its line. `storage.admission.key_lines.Place` says what the columns mean."""

    __tablename__ = "quiesce_keys"
    __table_args__ = (
        _index("keys_by_instance", "instance"),
        _index("keys_by_name", "scope", "submission_key", "created_at"),
        _CLUSTERED,
    )

    line: str = _key()
    number: int = _bigint(primary_key=True)
    first_number: int = _bigint()
    instance: str = _text()
    created_at: int = _bigint()
    scope: str = _text()
    submission_key: str = _text()
    due_at: int | None = _bigint()
    debounced_since: int | None = _bigint()


class FollowUpRow(Base, table=True):
    """Something to do once a keyed instance has ended. It outlasts an end that a node of release 1.0 has written."""

    __tablename__ = "quiesce_follow_ups"
    __table_args__ = _CLUSTERED

    instance: str = _key()
    id: str = _key()
    created_at: int = _bigint()
    line: str = _text()
    signals: int
    """How many signals to pass on it stands for. With zero, it stands for a later instance that waits in the line."""
    inherited: bool
    """Whether those signals came from a predecessor."""


class AliasRow(Base, table=True):
    """The id of a keyed submission that was given an existing instance, kept so that a repeat is recognised."""

    __tablename__ = "quiesce_aliases"
    __table_args__ = (_index("aliases_by_instance", "instance"), _index("aliases_by_age", "scope", "at"), _CLUSTERED)

    key: str = _key()
    """`scope/id`, or `scope/id/hash` for the signal that a submission with this id has stored."""
    instance: str = _text()
    created_at: int = _bigint()
    scope: str = _text()
    at: int = _bigint()


class MismatchRow(Base, table=True):
    """Something that one node's code could not take, and that each other node tries once.

    The row with `id` 0 is for an instance that is held by code. Each other row is a signal that was set aside.
    """

    __tablename__ = "quiesce_mismatches"
    __table_args__ = (_index("mismatches_by_number", "scope", "number"),)

    instance: str = _key()
    id: int = _bigint(primary_key=True)
    scope: str = _text()
    number: int = _bigint()
    """Renewed whenever the row is ready for another try, so that nodes can follow the table as a log."""
    execution: int = _bigint()
    tried_by: str = _text()
    """JSON: the ids of the nodes that have tried it."""
    wait: str | None = _text()
    wait_epoch: int | None = _bigint()
    wait_started_at: int | None = _bigint()
    """With the epoch, it tells the wait from a later one with its name."""
    signal: str | None = _text()
    """JSON: its name and payload, as in the record of a wait."""


class PositionRow(Base, table=True):
    """The last position that each batch gave out. Rows are only added, so that no writer waits for another's."""

    __tablename__ = "quiesce_positions"
    __table_args__ = _CLUSTERED

    scope: str = _key()
    position: int = _bigint(primary_key=True)
    writer: str = _key()


class ScopeRow(Base, table=True):
    """`storage.schema.scope.Control` says what the columns mean."""

    __tablename__ = "quiesce_scopes"

    scope: str = _key()
    version: int = _bigint()
    paused_at: int | None = _bigint()
    pause_reason: str | None = _text()
    paused_by: str | None = _text()
    pause_persists: bool
    pause_holds: bool
    persist_by_default: bool
    stimulus_limit: int | None
    paused_workflows: str = _text()
    log_levels: str = _text()
    paused_nodes: str | None = _text()
    later_reasons: str | None = _text()


class AuditRow(Base, table=True):
    __tablename__ = "quiesce_audit"
    __table_args__ = _CLUSTERED

    scope: str = _key()
    number: int = _bigint(primary_key=True)
    event: str = _text()
    at: int = _bigint()
    actor: str = _text()
    payload: str = _text()


class NodeRow(Base, table=True):
    """`storage.cluster.nodes.NodeRow` says what the columns mean."""

    __tablename__ = "quiesce_nodes"

    id: str = _key()
    scope: str = _text()
    hostname: str = _text()
    pid: int
    started_at: int = _bigint()
    lease: int = _bigint()
    workflows: str = _text()
    schedules: str = _text()
    seen_at: int = _bigint()
    reason: str = _text()
    active: int
    control_version: int = _bigint()
    recoverables: str = _text()
    forced: bool
    outcome: str | None = _text()
    force_request: str | None = _text()
    abandoned_threads: int | None
    max_cycles: int | None
    oldest_cycles: str | None = _text()


class StopRow(Base, table=True):
    """An instance that a node's stop cut off, handed over or orphaned at the time `at`.

    `created_at` is the instance's own, so that a node's rows are in the order of a list.
    """

    __tablename__ = "quiesce_stops"
    __table_args__ = (_index("stops_by_instance", "instance"), _index("stops_by_age", "scope", "at"), _CLUSTERED)

    node: str = _key()
    created_at: int = _bigint(primary_key=True)
    instance: str = _key()
    scope: str = _text()
    at: int = _bigint()


class WorkflowRow(Base, table=True):
    """What any node must know of a workflow that it may not have: how long its instances are kept."""

    __tablename__ = "quiesce_workflows"

    scope: str = _key()
    name: str = _key()
    retention: int | None = _bigint()
    failed_retention: int | None = _bigint()


SCHEDULE_DUE_AT = "coalesce(retry_at, CASE WHEN backfill IS NOT NULL THEN 0 WHEN NOT paused THEN next_at END)"
"""When a schedule must next be looked at. It is derived, since release 1.0 changes two of its parts."""


def _schedule_indexes(table: str) -> tuple[Index, ...]:
    return (
        _index(f"{table}_due", "scope", "workflow", text(SCHEDULE_DUE_AT)),
        _index(f"{table}_by_cursor", "scope", "cursor"),
        _index(f"{table}_by_gate", "gate", where="gate IS NOT NULL"),
        _index(f"{table}_waiting", "scope", "name", where="retry_at IS NOT NULL"),
    )


class ScheduleColumns(Base):
    """`storage.schedules.rows.ScheduleRow` says what the columns mean."""

    scope: str = _key()
    name: str = _key()
    workflow: str = _text()
    timing: str = _text()
    delivery: str = _text()
    misfire: str = _text()
    fingerprint: str = _text()
    paused: bool
    cursor: int = _bigint()
    next_at: int = _bigint()
    last_at: int | None = _bigint()
    last_instance: str | None = _text()
    template: str = _text()
    job: str | None = _text()
    gate: str | None = _text()
    history: str | None = _text()
    backfill: str | None = _text()
    retry_at: int | None = _bigint()
    turn: int | None = _bigint()


class DeclaredScheduleRow(ScheduleColumns, table=True):
    __tablename__ = "quiesce_schedules"
    __table_args__ = _schedule_indexes("schedules")


class StoredScheduleRow(ScheduleColumns, table=True):
    """A schedule from `host.schedule`. Release 1.0 would overwrite it in the other table, and read it at every tick."""

    __tablename__ = "quiesce_stored_schedules"
    __table_args__ = _schedule_indexes("stored_schedules")


class RateRow(Base, table=True):
    """The state of one flow key. `starts` is the JSON of a `storage.admission.windows.Window`."""

    __tablename__ = "quiesce_rates"
    __table_args__ = (_index("rates_timed", "scope", "wake_at"),)

    key: str = _key()
    scope: str = _text()
    wake_at: int = _bigint()
    expires_at: int = _bigint()
    starts: str = _text()


class FairPlaceRow(Base, table=True):
    """An instance that waits for its key's turn. `storage.admission.fair_queuing` says what the columns mean.

    It stands in for indexes on the instances, which a migration could not build without holding up live nodes.
    """

    __tablename__ = "quiesce_fair_places"
    __table_args__ = (
        _index("fair_places_by_line", "line", "position"),
        _index("fair_places_by_lane", "lane", "position"),
        _CLUSTERED,
    )

    instance: str = _key()
    lane: str = _text()
    line: str = _text()
    position: int = _bigint()


class FairClockRow(Base, table=True):
    """The highest position that one writer has started in a lane. Each has its own row, so none waits for another."""

    __tablename__ = "quiesce_fair_clocks"
    __table_args__ = (_index("fair_clocks_by_age", "scope", "at"), _CLUSTERED)

    lane: str = _key()
    writer: str = _key()
    scope: str = _text()
    position: int = _bigint()
    at: int = _bigint()


class ThrottleRow(Base, table=True):
    """A throttle that is in use. `state` is the JSON of a `storage.instances.throttles.state.State`."""

    __tablename__ = "quiesce_throttles"
    __table_args__ = (
        _index("throttles_timed", "scope", "wake_at"),
        _index("throttles_unserved", "scope", "unserved_since", where="unserved_since IS NOT NULL"),
    )

    scope: str = _key()
    name: str = _key()
    wake_at: int = _bigint()
    unserved_since: int | None = _bigint()
    """Set while it has waiters whose workflow is paused or has no node."""
    state: str = _text()


class ThrottleWaiterRow(Base, table=True):
    """`storage.instances.throttles.state.Waiter` says what the columns mean. One that was passed over has no `line`."""

    __tablename__ = "quiesce_throttle_waiters"
    __table_args__ = (
        _index("throttle_waiters_in_line", "line", "position", "id", where="line IS NOT NULL"),
        _index("throttle_waiters_by_instance", "instance"),
        _CLUSTERED,
    )

    id: str = _key()
    line: str | None = _text()
    position: int = _bigint()
    instance: str = _text()
    step: str = _text()
    run: str = _text()
    declined_in: int | None = _bigint()
    concurrency: int | None
    rate: int | None
    period: int = _bigint()


class JobChangeRow(Base, table=True):
    """A pause or resume of a job that has yet to reach all its members. It last made progress at the time `at`."""

    __tablename__ = "quiesce_job_changes"
    __table_args__ = _CLUSTERED

    scope: str = _key()
    instance: str = _key()
    at: int = _bigint()


class ActionRow(Base, table=True):
    __tablename__ = "quiesce_actions"

    id: str = _key()
    scope: str = _text()
    node: str = _text()
    name: str = _text()
    started_at: int = _bigint()


class LockRow(Base, table=True):
    __tablename__ = "quiesce_locks"

    scope: str = _key()
    name: str = _key()
    token: str = _text()
    node: str = _text()
    action: str = _text()


class TickRow(Base, table=True):
    """The latest tick that some node took for each recoverable."""

    __tablename__ = "quiesce_ticks"

    scope: str = _key()
    name: str = _key()
    at: int = _bigint()


class ReceiptRow(Base, table=True):
    """Each writer's last committed batch, which settles a commit whose answer was lost."""

    __tablename__ = "quiesce_receipts"

    writer: str = _key()
    batch: int = _bigint()
    at: int = _bigint()


class FormatRow(Base, table=True):
    __tablename__ = "quiesce_format"

    identity: str = _key()
    format: int
    oldest_format: int
    oldest_release: str = _text()


metadata = Base.metadata
instances = InstanceRow.__table__
steps = StepRow.__table__
forgotten_steps = ForgottenStepRow.__table__
variables = VariableRow.__table__
labels = LabelRow.__table__
streams = StreamRow.__table__
stream_chunks = StreamChunkRow.__table__
stream_attempts = StreamAttemptRow.__table__
log = LogRow.__table__
signals = SignalRow.__table__
asks = AskRow.__table__
keys = KeyRow.__table__
follow_ups = FollowUpRow.__table__
aliases = AliasRow.__table__
mismatches = MismatchRow.__table__
positions = PositionRow.__table__
scopes = ScopeRow.__table__
audit = AuditRow.__table__
nodes = NodeRow.__table__
stops = StopRow.__table__
workflows = WorkflowRow.__table__
schedules = DeclaredScheduleRow.__table__
stored_schedules = StoredScheduleRow.__table__
rates = RateRow.__table__
fair_places = FairPlaceRow.__table__
fair_clocks = FairClockRow.__table__
throttles = ThrottleRow.__table__
throttle_waiters = ThrottleWaiterRow.__table__
job_changes = JobChangeRow.__table__
actions = ActionRow.__table__
locks = LockRow.__table__
ticks = TickRow.__table__
receipts = ReceiptRow.__table__
formats = FormatRow.__table__
