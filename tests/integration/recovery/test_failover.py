"""A database that has gone back, by a failover to a lagging replica or by a restore, under a node that runs on."""

import asyncio
import contextlib

import pytest

from quiesce import Client, Context, Retry, workflow
from tests.support.hosts import log_of, make_host
from tests.support.postgres import PostgresServer
from tests.support.running import forever, steps_of
from tests.support.storage import balance, deposit, execute, open_account
from tests.support.streams import Reader, values_of
from tests.support.waiting import eventually

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def server(postgres):
    with contextlib.closing(PostgresServer()) as own:
        yield own


@pytest.fixture
def url(server):
    with server.database() as url:
        server.add_replica()
        yield url


async def test_an_instance_that_is_claimed_again_stays_known_to_the_drain(database_url):
    running = []

    async def work(execution):
        running.append(execution)
        try:
            await forever()
        finally:
            running.remove(execution)

    @workflow
    async def job(ctx: Context) -> None:
        await ctx.step("work", work, ctx.execution)

    async with make_host(database_url, job) as host:
        handle = await host.submit(job)
        await eventually(lambda: running)
        # In the writer's own batch, so that the claim follows before any poll can see that the cycle has lost it.
        await host._node().store.write(forget_the_claim, handle.id)
        await eventually(lambda: running == [2])
        outcome = await host.drain()
        assert outcome.execution_cycles_force_cancelled_count == 1
        assert (await handle.describe()).status == "Interrupted"
        assert not running


def forget_the_claim(batch, id):
    instance = batch.get(f"default/{id}")
    instance.status, instance.node, instance.executions = "Pending", None, 0
    batch.change(instance)


@pytest.mark.parametrize("next_call", ["step", "transaction", "wait"])
async def test_a_cycle_whose_records_are_lost_starts_again_from_those_that_are_kept(server, url, next_call):
    kept, lagging, lost, failed_over = (asyncio.Event() for _ in range(4))
    open_account(url)

    @workflow
    async def job(ctx: Context) -> list[str]:
        await ctx.step("kept", int)
        kept.set()
        await lagging.wait()
        first = await ctx.wait("first", "item")
        lost.set()
        await failed_over.wait()
        if next_call == "step":
            await ctx.step("next", int)
            # Had that step been stored, it would follow a wait that the database has no record of.
            assert "first" in await steps_of(host, ctx.instance_id)
        elif next_call == "transaction":
            await ctx.transaction("next", deposit)
            assert "first" in await steps_of(host, ctx.instance_id)
        return [first, await ctx.wait("second", "item")]

    async with make_host(url, job) as host:
        handle = await host.submit(job)
        await handle.signal("item", "a")
        await handle.signal("item", "b")
        await kept.wait()
        await asyncio.to_thread(server.lag_replica)
        lagging.set()
        await lost.wait()
        await asyncio.to_thread(server.fail_over)
        failed_over.set()
        assert await handle.result() == ["a", "b"]
        assert len(await log_of(host, handle.id, "ExecutionOrphaned")) == 1
    assert balance(url) == (next_call == "transaction")


@pytest.mark.parametrize("lost", ["item", "checkpoint"])
async def test_a_step_whose_items_or_their_checkpoint_are_lost_leaves_no_gap(server, url, lost):
    lagging, failed_over = asyncio.Event(), asyncio.Event()

    @workflow
    async def job(ctx: Context) -> None:
        async def work():
            if await ctx.get("done") is None:
                ctx.emit("out", "first")
                await lagging.wait()
                if lost == "item":
                    ctx.emit("out", "second")
                ctx.checkpoint("done", True)
                await failed_over.wait()
                if ctx.execution == 1:
                    raise ConnectionError
            ctx.emit("out", "last")

        await ctx.step("work", work, retry=Retry(2, delay="1ms"))

    async with make_host(url, job, checkpoint_batch=1) as host:
        handle = await host.submit(job)
        await Reader(handle).until("first")
        await asyncio.to_thread(server.lag_replica)
        lagging.set()
        await eventually(lambda: handle.get("done"))
        await asyncio.to_thread(server.fail_over)
        failed_over.set()
        await handle.result()
        assert await values_of(handle) == (["first", "second", "last"] if lost == "item" else ["first", "last"])


async def test_a_cycle_whose_reply_is_lost_starts_again_and_replies(server, url):
    taken, lagging, failed_over = (asyncio.Event() for _ in range(3))

    @workflow
    async def job(ctx: Context) -> None:
        await ctx.wait("question")
        taken.set()
        await lagging.wait()
        await ctx.reply("question", "answer")
        await failed_over.wait()

    async with make_host(url, job) as host:
        handle = await host.submit(job)
        asking = asyncio.create_task(handle.ask("question", idempotency_key="once"))
        await taken.wait()
        await asyncio.to_thread(server.lag_replica)
        lagging.set()
        await asking
        await asyncio.to_thread(server.fail_over)
        failed_over.set()
        await handle.result()
    async with Client(url) as client:
        assert await client.handle(handle.id).ask("question", idempotency_key="once") == "answer"


async def test_a_cycle_that_has_lost_nothing_runs_on_through_a_failover(server, url):
    began, failed_over = asyncio.Event(), asyncio.Event()

    @workflow
    async def job(ctx: Context) -> None:
        await ctx.step("kept", int)
        await ctx.step("emit", ctx.emit, "out", 1)
        began.set()
        await ctx.step("work", failed_over.wait, type=bool)

    async with make_host(url, job) as host:
        handle = await host.submit(job)
        await began.wait()
        await asyncio.to_thread(server.lag_replica)
        await asyncio.to_thread(server.fail_over)
        failed_over.set()
        await handle.result()
        assert (await handle.describe()).executions == 1


async def test_subscribers_hear_of_entries_whose_numbers_are_given_again(database_url):
    heard = []
    async with make_host(database_url) as host:
        host.subscribe(lambda entry: heard.append(entry.event))
        await host.pause()
        await host.resume()
        await eventually(lambda: len(heard) == 2)
        execute(database_url, "DELETE FROM quiesce_audit")
        await asyncio.wrap_future(host._node().monitor.refresh())
        await host.pause()
        await eventually(lambda: len(heard) == 3)
