"""The tables of a scope and its nodes."""

from quiesce.storage.schema.tables.base import CLUSTERED, Base, bigint_column, index, key_column, text_column


class ScopeRow(Base, table=True):
    """`storage.schema.scope.Control` says what the columns mean."""

    __tablename__ = "quiesce_scopes"

    scope: str = key_column()
    version: int = bigint_column()
    paused_at: int | None = bigint_column()
    pause_reason: str | None = text_column()
    paused_by: str | None = text_column()
    pause_persists: bool
    pause_holds: bool
    persist_by_default: bool
    stimulus_limit: int | None
    paused_workflows: str = text_column()
    log_levels: str = text_column()
    paused_nodes: str | None = text_column()
    later_reasons: str | None = text_column()


class AuditRow(Base, table=True):
    __tablename__ = "quiesce_audit"
    __table_args__ = CLUSTERED

    scope: str = key_column()
    number: int = bigint_column(primary_key=True)
    event: str = text_column()
    at: int = bigint_column()
    actor: str = text_column()
    payload: str = text_column()


class NodeRow(Base, table=True):
    """`storage.cluster.nodes.NodeRow` says what the columns mean."""

    __tablename__ = "quiesce_nodes"

    id: str = key_column()
    scope: str = text_column()
    hostname: str = text_column()
    pid: int
    started_at: int = bigint_column()
    lease: int = bigint_column()
    workflows: str = text_column()
    schedules: str = text_column()
    seen_at: int = bigint_column()
    reason: str = text_column()
    active: int
    control_version: int = bigint_column()
    recoverables: str = text_column()
    forced: bool
    outcome: str | None = text_column()
    force_request: str | None = text_column()
    abandoned_threads: int | None
    max_cycles: int | None
    oldest_cycles: str | None = text_column()


class StopRow(Base, table=True):
    """An instance that a node's stop cut off, handed over or orphaned at the time `at`.

    `created_at` is the instance's own, so that a node's rows are in the order of a list.
    """

    __tablename__ = "quiesce_stops"
    __table_args__ = (index("stops_by_instance", "instance"), index("stops_by_age", "scope", "at"), CLUSTERED)

    node: str = key_column()
    created_at: int = bigint_column(primary_key=True)
    instance: str = key_column()
    scope: str = text_column()
    at: int = bigint_column()


class WorkflowRow(Base, table=True):
    """What any node must know of a workflow that it may not have: how long its instances are kept."""

    __tablename__ = "quiesce_workflows"

    scope: str = key_column()
    name: str = key_column()
    retention: int | None = bigint_column()
    failed_retention: int | None = bigint_column()


class ActionRow(Base, table=True):
    __tablename__ = "quiesce_actions"

    id: str = key_column()
    scope: str = text_column()
    node: str = text_column()
    name: str = text_column()
    started_at: int = bigint_column()


class LockRow(Base, table=True):
    __tablename__ = "quiesce_locks"

    scope: str = key_column()
    name: str = key_column()
    token: str = text_column()
    node: str = text_column()
    action: str = text_column()


class TickRow(Base, table=True):
    """The latest tick that some node took for each recoverable."""

    __tablename__ = "quiesce_ticks"

    scope: str = key_column()
    name: str = key_column()
    at: int = bigint_column()
