import signal
import subprocess
import sys

import pytest

from tests.compatibility.test_promises import RELEASES, restore
from tests.support.hosts import admin, make_host
from tests.support.sql import query

pytestmark = pytest.mark.unmigrated

STRIDE = 4
"""A commit in the middle shows at every later kill, so a few statements are passed over. 1 tries each."""


@pytest.mark.timeout(600)
async def test_a_killed_migration_leaves_the_old_schema_and_the_next_start_finishes(deployment):
    url = deployment.database_url
    restore(RELEASES[0], url)
    stored = {row["id"]: row["status"] for row in query(url, "SELECT id, status FROM quiesce_instances")}

    command = [sys.executable, "-m", "tests.apps.killed_migration", str(STRIDE)]
    done = subprocess.run(command, env=deployment.environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    (_, *old), *killed, last = map(str.split, done.stdout.splitlines())
    assert len(killed) * STRIDE > 80
    assert killed == [[str(-signal.SIGKILL), *old]] * len(killed)
    assert (old[0], last[:2]) == ("1", ["0", "2"]), done.stderr

    assert {row["id"]: row["status"] for row in query(url, "SELECT id, status FROM quiesce_instances_view")} == stored
    async with make_host(url, auto_migrate=False, retention="forever") as host:
        assert {it["id"] for it in (await admin(host, "GET", "instances"))["items"]} == set(stored)
