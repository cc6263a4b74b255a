"""Logging in with a token, and out."""

from starlette.responses import Response

from quiesce.admin.dashboard.rendering import render
from quiesce.admin.dashboard.visit import Visit
from quiesce.model.errors import QuiesceError, UsageError
from quiesce.web.auth import READ


async def show(visit: Visit) -> Response:
    wanted = visit.request.query_params.get("next", "")
    if not visit.node.settings.admin_auth:
        return visit.redirect(wanted)
    problem = None
    try:
        await visit.identify()
    except QuiesceError as error:
        if visit.token:
            problem = f"your session has ended: {error}"
        elif error.code == "auth-not-configured":
            problem = str(error)
    return render(visit, "login", problem=problem, next=wanted)


async def log_in(visit: Visit) -> Response:
    wanted = ""
    try:
        form = await visit.form()
        wanted = form.get("next", "")
        token = _extract_token(form.get("token", ""))
        (await visit.auth.verify(token)).require(READ)
        visit.keep_token(token)
    except QuiesceError as error:
        return render(visit, "login", error.http_status, problem=str(error), next=wanted)
    return visit.redirect(wanted)


def _extract_token(text: str) -> str:
    """Find the token in pasted text: a header, a whole login link, or a token that a terminal has wrapped."""
    words = text.rpartition("#token=")[2].strip().strip("\"'").split()
    if not words:
        raise UsageError("paste a token; `quiesce token` prints one")
    return "".join(words[1:] if words[0].lower() == "bearer" else words)


async def log_out(visit: Visit) -> Response:
    await visit.form(from_any_session=True)  # The tab may be older than the login that it ends.
    visit.keep_token("")
    return visit.redirect("login")
