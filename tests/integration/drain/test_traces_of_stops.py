"""Every stop leaves a trace that names its node."""

import asyncio
import collections
import contextlib
import json
import os
import signal
import socket
import sqlite3

from quiesce import Context, DrainOutcome, workflow
from quiesce.recovery.builtin import Retention
from quiesce.storage.cluster import nodes
from quiesce.storage.finding import index_walks
from tests.support import only_sqlite
from tests.support.commands import invoke
from tests.support.dashboard import link, logged_in
from tests.support.draining import Gate, begin_drain, default_host, let_pass
from tests.support.hosts import admin, advance, make_host, reaches
from tests.support.operating import audited, refusal
from tests.support.storage import column, execute, reclaim_as_dead
from tests.support.waiting import until


class Work:
    def __init__(self):
        self.gates = collections.defaultdict(Gate)

        @workflow
        async def work(ctx: Context, gate: str = "shut") -> None:
            await ctx.step("gate", self.gates[gate].wait)
            await ctx.step("next", self.gates["next"].wait)

        self.flow = work

    async def stop_a_node(self, host, *ids):
        """Run one generation of `host`, whose stop cuts off these new instances and all older ones. Gives its id."""
        async with host:
            for id in ids:
                await host.submit(self.flow, id=id)
            for item in (await admin(host, "GET", "instances"))["items"]:
                await reaches(host.handle(item["id"]), "Executing")
            return (await host.drain(force=True)).node


async def listed(host, query, limit=1000):
    ids, cursor = [], ""
    while cursor is not None:
        page = await admin(host, "GET", f"instances?{query}&limit={limit}" + (cursor and f"&cursor={cursor}"))
        ids += [item["id"] for item in page["items"]]
        cursor = page["nextCursor"]
    return ids


async def test_a_drain_s_start_and_outcome_name_the_node(database_url):
    work = Work()
    async with make_host(database_url, work.flow) as host:
        await host.submit(work.flow)
        await work.gates["shut"].reached()
        outcome = await host.drain()
        await host.drain()
        process = {"node": host._node().id, "hostname": socket.gethostname(), "pid": os.getpid()}
        started, completed = await audited(host)
    assert (started["event"], completed["event"]) == ("DrainStarted", "DrainCompleted")
    assert started["payload"] == process | {"trigger": "ShellDeactivation", "activeExecutionCycleCount": 1}
    assert completed["payload"].items() >= process.items()
    assert (outcome.node, outcome.hostname, outcome.pid) == tuple(process.values())


@only_sqlite
async def test_an_outcome_from_release_1_0_is_still_read(database_url):
    work = Work()
    host = make_host(database_url, work.flow)
    await work.stop_a_node(host, "old")
    execute(database_url, "UPDATE quiesce_audit SET payload = json_remove(payload, '$.node', '$.hostname', '$.pid')")
    execute(database_url, "DELETE FROM quiesce_audit WHERE event = 'DrainStarted'")
    async with host, logged_in(host) as visitor:
        [entry] = await audited(host, "DrainCompleted")
        assert DrainOutcome.model_validate(entry["payload"]).node is None
        for page in ("", "audit"):
            assert "Interrupted 1 cycle" in await visitor.read(page)


async def test_stopped_by_lists_all_that_a_stop_cut_off_or_handed_over(database_url):
    work = Work()
    async with default_host(work.flow, database_url=database_url, max_cycles=300) as host:
        node = host._node().id
        await asyncio.gather(*(host.submit(work.flow, id=f"cut-{n}") for n in range(150)))
        await asyncio.gather(*(host.submit(work.flow, "opens", id=f"handed-{n}") for n in range(100)))
        await work.gates["opens"].reached(100)
        begin_drain(host)
        await host.submit(work.flow, id="untouched")
        let_pass(host, 11)
        work.gates["opens"].open()
        await reaches(host.handle("handed-99"), "Interrupted")
        host._node().drain.hurry()
        await host.drain()
        newest_first = (await listed(host, ""))[1:]
        assert len(newest_first) == 250
        assert await listed(host, f"stoppedBy={node}", limit=7) == newest_first
        assert await listed(host, f"stoppedBy=%20{node.upper()}&id=handed-", limit=30) == newest_first[:100]
        assert await listed(host, f"stoppedBy={node}&workflow=work&status=Interrupted&since=1h") == newest_first
        for narrower in ("workflow=other", "status=Pending", "until=1h", "parent=cut-1", "everInterrupted=false"):
            assert await listed(host, f"stoppedBy={node}&{narrower}") == []
        assert await listed(host, "stoppedBy=nobody") == []
        assert (await refusal(host, "GET", "instances?stoppedBy=%00"))["status"] == 400
        async with make_host(database_url, scope="other") as stranger:
            assert await listed(stranger, f"stoppedBy={node}") == []


async def test_an_instance_stays_listed_when_it_moves_on_or_is_stopped_again(database_url):
    work = Work()
    host = make_host(database_url, work.flow)
    first, second = await work.stop_a_node(host, "a"), await work.stop_a_node(host, "b")
    work.gates["shut"].open()
    work.gates["next"].open()
    async with host:
        await host.handle("a").result()
        assert [await listed(host, f"stoppedBy={node}") for node in (first, second)] == [["a"], ["b", "a"]]


@only_sqlite
async def test_the_command_line_the_dashboard_and_bulk_repairs_take_stopped_by(database_url):
    work = Work()
    host = make_host(database_url, work.flow)
    node = await work.stop_a_node(host, "stopped")
    async with host, logged_in(host) as visitor:
        await host.submit(work.flow, id="other")
        page = await visitor.get(link(await visitor.get("audit?only=drains"), "List them"))
        assert f'name="stoppedBy" value="{node}"' in page.text
        assert ('data-key="stopped"' in page.text, 'data-key="other"' in page.text) == (True, False)
        assert (await admin(host, "POST", "instances/cancel", {"stoppedBy": node}))["ids"] == ["stopped"]
        await reaches(host.handle("stopped"), "Cancelled")

        async def cli(command):
            line = f"instances {command} --stopped-by {node} --json"
            return json.loads((await asyncio.to_thread(invoke, line, QUIESCE_DATABASE_URL=database_url)).stdout)

        assert [item["id"] for item in (await cli("list --all"))["items"]] == ["stopped"]
        assert (await cli("retry"))["ids"] == ["stopped"]


@only_sqlite
async def test_stopped_by_reads_only_the_notes_of_its_node(database_url):
    async with make_host(database_url):
        pass
    with contextlib.closing(sqlite3.connect(database_url.removeprefix("sqlite:///"))) as database:
        sql = index_walks.search("stop", ("status", "workflow", "parent", "id", "interrupted")).sql("sqlite")
        plan = [row[3] for row in database.execute(f"EXPLAIN QUERY PLAN {sql}", collections.defaultdict(int))]
    walk, lookup = (line for line in plan if "quiesce_" in line)
    assert "quiesce_stops USING PRIMARY KEY (node=? AND created_at>? AND created_at<?)" in walk
    assert lookup.endswith("(key=?)")


async def test_retention_deletes_the_notes_of_deleted_instances_whichever_release_deleted_them(database_url):
    work = Work()
    host = make_host(database_url, work.flow, lease="3650d", recovery_interval="3650d")
    node = await work.stop_a_node(host, "live", "ended", "gone")
    execute(database_url, "DELETE FROM quiesce_instances WHERE id = 'gone'")
    execute(database_url, "DELETE FROM quiesce_log WHERE instance = 'default/gone'")
    async with host:
        await host.submit(work.flow, id="gone")
        await host.handle("ended").cancel()
        await reaches(host.handle("ended"), "Cancelled")
        assert await listed(host, f"stoppedBy={node}") == ["ended", "live"]
        advance("8d", host)
        retention = Retention(host._node())
        await retention.recover(await retention.states())
        assert column(database_url, "SELECT instance FROM quiesce_stops") == ["default/live"]


async def test_a_lost_node_is_audited_once_however_many_peers_find_it(database_url):
    work = Work()
    async with make_host(database_url, work.flow, lease="1h") as lost, make_host(database_url) as peer:
        await lost.submit(work.flow, id="orphan")
        await work.gates["shut"].reached()
        node = lost._node()
        await asyncio.to_thread(node.heartbeat.stop, 60)
        node.signal.set_draining()
        store = peer._node().store
        assert await store.write(nodes.reclaim, node.id, 0, 3) == 0
        assert await audited(peer) == []
        await asyncio.gather(*(store.write(reclaim_as_dead, node.id) for _ in range(2)))
        [entry] = await audited(peer, "NodeLost")
        assert entry["payload"].pop("lastSeenAt")
        process = {"node": node.id, "hostname": socket.gethostname(), "pid": os.getpid()}
        assert entry["payload"] == process | {"wasDraining": False, "instanceCount": 1}
        assert await listed(peer, f"stoppedBy={node.id}") == ["orphan"]
        async with logged_in(peer) as visitor:
            assert "was lost, and left 1 instance. List them" in await visitor.read("audit?only=drains")


@only_sqlite
def test_a_node_that_is_killed_idle_or_in_its_drain_leaves_a_trace(deployment):
    app = "tests.apps.draining:host"
    busy, idle = deployment.launch(app), deployment.launch(app, run="none")
    id = busy.wait_until_ready().submit("gated", "gate")
    deployment.wait_for("gate")
    idle.wait_until_ready()
    busy.signal(signal.SIGTERM)
    [started] = until(lambda: idle.entries("audit", "DrainStarted"))
    until(lambda: any("Drain" in node["reason"] for node in idle.admin("GET", "status")["nodes"]))
    busy.kill()
    idle.kill()
    successor = deployment.start(app)
    until(lambda: len(successor.entries("audit", "NodeLost")) == 2)
    losses = successor.entries("audit", "NodeLost")
    payloads = {loss["payload"]["pid"]: loss["payload"] for loss in losses}
    left = {pid: (payload["wasDraining"], payload["instanceCount"]) for pid, payload in payloads.items()}
    assert left == {busy.pid: (True, 1), idle.pid: (False, 0)}
    node = payloads[busy.pid]["node"]
    assert started["payload"]["node"] == node
    assert [item["id"] for item in successor.admin("GET", f"instances?stoppedBy={node}")["items"]] == [id]
    assert successor.entries("audit", "DrainCompleted") == []
