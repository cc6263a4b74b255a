"""Has this node try, once each, the held instances and set-aside signals that other code could not take."""

import contextlib
import functools
import time

from quiesce.model.errors import DatabaseUnavailable
from quiesce.runtime.execution.services import NodeServices
from quiesce.storage.cluster.polling import PollResult
from quiesce.storage.instances.claiming import mismatch_retries
from quiesce.storage.instances.claiming.claims import Claimer
from quiesce.storage.transaction.batch import Batch


class MismatchRetrier:
    """Follows the table of mismatches on the monitor's thread, and releases what it finds on the writer's."""

    def __init__(self, services: NodeServices, claimer: Claimer) -> None:
        self._services = services
        self._claimer = claimer
        self._to_try: list[str] = []
        """The monitor replaces it only while it is empty, and the writer only while it is not."""
        self._read_up_to = 0
        self._control_version = 0
        self._start_over_at = 0.0

    def find_work(self, poll: PollResult) -> bool:
        """Read the next mismatches if there are any, and return whether this node has instances to try."""
        # What was passed over may count now: a workflow was resumed, or a node of release 1.0 has run an instance.
        is_due = self._read_up_to >= poll.last_mismatch and time.monotonic() >= self._start_over_at
        if is_due or poll.control.version != self._control_version:
            self._read_up_to = 0
            self._control_version = poll.control.version
            self._start_over_at = time.monotonic() + self._services.settings.recovery_interval
        if not self._to_try and self._read_up_to < poll.last_mismatch:
            with contextlib.suppress(DatabaseUnavailable):
                self._read_page(poll)
        return bool(self._to_try)

    def _read_page(self, poll: PollResult) -> None:
        queues = self._claimer.queues(poll.control.paused_workflows, suspects=False)
        store, node = self._services.store, self._services.node_id
        untried = store.read_now(mismatch_retries.read_untried, node, queues, self._read_up_to)
        self._read_up_to = untried.last_number or poll.last_mismatch
        self._to_try = untried.keys

    def release(self, batch: Batch, slots: int) -> bool:
        """Make up to `slots` instances claimable, and return whether more are left.

        Call it just before this node's claim. In a commit of their own they could go to a node that has tried them.
        """
        to_try = self._to_try
        if not to_try or batch.control.paused:
            return False
        mismatch_retries.release(batch, to_try[:slots])
        batch.after_commit.append(functools.partial(self._keep, to_try[slots:]))
        return len(to_try) > slots

    def _keep(self, left: list[str]) -> None:
        self._to_try = left
