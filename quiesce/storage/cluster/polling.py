"""All that a node polls for, read in one round trip."""

from dataclasses import dataclass

from sqlalchemy import select

from quiesce.model.durations import Micros
from quiesce.storage.backends.statements import Statement, param
from quiesce.storage.instances.claiming.queue_fronts import STATES, QueueState
from quiesce.storage.instances.mismatches import LAST_MISMATCH
from quiesce.storage.instances.timers import NEXT_DUE
from quiesce.storage.schema.instance import Fence
from quiesce.storage.schema.scope import READ_CONTROL, Control
from quiesce.storage.schema.tables import instances, locks, nodes
from quiesce.storage.transaction.batch import LAST_AUDIT
from quiesce.storage.transaction.reader import Reader

_i = instances.c
_OWNED = Statement(
    select(_i.key, _i.executions, _i.created_at, _i.pausing, _i.nudges).where(_i.node == param("node")), packed=True
)
_FORCE_REQUEST = Statement(select(nodes.c.force_request).where(nodes.c.id == param("node")))
_LOCKS = Statement(select(locks.c.token).where(locks.c.scope == param("scope"), locks.c.node == param("node")))


@dataclass(frozen=True, slots=True)
class PollResult:
    control: Control
    owned: dict[Fence, tuple[bool, int]]
    """Whether each running instance is asked to pause, and its count of nudges."""
    occupied: list[QueueState]
    """The node's queues that are not empty."""
    next_due: Micros | None
    """When the scope's next timer is due."""
    has_throttles: bool
    force_request: str | None
    lock_tokens: set[str]
    last_audit: int
    last_mismatch: int


def read_poll(reader: Reader, node: str, queues: list[str]) -> PollResult:
    mine = {"node": node}
    owned, occupied, due, force, held, audit, mismatch, control = reader.gather(
        (_OWNED, mine),
        (STATES, {"queues": queues}),
        (NEXT_DUE, {}),
        (_FORCE_REQUEST, mine),
        (_LOCKS, mine),
        (LAST_AUDIT, {}),
        (LAST_MISMATCH, {}),
        (READ_CONTROL, {}),
    )
    _, scope_control = reader.clock.read(control[0])
    return PollResult(
        control=scope_control,
        owned={
            Fence(key, execution, node, created_at): (bool(pausing), nudges)
            for key, execution, created_at, pausing, nudges in owned
        },
        occupied=[QueueState(*row) for row in occupied],
        next_due=min(filter(None, due[0]), default=None),
        has_throttles=due[0][0] is not None,
        force_request=force[0][0] if force else None,
        lock_tokens={token for (token,) in held},
        last_audit=audit[0][0] or 0,
        last_mismatch=mismatch[0][0] or 0,
    )
