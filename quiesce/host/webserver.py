"""uvicorn, changed to leave signals to its caller, to stop promptly, and to bound a request's head."""

import asyncio
import contextlib
import socket
from collections.abc import Iterator

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from quiesce.model.errors import LimitExceeded
from quiesce.model.threads import Alarm
from quiesce.web.problems import problem

MAX_HEAD = 128 * 1_024
_CONNECTION_GRACE = 0.4
_ABORTING_TIME = 0.08


class _Protocol(HttpToolsProtocol):
    """httptools keeps a URL or a header of any length in memory, before the app could refuse it."""

    _room = MAX_HEAD
    """How many more bytes may arrive before the parser has something for the app."""

    def data_received(self, data: bytes) -> None:
        while data and not self.transport.is_closing():
            part, data = data[: self._room], data[self._room :]
            self._room -= len(part)
            super().data_received(part)
            if not self._room and not self.transport.is_closing():
                self._refuse()

    def on_headers_complete(self) -> None:
        self._room = MAX_HEAD
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._room = MAX_HEAD
        super().on_body(body)

    def _refuse(self) -> None:
        detail = f"the URL and headers are larger than the limit of {MAX_HEAD:,} bytes"
        answer = problem(431, LimitExceeded.code, detail, {"connection": "close"})
        headers = [b"%s: %s\r\n" % header for header in answer.raw_headers]
        self.transport.write(b"".join([STATUS_LINE[answer.status_code], *headers, b"\r\n", answer.body]))
        self.transport.close()


def configure(app: ASGIApp) -> uvicorn.Config:
    # The number of workers is given, or uvicorn would read it from the environment.
    config = uvicorn.Config(
        app, http=_Protocol, ws="none", lifespan="off", log_config=None, access_log=False, workers=1
    )
    config.load()
    return config


class WebServer(uvicorn.Server):
    """Made on the event loop that it will serve on."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self._alarm = Alarm()

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn would close the port at the signal, and it has to stay open through the drain."""
        yield

    async def main_loop(self) -> None:
        """uvicorn's own wakes ten times a second to look at a flag."""
        while not await self.on_tick(0):
            await self._alarm.wait(1)

    def retire_connections(self) -> None:
        """From any thread. A client that kept its connection would find it closed under a later request."""
        self.config.encoded_headers = [*self.config.encoded_headers, (b"connection", b"close")]
        self.server_state.default_headers = [*self.server_state.default_headers, (b"connection", b"close")]

    def stop(self) -> None:
        """From any thread."""
        self.should_exit = True
        self._alarm.ring()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """uvicorn's own would cancel the requests of clients that stall, and log a traceback for each."""
        closing = asyncio.create_task(super().shutdown(sockets))
        await asyncio.wait([closing], timeout=_CONNECTION_GRACE)
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        closing.cancel()
        if self.server_state.tasks:
            await asyncio.wait(self.server_state.tasks, timeout=_ABORTING_TIME)
