"""The running parts of one node, as routes, sources and recovery see them."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from quiesce.model.codec.plain import dumps
from quiesce.model.durations import to_datetime
from quiesce.model.settings import Settings
from quiesce.model.statuses import Trigger
from quiesce.model.views import ActiveCycle, DrainOutcome, RecoverableStatus
from quiesce.runtime.client.gateway import Gateway
from quiesce.runtime.drain.orchestrator import DrainOrchestrator
from quiesce.runtime.execution.actions import Actions
from quiesce.runtime.execution.registry import ExecutionCycleRegistry
from quiesce.runtime.execution.services import RunningThreads, StopRequests
from quiesce.runtime.node.dispatcher import Dispatcher
from quiesce.runtime.node.heartbeat import Heartbeat
from quiesce.runtime.node.monitor import Monitor
from quiesce.runtime.quiescence_signal import WritableQuiescenceSignal
from quiesce.runtime.sources.registry import SourceRegistry
from quiesce.storage.backends.database import Hint
from quiesce.storage.cluster.nodes import NodeRow
from quiesce.storage.instances.claiming.claims import Claimer
from quiesce.storage.reports.overview import Overview
from quiesce.storage.store import Store

_CYCLES_PUBLISHED = 5


@dataclass
class Node:
    """One generation of one host. `host/wiring.py` builds it."""

    id: str
    settings: Settings
    store: Store
    gateway: Gateway
    signal: WritableQuiescenceSignal
    registry: ExecutionCycleRegistry
    running_threads: RunningThreads
    stop_requests: StopRequests
    sources: SourceRegistry
    claimer: Claimer
    dispatcher: Dispatcher
    monitor: Monitor
    heartbeat: Heartbeat
    actions: Actions
    drain: DrainOrchestrator
    drained: asyncio.Future[DrainOutcome]
    """`drain.outcome`, for the event loop."""
    outage: Callable[[], str | None]
    """Why the database cannot be used just now, if it cannot."""
    recoverables: dict[str, RecoverableStatus] = field(default_factory=dict)
    last_overview: Overview | None = None
    """What status shows while the database is away."""

    def describe(self, row: NodeRow) -> None:
        """Fill in what the node's row tells its peers. Safe from any thread."""
        progress, outcome = self.drain.progress, self.drain.outcome
        row.reason = str(self.signal.reason)
        row.active = len(self.registry)
        row.oldest_cycles = dumps([cycle.model_dump(mode="json") for cycle in self.oldest_cycles(_CYCLES_PUBLISHED)])
        row.abandoned_threads = self.running_threads.count_abandoned()
        row.forced = progress is not None and progress.trigger is Trigger.FORCE
        row.outcome = dumps(outcome.result().model_dump(mode="json")) if outcome.done() else None
        row.recoverables = dumps([run.model_dump(mode="json") for run in list(self.recoverables.values())])

    def oldest_cycles(self, count: int) -> list[ActiveCycle]:
        return [
            ActiveCycle(
                instance_id=cycle.instance.id,
                workflow=cycle.instance.workflow,
                step=cycle.step,
                started_at=to_datetime(cycle.started_at),
                source=cycle.instance.source,
            )
            for cycle in self.registry.cycles()[:count]
        ]

    def clock_moved(self) -> None:
        """Wake whatever waits for a time, after a test has changed the clock's offset."""
        self.heartbeat.beat_now()
        self.store.hints.publish((Hint.TIMER, Hint.SCHEDULE))
        for cycle in self.registry.cycles():
            cycle.nudge()
