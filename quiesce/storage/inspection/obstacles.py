"""Reads what keeps an instance from moving. Each query takes a bounded part of an index."""

from dataclasses import dataclass

from sqlalchemy import func, select

from quiesce.model.codec.plain import loads
from quiesce.model.durations import Micros
from quiesce.model.statuses import Event
from quiesce.storage.admission import key_lines, limits
from quiesce.storage.backends.statements import Statement, among, param
from quiesce.storage.cluster import nodes
from quiesce.storage.records import steps
from quiesce.storage.schema import tables
from quiesce.storage.schema.instance import HELD_BY_CODE, Instance, JobPause, id_of
from quiesce.storage.schema.scope import Control
from quiesce.storage.transaction.batch import INSTANCE
from quiesce.storage.transaction.reader import Reader

QUEUE_COUNTED = 1_000
_LOG_SEARCHED = 1_000
_HOLDERS = 100
_DEEPEST_JOB = 100

_i, _s, _l, _k, _r = tables.instances.c, tables.steps.c, tables.log.c, tables.keys.c, tables.rates.c
_INSTANCES = Statement(INSTANCE.where(among(_i.key, "keys")))
_OWNED = Statement(select(_i.node, func.count()).where(among(_i.node, "nodes"), _i.node.is_not(None)).group_by(_i.node))
_DEBOUNCING = Statement(
    select(_k.instance, _k.created_at).where(among(_k.instance, "keys"), _k.due_at.is_not(None)), packed=True
)
_LATEST_ENTRY = Statement(
    select(_l.payload)
    .where(_l.instance == param("key"), _l.number > param("after"), _l.event == param("event"))
    .order_by(_l.number.desc())
    .limit(1)
)
_STEP_ERROR = Statement(select(_s.error).where(_s.instance == param("key"), _s.name == param("name")))
_RUNNING_UNDER = Statement(
    select(_i.id)
    .where(_i.concurrency_key == param("key"), _i.concurrency_key.is_not(None), _i.node.is_not(None))
    .limit(_HOLDERS)
)
_WINDOW_OPENS = Statement(select(_r.wake_at).where(_r.key == param("key")))
_front = (
    select(_i.priority, _i.position)
    .where(_i.queue == param("queue"))
    .order_by(_i.priority.desc(), _i.position)
    .limit(QUEUE_COUNTED)
    .subquery()
)
_is_earlier = (_front.c.priority == param("priority")) & (_front.c.position < param("position"))
_AHEAD = Statement(
    select(func.count()).where(_front.c.position < HELD_BY_CODE, (_front.c.priority > param("priority")) | _is_earlier)
)
_SCHEDULES = [
    Statement(
        select(table.c.paused, table.c.next_at).where(table.c.scope == param("scope"), table.c.name == param("name"))
    )
    for table in (tables.schedules, tables.stored_schedules)
]


@dataclass(frozen=True)
class Surroundings:
    """Some instances' rows by key, and the state of the scope that they run in."""

    instances: dict[str, Instance]
    control: Control
    live: list[nodes.NodeRow]
    silent: set[str]
    """The ids of the live nodes that have missed several heartbeats."""
    executing: dict[str, int]
    """How many instances each live node runs."""
    debouncing: set[str]
    """The keys of those of the instances whose debounce has not been ended."""
    now: Micros


def read_instances(reader: Reader, keys: list[str]) -> dict[str, Instance]:
    """The rows as they are stored: one that is held by code has no `held_by`."""
    return {row[0]: Instance(*row) for row in reader.rows(_INSTANCES, keys=keys)}


def read_surroundings(reader: Reader, keys: list[str]) -> Surroundings:
    control = reader.control()
    now = reader.clock.now()
    instances = read_instances(reader, keys)
    live, _ = nodes.survey(reader, reader.database, now)
    owned, debounces = reader.gather((_OWNED, {"nodes": [node.id for node in live]}), (_DEBOUNCING, {"keys": keys}))
    debouncing = {key for key, created_at in debounces if key in instances and instances[key].created_at == created_at}
    silent = {node.id for node in live if nodes.is_silent(node, now)}
    return Surroundings(instances, control, live, silent, dict(owned), debouncing, now)


def logged_error(reader: Reader, instance: Instance, event: Event) -> str | None:
    """The error in the instance's latest log entry of this event, if that is a recent one."""
    text = reader.value(_LATEST_ENTRY, key=instance.key, after=instance.logged - _LOG_SEARCHED, event=event.value)
    payload = loads(text) or {}
    return f"{payload['errorType']}: {payload['message']}" if "errorType" in payload else None


def last_error(reader: Reader, instance: Instance, step: str) -> str | None:
    """Why the step is to be tried again. An error outside any step has no record, and is logged with the suspension."""
    failure = steps.decode_failure(reader.value(_STEP_ERROR, key=instance.key, name=step))
    return str(failure) if failure else logged_error(reader, instance, Event.SUSPENDED)


def root_of_pause(reader: Reader, member: Instance) -> Instance | None:
    """The nearest ancestor that was paused with its children."""
    key = member.parent
    for _ in range(_DEEPEST_JOB):
        ancestor = None if key is None else read_instances(reader, [key]).get(key)
        if ancestor is None or ancestor.job_pause == JobPause.ROOT:
            return ancestor
        key = ancestor.parent
    return None


def running_under_limit(reader: Reader, parked: Instance) -> list[str]:
    """The ids of those that fill the concurrency limit. None are found unless it is the first of its workflow."""
    return [id for (id,) in reader.rows(_RUNNING_UNDER, key=parked.queue)]


def rate_opens_at(reader: Reader, parked: Instance) -> Micros | None:
    opens_at: Micros | None = reader.value(_WINDOW_OPENS, key=parked.queue)
    return opens_at


def first_in_order(reader: Reader, instance: Instance) -> list[str]:
    """The id of the instance whose turn it is under the same `ordered_by` key, if that is another."""
    lines = reader.rows(limits.LINES, keys=[instance.order_key])
    return [id_of(first) for _, _, first, _ in lines if first not in (None, instance.key)]


def first_with_key(reader: Reader, instance: Instance) -> list[str]:
    """The id of the earliest unfinished instance with the same submission key, if that is another."""
    line = key_lines.look_at(reader, key_lines.name_of(reader.scope, instance.workflow, instance.submission_key))
    return [id_of(place.instance) for place in line.unfinished[:1] if place.instance != instance.key]


def count_ahead(reader: Reader, instance: Instance) -> int:
    """How many are before the instance in its queue, up to `QUEUE_COUNTED`."""
    return int(reader.value(_AHEAD, queue=instance.queue, priority=instance.priority, position=instance.position))


def find_schedule(reader: Reader, name: str) -> tuple[bool, Micros] | None:
    """Whether the schedule is paused, and its next occurrence."""
    found = [row for rows in reader.gather(*((it, {"name": name}) for it in _SCHEDULES)) for row in rows]
    return (bool(found[0][0]), found[0][1]) if found else None
