"""What the forms of the schedules' pages do. Each returns the sentences that say what it has brought about."""

from quiesce.admin import requests
from quiesce.admin.dashboard import typed_json
from quiesce.admin.dashboard.formats import counted
from quiesce.admin.dashboard.reasons import fields_given
from quiesce.admin.dashboard.visit import Form
from quiesce.admin.operations import Operations

_OPTIONS = ("workflow", "cron", "tz", "every", "delivery", "misfire", "maxOutstanding", "keepSteps", "job")


def _reason(form: Form) -> requests.Reasoned:
    return requests.Reasoned.of(fields_given(form))


async def trigger(operations: Operations, form: Form) -> str:
    accepted = await operations.trigger_schedule(form.get("name", ""), _reason(form))
    return f"Triggered, as the instance {accepted.id}."


async def pause(operations: Operations, form: Form) -> str:
    schedule = await operations.set_schedule_paused(form.get("name", ""), True, _reason(form))
    return f"Paused {schedule.name}."


async def resume(operations: Operations, form: Form) -> str:
    schedule = await operations.set_schedule_paused(form.get("name", ""), False, _reason(form))
    return f"Resumed {schedule.name}. {operations.catching_up(schedule) or ''}".rstrip()


async def backfill(operations: Operations, form: Form) -> str:
    request = requests.Backfill.of(fields_given(form, "since", "until"))
    backfilled = await operations.backfill(form.get("name", ""), request)
    return f"The backfill fires {counted(backfilled.count, 'occurrence')} that had not fired."


async def delete(operations: Operations, form: Form) -> str:
    return f"Deleted {(await operations.delete_schedule(form.get('name', ''), _reason(form))).name}."


async def set_(operations: Operations, form: Form) -> str:
    input = typed_json.parse("the input", form.get("input", ""))
    # A space that was pasted with a name would make a second schedule, which looks the same and fires too.
    name = form.get("replaces") or form.get("name", "").strip() or None
    stored = await operations.set_schedule(
        requests.SetSchedule.of(fields_given(form, *_OPTIONS) | {"name": name, "input": input})
    )
    if stored.paused or not stored.active:
        return f"Set {stored.name}. {'It stays paused' if stored.paused else 'No live node runs its workflow'}."
    return f"Set {stored.name}. It next fires at {stored.next_firing_at:%Y-%m-%d %H:%M:%S} UTC."
