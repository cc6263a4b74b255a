"""The filters of the instances list: as the address has them, as the form shows them, and as a search takes them."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import urlencode

from quiesce.admin import requests
from quiesce.model.filters import last_instant_if_date
from quiesce.model.statuses import Hold, Status
from quiesce.web.forms import fields_of

Filters = dict[str, Any]


class Field(NamedTuple):
    name: str
    title: str
    hint: str = ""
    choices: Sequence[str] | None = None
    value: str = ""


_TIME = "2h, or a date"
_COMMON = [
    Field("workflow", "Workflow", choices=()),
    Field("status", "Status", choices=list(Status)),
    Field("label", "Label", "customer:42"),
    Field("since", "Created since", _TIME),
    Field("until", "Created until", _TIME),
    Field("endedSince", "Ended since", _TIME),
    Field("endedUntil", "Ended until", _TIME),
]
_RARE = [
    Field("id", "Id begins with"),
    Field("key", "Key"),
    Field("parent", "Parent"),
    Field("schedule", "Schedule"),
    Field("heldBy", "Held by", choices=list(Hold)),
    Field("stoppedBy", "Stopped by node"),
    Field("everInterrupted", "Ever interrupted", choices=("true", "false")),
    Field("error", "Error", "Type: message"),
]
TITLES = {"q": "Search", **{field.name: field.title for field in (*_COMMON, *_RARE)}}
_ALIASES = {name: field.alias or name for name, field in requests.InstanceQuery.model_fields.items()}
_VERBATIM = ("workflow", "parent", "label", "key", "schedule")
"""They come from links and lists, and may end in a space."""
_LAST_DAYS = ("until", "endedUntil")


def filters_of(query: Iterable[tuple[str, str]]) -> Filters:
    """The filters in a query, by the names that the form has for them, without the empty fields that it sends."""
    given = ((_ALIASES.get(name, name), value if name in _VERBATIM else value.strip()) for name, value in query)
    return fields_of((name, value) for name, value in given if value and name != "cursor")


def query_of(filters: Filters) -> str:
    return urlencode({name: value for name, value in filters.items() if name in TITLES}, doseq=True)


def search_of(filters: Filters, now: datetime, **paging: Any) -> requests.InstanceQuery:
    """Validate the filters. A date that ends a range includes its day, where the API takes its first instant."""
    ends = {name: last_instant_if_date(filters[name]) for name in _LAST_DAYS if isinstance(filters.get(name), str)}
    return requests.InstanceQuery.of(paging | filters | ends, now)


def described(filters: Filters) -> list[tuple[str, str]]:
    """The title and the value of each filter."""
    return [(title, value) for name, title in TITLES.items() for value in _values(filters, name)]


def fields(filters: Filters, workflows: Sequence[str]) -> tuple[list[Field], list[Field]]:
    """The fields that are in view, with every filter that is set, and those that are folded away."""
    common = [field._replace(choices=workflows) if field.name == "workflow" else field for field in _COMMON]
    shown = [*common, *(field for field in _RARE if field.name in filters)]
    return [it for field in shown for it in _filled(field, filters)], [it for it in _RARE if it.name not in filters]


def _filled(field: Field, filters: Filters) -> Iterator[Field]:
    for value in _values(filters, field.name) or [""]:
        is_listed = field.choices is None or not value or value in field.choices
        yield field._replace(value=value, choices=field.choices if is_listed else [value, *(field.choices or ())])


def _values(filters: Filters, name: str) -> list[str]:
    given = filters.get(name, [])
    values = [given] if isinstance(given, str) else given
    return [",".join(values)] if name == "status" and values else values
