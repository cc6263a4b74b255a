import json
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest
import sqlalchemy as sa
from pydantic.alias_generators import to_snake

from tests.apps.shop import Shop
from tests.support import only_postgres
from tests.support.hosts import admin, reaches
from tests.support.sql import engine_for, query
from tests.support.waiting import eventually

MANUAL = (Path(__file__).parents[3] / "docs" / "sql-views.md").read_text()
JSON_COLUMNS = {"input", "result", "error", "waiting_for", "progress", "firing", "labels", "value", "payload"}


@pytest.fixture
async def host(database_url):
    shop = Shop()
    await shop.interrupt_a_shipment(database_url)
    async with shop.host(database_url) as host:
        await host.handle("shipment").result()
        await shop.fill(host)
        await (await host.submit("echo", {"text": 'é 🙂 \\u0000 \\ "', "n": [1.5, None]})).result()
        await host.submit("echo", 1, id="later", delay="1d", priority=3, labels={"customer": '4"2', "é": ""})
        await eventually(lambda: query(database_url, "SELECT name FROM quiesce_schedules_view"), "the schedule")
        await host.handle((await admin(host, "POST", "schedules/yearly/trigger"))["id"]).result()
        yield host


def comparable(name, value):
    """Times as datetimes, however they were written."""
    if isinstance(value, dict):
        return {key: comparable(key, it) for key, it in value.items()}
    if isinstance(value, list):
        return [comparable(name, it) for it in value]
    if isinstance(value, str) and (name in ("at", "until") or name.endswith(("_at", "At"))):
        return datetime.fromisoformat(value).replace(tzinfo=UTC)
    return value


def rows(database_url, view, where="true", order="1", **params):
    found = query(database_url, f"SELECT * FROM quiesce_{view}_view WHERE {where} ORDER BY {order}", **params)
    if database_url.startswith("sqlite"):
        found = [row | {name: json.loads(row[name] or "null") for name in JSON_COLUMNS & row.keys()} for row in found]
    return comparable("", found)


def as_rows(items, **more):
    return comparable("", [{to_snake(key): it for key, it in item.items()} | more for item in items])


async def test_each_view_holds_what_the_api_answers(host, database_url):
    instances = rows(database_url, "instances")
    assert len(instances) == 7
    for row in instances:
        id = row["id"]
        described = await admin(host, "GET", f"instances/{id}")
        if described.pop("children"):
            described["progress"] = None  # The API has counted it from the children.
        assert [row] == as_rows([described], scope="default")
        for view, route, order in [
            ("steps", "steps", "recorded_at"),
            ("checkpoints", "variables", "updated_at"),
            ("log", "log", "number"),
        ]:
            items = (await admin(host, "GET", f"instances/{id}/{route}"))["items"]
            if view == "log":
                items = [item | {"number": number} for number, item in enumerate(items, 1)]
            found = rows(database_url, view, "instance_id = :id", order, id=id)
            assert found == as_rows(items, scope="default", instance_id=id)
    schedules = (await admin(host, "GET", "schedules"))["items"]
    for schedule in schedules:
        [last] = rows(database_url, "instances", "id = :id", id=schedule["lastInstanceId"])
        assert (schedule.pop("lastStatus"), schedule.pop("lastError")) == (last["status"], last["error"])
    assert rows(database_url, "schedules") == as_rows(schedules, scope="default")


async def test_the_manuals_queries_run_and_find_rows(host, database_url):
    other = "-- PostgreSQL" if database_url.startswith("sqlite") else "-- SQLite"
    queries = [sql for sql in re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL) if other not in sql]
    answers = [query(database_url, sql) for sql in queries]
    assert len(answers) == 6
    assert all(answers)
    assert [(it["id"], it["step"], it["reason"]) for it in answers[1]] == [
        ("shipment", "book-courier", "DeadlineBreach")
    ]
    assert answers[2] == [{"name": "capture", "error_type": "PermissionError", "failures": 1}]


async def test_the_manual_lists_every_column(database_url):
    async with Shop().host(database_url):
        listed = {names[0]: names[1:] for names in map(_quoted_names, re.findall(r"^\| `quiesce_.*", MANUAL, re.M))}
    with engine_for(database_url) as engine:
        inspector = sa.inspect(engine)
        made = {view: [it["name"] for it in inspector.get_columns(view)] for view in inspector.get_view_names()}
    assert made == {view: ["scope", *columns] for view, columns in listed.items()}


def _quoted_names(line):
    return re.findall(r"`(\w+)`", line)


async def test_scopes_that_share_an_id_stay_apart(database_url):
    for scope in ("acme", "billing.globex"):
        async with Shop().host(database_url, scope=scope) as host:
            await (await host.submit("echo", scope, id="same")).result()
    found = [(row["scope"], row["instance_id"], row["result"]) for row in rows(database_url, "steps")]
    assert found == [("acme", "same", "acme"), ("billing.globex", "same", "billing.globex")]


async def test_a_schedule_is_not_active_once_its_node_has_gone(database_url):
    async with Shop().host(database_url):
        [schedule] = await eventually(lambda: rows(database_url, "schedules"), "the schedule")
        assert schedule["active"]
    assert not rows(database_url, "schedules")[0]["active"]


@only_postgres
async def test_text_that_jsonb_refuses_fails_no_query(database_url):
    shop = Shop()
    shop.declined = "nul \0, halves \ud800 and \udc00, whole 🙂"
    async with shop.host(database_url) as host:
        await (await host.submit("echo", "a\0b \\\0 \\u0000", id="echo")).result()
        await reaches(await host.submit("pay", id="payment"), "Faulted")
    echo, payment = rows(database_url, "instances", order="id")
    assert echo["input"] == echo["result"] == "a\ufffdb \\\ufffd \\u0000"
    assert payment["error"]["message"].endswith("whole 🙂")
    assert all(rows(database_url, view) for view in ("steps", "checkpoints", "log"))
