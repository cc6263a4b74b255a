"""Walks the distinct values of an index with one probe each, however many rows lie between them."""

import functools
from collections.abc import Iterable
from typing import Any

from sqlalchemy import CompoundSelect, Select, func, select, union_all

from quiesce.model.statuses import Status
from quiesce.storage.backends.statements import Statement, param
from quiesce.storage.schema.tables import instances
from quiesce.storage.transaction.reader import Reader

_i = instances.c
_next_workflow = (
    select(_i.workflow).where(_i.scope == param("scope"), _i.workflow > param("after")).order_by(_i.workflow).limit(1)
)
_NEXT_WORKFLOW = Statement(_next_workflow.where(_i.status == param("status")))
_NEXT_QUEUE = Statement(
    select(_i.queue).where(_i.queue > param("after"), _i.queue < param("before")).order_by(_i.queue).limit(1)
)
QUEUE_LENGTH = Statement(select(func.count()).where(_i.queue == param("queue")))


def in_each_status(query: Select[Any], statuses: Iterable[Status]) -> CompoundSelect[Any]:
    """A query of the instances, once for each status.

    It is one statement, since an instance that changes its status between two would be in neither, or in both.
    """
    return union_all(*(select(query.where(_i.status == it.value).subquery()) for it in sorted(statuses)))


def workflows_in(reader: Reader, statuses: frozenset[Status]) -> list[str]:
    """The workflows that have an instance in one of the statuses, of which there must be some."""
    found: list[str] = []
    after = ""
    while (after := reader.value(_next_workflow_in(statuses), after=after)) is not None:
        found.append(after)
    return found


@functools.lru_cache(maxsize=64)
def _next_workflow_in(statuses: frozenset[Status]) -> Statement:
    return Statement(select(func.min(in_each_status(_next_workflow, statuses).subquery().c.workflow)))


def status_groups(reader: Reader, statuses: Iterable[Status]) -> list[tuple[Status, str]]:
    """Each pair of status and workflow that has an instance. It can miss one whose status changes meanwhile."""
    groups: list[tuple[Status, str]] = []
    frontier = [(status, "") for status in statuses]
    while frontier:
        found = reader.gather(*((_NEXT_WORKFLOW, {"status": it.value, "after": after}) for it, after in frontier))
        frontier = [(status, rows[0][0]) for (status, _), rows in zip(frontier, found, strict=True) if rows]
        groups += frontier
    return groups


def ready_queues(reader: Reader) -> list[tuple[str, str, int]]:
    """The name, workflow and version of each ready queue that is not empty."""
    found = []
    # "0" is the character after "/", so this range holds exactly the ready queues.
    after, before = f"{reader.scope}/ready/", f"{reader.scope}/ready0"
    while (after := reader.value(_NEXT_QUEUE, after=after, before=before)) is not None:
        _, _, version, workflow = after.split("/", 3)
        found.append((after, workflow, int(version)))
    return found
