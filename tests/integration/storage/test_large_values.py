"""A burst of large values is taken in a few at a time, which bounds the copies that a node holds."""

import asyncio

import pytest

from quiesce import Context, DatabaseUnavailable, Host, workflow
from quiesce.storage.writer import large_writes
from quiesce.storage.writer.large_writes import LARGE, LargeWrites
from tests.support.storage import one_batch, open_store

VALUES = [f"{n:02}".ljust(LARGE) for n in range(30)]


@pytest.fixture
def url(tmp_path, monkeypatch):
    monkeypatch.setattr(large_writes, "_MAX_UNANSWERED", 2 * LARGE)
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
    for number, answer in enumerate(answers):
        line.add(number, answer, LARGE)
    assert passed_on == [0, 1]
    answers[0].set_exception(DatabaseUnavailable("away"))
    await asyncio.sleep(0)
    assert passed_on == list(range(10))


async def test_a_cancelled_call_or_a_closed_store_leaves_nobody_waiting(url):
    with open_store(url) as store:
        answers = [store.write(lambda batch: "done", incoming_size=LARGE) for _ in range(8)]
        answers[0].cancel()
        answers[4].cancel()
    _, stored, *refused = await asyncio.gather(*answers, return_exceptions=True)
    assert stored == "done"
    assert {type(error) for error in refused} == {DatabaseUnavailable, asyncio.CancelledError}
