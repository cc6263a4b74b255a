"""A PostgreSQL server of the tests' own, on loopback."""

import contextlib
import glob
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg
from psycopg import sql

from tests.support.ports import unused_port
from tests.support.waiting import until
from tests.support.wall_clock import WallClock

INSTALL_ADVICE = "PostgreSQL is not installed: `apt-get install postgresql` or `brew install postgresql`"
ROLE_WITH_PASSWORD = "guarded"
"""The one role that a server does not simply trust. `set_password` makes it."""


def _programs():
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


def _value(url, statement, *parameters):
    with psycopg.connect(url, autocommit=True) as connection:
        return connection.execute(statement, parameters).fetchone()[0]


class _DataDirectory:
    """The files of one server, primary or replica, and the programs that work on them."""

    def __init__(self, path, owner, environment):
        self.path = path
        self._owner = owner
        self._environment = environment

    def call(self, program, *args, check=True, environment=None):
        command = [_programs() / program, f"--pgdata={self.path}", *args]
        options = {"user": self._owner, "cwd": self.path.parent, "env": os.environ | (environment or {})}
        return subprocess.run(command, capture_output=True, check=check, **options)

    def configure(self, **options):
        with (self.path / "postgresql.conf").open("a") as config:
            config.writelines(f"{name} = '{value}'\n" for name, value in options.items())

    def is_running(self):
        return self.call("pg_ctl", "status", check=False).returncode == 0

    def start(self, log="server.log"):
        if not self.is_running():
            self.call("pg_ctl", "start", "--wait", f"--log={log}", environment=self._environment)

    def stop(self, mode="immediate"):
        if self.is_running():
            self.call("pg_ctl", "stop", "--wait", f"--mode={mode}")


class PostgresServer:
    """`options` are lines of postgresql.conf.

    With `steppable_clock=True`, `server.clock.step(-60)` moves `clock_timestamp()` a minute back while the server runs.
    No other process sees the step.

    A failover that loses commits, on a server of the test's own:

        server.add_replica()
        ...  # What is committed here survives.
        server.lag_replica()
        ...  # What is committed here is lost.
        server.fail_over()
    """

    def __init__(self, *, steppable_clock=False, **options):
        self.port = unused_port()
        self.folder = Path(tempfile.mkdtemp(prefix="quiesce-postgres-"))
        # The server refuses to run as root.
        self.owner = "postgres" if os.getuid() == 0 else None
        self._numbers = itertools.count()
        if self.owner:
            shutil.chown(self.folder, self.owner)
        self.clock = WallClock(self.folder / "clock") if steppable_clock else None
        self._environment = self.clock.environment() if self.clock else {}
        self._replica = self._replica_port = None
        self._primary = _DataDirectory(self.folder / "data", self.owner, self._environment)
        self._primary.call(
            "initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"
        )
        rules = self._primary.path / "pg_hba.conf"
        rules.write_text(f"host all {ROLE_WITH_PASSWORD} all scram-sha-256\n{rules.read_text()}")
        loopback = {"port": self.port, "listen_addresses": "127.0.0.1", "unix_socket_directories": ""}
        self._primary.configure(**{"max_connections": 300} | loopback | options)
        # Since PostgreSQL 15 a template is copied through the WAL by default, which takes half as long again.
        has_strategies = int((self._primary.path / "PG_VERSION").read_text()) >= 15
        self._copy_strategy = "STRATEGY FILE_COPY" if has_strategies else ""
        self.start()

    @staticmethod
    def is_installed():
        return _programs() is not None

    def is_running(self):
        return self._primary.is_running()

    def start(self):
        self._primary.start()

    def stop(self, mode="immediate"):
        self._primary.stop(mode)

    def url(self, name="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{name}"

    def replica_url(self, name="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self._replica_port}/{name}"

    def add_replica(self):
        """Start an asynchronous streaming replica, which shares the server's clock and can be read at `replica_url`."""
        assert self._replica is None, "there is a replica already"
        self._replica = _DataDirectory(self.folder / "replica", self.owner, self._environment)
        slot = ["--create-slot", "--slot=replica"]
        self._replica.call("pg_basebackup", f"--dbname={self.url()}", "--checkpoint=fast", "--no-sync", *slot)
        self._replica_port = unused_port()
        self._replica.configure(port=self._replica_port, primary_conninfo=self.url(), primary_slot_name="replica")
        (self._replica.path / "standby.signal").touch()
        self._replica.start("replica.log")

    def lag_replica(self):
        """Cut the replica off. It gets all that was committed before this call, and nothing committed after it."""
        position = _value(self.url(), "SELECT pg_logical_emit_message(true, 'lag', '')")
        has_caught_up = "SELECT pg_last_wal_replay_lsn() >= %s::pg_lsn"
        until(lambda: _value(self.replica_url(), has_caught_up, position), "the replica to catch up")
        self._replica.configure(primary_conninfo="")
        self._replica.call("pg_ctl", "reload")
        is_cut_off = "SELECT count(*) = 0 FROM pg_stat_activity WHERE backend_type = 'walreceiver'"
        until(lambda: _value(self.replica_url(), is_cut_off), "the replica to be cut off")

    def cluster_url(self, name="postgres"):
        """A URL that names the replica and then the primary."""
        return f"postgresql://postgres@/{name}?host=127.0.0.1:{self._replica_port}&host=127.0.0.1:{self.port}"

    def promote_replica(self):
        """Make the replica writable, on its own port. What becomes of the primary is up to the test."""
        self._replica.call("pg_ctl", "promote", "--wait")

    def drop_replica(self):
        self._replica.stop()
        shutil.rmtree(self._replica.path)
        self._replica = None
        self._execute("SELECT pg_drop_replication_slot('replica')")

    @contextlib.contextmanager
    def frozen(self):
        """Stop the primary's processes. Their sockets stay open, and nothing answers."""
        postmaster = int((self._primary.path / "postmaster.pid").read_text().split()[0])
        with psycopg.connect(self.url()) as connection:
            others = connection.execute("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()").fetchall()

        def send(number):
            for pid in (postmaster, *(pid for (pid,) in others)):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)

        send(signal.SIGSTOP)
        try:
            yield
        finally:
            send(signal.SIGCONT)

    def reconfigure(self, **options):
        """Change settings of the running primary. Its open sessions follow."""
        self._primary.configure(**options)
        self._primary.call("pg_ctl", "reload")
        for name, value in options.items():
            until(lambda name=name, value=value: _value(self.url(), "SELECT current_setting(%s)", name) == value)

    def fail_over(self, while_closed=lambda: None):
        """Kill the primary, promote the replica, and move it to the primary's port, so that every URL stays good.

        `while_closed` is called after the promotion, when `replica_url` shows exactly what survived and nothing answers
        at `url`. Afterwards there is no replica until `add_replica` is called again.
        """
        self._primary.stop()
        self.promote_replica()
        while_closed()
        self._replica.stop("fast")
        shutil.rmtree(self._primary.path)
        self._replica.path.rename(self._primary.path)
        self._replica = None
        self._primary.configure(port=self.port)
        self.start()

    @contextlib.contextmanager
    def old_primary(self, name="postgres"):
        """Inside `while_closed`: a URL, known to nobody else, that shows all that the killed primary had committed."""
        port = unused_port()
        self._primary.configure(port=port)
        self._primary.start("old-primary.log")
        try:
            yield f"postgresql://postgres@127.0.0.1:{port}/{name}"
        finally:
            self._primary.stop()

    def _execute(self, statement):
        self.start()
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(statement)

    def set_password(self, password):
        """Give ROLE_WITH_PASSWORD, which may do anything, a new password. Its open sessions stay."""
        self.start()
        exists = _value(self.url(), "SELECT to_regrole(%s) IS NOT NULL", ROLE_WITH_PASSWORD)
        verb = "ALTER" if exists else "CREATE"
        self._execute(f"{verb} ROLE {ROLE_WITH_PASSWORD} SUPERUSER LOGIN PASSWORD {sql.quote(password)}")

    @contextlib.contextmanager
    def database(self, template="template1", encoding=None):
        """The URL of a new database, which by default is empty."""
        name = f"test_{next(self._numbers)}"
        source = f"TEMPLATE {template}" if encoding is None else f"TEMPLATE template0 ENCODING '{encoding}'"
        self._execute(f"CREATE DATABASE {name} {source} {self._copy_strategy}")
        try:
            yield self.url(name)
        finally:
            self._execute(f"DROP DATABASE {name} WITH (FORCE)")

    def close(self):
        self.stop()
        if self._replica:
            self._replica.stop()
        shutil.rmtree(self.folder)
