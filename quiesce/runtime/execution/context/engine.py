"""Does the work of the `ctx` calls in one cycle, once `Context` has checked their arguments."""

import functools
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NoReturn, TypeVar

from quiesce.model.action import Action
from quiesce.model.codec import annotations
from quiesce.model.codec.codec import Codec, codec_for
from quiesce.model.codec.stream_items import encode_item
from quiesce.model.durations import Duration
from quiesce.model.errors import InvalidValue, UsageError
from quiesce.model.names import check_name
from quiesce.model.schedules import Firing
from quiesce.model.signal import Signal, Timeout
from quiesce.model.statuses import Kind
from quiesce.model.views import FiringInfo
from quiesce.runtime.declaration.workflow import Call
from quiesce.runtime.execution.actions import action_of
from quiesce.runtime.execution.attempt import Attempt, Step, current_attempt
from quiesce.runtime.execution.branches import CycleEnded
from quiesce.runtime.execution.context import children, compensation, replies, waits
from quiesce.runtime.execution.context.calls import Calls, Replay
from quiesce.runtime.execution.context.child_types import Child, Stage, StageReport
from quiesce.runtime.execution.context.pending import Pending
from quiesce.runtime.execution.cycle import Cycle
from quiesce.runtime.execution.journal import Journal
from quiesce.runtime.execution.output.variables import decode_variable
from quiesce.runtime.execution.steps import emitting, performing
from quiesce.runtime.execution.steps.invocation import not_plain_error
from quiesce.storage.instances import lifecycle
from quiesce.storage.instances.cycles import Restart
from quiesce.storage.records import steps as stored_steps

T = TypeVar("T")


class Engine:
    def __init__(self, cycle: Cycle, replay: Replay | None) -> None:
        self.cycle = cycle
        self.calls = Calls(cycle, replay)

    def running_attempt(self) -> Attempt | None:
        return emitting.running_attempt(self.cycle)

    def action(self) -> Action:
        return action_of(self.cycle)

    def firing(self) -> Firing | None:
        stored = self.cycle.instance.firing
        return None if stored is None else Firing(**dict(FiringInfo.model_validate_json(stored)))

    def step(self, step: Step) -> Pending[Any]:
        return self.calls.named(step.name, step.kind, functools.partial(performing.perform, self.cycle, step))

    def transaction(self, step: Step) -> Pending[Any]:
        if annotations.runs_on_loop(step.function):
            raise not_plain_error(step)
        return self.step(step)

    def compensate(self, step: Step) -> Pending[None]:
        return self.calls.named(step.name, step.kind, functools.partial(compensation.arm, self.cycle, step))

    def sleep(self, name: str, duration: Duration | datetime) -> Pending[None]:
        return self.calls.named(name, Kind.SLEEP, functools.partial(waits.sleep, self.cycle, name, duration))

    def wait(self, name: str, signal: str | None, timeout: Timeout, codec: Codec | None) -> Pending[Any]:
        perform = functools.partial(waits.wait_for_payload, self.cycle, name, signal, timeout, codec)
        return self.calls.named(name, Kind.WAIT, perform, signals=[name if signal is None else signal])

    def wait_any(self, name: str, names: Sequence[str], timeout: Timeout) -> Pending[Signal]:
        perform = functools.partial(waits.wait, self.cycle, name, names, timeout)
        return self.calls.named(name, Kind.WAIT, perform, signals=names)

    def reply(self, wait_name: str, value: object) -> Pending[None]:
        return self.calls.unnamed("reply", functools.partial(replies.reply, self.cycle, wait_name, value))

    def run_one(self, name: str, call: Call[Any], return_exceptions: bool) -> Pending[Any]:
        perform = functools.partial(children.run_one, self.cycle, name, call, return_exceptions)
        return self.calls.named(name, Kind.CHILDREN, perform)

    def run_all(
        self, name: str, calls: Sequence[Call[Any]], limit: int | None, return_exceptions: bool
    ) -> Pending[list[Any]]:
        perform = functools.partial(children.run_all, self.cycle, name, calls, limit, return_exceptions)
        return self.calls.named(name, Kind.CHILDREN, perform)

    def race(self, name: str, calls: Sequence[Call[Any]]) -> Pending[tuple[int, Any]]:
        return self.calls.named(name, Kind.CHILDREN, functools.partial(children.race, self.cycle, name, calls))

    def spawn(self, name: str, call: Call[T], detached: bool) -> Pending[Child[T]]:
        return self.calls.named(name, Kind.SPAWN, functools.partial(children.spawn, self.cycle, name, call, detached))

    def join(self, name: str, child: Child[Any], return_exceptions: bool) -> Pending[Any]:
        perform = functools.partial(children.join, self.cycle, name, child, return_exceptions)
        return self.calls.named(name, Kind.JOIN, perform)

    def run_stages(self, name: str, stages: Sequence[Stage]) -> Pending[StageReport]:
        return self.calls.named(name, Kind.CHILDREN, functools.partial(children.run_stages, self.cycle, name, stages))

    def get(self, name: str, default: Any, type: Any) -> Pending[Any]:
        async def run() -> Any:
            variables = self.cycle.variables
            stored = await variables.get(check_name("a variable's name", name))
            if current_attempt.get() is None:
                variables.note_read_by_body(name)
            if stored is None:
                return default
            try:
                return decode_variable(name, stored, default, type)
            except InvalidValue as error:
                if variables.is_inherited(name, stored):
                    error._inherited_variable = name
                raise

        return self.calls.unnamed(name, run, has_effect=False)

    def set(self, name: str, value: object) -> Pending[None]:
        async def run() -> None:
            stored = self._encode_variable(name, value)
            if self.cycle.is_replaying_body():
                self.cycle.variables.remember({name: stored})
                return
            self.cycle.variables.put(name, stored)
            with self.cycle.variables.taken() as pending:
                written = self.cycle.queue(stored_steps.save_variables, pending)
            await self.cycle.committed(written)

        return self.calls.unnamed(name, run)

    def checkpoint(self, name: str, value: object) -> None:
        stored = self._encode_variable(name, value)
        attempt = current_attempt.get()
        cycle = self.cycle
        with cycle.variables.lock:
            if attempt is not None and attempt.transaction is not None:
                attempt.transaction.variables[name] = stored
                attempt.transaction.kept.update(emitting.kept_by_checkpoint(cycle))
            elif cycle.is_replaying_body():
                cycle.variables.remember({name: stored})
            elif cycle.accepts_checkpoints():
                cycle.variables.checkpoint(name, stored, emitting.kept_by_checkpoint(cycle))

    def emit(self, stream: str, value: object) -> None:
        emitting.emit(self.cycle, stream, encode_item(stream, value, self.cycle.services.settings.max_payload))

    def progress(self, done: float, total: float | None) -> None:
        if self.cycle.accepts_checkpoints() and not self.cycle.is_replaying_body():
            self.cycle.variables.progress(self._encode_variable("progress", {"done": done, "total": total}))

    def _encode_variable(self, name: str, value: object) -> str:
        what = f"the variable {check_name('the name of a variable', name)!r}"
        self.cycle.services.store.charset.check("the name of a variable", name)
        return codec_for(Any).encode(value, what, self.cycle.services.settings.max_payload, infer=True)

    def restart(self, input: object, *, is_given: bool) -> Pending[NoReturn]:
        async def run() -> NoReturn:
            cycle, definition = self.cycle, self.cycle.definition
            limit = cycle.services.settings.max_payload
            self.calls.refuse_inside_step("ctx.restart")
            if cycle.is_compensating:
                await cycle.stop_here()
            if not is_given:
                cycle.end_with(Restart(cycle.input))
            else:
                cycle.end_with(Restart(definition.normalise(definition.encode_input(input, limit), limit)))
            raise CycleEnded

        return self.calls.unnamed("restart", run)

    def reset(self) -> Pending[None]:
        async def run() -> None:
            cycle = self.cycle
            self.calls.refuse_inside_step("ctx.reset")
            if not lifecycle.is_permanent(cycle.instance):
                raise UsageError('ctx.reset is for a schedule with delivery="permanent"; elsewhere use ctx.restart')
            if cycle.is_replaying_body():
                return
            epoch = await cycle.write(lifecycle.reset, cycle.journal.is_unused)
            if epoch != cycle.instance.epoch:
                cycle.instance.epoch = epoch
                cycle.journal = Journal({})

        return self.calls.unnamed("reset", run)
