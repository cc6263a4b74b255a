"""Headless browsers, a server on loopback for them to visit, and the ways in which tests use a page."""

import asyncio
import contextlib
import os
import shutil
import socket
from importlib import metadata

import pytest
import uvicorn
from packaging.version import Version

from tests.support import firefox
from tests.support.waiting import PATIENCE, eventually

# Debian's packages, which are also the names of the programs.
PROGRAMS = {"chromium": "chromium-headless-shell", "firefox": "firefox-esr"}


@contextlib.asynccontextmanager
async def launched(name):
    from playwright.async_api import async_playwright, expect  # Slow to import, and few tests need it.

    if (path := shutil.which(PROGRAMS[name])) is None:
        pytest.skip(f"these tests need a browser: `apt-get install {PROGRAMS[name]}`")
    if name == "firefox" and Version(metadata.version("playwright")) >= Version("1.65"):
        pytest.skip("this Playwright cannot drive Firefox ESR: `pip install -c constraints.txt playwright`")
    expect.set_options(timeout=PATIENCE * 1000)
    options = {
        "chromium": {"chromium_sandbox": os.geteuid() != 0},
        # This channel drives an unpatched Firefox, through WebDriver BiDi.
        "firefox": {
            "channel": "moz-firefox",
            "firefox_user_prefs": firefox.PREFERENCES,
            "env": os.environ | firefox.ENVIRONMENT,
        },
    }
    async with (
        async_playwright() as driver,
        await driver[name].launch(executable_path=path, **options[name]) as browser,
    ):
        yield browser


async def _loaded(page):
    await page.wait_for_load_state()
    # Firefox notes the end just after the load event, and so before it answers this.
    await page.locator("html").count()


async def new_page(context):
    """A page whose `goto` first lets the last page finish loading.

    Firefox would take the end of that load for the end of the new one, and report the new one as interrupted.
    """
    page = await context.new_page()
    goto = page.goto

    async def goto_once_loaded(url, **options):
        await _loaded(page)
        return await goto(url, **options)

    page.goto = goto_once_loaded
    return page


class _Server(uvicorn.Server):
    def capture_signals(self):
        return contextlib.nullcontext()

    @property
    def origin(self):
        return f"http://127.0.0.1:{self.config.port}"


@contextlib.asynccontextmanager
async def served(app):
    """A Uvicorn server for a host that is running already. It has an `origin`."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = _Server(uvicorn.Config(app, lifespan="off", log_config=None, port=listener.getsockname()[1]))
        serving = asyncio.create_task(server.serve([listener]))
        await eventually(lambda: server.started, "the server")
        try:
            yield server
        finally:
            server.should_exit = True
            await serving


def control(within, role, name):
    return within.get_by_role(role, name=name, exact=True)


async def confirm(page, name):
    """Press a button of the open dialog, and wait for the page that follows."""
    await follow(page, control(page.get_by_role("dialog"), "button", name).click())


async def follow(page, action):
    """Await the action, and wait for the page that it leads to."""
    # A click on a link does not wait for the load event, which would then be taken for that of the next page.
    await _loaded(page)
    async with page.expect_event("load"):
        await action
