"""The workloads of debounced submissions, their labels, and forks: the workflows, their clients and their checks."""

import asyncio
import collections

from quiesce import Context, workflow
from tests.chaos.ledger import note
from tests.chaos.steps import step

DRAFTS = 4


@workflow(labels=lambda draft: {"draft": draft})
async def indexer(ctx: Context, draft: str) -> str:
    await step(ctx, "index")
    return draft


@workflow
async def editor(ctx: Context) -> None:
    """Its id is the key of the drafts that its client sends."""


@workflow
async def essay(ctx: Context) -> None:
    await step(ctx, "outline")
    await step(ctx, "write")


async def send_drafts(cluster, key):
    """Some come within the debounce's period of the one before, and some after it."""
    for n in range(DRAFTS):
        draft = f"{key}.{n}"
        body = {"workflow": "indexer", "input": draft, "id": draft, "debounce": {"key": key, "period": 0.2}}
        await _post(cluster, key, "instances", body)
        await asyncio.sleep(0.1 * n)
    note("revised", key)


async def fork(cluster, id):
    """Call once the instance has ended."""
    await _post(cluster, id, f"instances/{id}/fork", {"fromStep": "write", "id": f"{id}.fork"})
    note("revised", id)


async def _post(cluster, id, route, body):
    answer = await cluster.post(route, body)
    if not answer.is_success:
        note("refused", id, value=f"POST {route} answered {answer.status_code} {answer.text:.200}")


def _undisturbed(evidence, workflow):
    """The orders that no failover came near. These clients do not send again what one has taken."""
    failovers = list(zip(evidence.noted("lagging"), evidence.noted("promoted"), strict=False))
    for (order,) in evidence.groups_of(workflow):
        asked, revised = evidence.noted("asked", order.id), evidence.noted("revised", order.id)
        # The replica is cut off a moment before that is noted.
        if revised and not any(asked[0].line < over.line and cut.time < revised[0].time + 5 for cut, over in failovers):
            yield order.id


def check_debounces(evidence):
    results = {id: evidence.result(id) for id, step in evidence.runs if step == "index"}
    labels = dict(evidence.stored.drafts)
    indexed = collections.Counter(results.values())
    for id, draft in sorted(results.items()):
        if labels.get(id) != draft:
            yield f"{id} indexed {draft}, and its label says {labels.get(id)}"
    for key in _undisturbed(evidence, "editor"):
        yield from (it.value for it in evidence.noted("refused", key))
        counts = [indexed[f"{key}.{n}"] for n in range(DRAFTS)]
        if counts[-1] != 1 or max(counts) > 1:
            yield f"the drafts of {key} were indexed {counts} times"


def check_forks(evidence):
    for id in _undisturbed(evidence, "essay"):
        yield from (it.value for it in evidence.noted("refused", id))
        runs = evidence.runs
        shared = [step for step in ("outline", "write") if runs.get((id, step)) == runs.get((f"{id}.fork", step))]
        status = evidence.status(f"{id}.fork")
        if shared != ["outline"] or status != "Finished" or evidence.noted("began", f"{id}.fork", "outline"):
            yield f"the fork of {id} is {status}, shares {shared} with it, and must copy the outline alone"
