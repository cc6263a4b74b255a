"""A host with a route of each kind that reads a body."""

import json

from pydantic import BaseModel

from quiesce import Context, Host, Http, workflow


class Basket(BaseModel):
    counts: list[int] = []


async def by_request(request):
    return await request.json()


async def by_hand(request):
    return json.loads(await request.body())


@workflow(on=[Http("/any"), Http("/hook", input=by_request), Http("/own-hook", input=by_hand)])
async def keep(ctx: Context, value) -> None:
    await ctx.wait("go")


@workflow(on=[Http("/baskets")])
async def basket(ctx: Context, basket: Basket) -> None: ...


host = Host([keep, basket])
