"""One generation of one host: starts the parts that `wiring.py` builds, and stops them in order."""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import logging
import os
import signal
import threading
import time
from collections.abc import Awaitable, Callable

import anyio

from quiesce.host.os_signals import relay
from quiesce.host.wiring import NodeConfig, wire
from quiesce.model.process.interrupts import is_from_signal
from quiesce.model.process.liveness import Liveness
from quiesce.model.process.threads import start_daemon
from quiesce.model.statuses import Trigger
from quiesce.model.views import DrainOutcome
from quiesce.recovery.builtin import built_in
from quiesce.recovery.loop import RecoveryLoop, name_of
from quiesce.recovery.startup_scanner import StartupScanner
from quiesce.recovery.zero_retention import ZeroRetention
from quiesce.runtime.drain.phases import await_write
from quiesce.runtime.drain.timetable import ShutdownTimetable
from quiesce.runtime.node.audit_feed import AuditFeed
from quiesce.runtime.node.control_sync import ControlSync
from quiesce.storage.cleanup import retention
from quiesce.storage.cluster import nodes
from quiesce.storage.instances.throttles import reviews
from quiesce.storage.schedules import declarations
from quiesce.storage.schedules.rows import Defined
from quiesce.storage.schema.scope import Control
from quiesce.storage.store import Store
from quiesce.storage.transaction.batch import LAST_AUDIT, Batch
from quiesce.web.auth import Authenticator
from quiesce.web.secret import find_secret
from quiesce.web.serving import Serving

logger = logging.getLogger("quiesce")

_CLOSING_TIME = 0.5
_RESTART_DELAY = 1.0


async def _keep_running(liveness: Liveness, loop: Callable[[], Awaitable[object]]) -> None:
    """Run `loop` again whenever it fails. Left to the task group, an error in one loop would end them all."""
    while True:
        try:
            await loop()
            return
        except Exception:
            logger.exception("A loop of the runtime failed, and is restarted")
        except (SystemExit, KeyboardInterrupt) as error:
            if is_from_signal(error):
                raise
            liveness.report("a loop", error)
        await asyncio.sleep(_RESTART_DELAY)


class Generation:
    """One run of a host, from `start` to `close`. A drain is final for it."""

    def __init__(self, config: NodeConfig, store: Store) -> None:
        self.settings = config.settings
        self._config = config
        self._resources = contextlib.ExitStack()
        self.node, self._bookmark_worker, self._throttle_watcher = wire(config, store, self._resources)
        self.drained = self.node.drain.outcome
        self.stopped: concurrent.futures.Future[DrainOutcome] = concurrent.futures.Future()
        """Resolves once the node has drained, left its scope and lingered."""
        self.stopped.set_running_or_notify_cancel()
        self._timetable: ShutdownTimetable | None = None
        """None until the stop has begun."""
        self._control_sync = ControlSync(self.node)
        self._scanner = StartupScanner(self.node)
        self._stopping = threading.Lock()
        self._hurried = threading.Event()
        self._tasks: list[asyncio.Task[None]] = []
        """One for each source, and last the one for all other loops."""
        self._closing: asyncio.Task[None] | None = None

    async def start(self) -> Serving:
        """Join the scope, start the node's tasks and threads, and begin to claim."""
        node, store = self.node, self.node.store
        try:
            auth = Authenticator(node.settings, find_secret(node.settings, store.database), self._config.catalog)
            self._resources.enter_context(store.database.hold_presence(node.id))
            declared = self._config.catalog.schedules(node.settings).declared
            store.check_declared("the workflow", self._config.catalog.latest)
            store.check_declared("the schedule", declared)
            store.check_declared("the source", [source.name for source in self._config.sources])
            store.check_declared("the recoverable", map(name_of, self._config.recoverables))
            control, last_audit = await store.write(self._join, declared, exclusive=True)
            await self._scanner.announce()
        except BaseException:
            await self._release()
            raise
        node.signal.subscribe(lambda reason: node.heartbeat.beat_now())
        node.drain.outcome.add_done_callback(lambda outcome: node.heartbeat.beat_now())
        self._control_sync.apply(control)
        # A user's source has a plain task, since an anyio scope would cancel the awaits of its clean-up too.
        work = [*(source.run(node.gateway) for source in node.sources.sources), self._run_loops()]
        # What they submit must not carry the values of the code that has started the host.
        context = self._config.carry.cleared(contextvars.copy_context())
        self._tasks = [asyncio.create_task(coroutine, context=context.copy()) for coroutine in work]
        for task in self._tasks:
            task.add_done_callback(self._task_ended)
        store.liveness.on_failure(self._stop_for_failure)
        node.heartbeat.start(node.describe)
        audit_feed = AuditFeed(store, self._config.subscribers, last_audit)
        # The control sync comes first, so that the others act on a poll only once its pause is in effect.
        observers = [
            self._control_sync.observe,
            node.dispatcher.observe,
            node.actions.observe,
            audit_feed.observe,
            self._bookmark_worker.observe,
            self._scanner.observe,
            self._throttle_watcher.observe,
        ]
        node.monitor.start(control, observers)
        if relay.is_stopping:  # The signal came during the start, so nothing may be claimed.
            self.begin_stop(Trigger.STOP_SIGNAL)
        node.dispatcher.start()
        logger.info("Node %s serves the scope %s on %s", node.id, store.scope, store.database.label)
        return Serving(node, auth)

    def _join(self, batch: Batch, declared: dict[str, Defined]) -> tuple[Control, int]:
        """Register the node, its retention and its schedules. Returns the scope's row and its last audit number."""
        node, catalog = self.node, self._config.catalog
        last_audit = batch.value(LAST_AUDIT) or 0
        control = nodes.join(batch, node.store.database, node.heartbeat.row, node.settings)
        reviews.make_unserved_due(batch)
        retention.declare(batch, catalog.retention_policies())
        declarations.declare(batch, node.store.database, declared, is_starting=True)
        return control, last_audit

    async def _run_loops(self) -> None:
        recoverables = [*built_in(self.node), ZeroRetention(self.node), *self._config.recoverables]
        loops = [
            self._control_sync.pause_and_resume_sources,
            self._scanner.run,
            self._config.telemetry.watch_event_loop,
            *(RecoveryLoop(self.node, recoverable).run for recoverable in recoverables),
        ]
        async with anyio.create_task_group() as group:
            for loop in loops:
                group.start_soon(_keep_running, self.node.store.liveness, loop)

    def _task_ended(self, task: asyncio.Task[None]) -> None:
        """Report a task that has died before the stop.

        A source may return. The other loops end only at the stop, unless something such as a step cancels them.
        """
        error = asyncio.CancelledError() if task.cancelled() else task.exception()
        if self._timetable is not None or (error is not None and is_from_signal(error)):
            return
        if task is self._tasks[-1]:
            self.node.store.liveness.report("a loop", error or asyncio.CancelledError())
        elif error is not None:
            self.node.store.liveness.report("a source", error)

    def _stop_for_failure(self) -> None:
        """Drain after a part of the node has died, which hands its work to a peer.

        `quiesce serve` also exits. The process of an app that mounts the host is left to its liveness probe.
        """
        if not relay.is_taken_over:
            self.node.drain.begin(Trigger.DEACTIVATION)
        elif not relay.is_stopping:
            os.kill(os.getpid(), signal.SIGTERM)

    def note_stop_signal(self) -> None:
        self.node.drain.note_stop_signal()

    def begin_stop(self, trigger: Trigger, *, linger: bool = False) -> None:
        """Begin the drain, and the thread that leaves the scope after it. Safe from any thread, and when repeated."""
        with self._stopping:
            if self._timetable is None:
                self._timetable = ShutdownTimetable(self.settings, time.monotonic())
                self.node.drain.begin(trigger)
                start_daemon("stop", self._leave_after_drain, self._timetable, linger)

    def hurry(self) -> None:
        """Stop waiting for cycles and for `linger`, as a second Ctrl-C asks."""
        self._hurried.set()
        self.node.drain.hurry()

    def has_stopped_cleanly(self) -> bool:
        """Whether the drain has ended with every instance marked, and no part of the node died."""
        outcome = self.node.drain.outcome
        is_marked = outcome.done() and not outcome.result().persistence_failures
        return is_marked and self.node.store.liveness.failure is None

    def _leave_after_drain(self, timetable: ShutdownTimetable, linger: bool) -> None:
        node, store = self.node, self.node.store
        outcome = node.drain.outcome.result()
        try:
            drain = node.drain.progress
            assert drain is not None
            node.actions.stop(lambda: drain.timetable.deadline, self.settings.cancel_grace, timetable.actions_end_by)
            heartbeat_timeout = min(_CLOSING_TIME, timetable.writes_by - time.monotonic())
            node.heartbeat.stop(0 if node.outage() else heartbeat_timeout)
            leaving = store.enqueue(nodes.leave, store.database, node.id, node.drain.unmarked, exclusive=True)
            await_write(leaving, timetable.leave_by, node.outage)
            self._config.telemetry.flush(timetable.writes_by - time.monotonic())
            if linger:
                self._hurried.wait(timetable.linger_until - time.monotonic())
        finally:
            node.gateway.streams.is_stopping = True
            self.stopped.set_result(outcome)

    async def close(self, trigger: Trigger) -> None:
        """Drain if that has not begun, wait for the end, and release everything that the generation holds."""
        self.begin_stop(trigger)
        # A caller that is cancelled stops waiting, and the store must still be closed, after the drain's last write.
        self._closing = asyncio.create_task(self._close())
        await asyncio.shield(self._closing)

    async def _close(self) -> None:
        await asyncio.wrap_future(self.stopped)
        self.node.dispatcher.launcher.close()
        for task in self._tasks:
            task.cancel()
        assert self._timetable is not None
        left = self._timetable.leave_by - time.monotonic()
        await asyncio.wait(self._tasks, timeout=max(min(_CLOSING_TIME, left), 0))
        await self._release()

    async def _release(self) -> None:
        node = self.node
        node.monitor.stop()
        await node.store.threads.run(node.gateway.close, 0 if node.outage() else _CLOSING_TIME)
        self._resources.close()
