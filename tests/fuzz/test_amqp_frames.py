"""What a publisher can put in a delivery's frames, against the client's own decoder."""

import asyncio
import struct
from types import SimpleNamespace

import pamqp.frame
from hypothesis import example
from hypothesis import strategies as st
from pamqp.commands import Basic
from pamqp.header import ContentHeader

from quiesce.ingress.brokers import rabbitmq_copies as copies
from quiesce.ingress.brokers.rabbitmq_frames import _Frames
from tests.support.fuzzing import fuzz, joined

SMALLEST_FRAME = 4_096
TEXT = [b"a", "é".encode(), b"\xff", b"\xed\xa0\x80", b"\0", b"x" * 60]
SIZES = {b"t": 1, b"b": 1, b"B": 1, b"s": 2, b"u": 2, b"I": 4, b"i": 4, b"l": 8, b"f": 4, b"d": 8, b"D": 5, b"T": 8}
KEYS = [b"x-delivery-count", b"quiesce-renewed", b"quiesce-unreadable", b"CC"]


def short(data):
    return bytes([len(data)]) + data


def long(data):
    return struct.pack(">I", len(data)) + data


def frame(kind, payload):
    return struct.pack(">BH", kind, 1) + long(payload) + b"\xce"


def tables(values):
    entries = st.tuples((joined(TEXT, 4) | st.sampled_from(KEYS)).map(short), values).map(b"".join)
    return st.lists(entries, max_size=3).map(b"".join).map(long)


def fixed(size):
    return st.binary(min_size=size, max_size=size)


shorts = joined(TEXT, 4).map(short)
values = st.recursive(
    st.sampled_from(list(SIZES)).flatmap(lambda kind: fixed(SIZES[kind]).map(kind.__add__))
    | st.tuples(st.sampled_from([b"S", b"x"]), joined([*TEXT, b"y" * 3_000], 4).map(long)).map(b"".join)
    | st.sampled_from([b"V", b"?"]),
    lambda inner: tables(inner).map(b"F".__add__) | st.lists(inner).map(lambda items: b"A" + long(b"".join(items))),
    max_leaves=4,
)
# In the order of their flags, from the highest bit down.
PROPERTIES = [shorts, shorts, tables(values), fixed(1), fixed(1), *[shorts] * 4, fixed(8), *[shorts] * 4]


@st.composite
def headers(draw):
    present = sorted({2} | draw(st.sets(st.integers(0, len(PROPERTIES) - 1), max_size=4)))
    flags = sum(1 << 15 - index for index in present)
    return frame(2, struct.pack(">HHQH", 60, 0, 2, flags) + b"".join(draw(PROPERTIES[index]) for index in present))


def delivery(exchange, routing_key):
    start = struct.pack(">I", Basic.Deliver.index) + short(b"tag") + struct.pack(">QB", 7, 1)
    return frame(1, start + exchange + routing_key)


BODY = frame(3, b"{}")


async def filtered(sent):
    reader = asyncio.StreamReader()
    reader.feed_data(b"".join(sent))
    reader.feed_eof()
    frames, received = _Frames(reader, lambda _: None), []
    while not frames.at_eof():
        start = await frames.readexactly(7)
        received.append(start + await frames.readexactly(int.from_bytes(start[3:]) + 1))
    return received


def is_readable(data):
    try:
        pamqp.frame.unmarshal(data)
    except Exception:
        return False
    return True


@example([(delivery(short("é".encode()), short(b"\xff")), frame(2, struct.pack(">HHQH", 60, 0, 2, 0)), BODY)])
@fuzz(st.lists(st.tuples(st.builds(delivery, shorts, shorts), headers(), st.just(BODY)), min_size=1, max_size=2))
def test_a_message_passes_unchanged_or_is_marked_and_can_always_be_dead_lettered(messages):
    received = asyncio.run(filtered([part for message in messages for part in message]))
    assert len(received) == 3 * len(messages)
    for number, sent in enumerate(messages):
        got = tuple(received[3 * number : 3 * number + 3])
        method, header, body = (pamqp.frame.unmarshal(it)[2] for it in got)
        assert (method.consumer_tag, method.delivery_tag, method.redelivered, body.value) == ("tag", 7, True, b"{}")
        native = SimpleNamespace(header=header, body=body.value, **dict(method))
        read = copies.delivery_of(native)
        if all(map(is_readable, sent)):
            assert got == sent
        else:
            assert read.fault
        properties = copies.dead_letter_properties(read, "the reason", SMALLEST_FRAME)
        copy = pamqp.frame.marshal(ContentHeader(0, header.body_size, properties), 1)
        assert len(copy) <= SMALLEST_FRAME
        assert pamqp.frame.unmarshal(copy)[2].properties.headers["quiesce-reason"] == "the reason"
