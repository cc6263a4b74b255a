"""Builds the status from what is stored and, when a node is answering, from that node."""

import asyncio
import dataclasses
from datetime import datetime

from quiesce.model.codec.plain import loads
from quiesce.model.durations import to_datetime
from quiesce.model.errors import DatabaseUnavailable
from quiesce.model.statuses import QuiescenceReason
from quiesce.model.views import NodeInfo, PauseInfo, PauseReason, RecoverableStatus, RuntimeState, RuntimeStatus
from quiesce.runtime.node.node import Node
from quiesce.storage.cluster.nodes import NodeRow
from quiesce.storage.records.summaries import moment
from quiesce.storage.reports import overview
from quiesce.storage.reports.overview import Overview
from quiesce.storage.schema.scope import Control, Pause
from quiesce.storage.store import Store

_READ_TIMEOUT = 2.0
_CYCLES_LISTED = 100


async def read_status(store: Store, node: Node | None, control: Control | None = None) -> RuntimeStatus:
    """Return the status of the scope and, if given, of `node`.

    `control` replaces the stored pause state, so that each of several concurrent requests reports its own change.
    """
    if node is None:
        scope = await store.read(overview.read)
        control = control or scope.control
        # A session pause ends with the last node, also if that has crashed and left it stored.
        return _status(scope, control if scope.nodes or control.pause_persists else Control(), None, None)
    scope, error = await _read_overview(store, node)
    if error is None and scope.control.version > node.monitor.control.version:
        await refresh(node)
    # A poll that began before this read can still be under way.
    control = control or max(node.monitor.control, scope.control, key=lambda it: it.version)
    own = dataclasses.replace(node.heartbeat.row, seen_at=store.clock.now())
    node.describe(own)
    peers = [row for row in scope.nodes if row.id != own.id]
    silent = [row for row in scope.silent if row.id != own.id]
    scope = dataclasses.replace(scope, nodes=sorted([own, *peers], key=lambda row: row.started_at), silent=silent)
    return _status(scope, control, node, error)


async def refresh(node: Node) -> None:
    """Make the node poll the database now, and wait briefly until it has acted on what it read."""
    await asyncio.wait([asyncio.wrap_future(node.monitor.refresh())], timeout=_READ_TIMEOUT)


async def _read_overview(store: Store, node: Node) -> tuple[Overview, str | None]:
    """Read the scope's overview. If the database is unavailable, return the last one that was read, and the error."""
    error = node.monitor.error
    if error is None:
        try:
            async with asyncio.timeout(_READ_TIMEOUT):
                node.last_overview = await store.read(overview.read)
            return node.last_overview, None
        except (DatabaseUnavailable, TimeoutError) as failure:
            error = str(failure) or f"{store.database.label} does not answer"
    return node.last_overview or Overview(node.monitor.control, [], False, 0, [], {}, []), error


def node_state(node: Node, control: Control | None = None) -> RuntimeState:
    drain = node.drain.progress
    return _state(control or node.monitor.control, drain.started_at if drain else None, node.id)


def _state(control: Control, drain_started_at: datetime | None, node_id: str | None) -> RuntimeState:
    is_paused = control.paused or node_id in control.node_pauses
    reason = QuiescenceReason.ADMINISTRATIVE_PAUSE if is_paused else QuiescenceReason.NONE
    if drain_started_at:
        reason |= QuiescenceReason.DRAIN
    return RuntimeState.model_validate(
        {
            "reason": str(reason),
            "is_accepting_new_work": not reason,
            "paused_at": moment(control.paused_at),
            "drain_started_at": drain_started_at,
            "pause_reason_text": control.pause_reason,
            "pause_requested_by": control.paused_by,
            "generation_id": node_id,
        }
    )


def _status(scope: Overview, control: Control, node: Node | None, error: str | None) -> RuntimeStatus:
    accepting = any(_may_accept_work(row, scope.control) for row in scope.nodes)
    return RuntimeStatus(
        state=node_state(node, control) if node else _state(control, None, None),
        sources=[source.status() for source in node.sources.sources] if node else [],
        active_execution_cycle_count=len(node.registry) if node else sum(row.active for row in scope.nodes),
        active_execution_cycles=node.oldest_cycles(_CYCLES_LISTED) if node else [],
        abandoned_threads=_abandoned_threads(scope, node),
        stimulus_queue_depth=scope.stimuli,
        pause=_pause_info(control.pause, persist=bool(control.pause_persists)),
        nodes=[_node_info(row, scope.control, error) for row in scope.nodes],
        silent_nodes=[_node_info(row, scope.control, error) for row in scope.silent],
        quiet=not (accepting or scope.any_executing or error),
        unserved=scope.unserved,
        mismatched=scope.mismatched,
        recoverables=_latest_runs(scope.nodes),
        database_error=error,
    )


def _may_accept_work(row: NodeRow, control: Control) -> bool:
    # A node's row lags, so just after a resume only the scope's state shows that the node accepts work.
    return not row.draining and (row.accepts_work or not control.pauses(row.id))


def _node_info(row: NodeRow, control: Control, error: str | None) -> NodeInfo:
    return NodeInfo(
        id=row.id,
        hostname=row.hostname,
        pid=row.pid,
        reason=row.reason,
        active_execution_cycle_count=row.active,
        last_seen_at=to_datetime(row.seen_at),
        quiet=not (_may_accept_work(row, control) or row.active or error),
        pause=_pause_info(control.node_pauses.get(row.id), persist=False),
        oldest_cycles=loads(row.oldest_cycles) or [],
    )


def _pause_info(pause: Pause | None, *, persist: bool) -> PauseInfo | None:
    if pause is None:
        return None
    return PauseInfo(
        at=to_datetime(pause.at),
        by=pause.by,
        reason=pause.reason,
        hold=pause.holds,
        persist=persist,
        later_reasons=[PauseReason(at=to_datetime(at), by=by, reason=text) for at, by, text in pause.later],
    )


def _abandoned_threads(scope: Overview, node: Node | None) -> int:
    if node is None:
        return sum(row.abandoned_threads or 0 for row in scope.nodes)
    return node.running_threads.count_abandoned()


def _latest_runs(live: list[NodeRow]) -> list[RecoverableStatus]:
    """Return each recoverable's latest run, on whichever node that was."""
    runs = [RecoverableStatus.model_validate(run) for row in live for run in loads(row.recoverables)]
    runs.sort(key=lambda run: run.last_run_at.timestamp() if run.last_run_at else 0)
    return sorted({run.name: run for run in runs}.values(), key=lambda run: run.name)
