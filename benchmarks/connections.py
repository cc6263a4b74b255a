"""Counts the PostgreSQL connections of one scope's node, as the server sees them."""

import asyncio
import statistics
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
    """The median and the most that were open in each state, among samples 10 ms apart."""
    figures = {}
    async with await psycopg.AsyncConnection.connect(url, autocommit=True) as observer:

        async def sample(state, *callers):
            running = [asyncio.create_task(caller) for caller in callers]
            counts, end = [], time.monotonic() + _SECONDS
            while time.monotonic() < end:
                counts.append((await (await observer.execute(_COUNT)).fetchone())[0])
                await asyncio.sleep(0.01)
            await asyncio.gather(*running)
            figures.update({state: statistics.median(counts), f"{state}_most": max(counts)})

        async with Host([empty, transacting], database_url=url) as host:
            await asyncio.sleep(_SECONDS)
            await sample("idle_node")
            await sample("busy_node", *(_call(host, empty) for _ in range(30)))
            await sample("with_transactions", *(_call(host, transacting) for _ in range(30)))
            await asyncio.sleep(_SECONDS + 1)
            await sample("idle_node_afterwards")
            async with Client(url) as client:
                await (await client.submit(empty)).result()
                await sample("node_and_client")
        return figures


async def _call(host, workflow):
    end = time.monotonic() + _SECONDS
    while time.monotonic() < end:
        handle = await host.submit(workflow)
        await handle.result()
        await handle.describe()
