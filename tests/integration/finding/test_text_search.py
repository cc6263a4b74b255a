"""The filters `q` and `error`, and searches that run out of time."""

import asyncio
import json

import pytest

from quiesce import Client, Context, UsageError, workflow
from quiesce.model.error_groups import group_of
from quiesce.model.filters import InstanceFilter
from quiesce.storage.finding import index_walks, search
from quiesce.storage.transaction.reader import Reader
from tests.support.commands import invoke
from tests.support.hosts import admin, make_host, reaches
from tests.support.storage import execute, open_store


async def ids(caller, **filters):
    return [info.id async for info in caller.instances(**filters)]


async def test_q_finds_ids_keys_and_labels_as_people_type_them(database_url):
    async with Client(database_url) as client, Client(database_url, scope="other") as other:
        await other.submit("job", id="1042", key="Doc/Quarterly-Report", labels={"customer": "ACME"})
        await client.submit("job", id="Order-1042")
        await client.submit("job", id="keyed", key="Doc/Quarterly-Report")
        await client.submit("job", id="labelled", labels={"customer": "Müller & Söhne", "order": "1042", "vip": ""})
        await client.submit("job", id="shouting", labels={"payer": "MÜLLER & SÖHNE", "url": "https://a.example"})
        for id in ("order-10420", "50%_off!", "50xyoff", "a\\b*[c]", "ÉCOLE-Ж", "école-ф"):
            await client.submit("job", id=id)
        for typed, expected in {
            "1042": ["labelled", "order-10420", "Order-1042"],
            "order-1042": ["Order-1042", "order-10420"],
            "\u200b \tORDER-1042\u00a0\r\n": ["Order-1042", "order-10420"],
            "…er-10420": ["order-10420"],
            "doc/quarterly-report": ["keyed"],
            "quarterly": ["keyed"],
            "SÖHN": ["shouting", "labelled"],
            "söhnä": [],
            "sähne": [],
            "a.EXAM": ["shouting"],
            "104": ["order-10420", "labelled", "Order-1042"],
            "payer": [],
            "müller & söhne": ["shouting", "labelled"],
            "Customer: müller & söhne": ["labelled"],
            "https://A.example": ["shouting"],
            "vip:": ["labelled"],
            "acme": [],
            "default": [],
            **{key: ["50%_off!"] for key in ["%", "_", "0%_o", "!", "f!"]},
            **{key: ["a\\b*[c]"] for key in ["\\", "*", "[c]"]},
            "5_": [],
            "'; --": [],
            "École": ["école-ф", "ÉCOLE-Ж"],
            "ж": ["ÉCOLE-Ж"],
            "a" * 401: [],
        }.items():
            assert await ids(client, q=typed) == expected, typed
        for typed, cause in {" ": "blank", "a\nb": "one thing at a time", "\ud800": "q", "a" * 402: "402"}.items():
            with pytest.raises(UsageError, match=cause):
                client.instances(q=typed)
    cancelled = await asyncio.to_thread(invoke, "instances cancel -q 1042 --json", QUIESCE_DATABASE_URL=database_url)
    assert json.loads(cancelled.stdout)["ids"] == ["Order-1042", "labelled", "order-10420"]


async def test_a_search_that_runs_out_of_time_goes_on_where_it_stopped(database_url, monkeypatch):
    monkeypatch.setattr(index_walks, "_FIRST_SLICE", 2)
    monkeypatch.setattr(index_walks, "_KEPT_AT_ONCE", 1)
    async with Client(database_url) as client:
        for n in range(30):
            labels = {"a": str(n % 7), "b": str(n % 5)}
            await client.submit(f"job-{n % 2}", id=str(n), labels=labels, delay="1d" if n % 9 == 3 else None)
    execute(database_url, "UPDATE quiesce_instances SET created_at = 1000 + CAST(id AS INTEGER) / 3")
    execute(database_url, "UPDATE quiesce_labels SET created_at = 1000 + CAST(substr(instance, 9) AS INTEGER) / 3")
    with open_store(database_url) as store:
        for filters, count in [
            ({"q": "3"}, 9),
            ({"q": "2", "workflow": "job-1"}, 8),
            ({"q": "3", "held_by": "delay"}, 1),
            ({"held_by": "delay"}, 3),
            ({"label": "a:3", "ever_interrupted": False}, 4),
            ({"schedule": "none"}, 0),
        ]:
            wanted = InstanceFilter(**filters)
            expected, _ = store.read_now(search.find_keys, wanted, 100, None)
            assert len(expected) == count, filters
            for limit in (1, 4):
                pages = [store.read_now(search.find, wanted, limit, None, 0)]
                while pages[-1].next_cursor:
                    pages.append(store.read_now(search.find, wanted, limit, pages[-1].next_cursor, 0))
                assert [key for page in pages for key in page.keys] == expected, filters
            assert any(page.looked_back_to for page in pages), filters
        monkeypatch.setattr(index_walks, "_FIRST_SLICE", 15)
        first = store.read_now(search.find, InstanceFilter(q="0"), 14, None, 0)
        assert ("default/0" in first.keys, first.looked_back_to > 1000) == (True, True)


async def test_a_search_for_a_part_reads_in_slices_without_a_deadline_too(database_url, monkeypatch):
    monkeypatch.setattr(index_walks, "_FIRST_SLICE", 2)
    oldest, gather = set(), Reader.gather

    def noting_slices(reader, *queries):
        oldest.update(params["since"] for _, params in queries if "pattern" in params)
        return gather(reader, *queries)

    async with Client(database_url) as client:
        for n in "abcdef":
            await client.submit("job", id=n, labels={"order": f"x-{n}-y"})
        monkeypatch.setattr(Reader, "gather", noting_slices)
        assert await ids(client, q="-A-") == ["a"]
    assert len(oldest) > 1


async def test_error_finds_exactly_one_group_or_one_type(database_url):
    messages = {
        "late-1": "order 1042 is late",
        "late-2": "order  0198c1f2-7a6e-7d10-9c55-aabbccddeeff is\nlate",
        "later": "order 7 is late again",
        "busy": "HTTP 503 after 1.5s",
        "bad": "HTTP 400 after 20.25s",
        "odd": '\0 "é🙂\\ \ud800' + "🙂" * 900,
        "silent": "",
        "step": "step 'up-1' failed with S3Error: no",
    }

    @workflow
    async def failing(ctx: Context) -> None:
        raise (ValueError if ctx.instance_id in messages else OSError)(messages.get(ctx.instance_id, "order 1 is late"))

    async with make_host(database_url, failing) as host:
        for id in [*messages, "other"]:
            await reaches(await host.submit(failing, id=id), "Faulted")
        async for info in host.instances():
            error = f"{info.error.type}: {info.error.message}"
            expected = ["late-2", "late-1"] if info.id.startswith("late-") else [info.id]
            assert await ids(host, error=error) == await ids(host, error=group_of(error)) == expected
        assert await ids(host, error=" OSError ") == ["other"]
        assert await ids(host, error="S3Error") == ["step"]
        assert await ids(host, error="ValueError: step 'up-1' failed with S4Error: no") == []
        assert await ids(host, error="ValueError: order") == []
        retried = await admin(host, "POST", "instances/retry", {"error": "ValueError: order # is late"})
        assert retried["ids"] == ["late-1", "late-2"]
