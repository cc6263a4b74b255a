"""What the bulk actions and the pages of workflows read, on both databases."""

import html
import re

import pytest

from quiesce import Context, workflow
from quiesce.admin.dashboard.finding import bulk_counts
from quiesce.storage.reports import workflow_activity
from quiesce.web.auth import READ
from tests.apps.trips import Trips, start
from tests.support import only_sqlite
from tests.support.dashboard import link, logged_in, text_of
from tests.support.hosts import advance, make_host
from tests.support.sql import engine_for, query


@pytest.fixture
async def host(database_url):
    async with Trips().host(database_url) as host:
        yield host


@pytest.fixture
async def visitor(host):
    async with logged_in(host) as visitor:
        yield visitor


async def confirm(visitor, action, counted):
    hidden = re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', counted.text)
    fields = {name: html.unescape(value) for name, value in hidden}
    return text_of(await visitor.post(f"bulk/{action}/confirm", reason="because", **fields))


async def test_a_confirmation_reaches_only_what_was_counted_and_still_matches(host, visitor):
    for id in ("aged", "reused", "gone"):
        await start(host, id, error="no", labels={"a": "b"})
    await start(host, "tour", "tour", error="no", labels={"a": "b"})
    counted = await visitor.post("bulk/retry", filter="label=a:b&since=1h")
    assert "Retry 5 instances?" in text_of(counted)
    advance("2h", host)
    for id in ("reused", "gone"):
        await host.handle(id).delete()
    await start(host, "reused", error="no", labels={"a": "b"})
    outcome = await confirm(visitor, "retry", counted)
    assert re.search("Retried 3 instances .* tour aged 2 skipped : changed meanwhile.* reused gone", outcome), outcome


@only_sqlite
async def test_the_link_of_a_key_finds_that_key_and_a_part_of_it_is_marked(host, visitor):
    for id, key in (("padded", "order-1042 "), ("bare", "order-1042")):
        await host.submit("unserved", id=id, key=key)
    listed = await visitor.read(link(await visitor.get("instances/padded"), "order-1042 "))
    assert ("padded" in listed, "bare" in listed) == (True, False)
    assert (await visitor.get("instances?q=1042")).text.count('class="tag found"') == 2


async def test_a_count_that_is_cut_short_says_so_and_goes_on(host, visitor, monkeypatch):
    monkeypatch.setattr(bulk_counts, "MOST", 2)
    for id in "abc":
        await start(host, id, waits=True)
    first = await visitor.post("bulk/cancel", filter="workflow=trip", force="true")
    assert re.search(r"Cancel 2 instances\? Workflow trip c b .* More match than the 2", text_of(first))
    cursor = re.search('data-cursor="(.*?)"', first.text)[1]
    rest = await visitor.post("bulk/cancel", filter="workflow=trip", cursor=cursor)
    assert "Cancelled 1 instance a" in await confirm(visitor, "cancel", rest)


@only_sqlite
async def test_a_bad_bulk_request_names_its_cause_and_a_reader_may_make_none(host, visitor):
    await start(host, "failed", error="no")
    for path, fields, status, cause in [
        ("cancel", {}, 400, "give a filter"),
        ("delete", {"filter": "q=+&limit=5"}, 400, "give a filter"),
        ("cancel", {"filter": "colour=red"}, 400, "colour"),
        ("cancel", {"filter": "id=a", "force": "perhaps"}, 400, "force"),
        ("cancel", {"filter": "id=a", "cursor": "x"}, 400, "cursor"),
        ("cancel", {"ticked": ""}, 400, "select"),
        ("delete/confirm", {"ids": "failed", "reason": "x"}, 400, "at"),
        ("delete/confirm", {"ids": "failed", "at": "now", "reason": " "}, 400, "blank"),
        ("delete/confirm", {"ids": "failed", "at": "now", "csrf": ""}, 403, "out of date"),
        ("dance", {}, 404, "dance"),
    ]:
        response = await visitor.post(f"bulk/{path}", **fields)
        assert (response.status_code, cause in text_of(response)) == (status, True), text_of(response)
    async with logged_in(host, READ) as reader:
        for page in ("instances?status=Faulted", "workflows", "workflows/trip"):
            assert not re.search("data-bulk|data-open", (await reader.get(page)).text)
        for path in ("bulk/delete", "bulk/delete/confirm"):
            assert (await reader.post(path, filter="id=f", ids="failed", at="now", reason="x")).status_code == 403
    assert (await host.handle("failed").describe()).status == "Faulted"


async def test_a_workflows_page_has_only_its_own_throughput_and_the_times_of_its_steps(database_url):
    @workflow(name="..")
    async def odd(ctx: Context) -> None:
        for n in range(20):
            await ctx.step(f"part-{n}", lambda: None)

    async with make_host(database_url, odd, *Trips().workflows, lease="1d") as host, logged_in(host) as visitor:
        await start(host, "old")
        advance("20m", host)
        await start(host, "new", error="no")
        await (await host.submit(odd)).result()
        with engine_for(database_url) as engine, engine.begin() as connection:
            seconds = "CAST(substr(name, 6) AS INTEGER) + 1"
            change = f"started_at = recorded_at - 1000000 * ({seconds})"
            connection.exec_driver_sql(f"UPDATE quiesce_steps SET {change} WHERE substr(name, 1, 4) = 'part'")
        trip = await visitor.get("workflows/trip")
        assert "1 ended 1 faulted" in text_of(trip)
        assert "2 ended 1 faulted" in await visitor.read(link(trip, "1h"))
        page = await visitor.read(link(await visitor.get("workflows"), r"<strong>\.\."))
        assert re.search("1 ended 0 faulted .* No instance is Faulted .* part-# 10s 19s 20s 20", page), page
        paused = await visitor.act("pause-workflow", name="trip", reason="audit", back="workflows/trip")
        assert re.search("until it is resumed. Paused by operator .*: audit", paused)
        unknown = await visitor.get("workflows/tripp")
        assert (unknown.status_code, "did you mean trip" in text_of(unknown)) == (404, True)


async def test_a_busy_workflows_figures_are_capped_or_estimated_and_say_so(host, visitor, database_url, monkeypatch):
    monkeypatch.setattr(workflow_activity, "GROUPED", 1)
    for id in ("failed", "failed-too"):
        await start(host, id, error="no")
    await start(host, "done")
    [row] = query(database_url, "SELECT * FROM quiesce_instances WHERE id = 'done'")
    changed = {"key": "key || n", "id": "id || n", "finished_at": "finished_at - n"}
    changed["workflow"] = "CASE n - n / 10 * 10 WHEN 0 THEN 'tour' ELSE workflow END"
    with engine_for(database_url) as engine, engine.begin() as connection:
        connection.exec_driver_sql(f"""
            WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 12000)
            INSERT INTO quiesce_instances SELECT {", ".join(changed.get(name, name) for name in row)}
            FROM quiesce_instances, numbers WHERE id = 'done'
        """)
    page = await visitor.read("workflows/trip")
    assert re.search(r"Finished 10k\+ Faulted 2 .* about 10,[78]\d\d ended .* The newest 1 Faulted", page), page
    assert " 1,200 ended 0 faulted" in await visitor.read("workflows/tour")
