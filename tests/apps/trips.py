"""Workflows that end, wait or compensate as their input says, for tests of bulk actions."""

import asyncio

from quiesce import Context, Every, Retry, workflow
from tests.support.hosts import make_host, reaches


class Trips:
    def __init__(self):
        self.is_mended = False
        self.may_undo = asyncio.Event()
        self.may_undo.set()
        self.ran = []

        def pay(error):
            if error and not self.is_mended:
                raise ValueError(error)

        @workflow
        async def trip(ctx: Context, plan: dict):
            await ctx.step("reserve", self.ran.append, (ctx.instance_id, "reserve"))
            if plan.get("undoes"):
                await ctx.compensate("release", self.may_undo.wait)
            if plan.get("waits"):
                await ctx.wait("go")
            await ctx.step("pay", pay, plan.get("error"), retry=Retry(1))

        @workflow
        async def tour(ctx: Context, plan: dict):
            await ctx.run("leg", trip.call(plan))

        @workflow(on=[Every("300d", name="kept", delivery="permanent")])
        async def tidy(ctx: Context):
            pass

        self.workflows = (trip, tour, tidy)

    def host(self, database_url):
        return make_host(database_url, *self.workflows, lease="3650d")


async def start(host, id, workflow="trip", *, labels=None, key=None, **plan):
    """Submit an instance, and wait until it has come to rest."""
    handle = await host.submit(workflow, plan, id=id, labels=labels, key=key)
    await reaches(handle, "Suspended" if plan.get("waits") else "Faulted" if plan.get("error") else "Finished")
    return handle
