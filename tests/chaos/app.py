"""The workflows of a chaos run."""

import contextlib

from quiesce import (
    Concurrency,
    Context,
    Every,
    Host,
    InstanceInfo,
    PermanentError,
    Rate,
    Stage,
    StepAmbiguous,
    WaitTimeout,
    workflow,
)
from tests.chaos.chores import chore
from tests.chaos.keys import collector, oracle
from tests.chaos.ledger import note, note_in_cycle
from tests.chaos.limits import tenant
from tests.chaos.races import courier, racer
from tests.chaos.revisions import editor, essay, indexer
from tests.chaos.schedules import statement
from tests.chaos.steps import book, step, work, work_in_thread
from tests.chaos.streams import narrator
from tests.chaos.throttles import throttled

CONCURRENCY = 2
RATE, WINDOW = 3, 1.0
TICK = 0.25
LETTERS = 4
LETTER_TIMEOUT = 1500
"""Longer than any instance lives, so only a step forward of the clock brings it about."""


async def _work_under_lock(ctx, name, lock):
    async with host.lock(lock):
        return await work(ctx, name)


async def _letter(ctx, n):
    name = f"letter-{n}"
    try:
        return await ctx.wait(name, signal="letter", timeout=LETTER_TIMEOUT)
    except WaitTimeout:
        note_in_cycle("timed-out", ctx, name, n)
        return await ctx.wait(f"{name}-again", signal="letter")


@workflow
async def payment(ctx: Context, amount: int) -> int:
    await step(ctx, "reserve", 0.3)
    with contextlib.suppress(StepAmbiguous):
        await step(ctx, "charge", at_most_once=True)
    await book(ctx, "payment")
    await step(ctx, "ship", using=work_in_thread)
    return amount + 1


@workflow
async def mailbox(ctx: Context) -> list[int]:
    letters = [await _letter(ctx, n) for n in range(LETTERS - 1)]
    await ctx.sleep("rest", "50ms")
    return [*letters, await _letter(ctx, LETTERS - 1)]


@workflow
async def square(ctx: Context, n: int) -> int:
    await step(ctx, "multiply")
    return n * n


@workflow
async def performer(ctx: Context, part: tuple[str, int]) -> int:
    note("on-stage", part[0], value=part[1])
    await step(ctx, "perform")
    note("off-stage", part[0], value=part[1])
    return part[1]


@workflow
async def family(ctx: Context, n: int) -> list[list[int]]:
    squares = await ctx.map("squares", square, [n, n + 1, n + 2], concurrency=2)
    first, second, last = (performer.call((ctx.instance_id, part)) for part in range(3))
    report = await ctx.stages("play", Stage(first, second), Stage(last))
    return [squares, *([member.result for member in stage] for stage in report.stages)]


@workflow
async def alarm(ctx: Context, faulted: InstanceInfo) -> str:
    await step(ctx, "page")
    return faulted.id


@workflow(on_fault=alarm)
async def saga(ctx: Context, fails: bool) -> str:
    await step(ctx, "hold")
    await ctx.compensate("undo-hold", work, ctx, "undo-hold")
    await step(ctx, "debit", 0.1)
    await ctx.compensate("undo-debit", work, ctx, "undo-debit")
    await step(ctx, "confirm", 0.1)
    if fails:
        raise PermanentError("declined")
    return "done"


@workflow(concurrency=Concurrency(CONCURRENCY, key=str))
async def limited(ctx: Context, group: str) -> str:
    await step(ctx, "occupy", 0.1)
    return group


@workflow(rate=Rate(RATE, per=WINDOW, key=str))
async def rated(ctx: Context, group: str) -> str:
    await step(ctx, "call")
    return group


@workflow(ordered_by=str)
async def ordered(ctx: Context, group: str) -> str:
    await step(ctx, "first")
    await ctx.sleep("between", "20ms")
    await step(ctx, "last")
    return group


@workflow
async def locker(ctx: Context, group: str) -> str:
    await step(ctx, "occupy", group, using=_work_under_lock)
    return group


@workflow(on=[Every(TICK, misfire="all")])
async def tick(ctx: Context) -> None:
    await book(ctx, f"tick {round(ctx.firing.scheduled_at.timestamp() / TICK)}")


_PLAIN = [payment, mailbox, square, performer, family, saga, limited, rated, ordered, locker, tick, chore]
host = Host(
    [*_PLAIN, narrator, oracle, collector, tenant, throttled, statement, racer, courier, editor, indexer, essay]
)
