"""The program of a worker process: it runs the steps that its node sends, one at a time."""

import contextlib
import contextvars
import inspect
import io
import logging
import os
import pickle
import socket
import sys
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from quiesce.model.codec import annotations
from quiesce.model.codec.codec import codec_for
from quiesce.model.errors import UsageError
from quiesce.model.failures import Failure, message_of
from quiesce.model.process import forks
from quiesce.model.statuses import Kind
from quiesce.runtime.declaration.definition import ONCE
from quiesce.runtime.execution.attempt import Step
from quiesce.runtime.execution.containment import exit_if_forked
from quiesce.runtime.execution.hooks import Hook, HookStack
from quiesce.runtime.execution.processes import carried, django_orm, pickling
from quiesce.runtime.execution.processes.channel import Channel, Message
from quiesce.runtime.execution.processes.emitter import WorkerEmitter
from quiesce.runtime.execution.processes.errors import PackedError
from quiesce.runtime.execution.processes.logs import Forwarder
from quiesce.runtime.execution.processes.setup import Setup
from quiesce.runtime.execution.steps import generators


@dataclass(frozen=True)
class Request:
    """The body of a `LOAD` message."""

    step_name: str
    max_payload: int
    script: pickling.Script
    call: bytes
    """The pickled function and its arguments."""
    result_type: bytes | None
    """Pickled, or None if it is the function's own annotation."""
    carried_values: Sequence[carried.CarriedValue]
    django: django_orm.Project | None


class _Worker:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._setup: Setup | None = None
        self._loaded: tuple[Step, int] | None = None
        """The step that `RUN` will run, and the limit of its result."""
        self._context = contextvars.Context()
        """That step's context variables."""
        self._hooks: list[Hook] = []

    def serve(self) -> NoReturn:
        while True:
            kind, body = self._channel.receive()
            if kind is Message.SETUP:
                setup = pickle.loads(body)
                setup.apply(self._setup)
                self._setup = setup
            elif kind is Message.LOAD:
                self._answer(Message.LOADED, self._load, body)
            else:
                self._answer(Message.RESULT, self._context.run, self._run)

    def _answer(self, kind: Message, work: Callable[..., bytes], *args: Any) -> None:
        try:
            with exit_if_forked():
                body = work(*args)
        except BaseException as error:
            kind, body = Message.ERROR, pickle.dumps(PackedError.of(error))
        if kind is not Message.LOADED and WorkerEmitter.current is not None:
            WorkerEmitter.current.close()
        # An idle worker is killed, and so never flushes at its exit.
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        self._channel.send(kind, body)

    def _load(self, body: bytearray) -> bytes:
        request: Request = pickle.loads(body)
        WorkerEmitter.current = WorkerEmitter(self._channel, request.max_payload)
        self._hooks = [] if request.django is None else [request.django.around_step]
        try:
            if request.django is not None:
                with pickling.importing():
                    request.django.set_up()
            function, args = pickling.loads_in_worker(request.call, request.script)
            if request.result_type is None:
                declared = annotations.result_type(function)
            else:
                declared = pickling.loads_in_worker(request.result_type, request.script)
            self._context = carried.unpack(request.carried_values)
        except (Exception, SystemExit) as error:
            raise _cannot_load(request.step_name, error) from error
        codec = codec_for(annotations.storable(declared))
        step = Step(request.step_name, Kind.STEP, function, args, codec, ONCE, result_type=declared)
        self._loaded = step, request.max_payload
        return b""

    def _run(self) -> bytes:
        # A forked child must not exit the hooks, which would close the connections that it shares with the worker.
        with HookStack(self._hooks), exit_if_forked():
            return self._call()

    def _call(self) -> bytes:
        """Call the function, and encode its result here, so that the node never holds one that is too large."""
        assert self._loaded is not None
        step, limit = self._loaded
        self._loaded = None
        value = step.function(*step.args)
        if generators.needs_event_loop(step, value):
            if inspect.iscoroutine(value):
                value.close()
            raise UsageError(
                f"the function of step {step.name!r} returned something to await, but a worker process has no event "
                "loop; call `asyncio.run` inside the function, or drop process=True"
            )
        value = generators.exhaust(step, value, limit)
        if isinstance(value, generators.Encoded):
            return value.text.encode()
        assert step.codec is not None
        text, _ = step.codec.round_trip(value, step.result_label, limit)
        return text.encode()


def _cannot_load(step_name: str, error: BaseException) -> UsageError:
    problem = f"a worker process cannot import the function, the arguments or the type of step {step_name!r}"
    if isinstance(error, UsageError):
        return UsageError(f"{problem}: {message_of(error)}")
    return UsageError(
        f"{problem} ({Failure.of(error)}); define each at the top level of a module that can be imported by its name"
    )


def main(descriptor: int) -> NoReturn:
    """Serve the node at the other end of the socket `descriptor`, until that is closed."""
    try:
        end = socket.socket(fileno=descriptor)
        end.set_inheritable(False)
        forks.withhold(end)
        channel = Channel(end)
        logging.root.addHandler(Forwarder(channel))
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(line_buffering=True)  # So that a kill loses no line that was printed.
        _Worker(channel).serve()
    except ConnectionError:
        pass  # The node has gone.
    except BaseException:
        traceback.print_exc()
    finally:
        # An orderly exit would wait for any thread that a step has started.
        os._exit(1)
