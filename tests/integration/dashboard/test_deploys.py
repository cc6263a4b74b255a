"""What the overview, a node's page and the audit log say of nodes that drain or die."""

import asyncio
import re
import signal

from playwright.async_api import expect

from quiesce import Context, workflow
from quiesce.storage.reports import audit_log
from tests.support import only_postgres, only_sqlite
from tests.support.browsers import control, served
from tests.support.dashboard import link, logged_in
from tests.support.draining import Gate, begin_drain, default_host, let_pass
from tests.support.hosts import admin, advance, make_host, reaches
from tests.support.operating import Shop, audited
from tests.support.storage import reclaim_as_dead
from tests.support.waiting import eventually

APP = "tests.apps.operated:host"


async def listed(page):
    return set(await page.locator("tbody a.id").all_inner_texts())


async def keep_updating(page, locator, text):
    """Bring each update forward until one shows the text."""

    async def is_shown():
        async with page.expect_response(page.url):
            await page.clock.fast_forward(5_000)
        return text in " ".join(" ".join(await locator.all_inner_texts()).split())

    await eventually(is_shown, f"the page to say {text}")


@only_postgres
async def test_a_node_that_is_killed_in_its_drain_is_named_with_what_it_left(deployment, dashboard_at):
    busy = await asyncio.to_thread(deployment.start, APP, lease="10m")
    busy.submit("gated", id="order-1")
    deployment.wait_for("gate")
    async with (
        make_host(deployment.database_url, lease="1h") as peer,
        served(peer) as server,
        dashboard_at(server.origin) as page,
    ):
        await page.clock.install()
        await page.goto("./")
        verdict, process = page.locator("#verdict"), f"pid {busy.pid}"
        await keep_updating(page, verdict, "The oldest is order-1 of gated")
        await expect(verdict).to_contain_text(re.compile(rf"1 cycle is running on \S+ {process}[\s\S]*the step wait"))

        busy.signal(signal.SIGTERM)
        await eventually(lambda: audited(peer, "DrainStarted"))
        busy.kill()
        advance("5s", peer)
        await keep_updating(page, page.locator(".banner.bad"), "does not answer")
        await expect(page.locator(".banner.bad")).to_contain_text(process)
        await expect(page.locator("#nodes li", has_text=process).locator(".badge")).to_have_text("Not answering")
        await expect(page.locator("#stops .badge")).to_have_text(["No outcome"])
        await expect(verdict).to_contain_text("when it last reported. The oldest was order-1")
        await expect(page.locator("#running header")).to_contain_text("0 cycles, and 1 on nodes that do not answer")
        await expect(page.locator("#running tbody tr")).to_have_count(0)
        [silent] = (await peer.status()).silent_nodes
        assert silent.pid == busy.pid

        await peer._node().store.write(reclaim_as_dead, silent.id)
        await keep_updating(page, page.locator(".banner.bad"), "after its drain had begun, and left 1 instance")
        await expect(page.locator(".banner.bad")).to_contain_text(process)
        await expect(page.locator("#stops .badge")).to_have_text(["Lost"])
        await expect(page.get_by_text("Nothing was interrupted")).to_have_count(0)
        await page.locator("#stops a.node").click()
        await expect(page.locator("h1")).to_contain_text(process)
        await control(page, "link", "List all that this node stopped").click()
        await expect(page.locator("tbody a.id")).to_have_text(["order-1"])


@only_postgres
async def test_killing_one_of_two_nodes_brings_a_warning_that_names_it(deployment, dashboard_at):
    nodes = [deployment.launch(APP, lease="1s") for _ in range(2)]
    survivor, victim = [await asyncio.to_thread(node.wait_until_ready) for node in nodes]
    async with dashboard_at(f"http://127.0.0.1:{survivor.port}") as page:
        await page.clock.install()
        await page.goto("./")
        victim.kill()
        await keep_updating(page, page.locator(".banner.bad", has_text=f"pid {victim.pid}"), "died or was cut off")
        await expect(page.locator("#nodes li")).to_have_count(1)


@only_postgres
async def test_a_rolling_deploy_shows_each_drain_with_its_node_and_all_that_it_stopped(database_url, dashboard_at):
    gates = {name: Gate() for name in ("shut", "opens", "next")}

    @workflow
    async def work(ctx: Context, gate: str) -> None:
        await ctx.step("gate", gates[gate].wait)
        await ctx.step("next", gates["next"].wait)

    cut, handed = {f"cut-{n}" for n in range(6)}, {"handed-0", "handed-1"}
    async with default_host(work, database_url=database_url, max_reported_ids=4) as host:
        await asyncio.gather(*(host.submit(work, "shut" if id in cut else "opens", id=id) for id in cut | handed))
        await gates["shut"].reached(len(cut))
        await gates["opens"].reached(len(handed))
        begin_drain(host)
        await host.submit(work, "shut", id="untouched")
        let_pass(host, 11)
        gates["opens"].open()
        for id in handed:
            await reaches(host.handle(id), "Interrupted")
        host._node().drain.hurry()
        first = (await host.drain()).node
    later = []
    for _ in range(5):
        async with make_host(database_url) as host:
            later.insert(0, host._node().id)

    async with make_host(database_url) as host, served(host) as server, dashboard_at(server.origin) as page:
        await page.goto("./")
        await expect(page.locator("#stops a.node")).to_have_text([f"…{id[-8:]}" for id in (*later[:4], first)])
        await expect(page.locator("#stops li").last).to_contain_text(re.compile(r"Interrupted 6 [\s\S]*Handed over 2 "))
        await control(page, "link", "and 3 more").click()
        await page.wait_for_url(f"instances?stoppedBy={first}")
        assert await listed(page) == cut | handed
        await page.goto("audit?only=drains")
        await expect(page.locator("tr", has_text="Drain completed").locator("a.node")).to_have_count(6)
        await control(page, "link", "List them").click()
        await page.wait_for_url(f"instances?stoppedBy={first}")


@only_sqlite
async def test_a_node_that_was_lost_and_is_back_is_no_longer_warned_of(database_url):
    shop = Shop(database_url)
    async with shop.host() as frozen, shop.host(run="none") as peer, logged_in(peer) as visitor:
        await shop.running(frozen, "a")
        id = frozen._node().id

        async def is_lost():
            return await peer._node().store.write(reclaim_as_dead, id)

        await eventually(is_lost)
        await eventually(lambda: len(shop.steps_of("a")) == 2)
        frozen._node().heartbeat.beat_now()

        async def is_back():
            return "Lost, and back" in await visitor.read()

        await eventually(is_back)
        assert "died or was cut off" not in await visitor.read()
        await frozen.drain(force=True)
        assert "List all that this node stopped" in await visitor.read("audit")


@only_sqlite
async def test_the_audit_log_says_how_far_it_looked_and_leads_to_every_id(database_url, monkeypatch):
    shop = Shop(database_url)
    async with shop.host() as host:
        pass
    async with host, logged_in(host) as visitor:
        for n in range(8):
            await host.submit("quick", id=f"late-{n}", delay="1d")
        await admin(host, "POST", "instances/cancel", {"workflow": "quick"})
        await host.pause()
        await host.resume()
        whole = await visitor.read(link(await visitor.get("audit"), "and 3 more"))
        assert len(re.findall(r"late-\d", whole)) == 8
        monkeypatch.setattr(audit_log, "SEARCHED", 3)
        first = await visitor.get("audit?only=drains")
        assert "looked at 3 entries" in first.text
        assert "Drain completed" in await visitor.read(link(first, "Older"))
        assert (await visitor.get("nodes/unknown")).status_code == 404
