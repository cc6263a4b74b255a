"""Whether it is safe to stop, and what is in the way."""

from dataclasses import dataclass
from typing import Literal

from quiesce.model.statuses import QuiescenceReason, parse_quiescence_reason
from quiesce.model.views import NodeInfo, RuntimeStatus


@dataclass(frozen=True)
class Verdict:
    tone: Literal["safe", "running", "waiting", "unknown"]
    headline: str
    accepting: list[NodeInfo]
    """The nodes that accept work, and report."""
    busy: list[NodeInfo]
    """The nodes that run cycles, or did when they last reported."""


def verdict_of(status: RuntimeStatus) -> Verdict:
    silent = status.silent_nodes
    accepting = [node for node in answering_nodes(status) if _accepts_work(node, status)]
    busy = [node for node in all_nodes(status) if node.active_execution_cycle_count]
    if status.database_error:
        own = [node for node in busy if node.id == status.state.generation_id]
        return Verdict("unknown", "Cannot tell whether it is safe to stop", [], own)
    if status.quiet:
        return Verdict("safe", "Safe to stop", [], [])
    if accepting and not status.pause:
        return Verdict("waiting" if silent else "running", "Not safe to stop yet: pause first", accepting, busy)
    cause = "a node does not answer" if silent else "a node has not paused" if accepting else "work is finishing"
    return Verdict("waiting", f"Not safe to stop yet: {cause}", accepting, busy)


def all_nodes(status: RuntimeStatus) -> list[NodeInfo]:
    """The live nodes, and then those whose lease has lapsed."""
    return list({node.id: node for node in (*status.nodes, *status.silent_nodes)}.values())


def answering_nodes(status: RuntimeStatus) -> list[NodeInfo]:
    """The live nodes without the silent ones, whose reports may no longer be true."""
    silent = {node.id for node in status.silent_nodes}
    return [node for node in status.nodes if node.id not in silent]


def is_draining(node: NodeInfo) -> bool:
    return QuiescenceReason.DRAIN in parse_quiescence_reason(node.reason)


def _accepts_work(node: NodeInfo, status: RuntimeStatus) -> bool:
    # A node's report lags, so just after a resume only the absence of a pause shows that it accepts work.
    return not is_draining(node) and not (parse_quiescence_reason(node.reason) and (status.pause or node.pause))


def state_of(node: NodeInfo, status: RuntimeStatus) -> tuple[str, str]:
    """The tone and the words of a node's badge."""
    if status.database_error:
        if node.id != status.state.generation_id:
            return "plain", "Unknown"
        if not is_draining(node):
            return "bad", "No database"
    if any(it.id == node.id for it in status.silent_nodes):
        return "bad", "Not answering"
    if is_draining(node):
        return "warn", "Draining" if node.active_execution_cycle_count else "Drained"
    if not _accepts_work(node, status):
        return "warn", "Paused"
    return ("warn", "Pausing") if status.pause or node.pause else ("good", "Accepting")
