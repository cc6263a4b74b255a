"""The controls on the page of one instance, and what they warn of."""

import asyncio

import pytest
from playwright.async_api import expect

from quiesce import Context, InvalidValue, workflow
from quiesce.admin.dashboard import typed_json
from quiesce.storage.records import forgotten_steps
from tests.apps import standstill
from tests.apps.standstill import children_of, nothing
from tests.support.browsers import confirm, control
from tests.support.dashboard import logged_in
from tests.support.hosts import admin, advance, make_host, reaches
from tests.support.sql import query
from tests.support.waiting import eventually


class Travel:
    def __init__(self):
        self.broken = {"confirm"}
        self.done = []

        async def do(what):
            if what in self.broken:
                raise ConnectionError(f"{what} is down")
            self.done.append(what)
            return f"{what} {self.done.count(what)}"

        @workflow
        async def trip(ctx: Context):
            await ctx.step("quote", do, "quote")
            await ctx.step("charge", do, "charge")
            await ctx.compensate("refund", do, "refund")
            await ctx.step("book", do, "book")
            await ctx.compensate("unbook", do, "unbook")
            await ctx.step("confirm", do, "confirm")

        @workflow
        async def task(ctx: Context, what: str):
            return await ctx.step("do", do, what)

        @workflow
        async def tour(ctx: Context):
            return await ctx.map("legs", task, ["fly", "confirm", "sail"])

        @workflow
        async def cruise(ctx: Context):
            cabin = await ctx.spawn("reserve", task.call("reserve"))
            await ctx.step("plan", nothing)
            await ctx.join("reserved", cabin)
            await ctx.compensate("release", do, "release")
            await ctx.run("leg", trip.call())

        self.workflows = (trip, task, tour, cruise, standstill.approve, standstill.batch)


@pytest.fixture
def travel():
    return Travel()


@pytest.fixture
async def host(travel, sqlite_url):
    async with make_host(sqlite_url, *travel.workflows, lease="10m") as host:
        yield host


async def test_a_retry_of_a_compensated_instance_proposes_the_first_undone_step(page, host, travel):
    await reaches(await host.submit("trip", id="trip"), "Faulted")
    travel.broken.clear()
    await page.goto("instances/trip")
    await expect(page.locator("#why")).to_contain_text("Faulted with StepFailed")
    dialog = page.get_by_role("dialog")
    step, warning = dialog.get_by_label("From the step"), dialog.get_by_role("status")
    await control(page, "button", "Retry").click()
    await expect(dialog.locator(".undone li")).to_have_text(["Undone charge, by refund", "Undone book, by unbook"])
    await expect(step).to_have_value("charge")
    await step.fill("quote")
    await expect(warning).to_be_hidden()
    await page.keyboard.press("Escape")

    await page.locator(".step[data-key=confirm] summary").click()
    await control(page, "button", "Retry from this step").click()
    await expect(warning).to_contain_text("A retry from after charge builds on work that was undone")
    assert not await dialog.locator("form").evaluate("form => form.checkValidity()")
    await control(dialog, "button", "Begin at charge").click()
    await confirm(page, "Retry")
    await host.handle("trip").result()
    assert travel.done == ["quote", "charge", "book", "unbook", "refund", "charge", "book", "confirm"]

    await page.reload()
    before = ["charge", "book", "confirm", "unbook", "refund"]
    await expect(page.locator(".step.forgotten strong")).to_have_text(before)
    await expect(page.locator(".step.forgotten pre").first).to_have_text('"charge 1"')
    await expect(page.locator(".step[data-key=charge] pre")).to_have_text('"charge 2"')
    await expect(page.locator(".step.forgotten button")).to_have_count(0)


async def test_the_proposal_passes_over_a_failed_compensation_and_goes_back_to_a_spawn(travel, database_url):
    travel.broken.add("refund")
    async with make_host(database_url, *travel.workflows) as host, logged_in(host) as visitor:
        await reaches(await host.submit("cruise", id="cruise"), "Faulted")
        _, leg = await children_of(host, "cruise", 2)
        for id, proposed, *said in [
            (leg, "book", "charge may still be in effect, since refund failed", "Its parent cruise is Faulted"),
            ("cruise", "reserve", "Undone reserve", "Retry the child from a step first"),
        ]:
            assert f">Begin at {proposed}<" in (await visitor.get(f"instances/{id}")).text
            text = await visitor.read(f"instances/{id}")
            assert all(part in text for part in said), text


async def test_what_retries_forget_is_bounded_and_goes_with_the_instance(database_url):
    @workflow(retention="1h")
    async def long(ctx: Context):
        await asyncio.gather(*(ctx.step(f"part-{n}", nothing) for n in range(forgotten_steps.KEPT - 2)))
        await ctx.step("large", large)
        raise ValueError("never right")

    async def large():
        return "x" * 50_000

    def kept():
        return query(database_url, "SELECT retry, length(preview) AS size FROM quiesce_forgotten_steps")

    async with make_host(database_url, long, lease="3650d") as host:
        handle = await host.submit(long, id="long")
        for _ in range(2):
            await reaches(handle, "Faulted")
            await handle.retry((await admin(host, "GET", "instances/long/steps?limit=1"))["items"][0]["name"])
        await reaches(handle, "Faulted")
        rows = kept()
        retries = sorted(row["retry"] for row in rows)
        assert (len(rows), retries.count(retries[0])) == (forgotten_steps.KEPT, 1)
        assert max(row["size"] for row in rows) == forgotten_steps.PREVIEW + 1
        advance("2h", host)
        await eventually(lambda: not kept(), "retention")


async def test_a_parent_shows_its_children_and_says_when_it_needs_its_own_retry(page, host, travel):
    await reaches(await host.submit("tour", id="tour"), "Faulted")
    _, failed, _ = await children_of(host, "tour", 3)
    await page.goto("instances/tour")
    await expect(page.locator(".tally a")).to_have_text(["2 Finished", "1 Faulted"])
    await expect(page.locator("#children tbody tr").first).to_contain_text("confirm is down")
    await expect(page.locator("#why")).to_contain_text("also retries the failed children of legs")
    await control(page, "link", "1 Faulted").click()
    await page.locator("tbody a.id").click()
    await expect(page.locator("#why")).to_contain_text("The parent continues only after a retry of its own")

    travel.broken.clear()
    await host.handle(failed).retry()
    await host.handle(failed).result()
    await control(page.locator("#why"), "link", "tour").click()
    await expect(page.locator("#why")).to_contain_text("It needs a retry of its own")
    await control(page, "button", "Retry").click()
    await confirm(page, "Retry")
    assert await host.handle("tour").result() == ["fly 1", "confirm 1", "sail 1"]


async def test_the_signal_dialog_offers_names_warns_of_others_and_keeps_bad_json(page, host):
    handle = await host.submit("approve", id="request")
    await reaches(handle, "Suspended")
    await handle.pause()  # Its row then no longer says what it waits for.
    await page.goto("instances/request")
    await control(page, "button", "Signal").click()
    dialog = page.get_by_role("dialog")
    name, payload, warning = dialog.get_by_label("Name"), dialog.get_by_label("Payload"), dialog.get_by_role("status")
    await expect(dialog.get_by_role("group").get_by_role("button")).to_have_text(["approve", "reject"])
    await expect(warning).to_be_hidden()
    await name.fill("Reject")
    await expect(warning).to_contain_text("It is not waiting for Reject")
    await name.fill("reject ")
    await expect(warning).to_contain_text('It is not waiting for "reject " (with its spaces)')
    await control(dialog, "button", "reject").click()
    await expect(warning).to_be_hidden()

    await payload.fill('{\n  "late": True\n}')
    await control(dialog, "button", "Signal").click()
    await expect(dialog.get_by_role("alert")).to_contain_text("line 2, column 11, before 'True': expecting value; JSON")
    await expect(payload).to_have_value('{\n  "late": True\n}')
    await payload.fill('{"late": true}')
    await confirm(page, "Signal")
    await handle.resume()
    assert await handle.result() == {"late": True}


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("yes", "line 1, column 1, before 'yes': expecting value; text needs double quotes"),
        ('{"a": 1', "line 1, column 8, where it ends: expecting ',' delimiter"),
        ('["a",\r\n "b', "line 2, column 2, before '\"b': unterminated string"),
        ('["NaN", NaN]', "line 1, column 9, before 'NaN]': NaN is not JSON"),
        ("{\u201ca\u201d: 1}", "use straight double quotes"),
    ],
)
def test_invalid_json_is_refused_with_its_place_and_cause(typed, said):
    with pytest.raises(InvalidValue, match="the payload is not valid JSON at line") as refusal:
        typed_json.parse("the payload", typed)
    assert said in str(refusal.value)


async def test_an_operator_starts_forks_and_deletes(page, host):
    original = await host.submit("task", "fly", id="flight", delay="1d")
    await page.goto("instances/flight")
    await control(page, "button", "Start now").click()
    await confirm(page, "Start now")
    assert await original.result() == "fly 1"

    await page.reload()
    await control(page, "button", "Fork").click()
    dialog = page.get_by_role("dialog")
    await dialog.get_by_label("From the step").fill("do")
    await dialog.get_by_label("Another input").fill("sail")
    await control(dialog, "button", "Fork").click()
    await expect(dialog.get_by_role("alert")).to_contain_text("the input is not valid JSON at line 1, column 1")
    await dialog.get_by_label("Another input").fill('"sail"')
    await confirm(page, "Fork")
    fork = host.handle(page.url.rpartition("/")[2])
    assert (await fork.result(), (await fork.describe()).forked_from) == ("sail 1", "flight")

    await control(page.locator(".timeline"), "link", "flight").click()
    await control(page, "button", "Delete").click()
    await confirm(page, "Delete")
    await expect(page.locator(".notice")).to_have_text("Deleted flight.")
    assert [info.id async for info in host.instances()] == [fork.id]


async def test_an_operator_pauses_and_resumes_a_whole_job(page, host):
    await reaches(await host.submit("batch", id="job"), "Suspended")
    children = await children_of(host, "job", 3)
    for child in children[:2]:
        await reaches(host.handle(child), "Suspended")
    await page.goto("instances/job")
    await control(page, "button", "Pause").click()
    await page.get_by_label("the whole job").check()
    await confirm(page, "Pause")
    await expect(page.locator(".tally a")).to_have_text(["3 Paused"])
    await expect(page.locator("#children tbody tr").first).to_contain_text("Paused with its job")
    await control(page, "button", "Resume").click()
    await confirm(page, "Resume")
    await reaches(host.handle(children[0]), "Suspended")
