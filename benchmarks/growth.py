"""Whether costs stay flat as histories, fan-outs, queues and tables grow."""

import asyncio
import itertools
import statistics
import time

import psutil

from benchmarks.copies import copy_instance
from benchmarks.workload import (
    fan_out,
    host_on,
    limited,
    long,
    median_ms,
    running_three,
    three,
    throughput,
    waiting,
)
from tests.support.hosts import ADMIN, SECRET, admin, http, reaches
from tests.support.waiting import eventually


def _megabytes():
    return psutil.Process().memory_info().rss / 1e6


async def long_history(url):
    async with host_on(url) as host:
        times = await (await host.submit(long, 10_000)).result()
    costs = [(later - earlier) * 1000 for earlier, later in itertools.pairwise(times)]
    return {"first_step_ms": statistics.median(costs[:1000]), "last_step_ms": statistics.median(costs[-1000:])}


async def fan_outs(url):
    """The small maps run before and after the large one, so that a change in the machine's speed meets both."""
    async with host_on(url) as host:

        async def run(count):
            began = time.perf_counter()
            await (await host.submit(fan_out, count)).result()
            return time.perf_counter() - began

        times = [await run(count) for count in (*[1_000] * 4, 10_000, *[1_000] * 4)]
    return {"map_10k_s": times.pop(4), "map_1k_s": statistics.mean(times)}


async def full_key(url):
    """Alternates between a scope with 100,000 instances behind one key and a scope with none."""
    async with host_on(url, scope="free") as free, host_on(url, scope="blocked") as blocked:
        # The key's one running instance takes a slot in both scopes.
        await free.submit(limited)
        await blocked.submit(limited)
        parked = await blocked.submit(limited)

        async def is_parked():
            return (await parked.describe()).held_by

        await eventually(is_parked)
        await clone(url, blocked, parked.id, 100_000)
        rates = [await throughput(running_three(host), 1) for host in (free, blocked) * 5]
    return {"free_throughput": statistics.median(rates[::2]), "blocked_throughput": statistics.median(rates[1::2])}


async def memory(url, count):
    async with host_on(url) as host:
        run_one, readings = running_three(host), []

        async def caller():
            for n in range(count // 1_000):
                await run_one(n)

        for _ in range(10):
            await asyncio.gather(*(caller() for _ in range(100)))
            readings.append(_megabytes())
    return {"first_tenth_mb": readings[0], "last_tenth_mb": readings[-1]}


async def clone(url, host, id, count):
    """Copy one instance with its steps and log, spread over the past day. Running them would take ten times longer."""
    tables = ["quiesce_steps", "quiesce_log"]
    await asyncio.to_thread(copy_instance, url, id, count, tables, scope=host._node().store.scope)

    async def is_back():
        return host._node().outage() is None

    await eventually(is_back)


async def _costs(host):
    async with http(host) as client:
        return {
            "submit": await median_ms(lambda n: host.submit(three, n, delay="1d"), 50),
            "run": await median_ms(running_three(host), 50),
            "status": await median_ms(lambda _: client.get(f"{ADMIN}/status"), 50),
            "list": await median_ms(lambda _: client.get(f"{ADMIN}/instances?status=Finished&limit=50"), 50),
        }


async def big_tables(url, count):
    """The costs before and after `count` finished instances and a tenth as many suspended ones; then their deletion."""
    options = {"admin_secret": SECRET, "lease": "1h"}
    async with host_on(url, admin_auth=False, **options) as host:
        await throughput(running_three(host), 0.3)
        figures = {f"{name}_empty_ms": cost for name, cost in (await _costs(host)).items()}
        finished, suspended = await host.submit(three, 0, id="finished"), await host.submit(waiting, id="suspended")
        await finished.result()
        await reaches(suspended, "Suspended")
        await clone(url, host, "finished", count)
        await clone(url, host, "suspended", count // 10)
        figures |= {f"{name}_full_ms": cost for name, cost in (await _costs(host)).items()}
        figures["usual_throughput"] = await throughput(running_three(host), 4)
    return figures | await _retention(url, options)


async def _retention(url, options):
    """Work goes on at full load for the first 20 seconds of the deletion, and then the rest is waited for."""
    began = time.monotonic()
    async with host_on(url, retention="1m", recovery_interval="1s", **options) as host:
        rate = await throughput(running_three(host), 20)
        readings = [_megabytes()]
        while (await admin(host, "GET", "instances?status=Finished&until=2m&limit=1"))["items"]:
            await asyncio.sleep(1)
            readings.append(_megabytes())
    deletion = {"deletion_s": time.monotonic() - began, "deletion_throughput": rate}
    return deletion | {"deletion_first_mb": readings[0], "deletion_peak_mb": max(readings)}
