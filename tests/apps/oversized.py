"""Offers values far past each limit, in a process that has no memory to copy them. Prints each refusal."""

import asyncio
import itertools
import resource
import sys

from pydantic import BaseModel

from quiesce import Host, QuiesceError, workflow

SIZE = 100_000_000
HEADROOM = 90_000_000


class Order(BaseModel):
    note: str = ""


def nested(depth, width):
    value = []
    for _ in range(depth):
        value = [value] * width
    return value


TEXT = "é" * SIZE
VALUES = {
    "text": TEXT,
    "bytes": bytes(SIZE),
    "key": {TEXT: 1},
    "model": Order(note=TEXT),
    "wide": nested(3, 10_000),
    "doubling": nested(90, 2),
    "range": range(10**30),
    "endless": itertools.count(),
    "deep": nested(100_000, 1),
}


@workflow
async def anything(ctx, value: list | dict | Order | bytes | str):
    await ctx.wait("never")


@workflow
async def ordering(ctx, order: Order): ...


@workflow
async def giving(ctx, how: list[str]):
    call, value = how[0], VALUES[how[1]]
    if call == "step":
        await ctx.step("large", lambda: value, type=type(value) if isinstance(value, Order | bytes | str) else list)
    else:
        await ctx.set("large", value)


async def show(case, call):
    try:
        await call
    except QuiesceError as error:
        print(f"{case}: {error}")


async def give(host, *how):
    await (await host.submit(giving, list(how))).result()


def cap_memory():
    with open("/proc/self/status") as status:
        [used] = [int(line.split()[1]) * 1024 for line in status if line.startswith("VmData")]
    resource.setrlimit(resource.RLIMIT_DATA, (used + HEADROOM, resource.RLIM_INFINITY))


async def main(database_url):
    settings = {"database_url": database_url, "admin_secret": "x" * 32, "max_payload": 100_000}
    async with Host([anything, ordering, giving], **settings) as host:
        waiting = await host.submit(anything, [])
        cap_memory()
        for name, value in VALUES.items():
            await show(f"typed input {name}", host.submit(anything, value))
            await show(f"input {name}", host.submit("anything", value))
            await show(f"signal {name}", waiting.signal("large", value))
            await show(f"step {name}", give(host, "step", name))
            await show(f"variable {name}", give(host, "set", name))
        await show("name id", host.submit(anything, [], id=TEXT))
        await show("name signal", waiting.signal(TEXT))
        await show("name key", waiting.signal("a", idempotency_key=TEXT))
        print("then:", await (await host.submit(ordering, Order())).result())


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
