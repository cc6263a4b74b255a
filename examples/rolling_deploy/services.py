"""The processes of the example. All listen on loopback, and all end with the `ExitStack` that they are given."""

import csv
import glob
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

HERE = Path(__file__).resolve().parent
PATIENCE = 60


def unused_ports(count: int) -> list[int]:
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def wait_for(what: str, condition: Callable[[], object]) -> None:
    give_up = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > give_up:
            sys.exit(f"gave up waiting for {what}")
        time.sleep(0.1)


def program(name: str, package: str) -> str:
    folders = [os.environ.get("PATH", ""), "/usr/sbin", *glob.glob("/usr/lib/postgresql/*/bin")]
    found = shutil.which(name, path=os.pathsep.join(folders))
    return found or sys.exit(f"{name} is not installed: `apt-get install {package}` or `brew install {package}`")


def spawn(stack: ExitStack, command: Sequence[str], log: Path, **variables: str) -> subprocess.Popen[bytes]:
    with log.open("w") as output:
        process = subprocess.Popen(command, cwd=HERE, env=os.environ | variables, stdout=output, stderr=output)
    stack.callback(process.wait)
    stack.callback(process.kill)
    return process


def start_postgres(stack: ExitStack) -> str:
    folder, [port] = stack.enter_context(tempfile.TemporaryDirectory()), unused_ports(1)
    owner = "postgres" if os.getuid() == 0 else None  # The server refuses to run as root.
    if owner:
        shutil.chown(folder, owner)

    def call(name: str, *args: str) -> None:
        command = [program(name, "postgresql"), f"--pgdata={folder}/data", *args]
        subprocess.run(command, user=owner, cwd=folder, stdout=subprocess.DEVNULL, check=True)

    call("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
    call("pg_ctl", "start", "--wait", "--log=server.log", "-o", f"-h 127.0.0.1 -p {port} -k {folder}")
    stack.callback(call, "pg_ctl", "stop", "--mode=immediate")
    return f"postgresql://postgres@127.0.0.1:{port}/postgres"


class Proxy:
    def __init__(self, stack: ExitStack, folder: Path, places: int) -> None:
        self.port, self._admin_port, *self.node_ports = unused_ports(places + 2)
        servers = "".join(f"    server node-{port} 127.0.0.1:{port}\n" for port in self.node_ports)
        config = folder / "haproxy.cfg"
        config.write_text((HERE / "haproxy.cfg").read_text() + servers)
        ports = {"SHOP_PORT": str(self.port), "ADMIN_PORT": str(self._admin_port)}
        spawn(stack, [program("haproxy", "haproxy"), "-db", "-f", str(config)], folder / "haproxy.log", **ports)
        wait_for("HAProxy to start", lambda: self._command("show info"))

    def add(self, port: int) -> None:
        self._command(f"set server nodes/node-{port} state ready")
        wait_for("the proxy to take in a node", lambda: self._server(port)["status"] == "UP")

    def remove(self, port: int) -> None:
        self._command(f"set server nodes/node-{port} state maint")
        wait_for("a node's last requests", lambda: self._server(port)["scur"] == "0")

    def _server(self, port: int) -> dict[str, str]:
        rows = csv.DictReader(self._command("show stat").splitlines())
        return next(row for row in rows if row["svname"] == f"node-{port}")

    def _command(self, command: str) -> str:
        """The answer is empty while HAProxy does not listen."""
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", self._admin_port)) as admin:
            admin.sendall(f"{command}\n".encode())
            return admin.makefile().read()
        return ""
