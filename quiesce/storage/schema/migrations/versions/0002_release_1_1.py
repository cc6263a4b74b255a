"""Format 2: the tables and columns of release 1.1. It only adds, so release 1.0 still reads and writes it."""

from types import ModuleType
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    _limit_lock_waits()
    op.create_table(
        "quiesce_positions",
        sa.Column("scope", _TEXT, nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False, autoincrement=False),
        sa.Column("writer", _TEXT, nullable=False),
        sa.PrimaryKeyConstraint("scope", "position", "writer"),
        sqlite_with_rowid=False,
    )
    _add_labels_and_forks()
    _add_streams()
    op.create_table(
        "quiesce_stops",
        sa.Column("node", _TEXT, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False, autoincrement=False),
        sa.Column("instance", _TEXT, nullable=False),
        sa.Column("scope", _TEXT, nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("node", "created_at", "instance"),
        sqlite_with_rowid=False,
    )
    op.create_index("quiesce_stops_by_instance", "quiesce_stops", ["instance"])
    op.create_index("quiesce_stops_by_age", "quiesce_stops", ["scope", "at"])
    op.add_column("quiesce_signals", sa.Column("sent_at", sa.BigInteger(), nullable=True))
    op.add_column("quiesce_nodes", sa.Column("abandoned_threads", sa.Integer(), nullable=True))
    op.add_column("quiesce_nodes", sa.Column("max_cycles", sa.Integer(), nullable=True))
    op.add_column("quiesce_nodes", sa.Column("oldest_cycles", _TEXT, nullable=True))
    _add_forgotten_steps()
    _add_mismatches()
    _add_keys()
    _add_asks()
    op.add_column("quiesce_instances", sa.Column("carried", _TEXT, nullable=True))
    op.add_column("quiesce_instances", sa.Column("on_fault", _TEXT, nullable=True))
    _add_flow_control()
    _add_stored_schedules()
    _replace_schedules_view()
    _add_throttles()
    _add_job_and_node_pauses()
    _replace_views_outside_utf8()
    _replace_instances_view()
    op.execute("UPDATE quiesce_format SET format = 2")


def _limit_lock_waits() -> None:
    """Live nodes queue behind an ALTER that waits for a long reader, so it gives up soon, and is tried again."""
    if op.get_bind().dialect.name == "postgresql":
        # This lock holds up no node. It is waited for longer, since autovacuum yields only after `deadlock_timeout`.
        altered = "quiesce_instances, quiesce_steps, quiesce_signals, quiesce_nodes, quiesce_schedules, quiesce_scopes"
        op.execute(f"LOCK TABLE {altered} IN SHARE UPDATE EXCLUSIVE MODE")
        op.execute("SET LOCAL lock_timeout = '150ms'")


def _add_labels_and_forks() -> None:
    op.add_column("quiesce_instances", sa.Column("forked_from", _TEXT, nullable=True))
    op.add_column("quiesce_steps", sa.Column("follows", _TEXT, nullable=True))
    op.create_table(
        "quiesce_labels",
        sa.Column("instance", _TEXT, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False, autoincrement=False),
        sa.Column("name", _TEXT, nullable=False),
        sa.Column("value", _TEXT, nullable=False),
        sa.Column("scope", _TEXT, nullable=False),
        sa.Column("derived", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("instance", "created_at", "name"),
        sqlite_with_rowid=False,
    )
    op.create_index("quiesce_labels_by_value", "quiesce_labels", ["name", "value", "scope", "created_at"])
    op.execute(
        "CREATE VIEW quiesce_labels_view AS SELECT l.scope, i.id AS instance_id, l.name, l.value"
        " FROM quiesce_labels AS l JOIN quiesce_instances AS i ON i.key = l.instance AND i.created_at = l.created_at"
    )


def _add_streams() -> None:
    op.create_table(
        "quiesce_streams",
        sa.Column("instance", _TEXT, nullable=False),
        sa.Column("name", _TEXT, nullable=False),
        sa.Column("last_offset", sa.BigInteger(), nullable=False),
        sa.Column("item_count", sa.BigInteger(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("largest", sa.BigInteger(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("instance", "name"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "quiesce_stream_chunks",
        sa.Column("instance", _TEXT, nullable=False),
        sa.Column("stream", _TEXT, nullable=False),
        sa.Column("last_offset", sa.BigInteger(), nullable=False, autoincrement=False),
        sa.Column("step", _TEXT, nullable=False),
        sa.Column("item_count", sa.Integer(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("retracts_after", sa.BigInteger(), nullable=True),
        sa.Column("lines", _TEXT, nullable=False),
        sa.PrimaryKeyConstraint("instance", "stream", "last_offset"),
    )
    op.create_table(
        "quiesce_stream_attempts",
        sa.Column("instance", _TEXT, nullable=False),
        sa.Column("epoch", sa.BigInteger(), nullable=False, autoincrement=False),
        sa.Column("step", _TEXT, nullable=False),
        sa.Column("stream", _TEXT, nullable=False),
        sa.Column("first_offset", sa.BigInteger(), nullable=True),
        sa.Column("kept", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("instance", "epoch", "step", "stream"),
        sqlite_with_rowid=False,
    )
    op.add_column("quiesce_instances", sa.Column("has_streams", sa.Boolean(), nullable=True))


def _add_forgotten_steps() -> None:
    op.create_table(
        "quiesce_forgotten_steps",
        sa.Column("instance", _TEXT, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False, autoincrement=False),
        sa.Column("retry", sa.BigInteger(), nullable=False, autoincrement=False),
        sa.Column("name", _TEXT, nullable=False),
        sa.Column("kind", _TEXT, nullable=False),
        sa.Column("status", _TEXT, nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("execution", sa.BigInteger(), nullable=False),
        sa.Column("started_at", sa.BigInteger(), nullable=False),
        sa.Column("recorded_at", sa.BigInteger(), nullable=False),
        sa.Column("error", _TEXT, nullable=True),
        sa.Column("preview", _TEXT, nullable=True),
        sa.PrimaryKeyConstraint("instance", "created_at", "retry", "name"),
        sqlite_with_rowid=False,
    )


def _add_mismatches() -> None:
    op.add_column("quiesce_steps", sa.Column("signal_check", _TEXT, nullable=True))
    op.create_table(
        "quiesce_mismatches",
        sa.Column("instance", _TEXT, nullable=False),
        sa.Column("id", sa.BigInteger(), nullable=False, autoincrement=False),
        sa.Column("scope", _TEXT, nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("execution", sa.BigInteger(), nullable=False),
        sa.Column("tried_by", _TEXT, nullable=False),
        sa.Column("wait", _TEXT, nullable=True),
        sa.Column("wait_epoch", sa.BigInteger(), nullable=True),
        sa.Column("wait_started_at", sa.BigInteger(), nullable=True),
        sa.Column("signal", _TEXT, nullable=True),
        sa.PrimaryKeyConstraint("instance", "id"),
    )
    op.create_index("quiesce_mismatches_by_number", "quiesce_mismatches", ["scope", "number"])


def _initial_migration() -> ModuleType:
    script = op.get_context().script
    assert script is not None
    return script.get_revision(down_revision).module


def _is_outside_utf8() -> bool:
    bind = op.get_bind()
    return bind.dialect.name == "postgresql" and bind.exec_driver_sql("SHOW server_encoding").scalar() != "UTF8"


def _postgres_expressions() -> Any:
    sql = _initial_migration()._Postgres()
    if _is_outside_utf8():
        waits = sql.waits
        sql.json = "quiesce_jsonb({})".format
        sql.waits = lambda text: waits(sql.json(text))
    return sql


def _replace_views_outside_utf8() -> None:
    """jsonb refuses the escape of a character that the encoding lacks, and one such row would fail a whole query."""
    if not _is_outside_utf8():
        return
    initial, sql = _initial_migration(), _postgres_expressions()
    initial._execute(rf"""
        CREATE OR REPLACE FUNCTION quiesce_jsonb(stored text) RETURNS jsonb IMMUTABLE STRICT LANGUAGE plpgsql AS $body$
        DECLARE
            plain text = {initial._Postgres().json("stored").removesuffix("::jsonb")};
        BEGIN
            RETURN plain::jsonb;
        EXCEPTION WHEN untranslatable_character OR feature_not_supported THEN
            RETURN regexp_replace(plain, $$\\u(?!00[0-7])$$, $$\\\\u$$, 'g')::jsonb;
        END $body$
    """)
    initial._execute(f"""
        CREATE OR REPLACE VIEW quiesce_steps_view AS SELECT
            i.scope, i.id AS instance_id, s.name, s.kind, s.status, s.attempts, s.execution,
            CASE WHEN s.status = 'Succeeded' THEN {sql.json("s.value")} END AS result,
            {sql.without("s.error", "calls")} AS error, {sql.time("s.due_at")} AS due_at,
            {sql.time("s.started_at")} AS started_at, {sql.time("s.recorded_at")} AS recorded_at
        FROM quiesce_steps AS s JOIN quiesce_instances AS i ON i.key = s.instance
    """)
    initial._execute(f"""
        CREATE OR REPLACE VIEW quiesce_checkpoints_view AS SELECT
            i.scope, i.id AS instance_id, v.name, {sql.json("v.value")} AS value,
            {sql.time("v.updated_at")} AS updated_at
        FROM quiesce_variables AS v JOIN quiesce_instances AS i ON i.key = v.instance
    """)
    initial._execute(f"""
        CREATE OR REPLACE VIEW quiesce_log_view AS SELECT
            i.scope, i.id AS instance_id, l.number, l.event, {sql.time("l.at")} AS at, l.execution,
            {sql.json("l.payload")} AS payload
        FROM quiesce_log AS l JOIN quiesce_instances AS i ON i.key = l.instance
    """)


def _replace_instances_view() -> None:
    initial = _initial_migration()
    if op.get_bind().dialect.name == "sqlite":
        sql, create = initial._Sqlite(), "CREATE VIEW"
        labels = "json_group_object(l.name, l.value)"
        kind, is_throttle = "json_extract(value, '$[1]')", "json_array_length(value) > 5"
        throttle = "'throttle'"
        op.execute("DROP VIEW IF EXISTS quiesce_instances_view")
    else:
        # Replaced in place, which keeps users' grants and the views that they have built on it.
        sql, create = _postgres_expressions(), "CREATE OR REPLACE VIEW"
        labels = "coalesce(jsonb_object_agg(l.name, l.value), '{}')"
        kind, is_throttle = "wait -> 1", "jsonb_array_length(wait) > 5"
        throttle = """'"throttle"'"""
    # A wait for a throttle is stored under a kind that release 1.0 knows.
    waits = sql.waits("waiting_for").replace(kind, f"CASE WHEN {is_throttle} THEN {throttle} ELSE {kind} END")
    initial._execute(f"""
        {create} quiesce_instances_view AS SELECT
            scope, id, workflow, nullif(version, 0) AS version, status,
            {sql.json("input")} AS input, {sql.json("result")} AS result, {sql.without("error", "calls")} AS error,
            substr(parent, length(scope) + 2) AS parent_id, node, source, priority, executions, interruptions,
            {waits} AS waiting_for,
            CASE
                WHEN status = 'Pending' AND held_by IS NULL AND position >= {2**60} THEN 'code'
                WHEN status IN ('Pending', 'Interrupted') THEN held_by
            END AS held_by,
            ending IS NOT NULL AND finished_at IS NULL AS compensating,
            {sql.json("progress")} AS progress, {sql.without("firing", "permanent", "keepSteps")} AS firing,
            {sql.time("created_at")} AS created_at, {sql.time("updated_at")} AS updated_at,
            {sql.time("finished_at")} AS finished_at,
            (
                SELECT {labels} FROM quiesce_labels AS l
                WHERE l.instance = quiesce_instances.key AND l.created_at = quiesce_instances.created_at
            ) AS labels,
            forked_from, submission_key AS "key"
        FROM quiesce_instances
    """)


def _add_flow_control() -> None:
    op.add_column("quiesce_instances", sa.Column("fair_key", _TEXT, nullable=True))
    op.add_column("quiesce_instances", sa.Column("fair_arrival", sa.BigInteger(), nullable=True))
    op.add_column("quiesce_instances", sa.Column("limit_keys", _TEXT, nullable=True))
    op.create_table(
        "quiesce_fair_places",
        sa.Column("instance", _TEXT, nullable=False),
        sa.Column("lane", _TEXT, nullable=False),
        sa.Column("line", _TEXT, nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("instance"),
        sqlite_with_rowid=False,
    )
    op.create_index("quiesce_fair_places_by_line", "quiesce_fair_places", ["line", "position"])
    op.create_index("quiesce_fair_places_by_lane", "quiesce_fair_places", ["lane", "position"])
    op.create_table(
        "quiesce_fair_clocks",
        sa.Column("lane", _TEXT, nullable=False),
        sa.Column("writer", _TEXT, nullable=False),
        sa.Column("scope", _TEXT, nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("lane", "writer"),
        sqlite_with_rowid=False,
    )
    op.create_index("quiesce_fair_clocks_by_age", "quiesce_fair_clocks", ["scope", "at"])


def _add_keys() -> None:
    op.add_column("quiesce_instances", sa.Column("submission_key", _TEXT, nullable=True))
    op.add_column("quiesce_signals", sa.Column("passes_on", sa.Boolean(), nullable=True))
    op.create_table(
        "quiesce_keys",
        sa.Column("line", _TEXT, nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False, autoincrement=False),
        sa.Column("first_number", sa.BigInteger(), nullable=False),
        sa.Column("instance", _TEXT, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("scope", _TEXT, nullable=False),
        sa.Column("submission_key", _TEXT, nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=True),
        sa.Column("debounced_since", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("line", "number"),
        sqlite_with_rowid=False,
    )
    op.create_index("quiesce_keys_by_instance", "quiesce_keys", ["instance"])
    op.create_index("quiesce_keys_by_name", "quiesce_keys", ["scope", "submission_key", "created_at"])
    op.create_table(
        "quiesce_follow_ups",
        sa.Column("instance", _TEXT, nullable=False),
        sa.Column("id", _TEXT, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("line", _TEXT, nullable=False),
        sa.Column("signals", sa.Integer(), nullable=False),
        sa.Column("inherited", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("instance", "id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "quiesce_aliases",
        sa.Column("key", _TEXT, nullable=False),
        sa.Column("instance", _TEXT, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("scope", _TEXT, nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
        sqlite_with_rowid=False,
    )
    op.create_index("quiesce_aliases_by_instance", "quiesce_aliases", ["instance"])
    op.create_index("quiesce_aliases_by_age", "quiesce_aliases", ["scope", "at"])


def _add_asks() -> None:
    op.add_column("quiesce_signals", sa.Column("ask", _TEXT, nullable=True))
    op.add_column("quiesce_steps", sa.Column("reply_to", _TEXT, nullable=True))
    op.create_table(
        "quiesce_asks",
        sa.Column("id", _TEXT, nullable=False),
        sa.Column("instance", _TEXT, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("scope", _TEXT, nullable=False),
        sa.Column("signal", _TEXT, nullable=False),
        sa.Column("updated_at", sa.BigInteger(), nullable=False),
        sa.Column("wait", _TEXT, nullable=True),
        sa.Column("mismatch", sa.BigInteger(), nullable=True),
        sa.Column("rejection", _TEXT, nullable=True),
        sa.Column("reply", _TEXT, nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("quiesce_asks_by_instance", "quiesce_asks", ["instance"])
    op.create_index("quiesce_asks_by_age", "quiesce_asks", ["scope", "updated_at"])


def _add_stored_schedules() -> None:
    op.create_table(
        "quiesce_stored_schedules",
        sa.Column("scope", _TEXT, nullable=False),
        sa.Column("name", _TEXT, nullable=False),
        sa.Column("workflow", _TEXT, nullable=False),
        sa.Column("timing", _TEXT, nullable=False),
        sa.Column("delivery", _TEXT, nullable=False),
        sa.Column("misfire", _TEXT, nullable=False),
        sa.Column("fingerprint", _TEXT, nullable=False),
        sa.Column("paused", sa.Boolean(), nullable=False),
        sa.Column("cursor", sa.BigInteger(), nullable=False),
        sa.Column("next_at", sa.BigInteger(), nullable=False),
        sa.Column("last_at", sa.BigInteger(), nullable=True),
        sa.Column("last_instance", _TEXT, nullable=True),
        sa.Column("template", _TEXT, nullable=False),
        sa.PrimaryKeyConstraint("scope", "name"),
    )
    due_at = "coalesce(retry_at, CASE WHEN backfill IS NOT NULL THEN 0 WHEN NOT paused THEN next_at END)"
    for table in ("quiesce_schedules", "quiesce_stored_schedules"):
        for name in ("job", "gate", "history", "backfill"):
            op.add_column(table, sa.Column(name, _TEXT, nullable=True))
        for name in ("retry_at", "turn"):
            op.add_column(table, sa.Column(name, sa.BigInteger(), nullable=True))
        op.execute(f"CREATE INDEX {table}_due ON {table} (scope, workflow, {due_at})")
        op.execute(f"CREATE INDEX {table}_by_cursor ON {table} (scope, cursor)")
        op.execute(f"CREATE INDEX {table}_by_gate ON {table} (gate) WHERE gate IS NOT NULL")
        op.execute(f"CREATE INDEX {table}_waiting ON {table} (scope, name) WHERE retry_at IS NOT NULL")


def _replace_schedules_view() -> None:
    initial = _initial_migration()
    if op.get_bind().dialect.name == "sqlite":
        sql, create = initial._Sqlite(), "CREATE VIEW"
        serves = "EXISTS (SELECT 1 FROM json_each(n.workflows) WHERE json_extract(value, '$[0]') = s.workflow)"
        op.execute("DROP VIEW IF EXISTS quiesce_schedules_view")
    else:
        sql, create = initial._Postgres(), "CREATE OR REPLACE VIEW"
        serves = "n.workflows::jsonb @> jsonb_build_array(jsonb_build_array(s.workflow))"

    def rows_of(table: str, is_active_on: str, stored: str) -> str:
        return f"""
            SELECT s.scope, s.name, s.workflow, s.timing,
                CASE WHEN s.delivery = 'job' THEN 'permanent' ELSE s.delivery END AS delivery, s.misfire, s.paused,
                EXISTS (
                    SELECT 1 FROM quiesce_nodes AS n
                    WHERE n.scope = s.scope AND n.reason IN ('None', 'AdministrativePause')
                        AND n.seen_at + n.lease > {sql.now} AND {is_active_on}
                ) AS active,
                {sql.time("s.next_at")} AS next_firing_at, {sql.time("s.last_at")} AS last_firing_at,
                s.last_instance AS last_instance_id, {stored} AS "stored",
                CASE WHEN s.delivery = 'job' THEN s.job END AS job
            FROM {table} AS s
        """

    initial._execute(f"""
        {create} quiesce_schedules_view AS
        {rows_of("quiesce_schedules", sql.declares_schedule, "FALSE")}
        WHERE NOT EXISTS (SELECT 1 FROM quiesce_stored_schedules AS t WHERE t.scope = s.scope AND t.name = s.name)
        UNION ALL {rows_of("quiesce_stored_schedules", serves, "TRUE")}
    """)


def _add_throttles() -> None:
    op.create_table(
        "quiesce_throttles",
        sa.Column("scope", _TEXT, nullable=False),
        sa.Column("name", _TEXT, nullable=False),
        sa.Column("wake_at", sa.BigInteger(), nullable=False),
        sa.Column("unserved_since", sa.BigInteger(), nullable=True),
        sa.Column("state", _TEXT, nullable=False),
        sa.PrimaryKeyConstraint("scope", "name"),
    )
    op.create_index("quiesce_throttles_timed", "quiesce_throttles", ["scope", "wake_at"])
    unserved = sa.text("unserved_since IS NOT NULL")
    op.create_index(
        "quiesce_throttles_unserved",
        "quiesce_throttles",
        ["scope", "unserved_since"],
        sqlite_where=unserved,
        postgresql_where=unserved,
    )
    op.create_table(
        "quiesce_throttle_waiters",
        sa.Column("id", _TEXT, nullable=False),
        sa.Column("line", _TEXT, nullable=True),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("instance", _TEXT, nullable=False),
        sa.Column("step", _TEXT, nullable=False),
        sa.Column("run", _TEXT, nullable=False),
        sa.Column("declined_in", sa.BigInteger(), nullable=True),
        sa.Column("concurrency", sa.Integer(), nullable=True),
        sa.Column("rate", sa.Integer(), nullable=True),
        sa.Column("period", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_with_rowid=False,
    )
    in_line = sa.text("line IS NOT NULL")
    op.create_index(
        "quiesce_throttle_waiters_in_line",
        "quiesce_throttle_waiters",
        ["line", "position", "id"],
        sqlite_where=in_line,
        postgresql_where=in_line,
    )
    op.create_index("quiesce_throttle_waiters_by_instance", "quiesce_throttle_waiters", ["instance"])


def _add_job_and_node_pauses() -> None:
    op.add_column("quiesce_instances", sa.Column("job_pause", _TEXT, nullable=True))
    op.add_column("quiesce_instances", sa.Column("kept_until", sa.BigInteger(), nullable=True))
    op.add_column("quiesce_scopes", sa.Column("paused_nodes", _TEXT, nullable=True))
    op.add_column("quiesce_scopes", sa.Column("later_reasons", _TEXT, nullable=True))
    op.create_table(
        "quiesce_job_changes",
        sa.Column("scope", _TEXT, nullable=False),
        sa.Column("instance", _TEXT, nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("scope", "instance"),
        sqlite_with_rowid=False,
    )
