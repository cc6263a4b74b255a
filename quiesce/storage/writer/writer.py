"""Group commit: one thread takes whatever is waiting, writes it in one transaction, and only then answers."""

import contextlib
import logging
import operator
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from quiesce.model.durations import Micros
from quiesce.model.errors import DatabaseUnavailable, QuiesceError
from quiesce.model.process.liveness import Liveness
from quiesce.model.process.threads import Answer, resolve_all
from quiesce.storage.backends.charset import UnstorableText
from quiesce.storage.backends.database import Connection, Contention, Database, Hint
from quiesce.storage.backends.statements import Query
from quiesce.storage.instances import consequences, keyed_submissions
from quiesce.storage.schedules import changes as schedule_changes
from quiesce.storage.schema.instance import Fence, Fenced, Outcome
from quiesce.storage.schema.scope import Clock
from quiesce.storage.schema.table_guard import TableGuard
from quiesce.storage.transaction.batch import Batch
from quiesce.storage.transaction.positions import Positions
from quiesce.storage.writer import fast_path
from quiesce.storage.writer.receipts import Receipts
from quiesce.storage.writer.write_queue import Write, WriteQueue

logger = logging.getLogger("quiesce")

_LONGEST_LOCK_WAIT = 30.0
"""How long a write that does not wait out outages may wait for a database that is only busy."""
_LONGEST_RETRY_DELAY = 0.25
_SLOW_FAILURE = 1.0
_LONGEST_SILENCE = 5.0
_MAX_TIMEOUT_MULTIPLIER = 8
_LATE_LOCK_WAIT = 0.05
_LONGEST_LATE_LOCK_WAIT = 3.0
_step_success = operator.attrgetter("step_success")
_finish = operator.attrgetter("finish")
_READ_AHEADS: list[tuple[object, Callable[[Batch, list[Any]], None]]] = [
    (keyed_submissions.submit, keyed_submissions.read_ahead),
    (schedule_changes.store, schedule_changes.read_ahead),
]
"""Operations whose calls in one batch share their reads, each with the function that makes those reads."""


class Claimant(Protocol):
    """A node's part in each batch, which its `Dispatcher` implements. A client has none."""

    @property
    def limited_workflows(self) -> Collection[str]:
        """The node's workflows that have limits."""

    def queue_probe(self) -> Query:
        """A query that gives a row for each of the node's queues that has work."""

    def reconcile(self, batch: Batch) -> None:
        """Runs first in the first batch on a new connection or server, which may lack what was committed before."""

    def claim(self, batch: Batch) -> None:
        """Runs last in each batch, so that work can be claimed in the commit that makes it claimable."""

    def expects_work(self) -> bool:
        """Whether work may be waiting for a slot, so that the batch which frees one should also claim."""

    def vacate(self, fences: Sequence[Fence]) -> None:
        """Runs after a commit without a claim has ended these cycles."""


@dataclass(slots=True)
class _Attempt:
    """One try at a batch, and the answers to give once it is committed."""

    batch: Batch
    outcomes: list[tuple[Answer, Any]]


@dataclass(slots=True)
class _RetryState:
    """What the next attempt at a batch does differently, after those that failed."""

    failures: int = 0
    timeout_multiplier: int = 1
    late_lock_wait: float = _LATE_LOCK_WAIT
    """How long to wait for a lock that was not taken at the start."""
    names: set[str] = field(default_factory=set)
    """The advisory locks to take at the start."""
    keys: set[str] = field(default_factory=set)
    """The instances to lock at the start."""


class Writer:
    """Starts its thread at once, and runs until `queue` is closed and empty."""

    def __init__(
        self,
        queue: WriteQueue,
        database: Database,
        scope: str,
        clock: Clock,
        liveness: Liveness,
        table_guard: TableGuard,
        on_commit: Callable[[list[Outcome], set[Hint]], None],
        claimant: Claimant | None,
    ) -> None:
        self.outage: str | None = None
        """Why writes are waiting, if they are."""
        self.reconciled_with: Micros = 0
        """The start time of the database server with which the claimant was last reconciled."""
        self._queue = queue
        self._database = database
        self._scope = scope
        self._clock = clock
        self._table_guard = table_guard
        self._on_commit = on_commit
        self._claimant = claimant
        self._is_reconciled = False
        self._has_warned = False
        self._retry_state = _RetryState()
        self._receipts = Receipts(clock)
        self._positions = Positions()
        self._connection: Connection | None = None
        self._in_doubt: _Attempt | None = None
        """An attempt whose commit got no answer."""
        self._thread = liveness.start_thread("writer", self._run)

    def join(self, timeout: float) -> None:
        self._thread.join(timeout)

    def _run(self) -> None:
        while (taken := self._queue.take()) is not None:
            writes, is_requested = taken
            try:
                if not is_requested:
                    writes = self._try_fast_path(writes)
                if writes or is_requested:
                    self._write(writes, claim=True)
                    self._retry_state = _RetryState()
            except BaseException:
                self._disconnect()
                self._in_doubt = None
                resolve_all([(write.answer, DatabaseUnavailable("the writer thread died")) for write in writes])
                raise
            self.outage = None
        self._disconnect()

    def _try_fast_path(self, writes: list[Write]) -> list[Write]:
        """Commit the writes on the fast path if all of them qualify. Returns those that are still to be made."""
        claimant = self._claimant
        qualifies = _step_success if claimant is None or claimant.expects_work() else _step_success_or_finish
        if not (self._is_reconciled and all(map(qualifies, writes))):
            return writes
        try:
            db = self._begin()
            writes += self._queue.take_more(writes, qualifies)
            successes = list(filter(None, map(_step_success, writes)))
            finishes = list(filter(None, map(_finish, writes)))
            if finishes:
                db.serialise(self._scope, shared=True)
            refused = fast_path.commit(db, successes, finishes, self._clock, self.reconciled_with)
        except Exception:
            self._disconnect()
            return writes
        left = []
        if refused:
            ids = set(map(id, refused))
            left = [write for write in writes if id(_step_success_or_finish(write)) in ids]
            writes = [write for write in writes if id(_step_success_or_finish(write)) not in ids]
            finishes = [finish for finish in finishes if id(finish) not in ids]
        if finishes and claimant is not None:
            _act_on_commit(claimant.vacate, [finish.fence for finish in finishes])
            _act_on_commit(self._on_commit, [finish.outcome() for finish in finishes], {Hint.ENDED})
        resolve_all([(write.answer, write.step_success[1] if write.step_success else True) for write in writes])
        return left

    def _write(self, writes: list[Write], *, claim: bool, may_repeat: bool = True) -> None:
        """Commit the writes, or answer each with its own error."""
        try:
            self._write_through_outages(writes, claim)
        except Exception as error:
            # That text was never sent, and its caller is the one to be told.
            is_refusal = isinstance(error, UnstorableText) and bool(writes)
            self._abandon_transaction(reconnect=not is_refusal)
            part_count = len(writes) + (1 if claim else 0)
            if part_count > 1:
                # Bad data failed the batch: halve it until the one write is found, and commit the rest.
                middle = len(writes) // 2
                for half in (writes[:middle], writes[middle:]):
                    if half:
                        self._write(half, claim=False)
                if claim:
                    self._queue.request_batch()
            elif is_refusal:
                resolve_all([(write.answer, error) for write in writes])
            elif may_repeat:
                # A unique key that a peer took a moment ago is visible now.
                self._write(writes, claim=claim, may_repeat=False)
            else:
                logger.exception("A write to %s failed", self._database.label)
                resolve_all([(write.answer, error) for write in writes])

    def _write_through_outages(self, writes: list[Write], claim: bool) -> None:
        """Retry the batch until it commits, or until none of its writes may wait any longer."""
        retry_state = self._retry_state = _RetryState()
        while True:
            began = time.monotonic()
            try:
                attempt = self._committed_without_answer() or self._attempt(writes, claim)
                break
            except DatabaseUnavailable as error:
                retry_state.failures += 1
                self._prepare_retry(writes, error, time.monotonic() - began)
                if self._queue.closed or not (writes or self._in_doubt):
                    self._in_doubt = None
                    resolve_all([(write.answer, error) for write in writes])
                    return
                time.sleep(min(0.005 * retry_state.failures**2, _LONGEST_RETRY_DELAY))
        if self._has_warned:
            logger.warning("%s can be written again", self._database.label)
        self.outage = None
        self._has_warned = False
        self._deliver(attempt)

    def _prepare_retry(self, writes: list[Write], error: DatabaseUnavailable, took: float) -> None:
        """Adjust the time limits after a failed attempt, report an outage, and fail the writes that have expired."""
        retry_state = self._retry_state
        is_contention = isinstance(error, Contention)
        if is_contention:
            retry_state.late_lock_wait = min(retry_state.late_lock_wait * 2, _LONGEST_LATE_LOCK_WAIT)
        elif self._connection is not None and took > _SLOW_FAILURE:
            # A batch that is only too slow for the time limits would otherwise be repeated for ever.
            retry_state.timeout_multiplier = min(retry_state.timeout_multiplier * 2, _MAX_TIMEOUT_MULTIPLIER)
        self._abandon_transaction(reconnect=not is_contention)
        # One quick failure may be no more than a connection that went stale while it was idle.
        is_away = (retry_state.failures > 1 or took > _LONGEST_SILENCE) and not is_contention
        if is_away and not self._has_warned:
            logger.warning("Writes are waiting: %s", error)
        self.outage = str(error) if is_away else None
        self._has_warned |= is_away
        longest_wait = 0 if is_away else _LONGEST_LOCK_WAIT
        refused = self._queue.remove_expired(writes, time.monotonic() - longest_wait)
        resolve_all([(write.answer, DatabaseUnavailable(str(error))) for write in refused])

    def _attempt(self, writes: list[Write], claim: bool) -> _Attempt:
        """Run the writes in one transaction, and commit it."""
        db = self._begin()
        retry_state = self._retry_state
        is_exclusive = any(write.exclusive for write in writes)
        if claim and not (is_exclusive or retry_state.failures):
            # SQLite's BEGIN gives up the GIL, and the writes that the event loop has queued meanwhile save a commit.
            # Only a whole batch claims, so they cannot overtake the second half of one that was halved.
            writes += self._queue.take_more(writes)
        db.serialise(self._scope, shared=not is_exclusive)
        recorded = self._record_steps_first(db, writes)
        if recorded:
            writes = [write for write in writes if write.step_success is None]
        claimant = self._claimant
        has_submissions = any(write.is_submission for write in writes)
        batch = Batch(
            db,
            self._scope,
            self._clock,
            keys=[*retry_state.keys, *(key for write in writes for key in write.locks)],
            names=retry_state.names,
            positions=self._positions,
            probe=claimant.queue_probe() if claimant is not None and has_submissions else None,
            receipt=self._receipts.sign_next() if self._database.answers_get_lost else None,
        )
        # Those locks were taken in one order, and later ones cannot be. The server needs a second to see a deadlock,
        # so the batch gives up much sooner, and its next attempt takes at the start every lock that this one wanted.
        db.limit_lock_waits(retry_state.late_lock_wait)
        retry_state.names, retry_state.keys = batch.locks_wanted()
        batch.limited_workflows = () if claimant is None else claimant.limited_workflows
        for operation, read_ahead in _READ_AHEADS:
            first_arguments = [write.args[0] for write in writes if write.operation is operation]
            if first_arguments:
                read_ahead(batch, first_arguments)
        if claimant is not None and not (self._is_reconciled and batch.server_started_at == self.reconciled_with):
            claimant.reconcile(batch)
        batch.wrote |= bool(recorded)
        attempt = _Attempt(batch, recorded + [(write.answer, _apply(write, batch)) for write in writes])
        consequences.settle(batch)
        if claim and claimant is not None:
            claimant.claim(batch)
            consequences.settle(batch)
        batch.finish()
        if batch.wrote:
            self._commit(db, attempt)
        else:
            db.rollback()
        self._is_reconciled = True
        self.reconciled_with = batch.server_started_at
        return attempt

    def _record_steps_first(self, db: Connection, writes: list[Write]) -> list[tuple[Answer, Any]]:
        """Store all the batch's successful steps without loading their instances, and return their answers, or none.

        They may overtake submissions and finishes, since neither takes another cycle's instance from it.
        """
        successes = list(filter(None, map(_step_success, writes)))
        if not (successes and self._is_reconciled and all(map(_may_be_overtaken, writes))):
            return []
        if not fast_path.store_beside_others(db, successes, self._clock):
            return []
        return [(write.answer, write.step_success[1]) for write in writes if write.step_success is not None]

    def _commit(self, db: Connection, attempt: _Attempt) -> None:
        try:
            db.commit()
        except DatabaseUnavailable:
            self._in_doubt = attempt if self._database.answers_get_lost else None
            raise
        self._receipts.note_commit()

    def _committed_without_answer(self) -> _Attempt | None:
        """The last attempt, if its commit went through although the answer was lost."""
        attempt = self._in_doubt
        if attempt is None:
            return None
        try:
            is_committed = self._receipts.is_last_committed(self._begin())
        except DatabaseUnavailable:
            raise
        except Exception as error:
            # Were it taken for bad data, the batch would be halved, and what may be stored already written again.
            raise DatabaseUnavailable(f"cannot learn whether a commit reached {self._database.label}") from error
        self._in_doubt = None
        return attempt if is_committed else None

    def _begin(self) -> Connection:
        self._table_guard.raise_if_faulty()
        self._connection = self._connection or self._database.connect(timeout=self._database.write_timeout)
        self._connection.begin(self._retry_state.timeout_multiplier)
        return self._connection

    def _abandon_transaction(self, *, reconnect: bool) -> None:
        if self._connection is not None and not reconnect:
            with contextlib.suppress(Exception):
                self._connection.rollback()
                return
        self._disconnect()

    def _disconnect(self) -> None:
        self._is_reconciled = False
        if self._connection is not None:
            with contextlib.suppress(Exception):
                self._connection.close()
            self._connection = None

    def _deliver(self, attempt: _Attempt) -> None:
        """Run a committed batch's callbacks, and then answer its writes."""
        batch = attempt.batch
        for callback in batch.after_commit:
            _act_on_commit(callback)
        _act_on_commit(self._on_commit, batch.ended, batch.hints)
        # Callbacks refer to their batch, which would otherwise wait for the cycle collector.
        batch.after_commit.clear()
        resolve_all(attempt.outcomes)


def _step_success_or_finish(write: Write) -> object:
    return write.step_success or write.finish


def _may_be_overtaken(write: Write) -> object:
    return write.step_success or write.finish or write.is_submission


def _act_on_commit(callback: Callable[..., None], *args: Any) -> None:
    try:
        callback(*args)
    except Exception:
        # The batch is stored, so this must not look like a failure to write it.
        logger.exception("Acting on a commit failed")


def _apply(write: Write, batch: Batch) -> Any:
    """Run one write. A refusal is returned as its outcome, since it does not fail the rest of the batch."""
    try:
        return write.operation(batch, *write.args)
    except (DatabaseUnavailable, UnstorableText):
        raise  # The text may be that of an earlier write, whose rows this one has flushed.
    except (QuiesceError, Fenced) as refusal:
        return refusal
