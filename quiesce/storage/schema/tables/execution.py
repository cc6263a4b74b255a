"""The tables of instances, and of what their cycles record."""

from sqlalchemy import text

from quiesce.storage.schema.tables.base import CLUSTERED, Base, bigint_column, index, key_column, text_column


class InstanceRow(Base, table=True):
    """`storage.schema.instance.Instance` says what the columns mean."""

    __tablename__ = "quiesce_instances"
    __table_args__ = (
        index("instances_by_age", "scope", "created_at"),
        index("instances_by_status", "scope", "status", "workflow", "created_at"),
        index("instances_by_end", "scope", "finished_at", where="finished_at IS NOT NULL"),
        index("instances_queued", "queue", text("priority DESC"), "position", where="queue IS NOT NULL"),
        index("instances_owned", "node", where="node IS NOT NULL"),
        index("instances_timed", "scope", "wake_at", where="wake_at IS NOT NULL"),
        index("instances_interrupted", "scope", "created_at", where="interruptions > 0"),
        index("instances_by_parent", "parent", "created_at", where="parent IS NOT NULL"),
        index("instances_by_family", "family", "ordinal", where="family IS NOT NULL"),
        index("instances_live_family", "family", "ordinal", where="family IS NOT NULL AND finished_at IS NULL"),
        index("instances_limited", "concurrency_key", where="concurrency_key IS NOT NULL AND node IS NOT NULL"),
        index("instances_ordered", "order_key", "turn", where="order_key IS NOT NULL AND finished_at IS NULL"),
        index("instances_outstanding", "schedule", where="schedule IS NOT NULL AND finished_at IS NULL"),
    )

    key: str = key_column()
    scope: str = text_column()
    id: str = text_column()
    workflow: str = text_column()
    version: int
    status: str = text_column()
    held_by: str | None = text_column()
    queue: str | None = text_column()
    priority: int
    position: int = bigint_column()
    node: str | None = text_column()
    source: str | None = text_column()
    executions: int = bigint_column()
    interruptions: int
    crashes: int
    failures: int
    epoch: int = bigint_column()
    revision: int
    logged: int = bigint_column()
    nudges: int = bigint_column()
    has_mail: bool
    pausing: bool
    auto_resume: bool
    compensable: bool
    ending: str | None = text_column()
    waiting_for: str | None = text_column()
    wake_at: int | None = bigint_column()
    deadline: int | None = bigint_column()
    parent: str | None = text_column()
    parent_epoch: int | None = bigint_column()
    family: str | None = text_column()
    ordinal: int | None
    stage: int | None
    family_limit: int | None
    essential: bool
    detached: bool
    concurrency_key: str | None = text_column()
    rate_key: str | None = text_column()
    order_key: str | None = text_column()
    turn: int | None = bigint_column()
    schedule: str | None = text_column()
    firing: str | None = text_column()
    trace: str | None = text_column()
    fingerprints: str | None = text_column()
    created_at: int = bigint_column()
    started_at: int | None = bigint_column()
    updated_at: int = bigint_column()
    finished_at: int | None = bigint_column()
    # The large columns come last: SQLite reads a row from its start.
    progress: str | None = text_column()
    error: str | None = text_column()
    result: str | None = text_column()
    input: str = text_column()
    forked_from: str | None = text_column()
    """The id of the instance that this one is a fork of."""
    has_streams: bool | None
    submission_key: str | None = text_column()
    carried: str | None = text_column()
    on_fault: str | None = text_column()
    fair_key: str | None = text_column()
    fair_arrival: int | None = bigint_column()
    limit_keys: str | None = text_column()
    job_pause: str | None = text_column()
    kept_until: int | None = bigint_column()
    """Until when a reader of its streams keeps it from the deletion that `retention=0` asks for."""


class StepRow(Base, table=True):
    """The record of one named `ctx` call. `size` is the length of `value`."""

    __tablename__ = "quiesce_steps"
    __table_args__ = CLUSTERED

    instance: str = key_column()
    name: str = key_column()
    kind: str = text_column()
    status: str = text_column()
    attempts: int
    execution: int = bigint_column()
    due_at: int | None = bigint_column()
    started_at: int = bigint_column()
    recorded_at: int = bigint_column()
    size: int
    error: str | None = text_column()
    value: str | None = text_column()
    follows: str | None = text_column()
    """In a compensation, the call that it was noted after: empty if there was none, and None from release 1.0."""
    signal_check: str | None = text_column()
    reply_to: str | None = text_column()


class ForgottenStepRow(Base, table=True):
    """A record that a retry has forgotten, with the start of its value. `created_at` is its instance's."""

    __tablename__ = "quiesce_forgotten_steps"
    __table_args__ = CLUSTERED

    instance: str = key_column()
    created_at: int = bigint_column(primary_key=True)
    retry: int = bigint_column(primary_key=True)
    """The number of the last log entry before the retry."""
    name: str = key_column()
    kind: str = text_column()
    status: str = text_column()
    attempts: int
    execution: int = bigint_column()
    started_at: int = bigint_column()
    recorded_at: int = bigint_column()
    error: str | None = text_column()
    preview: str | None = text_column()


class VariableRow(Base, table=True):
    __tablename__ = "quiesce_variables"
    __table_args__ = CLUSTERED

    instance: str = key_column()
    name: str = key_column()
    updated_at: int = bigint_column()
    value: str = text_column()


class LabelRow(Base, table=True):
    """One label of an instance.

    `created_at` is the instance's own. It puts a label's instances in the order of a list, and tells the instance from
    an earlier one with its id, whose labels the retention of release 1.0 has left.
    """

    __tablename__ = "quiesce_labels"
    __table_args__ = (index("labels_by_value", "name", "value", "scope", "created_at"), CLUSTERED)

    instance: str = key_column()
    created_at: int = bigint_column(primary_key=True)
    name: str = key_column()
    value: str = text_column()
    scope: str = text_column()
    derived: bool
    """Whether the workflow's `labels` function gave it."""


class LogRow(Base, table=True):
    __tablename__ = "quiesce_log"
    __table_args__ = CLUSTERED

    instance: str = key_column()
    number: int = bigint_column(primary_key=True)
    event: str = text_column()
    at: int = bigint_column()
    execution: int = bigint_column()
    payload: str = text_column()


class MismatchRow(Base, table=True):
    """Something that one node's code could not take, and that each other node tries once.

    The row with `id` 0 is for an instance that is held by code. Each other row is a signal that was set aside.
    """

    __tablename__ = "quiesce_mismatches"
    __table_args__ = (index("mismatches_by_number", "scope", "number"),)

    instance: str = key_column()
    id: int = bigint_column(primary_key=True)
    scope: str = text_column()
    number: int = bigint_column()
    """Renewed whenever the row is ready for another try, so that nodes can follow the table as a log."""
    execution: int = bigint_column()
    tried_by: str = text_column()
    """JSON: the ids of the nodes that have tried it."""
    wait: str | None = text_column()
    wait_epoch: int | None = bigint_column()
    wait_started_at: int | None = bigint_column()
    """With the epoch, it tells the wait from a later one with its name."""
    signal: str | None = text_column()
    """JSON: its name and payload, as in the record of a wait."""


class JobChangeRow(Base, table=True):
    """A pause or resume of a job that has yet to reach all its members. It last made progress at the time `at`."""

    __tablename__ = "quiesce_job_changes"
    __table_args__ = CLUSTERED

    scope: str = key_column()
    instance: str = key_column()
    at: int = bigint_column()
