"""The tables of schedules."""

from sqlalchemy import Index, text

from quiesce.storage.schema.tables.base import Base, bigint_column, index, key_column, text_column

SCHEDULE_DUE_AT = "coalesce(retry_at, CASE WHEN backfill IS NOT NULL THEN 0 WHEN NOT paused THEN next_at END)"
"""When a schedule must next be looked at. It is derived, since release 1.0 changes two of its parts."""


def _schedule_indexes(table: str) -> tuple[Index, ...]:
    return (
        index(f"{table}_due", "scope", "workflow", text(SCHEDULE_DUE_AT)),
        index(f"{table}_by_cursor", "scope", "cursor"),
        index(f"{table}_by_gate", "gate", where="gate IS NOT NULL"),
        index(f"{table}_waiting", "scope", "name", where="retry_at IS NOT NULL"),
    )


class ScheduleColumns(Base):
    """`storage.schedules.rows.ScheduleRow` says what the columns mean."""

    scope: str = key_column()
    name: str = key_column()
    workflow: str = text_column()
    timing: str = text_column()
    delivery: str = text_column()
    misfire: str = text_column()
    fingerprint: str = text_column()
    paused: bool
    cursor: int = bigint_column()
    next_at: int = bigint_column()
    last_at: int | None = bigint_column()
    last_instance: str | None = text_column()
    template: str = text_column()
    job: str | None = text_column()
    gate: str | None = text_column()
    history: str | None = text_column()
    backfill: str | None = text_column()
    retry_at: int | None = bigint_column()
    turn: int | None = bigint_column()


class DeclaredScheduleRow(ScheduleColumns, table=True):
    __tablename__ = "quiesce_schedules"
    __table_args__ = _schedule_indexes("schedules")


class StoredScheduleRow(ScheduleColumns, table=True):
    """A schedule from `host.schedule`. Release 1.0 would overwrite it in the other table, and read it at every tick."""

    __tablename__ = "quiesce_stored_schedules"
    __table_args__ = _schedule_indexes("stored_schedules")
