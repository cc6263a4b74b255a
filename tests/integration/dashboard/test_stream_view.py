"""Streams on the page of one instance."""

import asyncio

import pytest
from playwright.async_api import expect

from quiesce import Context, Retry, workflow
from quiesce.storage.inspection import stream_tails
from tests.support.dashboard import logged_in
from tests.support.hosts import make_host


@pytest.fixture
def may_fail():
    return asyncio.Event()


@pytest.fixture
async def host(sqlite_url, may_fail):
    @workflow
    async def answer(ctx: Context):
        async def generate():
            if ctx.attempt == 1:
                ctx.emit("tokens", "<b>Kept</b>, ")
                ctx.checkpoint("written", 1)
                ctx.emit("tokens", "and wrong.")
                await may_fail.wait()
                raise ConnectionError
            ctx.emit("tokens", "and right.")

        await ctx.step("generate", generate, retry=Retry(2, delay=0))

    async with make_host(sqlite_url, answer) as host:
        yield host


async def test_a_stream_is_shown_live_as_text_without_what_was_retracted(page, host, may_fail):
    handle = await host.submit("answer", id="chat")
    async for item in handle.stream("tokens"):
        if item.offset == 2:
            break
    await page.goto("instances/chat")
    stream = page.get_by_label("Stream tokens")
    await expect(stream.locator("pre")).to_have_text("<b>Kept</b>, and wrong.")
    may_fail.set()
    await expect(stream.locator("pre")).to_have_text("<b>Kept</b>, and right.")
    await expect(stream).to_contain_text("Output of an earlier attempt was retracted, and is not shown: generate")


async def test_only_the_end_of_a_long_stream_is_shown(database_url):
    @workflow
    async def verbose(ctx: Context):
        async def write():
            for n in range(5_000):
                ctx.emit("lines", {"line": n, "by": "é"})
            ctx.emit("huge", "x" * 100_000)
            for n in range(stream_tails.STREAMS):
                ctx.emit(f"other-{n}", "one")
                ctx.emit(f"other-{n}", "two")

        await ctx.step("write", write)

    async with make_host(database_url, verbose) as host, logged_in(host) as visitor:
        await (await host.submit(verbose, id="verbose")).result()
        page = await visitor.read("instances/verbose")
    assert len(page) < 3 * stream_tails.CHARACTERS
    assert '{"line": 4999, "by": "é"}' in page and '{"line": 0,' not in page
    for said in ("of 5,000 items", "too long to show", "2 items one two", "its first 10 streams"):
        assert said in page
