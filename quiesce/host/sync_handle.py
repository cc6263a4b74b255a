"""SyncHandle: the calls of Handle, for plain code."""

from collections.abc import Iterator
from typing import Any, Generic, overload

from typing_extensions import TypeForm, TypeVar

from quiesce.host.bridge import Bridge, for_bridge
from quiesce.model.durations import Duration
from quiesce.model.views import InstanceInfo, StepInfo
from quiesce.runtime.client.handle import Handle
from quiesce.runtime.client.stream_reader import StreamItem, item_codec

T = TypeVar("T")
Result = TypeVar("Result", covariant=True, default=Any)


class SyncHandle(Generic[Result]):
    """A reference to one instance of a workflow, from a `SyncClient`. It is `Handle` with calls that block.

    Every call raises `InstanceNotFound` if the scope has no instance with this id, and `DatabaseUnavailable` if the
    database is away.

    Attributes:
        id: The instance's id.
    """

    def __init__(self, handle: Handle[Result], bridge: Bridge) -> None:
        self.id = handle.id
        self._handle = handle
        self._bridge = bridge
        self._run = bridge.run

    def __repr__(self) -> str:
        return f"<SyncHandle {self.id}>"

    def result(self, timeout: Duration | None = None) -> Result:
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
            UsageError: The client was closed during the wait.
        """
        return self._run(self._handle.result(timeout))

    def describe(self) -> InstanceInfo:
        """Read the instance as it is stored: its status, input, result, error and what it waits for."""
        return self._run(self._handle.describe())

    @overload
    def get(
        self, variable: str, default: None = None, *, type: TypeForm[T], wait: Duration | None = None
    ) -> T | None: ...
    @overload
    def get(self, variable: str, default: T, *, type: TypeForm[T], wait: Duration | None = None) -> T: ...
    @overload
    def get(self, variable: str, default: Any = None, *, wait: Duration | None = None) -> Any: ...
    def get(self, variable: str, default: Any = None, *, type: Any = None, wait: Duration | None = None) -> Any:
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
        return self._run(self._handle.get(variable, default, type=type, wait=wait))

    @overload
    def stream(self, name: str, after: int = 0, *, type: TypeForm[T]) -> Iterator[StreamItem[T]]: ...
    @overload
    def stream(self, name: str, after: int = 0, type: None = None) -> Iterator[StreamItem[Any]]: ...
    def stream(self, name: str, after: int = 0, type: Any = None) -> Iterator[StreamItem[Any]]:
        """Follow a stream that the workflow writes with `ctx.emit`, until the instance has ended in any status.

        It gives only what is committed, and waits through an outage. When a step runs again, a reader that has passed
        its void items gets a marker, whose `retracts_after` is not None: drop that step's items past that offset.

        Args:
            name: The stream's name. One that nothing has been emitted to is empty.
            after: The offset of the last item that was read earlier. The default starts at the beginning.
            type: The type to rebuild each value as. Without it, values are plain JSON.

        Raises:
            InvalidValue: A value does not fit `type`.
            UsageError: The name or `after` is not valid, or the client was closed during the wait.

        Example:
            for item in handle.stream("tokens"):
                print(item.value)
        """
        reader, codec = self._handle._stream_reader(name, after), item_codec(type)

        def items() -> Iterator[StreamItem[Any]]:
            while reader.ended_as is None:
                for entry in self._run(reader.read()):
                    yield reader.decode(entry, codec)

        return items()

    def signal(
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
            session: A plain SQLAlchemy or SQLModel session, or Django's connection, on the same database. The signal
                then commits or rolls back with its transaction.

        Raises:
            InstanceEnded: The instance has ended.
            NotWaiting: `only_if_waiting` is set, and the instance is not waiting for this signal.
            InvalidValue: The payload cannot be stored as JSON.
            LimitExceeded: The payload is larger than `max_payload`.
            StimulusQueueOverflow: The scope is paused and full, under `overflow_policy="reject"`.
        """
        session = for_bridge(session)
        self._run(self._handle.signal(name, payload, idempotency_key, only_if_waiting, session), session)

    # fmt: off
    @overload
    def ask(
        self, signal: str, payload: object = None, timeout: Duration | None = None,
        *, type: TypeForm[T], idempotency_key: str | None = None,
    ) -> T: ...
    @overload
    def ask(
        self, signal: str, payload: object = None, timeout: Duration | None = None,
        type: Any = None, idempotency_key: str | None = None,
    ) -> Any: ...
    def ask(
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
            total = handle.ask("add", item, timeout="10s", type=int)
        """
        return self._run(self._handle.ask(signal, payload, timeout, type, idempotency_key))
    # fmt: on
    def steps(self) -> list[StepInfo]:
        """Read the records of the instance's steps, waits and other named calls, oldest first, with their results."""
        return self._run(self._handle.steps())

    def pause(self, children: bool = False) -> InstanceInfo:
        """Hold the instance until it is resumed. It keeps its signals and its delay.

        Args:
            children: Also pause its live descendants that are not detached, at any depth, and those that they are
                just starting. No later stage opens, and a `map` starts no further member.

        Returns:
            The instance after the request was stored. A running one is Executing until its next step boundary.

        Raises:
            InstanceEnded: The instance has ended.
        """
        return self._run(self._handle.pause(children))

    def resume(self) -> InstanceInfo:
        """Release an instance that is Paused, Interrupted or held by code. Any other live one stays as it is.

        It also releases the descendants that `pause(children=True)` holds. Those that were paused on their own stay so.

        Returns:
            The instance after the request was stored.

        Raises:
            InstanceEnded: The instance has ended.
        """
        return self._run(self._handle.resume())

    def start_now(self) -> InstanceInfo:
        """End the delay or debounce that the instance was submitted with. One that has none left stays as it is.

        Limits and pauses still apply to it, and it ends no `ctx.sleep`.

        Returns:
            The instance after the request was stored.
        """
        return self._run(self._handle.start_now())

    def cancel(self, force: bool = False) -> InstanceInfo:
        """Cancel the instance and its attached children. An instance that has ended stays as it is.

        Args:
            force: Skip the compensations.

        Returns:
            The instance after the request was stored. It is not yet Cancelled if it has compensations to run.
        """
        return self._run(self._handle.cancel(force))

    def retry(self, from_step: str | None = None) -> InstanceInfo:
        """Run a Faulted or Cancelled instance again. It keeps its successful steps, and runs the failed one afresh.

        Args:
            from_step: Also forget the step with this name, and those after it.

        Returns:
            The instance after the request was stored.

        Raises:
            Conflict: The instance is in a status that cannot be retried, or another with its key is unfinished.
            NotFound: It has no step named `from_step`.
        """
        return self._run(self._handle.retry(from_step))

    def fork(
        self, from_step: str, id: str | None = None, input: object = ..., version: int | None = None
    ) -> "SyncHandle[Result]":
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
            second = handle.fork("summarise", input={"model": "large"})
        """
        return SyncHandle(self._run(self._handle.fork(from_step, id, input, version)), self._bridge)

    def delete(self) -> None:
        """Delete an ended instance and its ended descendants, with all that is stored for them. This cannot be undone.

        A child that has not ended stays, with all below it. The audit log keeps the ids.

        Raises:
            Conflict: The instance has not ended, or its parent has not finished and may still need its outcome.
        """
        self._run(self._handle.delete())
