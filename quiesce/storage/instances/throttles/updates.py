"""One throttle within one batch: its requests are applied, and then its free places go to the front of its line."""

import heapq
import itertools
from collections.abc import Callable, Iterator
from typing import Protocol

from quiesce.model.durations import Micros
from quiesce.model.statuses import Status
from quiesce.storage.instances import lifecycle
from quiesce.storage.instances.throttles.requests import Ask, Begin, Decline, DropStrays, Release, Request, Ticket
from quiesce.storage.instances.throttles.state import Place, Reservation, Room, State, Waiter, line_of
from quiesce.storage.instances.throttles.waiters import Standing, Waiters, run_of
from quiesce.storage.schema.instance import Instance
from quiesce.storage.transaction.batch import Batch

CHECK_INTERVAL = 1_000_000
"""How soon a dead node's place, or one that is kept for a paused or ended instance, is noticed."""

_MAX_RESERVATIONS = 500
_MAX_PASSED_OVER = 500
_RESERVED_FOR_CYCLE = 10_000_000
"""How long a running cycle has to take its place. Its code may no longer come to the step."""


class Cluster(Protocol):
    def has_node(self, node: str) -> bool: ...

    def serves(self, workflow: str, version: int) -> bool:
        """Whether some node would start a cycle of the workflow now."""


class ThrottleUpdate:
    """Call `apply` for each request, then `check_holders` and `advance`, under the throttle's lock."""

    def __init__(self, batch: Batch, state: State, waiters: Waiters, cluster: Callable[[], Cluster]) -> None:
        self.state = state
        self.opens_at: Micros | None = None
        """When to go on with the line, if that depends only on time."""
        self.is_blocked = False
        """Whether an attempt waits for a place."""
        self.has_unserved = False
        """Whether a workflow's waiters were left out, because it is paused or no node serves it."""
        self._batch = batch
        self._waiters = waiters
        self._cluster = cluster
        self._asking: dict[str, Ask] = {}
        self._joined: set[str] = set()
        """The ids of the waiters that this batch has put in a line."""
        self._stored_lines = set(state.lines)
        self._nudged: set[str] = set()

    def apply(self, request: Request) -> None:
        state, now = self.state, self._batch.now
        match request:
            case Ask():
                self._ask(request)
            case Begin(ticket):
                state.add_start(now)
                if ticket.token in state.places:
                    state.places[ticket.token] = state.places[ticket.token]._replace(has_begun=True)
            case Release(ticket):
                if request.counts_start:
                    state.add_start(now)
                if request.hold:
                    self._hold(now + request.hold)
                state.places.pop(ticket.token, None)
                if request.leaves_line and not self._is_stale(ticket):
                    self._asking.pop(ticket.waiter_id, None)
                    state.reservations.pop(ticket.waiter_id, None)
                    self._waiters.remove(ticket.waiter_id)
            case Decline(ticket):
                self._decline(ticket)
            case DropStrays():
                self._drop_places(lambda token, place: place.node == request.node and not request.is_known(token))

    def _ask(self, ask: Ask) -> None:
        state, ticket = self.state, ask.ticket
        if ticket.limits.rate is not None:
            state.horizon = max(state.horizon, ticket.limits.window)
        if ticket.token in state.places and state.held_until <= self._batch.now:
            ask.answer.is_granted = True
            return
        instance = self._batch.instances[ticket.fence.key]
        reserved = state.reservations.get(ticket.waiter_id)
        waiter = self._withdraw(ticket, instance)
        if reserved is not None and reserved.waiter == waiter:
            self._grant(ask, waiter)
        else:
            self._asking[waiter.id] = ask
            self._join(waiter, self._line_of(instance))

    def _decline(self, ticket: Ticket) -> None:
        if self._is_stale(ticket):
            self.state.places.pop(ticket.token, None)
            return
        self._asking.pop(ticket.waiter_id, None)
        instance = self._batch.instances.get(ticket.fence.key)
        if instance is None:
            self.state.places.pop(ticket.token, None)
        else:
            waiter = self._withdraw(ticket, instance)._replace(declined_in=ticket.fence.execution)
            self._join(waiter, self._line_of(instance))

    def _is_stale(self, ticket: Ticket) -> bool:
        """Whether the step's position in the line now belongs to a later cycle, or to a new instance with the id."""
        instance = self._batch.instances.get(ticket.fence.key)
        if instance is None:
            return False
        return instance.created_at != ticket.fence.created_at or instance.executions > ticket.fence.execution

    def _withdraw(self, ticket: Ticket, instance: Instance) -> Waiter:
        """Take away any place that the attempt has, and give it as a waiter with the position that it has had."""
        place = self.state.places.pop(ticket.token, None)
        reserved = self.state.reservations.pop(ticket.waiter_id, None)
        earlier, _ = (reserved.waiter, None) if reserved else self._waiters.find(ticket.waiter_id) or (None, None)
        if earlier is not None and earlier.run == run_of(instance):
            position = earlier.position
        else:
            position = self._batch.positions.next() if place is None else place.position
        return Waiter(position, ticket.waiter_id, instance.key, ticket.step, run_of(instance), None, *ticket.limits)

    def _line_of(self, instance: Instance) -> str:
        line = line_of(self._batch.scope, self.state.name, instance.workflow, instance.version)
        self.state.lines[line] = instance.workflow, instance.version
        return line

    def _join(self, waiter: Waiter, line: str) -> None:
        self._waiters.put(waiter, line)
        self._joined.add(waiter.id)

    def _grant(self, ask: Ask, waiter: Waiter) -> None:
        self._waiters.remove(waiter.id)
        self.state.places[ask.ticket.token] = Place(ask.ticket.fence.node, waiter.position, False, *waiter.limits)
        ask.answer.is_granted = True

    def _hold(self, until: Micros) -> None:
        self.state.held_until = max(self.state.held_until, until)
        for reserved in self.state.reservations.values():
            self._join(reserved.waiter, reserved.line)
        self.state.reservations.clear()

    def _drop_places(self, is_lost: Callable[[str, Place], bool]) -> None:
        for token, place in list(self.state.places.items()):
            if is_lost(token, place):
                del self.state.places[token]
                if not place.has_begun:  # It may have begun all the same.
                    self.state.add_start(self._batch.now)

    def check_holders(self) -> None:
        """At intervals, free the places of dead nodes, and the reservations that nobody will come for."""
        state, now = self.state, self._batch.now
        if abs(now - state.checked_at) < CHECK_INTERVAL:
            return
        is_new = not state.checked_at
        state.checked_at = now
        if is_new:
            return
        # Every release removes a node's row when it reclaims its instances.
        self._drop_places(lambda _, place: not self._cluster().has_node(place.node))
        self._waiters.lock_instances([it.waiter for it in state.reservations.values()])
        for reserved in list(state.reservations.values()):
            self._check_reservation(reserved)

    def _check_reservation(self, reserved: Reservation) -> None:
        waiter, now = reserved.waiter, self._batch.now
        standing = self._waiters.standing(waiter, self.state.name)
        if standing is Standing.UNKNOWN:
            return
        if standing is not Standing.READY:
            self._pass_over(waiter, standing)
        elif self._batch.instances[waiter.instance].status == Status.EXECUTING:
            reserved.executing_since = reserved.executing_since or now
            if abs(now - reserved.executing_since) < _RESERVED_FOR_CYCLE:
                return
            self._pass_over(waiter, Standing.PASSED_OVER)
        elif self._cluster().serves(*self.state.lines[reserved.line]):
            reserved.executing_since = None
            self._call(waiter)
            return
        else:
            self._join(waiter, reserved.line)
        del self.state.reservations[waiter.id]

    def _pass_over(self, waiter: Waiter, standing: Standing) -> None:
        if standing is Standing.GONE:
            self._waiters.remove(waiter.id)
        else:
            self._waiters.put(waiter, None)

    def _call(self, waiter: Waiter) -> None:
        """Have the waiter's instance ask again."""
        instance = self._batch.instances[waiter.instance]
        if instance.status == Status.SUSPENDED:
            # Ahead of newer work, since its place is of no use to anyone until it runs.
            lifecycle.wake(self._batch, instance, "throttle", instance.position)
        elif instance.status == Status.EXECUTING and instance.key not in self._nudged:
            self._nudged.add(instance.key)
            lifecycle.nudge(self._batch, instance)

    def advance(self) -> None:
        """Give places to the front of the line, until one waiter's limits refuse it."""
        state = self.state
        joined = [found for id in self._joined if (found := self._waiters.find(id)) and found[1] is not None]
        in_batch = {waiter.id: line for waiter, line in joined}
        lines = self._stored_lines | {line for waiter, line in joined if line and waiter.id not in self._asking}
        served = {line for line in lines if self._cluster().serves(*state.lines[line])}
        stored = {line: self._waiters.stored_in(line) for line in self._stored_lines}
        # An attempt that is asking has a running cycle, and goes on whatever is paused.
        eligible = [(waiter, line or "") for waiter, line in joined if waiter.id in self._asking or line in served]
        fronts = [zip(stored[line], itertools.repeat(line)) for line in served & self._stored_lines]
        is_finished = self._serve(heapq.merge(sorted(eligible), *fronts))

        occupied = {found[1] for id in in_batch if (found := self._waiters.find(id))}
        occupied.update(line for line in self._stored_lines - served if any(stored[line]))
        self.has_unserved = bool(occupied & (lines - served))
        if is_finished:
            occupied.update(it.line for it in state.reservations.values())
            state.lines = {line: workflow for line, workflow in state.lines.items() if line in occupied}

    def _serve(self, queue: Iterator[tuple[Waiter, str]]) -> bool:
        """Returns whether it came to the end of the queue."""
        state, now = self.state, self._batch.now
        room = Room(state, now)
        passed_over = 0
        for first in queue:
            count = room.under(first[0].limits, _MAX_RESERVATIONS)
            front = [first, *itertools.islice(queue, max(count + passed_over - 1, 0))]
            # Also without room, since a waiter that will be passed over must not hold others to its limits.
            self._waiters.lock_instances([waiter for waiter, _ in front])
            for waiter, line in front:
                ask = self._asking.get(waiter.id)
                is_crowded = ask is None and len(state.reservations) >= _MAX_RESERVATIONS
                standing = Standing.READY if ask else self._waiters.standing(waiter, state.name)
                if standing in (Standing.PASSED_OVER, Standing.GONE):
                    self._pass_over(waiter, standing)
                    passed_over += 1
                elif is_crowded or not room.under(waiter.limits, 1):
                    self.is_blocked = True
                    self.opens_at = None if is_crowded else room.opens_at(waiter.limits)
                    return False
                elif standing is Standing.UNKNOWN:
                    self.opens_at = now
                    return False
                else:
                    room.use(waiter.limits)
                    self._give_place(waiter, line, ask)
            if passed_over >= _MAX_PASSED_OVER:
                self.opens_at = now
                return False
        return True

    def _give_place(self, waiter: Waiter, line: str, ask: Ask | None) -> None:
        if ask is not None:
            self._grant(ask, waiter)
            return
        self._waiters.remove(waiter.id)
        self.state.reserve(Reservation(waiter, line, self._batch.now))
        self._call(waiter)
