"""What long-lived work costs as it grows. All of it must run on release 1.0 too."""

import asyncio
import contextlib
import importlib
import time
from unittest import mock

import quiesce.storage
from quiesce import Context, Host, workflow

_POLL = 0.002
_SETTLING_TIME = 0.13
_STEPS = 500
_SAMPLES = 10


async def text(size: int) -> str:
    return "x" * size


@workflow
async def agent(ctx: Context, size: int) -> None:
    for turn in range(10_000):
        await ctx.step(f"think-{turn}", text, size)
        await ctx.wait(f"turn-{turn}")


@workflow
async def recorded(ctx: Context, size: int) -> None:
    for number in range(_STEPS):
        await ctx.step(f"step-{number}", text, size)
    await ctx.wait("go")


@workflow
async def wide(ctx: Context, count: int) -> None:
    await asyncio.gather(*(ctx.wait(f"go-{number}") for number in range(count)))


def _host(url):
    return Host([agent, recorded, wide], database_url=url)


async def _suspended(handle, pause=_POLL):
    """A signal makes its instance Pending in its own commit, so this cannot see the suspension before it."""
    while True:
        await asyncio.sleep(pause)
        if (await handle.describe()).status == "Suspended":
            return
        pause = max(pause / 10, _POLL)


async def _seconds_for_turns(host, count, size, limit):
    """Past `limit`, the remaining turns count at the pace of the last ten, which understates a cost that grows."""
    times = [time.perf_counter()]
    handle = await host.submit(agent, size)
    for turn in range(count):
        await _suspended(handle)
        await handle.signal(f"turn-{turn}")
        times.append(time.perf_counter())
        if times[-1] - times[0] > limit and turn >= 10:
            break
    await handle.cancel(force=True)
    left = count + 1 - len(times)
    return times[-1] - times[0] + left * (times[-1] - times[-11]) / 10


async def turns(url, limit):
    figures = {}
    async with _host(url) as host:
        await _seconds_for_turns(host, 10, 1, limit)
        for name, count, size in (("20kb", 40, 20_000), ("small", 300, 1)):
            few, many = [await _seconds_for_turns(host, it, size, limit) for it in (count, 10 * count)]
            figures |= {f"{name}_{count}_turns_s": few, f"{name}_{10 * count}_turns_s": many}
            figures[f"{name}_turns_ratio"] = many / few
    return figures


async def cold_replay(url):
    """The best of three for each size, on a node that has not run the instances."""
    ids = {f"{size}-{number}": size for number in range(3) for size in (16_000, 17_000)}
    async with _host(url) as host:
        for handle in [await host.submit(recorded, size, id=id) for id, size in ids.items()]:
            await _suspended(handle, 0.1)
    best = {}
    async with _host(url) as host:
        for id, size in ids.items():
            began = time.perf_counter()
            await host.handle(id).signal("go")
            await host.handle(id).result()
            best[size] = min(best.get(size, 1e9), (time.perf_counter() - began) * 1000)
    return {"replay_16kb_ms": best[16_000], "replay_17kb_ms": best[17_000], "replay_ratio": best[17_000] / best[16_000]}


@contextlib.contextmanager
def _counting_statements():
    """Gives a list that grows with each statement, except for the one that writes a batch's rows to a table."""
    folder = "backends." if hasattr(quiesce.storage, "backends") else ""
    statement = importlib.import_module(f"quiesce.storage.{folder}statements").Statement
    sent, sql = [], statement.sql
    with mock.patch.object(statement, "sql", lambda *args: sent.append(None) or sql(*args)):
        yield sent


async def _cost_of_gather(host, count):
    """Statements and CPU seconds for all signals, from evenly spaced ones. Each waits 100 ms for the suspension."""
    handle = await host.submit(wide, count)
    stride = count // _SAMPLES
    statements = cpu = 0
    for sample in range(_SAMPLES):
        number = sample * stride + stride // 2
        await asyncio.gather(*(handle.signal(f"go-{it}") for it in range(max(number - stride + 1, 0), number)))
        await _suspended(handle, _SETTLING_TIME)
        with _counting_statements() as sent:
            began = time.process_time()
            await handle.signal(f"go-{number}")
            await _suspended(handle, _SETTLING_TIME)
            cpu += time.process_time() - began
        statements += len(sent)
    await handle.cancel(force=True)
    return statements * stride, cpu * stride


async def gather(url):
    async with _host(url) as host:
        few, many = [await _cost_of_gather(host, count) for count in (40, 400)]
    figures = {}
    for name, of_few, of_many in zip(("statements", "cpu_s"), few, many, strict=True):
        figures |= {f"gather_40_{name}": of_few, f"gather_400_{name}": of_many}
        figures[f"gather_{name.removesuffix('_s')}_ratio"] = of_many / of_few
    return figures
