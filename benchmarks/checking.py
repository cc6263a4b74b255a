"""`quiesce check --all`: how fast it replays, and whether its memory grows with the number of instances."""

import json
import os
import subprocess
import sys
import time

from benchmarks.growth import clone
from benchmarks.workload import host_on, ordered
from tests.support.hosts import reaches


def _check(url):
    """Run the command, and return the instances that it checked, its seconds and its peak megabytes."""
    command = [sys.executable, "-m", "quiesce", "check", "benchmarks.workload:host", "--all", "--json"]
    began = time.perf_counter()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, "--database-url", url], **pipes) as process:
        report = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    if not report["ok"]:
        raise AssertionError(report["findings"])
    return report["checked"], time.perf_counter() - began, usage.ru_maxrss / 1024


async def measure(url):
    figures = {}
    for id, copies in (("few", 10_000), ("many", 90_000)):
        async with host_on(url, lease="1h") as host:
            await reaches(await host.submit(ordered, {"sku": "A-7", "count": 2}, id=id), "Suspended")
            await clone(url, host, id, copies - 1)
        checked, seconds, megabytes = _check(url)
        figures |= {f"per_second_of_{checked}": checked / seconds, f"peak_mb_of_{checked}": megabytes}
    return figures
