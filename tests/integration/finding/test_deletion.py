"""L12: `handle.delete`, and deleting by a filter."""

import asyncio
import json

import pytest
import sqlalchemy as sa

from quiesce import Conflict, Context, InstanceNotFound, PermanentError, Stage, SyncClient, workflow
from quiesce.recovery.builtin import Retention
from quiesce.storage.schema import tables
from tests.support import only_sqlite
from tests.support.commands import invoke
from tests.support.hosts import admin, advance, make_host, reaches
from tests.support.operating import audited, refusal
from tests.support.probes import Probe
from tests.support.sql import engine_for, query
from tests.support.waiting import eventually

SECRET = "1985-04-12"
# Every other table has to have a column `instance`, and to lose an instance's rows with it.
NOT_OF_INSTANCES = {
    *("actions", "audit", "fair_clocks", "format", "locks", "nodes", "positions", "rates", "receipts"),
    *("schedules", "stored_schedules", "scopes", "throttles", "ticks", "workflows"),
}


@workflow
async def leaf(ctx: Context, text: str = "") -> str:
    if text == "wait":
        await ctx.wait("go")
    if text == "fail":
        raise PermanentError("no")
    return text


@workflow
async def keeper(ctx: Context, text: str) -> str:
    await ctx.step("speak", lambda: ctx.emit("words", text) or text)
    await ctx.set("note", text)
    await ctx.reply("question", await ctx.wait("question"))
    return await ctx.run("child", leaf.call(text))


def dump(database_url):
    with engine_for(database_url) as engine:
        names = [name for name in sa.inspect(engine).get_table_names() if name in tables.metadata.tables]
    return {name: query(database_url, f"SELECT * FROM {name}") for name in names}


def nodes_mention(database_url, *ids):
    rows = str(query(database_url, "SELECT * FROM quiesce_nodes"))
    return any(id in rows for id in ids)


def add_a_row_to_each_table(database_url, key):
    """Made from the columns' types, so that a table which no workflow here fills is covered too."""
    with engine_for(database_url) as engine, engine.begin() as connection:
        for table in tables.metadata.tables.values():
            if table is not tables.instances and table.name.removeprefix("quiesce_") not in NOT_OF_INSTANCES:
                made = {it.name: f"{key} {SECRET}" if it.type.python_type is str else 9_999 for it in table.columns}
                made |= {it.name: True for it in table.columns if it.type.python_type is bool}
                assert "instance" in made, f"does {table.name} hold anything of an instance?"
                scope = {"scope": "default"} if table is tables.job_changes else {}  # It is part of the row's key.
                connection.execute(table.insert(), made | {"instance": key} | scope)


@pytest.mark.parametrize("by", ["delete", "retention"])
async def test_nothing_of_a_deleted_instance_is_left_in_any_table(database_url, by):
    async with make_host(database_url, keeper, leaf, lease="3650d", recovery_interval="3650d") as host:
        handle = await host.submit(keeper, SECRET, id="person", key=SECRET, labels={"born": SECRET})
        await host.submit(keeper, SECRET, id="person-again", key=SECRET)
        await handle.signal("unread", SECRET, idempotency_key=SECRET)
        await handle.ask("question", SECRET)
        await handle.result()
        [child] = [it.id async for it in host.instances(parent="person")]
        other = await host.submit(leaf, "wait", id="other", labels={"a": "b"})
        await reaches(other, "Suspended")
        for id in ("person", child):
            add_a_row_to_each_table(database_url, f"default/{id}")

        if by == "delete":
            await handle.delete()
            [entry] = await audited(host, "InstanceDeleteRequested")
            assert (entry["by"], entry["payload"]["ids"]) == ("program", ["person", child])
        else:
            advance("8d", host)
            job = Retention(host._node())
            for _ in ("person", child):
                await job.recover(await job.states())
        left = dump(database_url)
        assert [name for name, rows in left.items() if SECRET in str(rows)] == []
        del left["quiesce_audit"], left["quiesce_nodes"]
        assert [name for name, rows in left.items() if "person" in str(rows) or child in str(rows)] == []
        # A node's row names the cycles that ran at its last heartbeat.
        await eventually(lambda: not nodes_mention(database_url, "person", child))

        for call in (handle.describe, handle.result, handle.delete):
            with pytest.raises(InstanceNotFound):
                await call()
        assert await (await host.submit(leaf, "anew", id="person")).result() == "anew"
        await other.signal("go")
        assert (await other.result(), (await other.describe()).labels) == ("wait", {"a": "b"})


@only_sqlite
async def test_a_deleted_instance_that_still_unwinds_does_not_hide_its_ids_next_one_from_a_drain(database_url):
    probe = Probe(shut=["clean-up", "anew"])

    async def hang():
        try:
            await asyncio.Event().wait()
        finally:
            await probe.work("clean-up")

    @workflow
    async def untidy(ctx: Context) -> None:
        await asyncio.wait([asyncio.create_task(ctx.step("hang", hang))], timeout=0)

    @workflow
    async def anew(ctx: Context) -> None:
        await ctx.step("work", probe.work, "anew")

    async with make_host(database_url, untidy, anew, cancel_grace=20) as host:
        handle = await host.submit(untidy, id="same")
        await probe.sees("clean-up")
        [unwinding] = host._node().dispatcher.launcher.tasks
        await handle.delete()
        await host.submit(anew, id="same")
        await probe.sees("anew")
        probe.shut.remove("clean-up")
        await unwinding
    assert query(database_url, "SELECT status FROM quiesce_instances") == [{"status": "Interrupted"}]


async def test_what_is_live_or_still_needed_stays(database_url):
    @workflow
    async def parent(ctx: Context) -> None:
        await ctx.run("ended", leaf.call())
        await ctx.spawn("live", leaf.call("wait"))
        await ctx.wait("go")

    async with make_host(database_url, parent, leaf) as host:
        handle = await host.submit(parent, id="parent")
        while len(await handle.steps()) < 3:
            await reaches(handle, "Suspended")
        live, ended = [host.handle(it.id) async for it in host.instances(parent="parent")]
        with pytest.raises(Conflict, match="only one that has ended can be deleted"):
            await handle.delete()
        with pytest.raises(Conflict, match="may still need its outcome"):
            await ended.delete()
        assert (await refusal(host, "POST", "instances/parent/delete"))["code"] == "not-ended"
        assert (await admin(host, "POST", "instances/delete", {"workflow": "leaf"}))["count"] == 0
        assert await audited(host) == []

        await handle.signal("go")
        await handle.result()
        assert (await admin(host, "POST", "instances/parent/delete"))["ids"] == ["parent", ended.id]
        await live.signal("go")
        assert await live.result() == "wait"
        await live.delete()
        assert [it async for it in host.instances()] == []


async def test_deleting_a_failed_member_releases_no_later_stage(database_url):
    @workflow
    async def staged(ctx: Context) -> None:
        stages = Stage(leaf.call("fail"), leaf.call("wait")), Stage(leaf.call("never"))
        call = asyncio.ensure_future(ctx.stages("plan", *stages))
        await ctx.wait("leave")
        call.cancel()

    async with make_host(database_url, staged, leaf) as host:
        handle = await host.submit(staged)
        await reaches(handle, "Suspended")
        members = {it.input: host.handle(it.id) async for it in host.instances(parent=handle.id)}
        await reaches(members["fail"], "Faulted")
        await handle.signal("leave")
        await handle.result()
        await handle.delete()
        await members["wait"].signal("go")
        await members["wait"].result()
        assert [it.input async for it in host.instances()] == ["wait"]


async def test_a_filter_deletes_only_the_ended_instances_that_it_finds(database_url):
    async def cli(line):
        return await asyncio.to_thread(invoke, line, QUIESCE_DATABASE_URL=database_url)

    def in_thread():
        with SyncClient(database_url) as client:
            client.handle("sync").delete()

    async with make_host(database_url, leaf) as host:
        mine = [await host.submit(leaf, id=f"mine-{n:03}", labels={"customer": "42"}) for n in range(230)]
        others = [await host.submit(leaf, id=id, labels={"customer": id}) for id in ("7", "8", "sync", "kept")]
        await host.submit(leaf, "wait", id="live", labels={"customer": "42"})
        await asyncio.gather(*(it.result() for it in mine + others))
        assert "give a filter" in (await refusal(host, "POST", "instances/delete", {"reason": "all"}))["detail"]
        affected = await admin(host, "POST", "instances/delete", {"label": "customer:42", "reason": "erasure"})
        assert (affected["count"], affected["ids"]) == (230, [it.id for it in mine])
        entries = [it["payload"] for it in await audited(host, "InstanceDeleteRequested")]
        assert [id for it in entries for id in it["ids"] if it["reason"] == "erasure"] == affected["ids"]

        assert (await cli("instances delete 7")).stdout == "Deleted 1 instance.\n"
        assert json.loads((await cli("instances delete --label customer:8 --json")).stdout)["ids"] == ["8"]
        assert [(await cli(f"instances delete {it}")).exit_code for it in ("live", "", "kept --id k")] == [4, 2, 2]
        await asyncio.to_thread(in_thread)
        assert [it.id async for it in host.instances()] == ["live", "kept"]
