"""Steps that note what they do. Each run of one has a name of its own, which is also the value that it returns."""

import asyncio
import contextlib
import uuid

from sqlalchemy import text

from tests.sweep.node import until
from tests.sweep.process_step import work_in_process

_INSERT = text("INSERT INTO sweep_books VALUES (:scope, :key, :run)")


def _identity(ctx, name):
    """`key` is the same for all runs of a step that may be recorded only once, and is new after a restart."""
    return {"id": ctx.instance_id, "step": name, "key": ctx.idempotency_key(name), "execution": ctx.execution}


def _beginning(ctx, name, limits):
    return _identity(ctx, name) | {"run": uuid.uuid4().hex[:8], "time": ctx.deps.now / 1e6, "limits": limits}


@contextlib.contextmanager
def running(ctx, name, **limits):
    """The limits that the run must keep:

    once: True, if the step may begin at most once.
    slots: [(name, how many runs at once)].
    rates: [(name, how many, in how many seconds, what counts as one start)]. With None, each run is a start.
    turn: (line, position), if no run may begin after one with a later position.
    """
    began = _beginning(ctx, name, limits)
    ctx.deps.note("began", **began)
    try:
        yield began["run"]
    finally:
        ctx.deps.note("ended", run=began["run"])


async def work(ctx, name, limits):
    with running(ctx, name, **limits) as run:
        if "slots" in limits:
            await asyncio.sleep(0.002)  # Long enough for another run to begin, if the limit lets it.
        return run


def work_in_thread(ctx, name, limits):
    with running(ctx, name, **limits) as run:
        return run


async def wait_at_gate(ctx):
    """Keeps a step running until the client has done what it must do meanwhile."""
    ctx.deps.steps_at_gates += 1
    try:
        await until(lambda: ctx.deps.ledger.noted("gate-open"))
    finally:
        ctx.deps.steps_at_gates -= 1


async def work_at_gate(ctx, name, limits):
    with running(ctx, name, **limits) as run:
        await wait_at_gate(ctx)
        return run


def insert(session, scope, key, run):
    session.execute(_INSERT, {"scope": scope, "key": key, "run": run})


def _book(session, ctx, name, then):
    with running(ctx, name) as run:
        insert(session, ctx.deps.scope, ctx.idempotency_key(name), run)
        then()
        return run


async def step(ctx, name, using=work, limits=None, **options):
    outcome = await ctx.step(name, using, ctx, name, limits or {}, **options)
    return _recorded(ctx, name, "step", outcome[0] if isinstance(outcome, list) else outcome)


async def book(ctx, name, then=lambda: None, **options):
    """A transaction that adds one row to the app's table, and then calls `then`."""
    return _recorded(ctx, name, "transaction", await ctx.transaction(name, _book, ctx, name, then, **options))


async def step_in_process(ctx, name, limits, **options):
    began = _beginning(ctx, name, limits) | {"what": "began", "node": ctx.deps.number}
    run = await ctx.step(name, work_in_process, ctx.deps.ledger.path, began, ctx.emit, process=True, **options)
    return _recorded(ctx, name, "step", run)


def compensate(ctx, name):
    return ctx.compensate(name, work, ctx, name, {})


def _recorded(ctx, name, kind, run):
    ctx.deps.note("recorded", **_identity(ctx, name), kind=kind, run=run)
    return run
