"""What one instance's change of status means for others, applied once a batch rather than once a change."""

from collections import Counter

from quiesce.storage.admission import fair_queuing, limits
from quiesce.storage.instances import families
from quiesce.storage.instances.throttles import settling
from quiesce.storage.instances.throttles.requests import Unsettled
from quiesce.storage.schema.instance import Instance
from quiesce.storage.transaction.batch import Batch


def settle(batch: Batch) -> None:
    """Settle throttles, follow the batch's changes of status, and place the instances that wait under fair keys."""
    if batch.state(Unsettled):
        settling.settle(batch)
    if batch.moved:
        _follow_moves(batch)
    fair_queuing.settle(batch)


def _follow_moves(batch: Batch) -> None:
    """Advance the families of the children that ended in this batch, and unpark instances for the limits it freed."""
    moved: list[Instance] = []
    while batch.moved:
        latest = batch.moved
        batch.moved = []
        moved += latest
        ended = {instance.key: instance for instance in latest if instance.family and instance.finished_at}
        ended_by_family = Counter(child.family for child in ended.values())
        one_of_each_family = {child.family: child for child in ended.values()}
        batch.lock(child.parent for child in one_of_each_family.values() if child.parent)
        for family, child in one_of_each_family.items():
            families.advance(batch, child, ended_by_family[family])
    limits.free_after_moves(batch, moved)
