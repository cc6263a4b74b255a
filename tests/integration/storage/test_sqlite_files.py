"""SQLite's files are read, copied, replaced and removed while they are in use."""

import concurrent.futures
import contextlib
import fcntl
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from sqlalchemy import text

from quiesce import Client, Context, DatabaseUnavailable, workflow
from quiesce.storage.backends.sqlite import file_sizes
from quiesce.storage.backends.statements import Statement
from tests.apps.backups import quick
from tests.support import only_sqlite
from tests.support.hosts import http, make_host
from tests.support.storage import balance, deposit, open_account, open_store
from tests.support.waiting import PATIENCE, eventually, until

pytestmark = only_sqlite

APP = "tests.apps.backups:host"
READY = "/health/ready"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "quiesce.db"


@pytest.fixture
def without_ofd_locks(monkeypatch):
    """Here and in the nodes that the test starts."""
    monkeypatch.delattr(fcntl, "F_OFD_SETLK")
    monkeypatch.setenv("WITHOUT_OFD_LOCKS", "1")
    monkeypatch.setattr(file_sizes, "_statx", None)  # A system that lacks one is likely to lack the other.


@pytest.fixture(params=["ofd", "no-ofd"])
def either_platform(request):
    if request.param == "no-ofd":
        request.getfixturevalue("without_ofd_locks")


def elsewhere(path, sql):
    """Runs a script in another process, which does not wait for a lock. Gives its error, if any."""
    code = (
        "import sqlite3, sys; db = sqlite3.connect(sys.argv[1], timeout=0); db.executescript(sys.argv[2]); db.close()"
    )
    ended = subprocess.run([sys.executable, "-S", "-c", code, path, sql], capture_output=True, text=True)
    return ended.stderr.strip().rpartition(": ")[2]


def stored(path):
    with contextlib.closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return {id for (id,) in db.execute("SELECT id FROM quiesce_instances")}


def drop_locks(path):
    for suffix in ("", "-shm"):
        Path(f"{path}{suffix}").read_bytes()


def descriptors_of(path):
    links = []
    for entry in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):  # Another thread has just closed it.
            links.append(os.readlink(entry))
    return [link for link in links if link.startswith(str(path))]


async def fault_of(host):
    async def reason():
        async with http(host) as client:
            response = await client.get(READY)
        return response.status_code == 503 and "while in use" in response.text and response.json()["reason"]

    return await eventually(reason, "readiness to name the fault", 10)


def test_nothing_is_lost_after_a_step_copies_the_files(deployment, path):
    node, acknowledged = deployment.start(APP), set()
    for how in ("quiesce.db", "quiesce.db-wal", "quiesce.db-shm", "folder", "archive"):
        node.reaches(node.submit("backup", how), "Finished")
        assert elsewhere(path, "SELECT count(*) FROM quiesce_instances") == ""
        acknowledged.add(node.submit("quick"))
    assert deployment.cli("status").returncode == 0
    acknowledged.add(node.submit("quick"))
    assert node.readiness() == 200
    node.kill()
    assert acknowledged <= stored(path)


@pytest.mark.usefixtures("either_platform")
def test_two_nodes_lose_nothing_while_one_keeps_reading_the_files(deployment, path):
    nodes = [deployment.start(APP), deployment.start(APP)]
    nodes[0].submit("read_until_the_gate_opens")
    deployment.wait_for("reading")
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        # Enough data for several checkpoints.
        acknowledged = set(pool.map(lambda n: nodes[n % 2].submit("quick", "x" * 50_000), range(150)))
    for node in nodes:
        node.kill()
    assert acknowledged <= stored(path)


def test_a_write_transaction_keeps_its_lock_through_a_copy(database_url, path):
    def copy_and_intrude(batch):
        drop_locks(path)
        return elsewhere(path, "CREATE TABLE intruder (x)")

    with open_store(database_url) as store:
        assert store.enqueue(copy_and_intrude).result(PATIENCE) == "database is locked"


async def test_a_transaction_step_keeps_its_lock_through_a_copy(database_url, path):
    def copy_and_intrude(session):
        deposit(session)
        drop_locks(path)
        return elsewhere(path, "UPDATE account SET balance = 100")

    @workflow
    async def pay(ctx: Context) -> str:
        return await ctx.transaction("pay", copy_and_intrude, type=str)

    open_account(database_url)
    async with make_host(database_url, pay) as host:
        assert await (await host.submit(pay)).result() == "database is locked"
        assert balance(database_url) == 1


@pytest.mark.usefixtures("either_platform")
def test_a_commit_by_another_process_just_after_begin_is_kept(database_url, path):
    open_account(database_url)
    with open_store(database_url) as store, contextlib.closing(store.database.connect()) as db:
        plain_execute, errors = db._driver.execute, []

        def execute(sql, *params):
            cursor = plain_execute(sql, *params)
            if sql == "BEGIN IMMEDIATE" and not errors:
                drop_locks(path)
                errors.append(elsewhere(path, "UPDATE account SET balance = balance + 10"))
            return cursor

        # Keeps the -shm file in use, as a second node would.
        with subprocess.Popen([sys.executable, "-c", _STAY_OPEN, path], stdin=-1, stdout=-1) as peer:
            peer.stdout.readline()
            # The page is in the connection's cache from here on.
            assert db.value(Statement(text("SELECT balance FROM account"))) == 0
            db._driver.execute = execute
            db.begin()
            db.run(Statement(text("UPDATE account SET balance = balance + 1")))
            db.commit()
    assert (errors, balance(database_url)) == ([""], 11)


def test_the_write_lock_is_never_free_during_a_transaction(database_url, path, monkeypatch):
    errors = []

    def and_intrude(change_lock):
        def call(*args):
            result = change_lock(*args)
            if db._driver.in_transaction:
                errors.append(elsewhere(path, "BEGIN IMMEDIATE"))
            return result

        return call

    with open_store(database_url) as store, contextlib.closing(store.database.connect()) as db:
        with monkeypatch.context() as patch:
            for name in ("fcntl", "lockf", "flock"):
                patch.setattr(fcntl, name, and_intrude(getattr(fcntl, name)))
            db.begin()
        db.commit()
    assert set(errors) == {"database is locked"}


_STAY_OPEN = """
import sqlite3, sys
db = sqlite3.connect(sys.argv[1])
print(db.execute("SELECT * FROM account").fetchall(), flush=True)
sys.stdin.read()
"""


def test_a_read_that_loses_its_lock_still_sees_one_state(database_url, path):
    fill = "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n LIMIT 20) SELECT 1, zeroblob(3000) FROM n"
    errors = []

    def interfere(value):
        if not errors:
            drop_locks(path)
            errors.append(elsewhere(path, "UPDATE wide SET value = 2; PRAGMA wal_checkpoint(TRUNCATE)"))
        return value

    assert elsewhere(path, f"CREATE TABLE wide (value, padding); INSERT INTO wide {fill}") == ""
    with open_store(database_url) as store, contextlib.closing(store.database.connect()) as db:
        db._driver.create_function("interfere", 1, interfere)
        assert db.rows(Statement(text("SELECT DISTINCT interfere(value) FROM wide"))) == [(2,)]
    assert errors == [""]


def remove(file, backup):
    file.unlink()


def rename(file, backup):
    file.rename(file.with_name("moved"))


def replace(file, backup):
    backup.replace(file)


def overwrite(file, backup):
    # A connection that opens while the database is empty removes the WAL, and the fault would then name that file.
    with open(file, "r+b") as opened, open(backup, "rb") as source:
        shutil.copyfileobj(source, opened)
        opened.truncate()


def truncate(file, backup):
    os.truncate(file, 0)


CHANGES = [
    ("", remove, "database file was removed"),
    ("", rename, "database file was removed or renamed"),
    ("", replace, "database file was replaced"),
    ("", overwrite, "database file was overwritten"),
    ("", truncate, "database file was overwritten"),
    ("-wal", remove, "-wal file was removed"),
    ("-wal", replace, "-wal file was replaced"),
    ("-wal", overwrite, "-wal file was overwritten"),
    ("-wal", truncate, "-wal file was overwritten"),
    ("-shm", remove, "-shm file was removed"),
    ("-shm", replace, "-shm file was replaced"),
]


async def make_backup(database_url, path):
    """Of a database with one instance, `old`. The original then gets another."""
    async with make_host(database_url, quick) as host:
        await (await host.submit(quick, id="old")).result()
    await eventually(lambda: not descriptors_of(path), "the files to be closed")
    backup = Path(shutil.copy(path, path.with_name("backup")))
    async with make_host(database_url, quick) as host:
        await (await host.submit(quick, id="newer")).result()
    await eventually(lambda: not descriptors_of(path), "the files to be closed")
    return backup


@pytest.mark.usefixtures("either_platform")
@pytest.mark.parametrize(("suffix", "change", "reason"), CHANGES)
async def test_a_client_acknowledges_nothing_once_a_file_has_changed(database_url, path, suffix, change, reason):
    backup = await make_backup(database_url, path)
    async with Client(database_url) as client:
        await client.submit("quick")
        change(Path(f"{path}{suffix}"), backup)
        for _ in range(2):
            with pytest.raises(DatabaseUnavailable, match=reason):
                await client.submit("quick")


async def test_a_repeated_submission_is_not_acknowledged_from_the_old_file(database_url, path):
    backup = await make_backup(database_url, path)
    async with Client(database_url) as client:
        await client.submit("quick", id="repeated")
        replace(path, backup)
        with pytest.raises(DatabaseUnavailable, match="was replaced"):
            await client.submit("quick", id="repeated")


async def test_an_idle_node_names_the_fault_and_keeps_other_writers_out(database_url, path, caplog):
    backup = await make_backup(database_url, path)
    restored = backup.read_bytes()
    async with make_host(database_url, quick) as host:
        await (await host.submit(quick)).result()
        replace(path, backup)
        reason = await fault_of(host)
        assert "database file was replaced" in reason
        assert str(path.parent) not in reason
        with pytest.raises(DatabaseUnavailable, match="was replaced"):
            await host.submit(quick)
        await eventually(lambda: elsewhere(path, "BEGIN IMMEDIATE") == "database is locked", patience=10)
    assert path.read_bytes() == restored
    assert caplog.text.count("Nothing more is written") == 1


@pytest.mark.usefixtures("either_platform")
async def test_a_restored_file_is_left_as_it_is_when_the_node_stops(deployment, database_url, path):
    backup = await make_backup(database_url, path)
    node = deployment.start(APP)
    node.submit("quick", delay="1d")
    overwrite(path, backup)
    until(lambda: "database file was overwritten" in node.http.get(READY).text, "the fault", 10)
    node.terminate()
    assert path.read_bytes() == backup.read_bytes()


async def test_an_overwrite_is_noticed_after_a_crash_too(deployment, database_url, path):
    backup = await make_backup(database_url, path)
    deployment.start(APP).kill()
    async with make_host(database_url, quick) as host:
        await host.submit(quick, delay="1d")
        overwrite(path, backup)
        with pytest.raises(DatabaseUnavailable, match="was overwritten"):
            await host.submit(quick)


@pytest.mark.usefixtures("either_platform")
def test_the_commits_in_a_removed_wal_are_saved(deployment, path):
    node = deployment.start(APP)
    acknowledged = {node.submit("quick", delay="1d") for _ in range(3)}
    for suffix in ("-wal", "-shm"):
        os.unlink(f"{path}{suffix}")
    until(lambda: "-wal file was removed" in node.http.get(READY).text, "the fault", 10)
    node.terminate()
    assert acknowledged <= stored(path)


@pytest.mark.usefixtures("without_ofd_locks")
async def test_without_ofd_locks_nothing_is_acknowledged_once_another_process_has_taken_the_wal(database_url, path):
    await make_backup(database_url, path)
    async with Client(database_url) as client:
        await client.submit("quick", id="acknowledged")
        drop_locks(path)
        assert elsewhere(path, "SELECT count(*) FROM quiesce_instances") == ""
        assert elsewhere(path, "CREATE TABLE later (x)") == ""
        with pytest.raises(DatabaseUnavailable, match="-wal file was removed"):
            await client.submit("quick", id="refused")
    assert elsewhere(path, "SELECT * FROM later") == ""
    assert stored(shutil.copy(path, path.with_name("copy"))) == {"old", "newer", "acknowledged"}


async def test_what_sqlite_or_touch_does_to_the_files_is_no_fault(database_url, path):
    async with make_host(database_url, quick) as host:
        for sql in ("PRAGMA wal_checkpoint(TRUNCATE)", "VACUUM; PRAGMA wal_checkpoint", f"VACUUM INTO '{path}.copy'"):
            await (await host.submit(quick)).result()
            assert elsewhere(path, f"PRAGMA busy_timeout = 30000; {sql}") == ""
        await host.submit(quick)
        os.utime(path, (1, 1))
        await (await host.submit(quick)).result()


async def test_the_wal_stays_small_and_a_clean_stop_leaves_one_closed_file(database_url, path):
    async with make_host(database_url, quick) as host:
        for _ in range(100):
            await host.submit(quick, "x" * 200_000)
        assert os.path.getsize(f"{path}-wal") < 12_000_000
    await eventually(lambda: not descriptors_of(path), "the files to be closed")
    assert not os.path.exists(f"{path}-wal")


@pytest.mark.usefixtures("either_platform")
def test_closing_leaves_the_applications_own_connection_its_locks(database_url, path):
    with contextlib.closing(sqlite3.connect(path)) as own:
        with open_store(database_url) as store:
            own.execute("SELECT * FROM quiesce_instances").fetchall()
            store.database.connect().close()
        assert elsewhere(path, "SELECT count(*) FROM quiesce_instances") == ""
        assert os.path.exists(f"{path}-wal")


def test_a_forked_child_keeps_no_lock_of_a_dead_node(deployment, path):
    node = deployment.start(APP)
    node.submit("leave_a_child")
    [child] = deployment.wait_for("child")
    try:
        node.signal(signal.SIGKILL)
        node.wait()
        assert elsewhere(path, "PRAGMA journal_mode = DELETE") == ""
    finally:
        os.kill(child["pid"], signal.SIGKILL)


async def test_a_client_writes_a_restored_backup_in_wal_mode(database_url, path):
    await make_backup(database_url, path)
    assert elsewhere(path, "PRAGMA journal_mode = DELETE") == ""
    async with Client(database_url) as client:
        await client.submit("quick")
        assert os.path.exists(f"{path}-wal")


def test_syncs_are_full_ones(database_url):
    pragmas = [Statement(text(f"PRAGMA {name}")) for name in ("fullfsync", "checkpoint_fullfsync")]
    with open_store(database_url) as store:
        assert store.enqueue(lambda batch: [batch.value(pragma) for pragma in pragmas]).result(PATIENCE) == [1, 1]


async def test_the_check_after_a_commit_does_not_read_the_times_of_the_wal(database_url, path, monkeypatch):
    stat, read = os.stat, set()
    async with Client(database_url) as client:
        await client.submit("quick")
        monkeypatch.setattr(os, "stat", lambda path, **options: read.add(path) or stat(path, **options))
        await client.submit("quick")
        assert str(path) in read
        assert f"{path}-wal" not in read


async def test_a_host_that_starts_again_has_no_fault(database_url, path):
    host = make_host(database_url, quick)
    async with host:
        remove(path, None)
        await fault_of(host)
    for suffix in ("-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)
    async with host, http(host) as client:
        await (await host.submit(quick, id="afresh")).result()
        assert (await client.get(READY)).status_code == 200
    assert stored(path) == {"afresh"}


_FORK_AFTER_USE = """
import asyncio, os, sys
from quiesce import Client, DatabaseUnavailable

client = Client(sys.argv[1])
asyncio.run(client.submit("quick", id="parent"))
if os.fork():
    asyncio.run(client.close())
    print("closed", flush=True)
    os.wait()
else:
    sys.stdin.readline()
    try:
        asyncio.run(client.submit("quick", id="child"))
        print("acknowledged", flush=True)
    except DatabaseUnavailable as error:
        print(error, flush=True)
    os._exit(0)
"""


@pytest.mark.parametrize("stays_in_use", [True, False])
async def test_a_forked_client_writes_only_with_the_index_that_others_use(database_url, path, stays_in_use):
    await make_backup(database_url, path)
    command = [sys.executable, "-c", _FORK_AFTER_USE, database_url]
    async with Client(database_url) as peer:
        if stays_in_use:
            await peer.submit("quick", id="peer")
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as program:
            assert program.stdout.readline() == "closed\n"
            await peer.submit("quick", id="peer")
            answer, _ = program.communicate("\n", PATIENCE)
        await peer.submit("quick", id="last")
    assert ("acknowledged" if stays_in_use else "was forked") in answer
    assert stored(path) == {"old", "newer", "parent", "peer", "last"} | ({"child"} if stays_in_use else set())


async def test_checkpoints_by_the_applications_own_connection_are_no_fault(database_url, path):
    async with make_host(database_url, quick) as host, Client(database_url) as idle:
        await idle.submit("quick")
        with contextlib.closing(sqlite3.connect(path, timeout=PATIENCE, isolation_level=None)) as own:
            own.executescript("PRAGMA journal_size_limit = 0; CREATE TABLE own (x)")
            for mode in ("PASSIVE", "FULL", "RESTART", "TRUNCATE") * 3:
                handle = await host.submit(quick)
                own.executescript(f"INSERT INTO own VALUES (randomblob(9000)); PRAGMA wal_checkpoint({mode})")
                with contextlib.closing(sqlite3.connect(path.with_name("copy"))) as copy:
                    own.backup(copy)
                await handle.result()
        await (await idle.submit("quick")).result()
