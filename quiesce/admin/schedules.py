"""The operations on schedules."""

import contextlib
from datetime import datetime

from quiesce.admin import requests
from quiesce.admin.control import RuntimeControl
from quiesce.model.durations import to_datetime, to_micros
from quiesce.model.errors import DatabaseUnavailable, LimitExceeded, UsageError
from quiesce.model.names import check_id
from quiesce.model.schedules import MAX_CATCH_UP, SKIPPED_AFTER, Cron, Every, Schedule, next_of
from quiesce.model.statuses import Status
from quiesce.model.views import Accepted, Backfilled, Page, ScheduleInfo
from quiesce.runtime.declaration.definition import Definition
from quiesce.storage.instances.repairs import Request
from quiesce.storage.schedules import admission, changes, listing, outcomes
from quiesce.storage.schedules.rows import Defined
from quiesce.storage.schema.instance import UNBOUND

_MAX_CRON = 1_000
_OPTIONS = ("input", "delivery", "misfire", "max_outstanding", "keep_steps", "job")


class ScheduleOperations(RuntimeControl):
    async def schedules(self, page: requests.Paging) -> Page[ScheduleInfo]:
        return await self._store.read(listing.page, page.limit, page.cursor)

    async def schedule(self, name: str) -> ScheduleInfo:
        return await self._store.read(listing.one, _checked(name))

    async def set_schedule(self, request: requests.SetSchedule) -> ScheduleInfo:
        return await self.store_schedule(request.name, request.workflow, _schedule_of(request), request.reason)

    async def store_schedule(
        self, name: str, workflow: Definition | str, schedule: object, reason: str | None = None
    ) -> ScheduleInfo:
        _checked(name)
        if not isinstance(schedule, Schedule):
            raise UsageError(f'a schedule is a Cron or an Every, such as Cron("0 9 * * *"), not {schedule!r:.60}')
        if schedule.name not in (None, name):
            raise UsageError(f"the schedule is stored as {name!r}, so leave out name={schedule.name!r}")
        if isinstance(schedule, Cron):
            _check_length(schedule.expression)
        given = self._gateway.encode_input(workflow, schedule.input)
        # An input that could not be submitted is refused now, and not at each firing.
        checked = self._gateway.prepare(workflow, given)
        defined = Defined(name, schedule, checked.workflow, UNBOUND, given, checked.carried)
        self._gateway.check_database()
        stored = await self._store.write(changes.store, defined, self._store.database, Request(self._by, reason))
        return await self._with_outcome(stored)

    async def _with_outcome(self, schedule: ScheduleInfo) -> ScheduleInfo:
        """Add how the last firing went to what a write has returned. The writer is spared that read."""
        if schedule.last_instance_id is not None:
            with contextlib.suppress(DatabaseUnavailable):  # The change is stored, so it is too late to refuse it.
                [schedule] = await self._store.read(outcomes.added_to, [schedule])
        return schedule

    async def delete_schedule(self, name: str, request: requests.Reasoned) -> ScheduleInfo:
        removed = await self._store.write(changes.remove, _checked(name), self._store.database, self._asked(request))
        return await self._with_outcome(removed)

    async def trigger_schedule(self, name: str, request: requests.Reasoned) -> Accepted:
        id = await self._store.write(changes.trigger, _checked(name), self._store.database, self._asked(request))
        return Accepted(id=id, status=Status.PENDING)

    async def set_schedule_paused(self, name: str, paused: bool, request: requests.Reasoned) -> ScheduleInfo:
        asked = self._asked(request)
        changed = await self._store.write(changes.set_paused, _checked(name), paused, self._store.database, asked)
        return await self._with_outcome(changed)

    def catching_up(self, schedule: ScheduleInfo) -> str | None:
        """Say what a schedule that is resumed now does about the occurrences that it has missed, if it has any."""
        missed, now = schedule.next_firing_at, to_datetime(self._store.clock.now())
        if missed is None or missed > now:
            return None
        since = f"since {missed:%Y-%m-%d %H:%M:%S} UTC"
        when = "at once" if schedule.active else "as soon as a node runs it"
        if schedule.misfire == "all":
            return f"It fires {when}, for every occurrence that it has missed {since}, up to {MAX_CATCH_UP:,}."
        if schedule.misfire == "skip" and not (schedule.active and _was_just_due(schedule.timing, missed, now)):
            return f"It skips what it has missed {since}. Only an occurrence of the last minute would still fire."
        return f"It fires {when}, for the latest occurrence that it has missed {since}."

    async def backfill(self, name: str, request: requests.Backfill) -> Backfilled:
        since, until, asked = to_micros(request.since), to_micros(request.until), self._asked(request)
        count = None
        while count is None:
            planned = await self._store.read(changes.plan_backfill, _checked(name), since, until)
            count = await self._store.write(changes.backfill, planned, self._store.database, asked)
        # The nodes fire whatever this leaves, so a caller that stops here loses nothing.
        has_more = count > admission.PAGE
        while has_more:
            has_more = await self._store.write(admission.admit_backfill, name)
        return Backfilled(count=count)

    def _asked(self, request: requests.Reasoned) -> Request:
        """Who asks for a write, and why. Raises DatabaseUnavailable during a known outage."""
        self._gateway.check_database()
        return Request(self._by, request.reason)


def _was_just_due(timing: str, missed: datetime, now: datetime) -> bool:
    try:
        return next_of(timing, max(to_micros(missed), to_micros(now) - SKIPPED_AFTER) - 1) <= to_micros(now)
    except UsageError:  # This machine lacks the schedule's time zone.
        return False


def _checked(name: str) -> str:
    return check_id("a schedule's name", name)


def _check_length(expression: str) -> None:
    if len(expression) > _MAX_CRON:
        raise LimitExceeded(f"the cron expression is longer than the limit of {_MAX_CRON:,} characters")


def _schedule_of(request: requests.SetSchedule) -> Schedule:
    options = {name: getattr(request, name) for name in _OPTIONS if getattr(request, name) is not None}
    if request.cron is not None and request.every is None:
        _check_length(request.cron)  # Before it is parsed, which takes seconds for a whole body.
        return Cron(request.cron, "UTC" if request.tz is None else request.tz, **options)
    if request.every is None or request.cron is not None:
        raise UsageError('give either cron, such as "0 9 * * *", or every, such as "5m"')
    if request.tz is not None:
        raise UsageError("tz goes with cron: every counts from 1970 in UTC")
    return Every(request.every, **options)
