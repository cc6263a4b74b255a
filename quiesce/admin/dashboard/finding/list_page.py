"""The list of instances, with its search and its filters."""

from starlette.responses import Response

from quiesce.admin import requests
from quiesce.admin.dashboard.finding import bulk_actions, filter_form
from quiesce.admin.dashboard.instance.causes import causes_of
from quiesce.admin.dashboard.reading import reading
from quiesce.admin.dashboard.rendering import render
from quiesce.admin.dashboard.visit import Visit
from quiesce.model.durations import to_datetime
from quiesce.model.errors import DatabaseUnavailable, QuiesceError
from quiesce.model.views import InstanceSummary
from quiesce.storage.finding import search
from quiesce.storage.reports import listing

_ROWS = 50
_SEARCH_TIME = 0.5


async def instances(visit: Visit) -> Response:
    parameters, store = visit.request.query_params, visit.node.store
    filters, cursor = filter_form.filters_of(parameters.multi_items()), parameters.get("cursor") or None
    items: list[InstanceSummary] = []
    query, found, problem = requests.InstanceQuery.of({}), search.Found([], None), None
    async with reading(visit):
        workflows = await visit.operations.workflows(requests.Paging.of({"limit": requests.MAX_LIMIT}))
        try:
            query = filter_form.search_of(filters, to_datetime(store.clock.now()), limit=_ROWS, cursor=cursor)
            found = await store.read(search.find, query, query.limit, query.cursor, _SEARCH_TIME)
            items = await store.read(listing.summarise, found.keys)
        except DatabaseUnavailable:
            raise
        except QuiesceError as error:
            problem = str(error)
            # The template passes them on as keywords, where a made-up name could be one of Jinja's own.
            filters = {name: value for name, value in filters.items() if name in filter_form.TITLES}
        causes = await causes_of(visit, items)
    if query.status:
        filters["status"] = ",".join(query.status)
    shown, folded = filter_form.fields(filters, [workflow.name for workflow in workflows.items])
    return render(
        visit,
        "finding/instances",
        400 if problem else 200,
        items=items,
        causes=causes,
        found=found,
        query=query,
        problem=problem,
        filters=filters,
        filter_query=filter_form.query_of(filters),
        shown=shown,
        folded=folded,
        actions=[it for it in bulk_actions.ACTIONS.values() if it.repair.statuses_in(query)],
        workflows=workflows.items,
    )
