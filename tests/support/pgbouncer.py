"""A real PgBouncer in transaction mode, on loopback, in front of the tests' PostgreSQL."""

import contextlib
import shutil
import socket
import subprocess

import pytest

from tests.support.ports import unused_port
from tests.support.waiting import until

_CONFIG = """
[databases]
* = host=127.0.0.1 port={server_port} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
"""


def _is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def pgbouncer(postgres, database_url):
    """The URL of the same database through the pooler."""
    if (program := shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")) is None:
        pytest.skip("PgBouncer is not installed: `apt-get install pgbouncer` or `brew install pgbouncer`")
    port, config = unused_port(), postgres.folder / "pgbouncer.ini"
    config.write_text(_CONFIG.format(server_port=postgres.port, port=port))
    with subprocess.Popen([program, "--quiet", config], user=postgres.owner, cwd=postgres.folder) as process:
        try:
            until(lambda: _is_open(port), "PgBouncer to listen")
            yield database_url.replace(f":{postgres.port}/", f":{port}/")
        finally:
            process.kill()
