"""The pages of schedules and throttles, of which there may be one for each tenant."""

import contextlib
from datetime import datetime, timedelta
from typing import Any

from starlette.responses import Response

from quiesce.admin import requests
from quiesce.admin.dashboard import formats
from quiesce.admin.dashboard.reading import reading
from quiesce.admin.dashboard.rendering import render
from quiesce.admin.dashboard.visit import Visit
from quiesce.model.codec.plain import loads
from quiesce.model.durations import Micros, to_datetime
from quiesce.model.errors import UsageError
from quiesce.model.names import check_name
from quiesce.model.schedules import between
from quiesce.model.statuses import Audit, Status
from quiesce.model.views import ScheduleInfo
from quiesce.storage.finding import name_search
from quiesce.storage.records import recent_audit
from quiesce.storage.reports import throttle_usage
from quiesce.storage.schedules import details, listing, rows
from quiesce.storage.schema import tables
from quiesce.storage.schema.scope import Control
from quiesce.storage.transaction.reader import Reader

_ROWS = 50
_UPCOMING = 5
_END_OF_TIME = 250_000_000_000_000_000
"""A time in the year 9892, which a datetime can still hold."""
_LONGEST_EDITED_INPUT = 20_000
_OVERDUE_AFTER = timedelta(seconds=10)


def _wanted(visit: Visit) -> name_search.Wanted:
    parameters = visit.request.query_params
    text, after = parameters.get("q", "").strip(), parameters.get("cursor", "")
    return name_search.Wanted(
        text=text and check_name("q", text),
        after=after and check_name("cursor", after),
        limit=_ROWS,
        only_paused=parameters.get("only") == "paused",
    )


def state_of(schedule: ScheduleInfo, control: Control, now: datetime) -> list[tuple[str, str]]:
    """The tone and the words of each of a schedule's badges. It is green only if nothing is amiss."""
    badges = []
    if schedule.last_error or schedule.last_status is Status.FAULTED:
        badges.append(("bad", "Failed"))
    if schedule.paused:
        badges.append(("warn", "Paused"))
    elif not schedule.active:
        badges.append(("warn", "No live node runs it"))
    elif control.paused:
        badges.append(("warn", "Every node is paused"))
    elif schedule.workflow in loads(control.paused_workflows):
        badges.append(("warn", "Its workflow is paused"))
    elif schedule.next_firing_at and schedule.next_firing_at < now - _OVERDUE_AFTER:
        badges.append(("warn", "Overdue"))
    return badges or [("good", "Active")]


async def _shared(visit: Visit) -> dict[str, Any]:
    """What both pages of schedules need."""
    workflows = await visit.operations.workflows(requests.Paging(limit=requests.MAX_LIMIT, cursor=None))
    return {
        "control": await visit.node.store.read(Reader.control),
        "workflows": [workflow.name for workflow in workflows.items],
        "state_of": state_of,
        "catching_up": visit.operations.catching_up,
    }


async def schedules(visit: Visit) -> Response:
    wanted, store = _wanted(visit), visit.node.store
    async with reading(visit):
        found = await store.read(name_search.find, rows.TABLES, wanted)
        items = await store.read(listing.named, found.names)
        shared = await _shared(visit)
    return render(
        visit, "schedules/schedules", items=items, wanted=wanted, found=found, searched=name_search.SEARCHED, **shared
    )


async def schedule(visit: Visit) -> Response:
    name = visit.request.path_params.get("name") or visit.request.query_params.get("name", "")
    store = visit.node.store
    async with reading(visit):
        info = await visit.operations.schedule(name)
        more = await store.read(details.read, info)
        reasons = await store.read(recent_audit.pause_reasons, Audit.SCHEDULE_PAUSE, name) if info.paused else []
        shared = await _shared(visit) | {"pause_reasons": reasons}
    upcoming = _upcoming(info, store.clock.now())
    return render(
        visit, "schedules/schedule", info=info, details=more, upcoming=upcoming, form=_as_form(info, more), **shared
    )


def _upcoming(schedule: ScheduleInfo, now: Micros) -> list[datetime]:
    with contextlib.suppress(UsageError):  # This machine may lack the schedule's time zone.
        return list(map(to_datetime, between(schedule.timing, now, _END_OF_TIME, _UPCOMING)))
    return []


def _as_form(schedule: ScheduleInfo, more: details.Details) -> dict[str, Any] | None:
    """The fields that would set the schedule as it is, or None if a form should not replace it."""
    if not schedule.stored or len(more.input) > _LONGEST_EDITED_INPUT:
        return None
    expression, _, last_word = formats.timing(schedule.timing).rpartition(" ")
    timing = {"every": last_word} if expression == "every" else {"cron": expression, "tz": last_word}
    return {
        **timing,
        **schedule.model_dump(include={"name", "workflow", "delivery", "misfire", "job"}),
        "input": "" if more.input == "null" else more.input,
        "maxOutstanding": more.max_outstanding,
        "keepSteps": more.keep_steps,
    }


async def throttles(visit: Visit) -> Response:
    wanted, store = _wanted(visit)._replace(only_paused=False), visit.node.store
    async with reading(visit):
        found = await store.read(name_search.find, [tables.throttles], wanted)
        items = await store.read(throttle_usage.of, found.names)
    return render(visit, "throttles", items=items, wanted=wanted, found=found, searched=name_search.SEARCHED)
