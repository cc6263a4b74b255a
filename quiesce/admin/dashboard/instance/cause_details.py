"""Adds to a cause what takes a query of its own: who asked for it, and which instances are in the way."""

from dataclasses import replace

from quiesce.admin.dashboard.instance.causes import Cause
from quiesce.model.codec.plain import loads
from quiesce.model.durations import Micros, to_micros
from quiesce.model.statuses import Audit, Event, Hold
from quiesce.model.views import PauseReason
from quiesce.storage.inspection import obstacles, relatives
from quiesce.storage.instances import mismatches
from quiesce.storage.records import recent_audit
from quiesce.storage.schema.instance import Instance
from quiesce.storage.transaction.reader import Reader
from quiesce.storage.transaction.schedule_gates import PERMANENT_PREFIX


def with_details(reader: Reader, row: Instance, causes: list[Cause]) -> list[Cause]:
    return [_detailed(reader, row, cause) for cause in causes]


def _detailed(reader: Reader, row: Instance, cause: Cause) -> Cause:
    match cause.kind:
        case "paused" | "paused-with-children" | "pausing":
            return _with_pause(reader, cause, Audit.INSTANCE_PAUSE, row.id, row.created_at)
        case "job-paused" | "job-pausing" if row.parent:
            return _with_root(reader, row, cause)
        case "cancelled":
            return _with_canceller(reader, row, cause)
        case "workflow-paused":
            return _with_pause(reader, cause, Audit.WORKFLOW_PAUSE, row.workflow)
        case "retry" if cause.wait:
            return replace(cause, text=obstacles.last_error(reader, row, cause.wait.name))
        case "signal" if cause.wait and mismatches.has_set_aside(reader, row.key, cause.wait.name):
            return replace(cause, kind="set-aside", text=obstacles.logged_error(reader, row, Event.SIGNAL_REJECTED))
        case "key":
            return replace(cause, instances=obstacles.first_with_key(reader, row))
        case "queued" | "slots":
            return replace(cause, ahead=obstacles.count_ahead(reader, row))
        case "idle":
            return _with_schedule(reader, row)
        case Hold.CONCURRENCY:
            return replace(cause, instances=obstacles.running_under_limit(reader, row))
        case Hold.RATE:
            return replace(cause, until=obstacles.rate_opens_at(reader, row))
        case Hold.ORDER:
            return replace(cause, instances=obstacles.first_in_order(reader, row))
        case Hold.CODE:
            return replace(cause, text=obstacles.logged_error(reader, row, Event.CODE_MISMATCH))
    return cause


def _with_pause(reader: Reader, cause: Cause, event: Audit, name: str, since: Micros = 0) -> Cause:
    """An entry from before `since` is about an earlier instance with this id."""
    reasons = recent_audit.pause_reasons(reader, event, name)
    return replace(cause, requests=[it for it in reasons if to_micros(it.at) >= since])


def _with_root(reader: Reader, row: Instance, cause: Cause) -> Cause:
    root = obstacles.root_of_pause(reader, row)
    if root is None:
        return cause
    return _with_pause(reader, replace(cause, instances=[root.id]), Audit.INSTANCE_PAUSE, root.id, root.created_at)


def _with_canceller(reader: Reader, row: Instance, cause: Cause) -> Cause:
    entries = recent_audit.about(reader, "id", row.id, Audit.INSTANCE_CANCEL, Audit.INSTANCE_RETRY)
    # After a retry, it may have been cancelled with its parent, which has no entry of its own.
    latest = [it for it in entries[:1] if it.event == Audit.INSTANCE_CANCEL and to_micros(it.at) >= row.created_at]
    if latest:
        return replace(
            cause, requests=[PauseReason(at=it.at, by=it.by, reason=it.payload.get("reason")) for it in latest]
        )
    is_permanent = row.firing is not None and row.id.startswith(PERMANENT_PREFIX)
    if is_permanent and obstacles.find_schedule(reader, loads(row.firing)["schedule"]) is None:
        return Cause("retired")
    winner = relatives.winner_over(reader, row)
    return Cause("lost-race", instances=[winner]) if winner else cause


def _with_schedule(reader: Reader, row: Instance) -> Cause:
    name = loads(row.firing)["schedule"]
    found = obstacles.find_schedule(reader, name)
    if found is None:
        return Cause("unscheduled")
    is_paused, next_at = found
    if is_paused:
        return _with_pause(reader, Cause("schedule-paused"), Audit.SCHEDULE_PAUSE, name)
    return Cause("idle", until=next_at)
