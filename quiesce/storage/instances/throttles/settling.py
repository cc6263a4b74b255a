"""Answers a batch's requests to throttles, and sets each throttle's timer.

Each throttle is changed under an advisory lock. A batch takes those in one order, and then waits for no instance.
"""

import functools
import zlib
from collections import defaultdict
from collections.abc import Sequence
from typing import TypeGuard

from sqlalchemy import delete, select

from quiesce.model.codec.plain import loads
from quiesce.model.durations import Micros
from quiesce.model.statuses import QuiescenceReason, parse_quiescence_reason
from quiesce.storage.backends.database import Hint
from quiesce.storage.backends.statements import Statement, among, param
from quiesce.storage.instances.throttles.requests import Ask, Decline, DropStrays, Release, Request, Review, Unsettled
from quiesce.storage.instances.throttles.state import State
from quiesce.storage.instances.throttles.updates import CHECK_INTERVAL, ThrottleUpdate
from quiesce.storage.instances.throttles.waiters import Waiters
from quiesce.storage.schema.tables import nodes, throttles
from quiesce.storage.transaction.batch import Batch

_LOCKS = 128
"""Names share locks, since PostgreSQL has room for only a few thousand."""
_SLOWEST_CHECK = 600_000_000
_SLOWEST_CHECK_OF_HOLDERS = 10_000_000
_BEFORE_NEXT_POLL = 500_000
_t, _n = throttles.c, nodes.c
_COLUMNS = tuple(throttles.columns.keys())
_named = (_t.scope == param("scope"), among(_t.name, "names"))
_READ = Statement(select(_t.name, _t.wake_at, _t.unserved_since, _t.state).where(*_named))
_DELETE = Statement(delete(throttles).where(*_named))
_NODES = Statement(select(_n.id, _n.workflows, _n.reason, _n.control_version).where(_n.scope == param("scope")))


class _Cluster:
    def __init__(self, batch: Batch) -> None:
        rows = batch.rows(_NODES)
        self._nodes = {id for id, *_ in rows}
        self._served: set[tuple[str, int]] = set()
        paused = loads(batch.control.paused_workflows)
        for id, workflows, text, control_version in rows:
            reason = parse_quiescence_reason(text)
            # A node shows a resume only with its next renewal.
            may_have_resumed = control_version < batch.control.version and QuiescenceReason.DRAIN not in reason
            if not batch.control.pauses(id) and (reason is QuiescenceReason.NONE or may_have_resumed):
                self._served.update((name, version) for name, version in loads(workflows) if name not in paused)

    def has_node(self, node: str) -> bool:
        return node in self._nodes

    def serves(self, workflow: str, version: int) -> bool:
        return (workflow, version) in self._served


def settle(batch: Batch) -> None:
    unsettled = batch.state(Unsettled)
    requests = list(unsettled)
    unsettled.clear()
    by_name: defaultdict[str, list[Request]] = defaultdict(list)
    for request in requests:
        name = request.throttle if isinstance(request, Review | DropStrays) else request.ticket.throttle
        by_name[name].append(request)
    # A batch that is tried again takes its locks by name, and these must come before that of the limits, as here.
    for lock in sorted({f"attempts/{zlib.crc32(name.encode()) % _LOCKS}" for name in by_name}):
        batch.serialise(lock)
    stored = {name: rest for name, *rest in batch.rows(_READ, names=list(by_name))}
    waiters = Waiters(batch, [it.ticket.waiter_id for it in requests if _concerns_waiter(it)])
    cluster = functools.cache(functools.partial(_Cluster, batch))
    idle, states = [], {}
    for name, its_requests in by_name.items():
        stored_wake_at, unserved_since, text = stored.get(name, (None, None, None))
        state = states[name] = State(name) if text is None else State.decode(name, text, batch.now)
        update = ThrottleUpdate(batch, state, waiters, cluster)
        for request in its_requests:
            update.apply(request)
        update.check_holders()
        update.advance()
        unserved_since = (unserved_since or batch.now) if update.has_unserved else None
        wake_at = _next_review(update, unserved_since, batch.now)
        if wake_at is None:
            idle.append(name)
            continue
        batch.put(throttles, _COLUMNS, (batch.scope, name, wake_at, unserved_since, state.encode(batch.now)))
        if wake_at != stored_wake_at and wake_at < batch.now + _BEFORE_NEXT_POLL:
            batch.hints.add(Hint.TIMER)
    waiters.flush()
    if idle:
        batch.run(_DELETE, names=idle)
    for name, its_requests in by_name.items():
        _answer(batch, states[name], its_requests)


def _concerns_waiter(request: Request) -> TypeGuard[Ask | Decline | Release]:
    return isinstance(request, Ask | Decline) or (isinstance(request, Release) and request.leaves_line)


def _next_review(update: ThrottleUpdate, unserved_since: Micros | None, now: Micros) -> Micros | None:
    """When to look at the throttle although nobody asks, or None if its row can go."""
    state = update.state
    times = [] if update.opens_at is None else [update.opens_at]
    if state.places:
        times.append(state.checked_at + (CHECK_INTERVAL if update.is_blocked else _SLOWEST_CHECK_OF_HOLDERS))
    if state.reservations:
        # Less often as they age: under a backlog, each of very many throttles may be keeping a place.
        age = now - max(it.made_at for it in state.reservations.values())
        times.append(state.checked_at + min(max(age // 4, CHECK_INTERVAL), _SLOWEST_CHECK_OF_HOLDERS))
    if unserved_since is not None:
        times.append(now + min(max(now - unserved_since, CHECK_INTERVAL // 4), _SLOWEST_CHECK))
    if not times and state.expires_at > now:
        times.append(state.expires_at)
    return min(times, default=None)


def _answer(batch: Batch, state: State, requests: Sequence[Request]) -> None:
    reserved: defaultdict[str, list[str]] = defaultdict(list)
    for reservation in state.reservations.values():
        reserved[reservation.waiter.instance].append(reservation.waiter.step)
    for request in requests:
        if isinstance(request, Ask | Release):
            key = request.ticket.fence.key
            request.answer.reserved_steps = reserved[key]
            request.answer.nudges = batch.instances[key].nudges if key in batch.instances else 0
