"""The page for an address below the dashboard that no route answers."""

import contextlib

from starlette.requests import Request
from starlette.responses import Response

from quiesce.admin.dashboard.rendering import render_error
from quiesce.admin.dashboard.visit import ROOT, Visit
from quiesce.admin.endpoints import PREFIX
from quiesce.model.errors import NotFound, QuiesceError


def is_for_a_page(request: Request) -> bool:
    """False for a client of the API that has mistyped its prefix, and asks for JSON."""
    scope, accepted = request.scope, request.headers.get("accept", "")
    path = scope["path"].removeprefix(scope.get("root_path", ""))
    # The API's own mount does not match a path with a line break.
    is_below = path.startswith(f"{ROOT}/") and not path.startswith(f"{PREFIX}/")
    return is_below and request.method in ("GET", "HEAD") and ("html" in accepted or "json" not in accepted)


async def show(visit: Visit) -> Response:
    with contextlib.suppress(QuiesceError):  # Without a login, the page has no menu.
        await visit.identify()
    return render_error(visit, NotFound(f"the dashboard has no page at {visit.request.scope['path']:.200}"))
