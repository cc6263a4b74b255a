"""What a run left behind: the ledger, the logs, and what the database held at the end and at each failover."""

import collections
import functools
import json
import operator

from sqlalchemy.exc import DatabaseError

from tests.chaos import ledger
from tests.chaos.snapshot import Snapshot, query
from tests.chaos.steps import run_of


class Evidence:
    def __init__(self, groups, entries, stored, *, failovers=(), logs=None, damage=()):
        self.groups = groups
        self.orders = [order for group in groups for order in group]
        self.stored = stored
        self.failovers = failovers
        self.logs = logs or {}
        self.damage = damage
        """What SQLite finds wrong with its file."""
        self._entries = collections.defaultdict(list)
        for entry in entries:
            for key in ((entry.what,), (entry.what, entry.id), (entry.what, entry.id, entry.step)):
                self._entries[key].append(entry)
        self.ends = {end.id: end for end in stored.ends}
        self.runs = {(it.id, it.step): run_of(json.loads(it.value)) for it in stored.outcomes if _is_run(it)}
        """The run whose outcome is stored, for each step."""
        self.lost = functools.reduce(operator.or_, (failover.lost for failover in failovers), Snapshot())
        """All that failovers took. Nothing else excuses a breach."""
        self.lost_runs = {run_of(json.loads(it.value)) for it in self.lost.outcomes if _is_run(it)}
        self.set_back = {id for id, *_ in self.lost.claims | self.lost.outcomes | self.lost.interruptions}
        """The instances that lost some of their progress."""
        self.set_back |= {end.id for end in self.lost.ends}

    @classmethod
    def collect(cls, folder, database_url, groups, failovers):
        try:
            checked = query(database_url, "PRAGMA integrity_check") if database_url.startswith("sqlite") else []
            stored, damage = Snapshot.of(database_url), [line for (line,) in checked if line != "ok"]
        except DatabaseError as error:
            stored, damage = Snapshot(), [f"it cannot be read: {error.orig}"]
        logs = {path.name: path.read_text(errors="replace") for path in folder.glob("node-*.log")}
        entries = ledger.read(folder / "ledger.jsonl")
        return cls(groups, entries, stored, failovers=failovers, logs=logs, damage=damage)

    def noted(self, *key):
        """The entries for (what), (what, id) or (what, id, step), oldest first."""
        return self._entries.get(key, [])

    def under_claims_that_stand(self, *key):
        """The same, without those of cycles whose claim a failover took. Such a cycle is a stale one."""
        return [it for it in self.noted(*key) if (it.id, it.execution, it.node) not in self.lost.claims]

    def status(self, id):
        return self.ends[id].status if id in self.ends else "unended" if id in self.stored.instances else "lost"

    def result(self, id):
        return json.loads(self.ends[id].result or "null") if id in self.ends else None

    def groups_of(self, workflow):
        return [group for group in self.groups if group[0].workflow == workflow]

    def stored_run(self, id, step):
        """The lines between which the run whose outcome is stored took place."""
        run = self.runs.get((id, step))
        return [it.line for what in ("began", "ended") for it in self.noted(what, id, step) if it.value == run]

    def was_sent_before(self, earlier, later):
        """Each is (id, letter or None). What a failover took is sent again, and then that sending counts."""
        acknowledged, asked = self.noted("acknowledged", *earlier), self.noted("asked", *later)
        return bool(acknowledged and asked) and acknowledged[-1].line < asked[0].line


def _is_run(outcome):
    return outcome.status == "Succeeded" and outcome.kind in ("step", "transaction")
