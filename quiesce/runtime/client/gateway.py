"""Checks, encodes and stores submissions and signals, for hosts, clients, routes and sources alike."""

import asyncio
import concurrent.futures
import functools
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

from quiesce.model.codec.codec import codec_for
from quiesce.model.durations import Duration, micros, seconds
from quiesce.model.errors import Conflict, DatabaseUnavailable, UsageError
from quiesce.model.labels import check_label_count, check_labels
from quiesce.model.names import check_id, check_name, new_id
from quiesce.model.policies import Debounce
from quiesce.model.settings import Settings
from quiesce.model.signal import Signal
from quiesce.model.statuses import Status
from quiesce.model.views import InstanceInfo
from quiesce.runtime.carry import Carry
from quiesce.runtime.client import jobs
from quiesce.runtime.client.results import Results
from quiesce.runtime.client.stream_keeper import StreamKeeper
from quiesce.runtime.client.stream_watcher import StreamWatcher
from quiesce.runtime.client.watcher import Watcher
from quiesce.runtime.declaration.catalog import Catalog
from quiesce.runtime.declaration.definition import Definition
from quiesce.runtime.telemetry import Telemetry
from quiesce.storage import caller_sessions
from quiesce.storage.admission import submissions
from quiesce.storage.admission.submissions import Given, Submission
from quiesce.storage.backends.database import Hint
from quiesce.storage.cleanup import deletion
from quiesce.storage.instances import keyed_submissions, repairs, signals
from quiesce.storage.records import asks
from quiesce.storage.reports import awaited_variables, listing
from quiesce.storage.schema.instance import GENERATED_ID, UNBOUND, Outcome
from quiesce.storage.store import Store, waits_out_outages
from quiesce.storage.transaction.batch import Batch

T = TypeVar("T")

Repair = Callable[[Batch, str, repairs.Request], None]

_LONGEST_KEY_WAIT = 30.0
_FIRST_KEY_RETRY = 0.002
_LONGEST_KEY_RETRY = 0.1
_REPLY_POLL_INTERVAL = 0.4
_VARIABLE_POLL_INTERVAL = 0.05
"""Short, since setting a variable sends no hint, which every workflow would pay for."""
_POLL_TIMEOUT = 2.0


class Gateway:
    """The one path by which submissions, signals and repairs reach storage.

    The last four arguments are a node's. A client has no `catalog`, and so can submit any workflow.
    """

    def __init__(
        self,
        store: Store,
        settings: Settings,
        telemetry: Telemetry,
        carry: Carry,
        catalog: Catalog | None = None,
        outage: Callable[[], str | None] = lambda: None,
        runs_here: Callable[[str], bool] = lambda key: False,
        poll_now: Callable[[], concurrent.futures.Future[None]] | None = None,
    ) -> None:
        self.store = store
        self.settings = settings
        self.catalog = catalog
        self.telemetry = telemetry
        self._carry = carry
        self.results = Results(store, runs_here)
        self.replies = Watcher(store, "replies", asks.read_replies, _REPLY_POLL_INTERVAL, (Hint.REPLY, Hint.ENDED))
        self.variables = Watcher(store, "variables", awaited_variables.find_settled, _VARIABLE_POLL_INTERVAL, ())
        self.streams = StreamWatcher(store)
        self.stream_keeper = StreamKeeper(store)
        self._outage = outage
        self._poll_now = poll_now

    def on_ended(self, outcomes: list[Outcome]) -> bool:
        """Report ended instances and answer their waiters. Returns whether each had one. The writer calls it."""
        self.telemetry.ended(outcomes)
        return self.results.on_ended(outcomes)

    def check_database(self) -> None:
        """Raise DatabaseUnavailable during a known outage, rather than wait behind a write that is stuck."""
        if waits_out_outages.get():
            return
        cause = self._outage()
        if cause is not None:
            raise DatabaseUnavailable(cause)

    def definition(self, name: str) -> Definition | None:
        """Return the highest version of the named workflow, if this process has it."""
        return None if self.catalog is None else self.catalog.latest.get(name)

    def encode_input(self, workflow: Definition | str, input: Any) -> str:
        if isinstance(workflow, str):
            return self._encode_any(input, f"the input of {check_id('the name of a workflow', workflow)}")
        return workflow.encode_input(input, self.settings.max_payload)

    def _encode_any(self, value: Any, what: str) -> str:
        return codec_for(Any).encode(value, what, self.settings.max_payload, infer=True)

    def prepare(
        self,
        workflow: Definition | str,
        given: str,
        *,
        id: str | None = None,
        delay: Duration | None = None,
        priority: int = 0,
        source: str | None = None,
        labels: Mapping[str, str] | None = None,
        key: str | None = None,
        signal: Signal | None = None,
        debounce: Debounce | None = None,
    ) -> Submission:
        """Check a submission and compute its flow keys and labels. This runs the user's validators and key functions.

        `given` is the input as JSON text. A workflow that is given by name gets its version from its first node.
        """
        if not isinstance(priority, int) or not -(2**31) < priority < 2**31:
            raise UsageError(f"priority must be a whole number within 32 bits, not {priority!r:.40}")
        definition = self.definition(workflow) if isinstance(workflow, str) else workflow
        normalised = given if definition is None else definition.normalise(given, self.settings.max_payload)
        fingerprints = " ".join(map(submissions.fingerprint, {given, normalised}))
        submission = Submission(
            new_id() if id is None else check_id("the id", id),
            workflow if isinstance(workflow, str) else workflow.name,
            UNBOUND if isinstance(workflow, str) else workflow.version,
            given if isinstance(workflow, str) else normalised,
            fingerprints=GENERATED_ID + fingerprints if id is None else fingerprints,
            may_exist=id is not None,
            delay=0 if delay is None else micros(seconds(delay)),
            priority=int(priority),
            source=source,
            carried=self._carry.capture(),
            labels=None if labels is None else check_labels(labels),
        )
        if key is not None:
            submission.submission_key = check_name("the key", key)
        if signal is not None:
            if not isinstance(signal, Signal):
                raise UsageError(f'signal= takes a Signal, such as Signal("edit", payload), not {signal!r:.60}')
            submission.signal = self._encode_signal(*signal)
        if debounce is not None:
            _add_debounce(submission, debounce)
        if definition is not None:
            if self.catalog is not None:
                self.catalog.require(definition)
                submission.on_fault = self.catalog.handler_of(definition)
            submission.keys = definition.flow_keys(self.settings.scope, normalised)
            if definition.labels is not None:
                submission.labels = {**definition.derive_labels(normalised), **(submission.labels or {})}
                check_label_count(submission.labels, f"with those of {definition.name}, the instance")
            if definition.input_codec.has_serialisers:
                submission.is_same_input = functools.partial(
                    definition.input_codec.reads_alike, normalised, limit=self.settings.max_payload
                )
        return submission

    async def submit(self, submission: Submission, session: Any = None) -> Given:
        """Store a submission, or find the instance that has its id or its key."""
        try:
            return await self._store_submission(submission, session)
        except Conflict as conflict:
            if conflict.code != "id-conflict" or submission.is_same_input is None:
                raise
            # A random serialiser, such as one that encrypts, encodes the same input differently each time. So the
            # values are compared. Storing a hash of the plain value instead would give a secret away.
            stored = await self.store.read(submissions.stored_input, self.store.key(submission.id), submission)
            if stored is None:
                raise
            stored_input, status = stored
            if not submission.is_same_input(stored_input):
                raise
            if submission.signal is None and submission.submission_key is None:
                return Given(submission.id, status)
        submission.is_known_repeat = True
        return await self._store_submission(submission, session)

    async def _store_submission(self, submission: Submission, session: Any) -> Given:
        with self.telemetry.submitting(submission):
            if submission.submission_key is not None or submission.signal is not None:
                return await self._store_keyed(submission, session)
            if session is not None:
                operation = functools.partial(caller_sessions.submit, submission)
                return Given(submission.id, await caller_sessions.write(self.store, session, operation))
            return Given(submission.id, await self._write_submission(submissions.submit, submission))

    def _write_submission(self, operation: Callable[[Batch, Submission], T], submission: Submission) -> Awaitable[T]:
        self.check_database()
        locks = (self.store.key(submission.id),) if submission.may_exist else ()
        size = len(submission.input) + (len(submission.signal[1]) if submission.signal else 0)
        return self.store.write(operation, submission, locks=locks, is_submission=True, incoming_size=size)

    async def _store_keyed(self, submission: Submission, session: Any) -> Given:
        if session is not None:
            operation = functools.partial(keyed_submissions.submit_in_session, submission)
            return await caller_sessions.write(self.store, session, operation)
        # A caller's transaction may hold the key for long, so the waiting is done here and not by the writer.
        give_up = time.monotonic() + _LONGEST_KEY_WAIT
        delay = _FIRST_KEY_RETRY
        while time.monotonic() < give_up or waits_out_outages.get():
            try:
                return await self._write_submission(keyed_submissions.submit, submission)
            except keyed_submissions.KeyBusy:
                await asyncio.sleep(delay)
                delay = min(delay * 2, _LONGEST_KEY_RETRY)
        raise DatabaseUnavailable(
            f"an open transaction has held the key {submission.submission_key!r} for {_LONGEST_KEY_WAIT:g}s, "
            "so nothing was stored"
        )

    async def signal(
        self,
        id: str,
        name: str,
        payload: Any,
        *,
        idempotency_key: str | None = None,
        only_if_waiting: bool = False,
        source: str | None = None,
        session: Any = None,
    ) -> Status:
        """Store a signal, and return its instance's status."""
        sending = self._sending(id, name, payload, idempotency_key, source)
        sending.only_if_waiting = only_if_waiting
        if session is not None:
            return await caller_sessions.write(self.store, session, functools.partial(caller_sessions.signal, sending))
        self.check_database()
        return await self.store.write(
            signals.send, sending, locks=(sending.instance,), incoming_size=len(sending.payload)
        )

    async def ask(
        self, id: str, name: str, payload: Any, *, idempotency_key: str | None = None, source: str | None = None
    ) -> str:
        """Store a signal that awaits a reply, and return the key by which `replies` finds that."""
        sending = self._sending(id, name, payload, idempotency_key, source)
        self.check_database()
        return await self.store.write(
            signals.ask, sending, locks=(sending.instance,), incoming_size=len(sending.payload)
        )

    def _sending(
        self, id: str, name: str, payload: Any, idempotency_key: str | None, source: str | None
    ) -> signals.Sending:
        if idempotency_key is not None:
            check_name("an idempotency key", idempotency_key)
        return signals.Sending(self.key(id), *self._encode_signal(name, payload), idempotency_key, source=source)

    def _encode_signal(self, name: str, payload: Any) -> tuple[str, str]:
        return check_name("a signal's name", name), self._encode_any(payload, f"the payload of the signal {name!r}")

    async def repair(self, repair: Repair, id: str, request: repairs.Request) -> InstanceInfo:
        """Apply a repair, such as a cancel, to an instance, and return the instance as it is afterwards."""
        await self._write_repair(repair, id, request)
        # Also if that changed nothing: it may repeat a call that stored its change to a job's root and got no further.
        await jobs.reach_members_of_any(self.store, [self.key(id)])
        return await self.store.read(listing.describe, self.key(id))

    async def delete(self, id: str, request: repairs.Request) -> list[str]:
        """Delete an ended instance and its ended descendants, and return their ids."""
        return await self._write_repair(deletion.delete_one, id, request)

    async def _write_repair(
        self, repair: Callable[[Batch, str, repairs.Request], T], id: str, request: repairs.Request
    ) -> T:
        self.check_database()
        key = self.key(id)
        # A cascade locks a parent before its children, and a child's end does the opposite.
        exclusive = await self.store.read(repairs.reaches_others, key)
        return await self.store.write(repair, key, request, locks=(key,), exclusive=exclusive)

    async def pause_instance(self, id: str, request: repairs.Request) -> InstanceInfo:
        """Pause an instance. If this node runs it or a member, no further step begins once this has returned."""
        paused = await self.repair(repairs.pause, id, request)
        if self._poll_now is not None:
            await asyncio.wait([asyncio.wrap_future(self._poll_now())], timeout=_POLL_TIMEOUT)
        return paused

    def key(self, id: str) -> str:
        return self.store.key(check_id("the id", id))

    def close(self, timeout: float = 1) -> None:
        self.results.close()
        self.replies.close()
        self.variables.close()
        self.streams.close()
        self.stream_keeper.close()
        self.store.close(timeout)


def _add_debounce(submission: Submission, debounce: object) -> None:
    if not isinstance(debounce, Debounce):
        raise UsageError(f'debounce= takes a Debounce, such as Debounce("doc-1", "5s"), not {debounce!r:.60}')
    if submission.submission_key not in (None, debounce.key):
        raise UsageError("a debounce has a key of its own, so leave out key=")
    if submission.delay:
        raise UsageError("a debounce decides when the instance starts, so leave out delay=")
    submission.submission_key = debounce.key
    max_wait = None if debounce.max_wait is None else micros(seconds(debounce.max_wait))
    submission.debounce = micros(seconds(debounce.period)), max_wait
