"""Workloads of concurrency limits, rates, ordering, fairness and throttles."""

import asyncio

from quiesce import Concurrency, Context, Rate, Throttle, workflow
from tests.sweep.steps import step
from tests.sweep.workloads.workload import workload


def _many_slots(chance):
    return {"max_cycles": chance.choice([3, 100])}


async def _run_all(client, target, inputs):
    await asyncio.gather(*(client.submit(target, input, f"i{n}") for n, input in enumerate(inputs)))
    for n, input in enumerate(inputs):
        await client.expect_end(f"i{n}", input)


@workflow(concurrency=[Concurrency(1, key=str), Concurrency(2)])
async def limited(ctx: Context, tenant: str) -> str:
    await step(ctx, "occupy", limits={"slots": [[tenant, 1], ["all tenants", 2]]})
    return tenant


@workload(limited, settings=_many_slots)
async def concurrency(client):
    await _run_all(client, limited, client.chance.sample("xxyz", 4))


@workflow(rate=[Rate(1, per=60, key=str), Rate(2, per=30)])
async def rated(ctx: Context, tenant: str) -> str:
    rates = [[tenant, 1, 60, ctx.instance_id], ["all tenants", 2, 30, ctx.instance_id]]
    await step(ctx, "call", limits={"rates": rates})
    return tenant


@workload(rated)
async def rates(client):
    await _run_all(client, rated, client.chance.sample("xxyz", 4))


@workflow(ordered_by=lambda position: "line")
async def ordered(ctx: Context, position: int) -> int:
    await step(ctx, "first", limits={"turn": ["line", position * 2]})
    if position == 0:
        await ctx.sleep("between", "1m")
        await step(ctx, "last", limits={"turn": ["line", position * 2 + 1]})
    return position


@workload(ordered)
async def ordering(client):
    for n in range(3):
        # By name, its key is left for a node to work out.
        await client.submit(client.chance.choice([ordered, "ordered"]), n, f"i{n}", priority=n)
    for n in range(3):
        await client.expect_end(f"i{n}", n)


@workflow(fair_by=lambda job: job[0])
async def fair(ctx: Context, job: str) -> str:
    """A job is its tenant's letter, and its number among that tenant's."""
    await step(ctx, "serve")
    return job


@workload(fair, settings=lambda chance: {"max_cycles": 1})
async def fairness(client):
    jobs = ["x0", "x1", "x2", "y0"]
    await client.call(client.host.pause, persist=True)
    for job in jobs:
        await client.submit(fair, job, job)
    await client.call(client.host.resume)
    await client.settle()
    client.expect("the results", [it["result"] for it in await client.instances(fair)], jobs)
    began = client.node.ledger.noted("began")
    # If the struck node had claimed it, the next one takes other work until recovery has found the orphan.
    if all(it.execution == 1 for it in began if it.id == "y0"):
        first = next(it.id for it in began if it.id in ("y0", "x2"))
        client.expect("the first of the lone tenant's job and the other's last", first, "y0")


@workflow
async def caller(ctx: Context, rate: int) -> int:
    limits = {"slots": [["api", 1]], "rates": [["api", rate, 60, None]]}
    await step(ctx, "call", limits=limits, throttle=Throttle("api", rate=rate, per=60, concurrency=1))
    return rate


@workload(caller, settings=_many_slots)
async def throttles(client):
    await _run_all(client, caller, [client.chance.randint(1, 2)] * 3)
