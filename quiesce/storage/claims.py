"""Claiming: a node takes as many instances as it has free slots, in the batch that it is writing anyway."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Select, TableValuedAlias, column, func, select, true

from quiesce.model.failures import Failure
from quiesce.model.plain import loads
from quiesce.model.statuses import CLAIMABLE, Event, Hold, Status
from quiesce.storage import lifecycle, limits
from quiesce.storage.batch import INSTANCE, Batch
from quiesce.storage.instance import UNBOUND, Instance, queue_of, ready_queue, suspect_queue
from quiesce.storage.limits import Limits
from quiesce.storage.statements import Query, Row, Statement, among, param
from quiesce.storage.tables import instances

_BIND_AT_ONCE = 500
_MAX_LOOKAHEAD = 500
_i = instances.c
_front = instances.alias("front")
_sqlite_queues = func.json_each(param("queues")).table_valued("value").alias("q")
_postgres_queues = func.json_array_elements_text(param("queues")).table_valued("value").alias("q")
_sqlite_front = (
    select(_front.c.key)
    .where(_front.c.queue == _sqlite_queues.c.value)
    .order_by(_front.c.priority.desc(), _front.c.position)
    .limit(param("count"))
    .correlate(_sqlite_queues)
)
_postgres_front = (
    INSTANCE.where(_i.queue == _postgres_queues.c.value)
    .order_by(_i.priority.desc(), _i.position)
    .limit(param("count"))
    .with_for_update(skip_locked=True)
    .lateral("front")
)
_in_order: tuple[Any, ...] = (column("priority").desc(), column("position"))
# One probe for each queue, so the backlog of a workflow that this node does not run costs it nothing.
_CANDIDATES = Statement(
    select(_postgres_front)
    .select_from(_postgres_queues.join(_postgres_front, true()))
    .order_by(*_in_order)
    .limit(param("count")),
    sqlite=INSTANCE.select_from(_sqlite_queues.join(instances, _i.key.in_(_sqlite_front)))
    .order_by(*_in_order)
    .limit(param("count")),
    packed=True,
    hot=True,
)


def _occupied(queues: TableValuedAlias) -> Select[Any]:
    first = select(_i.position).where(_i.queue == queues.c.value).order_by(*_in_order).limit(1).correlate(queues)
    return select(queues.c.value).where(first.scalar_subquery().is_not(None))


OCCUPIED = Statement(_occupied(_postgres_queues), sqlite=_occupied(_sqlite_queues), hot=True)
_OLDEST_IN_QUEUE = Statement(
    select(_i.key).where(_i.queue == param("queue")).order_by(_i.created_at).limit(_BIND_AT_ONCE)
)
_INPUTS = Statement(select(_i.key, _i.input).where(among(_i.key, "keys")), hot=True)


@dataclass(slots=True)
class Lane:
    """One version of one workflow, as a node runs it."""

    workflow: str
    version: int
    normalise: Callable[[str], str]
    """Fills in an input's defaults once, so that every replay sees the same ones. It may raise anything."""
    auto_resume: bool = True
    timeout: int | None = None
    compensates: bool = False
    limits: Limits | None = None


@dataclass(slots=True)
class Claimed:
    taken: list[tuple[Instance, str]] = field(default_factory=list)
    """Each instance with its input."""
    backlog: bool = False
    """Whether more may be waiting."""


class Claimer:
    def __init__(self, scope: str, node: str, lanes: Sequence[Lane]) -> None:
        self._node = node
        self._scope = scope
        self._is_new = True
        self._lookahead = 0
        """Candidates read beyond the free slots, so that a full key's backlog is parked in few commits."""
        self._ready: dict[str, Lane] = {}
        self._suspects: dict[str, Lane] = {}
        for lane in sorted(lanes, key=lambda lane: lane.version):
            self._ready[ready_queue(scope, lane.workflow, lane.version)] = lane
            self._ready[ready_queue(scope, lane.workflow, UNBOUND)] = lane
            self._suspects[suspect_queue(scope, lane.workflow, lane.version)] = lane

    def queues(self, paused_workflows: str, *, suspects: bool) -> dict[str, Lane]:
        paused = loads(paused_workflows)
        queues = self._ready | self._suspects if suspects else self._ready
        return {queue: lane for queue, lane in queues.items() if lane.workflow not in paused} if paused else queues

    def probe(self) -> Query:
        return OCCUPIED, {"queues": [*self._ready, *self._suspects]}

    def has_new_work(self, batch: Batch) -> bool:
        return any(queue_of(self._scope, instance) in self._ready for instance in batch.instances.values())

    def claim(self, batch: Batch, slots: int, *, suspects: bool, suspect_at: int = 0) -> Claimed:
        """With `suspects`, one instance that has met `suspect_at` crashes is allowed among those taken."""
        claimed = Claimed()
        if batch.control.paused:
            return claimed
        if self._is_new:
            limits.review_all(batch)
            batch.after_commit.append(self._settle_in)
        reach, gate = slots + self._lookahead, limits.Gate(batch)
        queues = self._gather(batch, self.queues(batch.control.paused_workflows, suspects=suspects), reach, claimed)
        found = [instance for instance in batch.instances.values() if queue_of(self._scope, instance) in queues]
        candidates = sorted(found, key=_claim_order)[:reach]
        claimed.backlog |= len(candidates) == reach
        inputs, taken = _Inputs(batch, candidates[:slots]), list[Instance]()
        if any(lane.limits for lane in queues.values()):
            candidates = self._with_recalled(batch, gate, queues, candidates, inputs, slots)
        for instance in candidates:
            lane = queues.get(queue_of(self._scope, instance) or "")
            is_suspect = instance.held_by == Hold.SUSPECT or 0 < suspect_at <= instance.crashes
            if is_suspect and not suspects:
                _set_aside(batch, instance)
                claimed.backlog = True
            elif lane is None or (len(taken) == slots and lane.limits is None):
                claimed.backlog = True
            elif _bind(batch, instance, lane, inputs) and _passes(batch, gate, instance, lane):
                if len(taken) == slots:
                    claimed.backlog = True
                    continue
                suspects &= not is_suspect
                self._start(batch, gate, instance, lane)
                taken.append(instance)
        inputs.load(taken)
        claimed.taken = [(instance, inputs[instance.key]) for instance in taken]
        claimed.backlog |= gate.close()
        self._lookahead = min(2 * gate.refusals, _MAX_LOOKAHEAD) if len(taken) < slots else 0
        return claimed

    def _settle_in(self) -> None:
        self._is_new = False

    def _with_recalled(
        self,
        batch: Batch,
        gate: limits.Gate,
        queues: dict[str, Lane],
        candidates: list[Instance],
        inputs: "_Inputs",
        slots: int,
    ) -> list[Instance]:
        """Add the parked instances that the candidates' keys have room for."""
        found = {instance.key: instance for instance in candidates}
        for instance in candidates:
            lane = queues.get(queue_of(self._scope, instance) or "")
            if lane and lane.limits and _bind(batch, instance, lane, inputs):
                found.update((it.key, it) for it in gate.recall(instance, lane.limits, slots))
        return sorted(found.values(), key=_claim_order)

    def _gather(self, batch: Batch, queues: dict[str, Lane], count: int, claimed: Claimed) -> dict[str, Lane]:
        """Bring the front of the queues into the batch, and give the queues that may be claimed from.

        Those of limited workflows need the flow lock and a flush, which plain work is spared while they are empty.
        """
        plain = {queue: lane for queue, lane in queues.items() if not lane.limits}
        limited, stored = [queue for queue in queues if queue not in plain], list[Row]()
        if not batch.queues_were_empty:
            looks = [(OCCUPIED, {"queues": limited})] if limited else []
            front, *found = batch.db.gather(_front_of(batch, plain, count), *looks)
            batch.adopt(front)
            stored = found[0] if found else []
        if not limited:
            return plain
        own = (queue_of(self._scope, instance) for instance in batch.instances.values())
        occupied = {queue for (queue,) in stored}.union(own).intersection(limited)
        if not occupied:
            return plain
        batch.serialise(limits.LOCK)
        if not all(self._bind_all(batch, queue, queues[queue]) for queue in limited if queue in occupied):
            claimed.backlog = True
            return plain
        batch.flush()
        batch.adopt(batch.db.gather(_front_of(batch, limited, count))[0])
        return queues

    def _bind_all(self, batch: Batch, queue: str, lane: Lane) -> bool:
        """Until those submitted by name have their keys, a later submission could not see that it must wait."""
        if queue != ready_queue(self._scope, lane.workflow, UNBOUND):
            return True
        unbound = batch.lock(key for (key,) in batch.rows(_OLDEST_IN_QUEUE, queue=queue))
        inputs = _Inputs(batch, unbound)
        for instance in unbound:
            if queue_of(self._scope, instance) == queue:
                _bind(batch, instance, lane, inputs)
        return len(unbound) < _BIND_AT_ONCE

    def _start(self, batch: Batch, gate: limits.Gate, instance: Instance, lane: Lane) -> None:
        if lane.limits is not None:
            gate.take(instance, lane.limits)
        instance.node, instance.held_by, instance.wake_at = self._node, None, None
        instance.executions += 1
        # A drain or a crash only delays compensations, whatever the workflow says of its own steps.
        instance.auto_resume = lane.auto_resume or instance.ending is not None
        instance.compensable = instance.compensable or lane.compensates
        instance.started_at = instance.started_at or batch.now
        instance.deadline = instance.deadline or (lane.timeout and batch.now + lane.timeout)
        batch.move(instance, Status.EXECUTING, Event.STARTED, node=self._node)


def _front_of(batch: Batch, queues: Collection[str], count: int) -> Query:
    # The batch's own rows are merged in memory, so a submission that starts at once is written only once.
    stale = sum(instance.queue in queues for instance in batch.changed())
    return _CANDIDATES, {"queues": list(queues), "count": count + stale}


def _claim_order(instance: Instance) -> tuple[int, int]:
    return -instance.priority, instance.position


class _Inputs(dict[str, str]):
    """By key. They may be large, so those of instances that are only parked are not read."""

    def __init__(self, batch: Batch, needed: list[Instance]) -> None:
        self._batch = batch
        self.load(needed)

    def load(self, needed: list[Instance]) -> None:
        batch, keys = self._batch, [instance.key for instance in needed if instance.key not in self]
        self.update((key, text) for key in keys if (text := batch.new_input(key)) is not None)
        if stored := [key for key in keys if key not in self]:
            self.update((key, text) for key, text in batch.db.rows(_INPUTS, keys=stored))


def _bind(batch: Batch, instance: Instance, lane: Lane, inputs: _Inputs) -> bool:
    """Give the instance its version and flow keys. A bad input or a key function that raises faults it alone."""
    has_keys = instance.concurrency_key or instance.rate_key or instance.order_key
    if has_keys and (lane.limits is None or lane.limits.lacks_keys(instance)):
        batch.serialise(limits.LOCK)
        limits.shed_keys(batch, instance)
    if instance.version != UNBOUND and (lane.limits is None or not lane.limits.lacks_keys(instance)):
        return True
    inputs.load([instance])
    try:
        if instance.version == UNBOUND:
            given, inputs[instance.key] = inputs[instance.key], lane.normalise(inputs[instance.key])
            instance.version = lane.version
            batch.change(instance, **({} if inputs[instance.key] == given else {"input": inputs[instance.key]}))
        if lane.limits is not None and lane.limits.lacks_keys(instance):
            instance.concurrency_key, instance.rate_key, instance.order_key = lane.limits.keys(inputs[instance.key])
            batch.change(instance)
    except Exception as error:
        lifecycle.conclude(batch, instance, Status.FAULTED, failure=Failure.of(error))
        return False
    return True


def _set_aside(batch: Batch, instance: Instance) -> None:
    """A suspect loses its mark when it is interrupted, released or parked."""
    if instance.held_by is None and instance.status in CLAIMABLE:
        if instance.status == Status.INTERRUPTED:
            lifecycle.requeue(batch, instance)
        instance.held_by = Hold.SUSPECT
        batch.change(instance)


def _passes(batch: Batch, gate: limits.Gate, instance: Instance, lane: Lane) -> bool:
    if instance.status == Status.INTERRUPTED:
        lifecycle.requeue(batch, instance)
    return lane.limits is None or not gate.parks(instance, lane.limits)
