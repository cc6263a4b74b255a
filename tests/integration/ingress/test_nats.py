"""The NATS source against a real server."""

import contextlib
import json
import logging

import pytest
from nats.js.api import StreamSource

from quiesce import RetryAfter
from quiesce.ingress.brokers import nats_link, session
from quiesce.ingress.brokers.nats_dead_letters import DeadLetters
from tests.support.broker_hosts import double, host_of, only_nats, with_brokers
from tests.support.brokers import NatsServer, source_for
from tests.support.intake import backlog_is, dead_letters, ids, problem
from tests.support.waiting import PATIENCE, eventually

pytestmark = [*with_brokers, only_nats]


async def test_without_an_id_a_nats_message_is_known_by_its_place(queue):
    seen = []

    async def handle(message):
        seen.append(await message.submit(double, message.json()))
        if len(seen) <= 2:
            raise RetryAfter("1h")

    await queue.publish(None, 1)
    await queue.publish(None, 1)
    async with host_of(queue.source(handle)) as host:
        await eventually(lambda: len(seen) == 2)
        await host.pause()
        await host.resume()
        await eventually(lambda: len(seen) == 4, "the redeliveries")
        assert len(set(seen)) == 2
        await queue.delete()
        await queue.declare()
        await queue.publish(None, 1)
        assert len(await ids(host, 3)) == 3


@pytest.mark.parametrize("full", ["body", "headers"])
async def test_a_dead_letter_with_no_room_for_its_reason_is_stored_in_two_parts(queue, full):
    body = b"x" if full == "headers" else b"x" * (queue.client.max_payload - 60)
    await queue.publish("big", body, headers={"filler": "x" * 65_450} if full == "headers" else None)
    async with host_of(queue.source(double)):
        (kept, _, _), (_, reason, headers) = await dead_letters(queue, 2)
    assert kept == body and "not valid JSON" in reason
    assert (await queue.jetstream.get_msg("QUIESCE_DEAD", int(headers["Quiesce-Body-Sequence"]))).data == body


async def test_a_message_that_waits_is_kept_from_being_redelivered(queue):
    async def later(message):
        raise RetryAfter("1h")

    answers = await queue.client.subscribe(f"$JS.ACK.{queue.name}.>")
    await queue.publish("waiting", 1)
    async with host_of(queue.source(later, ack_wait="150ms")):
        assert [(await answers.next_msg(PATIENCE)).data for _ in range(2)] == [b"+WPI"] * 2


async def test_a_subject_or_an_id_that_is_not_text_holds_up_and_merges_nothing(queue):
    await queue.jetstream.update_stream(name=queue.name, subjects=[f"{queue.name}.*"])
    for byte in (b"\xfe", b"\xff"):
        headers = b"NATS/1.0\r\nNats-Msg-Id: %b\r\n\r\n" % byte
        line = b"HPUB %b.%b %d %d" % (queue.name.encode(), byte, len(headers), len(headers) + 1)
        await queue.client._send_command(b"%b\r\n%b1\r\n" % (line, headers))
    await queue.client.flush(PATIENCE)
    async with host_of(source_for(queue.url, f"{queue.name}.*", double, durable=queue.name)) as host:
        assert len(await ids(host, 2)) == 2


async def test_a_consumer_that_could_drop_messages_is_refused(queue):
    await queue.jetstream.add_consumer(queue.name, durable_name=queue.name, max_deliver=3)
    await queue.publish("kept", 1)
    async with host_of(queue.source(double)) as host:
        await problem(host, "max_deliver")
    assert await queue.backlog() == 1


def source_of(queue, subject, **options):
    """A source whose subject has the queue's name for its first token."""
    return source_for(queue.url, f"{queue.name}.{subject}", double, **{"durable": queue.name} | options)


async def add_stream(queue, suffix, *subjects):
    await queue.declare(name=queue.name + suffix, subjects=[f"{queue.name}.{subject}" for subject in subjects])


async def add_consumer(queue, **config):
    """The client has no names for a pull's limits."""
    request = {"stream_name": queue.name, "config": {"durable_name": queue.name, "ack_policy": "explicit"} | config}
    subject = f"$JS.API.CONSUMER.DURABLE.CREATE.{queue.name}.{queue.name}"
    answer = json.loads((await queue.client.request(subject, json.dumps(request).encode(), PATIENCE)).data)
    assert "error" not in answer


async def send(queue, subject, id):
    await queue.jetstream.publish(f"{queue.name}.{subject}", b"1", headers={"Nats-Msg-Id": id})


@pytest.mark.parametrize(
    ("first", "second", "subject"),
    [("eu.new", "us.new", "*.new"), ("eu.>", "us.*", ">"), ("eu.*", "us.>", "*.new"), ("*.new", "*.old", "eu.*")],
)
async def test_a_subject_that_spans_two_streams_is_refused(undeclared, first, second, subject, caplog):
    queue = undeclared
    await add_stream(queue, "A", first)
    await add_stream(queue, "B", second)
    async with host_of(source_of(queue, subject)) as host:
        await problem(host, f"spans the streams {queue.name}A, {queue.name}B")
        assert "spans the streams" in caplog.text
        assert await queue.jetstream.consumers_info(f"{queue.name}A") == []


async def test_a_second_stream_is_noticed_while_the_source_runs(undeclared, monkeypatch):
    queue = undeclared
    monkeypatch.setattr(nats_link, "_CHECK_INTERVAL", 0)
    await add_stream(queue, "", "eu")
    await send(queue, "eu", "one")
    async with host_of(source_of(queue, "*", prefetch=1, ack_wait="300ms")) as host:
        await ids(host, 1)
        await add_stream(queue, "B", "us")
        await send(queue, "eu", "two")
        await problem(host, "spans the streams")
        await queue.jetstream.delete_stream(f"{queue.name}B")
        await send(queue, "eu", "three")
        assert sorted(await ids(host, 3)) == ["inbox:one", "inbox:three", "inbox:two"]


async def test_the_stream_of_dead_letters_does_not_count_as_a_second(undeclared):
    queue = undeclared
    await queue.declare(subjects=[f"quiesce.live.{queue.name}.new"])
    async with host_of(source_for(queue.url, f"quiesce.*.{queue.name}.new", double, durable=queue.name)) as host:
        for count in (1, 2):  # The first connection may be the one that creates that stream.
            await queue.jetstream.publish(f"quiesce.live.{queue.name}.new", b"1")
            await ids(host, count)
            await host.pause()
            await host.resume()


async def test_a_named_stream_is_read_alone_and_must_store_the_subject(undeclared):
    queue = undeclared
    for region in ("eu", "us"):
        await add_stream(queue, region, region)
        await send(queue, region, region)
    async with host_of(source_of(queue, "*", stream=f"{queue.name}us")) as host:
        assert await ids(host, 1) == ["inbox:us"]
    async with host_of(source_of(queue, "us", stream=f"{queue.name}eu")) as host:
        await problem(host, f"stores {queue.name}.eu, and not the subject {queue.name}.us")
    async with host_of(source_of(queue, "us", stream="MISSING")) as host:
        await problem(host, "there is no stream MISSING")
    await queue.jetstream.add_stream(name=queue.name, sources=[StreamSource(f"{queue.name}eu")])
    async with host_of(source_of(queue, "eu", stream=queue.name)) as host:
        assert await ids(host, 1) == ["inbox:eu"]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"filter_subject": "{}.eu.old"}, "reads {}.eu.old by its filter"),
        ({"filter_subject": "{}.eu.new"}, "reads {}.eu.new by its filter"),
        ({"filter_subject": "{}.*.*"}, "reads {}.*.* by its filter"),
        ({}, "has no filter, so it reads all of the stream {}"),
        ({"filter_subject": "{}.eu.*", "deliver_subject": "pushed"}, "is a push consumer"),
        ({"filter_subject": "{}.eu.*", "ack_policy": "all"}, "has the ack_policy all"),
    ],
)
async def test_a_consumer_that_reads_other_messages_or_in_another_way_is_refused(undeclared, config, cause):
    queue = undeclared
    await add_stream(queue, "", ">")
    await add_consumer(queue, **{key: value.format(queue.name) for key, value in config.items()})
    for subject in ("eu.new", "eu.old", "us.new"):
        await send(queue, subject, subject)
    async with host_of(source_of(queue, "eu.*")) as host:
        await problem(host, cause.format(queue.name))
    assert (await queue.jetstream.consumer_info(queue.name, queue.name)).delivered.consumer_seq == 0


async def test_a_consumer_without_a_filter_serves_until_its_stream_stores_another_subject(undeclared):
    queue = undeclared
    await add_stream(queue, "", "eu.new", "eu.old")
    await add_consumer(queue)
    await send(queue, "eu.new", "one")
    async with host_of(source_of(queue, "eu.*")) as host:
        await ids(host, 1)
        await queue.jetstream.update_stream(name=queue.name, subjects=[f"{queue.name}.>"])
        await send(queue, "us.new", "other")
        await problem(host, "has no filter")
        assert await ids(host, 1) == ["inbox:one"]
    await backlog_is(queue, 1)


@pytest.mark.parametrize(
    "limit",
    [{"max_batch": 2}, {"max_expires": 20_000_000}, {"max_bytes": 1}, {"max_ack_pending": 1}, {"max_waiting": 1}],
    ids=lambda limit: next(iter(limit)),
)
async def test_nodes_share_a_consumer_with_a_small_limit(queue, limit, caplog):
    caplog.set_level(logging.WARNING)
    await add_consumer(queue, filter_subject=queue.name, **limit)
    pulls = await queue.client.subscribe(f"$JS.API.CONSUMER.MSG.NEXT.{queue.name}.*")
    await queue.client.flush()
    pulling, seen = set(), set()

    async def handle(message):
        seen.add(message.json())

    async with host_of(queue.source(handle)), host_of(queue.source(handle)):
        while len(pulling) < 2:
            pulling.add((await pulls.next_msg(PATIENCE)).reply.split(".")[1])
        await queue.publish_numbers(range(12))
        await eventually(lambda: len(seen) == 12 or "keeps trying" in caplog.text)
    assert "keeps trying" not in caplog.text
    await backlog_is(queue, 0)


@pytest.fixture
async def limited(broker, tmp_path):
    """Gives a queue of a server with a small max_request_batch, in an account that requires max_bytes."""
    async with contextlib.AsyncExitStack() as stack:

        async def make(**limits):
            accounts = {"limited": {"max_bytes_required": True} | limits}
            server = NatsServer(tmp_path, accounts, jetstream={"limits": {"max_request_batch": 3}})
            stack.callback(server.close)
            server.start()
            queue = server.queue("limited")
            await queue.connect()
            stack.push_async_callback(queue.close)
            await queue.declare(max_bytes=1 << 16)
            return queue

        yield make


@pytest.mark.parametrize(
    ("limits", "size"),
    [({}, 8 << 20), ({"disk_max_stream_bytes": 100_000}, 1 << 16), ({"max_file": 1 << 20}, 1 << 19)],
    ids=["no other limit", "small streams", "little storage"],
)
async def test_an_account_that_requires_max_bytes_gets_a_dead_letter_stream_that_fits(limited, limits, size):
    queue = await limited(**limits)
    await queue.publish("bad", b"{")
    await queue.publish_numbers(range(10))
    async with host_of(queue.source(double)) as host:
        await ids(host, 10)
        await dead_letters(queue, 1)
    assert (await queue.jetstream.stream_info("QUIESCE_DEAD")).config.max_bytes == size


@pytest.mark.parametrize(
    ("limits", "cause"), [({"max_file": 1 << 16}, "insufficient storage"), ({"max_streams": 1}, "maximum number")]
)
async def test_an_account_with_no_room_for_dead_letters_is_told_so(limited, limits, cause):
    queue = await limited(**limits)
    async with host_of(queue.source(double)) as host:
        await problem(host, f"cannot create the stream QUIESCE_DEAD for dead letters: {cause}")


async def test_a_full_dead_letter_stream_deletes_nothing_and_holds_up_no_good_message(limited):
    queue = await limited(max_file=(1 << 16) + 4096)
    await queue.publish("first", b"{")
    async with host_of(queue.source(double, prefetch=2)) as host:
        await dead_letters(queue, 1)
        first = (await queue.jetstream.stream_info("QUIESCE_DEAD")).state.bytes
        # Its body and headers fit, and the stream's own record of it does not.
        await queue.publish("close", b"{".ljust(4096 - 2 * first + 20))
        await problem(host, "maximum bytes exceeded")
        for n in range(6):
            await queue.publish(f"big{n}", b"{" * 5000)
        await queue.publish("good", 1)
        assert await ids(host, 1) == ["inbox:good"]
        await queue.jetstream.update_stream(name=queue.name, subjects=[queue.name], max_bytes=1 << 15)
        dead = (await queue.jetstream.stream_info("QUIESCE_DEAD")).config
        await queue.jetstream.update_stream(dead, max_bytes=(1 << 15) + 4096)
        await dead_letters(queue, 8)
    await backlog_is(queue, 0)


@pytest.mark.parametrize(("limit", "value"), [("_MAX_SET_ASIDE", 3), ("_MAX_SET_ASIDE_BYTES", 12_000)])
async def test_no_more_messages_are_set_aside_than_the_limit(limited, monkeypatch, limit, value):
    monkeypatch.setattr(session, limit, value)
    queue = await limited(max_file=(1 << 16) + 4096)
    for n in range(8):
        await queue.publish(f"big{n}", b"{" * 2500, headers={"filler": "x" * 2500})
    tries, store = [], DeadLetters.store
    monkeypatch.setattr(DeadLetters, "store", lambda *arguments: tries.append(arguments[1].id) or store(*arguments))
    async with host_of(queue.source(double, prefetch=1)):
        await eventually(lambda: tries.count("big3") > 1, "a retry of the message past the limit")
        assert (await queue.jetstream.consumer_info(queue.name, queue.name)).num_ack_pending == 4


async def test_a_deleted_dead_letter_stream_is_created_again(queue):
    await queue.publish("good", 1)
    async with host_of(queue.source(double)) as host:
        await ids(host, 1)
        await queue.jetstream.delete_stream("QUIESCE_DEAD")
        await queue.publish("bad", b"{")
        await dead_letters(queue, 1)
