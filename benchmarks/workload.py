"""The workflows that are measured, and the closed loop that drives them."""

import asyncio
import itertools
import os
import statistics
import time

from pydantic import BaseModel

from quiesce import Concurrency, Context, Host, Http, workflow

IN_FLIGHT = 100


async def nothing() -> None:
    pass


@workflow(on=[Http("/three")])
async def three(ctx: Context, n: int) -> int:
    for name in ("first", "second", "third"):
        await ctx.step(name, nothing)
    return n


@workflow
async def started_at(ctx: Context) -> float:
    return time.time()


@workflow
async def ticking(ctx: Context) -> None:
    """Steps of 0.2 s without end. Each cycle notes when it began."""
    if path := os.environ.get("BENCHMARK_NOTES"):
        with open(path, "a") as notes:
            notes.write(f"{ctx.instance_id} {ctx.execution} {time.time()}\n")
    for number in range(10_000):
        await ctx.step(f"tick-{number}", asyncio.sleep, 0.2)


@workflow
async def stuck(ctx: Context) -> None:
    await ctx.step("wait", asyncio.Event().wait)


@workflow
async def waiting(ctx: Context) -> None:
    await ctx.wait("never")


class Order(BaseModel):
    sku: str
    count: int


async def reserve(order: Order) -> Order:
    return order


@workflow
async def ordered(ctx: Context, order: Order) -> None:
    for name in ("first", "second", "third"):
        await ctx.step(name, reserve, order)
    await ctx.wait("approved")


@workflow
async def long(ctx: Context, steps: int) -> list[float]:
    times = []
    for number in range(steps):
        await ctx.step(f"step-{number}", nothing)
        times.append(time.perf_counter())
    return times


@workflow
async def fan_out(ctx: Context, count: int) -> int:
    return len(await ctx.map("all", three, range(count)))


@workflow(concurrency=Concurrency(1))
async def limited(ctx: Context) -> None:
    await ctx.step("wait", asyncio.Event().wait)


WORKFLOWS = [three, started_at, ticking, stuck, waiting, ordered, long, fan_out, limited]
host = Host(WORKFLOWS)


def host_on(url, **settings):
    return Host(WORKFLOWS, database_url=url, **{"drain_deadline": 0.1, "shutdown_timeout": 30} | settings)


def running_three(host):
    async def run_one(n):
        if await (await host.submit(three, n)).result() != n:
            raise AssertionError("wrong result")

    return run_one


async def throughput(run_one, seconds, in_flight=IN_FLIGHT):
    """Workflows a second, with `in_flight` callers that each wait for a result before they submit again."""
    numbers, began = itertools.count(), time.perf_counter()

    async def caller():
        while time.perf_counter() - began < seconds:
            await run_one(next(numbers))

    await asyncio.gather(*(caller() for _ in range(in_flight)))
    return next(numbers) / (time.perf_counter() - began)


async def run_all(run_one, count, in_flight=IN_FLIGHT):
    numbers = iter(range(count))

    async def caller():
        for number in numbers:
            await run_one(number)

    await asyncio.gather(*(caller() for _ in range(in_flight)))


async def median_ms(call, times):
    taken = []
    for n in range(times):
        began = time.perf_counter()
        await call(n)
        taken.append(time.perf_counter() - began)
    return statistics.median(taken) * 1000


async def load_and_latency(run_one, seconds):
    await throughput(run_one, 0.5, in_flight=10)
    return {"throughput": await throughput(run_one, seconds), "alone_ms": await median_ms(run_one, 100)}
