"""How the last firing of each schedule went."""

from typing import Any, NamedTuple

from sqlalchemy import case, select

from quiesce.model.codec.plain import loads
from quiesce.model.statuses import Event, Status
from quiesce.model.views import ErrorInfo, ScheduleInfo
from quiesce.storage.backends.statements import Row, Statement, among, param
from quiesce.storage.schema.instance import key_of
from quiesce.storage.schema.tables import instances, log
from quiesce.storage.transaction.reader import Reader

_ENTRIES_OF_TWO_FIRINGS = 4
_ENTRIES_OF_A_JOB = 200
"""Schedules take turns on a job's instance, so one's last firing may lie behind those of others."""
_i, _l = instances.c, log.c
_error = case((_i.status == Status.FAULTED.value, _i.error)).label("error")
_STATES = Statement(select(_i.key, _i.status, _i.firing, _error).where(among(_i.key, "keys")), packed=True)
_FIRING_EVENTS = [Event.FIRED.value, Event.FIRING_FINISHED.value, Event.FIRING_FAILED.value]
_FIRINGS = Statement(
    select(_l.number, _l.event, _l.payload)
    .where(_l.instance == param("key"), _l.event.in_(_FIRING_EVENTS))
    .order_by(_l.number.desc())
    .limit(param("count")),
    packed=True,
)
_IDLE_SEARCHED = 2_000
_FAILURES_NAMED = 3
# Ordered as the index is. Otherwise PostgreSQL expects to reach the limit sooner with a table scan.
_idle = (
    select(_i.id, _i.firing, _i.error)
    .where(_i.scope == param("scope"), _i.status == Status.IDLE.value)
    .order_by(_i.workflow)
    .limit(_IDLE_SEARCHED)
    .subquery()
)
_FAILED = Statement(select(_idle).where(_idle.c.error.is_not(None)).limit(_FAILURES_NAMED))


class _Outcome(NamedTuple):
    status: Status | None = None
    error: ErrorInfo | None = None


def added_to(reader: Reader, schedules: list[ScheduleInfo]) -> list[ScheduleInfo]:
    """The schedules with `last_status` and `last_error`."""
    keys = {it.name: key_of(reader.scope, it.last_instance_id) for it in schedules if it.last_instance_id}
    if not keys:
        return schedules
    # The status of a permanent instance is Idle after any firing, so only its log tells how that went.
    depths = {
        keys[it.name]: _ENTRIES_OF_A_JOB if it.job else _ENTRIES_OF_TWO_FIRINGS
        for it in schedules
        if it.delivery == "permanent" and it.name in keys
    }
    queries = [(_FIRINGS, {"key": key, "count": count}) for key, count in depths.items()]
    states, *logs = reader.gather((_STATES, {"keys": list(set(keys.values()))}), *queries)
    entries = dict(zip(depths, logs, strict=True))
    outcomes: dict[tuple[str, str], _Outcome] = {}
    for key, status, firing, error in states:
        if firing is None:
            continue  # Another instance has taken the id of one that was deleted.
        if key in entries and loads(firing)["permanent"]:
            outcomes |= {(key, name): it for name, it in _by_schedule(entries[key], loads(firing), status).items()}
        elif status != Status.IDLE:
            outcomes[key, loads(firing)["schedule"]] = _Outcome(Status(status), _error_of(loads(error), "type"))
    found = [outcomes.get((keys.get(it.name, ""), it.name), _Outcome()) for it in schedules]
    return [
        schedule.model_copy(update={"last_status": status, "last_error": error})
        for schedule, (status, error) in zip(schedules, found, strict=True)
    ]


def failed_permanent(reader: Reader) -> list[tuple[str, str, ErrorInfo]]:
    """The schedule, id and error of a few permanent instances that have failed. No count of faults includes them."""
    rows = reader.rows(_FAILED)
    return [(loads(firing)["schedule"], id, ErrorInfo.model_validate_json(error)) for id, firing, error in rows]


def _by_schedule(entries: list[Row], latest: dict[str, Any], status: str) -> dict[str, _Outcome]:
    """Replay the end of a permanent instance's log. `latest` is the firing that the instance is on, or has ended."""
    outcomes: dict[str, _Outcome] = {}
    schedules = {latest["id"]: latest["schedule"]}
    ended = None
    for _, event, text in sorted(entries):
        payload = loads(text)
        if event == Event.FIRED:
            schedules[payload["id"]] = payload["schedule"]
        elif payload["firingId"] in schedules:
            ended = payload["firingId"]
            outcomes[schedules[ended]] = _Outcome(Status(payload["status"]), _error_of(payload, "errorType"))
    if ended != latest["id"] and status != Status.IDLE:
        outcomes[latest["schedule"]] = outcomes.get(latest["schedule"], _Outcome())._replace(status=Status(status))
    return outcomes


def _error_of(stored: dict[str, Any] | None, type_field: str) -> ErrorInfo | None:
    """Without its traceback, which would make a page of schedules large."""
    if stored is None or type_field not in stored:
        return None
    return ErrorInfo(type=stored[type_field], message=stored["message"])
