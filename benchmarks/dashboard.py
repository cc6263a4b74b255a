"""How long each page and each kind of search of the dashboard takes among many instances."""

import re
import time
from datetime import datetime, timedelta

from benchmarks.copies import copy_instance
from benchmarks.workload import three, waiting
from quiesce import Context, Cron, Host, Retry, workflow
from tests.support.dashboard import logged_in
from tests.support.hosts import SECRET, reaches

_LOADS = 3
_OLDEST = 10**7 + 1
"""The number in the id of the first copy."""
_LOOKED_BACK = re.compile(r'looked back to <time datetime="(.*?)"')


def _decline() -> None:
    raise PermissionError("declined the order XX")


@workflow(on=[Cron("0 3 1 1 *", name="yearly")])
async def failing(ctx: Context) -> None:
    await ctx.step("charge", _decline, retry=Retry(1))


def _host(url):
    return Host([three, waiting, failing], database_url=url, admin_secret=SECRET, lease="1h")


async def _fill(url, count):
    async with _host(url) as host:
        labels = {"customer": "first", "region": "eu"}
        await (await host.submit(three, 0, id="order", labels=labels)).result()
        await reaches(await host.submit(waiting, id="review", labels=labels, key="Document"), "Suspended")
        await reaches(await host.submit(failing, id="payment", labels=labels), "Faulted")
    changes = {
        "value": f"CASE WHEN name = 'customer' THEN 'Customer-' || CAST(n % {count // 10} AS TEXT) ELSE value END",
        "submission_key": "submission_key || '-' || CAST(n AS TEXT)",
        "line": "line || CAST(n AS TEXT)",
        "error": "replace(error, 'XX', CAST(n AS TEXT) || ' by bank ' || substr('ABCDE', n % 5 + 1, 1))",
    }
    for id, percent in {"order": 85, "review": 10, "payment": 5}.items():
        copy_instance(url, id, count * percent // 100, ["quiesce_steps", "quiesce_labels", "quiesce_keys"], **changes)


def _pages(node):
    return {
        "overview": "",
        "overview_5d": "?window=5d",
        "node": f"nodes/{node}",
        "instances": "instances",
        "instance": "instances/order",
        "waiting_instance": f"instances/review-{_OLDEST}",
        "workflows": "workflows",
        "large_workflow_5d": "workflows/three?window=5d",
        "failing_workflow_5d": "workflows/failing?window=5d",
        "schedules": "schedules",
        "schedule": "schedules/yearly",
        "throttles": "throttles",
        "audit": "audit",
    }


# For each kind of search, a query with a hit and one without. A rare hit is among the oldest instances.
_SEARCHES = {
    "id": (f"q=ORDER-{_OLDEST}", "q=order-0"),
    "part_of_id": (f"q=w-{_OLDEST}", "q=nowhere"),
    "common_part": ("q=rder", "q=rder&status=Suspended"),
    "key": ("q=document-1", "q=document-x"),
    "label": ("q=customer-1", "q=customer-x"),
    "common_label": ("q=EU", "q=eu&status=Cancelled"),
    "two_labels": ("label=region:eu&label=customer:Customer-1", "label=region:eu&label=customer:none"),
    "status": ("status=Faulted", "status=Paused"),
    "id_prefix": ("id=payment-", "id=order-&workflow=waiting"),
    "created": ("until=23h", "until=2d"),
    "ended": ("endedSince=23h&endedUntil=22h", "endedSince=23h&workflow=waiting"),
    "error": ("status=Faulted&error=StepFailed", "status=Faulted&error=KeyError"),
    "interrupted": ("everInterrupted=false", "everInterrupted=true"),
    "without_index": ("error=StepFailed", "schedule=yearly"),
}
_COUNTS = {"retry": "status=Faulted", "cancel": "workflow=waiting", "delete": "q=nowhere"}


async def _slowest(request):
    """The milliseconds of the slowest load, which is usually the first, and the last response."""
    taken = []
    for _ in range(_LOADS):
        began = time.perf_counter()
        response = (await request()).raise_for_status()
        taken.append(time.perf_counter() - began)
    return max(taken) * 1000, response.text


async def measure(url, count):
    await _fill(url, count)
    return await time_everything(url)


async def time_everything(url):
    figures = {}
    async with _host(url) as host, logged_in(host) as visitor:
        newest = (await host.handle("order").describe()).created_at
        for name, page in _pages((await host.status()).state.generation_id).items():
            figures[f"{name}_ms"], _ = await _slowest(lambda page=page: visitor.get(page))
        for kind, queries in _SEARCHES.items():
            for name, query in zip((f"{kind}_hit", f"{kind}_miss"), queries, strict=True):
                figures[f"{name}_ms"], text = await _slowest(lambda query=query: visitor.get(f"instances?{query}"))
                has_rows, looked_back = "<tr data-key" in text, _LOOKED_BACK.search(text)
                if looked_back:
                    # The instances are spread evenly over one day.
                    days = (newest - datetime.fromisoformat(looked_back[1])) / timedelta(days=1)
                    figures[f"{name}_percent_read"] = 100 * days
                may_be_missed = kind == "part_of_id" and looked_back
                if has_rows != name.endswith("hit") and not may_be_missed:
                    raise AssertionError(f"{query} has {'a' if has_rows else 'no'} hit")
        csrf = await visitor.csrf()
        for action, query in _COUNTS.items():
            form = {"url": f"/admin/bulk/{action}", "data": {"csrf": csrf, "filter": query}}
            figures[f"count_to_{action}_ms"], _ = await _slowest(lambda form=form: visitor.client.post(**form))
    return figures | {"slowest_ms": max(value for name, value in figures.items() if name.endswith("_ms"))}
