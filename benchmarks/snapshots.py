"""PostgreSQL's CPU for each workflow, while another session's old snapshot keeps it from removing dead rows."""

import contextlib

import psutil
import psycopg

from benchmarks.workload import host_on, run_all, running_three

_BACKENDS = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND backend_type LIKE 'client%'"
LOADS = {"unqueued": {}, "queued": {"max_cycles": 20}}
"""With a free slot, a submission starts in its own commit, and leaves no dead entry in the queue's index."""
_WORKFLOWS = 30_000
"""How many run under the snapshot. The last fifth of them are measured."""


def _seconds_by_backend(url):
    seconds = {}
    with psycopg.connect(url) as connection:
        for (pid,) in connection.execute(f"{_BACKENDS} AND pid <> pg_backend_pid()"):
            with contextlib.suppress(psutil.NoSuchProcess):
                seconds[pid] = sum(psutil.Process(pid).cpu_times()[:2])
    return seconds


async def measure(url, load):
    count = _WORKFLOWS // 5

    async def micros_each():
        before = _seconds_by_backend(url)
        await run_all(run_one, count)
        return sum(seconds - before.get(pid, 0) for pid, seconds in _seconds_by_backend(url).items()) / count * 1e6

    async with host_on(url, **LOADS[load]) as host:
        run_one = running_three(host)
        await run_all(run_one, 100)
        usual = await micros_each()
        with psycopg.connect(url) as holder:
            holder.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            holder.execute("SELECT 1")
            await run_all(run_one, 4 * count)
            held = await micros_each()
    return {f"{load}_usual_us": usual, f"{load}_held_us": held, f"{load}_x": held / usual}
