"""The dashboard's routes, their login check and their security headers."""

import functools
import hashlib
from collections.abc import Awaitable, Callable
from importlib import resources

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from quiesce.admin.dashboard import actions, not_found, schedule_pages, workflow_pages
from quiesce.admin.dashboard.access import login, oidc
from quiesce.admin.dashboard.finding import bulk_actions, list_page
from quiesce.admin.dashboard.instance import instance_page
from quiesce.admin.dashboard.rendering import render, render_error
from quiesce.admin.dashboard.runtime import runtime_pages
from quiesce.admin.dashboard.visit import ROOT, Visit, base_of
from quiesce.model.errors import QuiesceError
from quiesce.web.serving import Current

Handler = Callable[[Visit], Awaitable[Response]]

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_ASSETS = {
    "base.css": "text/css",
    "pages.css": "text/css",
    "finding.css": "text/css",
    "dashboard.js": "text/javascript",
    "instance.css": "text/css",
    "instance.js": "text/javascript",
    "live.js": "text/javascript",
    "instances.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}


def dashboard_routes(current: Current) -> list[BaseRoute]:
    def route(method: str, path: str, handler: Handler) -> Route:
        return Route(
            f"{ROOT}/{path}", functools.partial(_answer, current, handler), methods=[method], include_in_schema=False
        )

    return [
        Route(ROOT, _add_slash),
        Route(ROOT + "/static/{name}", _asset),
        route("GET", "login", login.show),
        route("POST", "login", login.log_in),
        route("GET", "login/oidc", oidc.begin),
        route("GET", "login/callback", oidc.finish),
        route("POST", "logout", login.log_out),
        route("GET", "", _login_required(runtime_pages.overview)),
        route("GET", "nodes/{id}", _login_required(runtime_pages.node)),
        route("GET", "instances", _login_required(list_page.instances)),
        route("GET", "instances/{id}", _login_required(instance_page.show)),
        route("GET", "instance", _login_required(instance_page.show)),
        route("GET", "workflows", _login_required(workflow_pages.workflows)),
        route("GET", "workflows/{name}", _login_required(workflow_pages.workflow)),
        route("GET", "workflow", _login_required(workflow_pages.workflow)),
        route("GET", "schedules", _login_required(schedule_pages.schedules)),
        route("GET", "schedules/{name}", _login_required(schedule_pages.schedule)),
        route("GET", "schedule", _login_required(schedule_pages.schedule)),
        route("GET", "throttles", _login_required(schedule_pages.throttles)),
        route("GET", "audit", _login_required(runtime_pages.audit)),
        route("POST", "actions/{action}", _login_required(actions.perform)),
        route("POST", "bulk/{action}", _login_required(bulk_actions.count)),
        route("POST", "bulk/{action}/confirm", _login_required(bulk_actions.confirm)),
    ]


def unknown_page(current: Current) -> ASGIApp:
    """Return the app for requests that match no route. As a route, it would prevent redirects and 405s."""

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        if not not_found.is_for_a_page(request):
            raise HTTPException(404)
        response = await _answer(current, not_found.show, request)
        await response(scope, receive, send)

    return app


async def _answer(current: Current, handler: Handler, request: Request) -> Response:
    visit = Visit(request, current())
    try:
        response = await handler(visit)
    except QuiesceError as error:
        response = render_error(visit, error)
    response.headers.update(_HEADERS)
    visit.send_cookies(response)
    return response


def _login_required(handler: Handler) -> Handler:
    async def guarded(visit: Visit) -> Response:
        try:
            await visit.identify()
        except QuiesceError as error:
            if error.http_status == 401 and visit.request.method != "POST":
                return RedirectResponse(visit.url("login", next=visit.here), 303)
            return render(visit, "login", error.http_status, problem=str(error), next="")
        return await handler(visit)

    return guarded


async def _add_slash(request: Request) -> Response:
    return RedirectResponse(base_of(request) + "/")


@functools.cache
def _read_asset(name: str) -> tuple[bytes, str]:
    content = (resources.files(__package__) / "static" / name).read_bytes()
    return content, f'"{hashlib.sha256(content).hexdigest()[:16]}"'


async def _asset(request: Request) -> Response:
    name = request.path_params["name"]
    if name not in _ASSETS:
        raise HTTPException(404)
    content, tag = _read_asset(name)
    # Revalidated at each use, since two releases answer at one address during a rolling deploy.
    headers = {**_HEADERS, "Cache-Control": "no-cache", "ETag": tag}
    if request.headers.get("if-none-match") == tag:
        return Response(status_code=304, headers=headers)
    return Response(content, headers=headers, media_type=_ASSETS[name])
