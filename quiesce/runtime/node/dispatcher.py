"""Fills this node's free slots with claimed instances, and gives their cycles to its launcher."""

import functools
import logging
import operator
from collections.abc import Callable, Collection, Sequence

from quiesce.model.names import counted
from quiesce.model.process.threads import call_soon
from quiesce.runtime.execution.cycle import BeforeAttempt, Cycle
from quiesce.runtime.execution.registry import ExecutionCycleRegistry
from quiesce.runtime.execution.services import NodeServices
from quiesce.runtime.node.fair_key_progress import FairKeyProgress
from quiesce.runtime.node.flow_key_worker import FlowKeyWorker
from quiesce.runtime.node.launcher import Launcher
from quiesce.runtime.node.mismatch_retrier import MismatchRetrier
from quiesce.runtime.quiescence_signal import QuiescenceSignal
from quiesce.storage.backends.database import Hint
from quiesce.storage.backends.statements import Query
from quiesce.storage.cluster import nodes
from quiesce.storage.cluster.polling import PollResult
from quiesce.storage.instances.claiming.claims import Claimed, Claimer
from quiesce.storage.instances.claiming.flow_keys import ServedWorkflow
from quiesce.storage.instances.cycles import Release, end_cycles
from quiesce.storage.records import asks, steps, streams
from quiesce.storage.schema.instance import Fence
from quiesce.storage.transaction.batch import Batch

logger = logging.getLogger("quiesce")

_is_suspect = operator.attrgetter("is_suspect")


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
        self.launcher = Launcher(services, registry, self.look_for_work)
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
        self._fair_keys = FairKeyProgress()

    def start(self) -> None:
        """Begin to claim. The node must have joined its scope."""
        self.launcher.start()
        self._is_started = True
        self._store.hints.subscribe(self._on_hints, own=False)
        self.look_for_work()

    def look_for_work(self) -> None:
        """Ask the writer to claim, since work may be waiting in the database. Safe from any thread."""
        self._note_backlog()
        if self._may_claim() and (self._fair_keys.may_lack_places or len(self._registry) < self._settings.max_cycles):
            self._store.request_claim()

    def observe(self, poll: PollResult, began: float) -> None:
        """Claim if a poll has found instances that wait for this node."""
        if self._claimer.observe(poll.occupied):
            self._fair_keys.note_unplaced()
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
            self._fair_keys.note_new_keys()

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
        leaving = {fence for fence in batch.vacated if fence in self._registry}
        slots = self._settings.max_cycles - len(self._registry) + len(leaving)
        if self._claimer.has_new_work(batch):
            self._note_backlog()
        if slots <= 0:
            self._fair_keys.note_batch_without_slots()
        claimed = None
        is_due = self._may_have_backlog if slots > 0 else self._fair_keys.may_lack_places
        if is_due and self._may_claim() and self._services.node_id not in batch.control.node_pauses:
            claimed = self._claim_slots(batch, slots, leaving) if slots > 0 else self._place(batch)
        batch.after_commit.append(functools.partial(self._after_commit, batch, claimed))

    def _place(self, batch: Batch) -> Claimed:
        self._fair_keys.begin_placing()
        return self._claimer.claim(batch, 0, suspects=False, being_keyed=self._flow_key_worker.busy_workflows())

    def _claim_slots(self, batch: Batch, slots: int, leaving: Collection[Fence]) -> Claimed:
        self._may_have_backlog = False
        has_new_keys = self._fair_keys.begin_claim()
        has_suspect = any(cycle.fence not in leaving for cycle in filter(_is_suspect, self._registry.cycles()))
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
        self._fair_keys.end_claim(awaits_keys=not has_new_keys and bool(being_keyed or claimed.unkeyed))
        return claimed

    def expects_work(self) -> bool:
        return self._may_have_backlog

    def vacate(self, fences: Sequence[Fence]) -> None:
        for fence in fences:
            self._registry.leave(fence)
        if self._may_have_backlog:  # Work has come since the commit began, and may have found no slot.
            self.look_for_work()

    def _after_commit(self, batch: Batch, claimed: Claimed | None) -> None:
        for fence in batch.vacated:
            self._registry.leave(fence)
        self._abandon_cycles_that_lost_their_instance(batch)
        if claimed is None:
            return
        for served, keys in claimed.unkeyed.items():
            self._flow_key_worker.start(served, sorted(keys), self._note_new_keys)
        if claimed.taken:
            self._admit([Cycle(self._services, claim, batch.now, self._before_attempt) for claim in claimed.taken])
        if claimed.has_unplaced:
            self._fair_keys.note_unplaced()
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
            call_soon(self._services.loop, self.launcher.launch, admitted)


def _has_lost_a_write(batch: Batch, cycle: Cycle) -> bool:
    key, record, buffer = cycle.fence.key, cycle.journal.last_written, cycle.variables.streams
    if record is not None and not steps.is_stored(batch, key, *record):
        return True
    wait = cycle.journal.last_replied_to
    if wait is not None and asks.awaits_reply(batch, key, wait):
        return True
    revision = None if buffer is None else buffer.last_written
    return revision is not None and not streams.is_stored(batch, key, revision)
