"""Nodes: joining, the lease, leaving, and taking back what a dead one owned."""

import contextlib
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import delete, select, update

from quiesce.model.durations import Micros, micros, rfc3339
from quiesce.model.failures import Failure
from quiesce.model.policies import is_crash_suspect
from quiesce.model.settings import Settings
from quiesce.model.statuses import Audit, Event, Hold, QuiescenceReason, Status, parse_quiescence_reason
from quiesce.storage.backends.database import Connection, Database, Hint
from quiesce.storage.backends.statements import UP_SINCE, Statement, among, param
from quiesce.storage.cluster import control
from quiesce.storage.instances import lifecycle
from quiesce.storage.records import recent_audit, stops
from quiesce.storage.schema.instance import Fence, Fenced, Instance
from quiesce.storage.schema.scope import READ_CONTROL, SET_BACK, Clock, Control
from quiesce.storage.schema.tables import actions, instances, locks, nodes
from quiesce.storage.transaction.batch import Batch
from quiesce.storage.transaction.reader import Reader

_SILENT_AFTER = micros(4)
"""A node renews its lease at least once a second."""
_PAUSE_OF_LOST_NODE_KEPT = micros(7 * 86_400)
_i, _n = instances.c, nodes.c


@dataclass(slots=True)
class NodeRow:
    """What a node publishes about itself. Its lease runs for `lease` microseconds from `seen_at`."""

    id: str
    scope: str
    hostname: str
    pid: int
    started_at: Micros
    lease: int
    workflows: str
    """JSON: the names and versions that it runs."""
    schedules: str
    """JSON: the fingerprint of each schedule that it declares."""
    seen_at: Micros = 0
    reason: str = str(QuiescenceReason.NONE)
    active: int = 0
    control_version: int = 0
    recoverables: str = "[]"
    forced: bool = False
    outcome: str | None = None
    """JSON: its drain's outcome, for whoever forced it from another node."""
    abandoned_threads: int | None = None
    """None for a node of release 1.0, as is `max_cycles`."""
    max_cycles: int | None = None
    oldest_cycles: str | None = None
    """JSON: a few `ActiveCycle`s, so that a peer can say what this node is running."""

    @property
    def draining(self) -> bool:
        return QuiescenceReason.DRAIN in parse_quiescence_reason(self.reason)

    @property
    def accepts_work(self) -> bool:
        return self.reason == str(QuiescenceReason.NONE)

    @property
    def is_of_release_1_0(self) -> bool:
        return self.abandoned_threads is None


_COLUMNS = tuple(field.name for field in dataclasses.fields(NodeRow))
_ALL = Statement(
    select(*(_n[name] for name in _COLUMNS), UP_SINCE).where(_n.scope == param("scope")).order_by(_n.started_at, _n.id)
)
_DELETE = Statement(delete(nodes).where(_n.id == param("node")))
_DELETE_UNLESS_RENEWED = Statement(
    delete(nodes)
    .where(_n.id == param("node"), _n.seen_at == param("seen_at"))
    .returning(*(_n[name] for name in _COLUMNS))
)
_EXISTS = Statement(select(_n.id).where(_n.id == param("node")))
_OWNED_KEYS = Statement(select(_i.key).where(_i.node == param("node")))
_OWNERS_WITHOUT_ROWS = Statement(
    select(_i.node)
    .distinct()
    .where(_i.node.is_not(None), _i.node > "", _i.scope + "" == param("scope"), _i.node.not_in(select(_n.id)))
)
_DROP_LOCKS = Statement(delete(locks).where(locks.c.scope == param("scope"), locks.c.node == param("node")))
_DROP_ACTIONS = Statement(delete(actions).where(actions.c.node == param("node")))
_ASK_TO_FORCE = Statement(
    update(nodes).where(among(_n.id, "nodes"), _n.force_request.is_(None)).values(force_request=param("request"))
)


def survey(source: Batch | Reader, database: Database, now: Micros) -> tuple[list[NodeRow], list[NodeRow]]:
    """The live nodes and those whose lease has lapsed, each list oldest first."""
    live: list[NodeRow] = []
    lapsed: list[NodeRow] = []
    for *fields, up_since in source.rows(_ALL):
        node = NodeRow(*fields)
        # No node could renew its lease while the server was down.
        renewed_at = node.seen_at if up_since > now + SET_BACK else max(node.seen_at, up_since)
        in_time = renewed_at + node.lease > now
        if in_time and database.is_present(node.id) is not False:
            live.append(node)
        else:
            lapsed.append(node)
    return live, lapsed


def is_silent(node: NodeRow, now: Micros) -> bool:
    """Whether it has missed several heartbeats, though its lease may still be valid."""
    return node.seen_at < now - _SILENT_AFTER


def live_nodes(reader: Reader) -> list[NodeRow]:
    reader.control()  # Sets the clock by the database's.
    live, _ = survey(reader, reader.database, reader.clock.now())
    return live


def anyone_lives(batch: Batch, database: Database) -> bool:
    """Whether any node has a valid lease, or is known to be running without one."""
    live, lapsed = survey(batch, database, batch.now)
    return bool(live) or any(database.is_present(node.id) for node in lapsed)


def end_session_pause(batch: Batch, database: Database) -> None:
    """End a pause that is not persistent, if no node is alive."""
    if batch.control.paused and not batch.control.pause_persists and not anyone_lives(batch, database):
        control.lift_pause(batch, Audit.PAUSE_LAPSED, "quiesce")


def join(batch: Batch, database: Database, node: NodeRow, settings: Settings) -> Control:
    """Register a node and its pause settings in the scope, and return the scope's row. Needs an exclusive write."""
    end_session_pause(batch, database)
    _forget_pauses_of_lost_nodes(batch)
    policy = {
        "persist_by_default": settings.pause_persistence == "persistent",
        "stimulus_limit": settings.max_paused_stimuli if settings.overflow_policy == "reject" else None,
    }
    if any(getattr(batch.control, name) != value for name, value in policy.items()):
        batch.set_control(**policy)
    if settings.start_paused:
        control.impose_pause(batch, control.PauseRequest("quiesce", "start_paused"))
    # The newest node defines the schedules, also if the clock has gone back since the others started.
    node.started_at, node.seen_at = batch.positions.arrive(batch.now).listed_at, batch.now
    node.reason = str(QuiescenceReason.ADMINISTRATIVE_PAUSE if batch.control.paused else QuiescenceReason.NONE)
    node.abandoned_threads = 0
    batch.put(nodes, _COLUMNS, dataclasses.astuple(node))
    return batch.control


def _forget_pauses_of_lost_nodes(batch: Batch) -> None:
    """Only after a time, since a node that was declared dead may be merely frozen, and must then come back paused."""
    kept = {
        node: pause
        for node, pause in batch.control.node_pauses.items()
        if pause.at > batch.now - _PAUSE_OF_LOST_NODE_KEPT or batch.rows(_EXISTS, node=node)
    }
    control.set_node_pauses(batch, kept)


def renew(db: Connection, clock: Clock, node: NodeRow) -> None:
    """Renew the node's lease and publish its state. This also restores the row of a node that was declared dead."""
    node.seen_at, _ = clock.read(db.rows(READ_CONTROL, scope=node.scope)[0])
    db.begin()
    db.insert(nodes, _COLUMNS, [dataclasses.astuple(node)], replace=True)
    db.commit()


def leave(batch: Batch, database: Database, node: str, running: Sequence[Fence]) -> None:
    """Remove the node, and release what it claimed and never began. Needs an exclusive write.

    The instances of the `running` cycles are left to crash recovery.
    """
    unfinished = {fence.key for fence in running}
    for instance in _owned_by(batch, node):
        if instance.key not in unfinished:
            release(batch, instance, "Drain")
    _drop_locks_and_actions(batch, node)
    batch.run(_DELETE, node=node)
    control.set_node_pauses(batch, {id: pause for id, pause in batch.control.node_pauses.items() if id != node})
    end_session_pause(batch, database)


def release(batch: Batch, instance: Instance, reason: str) -> None:
    batch.move(instance, Status.PENDING, Event.RELEASED, reason=reason)
    lifecycle.honour_pause(batch, instance)


def _owned_by(batch: Batch, node: str) -> list[Instance]:
    locked = batch.lock(key for (key,) in batch.rows(_OWNED_KEYS, node=node))
    return [instance for instance in locked if instance.node == node]


def _drop_locks_and_actions(batch: Batch, node: str) -> None:
    batch.run(_DROP_LOCKS, node=node)
    batch.run(_DROP_ACTIONS, node=node)
    batch.hints.update((Hint.LOCK, Hint.CONTROL, Hint.SCHEDULE))


def owners_without_rows(reader: Reader) -> list[str]:
    """The ids of nodes that own instances but are not registered."""
    return [node for (node,) in reader.rows(_OWNERS_WITHOUT_ROWS)]


def reclaim(batch: Batch, node: str, seen_at: Micros, max_crashes: int) -> int:
    """Take back a dead node's instances and locks, unless it has renewed since `seen_at`. Return how many instances."""
    deleted = batch.rows(_DELETE_UNLESS_RENEWED, node=node, seen_at=seen_at)
    if batch.rows(_EXISTS, node=node):
        return 0
    # A node frozen inside `ctx.transaction` holds the user's rows, which the next cycle needs.
    batch.db.evict(node)
    orphans = _owned_by(batch, node)
    for instance in orphans:
        stops.note(batch, instance)
        orphan(batch, instance, max_crashes)
    _drop_locks_and_actions(batch, node)
    # Every peer tries this, and only the first finds the row or the instances.
    if deleted or orphans:
        _audit_loss(batch, node, NodeRow(*deleted[0]) if deleted else None, len(orphans))
    return len(orphans)


def _audit_loss(batch: Batch, node: str, row: NodeRow | None, instance_count: int) -> None:
    """`row` is None for a node that has removed its row, and left instances that it could not mark."""
    # A node can be killed after its drain has begun, and before a heartbeat has said so.
    was_draining = row is None or row.draining or bool(recent_audit.about(batch, "node", node, Audit.DRAIN_STARTED))
    batch.audit(
        Audit.NODE_LOST,
        "quiesce",
        node=node,
        hostname=row and row.hostname,
        pid=row and row.pid,
        lastSeenAt=row and rfc3339(row.seen_at),
        wasDraining=was_draining,
        instanceCount=instance_count,
    )


def orphan(batch: Batch, instance: Instance, max_crashes: int) -> None:
    """Requeue an instance whose cycle was lost. Fault it, without compensations, if it must not run again."""
    instance.crashes += 1
    batch.move(instance, Status.PENDING, Event.ORPHANED, node=instance.node, crashes=instance.crashes)
    if instance.crashes >= max_crashes:
        message = f"poison: its node died {instance.crashes} times in a row (max_crashes) with no new step recorded"
        lifecycle.fault(batch, instance, Failure("PoisonInstance", message))
    elif not instance.auto_resume:
        message = "its node died, and the workflow has auto_resume=False"
        lifecycle.fault(batch, instance, Failure("ExecutionOrphaned", message))
    elif is_crash_suspect(instance.crashes, max_crashes):
        instance.held_by = Hold.SUSPECT
    lifecycle.honour_pause(batch, instance)


def orphan_strays(batch: Batch, strays: Sequence[Fence], max_crashes: int) -> None:
    """Take back instances that a live node owns and is not running."""
    for fence in strays:
        with contextlib.suppress(Fenced):
            orphan(batch, batch.owned(fence), max_crashes)


def ask_to_force(batch: Batch, targets: list[str], request: str) -> None:
    """Store a request for a forced drain in each target's row, where its next poll finds it."""
    batch.run(_ASK_TO_FORCE, nodes=targets, request=request)
    batch.hints.add(Hint.CONTROL)
