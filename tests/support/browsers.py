"""Headless browsers, a server on loopback for them to visit, and the ways in which tests use a page."""

import asyncio
import contextlib
import os
import shutil
import socket

import pytest
import uvicorn

from tests.support.waiting import PATIENCE, eventually


@contextlib.asynccontextmanager
async def launched(name):
    from playwright.async_api import async_playwright, expect  # Slow to import, and few tests need it.

    if (path := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("these tests need Chromium: `apt-get install chromium`")
    expect.set_options(timeout=PATIENCE * 1000)
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=path, chromium_sandbox=os.geteuid() != 0)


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
    async with page.expect_event("load"):
        await control(page.get_by_role("dialog"), "button", name).click()
