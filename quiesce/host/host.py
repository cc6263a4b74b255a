"""Host: the ASGI app that runs workflows."""

import asyncio
import contextlib
import contextvars
import dataclasses
import functools
import logging
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from typing import Any, Self

import anyio
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.types import Receive, Scope, Send

from quiesce.admin import requests
from quiesce.admin.dashboard import dashboard_routes, unknown_page
from quiesce.admin.health import health_routes, readiness
from quiesce.admin.routes import PREFIX, admin_app
from quiesce.host.caller import Caller
from quiesce.host.checking import check_stored_instances
from quiesce.host.generation import Generation
from quiesce.host.lifespan import serve_lifespan
from quiesce.host.os_signals import relay
from quiesce.host.telemetry.base import HostTelemetry
from quiesce.host.telemetry.selection import make_telemetry
from quiesce.host.wiring import NodeConfig
from quiesce.ingress.http import trigger_routes
from quiesce.model.action import Action
from quiesce.model.durations import Duration
from quiesce.model.errors import DatabaseUnavailable, StartupError, UsageError
from quiesce.model.process.threads import Threads
from quiesce.model.settings import Settings
from quiesce.model.statuses import Trigger
from quiesce.model.views import AuditEntry, CheckReport, DrainOutcome
from quiesce.recovery.loop import check_recoverables
from quiesce.recovery.recoverable import Recoverable
from quiesce.runtime.carry import Carry
from quiesce.runtime.check.checker import OnProgress
from quiesce.runtime.check.dry_run import is_checking
from quiesce.runtime.client.gateway import Gateway
from quiesce.runtime.client.handle import PROGRAM
from quiesce.runtime.declaration.catalog import Catalog
from quiesce.runtime.declaration.definition import check_handler
from quiesce.runtime.declaration.workflow import Workflow
from quiesce.runtime.execution.context.context import Context
from quiesce.runtime.execution.cycle import BeforeAttempt
from quiesce.runtime.execution.hooks import check_hooks
from quiesce.runtime.execution.processes.pickling import refuse_start_on_import
from quiesce.runtime.node.audit_feed import Subscriber
from quiesce.runtime.node.node import Node
from quiesce.runtime.quiescence_signal import QuiescenceSignal
from quiesce.runtime.sources.ingress_source import IngressSource, check_sources
from quiesce.storage.backends.database import Database
from quiesce.storage.backends.urls import database_for
from quiesce.storage.schema import schema
from quiesce.storage.schema.scope import Clock
from quiesce.storage.store import Store
from quiesce.web.problems import HANDLERS
from quiesce.web.serving import Serving

logger = logging.getLogger("quiesce")


class Host(Caller):
    """Runs workflows as one node of a scope. It is an ASGI app with health, admin and trigger routes.

    Run it with `quiesce serve app:host` or any ASGI server, mount it in another app with `lifespan`, or enter it with
    `async with host:`. Each such run is one generation. It ends with a drain, which lets running cycles finish until
    `drain_deadline` and hands the rest to another node or the next start. SIGTERM and SIGINT begin that drain too.

    Entering the host raises `StartupError` if a setting or the database cannot be used. So does a call such as
    `submit` while the host is not running.

    A setting that is not given here is read from the environment at each start: `lease` is `QUIESCE_LEASE`. A flag of
    `quiesce serve` overrides both. A duration is a `timedelta`, a number of seconds, or text such as `"1h30m"`.

    Args:
        workflows: The workflows that it can run, including children and older versions that still have instances.
        sources: Ingress sources that feed work in, such as a `NatsSource`.
        recoverables: Repairs of your own, which run at an interval on one node of the scope.
        carry: Context variables, such as a tenant. Their JSON values at `submit` are stored with the instance, pass to
            its children, and are set in its cycles and steps. Give every host and client the same ones.
        on_fault: A workflow to start for each instance that faults, unless its own workflow names one. Its input is
            that instance's `InstanceInfo`. The host serves it too.
        around_cycle: Functions of `(ctx)` that each give a plain context manager, which is entered around every
            execution cycle. It sees the workflow's error, and cannot swallow it. If it raises on entry, the instance
            is held for other code. An error on exit is only logged.
        around_step: The same, of `(ctx, name)`, around every attempt of a step, a transaction or a compensation. It is
            entered where the function runs, so on the thread of a plain one. If it raises on entry, the attempt fails.
        **settings: Any of the keywords below.

    Keyword Args:
        database_url: `sqlite:///path`, `sqlite://` (in memory) or `postgresql://...`. Default `sqlite:///quiesce.db`.
        database_password: PostgreSQL's password, or a plain function that gives it for each new connection.
        scope: Hosts of one scope share work, and see nothing of other scopes. Default `"default"`.
        auto_migrate: Whether to create or upgrade the tables at start. Default true.
        startup_wait: How long a start waits for the database. Default 0s.
        run: The workflows that this node claims: a list of names, `"all"` or `"none"`. Default `"all"`.
        max_cycles: How many execution cycles this node runs at once. Default 100.
        max_processes: How many worker processes run this node's `process=True` steps. Default: its cores.
        max_running_steps: How many step functions of any kind this node runs at once. By default there is no limit.
        max_payload: The largest size of one stored value. Default 2MiB.
        checkpoint_batch: `ctx.checkpoint` writes after this many calls. Default 100.
        checkpoint_interval: `ctx.checkpoint` also writes at least this often, unless it is 0. Default 5s.
        drain_deadline: How long a drain waits for running cycles. Default 20s.
        shutdown_timeout: How long the whole stop may take. Default `drain_deadline` + 5s.
        cancel_grace: How long a cancelled cycle may take to clean up. Default 1s.
        foresight: Whether a drain leaves to a peer each step that it expects its deadline to cut off. Default true.
        handover_after: This long into a drain, cycles stop at their next step boundary. Unset by default.
        ingress_pause_timeout: How long a source may take to pause or resume. Default 5s.
        linger: How long the port stays open, at least, after a stop signal. Default 0s.
        keep_alive: How long `quiesce serve` keeps an idle HTTP connection open. Default 75s.
        max_reported_ids: How many instance ids a drain's outcome lists. Default 100.
        max_paused_stimuli: How many submissions and signals a pause holds while healthy. Default 10,000.
        overflow_policy: Past that number, `"buffer"` stores more and `"reject"` refuses them. Default `"buffer"`.
        pause_persistence: `"session"` ends a pause with the last node, `"persistent"` keeps it. Default `"session"`.
        start_paused: Whether to pause the whole scope when this node starts. Default false.
        lease: After how long a silent node's instances are reclaimed. Default 15s.
        max_crashes: How many crashes in a row fault an instance as poison. Default 3.
        recovery_interval: How often recoverables and retention run. Default 1m.
        retention: How long ended instances are kept, or `"forever"`. Default 7d.
        admin_auth: Whether admin routes need a token. Default true.
        admin_secret: The HS256 key of admin tokens: random text of 32 bytes or more.
        audience: The `aud` claim that a token must carry. Default `"quiesce"`.
        oidc_issuer: The URL of an OIDC issuer whose tokens are accepted too.
        oidc_client_id: The dashboard's client id at that issuer.
        oidc_client_secret: The dashboard's client secret.
        oidc_grants: Permissions by claim and value, as in `{"groups": {"ops": ["ManageWorkflowRuntime"]}}`.
        oidc_scopes: The scopes that the dashboard asks for besides `openid`.

    Raises:
        UsageError: A workflow, source, recoverable or hook is not valid, or two have the same name.
        StartupError: A setting is unknown or has a bad value.

    Example:
        async with Host([fulfil], database_url="sqlite:///orders.db") as host:
            handle = await host.submit(fulfil, order)
            print(await handle.result())
    """

    def __init__(
        self,
        workflows: Iterable[Workflow[Any, Any]],
        sources: Sequence[IngressSource] = (),
        recoverables: Sequence[Recoverable[Any]] = (),
        *,
        carry: Sequence[contextvars.ContextVar[Any]] = (),
        on_fault: Workflow[Any, Any] | None = None,
        around_cycle: Sequence[Callable[[Context[Any]], contextlib.AbstractContextManager[object]]] = (),
        around_step: Sequence[Callable[[Context[Any], str], contextlib.AbstractContextManager[object]]] = (),
        **settings: Any,
    ) -> None:
        Settings.of(settings)
        self._chosen = settings
        """The settings given in code. They are combined with the environment at each start."""
        self._defaults: dict[str, Any] = {}
        """Defaults that the server has changed. The environment overrides them."""
        self._catalog = Catalog(workflows, check_handler(on_fault))
        self._carry = Carry(carry)
        self._sources = list(sources)
        self._recoverables = list(recoverables)
        check_sources(self._sources)
        check_recoverables(self._recoverables)
        self._around_cycle = check_hooks("around_cycle", around_cycle, ["ctx"])
        self._around_step = check_hooks("around_step", around_step, ["ctx", "name"])
        self._subscribers: list[Subscriber] = []
        self._deps: Any = None
        self._before_attempt: BeforeAttempt | None = None
        self._telemetry = HostTelemetry()
        self._clock = Clock()
        self._database: Database | None = None
        self._generation: Generation | None = None
        self._serving: Serving | None = None
        self._is_entered = False
        self._signal_handling = contextlib.ExitStack()
        routes = [
            *health_routes(functools.partial(readiness, self._current), self._current),
            Mount(PREFIX, admin_app(self._current)),
            *dashboard_routes(self._current),
            *trigger_routes(self._catalog, self._current),
        ]
        self._app = Starlette(routes=routes, exception_handlers=HANDLERS)
        self._app.router.default = unknown_page(self._current)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await serve_lifespan(self, receive, send)
        elif scope["type"] == "http":
            with self._telemetry.request(scope["headers"]):
                await self._app(scope, receive, send)
        else:
            await send({"type": "websocket.close"})

    @contextlib.asynccontextmanager
    async def lifespan(self, app: object = None, deps: Any = None) -> AsyncIterator[None]:
        """Run the host for the life of an app that mounts it, since a mounted app gets no lifespan of its own.

        Args:
            app: Ignored. It is there so that this method can be passed as the app's `lifespan`.
            deps: What workflows get as `ctx.deps`. It is never stored.

        Example:
            app = FastAPI(lifespan=host.lifespan)
            app.mount("/workflows", host)
        """
        self._deps = deps
        async with self:
            yield

    async def __aenter__(self) -> Self:
        if self._is_entered:
            raise UsageError("this host is already running; one Host runs one generation at a time")
        self._is_entered = True
        try:
            await self._start()
        except BaseException as error:
            self._is_entered = False
            if isinstance(error, DatabaseUnavailable):
                raise StartupError(str(error)) from None
            raise
        return self

    def _settings(self) -> Settings:
        return Settings.resolve(self._chosen, self._defaults)

    def _choose_telemetry(self) -> HostTelemetry:
        return make_telemetry(for_node=True)

    async def _start(self) -> None:
        refuse_start_on_import()
        settings = self._settings()
        # Whatever can be refused without the database is refused before it is touched.
        self._catalog.served_workflows(settings)
        self._catalog.schedules(settings)
        self._telemetry = self._choose_telemetry()
        if not settings.admin_auth:
            logger.warning("admin_auth is off: anyone who can reach this port can control every workflow")
        # Kept between generations, since a database in memory lives only as long as this object.
        database = self._database = self._database or database_for(settings)
        ensure = functools.partial(schema.ensure, database, migrate=settings.auto_migrate, wait=settings.startup_wait)
        with contextlib.closing(Threads("quiesce-start")) as threads:
            store = Store(database, settings.scope, await threads.run(ensure), self._clock)
        config = self._config(settings)
        try:
            generation = Generation(config, store)
        except BaseException:
            store.close()
            raise
        self._serving = await generation.start()
        self._generation = generation
        self._signal_handling.enter_context(relay.registered(generation))

    def _config(self, settings: Settings) -> NodeConfig:
        return NodeConfig(
            settings=settings,
            catalog=self._catalog,
            sources=self._sources,
            recoverables=self._recoverables,
            subscribers=self._subscribers,
            deps=self._deps,
            carry=self._carry,
            around_cycle=self._around_cycle,
            around_step=self._around_step,
            before_attempt=self._before_attempt,
            telemetry=self._telemetry,
        )

    async def __aexit__(self, *error: object) -> None:
        await self._stop(Trigger.STOP_SIGNAL)

    async def _stop(self, trigger: Trigger) -> DrainOutcome | None:
        generation = self._generation
        if generation is None:
            return None
        self._generation = None
        try:
            with anyio.CancelScope(shield=True):
                await generation.close(trigger)
        finally:
            self._signal_handling.close()
            self._serving, self._is_entered = None, False
        return generation.stopped.result()

    def _current(self) -> Serving:
        if self._serving is None:
            raise StartupError(
                "this host is not running: use `async with host:`, or give the mounting app lifespan=host.lifespan"
            )
        return self._serving

    def _node(self) -> Node:
        return self._current().node

    async def _connect(self) -> Gateway:
        if is_checking():
            raise StartupError("a check writes nothing, so a workflow cannot call the host in it")
        return self._node().gateway

    @property
    def quiescence(self) -> QuiescenceSignal:
        """The signal that says whether work may start on this node. Each generation has a new one."""
        return self._node().signal

    async def drain(self, *, force: bool = False, reason: str | None = None) -> DrainOutcome:
        """Stop this node's work, and wait until that is done. It takes no more work until its next generation.

        It pauses the sources, waits for running cycles until `drain_deadline`, and marks the rest Interrupted for
        another node. The host goes on answering its routes and storing submissions.

        Args:
            force: Interrupt the running cycles at once.
            reason: With `force`, the reason for the audit log.

        Returns:
            How the node's drain went, also if an earlier call began it.

        Raises:
            Conflict: `force` was given, and the node is already draining or drained for another reason.
        """
        if force:
            operations = await self._operations()
            forced = await operations.force(requests.Force.of({"reason": reason}))
            return forced.outcome
        drain = self._node().drain
        drain.begin(Trigger.DEACTIVATION, PROGRAM)
        return await asyncio.wrap_future(drain.outcome)

    async def check(self, deps: Any = None, *, all: bool = False) -> CheckReport:
        """Find out whether this host's code can take over the stored instances. The host need not be started.

        Unfinished instances are replayed on a thread of their own, with no step run and nothing written, so a
        read-only role is enough. The schema may still be that of the previous release.

        Args:
            deps: What the workflows see as `ctx.deps`, if they use it outside their steps.
            all: Replay every instance. By default, instances with the same shape of history are sampled.

        Returns:
            A report, which is `ok` unless instances would be held, left unserved, or sent another way, or a stored
            schedule does not fit this code.

        Raises:
            StartupError: The database has no quiesce tables.
            DatabaseUnavailable: It cannot be read.

        Example:
            report = await Host([fulfil]).check()
            assert report.ok, report.findings
        """
        return await self._check(deps, all, lambda done, total: None)

    async def _check(self, deps: Any, replays_all: bool, on_progress: OnProgress) -> CheckReport:
        settings = self._settings()
        config = dataclasses.replace(self._config(settings), deps=self._deps if deps is None else deps)
        database = self._database or database_for(settings, may_only_read=True)
        return await check_stored_instances(config, database, self._clock, replays_all, on_progress)

    def subscribe(self, callback: Callable[[AuditEntry], object]) -> Callable[[], None]:
        """Have `callback` called with each new entry of the scope's audit log, whichever process wrote it.

        Args:
            callback: An async or plain function. It runs on the event loop, and an error in it is only logged.

        Returns:
            A function that ends the subscription.
        """
        self._subscribers.append(callback)
        return functools.partial(self._subscribers.remove, callback)

    def action(self, name: str) -> contextlib.AbstractAsyncContextManager[Action]:
        """Mark a block of work as running on this node, so that a `Recoverable` leaves it alone.

        Store the action's `node_id` and `id` beside the work. Once the block has ended or its node has died, the
        recoverable is given whatever is still unfinished. A stopping host waits for the block until `drain_deadline`.

        Args:
            name: What the work is. It need not be unique.

        Raises:
            Conflict: The host is stopping.

        Example:
            async with host.action("export") as action:
                await save(Export(action.node_id, action.id, path))
                ...
        """
        if is_checking():
            return contextlib.nullcontext(Action("check", "check"))
        return self._node().actions.action(name)

    def lock(self, name: str, timeout: Duration | None = None) -> contextlib.AbstractAsyncContextManager[None]:
        """Hold a lock that has one holder across all nodes of the scope.

        The lock lasts as long as the node's lease. If the node loses that, the task that holds the lock is cancelled.
        In a workflow, take a lock inside one step, since it is given up at each wait or drain.

        Args:
            name: The lock's name.
            timeout: How long to wait for it. By default there is no limit.

        Raises:
            LockTimeout: The time is up, and another holder still has it.
            UsageError: This task already holds it.
            Conflict: The host is stopping.

        Example:
            async with host.lock("ledger", timeout="5s"):
                ...
        """
        if is_checking():
            return contextlib.nullcontext()
        return self._node().actions.lock(name, timeout)
