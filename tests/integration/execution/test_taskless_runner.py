"""A first cycle has no task but its workflow's, until its runner has something to decide."""

import asyncio

from quiesce import workflow
from tests.support import only_sqlite
from tests.support.hosts import log_of, make_host
from tests.support.waiting import eventually

pytestmark = only_sqlite


async def test_a_plain_workflow_takes_one_task(database_url):
    started = []

    def count_task(loop, coroutine, **options):
        started.append(coroutine.__name__)
        return asyncio.Task(coroutine, loop=loop, **options)

    @workflow
    async def job(ctx):
        await ctx.step("only", asyncio.sleep, 0)

    loop = asyncio.get_running_loop()
    factory = loop.get_task_factory()
    async with make_host(database_url, job) as host:
        counts = []
        for _ in range(5):  # The node's own loops start tasks now and then.
            started.clear()
            loop.set_task_factory(count_task)
            await (await host.submit(job)).result()
            counts.append(len(started))
        loop.set_task_factory(factory)
    assert min(counts) == 1


async def test_code_that_cancels_every_task_does_not_fail_the_workflow(database_url):
    tasks = []

    async def hang_once():
        tasks.append(asyncio.current_task())
        if len(tasks) == 1:
            await asyncio.Event().wait()

    @workflow
    async def job(ctx):
        await ctx.step("hang", hang_once)

    async with make_host(database_url, job) as host:
        handle, node = await host.submit(job), host._node()
        await eventually(lambda: tasks)
        # These are the two among all tasks that belong to the cycle.
        for task in (tasks[0], node.dispatcher.launcher._stand_in):
            task.cancel()
        await eventually(lambda: len(tasks) > 1 or not len(node.registry))
        assert "WorkflowFaulted" not in [entry["event"] for entry in await log_of(host, handle.id)]
