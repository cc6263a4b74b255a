"""Steps that note what they do. Each run of one has a name of its own, which is also the value that it returns."""

import asyncio
import os
import random
import signal
import time

from sqlalchemy import text

from tests.chaos.ledger import new_run, note_in_cycle
from tests.chaos.process_step import work_in_process

CREATE_BOOKS = "CREATE TABLE chaos_books (instance text NOT NULL, entry text NOT NULL)"

_traps = set()


def set_traps():
    """SIGUSR1 kills the node at its next acknowledgement, and SIGUSR2 freezes it inside its next transaction."""
    for number in (signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, lambda number, frame: _traps.add(number))
    signal.signal(signal.SIGCONT, lambda number, frame: _traps.clear())


def _spring(trap, consequence):
    if trap in _traps:
        _traps.discard(trap)
        os.kill(os.getpid(), consequence)


def begin(ctx, name):
    run = new_run(ctx.execution)
    note_in_cycle("began", ctx, name, run)
    return run


def run_of(outcome):
    """A generator gives its run as its first item."""
    return outcome[0] if isinstance(outcome, list) else outcome


def execution_of(run):
    return int(run.partition(":")[0])


async def work(ctx, name, length=0.02):
    run = begin(ctx, name)
    await asyncio.sleep(random.uniform(0, length))
    note_in_cycle("ended", ctx, name, run)
    return run


def work_in_thread(ctx, name):
    run = begin(ctx, name)
    time.sleep(random.uniform(0, 0.01))
    return run


def insert(session, ctx, entry):
    session.execute(text("INSERT INTO chaos_books VALUES (:id, :entry)"), {"id": ctx.instance_id, "entry": entry})


def _book(session, ctx, entry, write):
    run = begin(ctx, "book")
    write(session, ctx, entry)
    _spring(signal.SIGUSR2, signal.SIGSTOP)
    return run


async def step(ctx, name, *args, using=work, **options):
    _recorded(ctx, name, run_of(await ctx.step(name, using, ctx, name, *args, **options)))


async def step_in_process(ctx, name):
    cycle = (ctx.instance_id, ctx.execution, str(ctx.action.node_id))
    _recorded(ctx, name, await ctx.step(name, work_in_process, name, *cycle, process=True))


async def book(ctx, entry, using=insert):
    _recorded(ctx, "book", await ctx.transaction("book", _book, ctx, entry, using))


def _recorded(ctx, name, run):
    note_in_cycle("recorded", ctx, name, run)
    if execution_of(run) == ctx.execution:
        _spring(signal.SIGUSR1, signal.SIGKILL)
