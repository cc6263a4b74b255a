"""A URL that names a primary and its streaming standby."""

import asyncio
import contextlib
import socket
import threading

import pytest
from sqlalchemy import make_url

from quiesce import Client, Context, StartupError, workflow
from quiesce.storage.backends.postgres.connector import Connector
from tests.support.hosts import make_host, reaches
from tests.support.ports import unused_port
from tests.support.postgres import PostgresServer
from tests.support.storage import balance, column, deposit, listeners, open_account
from tests.support.waiting import PATIENCE, eventually


@workflow
async def pay_twice(ctx: Context) -> str:
    await ctx.transaction("before", deposit)
    word = await ctx.wait("word")
    await ctx.transaction("after", deposit)
    return word


@pytest.fixture(scope="module")
def _server(postgres):
    with contextlib.closing(PostgresServer(fsync="off")) as own:
        yield own


@pytest.fixture
def cluster(_server):
    """The server, and the name of an empty database that its replica has too."""
    with _server.database() as url:
        open_account(url)
        _server.add_replica()
        yield _server, make_url(url).database
        _server.start()
        _server.reconfigure(default_transaction_read_only="off")
        _server.drop_replica()


@pytest.mark.parametrize("old_primary", ["dies", "becomes read-only"])
async def test_every_kind_of_connection_follows_the_writable_host(cluster, old_primary):
    server, name = cluster
    url, promoted = server.cluster_url(name), server.replica_url(name)
    async with make_host(url, pay_twice) as host, Client(url) as client:
        waiting = await client.submit(pay_twice, id="waiting")
        await reaches(waiting, "Suspended")
        await eventually(lambda: listeners(server.url(name)))

        await asyncio.to_thread(server.lag_replica)
        if old_primary == "dies":
            await asyncio.to_thread(server.stop)
            await eventually(lambda: "read-only" in (host._node().outage() or ""))
        else:
            await asyncio.to_thread(server.reconfigure, default_transaction_read_only="on")
        await asyncio.to_thread(server.promote_replica)

        await waiting.signal("word", "moved")
        assert await waiting.result() == "moved"
        assert balance(promoted) == 2
        assert column(promoted, "SELECT max(attempts) FROM quiesce_steps") == [1]
        # Those of the host and of the client.
        await eventually(lambda: len(listeners(promoted)) == 2 and host._node().outage() is None)
        assert (await host.handle("waiting").describe()).status == "Finished"


async def test_a_transaction_on_a_primary_that_has_frozen_runs_again_on_the_new_one(cluster):
    server, name = cluster
    has_begun, is_frozen = threading.Event(), threading.Event()

    def pay(session):
        has_begun.set()
        is_frozen.wait(PATIENCE)
        deposit(session)

    @workflow
    async def job(ctx: Context) -> None:
        await ctx.transaction("pay", pay)

    async with make_host(f"{server.cluster_url(name)}&connect_timeout=2", job, lease=3) as host:
        handle = await host.submit(job)
        await eventually(has_begun.is_set)
        await asyncio.to_thread(server.lag_replica)
        with server.frozen():
            is_frozen.set()
            await asyncio.to_thread(server.promote_replica)
            await handle.result(timeout=PATIENCE)
    assert balance(server.replica_url(name)) == 1


async def test_without_a_writable_host_a_node_names_each_cause_and_a_client_reads(cluster):
    server, name = cluster
    standby, closed = make_url(server.replica_url()).port, unused_port()
    url = f"postgresql://postgres@127.0.0.1:{standby},127.0.0.1:{closed}/{name}"
    with pytest.raises(StartupError) as caught:
        async with make_host(url):
            pass
    assert f"127.0.0.1:{standby}: session is read-only" in str(caught.value)
    assert f"127.0.0.1:{closed}: Connection refused" in str(caught.value)

    async with make_host(server.url(name), pay_twice, run="none") as host:
        await host.submit(pay_twice, id="one")
    await asyncio.to_thread(server.lag_replica)
    assert (await make_host(url, pay_twice).check()).ok
    async with Client(url) as client:
        assert (await client.handle("one").describe()).status == "Pending"

    await asyncio.to_thread(server.reconfigure, default_transaction_read_only="on")
    async with Client(server.cluster_url(name)) as client:
        assert (await client.handle("one").describe()).status == "Pending"
        await asyncio.to_thread(server.promote_replica)
        assert (await (await client.submit(pay_twice, id="two")).describe()).status == "Pending"


async def test_a_host_that_has_failed_is_not_tried_again_while_another_answers(postgres):
    visits = []

    async def hang_up(reader, writer):
        visits.append(1)
        writer.close()

    with postgres.database() as url:
        async with await asyncio.start_server(hang_up, "127.0.0.1", 0, family=socket.AF_INET) as broken:
            first = f"127.0.0.1:{broken.sockets[0].getsockname()[1]}"
            async with make_host(url.replace("@", f"@{first},") + "?sslmode=disable&gssencmode=disable") as host:
                await host.status()
    assert len(visits) == 1


def test_connections_are_spread_over_writable_hosts_if_the_url_asks(postgres):
    hosts = f"127.0.0.1:{postgres.port},localhost:{postgres.port}"
    connector, used = Connector(f"postgresql://postgres@{hosts}/postgres?load_balance_hosts=random", None), set()
    for _ in range(40):
        with connector.open() as driver:
            used.add(driver.info.host)
        if len(used) == 2:
            break
    assert used == {"127.0.0.1", "localhost"}
