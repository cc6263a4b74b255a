"""The page of one instance."""

from typing import Any

from starlette.responses import Response

from quiesce.admin.dashboard.instance import cause_details, causes, stream_text, timeline
from quiesce.admin.dashboard.reading import cursor_of, reading
from quiesce.admin.dashboard.rendering import render
from quiesce.admin.dashboard.visit import Visit
from quiesce.model.durations import rfc3339
from quiesce.model.names import new_id
from quiesce.model.statuses import TERMINAL, Status
from quiesce.model.views import InstanceInfo
from quiesce.storage.inspection import history, obstacles, open_waits, relatives, stream_tails, undone
from quiesce.storage.instances.retries import RETRYABLE
from quiesce.storage.records import recent_audit
from quiesce.storage.schema.instance import Instance, JobPause
from quiesce.storage.transaction.batch import missing_instance
from quiesce.storage.transaction.reader import Reader

_TIMELINE_ROWS = 200
_VARIABLES = 50
_SIGNAL_NAMES = 1_000


async def show(visit: Visit) -> Response:
    id = visit.request.path_params.get("id") or visit.request.query_params.get("id", "")
    store, key = visit.node.store, visit.node.gateway.key(id)
    cursor = cursor_of(visit, parts=2)
    async with reading(visit):
        info = await visit.operations.instance(id)
        around = await causes.read_surroundings(visit, [info])
        row = around.instances.get(key)
        if row is None:
            raise missing_instance(key)
        found = await store.read(cause_details.with_details, row, causes.explain(info, row, around))
        past = await store.read(history.read, key, _TIMELINE_ROWS, history.Position(*cursor), row.created_at)
        parts = await store.read(_read_parts, info, row)
        causes_of_children = await causes.causes_of(visit, parts["children"]) if parts["children"] else {}
    return render(
        visit,
        "instance/instance",
        info=info,
        causes=found,
        causes_of_children=causes_of_children,
        audit_searched=recent_audit.SEARCHED,
        queue_counted=obstacles.QUEUE_COUNTED,
        cycles=timeline.by_cycle(past, info),
        earlier=past.earlier and f"{past.earlier.entry}.{past.earlier.step}",
        is_latest=not cursor,
        running_step=next((cycle.step for cycle in visit.node.registry.of_instance(key)), None),
        is_pausing=row.pausing,
        is_job_paused=row.job_pause == JobPause.ROOT,
        # The counts are of the current run, and so must the lists be that they link to.
        run_began=rfc3339(row.started_at) if row.epoch and row.started_at else None,
        fork_id=new_id(),
        **parts,
    )


def _read_parts(reader: Reader, info: InstanceInfo, row: Instance) -> dict[str, Any]:
    variables = history.variables(reader, row.key, _VARIABLES + 1)
    tails, has_more_streams = stream_tails.read(reader, row.key) if row.has_streams else ([], False)
    is_compensated = info.status in RETRYABLE and row.ending is not None
    return {
        "variables": variables[:_VARIABLES],
        "has_more_variables": len(variables) > _VARIABLES,
        "streams": [(tail, stream_text.as_text(tail.items)) for tail in tails],
        "has_more_streams": has_more_streams,
        "children": relatives.children(reader, row, bool(info.children)) if row.executions else [],
        "parent": relatives.parent_of(reader, row),
        "is_detached": row.detached,
        "failed_calls": relatives.failed_calls(reader, row) if info.status is Status.FAULTED and info.children else [],
        "undone": undone.read(reader, row.key) if is_compensated else None,
        "awaited": list(dict.fromkeys(_awaited(reader, info, row)))[:_SIGNAL_NAMES],
    }


def _awaited(reader: Reader, info: InstanceInfo, row: Instance) -> list[str]:
    if info.status is Status.SUSPENDED:
        return [name for wait in info.waiting_for for name in wait.signals]
    return [] if info.status in TERMINAL or info.compensating else open_waits.signal_names(reader, row.key)
