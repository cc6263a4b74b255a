"""Fixtures for tests in a browser. A test module defines `host`, and its tests take `page`."""

import contextlib
import shutil

import httpx2
import pytest

from tests.support import templates
from tests.support.browsers import PROGRAMS, launched, new_page, served
from tests.support.dashboard import Visitor
from tests.support.waiting import PATIENCE


# Not the session's: an async fixture makes all tests within its scope share one event loop.
# The group keeps each browser's tests in one process, so that the browser starts once.
@pytest.fixture(scope="package", params=[pytest.param(n, marks=pytest.mark.xdist_group(n)) for n in PROGRAMS])
async def browser(request):
    async with launched(request.param) as browser:
        yield browser


@pytest.fixture
def sqlite_url(_migrated_file, tmp_path):
    """A migrated database, for a test in which the kind of database does not matter."""
    url = f"sqlite:///{shutil.copy(_migrated_file, tmp_path / 'quiesce.db')}"
    templates.give_new_identity(url)
    return url


@pytest.fixture
async def server(host):
    async with served(host) as server:
        yield server


@pytest.fixture
def dashboard_at(browser):
    """`async with dashboard_at(origin, *permissions) as page`: a blank page that is logged in there.

    Addresses are relative to the dashboard: `page.goto("./")` opens the overview. The test fails on an error in a
    script, on a breach of the content security policy, and on a request to anywhere else.
    """

    @contextlib.asynccontextmanager
    async def dashboard_at(origin, *permissions):
        base, complaints = f"{origin}/admin/", []
        # Over plain HTTP, which saves the browser two pages.
        async with httpx2.AsyncClient(base_url=origin, trust_env=False, verify=False, timeout=PATIENCE) as client:
            await Visitor(client, "/admin").log_in(*permissions)
        cookies = [
            {"name": each.name, "value": each.value, "domain": each.domain, "path": each.path, "httpOnly": True}
            for each in client.cookies.jar
        ]
        async with await browser.new_context(base_url=base) as context:
            context.set_default_timeout(PATIENCE * 1000)
            await context.add_cookies(cookies)
            page = await new_page(context)
            page.on("pageerror", lambda error: complaints.append(error))
            page.on("console", lambda said: "Content Security Policy" in said.text and complaints.append(said.text))
            page.on("request", lambda request: request.url.startswith(base) or complaints.append(request.url))
            yield page
        assert not complaints

    return dashboard_at


@pytest.fixture
async def page(dashboard_at, server):
    """Blank, and logged in as a manager at the test's `host`."""
    async with dashboard_at(server.origin) as page:
        yield page
