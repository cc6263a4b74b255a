"""Writes a release's snapshots: `python -m tests.compatibility.record 1.1`. Those of earlier releases never change."""

import asyncio
import contextlib
import json
import re
import socket
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.compatibility import since_1_1, surface
from tests.compatibility.app import WORKFLOWS, World, family, limited, saga, ship
from tests.support.hosts import admin, make_host, reaches
from tests.support.postgres import PostgresServer
from tests.support.processes import ROOT
from tests.support.waiting import eventually


async def fill(url, dump):
    async def start(id, then, status):
        handle = await host.submit(ship, then, id=id)
        await reaches(handle, status)
        await eventually(lambda: handle.get("key"))
        return handle

    async def has(**counts):
        return counts.items() <= (await admin(host, "GET", "summary"))["counts"].items()

    host = make_host(url, *WORKFLOWS, lease="2s")
    async with host.lifespan(deps=World(is_open=False)):
        await start("finished", "end", "Finished")
        await start("faulted", "fail", "Faulted")
        await start("sleeping", "sleep", "Suspended")
        await start("retrying", "retry", "Suspended")
        await (await start("cancelled", "wait", "Suspended")).cancel()
        await (await start("waiting", "wait", "Suspended")).signal("second", idempotency_key="once")
        await start("paused", "sleep", "Suspended")
        await admin(host, "POST", "instances/paused/pause")
        await host.submit(family, id="family")
        for n in range(3):
            await host.submit(limited, n, id=f"limited-{n}")
        await admin(host, "POST", "schedules/sync/trigger")
        await start("interrupted", "gate", "Executing")
        await eventually(lambda: has(Idle=1, Unreachable=1, Suspended=6, Pending=3))
        await admin(host, "POST", "workflows/ship/pause")
    newer = since_1_1.host_on(url, lease="2s")
    async with host.lifespan(deps=World(is_open=False)), newer.lifespan(deps=World(is_open=False)):
        await since_1_1.fill(newer)
        compensating = await host.submit(saga, id="compensating")
        await eventually(lambda: any(cycle.step == "refund" for cycle in host._node().registry.cycles()))
        await host.pause("a stored pause", persist=True)
        await host.submit("ship", "end", id="pending")
        await reaches(compensating, "Executing")
        # Taken while the node runs, so it is what a crash would leave.
        text = dump()
    for private in (str(ROOT), sys.prefix, sys.base_prefix):
        text = text.replace(private, ".")
    return re.sub(rf"""(['"]){re.escape(socket.gethostname())}\1""", r"\1node\1", text)


def dump_sqlite(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return "\n".join(database.iterdump()) + "\n"


def dump_postgres(url):
    text = subprocess.check_output(["pg_dump", "--inserts", "--no-owner", "--no-privileges", url], text=True)
    return re.sub(r"^(--.*|\\.*|SET .*|)\n", "", text, flags=re.MULTILINE)


def write_surface(path, described):
    lines = (f"{json.dumps(name)}: {json.dumps(parameters)}" for name, parameters in described.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


async def record(folder):
    folder.mkdir(exist_ok=True)
    write_surface(folder / "surface.json", surface.describe())
    write_surface(folder / "integrations.json", surface.describe_integrations())
    with tempfile.TemporaryDirectory() as scratch:
        path = f"{scratch}/quiesce.db"
        (folder / "sqlite.sql").write_text(await fill(f"sqlite:///{path}", lambda: dump_sqlite(path)))
    with contextlib.closing(PostgresServer()) as server:
        (folder / "postgres.sql").write_text(await fill(server.url(), lambda: dump_postgres(server.url())))


if __name__ == "__main__":
    asyncio.run(record(Path(__file__).with_name(sys.argv[1])))
