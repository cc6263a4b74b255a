"""Workloads of drains, locks, recoverables and retention."""

import asyncio

from quiesce import Context, Recoverable, RecoveryState, workflow
from tests.sweep.steps import running, step, wait_at_gate
from tests.sweep.workloads.workload import workload

_DAY = 86_400


async def _copy_pages(ctx, name, limits):
    with running(ctx, name) as run:
        if not await ctx.get("copied", 0):
            ctx.emit("out", 0)
            ctx.checkpoint("copied", 1)
        ctx.emit("out", 1)
        await wait_at_gate(ctx)
        return run


@workflow
async def copier(ctx: Context) -> None:
    await step(ctx, "plan")
    await step(ctx, "copy", _copy_pages)


@workload(copier)
async def drains(client):
    await client.submit(copier, None, "a")
    await client.at_gate()
    await client.follow("a", "out", None, count=2)
    if client.chance.random() < 0.5:
        await client.call(client.host.drain, force=True)
    await client.deploy()
    client.open_gate()
    await client.follow("a", "out", [0, 1])
    await client.expect_end("a", None)


async def _work_under_lock(ctx, name, limits):
    async with ctx.deps.host.lock("ledger"):
        with running(ctx, name, slots=[["the lock", 1]]) as run:
            await asyncio.sleep(0.002)
            return run


@workflow
async def locker(ctx: Context) -> None:
    await step(ctx, "post", _work_under_lock)


@workload(locker)
async def locks(client):
    await asyncio.gather(*(client.submit(locker, None, id) for id in "ab"))
    for id in "ab":
        await client.expect_end(id, None)


class Exports(Recoverable[RecoveryState]):
    """The ledger is the app's table of exports."""

    def __init__(self, node):
        self._node = node

    async def states(self):
        closed = {it.action for what in ("exported", "repaired") for it in self._node.ledger.noted(what)}
        begun = self._node.ledger.noted("exporting")
        return [RecoveryState(it.owner, it.action) for it in begun if it.action not in closed]

    async def recover(self, states):
        for state in states:
            self._node.note("repaired", action=state.action_id)


@workload(recoverables=(Exports,))
async def recoverables(client):
    node = client.node

    async def export():
        async with client.host.action("export") as action:
            node.note("exporting", owner=action.node_id, action=action.id)
            async with client.host.lock("exports"):
                node.note("exported", action=action.id)

    async def repair():
        # A node that dies in its round has had that interval's turn, so the next one waits for another.
        while await Exports(node).states():
            await client.host.advance("1d")
            await asyncio.sleep(0.02)

    await client.call(export)
    await client.call(repair)
    repaired = {it.action for it in node.ledger.noted("repaired")}
    client.expect("repairs of the export that ended", node.ledger.noted("exported")[-1].action in repaired, False)


async def _leave_traces(ctx, name, limits):
    with running(ctx, name) as run:
        ctx.emit("out", run)
        ctx.checkpoint("trace", run)
        return run


@workflow(retention="1h", labels=lambda input: {"kind": "brief"})
async def brief(ctx: Context) -> None:
    await step(ctx, "work", _leave_traces)


@workflow(retention=0)
async def fleeting(ctx: Context) -> None:
    await step(ctx, "work", _leave_traces)


@workflow
async def lasting(ctx: Context) -> None:
    await step(ctx, "work", _leave_traces)


@workload(brief, fleeting, lasting)
async def retention(client):
    async def delete_expired():
        while [it async for it in client.host.instances(brief)]:
            await client.host.advance("1d")
            await asyncio.sleep(0.02)

    await asyncio.gather(*(client.submit(it, None, it.name) for it in (brief, fleeting, lasting)))
    await client.settle()
    for id in ("brief", "fleeting"):
        client.expect_deletion(id)
    await client.advance_to(_DAY)
    await client.call(delete_expired)
    await client.expect_end("lasting", None)
