"""Real server processes on one database, driven by HTTP, signals and the command line."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import httpx2

from tests.support.hosts import ADMIN, SECRET, bearer
from tests.support.ports import unused_port
from tests.support.waiting import PATIENCE, until

ROOT = Path(__file__).parents[2]
QUIESCE = [sys.executable, "-m", "quiesce"]


def is_alive(pid):
    """Whether the process runs. One that has ended and is not reaped yet does not."""
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def wait_until_gone(*pids):
    until(lambda: not any(map(is_alive, pids)), f"the end of the processes {pids}")


class Server:
    def __init__(self, command, port, folder, environment):
        self.port = port
        self.http = httpx2.Client(
            base_url=f"http://127.0.0.1:{port}",
            headers=bearer() | {"Connection": "close"},
            timeout=PATIENCE,
            trust_env=False,
            verify=False,  # Plain HTTP only, and loading certificates is slow.
        )
        self._log = folder / f"server-{port}.log"
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=0
            )
        self.pid = self.process.pid

    def output(self):
        return self._log.read_text(errors="replace")

    def readiness(self, prefix=""):
        """The HTTP status of /health/ready, or None while the port is closed."""
        with contextlib.suppress(httpx2.TransportError):
            return self.http.get(f"{prefix}/health/ready").status_code
        return None

    def wait_until_ready(self, prefix=""):
        until(lambda: self.process.poll() is not None or self.readiness(prefix) == 200, "readiness")
        assert self.process.returncode is None, self.output()
        return self

    def admin(self, method, route, body=None):
        """The JSON of an admin route that succeeds."""
        response = self.http.request(method, f"{ADMIN}/{route}", json=body)
        assert response.is_success, response.text
        return response.json()

    def submit(self, workflow, input=None, **fields):
        return self.admin("POST", "instances", {"workflow": workflow, "input": input, **fields})["id"]

    def reaches(self, id, status):
        def described():
            info = self.admin("GET", f"instances/{id}")
            assert info["status"] == status or info["finishedAt"] is None, f"it ended instead of being {status}: {info}"
            return info if info["status"] == status else None

        return until(described, f"{id} to be {status}")

    def counts(self):
        return self.admin("GET", "summary")["counts"]

    def entries(self, route, event):
        """The entries of `audit` or `instances/{id}/log` for one event."""
        return [it for it in self.admin("GET", f"{route}?limit=1000")["items"] if it["event"] == event]

    def signal(self, number):
        self.process.send_signal(number)

    def wait(self):
        return self.process.wait(PATIENCE)

    def terminate(self):
        """SIGTERM, and then the exit code."""
        self.signal(signal.SIGTERM)
        return self.wait()

    def kill(self):
        """SIGKILL for the process and its workers."""
        if self.process.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
        self.process.wait()


class Deployment:
    def __init__(self, folder, database_url):
        self.folder = folder
        self.database_url = database_url
        self.servers = []
        (folder / "trail.jsonl").touch()

    def environment(self, **settings):
        """A setting given as None is left out."""
        settings = {"database_url": self.database_url, "admin_secret": SECRET} | settings
        variables = {f"QUIESCE_{name.upper()}": str(value) for name, value in settings.items() if value is not None}
        return {**os.environ, **variables, "PYTHONPATH": str(ROOT), "TRAIL": str(self.folder)}

    def spawn(self, command, port, **settings):
        self.servers.append(Server(command, port, self.folder, self.environment(**settings)))
        return self.servers[-1]

    def launch(self, app, *flags, **settings):
        """`quiesce serve app`, not waited for. `app` is such as "tests.apps.orders:host"."""
        port = unused_port()
        return self.spawn([*QUIESCE, "serve", app, "--port", str(port), *flags], port, **settings)

    def start(self, app, *flags, **settings):
        return self.launch(app, *flags, **settings).wait_until_ready()

    def cli(self, *args, input=None, **settings):
        options = {"cwd": self.folder, "env": self.environment(**settings), "timeout": PATIENCE, "input": input}
        return subprocess.run([*QUIESCE, *args], capture_output=True, text=True, **options)

    def trail(self, what=None, id=None):
        """What `tests.apps.trail.leave` has left."""
        entries = map(json.loads, (self.folder / "trail.jsonl").read_text().split("\n")[:-1])
        return [entry for entry in entries if what in (None, entry["what"]) and id in (None, entry["id"])]

    def wait_for(self, what, count=1, id=None):
        return until(lambda: len(found := self.trail(what, id)) >= count and found, f"{count} of {what} in the trail")

    def open_gate(self, gate="gate"):
        (self.folder / f"{gate}.open").touch()

    def close(self):
        for server in self.servers:
            server.kill()
            server.http.close()
            print(f"==== server on port {server.port}\n{server.output()[-4000:]}")
