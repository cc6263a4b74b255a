"""The tables and fields that commands print without `--json`."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from quiesce.cli.output import Columns, Output, as_text, brief, clipped
from quiesce.model import views
from quiesce.runtime.client.stream_reader import StreamItem

_LONG_VALUE = 2_000
# Payload fields that repeat a column or are too long for a row. --json shows them.
_LEFT_OUT = {"traceback", "sources", "interruptedAt", "startedAt", "completedAt", "generationId", "lastActivityNodeId"}


def _error(error: views.ErrorInfo | None, length: int = 80) -> str | None:
    return None if error is None else clipped(f"{error.type}: {error.message}", length)


def _details(payload: Mapping[str, Any]) -> str:
    shown = {name: value for name, value in payload.items() if value not in (None, [], {}) and name not in _LEFT_OUT}
    return " ".join(f"{name}={brief(value)}" for name, value in shown.items())


def _age(created_at: datetime) -> str:
    age = max(int((datetime.now(UTC) - created_at).total_seconds()), 0)
    for unit, size in (("d", 86_400), ("h", 3_600), ("m", 60)):
        if age >= 2 * size:
            return f"{age // size}{unit}"
    return f"{age}s"


def _waiting(instance: views.InstanceSummary) -> str:
    waits = []
    for wait in instance.waiting_for:
        awaited = " or ".join(wait.signals) or wait.throttle or wait.name
        until = f" until {as_text(wait.until)}" if wait.until else ""
        waits.append(f"{wait.kind} {awaited}{until}")
    return ", ".join(waits)


def _progress(progress: views.Progress | None) -> str | None:
    if progress is None:
        return None
    return f"{progress.done:,}" + ("" if progress.total is None else f" of {progress.total:,}")


def _note(instance: views.InstanceSummary) -> str | None:
    held = instance.held_by and f"held by {instance.held_by}"
    waiting, progress = clipped(_waiting(instance)), _progress(instance.progress)
    return _error(instance.error) or held or ", ".join(filter(None, (waiting, progress))) or None


def children(instance: views.InstanceInfo) -> str:
    return ", ".join(f"{count:,} {status}" for status, count in instance.children.items())


def _schedule_state(schedule: views.ScheduleInfo) -> str:
    if schedule.paused:
        return "paused"
    return "active" if schedule.active else "on no node"


def _node_state(node: views.NodeInfo) -> str:
    state = "Running" if node.reason == "None" else node.reason
    if node.pause is None:
        return state
    reasons = "; ".join(clipped(_who_and_why(it)) for it in (node.pause, *node.pause.later_reasons))
    return f"{state} (this node, {reasons})"


def _who_and_why(pause: views.PauseReason) -> str:
    return f"by {pause.by}: {pause.reason}" if pause.reason else f"by {pause.by}"


class _NodeOutcome(NamedTuple):
    node: str
    outcome: views.DrainOutcome
    was_drained: bool


INSTANCES: Columns[views.InstanceSummary] = {
    "id": lambda it: it.id,
    "workflow": lambda it: it.workflow,
    "status": lambda it: it.status,
    "age": lambda it: _age(it.created_at),
    "note": _note,
}
STEPS: Columns[views.StepInfo] = {
    "name": lambda it: it.name,
    "kind": lambda it: it.kind,
    "status": lambda it: it.status,
    "attempts": lambda it: it.attempts,
    "execution": lambda it: it.execution,
    "took": lambda it: f"{(it.recorded_at - it.started_at).total_seconds():.2f}s",
    "outcome": lambda it: _error(it.error) or (None if it.result is None else brief(it.result)),
}
LOG: Columns[views.LogEntry] = {
    "at": lambda it: it.at,
    "event": lambda it: it.event,
    "execution": lambda it: it.execution,
    "details": lambda it: _details(it.payload),
}
VARIABLES: Columns[views.VariableInfo] = {
    "name": lambda it: it.name,
    "updated": lambda it: it.updated_at,
    "value": lambda it: brief(it.value, 200),
}
AUDIT: Columns[views.AuditEntry] = {
    "at": lambda it: it.at,
    "event": lambda it: it.event,
    "by": lambda it: it.by,
    "details": lambda it: _details(it.payload),
}
WORKFLOWS: Columns[views.WorkflowInfo] = {
    "name": lambda it: it.name,
    "versions served": lambda it: ", ".join(map(str, it.versions)),
    "paused": lambda it: it.paused,
}
THROTTLES: Columns[views.ThrottleInfo] = {
    "name": lambda it: it.name,
    "running": lambda it: it.running,
    "waiting": lambda it: it.waiting,
    "held until": lambda it: it.held_until,
}
SCHEDULES: Columns[views.ScheduleInfo] = {
    "name": lambda it: it.name,
    "workflow": lambda it: it.workflow,
    "timing": lambda it: it.timing,
    "state": _schedule_state,
    "next firing": lambda it: it.next_firing_at,
    "last firing": lambda it: it.last_firing_at,
    "outcome": lambda it: f"Failed with {_error(it.last_error, 60)}" if it.last_error else it.last_status,
}
_NODES: Columns[views.NodeInfo] = {
    "id": lambda it: it.id,
    "host": lambda it: it.hostname,
    "pid": lambda it: it.pid,
    "state": _node_state,
    "cycles": lambda it: it.active_execution_cycle_count,
    "last seen": lambda it: it.last_seen_at,
}
_SILENT_NODES = {name: column for name, column in _NODES.items() if name != "state"}
_LATER_REASONS: Columns[views.PauseReason] = {
    "at": lambda it: it.at,
    "by": lambda it: it.by,
    "reason": lambda it: it.reason,
}
_CYCLES: Columns[tuple[str, views.ActiveCycle]] = {
    "node": lambda it: it[0],
    "instance": lambda it: it[1].instance_id,
    "workflow": lambda it: it[1].workflow,
    "step": lambda it: it[1].step,
    "age": lambda it: _age(it[1].started_at),
}
_UNSERVED: Columns[views.Unserved] = {
    "workflow": lambda it: it.workflow,
    "version": lambda it: it.version,
    "instances": lambda it: it.count,
}
_MISMATCHED: Columns[tuple[str, int]] = {"workflow": lambda it: it[0], "instances": lambda it: it[1]}
_RECOVERABLES: Columns[views.RecoverableStatus] = {
    "name": lambda it: it.name,
    "last run": lambda it: it.last_run_at,
    "error": lambda it: it.last_error,
}
_OUTCOMES: Columns[_NodeOutcome] = {
    "node": lambda it: it.node,
    "result": lambda it: "Already drained" if it.was_drained else it.outcome.overall_result,
    "interrupted": lambda it: 0 if it.was_drained else it.outcome.execution_cycles_force_cancelled_count,
    "not stored": lambda it: len(it.outcome.persistence_failures),
}


def status(output: Output, status: views.RuntimeStatus) -> None:
    state = status.state
    is_accepting = not status.quiet and any(node.pause is None for node in status.nodes)
    unpaused = "Accepting work" if is_accepting else "No node is accepting work"
    output.fields(
        {
            "State": "Paused" if state.paused_at else unpaused,
            "Paused at": state.paused_at,
            "Paused by": state.pause_requested_by,
            "Reason": state.pause_reason_text,
            "Holds running cycles": (status.pause and status.pause.hold) or None,
            "Outlives every node": (status.pause and status.pause.persist) or None,
            "Quiet": status.quiet,
            "Live nodes": len(status.nodes),
            "Running cycles": status.active_execution_cycle_count,
            "Abandoned threads": status.abandoned_threads or None,
            "Waiting for resume": status.stimulus_queue_depth if state.paused_at else None,
        }
    )
    output.table(status.pause.later_reasons if status.pause else [], _LATER_REASONS, "Also paused for")
    output.table(status.nodes, _NODES, "Nodes")
    output.table(status.silent_nodes, _SILENT_NODES, "Nodes that do not report, and may be dead")
    cycles = [(node.id, cycle) for node in status.nodes for cycle in node.oldest_cycles]
    output.table(cycles, _CYCLES, "The oldest cycles of each node")
    output.table(status.unserved, _UNSERVED, "Waiting for a workflow that no live node runs")
    output.table(list(status.mismatched.items()), _MISMATCHED, "Held because the code cannot follow them")
    output.table([it for it in status.recoverables if it.last_error], _RECOVERABLES, "Failing recoverables")


def forced(output: Output, forced: views.Forced) -> None:
    rows = [_NodeOutcome(node, outcome, node in forced.already_drained) for node, outcome in forced.outcomes.items()]
    output.table(rows, _OUTCOMES)
    ids = [id for row in rows if not row.was_drained for id in row.outcome.force_cancelled_instance_ids]
    if ids:
        output.lines(ids, "Interrupted")


def instance(output: Output, instance: views.InstanceInfo) -> None:
    output.fields(
        {
            "Id": instance.id,
            "Workflow": instance.workflow + ("" if instance.version is None else f" (version {instance.version})"),
            "Status": instance.status,
            "Held by": instance.held_by,
            "Waiting for": _waiting(instance),
            "Compensating": instance.compensating or None,
            "Progress": _progress(instance.progress),
            "Children": children(instance),
            "Parent": instance.parent_id,
            "Forked from": instance.forked_from,
            "Labels": ", ".join(f"{name}:{value}" for name, value in instance.labels.items()),
            "Schedule": instance.firing and instance.firing.schedule,
            "Source": instance.source,
            "Node": instance.node,
            "Key": instance.key,
            "Priority": instance.priority or None,
            "Executions": instance.executions,
            "Interruptions": instance.interruptions,
            "Created": instance.created_at,
            "Updated": instance.updated_at,
            "Ended": instance.finished_at,
            "Input": None if instance.input is None else brief(instance.input, _LONG_VALUE),
            "Result": None if instance.result is None else brief(instance.result, _LONG_VALUE),
            "Error": _error(instance.error, _LONG_VALUE),
        }
    )
    if instance.error and instance.error.traceback:
        output.lines(instance.error.traceback.rstrip().split("\n"), "Where it failed")


def stream_item(item: StreamItem[Any]) -> str:
    if item.retracts_after is not None:
        return f"{item.offset}  {item.step}  retracts its items after offset {item.retracts_after}"
    return f"{item.offset}  {item.step}  {json.dumps(item.value, ensure_ascii=False)}"
