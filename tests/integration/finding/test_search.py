"""L9 and L10: the filters, `instances`, and the handle's other calls."""

import asyncio
import collections
import contextlib
import itertools
import json
import re
import sqlite3
import typing
from datetime import UTC, datetime, timedelta

import pytest

from quiesce import Client, Context, Every, InstanceEnded, InstanceNotFound, Status, SyncClient, UsageError, workflow
from quiesce.model.filters import Filters, InstanceFilter
from quiesce.storage.backends.postgres.connection import _render
from quiesce.storage.finding import index_walks, search
from quiesce.storage.reports import overview
from quiesce.storage.transaction.reader import Reader
from quiesce.testing import TestHost
from tests.support import only_postgres, only_sqlite
from tests.support.commands import invoke
from tests.support.hosts import admin, advance, http, make_host, reaches
from tests.support.operating import Shop, audited, refusal
from tests.support.sql import query
from tests.support.storage import column, execute, open_store
from tests.support.waiting import eventually


@workflow(on=[Every("300d", name="each", input=1), Every("300d", name="kept", input=1, delivery="permanent")])
async def job(ctx: Context, n: int = 0) -> int:
    if n % 3 == 2:
        raise ValueError("no")
    return n


@workflow
async def waiting(ctx: Context, n: int = 0) -> None:
    await ctx.spawn("child", job.call(n))
    await ctx.wait("go")


async def ids(caller, **filters):
    return [info.id async for info in caller.instances(**filters)]


async def is_idle(host):
    return not [it async for it in host.instances(status=["Pending", "Executing"]) if not it.held_by]


@pytest.mark.parametrize("few", [2, 5_000])
async def test_every_pair_of_filters_finds_what_a_scan_does_whichever_index_is_walked(database_url, monkeypatch, few):
    monkeypatch.setattr(index_walks, "_FEW", few)
    index_walks._count.cache_clear()
    async with make_host(database_url, job, waiting, lease="3650d") as host, make_host(database_url, scope="b") as b:
        await b.submit("job", id="a-0", labels={"odd": "0"})
        await eventually(lambda: len(query(database_url, "SELECT name FROM quiesce_schedules_view")) == 2)
        for n in range(16):
            flow, delay = (job if n % 4 else waiting), ("9d" if n % 5 == 1 else None)
            labels = {"odd": str(n % 2), "third": str(n % 3)}
            await host.submit(flow, n, id=f"{'ab'[n // 8]}-{n}", delay=delay, labels=labels)
            if n in (4, 10):
                await admin(host, "POST", f"schedules/{'each' if n == 4 else 'kept'}/trigger")
                await eventually(lambda: is_idle(host))
                advance("1h", host)
        await eventually(lambda: is_idle(host))
        everything = [it async for it in host.instances()]
        assert everything == sorted(everything, key=lambda it: (it.created_at, it.id), reverse=True)
        early, late = (sorted(it.finished_at for it in everything if it.finished_at)[n] for n in (3, -4))
        filters = [
            ("labels", {"odd": "0"}, lambda it: it.labels.get("odd") == "0"),
            ("labels", {"odd": "1", "third": "2"}, lambda it: it.labels == {"odd": "1", "third": "2"}),
            ("status", {Status.FAULTED, "suspended"}, lambda it: it.status in ("Faulted", "Suspended")),
            ("workflow", job, lambda it: it.workflow == "job"),
            ("parent", "a-4", lambda it: it.parent_id == "a-4"),
            ("id", "a-", lambda it: it.id.startswith("a-")),
            ("schedule", "each", lambda it: it.firing and it.firing.schedule == "each"),
            ("schedule", "kept", lambda it: it.status == "Idle"),
            ("held_by", "delay", lambda it: it.held_by == "delay"),
            ("ended_since", early, lambda it: it.finished_at and it.finished_at >= early),
            ("ended_until", late, lambda it: it.finished_at and it.finished_at <= late),
            ("since", early, lambda it: it.created_at >= early),
            ("q", "2", lambda it: "2" in it.id or "2" in it.labels.values()),
            ("error", "ValueError: no", lambda it: it.error),
            ("ever_interrupted", False, lambda it: True),
        ]
        for name, _, matches in filters:
            assert any(map(matches, everything)), name
        for (a, x, is_a), (b, y, is_b) in itertools.combinations_with_replacement(filters, 2):
            if a != b or x is y:
                expected = [it for it in everything if is_a(it) and is_b(it)]
                expected.sort(key=lambda it: "q" in (a, b) and "2" not in it.labels.values())
                assert await ids(host, **{a: x, b: y}) == [it.id for it in expected], (a, b)
        paged, cursor = [], ""
        while cursor is not None:
            page = await admin(host, "GET", f"instances?label=odd:0&limit=2&cursor={cursor}")
            paged, cursor = paged + [it["id"] for it in page["items"]], page["nextCursor"]
        assert paged == await ids(host, labels={"odd": "0"})
    index_walks._count.cache_clear()


@only_sqlite
async def test_each_search_walks_only_its_index(database_url):
    async with make_host(database_url):
        pass
    expected = {"label_a": "labels_by_value", "ended": "by_end", "group": "by_status", "parent": "by_parent"}
    with contextlib.closing(sqlite3.connect(database_url.removeprefix("sqlite:///"))) as database:
        for index, name in expected.items():
            others = tuple(it for it in index_walks._TESTS if it != index and it not in index_walks._LABELS[2:])
            sql = index_walks.search(index, others).sql("sqlite")
            plan = [row[3] for row in database.execute(f"EXPLAIN QUERY PLAN {sql}", collections.defaultdict(int))]
            reads = [line for line in plan if re.match(r"(SEARCH|SCAN) (?!json_each|anon_|\(subquery)", line)]
            walks = [line for line in reads if "(key=?" not in line and "(instance=?" not in line]
            assert [name in line for line in walks] == [True] * (len(Status) if index == "group" else 1)


@only_postgres
async def test_a_status_without_instances_costs_one_probe_whatever_the_statistics(database_url):
    async with Client(database_url) as client:
        await client.submit("job")
    # Long names make the right index deeper than the one by age, as many more rows would.
    changes = "'key', n, 'created_at', n, 'status', 'Finished', 'workflow', repeat('w', 190) || n % 2"
    copies = f"quiesce_instances i, generate_series(1, 5000) n, json_populate_record(i, json_build_object({changes})) r"
    execute(database_url, f"INSERT INTO quiesce_instances SELECT r.* FROM {copies}")
    params = {"scope": "default", "workflow": "w" * 190 + "1", "since": 0, "before": 2**62, "last_at": 2**62}
    sql = _render(index_walks.search("group", ()).sql("postgresql"), params | {"last_key": "", "count": 51})
    for _ in ("missing", "fresh"):
        plan = "\n".join(column(database_url, f"EXPLAIN {sql}"))
        assert re.findall(r"using (\w+)", plan) == ["quiesce_instances_by_status"] * len(Status)
        execute(database_url, "ANALYZE quiesce_instances")


async def test_an_instance_whose_status_changes_between_any_two_reads_is_found_once(database_url, monkeypatch):
    statuses = ["Pending", "Suspended"]
    turns, rows = itertools.cycle(statuses), Reader.rows

    def change_and_read(reader, statement, /, **params):
        execute(database_url, f"UPDATE quiesce_instances SET status = '{next(turns)}'")
        return rows(reader, statement, **params)

    async with Client(database_url) as client:
        await client.submit("job", id="moving")
    # The statements of one round trip do not share a snapshot.
    monkeypatch.setattr(Reader, "gather", lambda reader, *queries: [reader.rows(it, **its) for it, its in queries])
    monkeypatch.setattr(Reader, "rows", change_and_read)
    with open_store(database_url) as store:
        for first in (statuses, statuses[::-1]):
            for filters in ({"workflow": "job"}, {"status": statuses}, {"status": statuses, "workflow": "job"}):
                turns = itertools.cycle(first)
                found, _ = store.read_now(search.find_keys, InstanceFilter(**filters), 10, None)
                assert found == ["default/moving"], filters
            assert store.read_now(overview.known_workflows) == {"job"}


async def test_instances_pages_by_itself_for_every_kind_of_caller(database_url):
    assert {*typing.get_type_hints(Filters), "workflow", "label"} == set(InstanceFilter.model_fields)
    async with make_host(database_url) as host, Client(database_url) as client:
        for start in range(0, 600, 200):
            await asyncio.gather(*(host.submit("job", n, labels={"a": "b"}) for n in range(start, start + 200)))
        seen = []
        async for info in client.instances("job", labels={"a": "b"}, since=timedelta(hours=1)):
            seen.append(info.input)
            if len(seen) == 1:
                await host.submit("job", -1, labels={"a": "b"})
        assert seen == list(reversed(range(600)))

        def in_thread():
            with SyncClient(database_url) as sync:
                return [info.input for info in sync.instances(status="pending", until=datetime.now(UTC))]

        assert await asyncio.to_thread(in_thread) == [-1, *seen]


async def test_a_bad_filter_names_its_cause():
    async with make_host("sqlite://") as host:
        for filters, cause in [
            ({"statuss": "Faulted"}, "statuss: unknown field; did you mean status"),
            ({"labels": {"customer": 42}}, "'customer' must be text"),
            ({"held_by": "nothing"}, "'nothing' is not one of delay"),
            ({"ended_since": "soon"}, "'soon' is not a time"),
        ]:
            with pytest.raises(UsageError, match=cause):
                host.instances(**filters)
        assert "write a label as name:value" in (await refusal(host, "GET", "instances?label=customer"))["detail"]
        assert "limit is 20" in (await refusal(host, "GET", "instances?" + "label=a:b&" * 21))["detail"]
        assert "give a filter" in (await refusal(host, "POST", "instances/cancel", {"label": []}))["detail"]


async def test_held_by_code_and_labels_select_bulk_repairs(database_url):
    @workflow(name="changing")
    async def before(ctx: Context, n: int) -> None:
        await ctx.wait("go")

    @workflow(name="changing")
    async def after(ctx: Context, n: int) -> None:
        await ctx.sleep("go", 1)

    async with make_host(database_url, before) as host:
        for n in range(3):
            await reaches(await host.submit(before, n, id=f"c-{n}", labels={"n": str(n)}), "Suspended")
    async with make_host(database_url, after) as host:
        await host.submit("unserved", id="queued")
        for n in range(2):
            await host.handle(f"c-{n}").signal("go")

        async def are_held():
            return await ids(host, held_by="code") == ["c-1", "c-0"]

        await eventually(are_held)
        cancelled = await admin(host, "POST", "instances/cancel", {"heldBy": "code", "label": "n:1", "force": True})
        assert cancelled["ids"] == ["c-1"]
        line = "instances retry --label n:1 --ended-since 1h --ended-until 2999-01-01 --json"
        retried = await asyncio.to_thread(invoke, line, QUIESCE_DATABASE_URL=database_url)
        assert json.loads(retried.stdout)["ids"] == ["c-1"]


async def test_a_handle_pauses_resumes_and_lists_steps(database_url):
    shop = Shop(database_url)
    async with shop.host() as host:
        handle = await shop.running(host, "a")
        assert (await handle.pause()).status == "Executing"
        shop.gate.set()
        await reaches(handle, "Paused")
        assert [(it.name, it.status) for it in await handle.steps()] == [("first", "Succeeded")]
        await handle.resume()
        await handle.result()
        assert [it.name for it in await handle.steps()] == shop.steps_of("a") == ["first", "second"]
        entries = [(it["event"], it["by"]) for it in await audited(host)]
        assert entries == [("InstancePauseRequested", "program"), ("InstanceResumeRequested", "program")]
        for call in ("pause", "resume"):
            with pytest.raises(InstanceEnded):
                await getattr(handle, call)()
        for call in ("pause", "resume", "steps", "start_now"):
            with pytest.raises(InstanceNotFound):
                await getattr(host.handle("nobody"), call)()


async def test_start_now_ends_a_delay_and_nothing_else(database_url):
    @workflow
    async def sleepy(ctx: Context) -> None:
        await ctx.sleep("nap", "1d")

    async with make_host(database_url, job, sleepy) as host, http(host) as web:
        handles = [await host.submit(job, 1, id=id, delay="1d") for id in ("handle", "route", "command", "paused")]
        assert 'data-open="start-now"' in (await web.get("/admin/instances/handle")).text
        assert (await handles[0].start_now()).held_by is None
        await admin(host, "POST", "instances/route/start-now", {"reason": "urgent"})
        await asyncio.to_thread(invoke, "instances start-now command", QUIESCE_DATABASE_URL=database_url)
        await handles[3].pause()
        assert (await handles[3].start_now()).status == "Paused"
        await handles[3].resume()
        assert [await handle.result() for handle in handles] == [1] * 4
        asleep = await host.submit(sleepy)
        await reaches(asleep, "Suspended")
        assert [(await it.start_now()).status for it in (asleep, handles[0])] == ["Suspended", "Finished"]
        entries = [it["payload"] for it in await audited(host, "InstanceStartRequested")]
        assert [(it["id"], it["reason"]) for it in entries[:2]] == [("handle", None), ("route", "urgent")]
        assert len(entries) == 4


async def test_the_test_host_has_the_same_calls():
    async with TestHost([job]) as host:
        began = host.now
        handle = await host.submit(job, 1, delay="1d", labels={"a": "b"})
        await handle.start_now()
        assert await handle.result() == 1
        assert host.now - began < timedelta(seconds=1)
        assert await ids(host, labels={"a": "b"}) == [handle.id]


async def test_a_duration_in_a_filter_counts_back_from_the_test_hosts_clock():
    async with TestHost([job], now=datetime(2020, 1, 1, tzinfo=UTC)) as host:
        for id in ("old", "new"):
            await host.advance("3d")
            await (await host.submit(job, id=id)).result()
        assert await ids(host, ended_since="1h") == await ids(host, since=timedelta(hours=1)) == ["new"]
        assert await ids(host, ended_until="1h") == ["old"]
        assert await ids(host, since="1h", until="now") == ["new"]


async def test_a_slow_loop_is_given_no_instance_that_has_ceased_to_match(database_url):
    async with make_host(database_url), Client(database_url) as client:
        submitted = (client.submit("job", id=f"{n:03}", labels={"customer": "42"}) for n in range(110))
        cancelled, replaced, *rest = await asyncio.gather(*submitted)
        found = []
        async for info in client.instances(status="Pending", labels={"customer": "42"}):
            found.append(info.id)
            if len(found) == 60:
                await cancelled.cancel()
                await replaced.cancel()
                await replaced.delete()
                await client.submit("job", id=replaced.id, labels={"customer": "7"})
        assert sorted(found) == [it.id for it in rest]
        with pytest.raises(UsageError, match="labels or label, not both"):
            client.instances(labels={"customer": "42"}, label="customer:7")
