"""Starting on a database: together, on a schema of another release, and on one that cannot be used."""

import asyncio
import contextlib
import multiprocessing
import sqlite3

import pytest
import sqlalchemy as sa
from sqlmodel import SQLModel

from quiesce import Client, Context, StartupError, workflow
from quiesce.storage.schema import tables
from tests.support import only_postgres, only_sqlite
from tests.support.hosts import make_host
from tests.support.ports import unused_port
from tests.support.processes import Deployment
from tests.support.sql import engine_for, query
from tests.support.storage import column, execute
from tests.support.together import start_and_work
from tests.support.waiting import PATIENCE, eventually

pytestmark = pytest.mark.unmigrated

PASSWORD = "hunter2hunter2"


@workflow
async def double(ctx: Context, n: int) -> int:
    return await ctx.step("double", lambda: n * 2)


async def refusal(database_url, **settings):
    with pytest.raises(StartupError) as caught:
        async with make_host(database_url, **settings):
            pass
    assert "\n" not in str(caught.value) and PASSWORD not in str(caught.value)
    return str(caught.value)


async def works(database_url, **settings):
    async with make_host(database_url, double, **settings) as host:
        return await (await host.submit(double, 2, id="ünï😀")).result() == 4


def table_names(database_url):
    with engine_for(database_url) as engine:
        return sa.inspect(engine).get_table_names()


def contents(database_url):
    return {name: query(database_url, f"SELECT * FROM {name}") for name in table_names(database_url)}


def test_sixteen_nodes_start_together_on_an_empty_database_and_share_it(database_url):
    if database_url.startswith("postgres"):
        name = database_url.rpartition("/")[2]
        execute(database_url, f"ALTER DATABASE {name} SET default_transaction_isolation = 'repeatable read'")
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["tests.support.together"])
    barrier = processes.Barrier(16)
    nodes = [processes.Process(target=start_and_work, args=(database_url, barrier), daemon=True) for _ in range(16)]
    for node in nodes:
        node.start()
    try:
        assert [node.join(PATIENCE * 1.5) or node.exitcode for node in nodes] == [0] * 16
    finally:
        for node in nodes:
            node.kill()
    assert len(column(database_url, "SELECT identity FROM quiesce_format")) == 1
    assert column(database_url, "SELECT count(*) FROM quiesce_instances WHERE status = 'Finished'") == [16 * 5]


async def test_without_auto_migrate_nothing_is_made(database_url, tmp_path):
    assert "quiesce migrate" in await refusal(database_url, auto_migrate=False)
    assert list(tmp_path.iterdir()) == [] == table_names(database_url)
    assert await works(database_url) and await works(database_url, auto_migrate=False)


async def test_a_newer_schema_is_used_while_it_allows_this_release_and_else_left_alone(database_url):
    async with make_host(database_url):
        execute(
            database_url,
            "UPDATE quiesce_format SET format = format + 1",
            "UPDATE quiesce_alembic_version SET version_num = 'from-the-future'",
            "ALTER TABLE quiesce_instances ADD COLUMN novelty integer NOT NULL DEFAULT 0",
        )
    assert await works(database_url)
    execute(database_url, "UPDATE quiesce_format SET oldest_format = format, oldest_release = '9.1.0'")
    before = contents(database_url)
    assert "needs quiesce 9.1.0 or later" in await refusal(database_url)
    with pytest.raises(StartupError, match="needs quiesce"):
        await Client(database_url).submit(double, 1)
    assert contents(database_url) == before


@pytest.mark.parametrize("table", ["quiesce_format", "quiesce_steps"])
async def test_a_strangers_table_in_the_way_is_one_line_and_changes_nothing(database_url, table):
    execute(database_url, f"CREATE TABLE {table} (other integer)")
    assert "quiesce_" in await refusal(database_url)
    assert table_names(database_url) == [table]


@pytest.mark.parametrize(
    ("path", "cause"),
    [("notes.txt", "is not a SQLite database"), ("", "it is a folder"), ("no/such.db", "its folder does not exist")],
)
async def test_a_path_that_is_no_database_is_one_line_and_changes_nothing(tmp_path, path, cause):
    (notes := tmp_path / "notes.txt").write_text("Dear diary, " * 100)
    assert cause in await refusal(f"sqlite:///{tmp_path}/{path}")
    assert (list(tmp_path.iterdir()), notes.read_text()) == ([notes], "Dear diary, " * 100)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:{password}@127.0.0.1:{port}/db",
        "postgres://me@127.0.0.1:{port}/db?password={password}",
        "postgresql+psycopg://me:x@{password}@127.0.0.1:{port}/db",
        "postgresql://127.0.0.1:1/{password}@127.0.0.1:{port}/db",
        "postgresql://me:%zz{password}@127.0.0.1:{port}/db",
        "postgresql://me:{password}@127.0.0.1:{port}/db?connect_timeout=soon",
        "mysql://me:{password}@127.0.0.1:{port}/db",
        "me:{password}@127.0.0.1",
    ],
)
async def test_a_bad_url_or_an_unreachable_server_is_one_line_without_the_password(url):
    assert await refusal(url.format(password=PASSWORD, port=unused_port()))


async def test_an_option_of_another_driver_is_not_blamed_on_the_password():
    assert "?sslmode=require" in await refusal(
        f"postgresql://me:{PASSWORD}@127.0.0.1:{unused_port()}/db?pgbouncer=true"
    )


def test_serve_says_the_same_in_one_line(tmp_path):
    url = f"postgresql://me:{PASSWORD}@127.0.0.1:{unused_port()}/db"
    with contextlib.closing(Deployment(tmp_path, url)) as deployment:
        server = deployment.launch("tests.apps.fragile:host", startup_wait="300ms")
        assert server.wait() != 0
    (line,) = [line for line in server.output().splitlines() if "INFO" not in line]
    assert "cannot use PostgreSQL at 127.0.0.1" in line and PASSWORD not in server.output()
    assert server.output().count("Waiting up to 0.3s for the database") == 1


@only_postgres
async def test_startup_wait_outlasts_a_server_that_is_not_up_yet(database_url, postgres):
    postgres.stop("fast")
    starting = asyncio.ensure_future(works(database_url, startup_wait=PATIENCE))
    await asyncio.wait([starting], timeout=0.3)
    assert not starting.done()
    await asyncio.to_thread(postgres.start)
    assert await starting


@only_postgres
async def test_a_role_without_rights_is_one_line(database_url):
    role = database_url.rpartition("/")[2]
    execute(database_url, f"CREATE ROLE {role} LOGIN", "REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    url = database_url.replace("postgres@", f"{role}:{PASSWORD}@")
    assert "permission denied" in await refusal(url)
    assert await works(database_url)
    assert "permission denied" in await refusal(url)


@only_postgres
async def test_a_server_with_no_free_connection_is_waited_for_and_an_idle_node_holds_few(database_url):
    name = database_url.rpartition("/")[2]
    execute(database_url, f"CREATE ROLE {name} LOGIN CONNECTION LIMIT 0", f"ALTER DATABASE {name} OWNER TO {name}")
    starting = asyncio.ensure_future(works(url := database_url.replace("postgres@", f"{name}@")))
    await asyncio.wait([starting], timeout=0.5)
    assert not starting.done()
    execute(database_url, f"ALTER ROLE {name} CONNECTION LIMIT -1")
    assert await starting
    async with make_host(url) as host:
        await asyncio.gather(*(host.status() for _ in range(20)))
        connections = f"SELECT pid FROM pg_stat_activity WHERE usename = '{name}'"
        await eventually(lambda: len(column(database_url, connections)) <= 5, "the burst's connections to close")


@only_postgres
async def test_a_database_in_sql_ascii_keeps_any_id(database_url):
    url = f"{database_url}_ascii"
    with engine_for(database_url) as engine, engine.connect().execution_options(isolation_level="AUTOCOMMIT") as db:
        db.exec_driver_sql(f"CREATE DATABASE {url.rpartition('/')[2]} ENCODING 'SQL_ASCII' TEMPLATE template0")
    assert await works(url)


@only_sqlite
async def test_a_restored_backup_is_put_back_into_wal_mode(database_url, tmp_path):
    assert await works(database_url)
    with contextlib.closing(sqlite3.connect(tmp_path / "quiesce.db")) as original:
        original.execute("VACUUM INTO ?", [str(tmp_path / "backup.db")])
    assert await works(url := f"sqlite:///{tmp_path}/backup.db")
    assert column(url, "PRAGMA journal_mode") == ["wal"]


@only_sqlite
async def test_a_node_starts_without_its_presence_file(database_url, tmp_path):
    (tmp_path / "quiesce.db-nodes").write_text("not a folder")
    assert await works(database_url)


async def test_the_tables_stay_out_of_the_users_metadata_and_history(database_url):
    execute(
        database_url, "CREATE TABLE alembic_version (version_num text)", "INSERT INTO alembic_version VALUES ('own')"
    )
    assert await works(database_url)
    made = set(table_names(database_url)) - {"alembic_version"}
    assert made >= set(tables.metadata.tables) and all(name.startswith("quiesce_") for name in made)
    assert made.isdisjoint(SQLModel.metadata.tables)
    assert column(database_url, "SELECT version_num FROM alembic_version") == ["own"]
