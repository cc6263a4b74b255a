"""What a write looks up among the latest entries of the audit log."""

from typing import Any

from sqlalchemy import func, select

from quiesce.model.codec.plain import dumps, loads
from quiesce.model.statuses import Audit
from quiesce.storage.backends.statements import Statement, among, param
from quiesce.storage.schema.tables import audit
from quiesce.storage.transaction.batch import LAST_AUDIT, Batch

_SEARCHED = 5_000
_a = audit.c
_NAMING = Statement(
    select(_a.event, _a.payload)
    .where(_a.scope == param("scope"), _a.number > param("after"), among(_a.event, "events"))
    .where(func.replace(_a.payload, param("quoted"), "") != _a.payload)
    .order_by(_a.number.desc())
)


def about(batch: Batch, field: str, name: str, *events: Audit) -> list[tuple[str, dict[str, Any]]]:
    """The event and payload of the entries that have `name` in `field`, or among their `ids`, newest first."""
    after = (batch.value(LAST_AUDIT) or 0) - _SEARCHED
    rows = batch.rows(_NAMING, after=after, events=[event.value for event in events], quoted=dumps(name))
    entries = [(event, loads(payload)) for event, payload in rows]
    return [(event, payload) for event, payload in entries if name in (payload.get(field), *payload.get("ids", ()))]


def add_pause_reason(batch: Batch, pause: Audit, field: str, name: str, by: str, reason: str | None) -> None:
    """Audit the reason of a repeated pause, unless the pause in force has it. `pause` is the event that began that."""
    if not reason:
        return
    for event, payload in about(batch, field, name, pause, Audit.PAUSE_REASON_ADDED):
        if payload["reason"] == reason:
            return
        if event == pause:
            break
    batch.audit(Audit.PAUSE_REASON_ADDED, by, **{field: name}, reason=reason)
