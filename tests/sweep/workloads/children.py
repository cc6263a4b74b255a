"""Workloads of children, compensations and fault handlers."""

from quiesce import ChildFailed, Context, InstanceInfo, PermanentError, Stage, StageFailed, workflow
from tests.sweep.steps import compensate, step
from tests.sweep.workloads.workload import workload


@workflow
async def square(ctx: Context, n: int) -> int:
    await step(ctx, "multiply", limits={"slots": [["the map", 2]]})
    if n < 0:
        raise PermanentError("negative")
    return n * n


@workflow
async def mapper(ctx: Context, numbers: list[int]) -> list[int | None]:
    squares = await ctx.map("squares", square, numbers, concurrency=2, return_exceptions=True)
    return [None if isinstance(it, ChildFailed) else it for it in squares]


@workload(mapper, square)
async def maps(client):
    numbers = client.chance.sample([-1, 2, 3, 4], 3)
    await client.submit(mapper, numbers, "a")
    await client.expect_end("a", [None if n < 0 else n * n for n in numbers])
    client.expect("the number of children", len(await client.instances(square)), len(numbers))


@workflow
async def performer(ctx: Context, stage: int) -> int:
    await step(ctx, "perform", limits={"turn": ["the stages", stage]})
    if stage == 2:
        raise PermanentError("ill")
    return stage


@workflow
async def director(ctx: Context, last: int) -> list[str]:
    child = await ctx.spawn("aside", square.call(3))
    try:
        report = await ctx.stages("play", *(Stage(performer.call(stage)) for stage in (last - 2, last - 1, last)))
    except StageFailed as failure:
        report = failure.report
    return [*(str(member.status) for stage in report.stages for member in stage), str(await ctx.join("join", child))]


@workload(director, performer, square)
async def stages(client):
    last = client.chance.choice([1, 3])
    await client.submit(director, last, "a")
    await client.expect_end("a", ["Finished", *(["Finished"] * 2 if last == 1 else ["Faulted", "Unreachable"]), "9"])


@workflow
async def courier(ctx: Context, seconds: int) -> int:
    await step(ctx, "reserve")
    await compensate(ctx, "release")
    await ctx.sleep("travel", seconds)
    return seconds


@workflow
async def dispatcher(ctx: Context, times: list[int]) -> tuple[int, int]:
    return await ctx.race("quote", *map(courier.call, times))


def expect_undone(client, id, wanted):
    undone = [it.step for it in client.node.ledger.noted("began", id=id) if it.step.startswith(("undo", "release"))]
    client.expect(f"what {id} has undone", list(dict.fromkeys(undone)), wanted)


@workload(dispatcher, courier)
async def races(client):
    times = client.chance.sample([60, 600], 2)
    await client.submit(dispatcher, times, "a")
    await client.expect_end("a", [times.index(60), 60])
    for child in await client.instances(courier):
        await client.expect_end(child["id"], 60 if child["input"] == 60 else "Cancelled")
        expect_undone(client, child["id"], [] if child["input"] == 60 else ["release"])


@workflow
async def alarm(ctx: Context, faulted: InstanceInfo) -> str:
    await step(ctx, "page")
    return faulted.id


@workflow(on_fault=alarm)
async def saga(ctx: Context, count: int) -> None:
    for n in range(count):
        await step(ctx, f"do-{n}")
        await compensate(ctx, f"undo-{n}")
    raise PermanentError("declined")


@workload(saga)
async def compensations(client):
    count = client.chance.randint(1, 3)
    await client.submit(saga, count, "a")
    await client.expect_end("a", "Faulted")
    expect_undone(client, "a", [f"undo-{n}" for n in reversed(range(count))])
    await client.settle()
    client.expect("what the fault handlers saw", [it["result"] for it in await client.instances(alarm)], ["a"])
