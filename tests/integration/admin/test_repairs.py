import logging

import pytest

from quiesce import DatabaseUnavailable
from quiesce.admin import bulk
from quiesce.runtime.node import monitor
from tests.support.hosts import admin, advance, reaches
from tests.support.operating import Shop, audited, lose_notifications, refusal
from tests.support.waiting import eventually


@pytest.fixture
def shop(database_url, monkeypatch):
    lose_notifications(monkeypatch)
    return Shop(database_url)


async def test_a_paused_workflow_waits_through_restarts_while_others_run(shop):
    async with shop.host() as host:
        for _ in range(2):
            assert await admin(host, "POST", "workflows/quick/pause") == {
                "name": "quick",
                "versions": [1],
                "paused": True,
            }
        await host.submit("quick", 1, id="held")
        typo = await refusal(host, "POST", "workflows/quik/pause")
        assert (typo["code"], "did you mean quick" in typo["detail"]) == ("workflow-not-found", True)
    async with shop.host() as host, shop.host(run="none") as web:
        await reaches(await host.submit("approval"), "Suspended")
        assert shop.ran == []
        first = await admin(web, "GET", "workflows?limit=3")
        rest = await admin(web, "GET", f"workflows?cursor={first['nextCursor']}")
        assert [it["paused"] for it in first["items"] + rest["items"]] == [False, False, False, True]
        await admin(web, "POST", "workflows/quick/resume")
        assert await host.handle("held").result() == 1
        assert len(await audited(web, "WorkflowPauseRequested")) == 1


async def test_one_instance_pauses_at_its_next_step_boundary(shop):
    async with shop.host() as worker, shop.host(run="none") as web:
        held, free = await shop.running(worker, "held"), await shop.running(worker, "free")
        for _ in range(2):
            await admin(web, "POST", "instances/held/pause")
        await eventually(lambda: any(cycle.pausing for cycle in worker._node().registry.cycles()))
        shop.gate.set()
        await free.result()
        await reaches(held, "Paused")
        assert shop.steps_of("held") == ["first"]
        await admin(web, "POST", "instances/held/resume")
        await held.result()
        assert shop.steps_of("held") == ["first", "second"]
        assert [it["event"] for it in await audited(web)] == ["InstancePauseRequested", "InstanceResumeRequested"]
        assert (await refusal(web, "POST", "instances/held/pause"))["code"] == "instance-ended"


async def test_a_paused_instance_keeps_its_signals_and_its_delay(shop):
    async with shop.host() as host:
        waiting, delayed = await host.submit("approval", id="w"), await host.submit("quick", 1, id="d", delay="1m")
        await reaches(waiting, "Suspended")
        for id in "wd":
            assert (await admin(host, "POST", f"instances/{id}/pause"))["status"] == "Paused"
        assert (await admin(host, "POST", "instances/w/signals/approved", "yes"))["status"] == "Paused"
        assert (await admin(host, "POST", "instances/d/resume"))["heldBy"] == "delay"
        assert shop.ran == []
        await admin(host, "POST", "instances/w/resume")
        advance("1m", host)
        assert (await waiting.result(), await delayed.result()) == ("yes", 1)


async def test_resume_releases_an_interrupted_instance(shop):
    async with shop.host() as host:
        await shop.running(host, "a")
        await host.drain(force=True)
        assert (await admin(host, "POST", "instances/a/resume"))["status"] == "Pending"


async def test_retry_keeps_successes_and_from_step_forgets_the_rest(shop):
    async with shop.host() as host:
        handle = await host.submit("fragile", id="f")
        await reaches(handle, "Faulted")
        unknown = await refusal(host, "POST", "instances/f/retry", {"fromStep": "z"})
        assert (unknown["code"], (await handle.describe()).status) == ("step-not-found", "Faulted")
        await admin(host, "POST", "instances/f/retry")
        await reaches(handle, "Faulted")
        shop.is_broken = False
        await admin(host, "POST", "instances/f/retry", {"fromStep": "b", "reason": "fixed"})
        await handle.result()
        assert shop.steps_of("f") == list("abccbc")
        assert (await refusal(host, "POST", "instances/f/retry"))["code"] == "not-retryable"
        assert [(it["by"], it["payload"]) for it in await audited(host)] == [
            ("operator", {"id": "f", "reason": None, "fromStep": None}),
            ("operator", {"id": "f", "reason": "fixed", "fromStep": "b"}),
        ]


async def test_only_a_cancel_that_changes_something_is_audited(shop):
    async with shop.host() as host:
        await shop.running(host, "a")
        await (await host.submit("quick", id="b")).result()
        answers = [await admin(host, "POST", f"instances/{id}/cancel") for id in "aab"]
        assert [it["status"] for it in answers] == ["Cancelled", "Cancelled", "Finished"]
        assert [it["payload"]["id"] for it in await audited(host)] == ["a"]


async def test_bulk_cancel_and_retry_reach_only_what_the_filter_finds(shop, monkeypatch):
    monkeypatch.setattr(bulk, "_BATCH", 4)
    ids = [f"eu-{n:02}" for n in range(10)]
    async with shop.host(max_cycles=1) as host:
        await host.pause()
        for id in [*ids, "us-1"]:
            await host.submit("quick", id=id)
        await host.submit("approval", id="eu-other")
        for empty in (None, {"reason": "oops"}, {"status": []}, {"workflow": None}, {"workflow": ""}, {"worklow": "x"}):
            assert (await refusal(host, "POST", "instances/cancel", empty))["status"] == 400
        assert (await refusal(host, "POST", "instances/cancel?id=eu", {"id": "us"}))["status"] == 400

        assert await admin(host, "POST", "instances/cancel?id=eu-", {"workflow": "quick"}) == {"count": 10, "ids": ids}
        assert (await admin(host, "POST", "instances/cancel", {"id": "eu-0"}))["count"] == 0
        assert (await admin(host, "POST", "instances/retry", {"status": "faulted"}))["count"] == 0
        assert (await admin(host, "POST", "instances/retry", {"status": "canceled"}))["ids"] == ids
        await host.resume()
        await host.handle(ids[-1]).result()
        assert [id for id, _ in shop.ran] == ["us-1", *ids]
        for event in ("InstanceCancelRequested", "InstanceRetryRequested"):
            assert [id for entry in await audited(host, event) for id in entry["payload"]["ids"]] == ids


async def test_a_bulk_cancel_spares_an_instance_that_has_left_the_filters_status(shop, monkeypatch):
    async with shop.host() as host:
        handle = await shop.running(host, "a")
        monkeypatch.setattr(bulk, "all_keys", lambda reader, wanted: [host._node().store.key("a")])
        assert (await admin(host, "POST", "instances/cancel", {"status": "Pending"}))["count"] == 0
        assert (await handle.describe()).status == "Executing"


async def test_a_log_level_reaches_every_node_and_goes_back(shop):
    target = logging.getLogger("shop.payments")
    target.setLevel(logging.ERROR)
    async with shop.host() as one, shop.host() as other:
        answer = await admin(one, "POST", "log-level", {"logger": target.name, "level": " debug", "for": "1m"})
        assert (answer["level"], target.level) == ("DEBUG", logging.DEBUG)
        await other.status()
        await one.__aexit__()
        assert target.level == logging.DEBUG
        advance("1m", other)
        await eventually(lambda: target.level == logging.ERROR)
        await admin(other, "POST", "log-level", {"logger": target.name, "level": "warn"})
        assert target.level == logging.WARNING
    assert target.level == logging.ERROR


async def test_a_log_level_goes_back_while_the_database_is_away(shop, monkeypatch):
    def fail(*args):
        raise DatabaseUnavailable("away")

    target = logging.getLogger("shop.refunds")
    async with shop.host() as host:
        await admin(host, "POST", "log-level", {"logger": target.name, "level": "debug", "for": "1m"})
        monkeypatch.setattr(monitor, "read_poll", fail)
        await eventually(lambda: host._node().monitor.error)
        assert target.level == logging.DEBUG
        advance("1m", host)
        await eventually(lambda: target.level == logging.NOTSET)
