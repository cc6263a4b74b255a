"""Workloads of what operators do: pauses, cancels, retries, forks and deletions."""

import asyncio

from quiesce import Conflict, Context, InstanceEnded, InstanceNotFound, PermanentError, workflow
from tests.sweep.steps import compensate, running, step, work_at_gate
from tests.sweep.workloads.children import expect_undone
from tests.sweep.workloads.workload import workload


@workflow
async def waiter(ctx: Context) -> int:
    letter = await ctx.wait("letter")
    await step(ctx, "read")
    return letter


@workload(waiter)
async def pauses(client):
    async def count_runs():
        await client.host.settle()
        return len(client.node.ledger.noted("began"))

    await client.submit(waiter, None, "a")
    await client.settle()
    await client.call(client.host.pause, persist=True, hold=client.chance.random() < 0.5)
    await client.signal("a", "letter", 1)
    await client.submit(waiter, None, "b")
    await client.call(client.host.handle("b").pause)
    await client.signal("b", "letter", 2)
    client.expect("the steps that began during the pause", await client.call(count_runs), 0)
    await client.call(client.host.resume)
    await client.expect_end("a", 1)
    client.expect("the instance that was paused on its own", await client.status_of("b"), "Paused")
    await client.call(client.host.handle("b").resume, if_done=[InstanceEnded])
    await client.expect_end("b", 2)


@workflow
async def member(ctx: Context, depth: int) -> int:
    if depth:
        return await ctx.run("below", member.call(depth - 1)) + 1
    await ctx.sleep("rest", "12h")
    await step(ctx, "work")
    return 0


@workload(member)
async def job_pauses(client):
    """A pause that gets no answer is not repeated. It must then reach all the job's members, or none."""
    node, depth = client.node, client.chance.randint(1, 2)

    async def no_change_is_pending():
        pending = "SELECT 1 FROM quiesce_job_changes WHERE scope = :scope"
        while node.server.read(pending, scope=node.scope):
            # A node finishes a change once it has stalled for some seconds.
            await client.host.advance("10s")
            await asyncio.sleep(0.02)

    await client.submit(member, depth, "a")
    await client.settle()
    await client.call(client.host.handle("a").pause, children=True, repeat=False)
    await client.call(no_change_is_pending)
    statuses = {it["status"] for it in await client.instances(member)}
    client.expect("the number of statuses in the job", len(statuses), 1)
    is_cancelled = client.chance.random() < 0.3
    await client.call(client.host.handle("a").cancel if is_cancelled else client.host.handle("a").resume)
    client.expect("the members that are still paused", await client.instances(status="Paused"), [])
    await client.expect_end("a", "Cancelled" if is_cancelled else depth)


@workflow
async def booking(ctx: Context, waits_in_step: bool) -> None:
    await step(ctx, "hold")
    await compensate(ctx, "undo-hold")
    await (step(ctx, "confirm", work_at_gate) if waits_in_step else ctx.wait("never"))


@workflow
async def trip(ctx: Context, waits_in_step: bool) -> None:
    await ctx.run("hotel", booking.call(waits_in_step))


@workload(trip, booking)
async def cancels(client):
    waits_in_step = client.chance.random() < 0.5
    await client.submit(trip, waits_in_step, "a")
    await (client.at_gate() if waits_in_step else client.settle())
    await client.call(client.host.handle("a").cancel)
    await client.expect_end("a", "Cancelled")
    [child] = await client.instances(booking)
    await client.expect_end(child["id"], "Cancelled")
    expect_undone(client, child["id"], ["undo-hold"])


async def _fail_until_repaired(ctx, name, limits):
    with running(ctx, name) as run:
        if not ctx.deps.ledger.noted("gate-open"):
            raise PermanentError("broken")
        return run


@workflow
async def fragile(ctx: Context) -> list[str]:
    return [await step(ctx, "first"), await step(ctx, "second", _fail_until_repaired)]


@workflow
async def sponsor(ctx: Context) -> list[str]:
    return await ctx.run("child", fragile.call())


@workload(fragile, sponsor)
async def operator_retries(client):
    await client.submit(client.chance.choice([fragile, sponsor]), None, "a")
    await client.expect_end("a", "Faulted")
    client.open_gate()
    await client.call(client.host.handle("a").retry, if_done=[Conflict])
    client.expect("the number of results", len(await client.end_of("a")), 2)


@workload(fragile)
async def forks(client):
    client.open_gate()
    await client.submit(fragile, None, "a", labels={"team": "x"})
    original = await client.end_of("a")
    await client.call(client.host.handle("a").fork, "second", id="b")
    forked = await client.end_of("b")
    client.expect(
        "which results the fork shares", [x == y for x, y in zip(original, forked, strict=True)], [True, False]
    )
    client.expect_deletion("a")
    await client.call(client.host.handle("a").delete, if_done=[InstanceNotFound])
    client.expect("what the label finds", [it["id"] for it in await client.instances(labels={"team": "x"})], ["b"])
