"""A handle on one instance."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any, Generic, overload

from typing_extensions import TypeForm, TypeVar

from quiesce.model.codec.codec import codec_for
from quiesce.model.durations import Duration, seconds
from quiesce.model.errors import DatabaseUnavailable, WorkflowFailed
from quiesce.model.failures import Failure
from quiesce.model.names import check_id, check_name, new_id
from quiesce.model.policies import Debounce
from quiesce.model.signal import Signal
from quiesce.model.statuses import TERMINAL, Status
from quiesce.model.views import InstanceInfo, StepInfo
from quiesce.runtime.client import forking
from quiesce.runtime.client.gateway import Gateway, Repair
from quiesce.runtime.client.stream_reader import StreamItem, StreamReader, item_codec
from quiesce.runtime.client.watcher import Watcher
from quiesce.runtime.declaration.definition import Definition
from quiesce.runtime.declaration.workflow import definition_of
from quiesce.runtime.execution.output.variables import decode_variable
from quiesce.storage.instances import repairs
from quiesce.storage.instances.forks import Fork
from quiesce.storage.records import steps
from quiesce.storage.reports import listing
from quiesce.storage.reports.awaited_variables import Awaited
from quiesce.storage.schema.instance import Outcome
from quiesce.storage.transaction.batch import missing_instance
from quiesce.storage.transaction.reader import Reader

T = TypeVar("T")
Result = TypeVar("Result", covariant=True, default=Any)

Connect = Callable[[], Awaitable[Gateway]]
PROGRAM = "program"
"""The name in the audit log of whatever is asked through the Python API."""
_FINAL_READ_TIMEOUT = 2.0
_STEPS_PER_READ = 1_000


class Handle(Generic[Result]):
    """A reference to one instance of a workflow, from `submit` or `handle` of a host or a client.

    Every call raises `InstanceNotFound` if the scope has no instance with this id. Outside a workflow, a call raises
    `DatabaseUnavailable` if the database is away; inside one it waits.

    Attributes:
        id: The instance's id.

    Example:
        handle = await host.submit(fulfil, order)
        await handle.signal("packed", "parcel-7")
        receipt = await handle.result(timeout="1m")
    """

    def __init__(self, connect: Connect, id: str, definition: Definition | None = None) -> None:
        self.id = check_id("the id", id)
        self._connect = connect
        self._definition = definition

    def __repr__(self) -> str:
        return f"<Handle {self.id}>"

    async def result(self, timeout: Duration | None = None) -> Result:
        """Wait for the instance to end, and return its result. On an open connection, it waits through an outage.

        Args:
            timeout: How long to wait, including the time that a client takes to connect. When it is up, one final
                read of up to 2 seconds follows, so even `timeout=0` finds an instance that has ended.

        Returns:
            The workflow's return value. It is rebuilt as its annotated type if the workflow is known here, and is
            plain JSON otherwise.

        Raises:
            WorkflowFailed: The instance ended without a result, as when it is Faulted or Cancelled.
            TimeoutError: The time is up. The instance runs on.
            UsageError: The host or client was stopped during the wait.
        """
        if timeout is None:
            gateway = await self._connect()
            outcome = await gateway.results.wait(gateway.store.key(self.id))
        else:
            gateway, outcome = await self._wait_for_outcome_within(seconds(timeout))
        if outcome.status != Status.FINISHED:
            failure = steps.decode_failure(outcome.error) or Failure(outcome.status, "it has no result")
            raise WorkflowFailed(self.id, Status(outcome.status), failure.type, failure.message)
        definition = self._definition or await self._definition_of(gateway, outcome.workflow)
        codec = codec_for(Any) if definition is None else definition.result_codec
        result: Result = codec.decode(outcome.result or "null", f"the result of {outcome.workflow}")
        return result

    async def _definition_of(self, gateway: Gateway, workflow: str) -> Definition | None:
        """Find the definition of the instance's own version, since another may give a result of another type."""
        latest = gateway.definition(workflow)
        if gateway.catalog is None or latest is None or latest.version == 1:
            return latest
        instance = await self.describe()
        return gateway.catalog.versions.get((workflow, instance.version or 0))

    async def _wait_for_outcome_within(self, timeout: float) -> tuple[Gateway, Outcome]:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                gateway = await self._connect()
                return gateway, await gateway.results.wait(gateway.store.key(self.id))
        # However short the timeout, an instance that has ended is found.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_FINAL_READ_TIMEOUT):
                gateway = await self._connect()
                outcome = await self._read_outcome(gateway)
                if outcome is not None:
                    return gateway, outcome
        raise TimeoutError(f"the instance {self.id!r} did not end within {timeout:g}s")

    async def _read_outcome(self, gateway: Gateway) -> Outcome | None:
        """Return None if the instance has not ended, or the database is away."""
        key = gateway.store.key(self.id)
        try:
            found = await gateway.store.read(listing.outcomes, [key])
        except DatabaseUnavailable:
            return None
        if not found:
            raise missing_instance(key)
        return found[0] if found[0].status in TERMINAL else None

    async def describe(self) -> InstanceInfo:
        """Read the instance as it is stored: its status, input, result, error and what it waits for."""
        store = (await self._connect()).store
        return await store.read(listing.describe, store.key(self.id))

    @overload
    async def get(
        self, variable: str, default: None = None, *, type: TypeForm[T], wait: Duration | None = None
    ) -> T | None: ...
    @overload
    async def get(self, variable: str, default: T, *, type: TypeForm[T], wait: Duration | None = None) -> T: ...
    @overload
    async def get(self, variable: str, default: Any = None, *, wait: Duration | None = None) -> Any: ...
    async def get(self, variable: str, default: Any = None, *, type: Any = None, wait: Duration | None = None) -> Any:
        """Read a variable that the workflow has stored with `ctx.set` or `ctx.checkpoint`.

        Args:
            variable: The variable's name.
            default: What to return if the variable is not set.
            type: The type to rebuild the value as, such as a Pydantic model. Without it, the value is rebuilt as
                the class of `default`, or is plain JSON.
            wait: How long to wait for the variable to be set. The wait also ends when the instance does.

        Raises:
            InvalidValue: The stored value does not fit `type`.
        """

        def read(reader: Reader, key: str) -> str | None:
            listing.require(reader, key)
            return steps.read_variable(reader, key, variable)

        check_name("a variable's name", variable)
        gateway = await self._connect()
        key = gateway.store.key(self.id)
        if wait is not None:
            await self._watch(gateway.variables, Awaited(key, variable), seconds(wait))
        stored = await gateway.store.read(read, key)
        return default if stored is None else decode_variable(variable, stored, default, type)

    async def _watch(self, watcher: Watcher[Any, T], key: object, timeout: float | None) -> T | None:
        """The test kit's handle overrides this, to move its clock."""
        return await watcher.wait(key, timeout)

    @overload
    def stream(self, name: str, after: int = 0, *, type: TypeForm[T]) -> AsyncIterator[StreamItem[T]]: ...
    @overload
    def stream(self, name: str, after: int = 0, type: None = None) -> AsyncIterator[StreamItem[Any]]: ...
    def stream(self, name: str, after: int = 0, type: Any = None) -> AsyncIterator[StreamItem[Any]]:
        """Follow a stream that the workflow writes with `ctx.emit`, until the instance has ended in any status.

        It gives only what is committed, and waits through an outage. When a step runs again, a reader that has passed
        its void items gets a marker, whose `retracts_after` is not None: drop that step's items past that offset.

        Args:
            name: The stream's name. One that nothing has been emitted to is empty.
            after: The offset of the last item that was read earlier. The default starts at the beginning.
            type: The type to rebuild each value as. Without it, values are plain JSON.

        Raises:
            InvalidValue: A value does not fit `type`.
            UsageError: The name or `after` is not valid, or the host or client was stopped during the wait.

        Example:
            async for item in handle.stream("tokens"):
                print(item.value)
        """
        return self._stream_reader(name, after).items(item_codec(type))

    def _stream_reader(self, name: str, after: int) -> StreamReader:
        return StreamReader(self._connect, self.id, name, after)

    async def signal(
        self,
        name: str,
        payload: object = None,
        idempotency_key: str | None = None,
        only_if_waiting: bool = False,
        session: Any = None,
    ) -> None:
        """Send the instance a signal, which is kept until the workflow waits for it. Returns after the commit.

        Args:
            name: The signal's name, as in `ctx.wait(name)`.
            payload: Any value that can be stored as JSON.
            idempotency_key: A repeat with the same key stores no second signal.
            only_if_waiting: Refuse the signal unless the instance is waiting for it.
            session: A SQLAlchemy or SQLModel session, plain or async, or Django's connection, on the same database. The
                signal then commits or rolls back with that session.

        Raises:
            InstanceEnded: The instance has ended.
            NotWaiting: `only_if_waiting` is set, and the instance is not waiting for this signal.
            InvalidValue: The payload cannot be stored as JSON.
            LimitExceeded: The payload is larger than `max_payload`.
            StimulusQueueOverflow: The scope is paused and full, under `overflow_policy="reject"`.
        """
        gateway = await self._connect()
        await gateway.signal(
            self.id, name, payload, idempotency_key=idempotency_key, only_if_waiting=only_if_waiting, session=session
        )

    # fmt: off
    @overload
    async def ask(
        self, signal: str, payload: object = None, timeout: Duration | None = None,
        *, type: TypeForm[T], idempotency_key: str | None = None,
    ) -> T: ...
    @overload
    async def ask(
        self, signal: str, payload: object = None, timeout: Duration | None = None,
        type: Any = None, idempotency_key: str | None = None,
    ) -> Any: ...
    async def ask(
        self, signal: str, payload: object = None, timeout: Duration | None = None,
        type: Any = None, idempotency_key: str | None = None,
    ) -> Any:
        """Send the instance a signal, and return the value that the workflow gives to `ctx.reply`.

        Once the signal is stored, this waits through deploys, crashes and outages.

        Args:
            signal: The signal's name, as in `ctx.wait(name, signal)`.
            payload: Any value that can be stored as JSON.
            timeout: How long to wait after the signal is stored. By default there is no limit.
            type: The type to rebuild the reply as. Without it, the reply is plain JSON.
            idempotency_key: A repeat with the same key stores no second signal, and gives the first one's reply.

        Raises:
            TimeoutError: The time is up. The signal stays, so repeat with the same `idempotency_key` for its reply.
            InstanceEnded: No reply can come: the instance has ended, or took the signal and then restarted.
            InvalidValue: The payload cannot be stored, the workflow has set it aside, or the reply does not fit `type`.
            LimitExceeded: The payload is larger than `max_payload`.
            Conflict: A plain signal has used this `idempotency_key`.
            StimulusQueueOverflow: The scope is paused and full, under `overflow_policy="reject"`.

        Example:
            total = await handle.ask("add", item, timeout="10s", type=int)
        """
        limit = None if timeout is None else seconds(timeout)
        codec = codec_for(Any if type is None else type)
        gateway = await self._connect()
        ask = await gateway.ask(self.id, signal, payload, idempotency_key=idempotency_key)
        reply = await self._watch(gateway.replies, ask, limit)
        if reply is None:
            raise TimeoutError(f"the instance {self.id!r} did not reply to {signal!r} within {limit:g}s")
        return codec.decode(reply, f"the reply to {signal!r}")
    # fmt: on
    async def steps(self) -> list[StepInfo]:
        """Read the records of the instance's steps, waits and other named calls, oldest first, with their results."""
        store = (await self._connect()).store
        found: list[StepInfo] = []
        cursor = None
        while True:
            page = await store.read(listing.steps, store.key(self.id), _STEPS_PER_READ, cursor)
            found += page.items
            cursor = page.next_cursor
            if cursor is None:
                return found

    async def pause(self, children: bool = False) -> InstanceInfo:
        """Hold the instance until it is resumed. It keeps its signals and its delay.

        Args:
            children: Also pause its live descendants that are not detached, at any depth, and those that they are
                just starting. No later stage opens, and a `map` starts no further member.

        Returns:
            The instance after the request was stored. A running one is Executing until its next step boundary.

        Raises:
            InstanceEnded: The instance has ended.
        """
        gateway = await self._connect()
        return await gateway.pause_instance(self.id, repairs.Request(PROGRAM, children=bool(children)))

    async def resume(self) -> InstanceInfo:
        """Release an instance that is Paused, Interrupted or held by code. Any other live one stays as it is.

        It also releases the descendants that `pause(children=True)` holds. Those that were paused on their own stay so.

        Returns:
            The instance after the request was stored.

        Raises:
            InstanceEnded: The instance has ended.
        """
        return await self._repair(repairs.resume, repairs.Request(PROGRAM))

    async def start_now(self) -> InstanceInfo:
        """End the delay or debounce that the instance was submitted with. One that has none left stays as it is.

        Limits and pauses still apply to it, and it ends no `ctx.sleep`.

        Returns:
            The instance after the request was stored.
        """
        return await self._repair(repairs.start_now, repairs.Request(PROGRAM))

    async def cancel(self, force: bool = False) -> InstanceInfo:
        """Cancel the instance and its attached children. An instance that has ended stays as it is.

        Args:
            force: Skip the compensations.

        Returns:
            The instance after the request was stored. It is not yet Cancelled if it must first be replayed to find its
            compensations, even if it turns out to have none.
        """
        return await self._repair(repairs.cancel, repairs.Request(PROGRAM, force=force))

    async def retry(self, from_step: str | None = None) -> InstanceInfo:
        """Run a Faulted or Cancelled instance again. It keeps its successful steps, and runs the failed one afresh.

        Args:
            from_step: Also forget the step with this name, and those after it.

        Returns:
            The instance after the request was stored.

        Raises:
            Conflict: The instance is in another status, it was compensated and `from_step` is not given, or another
                instance with its key is unfinished.
            NotFound: It has no step named `from_step`.
        """
        return await self._repair(repairs.retry, repairs.Request(PROGRAM, from_step=from_step))

    async def fork(
        self, from_step: str, id: str | None = None, input: object = ..., version: int | None = None
    ) -> "Handle[Result]":
        """Start a new instance with copies of this one's records before a step. This one stays as it is, in any status.

        The fork replays the copies, and runs `from_step` and the rest afresh, under idempotency keys of its own. It
        has copies of the labels, of the variables as they are now, and of earlier children's results. It has no key,
        parent or signals, and it never runs the compensations of the copied steps.

        Args:
            from_step: The name of the first recorded call that is not copied. `steps` lists them.
            id: The fork's id. By default a new one is made. Repeating the call with the same id gives the same fork.
            input: Another input. The default is this instance's.
            version: Another version of the workflow. The default is this instance's.

        Returns:
            A handle on the fork.

        Raises:
            NotFound: The instance has no record named `from_step`, or the workflow's nodes lack this `version`.
            Conflict: A step before `from_step` has been undone by a compensation, or another instance has the `id`.
            InvalidValue: The input does not fit its type, or cannot be stored.
            StimulusQueueOverflow: The scope is paused and full, under `overflow_policy="reject"`.

        Example:
            second = await handle.fork("summarise", input={"model": "large"})
        """
        request = Fork(new_id() if id is None else id, from_step, PROGRAM, version=version)
        await forking.fork(await self._connect(), self.id, request, input, self._definition)
        is_same_version = self._definition is not None and version in (None, self._definition.version)
        return Handle(self._connect, request.id, self._definition if is_same_version else None)

    async def delete(self) -> None:
        """Delete an ended instance and its ended descendants, with all that is stored for them. This cannot be undone.

        A child that has not ended stays, with all below it. The audit log keeps the ids.

        Raises:
            Conflict: The instance has not ended, or its parent has not finished and may still need its outcome.
        """
        gateway = await self._connect()
        await gateway.delete(self.id, repairs.Request(PROGRAM))

    async def _repair(self, repair: Repair, request: repairs.Request) -> InstanceInfo:
        gateway = await self._connect()
        return await gateway.repair(repair, self.id, request)


async def submit(
    connect: Connect,
    workflow: object,
    input: object,
    *,
    id: str | None,
    delay: Duration | None = None,
    priority: int = 0,
    source: str | None = None,
    session: Any = None,
    labels: Mapping[str, str] | None = None,
    key: str | None = None,
    signal: Signal | None = None,
    debounce: Debounce | None = None,
) -> Handle[Any]:
    """Store an instance of `workflow`, which is a workflow or the name of one, and return its handle."""
    gateway = await connect()
    target = workflow if isinstance(workflow, str) else definition_of(workflow)
    given = gateway.encode_input(target, input)
    submission = gateway.prepare(
        target,
        given,
        id=id,
        delay=delay,
        priority=priority,
        source=source,
        labels=labels,
        key=key,
        signal=signal,
        debounce=debounce,
    )
    stored = await gateway.submit(submission, session)
    return Handle(connect, stored.id, None if isinstance(target, str) else target)
