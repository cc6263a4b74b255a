"""One connection to RabbitMQ. This module needs aio-pika."""

import asyncio
import contextlib
import copy
import math
import uuid
from typing import TYPE_CHECKING, Any

import aio_pika
from aio_pika.abc import AbstractConnection
from aio_pika.exceptions import ChannelNotFoundEntity, PublishError

from quiesce.ingress.brokers.message import Delivery
from quiesce.ingress.brokers.rabbitmq import RabbitMqPlan
from quiesce.ingress.brokers.rabbitmq_frames import UNREADABLE, TolerantConnection
from quiesce.ingress.brokers.session import Link, Session
from quiesce.model.errors import StartupError

if TYPE_CHECKING:
    from aiormq.abc import DeliveredMessage
    from pamqp.commands import Basic

# The broker would send a copy of the dead letter to each queue that these name.
_ROUTING_HEADERS = ("CC", "BCC")
_LARGEST_FLOAT = 3.4e38
_FRAMING = 20


class RabbitMqLink(Link):
    def __init__(self, plan: RabbitMqPlan) -> None:
        super().__init__()
        self._plan = plan
        self._tag = f"quiesce-{uuid.uuid4().hex}"
        self._connection: AbstractConnection | None = None
        self._consuming: asyncio.Future[object] | None = None
        self._is_ending = False

    async def open(self) -> None:
        options: dict[str, Any] = {"connection_class": TolerantConnection, **self._plan.options}
        connection = self._connection = await aio_pika.connect(self._plan.url, **options)
        connection.close_callbacks.add(self._closed)
        if not await _has_queue(connection, self._plan.queue):
            raise StartupError(f"there is no queue {self._plan.queue!r}; declare it, and the source will find it")
        self._channel = await connection.channel(publisher_confirms=True, on_return_raises=True)
        self._channel.close_callbacks.add(self._closed)
        if not await _has_queue(connection, self._plan.dead_letter):
            await self._channel.declare_queue(self._plan.dead_letter, durable=True)
        await self._channel.set_qos(prefetch_count=self._plan.prefetch)
        # aio-pika's own messages refuse odd properties before any consumer sees them, and then stay unacknowledged.
        self._wire = await self._channel.get_underlay_channel()
        self._wire.on_consumer_cancel_callbacks.add(self._cancelled)

    def _closed(self, sender: object, error: BaseException | None = None) -> None:
        if not self._is_ending:
            self.fail(ConnectionError(str(error or "") or "the connection closed"))

    def _cancelled(self, frame: object) -> None:
        self.fail(ConnectionError("the broker cancelled the consumer, as it does when the queue is deleted or moved"))

    async def fetch(self, session: Session) -> None:
        async def receive(message: "DeliveredMessage") -> None:
            properties = message.header.properties
            id, headers = properties.message_id or None, properties.headers or {}
            fault = str(headers.pop(UNREADABLE, "")) or None
            session.receive(Delivery(id, message.routing_key or "", headers, message.body, message, fault))

        # Cancelling a request that is under way would close the channel, with acknowledgements still to send.
        self._consuming = asyncio.ensure_future(
            self._wire.basic_consume(self._plan.queue, receive, consumer_tag=self._tag)
        )
        await asyncio.shield(self._consuming)
        await asyncio.Event().wait()

    async def stop_fetching(self) -> None:
        if self._consuming is not None:
            await self._consuming
            await self._wire.basic_cancel(self._tag)

    async def acknowledge(self, delivery: Delivery) -> None:
        await self._wire.basic_ack(delivery.native.delivery_tag)

    async def hand_back(self, delivery: Delivery) -> None:
        """Closing the channel returns every unacknowledged message to its queue."""

    async def dead_letter(self, delivery: Delivery, reason: str) -> None:
        """A rejection could carry no reason, and would drop the message if its queue has no dead-letter exchange."""
        properties = _dead_properties(delivery, reason, self._wire.connection.connection_tune.frame_max)
        try:
            await self._wire.basic_publish(
                delivery.body, routing_key=self._plan.dead_letter, properties=properties, mandatory=True
            )
        except PublishError:
            # A new connection declares it again.
            self.fail(ConnectionError(f"the queue {self._plan.dead_letter!r} has been deleted"))
            raise ConnectionError("its queue is gone") from None

    async def flush(self) -> None:
        """The broker answers a close only after it has acted on all that the channel sent before."""
        self._is_ending = True
        await self._channel.close()

    async def close(self) -> None:
        self._is_ending = True
        if self._connection is not None:
            await self._connection.close()


def _dead_properties(delivery: Delivery, reason: str, frame_max: int) -> "Basic.Properties":
    about = {
        "quiesce-reason": reason,
        "quiesce-exchange": delivery.native.exchange or "",
        "quiesce-routing-key": delivery.subject,
    }
    properties: Basic.Properties = copy.copy(delivery.native.header.properties)
    # The copy must not expire, and the broker refuses a user id that is not this connection's.
    properties.delivery_mode, properties.expiration, properties.user_id = 2, None, None
    with contextlib.suppress(Exception):
        kept = {name: _writable(value) for name, value in delivery.headers.items() if name not in _ROUTING_HEADERS}
        properties.headers = kept | about
        if len(properties.marshal()) + _FRAMING <= (frame_max or math.inf):
            return properties
    # Headers that cannot be written, or do not fit in a frame with the reason, would fail the copy for ever.
    properties.headers = {**about, "quiesce-headers-dropped": True}
    return properties


def _writable(value: Any) -> Any:
    """The client reads some header values that it cannot write."""
    if isinstance(value, dict):
        return {name: _writable(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_writable(item) for item in value]
    if isinstance(value, float) and abs(value) > _LARGEST_FLOAT:
        return repr(value)
    return bytearray(value) if isinstance(value, bytes) else value


async def _has_queue(connection: AbstractConnection, name: str) -> bool:
    # On a channel of its own, since the broker says no by closing it.
    try:
        async with connection.channel(publisher_confirms=False) as channel:
            await channel.declare_queue(name, passive=True)
    except ChannelNotFoundEntity:
        return False
    return True
