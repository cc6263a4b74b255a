"""TestHost: the real engine in memory, on a clock that the test moves."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeVar

from quiesce.host.host import Host
from quiesce.host.telemetry.base import HostTelemetry
from quiesce.host.telemetry.selection import make_telemetry
from quiesce.model.durations import Duration, Micros, micros, positive_seconds, seconds, to_datetime, to_micros
from quiesce.model.errors import UsageError
from quiesce.model.names import check_choice, check_count, check_name, suggestion
from quiesce.model.settings import Settings
from quiesce.model.statuses import TERMINAL, Hold, Trigger
from quiesce.recovery.recoverable import Recoverable
from quiesce.runtime.client.gateway import Gateway
from quiesce.runtime.client.handle import Handle
from quiesce.runtime.client.stream_reader import StreamReader
from quiesce.runtime.client.watcher import Watcher
from quiesce.runtime.declaration.workflow import Workflow, definition_of
from quiesce.runtime.sources.ingress_source import IngressSource
from quiesce.storage.reports import stream_reads
from quiesce.storage.reports.stream_reads import Place, StreamPage
from quiesce.testing.clock import Idle, ManualClock, catch_up, delete_spent, next_time
from quiesce.testing.faults import MOMENTS, When
from quiesce.testing.script import Fake, Interruption, Script, Stall, Target

Result = TypeVar("Result")
Found = TypeVar("Found")
Look = Callable[[], Awaitable[Found | None]]
Owner = Workflow[Any, Any] | str | None

# A jump of the clock must neither lapse the node's lease nor delete what the test is about to look at.
_DEFAULTS: dict[str, Any] = {
    "database_url": "sqlite://",
    "lease": "3650d",
    "retention": "forever",
    "drain_deadline": 0.01,
    "shutdown_timeout": 30,
}
_POLL_INTERVAL = 0.002
_CALLER_POLL_INTERVAL = 0.05
_UNSET: Any = object()


class Stuck(TimeoutError):
    """Moving the clock does not bring the instance to its end."""


class TestHost(Host):
    """A `Host` for unit tests: the real engine on an in-memory database, with a clock that the test moves.

    It has every call of `Host`, and ignores `QUIESCE_*` variables and the exporters that `OTEL_*` variables name.
    Awaiting a handle's `result()` moves the clock from timer to timer until the instance ends, and so does a
    `stream()` that has nothing to read.

    Args:
        workflows: The workflows to run.
        sources: Ingress sources, as for `Host`.
        recoverables: Recoverables, as for `Host`.
        deps: The value of `ctx.deps`.
        now: The clock's starting time, with a time zone. By default the present.
        patience: The real time after which a wait for running steps raises `TimeoutError`.
        **settings: Any setting, or another keyword of `Host`, such as `around_step`. By default nothing is deleted,
            the lease outlasts any jump of the clock, and a drain has a deadline of 10 ms.

    Raises:
        UsageError: `now` has no time zone, or another argument is not valid.
        AssertionError: On leaving the block, if a `stall`, `interrupt_at` or `crash_at` never met its step.

    Example:
        async with TestHost([fulfil]) as host:
            host.fake("charge", returns="pay-1")
            handle = await host.submit(fulfil, 30)
            await host.advance("2d")
            assert await handle.result() == "refund pay-1"
    """

    __test__ = False

    def __init__(
        self,
        workflows: Iterable[Workflow[Any, Any]],
        sources: Sequence[IngressSource] = (),
        recoverables: Sequence[Recoverable[Any]] = (),
        *,
        deps: Any = None,
        now: datetime | None = None,
        patience: Duration = 60,
        **settings: Any,
    ) -> None:
        super().__init__(workflows, sources, recoverables, **_DEFAULTS | settings)
        if now is not None and (not isinstance(now, datetime) or now.utcoffset() is None):
            raise UsageError(f"now takes a datetime with a time zone, not {now!r:.60}")
        self._deps = deps
        self._clock = ManualClock(None if now is None else to_micros(now))
        self._patience = positive_seconds("patience", patience)
        self._script = Script()
        self._before_attempt = self._script.before_attempt

    def _settings(self) -> Settings:
        return Settings.of(self._chosen)

    def _now(self) -> datetime:
        return self.now

    def _choose_telemetry(self) -> HostTelemetry:
        return make_telemetry(for_node=True, from_environment=False)

    async def __aexit__(self, *error: object) -> None:
        await super().__aexit__(*error)
        if not any(error):
            self._script.check_reached()

    @property
    def deps(self) -> Any:
        """The object that workflows see as `ctx.deps`."""
        return self._deps

    @property
    def now(self) -> datetime:
        """The time on the test's clock, in UTC."""
        return to_datetime(self._clock.now())

    @property
    def ran(self) -> list[str]:
        """The step's name for each attempt so far, in order. Replaying a recorded step is not an attempt."""
        return list(self._script.ran)

    def fake(
        self,
        step: str,
        function: Callable[..., Any] | None = None,
        *,
        returns: object = _UNSET,
        raises: BaseException | type[BaseException] | None = None,
        workflow: Owner = None,
    ) -> list[tuple[Any, ...]]:
        """Replace the function of a step, transaction or compensation. Its result type and retries still apply.

        Give exactly one of `function`, `returns` and `raises`. Where several fakes match, the newest wins. A fake may
        go unused, so assert on the returned list: under a misspelt name the real step runs.

        Args:
            step: The step's name, or a pattern such as `page-*`.
            function: Called in place of the step's function, with the same arguments.
            returns: The value that each attempt returns.
            raises: The exception that each attempt raises.
            workflow: Only this workflow's steps. By default those of every workflow.

        Returns:
            A list to which each call's arguments are appended, as a tuple.

        Raises:
            UsageError: Not exactly one replacement is given, or the host has no such workflow.
        """
        given = [function is not None, returns is not _UNSET, raises is not None]
        if sum(given) != 1 or not (function is None or callable(function)):
            raise UsageError("fake takes a step's name and one of a function, returns= and raises=")

        def answer(*args: Any) -> object:
            if raises is not None:
                raise raises
            return returns

        fake = Fake(self._target(step, workflow), answer if function is None else function)
        self._script.fakes.append(fake)
        return fake.calls

    def stall(self, step: str, *, times: int = 1, workflow: Owner = None) -> None:
        """Make a step's next attempts hang until the clock passes the step's timeout, or for ever if it has none.

        The instance shows as `Suspended` meanwhile.

        Args:
            step: The step's name, or a pattern such as `page-*`.
            times: How many attempts hang.
            workflow: Only this workflow's steps. By default those of every workflow.
        """
        self._script.stalls.append(Stall(self._target(step, workflow), check_count("times", times)))

    def interrupt_at(self, step: str, when: When = "during", *, times: int = 1, workflow: Owner = None) -> None:
        """Interrupt the next cycle that reaches a step, as a drain's deadline does. The instance then continues.

        Args:
            step: The step's name, or a pattern such as `page-*`.
            when: "before" the step's function is called, "during" it, or "after" it has ended but before its outcome
                is recorded.
            times: How many cycles are interrupted.
            workflow: Only this workflow's steps. By default those of every workflow.
        """
        self._add_interruption(step, when, times, workflow, crash=False)

    def crash_at(self, step: str, when: When = "during", *, times: int = 1, workflow: Owner = None) -> None:
        """Crash the next cycle that reaches a step, as the death of its process does.

        The instance is orphaned, its unwritten checkpoints are lost, and the crash counts towards `max_crashes`.
        Unlike in a real crash, `finally` blocks run.

        Args:
            step: The step's name, or a pattern such as `page-*`.
            when: "before", "during" or "after" the step's function, as for `interrupt_at`.
            times: How many cycles crash.
            workflow: Only this workflow's steps. By default those of every workflow.
        """
        self._add_interruption(step, when, times, workflow, crash=True)

    def _add_interruption(self, step: str, when: When, times: int, workflow: Owner, *, crash: bool) -> None:
        check_choice("when", when, MOMENTS)
        self._script.interruptions.append(
            Interruption(self._target(step, workflow), when, crash, check_count("times", times))
        )

    def _target(self, step: str, workflow: Owner) -> Target:
        name = None
        if workflow is not None:
            name = workflow if isinstance(workflow, str) else definition_of(workflow).name
        if name is not None and name not in self._catalog.latest:
            raise UsageError(f"this host has no workflow {name!r}{suggestion(name, self._catalog.latest)}")
        return Target(check_name("a step's name", step), name)

    async def settle(self) -> None:
        """Run, without moving the clock, until every instance has ended or waits for a signal, a time or an operator.

        Raises:
            TimeoutError: Steps are still running after `patience`. The message names them.
        """
        await self._run_until_idle(time.monotonic() + self._patience)

    async def advance(self, duration: Duration) -> None:
        """Move the clock forward, and settle at each timer and each occurrence of a schedule on the way.

        It then deletes the instances with `retention=0` whose time is up.

        Args:
            duration: How far to move it, such as "2d".

        Raises:
            TimeoutError: The host did not settle within `patience` at one of those times.
        """
        target = self._clock.now() + micros(seconds(duration))
        while self._serving is not None:
            idle = await self._run_until_idle(time.monotonic() + self._patience)
            if self._clock.now() >= target:
                await delete_spent(self._node())
                return
            self._move_to(min(when for when in (target, idle.timer, idle.occurrence) if when is not None))
        self._move_to(target)

    async def restart(self, *, downtime: Duration = 0) -> None:
        """Drain the node and start a new one on the same database, as a deploy does.

        Args:
            downtime: How far the clock moves while no node is running.
        """
        self._node()  # Raises unless the host is running.
        length = micros(seconds(downtime))
        await self._stop(Trigger.STOP_SIGNAL)
        self._move_to(self._clock.now() + length)
        await self.__aenter__()

    def _move_to(self, when: Micros) -> None:
        self._clock.offset += max(when - self._clock.now(), 0)
        if self._serving is not None:
            self._serving.node.clock_moved()

    async def _run_until_idle(self, deadline: float) -> Idle:
        node = self._node()
        duties = self._catalog.schedules(node.settings)
        while time.monotonic() < deadline:
            if node.dispatcher.launcher.tasks:
                await asyncio.wait(node.dispatcher.launcher.tasks, timeout=deadline - time.monotonic())
                continue
            idle = await node.store.write(catch_up, node, duties, exclusive=True)
            if idle is not None:
                return idle
            if not node.dispatcher.launcher.tasks:
                await asyncio.sleep(_POLL_INTERVAL)
        running = [f"{it.instance.workflow} {it.instance.id!r} at {it.step!r}" for it in node.registry.cycles()[:5]]
        raise TimeoutError(
            f"the host did not settle within its patience of {self._patience:g}s of real time; "
            f"still running: {', '.join(running) or 'work that keeps starting again'}"
        )

    async def _skip_to_end(
        self, handle: Handle[Any], timeout: Duration | None, on_idle: Callable[[], Awaitable[bool]] | None = None
    ) -> None:
        """Move the clock from timer to timer until the instance ends.

        `on_idle` is called before each move. If it returns True it has made new work, and the clock stays.
        """
        limit = None if timeout is None else self._clock.now() + micros(seconds(timeout))
        deadline = time.monotonic() + self._patience
        while True:
            now = self._clock.now()
            idle = await self._run_until_idle(deadline)
            info = await handle.describe()
            if info.status in TERMINAL:
                return
            if self._clock.now() != now or (on_idle is not None and await on_idle()):
                continue  # There is new work: another result that is being awaited may have moved the clock.
            stops = [when for when in (idle.timer, limit) if when is not None and when > self._clock.now()]
            if not stops or limit == self._clock.now():
                names = ", ".join(repr(it.name) for it in info.waiting_for or ())
                where = f" at {names}" if names else ""
                where += " and held by code" if info.held_by is Hold.CODE else ""
                why = "and no timer will end that" if timeout is None else f"after {seconds(timeout):g}s"
                raise Stuck(f"the instance {handle.id!r} is {info.status}{where}, {why}")
            self._move_to(min(stops))

    async def _wait_or_skip(
        self, wait: Coroutine[Any, Any, Found], look: Look[Found], timeout: float | None, failure: str
    ) -> Found | None:
        """The result of `wait`, for which the clock is moved. None once it has moved by `timeout`."""
        # The plain wait runs too, since a step that goes on may keep the host from becoming idle.
        waiting = asyncio.create_task(wait)
        skipping = asyncio.create_task(self._skip_until_found(look, timeout, failure))
        try:
            await asyncio.wait([waiting, skipping], return_when=asyncio.FIRST_COMPLETED)
            return waiting.result() if waiting.done() else skipping.result()
        finally:
            for task in (waiting, skipping):
                if not task.cancel() and not task.cancelled():
                    task.exception()  # Marks it as retrieved.

    async def _skip_until_found(self, look: Look[Found], timeout: float | None, failure: str) -> Found | None:
        """Move the clock from timer to timer until `look` finds something, and return that."""
        limit = None if timeout is None else self._clock.now() + micros(timeout)
        deadline = time.monotonic() + self._patience
        while True:
            now = self._clock.now()
            idle = await self._run_until_idle(deadline)
            found = await look()
            if found is not None:
                return found
            if self._clock.now() != now:
                continue
            if limit is not None and now >= limit:
                return None
            stops = [when for when in (idle.timer, limit) if when is not None]
            if stops:
                self._move_to(min(stops))
            elif time.monotonic() + 2 * _CALLER_POLL_INTERVAL < deadline:
                # The caller may be a task beside the test, which has yet to send another signal.
                await asyncio.sleep(_CALLER_POLL_INTERVAL)
            else:
                raise Stuck(failure)

    if not TYPE_CHECKING:  # Type checkers keep the overloads of Host.

        async def submit(self, workflow, input=None, id=None, delay=None, priority=0, session=None, **options):
            handle = await super().submit(workflow, input, id, delay, priority, session, **options)
            if delay and session is None:
                # The delay may start a few microseconds ahead of the clock, and `advance(delay)` would then fall short.
                self._move_to(await self._node().store.write(next_time))
            return _SkippingHandle(self, handle)

        def handle(self, id, workflow=None):
            return _SkippingHandle(self, super().handle(id, workflow))


class _SkippingHandle(Handle[Result]):
    """The handle that a `TestHost` returns, whose `result` and `stream` move the clock."""

    def __init__(self, host: TestHost, plain: Handle[Result]) -> None:
        vars(self).update(vars(plain))
        self._host = host

    async def result(self, timeout: Duration | None = None) -> Result:
        """Move the clock until the instance ends, by `timeout` at most, and return its result."""
        await self._host._skip_to_end(self, timeout)
        return await super().result()

    async def fork(
        self, from_step: str, id: str | None = None, input: object = ..., version: int | None = None
    ) -> Handle[Result]:
        """Fork the instance, and return a handle that moves the clock too."""
        return _SkippingHandle(self._host, await super().fork(from_step, id, input, version))

    async def _watch(self, watcher: Watcher[Any, Found], key: object, timeout: float | None) -> Found | None:
        failure = "the instance has not replied, and no timer will make it"
        return await self._host._wait_or_skip(watcher.wait(key), lambda: watcher.look(key), timeout, failure)

    def _stream_reader(self, name: str, after: int) -> StreamReader:
        return _SkippingReader(self, name, after)


class _SkippingReader(StreamReader):
    def __init__(self, handle: _SkippingHandle[Any], name: str, after: int) -> None:
        super().__init__(handle._connect, handle.id, name, after)
        self._host = handle._host

    async def _next_page(self, gateway: Gateway, place: Place) -> StreamPage:
        async def look() -> StreamPage | None:
            news = await gateway.store.read(stream_reads.find_news, [place])
            return await gateway.streams.next_page(place, is_caught_up=False) if news else None

        failure = f"the instance {self._id!r} has not ended, and no timer will add to its stream {place.stream!r}"
        page = await self._host._wait_or_skip(super()._next_page(gateway, place), look, None, failure)
        assert page is not None
        return page
