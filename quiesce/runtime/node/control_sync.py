"""Puts into effect on this node what the database says: pauses, a force, cancels and nudges."""

from quiesce.model.codec.plain import loads
from quiesce.model.process.threads import Wakeup
from quiesce.model.statuses import Trigger
from quiesce.runtime.node.node import Node
from quiesce.storage.cluster.polling import PollResult
from quiesce.storage.schema.scope import Control


class ControlSync:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._control_changed = Wakeup()
        self._control_version = -1

    def apply(self, control: Control) -> None:
        """Set or clear the pause on this node."""
        own = control.node_pauses.get(self._node.id)
        self._node.stop_requests.is_holding = bool(control.pause_holds or (own and own.holds))
        self._node.signal.set_paused(control.pauses(self._node.id))
        if control.version != self._control_version:
            self._control_version = control.version
            self._control_changed.set()

    def observe(self, poll: PollResult, began: float) -> None:
        """Act on one poll. Called on the monitor's thread."""
        node = self._node
        self.apply(poll.control)
        if poll.force_request is not None:
            request = loads(poll.force_request)
            node.drain.begin(Trigger.FORCE, request["by"], request["reason"])
        for cycle in node.registry.cycles():
            owned = poll.owned.get(cycle.fence)
            if owned is not None:
                cycle.pausing, nudges = owned
                if nudges > cycle.nudges:
                    cycle.nudge(nudges)
            elif cycle.is_running and cycle.started_monotonic < began:
                cycle.abandon()  # It was cancelled, or reclaimed while this node was frozen.

    async def pause_and_resume_sources(self) -> None:
        """Keep the sources in step with the pause, and tell peers which change is in effect here. Ends at a drain."""
        node = self._node
        are_sources_paused = False
        while not node.signal.is_draining:
            version = self._control_version
            is_paused = not node.signal.is_accepting_new_work
            if is_paused and not are_sources_paused:
                await node.sources.pause()
            elif are_sources_paused and not is_paused:
                await node.sources.resume()
            are_sources_paused = is_paused
            node.heartbeat.row.control_version = version
            node.heartbeat.beat_now()
            await self._control_changed.wait()
