"""Code that cannot follow an instance's past holds the instance, and other code continues it."""

import asyncio
import logging

import pytest
from pydantic import create_model

from quiesce import Client, Concurrency, Context, InvalidValue, Retry, workflow
from quiesce.storage.cleanup import retention
from quiesce.testing import TestHost
from tests.support import only_sqlite
from tests.support.hosts import admin, advance, log_of, make_host, reaches
from tests.support.probes import is_held, waits_for
from tests.support.running import failure, forever
from tests.support.storage import column, execute
from tests.support.waiting import PATIENCE, eventually

pytestmark = pytest.mark.anyio

Parcel = create_model("Parcel", number=(int, ...))
Weighed = create_model("Parcel", number=(int, ...), weight=(int, ...))
PARCEL = {"number": 1}


def release(effects, broken=None, **options):
    """The workflows of one release, in which the part named `broken` is changed."""

    def type_of(part):
        return Weighed if part == broken else Parcel

    @workflow
    async def wrap(ctx: Context) -> type_of("child"):
        return Parcel(number=1)

    @workflow(**options)
    async def sell(ctx: Context, order: type_of("input")) -> str:
        await ctx.step("charge", effects.append, "charge")
        await ctx.compensate("refund", effects.append, "refund")
        if broken == "error":
            order.address  # noqa: B018
        if broken == "arguments":
            await ctx.sleep()
        try:
            if broken == "kind":
                await ctx.sleep("label", 1)
            await ctx.step("label", lambda: PARCEL, type=type_of("result"))
            await ctx.run("wrap", wrap.call())
            await ctx.wait("approved", type=type_of("signal"))
        except Exception:
            effects.append("caught")
            raise
        await ctx.compensate("unpack", effects.append, "unpack")
        await ctx.wait("packed")
        return "sent"

    return sell, wrap


async def paid_order(database_url, effects, id="sale", **options):
    """Leaves an order that has been sent its last signal, with no node to take it."""
    async with make_host(database_url, *release(effects, **options)) as host:
        handle = await host.submit("sell", PARCEL, id=id)
        await handle.signal("approved", PARCEL)
        await waits_for(handle, "packed")
    async with Client(database_url) as client:
        await client.handle(id).signal("packed")


async def is_idle(host):
    """Returns once the node has had the chance to try whatever it has not tried."""
    node = host._node()
    for _ in range(2):
        await asyncio.wrap_future(node.monitor.refresh())
        await node.store.write(lambda batch: None)
    await eventually(lambda: not len(node.registry))


@pytest.mark.parametrize(
    ("broken", "name", "error"),
    [
        ("input", None, "InvalidValue"),
        ("result", "label", "InvalidValue"),
        ("child", "wrap", "InvalidValue"),
        ("signal", "approved", "InvalidValue"),
        ("kind", "label", "UsageError"),
        ("error", "packed", "AttributeError"),
        ("arguments", "packed", "UsageError"),
    ],
)
async def test_a_bad_release_holds_an_order_and_the_rollback_finishes_it(database_url, caplog, broken, name, error):
    effects = []
    await paid_order(database_url, effects)
    async with make_host(database_url, *release(effects, broken)) as host:
        await is_held(host.handle("sale"), "code")
        await is_idle(host)
        assert (await host.handle("sale").describe()).status == "Pending"
        [entry] = await log_of(host, "sale", "CodeMismatch")
        assert (entry["payload"]["name"], entry["payload"]["errorType"]) == (name, error)
        assert (await admin(host, "GET", "status"))["mismatched"] == {"sell": 1}
    assert [it for it in caplog.records if it.levelno == logging.ERROR and "'sale' of sell is held" in it.message]
    async with make_host(database_url, *release(effects)) as host:
        assert await host.handle("sale").result(PATIENCE) == "sent"
        assert (await admin(host, "GET", "status"))["mismatched"] == {}
    assert effects == ["charge"]


async def test_a_held_instance_is_stored_as_release_1_0_can_claim_it(database_url):
    await paid_order(database_url, [])
    async with make_host(database_url, *release([], "result")) as host:
        await is_held(host.handle("sale"), "code")
    stored = "SELECT status || ' ' || coalesce(held_by, '-') || ' ' || queue FROM quiesce_instances WHERE id = 'sale'"
    assert column(database_url, stored) == ["Pending - default/ready/1/sell"]
    assert column(database_url, "SELECT held_by FROM quiesce_instances_view WHERE id = 'sale'") == ["code"]


@pytest.mark.parametrize("options", [{}, {"concurrency": Concurrency(1)}], ids=["plain", "limited"])
async def test_each_node_tries_once_and_a_live_peer_on_the_old_code_goes_on(database_url, options):
    effects = []
    await paid_order(database_url, effects, **options)
    bad = [make_host(database_url, *release(effects, "result", **options)) for _ in range(2)]
    async with bad[0], bad[1]:

        async def tried_by():
            return [entry["payload"]["node"] for entry in await log_of(bad[0], "sale", "CodeMismatch")]

        async def both_have_tried():
            return len(await tried_by()) >= 2

        await eventually(both_have_tried)
        for host in bad * 2:
            await is_idle(host)
        assert sorted(await tried_by()) == sorted(host._node().id for host in bad)
        async with make_host(database_url, *release(effects, **options)) as good:
            assert await good.handle("sale").result(PATIENCE) == "sent"


async def test_held_instances_hold_up_no_other_work_and_all_go_on_through_few_slots(database_url):
    def job_of(result):
        @workflow
        async def job(ctx: Context, waits: bool) -> None:
            if waits:
                await ctx.step("first", lambda: PARCEL, type=result)
                await ctx.sleep("rest", "1h")

        return job

    async with make_host(database_url, job_of(Parcel)) as host:
        ids = [(await host.submit("job", True, priority=n % 2)).id for n in range(12)]
        for id in ids:
            await reaches(host.handle(id), "Suspended")
    for result in (Weighed, Parcel):
        host = make_host(database_url, job_of(result), max_cycles=2)
        advance("2h", host)
        async with host:
            for id in ids:
                await (is_held(host.handle(id), "code") if result is Weighed else reaches(host.handle(id), "Finished"))
            await (await host.submit("job", False, priority=-1)).result(PATIENCE)


async def test_resume_tries_again_and_no_try_uses_an_attempt(database_url):
    effects = []
    await paid_order(database_url, effects)
    async with make_host(database_url, *release(effects, "result", retry=Retry(2))) as host:
        handle = host.handle("sale")
        for verbs in (["resume"], ["pause", "resume"]):
            await is_held(handle, "code")
            for verb in verbs:
                await admin(host, "POST", f"instances/sale/{verb}")
        await is_held(handle, "code")
        assert len(await log_of(host, "sale", "CodeMismatch")) == 3
    assert column(database_url, "SELECT failures FROM quiesce_instances WHERE id = 'sale'") == [0]


async def test_an_error_holds_only_once_the_workflows_retry_is_used_up(database_url):
    await paid_order(database_url, [])
    async with make_host(database_url, *release([], "error", retry=Retry(2, delay="1m"))) as host:
        await waits_for(host.handle("sale"), "sell")
        advance("2m", host)
        await is_held(host.handle("sale"), "code")


@pytest.mark.parametrize("broken", ["input", "result", "error"])
async def test_a_cancel_leaves_the_compensations_to_code_that_reaches_them(database_url, broken):
    effects = []
    await paid_order(database_url, effects)
    async with make_host(database_url, *release(effects, broken)) as host:
        handle = host.handle("sale")
        await is_held(handle, "code")
        await handle.cancel()
        await is_held(handle, "code")
        assert (await handle.describe()).compensating
        assert effects == ["charge"]
    async with make_host(database_url, *release(effects)) as host:
        await reaches(host.handle("sale"), "Cancelled")
    assert effects == ["charge", "unpack", "refund"]


async def test_a_cancel_compensates_at_once_if_the_mismatch_hides_no_compensation(database_url):
    effects = []
    async with make_host(database_url, *release(effects)) as host:
        await waits_for(await host.submit("sell", PARCEL, id="sale"), "approved")
    async with make_host(database_url, *release(effects, "result")) as host:
        await host.handle("sale").cancel()
        await reaches(host.handle("sale"), "Cancelled")
    assert effects == ["charge", "refund"]


async def test_a_new_limit_does_not_fault_an_instance_whose_input_does_not_fit(database_url):
    await paid_order(database_url, [])
    async with make_host(database_url, *release([], "input", concurrency=Concurrency(1))) as host:
        await is_held(host.handle("sale"), "code")
        await is_idle(host)
        assert len(await log_of(host, "sale", "CodeMismatch")) == 1
    async with make_host(database_url, *release([], concurrency=Concurrency(1))) as host:
        assert await host.handle("sale").result(PATIENCE) == "sent"


async def test_an_input_is_held_if_earlier_code_accepted_it_and_faults_if_none_did(database_url):
    async with make_host(database_url, *(old := release([])), run="none") as host, Client(database_url) as client:
        await host.submit(old[0], PARCEL, id="accepted")
        await client.submit("sell", PARCEL, id="unchecked")
    async with make_host(database_url, *release([], "input")) as host:
        await is_held(host.handle("accepted"), "code")
        assert (await failure(host.handle("unchecked"))).error_type == "InvalidValue"


@pytest.mark.parametrize("is_caught", [False, True])
async def test_a_signal_that_release_1_0_consumed_raises_and_holds_only_if_that_gets_out(database_url, is_caught):
    def job_of(payload):
        @workflow
        async def job(ctx: Context) -> str:
            try:
                await ctx.wait("first", type=payload)
            except InvalidValue:
                if not is_caught:
                    raise
                return "caught"
            return await ctx.wait("second")

        return job

    async with make_host(database_url, job_of(Parcel)) as host:
        handle = await host.submit("job", id="job")
        await handle.signal("first", PARCEL)
        await waits_for(handle, "second")
    execute(database_url, "UPDATE quiesce_steps SET signal_check = NULL")
    async with make_host(database_url, job_of(Weighed)) as host:
        await host.handle("job").signal("second", "done")
        if is_caught:
            assert await host.handle("job").result(PATIENCE) == "caught"
        else:
            await is_held(host.handle("job"), "code")


@only_sqlite
@pytest.mark.parametrize(("stopped_in", "is_held_there"), [("step", True), ("body", False)])
async def test_the_last_call_may_be_a_step_that_was_cut_off(database_url, stopped_in, is_held_there):
    stopping = asyncio.Event()

    async def hang():
        stopping.set()
        await forever()

    @workflow
    async def job(ctx: Context) -> None:
        await ctx.step("first", int)
        if ctx.execution > 1:
            raise KeyError("address")
        await (ctx.step("second", hang) if stopped_in == "step" else hang())

    async with make_host(database_url, job) as host:
        await host.submit(job, id="job")
        await stopping.wait()
    async with make_host(database_url, job) as host:
        handle = host.handle("job")
        await (is_held(handle, "code") if is_held_there else reaches(handle, "Faulted"))


@pytest.mark.parametrize("where", ["first line", "after a step", "after a wait", "early, of another kind"])
async def test_an_ordinary_bug_still_faults_and_compensates(where):
    undone = []

    @workflow(retry=Retry(2))
    async def job(ctx: Context) -> None:
        if where == "first line":
            raise TypeError
        await ctx.compensate("undo", undone.append, "undo")
        if where == "early, of another kind" and ctx.execution in (2, 3):
            raise ValueError
        await ctx.step("first", int)
        if where != "after a step":
            await ctx.sleep("rest", "1h")
        raise TypeError

    async with TestHost([job]) as host:
        handle = await host.submit(job)
        assert (await failure(handle)).status == "Faulted"
    assert undone == ([] if where == "first line" else ["undo"])


async def test_the_error_that_began_a_compensation_does_not_hold_it():
    @workflow
    async def job(ctx: Context) -> None:
        if ctx.execution == 1:
            await ctx.compensate("undo", int)
        raise TypeError("always")

    async with TestHost([job]) as host:
        assert (await failure(await host.submit(job))).error_type == "TypeError"


async def test_a_mismatch_lets_a_step_in_flight_finish_and_starts_no_other(database_url):
    ran = []

    def job_of(result, is_new):
        @workflow
        async def job(ctx: Context) -> None:
            async def slow():
                await eventually(lambda: ctx._cycle.mismatch)
                ran.append(ctx.stopping)

            async def new_branch():
                if is_new:
                    await ctx.step("slow", slow)
                    await ctx.step("next", ran.append, "next")

            await asyncio.gather(new_branch(), ctx.step("first", lambda: PARCEL, type=result), ctx.wait("go"))

        return job

    async with make_host(database_url, job_of(Parcel, False)) as host:
        await reaches(await host.submit("job", id="job"), "Suspended")
    async with make_host(database_url, job_of(Weighed, True)) as host:
        await host.handle("job").signal("go")
        await is_held(host.handle("job"), "code")
        steps = (await admin(host, "GET", "instances/job/steps"))["items"]
    assert ran == [False]
    assert {"slow": "Succeeded"}.items() <= {step["name"]: step["status"] for step in steps}.items()


async def test_retention_drops_a_mismatch_only_once_no_node_will_try_it(database_url):
    for id in ("stays", "ends", "vanishes"):
        await paid_order(database_url, [], id)
        async with make_host(database_url, *release([], "result")) as host:
            await is_held(host.handle(id), "code")
        execute(database_url, f"UPDATE quiesce_instances SET version = 7 WHERE id = '{id}'")
    execute(database_url, "DELETE FROM quiesce_instances WHERE id = 'vanishes'")
    async with make_host(database_url, *release([])) as host:
        await host.handle("ends").cancel(force=True)
        await host._node().store.write(retention.trim, 3600)
    assert column(database_url, "SELECT instance FROM quiesce_mismatches") == ["default/stays"]
