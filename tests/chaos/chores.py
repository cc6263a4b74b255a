"""What real steps do to the process that runs them. A chore gives "done", or the type of its step's error."""

import asyncio
import contextlib
import functools
import glob
import multiprocessing
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import select, text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from quiesce import Context, StepFailed, workflow
from tests.chaos import ledger
from tests.chaos.ledger import note, note_in_cycle
from tests.chaos.steps import begin, book, insert, step, step_in_process

_WORKER_OUTLIVES_NODE = 3
_READ_SQLITE = """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1], timeout=0)
try:
    database.execute("SELECT count(*) FROM chaos_books").fetchall()
except sqlite3.OperationalError:
    pass
database.close()
"""


def _folder():
    return Path(os.environ[ledger.VARIABLE]).parent


def copy_database_files():
    """All of SQLite's files and the nodes' own, each opened, read and closed. On PostgreSQL there are none."""
    with tempfile.TemporaryDirectory(dir=_folder()) as backup:
        for path in glob.glob(f"{_folder()}/chaos.db*") + glob.glob(f"{_folder()}/chaos.db*/*"):
            with contextlib.suppress(FileNotFoundError, IsADirectoryError):
                shutil.copy(path, backup)


def _back_up(ctx, name):
    run = begin(ctx, name)
    copy_database_files()
    if (database := _folder() / "chaos.db").exists():
        # A reader that finds nobody else's lock takes itself for the last, and removes the log as it closes.
        subprocess.run([sys.executable, "-I", "-S", "-c", _READ_SQLITE, database], capture_output=True)
    return run


def _open_files(ctx, name):
    run = begin(ctx, name)
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile("w+", dir=_folder())) for _ in range(20)]
        for file in files:
            file.write(run)
            file.seek(0)
        assert {file.read() for file in files} == {run}
    return run


def _start_threads(ctx, name):
    run = begin(ctx, name)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(functools.partial(ctx.progress, total=8), range(8)))
    threading.Thread(target=time.sleep, args=(1,), daemon=True).start()
    return run


def _end_after(node):
    """A worker outlives its node for long enough to do harm, and then leaves nothing behind."""

    def watch():
        while os.getppid() == node:
            time.sleep(0.2)
        time.sleep(_WORKER_OUTLIVES_NODE)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


def _inherited():
    """Which of the node's port and locks this process holds. Only Linux tells of locks."""
    found = set()
    for descriptor in map(int, os.listdir("/dev/fd")):
        with contextlib.suppress(OSError):
            # A shared `flock` is only a node's brief look at whether a peer is dead.
            if re.search("lock:.*(OFDLCK|FLOCK.*WRITE)", Path(f"/proc/self/fdinfo/{descriptor}").read_text()):
                found.add("lock")
        with contextlib.suppress(OSError):
            borrowed = socket.socket(fileno=descriptor)
            try:
                if borrowed.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
                    found.add("port")
            finally:
                borrowed.detach()
    return sorted(found)


@functools.cache
def _pool():
    return ProcessPoolExecutor(1, multiprocessing.get_context("fork"), _end_after, (os.getpid(),))


async def _use_pool(ctx, name):
    run = begin(ctx, name)
    for what in await asyncio.wrap_future(_pool().submit(_inherited)):
        note("inherited", ctx.instance_id, value=what)
    return run


async def _run_subprocesses(ctx, name):
    run = begin(ctx, name)
    plain = await asyncio.to_thread(subprocess.check_output, ["echo", run], text=True)
    process = await asyncio.create_subprocess_exec("cat", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    output, _ = await process.communicate(plain.encode())
    return output.decode().strip()


def _yield_lines(ctx, name):
    with tempfile.TemporaryFile("w+", dir=_folder()) as file:
        file.write(f"{begin(ctx, name)}\nmore\n")
        file.seek(0)
        yield from map(str.strip, file)


class _Base(DeclarativeBase):
    pass


class _Book(_Base):
    __tablename__ = "chaos_books"

    instance: Mapped[str] = mapped_column(primary_key=True)
    entry: Mapped[str]


def _add_through_orm(session, ctx, entry):
    session.add(_Book(instance=ctx.instance_id, entry="draft"))
    session.commit()
    with contextlib.suppress(LookupError), session.begin_nested():
        insert(session, ctx, "withdrawn")
        raise LookupError
    session.scalars(select(_Book).filter_by(instance=ctx.instance_id)).first().entry = entry


def _insert_under_read_only(session, ctx, entry):
    is_sqlite = session.get_bind().dialect.name == "sqlite"
    session.execute(text("PRAGMA query_only = ON" if is_sqlite else "SET TRANSACTION READ ONLY"))
    insert(session, ctx, entry)


async def _write_under_read_only(ctx):
    try:
        await book(ctx, "forbidden", using=_insert_under_read_only)
    except StepFailed as failure:
        # The drivers name this error differently.
        return "refused" if "read-only" in failure.message or "readonly" in failure.message else failure.message


async def _exit_under_gather(ctx, name):
    async def leave():
        sys.exit(3)

    begin(ctx, name)
    await asyncio.gather(asyncio.sleep(0.01), leave())


async def _swallow_cancellation(ctx, name):
    run = begin(ctx, name)
    note_in_cycle("resumed", ctx, name, await ctx.get("reached", 0))
    ctx.checkpoint("reached", ctx.execution)
    # Once the cycle is asked to stop, its mark may have been written already.
    if not ctx.stopping:
        note_in_cycle("checkpointed", ctx, name)
    with contextlib.suppress(asyncio.CancelledError):
        await asyncio.sleep(3 if ctx.execution == 1 else 0.3)
    return run


async def _outlast_timeout(ctx, name):
    run = begin(ctx, name)
    with contextlib.suppress(asyncio.CancelledError):
        await asyncio.Event().wait()
    return run


async def _take_many_steps(ctx):
    for n in range(30):
        await step(ctx, f"step-{n}", 0.2)


class Chore(NamedTuple):
    perform: Callable
    result: str = "done"


def _as_step(function, **options):
    return functools.partial(step, name="chore", using=function, **options)


CHORES = {
    "backup": Chore(_as_step(_back_up)),
    "files": Chore(_as_step(_open_files)),
    "threads": Chore(_as_step(_start_threads)),
    "pool": Chore(_as_step(_use_pool)),
    "subprocess": Chore(_as_step(_run_subprocesses)),
    "process": Chore(functools.partial(step_in_process, name="chore")),
    "generator": Chore(_as_step(_yield_lines)),
    "orm": Chore(functools.partial(book, entry="orm", using=_add_through_orm)),
    "long": Chore(_take_many_steps),
    "read_only": Chore(_write_under_read_only, "refused"),
    "exit": Chore(_as_step(_exit_under_gather), "SystemExit"),
    "swallow": Chore(_as_step(_swallow_cancellation)),
    "timeout": Chore(_as_step(_outlast_timeout, timeout=0.05), "TimeoutError"),
}


@workflow
async def chore(ctx: Context, kind: str) -> str:
    try:
        return await CHORES[kind].perform(ctx) or "done"
    except StepFailed as failure:
        return failure.error_type
