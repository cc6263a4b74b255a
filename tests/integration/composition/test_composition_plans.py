"""Counting statements cannot see one that scans a family or a backlog, so the plans are checked too."""

import collections
import sqlite3
from contextlib import closing

import pytest

from quiesce.storage.admission import gate, limits
from quiesce.storage.instances import families, lifecycle, retries
from quiesce.storage.instances.claiming import queue_fronts
from quiesce.storage.records import joins
from tests.support.hosts import make_host


@pytest.mark.parametrize(
    ("statement", "index"),
    [
        (families._FIRST_LIVE, "live_family"),
        (families._LIVE_IN_STAGE, "live_family"),
        (joins._ANY_LIVE, "live_family"),
        (retries._UNFINISHED, "by_family"),
        (lifecycle._ATTACHED_CHILDREN, "by_parent"),
        (limits._FRONT, "queued"),
        (limits._ANY_PARKED, "queued"),
        (gate._KEYS, "limited"),
        (limits.LINES, "ordered"),
        (limits._FIRSTS, "queued"),
        (gate._RUNNING, "by_status"),
        (queue_fronts._EACH_FRONT, "queued"),
        (queue_fronts._PLACED, "queued"),
        (queue_fronts.STATES, "queued"),
    ],
)
async def test_a_hot_query_uses_the_index_that_leaves_out_the_rest(tmp_path, statement, index):
    async with make_host(f"sqlite:///{tmp_path}/quiesce.db"):
        with closing(sqlite3.connect(tmp_path / "quiesce.db")) as db:
            plan = str(
                db.execute(f"EXPLAIN QUERY PLAN {statement.sql('sqlite')}", collections.defaultdict(int)).fetchall()
            )
    assert f"quiesce_instances_{index} (" in plan
    assert "TEMP B-TREE" not in plan
