"""A first cycle has no task but its workflow's, until its runner has something to decide."""

import asyncio
import contextlib

import pytest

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


@pytest.mark.parametrize("has_task", [False, True], ids=["about-to-get-its-task", "its-task-has-not-begun"])
@pytest.mark.parametrize("goes_on", [False, True], ids=["unwinds", "goes-on"])
async def test_nor_does_it_while_the_runner_is_given_a_task(database_url, monkeypatch, has_task, goes_on):
    tasks, late_steps = [], []

    @workflow
    async def job(ctx):
        tasks.append(asyncio.current_task())
        with contextlib.suppress(*[asyncio.CancelledError] * goes_on):
            await ctx.wait("never")
        await asyncio.sleep(0)
        await ctx.step("late", late_steps.append, 1)

    def cancel_all():
        for task in (*tasks, *launcher.tasks, launcher._stand_in):
            task.cancel()

    def give_task_and_cancel(runner, cycle):
        give_task(runner, cycle)
        if has_task:
            asyncio.get_running_loop().call_soon(cancel_all)
        else:
            cancel_all()

    async with make_host(database_url, job, lease="1h", recovery_interval="1h") as host:
        node = host._node()
        launcher = node.dispatcher.launcher
        give_task = launcher.give_task
        monkeypatch.setattr(launcher, "give_task", give_task_and_cancel)
        handle = await host.submit(job)
        await eventually(lambda: tasks and tasks[0].done() and not len(node.registry))
        assert ((await handle.describe()).status, late_steps) == ("Executing", [])
