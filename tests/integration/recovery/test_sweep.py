"""A slice of the crash sweep, and the proof that each of its checks can fail."""

import asyncio
import contextlib
import random
import shlex
import subprocess
import sys

import pytest

from quiesce import Context, workflow
from quiesce.storage.schema.instance import fence_holds
from tests.support.processes import ROOT
from tests.sweep import __main__ as command_line
from tests.sweep.checks import CHECKS
from tests.sweep.database import Connection, UnseenCommit
from tests.sweep.fate import Fate
from tests.sweep.points import SIDES, Counter, Point
from tests.sweep.run import Run
from tests.sweep.server import Server
from tests.sweep.steps import book, step
from tests.sweep.sweep import Sweep
from tests.sweep.workloads import WORKLOADS
from tests.sweep.workloads.workload import Workload

SEED = 7
on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
def server(database_url):
    with contextlib.closing(Server(database_url)) as made:
        yield made


@pytest.fixture
def sweep(server, tmp_path):
    return Sweep(server, tmp_path)


def first_failure(failures, title):
    return next((it for it in failures if title in dict(it.breaches)), None)


def test_the_workloads_survive_crashes_and_freezes(sweep, server):
    chance = random.Random(SEED)
    workloads = [it for it in WORKLOADS.values() if not it.has_processes]
    if server.database.dialect == "postgresql":
        workloads = workloads[::2]  # A run takes twice as long there.
    runs = [
        (it, [Point("crash", chance.choice(SIDES), "writer", chance.randint(2, 5)) for _ in "ab"]) for it in workloads
    ]
    runs += [(it, [Point("freeze", chance.choice(SIDES), "writer", 3)]) for it in workloads[::7]]
    runs += [(WORKLOADS["timers"], [Point("crash", "after", "lease", 1)])]
    for workload, points in runs:
        _, failure = sweep.run(workload, SEED, points)
        if failure is not None:
            command_line.show(failure, server.database.dialect.removesuffix("ql"))
        assert failure is None
    assert sweep.blows.total() >= len(runs)


@on_sqlite
def test_each_commit_is_struck_on_both_sides(sweep, monkeypatch):
    monkeypatch.setattr("tests.sweep.sweep.further_crashes", lambda chance: [])

    @workflow
    async def both_kinds(ctx: Context) -> None:
        await step(ctx, "step")
        await book(ctx, "transaction")

    async def script(client):
        await client.submit(both_kinds, None, "a")
        await client.expect_end("a", None)

    assert list(sweep.failures(Workload("both_kinds", script, (both_kinds,)), SEED, "crash")) == []
    assert sweep.places["transaction"] == 2 and sweep.places["writer"] >= 8


def test_a_node_is_really_killed(database_url):
    database = "sqlite" if database_url.startswith("sqlite") else "postgres"
    names = ["streams", "transactions", "processes" if database == "sqlite" else "throttles"]
    options = [f"--database={database}", f"--seed={SEED}", "--at=kill:before:writer:3"]
    command = [sys.executable, "-m", "tests.sweep", *options, *(f"--workload={name}" for name in names)]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "3 kills" in run.stdout and f"PASSED with seed {SEED}" in run.stdout


def test_the_sweep_fails_without_the_fence(sweep, monkeypatch):
    # The function's code is replaced, since several modules have imported it.
    monkeypatch.setattr(fence_holds, "__code__", (lambda execution, node, created_at, fence: True).__code__)
    failures = (it for seed in range(SEED, SEED + 5) for it in sweep.failures(WORKLOADS["steps"], seed, "freeze"))
    assert first_failure(failures, "no stale write is stored")


DAMAGE = {
    "nothing acknowledged is lost": ("operator_retries", "DELETE FROM quiesce_instances"),
    "every answer is right": ("checkpoints", "DELETE FROM quiesce_variables"),
    "no recorded step ran again": ("steps", "DELETE FROM quiesce_steps"),
    "every transaction committed once": ("transactions", "DELETE FROM quiesce_steps"),
    "no stream is doubled or has a gap": ("streams", "DELETE FROM quiesce_stream_attempts"),
    "no limit was exceeded": ("rates", "UPDATE quiesce_rates SET starts = '{}', wake_at = 1"),
    "every instance ended": ("timers", "UPDATE quiesce_instances SET wake_at = NULL"),
    "nothing is left behind": ("steps", "INSERT OR IGNORE INTO quiesce_locks VALUES (:scope, 'lock', '', '', '')"),
    "no call failed, and no node logged an error": ("operator_retries", "DELETE FROM quiesce_instances"),
}


def damage_at_each_crash(monkeypatch, statement):
    note_survivors = Run._note_survivors

    def note_and_damage(run):
        note_survivors(run)
        run.server.write(statement, scope=run.scope)

    monkeypatch.setattr(Run, "_note_survivors", note_and_damage)


@on_sqlite
@pytest.mark.parametrize("title", [title for title in CHECKS if title != "no stale write is stored"])
def test_each_check_fails_when_a_crash_damages_the_database(sweep, monkeypatch, title):
    name, statement = DAMAGE[title]
    damage_at_each_crash(monkeypatch, statement)
    runs = (sweep.run(WORKLOADS[name], SEED, [Point("crash", "after", "any", n)])[1] for n in range(4, 20))
    assert first_failure(filter(None, runs), title)


@on_sqlite
def test_each_kind_of_limit_is_checked(sweep):
    @workflow
    async def unlimited(ctx: Context) -> None:
        limits = {"slots": [["the slots", 1]], "rates": [["the rate", 1, 60, None]]}
        await asyncio.gather(*(step(ctx, f"turn-{n}", limits=limits | {"turn": ["line", n]}) for n in (1, 0)))
        ctx.log.error("an error")

    async def script(client):
        await client.submit(unlimited, None, "a")

    _, failure = sweep.run(Workload("unlimited", script, (unlimited,)), SEED, [])
    assert [breach for _, breach in failure.breaches] == [
        "the slots had 2 at once, and its limit is 1",
        "the rate had 2 starts within 0s, and its limit is 1 in 60s",
        "a/turn-0 began out of turn",
        "an error",
    ]


@on_sqlite
def test_a_failure_prints_commands_that_repeat_it(monkeypatch, capsys, tmp_path, database_url):
    def run(arguments):
        with pytest.raises(SystemExit, match=f"FAILED with seed {SEED}"):
            command_line.main(arguments, standalone_mode=False)
        return capsys.readouterr().out.splitlines()

    damage_at_each_crash(monkeypatch, DAMAGE["nothing is left behind"][1])
    monkeypatch.setattr(command_line, "_isolate", lambda: None)
    monkeypatch.setattr(command_line, "_MOST_FAILURES", 1)
    monkeypatch.setattr(command_line, "Server", lambda url: Server(database_url))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    lines = run([f"--seed={SEED}", "--workload=forks"])
    commands = [shlex.split(line.partition("scripts/sweep")[2]) for line in lines if "scripts/sweep" in line]
    assert len(commands) == 2
    for command in commands:
        assert "BROKEN  nothing is left behind: a lock: lock" in run(command)


@on_sqlite
def test_a_commit_that_the_sweep_cannot_see_is_an_error(server):
    real = server.database.connect()
    with contextlib.closing(Connection(real, Fate(Counter([]), None), lambda real: real.close())) as connection:
        connection.begin()
        real.commit()
        with pytest.raises(UnseenCommit):
            connection.begin()
