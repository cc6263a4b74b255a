"""Fills this node's free slots with claimed instances, and starts a runner for each."""

import asyncio
import contextvars
import functools
import logging
from collections.abc import Callable, Collection

from quiesce.model.names import counted
from quiesce.model.process.threads import call_soon
from quiesce.runtime.execution.cycle import BeforeAttempt, Cycle
from quiesce.runtime.execution.registry import ExecutionCycleRegistry
from quiesce.runtime.execution.runner import CycleRunner, resume_or_replay
from quiesce.runtime.execution.services import NodeServices
from quiesce.runtime.execution.workflow_cache import WorkflowCache
from quiesce.runtime.node.flow_key_worker import FlowKeyWorker
from quiesce.runtime.node.mismatch_retrier import MismatchRetrier
from quiesce.runtime.quiescence_signal import QuiescenceSignal
from quiesce.storage.backends.database import Hint
from quiesce.storage.backends.statements import Query
from quiesce.storage.cluster import nodes
from quiesce.storage.cluster.polling import PollResult
from quiesce.storage.instances.claims import Claimed, Claimer
from quiesce.storage.instances.cycles import Release, end_cycles
from quiesce.storage.instances.flow_keys import ServedWorkflow
from quiesce.storage.records import asks, steps, streams
from quiesce.storage.schema.instance import Fence, id_of
from quiesce.storage.store import waits_out_outages
from quiesce.storage.transaction.batch import Batch

logger = logging.getLogger("quiesce")


class Dispatcher:
    """Claims work for this node. It is the writer's `Claimant`, whose methods run on the writer's thread."""

    def __init__(
        self,
        services: NodeServices,
        registry: ExecutionCycleRegistry,
        claimer: Claimer,
        signal: QuiescenceSignal,
        is_leased: Callable[[], bool],
        before_attempt: BeforeAttempt | None,
    ) -> None:
        self.tasks: dict[asyncio.Task[None], Fence] = {}
        """The runner of each cycle, until it has exited. The event loop itself holds tasks only weakly."""
        self.cache = WorkflowCache[CycleRunner](registry)
        self.limited_workflows = claimer.limited_workflows
        self._services = services
        self._settings = services.settings
        self._store = services.store
        self._registry = registry
        self._claimer = claimer
        self._signal = signal
        self._is_leased = is_leased
        self._before_attempt = before_attempt
        self._flow_key_worker = FlowKeyWorker(services)
        self._mismatch_retrier = MismatchRetrier(services, claimer)
        self._probe = claimer.probe()
        self._is_started = False
        self._may_have_backlog = True
        self._may_lack_places = False
        """Whether instances under `fair_by` may wait for their keys or places, which needs no free slot."""
        self._has_new_keys = False
        """Whether fair keys have been stored in this batch, or since a claim that waited for them."""
        self._awaits_keys = False
        """Whether the last claim that had a slot may have passed over a workflow for want of keys."""
        self._context = services.carry.cleared(contextvars.copy_context())
        self._context.run(waits_out_outages.set, True)

    def start(self) -> None:
        """Begin to claim. The node must have joined its scope."""
        self._is_started = True
        self._store.hints.subscribe(self._on_hints, own=False)
        self.look_for_work()

    def look_for_work(self) -> None:
        """Ask the writer to claim, since work may be waiting in the database. Safe from any thread."""
        self._note_backlog()
        if self._may_claim() and (self._may_lack_places or len(self._registry) < self._settings.max_cycles):
            self._store.request_claim()

    def observe(self, poll: PollResult, began: float) -> None:
        """Claim if a poll has found instances that wait for this node."""
        if self._claimer.observe(poll.occupied):
            self._may_lack_places = True
        if self._mismatch_retrier.find_work(poll) or poll.occupied:
            self.look_for_work()

    def _on_hints(self, hints: Collection[Hint]) -> None:
        if Hint.WORK in hints:
            self.look_for_work()

    def _note_backlog(self) -> None:
        self._may_have_backlog = True

    def _note_new_keys(self, served: ServedWorkflow) -> None:
        self._note_backlog()
        if served.is_fair:
            self._may_lack_places = self._has_new_keys = True

    def _may_claim(self) -> bool:
        # Without a fresh lease, a peer would take back whatever this node claimed.
        return self._is_started and self._signal.is_accepting_new_work and self._is_leased()

    def queue_probe(self) -> Query:
        return self._probe

    def reconcile(self, batch: Batch) -> None:
        """Orphan the cycles whose newest record, reply or stream item a failover or a restore has taken.

        Such a cycle would build on steps that a replay will run again, and could consume one signal twice, end
        without a reply or leave a gap in a stream.
        """
        lost = [cycle.fence for cycle in self._registry.cycles() if _has_lost_a_write(batch, cycle)]
        if lost:
            nodes.orphan_strays(batch, lost, self._settings.max_crashes)
            message = "The database has lost steps of %s, which start again from what it has kept"
            batch.after_commit.append(functools.partial(logger.warning, message, counted(len(lost), "running cycle")))

    def claim(self, batch: Batch) -> None:
        """Claim an instance for each free slot, counting the slots that this batch itself frees."""
        leaving = [fence for fence in batch.vacated if fence in self._registry]
        slots = self._settings.max_cycles - len(self._registry) + len(leaving)
        if self._claimer.has_new_work(batch):
            self._note_backlog()
        claimed = Claimed()
        is_paused = self._services.node_id in batch.control.node_pauses
        if slots <= 0 and not self._awaits_keys:
            self._has_new_keys = False
        if slots <= 0 and self._may_lack_places and self._may_claim() and not is_paused:
            self._may_lack_places = False
            claimed = self._claimer.claim(batch, 0, suspects=False, being_keyed=self._flow_key_worker.busy_workflows())
        elif slots > 0 and self._may_have_backlog and self._may_claim() and not is_paused:
            self._may_have_backlog = self._may_lack_places = False
            has_suspect = any(cycle.is_suspect and cycle.fence not in leaving for cycle in self._registry.cycles())
            has_new_keys, self._has_new_keys = self._has_new_keys, False
            being_keyed = self._flow_key_worker.busy_workflows()
            has_more_to_try = self._mismatch_retrier.release(batch, slots)
            claimed = self._claimer.claim(
                batch,
                slots,
                suspects=not has_suspect,
                max_crashes=self._settings.max_crashes,
                being_keyed=being_keyed,
                has_new_keys=has_new_keys,
            )
            claimed.backlog |= has_more_to_try
            self._awaits_keys = not has_new_keys and bool(being_keyed or claimed.unkeyed)
        batch.after_commit.append(functools.partial(self._after_commit, batch, claimed))

    def _after_commit(self, batch: Batch, claimed: Claimed) -> None:
        for fence in batch.vacated:
            self._registry.leave(fence)
        self._abandon_cycles_that_lost_their_instance(batch)
        for served, keys in claimed.unkeyed.items():
            self._flow_key_worker.start(served, sorted(keys), self._note_new_keys)
        if claimed.taken:
            self._admit([Cycle(self._services, claim, batch.now, self._before_attempt) for claim in claimed.taken])
        if claimed.has_unplaced:
            self._may_lack_places = True
        if claimed.backlog or claimed.has_unplaced:
            self.look_for_work()

    def _abandon_cycles_that_lost_their_instance(self, batch: Batch) -> None:
        """Runs before the batch's writes are answered, so that no step begins here once a cancel has returned."""
        for key, instance in batch.instances.items():
            for cycle in self._registry.of_instance(key):
                if cycle.is_running and not instance.is_owned_by(cycle.fence):
                    cycle.abandon()

    def _admit(self, cycles: list[Cycle]) -> None:
        """Register and launch the cycles. If a pause or a drain began during the claim, release them instead."""
        admitted, refused = [], []
        for cycle in cycles:
            if self._registry.enter(cycle):
                admitted.append(cycle)
            else:
                refused.append(cycle.fence)
        if refused:
            endings = [(fence, Release(str(self._signal.reason)), None) for fence in refused]
            self._store.enqueue(end_cycles, endings, locks=[fence.key for fence in refused])
        if admitted:
            call_soon(self._services.loop, self._launch, admitted)

    def _launch(self, cycles: list[Cycle]) -> None:
        on_exit, cache = self._runner_exited, self.cache
        for cycle in cycles:
            context = self._services.carry.restored(self._context, cycle.instance.carried)
            run = resume_or_replay(cycle, cache) if cycle.fence.key in cache else CycleRunner(cycle, cache).run()
            task = self._services.loop.create_task(run, context=context)
            self.tasks[task] = cycle.fence
            task.add_done_callback(on_exit, context=self._context)

    def _runner_exited(self, task: asyncio.Task[None]) -> None:
        fence = self.tasks.pop(task)
        error = None if task.cancelled() else task.exception()
        if error is not None:
            logger.error("The cycle of %r failed, and is left to recovery", id_of(fence.key), exc_info=error)
        if self._registry.leave(fence):
            self.look_for_work()


def _has_lost_a_write(batch: Batch, cycle: Cycle) -> bool:
    key, record, buffer = cycle.fence.key, cycle.journal.last_written, cycle.variables.streams
    if record is not None and not steps.is_stored(batch, key, *record):
        return True
    wait = cycle.journal.last_replied_to
    if wait is not None and asks.awaits_reply(batch, key, wait):
        return True
    revision = None if buffer is None else buffer.last_written
    return revision is not None and not streams.is_stored(batch, key, revision)
