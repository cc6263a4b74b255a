"""SyncClient: the calls of Client, for plain code."""

import contextvars
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Self, Unpack, overload

from sqlalchemy import URL
from typing_extensions import TypeVar

from quiesce.host.bridge import Bridge, for_bridge
from quiesce.host.client import Client
from quiesce.host.sync_handle import SyncHandle
from quiesce.model.durations import Duration
from quiesce.model.filters import Filters
from quiesce.model.policies import Debounce
from quiesce.model.schedules import Cron, Every
from quiesce.model.signal import Signal
from quiesce.model.views import InstanceInfo, RuntimeStatus, ScheduleInfo
from quiesce.runtime.declaration.workflow import Workflow

T = TypeVar("T")
Input = TypeVar("Input")


class SyncClient:
    """Submits, signals and controls workflows from code without `await`. It is `Client` with calls that block.

    It needs a database that a host or `quiesce migrate` has made, and connects at its first call. It is safe to share
    between threads, and survives a fork.

    Args:
        database_url: The hosts' database. The default is `QUIESCE_DATABASE_URL`, or else `sqlite:///quiesce.db`.
        scope: The hosts' scope. The default is `QUIESCE_SCOPE`, or else `default`.
        carry: Context variables whose values at `submit` are stored with the instance, as for `Host`.
        **settings: Further settings, as for `Host`, such as `max_payload` and `startup_wait`.

    Raises:
        StartupError: A setting is unknown or has a bad value.

    Example:
        with SyncClient("sqlite:///quiesce.db") as client:
            receipt = client.submit("fulfil", {"order": 7}).result(timeout="30s")
    """

    def __init__(
        self,
        database_url: str | URL | None = None,
        scope: str | None = None,
        *,
        carry: Sequence[contextvars.ContextVar[Any]] = (),
        **settings: Any,
    ) -> None:
        self._client = Client(database_url, scope, carry=carry, **settings)
        self._bridge = Bridge()

    # fmt: off
    @overload
    def submit(
        self, workflow: Workflow[None, T], input: None = None,
        id: str | None = None, delay: Duration | None = None, priority: int = 0, session: Any = None,
        *, labels: Mapping[str, str] | None = None,
        key: str | None = None, signal: Signal | None = None, debounce: Debounce | None = None,
    ) -> SyncHandle[T]: ...
    @overload
    def submit(
        self, workflow: Workflow[Input, T], input: Input,
        id: str | None = None, delay: Duration | None = None, priority: int = 0, session: Any = None,
        *, labels: Mapping[str, str] | None = None,
        key: str | None = None, signal: Signal | None = None, debounce: Debounce | None = None,
    ) -> SyncHandle[T]: ...
    @overload
    def submit(
        self, workflow: str, input: object = None,
        id: str | None = None, delay: Duration | None = None, priority: int = 0, session: Any = None,
        *, labels: Mapping[str, str] | None = None,
        key: str | None = None, signal: Signal | None = None, debounce: Debounce | None = None,
    ) -> SyncHandle[Any]: ...
    def submit(
        self, workflow: Any, input: object = None,
        id: str | None = None, delay: Duration | None = None, priority: int = 0, session: Any = None,
        *, labels: Mapping[str, str] | None = None,
        key: str | None = None, signal: Signal | None = None, debounce: Debounce | None = None,
    ) -> SyncHandle[Any]:
        """Store an instance of a workflow for a node to run. Returns after the commit, without waiting for the run.

        Args:
            workflow: The workflow, or its name. A name takes the highest version. A client that is given only the
                name cannot check the input or rebuild the result.
            input: The workflow's input.
            id: The instance's id, of up to 200 characters without `/`. By default a new one is made. Submitting the
                same id and input again returns the first instance.
            delay: How long to wait before it may start.
            priority: A higher priority starts before a lower one. Children inherit it.
            session: A plain SQLAlchemy or SQLModel session, or Django's connection, on the same database. The
                instance then commits or rolls back with its transaction, and the call returns before the commit.
            labels: Up to 20 names, each with a text of up to 200 characters, by which `instances` finds it. They are
                added to those of the workflow's `labels` function. Children inherit them.
            key: Text of up to 200 characters. If the workflow has an unfinished instance with this key, that one is
                returned and keeps its input. Otherwise a new one starts.
            signal: A signal to store, in the same commit, for the instance that is returned. With a key, if that
                instance finishes without reading it, a successor with the same input takes it over.
            debounce: Start only when its key has been quiet for a time, with the last input.

        Returns:
            A handle on the instance.

        Raises:
            Conflict: An instance with this id exists, with another workflow or input.
            InvalidValue: The input does not fit its type or cannot be stored, or a key or labels function raised.
            LimitExceeded: The input is larger than `max_payload`, or there are more than 20 labels.
            StimulusQueueOverflow: The scope is paused and full, under `overflow_policy="reject"`.
            DatabaseUnavailable: The database is away. The instance may be stored, so repeat under the same id.

        Example:
            handle = client.submit(fulfil, order, id=f"order-{order.number}")
        """
        session = for_bridge(session)
        submitting = self._client.submit(
            workflow, input, id, delay, priority, session,
            labels=labels, key=key, signal=signal, debounce=debounce,
        )
        return SyncHandle(self._bridge.run(submitting, session), self._bridge)
    # fmt: on

    @overload
    def handle(self, id: str, workflow: Workflow[Any, T]) -> SyncHandle[T]: ...
    @overload
    def handle(self, id: str, workflow: str | None = None) -> SyncHandle[Any]: ...
    def handle(self, id: str, workflow: Any = None) -> SyncHandle[Any]:
        """Return a handle on an existing instance, without reading the database.

        Args:
            id: The instance's id.
            workflow: Its workflow, so that `result` rebuilds the result as its declared type.
        """
        return SyncHandle(self._client.handle(id, workflow), self._bridge)

    def instances(
        self,
        workflow: Workflow[Any, Any] | str | None = None,
        *,
        labels: Mapping[str, str] | None = None,
        **filters: Unpack[Filters],
    ) -> Iterator[InstanceInfo]:
        """Find the instances that match all of the filters, newest first. It reads them a page at a time.

        Each is given once, as it was when its page was read. Those created after the first page are left out.

        Args:
            workflow: Their workflow, or its name.
            labels: Labels that they have, such as `{"customer": "42"}`.
            **filters: Those of the admin routes, in snake case. `status` is one status or several. `parent` is an id,
                `id` a prefix of ids, and `key` a key of `submit`. `schedule` is a schedule's name, `held_by` a value of
                `InstanceInfo.held_by`, `stopped_by` a node's id, and `ever_interrupted` a flag. `since` and `until`
                bound the time of creation, and `ended_since` and `ended_until` that of the end. A time is a `datetime`,
                in UTC if it has no zone, or a duration before now, such as "2h".

        Raises:
            UsageError: A filter is unknown or has a bad value.

        Example:
            for info in client.instances(status="Faulted", labels={"customer": "42"}):
                client.handle(info.id).retry()
        """
        pages = self._client._instance_pages(workflow, labels, filters)

        def found() -> Iterator[InstanceInfo]:
            while pages.has_more:
                yield from self._bridge.run(pages.read())

        return found()

    def schedule(self, name: str, workflow: Workflow[Any, Any] | str, schedule: Cron | Every) -> ScheduleInfo:
        """Store a schedule, or replace the stored one with this name. Any node that serves the workflow fires it.

        It keeps its pause when it is replaced, and its next firing unless the timing changes. Its firings get the
        values that the carried variables have in this call.

        Args:
            name: The schedule's name, of up to 200 characters without `/`.
            workflow: The workflow, or its name. Each firing takes the highest version.
            schedule: A `Cron` or an `Every`, with the input and any other options.

        Returns:
            The schedule, with its next firing.

        Raises:
            Conflict: Code declares a schedule with this name.
            InvalidValue: The input does not fit its type or cannot be stored.
            UsageError: The name is not valid, or this is a host that was not given the workflow object.

        Example:
            client.schedule(f"report-{customer}", report, Cron("0 9 * * mon", tz="Asia/Tokyo", input=customer))
        """
        return self._bridge.run(self._client.schedule(name, workflow, schedule))

    def unschedule(self, name: str) -> None:
        """Remove a stored schedule. Firings that it has started run on.

        Its permanent instance ends too, once its firing has, unless another schedule of its job remains.

        Raises:
            NotFound: No schedule has this name.
            Conflict: Code declares the schedule.
        """
        self._bridge.run(self._client.unschedule(name))

    def schedules(self) -> list[ScheduleInfo]:
        """Read all schedules, stored and declared, in the order of their names."""
        return self._bridge.run(self._client.schedules())

    def backfill(self, name: str, since: datetime | timedelta | str, until: datetime | timedelta | str) -> int:
        """Fire each occurrence of a past range that has not fired before, oldest first. The next firing does not move.

        It returns once they are stored. Under `max_outstanding` or permanent delivery, they start as there is room.

        Args:
            name: The name of a stored or a declared schedule, which may be paused.
            since: The start of the range: a `datetime`, in UTC if it has no zone, or a duration before now.
            until: Its end. An occurrence at either end is included.

        Returns:
            How many occurrences it fires.

        Raises:
            NotFound: No schedule has this name.
            UsageError: The range is backwards, or reaches into the future.
            LimitExceeded: The range has more than 10,000 occurrences, or that many would be waiting to fire.
            Conflict: Code has dropped the schedule.
        """
        return self._bridge.run(self._client.backfill(name, since, until))

    def status(self) -> RuntimeStatus:
        """Read the state of the scope: whether it is paused or quiet, its nodes, and what they are running."""
        return self._bridge.run(self._client.status())

    def pause(
        self,
        reason: str | None = None,
        *,
        hold: bool = False,
        wait: Duration | None = None,
        persist: bool = False,
        node: str | None = None,
    ) -> RuntimeStatus:
        """Stop new work on every node of the scope, or on one. Submissions and signals are still stored, and wait.

        Args:
            reason: Shown in the status and the audit log.
            hold: Also stop running cycles at their next step boundary. Otherwise they run to their end or next wait.
            wait: Return only once the scope is quiet, or after this long. Check `quiet` in the result.
            persist: Keep the pause when every node has stopped.
            node: The id of one node, from `status().nodes`, to pause for as long as it lives while its peers go on.
                `wait` then waits for that node, so check `quiet` in its entry of the result's `nodes`.

        Returns:
            The status after the pause.

        Raises:
            Conflict: The scope has no live node, and the pause is not persistent. Or `node` runs release 1.0.
            NotFound: No live node has this id.
            UsageError: Both `node` and `persist` are given.
        """
        return self._bridge.run(self._client.pause(reason, hold=hold, wait=wait, persist=persist, node=node))

    def resume(self, *, node: str | None = None) -> RuntimeStatus:
        """Lift the scope's pause, or that of one node, and return the status after it.

        Args:
            node: The id of a node that was paused on its own. Either pause stays when the other is lifted.

        Raises:
            NotFound: No live node has this id.
            Conflict: `node` is draining or runs release 1.0.
        """
        return self._bridge.run(self._client.resume(node=node))

    def close(self) -> None:
        """Close the client's connections. A later call connects again."""
        self._bridge.run(self._client.close())

    def __enter__(self) -> Self:
        self._bridge.run(self._client.__aenter__())
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
