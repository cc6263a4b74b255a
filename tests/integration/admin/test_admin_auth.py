import logging
import re
import stat
import subprocess
import sys
import time

import pytest
from starlette.routing import Mount

from quiesce import Client, QuiesceError
from quiesce.admin.endpoints import ENDPOINTS
from quiesce.web.auth import INVOKE, MANAGE, READ, issue_token
from quiesce.web.tokens import sign
from tests.support import only_postgres, only_sqlite
from tests.support.hosts import ADMIN, SECRET, bearer, http, make_host
from tests.support.operating import Shop, audited, becomes
from tests.support.ports import unused_port

ROUTES = [(it.method, it.path) for it in ENDPOINTS] + [("GET", "/openapi.json")]
PASSWORD = "hunter2hunter2"


def filled(path):
    return re.sub(r"{.*?}", "x", path)


def carrying(token):
    return {"Authorization": f"Bearer {token}"}


def token_with(secret=SECRET, **claims):
    claims = {"sub": "ops", "aud": "quiesce", "exp": time.time() + 3600, "scope": MANAGE} | claims
    return sign({name: value for name, value in claims.items() if value is not None}, secret)


@pytest.fixture
async def client():
    async with make_host("sqlite://") as host, http(host) as made:
        del made.headers["Authorization"]
        made.host = host
        yield made


async def test_without_a_token_no_admin_route_answers(client):
    assert ADMIN in [route.path for route in client.host._app.routes if isinstance(route, Mount)]
    for _, path in [*ROUTES, ("GET", "/unknown"), ("GET", "/")]:
        for method in ("GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS"):
            response = await client.request(method, ADMIN + filled(path))
            assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer"), (method, path)
    for path in ("/health/live", "/health/ready"):
        assert (await client.get(path)).json()["status"] == "Healthy"
    assert await audited(client.host) == []


async def test_each_permission_opens_its_own_routes(client):
    invoking = {
        ("POST", "/instances"),
        *(("POST", f"/instances/{{id}}/{it}/{{name:path}}") for it in ("signals", "asks")),
    }
    expected = {"Other": set(), READ: {it for it in ROUTES if it[0] == "GET"}, INVOKE: invoking, MANAGE: set(ROUTES)}
    for permission, routes in expected.items():
        headers = bearer(permission)
        answers = {it: await client.request(it[0], ADMIN + filled(it[1]), headers=headers) for it in ROUTES}
        assert {route for route, response in answers.items() if response.status_code != 403} == routes


@pytest.mark.parametrize(
    "claims",
    [
        {"scope": f"openid {READ} profile"},
        {"scope": [READ]},
        {"scope": None, "permissions": [7, READ]},
        {"scope": "openid", "roles": READ},
        {"aud": ["other", "quiesce"]},
    ],
    ids=str,
)
async def test_permissions_come_from_scope_permissions_or_roles(client, claims):
    response = await client.get(f"{ADMIN}/summary", headers={"Authorization": f"bearer  {token_with(**claims)} "})
    assert response.status_code == 200


async def test_an_invalid_token_is_a_401_that_does_not_repeat_it(client, caplog):
    caplog.set_level(logging.DEBUG)
    for token, cause in [
        (token_with(exp=time.time() - 60), "expired"),
        (token_with(exp=None), "exp"),
        (token_with(exp="never"), "exp"),
        (token_with(aud=None), "aud"),
        (token_with(aud="quiesce2"), "aud"),
        (token_with(nbf=time.time() + 3600), "nbf"),
        (token_with(secret="another-secret-" * 3), "known key"),
        (token_with().rpartition(".")[0] + ".", "token"),
        (SECRET, "not a JWT"),
        ("e30." * 3000, "not a JWT"),
    ]:
        response = await client.get(f"{ADMIN}/status", headers=carrying(token))
        assert (response.status_code, response.json()["code"]) == (401, "invalid-token")
        assert response.headers["www-authenticate"] == 'Bearer error="invalid_token"'
        assert cause in response.json()["detail"]
        assert token not in response.text + caplog.text
    for header in (b"Basic b3BzOm9wcw==", b"Bearer", b"Bearer \xff\xfe", token_with().encode()):
        assert (await client.get(f"{ADMIN}/status", headers={"Authorization": header})).status_code == 401


async def test_the_subject_is_the_name_in_the_audit_log(client):
    await client.post(f"{ADMIN}/pause", headers=carrying(token_with(sub="zoë\n\0")))
    await client.post(f"{ADMIN}/resume", headers=carrying(token_with(sub=None)))
    assert [entry["by"] for entry in await audited(client.host)] == ["zoë\\n\\x00", "unknown"]


async def test_the_audience_is_a_setting():
    async with make_host("sqlite://", audience="api://billing") as host, http(host) as client:
        assert (await client.get(f"{ADMIN}/status")).status_code == 401
        assert (await client.get(f"{ADMIN}/status", headers=carrying(token_with(aud="api://billing")))).is_success


@only_sqlite
async def test_with_sqlite_a_secret_is_made_once_for_the_owner_alone(database_url, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    file = tmp_path / "quiesce.db.secret"
    async with make_host(database_url, admin_secret=None):
        secret = file.read_text().strip()
    async with make_host(database_url, admin_secret=None) as host, http(host) as client:
        assert (await client.get(f"{ADMIN}/status")).status_code == 401
        token = issue_token(secret, "quiesce", "ops", [READ], 600)
        assert (await client.get(f"{ADMIN}/status", headers=carrying(token))).status_code == 200
    assert (stat.S_IMODE(file.stat().st_mode), len(secret)) == (0o600, 64)
    assert secret not in caplog.text


@only_postgres
async def test_with_postgresql_and_no_secret_admin_routes_name_the_setting(database_url):
    async with make_host(database_url, admin_secret=None) as host, http(host) as client:
        response = await client.get(f"{ADMIN}/status")
    assert (response.status_code, "admin_secret" in response.json()["detail"]) == (401, True)


async def test_turning_tokens_off_is_logged(caplog):
    async with make_host("sqlite://", admin_auth=False) as host, http(host) as client:
        assert (await client.get(f"{ADMIN}/status", headers={"Authorization": ""})).status_code == 200
    assert [it.levelname for it in caplog.records if "admin_auth" in it.getMessage()] == ["WARNING"]


@only_postgres
async def test_the_password_and_the_secret_show_nowhere_through_an_outage(database_url, postgres, caplog):
    caplog.set_level(logging.DEBUG)
    shop = Shop(database_url.replace("postgres@", f"postgres:{PASSWORD}@"))
    async with shop.host(shutdown_timeout=2) as host, http(host) as client:
        shown = [(await client.get(f"{ADMIN}/status")).text, repr(host._node().settings)]
        postgres.stop()
        await becomes(host, 503, "Unhealthy")
        for method, path in [("GET", "status"), ("GET", "summary"), ("POST", "pause"), ("POST", "force")]:
            shown.append((await client.request(method, f"{ADMIN}/{path}")).text)
    text = "\n".join([*shown, caplog.text])
    assert "database-unavailable" in text
    assert not [it for it in (PASSWORD, SECRET, client.headers["Authorization"][7:]) if it in text]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://app:{0}@127.0.0.1:{1}/db",
        "postgresql://127.0.0.1:{1}/db?password={0}",
        "postgresql://app:{0}%zz@127.0.0.1:{1}/db",
        "postgresql://app:x@{0}@127.0.0.1:{1}/db",
        "postgresql://app:{0}/x@127.0.0.1:{1}/db",
        "postgresql://app:{0}@127.0.0.1:{1}/db?nonsense=1",
        "mysql://app:{0}@127.0.0.1:{1}/db",
        "host=127.0.0.1 port={1} password={0}",
    ],
)
async def test_an_unusable_url_is_refused_without_its_password(url):
    with pytest.raises(QuiesceError) as refusal:
        await Client(url.format(PASSWORD, unused_port())).status()
    assert PASSWORD not in str(refusal.value)
    assert refusal.value.__cause__ is None


def test_importing_the_package_loads_no_token_library():
    code = "import sys, quiesce; quiesce.Host; print(sorted({'authlib', 'joserfc', 'httpx2'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
