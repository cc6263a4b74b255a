"""Starting firings, and finding how many each schedule has room for. Each reads once for all schedules of a batch."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import func, select

from quiesce.model.codec.plain import dumps, loads
from quiesce.model.durations import Micros, rfc3339, to_micros
from quiesce.model.names import derive, new_id
from quiesce.model.statuses import TERMINAL, Event, Status
from quiesce.storage.admission import submissions
from quiesce.storage.admission.limit_keys import NO_KEYS
from quiesce.storage.backends.statements import Statement, among, param
from quiesce.storage.cleanup import retention
from quiesce.storage.instances import consequences, lifecycle
from quiesce.storage.records import steps
from quiesce.storage.schedules.rows import JOB, TABLES, ScheduleRow, gate_of, in_scope, lock
from quiesce.storage.schema.instance import UNBOUND, Instance, key_of
from quiesce.storage.schema.tables import instances, schedules
from quiesce.storage.transaction.batch import Batch

SOURCE = "scheduling.cron"

_i = instances.c
_OUTSTANDING = Statement(
    select(_i.schedule, func.count().label("count"))
    .where(among(_i.schedule, "gates"), _i.schedule.is_not(None), _i.finished_at.is_(None))
    .group_by(_i.schedule),
    packed=True,
)
_STATES = Statement(select(_i.key, _i.status, _i.wake_at, _i.firing).where(among(_i.key, "keys")), packed=True)
_LIVE_CHILDREN = Statement(
    select(_i.parent, func.max(_i.created_at).label("youngest"))
    .where(among(_i.parent, "keys"), _i.parent.is_not(None), _i.created_at >= param("since"))
    .where(_i.finished_at.is_(None), ~_i.detached)
    .group_by(_i.parent),
    packed=True,
)
_FIRED = Statement(
    select(_i.id).where(among(_i.key, "keys"), _i.workflow + "" == param("workflow"), _i.firing.is_not(None)),
    packed=True,
)
_DECLARED_TEMPLATE = Statement(in_scope(schedules, schedules.c.template).where(schedules.c.name == param("name")))
_USES_GATE = [
    Statement(select(it.c.name).where(it.c.gate == param("gate"), it.c.gate.is_not(None)).limit(1)) for it in TABLES
]


class Room:
    """How many more firings each gate lets through. It gives each row its current gate."""

    def __init__(self, batch: Batch, rows: Sequence[ScheduleRow]) -> None:
        self._left: dict[str | None, int] = {}
        self.last_schedule: dict[str | None, str] = {}
        """For the gate of a permanent instance, the schedule of its last firing."""
        self.opens_at: dict[str | None, Micros] = {}
        """For a gate that opens by itself, when it does."""
        limited: list[str] = []
        permanent: list[str] = []
        for row in rows:
            limit = 1 if row.is_permanent else loads(row.template)["maxOutstanding"]
            row.gate = gate_of(row, limit)
            if row.gate is not None:
                self._left[row.gate] = limit
                (permanent if row.is_permanent else limited).append(row.gate)
        if limited:
            for gate, count in batch.rows(_OUTSTANDING, gates=limited):
                self._left[gate] -= count
        if permanent:
            self._close_busy_instances(batch, permanent)

    def _close_busy_instances(self, batch: Batch, keys: list[str]) -> None:
        """An instance is free once nothing of its last firing runs: neither a cancelled cycle, nor its children."""
        idle_since: dict[str, Micros] = {}
        ended = []
        # Busy instances are not locked, since the batch that ends one waits for the lock on its schedule's row.
        for key, status, wake_at, stored in batch.rows(_STATES, keys=keys):
            firing = loads(stored) or {}
            self.last_schedule[key] = firing.get("schedule", "")
            self._left[key] = 0
            if status in TERMINAL:
                ended.append(key)
            elif status == Status.IDLE and (wake_at or 0) > batch.now:
                self.opens_at[key] = wake_at
            elif status == Status.IDLE:
                idle_since[key] = to_micros(datetime.fromisoformat(firing["scheduledAt"]))
        if idle_since:
            for key, youngest in batch.rows(_LIVE_CHILDREN, keys=list(idle_since), since=min(idle_since.values())):
                if youngest >= idle_since[key]:
                    del idle_since[key]
        for instance in batch.lock([*idle_since, *ended]):
            self._left[instance.key] = int(instance.status == Status.IDLE or instance.status in TERMINAL)

    def left(self, row: ScheduleRow, wanted: int) -> int:
        """How many of `wanted` firings may start."""
        return max(min(self._left.get(row.gate, wanted), wanted), 0)

    def take(self, row: ScheduleRow, count: int) -> None:
        if row.gate is not None and count:
            self._left[row.gate] -= count
            self.last_schedule[row.gate] = row.name


class Wanted(NamedTuple):
    """A firing to start."""

    row: ScheduleRow
    occurrence: Micros
    version: int = UNBOUND
    manual: bool = False
    repeats: bool = False
    """Whether it fires although it has fired before, which it did under a wrong clock."""
    is_backfill: bool = False


def occurrence_id(row: ScheduleRow, occurrence: Micros) -> str:
    return f"{row.name:.130}@{rfc3339(occurrence)}:{derive(row.scope, row.name):.8}"


def without_instances(batch: Batch, row: ScheduleRow, occurrences: list[Micros]) -> list[Micros]:
    """The occurrences that no stored instance has served. Release 1.0 leaves no other record of what it fires."""
    by_id = {occurrence_id(row, occurrence): occurrence for occurrence in occurrences}
    for (id,) in batch.rows(_FIRED, keys=[key_of(batch.scope, id) for id in by_id], workflow=row.workflow):
        del by_id[id]
    return list(by_id.values())


def start(batch: Batch, wanted: Sequence[Wanted]) -> None:
    """Start the firings, for which `Room` has found room. Their rows are changed and not saved."""
    ids = [new_id() if it.manual else occurrence_id(it.row, it.occurrence) for it in wanted]
    instance_ids = [it.row.permanent_id if it.row.is_permanent else id for it, id in zip(wanted, ids, strict=True)]
    batch.lock(key_of(batch.scope, id) for id in instance_ids)
    permanent = batch.lock(it.row.gate for it in wanted if it.row.is_permanent and it.row.gate)
    if permanent:
        # A firing may have ended in this very batch, and others wait behind the flow keys that the next one clears.
        consequences.settle(batch)
    retired = [instance.key for instance in permanent if instance.status in TERMINAL]
    if retired:
        retention.delete_instances(batch, retired, cutoff=None)
    for it, id in zip(wanted, ids, strict=True):
        instance = _fire_permanent(batch, it, id) if it.row.is_permanent else _fire_new(batch, it, id)
        if not it.is_backfill or it.row.last_at is None:
            it.row.last_at, it.row.last_instance = it.occurrence, instance.id


def _is_served(batch: Batch, wanted: Wanted) -> bool:
    """Whether a firing of the same workflow that has this occurrence's id has done its work."""
    row = wanted.row
    # A node of release 1.0 that declares the name of a stored schedule fires it too, perhaps with another input.
    declared = batch.value(_DECLARED_TEMPLATE, name=row.name) if row.is_stored else None
    return not wanted.repeats and loads(declared or row.template)["input"] == loads(row.template)["input"]


def _fire_new(batch: Batch, wanted: Wanted, first_id: str) -> Instance:
    """Create the firing's instance. Its id gets a number if something else has taken the usual one."""
    id, number = first_id, 1
    earlier = batch.find(key_of(batch.scope, id))
    while earlier is not None:
        if earlier.firing is not None and earlier.workflow == wanted.row.workflow and _is_served(batch, wanted):
            return earlier
        number += 1
        id = f"{first_id}-{number}"
        earlier = batch.find(key_of(batch.scope, id))
    instance = _create(batch, wanted, id, id)
    instance.schedule = key_of(batch.scope, wanted.row.name)
    return instance


def _create(batch: Batch, wanted: Wanted, id: str, firing_id: str) -> Instance:
    template = loads(wanted.row.template)
    submission = submissions.Submission(id, wanted.row.workflow, wanted.version, template["input"], source=SOURCE)
    submission.carried = template.get("carried")
    instance = submissions.create(batch, submission)
    batch.log(instance, Event.FIRED, **_note_firing(instance, wanted, firing_id, template["keepSteps"]))
    return instance


def _fire_permanent(batch: Batch, wanted: Wanted, firing_id: str) -> Instance:
    row = wanted.row
    instance = batch.find(key_of(batch.scope, row.permanent_id))
    if instance is None:
        return _create(batch, wanted, row.permanent_id, firing_id)
    template, last = loads(row.template), loads(instance.firing)
    if last["id"] == firing_id and _is_served(batch, wanted):
        return instance
    if last["keepSteps"] and not template["keepSteps"]:
        steps.begin_epoch(batch, instance)
    if row.is_stored or row.delivery == JOB or last["schedule"] != row.name:
        # They were computed from another input.
        NO_KEYS.give_to(instance)
    instance.version, instance.source, instance.carried = wanted.version, SOURCE, template.get("carried")
    instance.position = instance.turn = batch.positions.next()
    batch.change(instance, input=template["input"])
    batch.move(
        instance, Status.PENDING, Event.FIRED, **_note_firing(instance, wanted, firing_id, template["keepSteps"])
    )
    return instance


def _note_firing(instance: Instance, wanted: Wanted, id: str, keep_steps: bool) -> dict[str, object]:
    """Store the firing with its instance, and return the part of it that is logged."""
    row = wanted.row
    firing = {"id": id, "schedule": row.name, "scheduledAt": rfc3339(wanted.occurrence), "manual": wanted.manual}
    instance.firing = dumps(firing | {"permanent": row.is_permanent, "keepSteps": keep_steps})
    return firing


def retire(batch: Batch, old: ScheduleRow) -> None:
    """End the permanent instance of a schedule that is gone, unless another shares it. A firing first runs to its end.

    It would otherwise stay Idle for ever, since only an instance that has ended can be deleted.
    """
    key = key_of(batch.scope, old.permanent_id)
    if not old.is_permanent or any(batch.rows(statement, gate=key) for statement in _USES_GATE):
        return
    # A row that release 1.0 has written has no gate yet.
    if any(it.is_permanent and it.permanent_id == old.permanent_id for it in lock(batch, [old.job or old.name])):
        return
    instance = batch.find(key)
    if instance is None or instance.status in TERMINAL:
        return
    instance.firing = dumps(loads(instance.firing) | {"permanent": False})
    batch.change(instance)
    if lifecycle.is_between_firings(instance):
        instance.turn = batch.positions.next()
        lifecycle.conclude(batch, instance, Status.CANCELLED)
