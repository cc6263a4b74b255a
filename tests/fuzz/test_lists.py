"""Filters and cursors through the routes of a running host, against a search of the submitted ids in Python."""

import contextlib

import pytest
from anyio.from_thread import start_blocking_portal
from hypothesis import strategies as st

from quiesce import Context, workflow
from quiesce.admin.requests import InstanceQuery
from tests.support.fuzzing import fuzz, joined
from tests.support.hosts import ADMIN, http, make_host

PIECES = [*"aA%_\\'é \U0010ffff"]
IDS = [first + second for first in PIECES for second in ("", *PIECES[::3])]
NOISE = [*"019.-_=:,%\0é٣", "YQ", "_w", "AA", "9" * 19, "2026-01-05", "0001-01-01T00:00+14", "1h", "true", "Pending"]
FIELDS = [field.alias for field in InstanceQuery.model_fields.values()]
LISTS = ["audit", "workflows", "schedules", "throttles", *(f"instances/a/{it}" for it in ("log", "steps", "variables"))]


@workflow
async def idle(ctx: Context) -> None:
    pass


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def get(request, tmp_path_factory):
    with contextlib.ExitStack() as stack:
        if request.param == "sqlite":
            url = f"sqlite:///{tmp_path_factory.mktemp('lists')}/quiesce.db"
        else:
            url = stack.enter_context(request.getfixturevalue("postgres").database())
        portal = stack.enter_context(start_blocking_portal())
        host = stack.enter_context(portal.wrap_async_context_manager(make_host(url, idle, run="none")))
        client = stack.enter_context(portal.wrap_async_context_manager(http(host)))
        for id in IDS:
            portal.call(lambda id=id: host.submit(idle, id=id, labels={"first": id[0]}))
        yield lambda route, **params: portal.call(lambda: client.get(f"{ADMIN}/{route}", params=params))


@fuzz(st.sampled_from(["id", "label"]), joined(PIECES, 2).filter(bool), st.integers(1, 5))
def test_the_pages_of_a_filter_have_each_match_once(get, field, text, limit):
    params = {field: text if field == "id" else f"first:{text}", "limit": limit}
    page = get("instances", **params).json()
    found = page["items"]
    while page["nextCursor"]:
        page = get("instances", **params, cursor=page["nextCursor"]).json()
        found += page["items"]
    expected = [id for id in reversed(IDS) if (id.startswith(text) if field == "id" else id[0] == text)]
    assert [it["id"] for it in found] == expected


@fuzz(st.sampled_from(FIELDS), st.sampled_from(LISTS), joined(NOISE, 4))
def test_any_filter_or_cursor_gives_a_page_or_an_error_that_names_it(get, field, route, text):
    for name, response in [(field, get("instances", **{field: text})), ("cursor", get(route, cursor=text))]:
        assert response.status_code == 200 or (response.status_code == 400 and name in response.json()["detail"])
