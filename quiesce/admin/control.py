"""Pause, resume and force, for every node of the scope or for one."""

import asyncio
import contextlib
import time
from collections.abc import Callable

from quiesce.admin import requests
from quiesce.admin.status import node_state, read_status, refresh
from quiesce.model.codec.plain import dumps
from quiesce.model.durations import micros, to_datetime
from quiesce.model.errors import Conflict, DatabaseUnavailable, NotFound, UsageError
from quiesce.model.statuses import Trigger
from quiesce.model.views import DrainOutcome, Forced, LogLevelInfo, NodeInfo, RuntimeStatus
from quiesce.runtime.client.gateway import Gateway
from quiesce.runtime.node.node import Node
from quiesce.storage.cluster import control, nodes, pauses
from quiesce.storage.cluster.nodes import NodeRow
from quiesce.storage.schema.scope import Control

_POLL_INTERVAL = 0.02
_QUIET_POLL_INTERVAL = 0.1
_REPORTING_TIME = 0.5
_ALL = "all"


def _has_acted(peer: NodeRow, changed: Control) -> bool:
    """Return whether a node has reported that it follows this pause or resume."""
    # A heartbeat that was under way can carry the new version with the old reason.
    agrees = peer.accepts_work != changed.pauses(peer.id)
    return peer.control_version > changed.version or (peer.control_version == changed.version and agrees)


def find_node(status: RuntimeStatus, id: str) -> NodeInfo | None:
    return next((node for node in status.nodes if node.id == id), None)


def _is_still_busy(status: RuntimeStatus, id: str | None) -> bool:
    """Return whether the scope, or the node with this id, is paused and not yet quiet."""
    if id is None:
        return bool(status.state.paused_at and not status.quiet)
    node = find_node(status, id)
    return bool(node and node.pause and not node.quiet)


class RuntimeControl:
    """Operations on a scope. `node` is the answering node, or None on the command line. `by` is the operator."""

    def __init__(self, gateway: Gateway, node: Node | None, by: str) -> None:
        self._gateway = gateway
        self._store = gateway.store
        self._settings = gateway.settings
        self._node = node
        self._by = by

    async def status(self) -> RuntimeStatus:
        return await read_status(self._store, self._node)

    async def pause(
        self, request: requests.Pause, progress: Callable[[RuntimeStatus], None] = lambda status: None
    ) -> RuntimeStatus:
        """Pause all nodes or one. While `request.wait` runs, `progress` is given each status that is not yet quiet."""
        if request.node is not None and request.persist:
            raise UsageError("persist: a node's own pause ends with that node, so give node or persist, not both")
        await self._check_database()
        deadline = time.monotonic() + (request.wait or 0)
        persist = request.persist or self._settings.pause_persistence == "persistent"
        pause = control.PauseRequest(self._by, request.reason, request.hold, persist)
        database = self._store.database
        if request.node is None:
            changed = await self._store.write(pauses.pause, database, pause, exclusive=True)
        else:
            changed = await self._store.write(pauses.pause_node, database, request.node, pause, exclusive=True)
        status = await self._await_effect(changed, request.node)
        while _is_still_busy(status, request.node):
            left = deadline - time.monotonic()
            if left <= 0 or self._is_shutting_down():
                break
            progress(status)
            await asyncio.sleep(min(left, _QUIET_POLL_INTERVAL))
            status = await self.status()
        return status

    def _is_shutting_down(self) -> bool:
        """Return whether this node has drained in order to exit.

        A server waits for its open requests, so a long `wait` would keep the process alive.
        """
        drain = self._node and self._node.drain
        return bool(drain and drain.outcome.done() and drain.outcome.result().trigger is not Trigger.FORCE)

    async def _check_database(self) -> None:
        """Raise if the database is unavailable. Poll it first, so that a request just after its restart succeeds."""
        node = self._node
        if node is not None and node.outage() is not None:
            await refresh(node)
            if node.monitor.error is not None:
                self._gateway.check_database()

    async def resume(self, request: requests.Resume) -> RuntimeStatus:
        if self._node is not None and self._node.signal.is_draining and request.node in (None, self._node.id):
            raise self._conflict("this node is draining, which is final; ask another node", "runtime-draining")
        return await self.lift_pause(request)

    async def lift_pause(self, request: requests.Resume) -> RuntimeStatus:
        """`resume`, also if the answering node is draining. That node takes no work afterwards either."""
        await self._check_database()
        database, id = self._store.database, request.node
        if id is None:
            lifted = await self._store.write(pauses.resume, database, self._by, request.reason, exclusive=True)
        else:
            lifted = await self._store.write(pauses.resume_node, database, id, self._by, request.reason, exclusive=True)
        return await self._await_effect(lifted, id)

    async def _await_effect(self, changed: Control, only: str | None) -> RuntimeStatus:
        """Wait a limited time for every live node, or `only` one, to follow a stored change, and return the status."""

        def have_acted(live: list[NodeRow]) -> bool:
            return all(peer.draining or _has_acted(peer, changed) for peer in live if only in (None, peer.id))

        if self._node is not None:
            await refresh(self._node)
        with contextlib.suppress(DatabaseUnavailable):  # The change is stored, so it is too late to refuse it.
            await self._watch_nodes(have_acted, self._settings.ingress_pause_timeout + _REPORTING_TIME)
        return await read_status(self._store, self._node, changed)

    async def _watch_nodes(self, until: Callable[[list[NodeRow]], bool], timeout: float) -> list[NodeRow]:
        deadline = time.monotonic() + timeout
        while True:
            live = await self._store.read(nodes.live_nodes)
            if until(live) or time.monotonic() >= deadline:
                return live
            await asyncio.sleep(_POLL_INTERVAL)

    async def force(self, request: requests.Force) -> Forced:
        node = self._node
        if node is not None and (request.node or node.id).strip().lower() == node.id:
            drained = {node.id} if node.drain.outcome.done() else set()
            outcomes = {node.id: await self._force_here(node, request)}
        else:
            await self._check_database()
            before = await self._store.read(nodes.live_nodes)
            drained = {peer.id for peer in before if peer.outcome}
            outcomes = await self._force_through_storage(request, self._targets(request.node, before))
        own = outcomes.get(node.id) if node else None
        return Forced(
            outcome=own or next(iter(outcomes.values())),
            outcomes=outcomes,
            already_drained=[id for id in outcomes if id in drained],
            interrupted=sum(
                it.execution_cycles_force_cancelled_count for id, it in outcomes.items() if id not in drained
            ),
        )

    async def _force_here(self, node: Node, request: requests.Force) -> DrainOutcome:
        was_drained = node.drain.outcome.done()
        node.drain.begin(Trigger.FORCE, self._by, request.reason)
        if node.drain.progress is None or node.drain.progress.trigger is not Trigger.FORCE:
            raise self._refusal_to_force("this node", was_drained)
        outcome = await asyncio.wrap_future(node.drain.outcome)
        if node.monitor.error is None:
            await refresh(node)
            await self._await_published_outcome(node)
        return outcome

    async def _await_published_outcome(self, node: Node) -> None:
        """Wait briefly until the node's row has its outcome, from which a later force learns that it is drained."""

        def is_published(live: list[NodeRow]) -> bool:
            return all(peer.outcome for peer in live if peer.id == node.id)

        with contextlib.suppress(DatabaseUnavailable, TimeoutError):
            async with asyncio.timeout(_REPORTING_TIME):
                await self._watch_nodes(is_published, _REPORTING_TIME)

    async def _force_through_storage(self, request: requests.Force, targets: list[str]) -> dict[str, DrainOutcome]:
        await self._store.write(nodes.ask_to_force, targets, dumps({"by": self._by, "reason": request.reason}))

        answers: dict[str, DrainOutcome] = {}

        def have_answered(live: list[NodeRow]) -> bool:
            # Kept as they come, since a node that has answered may exit before the last one does.
            for peer in live:
                if peer.id in targets and peer.outcome:
                    answers[peer.id] = DrainOutcome.model_validate_json(peer.outcome)
            return all(peer.id in answers for peer in live if peer.id in targets)

        live = await self._watch_nodes(have_answered, self._settings.shutdown_budget)
        outcomes = {id: outcome for id, outcome in answers.items() if outcome.trigger is Trigger.FORCE}
        silent = [peer.id for peer in live if peer.id in targets and peer.id not in answers]
        if silent:
            message = f"no answer came from {', '.join(silent)}; a node that is only slow will still drain"
            raise Conflict(message, "node-silent", forced=list(outcomes))
        if not answers:
            raise NotFound("node: it stopped before it answered", "node-not-found")
        if not outcomes:
            raise self._conflict("the node was already draining for another reason", "drain-in-progress")
        return outcomes

    def _targets(self, wanted: str | None, live: list[NodeRow]) -> list[str]:
        if wanted is None and len(live) > 1:
            raise UsageError(f"node: {len(live)} nodes are running; name one by its id, or say {_ALL}")
        chosen = [peer for peer in live if wanted is None or wanted.strip().lower() in (_ALL, peer.id)]
        if not chosen:
            cause = "no node is running" if not live else f"no live node has the id {wanted!r}"
            raise NotFound(f"node: {cause}", "node-not-found")
        # A node that has been forced stays in its table with its outcome. Any other that drains is about to leave.
        free = [peer.id for peer in chosen if not peer.draining or peer.forced]
        if not free:
            raise self._refusal_to_force("the node", all(peer.outcome for peer in chosen))
        return free

    def _refusal_to_force(self, which: str, is_drained: bool) -> Conflict:
        state = (
            "drained for another reason, so nothing was interrupted" if is_drained else "draining for another reason"
        )
        return self._conflict(f"{which} is already {state}", "drain-in-progress")

    def _conflict(self, message: str, code: str) -> Conflict:
        state = {"state": node_state(self._node).model_dump(mode="json")} if self._node else {}
        return Conflict(message, code, **state)

    async def set_log_level(self, request: requests.LogLevel) -> LogLevelInfo:
        self._gateway.check_database()
        until = await self._store.write(
            control.set_log_level, request.logger, request.level, micros(request.duration), self._by, exclusive=True
        )
        if self._node is not None:
            await refresh(self._node)
        return LogLevelInfo(logger=request.logger, level=request.level, until=to_datetime(until))
