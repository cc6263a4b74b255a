"""Creating instances, and limiting how many submissions and signals a paused scope accepts."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import func, select

from quiesce.model.durations import Micros
from quiesce.model.errors import Conflict, StimulusQueueOverflow
from quiesce.model.labels import Labels
from quiesce.model.statuses import Event, Hold, Status
from quiesce.storage.admission.limit_keys import NO_KEYS, FlowKeys
from quiesce.storage.backends.database import Hint
from quiesce.storage.backends.statements import Statement, param
from quiesce.storage.records import labels
from quiesce.storage.schema.instance import Fence, Instance, key_of
from quiesce.storage.schema.tables import instances, signals
from quiesce.storage.transaction.batch import Batch
from quiesce.storage.transaction.reader import Reader

_i, _s = instances.c, signals.c
_submitted = select(func.count()).where(
    _i.scope == param("scope"),
    _i.created_at >= param("since"),
    _i.started_at.is_(None),
    _i.finished_at.is_(None),
    _i.parent.is_(None),
)
_signalled = select(func.count()).where(
    _s.scope == param("scope"),
    _s.position >= param("since"),
    _s.buffered_at.is_not(None),
    _s.consumed_at.is_(None),
    select(_i.finished_at).where(_i.key == _s.instance).correlate(signals).scalar_subquery().is_(None),
)
STIMULI = Statement(select(_submitted.scalar_subquery() + _signalled.scalar_subquery()))
INPUT = Statement(select(_i.input).where(_i.key == param("key")))
_INPUT_AND_STATUS = Statement(
    select(_i.input, _i.status).where(_i.key == param("key"), _i.workflow == param("workflow"))
)
_dumps_sorted = json.JSONEncoder(sort_keys=True).encode


@dataclass(slots=True)
class Submission:
    """An instance to create. `input` is JSON, and `delay` is in microseconds."""

    id: str
    workflow: str
    version: int
    input: str
    fingerprints: str | None = None
    """Hashes of the input as it was given and as it is stored."""
    may_exist: bool = False
    """Whether the caller chose the id."""
    delay: int = 0
    priority: int = 0
    source: str | None = None
    keys: FlowKeys = NO_KEYS
    trace: str | None = None
    carried: str | None = None
    on_fault: str | None = None
    labels: Labels | None = None
    is_same_input: Callable[[str], bool] | None = None
    """Compares a stored input by value. It runs users' validators, so never call it in a write."""
    is_known_repeat: bool = False
    """Whether `is_same_input` has found that the instance with this id has this input."""
    submission_key: str | None = None
    signal: tuple[str, str] | None = None
    """A signal's name, and its payload as JSON."""
    debounce: tuple[int, int | None] | None = None
    """The period and the longest wait, in microseconds."""


class Given(NamedTuple):
    """The instance that a submission was given."""

    id: str
    status: Status


def submit(batch: Batch, submission: Submission) -> Status:
    """Create the instance unless its id exists, and return its status."""
    if submission.may_exist:
        existing = batch.find(key_of(batch.scope, submission.id))
        if existing is not None:
            return check_repeat(batch, submission, existing)
    count_stimulus(batch)
    create(batch, submission)
    return Status.PENDING


def check_repeat(batch: Batch, submission: Submission, existing: Instance) -> Status:
    """Return the existing instance's status. Raise Conflict if the submission has another workflow or input."""
    if existing.workflow != submission.workflow:
        raise Conflict(f"the id {existing.id!r} belongs to an instance of {existing.workflow!r}", "id-conflict")
    # Children and firings are not submitted, so their inputs have no hashes.
    known = existing.fingerprints or fingerprint(batch.value(INPUT, key=existing.key))
    # Either hash will do: a default such as uuid4 makes equal bodies differ once stored.
    if set(known.split()).isdisjoint((submission.fingerprints or "").split()):
        raise Conflict(f"the instance {existing.id!r} was submitted with another input", "id-conflict")
    return Status(existing.status)


def stored_input(reader: Reader, key: str, submission: Submission) -> tuple[str, Status] | None:
    """The input and status of the instance that has a submission's id, if it is of the same workflow."""
    found = reader.rows(_INPUT_AND_STATUS, key=key, workflow=submission.workflow)
    if not found:
        return None
    input, status = found[0]
    return input, Status(status)


def fingerprint(input: str) -> str:
    """A hash of a JSON input that ignores the order of keys."""
    # Only the codec writes these texts, and it writes a scalar just as the encoder here would.
    ordered = _dumps_sorted(json.loads(input)) if input.startswith(("{", "[")) else input
    return hashlib.sha256(ordered.encode()).hexdigest()[:24]


def create(batch: Batch, submission: Submission, not_before: Micros = 0) -> Instance:
    """Add a Pending instance to the batch. The caller has made sure that its id is free."""
    arrival = batch.positions.arrive(batch.now)
    # A pause counts the instances that were created since it began, also after a step back of the clock.
    created_at = max(arrival.listed_at, batch.control.paused_at or 0, not_before)
    instance = Instance(
        key_of(batch.scope, submission.id),
        submission.id,
        submission.workflow,
        submission.version,
        created_at=created_at,
        updated_at=created_at,
        position=arrival.position,
        priority=submission.priority,
        source=submission.source,
        trace=submission.trace,
        fingerprints=submission.fingerprints,
        turn=arrival.position,
        submission_key=submission.submission_key,
        carried=submission.carried,
        on_fault=submission.on_fault,
    )
    submission.keys.give_to(instance)
    if submission.delay:
        instance.held_by, instance.wake_at = Hold.DELAY, arrival.timed_from + submission.delay
        batch.hints.add(Hint.TIMER)
    batch.add(instance, submission.input)
    if submission.labels:
        labels.put(batch, instance.key, created_at, submission.labels)
    batch.log(instance, Event.SUBMITTED, source=submission.source)
    return instance


def save_input(batch: Batch, fence: Fence, input: str) -> None:
    batch.change(batch.owned(fence), input=input)


def count_stimulus(batch: Batch, *, exactly: bool = True, count: int = 1) -> None:
    """Count a submission or signal against `max_paused_stimuli`, and raise if the paused scope is full.

    Without `exactly` no lock is taken, so concurrent writers may pass the limit.
    """
    control = batch.control
    if not control.paused or control.stimulus_limit is None:
        return
    if batch.stimuli is None:
        if exactly:
            batch.serialise("stimuli")
        batch.stimuli = int(batch.value(STIMULI, since=control.paused_at))
    if batch.stimuli + count > control.stimulus_limit:
        raise StimulusQueueOverflow(
            f"the scope is paused and holds max_paused_stimuli ({control.stimulus_limit}) submissions and signals"
        )
    batch.stimuli += count
