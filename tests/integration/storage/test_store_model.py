"""Hypothesis drives the store's operations, several to a commit, against a plain model."""

import itertools
import json

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import text

from quiesce.model.failures import Failure
from quiesce.model.statuses import Interruption, Kind, StepStatus
from quiesce.storage.admission import submissions
from quiesce.storage.backends.statements import Statement
from quiesce.storage.cluster import nodes
from quiesce.storage.instances import cycles, repairs, signals
from quiesce.storage.instances.claiming.claims import Claimer
from quiesce.storage.instances.claiming.flow_keys import ServedWorkflow
from quiesce.storage.records import steps
from quiesce.storage.schema.instance import Fence
from tests.support.model import Model
from tests.support.storage import one_batch, open_store
from tests.support.waiting import PATIENCE

_INSTANCES = Statement(text("SELECT id, status, executions, node FROM quiesce_instances WHERE scope = :scope"))
_LOG = Statement(text("SELECT event FROM quiesce_log WHERE instance = :key ORDER BY number"))
_INBOX = Statement(
    text("SELECT payload FROM quiesce_signals WHERE instance = :key AND consumed_at IS NULL ORDER BY position")
)

ids, hosts, small = st.sampled_from("abc"), st.sampled_from("xy"), st.integers(0, 1)
ages = st.sampled_from([0, 0, 0, 1])
"""How many executions, or signals, the writer is behind."""
endings = st.sampled_from(["finish", "fault", "suspend", "suspend", "interrupt"])
operations = st.one_of(
    st.tuples(st.just("submit"), ids, ages, small),
    st.tuples(st.just("record"), ids, ages, st.sampled_from("pq"), st.integers(0, 9)),
    st.tuples(st.just("wait"), ids, ages),
    st.tuples(st.just("end"), ids, ages, endings, ages),
    st.tuples(st.just("signal"), ids, st.integers(0, 9), st.sampled_from([None, None, "k", "l"])),
    st.tuples(st.sampled_from(["cancel", "retry", "retry"]), ids),
    st.tuples(st.just("reclaim"), hosts, ages.map(bool)),
)
claims = st.tuples(st.just("claim"), hosts, st.integers(1, 3))
batches = st.builds(
    lambda writes, claim: [*writes, *claim], st.lists(operations, max_size=6), st.lists(claims, max_size=1)
)
OPENING = [("submit", "a", 0, 0), ("submit", "b", 0, 0), ("claim", "x", 2)]


class Real:
    """The model's operations, done on a batch."""

    def __init__(self, store):
        self._store = store
        self._owners = {}
        self._waits = itertools.count()

    def node(self, name):
        return name and f"{self._store.scope}-{name}"

    def _fence(self, id, execution):
        return Fence(self._store.key(id), execution, *self._owners.get((id, execution), ("nobody", 0)))

    def submit(self, batch, id, input, priority):
        return submissions.submit(
            batch, submissions.Submission(id, "job", 1, str(input), str(input), may_exist=True, priority=priority)
        )

    def claim(self, batch, node, slots):
        claimed = Claimer(batch.scope, self.node(node), [ServedWorkflow("job", 1)]).claim(batch, slots, suspects=True)
        self._owners |= {(it.id, it.executions): (it.node, it.created_at) for it, *_ in claimed.taken}
        return [it.id for it, *_ in claimed.taken]

    def record(self, batch, id, execution, name, value):
        record = steps.Record(name, Kind.STEP, StepStatus.SUCCEEDED, 1, value=str(value))
        steps.save_record(batch, self._fence(id, execution), record, None)

    def wait(self, batch, id, execution):
        wait = steps.Record(f"wait-{next(self._waits)}", Kind.WAIT, StepStatus.WAITING, value='["go"]')
        wait, _ = signals.look(batch, self._fence(id, execution), wait, None)
        return json.loads(wait.value)["payload"] if wait.settled else None

    def end(self, batch, id, execution, how, signals_seen):
        ending = {
            "finish": cycles.Finish("null"),
            "fault": cycles.Fault(Failure("Error", "it failed")),
            "suspend": cycles.Suspend([cycles.Bookmark("wait", "wait", ["go"])], signals_seen),
            "interrupt": cycles.Interrupt(next(iter(Interruption)), None, 0),
        }[how]
        return cycles.end_cycle(batch, self._fence(id, execution), ending, None)

    def signal(self, batch, id, payload, key):
        return signals.send(batch, signals.Sending(self._store.key(id), "go", str(payload), key))

    def cancel(self, batch, id):
        repairs.cancel(batch, self._store.key(id), repairs.Request("test", force=True))

    def retry(self, batch, id):
        repairs.retry(batch, self._store.key(id), repairs.Request("test"))

    def reclaim(self, batch, node, is_poison):
        return nodes.reclaim(batch, self.node(node), 0, 1 if is_poison else 1000)

    def state(self, reader):
        found = {}
        for id, *row in reader.rows(_INSTANCES):
            key = self._store.key(id)
            values = {it.name: int(it.value) for it in steps.read_records(reader, key).values() if it.kind == Kind.STEP}
            inbox = [int(payload) for (payload,) in reader.rows(_INBOX, key=key)]
            found[id] = (*row, values, inbox, [event for (event,) in reader.rows(_LOG, key=key)])
        return found


def concrete(model, name, *args):
    """Turn "this far behind" into the numbers that a cycle would hold."""
    if name not in ("record", "wait", "end"):
        return args
    id, age, *rest = args
    row = model.rows.get(id)
    if name == "end":
        rest[1] = (row.signals if row else 0) - rest[1]
    return id, (len(row.owners) if row else 0) - age, *rest


def answer(write):
    error = write.exception(PATIENCE)
    return write.result() if error is None else type(error).__name__


def test_the_store_agrees_with_the_model(database_url):
    scopes, seen = itertools.count(), set()

    @settings(max_examples=60, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
    @given(st.lists(batches, min_size=4, max_size=12))
    def check(history):
        with open_store(database_url, f"scope{next(scopes)}") as store:
            model, real = Model(), Real(store)
            for batch in [OPENING, *history]:
                expected, writes = [], []
                with one_batch(store):
                    for name, *args in batch:
                        args = concrete(model, name, *args)
                        expected.append(getattr(model, name)(*args))
                        writes.append(store.enqueue(getattr(real, name), *args))
                assert [answer(write) for write in writes] == expected
            assert store.read_now(real.state) == {
                id: (row.status, len(row.owners), real.node(row.node), row.steps, row.inbox, row.log)
                for id, row in model.rows.items()
            }
            seen.update(event for row in model.rows.values() for event in row.log)

    check()
    assert seen >= {"WorkflowWoken", "WorkflowRequeued", "ExecutionOrphaned", "WorkflowRetried", "WorkflowFinished"}
    assert "SignalsUnread" in seen
