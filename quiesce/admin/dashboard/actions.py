"""What the dashboard's forms do. Each action returns the sentence that confirms it."""

import contextlib
from collections.abc import Awaitable, Callable
from typing import Any

from starlette.responses import Response

from quiesce.admin import requests
from quiesce.admin.dashboard.formats import counted
from quiesce.admin.dashboard.pages import filters_of
from quiesce.admin.dashboard.reasons import check_reason
from quiesce.admin.dashboard.visit import Form, Visit
from quiesce.admin.operations import Operations
from quiesce.model.codec import plain
from quiesce.model.errors import Conflict, InvalidValue, LimitExceeded, NotFound, UsageError
from quiesce.model.statuses import TERMINAL
from quiesce.web.auth import INVOKE, MANAGE
from quiesce.web.forms import parse_encoded

_NEED_A_REASON = {"pause", "pause-node", "force", "cancel-matching"}


async def perform(visit: Visit) -> Response:
    name = visit.request.path_params["action"]
    visit.principal.require(INVOKE if name == "signal" else MANAGE)
    form = await visit.form()
    if name not in _ACTIONS:
        raise NotFound(f"there is no action {name!r:.60}")
    check_reason(form, is_required=name in _NEED_A_REASON)
    visit.notify(await _ACTIONS[name](visit.operations, form))
    return visit.redirect(form.get("back", ""))


def _fields(form: Form, *names: str) -> dict[str, Any]:
    return {name: form[name] for name in ("reason", *names) if form.get(name, "").strip()}


def _reason(form: Form) -> requests.Reasoned:
    return requests.Reasoned.of(_fields(form))


async def _pause(operations: Operations, form: Form) -> str:
    await operations.pause(requests.Pause.of(_fields(form, "hold", "persist")))
    return "Paused. No node starts new work."


async def _resume(operations: Operations, form: Form) -> str:
    await operations.resume(requests.Resume.of(_fields(form)))
    return "Resumed."


async def _force(operations: Operations, form: Form) -> str:
    forced = await operations.force(requests.Force.of(_fields(form, "node")))
    outcomes, interrupted, earlier = forced.outcomes, forced.interrupted, len(forced.already_drained)
    already = f"{counted(earlier, 'node')} {'was' if earlier == 1 else 'were'} already drained."
    if earlier == len(outcomes):
        return f"{already} Nothing was interrupted."
    done = f"Drained {counted(len(outcomes) - earlier, 'node')}, and interrupted {counted(interrupted, 'cycle')}."
    return f"{done} {already}" if earlier else done


async def _signal(operations: Operations, form: Form) -> str:
    text = form.get("payload", "")
    try:
        payload = plain.parse(text) if text.strip() else None
    except LimitExceeded:
        raise
    except ValueError as error:
        raise InvalidValue(f"the payload is not valid JSON, in which text needs double quotes: {error}") from None
    await operations.signal(form.get("id", ""), form.get("name", ""), payload)
    return f"Sent the signal {form['name']}."


async def _cancel(operations: Operations, form: Form) -> str:
    info = await operations.cancel(form.get("id", ""), requests.Cancel.of(_fields(form, "force")))
    return "Cancelling. Its compensations run first." if info.compensating else f"The instance is {info.status}."


async def _retry(operations: Operations, form: Form) -> str:
    await operations.retry(form.get("id", ""), requests.Retry.of(_fields(form, "fromStep")))
    return "Queued to run again."


async def _pause_instance(operations: Operations, form: Form) -> str:
    await operations.pause_instance(form.get("id", ""), requests.PauseInstance.of(_fields(form)))
    return "The instance is held from its next step boundary."


async def _resume_instance(operations: Operations, form: Form) -> str:
    await operations.resume_instance(form.get("id", ""), _reason(form))
    return "The instance is released."


async def _start_now(operations: Operations, form: Form) -> str:
    await operations.start_now(form.get("id", ""), _reason(form))
    return "Its delay has ended."


async def _fork(operations: Operations, form: Form) -> str:
    accepted = await operations.fork(form.get("id", ""), requests.Fork.of(_fields(form, "fromStep")))
    return f"Forked, as the instance {accepted.id}."


def _selected(form: Form) -> list[str]:
    ids = form.getlist("id")
    if not 0 < len(ids) <= requests.MAX_LIMIT:
        raise UsageError(f"select between 1 and {requests.MAX_LIMIT:,} instances")
    return list(dict.fromkeys(ids))


async def _cancel_selected(operations: Operations, form: Form) -> str:
    request = requests.Cancel.of(_fields(form, "force"))
    ids = _selected(form)
    changed = 0
    for id in ids:
        with contextlib.suppress(Conflict, NotFound):
            if (await operations.instance(id)).status not in TERMINAL:
                await operations.cancel(id, request)
                changed += 1
    rest = " The rest had ended." if changed < len(ids) else ""
    return f"Cancelled {changed:,} of {len(ids):,} selected.{rest}"


async def _retry_selected(operations: Operations, form: Form) -> str:
    request = requests.Retry.of(_fields(form))
    ids = _selected(form)
    changed = 0
    for id in ids:
        with contextlib.suppress(Conflict, NotFound):
            await operations.retry(id, request)
            changed += 1
    rest = " The rest are not Faulted or Cancelled, or need a step to begin from." if changed < len(ids) else ""
    return f"Retried {changed:,} of {len(ids):,} selected.{rest}"


def _matching(form: Form) -> dict[str, Any]:
    return filters_of(parse_encoded(form.get("filter", "")))


async def _cancel_matching(operations: Operations, form: Form) -> str:
    affected = await operations.cancel_all(requests.BulkCancel.of(_matching(form) | _fields(form, "force")))
    return f"Cancelled {counted(affected.count, 'instance')}."


async def _retry_matching(operations: Operations, form: Form) -> str:
    affected = await operations.retry_all(requests.BulkRetry.of(_matching(form) | _fields(form)))
    return f"Retried {counted(affected.count, 'instance')}."


async def _trigger_schedule(operations: Operations, form: Form) -> str:
    accepted = await operations.trigger_schedule(form.get("name", ""), _reason(form))
    return f"Fired, as the instance {accepted.id}."


Action = Callable[[Operations, Form], Awaitable[str]]


def _pause_action(
    operation: Callable[[Operations, str, bool, requests.Reasoned], Awaitable[object]], paused: bool
) -> Action:
    async def switch(operations: Operations, form: Form) -> str:
        await operation(operations, form.get("name", ""), paused, _reason(form))
        return f"{'Paused' if paused else 'Resumed'} {form['name']}."

    return switch


_ACTIONS: dict[str, Action] = {
    "pause": _pause,
    "resume": _resume,
    "force": _force,
    "signal": _signal,
    "cancel": _cancel,
    "retry": _retry,
    "pause-instance": _pause_instance,
    "resume-instance": _resume_instance,
    "start-now": _start_now,
    "fork": _fork,
    "cancel-selected": _cancel_selected,
    "retry-selected": _retry_selected,
    "cancel-matching": _cancel_matching,
    "retry-matching": _retry_matching,
    "trigger-schedule": _trigger_schedule,
    "pause-schedule": _pause_action(Operations.set_schedule_paused, True),
    "resume-schedule": _pause_action(Operations.set_schedule_paused, False),
    "pause-workflow": _pause_action(Operations.set_workflow_paused, True),
    "resume-workflow": _pause_action(Operations.set_workflow_paused, False),
}
