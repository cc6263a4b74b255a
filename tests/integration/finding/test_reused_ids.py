"""L12: what is left of a deleted instance does not act on the next one with its id."""

import asyncio
import threading

import pytest

from quiesce import Context, workflow
from tests.support.hosts import make_host, reaches
from tests.support.probes import Probe
from tests.support.storage import execute
from tests.support.waiting import PATIENCE, eventually


@workflow
async def waiting(ctx: Context) -> str:
    return await ctx.wait("go")


@pytest.mark.parametrize("checkpoints", [False, True])
async def test_a_thread_of_a_deleted_instance_writes_nothing_into_the_next(database_url, checkpoints):
    began, may_write, has_written = threading.Event(), threading.Event(), threading.Event()
    probe = Probe(shut=["anew"])

    @workflow
    async def erased(ctx: Context) -> None:
        def work():
            began.set()
            assert may_write.wait(PATIENCE)
            ctx.emit("words", "old")
            if checkpoints:
                ctx.progress(7, 9)
                ctx.checkpoint("cursor", "old")
            has_written.set()

        await ctx.step("work", work)

    @workflow
    async def anew(ctx: Context) -> None:
        await ctx.step("work", probe.work, "anew")

    async with make_host(database_url, erased, anew, cancel_grace=0.01, checkpoint_batch=1) as host:
        node = host._node()
        old = await host.submit(erased, id="same")
        await eventually(began.is_set)
        [cycle] = node.registry.cycles()
        await old.cancel(force=True)
        await eventually(lambda: not node.registry)
        await old.delete()
        new = await host.submit(anew, id="same")
        await probe.sees("anew")

        may_write.set()
        await eventually(lambda: has_written.is_set() and cycle.variables.streams.pending is None)
        with cycle.variables.lock:  # It is held until the write is queued.
            written = node.store.write(lambda batch: None)
        await written
        assert ((await new.describe()).progress, await new.get("cursor", None)) == (None, None)
        probe.shut.clear()
        await new.result()
        assert [item.value async for item in new.stream("words")] == []


async def test_cancelling_an_instance_spares_the_child_of_a_deleted_one_with_its_id(database_url):
    @workflow
    async def parent(ctx: Context) -> None:
        child = asyncio.create_task(ctx.run("child", waiting.call()))
        await ctx.wait("leave")
        child.cancel()

    async with make_host(database_url, parent, waiting) as host:
        old = await host.submit(parent, id="same")
        await reaches(old, "Suspended")
        [child] = [host.handle(it.id) async for it in host.instances(parent="same")]
        await old.signal("leave")
        await old.result()
        await old.delete()
        new = await host.submit(waiting, id="same")
        await reaches(new, "Suspended")
        await new.cancel()
        await child.signal("go", "spared")
        assert await child.result() == "spared"


async def test_a_cancel_reaches_a_child_that_release_1_0_has_dated_before_its_parent(database_url):
    @workflow
    async def parent(ctx: Context) -> None:
        await ctx.run("child", waiting.call())

    async with make_host(database_url, parent, waiting) as host:
        handle = await host.submit(parent, id="parent")
        await reaches(handle, "Suspended")
        [child] = [host.handle(it.id) async for it in host.instances(parent="parent")]
        await reaches(child, "Suspended")
        execute(database_url, "UPDATE quiesce_instances SET created_at = created_at - 5000000 WHERE parent IS NOT NULL")
        await handle.cancel(force=True)
        assert (await child.describe()).status == "Cancelled"
