"""What a step with `process=True` is given for `ctx.emit`: in a worker, it sends each item to the node."""

import os
import threading
from collections.abc import Callable
from typing import Any, ClassVar

from quiesce.model.codec.stream_items import encode_item
from quiesce.model.errors import UsageError
from quiesce.runtime.execution.processes.channel import Channel, Message


class PicklableEmit:
    """Takes the place of `ctx.emit` among a step's arguments. The test kit's fakes call it in the node."""

    def __init__(self, emit: Callable[[str, object], None]) -> None:
        self._emit = emit

    def __call__(self, stream: str, value: object) -> None:
        self._emit(stream, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return _current_emitter, ()


class WorkerEmitter:
    """Serves one attempt, so that a thread that the attempt leaves behind cannot emit into a later step."""

    current: ClassVar["WorkerEmitter | None"] = None

    def __init__(self, channel: Channel, max_payload: int) -> None:
        self._channel = channel
        self._max_payload = max_payload
        self._pid = os.getpid()
        self._lock = threading.Lock()
        self._is_closed = False

    def __call__(self, stream: str, value: object) -> None:
        line = encode_item(stream, value, self._max_payload)
        if os.getpid() != self._pid:
            raise UsageError("ctx.emit is called in a fork of the worker process; return the items to the worker")
        with self._lock:
            if self._is_closed:
                raise UsageError("ctx.emit is called after its attempt has ended; have a step wait for its threads")
            self._channel.send(Message.ITEM, f"{stream}\n{line}".encode())

    def close(self) -> None:
        with self._lock:
            self._is_closed = True


def _current_emitter() -> WorkerEmitter | None:
    return WorkerEmitter.current


def read_item(message: bytearray) -> tuple[str, str]:
    """In the node: the stream's name, which has no line break, and the item's JSON."""
    stream, _, line = message.decode().partition("\n")
    return stream, line
