"""Changes to what operators ask of the scope. Each is an exclusive write, audited only if it changes something."""

from dataclasses import dataclass
from typing import Any

from quiesce.model.codec.plain import dumps, loads
from quiesce.model.durations import rfc3339
from quiesce.model.statuses import Audit
from quiesce.storage.backends.database import Hint
from quiesce.storage.records import recent_audit
from quiesce.storage.schema.scope import Control, Pause
from quiesce.storage.transaction.batch import Batch

_LATER_REASONS_KEPT = 10
"""Every write reads the scope's row, so the older ones are only in the audit log."""


@dataclass(frozen=True, slots=True)
class PauseRequest:
    by: str
    reason: str | None = None
    hold: bool = False
    persist: bool = False

    def persists(self, control: Control) -> bool:
        return self.persist or bool(control.persist_by_default)


def repeated(batch: Batch, pause: Pause, request: PauseRequest) -> Pause:
    """A pause after it was asked for again. It keeps its time, reason and author, and can only become stricter."""
    later = pause.later
    if request.reason and request.reason not in (pause.reason, *(text for _, _, text in later)):
        later = [*later, (batch.now, request.by, request.reason)][-_LATER_REASONS_KEPT:]
    return pause._replace(holds=pause.holds or request.hold, later=later)


def impose_pause(batch: Batch, request: PauseRequest) -> None:
    """Pause the scope, or add to the pause that is in force."""
    old, pause = batch.control, batch.control.pause
    hold = bool(old.pause_holds or request.hold)
    persist = bool(old.pause_persists or request.persists(old))
    later = repeated(batch, pause, request).later if pause else []
    if pause is None:
        batch.set_control(
            paused_at=batch.positions.arrive(batch.now).listed_at,
            pause_reason=request.reason,
            paused_by=batch.db.charset.escape(request.by),
            pause_holds=hold,
            pause_persists=persist,
            later_reasons=None,
        )
    elif (old.pause_holds, old.pause_persists, pause.later) != (hold, persist, later):
        batch.set_control(pause_holds=hold, pause_persists=persist, later_reasons=dumps([pause.at, later]))
    if pause is None or (old.pause_holds, old.pause_persists) != (hold, persist):
        batch.audit(Audit.PAUSE, request.by, reason=request.reason, hold=hold, persist=persist)
    elif later != pause.later:
        batch.audit(Audit.PAUSE_REASON_ADDED, request.by, reason=request.reason)


def lift_pause(batch: Batch, event: Audit, by: str, reason: str | None = None) -> Control:
    """End the scope's pause, if it has one, and audit that as `event`."""
    if batch.control.paused:
        cleared = dict.fromkeys(("paused_at", "pause_reason", "paused_by", "later_reasons"))
        batch.set_control(**cleared, pause_holds=False, pause_persists=False)
        batch.audit(event, by, reason=reason)
        batch.hints.add(Hint.WORK)
    return batch.control


def set_node_pauses(batch: Batch, pauses: dict[str, Pause]) -> None:
    if pauses != batch.control.node_pauses:
        batch.set_control(paused_nodes=dumps({node: list(it) for node, it in pauses.items()}) if pauses else None)


def set_workflow_paused(batch: Batch, workflow: str, paused: bool, by: str, reason: str | None) -> None:
    names = set(loads(batch.control.paused_workflows))
    if paused != (workflow in names):
        batch.set_control(paused_workflows=dumps(sorted(names ^ {workflow})))
        batch.audit(Audit.WORKFLOW_PAUSE if paused else Audit.WORKFLOW_RESUME, by, workflow=workflow, reason=reason)
        batch.hints.add(Hint.WORK)
    elif paused:
        recent_audit.add_pause_reason(batch, Audit.WORKFLOW_PAUSE, workflow, by, reason)


def set_log_level(batch: Batch, logger: str, level: str, duration: int, by: str) -> int:
    """Set a logger's level on every node for `duration` microseconds, and return when that ends."""
    until = batch.now + duration
    stored = loads(batch.control.log_levels)
    levels = {name: entry for name, entry in stored.items() if entry[1] > batch.now}  # An entry is [level, until].
    batch.set_control(log_levels=dumps(levels | {logger: [level, until]}))
    batch.audit(Audit.LOG_LEVEL, by, logger=logger, level=level, until=rfc3339(until))
    return until


def audit(batch: Batch, event: Audit, by: str, payload: dict[str, Any]) -> None:
    batch.audit(event, by, **payload)
