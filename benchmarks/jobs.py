"""Jobs without steps, on quiesce and on PgQueuer. A job counts once the database has its end."""

import asyncio
import contextlib
import time

import asyncpg
from pgqueuer import AsyncpgDriver, AsyncpgPoolDriver, Queries, QueueManager

from benchmarks.workload import IN_FLIGHT, run_all
from quiesce import Client, Context, Host, workflow

COUNT = 5_000


class _Runs:
    """Counts the calls of the job's function."""

    def __init__(self):
        self.left = COUNT
        self.first_at = None
        self.all_done = asyncio.Event()

    def note(self):
        self.first_at = self.first_at or time.perf_counter()
        self.left -= 1
        if not self.left:
            self.all_done.set()

    async def rate(self, url, unfinished, began=None):
        """Jobs a second, until the query `unfinished` finds no row."""
        async with contextlib.AsyncExitStack() as stack:
            observer = await asyncpg.connect(url)
            stack.push_async_callback(observer.close)
            await self.all_done.wait()
            while await observer.fetch(f"{unfinished} LIMIT 1"):
                await asyncio.sleep(0.01)
            return COUNT / (time.perf_counter() - (began or self.first_at))


async def _measure(url, submit, working, unfinished):
    """`working(runs)` runs a worker, and gives the way to submit in its process. `submit` needs no worker."""
    await run_all(submit, COUNT)
    runs = _Runs()
    async with working(runs):
        from_backlog = await runs.rate(url, unfinished)
    runs = _Runs()
    async with working(runs) as submit_here:
        began = time.perf_counter()
        await run_all(submit_here, COUNT)
        return {"from_backlog": from_backlog, "with_submissions": await runs.rate(url, unfinished, began)}


async def with_quiesce(url):
    current = None

    @workflow
    async def job(ctx: Context, n: int) -> None:
        current.note()

    @contextlib.asynccontextmanager
    async def working(runs):
        nonlocal current
        current = runs
        async with Host([job], database_url=url) as host:
            yield lambda n: host.submit(job, n)

    async with Host([], database_url=url):
        pass  # It makes the tables.
    async with Client(url) as client:
        unfinished = "SELECT FROM quiesce_instances WHERE finished_at IS NULL"
        return await _measure(url, lambda n: client.submit(job, n), working, unfinished)


async def with_pgqueuer(url):
    """Its tables are durable by default, and it traces nothing. Its batches are raised to fit `IN_FLIGHT`."""
    pool = await asyncpg.create_pool(url, min_size=5, max_size=5)
    producer = Queries(AsyncpgPoolDriver(pool))
    await producer.install()

    def submit(n):
        return producer.enqueue("job", str(n).encode())

    @contextlib.asynccontextmanager
    async def working(runs):
        connection = await asyncpg.connect(url)
        manager = QueueManager(Queries(AsyncpgDriver(connection)))

        @manager.entrypoint("job")
        async def job(_):
            runs.note()

        running = asyncio.create_task(manager.run(batch_size=IN_FLIGHT))
        yield submit
        manager.shutdown.set()
        await running
        await connection.close()

    return await _measure(url, submit, working, "SELECT FROM pgqueuer")
