"""Claiming: a node takes as many instances as it has free slots, in the batch that it is writing anyway."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import select

from quiesce.model.codec.plain import loads
from quiesce.model.policies import is_crash_suspect
from quiesce.model.statuses import CLAIMABLE, Event, Hold, Status
from quiesce.storage.admission import fair_queuing, limit_keys, limits
from quiesce.storage.admission.gate import Gate
from quiesce.storage.admission.limit_keys import Limits
from quiesce.storage.backends.statements import Query, Statement, among, param
from quiesce.storage.instances import lifecycle
from quiesce.storage.instances.claiming import flow_keys
from quiesce.storage.instances.claiming.flow_keys import ServedWorkflow
from quiesce.storage.instances.claiming.queue_fronts import OCCUPIED, QueueFronts, QueueState
from quiesce.storage.instances.claiming.rotation import Rotation
from quiesce.storage.schema.instance import (
    FAIR_START,
    UNBOUND,
    Instance,
    queue_of,
    ready_queue,
    suspect_queue,
)
from quiesce.storage.schema.tables import instances
from quiesce.storage.transaction.batch import Batch

_MAX_UNKEYED = 500
_MAX_LOOKAHEAD = 500
_i = instances.c
_OLDEST_IN_QUEUE = Statement(
    select(_i.key, _i.turn).where(_i.queue == param("queue")).order_by(_i.position).limit(_MAX_UNKEYED), packed=True
)
_WITHOUT_FAIR_KEY = Statement(
    select(_i.key, _i.turn, _i.fair_key, _i.version)
    .where(_i.queue == param("queue"))
    .order_by(_i.priority.desc(), _i.position)
    .limit(_MAX_UNKEYED),
    packed=True,
)
_INPUTS = Statement(select(_i.key, _i.input).where(among(_i.key, "keys")), hot=True)
_Queues = dict[str, ServedWorkflow]


class Claim(NamedTuple):
    """An instance that a node has claimed, with its input."""

    instance: Instance
    input: str
    lacks_defaults: bool
    """Whether the input has yet to be checked against the workflow's type and given its defaults."""


@dataclass(slots=True)
class Claimed:
    """The result of one batch's claim."""

    taken: list[Claim] = field(default_factory=list)
    backlog: bool = False
    """Whether more claimable instances may be waiting."""
    has_unplaced: bool = False
    """Whether more instances have fair keys and no places yet."""
    unkeyed: dict[ServedWorkflow, set[str]] = field(default_factory=dict)
    """The instances that cannot start until their flow keys have been computed."""
    first_unkeyed: dict[str, int] = field(default_factory=dict)
    """The earliest turn among them, for each workflow."""

    def add_unkeyed(self, served: ServedWorkflow, key: str, turn: int | None) -> None:
        self.unkeyed.setdefault(served, set()).add(key)
        turn = turn or 0
        self.first_unkeyed[served.workflow] = min(turn, self.first_unkeyed.get(served.workflow, turn))

    def is_behind_unkeyed(self, instance: Instance) -> bool:
        """Whether an earlier instance of the workflow still lacks its keys, and so may be ahead in the same line."""
        first = self.first_unkeyed.get(instance.workflow)
        return first is not None and (instance.turn or 0) > first


class Claimer:
    """Claims instances for one node, from the queues of the workflows that it serves."""

    def __init__(
        self,
        scope: str,
        node: str,
        served_workflows: Sequence[ServedWorkflow],
        last_execution: Callable[[str], int] = lambda key: 0,
    ) -> None:
        """`last_execution` gives the number of an instance's newest cycle on this node, or zero."""
        self.limited_workflows = {served.workflow for served in served_workflows if served.limits}
        self._last_execution = last_execution
        self._node = node
        self._scope = scope
        self._must_review_limits = True
        self._lookahead = 0
        """How many candidates to read beyond the free slots, so that a full key's backlog is parked in few commits."""
        self._fronts = QueueFronts()
        self._rotation = Rotation()
        self._unlisted: set[str] = set()
        self._ready: dict[str, ServedWorkflow] = {}
        self._suspects: dict[str, ServedWorkflow] = {}
        for served in sorted(served_workflows, key=lambda served: served.version):
            self._ready[ready_queue(scope, served.workflow, served.version)] = served
            self._ready[ready_queue(scope, served.workflow, UNBOUND)] = served
            self._suspects[suspect_queue(scope, served.workflow, served.version)] = served

    def queues(self, paused_workflows: str, *, suspects: bool) -> dict[str, ServedWorkflow]:
        """The queues to claim from, by name. `paused_workflows` is the JSON list of workflows to leave out."""
        paused = loads(paused_workflows)
        queues = self._ready | self._suspects if suspects else self._ready
        if not paused:
            return queues
        return {queue: served for queue, served in queues.items() if served.workflow not in paused}

    def probe(self) -> Query:
        """A query that gives a row for each of this node's queues that is not empty."""
        return OCCUPIED, {"queues": [*self._ready, *self._suspects]}

    def has_new_work(self, batch: Batch) -> bool:
        """Whether the batch holds an instance that this node could claim."""
        return any(queue_of(self._scope, instance) in self._ready for instance in batch.instances.values())

    def observe(self, states: Iterable[QueueState]) -> bool:
        """Take in a poll, and return whether instances under `fair_by` may wait for their keys or places."""
        may_lack_places = False
        for queue, has_unplaced, has_placed in states:
            if has_placed:
                self._fronts.expects_placed = True
            may_lack_places |= bool(has_unplaced) and queue in self._ready and self._ready[queue].is_fair
        return may_lack_places

    def claim(
        self,
        batch: Batch,
        slots: int,
        *,
        suspects: bool,
        max_crashes: int = 1,
        being_keyed: Collection[str] = (),
        has_new_keys: bool = False,
    ) -> Claimed:
        """Claim up to `slots` instances, by priority and then position or turn, and park those that a limit refuses.

        With `suspects`, one crash suspect is allowed among those taken. The workflows in `being_keyed` are left out,
        since their flow keys are still being computed. `has_new_keys` says that awaited fair keys have been stored,
        and the workflows under `fair_by` then do not wait for more. Without slots, it only prepares the instances under
        `fair_by` that lack their keys or places.
        """
        claimed = Claimed()
        if batch.control.paused:
            return claimed
        queues = self.queues(batch.control.paused_workflows, suspects=suspects)
        if being_keyed:
            queues = {
                queue: served
                for queue, served in queues.items()
                if served.workflow not in being_keyed or (served.is_fair and has_new_keys)
            }
        if not slots:
            fair = {queue: served for queue, served in queues.items() if served.is_fair}
            self._keyed(batch, fair, self._find(batch, fair, 1, claimed)[1], claimed)
            return claimed
        if self._must_review_limits:
            limits.review_all(batch)
            batch.after_commit.append(self._note_first_claim_committed)
        gate = Gate(batch, self._unlisted)
        queues, candidates = self._candidates(batch, gate, queues, slots, claimed)
        if claimed.unkeyed and not has_new_keys:
            # The next turn may belong to one of those whose keys are about to be computed. A workflow waits for that
            # only once, or steady submissions by name would leave every slot to other work.
            waiting = {served.workflow for served in claimed.unkeyed if served.is_fair}
            candidates = [it for it in candidates if it.workflow not in waiting or fair_queuing.is_resuming(it)]
        taken: list[tuple[Instance, bool]] = []
        for instance in candidates:
            served = self._served_by(queues, instance)
            is_suspect = instance.held_by == Hold.SUSPECT or is_crash_suspect(instance.crashes, max_crashes)
            if is_suspect and not suspects:
                _hold_as_suspect(batch, instance)
                claimed.backlog = True
            elif served is None or (len(taken) == slots and served.limits is None):
                claimed.backlog = True
            elif _admit(batch, gate, instance, served):
                if len(taken) == slots:
                    claimed.backlog = True
                    continue
                suspects &= not is_suspect
                lacks_defaults = flow_keys.lacks_defaults(
                    instance.version, instance.firing, instance.started_at, instance.executions
                )
                taken.append((instance, lacks_defaults))
                self._start(batch, gate, instance, served)
        inputs = _read_inputs(batch, [instance.key for instance, _ in taken])
        claimed.taken = [Claim(instance, inputs[instance.key], lacks_defaults) for instance, lacks_defaults in taken]
        claimed.backlog |= gate.close()
        self._lookahead = min(2 * gate.refusals, _MAX_LOOKAHEAD) if len(taken) < slots else 0
        return claimed

    def _note_first_claim_committed(self) -> None:
        self._must_review_limits = False

    def _served_by(self, queues: _Queues, instance: Instance) -> ServedWorkflow | None:
        """The workflow of the instance's queue, or None if the instance is in none of these queues."""
        return queues.get(queue_of(self._scope, instance) or "")

    def _candidates(
        self, batch: Batch, gate: Gate, queues: _Queues, slots: int, claimed: Claimed
    ) -> tuple[_Queues, list[Instance]]:
        """Return the queues to claim from, and the instances to offer the slots to, in order."""
        count = slots + self._lookahead
        queues, found = self._find(batch, queues, count, claimed)
        # A read that was cut off at `count` may have left some, and without a read all that wait have been found.
        claimed.backlog |= len(found) > count or (len(found) == count and not batch.queues_were_empty)
        has_limits = any(served.limits for served in queues.values())
        if not (has_limits or self._fronts.expects_placed or any(served.is_fair for served in queues.values())):
            return queues, self._rotation.order(found)[:count]
        candidates = self._rotation.order(self._keyed(batch, queues, found, claimed))[:count]
        if has_limits:
            candidates = self._with_recalled(batch, gate, queues, candidates, slots, claimed)
        on_time = self._rotation.find_on_time(batch, candidates, [*queues, *gate.open_queues()], count)
        if on_time:
            limits.release(batch, on_time)
            found = list({it.key: it for it in (*candidates, *self._keyed(batch, queues, on_time, claimed))}.values())
            candidates = self._rotation.order(found)
        if gate.goes_first:
            candidates.sort(key=lambda instance: instance.key not in gate.goes_first)
        return queues, [instance for instance in candidates if not claimed.is_behind_unkeyed(instance)]

    def _find(self, batch: Batch, queues: _Queues, count: int, claimed: Claimed) -> tuple[_Queues, list[Instance]]:
        """Return the queues to claim from, and at least the first `count` of their instances."""
        queues = self._load_queue_fronts(batch, queues, count, claimed)
        found = [instance for instance in batch.instances.values() if queue_of(self._scope, instance) in queues]
        if any(instance.fair_key is not None and fair_queuing.needs_place(instance) for instance in found):
            found = self._place_stored(batch, queues, found, count, claimed)
        if found:
            self._fronts.expects_placed = any(instance.position >= FAIR_START for instance in found)
        return queues, found

    def _place_stored(
        self, batch: Batch, queues: _Queues, found: list[Instance], count: int, claimed: Claimed
    ) -> list[Instance]:
        """Place a page of the instances that a caller's transaction or release 1.0 has queued, and look again."""
        unplaced = {queue_of(self._scope, it) or "" for it in found if fair_queuing.needs_place(it)}
        self._fronts.load_page(batch, unplaced, _MAX_UNKEYED)
        batch.write_deferred()  # The places of this batch's own submissions, which may have to make way.
        batch.flush()
        fair_queuing.settle(batch)
        batch.flush()
        self._fronts.expects_placed = True
        self._fronts.load(batch, queues, count)
        found = [instance for instance in batch.instances.values() if queue_of(self._scope, instance) in queues]
        placed = [instance for instance in found if not fair_queuing.needs_place(instance)]
        claimed.has_unplaced = len(placed) < len(found)
        return placed

    def _keyed(self, batch: Batch, queues: _Queues, candidates: list[Instance], claimed: Claimed) -> list[Instance]:
        """The candidates that have the keys which their workflows need. The others are noted in `claimed`."""
        keyed = []
        pages: dict[str, ServedWorkflow] = {}
        for instance in candidates:
            served = self._served_by(queues, instance)
            if served is None or not flow_keys.lacks_keys(instance, served):
                keyed.append(instance)
                continue
            claimed.add_unkeyed(served, instance.key, instance.turn)
            if served.is_fair and instance.fair_key is None:
                keys = limit_keys.keys_of(instance)
                pages |= dict.fromkeys([queue_of(self._scope, instance) or "", *keys.concurrency, *keys.rate], served)
        # Far more than the free slots, or a new key would be found only when the backlog ahead of it has run.
        for queue, served in pages.items():
            for key, turn, fair_key, version in batch.rows(_WITHOUT_FAIR_KEY, queue=queue):
                if fair_key is None and (version == served.version or queue in queues):
                    claimed.add_unkeyed(served, key, turn)
            if len(claimed.unkeyed[served]) >= _MAX_UNKEYED:
                break
        return keyed

    def _with_recalled(
        self, batch: Batch, gate: Gate, queues: _Queues, candidates: list[Instance], slots: int, claimed: Claimed
    ) -> list[Instance]:
        """Add the parked instances that the candidates' keys have room for."""
        found = {instance.key: instance for instance in candidates}
        while candidates:
            limited = self._with_limits(queues, candidates)
            gate.read(limited)
            recalled = [it for instance, wanted in limited for it in gate.recall(instance, wanted, slots)]
            new = self._keyed(batch, queues, [it for it in recalled if it.key not in found], claimed)
            found.update((instance.key, instance) for instance in new)
            # Under lists of limits, each may have been parked on behalf of others.
            candidates = [instance for instance in new if instance.limit_keys and len(found) < _MAX_LOOKAHEAD]
        gate.read(self._with_limits(queues, found.values()))
        return self._rotation.order(found.values())

    def _with_limits(self, queues: _Queues, candidates: Iterable[Instance]) -> list[tuple[Instance, Limits]]:
        pairs = ((instance, self._served_by(queues, instance)) for instance in candidates)
        return [(instance, served.limits) for instance, served in pairs if served and served.limits]

    def _load_queue_fronts(self, batch: Batch, queues: _Queues, count: int, claimed: Claimed) -> _Queues:
        """Load the first `count` instances of the queues into the batch, and return the queues to claim from.

        Workflows with limits need the flow lock and a flush. Both are skipped while their queues are empty.
        """
        plain = {queue: served for queue, served in queues.items() if not served.limits}
        limited = [queue for queue in queues if queue not in plain]
        stored = []
        if not batch.queues_were_empty:
            probes = [(OCCUPIED, {"queues": limited})] if limited else []
            stored = [queue for rows in self._fronts.load(batch, plain, count, *probes) for (queue,) in rows]
        if not limited:
            return plain
        in_batch = (queue_of(self._scope, instance) for instance in batch.instances.values())
        occupied = set(stored).union(in_batch).intersection(limited)
        if not occupied:
            return plain
        limits.lock(batch, self.limited_workflows)
        for queue, served in queues.items():
            if queue in occupied and queue == ready_queue(self._scope, served.workflow, UNBOUND):
                for key, turn in batch.rows(_OLDEST_IN_QUEUE, queue=queue):
                    claimed.add_unkeyed(served, key, turn)
        # If more instances lack keys than were read, one of the unread may have the highest priority.
        partly_read = {served.workflow for served, keys in claimed.unkeyed.items() if len(keys) == _MAX_UNKEYED}
        keyed = {
            queue: served
            for queue, served in queues.items()
            if served.limits
            and served.workflow not in partly_read
            and queue != ready_queue(self._scope, served.workflow, UNBOUND)
        }
        batch.flush()
        self._fronts.load(batch, keyed, count)
        return plain | keyed

    def _start(self, batch: Batch, gate: Gate, instance: Instance, served: ServedWorkflow) -> None:
        """Make the instance Executing on this node, under a new execution number."""
        if served.limits is not None:
            gate.take(instance, served.limits)
        self._rotation.note_start(batch, instance)
        instance.node, instance.held_by, instance.wake_at = self._node, None, None
        instance.version = served.version
        instance.take_handler(served.on_fault)
        # After a failover or a restore the stored number may be lower than that of a cycle which still runs here.
        instance.executions = max(instance.executions, self._last_execution(instance.key)) + 1
        # A drain or a crash only delays compensations, whatever the workflow says of its own steps.
        instance.auto_resume = served.auto_resume or instance.ending is not None
        instance.compensable = True
        instance.started_at = instance.started_at or batch.now
        instance.deadline = instance.deadline or (served.timeout and batch.now + served.timeout)
        batch.move(instance, Status.EXECUTING, Event.STARTED, node=self._node)


def _read_inputs(batch: Batch, keys: list[str]) -> dict[str, str]:
    """The input of each instance, from the batch if it has not been written yet."""
    inputs = {key: batch.new_input(key) for key in keys}
    unwritten = {key: text for key, text in inputs.items() if text is not None}
    stored = [key for key in keys if key not in unwritten]
    return unwritten | dict(batch.db.rows(_INPUTS, keys=stored) if stored else ())


def _hold_as_suspect(batch: Batch, instance: Instance) -> None:
    """Move a crash suspect back to the suspects' queue, which it leaves when it is interrupted, released or parked."""
    if instance.held_by is None and instance.status in CLAIMABLE:
        if instance.status == Status.INTERRUPTED:
            lifecycle.requeue(batch, instance)
        instance.held_by = Hold.SUSPECT
        batch.change(instance)


def _admit(batch: Batch, gate: Gate, instance: Instance, served: ServedWorkflow) -> bool:
    """Return whether the instance's limits let it start. If they do not, park it."""
    if instance.status == Status.INTERRUPTED:
        lifecycle.requeue(batch, instance)
    if served.limits is None:
        limits.shed_keys(batch, instance)
        return True
    return not gate.parks(instance, served.limits)
