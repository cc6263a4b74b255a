"""Runs key functions for instances that were stored without their flow keys, where they can hold up no write."""

import contextvars
import logging
import threading
import time
from collections.abc import Callable

from quiesce.model.errors import DatabaseUnavailable, QuiesceError
from quiesce.model.failures import Failure
from quiesce.model.process.threads import start_daemon
from quiesce.runtime.execution.services import NodeServices
from quiesce.storage.instances import fault_reports
from quiesce.storage.instances.claiming import flow_keys
from quiesce.storage.instances.claiming.flow_keys import Binding, ServedWorkflow, Unkeyed
from quiesce.storage.transaction.batch import Batch

logger = logging.getLogger("quiesce")

OnBound = Callable[[ServedWorkflow], None]

_WARN_AFTER = 10.0
_WARN_AGAIN_AFTER = 60.0


class FlowKeyWorker:
    """Each workflow has at most one job at a time, on a thread of its own, so a slow function delays no other."""

    def __init__(self, services: NodeServices) -> None:
        self._node = services.node_id
        self._store = services.store
        self._catalog = services.catalog
        self._carry = services.carry
        self._max_payload = services.settings.max_payload
        self._warn_at: dict[str, float] = {}
        """Each workflow that has a job, with the time at which to warn that the job is slow."""
        self._lock = threading.Lock()

    def busy_workflows(self) -> list[str]:
        """Return the workflows whose keys are being computed, and warn of those that are slow."""
        now = time.monotonic()
        with self._lock:
            slow = [workflow for workflow, warn_at in self._warn_at.items() if warn_at <= now]
            self._warn_at.update(dict.fromkeys(slow, now + _WARN_AGAIN_AFTER))
            busy = list(self._warn_at)
        for workflow in slow:
            logger.warning("No instance of %s starts on this node until a key function or validator returns", workflow)
        return busy

    def start(self, served: ServedWorkflow, keys: list[str], on_bound: OnBound) -> None:
        """Compute and store the flow keys of the instances in `keys`, unless the workflow already has a job.

        `on_bound` runs inside the batch that stores them.
        """
        with self._lock:
            if served.workflow in self._warn_at:
                return
            self._warn_at[served.workflow] = time.monotonic() + _WARN_AFTER
        start_daemon("keys", self._run, served, keys, on_bound)

    def _run(self, served: ServedWorkflow, keys: list[str], on_bound: OnBound) -> None:
        def store_keys(batch: Batch) -> None:
            flow_keys.bind(batch, self._node, served, bindings)
            # Before the commit, so that this batch's own claim can start them.
            self._end_job(served)
            on_bound(served)

        try:
            bindings = [
                self._carry.restored(contextvars.Context(), unkeyed.carried).run(self._compute, served, unkeyed)
                for unkeyed in self._store.read_now(flow_keys.read_unkeyed, keys)
            ]
            self._store.enqueue(store_keys, locks=keys).result()
        except Exception as error:
            self._end_job(served)  # The next poll finds the same instances.
            if not isinstance(error, DatabaseUnavailable):
                logger.exception("The keys of %s could not be stored", served.workflow)

    def _end_job(self, served: ServedWorkflow) -> None:
        with self._lock:
            self._warn_at.pop(served.workflow, None)

    def _compute(self, served: ServedWorkflow, unkeyed: Unkeyed) -> Binding:
        definition = self._catalog.versions[served.workflow, served.version]
        input = unkeyed.input
        if not unkeyed.lacks_defaults:
            try:
                definition.arguments(input)
            except QuiesceError as error:
                return Binding(unkeyed, input, failure=Failure.of(error), is_mismatch=True)
        try:
            labels = None
            if unkeyed.lacks_defaults:
                input = definition.normalise(input, fault_reports.input_limit(unkeyed.on_fault, self._max_payload))
                labels = None if definition.labels is None else definition.derive_labels(input)
            keys = definition.flow_keys(self._store.scope, input, unkeyed.fair_key)
            return Binding(unkeyed, input, keys, labels=labels)
        except BaseException as error:
            return Binding(unkeyed, input, failure=Failure.of(error), error=error)
