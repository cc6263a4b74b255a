"""Deleting ended instances on request, with their ended descendants."""

from collections.abc import Sequence

from sqlalchemy import select

from quiesce.model.errors import Conflict
from quiesce.model.skips import Skip
from quiesce.model.statuses import TERMINAL, Audit, Status
from quiesce.storage.backends.statements import Statement, among
from quiesce.storage.cleanup import retention
from quiesce.storage.instances import families
from quiesce.storage.instances.repairs import Repaired, Request
from quiesce.storage.schema.instance import Instance
from quiesce.storage.schema.tables import instances
from quiesce.storage.transaction.batch import Batch

_WITHOUT_RESULT = TERMINAL - {Status.FINISHED}
_i = instances.c
_CHILDREN = Statement(select(_i.key).where(among(_i.parent, "keys"), _i.parent.is_not(None)), packed=True)


def delete_one(batch: Batch, key: str, request: Request) -> list[str]:
    """Delete an ended instance and its ended descendants, and return their ids."""
    instance = batch.get(key)
    if instance.status not in TERMINAL:
        raise Conflict(
            f"the instance {instance.id!r} is {instance.status}; only one that has ended can be deleted", "not-ended"
        )
    parent = _parent_that_needs(batch, instance)
    if parent is not None:
        raise Conflict(
            f"the instance {instance.id!r} is a child of {parent.id!r}, which is {parent.status} and may still need "
            "its outcome; delete the parent instead, once that has ended",
            "needed-by-parent",
        )
    ids = _delete_with_descendants(batch, [instance])
    batch.audit(Audit.INSTANCE_DELETE, request.by, id=instance.id, ids=ids, reason=request.reason)
    return ids


def delete_all(batch: Batch, keys: Sequence[str], request: Request) -> Repaired:
    """Delete those of the instances that `delete_one` would. The ids include those of their descendants."""
    ended = [it for it in batch.lock(keys) if it.status in TERMINAL]
    ids = _delete_with_descendants(batch, [it for it in ended if _parent_that_needs(batch, it) is None])
    if ids:
        batch.audit(Audit.INSTANCE_DELETE, request.by, ids=ids, reason=request.reason)
    return Repaired(ids, dict.fromkeys({it.id for it in ended}.difference(ids), Skip.NEEDED_BY_PARENT))


def _parent_that_needs(batch: Batch, child: Instance) -> Instance | None:
    """The child's parent, if that may replay the call which started it. A Faulted or Cancelled one may be retried."""
    parent = None if child.parent is None else batch.find(child.parent)
    if parent is None or not child.is_child_of(parent) or parent.epoch != child.parent_epoch:
        return None
    return None if parent.status == Status.FINISHED else parent


def _delete_with_descendants(batch: Batch, roots: list[Instance]) -> list[str]:
    found = {instance.key: instance for instance in roots}
    level = roots
    while parents := [instance.key for instance in level if instance.executions]:
        children = batch.lock(key for (key,) in batch.rows(_CHILDREN, keys=parents))
        children = [child for child in children if child.is_child_of(found[child.parent or ""])]
        _close_stages(batch, children)
        # A live child stays with all that is below it, since it may need its own children.
        level = [child for child in children if child.status in TERMINAL and child.key not in found]
        found.update((child.key, child) for child in level)
    _close_stages(batch, roots)
    keys = list(found)
    for start in range(0, len(keys), retention.BATCH):
        retention.delete_instances(batch, keys[start : start + retention.BATCH], cutoff=None)
    return [instance.id for instance in found.values()]


def _close_stages(batch: Batch, members: list[Instance]) -> None:
    """End the stages that follow a failed member, which would be released if its failure were deleted."""
    failed = [it for it in members if it.stage is not None and it.essential and it.status in _WITHOUT_RESULT]
    for family, stage in {(member.family, member.stage) for member in failed}:
        families.close_stages_after(batch, family, stage)
