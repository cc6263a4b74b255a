"""Tells from an instance's log whether it has only waited since one of its cycles suspended."""

from sqlalchemy import select

from quiesce.model.durations import Micros
from quiesce.model.statuses import Event
from quiesce.storage.backends.statements import Statement, param
from quiesce.storage.schema.instance import Instance
from quiesce.storage.schema.tables import log
from quiesce.storage.transaction.reader import Reader

_l = log.c
_CHANGING_NO_RECORD = (Event.SIGNAL_RECEIVED, Event.STEP_FAILED, Event.WOKEN, Event.PAUSED, Event.RESUMED)
_is_first = _l.number == param("first")
_ENTRIES = Statement(
    select(_l.event, _l.execution, _l.at)
    .where(_l.instance == param("key"), _l.number >= param("first"))
    .where(_is_first | _l.event.not_in([event.value for event in _CHANGING_NO_RECORD]))
    .order_by(_l.number)
    .limit(4)
)


def has_only_waited(reader: Reader, claimed: Instance, claimed_at: Micros) -> bool:
    """Whether the cycle that began as `claimed` has suspended, and nothing but a wake-up has led to the next one.

    Whatever else changes an instance or its records is logged, by release 1.0 too. The time of the claim tells this
    cycle from one with the same number, after a failover or under an id that was used again.
    """
    entries = reader.rows(_ENTRIES, key=claimed.key, first=claimed.logged)
    number = claimed.executions
    expected = [(Event.STARTED, number), (Event.SUSPENDED, number), (Event.STARTED, number + 1)]
    return [(event, execution) for event, execution, _ in entries] == expected and entries[0][2] == claimed_at
