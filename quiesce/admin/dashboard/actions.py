"""What the dashboard's forms do. Each action returns the sentence that confirms it."""

from collections.abc import Awaitable, Callable

from starlette.responses import Response

from quiesce.admin import requests
from quiesce.admin.dashboard import schedule_actions
from quiesce.admin.dashboard.instance import instance_actions
from quiesce.admin.dashboard.reasons import check_reason, fields_given
from quiesce.admin.dashboard.runtime import runtime_actions
from quiesce.admin.dashboard.visit import Form, Visit
from quiesce.admin.operations import Operations
from quiesce.model.errors import NotFound
from quiesce.web.auth import INVOKE, MANAGE

_NEED_A_REASON = {"pause", "pause-node", "force"}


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
    "trigger-schedule": schedule_actions.trigger,
    "pause-schedule": schedule_actions.pause,
    "resume-schedule": schedule_actions.resume,
    "backfill-schedule": schedule_actions.backfill,
    "set-schedule": schedule_actions.set_,
    "delete-schedule": schedule_actions.delete,
    "pause-workflow": _pause_action(Operations.set_workflow_paused, True),
    "resume-workflow": _pause_action(Operations.set_workflow_paused, False),
}
