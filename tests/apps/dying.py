"""A node whose own threads and loops can be made to die."""

import asyncio
import contextlib
import sys
import threading
from unittest import mock

from quiesce import Context, Host, workflow
from quiesce.storage.backends.postgres.connection import PostgresConnection
from quiesce.storage.backends.sqlite.connection import SqliteConnection
from quiesce.storage.schema.scope import Clock
from tests.apps.trail import leave

# The writer and the heartbeat die inside a transaction.
_PLACES = {
    "writer": [(Clock, "read")],
    "heartbeat": [(SqliteConnection, "commit"), (PostgresConnection, "commit")],
    "monitor": [(Clock, "read")],
}


def raise_in_thread(name):
    """Have the thread raise SystemExit once, at a fixed place: just anywhere, it could break one of Python's locks."""
    patches, is_due = contextlib.ExitStack(), threading.Event()

    def exiting(method):
        def call(*args):
            if is_due.is_set() and threading.current_thread().name == f"quiesce-{name}":
                patches.close()
                raise SystemExit
            return method(*args)

        return call

    for owner, method in _PLACES[name]:
        patches.enter_context(mock.patch.object(owner, method, exiting(getattr(owner, method))))
    is_due.set()


@workflow
async def slow(ctx: Context) -> None:
    async def work():
        leave("began")
        await asyncio.Event().wait()

    await ctx.step("work", work)


@workflow
async def kill_thread(ctx: Context, name: str) -> None:
    await ctx.step("kill", raise_in_thread, name)


@workflow
async def exit_in_callback(ctx: Context) -> None:
    async def work():
        asyncio.get_running_loop().call_soon(sys.exit, 3)
        asyncio.get_running_loop().call_soon(asyncio.get_running_loop().stop)

    await ctx.step("exit", work)


host = Host([slow, kill_thread, exit_in_callback])
