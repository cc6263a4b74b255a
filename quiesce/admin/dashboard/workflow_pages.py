"""The list of workflows, and the page of one."""

from starlette.responses import Response

from quiesce.admin import requests
from quiesce.admin.dashboard.reading import reading
from quiesce.admin.dashboard.rendering import render
from quiesce.admin.dashboard.runtime import chart
from quiesce.admin.dashboard.visit import Visit
from quiesce.model.statuses import Audit
from quiesce.storage.records import recent_audit
from quiesce.storage.reports import workflow_activity

_ROWS = 50


async def workflows(visit: Visit) -> Response:
    paging = requests.Paging.of({"limit": _ROWS, "cursor": visit.request.query_params.get("cursor") or None})
    async with reading(visit):
        page = await visit.operations.workflows(paging)
        counts = await visit.node.store.read(workflow_activity.counts, [it.name for it in page.items])
    return render(
        visit,
        "workflows/workflows",
        page=page,
        cursor=paging.cursor,
        counts=counts,
        counted_up_to=workflow_activity.COUNTED,
    )


async def workflow(visit: Visit) -> Response:
    parameters, store = visit.request.query_params, visit.node.store
    name = visit.request.path_params.get("name") or parameters.get("name", "")
    chosen = chart.window_named(parameters.get("window", ""))
    window = chart.WINDOWS[chosen]
    async with reading(visit):
        info = await visit.operations.workflow(name)
        counts = (await store.read(workflow_activity.counts, [name]))[name]
        buckets = await store.read(workflow_activity.throughput, name, counts, window.bar_width, chart.BARS)
        failures = await store.read(workflow_activity.failures, name)
        pauses = await store.read(recent_audit.pause_reasons, Audit.WORKFLOW_PAUSE, name) if info.paused else []
        steps, sampled = await store.read(workflow_activity.step_times, name)
    return render(
        visit,
        "workflows/workflow",
        info=info,
        pauses=pauses,
        counts=counts,
        counted_up_to=workflow_activity.COUNTED,
        stored={"chart": chart.draw(window, buckets, [])},
        windows=chart.WINDOWS,
        window=chosen,
        failures=failures,
        grouped_up_to=workflow_activity.GROUPED,
        steps=steps,
        sampled=sampled,
    )
