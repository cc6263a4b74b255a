"""PostgreSQL's CPU for each workflow, while another session's old snapshot keeps it from removing dead rows."""

import contextlib

import psutil
import psycopg

from benchmarks.workload import host_on, run_all, running_three

_BACKENDS = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND backend_type LIKE 'client%'"
LOADS = {2: 5_000, 100: 30_000}
"""For each number of callers, how many workflows run under the snapshot. The last fifth of them are measured."""


def _seconds_by_backend(url):
    seconds = {}
    with psycopg.connect(url) as connection:
        for (pid,) in connection.execute(f"{_BACKENDS} AND pid <> pg_backend_pid()"):
            with contextlib.suppress(psutil.NoSuchProcess):
                seconds[pid] = sum(psutil.Process(pid).cpu_times()[:2])
    return seconds


async def measure(url, callers):
    count = LOADS[callers] // 5

    async def micros_each():
        before = _seconds_by_backend(url)
        await run_all(run_one, count, callers)
        return sum(seconds - before.get(pid, 0) for pid, seconds in _seconds_by_backend(url).items()) / count * 1e6

    async with host_on(url) as host:
        run_one = running_three(host)
        await run_all(run_one, 100, callers)
        usual = await micros_each()
        with psycopg.connect(url) as holder:
            holder.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            holder.execute("SELECT 1")
            await run_all(run_one, 4 * count, callers)
            held = await micros_each()
    return {
        f"{callers}_callers_usual_us": usual,
        f"{callers}_callers_held_us": held,
        f"{callers}_callers_x": held / usual,
    }
