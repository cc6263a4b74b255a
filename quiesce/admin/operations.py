"""Everything that an operator can do. Routes, the command line and the dashboard all call these operations."""

import asyncio
from typing import Any, TypeVar

from quiesce.admin import bulk, requests
from quiesce.admin.schedules import ScheduleOperations
from quiesce.admin.status import refresh
from quiesce.model.codec.plain import loads
from quiesce.model.errors import NotFound
from quiesce.model.filters import InstanceFilter
from quiesce.model.names import check_id, check_name, new_id, suggestion
from quiesce.model.policies import Debounce
from quiesce.model.signal import Signal
from quiesce.model.views import (
    Accepted,
    Affected,
    AuditEntry,
    InstanceInfo,
    InstanceSummary,
    LogEntry,
    Page,
    Reply,
    StepInfo,
    Summary,
    ThrottleInfo,
    VariableInfo,
    WorkflowInfo,
)
from quiesce.runtime.client import forking
from quiesce.runtime.client.gateway import Gateway
from quiesce.runtime.client.handle import Handle
from quiesce.runtime.client.watcher import Watcher
from quiesce.storage.cluster import control, nodes
from quiesce.storage.instances import repairs
from quiesce.storage.instances.forks import Fork
from quiesce.storage.reports import listing, overview, throttles
from quiesce.storage.reports.awaited_variables import Awaited
from quiesce.storage.transaction.reader import Reader
from quiesce.web.event_stream import EventStream

Found = TypeVar("Found")

SOURCE = "admin"


class Operations(ScheduleOperations):
    async def summary(self) -> Summary:
        return await self._store.read(listing.summary)

    async def audit(self, page: requests.Paging) -> Page[AuditEntry]:
        return await self._store.read(listing.audit, page.limit, page.cursor)

    async def instances(self, query: requests.InstanceQuery) -> Page[InstanceSummary]:
        return await self._store.read(listing.find_instances, query, query.limit, query.cursor)

    async def instance(self, id: str) -> InstanceInfo:
        return await self._store.read(listing.describe, self._gateway.key(id))

    async def log(self, id: str, page: requests.Paging) -> Page[LogEntry]:
        return await self._store.read(listing.log, self._gateway.key(id), page.limit, page.cursor)

    async def steps(self, id: str, page: requests.Paging) -> Page[StepInfo]:
        return await self._store.read(listing.steps, self._gateway.key(id), page.limit, page.cursor)

    async def variables(self, id: str, page: requests.Paging) -> Page[VariableInfo]:
        return await self._store.read(listing.variables, self._gateway.key(id), page.limit, page.cursor)

    async def variable(self, id: str, name: str, query: requests.VariableQuery) -> VariableInfo:
        key = self._gateway.key(id)
        check_name("a variable's name", name)
        if query.wait:
            await self._watch(self._gateway.variables, Awaited(key, name), query.wait)
        return await self._store.read(listing.variable, key, name)

    async def event_stream(self, id: str, name: str) -> EventStream:
        return EventStream(self.handle(id), name)

    def handle(self, id: str) -> Handle[Any]:
        async def connect() -> Gateway:
            return self._gateway

        return Handle(connect, id)

    async def submit(self, request: requests.Submit) -> Accepted:
        given = self._gateway.encode_input(request.workflow, request.input)
        submission = self._gateway.prepare(
            request.workflow,
            given,
            id=request.id,
            delay=request.delay,
            priority=request.priority,
            source=SOURCE,
            labels=request.labels,
            key=request.key,
            signal=None if request.signal is None else Signal(**dict(request.signal)),
            debounce=None if request.debounce is None else Debounce(**dict(request.debounce)),
        )
        stored = await self._gateway.submit(submission)
        return Accepted(id=stored.id, status=stored.status)

    async def signal(
        self, id: str, name: str, payload: Any, idempotency_key: str | None = None, only_if_waiting: bool = False
    ) -> Accepted:
        status = await self._gateway.signal(
            id, name, payload, source=SOURCE, idempotency_key=idempotency_key, only_if_waiting=only_if_waiting
        )
        return Accepted(id=id, status=status)

    async def ask(self, id: str, name: str, payload: Any, idempotency_key: str | None, query: requests.Asking) -> Reply:
        ask = await self._gateway.ask(id, name, payload, idempotency_key=idempotency_key, source=SOURCE)
        reply = await self._watch(self._gateway.replies, ask, query.timeout)
        return Reply(replied=reply is not None, value=loads(reply))

    async def _watch(self, watcher: Watcher[Any, Found], key: object, timeout: float) -> Found | None:
        """Wait for a watcher's key. A node stops waiting when it has drained, so that its server can stop."""
        if self._node is None:
            return await watcher.wait(key, timeout)
        waiting = asyncio.ensure_future(watcher.wait(key, timeout))
        try:
            any_of: list[asyncio.Future[Any]] = [waiting, self._node.drained]
            await asyncio.wait(any_of, return_when=asyncio.FIRST_COMPLETED)
        finally:
            waiting.cancel()
        return waiting.result() if waiting.done() else await watcher.wait(key, 0)

    async def cancel(self, id: str, request: requests.Cancel) -> InstanceInfo:
        return await self._gateway.repair(repairs.cancel, id, repairs.Request(self._by, request.reason, request.force))

    async def retry(self, id: str, request: requests.Retry) -> InstanceInfo:
        repair = repairs.Request(self._by, request.reason, from_step=request.from_step)
        return await self._gateway.repair(repairs.retry, id, repair)

    async def pause_instance(self, id: str, request: requests.PauseInstance) -> InstanceInfo:
        repair = repairs.Request(self._by, request.reason, children=request.children)
        return await self._gateway.pause_instance(id, repair)

    async def resume_instance(self, id: str, request: requests.Reasoned) -> InstanceInfo:
        return await self._gateway.repair(repairs.resume, id, repairs.Request(self._by, request.reason))

    async def start_now(self, id: str, request: requests.Reasoned) -> InstanceInfo:
        return await self._gateway.repair(repairs.start_now, id, repairs.Request(self._by, request.reason))

    async def fork(self, id: str, request: requests.Fork) -> Accepted:
        fork = Fork(
            request.id or new_id(), request.from_step, self._by, request.reason, SOURCE, version=request.version
        )
        status = await forking.fork(self._gateway, id, fork, ... if request.input is None else request.input)
        return Accepted(id=fork.id, status=status)

    async def delete(self, id: str, request: requests.Reasoned) -> Affected:
        return bulk.affected(await self._gateway.delete(id, repairs.Request(self._by, request.reason)), {})

    async def delete_all(self, request: requests.BulkDelete) -> Affected:
        return await self._repair_matches(bulk.DELETE, request, repairs.Request(self._by, request.reason))

    async def cancel_all(self, request: requests.BulkCancel) -> Affected:
        repair = repairs.Request(self._by, request.reason, request.force)
        return await self._repair_matches(bulk.CANCEL, request, repair)

    async def retry_all(self, request: requests.BulkRetry) -> Affected:
        repair = repairs.Request(self._by, request.reason, from_step=request.from_step)
        return await self._repair_matches(bulk.RETRY, request, repair)

    async def pause_all(self, request: requests.BulkPause) -> Affected:
        repair = repairs.Request(self._by, request.reason, children=request.children)
        return await self._repair_matches(bulk.PAUSE, request, repair)

    async def resume_all(self, request: requests.BulkResume) -> Affected:
        return await self._repair_matches(bulk.RESUME, request, repairs.Request(self._by, request.reason))

    async def _repair_matches(self, action: bulk.Action, wanted: InstanceFilter, repair: repairs.Request) -> Affected:
        bulk.require_filter(wanted)
        self._gateway.check_database()
        statuses = action.statuses_in(wanted)
        keys = await self._store.read(bulk.all_keys, bulk.with_statuses(wanted, statuses)) if statuses else []
        return bulk.affected(*await self.repair_found(action, wanted, keys, repair))

    async def repair_found(
        self, action: bulk.Action, wanted: InstanceFilter, keys: list[str], repair: repairs.Request
    ) -> repairs.Repaired:
        """Repair instances that the filter has found, in the order of `keys`."""
        repaired = await bulk.apply(self._store, action, action.statuses_in(wanted), keys, repair)
        if action is bulk.PAUSE:
            await self._refresh_own_node()
        return repaired

    async def throttles(self, page: requests.Paging) -> Page[ThrottleInfo]:
        if page.cursor:
            check_name("cursor", page.cursor)
        return await self._store.read(throttles.in_use, page.limit, page.cursor)

    async def workflows(self, page: requests.Paging) -> Page[WorkflowInfo]:
        return _page_by_name(await self._store.read(_read_workflows), page)

    async def workflow(self, name: str) -> WorkflowInfo:
        check_id("a workflow's name", name)
        self._gateway.check_database()
        return _named(await self._store.read(_read_workflows), name)

    async def set_workflow_paused(self, name: str, paused: bool, request: requests.Reasoned) -> WorkflowInfo:
        found = await self.workflow(name)
        await self._store.write(control.set_workflow_paused, name, paused, self._by, request.reason, exclusive=True)
        await self._refresh_own_node()
        return found.model_copy(update={"paused": paused})

    async def _refresh_own_node(self) -> None:
        if self._node is not None:
            await refresh(self._node)


def _read_workflows(reader: Reader) -> list[WorkflowInfo]:
    paused = set(loads(reader.control().paused_workflows))
    served = overview.served_versions(nodes.live_nodes(reader))
    names = sorted(overview.known_workflows(reader) | paused)
    return [WorkflowInfo(name=name, versions=sorted(served.get(name, ())), paused=name in paused) for name in names]


def _named(items: list[WorkflowInfo], name: str) -> WorkflowInfo:
    for item in items:
        if item.name == name:
            return item
    hint = suggestion(name, [item.name for item in items])
    raise NotFound(f"no workflow is named {name!r:.220}{hint}", "workflow-not-found")


def _page_by_name(items: list[WorkflowInfo], page: requests.Paging) -> Page[WorkflowInfo]:
    rest = [item for item in items if item.name > (page.cursor or "")]
    next_cursor = rest[page.limit - 1].name if len(rest) > page.limit else None
    return Page(items=rest[: page.limit], next_cursor=next_cursor)
