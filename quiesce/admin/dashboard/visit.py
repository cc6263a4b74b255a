"""One request to the dashboard: where it is mounted, its cookies, and who is asking."""

import hashlib
import hmac
import itertools
import re
import secrets
from urllib.parse import quote, urlencode

from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from quiesce.admin.operations import Operations
from quiesce.model.errors import UsageError
from quiesce.model.names import derive
from quiesce.web import bodies, forms
from quiesce.web.auth import READ, Principal
from quiesce.web.problems import Refusal
from quiesce.web.serving import Serving

ROOT = "/admin"
Form = ImmutableMultiDict[str, str]

# Browsers drop a cookie of over 4,096 bytes, and some issuers' tokens are longer.
_COOKIE_PART = 3_500
_COOKIE_PARTS = 4
_SMALL_FORM = 65_536
_NOBODY = Principal("", frozenset())


def base_of(request: Request) -> str:
    """The dashboard's path as the browser sees it, under any mounts and root path."""
    return quote(request.scope.get("root_path", "").rstrip("/")) + ROOT


class Visit:
    """One request to the dashboard.

    The session cookie holds the token itself, so any node can check it, and the session ends when the token does.
    """

    def __init__(self, request: Request, serving: Serving) -> None:
        self.request = request
        self.node = serving.node
        self.auth = serving.auth
        self.base = base_of(request)
        self.principal = _NOBODY
        # Cookies ignore ports, and a path also matches those below it, so the name tells dashboards apart.
        self._prefix = f"quiesce-{derive(self.node.store.identity, self.node.store.scope, self.base)[:8]}"
        self._outgoing: dict[str, tuple[str, int | None]] = {}
        self._nonce = self.cookie("csrf") or secrets.token_urlsafe(24)
        if not self.cookie("csrf"):
            self.set_cookie("csrf", self._nonce)

    @property
    def operations(self) -> Operations:
        return Operations(self.node.gateway, self.node, self.principal.name)

    def url(self, page: str = "", /, **query: object) -> str:
        given = {name: value for name, value in query.items() if value not in (None, "", [])}
        return f"{self.base}/{page}" + (f"?{urlencode(given, doseq=True)}" if given else "")

    def instance_url(self, id: str, /, **query: object) -> str:
        return self._url_of("instance", "id", id, query)

    def workflow_url(self, name: str, /, **query: object) -> str:
        return self._url_of("workflow", "name", name, query)

    def schedule_url(self, name: str) -> str:
        return self._url_of("schedule", "name", name, {})

    def _url_of(self, noun: str, field: str, name: str, query: dict[str, object]) -> str:
        # A browser resolves these two as path segments, however they are escaped.
        if name in (".", ".."):
            return self.url(noun, **{field: name}, **query)
        return self.url(f"{noun}s/{quote(name, safe='')}", **query)

    @property
    def here(self) -> str:
        """This page and its query, relative to the dashboard."""
        scope = self.request.scope
        page = quote(scope["path"].removeprefix(scope.get("root_path", "")).lstrip("/").partition("/")[2])
        query = scope["query_string"].decode("latin-1")
        return f"{page}?{query}" if query else page

    def redirect(self, page: str) -> Response:
        """Redirect to a page of the dashboard. `page` may come from a form, so it is never allowed to lead outside."""
        path = page.partition("?")[0].lower().replace("%2e", ".")
        segments = re.split(r"[/#]", path)
        if ".." in segments or "." in segments:
            page = ""
        return RedirectResponse(f"{self.base}/{page}", 303)

    def cookie(self, name: str) -> str:
        return self.request.cookies.get(f"{self._prefix}-{name}", "")

    def set_cookie(self, name: str, value: str, max_age: int | None = None) -> None:
        """Set a cookie on the response, or with an empty value remove it."""
        self._outgoing[name] = (value, max_age if value else 0)

    def send_cookies(self, response: Response) -> None:
        secure = self.scheme == "https"
        for name, (value, max_age) in self._outgoing.items():
            name = f"{self._prefix}-{name}"
            response.set_cookie(name, value, max_age, path=self.base, secure=secure, httponly=True, samesite="lax")

    @property
    def scheme(self) -> str:
        forwarded = self.request.headers.get("x-forwarded-proto", "").lower()
        return "https" if forwarded.startswith("https") else str(self.request.scope.get("scheme", "http"))

    @property
    def token(self) -> str:
        return "".join(itertools.takewhile(bool, (self.cookie(f"session{n}") for n in range(_COOKIE_PARTS))))

    def keep_token(self, token: str) -> None:
        if len(token) > _COOKIE_PART * _COOKIE_PARTS:
            raise UsageError(f"the token is too long for cookies: over {_COOKIE_PART * _COOKIE_PARTS:,} characters")
        for n in range(_COOKIE_PARTS):
            part = token[n * _COOKIE_PART : (n + 1) * _COOKIE_PART]
            name = f"session{n}"
            if part or self.cookie(name) or name in self._outgoing:
                self.set_cookie(name, part)

    async def identify(self) -> None:
        """Set `principal` from the session cookie, or else from a bearer header, such as a login proxy adds."""
        if self.token and self.node.settings.admin_auth:
            principal = await self.auth.verify(self.token, for_dashboard=True)
        else:
            principal = await self.auth.authenticate(self.request)
        principal.require(READ)
        self.principal = principal

    @property
    def csrf(self) -> str:
        """The CSRF token: the browser's part, and then a hash of two HttpOnly cookies.

        One of them is the session's token, so an attacker who plants the other still cannot compute it.
        """
        return self._browser_csrf + hashlib.sha256(f"{self._nonce}/{self.token}".encode()).hexdigest()

    @property
    def _browser_csrf(self) -> str:
        """The part of the CSRF token that stays the same from one login to the next."""
        return hashlib.sha256(self._nonce.encode()).hexdigest()[:32]

    async def form(self, *, from_any_session: bool = False, room: int = 0) -> Form:
        """Read the form and check its CSRF token. Handlers read bodies only through this, so none skips the check.

        With `from_any_session`, it is enough that the dashboard gave the form to this browser at some time.
        `room` is how many more bytes than usual it may have.
        """
        if self.principal is _NOBODY:
            body = await bodies.read_body(self.request, _SMALL_FORM, name="of a login form")
        else:
            limit = self.node.settings.max_payload
            # Percent-encoding can triple a payload's size.
            body = await bodies.read_body(self.request, limit, envelope=2 * limit + _SMALL_FORM + room)
        form = Form(forms.parse_form(self.request, body))
        site = self.request.headers.get("sec-fetch-site", "none")
        given = form.get("csrf", "").encode()
        if from_any_session:
            # A tab that the browser has restored is older than the cookies too.
            is_valid = site == "same-origin" or hmac.compare_digest(given[:32], self._browser_csrf.encode())
        else:
            is_valid = hmac.compare_digest(given, self.csrf.encode())
        if not (is_valid and site in ("same-origin", "none")):
            detail = "this form is out of date or came from another site; allow cookies, reload the page and try again"
            raise Refusal(403, "csrf", detail)
        return form

    def notify(self, message: str) -> None:
        """Show `message` once, on the next page."""
        self.set_cookie("notice", quote(message[:250], safe=""), max_age=60)
