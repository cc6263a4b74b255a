"""One write transaction: operations change locked rows in memory, and each kind of change is one statement."""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import Any, TypeVar, cast

from sqlalchemy import Table, func, select

from quiesce.model.codec.plain import dumps
from quiesce.model.errors import InstanceNotFound
from quiesce.model.statuses import TERMINAL, Audit, Event, Status
from quiesce.storage.backends.database import Hint, Statements
from quiesce.storage.backends.statements import UP_SINCE, Query, Row, Statement, among, param, unless_serializable
from quiesce.storage.schema import tables
from quiesce.storage.schema.instance import COLUMNS, Fence, Fenced, Instance, Outcome, id_of, queue_of
from quiesce.storage.schema.scope import CLOCK_AND_CONTROL, CONTROL_COLUMNS, Clock
from quiesce.storage.transaction import schedule_gates
from quiesce.storage.transaction.instance_rows import InstanceRows
from quiesce.storage.transaction.positions import LAST_POSITION, Positions

T = TypeVar("T")

_i = tables.instances.c
INSTANCE = select(*(_i[name] for name in COLUMNS))
# In key order, or two nodes would deadlock.
_LOCK = Statement(INSTANCE.where(among(_i.key, "keys")).order_by(_i.key).with_for_update(), packed=True, hot=True)
_BEGIN = Statement(CLOCK_AND_CONTROL.add_columns(unless_serializable(LAST_POSITION), UP_SINCE), hot=True)
LAST_AUDIT = Statement(select(func.max(tables.audit.c.number)).where(tables.audit.c.scope == param("scope")))

LOG_COLUMNS = ("instance", "number", "event", "at", "execution", "payload")
_POSITION_COLUMNS = ("scope", "position", "writer")
_AUDIT_COLUMNS = ("scope", "number", "event", "at", "actor", "payload")
_REPEATING_PAYLOADS = frozenset({Event.SUBMITTED, Event.STARTED})
"""Every instance logs these, and their payloads hold only the name of a source or a node."""


class Batch:
    """What an operation writes through. Changes are held in memory until a statement needs them, or `finish`."""

    def __init__(
        self,
        db: Statements,
        scope: str,
        clock: Clock,
        keys: Iterable[str] = (),
        *,
        names: Iterable[str] = (),
        positions: Positions | None = None,
        probe: Query | None = None,
        receipt: Query | None = None,
    ) -> None:
        """In one round trip: run `probe` and `receipt`, lock `names` and `keys`, read the clock and the scope's row."""
        self.db = db
        self.scope = scope
        self.instances: dict[str, Instance] = {}
        self.hints: set[Hint] = set()
        self.moved: list[Instance] = []
        """Instances whose change of status may let others go on. `consequences.settle` empties it."""
        self.ended: list[Outcome] = []
        self.vacated: list[Fence] = []
        """The cycles that ended themselves in this batch."""
        self.after_commit: list[Callable[[], None]] = []
        self.wrote = False
        self.stimuli: int | None = None
        """How many submissions and signals the pause holds, once they have been counted."""
        self.shed_keys: set[str] = set()
        """The keys of removed limits whose queues this batch has already opened."""
        self.limited_workflows: Collection[str] = ()
        """The workflows with limits that this batch may claim for. Their locks are taken together, in one order."""
        self.cut_off_keys: list[str] = []
        """The flow keys of cycles that this batch has cancelled, and that may still be running."""
        self.joined_lines: set[str] = set()
        """The lines of submission keys to which this batch has added an instance."""
        self.lines_read_ahead: dict[str, list[Row]] = {}
        """The lines of this batch's keyed submissions, as they were at its start."""
        self.unused_ids: set[str] = set()
        """The ids of those submissions that were then neither an instance's key nor an alias."""
        self._gates: set[str] = set()
        self.woken_by_throttles: set[str] = set()
        """The keys of the instances under `fair_by` for which a throttle has begun to keep a place."""
        self._states: dict[type, object] = {}
        self._looked_up: set[str] = set()
        self._held_names: set[str] = set()
        self._wanted_names: set[str] = set()
        self._instance_rows = InstanceRows(db, scope)
        self._inputs: dict[str, str] = {}
        self._changed: dict[str, dict[str, str | None]] = {}
        self._appends: defaultdict[tuple[Table, tuple[str, ...]], list[Row]] = defaultdict(list)
        self._puts: defaultdict[tuple[Table, tuple[str, ...]], dict[Row, Row]] = defaultdict(dict)
        self._audits: list[Row] = []
        self._deferred: dict[Callable[[Batch, list[Any]], None], list[Any]] = {}

        for name in sorted(names):
            self.serialise(name)
        wanted = list(dict.fromkeys(keys))
        queries = [query for query in (probe, receipt) if query is not None]
        if wanted:
            queries.append((_LOCK, {"keys": wanted}))
        *found, [begin_row] = db.gather(*queries, (_BEGIN, {"scope": scope}))
        self.queues_were_empty = probe is not None and not found[0]
        """With nothing stored ahead of them, this batch's submissions start without a second look at the queues."""
        *clock_and_control, last_position, self.server_started_at = begin_row
        self.now, self.control = clock.read(tuple(clock_and_control))
        self.positions = positions or Positions()
        self.positions.follow(last_position, self.now)
        self._position_at_start = self.positions.last
        self._looked_up.update(wanted)
        if wanted:
            self.adopt(found[-1])

    def state(self, kind: type[T]) -> T:
        """This batch's own `kind()`, for a part of storage whose types this module cannot import."""
        if kind not in self._states:
            self._states[kind] = kind()
        return cast(T, self._states[kind])

    def serialise(self, name: str) -> None:
        """Exclude other batches of the scope that ask for `name`, until the commit."""
        if name not in self._held_names:
            self._held_names.add(name)
            self._wanted_names.add(name)
            self.db.serialise(f"{self.scope}/{name}")

    def serialise_parts(self, name: str, parts: Iterable[str]) -> None:
        """Exclude only the batches that ask for one of these parts of `name`, or for all of it.

        A batch that is tried again takes all of it, since it may have asked for its parts out of order.
        """
        if name in self._held_names:
            return
        if name not in self._wanted_names:
            self._wanted_names.add(name)
            self.db.serialise(f"{self.scope}/{name}", shared=True)
        for part in sorted({f"{name}/{part}" for part in parts} - self._held_names):
            self._held_names.add(part)
            self.db.serialise(f"{self.scope}/{part}")

    def locks_wanted(self) -> tuple[set[str], set[str]]:
        """The names and the keys that this batch has locked, or has tried to. Both grow as it goes on."""
        return self._wanted_names, self._looked_up

    def rows(self, statement: Statement, /, **params: Any) -> list[Row]:
        """Run a statement that sees this batch's changes so far."""
        self._flush_for(statement)
        self.wrote |= statement.writes
        return self.db.rows(statement, scope=self.scope, now=self.now, **params)

    def value(self, statement: Statement, /, **params: Any) -> Any:
        """The first column of the statement's first row, or None."""
        found = self.rows(statement, **params)
        return found[0][0] if found else None

    def run(self, statement: Statement, /, **params: Any) -> None:
        """Run a statement that writes and returns no rows."""
        self._flush_for(statement)
        self.wrote = True
        self.db.run(statement, scope=self.scope, now=self.now, **params)

    def adopt(self, rows: Iterable[Row]) -> list[Instance]:
        """Take in rows of INSTANCE that a statement has locked. A row already held keeps its changes."""
        adopted = []
        for row in rows:
            key = row[0]
            if key not in self.instances:
                self.instances[key] = self._instance_rows.load(row)
            adopted.append(self.instances[key])
        return adopted

    def lock(self, keys: Iterable[str]) -> list[Instance]:
        """Lock the instances until the commit, and return those that exist."""
        wanted = list(keys)
        missing = [key for key in wanted if key not in self.instances and key not in self._looked_up]
        if missing:
            self._looked_up.update(missing)
            self.adopt(self.db.rows(_LOCK, keys=missing))
        return [self.instances[key] for key in wanted if key in self.instances]

    def find(self, key: str) -> Instance | None:
        """Lock and return an instance, or None if it does not exist."""
        if key not in self.instances:
            self.lock([key])
        return self.instances.get(key)

    def get(self, key: str) -> Instance:
        """Lock and return an instance. Raises InstanceNotFound."""
        instance = self.find(key)
        if instance is None:
            raise missing_instance(key)
        return instance

    def owned(self, fence: Fence) -> Instance:
        """Lock and return a cycle's instance. Raises Fenced if the cycle has lost it."""
        instance = self.find(fence.key)
        if instance is None or not instance.is_owned_by(fence):
            raise Fenced
        return instance

    def add(self, instance: Instance, input: str) -> None:
        """Have a new instance inserted."""
        self.instances[instance.key] = instance
        self._inputs[instance.key] = input
        self.change(instance)

    def new_input(self, key: str) -> str | None:
        """The input of an instance that this batch has made or restarted, and not yet written."""
        return self._changed.get(key, {}).get("input") or self._inputs.get(key)

    def change(self, instance: Instance, **large: str | None) -> None:
        """Have the row written, with any of `input`, `result`, `error` and `progress`."""
        instance.updated_at = max(self.now, instance.updated_at)
        self._changed.setdefault(instance.key, {}).update(large)

    def changed(self) -> list[Instance]:
        """The instances with changes that are not written yet."""
        return [self.instances[key] for key in self._changed]

    def log(self, instance: Instance, event: Event, /, **payload: Any) -> None:
        """Add an entry to the instance's log."""
        instance.logged += 1
        text = _dumps_repeated(*payload.items()) if event in _REPEATING_PAYLOADS or not payload else dumps(payload)
        row = (instance.key, instance.logged, str(event), self.now, instance.executions, text)
        self.append(tables.log, LOG_COLUMNS, row)
        self.change(instance)

    def move(self, instance: Instance, status: Status, event: Event, /, **payload: Any) -> None:
        """Change an instance's status. Nothing else may, so that each change is logged in the commit that makes it."""
        instance.status = str(status)
        if status is not Status.EXECUTING:
            instance.node = None
            if instance.family or instance.concurrency_key or instance.order_key or instance.limit_keys:
                self.moved.append(instance)
        if (instance.firing or instance.parent) and (status in TERMINAL or status is Status.IDLE):
            self._gates.update(schedule_gates.opened_by(instance))
        if status is not Status.SUSPENDED:
            instance.waiting_for = None
        if status in TERMINAL:
            instance.finished_at = max(self.now, instance.created_at)
            instance.held_by = instance.wake_at = None
            large = self._changed.get(instance.key, {})
            self.ended.append(Outcome(instance.key, instance.workflow, status, large.get("result"), large.get("error")))
            self.hints.add(Hint.ENDED)
            if instance.has_streams:
                self.hints.add(Hint.STREAM)
        self.log(instance, event, **payload)

    def append(self, table: Table, columns: tuple[str, ...], row: Row) -> None:
        """Have a row inserted."""
        self._appends[table, columns].append(row)

    def put(self, table: Table, columns: tuple[str, ...], row: Row) -> None:
        """Insert or replace a row, whose key comes first."""
        self._puts[table, columns][row[: len(table.primary_key)]] = row

    def defer(self, write: Callable[["Batch", list[T]], None], part: T) -> None:
        """Have `write` called once with all the parts that are deferred to it, so that they share its statements."""
        self._deferred.setdefault(write, []).append(part)

    def write_deferred(self) -> None:
        while self._deferred:
            write, parts = self._deferred.popitem()
            write(self, parts)

    def set_control(self, **changes: Any) -> None:
        """Change the scope's row. Only an exclusive write may do so."""
        self.control = dataclasses.replace(self.control, version=self.control.version + 1, **changes)
        self.put(tables.scopes, ("scope", *CONTROL_COLUMNS), (self.scope, *dataclasses.astuple(self.control)))
        self.hints.add(Hint.CONTROL)

    def audit(self, event: Audit, by: str, /, **payload: Any) -> None:
        """Add an entry to the scope's audit log."""
        self._audits.append((event.value, self.now, self.db.charset.escape(by), dumps(payload)))
        self.hints.add(Hint.CONTROL)

    def _flush_for(self, statement: Statement) -> None:
        """Flush only if the statement names a table with changes, so that many operations still share one write."""
        names = statement.table_names(self.db.dialect)
        if tables.instances.name in names or any(table.name in names for table, _ in (*self._appends, *self._puts)):
            self.flush()

    def flush(self) -> None:
        """Write the changes so far."""
        self.wrote |= bool(self._changed or self._appends or self._puts)
        if self._changed:
            self._flush_instances()
        for (table, columns), appended in self._appends.items():
            self.db.insert(table, columns, appended)
        self._appends.clear()
        for (table, columns), rows in self._puts.items():
            self.db.insert(table, columns, list(rows.values()), replace=True)
        self._puts.clear()

    def _flush_instances(self) -> None:
        new: list[tuple[Instance, str | None]] = []
        updated: list[tuple[Instance, dict[str, str | None]]] = []
        for key, large in self._changed.items():
            instance = self.instances[key]
            instance.queue = queue_of(self.scope, instance)
            if key in self._inputs:
                new.append((instance, large.pop("input", self._inputs[key])))
            if large or key not in self._inputs:
                updated.append((instance, large))
        self._instance_rows.insert(new)
        self._instance_rows.update(updated)
        self._inputs, self._changed = {}, {}

    def finish(self) -> None:
        """Write all that is left. The caller commits."""
        self.write_deferred()
        if self.positions.last > self._position_at_start:
            self.append(tables.positions, _POSITION_COLUMNS, (self.scope, self.positions.last, self.positions.writer))
        self.flush()
        if self._gates:
            for statement in schedule_gates.OPEN:
                self.run(statement, gates=list(self._gates))
            self.hints.add(Hint.SCHEDULE)
        if self._audits:
            # Numbered under a lock that lasts until the commit, so that whoever follows the log misses no entry.
            self.serialise("audit")
            last = self.value(LAST_AUDIT) or 0
            numbered = [(self.scope, number, *entry) for number, entry in enumerate(self._audits, last + 1)]
            self.db.insert(tables.audit, _AUDIT_COLUMNS, numbered)
            self.wrote = True
        if any(row.queue and row.held_by is None for row in self.instances.values()):
            self.hints.add(Hint.WORK)


@functools.lru_cache(maxsize=256)
def _dumps_repeated(*items: tuple[str, str | None]) -> str:
    return dumps(dict(items))


def missing_instance(key: str) -> InstanceNotFound:
    return InstanceNotFound(f"no instance has the id {id_of(key)!r}")
