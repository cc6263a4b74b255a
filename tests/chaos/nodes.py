"""`quiesce serve` processes, forked from one that has done the imports, so that a restart is cheap."""

import asyncio
import contextlib
import multiprocessing
import os
import signal

import httpx2
from joserfc import jwt
from joserfc.jwk import OctKey

from tests.chaos.ledger import note
from tests.support import wall_clock
from tests.support.hosts import ADMIN, SECRET, bearer
from tests.support.ports import unused_port
from tests.support.waiting import PATIENCE, eventually

LEASE = 2.0
_REQUESTS_AT_ONCE = 12
_REQUEST_TIMEOUT = 3.0
_SETTINGS = {
    "admin_secret": SECRET,
    "lease": LEASE,
    "shutdown_timeout": 5,
    "cancel_grace": 0.2,
    "ingress_pause_timeout": 1,
    "recovery_interval": 2,
    "startup_wait": PATIENCE,
    # No instance here is poison, but any may be unlucky three times in a row.
    "max_crashes": 1000,
}
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(
    [
        "quiesce.cli",
        "quiesce.cli.serve",
        "quiesce.storage.backends.postgres.database",
        "sqlalchemy.dialects.postgresql.psycopg",
        __name__,
    ]
)


def _serve(port, log, environment):
    with open(log, "a") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    os.environ.update(environment)
    from quiesce.cli import main
    from tests.chaos.steps import set_traps

    set_traps()
    # SQLite has no clock but that of the nodes.
    if (log.parent / "clock").exists():
        wall_clock.follow(log.parent / "clock")
    main(["serve", "tests.chaos.app:host", "--port", str(port)])


def _bearer_for_any_clock():
    """Without its time of issue, since a node whose clock is set back refuses a token from the future."""
    key = OctKey.import_key(SECRET)
    token = jwt.decode(bearer()["Authorization"].removeprefix("Bearer "), key)
    del token.claims["iat"]
    return {"Authorization": f"Bearer {jwt.encode(token.header, token.claims, key)}"}


class Node:
    def __init__(self, log, environment, **settings):
        self.log = log
        self.is_disturbed = False
        """A fault has it in hand."""
        self.takes_requests = False
        port = unused_port()
        variables = {f"QUIESCE_{name.upper()}": str(value) for name, value in (_SETTINGS | settings).items()}
        self.process = _processes.Process(target=_serve, args=(port, log, environment | variables))
        self.process.start()
        self._turns = asyncio.Semaphore(_REQUESTS_AT_ONCE)
        self._http = httpx2.AsyncClient(
            base_url=f"http://127.0.0.1:{port}",
            headers=_bearer_for_any_clock(),
            timeout=_REQUEST_TIMEOUT,
            trust_env=False,
            verify=False,
        )

    async def post(self, route, body, headers=None):
        """The answer, or None if there was none."""
        # A connection that dies at the wrong moment raises errors of many kinds, not only the client's own.
        with contextlib.suppress(Exception):
            # The wait for a turn is not timed, or a long queue would have every request given up as it is sent.
            async with self._turns:
                if self.takes_requests:
                    return await self._http.post(f"{ADMIN}/{route}", json=body, headers=headers)
        return None

    async def started(self):
        """False if the process ended instead."""
        while self.process.is_alive() and not self.takes_requests:
            await asyncio.sleep(0.1)
            with contextlib.suppress(Exception):
                self.takes_requests = (await self._http.get("/health/ready", timeout=PATIENCE)).is_success
        return self.takes_requests

    def signal(self, number):
        if self.process.is_alive():
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.process.pid, number)

    async def exited(self, patience=PATIENCE):
        with contextlib.suppress(AssertionError):
            await eventually(lambda: not self.process.is_alive(), patience=patience)
        return not self.process.is_alive()

    def note_if_dead(self):
        """For a node that no fault has ended."""
        if not self.process.is_alive():
            note("died", self.log.name, value=self.process.exitcode)

    async def close(self):
        self.takes_requests = False
        self.signal(signal.SIGKILL)
        await self.exited()
        await self._http.aclose()
