import asyncio
import re
from urllib.parse import quote

import pytest

from quiesce import Cron, Retry, workflow
from quiesce.admin.dashboard.finding import list_page
from quiesce.admin.dashboard.instance import instance_page
from quiesce.admin.dashboard.runtime import runtime_pages
from quiesce.storage.backends.statements import Statement
from quiesce.storage.inspection import history
from quiesce.storage.reports import activity, audit_log
from tests.apps.shop import Shop
from tests.support import only_postgres, only_sqlite
from tests.support.dashboard import link, logged_in, text_of
from tests.support.hosts import admin, advance, make_host, reaches
from tests.support.sql import engine_for, query
from tests.support.waiting import eventually

MARKUP = "<img src=x>'\"{{7*7}}&amp;"


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
async def host(shop, database_url):
    async with shop.host(database_url) as host:
        await shop.fill(host)
        yield host


@pytest.fixture
async def visitor(host):
    async with logged_in(host) as visitor:
        yield visitor


def in_order(text, *parts):
    assert re.search(".*".join(map(re.escape, parts)), text), text


def listed(response):
    return re.findall(r'<tr data-key="(.*?)"', response.text)


async def says(visitor, words, page=""):
    async def said():
        return words in (text := text_of(await visitor.get(page))) and text

    return await eventually(said, f"the page to say {words}")


async def test_empty_pages_say_what_will_fill_them(database_url):
    async with make_host(database_url) as host, logged_in(host) as visitor:
        in_order(await visitor.read(), "Nothing ended in the last 15 minutes", "Nothing is running", "No drain")
        assert "quiesce submit" in await visitor.read("instances")
        assert "See those that ever were" in await visitor.read("instances?status=interrupted")
        assert "Cron(" in await visitor.read("schedules")
        assert "Nothing has been audited yet" in await visitor.read("audit")


async def test_the_overview_says_whether_it_is_safe_to_stop_and_why(shop, host, visitor):
    shipment = await host.submit("ship", id="shipment")
    await shop.courier_asked.wait()
    in_order(await visitor.read(), "Not safe", "1 node accepts new work", "Executing 1 Suspended 1", "Faulted 1")
    paused = await visitor.act("pause", reason="upgrade")
    in_order(paused, "work is finishing", "1 cycle is running", "book-courier", "by operator: upgrade")
    shop.courier_answers.set()
    await says(visitor, "Safe to stop")
    assert "1 node accepts new work" in await visitor.act("resume")
    assert await shipment.result() == "sent"


async def test_a_forced_drain_shows_on_the_chart_and_in_the_audit_log(shop, host, visitor):
    await host.submit("ship", id="shipment")
    await shop.courier_asked.wait()
    assert "Drained 1 node, and interrupted 1 cycle" in await visitor.act("force", reason="stuck", node="all")
    in_order(await says(visitor, "1 drain"), "Safe to stop", "1 ended 1 faulted", "Interrupted 1 cycle: shipment")
    in_order(await visitor.read("audit"), "Drain completed", "Forced", "shipment", "Runtime force requested", "stuck")
    assert "force requested" not in await visitor.read("audit?only=drains")
    assert listed(await visitor.get("instances?status=Interrupted")) == ["shipment"]
    assert "Interrupted in book-courier OperatorForce" in await visitor.read("instances/shipment")


async def test_the_chart_counts_what_ended_within_its_window(host, visitor):
    advance("20m", host)
    await (await host.submit("echo", 1)).result()
    assert "1 ended 0 faulted 0 drains" in await visitor.read()
    for window in ("1h", "1d", "5d"):
        assert "2 ended 1 faulted 0 drains" in await visitor.read(f"?window={window}")


async def test_a_timeline_follows_an_instance_across_cycles_and_nodes(shop, database_url):
    await shop.interrupt_a_shipment(database_url)
    async with shop.host(database_url) as host, logged_in(host) as visitor:
        await host.handle("shipment").result()
        page = await visitor.read("instances/shipment")
        ever = await visitor.get(link(await visitor.get("instances"), "Ever interrupted"))
    in_order(page, "Cycle 1", "charge", "Interrupted in book-courier DeadlineBreach", "Cycle 2", "booked", "Finished")
    in_order(page, "Children", "echo Finished", 'Result "sent"')
    assert len(set(re.findall(r"on the node (\S+)", page))) == 2
    assert listed(ever) == ["shipment"]


@only_sqlite
async def test_compensations_spawns_and_firings_have_their_rows(shop, database_url):
    echo = shop.workflows[0]

    @workflow(on=[Cron("0 3 1 1 *", name="yearly", delivery="permanent")])
    async def trip(ctx):
        await ctx.join("joined", await ctx.spawn("spawned", echo.call(1)))
        await ctx.step("book", lambda: 1)
        await ctx.compensate("unbook", lambda: None)
        await ctx.sleep("travel", "1d")

    async with make_host(database_url, echo, trip) as host, logged_in(host) as visitor:
        await says(visitor, "yearly", "schedules")
        id = (await admin(host, "POST", "schedules/yearly/trigger"))["id"]
        page = f"instances/{quote(id)}"
        in_order(await says(visitor, "Sleeping in travel", page), "Schedule fired", "joined", "unbook compensation")
        assert "compensations run first" in await visitor.act("cancel", id=id)
        in_order(await says(visitor, "Idle", page), "Compensation started", "Firing failed")
        await admin(host, "POST", "log-level", {"logger": "unused", "level": "debug"})
        in_order(
            await visitor.read("audit"), "Log level changed", "level: DEBUG", "Instance cancel", "Schedule trigger"
        )


async def test_a_long_history_is_paged_with_nothing_lost_or_repeated(database_url, monkeypatch):
    monkeypatch.setattr(instance_page, "_TIMELINE_ROWS", 4)

    @workflow
    async def long(ctx):
        for n in range(5):
            await ctx.step(f"part-{n}", lambda: "x" * 5_000)
            await ctx.sleep(f"rest-{n}", "1ms")

    async with make_host(database_url, long) as host, logged_in(host) as visitor:
        await (await host.submit(long, id="long")).result()
        log = (await admin(host, "GET", "instances/long/log"))["items"]
        page, steps, notes = "instances/long", [], 0
        while page:
            response = await visitor.get(page)
            steps = re.findall(r'class="step \w+" data-key="(.*?)"', response.text) + steps
            notes += response.text.count('class="note') + response.text.count("on the node")
            assert "x" * 4_001 not in response.text
            page = link(response, "Show what came earlier")
    assert steps == [f"{kind}-{n}" for n in range(5) for kind in ("part", "rest")]
    assert notes == len(log)


async def test_lists_keep_their_filters_from_page_to_page(host, visitor, monkeypatch):
    monkeypatch.setattr(list_page, "_ROWS", 2)
    monkeypatch.setattr(runtime_pages, "_AUDIT_ROWS", 2)
    for n in range(3):
        await host.submit("echo", n, id=f"late-{n}", delay="1d")
        await visitor.act("pause-instance", id=f"late-{n}")
    first = await visitor.get("instances?workflow=echo&status=paused&status=Faulted&since=1h&id=")
    second = await visitor.get(link(first, "Older"))
    assert (listed(first), listed(second), link(second, "Older")) == (["late-2", "late-1"], ["late-0"], None)
    assert listed(await visitor.get(link(second, "Newest"))) == listed(first)
    older = await visitor.read(link(await visitor.get("audit"), "Older"))
    assert re.findall(r"late-\d", older) == ["late-0"]


@only_sqlite
async def test_an_instance_is_signalled_held_cancelled_and_retried_from_a_step(shop, host, visitor):
    in_order(await visitor.read("instances/request"), "Waiting for approval", "1 of 4", "stage", '"review"')
    assert "request Paused" in await visitor.act("pause-instance", id="request", back="instances/request")
    await visitor.act("resume-instance", id="request")
    await visitor.act("cancel", id="request", reason="by mistake")
    await reaches(host.handle("request"), "Cancelled")
    await visitor.act("retry", id="request")
    await visitor.act("signal", id="request", name="approval", payload='{"by": "é"}')
    assert await host.handle("request").result() == {"by": "é"}

    in_order(await visitor.read("instances/payment"), "the card was declined", "Traceback", "Retry from this step")
    shop.declined = None
    await visitor.act("retry", id="payment", fromStep="charge")
    await host.handle("payment").result()
    assert shop.charges == 2


@only_sqlite
async def test_schedules_and_workflows_are_fired_held_and_released(visitor):
    in_order(await says(visitor, "yearly", "schedules"), "Active", "0 3 1 1 *", "never")
    assert "never" not in await visitor.act("trigger-schedule", name="yearly", back="schedules")
    assert "Active" not in await visitor.act("pause-schedule", name="yearly", back="schedules")
    assert "Active" in await visitor.act("resume-schedule", name="yearly", back="schedules")
    assert "pay v1 Paused" in await visitor.act("pause-workflow", name="pay")
    assert "pay v1 Paused" not in await visitor.act("resume-workflow", name="pay")


async def test_bad_input_gets_a_page_that_names_the_cause(visitor):
    for page, status, cause in [
        ("instances?status=Done", 400, "'Done' is not one of"),
        ("instances?since=whenever", 400, "is not a time"),
        ("instances?colour=red&page=1&self=2", 400, "colour"),
        ("instances?_loop_vars=1&_Context__obj=2", 400, "unknown field"),
        ("instances?id=a&id=b", 400, "takes one value"),
        ("instances?workflow=%00", 400, "control character"),
        ("instances?cursor=x", 400, "cursor"),
        ("instances?limit=0", 400, "limit"),
        ("instances/unknown", 404, "unknown"),
        ("instances/payment?cursor=1", 400, "cursor"),
        ("audit?cursor=-1", 400, "cursor"),
        ("audit?cursor=" + "9" * 19, 200, "Audit log"),
        ("?window=never", 200, "Throughput"),
        ("login/oidc", 404, "oidc_client_id"),
    ]:
        response = await visitor.get(page)
        assert (response.status_code, cause in text_of(response)) == (status, True), page
    for page in ("instance", "instances/%00", "instances/%ff", "instances/" + "x" * 300):
        assert (await visitor.get(page)).status_code in (400, 404), page
    for action, fields, status, cause in [
        ("signal", {"id": "request", "name": "approval", "payload": "yes"}, 422, "not valid JSON"),
        ("signal", {"id": "request"}, 400, "name"),
        ("signal", {"id": "payment", "name": "late"}, 409, "Faulted"),
        ("retry", {"id": "payment", "fromStep": "charg"}, 404, "did you mean charge"),
        ("pause", {"hold": "perhaps"}, 400, "hold"),
        ("pause-schedule", {"name": "daily"}, 404, "daily"),
        ("dance", {}, 404, "dance"),
    ]:
        response = await visitor.post(f"actions/{action}", **fields)
        assert (response.status_code, cause in text_of(response)) == (status, True), text_of(response)


async def test_users_text_stays_text_on_every_page(database_url):
    def fail():
        raise ValueError(f"{MARKUP}\0\ud800")

    @workflow
    async def odd(ctx, value):
        await ctx.set(MARKUP, value)
        await ctx.step(f"first{MARKUP}", lambda: value)
        await ctx.wait(f"wait{MARKUP}", signal=MARKUP)
        await ctx.step(MARKUP, fail, retry=Retry(1))

    async with make_host(database_url, odd) as host, logged_in(host) as visitor:
        handle = await host.submit(odd, {MARKUP: f"{MARKUP}\0"}, id=MARKUP)
        await reaches(handle, "Suspended")
        own = f"instances/{quote(MARKUP, safe='')}"
        responses = [await visitor.get(own), await visitor.get("instances")]
        await visitor.post("actions/signal", id=MARKUP, name=MARKUP)
        await reaches(handle, "Faulted")
        responses.append(await visitor.get("schedules"))
        await visitor.act("pause", reason=MARKUP)
        responses += [await visitor.get(it) for it in ("", own, "audit", f"instances?id={quote(MARKUP)}", own + "x")]
    for response in responses:
        assert MARKUP[:11] in text_of(response), response.url
        assert "<img src=x" not in response.text
        assert "'\"{{" not in response.text


@only_sqlite
async def test_any_id_has_a_link_that_opens_it(host, visitor):
    for id in ("a?b#c", "50%25", " é 🙂 ", "a\\b"):
        await host.submit("echo", id=id, input=1, delay="1d")
        target = re.search(r'class="id" href="(.*?)"', (await visitor.get("instances")).text)[1]
        assert f"{id.strip()} Pending" in await visitor.read(target)


async def test_the_link_to_children_keeps_the_spaces_of_their_parents_id(shop, host, visitor):
    shop.courier_answers.set()
    await (await host.submit("ship", id=" spaced ")).result()
    children = link(await visitor.get("instances/%20spaced%20"), "Open as a list")
    assert len(listed(await visitor.get(children))) == 1


@only_postgres
async def test_while_the_database_is_down_the_overview_still_shows_this_node(shop, postgres, host, visitor):
    await host.submit("ship", id="shipment")
    await shop.courier_asked.wait()
    await asyncio.to_thread(postgres.stop)
    try:
        overview = await says(visitor, "Cannot tell whether it is safe to stop")
        in_order(overview, "The database is away", "shipment ship book-courier", "http.trigger")
        for page in ("instances", "instances/shipment", "schedules", "audit"):
            response = await visitor.get(page)
            assert (response.status_code, "The database is away" in response.text) == (503, True)
    finally:
        await asyncio.to_thread(postgres.start)
    await says(visitor, "shipment", "instances")


def copy_the_payment(database_url, times, status):
    [row] = query(database_url, "SELECT * FROM quiesce_instances WHERE id = 'payment'")
    changed = {"key": "key || n", "id": "id || n", "status": status, "error": "NULL"}
    with engine_for(database_url) as engine, engine.begin() as connection:
        connection.exec_driver_sql(f"""
            WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {times})
            INSERT INTO quiesce_instances SELECT {", ".join(changed.get(name, name) for name in row)}
            FROM quiesce_instances, numbers WHERE id = 'payment'
        """)


async def test_a_busy_period_estimates_its_faults_and_says_so(visitor, database_url):
    copy_the_payment(database_url, 999, "CASE n - n / 2 * 2 WHEN 0 THEN status ELSE 'Finished' END")
    page = await visitor.read()
    assert "Finished 500 Faulted 500" in page
    assert 450 <= int(re.search(r"1,000 ended about (\d+) faulted", page)[1]) <= 550


@only_sqlite
async def test_counting_a_status_stops_at_a_cap_and_says_so(visitor, database_url):
    await asyncio.to_thread(copy_the_payment, database_url, activity.COUNTED + 1, "'Finished'")
    await says(visitor, "Finished 100k+ Faulted 1")


@only_sqlite
async def test_no_query_of_the_dashboard_reads_a_whole_table(host, database_url):
    modules = (activity, audit_log, history)
    statements = [it for module in modules for it in vars(module).values() if isinstance(it, Statement)]
    assert len(statements) >= 9
    for sql in (statement.sql("sqlite") for statement in statements):
        plan = query(database_url, f"EXPLAIN QUERY PLAN {sql}", **dict.fromkeys(re.findall(r":(\w+)", sql), 1))
        [reading] = [step["detail"] for step in plan if " quiesce_" in step["detail"]]
        assert reading.startswith("SEARCH"), sql
        assert "quiesce_instances" not in reading or re.search(r"by_status .*status=|by_end .*finished_at>", reading)
