"""A finish that changes only its own row and log, so that `storage/writer/fast_path.py` may store it."""

import operator
from typing import NamedTuple

from sqlalchemy import select

from quiesce.model.statuses import Status
from quiesce.storage.backends.database import Hint
from quiesce.storage.backends.statements import Statement, param
from quiesce.storage.instances.cycles import Finish, end_cycle
from quiesce.storage.schema.instance import Fence, Instance, Outcome
from quiesce.storage.schema.tables import instances
from quiesce.storage.transaction.batch import Batch

UNSET_VALUES = (
    "held_by", "wake_at", "waiting_for", "ending", "parent", "family", "concurrency_key", "order_key", "limit_keys",
    "firing", "has_streams", "submission_key", "fair_arrival", "job_pause",
)  # fmt: skip
UNSET_FLAGS = ("has_mail", "pausing")
"""Any column that gives `end_cycle` more to do for a `Finish` must be here or in `UNSET_VALUES`."""

_values = operator.attrgetter(*UNSET_VALUES)
_RESULT = Statement(select(instances.c.result).where(instances.c.key == param("key")))


class PlainFinish(NamedTuple):
    fence: Fence
    workflow: str
    result: str

    def outcome(self) -> Outcome:
        return Outcome(self.fence.key, self.workflow, Status.FINISHED, self.result, None)


def is_likely(claimed: Instance) -> bool:
    """Whether an instance that was claimed like this may finish plainly. Its stored row decides."""
    return not (claimed.crashes or any(_values(claimed)))


def store(batch: Batch, finish: PlainFinish) -> bool:
    """Store the finish in an ordinary batch, unless the fast path has done so and the answer to its commit was lost."""
    fence = finish.fence
    instance = batch.find(fence.key)
    is_its_cycle = instance and (instance.created_at, instance.executions) == (fence.created_at, fence.execution)
    if instance is None or instance.status != Status.FINISHED or not is_its_cycle:
        return end_cycle(batch, fence, Finish(finish.result), None)
    # After a failover another node may have finished an execution with this number, so the stored result counts.
    batch.ended.append(finish.outcome()._replace(result=batch.value(_RESULT, key=fence.key)))
    batch.hints.add(Hint.ENDED)
    batch.vacated.append(fence)
    return True
