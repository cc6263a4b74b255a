"""Several hosts in one process."""

import asyncio
import contextlib
import contextvars
import logging
from collections.abc import AsyncIterator, Mapping
from typing import Any, Self

import anyio
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.types import Receive, Scope, Send

from quiesce.admin.health import health_routes, readiness
from quiesce.host.host import Host
from quiesce.host.lifespan import serve_lifespan
from quiesce.model.errors import Conflict, NotFound, UsageError
from quiesce.model.names import suggestion
from quiesce.model.statuses import Trigger
from quiesce.model.views import DrainOutcome, Health
from quiesce.web.problems import HANDLERS

logger = logging.getLogger("quiesce")


class HostGroup:
    """An ASGI app that serves several hosts in one process, each under its own prefix.

    It starts and stops them together, and a stop signal drains them side by side. Unless a host has the prefix `/`,
    the group has health routes of its own, which are ready while any host is. Give each host its own `scope` or
    database, or they share their work and pauses.

    Args:
        hosts: Each URL prefix with its host.

    Raises:
        UsageError: There is no host, or a prefix or a host is given twice.

    Example:
        app = HostGroup({"/acme": Host([fulfil], scope="acme"), "/globex": Host([fulfil], scope="globex")})
    """

    def __init__(self, hosts: Mapping[str, Host]) -> None:
        if not isinstance(hosts, Mapping) or not hosts or not all(isinstance(it, Host) for it in hosts.values()):
            raise UsageError('HostGroup takes prefixes and their hosts, such as HostGroup({"/acme": host})')
        self._hosts = {_normalise_prefix(prefix): host for prefix, host in hosts.items()}
        if len({id(host) for host in self._hosts.values()}) != len(hosts):
            raise UsageError("each prefix of a HostGroup must differ from the others, and have a Host of its own")
        self._changing = {prefix: asyncio.Lock() for prefix in self._hosts}
        self._is_running = False
        self._context = contextvars.Context()
        self._reloads: set[asyncio.Task[DrainOutcome | None]] = set()
        mounts = [Mount(prefix, self._hosts[prefix]) for prefix in sorted(self._hosts, key=len, reverse=True)]
        get_serving = [host._current for host in self._hosts.values()]
        health = [] if "" in self._hosts else health_routes(self._readiness, *get_serving)
        self._app = Starlette(routes=[*health, *mounts], exception_handlers=HANDLERS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await serve_lifespan(self, receive, send)
        else:
            await self._app(scope, receive, send)

    async def _readiness(self) -> Health:
        """Report the group as ready while any of its hosts is."""
        reports = [await readiness(host._current) for host in self._hosts.values()]
        if len({health.status for health in reports}) == 1:
            return reports[0]
        return Health(status="Degraded", reason="some hosts are not healthy")

    @contextlib.asynccontextmanager
    async def lifespan(self, app: object = None, deps: Any = None) -> AsyncIterator[None]:
        """Run the hosts for the life of an app that mounts the group, since a mounted app gets no lifespan.

        Args:
            app: Ignored. It is there so that this method can be passed as the app's `lifespan`.
            deps: What the workflows of every host get as `ctx.deps`.
        """
        for host in self._hosts.values():
            host._deps = deps
        async with self:
            yield

    async def __aenter__(self) -> Self:
        async with contextlib.AsyncExitStack() as started:
            for host in self._hosts.values():
                await started.enter_async_context(host)
            started.pop_all()
        self._is_running = True
        self._context = contextvars.copy_context()
        self._warn_of_shared_scopes()
        return self

    def _warn_of_shared_scopes(self) -> None:
        first: dict[tuple[object, str], str] = {}
        for prefix, host in self._hosts.items():
            store = host._node().store
            other = first.setdefault((store.identity, store.scope), prefix)
            if other != prefix:
                logger.warning(
                    "The hosts at %r and %r share the scope %r, and so their work and pauses; give each its own scope=",
                    other or "/",
                    prefix or "/",
                    store.scope,
                )

    async def __aexit__(self, *error: object) -> None:
        async def stop(prefix: str) -> None:
            async with self._changing[prefix]:
                await self._hosts[prefix].__aexit__()

        self._is_running = False
        with anyio.CancelScope(shield=True):
            await asyncio.gather(*map(stop, self._hosts))

    async def reload(self, prefix: str) -> DrainOutcome | None:
        """Drain one host and start its next generation, while the others go on.

        The new generation reads its settings from the environment again. No code is reloaded.

        Args:
            prefix: The host's prefix.

        Returns:
            The drain's outcome, or None if the host was not running, as after a reload that failed.

        Raises:
            NotFound: No host has this prefix.
            Conflict: The group is not running.
            StartupError: The next generation cannot start.
        """
        prefix = _normalise_prefix(prefix)
        if prefix not in self._hosts:
            raise NotFound(f"no host has the prefix {prefix!r}{suggestion(prefix, self._hosts)}")
        # A caller that is cancelled, by this very drain perhaps, must not leave the host stopped. Nor may the next
        # generation inherit the context of a request or a step.
        reloading = asyncio.create_task(self._reload(prefix), context=self._context.copy())
        self._reloads.add(reloading)
        reloading.add_done_callback(self._reloads.discard)
        return await asyncio.shield(reloading)

    async def _reload(self, prefix: str) -> DrainOutcome | None:
        host = self._hosts[prefix]
        async with self._changing[prefix]:
            if not self._is_running:
                raise Conflict("the group is not running")
            outcome = await host._stop(Trigger.DEACTIVATION)
            if self._is_running:
                await host.__aenter__()
            return outcome


def _normalise_prefix(prefix: str) -> str:
    return f"/{str(prefix).strip('/')}".rstrip("/")
