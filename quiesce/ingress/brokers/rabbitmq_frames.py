"""Replaces AMQP frames that the RabbitMQ client cannot decode, so that their message can be dead-lettered.

Such a message would otherwise end the connection, and again at each redelivery. The frames also tell of the broker's
alarms, which the client only logs.
"""

import asyncio
import re
import struct
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import aio_pika
import pamqp.frame
from aio_pika.abc import AbstractConnection
from aiormq.connection import TCPTransportFactory, TLSTransportFactory, TransportFactory
from pamqp import constants
from pamqp.commands import Basic, Connection
from pamqp.header import ContentHeader
from yarl import URL

from quiesce.ingress.brokers.config import RabbitMqConfig
from quiesce.model.failures import Failure
from quiesce.model.process import forks

UNREADABLE = "quiesce-unreadable"
"""The header that is added to such a message, with the reason."""
DELIVERY_COUNT = "x-delivery-count"
"""The header in which a quorum queue says how often the message has come back to it."""

OnAlarm = Callable[[str | None], None]

_DELIVER = struct.pack(">I", Basic.Deliver.index)
_BLOCKED = struct.pack(">I", Connection.Blocked.index)
_UNBLOCKED = struct.pack(">I", Connection.Unblocked.index)
_ENCODED_COUNT = re.compile(rb"\x10x-delivery-countl(.{8})", re.DOTALL)
_TAG_AND_FLAG = 9
_KEPT_PROPERTIES = 2_000  # The smallest frame that a broker may insist on has 4,096 bytes.


async def connect(config: RabbitMqConfig, on_alarm: OnAlarm = lambda _: None) -> AbstractConnection:
    """Connect. `on_alarm` gets the reason when the broker blocks the connection, and None when it unblocks it."""
    options: dict[str, Any] = {"connection_class": partial(_Connection, _Transport(on_alarm)), **config.options}
    connection: AbstractConnection = await aio_pika.connect(config.url, **options)
    return connection


class _Connection(aio_pika.Connection):
    def __init__(self, transport: TransportFactory, url: URL, **options: Any) -> None:
        super().__init__(url, **options)
        self.kwargs["transport_factory"] = transport

    async def connect(self, timeout: float | None = None) -> None:
        try:
            await super().connect(timeout)
        except BaseException:
            # Otherwise it tries to close itself on whichever thread collects it.
            await self.close()
            raise


class _Transport(TransportFactory):
    def __init__(self, on_alarm: OnAlarm) -> None:
        self._on_alarm = on_alarm

    async def create(self, url: URL, **options: Any) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        plain = TLSTransportFactory() if url.scheme == "amqps" else TCPTransportFactory()
        reader, writer = await plain.create(url, **options)
        forks.withhold_all(writer, lambda writer: [writer.get_extra_info("socket").fileno()])
        return cast(asyncio.StreamReader, _Frames(reader, self._on_alarm)), writer


class _Frames:
    """Stands in for the socket's reader, and gives the client only deliveries that it can decode."""

    def __init__(self, reader: asyncio.StreamReader, on_alarm: OnAlarm) -> None:
        self._reader = reader
        self._on_alarm = on_alarm
        self._ready = bytearray()
        self._fault: str | None = None

    def at_eof(self) -> bool:
        return not self._ready and self._reader.at_eof()

    async def readexactly(self, count: int) -> bytes:
        while len(self._ready) < count:
            self._ready += await self._next()
        taken = bytes(self._ready[:count])
        del self._ready[:count]
        return taken

    async def _next(self) -> bytes:
        start = await self._reader.readexactly(constants.FRAME_HEADER_SIZE)
        kind, channel, size = struct.unpack(">BHI", start)
        if kind == constants.AMQP[0]:
            return start  # The server speaks another version, and the client says so.
        rest = await self._reader.readexactly(size + 1)
        frame, payload = start + rest, rest[:-1]
        if kind == constants.FRAME_METHOD and payload.startswith(_BLOCKED):
            self._on_alarm(_short_text(payload[len(_BLOCKED) :])[0])
        if kind == constants.FRAME_METHOD and payload.startswith(_UNBLOCKED):
            self._on_alarm(None)
        if kind == constants.FRAME_METHOD and payload.startswith(_DELIVER) and _fault_in(frame):
            self._fault = "its routing key is not UTF-8"
            return start + _readable_delivery(payload) + rest[-1:]
        if kind == constants.FRAME_HEADER:
            fault = self._fault or _fault_in(frame)
            if fault:
                self._fault = None
                return pamqp.frame.marshal(_marked_header(payload, fault), channel)
        return frame


def _fault_in(frame: bytes) -> str | None:
    try:
        pamqp.frame.unmarshal(frame)
    except Exception as error:
        return f"its properties cannot be decoded: {Failure.of(error.__cause__ or error)}"
    return None


def _readable_delivery(payload: bytes) -> bytes:
    """Put a `?` for each byte of the exchange and the routing key that is not UTF-8.

    The client cannot encode the frame anew, since it refuses names of exchanges that the broker allows.
    """
    _, rest = _short_text(payload[len(_DELIVER) :])
    names = rest[_TAG_AND_FLAG:]
    exchange, rest = _short_text(names)
    routing_key, rest = _short_text(rest)
    readable = b"".join(bytes([len(name)]) + name for name in (exchange.encode(), routing_key.encode()))
    return payload[: -len(names)] + readable + rest


def _short_text(data: bytes) -> tuple[str, bytes]:
    """Read an AMQP short string, and return it with the bytes that follow it. Encoded, it is as long as it was."""
    end = 1 + data[0]
    return data[1:end].decode(errors="surrogateescape").encode(errors="replace").decode(), data[end:]


def _marked_header(payload: bytes, fault: str) -> ContentHeader:
    _, weight, body_size = struct.unpack_from(">HHQ", payload)
    properties = bytearray(payload[struct.calcsize(">HHQ") :][:_KEPT_PROPERTIES])
    headers: dict[str, Any] = {UNREADABLE: fault[:500], "quiesce-properties": properties}
    counts = _ENCODED_COUNT.findall(payload)
    if counts:
        headers[DELIVERY_COUNT] = max(int.from_bytes(count, signed=True) for count in counts)
    return ContentHeader(weight, body_size, Basic.Properties(headers=headers))
