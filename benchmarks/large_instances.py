"""How long the dashboard takes to show one instance with very many children or steps."""

import sqlalchemy as sa

from benchmarks.copies import copy_instance
from benchmarks.workload import median_ms
from quiesce import Context, workflow
from tests.support.hosts import http, make_host, reaches
from tests.support.sql import engine_for


@workflow
async def part(ctx: Context, fails: bool):
    if fails:
        raise ValueError("the last part fails")


@workflow
async def wide(ctx: Context):
    await ctx.map("parts", part, [False, True])


@workflow
async def long(ctx: Context):
    await ctx.step("step", lambda: "x" * 200)
    await ctx.compensate("undo", lambda: None)
    raise ValueError("the last step fails")


def _copy_step(url, count):
    changes = {"name": "name || n", "recorded_at": "recorded_at - n"}
    numbers = f"WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})"
    with engine_for(url) as engine, engine.begin() as connection:
        names = [column["name"] for column in sa.inspect(connection).get_columns("quiesce_steps")]
        source = f"SELECT {', '.join(changes.get(name, name) for name in names)} FROM numbers CROSS JOIN quiesce_steps"
        connection.execute(sa.text(f"INSERT INTO quiesce_steps {numbers} {source} WHERE name = 'step'"))


async def measure(url, count):
    """Both have faulted, which is the state whose page reads most."""
    host = make_host(url, part, wide, long, admin_auth=False, lease="1h")
    async with host:
        for flow in (wide, long):
            await reaches(await host.submit(flow, id=flow.name), "Faulted")
        [child] = [info.id async for info in host.instances(parent="wide", status="Finished")]
    _copy_step(url, count)
    copy_instance(url, child, count, [], ordinal="-n", created_at="created_at + n", finished_at="finished_at + n")
    async with host, http(host) as client:

        async def load(id):
            (await client.get(f"/admin/instances/{id}")).raise_for_status()

        return {
            "children_page_ms": await median_ms(lambda _: load("wide"), 5),
            "steps_page_ms": await median_ms(lambda _: load("long"), 5),
        }
