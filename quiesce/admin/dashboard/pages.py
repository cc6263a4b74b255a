"""The dashboard's pages: each reads its data and renders its template."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import urlencode

from starlette.responses import Response

from quiesce.admin import requests
from quiesce.admin.dashboard.reading import reading
from quiesce.admin.dashboard.rendering import render
from quiesce.admin.dashboard.visit import Visit
from quiesce.model.errors import DatabaseUnavailable, QuiesceError
from quiesce.model.views import InstanceSummary, Page
from quiesce.web.forms import fields_of

_ROWS = 50
_FILTERS = {field.alias for field in requests.InstanceQuery.model_fields.values()}
_VERBATIM = ("parent", "label")
_EVERYTHING = {"limit": requests.MAX_LIMIT}


def filters_of(query: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """Return the filters in a query, without the empty fields that a form sends.

    Values are stripped, except for `parent` and `label`, which come from links and may end in a space.
    """
    given = ((name, value if name in _VERBATIM else value.strip()) for name, value in query if name != "cursor")
    return fields_of((name, value) for name, value in given if value)


async def instances(visit: Visit) -> Response:
    parameters = visit.request.query_params
    filters = filters_of(parameters.multi_items())
    page = Page[InstanceSummary](items=[])
    problem = None
    wanted = []
    async with reading(visit):
        workflows = (await visit.operations.workflows(requests.Paging.of(_EVERYTHING))).items
        try:
            query = requests.InstanceQuery.of({"limit": _ROWS, "cursor": parameters.get("cursor") or None, **filters})
            page = await visit.operations.instances(query)
            wanted = query.status
        except DatabaseUnavailable:
            raise
        except QuiesceError as error:
            problem = str(error)
            # The template passes them on as keywords, where a made-up name could be one of Jinja's own.
            filters = {name: value for name, value in filters.items() if name in _FILTERS}
    narrowing = {name: value for name, value in filters.items() if name != "limit"}
    return render(
        visit,
        "instances",
        400 if problem else 200,
        page=page,
        problem=problem,
        filters=filters,
        filter_query=urlencode(narrowing, doseq=True),
        wanted=wanted,
        workflows=[workflow.name for workflow in workflows],
        is_first_page=not parameters.get("cursor"),
    )
