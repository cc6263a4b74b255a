"""The line of a submission key: the instances of one workflow that were given that key, in order.

A key is taken while its line has an unfinished instance. That is read from the instances themselves, so an end frees
the key with no further write, also one that a node of release 1.0 has stored. Only a debounce puts a second
unfinished instance in a line.

Whoever adds to a line holds its advisory lock. The exception is a successor, which follows an instance whose row is
locked and still unfinished.
"""

from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import delete, func, select, true

from quiesce.model.durations import Micros
from quiesce.model.errors import Conflict
from quiesce.model.names import derive, new_id
from quiesce.model.statuses import TERMINAL, Hold
from quiesce.storage.backends.statements import Row, Statement, among, param
from quiesce.storage.schema.instance import Instance, id_of
from quiesce.storage.schema.tables import follow_ups, instances, keys
from quiesce.storage.transaction.batch import INSTANCE, Batch
from quiesce.storage.transaction.reader import Reader

_GAP = 2**20
"""Numbers left free for successors, so that none waits for a number that a caller's open transaction has taken."""

_i, _k, _f = instances.c, keys.c, follow_ups.c
_KEY_COLUMNS = tuple(keys.columns.keys())
_FOLLOW_UP_COLUMNS = tuple(follow_ups.columns.keys())
_in_line = _k.line == param("line")
_first_number = select(_k.first_number).where(_in_line).order_by(_k.number.desc()).limit(1).correlate(None)
_has_follow_ups = select(_f.id).where(_f.instance == _k.instance).limit(1).scalar_subquery().is_not(None)
# Lookups and not a join, which the planner would turn into a scan of the instances for a key that has had many.
_status, _held_by, _wake_at = (
    select(column).where(_i.key == _k.instance, _i.created_at + 0 == _k.created_at).scalar_subquery()
    for column in (_i.status, _i.held_by, _i.wake_at)
)
_PLACES = Statement(
    select(_k.instance, _k.created_at, _k.number, _k.due_at, _k.debounced_since)
    .add_columns(_status, _held_by, _wake_at, _has_follow_ups)
    .where(_in_line, _k.number >= _first_number.scalar_subquery())
    .order_by(_k.number),
    hot=True,
)
_LEAVE = Statement(delete(keys).where(_k.instance == param("key")))
_these = INSTANCE.where(among(_i.key, "keys")).order_by(_i.key)
_LOCK_INSTANCES = Statement(_these.with_for_update())
_LOCK_FREE_INSTANCES = Statement(_these.with_for_update(skip_locked=True))
# On SQLite a write transaction already excludes every other.
_TRY_LOCK = Statement(select(func.pg_try_advisory_xact_lock(param("lock"))), sqlite=select(true()), hot=True)
_WAIT_FOR_LOCK = Statement(select(true()).select_from(func.pg_advisory_xact_lock(param("lock"))), sqlite=select(true()))


class Place(NamedTuple):
    """An instance in a line."""

    instance: str
    created_at: Micros
    number: int
    due_at: Micros | None
    """When its debounce ends. None if it has no debounce, or `start_now` has ended it."""
    debounced_since: Micros | None
    """The time of its debounce's first submission."""
    status: str | None
    """None once the instance has been deleted."""
    held_by: str | None
    wake_at: Micros | None
    has_follow_ups: bool

    @property
    def is_waiting(self) -> bool:
        """Whether it waits for the instances before it. That is stored as a delay without a timer."""
        return self.held_by == Hold.DELAY and self.wake_at is None

    @property
    def is_debouncing(self) -> bool:
        return self.held_by == Hold.DELAY and self.due_at is not None


@dataclass(frozen=True, slots=True)
class Line:
    """The end of a line, from the first instance that was unfinished when the last was added."""

    name: str
    places: list[Place]

    @property
    def unfinished(self) -> list[Place]:
        return [place for place in self.places if place.status is not None and place.status not in TERMINAL]


def name_of(scope: str, workflow: str, submission_key: str | None) -> str:
    """A hash, since the three texts together could be too long for an index."""
    assert submission_key is not None
    return derive("line", scope, workflow, submission_key)


def read(batch: Batch, name: str) -> Line:
    """Read the line with this batch's changes. It flushes only if there may be some, so keys share their writes."""
    if name not in batch.joined_lines:
        line = _line(name, batch.db.rows(_PLACES, line=name))
        if not any(place.instance in batch.instances for place in line.places):
            return line
    return _line(name, batch.rows(_PLACES, line=name))


def look_at(reader: Reader, name: str) -> Line:
    """`read`, outside a write."""
    return _line(name, reader.rows(_PLACES, line=name))


def read_ahead(batch: Batch, names: list[str]) -> None:
    """Read many lines at the start of a batch, and lock each one's last unfinished instance, or else the line.

    It leaves out a line whose lock is taken, and one with an end that may have to be followed up.
    """
    lines = batch.lines_read_ahead
    lines.update(zip(names, batch.db.gather(*((_PLACES, {"line": name}) for name in names)), strict=True))
    free = [name for name in names if not _line(name, lines[name]).unfinished]
    if free:
        locks = [(_TRY_LOCK, {"lock": _lock_number(name)}) for name in free]
        found = batch.db.gather(*locks, *((_PLACES, {"line": name}) for name in free))
        for name, [(is_locked,)], rows in zip(free, found[: len(free)], found[len(free) :], strict=True):
            lines[name] = rows
            if not is_locked or (rows and Place(*rows[-1]).has_follow_ups):
                del lines[name]
    batch.lock(place.instance for name, rows in lines.items() for place in _line(name, rows).unfinished[-1:])


def as_read_ahead(batch: Batch, name: str) -> Line | None:
    """The line as `read_ahead` found it, unless the batch has added to it since. Its instances may have changed."""
    rows = batch.lines_read_ahead.get(name)
    return None if rows is None or name in batch.joined_lines else _line(name, rows)


def _line(name: str, rows: list[Row]) -> Line:
    return Line(name, [Place(*row) for row in rows])


def try_lock(batch: Batch, name: str) -> bool:
    """Take the line's lock until the commit, if it is free. A caller's transaction may hold it for long."""
    return bool(batch.value(_TRY_LOCK, lock=_lock_number(name)))


def wait_for_lock(batch: Batch, name: str) -> None:
    """Take the line's lock in a caller's transaction, which holds up nobody else while it waits."""
    batch.rows(_WAIT_FOR_LOCK, lock=_lock_number(name))


def _lock_number(name: str) -> int:
    return int(name[:15], 16)


def lock_instances(batch: Batch, wanted: list[str], *, wait: bool = True) -> list[Instance]:
    """Lock the instances. Unlike `batch.lock`, this finds one that a peer has made since the batch last looked."""
    if wait:
        batch.lock(wanted)  # If this has to wait too long, the batch's next attempt takes these locks first.
    missing = [key for key in wanted if key not in batch.instances]
    if missing:
        batch.adopt(batch.rows(_LOCK_INSTANCES if wait else _LOCK_FREE_INSTANCES, keys=missing))
    return [batch.instances[key] for key in wanted if key in batch.instances]


def join(
    batch: Batch, line: Line, instance: Instance, *, due_at: Micros | None = None, is_successor: bool = False
) -> None:
    """Put the instance at the end of the line. `due_at` begins a debounce."""
    number = (line.places[-1].number if line.places else 0) + (1 if is_successor else _GAP)
    first_number = line.unfinished[0].number if line.unfinished and not is_successor else number
    batch.joined_lines.add(line.name)
    since = None if due_at is None else batch.now
    owner = (instance.key, instance.created_at, batch.scope, instance.submission_key)
    batch.append(keys, _KEY_COLUMNS, (line.name, number, first_number, *owner, due_at, since))


def add_follow_up(
    batch: Batch, name: str, key: str, created_at: Micros, *, signals: int = 0, inherited: bool = False
) -> None:
    """Note that an instance's end has signals to pass on, or without any, a later instance to start."""
    # The second kind sorts first, so a scan that reads only the first rows of an instance finds it.
    id = f"{'signals' if signals else 'next'}:{new_id()}"
    batch.append(follow_ups, _FOLLOW_UP_COLUMNS, (key, id, created_at, name, signals, inherited))


def require_free(batch: Batch, instance: Instance) -> Line:
    """Lock the line of an instance that is to be retried. Raise Conflict if another instance has its key."""
    name = name_of(batch.scope, instance.workflow, instance.submission_key)
    is_locked = try_lock(batch, name)
    line = read(batch, name)
    if line.unfinished or not is_locked:
        other = f"the instance {id_of(line.unfinished[-1].instance)!r}" if line.unfinished else "a new submission"
        raise Conflict(
            f"the instance {instance.id!r} cannot be retried while {other} has its key {instance.submission_key!r}",
            "key-taken",
        )
    return line


def rejoin(batch: Batch, line: Line, instance: Instance) -> None:
    """Move a retried instance to the end of its line."""
    batch.run(_LEAVE, key=instance.key)
    join(batch, line, instance)
