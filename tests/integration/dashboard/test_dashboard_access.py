import re
import subprocess
import sys

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

from quiesce import HostGroup
from quiesce.admin.dashboard.actions import _ACTIONS
from quiesce.web.auth import INVOKE, MANAGE, READ
from tests.apps.shop import Shop
from tests.support.dashboard import logged_in, text_of, token, visiting
from tests.support.hosts import admin, make_host

PAGES = ["", "instances", "instances/payment", "instances/request", "instance?id=payment", "schedules", "audit"]


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/quiesce.db"


@pytest.fixture
async def host(url):
    shop = Shop()
    async with shop.host(url) as host:
        await shop.fill(host)
        yield host


async def nothing_was_audited(host):
    return (await admin(host, "GET", "audit"))["items"] == []


async def test_without_a_token_only_the_login_page_and_its_assets_answer(host):
    async with visiting(host) as visitor:
        for page in PAGES:
            response = await visitor.get(page)
            assert (response.status_code, response.content) == (303, b"")
            assert response.headers["location"].startswith("/admin/login")
        for action in _ACTIONS:
            assert (await visitor.post(f"actions/{action}", id="request")).status_code == 401
        assets = re.findall(r'(?:src|href)="([^"]+)"', (await visitor.get("login")).text)
        assert "/admin/static/base.css" in assets
        for asset in assets:
            assert asset.startswith("/admin/static/")
            tag = (await visitor.get(asset)).raise_for_status().headers["etag"]
            assert (await visitor.get(asset, headers={"If-None-Match": tag})).status_code == 304
        assert (await visitor.get("static/routes.py")).status_code == 404
    assert await nothing_was_audited(host)


async def test_a_bad_token_is_refused_with_its_cause_and_is_not_shown_again(host):
    async with visiting(host) as visitor:
        for given, status, cause in [
            ("", 400, "paste a token"),
            ("not.a.töken", 401, "the token is"),
            (token(ttl=-60), 401, "expired"),
            (token(INVOKE), 403, READ),
            (token(MANAGE, "x" * 12_000), 400, "too long"),
        ]:
            response = await visitor.post("login", token=given)
            assert response.status_code == status
            assert cause in text_of(response)
            assert not given or given not in response.text
            assert (await visitor.get()).status_code == 303


@pytest.mark.parametrize("pasted", ["Bearer {}", ' "{}"\n', "http://127.0.0.1/admin/login#token={}"])
async def test_a_token_is_taken_as_people_paste_it(url, pasted):
    async with make_host(url) as host, visiting(host) as visitor:
        await visitor.post("login", token=pasted.format(token()))
        assert "operator" in await visitor.read()


async def test_a_session_works_on_every_node_until_logout(url):
    async with make_host(url) as first, make_host(url) as second, visiting(first) as here, visiting(second) as there:
        await here.log_in(MANAGE, "a-long-role" * 500)
        there.client.cookies = here.client.cookies
        assert max(len(cookie.value) for cookie in here.client.cookies.jar) < 4_000
        assert "Paused" in await there.act("pause", csrf=await here.csrf())
        await there.post("logout")
        assert (await there.get()).status_code == 303


async def test_an_expired_session_leads_to_the_login_page_and_then_back(host):
    async with logged_in(host) as visitor:
        [session] = [cookie for cookie in visitor.client.cookies.jar if "session" in cookie.name]
        session.value = token(ttl=-60)
        page = await visitor.get("instances?status=Faulted", follow_redirects=True)
        assert "your session has ended: the token has expired" in text_of(page)
        back = await visitor.post("login", token=token(), next=page.url.params["next"])
        assert back.headers["location"] == "/admin/instances?status=Faulted"
        for stray in ("../..", "%2E%2e/other", "/a/../../b", "\r\nx"):
            location = (await visitor.post("login", token=token(), next=stray)).headers["location"]
            assert location in ("/admin/", "/admin/%0D%0Ax")


async def test_cookies_are_http_only_and_secure_over_https(url):
    async with make_host(url) as host, visiting(host, origin="https://127.0.0.1") as visitor:
        responses = [await visitor.get("login"), await visitor.post("login", token=token())]
    for [cookie] in (response.headers.get_list("set-cookie") for response in responses):
        assert {"HttpOnly", "Secure", "SameSite=lax", "Path=/admin"} <= set(cookie.split("; "))


async def test_a_reader_sees_no_controls_and_cannot_use_them(host):
    async with logged_in(host, READ) as reader:
        for page in PAGES:
            response = (await reader.get(page)).raise_for_status()
            assert not re.search("<dialog|data-open|data-select|actions/", response.text)
        for action in _ACTIONS:
            assert (await reader.post(f"actions/{action}", id="request", name="approval")).status_code == 403
    async with logged_in(host, READ, INVOKE) as sender:
        assert re.findall(r'data-open="(.*?)"', (await sender.get("instances/request")).text) == ["signal"]
        assert (await sender.post("actions/cancel", id="request")).status_code == 403
        assert "Sent the signal" in await sender.act("signal", id="request", name="approval")
    assert await nothing_was_audited(host)


async def test_a_form_needs_this_sessions_csrf_token(host):
    async with logged_in(host) as visitor, logged_in(host) as other:
        for page in ("actions/pause", "login", "logout"):
            for csrf in ("", "é", await other.csrf()):
                assert (await visitor.post(page, csrf=csrf, token=token())).status_code == 403
            assert (await visitor.post(page, headers={"Sec-Fetch-Site": "same-site"})).status_code == 403
        assert (await visitor.get("actions/pause")).status_code == 405
    assert await nothing_was_audited(host)


async def test_pages_forbid_and_hold_no_inline_or_foreign_content(host):
    async with logged_in(host) as visitor:
        for page in [*PAGES, "login", "instances/unknown"]:
            response = await visitor.get(page)
            policy = dict(part.split(" ", 1) for part in response.headers["content-security-policy"].split("; "))
            assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
            assert set(policy.values()) == {"'none'", "'self'"}
            assert response.headers["cache-control"] == "no-store"
            assert not re.search(r'<style|<script>| style=| on\w+="|(src|href|action)="(?!/admin/|#)', response.text)


async def test_hosts_of_a_group_have_their_own_links_and_sessions_under_any_prefix(url):
    group = HostGroup({"/acme": make_host(url, scope="acme"), "/glo béx": make_host(url, scope="globex")})
    app = Starlette(routes=[Mount("/ops", group)])
    acme, globex = "/edge/ops/acme/admin", "/edge/ops/glo%20b%C3%A9x/admin"
    async with group, visiting(app, acme, root_path="/edge") as visitor:
        assert (await visitor.get(acme)).headers["location"] == f"{acme}/"
        await visitor.log_in()
        assert (await visitor.get(f"{globex}/audit")).headers["location"] == f"{globex}/login?next=audit"
        visitor.base = globex
        await visitor.log_in(READ)
        for base, is_reader in ((acme, False), (globex, True)):
            page = await visitor.get(f"{base}/")
            assert ("(reader)" in page.text) == is_reader
            assert all(it.startswith(base) for it in re.findall(r'(?:src|href|action)="([^#].*?)"', page.text))


async def test_with_admin_auth_off_there_is_no_login_but_forms_are_still_checked(url):
    async with make_host(url, admin_auth=False) as host, visiting(host) as visitor:
        assert (await visitor.post("actions/pause", csrf="")).status_code == 403
        assert "by anonymous" in await visitor.act("pause")


def test_start_up_imports_neither_jinja_nor_the_oidc_client():
    code = "import sys, quiesce; quiesce.Host([]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "quiesce.admin.dashboard" in loaded
    assert not {"jinja2", "authlib.integrations.starlette_client"} & set(loaded)
