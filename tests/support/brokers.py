"""Real NATS and RabbitMQ servers on loopback, and one way for tests to use a queue on either."""

import asyncio
import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import uuid
from pathlib import Path

import aio_pika
import nats

from quiesce.ingress.brokers.nats import NatsSource
from quiesce.ingress.brokers.rabbitmq import RabbitMqSource
from tests.support.ports import unused_port
from tests.support.waiting import PATIENCE, until

PASSWORD = "s3cret-of-the-tests"
_SEARCH_PATH = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin"])


class _Server:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.port = unused_port()
        self.process = None
        self.url = f"{self.scheme}://tester:{PASSWORD}@127.0.0.1:{self.port}"

    def _spawn(self, command, environment=None):
        with (self.folder / "server.log").open("a") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            return subprocess.Popen(command, cwd=self.folder, env=environment, process_group=0, **streams)

    def _is_listening(self):
        assert self.process.poll() is None, (self.folder / "server.log").read_text()[-3000:]
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 1):
            return True
        return False

    def start(self):
        if self.process is None:
            self.process = self._launch()
            until(self._is_listening, "the broker to listen", patience=4 * PATIENCE)

    def stop(self):
        self.process.terminate()
        self.process.wait(2 * PATIENCE)
        self.process = None

    def close(self):
        if self.process is not None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


class NatsServer(_Server):
    scheme = "nats"
    program = shutil.which("nats-server", path=_SEARCH_PATH)
    advice = "NATS is not installed: `apt-get install nats-server` or `brew install nats-server`"

    def __init__(self, folder, accounts=None, **settings):
        """`accounts` gives the JetStream limits of further users, each in an account of its own."""
        super().__init__(folder)
        self._accounts, self._settings = accounts or {}, settings

    def _launch(self):
        accounts = {
            user: {"users": [{"user": user, "password": PASSWORD}], "jetstream": limits}
            for user, limits in ({"tester": "enabled"} | self._accounts).items()
        }
        (self.folder / "nats.conf").write_text(json.dumps({"accounts": accounts} | self._settings, indent=1))
        flags = ["-js", "-sd", self.folder, "-a", "127.0.0.1", "-p", str(self.port)]
        return self._spawn([self.program, *flags, "-c", "nats.conf"])

    def queue(self, user="tester"):
        return NatsQueue(self.url.replace("tester", user))


def _newest_rabbitmq():
    """The major version and the command of the newest RabbitMQ that is installed."""
    # Debian's command on the path is a wrapper that switches to the system's user and folders.
    folders = ["/usr/lib/rabbitmq/bin", *_SEARCH_PATH.split(os.pathsep)]
    found = []
    for program in filter(None, (shutil.which("rabbitmq-server", path=folder) for folder in folders)):
        plugins = Path(program).resolve().parents[1].glob("plugins/rabbit_common-*")
        found.append((max((int(re.search(r"-(\d+)", it.name)[1]) for it in plugins), default=0), program))
    return max(found, key=lambda it: it[0], default=(0, None))


class RabbitMqServer(_Server):
    scheme = "amqp"
    version, program = _newest_rabbitmq()
    advice = (
        "RabbitMQ 4 is not installed: `brew install rabbitmq`, "
        "or `micromamba create -p DIR -c conda-forge rabbitmq-server` and add DIR/bin to PATH"
    )

    def __init__(self, folder):
        super().__init__(folder)
        settings = [f"listeners.tcp.1 = 127.0.0.1:{self.port}", "default_user = tester", f"default_pass = {PASSWORD}"]
        (self.folder / "rabbitmq.conf").write_text("\n".join([*settings, ""]))
        (self.folder / "plugins").write_text("[].\n")
        (self.folder / "env.conf").touch()
        epmd_port = str(unused_port())
        self._environment = os.environ | {
            "HOME": str(folder),
            # conda-forge's RabbitMQ needs the Erlang beside it.
            "PATH": os.pathsep.join([os.path.dirname(self.program), _SEARCH_PATH]),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": epmd_port,
            "RABBITMQ_NODENAME": "quiesce@localhost",
            "RABBITMQ_DIST_PORT": str(unused_port()),
            "RABBITMQ_CONF_ENV_FILE": f"{folder}/env.conf",
            "RABBITMQ_CONFIG_FILE": f"{folder}/rabbitmq.conf",
            "RABBITMQ_ENABLED_PLUGINS_FILE": f"{folder}/plugins",
            "RABBITMQ_MNESIA_BASE": f"{folder}/data",
            "RABBITMQ_LOG_BASE": f"{folder}/log",
            # For every Erlang node that the start makes: loopback only, and no spinning on a shared machine.
            "ERL_FLAGS": "-kernel inet_dist_use_interface {127,0,0,1} +S 1 +sbwt none +sbwtdcpu none +sbwtdio none",
        }
        # Started here so that it has a known pid. Erlang would start one as a daemon, which outlives the tests.
        self._epmd = self._spawn(["epmd", "-address", "127.0.0.1", "-port", epmd_port], self._environment)

    def _launch(self):
        return self._spawn([self.program], self._environment)

    def queue(self):
        return RabbitMqQueue(self.url)

    async def control(self, *arguments):
        """Run `rabbitmqctl`, and return what it prints."""
        # Not conda-forge's wrapper, which may take another cookie.
        command = [Path(self.program).resolve().with_name("rabbitmqctl"), "--quiet", *arguments]
        options = {"env": self._environment, "capture_output": True, "text": True, "timeout": PATIENCE}
        done = await asyncio.to_thread(subprocess.run, command, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    @contextlib.asynccontextmanager
    async def memory_alarm(self):
        await self.control("set_vm_memory_high_watermark", "0")
        try:
            yield
        finally:
            await self.control("set_vm_memory_high_watermark", "0.6")

    def close(self):
        super().close()
        self._epmd.kill()
        self._epmd.wait()


def source_for(url, queue, to, **options):
    if url.startswith("nats"):
        return NatsSource(url, queue, to, **{"name": "inbox", "durable": queue} | options)
    return RabbitMqSource(url, queue, to, **{"name": "inbox"} | options)


class _Queue:
    def __init__(self, url):
        self.url = url
        self.name = f"q{uuid.uuid4().hex[:12]}"

    def source(self, to, **options):
        return source_for(self.url, self.name, to, **options)

    async def publish(self, id, value, **extras):
        await self._publish(id, value if isinstance(value, bytes) else json.dumps(value).encode(), **extras)

    async def publish_numbers(self, numbers):
        for start in range(0, len(numbers), 200):
            await asyncio.gather(*(self.publish(f"m{n}", n) for n in numbers[start : start + 200]))


class NatsQueue(_Queue):
    async def connect(self):
        self.client = await nats.connect(self.url, allow_reconnect=False, connect_timeout=PATIENCE)
        self.jetstream = self.client.jetstream(timeout=PATIENCE)

    async def declare(self, **config):
        await self.jetstream.add_stream(**{"name": self.name, "subjects": [self.name]} | config)

    async def delete(self):
        await self.jetstream.delete_stream(self.name)

    async def _publish(self, id, body, headers=None):
        await self.jetstream.publish(self.name, body, headers=(headers or {}) | ({"Nats-Msg-Id": id} if id else {}))

    async def backlog(self):
        """How many messages the broker would still deliver."""
        info = await self.jetstream.consumer_info(self.name, self.name)
        return info.num_pending + info.num_ack_pending

    async def dead_letters(self):
        """Each as its body, its reason and its headers."""
        try:
            state = (await self.jetstream.stream_info("QUIESCE_DEAD")).state
        except nats.js.errors.NotFoundError:
            return []
        stored = [await self.jetstream.get_msg("QUIESCE_DEAD", n + 1) for n in range(state.last_seq)]
        own = [(it.data or b"", it.headers or {}) for it in stored if it.subject == f"quiesce.dead.{self.name}"]
        return [(body, headers.get("Quiesce-Reason"), headers) for body, headers in own]

    async def close(self):
        await self.client.close()


class RabbitMqQueue(_Queue):
    def __init__(self, url):
        super().__init__(url)
        self._dead = []

    async def connect(self):
        self.client = await aio_pika.connect(self.url)
        self.channel = await self.client.channel()
        self._wire = await self.channel.get_underlay_channel()

    async def declare(self, suffix="", **arguments):
        """Declare the queue, or with a suffix another. `queue_type="quorum"` stands for x-queue-type, and so on."""
        arguments = {f"x-{name}".replace("_", "-"): value for name, value in arguments.items()}
        return await self.channel.declare_queue(self.name + suffix, durable=True, arguments=arguments)

    async def delete(self):
        await self.channel.queue_delete(self.name)

    async def _publish(self, id, body, exchange="", routing_key=None, **properties):
        properties = aio_pika.Message(body, delivery_mode=2, **properties).properties
        # The client gives a message without an id a random one, unless the empty id claims to be true.
        properties.message_id = id or type("NoId", (str,), {"__bool__": lambda _: True})()
        await self._wire.basic_publish(
            body, exchange=exchange, routing_key=routing_key or self.name, properties=properties
        )

    async def backlog(self, suffix=""):
        """How many messages the broker would still deliver. It counts those of a consumer only once that has left."""
        return (await self._wire.queue_declare(self.name + suffix, passive=True)).message_count

    async def dead_letters(self):
        """Each as its body, its reason and its headers."""
        with contextlib.suppress(aio_pika.exceptions.ChannelNotFoundEntity):
            async with self.client.channel() as channel:
                queue = await channel.get_queue(f"{self.name}.dead")
                # A get from a quorum queue that is still being declared makes the broker close the connection.
                if not queue.declaration_result.message_count:
                    return self._dead
                while message := await queue.get(no_ack=True, fail=False, timeout=PATIENCE):
                    self._dead.append((message.body, message.headers["quiesce-reason"], message.headers))
        return self._dead

    async def close(self):
        await self.client.close()
