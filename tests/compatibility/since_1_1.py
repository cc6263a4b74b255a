"""What the dumps hold since release 1.1, in a scope of its own. Workflow and step names must stay as they are."""

from contextvars import ContextVar

from quiesce import Concurrency, Cron, Debounce, PermanentError, Signal, Throttle, workflow
from tests.support.hosts import make_host, reaches
from tests.support.waiting import eventually

tenant = ContextVar("tenant")


@workflow(labels=lambda customer: {"customer": customer})
async def chat(ctx, customer: str) -> list[str]:
    async def answer():
        if await ctx.get("greeted") is None:
            ctx.emit("tokens", "hello")
            ctx.checkpoint("greeted", True)
        ctx.emit("tokens", "there" if ctx.deps.is_open else "void")
        await ctx.deps.gate()

    first = await ctx.wait("first", "message")
    await ctx.reply("first", first.upper())
    await ctx.step("answer", answer)
    return [first, await ctx.wait("second", "message"), tenant.get()]


@workflow
async def nap(ctx, days: int) -> int:
    await ctx.step("before", lambda: ctx.deps.ran.append(ctx.instance_id))
    await ctx.sleep("nap", f"{days}d")
    return days


@workflow
async def racing(ctx) -> int:
    return (await ctx.race("race", nap.call(30), nap.call(1)))[1]


@workflow
async def throttled(ctx) -> None:
    for n in range(2):
        await ctx.step(f"call-{n}", lambda: None, throttle=Throttle("crm", rate=1, per="1h"))


@workflow(fair_by=lambda name: name, concurrency=[Concurrency(1, key=lambda name: name), Concurrency(1)])
async def export(ctx, name: str) -> str:
    await ctx.step("send", ctx.deps.gate)
    return name


@workflow
async def changed(ctx) -> int:
    """Until the dump has been written, its code cannot follow its past."""
    count = await ctx.step("count", lambda: 3, type=int if ctx.deps.is_open or ctx.execution == 1 else list[str])
    await ctx.wait("go")
    return count


@workflow
async def alert(ctx, info) -> None:
    await ctx.sleep("later", "1h")


@workflow(on_fault=alert)
async def broken(ctx) -> None:
    raise PermanentError("out of stock")


def host_on(url, **settings):
    workflows = [chat, nap, racing, throttled, export, changed, alert, broken]
    return make_host(url, *workflows, scope="since-1.1", carry=[tenant], **settings)


async def fill(host):
    """Leaves work of every kind that release 1.1 added, each in the middle."""

    async def is_held(handle, held_by):
        return (await handle.describe()).held_by == held_by

    tenant.set("acme")
    conversation = await host.submit(chat, "42", id="chat", key="ada")
    await conversation.ask("message", "hi", idempotency_key="once")
    await host.submit(chat, "42", id="alias", key="ada", signal=Signal("message", "bye"))
    async for item in conversation.stream("tokens"):
        if item.value == "void":
            break

    original = await host.submit(nap, 1, id="original")
    await reaches(original, "Suspended")
    await reaches(await original.fork("nap", id="fork", input=2), "Suspended")
    for days in (3, 0):
        await host.submit(nap, days, id=f"debounced-{days}", debounce=Debounce("document", "1h"))
    job = await host.submit(racing, id="job")
    await reaches(job, "Suspended")
    await job.pause(children=True)
    await reaches(await host.submit(throttled, id="throttled"), "Suspended")
    await reaches(await host.submit(export, "a", id="export-a"), "Executing")
    parked = await host.submit(export, "b", id="export-b")
    await eventually(lambda: is_held(parked, "concurrency"))
    held = await host.submit(changed, id="held")
    await reaches(held, "Suspended")
    await held.signal("go")
    await eventually(lambda: is_held(held, "code"))
    await reaches(await host.submit(broken, id="broken"), "Faulted")
    await host.schedule("stored", nap, Cron("0 9 1 1 *", tz="Asia/Tokyo", input=0))
