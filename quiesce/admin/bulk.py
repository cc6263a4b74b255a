"""Applies one repair to many instances, in short writes, and tells why it skipped any."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from quiesce.admin import requests
from quiesce.model.errors import UsageError
from quiesce.model.filters import InstanceFilter
from quiesce.model.skips import Skip
from quiesce.model.statuses import TERMINAL, Status
from quiesce.model.views import Affected
from quiesce.runtime.client import jobs
from quiesce.storage.cleanup import deletion
from quiesce.storage.finding import search
from quiesce.storage.instances import repairs, retries
from quiesce.storage.instances.repairs import Repaired
from quiesce.storage.schema.instance import id_of
from quiesce.storage.store import Store
from quiesce.storage.transaction.batch import Batch
from quiesce.storage.transaction.reader import Reader

_BATCH = 200
_LIVE = frozenset(Status) - TERMINAL
_MAY_FOLLOW_PARENT = (Skip.CHANGED, Skip.ENDED, Skip.NOT_RETRYABLE, Skip.COMPENSATING)


class Action(NamedTuple):
    operation: Callable[[Batch, Sequence[str], repairs.Request], Repaired]
    statuses: frozenset[Status]
    """Those that it applies to."""

    def statuses_in(self, wanted: InstanceFilter) -> frozenset[Status]:
        return self.statuses.intersection(wanted.status or Status)


RETRY = Action(repairs.retry_all, frozenset(retries.RETRYABLE))
PAUSE = Action(repairs.pause_all, _LIVE)
RESUME = Action(repairs.resume_all, _LIVE)
CANCEL = Action(repairs.cancel_all, _LIVE)
DELETE = Action(deletion.delete_all, TERMINAL)


def require_filter(wanted: InstanceFilter) -> None:
    if all(getattr(wanted, name) in (None, []) for name in InstanceFilter.model_fields):
        raise UsageError("give a filter, such as status or workflow: without one this would reach every instance")


def with_statuses(wanted: InstanceFilter, statuses: frozenset[Status]) -> InstanceFilter:
    return wanted.model_copy(update={"status": sorted(statuses)})


def all_keys(reader: Reader, wanted: InstanceFilter) -> list[str]:
    """Oldest first, so that retried instances run in the order accepted, and parents are deleted before children."""
    found = search.find(reader, wanted, requests.MAX_LIMIT, None)
    places = found.places
    while found.next_cursor is not None:
        found = search.find(reader, wanted, requests.MAX_LIMIT, found.next_cursor)
        places += found.places
    return [place.key for place in sorted(places)]


async def apply(
    store: Store, action: Action, statuses: frozenset[Status], keys: list[str], request: repairs.Request
) -> Repaired:
    """Repair those of the instances that still have one of `statuses`. They may have changed since they were found."""
    ids: list[str] = []
    skipped: dict[str, Skip] = {}
    reached: set[str] = set()
    for start in range(0, len(keys), _BATCH):
        part = keys[start : start + _BATCH]
        repaired, parents = await store.write(_repair, action, statuses, part, request, locks=part)
        await jobs.reach_members_of_any(store, part)
        ids += repaired.ids
        reached.update(repaired.ids)
        for id in map(id_of, part):
            if id not in reached:
                skipped[id] = repaired.skipped.get(id, Skip.CHANGED)
                if skipped[id] in _MAY_FOLLOW_PARENT and parents.get(id) in reached and action in (RETRY, CANCEL):
                    skipped[id] = Skip.WITH_PARENT
                    reached.add(id)
    return Repaired(ids, skipped)


def _repair(
    batch: Batch, action: Action, statuses: frozenset[Status], keys: list[str], request: repairs.Request
) -> tuple[Repaired, dict[str, str]]:
    """Also gives the id of each child's parent."""
    instances = batch.lock(keys)
    parents = {it.id: id_of(it.parent) for it in instances if it.parent and not it.detached}
    return action.operation(batch, [it.key for it in instances if it.status in statuses], request), parents


def affected(ids: list[str], skipped: dict[str, Skip]) -> Affected:
    reasons = Counter(reason.value for reason in skipped.values())
    return Affected(count=len(ids), ids=ids[: requests.MAX_LIMIT], skipped=reasons)
