"""Keeps Alembic's autogenerate away from quiesce's tables, which it would otherwise drop."""

from collections.abc import Mapping, Sequence
from typing import Any

__all__ = ["include_name"]

_PREFIX = "quiesce_"
_OWN = frozenset(
    _PREFIX + name
    for name in (
        "actions", "alembic_version", "aliases", "asks", "audit", "fair_clocks", "fair_places", "follow_ups",
        "forgotten_steps", "format", "instances", "job_changes", "keys", "labels", "locks", "log", "mismatches",
        "nodes", "positions", "rates", "receipts", "schedules", "scopes", "signals", "steps", "stops",
        "stored_schedules", "stream_attempts", "stream_chunks", "streams", "throttle_waiters", "throttles", "ticks",
        "variables", "workflows",
    )
)  # fmt: skip


def include_name(name: str | None, type_: str, parent_names: Mapping[Any, str | None]) -> bool:
    """Tell Alembic to leave out quiesce's tables, in any schema, and with them their columns and indexes.

    That is every table whose name begins with `quiesce_`, since a later release may have added some. One of your own
    with such a name is compared as usual, for as long as it is in the `target_metadata` of your `env.py`.

    Example:
        context.configure(connection=connection, target_metadata=target_metadata, include_name=include_name)
    """
    if type_ != "table" or name is None or not name.startswith(_PREFIX):
        return True
    # An app may declare a part of one of quiesce's tables, to query it. Comparing that would drop the other columns.
    return name not in _OWN and name in _declared_tables()


def _declared_tables() -> set[str]:
    from alembic import context

    try:
        target = context.get_context().opts.get("target_metadata")
    except (NameError, AttributeError):  # What `context` raises before an env.py has run, and after.
        return set()
    declared = target if isinstance(target, Sequence) else [target] if target else []
    return {table.name for metadata in declared for table in metadata.tables.values()}
