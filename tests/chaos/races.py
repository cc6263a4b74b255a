"""The workload of races: a child that works beats one that waits for ever, and the loser undoes what it did."""

from quiesce import Context, workflow
from tests.chaos.steps import step, work


@workflow
async def courier(ctx: Context, wins: bool) -> bool:
    await step(ctx, "quote")
    await ctx.compensate("withdraw", work, ctx, "withdraw")
    await (step(ctx, "deliver", 0.1) if wins else ctx.wait("never"))
    return wins


@workflow
async def racer(ctx: Context) -> tuple[int, bool]:
    return await ctx.race("delivery", courier.call(False), courier.call(True))


def check_losers(evidence):
    for id in sorted({id for id, name in evidence.runs if name == "quote"} - evidence.set_back):
        is_withdrawn = bool(evidence.noted("ended", id, "withdraw"))
        if is_withdrawn != (evidence.status(id) == "Cancelled"):
            yield f"{id} is {evidence.status(id)}, and has {'' if is_withdrawn else 'not '}withdrawn its quote"
