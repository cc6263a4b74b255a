"""N9: pausing and resuming a job with its members."""

import asyncio

import pytest

from quiesce import Client, Concurrency, InstanceEnded
from quiesce.runtime.client import jobs as walk
from quiesce.storage.instances import job_pauses, repairs
from quiesce.storage.records import job_changes
from tests.support import only_sqlite
from tests.support.hosts import admin, advance, reaches, stop_polling
from tests.support.jobs import Jobs, handle_of, infos, plan, plans, settles
from tests.support.operating import audited, refusal
from tests.support.waiting import eventually


async def pause_job(handle, *hosts):
    await handle.pause(children=True)
    for host in hosts:
        await asyncio.wrap_future(host._node().monitor.refresh())


async def test_a_job_pauses_at_any_depth_on_two_nodes_and_goes_on_after_a_restart(database_url):
    jobs = Jobs(database_url, held=["a", "b", "free", "orphan"])
    middle = plan("middle", map=plans("abcd"), limit=2)
    ended = plan("ended", spawn=[plan("orphan")])
    async with jobs.host(max_cycles=3) as one, jobs.host(max_cycles=3) as two, Client(database_url) as client:
        job = await client.submit("part", plan("job", detach=[plan("free")], stages=[[middle, ended], [plan("later")]]))
        running = {"Executing": "a b free orphan", "Finished": "ended"}
        await settles(one, Suspended="job middle", Pending="c d later", **running)
        await pause_job(job, one, two)
        jobs.let_go()
        await settles(one, Paused="job middle a b c d later orphan", Finished="ended free")
        assert [it["payload"]["children"] for it in await audited(one, "InstancePauseRequested")] == [True]
    jobs.held = {"c", "d"}
    jobs._gates.clear()
    async with jobs.host() as host:
        await host.handle(job.id).resume()
        await settles(host, Suspended="job middle", Executing="c d", Pending="later", Finished="a b ended free orphan")
        assert (await infos(host))["later"].held_by == "parent"
        jobs.let_go()
        assert await host.handle(job.id).result(timeout=60) == "job"
    assert len(jobs.ran) == len(set(jobs.ran))


@pytest.mark.parametrize(
    "family", [{"map": plans("abc", short=True), "limit": 1}, {"stages": [[it] for it in plans("abc", short=True)]}]
)
async def test_a_child_that_ends_releases_none_even_before_the_pause_has_reached_them(database_url, family):
    jobs = Jobs(database_url, held="ab")
    async with jobs.host() as host:
        job = await host.submit("part", plan("job", **family))
        await settles(host, Suspended="job", Executing="a", Pending="b c")
        store = host._node().store
        await store.write(repairs.pause, store.key(job.id), repairs.Request("test", children=True))
        jobs.let_go("a")
        await eventually(lambda: _has_status(host, "b", "Paused"))
        assert "b" not in jobs.ran
        await job.resume()
        await settles(host, Suspended="job", Finished="a", Executing="b", Pending="c")


async def _has_status(host, name, status):
    return (await infos(host))[name].status == status


async def test_children_that_a_member_starts_before_it_hears_are_paused(database_url):
    jobs = Jobs(database_url, held=["middle"])
    async with jobs.host() as host:
        job = await host.submit("part", plan("job", map=[plan("middle", detach=[plan("free")], map=plans("ab"))]))
        await settles(host, Suspended="job", Executing="middle")
        stop_polling(host._node())
        await job.pause(children=True)
        jobs.let_go()
        await settles(host, Paused="job middle a b", Finished="free")
        await job.resume()
        assert await job.result(timeout=60) == "job"


@only_sqlite
async def test_resume_leaves_what_an_operator_paused_and_a_job_within_the_job(database_url):
    jobs = Jobs(database_url, held=["before", "during", "x", "y", "plain"])
    members = [*plans(["before", "during", "plain"]), plan("inner", map=[plan("x")]), plan("own", map=[plan("y")])]
    async with jobs.host() as host:
        job = await host.submit("part", plan("job", map=members))
        await settles(host, Suspended="job inner own", Executing="before during plain x y")
        for name in ("before", "own"):
            await (await handle_of(host, name)).pause()
        await (await handle_of(host, "inner")).pause(children=True)
        await job.pause(children=True)
        await (await handle_of(host, "during")).pause()
        jobs.let_go()
        await settles(host, Paused="job inner own before during plain x y")
        await job.resume()
        await settles(host, Suspended="job", Paused="inner own before during x", Finished="plain y")
        assert (await admin(host, "POST", "instances/resume", {"parent": job.id}))["count"] == 4
        assert await job.result(timeout=60) == "job"


@only_sqlite
async def test_a_member_that_is_resumed_runs_and_one_that_is_retried_waits(database_url):
    jobs = Jobs(database_url, held="xb")
    jobs.broken = {"bad"}
    async with jobs.host() as host:
        job = await host.submit("part", plan("job", map=[plan("a", map=[plan("x")]), *plans(["b", "bad"])]))
        await settles(host, Suspended="job a", Executing="x b", Faulted="bad")
        assert (await admin(host, "POST", "instances/pause", {"id": job.id, "children": True}))["ids"] == [job.id]
        jobs.let_go()
        await settles(host, Paused="job a x b", Faulted="bad")
        jobs.broken.clear()
        assert (await (await handle_of(host, "bad")).retry()).status == "Paused"
        await (await handle_of(host, "a")).resume()
        await settles(host, Paused="job b bad", Finished="a x")
        await job.resume()
        await settles(host, Finished="job a x b bad")
        assert "give a filter" in (await refusal(host, "POST", "instances/pause", {"children": True}))["detail"]


async def test_a_cancel_of_a_paused_job_leaves_nothing_paused(database_url):
    jobs = Jobs(database_url, held=["a", "b", "b:undo", "orphan"])
    members = [*plans("ab", undo=True), plan("ended", spawn=[plan("orphan")])]
    async with jobs.host() as host:
        job = await host.submit("part", plan("job", map=members))
        await settles(host, Suspended="job", Executing="a b orphan", Finished="ended")
        await (await handle_of(host, "b")).cancel()
        await jobs.begun("b:undo")
        await job.pause(children=True)
    jobs.let_go()
    async with jobs.host() as host:
        await settles(host, Paused="job a b orphan", Finished="ended")
        await host.handle(job.id).cancel()
        await settles(host, Cancelled="job a b", Finished="ended orphan")
    assert "a:undo" in jobs.ran


@only_sqlite
async def test_a_root_that_ends_before_it_hears_can_still_be_resumed(database_url):
    jobs = Jobs(database_url, held=["job:last", "a"])
    async with jobs.host() as host:
        job = await host.submit("part", plan("job", spawn=[plan("a")]))
        await jobs.begun("job:last", "a")
        await job.pause(children=True)
        jobs.let_go()
        await settles(host, Finished="job", Paused="a")
        await job.resume()
        await settles(host, Finished="job a")
        with pytest.raises(InstanceEnded):
            await job.resume()


@only_sqlite
async def test_a_limit_and_an_operators_hold_come_back(database_url):
    def key(plan):
        return plan.get("key", plan["name"])

    jobs = Jobs(database_url, held=["cut", "a", "b"], auto_resume=False, concurrency=Concurrency(1, key=key))
    async with jobs.host(max_cycles=1) as host:
        job = await host.submit("part", plan("job", map=[plan("cut"), *plans("ab", key="shared")]))
        await jobs.begun("cut")
    async with jobs.host(run="none") as host:
        await host.handle(job.id).pause(children=True)
        await settles(host, Paused="job cut a b")
    async with jobs.host() as host:
        await host.handle(job.id).resume()
        await settles(host, Suspended="job", Interrupted="cut", Executing="a", Pending="b")
        found = await infos(host)
        assert (found["cut"].held_by, found["b"].held_by) == ("operator", "concurrency")


@pytest.mark.parametrize("repair", ["resume", "cancel"])
async def test_a_repeat_reaches_the_members_that_its_first_call_has_left(database_url, repair):
    jobs = Jobs(database_url, held=["0"])
    async with jobs.host() as host:
        job = await host.submit("part", plan("job", map=plans("01"), limit=1))
        await jobs.begun("0")
        await reaches(job, "Suspended")
        await job.pause(children=True)
        store = host._node().store
        await store.write(getattr(repairs, repair), store.key(job.id), repairs.Request("one who dies"))
        await getattr(job, repair)()
        assert await store.read(job_changes.unfinished_among, [store.key(job.id)]) == []
        assert [it.id async for it in host.instances(status="Paused")] == []


async def test_a_large_job_takes_short_writes_and_a_node_finishes_what_its_caller_began(database_url, monkeypatch):
    monkeypatch.setattr(walk, "MEMBERS_AT_ONCE", 4)
    jobs = Jobs(database_url, held=["0"])
    sizes, apply = [], job_pauses.apply
    monkeypatch.setattr(
        job_pauses, "apply", lambda batch, change, keys: sizes.append(len(keys)) or apply(batch, change, keys)
    )
    async with jobs.host(recovery_interval="100ms") as host:
        job = await host.submit("part", plan("job", map=plans("0123456789"), limit=1))
        await jobs.begun("0")
        await reaches(job, "Suspended")
        store = host._node().store
        await store.write(repairs.pause, store.key(job.id), repairs.Request("one who dies", children=True))
        advance("6s", host)
        await settles(host, Executing="0", Paused="job 1 2 3 4 5 6 7 8 9")
        assert sizes == [4, 4, 2]
        await job.resume()
        stale = job_pauses.Change(store.key(job.id), pauses=True)
        assert await store.write(apply, stale, [store.key(jobs.ids["0"])]) is None
        jobs.let_go()
        assert await job.result(timeout=60) == "job"
