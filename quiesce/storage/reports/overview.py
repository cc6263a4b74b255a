"""The state of the whole scope, as status reports it."""

from dataclasses import dataclass

from sqlalchemy import select

from quiesce.model.codec.plain import loads
from quiesce.model.statuses import Status
from quiesce.model.views import Unserved
from quiesce.storage.admission.submissions import STIMULI
from quiesce.storage.backends.statements import Statement, param
from quiesce.storage.cluster import nodes
from quiesce.storage.cluster.nodes import NodeRow
from quiesce.storage.finding import groups
from quiesce.storage.instances import mismatches
from quiesce.storage.schema.instance import UNBOUND
from quiesce.storage.schema.scope import Control
from quiesce.storage.schema.tables import instances, workflows
from quiesce.storage.transaction.reader import Reader

_i = instances.c
_ANY_EXECUTING = Statement(
    select(_i.workflow).where(_i.scope == param("scope"), _i.status == Status.EXECUTING.value).limit(1)
)
_DECLARED = Statement(select(workflows.c.name).where(workflows.c.scope == param("scope")))


@dataclass(frozen=True)
class Overview:
    control: Control
    nodes: list[NodeRow]
    any_executing: bool
    stimuli: int
    unserved: list[Unserved]
    mismatched: dict[str, int]
    silent: list[NodeRow]
    """The nodes that have missed several heartbeats or are known to be dead, and whose rows nobody has removed yet."""


def read(reader: Reader) -> Overview:
    control = reader.control()
    now = reader.clock.now()
    live, lapsed = nodes.survey(reader, reader.database, now)
    return Overview(
        control,
        live,
        # Read after the nodes: once none of them accepts work, no instance can become Executing after this read.
        any_executing=bool(reader.rows(_ANY_EXECUTING)),
        stimuli=stimuli(reader, control),
        unserved=_unserved(reader, served_versions([node for node in live if node.id not in control.node_pauses])),
        mismatched=mismatches.count_held(reader),
        silent=lapsed + [node for node in live if nodes.is_silent(node, now)],
    )


def stimuli(reader: Reader, control: Control) -> int:
    """How many submissions and signals the current pause holds."""
    return int(reader.value(STIMULI, since=control.paused_at)) if control.paused else 0


def served_versions(live: list[NodeRow]) -> dict[str, set[int]]:
    """The versions of each workflow that some node runs, leaving out the nodes that are draining."""
    served: dict[str, set[int]] = {}
    for node in live:
        if not node.draining:
            for name, version in loads(node.workflows):
                served.setdefault(name, set()).add(version)
    return served


def _unserved(reader: Reader, served: dict[str, set[int]]) -> list[Unserved]:
    """The ready queues that no node claims from."""
    return [
        Unserved(workflow=name, version=version or None, count=reader.value(groups.QUEUE_LENGTH, queue=queue))
        for queue, name, version in groups.ready_queues(reader)
        if name not in served or version not in {UNBOUND, *served[name]}
    ]


def known_workflows(reader: Reader) -> set[str]:
    """The names of the workflows that a node has ever declared or that have instances."""
    return {name for (name,) in reader.rows(_DECLARED)} | set(groups.workflows_in(reader, frozenset(Status)))
