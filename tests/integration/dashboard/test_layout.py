"""The header and the wide tables, at the widths between a phone and a desktop."""

import pytest
from playwright.async_api import expect

from quiesce import Every
from tests.support.operating import Shop


@pytest.fixture
async def host(sqlite_url):
    async with Shop(sqlite_url).host() as host:
        yield host


async def header_heights(page):
    heights = []
    for width in (1280, 1210, 1024, 768, 360, 320):
        await page.set_viewport_size({"width": width, "height": 740})
        heights.append((await page.locator(".top").bounding_box())["height"])
        assert await page.evaluate("document.documentElement.scrollWidth") <= width
    return heights


async def test_the_badge_of_a_pause_does_not_move_the_page(page, host):
    await page.goto("throttles")
    await page.locator(".who").evaluate("who => who.textContent = 'a.long.name@operations.example.com'")
    before = await header_heights(page)
    await host.pause("upgrade")
    await expect(page.locator(".top")).to_contain_text("Paused")
    assert await header_heights(page) == before


async def test_the_widest_tables_fit_a_tablet(page, host):
    await host.schedule("nightly-report", "quick", Every("1d"))
    await host.drain()  # Each row gains a long badge.
    await page.set_viewport_size({"width": 768, "height": 1024})
    for path in ("schedules", "workflows"):
        await page.goto(path)
        table = await page.locator("table").bounding_box()
        assert table["x"] + table["width"] <= 768, path
