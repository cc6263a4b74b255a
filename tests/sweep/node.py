"""One node of a run: a real host, on a clock that moves only when the node is idle."""

import asyncio
import contextlib

from quiesce import StartupError
from quiesce.model.process.threads import call_soon
from quiesce.testing import TestHost
from tests.sweep.fate import Fate

START = 4_102_444_810_000_000
"""Ten seconds into the year 2100, so that every run meets the same occurrences of its schedules."""
PATIENCE = 30
_SETTINGS = {
    "auto_migrate": False,
    "recovery_interval": "1d",
    # No instance here is poison, but one may be struck several times in a row.
    "max_crashes": 1000,
}


async def until(condition):
    """The run's own time limit ends a wait that is in vain."""
    while not condition():
        await asyncio.sleep(0.001)


class _Host(TestHost):
    def _move_to(self, when):
        if self.deps.fate.blow is None:
            super()._move_to(when)
            self.deps.note("clock", now=self._clock.now())

    async def _run_until_idle(self, deadline):
        # A node is not idle while it has yet to take back the instances of a dead one.
        await self.deps.recovered("internal.orphaned-executions")
        return await super()._run_until_idle(deadline)


class Node:
    """Its workflows have it as `ctx.deps`. `view(fate)` gives its database."""

    def __init__(self, run, counter, view):
        self.number = len(run.ledger.noted("node"))
        self.ledger = run.ledger
        self.scope = run.scope
        self.server = run.server
        self.fate = Fate(counter, self._on_blow)
        self.struck = asyncio.Event()
        self.steps_at_gates = 0
        self._run = run
        self._loop = asyncio.get_running_loop()
        self._database = view(self.fate)
        recoverables = [make(self) for make in run.workload.recoverables]
        settings = _SETTINGS | run.settings | {"database_url": run.server.url, "scope": run.scope}
        self.host = _Host(run.workload.workflows, (), recoverables, deps=self, patience=PATIENCE, **settings)
        self.host._database = self._database
        # With the kit's hook in place, a node would keep no suspended workflow in memory.
        self.host._before_attempt = None
        self.host._clock._start = max((it.now for it in run.ledger.noted("clock")), default=START)
        self.note("node")

    @property
    def now(self):
        return self.host._clock.now()

    def note(self, what, **fields):
        """What a dead node's threads and tasks still do has never happened."""
        if not self.fate.is_dead:
            self.ledger.note(what, node=self.number, **fields)

    def _on_blow(self, point, place):
        self.ledger.note("struck", node=self.number, point=point, place=place)
        if point.blow != "kill":
            self._run.present.discard(self._database.node)
            call_soon(self._loop, self.struck.set)

    async def recovered(self, name):
        """Wait for the first round of a recoverable, which a node begins as it starts."""
        runs = self.host._node().recoverables
        await until(lambda: name in runs and runs[name].last_run_at is not None)

    async def started(self):
        """Wait for the commits with which the first node of a scope begins."""
        for name in ("internal.abandoned-locks", "internal.won-races"):
            await self.recovered(name)
        await self.flush()

    def is_quiet(self):
        """Whether each of its cycles, if it has any, waits for the client."""
        return self.host._serving is None or len(self.host._node().registry) <= self.steps_at_gates

    async def flush(self):
        """Wait for the writes that are queued."""
        await self.host._node().store.write(lambda batch: None)

    def thaw(self):
        self._run.present.add(self._database.node)
        self.fate.thaw()

    async def bury(self, life):
        """End the threads and tasks of a node that has crashed. None of them can reach the database."""
        if self.host._serving is not None:
            # Its drain would otherwise wait for the database to come back.
            self.host._node().store.close(0)
        with contextlib.suppress(StartupError):
            await life
        await until(lambda: not self.fate.commits_under_way)
