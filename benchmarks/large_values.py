"""The memory that large values take on their way through a node, and the size of SQLite's WAL afterwards."""

import asyncio
import resource
import sys
from pathlib import Path

import httpx2

from benchmarks.processes import deployment_on
from quiesce import Client, Context, Host, Http, workflow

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
async def results(ctx: Context, n: int) -> str:
    return await ctx.step("make", _make, n)


@workflow
async def signals(ctx: Context, n: int) -> int:
    return await ctx.step("length", _length, await ctx.wait("value", type=str))


@workflow(on=[Http("/passed-through")])
async def passed_through(ctx: Context, value: str) -> str:
    return await ctx.step("echo", _echo, value)


WORKFLOWS = [results, signals, passed_through]
served = Host(WORKFLOWS)


def _peak_mib(who):
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / _MIB


async def _run_one(host, kind, n):
    handle = await host.submit(kind, await _make(n) if kind == "passed_through" else n)
    if kind == "signals":
        await handle.signal("value", await _make(n))
    result = await handle.result()
    assert (len(result) if isinstance(result, str) else result) == _SIZE


async def peak(url, kind):
    """The callers are in the node's process, so their own copies count too."""
    async with Host(WORKFLOWS, database_url=url) as host:
        await asyncio.gather(*(_run_one(host, kind, n) for n in range(_IN_FLIGHT)))
        figures = {f"peak_mib_{kind}": _peak_mib(resource.RUSAGE_SELF)}
        if url.startswith("sqlite") and kind == "passed_through":
            for _ in range(3):
                await (await host.submit(passed_through, "small")).result()
            figures["wal_mib_afterwards"] = Path(url.removeprefix("sqlite:///") + "-wal").stat().st_size / _MIB
        return figures


async def stored_backlog(url):
    """A node starts on inputs that a client has stored, and passes each through."""
    async with Host([], database_url=url), Client(url) as client:
        ids = [(await client.submit(passed_through, await _make(n))).id for n in range(_IN_FLIGHT)]
    async with Host(WORKFLOWS, database_url=url) as host:
        for id in ids:
            assert len(await host.handle(id).result()) == _SIZE
        return {"peak_mib_stored_backlog": _peak_mib(resource.RUSAGE_SELF)}


async def through_http(url):
    """The server's process alone, while 100 requests at once each wait for their input to come back."""

    async def post(client, n):
        response = await client.post("/passed-through", content=f'"{await _make(n)}"')
        assert response.status_code == 200 and len(response.content) > _SIZE, response.text[:200]

    with deployment_on(url) as deployment:
        server = deployment.start("benchmarks.large_values:served")
        options = {"headers": {"Prefer": "wait=120"}, "timeout": 120, "trust_env": False}
        async with httpx2.AsyncClient(base_url=server.http.base_url, **options) as client:
            await asyncio.gather(*(post(client, n) for n in range(_IN_FLIGHT)))
    return {"peak_mib_through_http": _peak_mib(resource.RUSAGE_CHILDREN)}
