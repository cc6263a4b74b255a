"""Logging in at the OIDC issuer, by the authorization code flow with PKCE."""

import base64
import contextlib
import json
from collections.abc import Collection, Iterator
from typing import Any

from starlette.responses import Response

from quiesce.admin.dashboard.rendering import render
from quiesce.admin.dashboard.visit import Visit
from quiesce.model.errors import NotFound, QuiesceError
from quiesce.model.names import printable
from quiesce.model.settings import Settings
from quiesce.web.auth import PERMISSIONS, READ
from quiesce.web.problems import Refusal

_LOGIN_TIMEOUT = 600
_TIMEOUT = 10
_SCOPE_OF_CLAIM = {"email": "email", "hd": "email", "groups": "groups"}
_CAUSES = {
    "mismatching_state": "it took too long or began in another browser",
    "invalid_scope": "invalid_scope: the issuer refuses a scope that was asked for, which oidc_scopes can change",
}


async def begin(visit: Visit) -> Response:
    client = _client(visit)
    settings = visit.node.settings
    session = visit.request.scope["session"] = {}
    callback = f"{visit.scheme}://{visit.request.url.netloc}{visit.url('login/callback')}"
    try:
        with _errors_as_refusals():
            known = (await client.load_server_metadata()).get("scopes_supported") or ()
            options = {"scope": _scope(settings, known)}
            # Auth0 takes `audience` for the name of an API, and refuses a client's id there.
            if settings.audience != settings.oidc_client_id:
                options["audience"] = settings.audience
            response: Response = await client.authorize_redirect(visit.request, callback, **options)
    except QuiesceError as error:
        return render(visit, "login", error.http_status, problem=str(error), next="")
    # The browser carries the flow's state, since the callback may reach another node.
    session["next"] = visit.request.query_params.get("next", "")[:1_000]
    visit.set_cookie("oidc", base64.urlsafe_b64encode(json.dumps(session).encode()).decode(), _LOGIN_TIMEOUT)
    return response


async def finish(visit: Visit) -> Response:
    client = _client(visit)
    session = visit.request.scope["session"] = _carried_state(visit)
    wanted = str(session.pop("next", ""))
    visit.set_cookie("oidc", "")
    try:
        with _errors_as_refusals():
            granted = await client.authorize_access_token(visit.request)
        await _admit_better(visit, granted)
    except QuiesceError as error:
        return render(visit, "login", error.http_status, problem=str(error), next=wanted)
    return visit.redirect(wanted)


def _scope(settings: Settings, known: Collection[str]) -> str:
    wanted = settings.oidc_scopes
    if wanted is None:
        # Some issuers refuse a scope that they do not know, and others grant only those that are asked for.
        for_grants = [scope for claim, scope in _SCOPE_OF_CLAIM.items() if claim in settings.oidc_grants]
        wanted = tuple(name for name in (*for_grants, *PERMISSIONS) if name in known)
    return " ".join(dict.fromkeys(["openid", *wanted]))


async def _admit_better(visit: Visit, granted: dict[str, Any]) -> None:
    """Keep the token that allows more. Some issuers' access tokens are opaque, or lack the user's groups."""
    most_allowed = 0
    errors = {}
    for kind, field in (("access token", "access_token"), ("ID token", "id_token")):
        token = str(granted.get(field) or "")
        try:
            if not token:
                raise Refusal(401, "missing-token", "the issuer sent none")
            principal = await visit.auth.verify(token, for_dashboard=True)
            principal.require(READ)
            allowed = sum(map(principal.may, PERMISSIONS))
            if allowed > most_allowed:
                visit.keep_token(token)
                most_allowed = allowed
            if not visit.node.settings.oidc_grants:
                return
        except QuiesceError as error:
            errors[kind] = error
    if not most_allowed:
        # A 503 says more than a 403, and a 403 more than the 401 of an opaque token.
        status = max(error.http_status for error in errors.values())
        raise Refusal(status, "oidc-refused", " ".join(f"The {kind}: {error}." for kind, error in errors.items()))


def _carried_state(visit: Visit) -> dict[str, Any]:
    with contextlib.suppress(ValueError, TypeError):
        return dict(json.loads(base64.urlsafe_b64decode(visit.cookie("oidc"))))
    return {}


def _client(visit: Visit) -> Any:
    settings = visit.node.settings
    if settings.oidc_issuer is None or settings.oidc_client_id is None:
        raise NotFound("single sign-on needs the settings oidc_issuer and oidc_client_id")
    # Slow to import, and most hosts never log anybody in this way.
    from authlib.integrations.starlette_client import OAuth

    return OAuth().register(
        "issuer",
        client_id=settings.oidc_client_id,
        client_secret=settings.oidc_client_secret and settings.oidc_client_secret.get_secret_value(),
        server_metadata_url=f"{settings.oidc_issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"code_challenge_method": "S256", "timeout": _TIMEOUT},
    )


@contextlib.contextmanager
def _errors_as_refusals() -> Iterator[None]:
    from authlib.common.errors import AuthlibBaseError
    from httpx2 import HTTPError
    from joserfc.errors import JoseError

    try:
        yield
    except (AuthlibBaseError, JoseError) as error:
        # Only the code: anyone can put a description in a link to the callback.
        code = printable(str(error.error).partition(" ")[0])[:40]
        cause = _CAUSES.get(code, code)
        raise Refusal(401, "oidc-refused", f"the single sign-on did not succeed ({cause}); try again") from None
    except (HTTPError, ValueError, TypeError, LookupError, AttributeError, RuntimeError) as error:
        detail = f"the address in oidc_issuer does not answer as an issuer should ({type(error).__name__})"
        raise Refusal(502, "oidc-unavailable", detail) from None
