"""Decides why an instance is not moving. `templates/instance/causes.html` has the words for each kind of cause."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from quiesce.admin.dashboard.visit import Visit
from quiesce.model.codec.plain import loads
from quiesce.model.durations import Micros, to_datetime
from quiesce.model.statuses import CLAIMABLE, Hold, Status
from quiesce.model.views import InstanceSummary, PauseReason, WaitingFor
from quiesce.storage.cluster.nodes import NodeRow
from quiesce.storage.inspection import obstacles
from quiesce.storage.inspection.obstacles import Surroundings
from quiesce.storage.schema.instance import UNBOUND, Instance, JobPause
from quiesce.storage.schema.scope import Pause

_WAITS = 5
_NODES = 5
_PAUSED_BY_JOB = (JobPause.MEMBER, JobPause.MEMBER_AND_OWN)
_ENDINGS = {Status.FAULTED: "faulted", Status.CANCELLED: "cancelled", Status.UNREACHABLE: "unreachable"}


@dataclass(frozen=True)
class Cause:
    """One thing that an instance waits for. Its kind decides which other fields are set."""

    kind: str
    until: Micros | None = None
    requests: Sequence[PauseReason] = ()
    """Who asked for a pause or a cancel, and then who added a reason."""
    wait: WaitingFor | None = None
    node: NodeRow | None = None
    instances: Sequence[str] = ()
    versions: Sequence[int] = ()
    count: int | None = None
    ahead: int | None = None
    text: str | None = None


async def causes_of(visit: Visit, items: Sequence[InstanceSummary]) -> dict[str, list[Cause]]:
    """By id, the causes of each instance, the nearest first. One that runs or has finished has none.

    It takes the same few queries for any number of instances. In a template, `causes.brief` shows the result.
    """
    around = await read_surroundings(visit, items)
    return {it.id: explain(it, around.instances.get(visit.node.store.key(it.id)), around) for it in items}


async def read_surroundings(visit: Visit, items: Sequence[InstanceSummary]) -> Surroundings:
    node = visit.node
    around = await node.store.read(obstacles.read_surroundings, [node.store.key(it.id) for it in items])
    # The stored row is as old as the last heartbeat.
    own = dataclasses.replace(node.heartbeat.row)
    node.describe(own)
    live = [own if row.id == own.id else row for row in around.live]
    return dataclasses.replace(around, live=live, silent=around.silent - {own.id})


def explain(summary: InstanceSummary, row: Instance | None, around: Surroundings) -> list[Cause]:
    if row is None or row.status != summary.status or summary.status is Status.FINISHED:
        return []
    if summary.status in _ENDINGS:
        return [Cause(_ENDINGS[summary.status])]
    if summary.status is Status.EXECUTING:
        return list(_while_executing(row, around))
    own = [*_pauses(row), *_holds(summary, row, around), *_waits(summary)]
    serving = [node for node in around.live if _serves(node, row)]
    shared = list(_shared(row, serving, around))
    now = to_datetime(around.now)
    is_due = any(it.until and it.until <= now for it in summary.waiting_for)
    if is_due or (row.held_by == Hold.DELAY and row.wake_at and row.wake_at <= around.now):
        return shared + own
    if summary.status in CLAIMABLE and not own and not shared:
        return [_queued(serving, around)]
    return own + shared


def _while_executing(row: Instance, around: Surroundings) -> Iterator[Cause]:
    control = around.control
    owner = next((node for node in around.live if node.id == row.node), None)
    if owner is None:
        yield Cause("owner-dead")
    elif owner.id in around.silent:
        yield Cause("owner-silent", node=owner)
    elif owner.draining:
        yield Cause("owner-draining", node=owner)
    if row.pausing and row.job_pause != JobPause.MEMBER:
        yield Cause("pausing")
    if row.pausing and row.job_pause in _PAUSED_BY_JOB:
        yield Cause("job-pausing")
    if control.paused and control.pause_holds:
        yield _scope_paused(around)
    if owner is not None and owner.id in control.node_pauses and control.node_pauses[owner.id].holds:
        yield _node_paused(owner, around)


def _pauses(row: Instance) -> Iterator[Cause]:
    if row.status == Status.IDLE:
        yield Cause("idle")
    elif row.status == Status.PAUSED:
        if row.job_pause != JobPause.MEMBER:
            yield Cause("paused-with-children" if row.job_pause == JobPause.ROOT else "paused")
        if row.job_pause in _PAUSED_BY_JOB:
            yield Cause("job-paused")


def _holds(summary: InstanceSummary, row: Instance, around: Surroundings) -> Iterator[Cause]:
    # A summary hides the hold of a Paused instance, which applies again after a resume.
    hold = summary.held_by or row.held_by
    if hold == Hold.DELAY and row.wake_at is None:
        yield Cause("key")
    elif hold == Hold.DELAY:
        yield Cause("debounce" if row.key in around.debouncing else "delay", until=row.wake_at)
    elif hold == Hold.PARENT and row.stage is not None:
        yield Cause("stage")
    elif hold == Hold.PARENT:
        yield Cause("parent-limit", count=row.family_limit)
    elif hold is not None:
        yield Cause(str(hold))


def _waits(summary: InstanceSummary) -> Iterator[Cause]:
    for wait in summary.waiting_for[:_WAITS]:
        yield Cause(wait.kind, wait=wait)
    if summary.waiting_for[_WAITS:]:
        yield Cause("more-waits", count=len(summary.waiting_for) - _WAITS)


def _versions(node: NodeRow, workflow: str) -> set[int]:
    return {version for name, version in loads(node.workflows) if name == workflow}


def _serves(node: NodeRow, row: Instance) -> bool:
    versions = _versions(node, row.workflow)
    return bool(versions) if row.version == UNBOUND else row.version in versions


def _shared(row: Instance, serving: list[NodeRow], around: Surroundings) -> Iterator[Cause]:
    """What keeps every instance of this workflow and version from starting."""
    if around.control.paused:
        yield _scope_paused(around)
    if row.workflow in loads(around.control.paused_workflows):
        yield Cause("workflow-paused")
    staying = [node for node in serving if not node.draining]
    if not serving:
        others = {version for node in around.live for version in _versions(node, row.workflow)}
        yield Cause("unserved", versions=sorted(others))
    elif not staying:
        yield Cause("nodes-draining")
    elif not _working(serving, around):
        for node in staying[:_NODES]:
            yield Cause("node-silent", node=node) if node.id in around.silent else _node_paused(node, around)


def _working(serving: list[NodeRow], around: Surroundings) -> list[NodeRow]:
    stopped = around.silent | around.control.node_pauses.keys()
    return [node for node in serving if not node.draining and node.id not in stopped]


def _scope_paused(around: Surroundings) -> Cause:
    assert around.control.pause is not None
    return _paused("scope-paused", around.control.pause)


def _node_paused(node: NodeRow, around: Surroundings) -> Cause:
    return _paused("node-paused", around.control.node_pauses[node.id], node)


def _paused(kind: str, pause: Pause, node: NodeRow | None = None) -> Cause:
    asked = [(pause.at, pause.by, pause.reason), *pause.later]
    return Cause(kind, node=node, requests=[PauseReason(at=to_datetime(at), by=by, reason=it) for at, by, it in asked])


def _queued(serving: list[NodeRow], around: Surroundings) -> Cause:
    working = _working(serving, around)
    if all(node.max_cycles and around.executing.get(node.id, 0) >= node.max_cycles for node in working):
        return Cause("slots", count=sum(node.max_cycles or 0 for node in working))
    return Cause("queued")
