"""Pause, resume and force in the browser, with two nodes."""

import re

import pytest
from playwright.async_api import expect

from tests.support import only_postgres
from tests.support.browsers import confirm, control
from tests.support.hosts import admin, advance, reaches
from tests.support.operating import Shop
from tests.support.waiting import eventually

pytestmark = only_postgres


@pytest.fixture
def shop(database_url):
    return Shop(database_url)


@pytest.fixture
async def host(shop):
    """The node that answers the browser. It runs nothing."""
    async with shop.host(run="none") as host:
        yield host


@pytest.fixture
async def worker(shop, host):
    async with shop.host() as worker:
        yield worker


async def act(page, opener, verb, reason="", *options):
    await opener.click()
    dialog = page.get_by_role("dialog")
    await dialog.get_by_label("Reason").fill(reason)
    for option in options:
        await dialog.get_by_label(option).check()
    await confirm(page, verb)


async def test_a_pause_in_force_gains_a_reason_and_can_be_made_to_hold_and_persist(page, shop, host, worker):
    handle = await shop.running(worker, "order-1")
    await page.goto("./")
    await act(page, control(page, "button", "Pause"), "Pause", "migration")
    verdict = page.locator("#verdict")
    await expect(verdict).to_contain_text(re.compile(r"work is finishing[\s\S]*order-1 of gated[\s\S]*the step first"))
    await act(page, control(page, "button", "Pause again"), "Pause", "backup", "Hold", "Persist")
    await expect(verdict).to_contain_text(re.compile(r"migration\s+holds running cycles\s+outlives[\s\S]*backup"))
    shop.gate.set()
    await reaches(handle, "Pending")
    assert shop.steps_of("order-1") == ["first"]
    await control(page, "button", "Resume").click()
    await expect(page.get_by_role("dialog").locator("q")).to_have_text(["migration", "backup"])


async def test_a_second_force_claims_nothing_and_a_drained_node_can_resume_the_others(page, shop, host, worker):
    await shop.running(worker, "order-1")
    await host.pause("upgrade")
    await page.goto(f"nodes/{worker._node().id}")
    for said in ("Drained 1 node, and interrupted 1 cycle.", "1 node was already drained. Nothing was interrupted."):
        await act(page, control(page, "button", "Force drain"), "Force drain", "stuck")
        await expect(page.get_by_role("status")).to_have_text(said)

    await expect(page.locator("#drained")).to_contain_text("takes work again only after a restart")
    await expect(control(page, "button", "Resume every node")).to_be_visible()

    shop.gate.set()
    await admin(host, "POST", "force")
    await page.goto("./")
    await expect(page.locator("#verdict li", has_text="only after a restart")).to_have_count(2)
    await expect(page.locator("#resume")).to_contain_text("no work starts yet")
    async with shop.host() as successor:
        await page.goto("./")
        await expect(page.locator("#resume")).to_contain_text("Work starts again")
        await act(page, control(page, "button", "Resume"), "Resume")
        await expect(page.get_by_role("status")).to_contain_text("2 drained nodes must be restarted")
        await successor.handle("order-1").result()


async def test_a_force_of_every_node_says_that_one_did_not_answer(page, host, worker):
    await admin(host, "POST", "force")
    advance("1d", host)  # To this node, the worker's lease has lapsed.
    await page.goto("./")
    await control(page, "button", "Force drain").click()
    await page.get_by_role("dialog").get_by_role("combobox").select_option("all")
    await page.get_by_role("dialog").get_by_label("Reason").fill("stuck")
    await confirm(page, "Force drain")
    await expect(page.get_by_role("status")).to_contain_text("1 node did not answer, and may not have drained.")


async def test_one_node_is_paused_and_resumed(page, host, worker):
    await page.goto("./")
    row = page.locator(f'#nodes li[data-key="{worker._node().id}"]')
    await act(page, row.get_by_role("button"), "Pause", "its disk is full")
    assert (worker.quiescence.is_accepting_new_work, host.quiescence.is_accepting_new_work) == (False, True)
    await expect(page.locator("#nodes .badge")).to_have_text(["Accepting", "Paused"])
    await expect(page.locator("#verdict")).to_contain_text("its disk is full")
    await host.pause("upgrade")
    await page.reload()
    await expect(page.locator("#resume")).to_contain_text("keeps its own pause")
    await row.get_by_role("link").click()
    await act(page, control(page, "button", "Resume every node"), "Resume")
    await act(page, control(page, "button", "Pause again"), "Pause", "and its fan", "Hold")
    await expect(page.locator("#pauses")).to_contain_text(re.compile(r"disk is full\s+holds running[\s\S]*its fan"))
    await act(page, page.get_by_role("button", name="Resume the node"), "Resume")
    await eventually(lambda: worker.quiescence.is_accepting_new_work)
