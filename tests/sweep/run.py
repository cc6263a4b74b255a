"""One run of a workload: nodes follow each other until one has taken the client's script to its end."""

import asyncio
import contextlib
import functools
import logging
import os
import random
import signal
import threading
import traceback
import uuid
from unittest import mock

import uvloop

from tests.sweep import stored
from tests.sweep.checks import judge
from tests.sweep.client import Client, Deploy
from tests.sweep.database import Database, SharedDatabase
from tests.sweep.ledger import Ledger
from tests.sweep.node import PATIENCE, START, Node, until
from tests.sweep.points import Counter

_SKIP_FIRST_RETENTION = "INSERT INTO quiesce_ticks (scope, name, at) VALUES (:scope, 'internal.retention', :at)"


class Run:
    """`points` are struck one after another. Only the first may be a kill, which needs a `folder` for the ledger."""

    def __init__(self, server, workload, seed, points, folder=None):
        self.server = server
        self.workload = workload
        self.scope = uuid.uuid4().hex[:12]
        self.ledger = Ledger(folder and folder / f"{self.scope}.jsonl")
        self.present = set()
        self._seed = f"{seed}/{workload.name}"
        self.settings = workload.settings(random.Random(self._seed))
        self._points = list(points)
        self._chance = random.Random(f"{self._seed}/{points}")
        self._nodes = []

    def perform(self):
        """(title, breach) for each breach."""
        # A round of retention in an empty scope would be the same in every run, and cost a third of it.
        self.server.write(_SKIP_FIRST_RETENTION, scope=self.scope, at=START)
        # A recoverable would take a second of real time to notice that the clock has moved.
        with self._errors_noted(), mock.patch("quiesce.recovery.loop._CLOCK_CHECK", 0.02):
            if self._points and self._points[0].blow == "kill":
                self._run_until_killed(self._points.pop(0))
            if not self.ledger.noted("done"):
                view = functools.partial(
                    SharedDatabase, self.server.database, pool=self.server.pool, present=self.present
                )
                uvloop.run(self._run_nodes(Counter(self._points), view))
        self.ledger.reload()
        return judge(self.ledger, stored.Stored(self.server, self.scope))

    def _run_until_killed(self, point):
        """Run the first nodes in a fork of this process, which has imported and compiled all that they need."""
        self.server.close()
        for thread in threading.enumerate():
            if thread.name.startswith("quiesce"):
                thread.join(PATIENCE)
        child = os.fork()
        if child == 0:
            try:
                uvloop.run(self._run_nodes(Counter([point]), functools.partial(Database, self.server.open())))
            except BaseException:
                self.ledger.note("error", text=traceback.format_exc())
            finally:
                os._exit(0)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        self.server.wait_for_killed_sessions()
        self.ledger.reload()
        if code != (-signal.SIGKILL if self.ledger.noted("struck") else 0):
            self.ledger.note("error", text=f"the node exited with {code}")
        self._note_survivors()

    async def _run_nodes(self, counter, view):
        try:
            async with asyncio.timeout(PATIENCE):
                before_script = None
                while not self.ledger.noted("done"):
                    before_script = await self._run_node(counter, view, before_script)
        except TimeoutError:
            self.ledger.note("stuck", text=f"the run did not end within {PATIENCE}s")
            for node in self._nodes:
                node.fate.blow = "crash"
                node.fate.thaw()
                if node.host._serving is not None:
                    node.host._node().store.close(0)

    async def _run_node(self, counter, view, before_script):
        """Run a node until it stops or is struck. If it is frozen, returns what its successor must do first."""
        node = Node(self, counter, view)
        self._nodes.append(node)
        life, struck = (
            asyncio.create_task(self._live(node, counter, before_script)),
            asyncio.create_task(node.struck.wait()),
        )
        await asyncio.wait([life, struck], return_when=asyncio.FIRST_COMPLETED)
        struck.cancel()
        if node.fate.is_frozen:
            self._note_survivors()
            return functools.partial(self._take_over, counter, node, life)
        if node.fate.is_dead:
            await node.bury(life)
            self._note_survivors()
        else:
            await life
            if self.ledger.noted("script-ended"):
                self.ledger.note("done", places=sorted(counter.places))
        self._nodes.remove(node)
        return None

    async def _live(self, node, counter, before_script):
        async with node.host:
            if before_script is not None:
                await before_script(node)
            script, struck = (
                asyncio.create_task(self._run_script(node, counter)),
                asyncio.create_task(node.struck.wait()),
            )
            await asyncio.wait([script, struck], return_when=asyncio.FIRST_COMPLETED)
            script.cancel()
            struck.cancel()
            if node.fate.blow == "freeze":
                # It goes on with its stale cycles for as long as it believes that they are its own.
                await until(lambda: not node.fate.is_frozen)
                await node.flush()
                node.host._node().monitor.refresh()
                await until(node.is_quiet)

    async def _run_script(self, node, counter):
        try:
            if node.number == 0:
                await node.started()
            counter.has_started = True
            if not self.ledger.noted("script-ended"):
                await self.workload.script(Client(node, self._seed))
            await node.host.settle()
        except Deploy:
            return
        except Exception as error:
            if node.fate.blow is not None:
                return
            what = "stuck" if isinstance(error, TimeoutError) else "error"
            node.note(what, text="".join(traceback.format_exception(error, limit=-3)).strip())
        node.note("script-ended")

    async def _take_over(self, counter, frozen, life, peer):
        """Wake the frozen node once its peer has taken its instances, and has made a few commits or all that it can."""
        await peer.recovered("internal.orphaned-executions")
        enough = counter.total + self._chance.choice([0, 1, 2, 4, 100])
        await until(lambda: counter.total >= enough or peer.is_quiet())
        frozen.thaw()
        await life

    def _note_survivors(self):
        records = [row[:3] for row in stored.successes(self.server, self.scope)]
        self.ledger.note("survived", records=records)

    @contextlib.contextmanager
    def _errors_noted(self):
        def note(record):
            is_expected = " faulted: " in record.getMessage() or any(node.fate.is_dead for node in self._nodes)
            if not is_expected:
                self.ledger.note("error", text=handler.format(record))

        handler = logging.Handler(logging.ERROR)
        handler.emit = note
        logging.getLogger("quiesce").addHandler(handler)
        try:
            yield
        finally:
            logging.getLogger("quiesce").removeHandler(handler)
