"""An app that runs on release 1.0, and uses the features of 1.1 where it finds them, as its next version would."""

import contextvars

import quiesce
from quiesce import Concurrency, Context, Cron, Every, Host, InstanceInfo, workflow
from tests.apps.trail import leave

IS_NEW = hasattr(quiesce, "Throttle")
tenant = contextvars.ContextVar("tenant", default=None)


def if_new(make_options):
    return make_options() if IS_NEW else {}


def work(ctx, name, **options):
    """A step that leaves each of its runs in the trail, and gives the release that ran it."""

    def run() -> str:
        release = "new" if IS_NEW else "1.0"
        leave(name, ctx.instance_id, release)
        if IS_NEW:
            ctx.emit("progress", name)
        return release

    return ctx.step(name, run, **options)


def customer(number: int) -> str:
    return str(number % 3)


@workflow
async def pack(ctx: Context, number: int) -> int:
    await work(ctx, "pack")
    return number


@workflow(
    concurrency=[Concurrency(2, key=customer), Concurrency(4)] if IS_NEW else Concurrency(2, key=customer),
    **if_new(lambda: {"fair_by": customer, "labels": lambda number: {"customer": customer(number)}}),
)
async def order(ctx: Context, number: int) -> list:
    await work(ctx, "charge", **if_new(lambda: {"throttle": quiesce.Throttle("cards", concurrency=2)}))
    await ctx.compensate("refund", leave, "refund", ctx.instance_id)
    await ctx.sleep("settle", "50ms")
    packed = await ctx.run("packing", pack.call(number))
    address = await ctx.wait("address")
    await work(ctx, "ship")
    return [packed, address]


@workflow
async def note(ctx: Context) -> str:
    await work(ctx, "open")
    text = await ctx.wait("text")
    await work(ctx, "close")
    return text


@workflow
async def job(ctx: Context) -> list:
    return await ctx.parallel("members", note.call(), note.call())


@workflow(retention=0 if IS_NEW else None)
async def brief(ctx: Context) -> None:
    await ctx.wait("text")


@workflow
async def rationed(ctx: Context) -> None:
    await work(ctx, "call", **if_new(lambda: {"throttle": quiesce.Throttle("rare", rate=1, per="1h")}))


@workflow
async def reshaped(ctx: Context) -> str:
    """The new version cannot read what the old one has recorded."""
    await work(ctx, "read", type=list if IS_NEW else str)
    return await ctx.wait("text")


@workflow(on=[Every("500ms", delivery="permanent")])
async def sweep(ctx: Context) -> None:
    await ctx.step("sweep", leave, "sweep", ctx.firing.id, "new" if IS_NEW else "1.0")


@workflow(**if_new(lambda: {"on": [Cron("0 0 29 2 *", delivery="permanent", job="ledger")]}))
async def audit(ctx: Context) -> None:
    pass


@workflow
async def counted(ctx: Context) -> int:
    return await ctx.wait("text", type=int)


@workflow
async def racing(ctx: Context) -> list:
    return list(await ctx.race("first", note.call(), note.call()))


@workflow
async def desk(ctx: Context) -> None:
    await ctx.reply("question", await ctx.wait("question"))
    await ctx.wait("text")


@workflow
async def alert(ctx: Context, info: InstanceInfo) -> str:
    return info.id


@workflow
async def broken(ctx: Context) -> None:
    raise ValueError("out of stock")


workflows = [pack, order, note, job, brief, rationed, reshaped, sweep, audit, counted, broken]
workflows += [racing, desk] if IS_NEW else []
host = Host(workflows, **if_new(lambda: {"carry": [tenant], "on_fault": alert}))
