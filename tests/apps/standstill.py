"""Workflows that come to rest in every way, for tests of the page of one instance."""

import asyncio
import contextlib

from quiesce import Concurrency, Context, Debounce, Every, Rate, Retry, Stage, Throttle, workflow
from tests.support.hosts import admin, make_host, reaches
from tests.support.probes import is_held
from tests.support.waiting import eventually

HOLIDAY = "closed until <b>Monday</b>"
_in_step = []


async def nothing():
    pass


async def for_ever(id):
    _in_step.append(id)
    try:
        await asyncio.Event().wait()
    finally:
        _in_step.remove(id)


async def reaches_its_step(handle):
    """An instance is Executing a little earlier, and until then a pause or a drain stops it at once."""
    await eventually(lambda: handle.id in _in_step, f"the step of {handle.id}")


async def refuse():
    raise ConnectionError("the bank does not answer")


@workflow
async def approve(ctx: Context, input=None):
    await ctx.step("draft", nothing)
    return (await ctx.wait_any("decision", ["approve", "reject"], timeout="2d")).payload


@workflow
async def nap(ctx: Context):
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(None) as limit:
            waiting = asyncio.ensure_future(ctx.wait("given-up"))
            await ctx.step("meanwhile", nothing)
            limit.reschedule(0)
            await waiting
    await ctx.sleep("night", "8h")


@workflow
async def picky(ctx: Context):
    await ctx.wait("amount", type=int)


@workflow
async def flaky(ctx: Context):
    await ctx.step("call-bank", refuse, retry=Retry(3, delay="1h", max_delay="1h"))


@workflow
async def throttled(ctx: Context):
    await ctx.step("send", nothing, throttle=Throttle("mail", rate=1, per="1h"))


@workflow(concurrency=Concurrency(1))
async def single(ctx: Context):
    await ctx.step("work", for_ever, ctx.instance_id)


@workflow(rate=Rate(1, "1h"))
async def rare(ctx: Context):
    pass


@workflow(ordered_by=lambda account: account)
async def ordered(ctx: Context, account: str):
    await ctx.wait("go")


@workflow
async def closed(ctx: Context):
    pass


@workflow(auto_resume=False)
async def careful(ctx: Context):
    await ctx.step("wire-money", for_ever, ctx.instance_id)


@workflow
async def batch(ctx: Context):
    await ctx.map("parts", approve, [1, 2, 3], concurrency=2)


@workflow
async def staged(ctx: Context):
    await ctx.stages("plan", Stage(approve.call()), Stage(closed.call()))


@workflow
async def doomed(ctx: Context):
    await ctx.stages("plan", Stage(broken.call()), Stage(closed.call()))


@workflow
async def racing(ctx: Context):
    await ctx.race("first", approve.call(), closed.call())


@workflow
async def broken(ctx: Context):
    await refuse()


@workflow
async def crowd(ctx: Context):
    await asyncio.gather(*(ctx.wait(f"vote-{n}") for n in range(7)))


@workflow
async def undoing(ctx: Context):
    await ctx.step("charge", nothing)
    await ctx.compensate("refund", refuse, retry=Retry(3, delay="1h", max_delay="1h"))
    raise ValueError("out of stock")


@workflow(on=[Every("300d", name=name, delivery="permanent") for name in ("tidying", "dusting")])
async def tidy(ctx: Context):
    pass


@workflow(name="changed")
async def before_the_deploy(ctx: Context):
    await ctx.step("prepare", nothing)
    await ctx.wait("go")


@workflow(name="changed")
async def changed(ctx: Context):
    await ctx.sleep("prepare", 1)


@workflow(name="renewed", version=1)
async def retired(ctx: Context):
    pass


@workflow(name="renewed", version=2)
async def renewed(ctx: Context):
    pass


WORKFLOWS = (
    approve, nap, flaky, throttled, single, rare, ordered, closed, careful, batch, staged, tidy, changed, renewed,
    doomed, broken, crowd, undoing, picky, racing,
)  # fmt: skip


async def children_of(host, id, count):
    """Oldest first, once there are that many."""

    async def all_started():
        found = [info.id async for info in host.instances(parent=id)]
        return found[::-1] if len(found) == count else None

    return await eventually(all_started, f"the children of {id}")


@contextlib.asynccontextmanager
async def standstill(database_url):
    """A host, and by a name for each way of standing still, the id of an instance that does."""
    async with make_host(database_url, before_the_deploy, careful, retired) as earlier:
        await reaches(await earlier.submit("changed", id="code"), "Suspended")
        await reaches_its_step(await earlier.submit(careful, id="operator"))
        await earlier.submit(retired, id="version", delay="1d")
    async with make_host(database_url, *WORKFLOWS, lease="10m") as host:
        await host.handle("code").signal("go")
        await host.handle("version").start_now()
        ids = await _start_all(host)
        await is_held(host.handle("code"), "code")
        yield host, ids | {id: id for id in ("code", "operator", "version")}


async def _start_all(host):
    ids = {}

    async def start(id, flow, *input, status=None, held_by=None, **options):
        handle = await host.submit(flow, *input, id=id, **options)
        await (is_held(handle, held_by) if held_by else reaches(handle, status or "Suspended"))
        ids[id] = id
        return handle

    for id, flow in {"signal": approve, "sleep": nap, "retry": flaky, "batch": batch, "staged": staged}.items():
        await start(id, flow)
    await start("crowd", crowd)
    mistaken = await start("set-aside", picky)
    await mistaken.signal("amount", "a lot")
    await reaches(mistaken, "Suspended")
    await start("compensating", undoing)
    await start("doomed", doomed, status="Faulted")
    _, ids["unreachable"] = await children_of(host, "doomed", 2)
    await start("racing", racing, status="Finished")
    ids["loser"], _ = await children_of(host, "racing", 2)
    await reaches(host.handle(ids["loser"]), "Cancelled")
    await start("first-mail", throttled, status="Finished")
    await start("throttle", throttled)
    await reaches_its_step(await start("holder", single, status="Executing"))
    await start("concurrency", single, held_by="concurrency")
    await start("first-rare", rare, status="Finished")
    await start("rate", rare, held_by="rate")
    await start("first-in-line", ordered, "acme")
    await start("order", ordered, "acme", held_by="ordered_by")
    await start("delay", approve, delay="1d", held_by="delay")
    await start("debounce", approve, debounce=Debounce("draft-7", "1h"), held_by="delay")
    await start("first-of-key", approve, key="doc-1")
    await start("key", approve, debounce=Debounce("doc-1", "1h"), held_by="delay")
    for id in ("paused", "cancelled"):
        await start(id, approve)
    await start("job", batch)
    ids["member"], *_ = await children_of(host, "job", 3)
    *_, ids["parent-limit"] = await children_of(host, "batch", 3)
    _, ids["stage"] = await children_of(host, "staged", 2)
    await reaches(host.handle(ids["member"]), "Suspended")
    await admin(host, "POST", "instances/holder/pause", {"reason": "too slow"})
    await admin(host, "POST", "instances/paused/pause", {"reason": HOLIDAY})
    await admin(host, "POST", "instances/job/pause", {"reason": "wrong prices", "children": True})
    await admin(host, "POST", "instances/cancelled/cancel", {"reason": "a duplicate"})
    await admin(host, "POST", "workflows/closed/pause", {"reason": "stocktaking"})
    await start("workflow", closed, status="Pending")
    await eventually(host.schedules, "the schedule to be declared")
    for name, schedule in (("idle", "tidying"), ("schedule", "dusting")):
        ids[name] = (await admin(host, "POST", f"schedules/{schedule}/trigger"))["id"]
        await reaches(host.handle(ids[name]), "Idle")
    await admin(host, "POST", "schedules/dusting/pause", {"reason": "no dust"})
    return ids
