import contextlib
import json
import sqlite3
from pathlib import Path

import psycopg
import pytest

from quiesce import Signal, Status
from tests.compatibility import since_1_1, surface
from tests.compatibility.app import PARCEL, WORKFLOWS, World, ship
from tests.support.hosts import admin, advance, make_host, reaches
from tests.support.waiting import eventually

pytestmark = pytest.mark.unmigrated

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.json"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


@each_release
def test_nothing_that_a_release_offered_is_removed_or_narrowed(release):
    assert surface.breaks(json.loads((release / "surface.json").read_text()), surface.describe()) == []


@pytest.mark.parametrize(
    ("parameters", "is_break"),
    [
        (None, True),
        ([["b", "KEYWORD_ONLY", False]], True),
        ([["a", "KEYWORD_ONLY", True], ["b", "KEYWORD_ONLY", False]], True),
        ([["a", "POSITIONAL_OR_KEYWORD", True], ["b", "KEYWORD_ONLY", True]], True),
        ([["b", "POSITIONAL_OR_KEYWORD", False], ["a", "POSITIONAL_OR_KEYWORD", False]], True),
        (
            [
                ["a", "POSITIONAL_OR_KEYWORD", False],
                ["b", "POSITIONAL_OR_KEYWORD", False],
                ["c", "KEYWORD_ONLY", False],
            ],
            False,
        ),
    ],
)
def test_the_comparison_tells_a_break_from_an_addition(parameters, is_break):
    released = {"f": [["a", "POSITIONAL_OR_KEYWORD", True], ["b", "KEYWORD_ONLY", False]]}
    assert bool(surface.breaks(released, {} if parameters is None else {"f": parameters})) == is_break


def restore(release, url):
    if url.startswith("sqlite"):
        with contextlib.closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as database:
            database.executescript((release / "sqlite.sql").read_text())
    else:
        with psycopg.connect(url) as database:
            database.execute((release / "postgres.sql").read_text())


async def all_have_ended(host):
    advance("1h", host)
    return not (await admin(host, "GET", "instances?status=Pending,Executing,Suspended,Interrupted"))["items"]


@each_release
async def test_the_data_of_a_release_opens_whole_and_its_unfinished_work_ends(release, database_url):
    restore(release, database_url)
    world, host = World(is_open=True), make_host(database_url, *WORKFLOWS, retention="forever", lease="1000d")

    async def counts():
        return (await admin(host, "GET", "summary"))["counts"]

    async with host.lifespan(deps=world):
        assert (await host.status()).state.pause_reason_text == "a stored pause"
        assert all(count or status == Status.EXECUTING for status, count in (await counts()).items())
        assert await host.handle("finished", ship).result() == PARCEL
        [schedule] = (await admin(host, "GET", "schedules"))["items"]
        assert await host.handle(schedule["lastInstanceId"]).get("watermark") == 1

        await host.resume()
        await admin(host, "POST", "workflows/ship/resume")
        await admin(host, "POST", "instances/paused/resume")
        await host.handle("waiting").signal("first")
        await host.handle("faulted").retry()
        assert (await reaches(host.handle("compensating"), "Faulted")).error.message == "out of stock"
        advance("1d", host)
        await eventually(lambda: all_have_ended(host))

        for id in ("faulted", "sleeping", "retrying", "waiting", "paused", "interrupted", "pending"):
            assert await host.handle(id, ship).result() == PARCEL
        assert [await host.handle(f"limited-{n}").result() for n in range(3)] == [0, 1, 2]
        assert await host.handle("family").result() == 3

        async def has_fired_again():
            return await host.handle(schedule["lastInstanceId"]).get("watermark") > 1

        # Until the scheduler has seen the new time its instance is Idle, which counts as ended above.
        await eventually(has_fired_again, "a firing")
        # Only "pending" and the family's last child had not packed before the dump.
        assert (len(world.ran), "pending" in world.ran) == (2, True)


@pytest.mark.parametrize("release", RELEASES[1:], ids=lambda folder: folder.name)
async def test_what_release_1_1_added_opens_whole_and_its_unfinished_work_ends(release, database_url):
    restore(release, database_url)
    world, host = World(is_open=True), since_1_1.host_on(database_url, retention="forever", lease="1000d")

    async def ids(**filters):
        return [info.id async for info in host.instances(**filters)]

    async with host.lifespan(deps=world):
        assert await ids(labels={"customer": "42"}) == await ids(key="ada") == ["chat"]
        [stored] = await host.schedules()
        assert (stored.name, stored.workflow, stored.stored) == ("stored", "nap", True)
        await host.unschedule("stored")
        assert (await host.handle("fork").describe()).forked_from == "original"
        assert (await host.handle("job").describe()).children == {Status.PAUSED: 2}
        await host.handle("job").resume()
        # While the clock keeps stepping, no node is declared dead.
        await reaches(host.handle("chat"), "Finished")
        advance("1d", host)
        await eventually(lambda: all_have_ended(host))

        chat = await host.submit("chat", "42", id="alias", key="ada", signal=Signal("message", "bye"))
        assert (chat.id, await chat.result()) == ("chat", ["hi", "bye", "acme"])
        assert await chat.ask("message", "hi", idempotency_key="once") == "HI"
        assert [item.value async for item in chat.stream("tokens")] == ["hello", "there"]
        results = {"original": 1, "fork": 2, "debounced-3": 0, "job": 1, "throttled": None, "held": 3}
        results |= {"export-a": "a", "export-b": "b"}
        assert {id: await host.handle(id).result() for id in results} == results
        assert len(await ids(workflow="alert", status="Finished")) == 1
        assert not {"original", "fork"} & set(world.ran)
