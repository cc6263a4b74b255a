"""Group commit, on a store without a host."""

import asyncio
import threading
import time
from types import SimpleNamespace

import pytest
from sqlalchemy import text

from quiesce import DatabaseUnavailable, InstanceNotFound
from quiesce.model.statuses import Kind, StepStatus
from quiesce.storage.admission.submissions import Submission, submit
from quiesce.storage.backends.statements import Statement
from quiesce.storage.instances import repairs
from quiesce.storage.instances.claiming.claims import Claimer
from quiesce.storage.instances.claiming.flow_keys import ServedWorkflow
from quiesce.storage.records.steps import Record
from quiesce.storage.schema import tables
from quiesce.storage.schema.instance import Fence, Fenced
from tests.support import only_postgres
from tests.support.storage import column, execute, one_batch, open_store
from tests.support.waiting import PATIENCE


@pytest.fixture
def store(database_url):
    with open_store(database_url) as opened:
        yield opened


def order(id, input="null"):
    return Submission(id, "job", 1, input, fingerprints="same", may_exist=True)


def stored_ids(database_url):
    return column(database_url, "SELECT id FROM quiesce_instances ORDER BY position")


def test_waiting_writes_share_one_commit_and_are_answered_after_it(store, database_url):
    batches, seen_at_answer = [], []
    with one_batch(store):
        writes = [
            store.enqueue(lambda batch, id: batches.append(batch) or submit(batch, order(id)), id) for id in "cab"
        ]
        writes[0].add_done_callback(lambda _: seen_at_answer.extend(stored_ids(database_url)))
    writes[-1].result(PATIENCE)
    assert len(set(batches)) == 1
    assert seen_at_answer == ["c", "a", "b"]


def _violates_a_constraint(batch):
    batch.append(tables.log, ("instance", "number"), ("default/0", 99))


def _raises_halfway(batch):
    submit(batch, order("half"))
    batch.flush()
    raise ZeroDivisionError


def _is_refused(batch):
    batch.get("default/nobody")


@pytest.mark.parametrize("bad", [_violates_a_constraint, _raises_halfway, _is_refused])
def test_one_bad_write_fails_alone_and_the_rest_keep_their_order(store, database_url, bad):
    ids = [str(n) for n in range(20)]
    with one_batch(store):
        writes = [store.enqueue(submit, order(id)) for id in ids[:7]]
        failing = store.enqueue(bad)
        writes += [store.enqueue(submit, order(id)) for id in ids[7:]]
    assert [write.result(PATIENCE) for write in writes] == ["Pending"] * 20
    error = failing.exception(PATIENCE)
    assert error is not None and not isinstance(error, DatabaseUnavailable)
    assert isinstance(error, InstanceNotFound) == (bad is _is_refused)
    assert stored_ids(database_url) == ids


def test_a_claim_or_a_callback_that_fails_loses_no_write(database_url):
    called = []

    def with_callbacks(batch):
        batch.after_commit += [lambda: 1 / 0, lambda: called.append(True)]
        return submit(batch, order("kept"))

    claimant = SimpleNamespace(
        limited_workflows=(), reconcile=lambda batch: None, claim=lambda batch: 1 / 0, expects_work=lambda: True
    )
    with open_store(database_url, claimant=claimant) as store:
        assert store.enqueue(with_callbacks).result(PATIENCE) == "Pending"
    assert (stored_ids(database_url), called) == (["kept"], [True])


def test_two_writers_that_submit_the_same_ids_store_each_once(store, database_url):
    ids = [str(n) for n in range(30)]
    with open_store(database_url) as other:
        writes = [
            writer.enqueue(submit, order(id), locks=[writer.key(id)])
            for pair in zip(ids, reversed(ids), strict=True)
            for writer, id in zip((store, other), pair, strict=True)
        ]
        assert {write.result(PATIENCE) for write in writes} == {"Pending"}
    assert sorted(stored_ids(database_url)) == sorted(ids)


async def test_a_batch_of_nothing_but_steps_is_fenced_like_any_other(store, database_url):
    ids = ["kept", "cancelled", "overtaken", "reused", "suspect"]
    for id in ids:
        store.enqueue(submit, order(id))
    claimer = Claimer(store.scope, "node", [ServedWorkflow("job", 1)])
    taken = store.enqueue(lambda batch: claimer.claim(batch, len(ids), suspects=True)).result(PATIENCE).taken
    fences = {it.id: Fence(it.key, 1, "node", it.created_at) for it, *_ in taken}
    store.enqueue(repairs.cancel, store.key("cancelled"), repairs.Request("test")).result(PATIENCE)
    execute(
        database_url,
        "UPDATE quiesce_instances SET executions = 2 WHERE id = 'overtaken'",
        "UPDATE quiesce_instances SET created_at = created_at + 1 WHERE id = 'reused'",
        "UPDATE quiesce_instances SET crashes = 2 WHERE id = 'suspect'",
    )
    with one_batch(store):
        records = {fences[id]: Record(id, Kind.STEP, StepStatus.SUCCEEDED, value="1") for id in ids}
        loop = asyncio.get_running_loop()
        writes = [store.record_success(loop, fence, record, None) for fence, record in records.items()]
    answers = await asyncio.gather(*writes, return_exceptions=True)
    assert [isinstance(answer, Fenced) for answer in answers] == [False, True, True, True, False]
    assert column(database_url, "SELECT name FROM quiesce_steps ORDER BY name") == ["kept", "suspect"]
    assert column(database_url, "SELECT max(crashes) FROM quiesce_instances") == [0]


def test_a_closed_store_finishes_what_is_queued_and_refuses_more(store, database_url):
    write = store.enqueue(submit, order("last"))
    store.close(PATIENCE)
    assert write.result(0) == "Pending"
    assert isinstance(store.enqueue(submit, order("late")).exception(0), DatabaseUnavailable)


@only_postgres
def test_batches_that_lock_in_opposite_orders_do_not_wait_for_the_server_to_notice(database_url):
    name = database_url.rpartition("/")[2]
    execute(database_url, f"ALTER DATABASE {name} SET deadlock_timeout = '10min'")
    both_hold_one, attempts = threading.Barrier(2), []

    def cross(batch, first, second):
        attempts.append(set(batch.instances))
        if len(attempts) <= 2:
            both_hold_one.wait(PATIENCE)
        batch.change(batch.get(second))

    with open_store(database_url) as one, open_store(database_url) as other:
        a, b = (one.enqueue(submit, order(id)).result(PATIENCE) and one.key(id) for id in "ab")
        writes = [one.enqueue(cross, a, b, locks=[a]), other.enqueue(cross, b, a, locks=[b])]
        assert [write.exception(PATIENCE) for write in writes] == [None, None]
    assert attempts[-1] == {a, b}


@only_postgres
def test_a_batch_too_slow_for_the_time_limit_is_given_longer(database_url, monkeypatch):
    monkeypatch.setattr("quiesce.storage.backends.postgres.database._LONGEST_IDLE", 1)

    def slow(batch):
        time.sleep(1.2)
        return submit(batch, order("slow"))

    with open_store(database_url) as store:
        assert store.enqueue(slow).result(PATIENCE) == "Pending"


def test_a_large_batch_is_sent_in_parts_and_not_copied_whole(store, database_url):
    inputs = [f'"{str(n % 10) * n * 14_000}"' for n in range(80)]
    copied = []
    store.enqueue(lambda batch: None).result(PATIENCE)
    db = store.writer._connection
    if db.dialect == "sqlite":
        execute_sql = db._execute
        db._execute = lambda sql, values: copied.append(sum(map(len, map(str, values)))) or execute_sql(sql, values)
    else:
        round_trip = db._round_trip
        db._round_trip = lambda message: copied.append(len(message)) or round_trip(message)
    with one_batch(store):
        writes = [store.enqueue(submit, order(str(n), input)) for n, input in enumerate(inputs)]
    writes[-1].result(PATIENCE)
    assert max(copied) < 2.2 * 2**20 < 40 * 2**20 < sum(copied)
    assert column(database_url, "SELECT input FROM quiesce_instances ORDER BY position") == inputs


def test_sqlites_wal_shrinks_after_a_burst(tmp_path):
    wal = tmp_path / "quiesce.db-wal"
    with (
        open_store(f"sqlite:///{tmp_path}/quiesce.db") as store,
        open_store(f"sqlite:///{tmp_path}/quiesce.db") as peer,
    ):
        store.enqueue(submit, order("large", f'"{"x" * 20 * 2**20}"')).result(PATIENCE)
        assert wal.stat().st_size > 20 * 2**20
        for number, writer in enumerate([peer, store, peer]):  # Neither takes the shorter file for a damaged one.
            writer.enqueue(submit, order(str(number))).result(PATIENCE)
            assert wal.stat().st_size <= 16 * 2**20


def test_a_commit_is_synced_whatever_the_databases_default(database_url):
    if is_postgres := database_url.startswith("postgres"):
        execute(database_url, f"ALTER DATABASE {database_url.rpartition('/')[2]} SET synchronous_commit = off")
    level = Statement(text("SHOW synchronous_commit"), sqlite=text("PRAGMA synchronous"))
    with open_store(database_url) as store:
        assert store.enqueue(lambda batch: batch.value(level)).result(PATIENCE) == ("on" if is_postgres else 2)


def test_writes_that_arrive_as_a_batch_begins_join_it_up_to_an_exclusive_one(store, database_url, monkeypatch):
    batches, late, begin = {}, [], store.writer._begin

    def noted(batch, id):
        batches[id] = batch
        return submit(batch, order(id))

    def begin_slowly():
        if not late:
            late.extend(store.enqueue(noted, id, exclusive=id == "alone") for id in ("joins", "alone", "after"))
        return begin()

    monkeypatch.setattr(store.writer, "_begin", begin_slowly)
    store.enqueue(noted, "first").result(PATIENCE)
    late[-1].result(PATIENCE)
    assert batches["first"] is batches["joins"]
    assert len(set(batches.values())) == 3
    assert stored_ids(database_url) == ["first", "joins", "alone", "after"]


def test_a_write_that_arrives_while_a_batch_is_halved_stays_behind_both_halves(store, database_url):
    late = []

    def fails_and_lets_another_in(batch):
        if not late:
            late.append(store.enqueue(submit, order("late")))
        raise ZeroDivisionError

    with one_batch(store):
        store.enqueue(submit, order("first"))
        store.enqueue(fails_and_lets_another_in)
        last = store.enqueue(submit, order("last"))
    assert (last.result(PATIENCE), late[0].result(PATIENCE)) == ("Pending", "Pending")
    assert stored_ids(database_url) == ["first", "last", "late"]
