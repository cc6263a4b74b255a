"""What a keyed instance's end means for its key: its unread signals pass on, and the next in its line may start.

Each of these is first noted in a follow-up row, which the end deletes. A row that is left on an ended instance shows
that a node of release 1.0 stored the end, or that a caller's transaction committed after it. `key_repairs` finds those.
"""

from collections import Counter
from typing import NamedTuple

from sqlalchemy import delete, func, select, update

from quiesce.model.durations import Micros
from quiesce.model.names import new_id
from quiesce.model.statuses import Event, Status
from quiesce.storage.admission import debounces, key_lines, limits, submissions
from quiesce.storage.admission.key_lines import Line
from quiesce.storage.admission.limit_keys import FlowKeys
from quiesce.storage.admission.submissions import Submission
from quiesce.storage.backends.database import Hint
from quiesce.storage.backends.statements import Statement, among, param
from quiesce.storage.records import labels
from quiesce.storage.schema.instance import Instance, id_of
from quiesce.storage.schema.tables import follow_ups, signals
from quiesce.storage.transaction.batch import Batch

_MAX_LOGGED_NAMES = 100
_f, _s = follow_ups.c, signals.c
_of_instance = _f.instance == param("key")
_FOLLOW_UPS = Statement(
    select(_f.id, _f.line, _f.signals, _f.inherited).where(_of_instance, _f.created_at == param("created_at")),
    packed=True,
)
_DELETE = Statement(delete(follow_ups).where(_of_instance, among(_f.id, "ids")))
_DELETE_FOR_SIGNALS = Statement(delete(follow_ups).where(_of_instance, _f.signals > 0))
_unread = (_s.instance == param("key"), _s.consumed_at.is_(None), _s.passes_on.is_not(None))
_ANY_UNREAD = Statement(select(_s.key).where(*_unread).limit(1))
_COUNT_UNREAD = Statement(select(func.count()).where(*_unread))
_MOVE = Statement(
    update(signals).where(*_unread).values(instance=param("heir"), announced_at=param("announced")).returning(_s.name)
)


class _FollowUp(NamedTuple):
    id: str
    line: str
    signals: int
    inherited: bool


def note_sent(batch: Batch, instance: Instance) -> None:
    """Note that the instance has a signal to pass on."""
    name = key_lines.name_of(batch.scope, instance.workflow, instance.submission_key)
    key_lines.add_follow_up(batch, name, instance.key, instance.created_at, signals=1)


def note_read(batch: Batch, instance: Instance) -> None:
    """Note that a wait has consumed such a signal. One row then stands for the rest, which are no longer inherited."""
    batch.run(_DELETE_FOR_SIGNALS, key=instance.key)
    if batch.rows(_ANY_UNREAD, key=instance.key):
        note_sent(batch, instance)


def after_end(batch: Batch, instance: Instance, status: str) -> bool:
    """Follow up on an instance that is about to end with `status`, or has.

    Returns whether it is a successor that has read none of its signals, and so keeps them.
    """
    noted = _read(batch, instance.key, instance.created_at)
    # Those of a fault or a cancel stay, since a retry may still finish the instance.
    for_signals = [it for it in noted if it.signals and status == Status.FINISHED]
    is_left = False
    if for_signals:
        unread = batch.value(_COUNT_UNREAD, key=instance.key)
        # Release 1.0 reads signals and leaves the rows as they are, so the counts are compared too.
        is_left = any(it.inherited for it in for_signals) and unread >= sum(it.signals for it in for_signals)
        if is_left or not unread or _pass_on(batch, instance, for_signals[0].line):
            _delete(batch, instance.key, for_signals)
    # A cancelled cycle runs until its node hears of the cancel.
    is_cut_off = instance.node is not None and status == Status.CANCELLED
    _start_next(batch, instance.key, noted, batch.now + (limits.CANCEL_ARRIVES_WITHIN if is_cut_off else 0))
    return is_left


def after_deletion(batch: Batch, key: str, created_at: Micros) -> None:
    """Follow up on an instance that has been deleted, and its signals with it."""
    noted = _read(batch, key, created_at)
    _delete(batch, key, [it for it in noted if it.signals])
    _start_next(batch, key, noted, batch.now)


def _read(batch: Batch, key: str, created_at: Micros) -> list[_FollowUp]:
    return [_FollowUp(*row) for row in batch.rows(_FOLLOW_UPS, key=key, created_at=created_at)]


def _delete(batch: Batch, key: str, done: list[_FollowUp]) -> None:
    if done:
        batch.run(_DELETE, key=key, ids=[it.id for it in done])


def _start_next(batch: Batch, key: str, noted: list[_FollowUp], not_before: Micros) -> None:
    for_waiters = [it for it in noted if not it.signals]
    if for_waiters and debounces.start_next(batch, for_waiters[0].line, key, not_before):
        _delete(batch, key, for_waiters)


def _pass_on(batch: Batch, instance: Instance, name: str) -> bool:
    """Give the signals to the key's unfinished instance, or to a successor. Returns False if that has to wait."""
    line = key_lines.read(batch, name)
    has_key = [place.instance for place in line.unfinished] == [instance.key]
    if not line.unfinished:
        if not key_lines.try_lock(batch, name):
            return False
        line = key_lines.read(batch, name)
    others = [place for place in line.unfinished if place.instance != instance.key]
    if others:
        # It is not locked, so the signals reach it as those of a caller's transaction do.
        total = _move(batch, instance, others[-1].instance, announced=None)
        key_lines.add_follow_up(batch, name, others[-1].instance, others[-1].created_at, signals=total)
        batch.hints.add(Hint.TIMER)
    else:
        _make_successor(batch, instance, line, has_key)
    return True


def _make_successor(batch: Batch, instance: Instance, line: Line, has_key: bool) -> None:
    submission = Submission(
        new_id(),
        instance.workflow,
        instance.version,
        batch.value(submissions.INPUT, key=instance.key),
        priority=instance.priority,
        source=instance.source,
        keys=FlowKeys.of(instance),
        labels=labels.read(batch, instance),
        submission_key=instance.submission_key,
        carried=instance.carried,
        on_fault=instance.on_fault,
    )
    successor = submissions.create(batch, submission)
    key_lines.join(batch, line, successor, is_successor=has_key)
    total = _move(batch, instance, successor.key, announced=batch.now)
    successor.has_mail = True
    batch.log(successor, Event.SIGNALS_TAKEN_OVER, predecessor=instance.id, total=total)
    key_lines.add_follow_up(batch, line.name, successor.key, successor.created_at, signals=total, inherited=True)


def _move(batch: Batch, instance: Instance, heir: str, announced: Micros | None) -> int:
    """Move the signals, which keep their order, and return how many they are."""
    counts = Counter(name for (name,) in batch.rows(_MOVE, key=instance.key, heir=heir, announced=announced))
    names = dict(sorted(counts.items())[:_MAX_LOGGED_NAMES])
    batch.log(instance, Event.SIGNALS_PASSED_ON, successor=id_of(heir), signals=names, total=counts.total())
    return counts.total()
