"""N12: taking one node out of work, and a force on a node that is already drained."""

import asyncio

import pytest

from quiesce import Client, Conflict, UsageError
from quiesce.admin.dashboard.runtime import runtime_actions
from quiesce.storage.cluster import nodes
from tests.support import only_sqlite
from tests.support.hosts import admin, advance, http, log_of, reaches, stop_polling
from tests.support.operating import Shop, audited, lose_notifications, readiness, refusal
from tests.support.waiting import eventually


async def ran_on(host, handle):
    await handle.result(timeout=60)
    return [entry["payload"]["node"] for entry in await log_of(host, handle.id, "ExecutionStarted")]


def entry_of(status, id):
    [found] = [node for node in status.nodes if node.id == id]
    return found


async def test_a_paused_node_leaves_the_work_to_its_peer_until_it_is_resumed(database_url, monkeypatch):
    lose_notifications(monkeypatch)
    shop = Shop(database_url)
    async with shop.host() as one, Client(database_url) as client:
        id = one._node().id
        async with shop.host() as peer:
            status = await client.pause("disk", node=f" {id.upper()}")
            await client.pause("again", node=id)
            own = entry_of(status, id)
            assert (own.reason, own.quiet) == ("AdministrativePause", True)
            assert (own.pause.by, own.pause.reason, own.pause.hold) == ("program", "disk", False)
            assert (status.quiet, status.state.paused_at, status.unserved) == (False, None, [])
            assert not (await one.status()).state.is_accepting_new_work
            assert (await peer.status()).state.is_accepting_new_work
            assert await readiness(one) == (200, "Healthy")
            async with http(one) as caller:
                fired = (await caller.post("/quick", json=1)).json()
            assert await ran_on(one, one.handle(fired["id"])) == [peer._node().id]
        waiting = await one.submit("quick")
        status = await client.status()
        assert (status.quiet, [it.workflow for it in status.unserved]) == (True, ["quick"])
        assert entry_of(await client.resume(node=id), id).reason == "None"
        await client.resume(node=id)
        assert await ran_on(one, waiting) == [id]
        assert [(it["event"], it["payload"]) for it in await audited(one) if it["event"].startswith("Node")] == [
            ("NodePauseRequested", {"node": id, "reason": "disk", "hold": False}),
            ("NodeResumeRequested", {"node": id, "reason": None}),
        ]


async def test_a_node_that_has_not_heard_of_its_pause_claims_nothing(database_url):
    shop = Shop(database_url)
    async with shop.host() as host, Client(database_url, ingress_pause_timeout="1ms") as client:
        stop_polling(host._node())
        await asyncio.wrap_future(host._node().monitor.refresh())
        await client.pause(node=host._node().id)
        assert host.quiescence.is_accepting_new_work
        assert (await (await host.submit("quick")).describe()).executions == 0


async def test_hold_hands_a_cycle_to_the_peer_and_wait_waits_only_for_this_node(database_url):
    shop = Shop(database_url)
    async with shop.host() as one:
        id = one._node().id
        handle = await shop.running(one, "a")
        async with shop.host() as peer:
            assert not entry_of(await peer.pause(node=id, wait="50ms"), id).quiet
            waiting = asyncio.create_task(peer.pause(node=id, hold=True, wait="1h"))
            await eventually(lambda: one._node().stop_requests.is_holding)
            assert not waiting.done()
            assert not peer._node().stop_requests.is_holding
            shop.gate.set()
            status = await waiting
            assert (entry_of(status, id).quiet, status.quiet) == (True, False)
            assert await ran_on(one, handle) == [id, peer._node().id]
    assert shop.steps_of("a") == ["first", "second"]


@only_sqlite
async def test_the_pauses_of_a_node_and_of_the_scope_are_lifted_apart(database_url):
    shop = Shop(database_url)
    async with shop.host() as host:
        id = host._node().id
        await admin(host, "POST", "pause", {"node": id})
        await host.pause()
        async with http(host) as caller:
            assert (await caller.post("/quick", json=1)).status_code == 503
        assert not (await host.resume()).state.is_accepting_new_work
        await host.pause()
        assert not (await admin(host, "POST", "resume", {"node": id}))["state"]["isAcceptingNewWork"]
        assert (await host.resume()).state.is_accepting_new_work


async def test_the_pause_outlasts_a_lost_lease_and_ends_with_the_node(database_url):
    shop = Shop(database_url)
    host = shop.host()
    async with host:
        node = host._node()
        await host.pause(node=node.id)
        await node.store.write(lambda batch: batch.run(nodes._DELETE, node=node.id))
        async with shop.host() as peer:
            await eventually(lambda: len(node.store.read_now(nodes.live_nodes)) == 2)
            assert entry_of(await peer.status(), node.id).pause is not None
            await host.drain()
            assert (await refusal(host, "POST", "resume", {"node": node.id}))["code"] == "runtime-draining"
            await peer.pause(node=peer._node().id)
            assert entry_of(await host.resume(node=peer._node().id), peer._node().id).reason == "None"
    async with host:
        assert host.quiescence.is_accepting_new_work
        assert host._node().monitor.control.paused_nodes is None


@only_sqlite
async def test_the_pause_of_a_lost_node_is_forgotten_in_time_or_can_be_lifted(database_url):
    shop = Shop(database_url)
    async with shop.host(lease="30d") as host:
        await host.pause(node=host._node().id)
        store = host._node().store

        def add_lost_node(batch):
            pauses = batch.control.node_pauses
            nodes.control.set_node_pauses(batch, pauses | {"lost": pauses[host._node().id]})

        await store.write(add_lost_node, exclusive=True)
        later = shop.host(lease="30d")
        advance("8d", host, later)
        async with later:
            assert list(later._node().monitor.control.node_pauses) == [host._node().id]
        await store.write(add_lost_node, exclusive=True)
        await host.resume(node="lost")
        assert list(host._node().monitor.control.node_pauses) == [host._node().id]


@only_sqlite
async def test_what_cannot_be_obeyed_is_refused_and_changes_nothing(database_url):
    async with Shop(database_url).host() as host:
        node = host._node()
        for call in (host.pause, host.resume):
            with pytest.raises(LookupError, match="no live node has the id 'nobody'"):
                await call(node="nobody")
            with pytest.raises(LookupError, match="leave out node"):
                await call(node="all")
            with pytest.raises(UsageError, match="node"):
                await call(node="")
        with pytest.raises(UsageError, match="node or persist"):
            await host.pause(node=node.id, persist=True)
        describe = nodes.survey

        def as_release_1_0(*args):
            live, lapsed = describe(*args)
            live[0].abandoned_threads = None
            return live, lapsed

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(nodes, "survey", as_release_1_0)
            with pytest.raises(Conflict, match=r"runs release 1\.0"):
                await host.pause(node=node.id)
        assert await audited(host) == []
        assert host.quiescence.is_accepting_new_work


async def test_a_force_on_a_drained_node_says_so_and_claims_nothing(database_url):
    shop = Shop(database_url)
    async with shop.host() as host, Client(database_url) as client:
        handle = await shop.running(host, "a")
        first = await admin(host, "POST", "force")
        assert (first["alreadyDrained"], first["interrupted"]) == ([], 1)
        said = await runtime_actions.force(await client._operations(), {})
        assert said == "1 node was already drained. Nothing was interrupted."
        assert await admin(host, "POST", "force") == first | {"alreadyDrained": [host._node().id], "interrupted": 0}
        await reaches(handle, "Interrupted")
        shop.gate.set()
        async with shop.host() as peer:
            await handle.result(timeout=60)
            both = await admin(peer, "POST", "force", {"node": "all"})
            assert (len(both["outcomes"]), both["alreadyDrained"], both["interrupted"]) == (2, [host._node().id], 0)
        assert len(await audited(host, "RuntimeForceRequested")) == 2


@only_sqlite
async def test_a_force_after_another_kind_of_drain_says_that_it_is_over(database_url):
    async with Shop(database_url).host() as host:
        await host.drain()
        with pytest.raises(Conflict, match="already drained for another reason, so nothing was interrupted"):
            await host.drain(force=True)
