"""Workloads of signals, asks, timers, keys, labels and state machines."""

import asyncio
import contextlib
from dataclasses import dataclass

from quiesce import After, Context, Debounce, InstanceEnded, On, Signal, State, StateMachine, WaitTimeout, workflow
from tests.sweep.steps import step
from tests.sweep.workloads.workload import workload


@workflow
async def mailbox(ctx: Context, count: int) -> list[int]:
    letters = [await ctx.wait(f"letter-{n}", "letter", timeout="1h") for n in range(count)]
    with contextlib.suppress(WaitTimeout):
        letters.append((await ctx.wait_any("extra", ["letter", "parcel"], timeout="1m")).payload)
    return letters


@workload(mailbox)
async def signals(client):
    count = client.chance.randint(2, 3)
    await client.submit(mailbox, count, "a")
    for n in range(count):
        if client.chance.random() < 0.5:
            await client.settle()
        await client.signal("a", "letter", n)
    await client.expect_end("a", list(range(count)))


@workflow
async def oracle(ctx: Context) -> None:
    """A reply names its cycle, so one that a replay has replaced would show."""
    for n in range(2):
        question = await ctx.wait(f"question-{n}", "question")
        await step(ctx, f"think-{n}")
        await ctx.reply(f"question-{n}", [question, ctx.execution])


@workload(oracle)
async def asks(client):
    def ask(question):
        return client.call(client.host.handle("a").ask, "question", question, idempotency_key=question)

    await client.submit(oracle, None, "a")
    if client.chance.random() < 0.5:
        replies = await asyncio.gather(ask("why"), ask("how"))
    else:
        replies = [await ask("why"), await ask("how")]
    client.expect("the questions that were answered", [question for question, _ in replies], ["why", "how"])
    await client.expect_end("a", None)
    client.expect("the replies to repeats", [await ask("why"), await ask("how")], list(replies))


@workflow
async def sleeper(ctx: Context, minutes: int) -> int:
    began = await ctx.step("began", lambda: ctx.now().timestamp())
    await ctx.sleep("rest", minutes * 60)
    return round((await ctx.step("woke", lambda: ctx.now().timestamp()) - began) / 60)


@workflow(timeout="1m")
async def overdue(ctx: Context) -> None:
    await ctx.wait("never")


@workload(sleeper, overdue)
async def timers(client):
    minutes = client.chance.randint(1, 3)
    await client.submit(sleeper, minutes, "a", delay="30s")
    await client.submit(overdue, None, "b")
    await client.expect_end("a", minutes)
    await client.expect_end("b", "Faulted")


@workflow
async def looper(ctx: Context, letters: list[int]) -> list[int]:
    letters = [*letters, await ctx.wait("letter")]
    await step(ctx, "file")
    if len(letters) < 3:
        await ctx.restart(letters)
    return letters


@workload(looper)
async def restarts(client):
    await client.submit(looper, [0], "a")
    for n in (1, 2):
        if client.chance.random() < 0.5:
            await client.settle()
        await client.call(client.host.handle("a").signal, "letter", n, str(n), if_done=[InstanceEnded])
    await client.expect_end("a", [0, 1, 2])


@workflow
async def collector(ctx: Context) -> list[int]:
    """Reads one coin. Those that come meanwhile must pass to a successor."""
    coin = await ctx.wait("coin")
    await step(ctx, "count")
    return [coin]


@workload(collector)
async def keys(client):
    coins = list(range(client.chance.randint(2, 3)))
    for coin in coins:
        await client.submit(collector, None, f"coin-{coin}", key="purse", signal=Signal("coin", coin))
    await client.settle()
    found = await client.instances(collector, key="purse")
    client.expect("the coins", [coin for it in found for coin in it["result"] or [None]], coins)


@workflow(labels=lambda text: {"text": text})
async def indexer(ctx: Context, text: str) -> str:
    await step(ctx, "index")
    return text


@workload(indexer)
async def debounces(client):
    debounce = Debounce("document", "1m")
    for n in range(client.chance.randint(1, 2)):
        await client.submit(indexer, f"draft-{n}", f"draft-{n}", debounce=debounce, labels={"team": "x"})
    await client.submit(indexer, "final", "final", debounce=debounce, labels={"team": "x"})
    await client.advance_to(61)
    await client.submit(indexer, "later", "later", debounce=debounce)
    await client.call(client.host.handle("later").start_now)
    await client.expect_end("later", "later")
    client.expect("what was indexed", [it["result"] for it in await client.instances(indexer)], ["final", "later"])
    labelled = await client.instances(labels={"team": "x", "text": "final"})
    client.expect("what the labels find", [it["id"] for it in labelled], ["draft-0"])


@dataclass
class Account:
    cents: int = 0


async def _announce(account, event):
    """An action is a step."""


machine = StateMachine(
    "account",
    State("open", On("deposit", type=int, guard=lambda it, event: event.payload > 0), After("1h", to="closed")),
    State("closed", enter=_announce),
    model=Account,
    fold=lambda it, event: Account(it.cents + (event.payload or 0)),
)


@workload(machine)
async def machines(client):
    await client.submit(machine, Account(), "a")
    for cents in client.chance.sample([1, 10, -100], 3):
        await client.signal("a", "deposit", cents)
    end = await client.end_of("a")
    client.expect("the account", (end["state"], end["model"], end["transitions"]), ("closed", {"cents": 11}, 3))
