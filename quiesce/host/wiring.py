"""Builds the parts of one node and connects them. Nothing here touches the database."""

import asyncio
import contextlib
import os
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from quiesce.host.os_signals import relay
from quiesce.host.telemetry.base import HostTelemetry
from quiesce.ingress.bookmarks import BookmarkWorker
from quiesce.ingress.http import HttpSource
from quiesce.ingress.scheduler import Scheduler
from quiesce.model.codec.plain import dumps
from quiesce.model.durations import micros
from quiesce.model.names import new_id
from quiesce.model.process.threads import Threads
from quiesce.model.settings import Settings
from quiesce.recovery.recoverable import Recoverable
from quiesce.runtime.carry import Carry
from quiesce.runtime.client.gateway import Gateway
from quiesce.runtime.declaration.catalog import Catalog
from quiesce.runtime.drain.orchestrator import DrainOrchestrator
from quiesce.runtime.execution.actions import Actions
from quiesce.runtime.execution.cycle import BeforeAttempt
from quiesce.runtime.execution.hooks import Hook
from quiesce.runtime.execution.output.stream_flusher import StreamFlusher
from quiesce.runtime.execution.processes.pool import WorkerPool
from quiesce.runtime.execution.registry import ExecutionCycleRegistry
from quiesce.runtime.execution.services import NodeServices, RunningThreads, StopRequests
from quiesce.runtime.execution.slots import Slots
from quiesce.runtime.execution.step_durations import StepDurations
from quiesce.runtime.execution.transaction_slots import TransactionSlots
from quiesce.runtime.node.audit_feed import Subscriber
from quiesce.runtime.node.dispatcher import Dispatcher
from quiesce.runtime.node.heartbeat import Heartbeat
from quiesce.runtime.node.monitor import Monitor
from quiesce.runtime.node.node import Node
from quiesce.runtime.node.throttle_watcher import ThrottleWatcher
from quiesce.runtime.quiescence_signal import WritableQuiescenceSignal
from quiesce.runtime.sources.ingress_source import IngressSource
from quiesce.runtime.sources.registry import SourceRegistry
from quiesce.storage import step_transactions
from quiesce.storage.cluster.nodes import NodeRow
from quiesce.storage.instances.claiming.claims import Claimer
from quiesce.storage.store import Store

running_nodes: dict[str, str] = {}
"""The scope of each node that runs in this process, by node id. Log records are labelled from it."""


@dataclass(frozen=True)
class NodeConfig:
    """What a generation is built from."""

    settings: Settings
    catalog: Catalog
    sources: Sequence[IngressSource]
    recoverables: Sequence[Recoverable[Any]]
    subscribers: list[Subscriber]
    deps: Any
    carry: Carry
    around_cycle: Sequence[Hook]
    around_step: Sequence[Hook]
    before_attempt: BeforeAttempt | None
    telemetry: HostTelemetry


class Wiring(NamedTuple):
    node: Node
    bookmark_worker: BookmarkWorker
    """One of the node's sources. It also observes the monitor's polls."""
    throttle_watcher: ThrottleWatcher


def wire(config: NodeConfig, store: Store, resources: contextlib.ExitStack) -> Wiring:
    """Build each part with its collaborators. Whatever must be closed at the end is added to `resources`."""
    settings, catalog = config.settings, config.catalog
    served_workflows = catalog.served_workflows(settings)
    schedules = catalog.schedules(settings)
    services = build_services(config, store, resources)
    node_id = services.node_id
    row = NodeRow(
        id=node_id,
        scope=store.scope,
        hostname=socket.gethostname(),
        pid=os.getpid(),
        started_at=0,
        lease=micros(settings.lease),
        workflows=dumps([[served.workflow, served.version] for served in served_workflows]),
        schedules=dumps({name: schedule.fingerprint for name, schedule in schedules.declared.items()}),
        abandoned_threads=0,
        max_cycles=settings.max_cycles,
    )
    signal = WritableQuiescenceSignal()
    registry = ExecutionCycleRegistry(signal)
    claimer = Claimer(store.scope, node_id, served_workflows, registry.last_execution)
    monitor = Monitor(store, node_id, claimer)
    heartbeat = Heartbeat(store, row)
    bookmark_worker = BookmarkWorker(store, signal, monitor)
    built_in_sources: list[IngressSource] = [HttpSource(), Scheduler(store, signal, schedules), bookmark_worker]
    sources = SourceRegistry([*built_in_sources, *config.sources], settings)

    def outage() -> str | None:
        return monitor.error or heartbeat.error or store.writer.outage

    def runs_here(key: str) -> bool:
        """Whether this node is running the instance's first cycle."""
        return registry.last_execution(key) == 1

    drain = DrainOrchestrator(services, row, registry, signal, sources, outage)
    node = Node(
        id=node_id,
        settings=settings,
        store=store,
        gateway=Gateway(store, settings, config.telemetry, config.carry, catalog, outage, runs_here, monitor.refresh),
        signal=signal,
        registry=registry,
        running_threads=services.running_threads,
        stop_requests=services.stop_requests,
        sources=sources,
        claimer=claimer,
        dispatcher=Dispatcher(services, registry, claimer, signal, heartbeat.is_leased, config.before_attempt),
        monitor=monitor,
        heartbeat=heartbeat,
        actions=Actions(store, node_id, heartbeat.is_leased),
        drain=drain,
        drained=asyncio.wrap_future(drain.outcome),
        outage=outage,
    )
    store.start_writer(node.gateway.on_ended, claimant=node.dispatcher)
    resources.enter_context(config.telemetry.serving(node))
    running_nodes[node_id] = store.scope
    resources.callback(running_nodes.pop, node_id)
    return Wiring(node, bookmark_worker, ThrottleWatcher(services, signal))


def build_services(config: NodeConfig, store: Store, resources: contextlib.ExitStack) -> NodeServices:
    """Build the parts that cycles share. None of them starts a thread or opens a connection before its first use."""
    engine = step_transactions.engine_for(store.database)
    threads = Threads("quiesce-step")
    resources.callback(threads.close)
    resources.callback(engine.dispose)
    worker_pool = WorkerPool(config.settings.max_processes, threads)
    resources.callback(worker_pool.close)
    stream_flusher = StreamFlusher(store)
    resources.callback(stream_flusher.close)
    return NodeServices(
        node_id=new_id(),
        settings=config.settings,
        store=store,
        catalog=config.catalog,
        loop=asyncio.get_running_loop(),
        deps=config.deps,
        carry=config.carry,
        around_cycle=config.around_cycle,
        around_step=config.around_step,
        stop_requests=StopRequests(),
        signal_lag=relay.signal_lag,
        step_durations=StepDurations(),
        threads=threads,
        running_threads=RunningThreads(),
        thread_slots=asyncio.Semaphore(config.settings.max_cycles),
        transaction_slots=TransactionSlots(engine, store.database.max_transactions),
        worker_pool=worker_pool,
        stream_flusher=stream_flusher,
        telemetry=config.telemetry,
        step_slots=None if config.settings.max_running_steps is None else Slots(config.settings.max_running_steps),
    )
