"""What the latest entries of the audit log say about one node, workflow, schedule or instance."""

from sqlalchemy import func, select

from quiesce.model.codec.plain import dumps, loads
from quiesce.model.durations import to_datetime
from quiesce.model.statuses import Audit
from quiesce.model.views import AuditEntry, PauseReason
from quiesce.storage.backends.statements import Statement, among, param
from quiesce.storage.schema.tables import audit
from quiesce.storage.transaction.batch import LAST_AUDIT, Batch
from quiesce.storage.transaction.reader import Reader

SEARCHED = 20_000
"""So many of the latest entries are looked at."""
_FIELDS = {Audit.WORKFLOW_PAUSE: "workflow", Audit.SCHEDULE_PAUSE: "schedule", Audit.INSTANCE_PAUSE: "id"}
_a = audit.c
_NAMING = Statement(
    select(_a.event, _a.at, _a.actor, _a.payload)
    .where(_a.scope == param("scope"), _a.number > param("after"), among(_a.event, "events"))
    .where(func.replace(_a.payload, param("quoted"), "") != _a.payload)
    .order_by(_a.number.desc())
)


def about(source: Batch | Reader, field: str, name: str, *events: Audit) -> list[AuditEntry]:
    """The entries of these events that have `name` in `field`, or among their `ids`, newest first."""
    after = (source.value(LAST_AUDIT) or 0) - SEARCHED
    rows = source.rows(_NAMING, after=after, events=[event.value for event in events], quoted=dumps(name))
    entries = [AuditEntry(event=event, at=to_datetime(at), by=by, payload=loads(text)) for event, at, by, text in rows]
    return [it for it in entries if name in (it.payload.get(field), *it.payload.get("ids", ()))]


def pause_reasons(source: Batch | Reader, pause: Audit, name: str) -> list[PauseReason]:
    """The reasons of the latest pause of a workflow, schedule or instance, oldest first. `pause` is its event."""
    reasons: list[PauseReason] = []
    for entry in about(source, _FIELDS[pause], name, pause, Audit.PAUSE_REASON_ADDED):
        reasons.insert(0, PauseReason(at=entry.at, by=entry.by, reason=entry.payload["reason"]))
        if entry.event == pause:
            break
    return reasons


def add_pause_reason(batch: Batch, pause: Audit, name: str, by: str, reason: str | None) -> None:
    """Audit the reason of a repeated pause, unless the pause in force has it."""
    if reason and all(it.reason != reason for it in pause_reasons(batch, pause, name)):
        batch.audit(Audit.PAUSE_REASON_ADDED, by, **{_FIELDS[pause]: name}, reason=reason)
