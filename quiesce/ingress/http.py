"""HTTP triggers: the routes that turn a request into a submission."""

import asyncio
import contextlib
import inspect
import json
import logging
import re
import uuid
from typing import Any, cast
from urllib.parse import unquote_to_bytes

from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Match, Route
from starlette.types import Scope

from quiesce.model.codec import annotations
from quiesce.model.codec.codec import describe_problems
from quiesce.model.codec.plain import loads, too_deep
from quiesce.model.durations import seconds
from quiesce.model.errors import DatabaseUnavailable, InvalidValue, LimitExceeded, QuiesceError, UsageError
from quiesce.model.failures import ungrouped
from quiesce.model.names import derive
from quiesce.model.statuses import TERMINAL, Status
from quiesce.model.triggers import Http
from quiesce.runtime.declaration.catalog import Catalog
from quiesce.runtime.declaration.definition import Definition
from quiesce.runtime.execution.containment import containing_tasks, must_propagate
from quiesce.runtime.node.node import Node
from quiesce.runtime.sources.ingress_source import Intake
from quiesce.storage.admission.submissions import Submission
from quiesce.storage.records.steps import decode_failure
from quiesce.storage.reports import listing
from quiesce.storage.schema.instance import Outcome
from quiesce.web import bodies, forms
from quiesce.web.problems import Refusal, json_response
from quiesce.web.serving import Current

logger = logging.getLogger("quiesce")

_PREFER_WAIT = re.compile(r'(?:^|[,;\s])wait\s*=\s*"?([\w.:]+)', re.IGNORECASE | re.ASCII)
_LONGEST_WAIT = 3_600
_SHORT_WAIT = 0.25


class HttpSource:
    """Represents the triggers in status. It has nothing to run or pause: each request checks for a pause itself."""

    name = "http.trigger"

    async def run(self, intake: Intake) -> None: ...

    async def pause(self) -> None: ...

    async def resume(self) -> None: ...


def trigger_routes(catalog: Catalog, current: Current) -> list[Route]:
    routes: list[Route] = []
    taken: dict[tuple[str, str], str] = {}
    for definition in catalog.latest.values():
        for trigger in (it for it in definition.triggers if isinstance(it, Http)):
            route = _TriggerRoute(trigger, _Trigger(definition, trigger, current))
            routes.append(route)
            for method in trigger.methods:
                if (method, route.shape) in taken:
                    other = taken[method, route.shape]
                    raise UsageError(f"{method} {trigger.path} is a trigger of both {other} and {definition.name}")
                taken[method, route.shape] = definition.name
    # The first match wins, so /orders/{id} must not come before /orders/new, nor /{rest:path} before either.
    return sorted(routes, key=lambda route: (":path}" in route.path, len(route.param_convertors)))


class _TriggerRoute(Route):
    def __init__(self, trigger: Http, handler: "_Trigger") -> None:
        try:
            super().__init__(trigger.path, handler.handle, methods=[*trigger.methods, "HEAD"])
        except (AssertionError, ValueError) as error:
            raise UsageError(f"the Http path {trigger.path!r} is not valid: {error}") from None

    @property
    def shape(self) -> str:
        """The route's pattern without its parameters' names, so that routes which match the same paths are equal."""
        return re.sub(r"\?P<\w+>", "", self.path_regex.pattern)

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        try:
            match, found = super().matches(scope)
            if match is Match.FULL and "\ufffd" in scope["path"]:
                # The server puts U+FFFD in place of escapes that are not UTF-8. This raises if that is its origin.
                unquote_to_bytes(scope.get("raw_path") or b"").decode()
        except ValueError as error:
            cause = str(error).partition(";")[0]
            raise InvalidValue(f"the path does not fit {self.path}: {cause:.200}") from None
        return match, found


class _Trigger:
    def __init__(self, definition: Definition, trigger: Http, current: Current) -> None:
        self._definition = definition
        self._trigger = trigger
        self._current = current

    async def handle(self, request: Request) -> Response:
        if request.method == "HEAD":
            return Response()  # From a link checker, or a provider that tests a webhook's address.
        serving = self._current()
        node = serving.node
        if self._trigger.permission is not None:
            (await serving.auth.authenticate(request)).require(self._trigger.permission)
        submission = await self._read_submission(node, request)
        if isinstance(submission, Response):
            return submission
        self._refuse_unless_accepting(node)
        try:
            id, status = await node.gateway.submit(submission)
        except DatabaseUnavailable:
            # Anyone may call a trigger, and the cause has the database's address. The status shows it to operators.
            raise DatabaseUnavailable("the database is unavailable; try again shortly") from None
        del submission  # It has the input, which may be large, and the wait may be long.
        wait = _preferred_wait(request)
        if wait is None:
            return json_response({"id": id, "status": status}, 202)
        return await _wait_for_end(node, request, id, status, wait)

    async def _read_submission(self, node: Node, request: Request) -> Submission | Response:
        """Return what the request submits, or the answer that one of the trigger's functions gives instead."""
        body = await bodies.read_body(request, node.settings.max_payload)
        self._refuse_unless_accepting(node)
        read: dict[str, Any] = {}
        # The input comes first, since its function is the one that checks a signature or answers a challenge.
        for option in ("input", "id", "key"):
            if getattr(self._trigger, option) is not None:
                read[option] = await self._call(node, option, bodies.BufferedRequest(request, body))
                if isinstance(read[option], Response):
                    return cast(Response, read[option])
        candidates = [read["input"]] if "input" in read else self._candidate_inputs(request, body)
        id = self._id_from_header(request) if read.get("id") is None else read["id"]
        return self._prepare(node, candidates, id, read.get("key"))

    def _refuse_unless_accepting(self, node: Node) -> None:
        control = node.monitor.control
        # A node that is paused on its own stays ready, so it stores its share of the requests for its peers to run.
        stores_for_peers = node.id in control.node_pauses and not (control.paused or node.signal.is_draining)
        if self._trigger.when_paused == "reject" and not (node.signal.is_accepting_new_work or stores_for_peers):
            state = "draining" if node.signal.is_draining else "paused"
            raise Refusal(503, f"runtime-{state}", f"the runtime is {state}, and stored nothing; try again shortly")

    def _candidate_inputs(self, request: Request, body: bytes) -> list[Any]:
        """Return the inputs that the request may mean, likeliest first. The first that fits the type is used."""
        path = request.path_params
        form = forms.form_in(request, body)
        if form is not None:
            return self._candidates_from_fields(forms.fields_of(form), path)
        if bodies.is_blank(body):
            return self._candidates_from_fields(forms.fields_of(forms.parse_query(request)), path)
        value = bodies.parse_json(request, body)
        if not path:
            return [value]
        if not isinstance(value, dict):
            raise InvalidValue("the body must be a JSON object, so that the path's parameters can be merged in")
        return [value | path] if value else self._candidates_from_fields({}, path)

    def _candidates_from_fields(self, fields: dict[str, Any], path: dict[str, Any]) -> list[Any]:
        whole = self._with_lists(fields) | path
        if not whole:
            return [None, {}]
        candidates: list[Any] = [whole]
        parameter = self._definition.input_parameter
        # One field may be the whole input, but only under a name that the app chose: ?utm_source=x is not it.
        if len(whole) == 1 and (path or (parameter is not None and parameter.name in whole)):
            [single] = whole.values()
            candidates += [single] if isinstance(single, list) else [single, [single]]
        if "" in fields.values():
            # A browser sends the fields that were left empty, which only a text field can hold.
            candidates.append(self._with_lists({name: value for name, value in fields.items() if value != ""}) | path)
        return candidates

    def _with_lists(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Wrap a single value where the input's field is a list, since a form cannot express a list of one."""
        lists = self._definition.input_codec.list_fields
        return {name: [value] if name in lists and isinstance(value, str) else value for name, value in fields.items()}

    async def _call(self, node: Node, option: str, request: Request) -> Any:
        """Call the trigger's `input`, `id` or `key` function, and turn its errors into refusals of the request."""
        function = getattr(self._trigger, option)
        task = asyncio.current_task()
        try:
            with containing_tasks():
                if annotations.is_async(function):
                    value = function(request)
                else:
                    value = await node.store.threads.run(function, request)
                if inspect.isawaitable(value):
                    value = await value
                return value if option == "input" else _as_text(value)
        except (HTTPException, QuiesceError):
            raise
        except RecursionError:
            raise Refusal(422, LimitExceeded.code, str(too_deep())) from None
        except PermissionError as error:
            raise Refusal(403, "forbidden", str(error) or "the request was refused") from None
        except ValidationError as error:
            raise InvalidValue(f"the request does not fit its type: {describe_problems(error)}") from None
        except json.JSONDecodeError as error:
            raise Refusal(400, "malformed-json", error.msg) from None
        except ValueError as error:
            raise Refusal(400, "invalid-request", str(error)) from None
        except BaseException as error:
            is_cancelled = isinstance(error, asyncio.CancelledError) and task is not None and task.cancelling()
            if is_cancelled or must_propagate(error, task):
                raise
            logger.warning("The %s function of %s failed", option, self._trigger.path, exc_info=True)
            cause = type(ungrouped(error)).__name__
            raise Refusal(400, "invalid-request", f"reading the request failed with {cause}") from None

    def _id_from_header(self, request: Request) -> str | None:
        header = request.headers.get("idempotency-key", "").strip()
        return derive(HttpSource.name, self._definition.name, header) if header else None

    def _prepare(self, node: Node, candidates: list[Any], id: str | None, key: str | None) -> Submission:
        definition, gateway = self._definition, node.gateway
        refusals: list[InvalidValue] = []
        for candidate in candidates:
            try:
                given = gateway.encode_input(definition.name, candidate)
                return gateway.prepare(definition, given, id=id, key=key, source=HttpSource.name)
            except InvalidValue as error:
                # Prefer the error for a dict, since it names the field that is wrong.
                if not refusals or isinstance(candidate, dict):
                    refusals.append(error)
        raise refusals[-1]


def _as_text(name: Any) -> Any:
    """Turn a number or a UUID, as from JSON or a typed path, into text. The gateway refuses other types."""
    return str(name) if isinstance(name, int | uuid.UUID) and not isinstance(name, bool) else name


def _preferred_wait(request: Request) -> float | None:
    """Return the seconds in `Prefer: wait=`, or None. RFC 7240 says to ignore a preference that is not understood."""
    found = _PREFER_WAIT.search(",".join(request.headers.getlist("prefer")))
    if found is None:
        return None
    try:
        return min(float(found[1]) if found[1].isdigit() else seconds(found[1]), _LONGEST_WAIT)
    except UsageError:
        return None


async def _wait_for_end(node: Node, request: Request, id: str, status: Status, timeout: float) -> Response:
    """Answer with the instance's outcome, or with 202 if the time runs out, the client leaves or the node drains."""
    outcome = await _outcome_in_time(node, request, id, timeout)
    if outcome is not None:
        return _outcome_response(id, outcome)
    with contextlib.suppress(QuiesceError, TimeoutError):
        async with asyncio.timeout(0.1):
            for outcome in await node.store.read(listing.outcomes, [node.store.key(id)]):
                status = Status(outcome.status)
                if status in TERMINAL:
                    return _outcome_response(id, outcome)
    return json_response({"id": id, "status": status}, 202)


async def _outcome_in_time(node: Node, request: Request, id: str, timeout: float) -> Outcome | None:
    try:
        ended = node.gateway.results.wait(node.store.key(id))
    except QuiesceError:
        return None
    any_of: list[asyncio.Future[Any]] = [ended, node.drained]
    gone = None
    try:
        # Watching for the client to leave takes a task, which a short wait is spared.
        done, _ = await asyncio.wait(any_of, timeout=min(timeout, _SHORT_WAIT), return_when=asyncio.FIRST_COMPLETED)
        if not done and timeout > _SHORT_WAIT:
            gone = asyncio.ensure_future(_disconnection(request))
            await asyncio.wait([*any_of, gone], timeout=timeout - _SHORT_WAIT, return_when=asyncio.FIRST_COMPLETED)
    finally:
        ended.cancel()
        if gone is not None:
            gone.cancel()
    return None if ended.cancelled() or ended.exception() is not None else ended.result()


async def _disconnection(request: Request) -> None:
    if (await request.receive())["type"] != "http.disconnect":
        # Some middleware replays the body on every call, and so never reports a disconnection.
        await asyncio.Event().wait()


def _outcome_response(id: str, outcome: Outcome) -> Response:
    failure = decode_failure(outcome.error)
    error = failure and {"type": failure.type, "message": failure.message}
    return json_response({"id": id, "status": outcome.status, "result": loads(outcome.result), "error": error})
