"""Debounced instances: a delay that each submission moves, and that ends no sooner than the key's earlier instance."""

from sqlalchemy import update

from quiesce.model.durations import Micros
from quiesce.model.statuses import Event, Hold
from quiesce.storage.admission import key_lines, submissions
from quiesce.storage.admission.key_lines import Line, Place
from quiesce.storage.admission.limit_keys import NO_KEYS
from quiesce.storage.admission.submissions import Submission
from quiesce.storage.backends.database import Hint
from quiesce.storage.backends.statements import Statement, param
from quiesce.storage.records import labels, steps
from quiesce.storage.schema.instance import Instance
from quiesce.storage.schema.tables import keys
from quiesce.storage.transaction.batch import Batch

_SET_DUE_AT = Statement(update(keys).where(keys.c.instance == param("key")).values(due_at=param("due_at")))


def begin(batch: Batch, line: Line, submission: Submission) -> Instance:
    """Create a debounced instance at the end of a locked line."""
    instance = submissions.create(batch, submission)
    # Its input may still change, so a node computes its flow keys once it is due. Until then it holds up nobody.
    NO_KEYS.give_to(instance)
    instance.held_by = Hold.DELAY
    due_at = _due_at(batch, submission, since=batch.now)
    key_lines.join(batch, line, instance, due_at=due_at)
    if line.unfinished:
        _wait_for(batch, line, line.unfinished[0])
    else:
        _set_timer(batch, instance, due_at)
    return instance


def extend(batch: Batch, line: Line, instance: Instance, submission: Submission) -> None:
    """Give the line's last instance, which has not started, a later submission's input and time."""
    place = line.unfinished[-1]
    # First, since it may refuse the submission, and a refusal rolls nothing back.
    derived = {name: label for name, label in (submission.labels or {}).items() if label.is_derived}
    labels.replace_derived(batch, instance, derived)
    due_at = _due_at(batch, submission, since=place.debounced_since or batch.now)
    batch.run(_SET_DUE_AT, key=instance.key, due_at=due_at)
    # One that is first may still be waiting: the end of the one before it found it locked, and left it.
    if len(line.unfinished) == 1 or not place.is_waiting:
        _set_timer(batch, instance, due_at)
    instance.version, instance.carried = submission.version, submission.carried
    instance.position = instance.turn = batch.positions.next()
    batch.change(instance, input=submission.input)
    batch.log(instance, Event.DEBOUNCED, source=submission.source)
    # A key that is never quiet would make the log grow without end.
    steps.trim_log(batch, instance)


def end(batch: Batch, instance: Instance) -> bool:
    """End a keyed instance's delay or debounce, and return whether that changed anything.

    A later submission makes a new instance. This one stays held if the key has an earlier one that is unfinished.
    """
    line = key_lines.read(batch, key_lines.name_of(batch.scope, instance.workflow, instance.submission_key))
    is_behind = instance.wake_at is None and any(place.instance != instance.key for place in line.unfinished[:1])
    if is_behind and not any(place.instance == instance.key and place.is_debouncing for place in line.unfinished):
        return False
    batch.run(_SET_DUE_AT, key=instance.key, due_at=None)
    if not is_behind:
        instance.held_by = instance.wake_at = None
    return True


def start_next(batch: Batch, name: str, ended: str, not_before: Micros) -> bool:
    """Give the instance that is now first in a line its timer. Returns False if another transaction has it locked."""
    while True:
        line = key_lines.read(batch, name)
        rest = [place for place in line.unfinished if place.instance != ended]
        if not rest or not rest[0].is_waiting:
            break
        first = batch.instances.get(rest[0].instance)
        if first is not None:
            _set_timer(batch, first, max(rest[0].due_at or 0, not_before))
            break
        # It is read again under the lock, since a submission may have moved its time.
        if not key_lines.lock_instances(batch, [rest[0].instance], wait=False):
            return False
    if len(rest) > 1:
        _wait_for(batch, line, rest[0])
    return True


def _wait_for(batch: Batch, line: Line, first: Place) -> None:
    key_lines.add_follow_up(batch, line.name, first.instance, first.created_at)


def _due_at(batch: Batch, submission: Submission, since: Micros) -> Micros:
    assert submission.debounce is not None
    period, max_wait = submission.debounce
    return batch.now + period if max_wait is None else min(batch.now + period, since + max_wait)


def _set_timer(batch: Batch, instance: Instance, wake_at: Micros) -> None:
    instance.wake_at = wake_at
    batch.change(instance)
    batch.hints.add(Hint.TIMER)
