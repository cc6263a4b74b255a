"""A burst of large values is taken in a few at a time, which bounds the copies that a node holds."""

import asyncio
import json
import threading
import tracemalloc

import httpx2
import pytest

from quiesce import Client, Context, DatabaseUnavailable, Host, Http, InstanceNotFound, workflow
from quiesce.runtime.node import launcher
from quiesce.storage.writer import large_writes
from quiesce.storage.writer.large_writes import LARGE, LargeWrites
from quiesce.storage.writer.write_queue import Write
from tests.support.storage import one_batch, open_store
from tests.support.waiting import PATIENCE, eventually

VALUES = [f"{n:02}".ljust(LARGE) for n in range(30)]


@pytest.fixture
def url(tmp_path, monkeypatch):
    monkeypatch.setattr(large_writes, "SIZE_AT_ONCE", 2 * LARGE)
    monkeypatch.setattr(launcher, "SIZE_AT_ONCE", 2 * LARGE)
    return f"sqlite:///{tmp_path}/quiesce.db"


async def test_a_burst_of_large_inputs_runs_a_few_at_a_time_and_in_order(url):
    received = []

    @workflow
    async def takes(ctx: Context, value: str) -> None:
        received.append(value)

    async with Host([takes], database_url=url) as host:
        store = (await host._connect()).store
        with one_batch(store):
            submitted = asyncio.gather(*(host.submit(takes, value) for value in VALUES))
            await asyncio.sleep(0)
            queued = [write for write in store._queue._writes if write.is_submission]
            goes_ahead = store.write(lambda batch: len(received), wait_out_outage=True)
        await asyncio.gather(*[handle.result() for handle in await submitted])
    assert (len(queued), await goes_ahead) == (2, 0)
    assert received == VALUES
    assert not store._large_writes


async def test_small_signals_keep_their_place_among_large_ones(url):
    values = [value if n % 3 else value.strip() for n, value in enumerate(VALUES)]

    @workflow
    async def collects(ctx: Context) -> list[str]:
        return [(await ctx.wait(f"value-{n}", "value"))[:2] for n in range(len(values))]

    async with Host([collects], database_url=url) as host:
        handle = await host.submit(collects)
        await asyncio.gather(*(handle.signal("value", value) for value in values))
        assert await handle.result() == [value[:2] for value in values]


async def test_an_outage_ends_the_pacing(url):
    passed_on = []
    line = LargeWrites(passed_on.append, lambda: None)
    answers = [asyncio.get_running_loop().create_future() for _ in range(10)]
    writes = [Write(print, (), answer) for answer in answers]
    for write in writes:
        line.add(write, LARGE)
    assert passed_on == writes[:2]
    answers[0].set_exception(DatabaseUnavailable("away"))
    await asyncio.sleep(0)
    assert passed_on == writes


async def test_closing_the_store_writes_what_waits_for_its_turn(url):
    with open_store(url) as store:
        answers = [store.write(lambda batch, n: n, n, incoming_size=LARGE) for n in range(8)]
    assert await asyncio.gather(*answers) == list(range(8))


def test_an_event_loop_that_ends_leaves_no_write_behind(url):
    written = []

    async def give_up():
        for answer in [store.write(lambda batch, n: written.append(n), n, incoming_size=LARGE) for n in range(100)]:
            answer.cancel()

    with open_store(url) as store:
        asyncio.run(give_up())
        store.enqueue(lambda batch: written.append("later")).result()
        assert written == [*range(100), "later"]
        assert not store._large_writes


async def test_no_caller_waits_behind_writes_that_wait_out_an_outage(url):
    with open_store(url) as store:
        with one_batch(store):
            of_steps = [store.write(lambda batch: None, wait_out_outage=True, incoming_size=LARGE) for _ in range(4)]
            answer = store.write(lambda batch: None)
            refused = store._queue.remove_expired([], float("inf"))
        await asyncio.gather(*of_steps)
    assert [write.answer for write in refused] == [answer]


async def store_backlog(url, workflow):
    async with Host([], database_url=url), Client(url) as client:
        return [(await client.submit(workflow, value)).id for value in VALUES]


async def test_a_stored_backlog_of_large_inputs_starts_a_few_at_a_time_and_in_order(url):
    received, started_before_a_step_ended = [], []

    @workflow
    async def takes(ctx: Context, value: str) -> None:
        received.append(value)
        await ctx.step("nothing", asyncio.sleep, 0)
        started_before_a_step_ended.append(len(received))

    ids = await store_backlog(url, takes)
    async with Host([takes], database_url=url) as host:
        await asyncio.gather(*(host.handle(id).result() for id in ids))
    assert received == VALUES
    assert started_before_a_step_ended[0] < len(VALUES) / 2


async def test_large_inputs_still_fill_every_slot(url):
    together = asyncio.Barrier(len(VALUES))

    @workflow
    async def meets(ctx: Context, value: str) -> None:
        await ctx.step("meet", together.wait)

    ids = await store_backlog(url, meets)
    async with Host([meets], database_url=url) as host:
        assert [await host.handle(id).result(timeout=PATIENCE) for id in ids] == [None] * len(VALUES)


async def test_a_drain_hands_over_the_large_inputs_that_wait_to_start(url):
    has_begun = asyncio.Event()

    @workflow
    async def takes(ctx: Context, value: str) -> str:
        has_begun.set()
        await ctx.step("nothing", asyncio.sleep, 0)
        return value[:2]

    ids = await store_backlog(url, takes)
    async with Host([takes], database_url=url, drain_deadline=0.001):
        await has_begun.wait()
    async with Host([takes], database_url=url) as host:
        assert [await host.handle(id).result(timeout=PATIENCE) for id in ids] == [value[:2] for value in VALUES]


async def test_a_request_that_waits_for_its_result_holds_no_copy_of_its_input(url):
    size = 1 << 20

    @workflow(on=[Http("/takes", when_paused="buffer")])
    async def takes(ctx: Context, value: str) -> None: ...

    async def body():
        yield b'"' + b"x" * size + b'"'

    async with Host([takes], database_url=url) as host:
        await host.pause()
        gateway = await host._connect()
        async with httpx2.AsyncClient(transport=httpx2.ASGITransport(host), base_url="http://node") as client:
            tracemalloc.start()
            try:
                posts = [client.post("/takes", content=body(), headers={"Prefer": "wait=60"}) for _ in range(5)]
                answers = asyncio.gather(*posts)
                await eventually(lambda: len(gateway.results._waiters) == 5)
                held, _ = tracemalloc.get_traced_memory()
            finally:
                tracemalloc.stop()
            await host.resume()
            await answers
    assert held < 5 * size


async def test_the_large_results_of_many_waiters_are_read_a_few_at_a_time(database_url, monkeypatch):
    @workflow
    async def gives(ctx: Context, n: int) -> str:
        return VALUES[n] if n % 3 else "small"

    def read_now(*args):
        all_wait.wait(PATIENCE)
        found = read(*args)
        sizes.append(sum(len(outcome.result) for outcome in found))
        return found

    async with Host([gives], database_url=database_url) as host:
        handles = await asyncio.gather(*(host.submit(gives, n) for n in range(len(VALUES))))
        expected = await asyncio.gather(*(handle.result() for handle in handles))
    async with Client(database_url) as client:
        gateway = await client._connect()
        sizes, all_wait, read = [], threading.Event(), gateway.store.read_now
        monkeypatch.setattr(gateway.store, "read_now", read_now)
        answers = [gateway.results.wait(gateway.key(id)) for id in ["missing", *(it.id for it in handles)]]
        all_wait.set()
        missing, *outcomes = await asyncio.gather(*answers, return_exceptions=True)
    assert isinstance(missing, InstanceNotFound)
    assert [json.loads(outcome.result) for outcome in outcomes] == expected
    assert max(sizes) < 10 * LARGE
