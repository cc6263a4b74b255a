"""L1: where `ctx.emit` may be called, when its items are stored, and its limits."""

import asyncio
import contextlib
import random
import threading

import pytest

from quiesce import Client, InvalidValue, LimitExceeded, Retry, UsageError, WorkflowFailed, workflow
from quiesce.runtime.execution.output import stream_buffer
from quiesce.runtime.execution.output.stream_flusher import StreamFlusher
from quiesce.storage.records import streams
from tests.apps.streaming import count_in_worker
from tests.support import only_sqlite
from tests.support.hosts import make_host, reaches
from tests.support.running import failure, forever
from tests.support.storage import column, one_batch, reclaim_as_dead
from tests.support.streams import Reader, values_of
from tests.support.waiting import PATIENCE, eventually


def emit_all(ctx, *values, stream="out"):
    for value in values:
        ctx.emit(stream, value)


async def test_every_kind_of_step_can_emit(database_url):
    @workflow
    async def child(ctx, n: int):
        await ctx.step("own", emit_all, ctx, n)
        return ctx.instance_id

    @workflow
    async def parent(ctx):
        async def on_loop():
            ctx.emit("out", "loop")
            await asyncio.to_thread(ctx.emit, "out", "to_thread")
            await asyncio.get_running_loop().run_in_executor(None, ctx.emit, "out", "executor")

        def generator():
            ctx.emit("out", "generator")
            yield 1

        await ctx.step("loop", on_loop)
        await ctx.compensate("undo", emit_all, ctx, "compensation")
        await ctx.step("plain", emit_all, ctx, "plain")
        await ctx.step("timed", emit_all, ctx, "timed", timeout="1m")
        await ctx.step("generator", generator)
        await ctx.transaction("transaction", lambda session: emit_all(ctx, "transaction"))
        await ctx.set("children", await ctx.map("map", child, [1, 2]))
        raise ValueError("undo it")

    async with make_host(database_url, parent, child) as host:
        handle = await host.submit(parent)
        reader = await Reader(handle).to_end()
        assert (await handle.describe()).error.message == "undo it"
        assert [(item.offset, item.step, item.value, item.retracts_after) for item in reader.items] == [
            (1, "loop", "loop", None),
            (2, "loop", "to_thread", None),
            (3, "loop", "executor", None),
            (4, "plain", "plain", None),
            (5, "timed", "timed", None),
            (6, "generator", "generator", None),
            (7, "transaction", "transaction", None),
            (8, "undo", "compensation", None),
        ]
        assert [await values_of(host.handle(id)) for id in await handle.get("children")] == [[1], [2]]


async def test_a_worker_process_emits_through_its_argument(database_url, tmp_path, monkeypatch):
    monkeypatch.setattr(stream_buffer, "MAX_ITEMS", 7)
    retry = Retry(2, delay="1ms")

    @workflow
    async def flow(ctx):
        for name in ("killed once", "in the same worker", "past the limit"):
            await ctx.step(name, count_in_worker, ctx.emit, tmp_path / "flag", process=True, retry=retry)

    async with make_host(database_url, flow) as host:
        handle = await host.submit(flow)
        live = await Reader(handle).to_end()
        assert live.values == await values_of(handle) == [[n % 3, "a\nb"] for n in range(7)]
        assert live.items[-1].offset == 9
        assert "has reached the limit of 7 items" in str(await failure(handle))


async def test_threads_that_emit_at_once_lose_nothing_and_keep_their_order(database_url):
    @workflow
    async def crowd(ctx):
        def work():
            rows = [[[thread, n] for n in range(1500)] for thread in range(4)]
            threads = [threading.Thread(target=emit_all, args=(ctx, *row)) for row in rows]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()

        await ctx.step("work", work)

    async with make_host(database_url, crowd) as host:
        values = (await Reader(await host.submit(crowd)).to_end()).values
    for thread in range(4):
        assert [n for owner, n in values if owner == thread] == list(range(1500))
    assert column(database_url, "SELECT count(*) FROM quiesce_stream_chunks")[0] < 1000


async def test_items_are_written_while_their_step_blocks_the_event_loop(database_url):
    @workflow
    async def blocking(ctx):
        async def work():
            ctx.emit("out", 1)
            for _ in range(PATIENCE * 50):
                if column(database_url, "SELECT lines FROM quiesce_stream_chunks"):
                    return True
                threading.Event().wait(0.02)
            return False

        return await ctx.step("work", work)

    async with make_host(database_url, blocking) as host:
        assert await (await host.submit(blocking)).result()


async def test_items_commit_no_later_than_their_steps_outcome_or_checkpoint(database_url, monkeypatch):
    monkeypatch.setattr(StreamFlusher, "flush_soon", lambda self, variables: None)

    @workflow
    async def flow(ctx):
        async def fail():
            ctx.emit("out", "failure")
            raise ValueError

        async def checkpoint():
            ctx.emit("out", "checkpoint")
            ctx.checkpoint("n", 1)
            await forever()

        await ctx.step("succeed", emit_all, ctx, "success")
        await ctx.wait("first")
        with contextlib.suppress(Exception):
            await ctx.step("fail", fail)
        await ctx.wait("second")
        await ctx.step("checkpoint", checkpoint)

    def stored():
        return column(database_url, "SELECT lines FROM quiesce_stream_chunks ORDER BY last_offset")

    async with make_host(database_url, flow, checkpoint_batch=1) as host:
        handle = await host.submit(flow)
        await reaches(handle, "Suspended")
        assert stored() == ['"success"']
        await handle.signal("first")
        await handle.signal("second")
        await eventually(lambda: handle.get("n"), "the checkpoint")
        assert stored() == ['"success"', '"failure"', '"checkpoint"']


async def test_a_cycle_that_has_lost_its_instance_adds_nothing(database_url):
    contexts = []

    @workflow
    async def flow(ctx):
        async def work():
            ctx.emit("out", "owned")
            contexts.append(ctx)
            await forever()

        await ctx.step("work", work)

    async with make_host(database_url, flow, lease="10m") as host:
        handle = await host.submit(flow)
        await Reader(handle).until("owned")
        store, variables = host._node().store, contexts[0]._cycle.variables
        await host.pause()
        with one_batch(store):
            store.enqueue(reclaim_as_dead, variables.fence.node)
            late = streams.PendingItems([streams.Chunk("out", "work", False, ['"stale"'], 7)])
            written = store.enqueue(streams.save_items, [(variables.fence, late)], locks=[variables.fence.key])
        await asyncio.wrap_future(written)
        assert column(database_url, "SELECT lines FROM quiesce_stream_chunks") == ['"owned"']


async def test_a_transactions_items_are_seen_only_once_it_has_committed(database_url):
    emitted, may_fail = threading.Event(), threading.Event()

    @workflow
    async def flow(ctx):
        def fail(session):
            emit_all(ctx, "rolled back")
            emitted.set()
            may_fail.wait(PATIENCE)
            raise ValueError

        with contextlib.suppress(Exception):
            await ctx.transaction("fail", fail)
        await ctx.transaction("succeed", lambda session: emit_all(ctx, "committed"))

    async with make_host(database_url, flow) as host:
        reading = asyncio.create_task(Reader(await host.submit(flow)).to_end())
        await eventually(emitted.is_set)
        may_fail.set()
        assert [item.value for item in (await reading).items] == ["committed"]


async def test_any_json_and_the_longest_names_come_back_unchanged(database_url):
    chance = random.Random(1)
    id, step, stream = ("".join(chr(chance.randrange(0x20000, 0x2A000)) for _ in range(200)) for _ in range(3))
    values = [None, "", "a\nb\r\n\x00\u2028\x85é😀", "'; --", 2**70, 1.5, {"a\n": [{}]}, "x" * 1_000_000, False]

    @workflow
    async def flow(ctx):
        await ctx.step(step, lambda: emit_all(ctx, *values, stream=stream))

    async with make_host(database_url, flow) as host:
        handle = await host.submit(flow, id=id)
        await handle.result()
        assert await values_of(handle, stream) == values


@pytest.mark.parametrize(
    ("stream", "value", "error", "words"),
    [
        ("out", object(), InvalidValue, "an item of the stream 'out'"),
        ("out", float("nan"), InvalidValue, "an item of the stream 'out'"),
        ("out", "x" * 2000, LimitExceeded, "max_payload"),
        ("", 1, UsageError, "the name of a stream"),
        (7, 1, UsageError, "the name of a stream"),
        ("a\nb", 1, UsageError, "control character"),
        ("x" * 201, 1, LimitExceeded, "200 characters"),
    ],
    ids=["object", "nan", "large", "empty", "number", "newline", "long"],
)
@only_sqlite
async def test_a_bad_item_is_refused_and_the_others_stay(database_url, stream, value, error, words):
    @workflow
    async def flow(ctx):
        async def work():
            ctx.emit("out", "before")
            with pytest.raises(error, match=words):
                ctx.emit(stream, value)
            ctx.emit("out", "after")

        await ctx.step("work", work)

    async with make_host(database_url, flow, max_payload=1000) as host:
        handle = await host.submit(flow)
        await handle.result()
        assert await values_of(handle) == ["before", "after"]


@pytest.mark.parametrize(
    ("limit", "value", "streams", "words"),
    [
        ("MAX_ITEMS", 3, "aaaa", "'a' has reached the limit of 3 items"),
        ("MAX_SIZE", 3, "aaaa", "'a' would pass the limit of 3 bytes"),
        ("MAX_STREAMS", 3, "abcd", "limit of 3 streams"),
    ],
)
async def test_a_streams_limits_hold_across_cycles(database_url, monkeypatch, limit, value, streams, words):
    monkeypatch.setattr(stream_buffer, limit, value)

    @workflow
    async def flow(ctx):
        for n, stream in enumerate(streams):
            await ctx.step(f"emit-{n}", ctx.emit, stream, n)
            await ctx.sleep(f"rest-{n}", "20ms")

    async with make_host(database_url, flow) as host:
        handle = await host.submit(flow)
        assert words in str(await failure(handle))
        assert [value for stream in sorted(set(streams)) for value in await values_of(handle, stream)] == [0, 1, 2]


async def test_what_is_unwritten_is_bounded(database_url, monkeypatch):
    monkeypatch.setattr(stream_buffer, "MAX_UNWRITTEN", 1000)
    item = "x" * 98

    def flood(ctx):
        emit_all(ctx, *[item] * 10)
        with pytest.raises(LimitExceeded, match="unwritten stream items would pass the limit of 1,000 bytes"):
            ctx.emit("out", item)

    @workflow
    async def flow(ctx):
        def while_the_writer_is_busy():
            with one_batch(host._node().store):
                flood(ctx)

        await ctx.step("first", while_the_writer_is_busy)
        await ctx.step("second", while_the_writer_is_busy)
        await ctx.transaction("third", lambda session: flood(ctx))

    async with make_host(database_url, flow) as host:
        handle = await host.submit(flow)
        await handle.result()
        assert await values_of(handle) == [item] * 30


@only_sqlite
async def test_emitting_where_no_attempt_owns_the_item_is_refused(database_url):
    @workflow
    async def in_the_body(ctx):
        ctx.emit("out", 1)

    @workflow
    async def after_the_step(ctx):
        step_ended, tasks = asyncio.Event(), []

        async def late():
            await step_ended.wait()
            ctx.emit("out", 1)

        async def leave_a_task():
            tasks.append(asyncio.create_task(late()))

        await ctx.step("leave", leave_a_task)
        step_ended.set()
        await tasks[0]

    @workflow
    async def in_an_unknown_thread(ctx):
        async def work():
            await asyncio.get_running_loop().run_in_executor(None, ctx.emit, "out", 1)

        await asyncio.gather(ctx.step("other", forever), ctx.step("work", work))

    expected = {
        in_the_body: "outside a step, so each replay would emit the item again",
        after_the_step: "after the attempt of step 'leave' has ended",
        in_an_unknown_thread: "cannot tell which of several running steps.*asyncio.to_thread",
    }
    async with make_host(database_url, *expected) as host, Client(database_url) as client:
        for flow, words in expected.items():
            handle = await host.submit(flow)
            with pytest.raises(WorkflowFailed, match=words):
                await handle.result()
            assert await values_of(client.handle(handle.id)) == []
