"""Pausing and resuming the members of a job, which are an instance's descendants that are not detached.

A job may be too large for one write. So its root is marked first, and `runtime.client.jobs` then walks down from it.
A marked instance passes its pause to each child that it starts, releases or has retried, so none escapes the walk.
"""

from typing import NamedTuple

from sqlalchemy import select

from quiesce.model.durations import Micros
from quiesce.model.statuses import TERMINAL, Event, Hold, Status
from quiesce.storage.backends.statements import Statement, among, param
from quiesce.storage.instances import lifecycle
from quiesce.storage.records import job_changes
from quiesce.storage.schema.instance import Instance, JobPause
from quiesce.storage.schema.tables import instances
from quiesce.storage.transaction.batch import Batch
from quiesce.storage.transaction.reader import Reader

_i = instances.c
_below = instances.alias("below")
_any_child = select(_below.c.created_at).where(_below.c.parent == _i.key).order_by(_below.c.created_at).limit(1)
_ROOT = Statement(select(_i.created_at, _i.job_pause).where(_i.key == param("key")))
_CHILDREN = Statement(
    select(_i.key, _i.parent, _i.created_at, _i.status, _i.held_by, _i.job_pause)
    .where(among(_i.parent, "keys"), _i.parent.is_not(None), ~_i.detached)
    .where(_i.finished_at.is_(None) | _any_child.scalar_subquery().is_not(None)),
    packed=True,
)

Parents = dict[str, Micros]
"""By key, when each instance was created, which tells its children from those of an earlier one with its id."""


class Change(NamedTuple):
    """A pause or a resume of the job below `root`."""

    root: str
    pauses: bool


class Member(NamedTuple):
    key: str
    parent: str
    created_at: Micros
    status: str
    held_by: str | None
    job_pause: str | None


def holds_members(instance: Instance) -> bool:
    """Whether the instance's children are to be paused."""
    if instance.job_pause == JobPause.ROOT and (instance.finished_at or instance.ending):
        return True  # Its last step or its failure came before it heard of the pause.
    return instance.job_pause is not None and lifecycle.is_paused(instance)


def inherit(batch: Batch, child: Instance) -> None:
    """Pause a child that has been started, released or retried, if its parent's job is paused."""
    parent = None if child.parent is None or child.detached else batch.find(child.parent)
    if parent is not None and child.is_child_of(parent) and holds_members(parent):
        _pause(batch, child)


def after_retry(batch: Batch, instance: Instance) -> None:
    """A retry lifts no job's pause."""
    if instance.job_pause == JobPause.ROOT:
        lifecycle.pause(batch, instance)
    else:
        instance.job_pause = None
        inherit(batch, instance)


def _pause(batch: Batch, member: Instance) -> None:
    if lifecycle.is_paused(member):
        if member.job_pause is None:
            member.job_pause = JobPause.MEMBER_AND_OWN
            batch.change(member)
    elif member.finished_at is None:
        if not holds_members(member):
            member.job_pause = JobPause.MEMBER
        lifecycle.request_pause(batch, member)


def _resume(batch: Batch, member: Instance) -> None:
    if member.job_pause is None or member.finished_at is not None:
        return
    is_paused_by_job = member.job_pause == JobPause.MEMBER
    member.job_pause = None
    batch.change(member)
    if is_paused_by_job and member.pausing:
        lifecycle.withdraw_pause(batch, member)
    elif is_paused_by_job and member.status == Status.PAUSED:
        # One with `auto_resume=False` that a drain has interrupted still waits for an operator's look.
        batch.move(member, Status.INTERRUPTED if member.held_by == Hold.OPERATOR else Status.PENDING, Event.RESUMED)


def read_change(reader: Reader, root: str) -> tuple[Change, Parents]:
    """What is asked of the job now, and where its walk begins."""
    found = reader.rows(_ROOT, key=root)
    if not found:
        return Change(root, False), {}
    created_at, mark = found[0]
    return Change(root, mark == JobPause.ROOT), {root: created_at}


def read_children(reader: Reader, change: Change, parents: Parents) -> tuple[list[Member], Parents]:
    """The live children in the order in which to change them, and the ended ones that have children themselves."""
    children = [Member(*row) for row in reader.rows(_CHILDREN, keys=list(parents))]
    children = sorted((it for it in children if it.created_at >= parents[it.parent]), key=lambda it: it.created_at)
    live = [it for it in children if it.status not in TERMINAL]
    if change.pauses:
        live.sort(key=lambda it: (it.status != Status.EXECUTING, it.held_by is not None))
    ended = [it for it in children if it.status in TERMINAL and (change.pauses or it.job_pause != JobPause.ROOT)]
    return live, {it.key: it.created_at for it in ended}


def apply(batch: Batch, change: Change, keys: list[str]) -> Parents | None:
    """Change these members, and return those whose children come next, or None if a later request has taken over."""
    if not _still_stands(batch, change):
        return None
    job_changes.note(batch, change.root)
    reached = []
    for member in batch.lock(keys):
        if change.pauses:
            _pause(batch, member)
        elif _has_another_pause(batch, member):
            continue
        else:
            _resume(batch, member)
        reached.append(member)
    return {member.key: member.created_at for member in reached if member.executions}


def _has_another_pause(batch: Batch, member: Instance) -> bool:
    """Whether the member is the root of a job that is paused itself, or its parent has just become one."""
    parent = batch.find(member.parent or "")
    is_root = member.job_pause == JobPause.ROOT and holds_members(member)
    return is_root or (parent is not None and holds_members(parent))


def finish(batch: Batch, change: Change) -> None:
    if _still_stands(batch, change):
        job_changes.forget(batch, change.root)


def _still_stands(batch: Batch, change: Change) -> bool:
    root = batch.find(change.root)
    return change.pauses == (root is not None and root.job_pause == JobPause.ROOT)
