"""Finds the instances that a bulk action would reach, so that it can be confirmed for exactly those."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from quiesce.admin import bulk
from quiesce.model.durations import Micros
from quiesce.model.filters import InstanceFilter
from quiesce.model.skips import Skip
from quiesce.model.statuses import Kind, Status
from quiesce.storage.finding import bulk_outlook, search
from quiesce.storage.finding.bulk_outlook import Outlook
from quiesce.storage.inspection import undone
from quiesce.storage.instances.repairs import Request
from quiesce.storage.reports import step_samples
from quiesce.storage.schema.instance import id_of
from quiesce.storage.transaction.reader import Reader

MOST = 10_000
"""One confirmation reaches no more. Their ids travel in its form."""
OTHERS = 1_000
_SEARCH_TIME = 0.4
_TIME_FOR_OTHERS = 0.05
_STEPS_OFFERED = 200
_COMPENSATED_READ = 30


class Steps(NamedTuple):
    """What a retry could begin from, judged by a sample."""

    names: list[str]
    first_undone: str | None
    """The earliest step that a compensation has undone."""
    stay_undone: list[str]
    """The undone steps that lie before the chosen one, and so would not run again."""


@dataclass(frozen=True)
class Count:
    ids: list[str]
    """Oldest first."""
    newest: Micros
    skipped: dict[Skip, list[str]]
    compensated: int
    steps: Steps
    rest: search.Found
    """Has a cursor if more may match than were looked at."""
    others: search.Found
    """The matches in a status that the action does not apply to."""


def of_matches(
    reader: Reader, name: str, action: bulk.Action, wanted: InstanceFilter, cursor: str | None, request: Request
) -> Count:
    def find(statuses: frozenset[Status], limit: int, seconds: float) -> search.Found:
        if not statuses:
            return search.Found([], None)
        return search.find(reader, bulk.with_statuses(wanted, statuses), limit, cursor, seconds)

    bulk.require_filter(wanted)
    found = find(action.statuses_in(wanted), MOST, _SEARCH_TIME)
    others = find(frozenset(wanted.status or Status) - action.statuses, OTHERS, _TIME_FOR_OTHERS)
    return _count(reader, name, found.keys, request, [], found, others)


def of_ticked(reader: Reader, name: str, wanted: InstanceFilter, keys: list[str], request: Request) -> Count:
    matching, nothing = search.still_matching(reader, wanted, keys), search.Found([], None)
    changed = [key for key in keys if key not in matching]
    return _count(reader, name, list(matching), request, changed, nothing, nothing)


def _count(
    reader: Reader,
    name: str,
    keys: list[str],
    request: Request,
    changed: list[str],
    rest: search.Found,
    others: search.Found,
) -> Count:
    outlooks = bulk_outlook.read(reader, name, keys, request)
    reached = [it for it in outlooks if it.skip is None]
    skips = {id_of(it.key): it.skip for it in outlooks if it.skip} | dict.fromkeys(map(id_of, changed), Skip.CHANGED)
    return Count(
        ids=[id_of(it.key) for it in reached],
        newest=max((it.created_at for it in reached), default=0),
        skipped=by_reason(skips),
        compensated=sum(it.is_compensated for it in reached),
        steps=_steps(reader, outlooks, request.from_step) if name == "retry" else Steps([], None, []),
        rest=rest,
        others=others,
    )


def by_reason(skipped: dict[str, Skip]) -> dict[Skip, list[str]]:
    """The ids for each reason, the most common first."""
    reasons = Counter(skipped.values()).most_common()
    return {reason: [id for id, its in skipped.items() if its is reason] for reason, _ in reasons}


def _steps(reader: Reader, outlooks: list[Outlook], chosen: str | None) -> Steps:
    candidates = [it for it in outlooks if it.skip is not Skip.NOT_RETRYABLE]
    compensated = [it.key for it in candidates if it.is_compensated][:_COMPENSATED_READ]
    sample = step_samples.read(reader, [*compensated, *(it.key for it in candidates)])
    calls = {key: [it.name for it in records if it.kind != Kind.COMPENSATION] for key, records in sample.items()}
    names = list(dict.fromkeys(name for its in calls.values() for name in its))
    firsts: set[str] = set()
    stay_undone: dict[str, None] = {}
    for key in compensated:
        found, its = undone.read(reader, key), calls.get(key, [])
        kept = its[: its.index(chosen)] if chosen in its else []
        if found is not None:
            firsts.add(found.first.name)
            stay_undone |= dict.fromkeys(call.name for call in found.calls if call.name in kept)
    first_undone = next((name for name in names if name in firsts), None)
    offered = dict.fromkeys([*names[:_STEPS_OFFERED], *filter(None, (first_undone, chosen))])
    return Steps(list(offered), first_undone, list(stay_undone))
