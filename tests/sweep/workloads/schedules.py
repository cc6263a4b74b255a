"""Workloads of declared and stored schedules."""

from datetime import timedelta

from quiesce import Context, Cron, Every, NotFound, workflow
from quiesce.model.durations import to_datetime
from tests.sweep.node import START
from tests.sweep.steps import step
from tests.sweep.workloads.workload import workload

_FIRST_MINUTE = to_datetime(START).replace(second=0)


async def _fire(ctx):
    await step(ctx, "report")
    return round((ctx.firing.scheduled_at - _FIRST_MINUTE).total_seconds() / 60)


@workflow(on=[Every("1m", misfire="all")])
async def tick(ctx: Context) -> int:
    return await _fire(ctx)


@workload(tick)
async def declared_schedules(client):
    minutes = client.chance.randint(2, 3)
    await client.advance_to(minutes * 60)
    fired = [it["result"] for it in await client.instances(tick)]
    client.expect("the minutes that fired", fired, list(range(1, minutes + 1)))


@workflow
async def report(ctx: Context) -> int:
    return await _fire(ctx)


@workload(report)
async def stored_schedules(client):
    options = {"misfire": "all", "max_outstanding": client.chance.choice([None, 1])}
    await client.call(client.host.schedule, "s", report, Every("1m", **options))
    await client.advance_to(60)
    await client.call(client.host.schedule, "s", report, Cron("* * * * *", **options))
    await client.call(client.host.backfill, "s", _FIRST_MINUTE - timedelta(minutes=1), client.host.now)
    await client.settle()
    await client.call(client.host.unschedule, "s", if_done=[NotFound])
    await client.advance_to(120)
    client.expect("the minutes that fired", [it["result"] for it in await client.instances(report)], [1, -1, 0])


@workflow
async def watchman(ctx: Context) -> None:
    async def note_round() -> None:
        await ctx.set("rounds", sorted({*await ctx.get("rounds", []), ctx.firing.scheduled_at.minute}))

    await ctx.step("round", note_round)


@workload(watchman)
async def permanent_schedules(client):
    await client.call(client.host.schedule, "s", watchman, Every("1m", misfire="all", delivery="permanent"))
    await client.advance_to(120)
    [instance] = await client.instances(watchman)
    client.expect("the rounds", await client.call(client.host.handle(instance["id"]).get, "rounds"), [1, 2])
    await client.call(client.host.unschedule, "s", if_done=[NotFound])
