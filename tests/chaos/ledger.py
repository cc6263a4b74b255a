"""One append-only file, outside the database. Its order is the order in which things happened, on any process."""

import functools
import json
import os
import time
import uuid
from pathlib import Path
from typing import Any, NamedTuple

VARIABLE = "CHAOS_LEDGER"


class Entry(NamedTuple):
    line: int
    time: float
    """By the monotonic clock, which the machine's processes share and no fault steps."""
    what: str
    id: str
    step: str | None = None
    value: Any = None
    execution: int | None = None
    node: str | None = None


@functools.cache
def _descriptor(path):
    return os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)


def note(what, id, step=None, value=None, execution=None, node=None):
    """One system call, so that a SIGKILL loses no line and lines do not mix."""
    line = json.dumps([time.monotonic(), what, id, step, value, execution, node]) + "\n"
    os.write(_descriptor(os.environ[VARIABLE]), line.encode())


def note_in_cycle(what, ctx, step=None, value=None):
    note(what, ctx.instance_id, step, value, ctx.execution, str(ctx.action.node_id))


def new_run(execution):
    """The execution's number alone does not tell runs apart: after a failover, numbers are given out again."""
    return f"{execution}:{uuid.uuid4().hex[:8]}"


def read(path):
    with Path(path).open() as lines:
        return [Entry(number, *json.loads(line)) for number, line in enumerate(lines)]
