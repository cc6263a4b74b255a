"""How long a process takes to start, and how soon one process acts on what another has written."""

import asyncio
import os
import statistics
import subprocess
import sys
import time

import psutil

from quiesce import Client, Context, Host, workflow

_PROGRAMS = {
    "import_ms": ["-c", "from quiesce import Context, workflow"],
    "help_ms": ["-m", "quiesce", "--help"],
    "status_ms": ["-m", "quiesce", "status"],
    "node_ms": ["-m", "benchmarks.starting", "0"],
}
_SAMPLES = 30
_IDLE_TIME = 4


async def programs(url):
    """Each from its launch to its exit, after a run that has compiled its modules and made the tables."""
    environment = os.environ | {"QUIESCE_DATABASE_URL": url}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)

    def run(arguments):
        began = time.perf_counter()
        subprocess.run([sys.executable, *arguments], env=environment, stdout=subprocess.DEVNULL, check=True)
        return (time.perf_counter() - began) * 1000

    run(_PROGRAMS["node_ms"])
    run(_PROGRAMS["help_ms"])
    return {name: run(arguments) for name, arguments in _PROGRAMS.items()}


async def _now() -> float:
    return time.time()


@workflow
async def signalled(ctx: Context) -> tuple[float, float, float]:
    started = await ctx.step("started", _now)
    await ctx.wait("go")
    woken = time.time()
    await asyncio.sleep(0.02 + started % 0.05)  # The end must not follow the signal by a whole number of polls.
    return started, woken, time.time()


async def wake_ups(url):
    """A client submits to a node in another process, signals the suspended instance, and takes its result."""
    command = [sys.executable, "-m", "benchmarks.starting", "60"]
    with subprocess.Popen(command, env=os.environ | {"QUIESCE_DATABASE_URL": url}, stdout=subprocess.PIPE) as node:
        try:
            node.stdout.readline()
            async with Client(url) as client:
                delays = [await _one_instance(client, n) for n in range(_SAMPLES)]
            idle = _idle_share(psutil.Process(node.pid))
        finally:
            node.terminate()
    medians = (statistics.median(column) * 1000 for column in zip(*delays, strict=True))
    return dict(zip(("submit_ms", "signal_ms", "result_ms"), medians, strict=True)) | {"idle_cpu_percent": idle * 100}


async def _one_instance(client, n):
    await asyncio.sleep(0.02 + n * 0.037 % 0.08)
    submitted = time.time()
    handle = await client.submit(signalled)
    await asyncio.sleep(0.2 + n * 0.029 % 0.08)
    sent = time.time()
    await handle.signal("go")
    started, woken, ended = await handle.result()
    return started - submitted, woken - sent, time.time() - ended


def _idle_share(process):
    before = sum(process.cpu_times()[:2])
    time.sleep(_IDLE_TIME)
    return (sum(process.cpu_times()[:2]) - before) / _IDLE_TIME


async def _serve(seconds):
    async with Host([signalled]):
        print("ready", flush=True)
        await asyncio.sleep(seconds)


if __name__ == "__main__":
    asyncio.run(_serve(float(sys.argv[1])))
