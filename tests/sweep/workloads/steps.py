"""Workloads of each kind of step, and of streams."""

import asyncio
import contextlib

from sqlalchemy.orm import Session

from quiesce import Context, Retry, RetryAfter, StepAmbiguous, StepFailed, workflow
from tests.sweep.steps import book, insert, running, step, step_in_process, work_in_thread
from tests.sweep.workloads.workload import workload


def _generate(ctx, name, limits):
    with running(ctx, name) as run:
        yield from (run, "more")


async def _generate_on_loop(ctx, name, limits):
    with running(ctx, name) as run:
        yield run


async def _at_most_once(ctx, name):
    with contextlib.suppress(StepAmbiguous):
        await step(ctx, name, limits={"once": True}, at_most_once=True)


_KINDS = {
    "async": step,
    "plain": lambda ctx, name: step(ctx, name, work_in_thread),
    "generator": lambda ctx, name: step(ctx, name, _generate),
    "async-generator": lambda ctx, name: step(ctx, name, _generate_on_loop),
    "once": _at_most_once,
    "branches": lambda ctx, name: asyncio.gather(step(ctx, f"{name}-1"), step(ctx, f"{name}-2", work_in_thread)),
}


@workflow
async def sequence(ctx: Context, kinds: list[str]) -> int:
    for kind in kinds:
        await _KINDS[kind](ctx, kind)
    return len(kinds)


@workload(sequence)
async def steps(client):
    kinds = client.chance.sample(list(_KINDS), len(_KINDS))
    cut = client.chance.randrange(len(kinds))
    inputs = {"a": kinds[:cut], "b": kinds[cut:]}
    await asyncio.gather(*(client.submit(sequence, input, id) for id, input in inputs.items()))
    for id, input in inputs.items():
        await client.expect_end(id, len(input))


async def _fail_at_first(ctx, name, limits):
    with running(ctx, name) as run:
        if ctx.attempt == 1:
            raise ConnectionError
        if not await ctx.get("postponed", False):
            ctx.checkpoint("postponed", True)
            raise RetryAfter("1m")
        return run


async def _always_fail(ctx, name, limits):
    raise ConnectionError(f"attempt {ctx.attempt}")


@workflow
async def stubborn(ctx: Context, attempts: int) -> str:
    await step(ctx, "flaky", _fail_at_first, retry=Retry(2))
    try:
        return await step(ctx, "hopeless", _always_fail, retry=Retry(attempts, delay=0))
    except StepFailed as failure:
        return failure.message


@workload(stubborn)
async def retries(client):
    attempts = client.chance.randint(1, 3)
    await client.submit(stubborn, attempts, "a")
    await client.expect_end("a", f"attempt {attempts}")


async def _count_on(ctx, name, limits):
    with running(ctx, name) as run:
        reached = await ctx.get("reached", 0)
        if any(it.reached > reached and it.execution < ctx.execution for it in ctx.deps.ledger.noted("set")):
            ctx.deps.note("wrong", text=f"execution {ctx.execution} read the variable as {reached}, after a later set")
        for n in range(reached + 1, 5):
            if n % 2:
                ctx.checkpoint("reached", n)
                await asyncio.sleep(0.001)
            else:
                await ctx.set("reached", n)
                ctx.deps.note("set", reached=n, execution=ctx.execution)
        ctx.checkpoint("reached", 5)
        return run


@workflow
async def counter(ctx: Context) -> int:
    await step(ctx, "count", _count_on)
    return await ctx.get("reached")


@workload(counter, settings=lambda chance: {"checkpoint_batch": chance.choice([1, 100])})
async def checkpoints(client):
    await client.submit(counter, None, "a")
    await client.expect_end("a", 5)


@workflow
async def bookkeeper(ctx: Context, is_parallel: bool) -> str:
    def fail_at_first():
        ctx.checkpoint("attempt", ctx.attempt)
        if ctx.attempt == 1:
            raise ConnectionError

    if is_parallel:
        await asyncio.gather(book(ctx, "debit"), step(ctx, "notify"))
    else:
        await book(ctx, "debit")
    await book(ctx, "credit", fail_at_first, retry=Retry(2, delay=0))
    return f"attempt {await ctx.get('attempt')}"


@workload(bookkeeper)
async def transactions(client):
    await client.submit(bookkeeper, client.chance.random() < 0.5, "a")
    await client.expect_end("a", "attempt 2")


@workload(sequence)
async def sessions(client):
    """The app stores a row of its own and a submission in one commit, and repeats both unless it finds its row."""
    node, loop = client.node, asyncio.get_running_loop()

    def place_order(id):
        if node.server.read("SELECT 1 FROM sweep_books WHERE scope = :scope AND key = :key", scope=node.scope, key=id):
            return
        with Session(node.server.engine) as session:
            insert(session, node.scope, id, id)
            submission = client.host.submit(sequence, ["async"], id=id, session=session)
            asyncio.run_coroutine_threadsafe(submission, loop).result()
            node.fate.commit("session", session.commit, session.rollback)

    for id in "ab":
        await client.call(asyncio.to_thread, place_order, id)
        node.note("booked", key=id, run=id)
        node.note("submitted", id=id)
    for id in "ab":
        await client.expect_end(id, 1)


async def _tell_from_checkpoint(ctx, name, limits):
    with running(ctx, name) as run:
        for n in range(await ctx.get("told", 0), 4):
            ctx.emit("out", n)
            if n == 1:
                ctx.checkpoint("told", n + 1)
            if n == 2:
                await asyncio.sleep(0.025)  # Until this item has been written, with no checkpoint that covers it.
                if ctx.attempt == 1:
                    raise ConnectionError
        return run


def _tell_in_thread(ctx, name, limits):
    with running(ctx, name) as run:
        ctx.emit("out", 4)
        return run


@workflow
async def narrator(ctx: Context) -> None:
    await step(ctx, "resuming", _tell_from_checkpoint, retry=Retry(2, delay=0))
    await step(ctx, "plain", _tell_in_thread)
    await book(ctx, "book", lambda: ctx.emit("out", 5))


@workload(narrator, settings=lambda chance: {"checkpoint_batch": chance.choice([1, 100])})
async def streams(client):
    await client.submit(narrator, None, "a")
    await client.follow("a", "out", list(range(6)))
    await client.expect_end("a", None)


@workflow
async def renderer(ctx: Context) -> None:
    await step_in_process(ctx, "render", {})
    with contextlib.suppress(StepAmbiguous):
        await step_in_process(ctx, "publish", {"once": True}, at_most_once=True)


@workload(renderer, has_processes=True)
async def processes(client):
    await client.submit(renderer, None, "a")
    await client.expect_end("a", None)
    records = await client.call(client.host.handle("a").steps)
    await client.follow("a", "out", [it["name"] for it in records if it["status"] == "Succeeded"])
