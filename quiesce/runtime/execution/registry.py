"""The execution-cycle registry: every running cycle of this node."""

import threading
from collections.abc import Callable, Sequence

from quiesce.runtime.execution.cycle import Cycle
from quiesce.runtime.execution.state import CycleState
from quiesce.runtime.quiescence_signal import QuiescenceSignal
from quiesce.storage.schema.instance import Fence


class ExecutionCycleRegistry:
    """The cycles that are running on this node. A drain waits until it is empty.

    Thread-safe, because the writer admits cycles and the drain waits for them while the event loop may be stuck.
    """

    def __init__(self, signal: QuiescenceSignal) -> None:
        self._signal = signal
        self._cycles: dict[Fence, Cycle] = {}
        self._by_instance: dict[str, tuple[Cycle, ...]] = {}
        """An instance has several while a cycle that has lost it is still being cancelled."""
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)

    def __len__(self) -> int:
        return len(self._cycles)

    def __contains__(self, fence: Fence) -> bool:
        return fence in self._cycles

    def enter(self, cycle: Cycle) -> bool:
        """Register a cycle. Returns False once the quiescence signal is set.

        Whoever sets the signal and then looks here sees every cycle that was admitted.
        """
        with self._lock:
            if not self._signal.is_accepting_new_work:
                return False
            self._cycles[cycle.fence] = cycle
            self._by_instance[cycle.fence.key] = (*self._by_instance.get(cycle.fence.key, ()), cycle)
            return True

    def replace(self, claimed: Cycle, kept: Cycle) -> bool:
        """Have the cycle of a kept workflow continue as `claimed`. Like `enter`, this fails once the signal is set."""
        with self._lock:
            if not self._signal.is_accepting_new_work or self._cycles.get(claimed.fence) is not claimed:
                return False
            kept.continue_as(claimed)
            self._cycles[kept.fence] = kept
            key = kept.fence.key
            self._by_instance[key] = tuple(kept if cycle is claimed else cycle for cycle in self._by_instance[key])
            return True

    def leave(self, fence: Fence) -> bool:
        """Remove a cycle. Returns whether it was still registered."""
        with self._lock:
            leaving = self._cycles.pop(fence, None)
            if leaving is None:
                return False
            of_instance = self._by_instance[fence.key]
            if len(of_instance) > 1:
                self._by_instance[fence.key] = tuple(cycle for cycle in of_instance if cycle is not leaving)
            else:
                del self._by_instance[fence.key]
            if not self._cycles:
                self._changed.notify_all()
            return True

    def leave_if_same(self, fence: Fence, state: CycleState) -> bool:
        """`leave`, for a cycle that may have left long ago. After a failover, a later one can have its fence."""
        with self._lock:
            cycle = self._cycles.get(fence)
            return cycle is not None and cycle.state is state and self.leave(fence)

    def of_instance(self, key: str) -> Sequence[Cycle]:
        return self._by_instance.get(key, ())

    def last_execution(self, key: str) -> int:
        """The number of the instance's newest cycle here, or zero."""
        cycles = self.of_instance(key)
        return cycles[-1].fence.execution if cycles else 0

    def cycles(self) -> list[Cycle]:
        """All registered cycles, oldest first."""
        with self._lock:
            return list(self._cycles.values())

    def wait_until_empty(self, timeout: float, unless: Callable[[], bool] = lambda: False) -> bool:
        """Block until no cycle is left, and return whether so. Whoever makes `unless` true must call `wake_waiters`."""
        with self._lock:
            self._changed.wait_for(lambda: not self._cycles or unless(), timeout)
            return not self._cycles

    def wake_waiters(self) -> None:
        with self._lock:
            self._changed.notify_all()
