"""Workflows a second along each of the engine's busy paths. All of it must run on release 1.0 too."""

import asyncio
import contextlib
import sys
import time

from sqlalchemy import text

from benchmarks import speed
from benchmarks.workload import IN_FLIGHT, nothing, three, throughput
from quiesce import Context, Host, workflow

PATHS = ("async_steps", "alone", "plain_steps", "transaction", "signal", "ordered_by", "http")


def _nothing_in_a_thread() -> None:
    pass


def _select(session) -> None:
    session.execute(text("SELECT 1"))


@workflow
async def plain_steps(ctx: Context, n: int) -> int:
    for name in ("first", "second", "third"):
        await ctx.step(name, _nothing_in_a_thread)
    return n


@workflow
async def transaction(ctx: Context, n: int) -> int:
    await ctx.transaction("select", _select)
    return n


@workflow
async def signal(ctx: Context, n: int) -> int:
    return await ctx.wait("go")


@workflow(ordered_by=lambda n: str(n % 50))
async def ordered_by(ctx: Context, n: int) -> int:
    await ctx.step("only", nothing)
    return n


_WORKFLOWS = {
    "async_steps": three,
    "alone": three,
    "plain_steps": plain_steps,
    "transaction": transaction,
    "signal": signal,
    "ordered_by": ordered_by,
}


@contextlib.asynccontextmanager
async def _running_in_process(url, path):
    async def run_one(n):
        handle = await host.submit(_WORKFLOWS[path], n)
        if path == "signal":
            await handle.signal("go", n)
        if await handle.result() != n:
            raise AssertionError("wrong result")

    async with Host([_WORKFLOWS[path]], database_url=url) as host:
        yield run_one


async def take_turns(url, path):
    """For each number of seconds on standard input, run that long and print the count of workflows and the time."""
    async with speed.running_over_http(url) if path == "http" else _running_in_process(url, path) as run_one:
        while line := await asyncio.to_thread(sys.stdin.readline):
            began = time.perf_counter()
            rate = await throughput(run_one, float(line), 1 if path == "alone" else IN_FLIGHT)
            took = time.perf_counter() - began
            print(rate * took, took, flush=True)
