import asyncio

import pytest
from sqlalchemy import func, select

from quiesce import InstanceNotFound, workflow
from quiesce.recovery.builtin import Retention
from quiesce.storage.backends.statements import Statement
from quiesce.storage.cleanup import retention
from quiesce.storage.records import steps
from quiesce.storage.schema import tables
from tests.support.hosts import admin, advance, log_of, make_host, reaches
from tests.support.waiting import eventually


@workflow
async def quick(ctx, fail: bool = False):
    await ctx.set("note", await ctx.step("work", lambda: 1))
    if fail:
        raise ValueError("no")


@workflow
async def waiting(ctx):
    await ctx.wait("first")
    await ctx.wait("second")


def host_for(database_url, *workflows, **settings):
    return make_host(database_url, *workflows, **{"lease": "3650d", "recovery_interval": "3650d"} | settings)


async def sweep(host, after):
    advance(after, host)
    job = Retention(host._node())
    await job.recover(await job.states())
    return {item["id"] for item in (await admin(host, "GET", "instances?limit=1000"))["items"]}


async def count(host, table):
    return await host._node().store.read(
        lambda reader: reader.value(Statement(select(func.count()).select_from(table)))
    )


async def test_ended_instances_go_with_all_their_rows_and_live_ones_stay(database_url):
    async with host_for(database_url, quick, waiting) as host:
        ended = [await host.submit(quick, id=f"ended-{n}") for n in range(30)]
        await asyncio.gather(*(handle.result() for handle in ended))
        live = await host.submit(waiting, id="live")
        await reaches(live, "Suspended")
        assert len(await sweep(host, "6d")) == 31
        assert await sweep(host, "2d") == {"live"}
        assert (await count(host, tables.steps), await count(host, tables.variables)) == (1, 0)
        assert await count(host, tables.log) == len(await log_of(host, "live"))
        with pytest.raises(InstanceNotFound):
            await ended[0].describe()
        assert await (await host.submit(quick, False, id="ended-0")).result() is None


async def test_retention_runs_by_itself_and_counts_from_the_end(database_url):
    async with host_for(database_url, waiting, retention="1h", recovery_interval="50ms") as host:
        handle = await host.submit(waiting)
        advance("2h", host)
        await handle.cancel()
        assert await sweep(host, "59m") == {handle.id}
        advance("2m", host)

        async def is_gone():
            return not await count(host, tables.instances)

        await eventually(is_gone)


async def test_a_workflow_sets_its_own_periods_even_for_nodes_that_lack_it(database_url):
    function = quick._definition.function
    short = workflow(name="short", retention="1h", failed_retention="30d")(function)
    kept = workflow(name="kept", retention="forever")(function)
    async with host_for(database_url, short, kept) as host:
        await reaches(await host.submit(short, False, id="finished"), "Finished")
        await reaches(await host.submit(short, True, id="faulted"), "Faulted")
        await reaches(await host.submit(kept, False, id="kept"), "Finished")
    async with host_for(database_url) as stranger:
        assert await sweep(stranger, "2h") == {"faulted", "kept"}
        assert await sweep(stranger, "30d") == {"kept"}


def test_a_period_is_a_minute_at_least():
    with pytest.raises(ValueError, match="a minute at least"):
        workflow(retention="59s")(quick._definition.function)


async def test_a_child_stays_while_its_parents_epoch_does(database_url):
    @workflow
    async def parent(ctx, again: bool):
        await ctx.run("child", quick.call(False))
        await ctx.wait("go")
        if again:
            await ctx.restart(False)

    async with host_for(database_url, parent, quick) as host:
        handle = await host.submit(parent, True, id="parent")

        async def waits_in(execution):
            info = await handle.describe()
            return info.executions >= execution and [wait.name for wait in info.waiting_for] == ["go"]

        await eventually(lambda: waits_in(1))
        [first_child] = await sweep(host, "8d") - {"parent"}
        executions = (await handle.describe()).executions
        await handle.signal("go")
        await eventually(lambda: waits_in(executions + 2))
        [second_child] = await sweep(host, "8d") - {"parent"}
        assert second_child != first_child
        await handle.signal("go")
        await handle.result()
        await sweep(host, "8d")
        assert await sweep(host, "1m") == set()


async def test_an_instance_retried_after_it_was_chosen_is_not_deleted(database_url):
    async with host_for(database_url, waiting) as host:
        handle, store = await host.submit(waiting), host._node().store
        await handle.cancel()
        # The node's own first round would otherwise meet the moved clock.
        await eventually(lambda: host._node().recoverables[Retention.name].last_run_at)
        advance("8d", host)
        [plan] = await store.read(retention.plan, 7 * 86_400)
        keys, _ = await store.read(retention.expired, plan, 0, 10)
        assert keys == [store.key(handle.id)]
        await handle.retry()
        await store.write(retention.delete_instances, keys, plan.cutoff)
        await reaches(handle, "Suspended")


async def test_the_audit_log_and_spent_keys_are_bounded(database_url):
    @workflow
    async def looping(ctx, again: bool):
        if again:
            await ctx.wait("first")
            await ctx.restart(False)
        await ctx.wait("second")

    async with host_for(database_url, waiting, looping) as host:
        for handle in (await host.submit(waiting), await host.submit(looping, True)):
            await handle.signal("first", idempotency_key="once")
            await eventually(lambda handle=handle: _waits_for(handle, "second"))
        for _ in range(2):
            await host.pause()
            await host.resume()
        await sweep(host, "6d")
        assert (await count(host, tables.audit), await count(host, tables.signals)) == (4, 2)
        await sweep(host, "2d")
        # Only the instance that starts over has lost its key.
        assert (await count(host, tables.audit), await count(host, tables.signals)) == (1, 1)


async def _waits_for(handle, name):
    return [wait.name for wait in (await handle.describe()).waiting_for] == [name]


async def test_the_log_of_an_instance_that_starts_over_is_bounded(database_url, monkeypatch):
    monkeypatch.setattr(steps, "_LOG_KEPT", 10)

    @workflow
    async def looping(ctx, left: int):
        if left:
            await ctx.restart(left - 1)

    async with host_for(database_url, looping) as host:
        await (await host.submit(looping, 20)).result()
        assert await count(host, tables.log) == 13
