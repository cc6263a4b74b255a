"""A bulk action's two requests. The first counts, and the second acts on the instances that the first has counted."""

from typing import NamedTuple

from starlette.responses import Response

from quiesce.admin import bulk, requests
from quiesce.admin.dashboard.finding import bulk_counts, filter_form
from quiesce.admin.dashboard.reading import reading
from quiesce.admin.dashboard.reasons import check_reason
from quiesce.admin.dashboard.rendering import render
from quiesce.admin.dashboard.visit import Form, Visit
from quiesce.model.durations import to_datetime
from quiesce.model.errors import NotFound, UsageError
from quiesce.model.filters import PastMoment
from quiesce.model.names import MAX_NAME
from quiesce.model.skips import Skip
from quiesce.storage.finding import search
from quiesce.storage.instances import repairs
from quiesce.storage.schema.instance import id_of
from quiesce.web.auth import MANAGE
from quiesce.web.forms import parse_encoded

_SEPARATOR = "/"
"""No id has it."""
# A character takes up to 12 bytes in a form.
_ROOM_FOR_IDS = bulk_counts.MOST * 12 * (MAX_NAME + 1)


class Action(NamedTuple):
    name: str
    done: str
    repair: bulk.Action
    option: str | None
    others: Skip
    """Why it skips the statuses that it does not apply to."""
    is_risky: bool = False


ACTIONS = {
    it.name: it
    for it in (
        Action("retry", "Retried", bulk.RETRY, "fromStep", Skip.NOT_RETRYABLE),
        Action("pause", "Paused", bulk.PAUSE, "children", Skip.ENDED),
        Action("resume", "Resumed", bulk.RESUME, None, Skip.ENDED),
        Action("cancel", "Cancelled", bulk.CANCEL, "force", Skip.ENDED, is_risky=True),
        Action("delete", "Deleted", bulk.DELETE, None, Skip.NOT_ENDED, is_risky=True),
    )
}


class _Options(requests.Retry, requests.Cancel, requests.PauseInstance):
    pass


class _Counted(requests.Request):
    at: PastMoment


async def count(visit: Visit) -> Response:
    action, form = await _read(visit)
    store, filters = visit.node.store, _filters(form)
    now, request = store.clock.now(), _request(visit, action, form)
    wanted = filter_form.search_of(filters, to_datetime(now), cursor=form.get("cursor") or None)
    async with reading(visit):
        if "ticked" in form:
            found = await store.read(bulk_counts.of_ticked, action.name, wanted, _keys(visit, form["ticked"]), request)
        else:
            arguments = (action.name, action.repair, wanted, wanted.cursor, request)
            found = await store.read(bulk_counts.of_matches, *arguments)
    return render(
        visit,
        "finding/bulk_count",
        action=action,
        count=found,
        ids=_SEPARATOR.join(found.ids),
        # The database's clock may be ahead of this node's estimate of it.
        at=to_datetime(max(now, found.newest)).isoformat(),
        form=form,
        request=request,
        described=filter_form.described(filters),
        needs_reason=_needs_reason(action, form),
    )


async def confirm(visit: Visit) -> Response:
    action, form = await _read(visit)
    check_reason(form, is_required=_needs_reason(action, form))
    store, request = visit.node.store, _request(visit, action, form)
    at, keys = _Counted.of({"at": form.get("at")}).at, _keys(visit, form.get("ids", ""))
    wanted = filter_form.search_of(_filters(form), at)
    # An id may have been used again since the count.
    wanted = wanted.model_copy(update={"until": min(wanted.until or at, at)})
    async with reading(visit):
        matching = await store.read(search.still_matching, wanted, keys)
    changed = {id_of(key): Skip.CHANGED for key in keys if key not in matching}
    keys = [key for key in keys if key in matching]
    ids, skipped = await visit.operations.repair_found(action.repair, wanted, keys, request)
    followed = [id for id, reason in skipped.items() if reason is Skip.WITH_PARENT]
    skipped = changed | {id: reason for id, reason in skipped.items() if reason is not Skip.WITH_PARENT}
    return render(
        visit, "finding/bulk_outcome", action=action, ids=ids + followed, skipped=bulk_counts.by_reason(skipped)
    )


async def _read(visit: Visit) -> tuple[Action, Form]:
    name = visit.request.path_params["action"]
    visit.principal.require(MANAGE)
    form = await visit.form(room=_ROOM_FOR_IDS)
    if name not in ACTIONS:
        raise NotFound(f"there is no bulk action {name!r:.60}")
    return ACTIONS[name], form


def _needs_reason(action: Action, form: Form) -> bool:
    return action.is_risky and "ticked" not in form


def _filters(form: Form) -> filter_form.Filters:
    return filter_form.filters_of(parse_encoded(form.get("filter", "")))


def _request(visit: Visit, action: Action, form: Form) -> repairs.Request:
    given = _Options.of({name: form[name] for name in ("reason", action.option) if name and form.get(name)})
    return repairs.Request(visit.principal.name, given.reason, given.force, given.from_step, given.children)


def _keys(visit: Visit, ids: str) -> list[str]:
    if not ids or ids.count(_SEPARATOR) >= bulk_counts.MOST:
        raise UsageError(f"select between 1 and {bulk_counts.MOST:,} instances")
    return [visit.node.gateway.key(id) for id in dict.fromkeys(ids.split(_SEPARATOR))]
