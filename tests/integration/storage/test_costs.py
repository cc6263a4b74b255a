"""The causes of speed: which indexes statements use, and how many statements and round trips a workflow takes."""

import asyncio
import collections
import contextlib
import importlib
import pkgutil
import re
import sqlite3
import threading

import pytest
from sqlalchemy import text

import quiesce.storage
from quiesce import Concurrency, workflow
from quiesce.storage.admission.submissions import Submission, submit
from quiesce.storage.backends.postgres.connection import PostgresConnection, _update_sql
from quiesce.storage.backends.sqlite.connection import _with_values
from quiesce.storage.backends.sqlite.database_file import DatabaseFile
from quiesce.storage.backends.statements import Statement
from quiesce.storage.instances.claiming import queue_fronts
from quiesce.storage.schema import tables
from quiesce.storage.schema.instance import CHANGING
from quiesce.storage.transaction.batch import _LOCK
from quiesce.storage.writer import fast_path, receipts
from tests.support import only_postgres, only_sqlite
from tests.support.hosts import make_host, reaches, stop_polling
from tests.support.storage import column, open_store
from tests.support.waiting import PATIENCE, eventually


async def nothing():
    pass


@workflow
async def three(ctx):
    for name in "abc":
        await ctx.step(name, nothing)


@workflow(concurrency=Concurrency(1))
async def limited(ctx):
    pass


def all_statements():
    for module in pkgutil.walk_packages(quiesce.storage.__path__, "quiesce.storage."):
        for name, value in vars(importlib.import_module(module.name)).items():
            for statement in value if isinstance(value, list) else [value]:
                if isinstance(statement, Statement) and statement not in fast_path.POSTGRES_ONLY:
                    yield f"{module.name.rpartition('.')[2]}.{name}", statement


@only_sqlite
async def test_no_statement_scans_a_table_that_grows(database_url):
    async with make_host(database_url):
        pass
    plans = {}
    with contextlib.closing(sqlite3.connect(database_url.removeprefix("sqlite:///"))) as database:
        for name, statement in all_statements():
            rows = database.execute(f"EXPLAIN QUERY PLAN {statement.sql('sqlite')}", collections.defaultdict(int))
            plans[name] = plans.get(name, "") + "".join(f"{row[3]}\n" for row in rows)
        for name, width in {"_SQLITE_RECORD": 16, "_SQLITE_LOG_FINISH": 5, "_SQLITE_FINISH": 3}.items():
            sql = _with_values(getattr(fast_path, name), width, 4)
            plan = [row[3] for row in database.execute(f"EXPLAIN QUERY PLAN {sql}", [0] * width * 4)]
            assert [line.rpartition(" ")[2] for line in plan if "quiesce_instances" in line] == ["(key=?)"], name
    growing = r"instances|steps|log|signals|variables|audit|stops|stream\w+|keys|follow_ups|aliases|asks|fair_\w+"
    scan = re.compile(rf"SCAN (quiesce_({growing})|front|parent_row)\b.*")
    assert {name: found[0] for name, plan in plans.items() if (found := scan.search(plan))} == {}
    assert "quiesce_instances_queued (queue=?)" in plans["queue_fronts._CANDIDATES"]
    assert "quiesce_instances_timed (scope=? AND wake_at" in plans["timers._DUE"]
    assert "quiesce_instances_owned (node=?)" in plans["polling._OWNED"]


@only_postgres
@pytest.mark.parametrize("rows", [0, 3, 300])
async def test_a_prepared_plan_probes_an_index_whatever_the_size_it_was_made_at(database_url, rows):
    async with make_host(database_url, three) as host:
        await asyncio.gather(*(host.submit(three, delay="1d" if n % 2 else None) for n in range(rows)))
        database = host._node().store.database
    expected = {
        _LOCK.sql("postgresql"): "pkey",
        _update_sql(tables.instances, CHANGING): "pkey",
        fast_path._RECORD_IF_OWNED.sql("postgresql"): "pkey",
        fast_path._FINISH_IF_PLAIN.sql("postgresql"): "pkey",
        queue_fronts._CANDIDATES.sql("postgresql"): "queued",
        queue_fronts.OCCUPIED.sql("postgresql"): "queued",
    }
    with contextlib.closing(database.connect()) as db:
        if rows:
            db.rows(Statement(text("ANALYZE")))
        db.begin()
        for sql, index in expected.items():
            call = db._bind_hot(sql, collections.defaultdict(lambda: "[]", count=1, server_started_at=0, offset=0))
            plan = "\n".join(line for (line,) in db._execute(f"EXPLAIN {call}"))
            scans = re.findall(
                r"Scan (?:using quiesce_instances_(\w+) )?on quiesce_instances.*\n\s*(Index Cond)?", plan
            )
            assert (call.split()[0], set(scans)) == ("EXECUTE", {(index, "Index Cond")}), plan


@contextlib.contextmanager
def writer_calls(monkeypatch, owner, method):
    calls, original = [], getattr(owner, method)

    def counted(self, *args):
        if threading.current_thread().name == "quiesce-writer":
            calls.append(args)
        return original(self, *args)

    with monkeypatch.context() as patch:
        patch.setattr(owner, method, counted)
        yield calls


async def fewest_calls(host, monkeypatch, owner, method):
    """For one workflow alone. A poll or a recoverable can add to any one count, but not to all."""
    counts = []
    for _ in range(8):
        with writer_calls(monkeypatch, owner, method) as calls:
            await (await host.submit(three)).result()
        counts.append(len(calls))
    return min(counts)


@only_postgres
async def test_a_workflow_of_three_steps_takes_six_round_trips(database_url, monkeypatch):
    async with make_host(database_url, three, limited) as host:
        assert await fewest_calls(host, monkeypatch, PostgresConnection, "_round_trip") == 6


@only_postgres
def test_no_receipt_is_updated_without_end_and_a_writer_keeps_one(database_url, monkeypatch):
    monkeypatch.setattr(receipts, "_COMMITS_PER_ROW", 3)
    keys = collections.Counter()
    with open_store(database_url) as store:
        for number in range(9):
            store.enqueue(lambda batch: None).result(PATIENCE)  # It is rolled back, with its receipt.
            store.enqueue(submit, Submission(str(number), "job", 1, "null")).result(PATIENCE)
            [key] = column(database_url, "SELECT writer FROM quiesce_receipts")
            keys[key] += 1
    assert list(keys.values()) == [3, 3, 3]


@only_sqlite
async def test_a_workflow_of_three_steps_takes_a_fixed_number_of_statements(database_url, monkeypatch):
    async with make_host(database_url, three, limited) as host:
        assert await fewest_calls(host, monkeypatch, DatabaseFile, "execute") == 16


@only_sqlite
async def test_concurrent_workflows_share_their_commits(database_url, monkeypatch):
    async with make_host(database_url, three) as host:
        store, held, go = host._node().store, threading.Event(), threading.Event()
        blocked = store.write(lambda batch: held.set() or go.wait())
        await eventually(held.is_set)
        with writer_calls(monkeypatch, DatabaseFile, "execute") as calls:
            submissions = asyncio.gather(*(host.submit(three, delay="1d") for _ in range(64)))
            await eventually(lambda: len(store._queue) >= 64)
            go.set()
            await asyncio.gather(blocked, submissions)
    assert sum(sql.startswith("INSERT INTO quiesce_instances") for _, sql, *_ in calls) == 1


async def test_the_fast_path_stores_nothing_for_a_cycle_that_has_lost_its_instance(database_url):
    @workflow
    async def racing(ctx):
        await ctx.step("first", nothing)
        # The monitor is stopped, so only the fence can tell this cycle of the cancel.
        await ctx.step("second", other.handle(ctx.instance_id).cancel)

    async with make_host(database_url, racing) as host, make_host(database_url) as other:
        runtime = host._node()
        stop_polling(runtime)
        handle = await host.submit(racing)
        # The registry is also empty between the cancelled cycle and the replay that looks for compensations.
        await reaches(handle, "Cancelled")
        await eventually(lambda: not len(runtime.registry))
        names = await runtime.store.read(lambda reader: reader.rows(Statement(text("SELECT name FROM quiesce_steps"))))
        assert ((await handle.describe()).status, names) == ("Cancelled", [("first",)])
