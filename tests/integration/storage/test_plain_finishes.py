"""A finish on the writer's fast path is stored as an ordinary batch would store it, or is left to one."""

import asyncio
from types import SimpleNamespace

import pytest

from quiesce.storage.admission.submissions import Submission, submit
from quiesce.storage.instances import plain_finishes, repairs
from quiesce.storage.instances.claiming.claims import Claimer
from quiesce.storage.instances.claiming.flow_keys import ServedWorkflow
from quiesce.storage.instances.cycles import Finish, end_cycle
from quiesce.storage.instances.plain_finishes import PlainFinish
from quiesce.storage.records.steps import Record
from quiesce.storage.schema.instance import Fence, Fenced
from quiesce.storage.schema.tables import instances
from tests.support import only_sqlite
from tests.support.storage import column, execute, one_batch, open_store
from tests.support.waiting import PATIENCE

RESULT = '"it\'s \\u00e9"'


@pytest.fixture
def vacated():
    """The fences of the finishes that have taken the fast path."""
    return []


@pytest.fixture
def store(database_url, vacated):
    claimant = SimpleNamespace(
        limited_workflows=(),
        queue_probe=lambda: None,
        reconcile=lambda batch: None,
        claim=lambda batch: None,
        expects_work=lambda: False,
        vacate=vacated.extend,
    )
    with open_store(database_url, claimant=claimant) as made:
        yield made


def claimed(store, *ids):
    for id in ids:
        store.enqueue(submit, Submission(id, "job", 1, "null"))
    claimer = Claimer(store.scope, "node", [ServedWorkflow("job", 1)])
    taken = store.enqueue(lambda batch: claimer.claim(batch, len(ids), suspects=True)).result(PATIENCE).taken
    created_at = {instance.id: instance.created_at for instance, *_ in taken}
    return [Fence(store.key(id), 1, "node", created_at[id]) for id in ids]


def finish(store, fence):
    return store.record_finish(asyncio.get_running_loop(), PlainFinish(fence, "job", RESULT))


async def test_both_ways_leave_the_same_row_and_log(store, vacated, database_url):
    fast, ordinary = claimed(store, "fast", "ordinary")
    execute(database_url, "UPDATE quiesce_instances SET error = '{}'")
    store.clock.offset = 3_600_000_000
    await finish(store, fast)
    await store.write(end_cycle, ordinary, Finish(RESULT), None)
    assert vacated == [fast]

    own = {"key", "id", "position", "turn", "created_at", "updated_at", "finished_at"}
    for name in set(instances.columns.keys()) - own:
        first, second = column(database_url, f"SELECT {name} FROM quiesce_instances")
        assert first == second, name
    entries = "SELECT number || event || execution || payload FROM quiesce_log WHERE instance = '{}' ORDER BY number"
    assert column(database_url, entries.format(fast.key)) == column(database_url, entries.format(ordinary.key))
    is_timed = f"at = finished_at AND at = updated_at AND at >= started_at + {store.clock.offset}"
    last_entries = f"SELECT count(*) FROM quiesce_instances JOIN quiesce_log ON instance = key WHERE {is_timed}"
    assert column(database_url, last_entries) == [2]


async def test_a_finish_that_is_not_plain_or_has_lost_its_instance_is_left_to_a_batch(store, vacated, database_url):
    changes = {
        "suspect": "crashes = 1",
        "mail": "has_mail = true",
        "pausing": "pausing = true",
        "streams": "has_streams = true",
        "overtaken": "executions = 2",
        "elsewhere": "node = 'other'",
        "reused": "created_at = created_at + 1",
        "reused-and-finished": "created_at = created_at + 1, status = 'Finished', node = NULL",
    }
    fences = claimed(store, *changes, "cancelled")
    execute(database_url, *(f"UPDATE quiesce_instances SET {it} WHERE id = '{id}'" for id, it in changes.items()))
    await store.write(repairs.cancel, fences[-1].key, repairs.Request("test", force=True))
    answers = []
    for fence in fences:
        [plain] = claimed(store, f"beside-{len(answers)}")
        with one_batch(store):
            writes = [finish(store, fence), finish(store, plain)]
        answer, beside = await asyncio.gather(*writes, return_exceptions=True)
        answers.append(type(answer))
        assert (beside, fence in vacated) == (True, False)
    assert answers == [bool] * 4 + [Fenced] * 5
    assert column(database_url, "SELECT count(*) FROM quiesce_log WHERE event = 'WorkflowFinished'") == [4 + 9]


async def test_a_step_that_was_queued_before_its_cycles_finish_is_stored(store, vacated, database_url):
    [fence] = claimed(store, "one")
    with one_batch(store):
        step = store.record_success(asyncio.get_running_loop(), fence, Record("a", "step", "Succeeded"), None)
        finished = finish(store, fence)
    await asyncio.gather(step, finished)
    assert (vacated, column(database_url, "SELECT name FROM quiesce_steps")) == ([fence], ["a"])


@only_sqlite
@pytest.mark.parametrize("execution", [1, 2], ids=["owned", "one-is-fenced"])
async def test_steps_beside_a_submission_load_no_instance_and_are_fenced(store, database_url, execution):
    first, second = claimed(store, "first", "second")
    loop, fences = asyncio.get_running_loop(), [first, second._replace(execution=execution)]
    with one_batch(store):
        loaded = store.write(lambda batch: len(batch.instances), is_submission=True)
        steps = [store.record_success(loop, it, Record(it.key, "step", "Succeeded"), None) for it in fences]
    answers = await asyncio.gather(*steps, return_exceptions=True)
    is_owned = execution == 1
    assert [type(answer) for answer in answers] == [Record, Record if is_owned else Fenced]
    assert await loaded == (0 if is_owned else 2)
    assert column(database_url, "SELECT count(*) FROM quiesce_steps") == [2 if is_owned else 1]


@only_sqlite
@pytest.mark.parametrize("table", ["steps", "log"])
async def test_the_rows_that_a_users_trigger_writes_do_not_count_as_stored(store, database_url, table):
    owned, cancelled = claimed(store, "owned", "cancelled")
    await store.write(repairs.cancel, cancelled.key, repairs.Request("test", force=True))
    copy = f"CREATE TRIGGER copy AFTER INSERT ON quiesce_{table} BEGIN INSERT INTO copies VALUES (NEW.instance); END"
    execute(database_url, "CREATE TABLE copies (instance text)", copy)

    def step(store, fence):
        return store.record_success(asyncio.get_running_loop(), fence, Record("a", "step", "Succeeded"), None)

    with one_batch(store):
        writes = [(step if table == "steps" else finish)(store, fence) for fence in (owned, cancelled)]
    answers = await asyncio.gather(*writes, return_exceptions=True)
    assert column(database_url, "SELECT status FROM quiesce_instances WHERE id = 'cancelled'") == ["Cancelled"]
    assert [isinstance(answer, Fenced) for answer in answers] == [False, True]


async def test_a_finish_whose_answer_was_lost_is_reported_and_not_stored_again(store, database_url):
    [fence] = claimed(store, "one")
    await finish(store, fence)

    def again(batch):
        return plain_finishes.store(batch, PlainFinish(fence, "job", RESULT)), batch.vacated, batch.ended[0].result

    assert await store.write(again) == (True, [fence], RESULT)
    assert column(database_url, "SELECT count(*) FROM quiesce_log WHERE event = 'WorkflowFinished'") == [1]
