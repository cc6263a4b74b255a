"""Hints between the processes that share a SQLite database."""

import contextlib
import queue
import shutil
import sys
from types import SimpleNamespace

import pytest

from quiesce import Client, Context, Host, workflow
from quiesce.runtime.client import results
from quiesce.runtime.node import monitor
from quiesce.storage.backends.database import Hint
from quiesce.storage.backends.sqlite import database, file_watch, hint_file
from tests.support.storage import open_store
from tests.support.waiting import PATIENCE, eventually


@workflow
async def echo(ctx: Context) -> str:
    return await ctx.wait("go", type=str)


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/quiesce.db"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "quiesce.db-nodes").mkdir()
    return tmp_path / "quiesce.db-nodes"


@pytest.fixture
def watches(monkeypatch):
    """Has an item for each listener that has taken its first look at a file of hints."""
    begun, watching = [], file_watch.watching

    @contextlib.contextmanager
    def noting(path):
        with watching(path) as wait:
            unnoted = [path]

            def note_and_wait(timeout):
                begun.extend(unnoted)
                unnoted.clear()
                wait(timeout)

            yield note_and_wait

    monkeypatch.setattr(file_watch, "watching", noting)
    return begun


def heard_by(store):
    heard = queue.SimpleQueue()
    store.hints.subscribe(lambda hints: isinstance(hints, list) and heard.put(hints), own=False)
    return heard


async def test_a_submission_a_signal_and_a_result_cross_with_no_poll(url, folder, watches, monkeypatch):
    for module, name in [(database, "_WATCH_INTERVAL"), (monitor, "_INTERVAL"), (results, "_POLL_INTERVAL")]:
        monkeypatch.setattr(module, name, 600)
    async with Host([echo], database_url=url), Client(url) as client:
        (await client._connect()).store.hints.subscribe(lambda hints: None)
        await eventually(lambda: len(watches) == 2)
        for word in ("first", "second"):
            handle = await client.submit(echo)

            async def is_suspended(handle=handle):
                return (await handle.describe()).status == "Suspended"

            await eventually(is_suspended)
            await handle.signal("go", word)
            assert await handle.result(timeout=PATIENCE) == word


@pytest.mark.parametrize("platform", [sys.platform, "darwin"])
async def test_a_hint_reaches_only_the_other_writers_of_its_scope(url, folder, watches, monkeypatch, platform):
    monkeypatch.setattr(file_watch, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(database, "_WATCH_INTERVAL", 600)
    with open_store(url) as one, open_store(url) as two, open_store(url, "other") as stranger:
        by_one, by_two, by_stranger = map(heard_by, (one, two, stranger))
        await eventually(lambda: len(watches) == 3)
        one.hints.publish([Hint.WORK])
        assert by_two.get(timeout=PATIENCE) == [Hint.WORK]
        two.hints.publish([Hint.STREAM])
        assert by_one.get(timeout=PATIENCE) == [Hint.STREAM]
    assert by_one.empty() and by_two.empty() and by_stranger.empty()
    assert not one.hints._listener.is_alive()


async def test_hints_go_on_once_a_removed_folder_is_back(url, folder, watches):
    with open_store(url) as one, open_store(url) as two:
        heard = heard_by(two)
        await eventually(lambda: len(watches) == 1)
        shutil.move(folder, folder.with_name("moved"))
        folder.mkdir()
        await eventually(lambda: len(watches) == 2)
        one.hints.publish([Hint.REPLY])
        assert heard.get(timeout=PATIENCE) == [Hint.REPLY]


async def test_the_file_has_the_mode_of_the_database_and_can_be_copied(url, folder, watches, tmp_path):
    with open_store(url) as store:
        (tmp_path / "quiesce.db").chmod(0o660)
        heard_by(store)
        await eventually(lambda: watches)
        [copy] = shutil.copytree(folder, tmp_path / "copy").iterdir()
    assert copy.stat().st_mode & 0o777 == 0o660


@pytest.mark.parametrize("cause", ["the folder is a file", "too many scopes"])
async def test_commits_are_still_noticed_where_hints_cannot_pass(url, tmp_path, monkeypatch, cause):
    monkeypatch.setattr(monitor, "_INTERVAL", 600)
    if cause == "too many scopes":
        monkeypatch.setattr(hint_file, "_watches", SimpleNamespace(acquire=lambda blocking: False))
    else:
        (tmp_path / "quiesce.db-nodes").touch()
    async with Host([echo], database_url=url), Client(url) as client:
        handle = await client.submit(echo)
        await handle.signal("go", "word")
        assert await handle.result(timeout=PATIENCE) == "word"
