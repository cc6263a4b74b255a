"""What a database holds at one moment, and what a failover took from it."""

import dataclasses
import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import NullPool, create_engine, text

TERMINAL = ("Finished", "Faulted", "Cancelled", "Unreachable")


def query(database_url, statement):
    engine = create_engine(database_url.replace("postgresql://", "postgresql+psycopg://"), poolclass=NullPool)
    with engine.begin() as connection:
        result = connection.execute(text(statement))
        return [tuple(row) for row in result] if result.returns_rows else None


class End(NamedTuple):
    id: str
    status: str
    result: str | None = None
    """JSON."""
    error: str | None = None


class Outcome(NamedTuple):
    id: str
    step: str
    kind: str
    status: str
    value: Any


@dataclass
class Snapshot:
    """Facts that stay true once they are committed, but for `locks`."""

    instances: set = field(default_factory=set)
    ends: set = field(default_factory=set)
    records: set = field(default_factory=set)
    """(id, step) for each call that has a record, settled or not."""
    outcomes: set = field(default_factory=set)
    signals: set = field(default_factory=set)
    """(id, idempotency key)."""
    deliveries: set = field(default_factory=set)
    """The id of each submission that has stored a signal."""
    replies: set = field(default_factory=set)
    """(id, idempotency key, JSON)."""
    claims: set = field(default_factory=set)
    """(id, execution, node)."""
    interruptions: set = field(default_factory=set)
    """(id, execution)."""
    books: set = field(default_factory=set)
    """(id, entry, n) for the nth row of its kind."""
    locks: set = field(default_factory=set)
    """(name, token)."""
    offsets: set = field(default_factory=set)
    """(id, offset) for each offset that a stream has given out."""
    drafts: set = field(default_factory=set)
    """(id, value) for the label `draft` of each instance that has ended."""

    @classmethod
    def of(cls, database_url):
        """Nothing may write meanwhile."""

        def rows(columns, table, condition="true"):
            found = query(database_url, f"SELECT {columns} FROM {table} WHERE {condition}")
            return [(key.partition("/")[2], *rest) for key, *rest in found]

        instances = rows("key, status, result, error", "quiesce_instances")
        steps = rows("instance, name, kind, status, value", "quiesce_steps")
        claims = rows("instance, execution, payload", "quiesce_log", "event = 'ExecutionStarted'")
        # The row of a signal without an idempotency key goes when it is read.
        signals = rows("instance, key", "quiesce_signals", "key LIKE 'key:%'")
        replies = rows("instance, signal, reply", "quiesce_asks", "reply IS NOT NULL")
        ended = {id for id, status, *_ in instances if status in TERMINAL}
        books = "SELECT instance, entry, row_number() OVER (PARTITION BY instance, entry) FROM chaos_books"
        return cls(
            instances={id for id, *_ in instances},
            ends={
                End(id, status, result, error and json.loads(error)["message"])
                for id, status, result, error in instances
                if status in TERMINAL
            },
            records={(id, name) for id, name, *_ in steps},
            outcomes={Outcome(*step) for step in steps if step[3] in ("Succeeded", "Failed")},
            signals={(id, key.removeprefix("key:")) for id, key in signals},
            deliveries={alias.partition("/")[0] for (alias,) in rows("key", "quiesce_aliases") if "/" in alias},
            replies={(id, key.removeprefix("key:"), reply) for id, key, reply in replies},
            claims={(id, execution, json.loads(payload)["node"]) for id, execution, payload in claims},
            interruptions=set(rows("instance, execution", "quiesce_log", "event = 'WorkflowInterrupted'")),
            books=set(query(database_url, books)),
            locks=set(query(database_url, "SELECT name, token FROM quiesce_locks")),
            offsets={(id, n + 1) for id, last in rows("instance, last_offset", "quiesce_streams") for n in range(last)},
            drafts={it for it in rows("instance, value", "quiesce_labels", "name = 'draft'") if it[0] in ended},
        )

    def facts(self):
        return {it.name: getattr(self, it.name) for it in dataclasses.fields(self)}

    def __sub__(self, other):
        return Snapshot(**{name: facts - getattr(other, name) for name, facts in self.facts().items()})

    def __or__(self, other):
        return Snapshot(**{name: facts | getattr(other, name) for name, facts in self.facts().items()})


class Failover(NamedTuple):
    survived: Snapshot
    """What the replica had at its promotion."""
    lost: Snapshot
    """What the old primary had committed besides."""
