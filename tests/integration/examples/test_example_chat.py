"""examples/chat, stopped at each boundary, and in headless Chromium while its node is replaced."""

import asyncio
import json
import signal
import sys

import pytest
from playwright.async_api import expect

from quiesce import Client
from tests.apps.gated_chat import STEPS
from tests.support import only_sqlite
from tests.support.browsers import launched
from tests.support.ports import unused_port
from tests.support.streams import values_of
from tests.support.waiting import PATIENCE, eventually

PROMPT = "Is <b>this</b> {safe}?"
NOTES = ["Looking up order 7", "Refunding order 7", "Tracking the parcel of order 7"]
expect.set_options(timeout=PATIENCE * 1000)


async def assert_nothing_recorded_was_repeated(handle, work):
    """`work` has the (step, cycle) of everything that the model and the tools did."""
    recorded_in = {step.name: step.execution for step in await handle.steps()}
    assert {step for step, _ in work} == {f"support-1/{step}" for step in STEPS} - {"support-1/approval-1/ask"}
    assert [(step, cycle) for step, cycle in work if cycle > recorded_in[step]] == []
    items = await values_of(handle, "answer")
    assert "".join(item for item in items if isinstance(item, str)) == "".join(await handle.result())
    others = [item.get("note") or item["question"] for item in items if isinstance(item, dict)]
    assert sorted(others) == sorted([*NOTES, "Refund order 7?"])


@only_sqlite
async def test_killed_at_each_boundary_it_repeats_no_recorded_request_or_call(deployment):
    command = [sys.executable, "-m", "tests.apps.gated_chat"]
    node = deployment.spawn(command, port=0, lease="1s")
    assert await asyncio.to_thread(node.process.wait, 100) == 0
    codes = [int(line) for line in node.output().split("\n") if line.lstrip("-").isdigit()]
    assert codes == [-signal.SIGKILL] * 2 * len(STEPS) + [0]
    work = [json.loads(line) for line in (deployment.folder / "work.jsonl").read_text().splitlines()]
    async with Client(deployment.database_url) as client:
        await assert_nothing_recorded_was_repeated(client.handle("chat"), work)


@pytest.fixture
async def browser():
    async with launched("chromium") as browser:
        yield browser


@only_sqlite
async def test_the_page_ends_with_exactly_the_answer_after_a_drain_and_a_kill(deployment, browser, monkeypatch):
    port = unused_port()

    async def start(hang):
        monkeypatch.setenv("HANG", hang)
        app = ["--factory", "tests.apps.gated_chat:hanging_app"]
        node = deployment.spawn([sys.executable, "-m", "uvicorn", *app, "--port", str(port)], port, lease="2s")
        await eventually(node.readiness, "the node")
        return node

    async def shows(paragraphs, words):
        async def has_come():
            found = await texts.all_text_contents()
            return len(found) == paragraphs and len(found[-1].split()) == words

        await eventually(has_come, f"{paragraphs} paragraphs, the last with {words} words")

    node = await start(hang="model-2 9")
    page, errors = await browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    texts, state = page.locator(".text"), page.locator(".state")
    await page.goto(f"http://127.0.0.1:{port}")
    await page.get_by_label("Your message").fill(PROMPT)
    await page.get_by_role("button", name="Send").click()
    await shows(2, 9)
    await asyncio.to_thread(node.terminate)
    await expect(state).to_have_text("Reconnecting")

    node = await start(hang="model-3 4")
    await expect(state).to_have_text("Waiting for you")
    await page.reload()
    await page.get_by_role("button", name="Approve").click()
    await shows(3, 4)
    node.kill()

    await start(hang="never")
    await expect(state).to_have_text("Finished")
    async with Client(deployment.database_url) as client:
        result = await client.handle(await page.evaluate("JSON.parse(sessionStorage.chats)[0].id")).result()
    assert PROMPT in result[0] and "The refund is paid" in result[2]
    assert await texts.all_text_contents() == result
    assert sorted(await page.locator(".tool").all_text_contents()) == NOTES

    await page.reload()
    await expect(state).to_have_text("Finished")
    assert (await texts.all_text_contents(), await page.locator(".approval button").count()) == (result, 0)

    await page.get_by_label("Your message").fill("Again")
    await page.get_by_role("button", name="Send").click()
    await page.get_by_role("button", name="Deny").click()
    await expect(state).to_have_text(["Finished", "Finished"])
    assert (await page.get_by_text("Refunding").count(), await page.get_by_text("was denied").count()) == (1, 1)
    assert errors == []
