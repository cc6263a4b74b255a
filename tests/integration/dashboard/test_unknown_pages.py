import pytest
from playwright.async_api import expect
from starlette.applications import Starlette
from starlette.routing import Mount

from tests.support.browsers import control
from tests.support.dashboard import visiting
from tests.support.hosts import ADMIN, http, make_host


@pytest.fixture
async def host(sqlite_url):
    async with make_host(sqlite_url) as host:
        yield host


async def test_an_unknown_page_is_a_page_that_leads_back(page):
    response = await page.goto("instances/<b>/steps")
    assert response.status == 404
    await expect(page.locator("#problem")).to_have_text("the dashboard has no page at /admin/instances/<b>/steps")
    await control(page, "link", "Instances").click()
    await page.wait_for_url("instances")


async def test_only_the_dashboards_addresses_get_that_page(host):
    async with visiting(Starlette(routes=[Mount("/ops", host)]), "/ops/admin") as stranger:
        unknown = await stranger.get("nowhere")
    assert (unknown.status_code, unknown.headers["content-type"]) == (404, "text/html; charset=utf-8")
    assert "default-src 'none'" in unknown.headers["content-security-policy"] and "Instances" not in unknown.text
    async with http(host) as client:
        for method, path, accepted in [
            ("GET", f"{ADMIN}/nowhere", "text/html"),
            ("GET", "/nowhere", "text/html"),
            ("GET", "/admin/workflow-runtim/status", "application/json"),
            ("POST", "/admin/nowhere", "*/*"),
        ]:
            response = await client.request(method, path, headers={"Accept": accepted})
            assert (response.status_code, response.headers["content-type"]) == (404, "application/problem+json")
        assert (await client.get("/admin/instances/")).is_redirect
