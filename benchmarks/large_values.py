"""The memory that large values take on their way through a node, and the size of SQLite's WAL afterwards."""

import asyncio
import resource
import sys
from pathlib import Path

from quiesce import Context, Host, workflow

KINDS = ("inputs", "step_results", "workflow_results", "signals", "passed_through")
_IN_FLIGHT = 100
_SIZE = int(1.9 * 2**20)
_MIB = 2**20


async def _make(n: int) -> str:
    return f"{n:03}".ljust(_SIZE, "x")


async def _echo(value: str) -> str:
    return value


async def _length(value: str) -> int:
    return len(value)


@workflow
async def inputs(ctx: Context, value: str) -> int:
    return await ctx.step("length", _length, value)


@workflow
async def step_results(ctx: Context, n: int) -> int:
    return await ctx.step("length", _length, await ctx.step("make", _make, n))


@workflow
async def workflow_results(ctx: Context, n: int) -> str:
    return await _make(n)


@workflow
async def signals(ctx: Context, n: int) -> int:
    return await ctx.step("length", _length, await ctx.wait("value", type=str))


@workflow
async def passed_through(ctx: Context, value: str) -> str:
    return await ctx.step("echo", _echo, value)


async def _run_one(host, kind, n):
    handle = await host.submit(kind, await _make(n) if kind in ("inputs", "passed_through") else n)
    if kind == "signals":
        await handle.signal("value", await _make(n))
    result = await handle.result()
    assert (len(result) if isinstance(result, str) else result) == _SIZE


async def peak(url, kind):
    """The callers are in the node's process, so their own copies count too."""
    async with Host([inputs, step_results, workflow_results, signals, passed_through], database_url=url) as host:
        await asyncio.gather(*(_run_one(host, kind, n) for n in range(_IN_FLIGHT)))
        highest = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        figures = {f"peak_mib_{kind}": highest / _MIB}
        if url.startswith("sqlite") and kind == KINDS[0]:
            for _ in range(3):
                await (await host.submit(inputs, "small")).result()
            figures["wal_mib_afterwards"] = Path(url.removeprefix("sqlite:///") + "-wal").stat().st_size / _MIB
        return figures
