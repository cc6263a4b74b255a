"""What the forms on the page of one instance do. Each action returns the sentence that confirms it."""

from collections.abc import Awaitable, Callable

from quiesce.admin import requests
from quiesce.admin.dashboard import typed_json
from quiesce.admin.dashboard.formats import counted
from quiesce.admin.dashboard.reasons import fields_given
from quiesce.admin.dashboard.visit import Form
from quiesce.admin.operations import Operations
from quiesce.model.errors import InvalidValue
from quiesce.model.statuses import Status


async def _signal(operations: Operations, form: Form) -> str:
    payload = typed_json.parse("the payload", form.get("payload", ""))
    await operations.signal(form.get("id", ""), form.get("name", ""), payload)
    return f"Sent the signal {form['name']}."


async def _cancel(operations: Operations, form: Form) -> str:
    info = await operations.cancel(form.get("id", ""), requests.Cancel.of(fields_given(form, "force")))
    return "Cancelling. Its compensations run first." if info.compensating else f"The instance is {info.status}."


async def _retry(operations: Operations, form: Form) -> str:
    request = requests.Retry.of(fields_given(form, "fromStep"))
    await operations.retry(form.get("id", ""), request)
    return f"Retried from {request.from_step}." if request.from_step else "Retried."


async def _pause(operations: Operations, form: Form) -> str:
    request = requests.PauseInstance.of(fields_given(form, "children"))
    info = await operations.pause_instance(form.get("id", ""), request)
    company = ", with its children" if request.children else ""
    return f"Pausing{company}. Its running step ends first." if info.status is Status.EXECUTING else f"Paused{company}."


async def _resume(operations: Operations, form: Form) -> str:
    await operations.resume_instance(form.get("id", ""), requests.Reasoned.of(fields_given(form)))
    return "Resumed."


async def _start_now(operations: Operations, form: Form) -> str:
    await operations.start_now(form.get("id", ""), requests.Reasoned.of(fields_given(form)))
    return "Its delay has ended."


async def _fork(operations: Operations, form: Form) -> str:
    text = form.get("input", "")
    input = typed_json.parse("the input", text)
    if input is None and text.strip():
        raise InvalidValue("the input of a fork cannot be null here; leave it empty to keep the original's")
    fields = fields_given(form, "fromStep", "version") | {"id": form.get("forkId") or None, "input": input}
    accepted = await operations.fork(form.get("id", ""), requests.Fork.of(fields))
    return f"Forked, as the instance {accepted.id}."


async def _delete(operations: Operations, form: Form) -> str:
    id = form.get("id", "")
    deleted = await operations.delete(id, requests.Reasoned.of(fields_given(form)))
    return f"Deleted {id}" + (f" and {counted(deleted.count - 1, 'descendant')}." if deleted.count > 1 else ".")


ACTIONS: dict[str, Callable[[Operations, Form], Awaitable[str]]] = {
    "signal": _signal,
    "cancel": _cancel,
    "retry": _retry,
    "pause-instance": _pause,
    "resume-instance": _resume,
    "start-now": _start_now,
    "fork": _fork,
    "delete": _delete,
}
