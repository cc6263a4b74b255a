"""The interface of an ingress source, and the intake through which it submits and signals."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeVar, overload

from quiesce.model.durations import Duration, positive_seconds
from quiesce.model.errors import UsageError
from quiesce.model.failures import Failure
from quiesce.model.names import check_name, printable
from quiesce.model.policies import Debounce
from quiesce.model.signal import Signal
from quiesce.runtime.client.gateway import Gateway
from quiesce.runtime.client.handle import Handle, submit
from quiesce.runtime.declaration.workflow import Workflow
from quiesce.runtime.sources.tracker import SourceTracker

Result = TypeVar("Result")

_LONGEST_ERROR = 2_000


class IngressSource(Protocol):
    """The interface of whatever feeds work into a host, such as a broker's consumer. Give one to `Host(sources=...)`.

    Any object with a `name` and the three async methods will do. The host pauses it along with the scope and at the
    start of a drain. `quiesce.testing.check_source` tests that a source keeps the rules.

    A source may also have:

    - `pause_timeout`: a duration that replaces the setting `ingress_pause_timeout` for this source.
    - `async def force_stop(self)`: called when `pause` raises or takes too long.
    """

    @property
    def name(self) -> str:
        """A name that is unique in its host. It is shown in status, and stored with the source's deliveries."""

    async def run(self, intake: "Intake") -> None:
        """Deliver messages through `intake` until cancelled, which happens when the generation ends.

        Use an id taken from each message, and acknowledge the message only after the call has returned. If this
        raises, it is called again after a delay that grows to 10 seconds. If it returns, it is not called again in
        this generation.
        """

    async def pause(self) -> None:
        """Stop delivering, and return once no new delivery will begin.

        After a drain no `resume` follows, so be ready to deliver again when the next generation calls `run`.
        """

    async def resume(self) -> None:
        """Deliver again after a pause."""


class Intake:
    """How an ingress source submits and signals. The host passes one to `IngressSource.run`.

    Each call returns after its commit, and is stored under the source's name.
    """

    def __init__(self, gateway: Gateway, source: SourceTracker) -> None:
        self._gateway = gateway
        self._source = source

    @property
    def max_payload(self) -> int:
        """The setting `max_payload` in bytes, so that a source can refuse a larger message before parsing it."""
        return self._gateway.settings.max_payload

    @overload
    async def submit(
        self,
        workflow: Workflow[Any, Result],
        input: object = None,
        id: str | None = None,
        *,
        labels: Mapping[str, str] | None = None,
        key: str | None = None,
        signal: Signal | None = None,
        debounce: Debounce | None = None,
    ) -> Handle[Result]: ...
    @overload
    async def submit(
        self,
        workflow: str,
        input: object = None,
        id: str | None = None,
        *,
        labels: Mapping[str, str] | None = None,
        key: str | None = None,
        signal: Signal | None = None,
        debounce: Debounce | None = None,
    ) -> Handle[Any]: ...
    async def submit(
        self,
        workflow: Any,
        input: object = None,
        id: str | None = None,
        *,
        labels: Mapping[str, str] | None = None,
        key: str | None = None,
        signal: Signal | None = None,
        debounce: Debounce | None = None,
    ) -> Handle[Any]:
        """Store an instance of a workflow, and return its handle.

        Args:
            workflow: The workflow, or its name.
            input: The workflow's input.
            id: The instance's id. Take it from the message, so that a redelivery finds the first instance.
            labels: Up to 20 names, each with a text, by which the instance is found.
            key: Text of up to 200 characters. If the workflow has an unfinished instance with this key, that one is
                returned and keeps its input. Otherwise a new one starts.
            signal: A signal to store, in the same commit, for the instance that is returned. With a key, if that
                instance finishes without reading it, a successor with the same input takes it over.
            debounce: Start only when its key has been quiet for a time, with the last input.

        Raises:
            Conflict: An instance with this id exists, with another workflow or input.
            InvalidValue: The input does not fit its type or cannot be stored.
            LimitExceeded: The input is larger than `max_payload`.
            StimulusQueueOverflow: The scope is paused and full. Keep the message.
            DatabaseUnavailable: The database is away. Keep the message, and repeat under the same id.
        """
        self._source.note_delivery()
        return await submit(
            self._connect,
            workflow,
            input,
            id=id,
            source=self._source.name,
            labels=labels,
            key=key,
            signal=signal,
            debounce=debounce,
        )

    async def signal(self, id: str, name: str, payload: object = None, idempotency_key: str | None = None) -> None:
        """Store a signal for an instance.

        Args:
            id: The instance's id.
            name: The signal's name.
            payload: Any value that can be stored as JSON.
            idempotency_key: Take it from the message, so that a redelivery stores no second signal.

        Raises:
            InstanceNotFound: No instance has this id.
            InstanceEnded: The instance has ended.
            InvalidValue: The payload cannot be stored as JSON.
            LimitExceeded: The payload is larger than `max_payload`.
            StimulusQueueOverflow: The scope is paused and full. Keep the message.
            DatabaseUnavailable: The database is away. Keep the message, and repeat under the same key.
        """
        self._source.note_delivery()
        await self._gateway.signal(id, name, payload, idempotency_key=idempotency_key, source=self._source.name)

    def report(self, error: BaseException | str | None) -> None:
        """Show a problem in status, as the source's `lastError`, or clear it with None."""
        text = Failure.of(error) if isinstance(error, BaseException) else error
        self._source.last_error = None if text is None else printable(str(text)[:_LONGEST_ERROR])

    async def _connect(self) -> Gateway:
        return self._gateway


def check_sources(sources: Sequence[IngressSource]) -> None:
    names: set[str] = set()
    for source in sources:
        name = check_name(f"the name of the source {type(source).__name__}", getattr(source, "name", None))
        if name in names:
            raise UsageError(f"two ingress sources are named {name!r}; names must be unique")
        names.add(name)
        for method in ("run", "pause", "resume"):
            if isinstance(source, type) or not callable(getattr(source, method, None)):
                raise UsageError(f"the source {name!r} must be an object with an `async def {method}`")
        pause_timeout_of(source)


def pause_timeout_of(source: IngressSource) -> float | None:
    """Return the source's own `pause_timeout` in seconds, if it has one. Raises UsageError for a bad one."""
    own: Duration | None = getattr(source, "pause_timeout", None)
    try:
        return None if own is None else positive_seconds("it", own)
    except ValueError as error:
        raise UsageError(f"bad pause_timeout for the source {source.name!r}: {error}") from None
