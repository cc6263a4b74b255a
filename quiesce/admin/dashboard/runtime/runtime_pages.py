"""The pages about the nodes: the overview, one node, and the audit log."""

from typing import Any

from starlette.responses import Response

from quiesce.admin import requests
from quiesce.admin.dashboard.reading import cursor_of, reading
from quiesce.admin.dashboard.rendering import render
from quiesce.admin.dashboard.runtime import chart, stops, verdict
from quiesce.admin.dashboard.visit import Visit
from quiesce.model.durations import to_datetime
from quiesce.model.errors import DatabaseUnavailable, NotFound
from quiesce.model.views import RuntimeStatus
from quiesce.storage.reports import activity, audit_log
from quiesce.storage.schedules import outcomes

_AUDIT_ROWS = 50
_CYCLES = 10


def _about_nodes(status: RuntimeStatus) -> dict[str, Any]:
    return {
        "status": status,
        "nodes": verdict.all_nodes(status),
        "answering": [node.id for node in verdict.answering_nodes(status)],
        "state_of": verdict.state_of,
        "is_draining": verdict.is_draining,
    }


async def overview(visit: Visit) -> Response:
    chosen = chart.window_named(visit.request.query_params.get("window", ""))
    status = await visit.operations.status()
    stored = None
    if status.database_error is None:
        try:
            async with reading(visit):
                stored = await _read_stored(visit, status, chart.WINDOWS[chosen])
        except DatabaseUnavailable as error:
            # The status is older than this failure, by as long as the read has waited.
            status = status.model_copy(update={"database_error": str(error), "quiet": False})
    found = verdict.verdict_of(status)
    cycles = sorted(
        ((node.id, it) for node in verdict.answering_nodes(status) for it in node.oldest_cycles),
        key=lambda it: it[1].started_at,
    )
    return render(
        visit,
        "runtime/overview",
        verdict=found,
        cycles=cycles[:_CYCLES] if stored else [(visit.node.id, it) for it in status.active_execution_cycles],
        stored=stored,
        windows=chart.WINDOWS,
        window=chosen,
        counted_up_to=activity.COUNTED,
        **_about_nodes(status),
    )


async def _read_stored(visit: Visit, status: RuntimeStatus, window: chart.Window) -> dict[str, Any]:
    store = visit.node.store
    recent = await store.read(stops.recent)
    buckets = await store.read(activity.throughput, window.bar_width, chart.BARS)
    return {
        "counts": await store.read(activity.counts),
        "workflows": (await visit.operations.workflows(requests.Paging(limit=requests.MAX_LIMIT, cursor=None))).items,
        "chart": chart.draw(window, buckets, recent),
        "stops": stops.worth_showing(recent),
        "older_stops": len(recent) - len(stops.worth_showing(recent)),
        "lost": stops.lately_lost(recent, (node.id for node in status.nodes), to_datetime(store.clock.now())),
        "failed_schedules": await store.read(outcomes.failed_permanent),
    }


async def node(visit: Visit) -> Response:
    id = visit.request.path_params["id"].strip().lower()
    status = await visit.operations.status()
    found = next((it for it in verdict.all_nodes(status) if it.id == id), None)
    stop = None
    if id != visit.node.id or status.database_error is None:  # A node can describe itself without the database.
        async with reading(visit):
            stop = next((it for it in await visit.node.store.read(stops.recent) if it.node == id), None)
    if found is None and stop is None:
        raise NotFound(f"no running node has the id {id!r:.60}, and it is not among the latest stops in the audit log")
    return render(visit, "runtime/node", id=id, node=found, stop=stop, **_about_nodes(status))


async def audit(visit: Visit) -> Response:
    parameters = visit.request.query_params
    only = "drains" if parameters.get("only") == "drains" else None
    [before] = cursor_of(visit, parts=1) or [0]
    async with reading(visit):
        excerpt = await visit.node.store.read(audit_log.backwards, _AUDIT_ROWS, before, only is not None)
        has_stops = any(entry.event in audit_log.STOP_EVENTS for entry in excerpt.entries.values())
        recent = await visit.node.store.read(stops.recent) if has_stops else []
    return render(
        visit,
        "runtime/audit",
        excerpt=excerpt,
        only=only,
        before=before,
        searched=audit_log.SEARCHED,
        stops={stop.node: stop for stop in recent},
    )
