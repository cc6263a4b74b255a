"""What all the execution cycles of one node share."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from quiesce.model.process.threads import Threads
from quiesce.model.settings import Settings
from quiesce.runtime.carry import Carry
from quiesce.runtime.declaration.catalog import Catalog
from quiesce.runtime.execution.hooks import Hook
from quiesce.runtime.execution.output.stream_flusher import StreamFlusher
from quiesce.runtime.execution.processes.pool import WorkerPool
from quiesce.runtime.execution.slots import Slots
from quiesce.runtime.execution.step_durations import Estimate, StepDurations
from quiesce.runtime.execution.transaction_slots import TransactionSlots
from quiesce.runtime.telemetry import Telemetry
from quiesce.storage.store import Store


class Foresight(Protocol):
    """A drain's timetable, as a cycle consults it."""

    def has_time_for(self, timeout: float | None, estimate: Estimate, now: float) -> bool: ...


@dataclass(slots=True)
class StopRequests:
    """Asks every cycle of the node to stop at its next step boundary."""

    is_holding: bool = False
    """An operator has paused the scope with `hold`."""
    handover_at: float | None = None
    """The monotonic time from which a drain hands cycles over."""
    foresight: Foresight | None = None
    """Set by a drain that leaves to a peer the steps that its deadline would cut off."""
    is_signalled: bool = False
    """A stop signal has begun the drain, or is about to."""
    drain_begun: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass(slots=True)
class ThrottleUse:
    """What a node remembers of its attempts under throttles."""

    tokens: set[str] = field(default_factory=set)
    """The ids of the places that they have or are asking for."""
    holds: int = 0
    """How often one of them has held a throttle back."""


class RunningThreads:
    """The threads that are inside the function of a step or a transaction."""

    def __init__(self) -> None:
        self._is_abandoned: dict[asyncio.Future[Any], Callable[[], bool]] = {}

    def add(self, running: asyncio.Future[Any], is_abandoned: Callable[[], bool]) -> None:
        self._is_abandoned[running] = is_abandoned

    def remove(self, running: asyncio.Future[Any]) -> None:
        del self._is_abandoned[running]

    def count_abandoned(self) -> int:
        """How many run on after a timeout, a cancel or an interruption. Safe from any thread."""
        return sum(is_abandoned() for is_abandoned in self._is_abandoned.copy().values())


@dataclass(frozen=True, slots=True)
class NodeServices:
    """The parts of its node that a cycle uses."""

    node_id: str
    settings: Settings
    store: Store
    catalog: Catalog
    loop: asyncio.AbstractEventLoop
    deps: Any
    carry: Carry
    around_cycle: Sequence[Hook]
    around_step: Sequence[Hook]
    stop_requests: StopRequests
    signal_lag: float
    """For how many seconds a stop signal may trail a failure that it has caused."""
    step_durations: StepDurations
    threads: Threads
    """Run plain steps and transactions."""
    running_threads: RunningThreads
    thread_slots: asyncio.Semaphore
    transaction_slots: TransactionSlots
    worker_pool: WorkerPool
    stream_flusher: StreamFlusher
    telemetry: Telemetry
    step_slots: Slots | None
    """None unless `max_running_steps` is set."""
    throttle_use: ThrottleUse = field(default_factory=ThrottleUse)
