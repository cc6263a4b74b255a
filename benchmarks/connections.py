"""Counts the PostgreSQL connections of one scope's node, as the server sees them."""

import asyncio
import time

import psycopg

from quiesce import Client, Context, Host, workflow

_COUNT = "SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database() AND backend_type LIKE 'client%'"
_SECONDS = 3


@workflow
async def empty(ctx: Context) -> None:
    await ctx.step("step", asyncio.sleep, 0, type=None)


def _slow(session) -> None:
    time.sleep(0.02)


@workflow
async def transacting(ctx: Context) -> None:
    await ctx.transaction("transaction", _slow)


async def count(url):
    """The most that were open in each state, among samples 10 ms apart."""
    async with await psycopg.AsyncConnection.connect(url, autocommit=True) as observer:

        async def most(*callers):
            running = [asyncio.create_task(caller) for caller in callers]
            counts, end = [], time.monotonic() + _SECONDS
            while time.monotonic() < end:
                counts.append((await (await observer.execute(_COUNT)).fetchone())[0])
                await asyncio.sleep(0.01)
            await asyncio.gather(*running)
            return max(counts)

        figures = {}
        async with Host([empty, transacting], database_url=url) as host:
            await asyncio.sleep(_SECONDS)
            figures["idle_node"] = await most()
            figures["busy_node"] = await most(*(_call(host, empty) for _ in range(30)))
            figures["with_transactions"] = await most(*(_call(host, transacting) for _ in range(30)))
            await asyncio.sleep(_SECONDS + 1)
            figures["idle_node_afterwards"] = await most()
            async with Client(url) as client:
                await (await client.submit(empty)).result()
                figures["node_and_client"] = await most()
        return figures


async def _call(host, workflow):
    end = time.monotonic() + _SECONDS
    while time.monotonic() < end:
        handle = await host.submit(workflow)
        await handle.result()
        await handle.describe()
