"""Why bulk repairs skip instances, as they report it and as it is foreseen."""

import asyncio
from collections import Counter

from quiesce.admin import bulk
from quiesce.model.filters import InstanceFilter
from quiesce.storage.finding import bulk_outlook
from quiesce.storage.instances.repairs import Request
from tests.apps.trips import Trips, start
from tests.support.commands import invoke
from tests.support.hosts import admin, reaches
from tests.support.waiting import eventually


async def test_each_bulk_repair_says_why_it_skips_and_its_outlook_agrees(database_url):
    trips = Trips()
    async with trips.host(database_url) as host:
        store = host._node().store

        async def check(action, filters, count, skipped, unforeseen=None, **options):
            wanted = InstanceFilter(**filters)
            wanted = bulk.with_statuses(wanted, getattr(bulk, action.upper()).statuses_in(wanted))
            keys = await store.read(bulk.all_keys, wanted)
            outlooks = await store.read(bulk_outlook.read, action, keys, Request("test", **options))
            assert Counter(it.skip for it in outlooks if it.skip) == skipped
            answer = await admin(host, "POST", f"instances/{action}", filters | options)
            assert (answer["count"], answer.get("skipped", {})) == (count, skipped | (unforeseen or {}))

        async def has_a_waiting_child():
            return [it async for it in host.instances(parent="live-tour", status="Suspended")]

        async def has_its_schedule():
            return (await admin(host, "GET", "schedules"))["items"]

        await start(host, "failed-plain", error="no")
        await start(host, "failed-undone", error="no", undoes=True)
        await start(host, "failed-keyed", error="no", key="seat")
        await start(host, "live-keyed", waits=True, key="seat")
        undoing = await start(host, "live-undoing", waits=True, undoes=True)
        await start(host, "live-tour", "tour", waits=True, labels={"kind": "live"})
        await start(host, "tour", "tour", error="no", labels={"kind": "failed"})
        await eventually(has_a_waiting_child)
        await eventually(has_its_schedule)
        await reaches(host.handle((await admin(host, "POST", "schedules/kept/trigger"))["id"]), "Idle")
        trips.may_undo.clear()
        await undoing.cancel()
        await check("cancel", {"id": "live-undoing"}, 0, {"compensating": 1})
        await check("cancel", {"id": "live-undoing"}, 1, {}, force=True)
        await check("cancel", {"workflow": "tidy"}, 0, {"idle": 1})

        await host.pause()
        said = await asyncio.to_thread(invoke, "instances retry --id failed-u", QUIESCE_DATABASE_URL=database_url)
        assert "Retried 0 instances. Skipped 1: compensated, so a retry needs a step" in said.stdout
        await check("retry", {"id": "failed-u"}, 0, {"step-not-found": 1}, from_step="release")
        await check("retry", {"id": "failed-"}, 1, {"compensated": 1}, {"key-taken": 1})
        await check("retry", {"id": "failed-u"}, 1, {}, from_step="reserve")
        await check("delete", {"parent": "tour"}, 0, {"needed-by-parent": 1})
        await check("retry", {"label": "kind:failed"}, 1, {}, {"with-parent": 1})
        await check("cancel", {"label": "kind:failed"}, 1, {}, {"with-parent": 1}, force=True)
        await check("delete", {"label": "kind:failed"}, 2, {})

        await check("pause", {"id": "live-tour", "workflow": "tour"}, 1, {})
        await check("pause", {"id": "live-", "workflow": "tour"}, 0, {"already-paused": 1})
        await check("resume", {"label": "kind:live"}, 1, {"not-paused": 1})
        await check("pause", {"workflow": "tour"}, 1, {}, children=True)
        await check("pause", {"workflow": "tour"}, 0, {"already-paused": 1}, children=True)
        await check("pause", {"parent": "live-tour"}, 1, {})
