import subprocess
import sys

import pytest

from quiesce import Context, StartupError, UsageError, workflow
from quiesce.ingress.brokers.nats import NatsSource
from quiesce.ingress.brokers.rabbitmq import RabbitMqSource

NATS, AMQP = "nats://me:hunter2@127.0.0.1:4222", "amqp://me:hunter2@127.0.0.1"


@workflow
async def order(ctx: Context, input) -> None: ...


async def undecorated(ctx, input): ...


@pytest.mark.parametrize(
    ("declare", "cause"),
    [
        (lambda: NatsSource(AMQP, "orders", order), "must look like nats://"),
        (lambda: NatsSource(None, "orders", order), "must look like nats://"),
        (lambda: RabbitMqSource("amqp://me:12/hunter2@127.0.0.1", "orders", order), "percent-encoded"),
        (lambda: RabbitMqSource("amqp://me:hunter2", "orders", order), "must look like amqp://"),
        (lambda: NatsSource(NATS, "orders new", order), "subject="),
        (lambda: NatsSource(NATS, "orders", order, durable="a.b"), "durable="),
        (lambda: NatsSource(NATS, "orders.>", order, dead_letter="orders.dead"), "would loop"),
        (lambda: RabbitMqSource(AMQP, "orders", order, dead_letter="orders"), "would loop"),
        (lambda: RabbitMqSource(AMQP, "", order), "queue"),
        (lambda: RabbitMqSource(AMQP, "orders", order, prefetch=0), "prefetch"),
        (lambda: RabbitMqSource(AMQP, "orders", lambda message: None), "async def"),
        (lambda: RabbitMqSource(AMQP, "orders", undecorated), "@workflow"),
    ],
)
def test_an_impossible_source_is_refused_when_declared(declare, cause):
    with pytest.raises(UsageError, match=cause) as refusal:
        declare()
    assert "hunter2" not in str(refusal.value)


def test_a_source_shows_its_address_and_not_its_password():
    assert repr(NatsSource(NATS, "orders.*", order)) == "<NatsSource 'nats.orders.*' on NATS at 127.0.0.1:4222>"


def test_a_missing_extra_is_named_with_its_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "nats", None)
    monkeypatch.setitem(sys.modules, "aio_pika", None)
    with pytest.raises(StartupError, match=r"pip install 'quiesce\[nats\]'"):
        NatsSource(NATS, "orders", order)
    with pytest.raises(StartupError, match=r"pip install 'quiesce\[rabbitmq\]'"):
        RabbitMqSource(AMQP, "orders", order)


def test_importing_quiesce_and_its_commands_loads_no_broker_client_and_no_rich():
    code = (
        "import sys, quiesce.cli.serve; quiesce.Host; print(sorted({'nats', 'aio_pika', 'rich'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
