"""What the dashboard's forms do. Each action returns the sentence that confirms it."""

import contextlib
from collections.abc import Awaitable, Callable
from typing import Any

from starlette.responses import Response

from quiesce.admin import requests
from quiesce.admin.dashboard import instance_actions, runtime_actions, schedule_actions
from quiesce.admin.dashboard.formats import counted
from quiesce.admin.dashboard.pages import filters_of
from quiesce.admin.dashboard.reasons import check_reason, fields_given
from quiesce.admin.dashboard.visit import Form, Visit
from quiesce.admin.operations import Operations
from quiesce.model.errors import Conflict, NotFound, UsageError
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


def _reason(form: Form) -> requests.Reasoned:
    return requests.Reasoned.of(fields_given(form))


def _selected(form: Form) -> list[str]:
    ids = form.getlist("id")
    if not 0 < len(ids) <= requests.MAX_LIMIT:
        raise UsageError(f"select between 1 and {requests.MAX_LIMIT:,} instances")
    return list(dict.fromkeys(ids))


async def _cancel_selected(operations: Operations, form: Form) -> str:
    request = requests.Cancel.of(fields_given(form, "force"))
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
    request = requests.Retry.of(fields_given(form))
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
    affected = await operations.cancel_all(requests.BulkCancel.of(_matching(form) | fields_given(form, "force")))
    return f"Cancelled {counted(affected.count, 'instance')}."


async def _retry_matching(operations: Operations, form: Form) -> str:
    affected = await operations.retry_all(requests.BulkRetry.of(_matching(form) | fields_given(form)))
    return f"Retried {counted(affected.count, 'instance')}."


Action = Callable[[Operations, Form], Awaitable[str]]


def _pause_action(
    operation: Callable[[Operations, str, bool, requests.Reasoned], Awaitable[object]], paused: bool
) -> Action:
    async def switch(operations: Operations, form: Form) -> str:
        await operation(operations, form.get("name", ""), paused, _reason(form))
        return f"{'Paused' if paused else 'Resumed'} {form['name']}."

    return switch


_ACTIONS: dict[str, Action] = {
    "pause": runtime_actions.pause,
    "resume": runtime_actions.resume,
    "pause-node": runtime_actions.pause_node,
    "resume-node": runtime_actions.resume_node,
    "force": runtime_actions.force,
    **instance_actions.ACTIONS,
    "cancel-selected": _cancel_selected,
    "retry-selected": _retry_selected,
    "cancel-matching": _cancel_matching,
    "retry-matching": _retry_matching,
    "trigger-schedule": schedule_actions.trigger,
    "pause-schedule": schedule_actions.pause,
    "resume-schedule": schedule_actions.resume,
    "backfill-schedule": schedule_actions.backfill,
    "set-schedule": schedule_actions.set_,
    "delete-schedule": schedule_actions.delete,
    "pause-workflow": _pause_action(Operations.set_workflow_paused, True),
    "resume-workflow": _pause_action(Operations.set_workflow_paused, False),
}
