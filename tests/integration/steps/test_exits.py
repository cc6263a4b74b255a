"""Whatever users' code raises fails only its own call."""

import asyncio
import signal
import sys

import pytest

from quiesce import Context, Http, On, Recoverable, State, StateMachine, workflow
from quiesce.host.bridge import Bridge
from tests.apps.exiting import ERRORS, WAYS, direct, gathered, plain
from tests.support import only_sqlite
from tests.support.hosts import http, make_host
from tests.support.ports import unused_port
from tests.support.running import fault, forever, run
from tests.support.waiting import eventually

APP = "tests.apps.exiting:host"


def check_every_way(server):
    for name in ERRORS:
        finished = server.reaches(server.submit("in_steps", name), "Finished")
        assert finished["result"] == [f"{name}: stop"] * 2 * len(WAYS)
        for id in [server.submit("in_the_body", [index, name]) for index in range(len(WAYS))]:
            assert server.reaches(id, "Faulted")["error"]["type"] == name
        server.reaches(id := server.submit("in_compensations", name), "Faulted")
        statuses = {it["name"]: it["status"] for it in server.admin("GET", f"instances/{id}/steps")["items"]}
        assert statuses == {"oldest": "Succeeded"} | {way.__name__: "Failed" for way in WAYS}
    assert server.readiness() == 200


def test_an_exit_fails_only_its_step_body_or_compensation(deployment):
    server = deployment.start(APP)
    check_every_way(server)
    assert server.terminate() == 0


@only_sqlite
def test_under_another_server_exits_are_contained_and_ctrl_c_still_drains(deployment):
    port = unused_port()
    command = [sys.executable, "-m", "uvicorn", APP, "--port", str(port), "--loop", "asyncio"]
    server = deployment.spawn(command, port).wait_until_ready()
    check_every_way(server)
    id = server.submit("gated")
    deployment.wait_for("gate")
    server.signal(signal.SIGINT)
    deployment.open_gate()
    server.wait()
    assert "Finished" in deployment.cli("instances", "show", id).stdout


@only_sqlite
async def test_the_apps_task_factory_still_makes_every_task_and_its_own_are_left_alone(database_url):
    made = []

    def factory(loop, coroutine, **options):
        made.append(coroutine.__name__)
        return asyncio.Task(coroutine, loop=loop, **options)

    @workflow
    async def flow(ctx: Context) -> None:
        await gathered("SystemExit")

    loop = asyncio.get_running_loop()
    try:
        async with make_host(database_url, flow) as host:
            loop.set_task_factory(factory)
            with pytest.raises(Exception, match="SystemExit: stop"):
                await (await host.submit(flow)).result()
            own = asyncio.sleep(0)
            task = asyncio.create_task(own)
            assert task.get_coro() is own
            await task
    finally:
        loop.set_task_factory(None)
    assert "direct" in made


class Hostile(Exception):
    def __str__(self):
        raise SystemExit

    @property
    def __notes__(self):
        raise KeyboardInterrupt


@only_sqlite
@pytest.mark.parametrize("kind", [Hostile, asyncio.CancelledError, BaseException])
async def test_any_other_exception_is_an_ordinary_failure(database_url, kind):
    async def fail():
        raise kind

    @workflow
    async def flow(ctx: Context, in_step: bool) -> None:
        await (ctx.step("fail", fail, timeout="1h") if in_step else fail())

    assert kind.__name__ in (await fault(database_url, flow, True)).message
    assert (await fault(database_url, flow, False)).error_type == kind.__name__


@only_sqlite
@pytest.mark.parametrize("name", ERRORS)
async def test_an_exit_in_a_source_a_recoverable_or_a_subscriber_is_only_reported(database_url, name, caplog):
    class Source:
        name = "exiting"
        runs = 0

        async def run(self, intake):
            self.runs += 1
            await (gathered(name) if self.runs == 1 else forever())

        async def pause(self):
            await gathered(name)

        async def resume(self):
            plain(name)

    class Exiting(Recoverable):
        async def states(self):
            await gathered(name)

        async def recover(self, states): ...

    def error_of(status):
        return next(it.last_error for it in status.sources if it.name == "exiting")

    source, expected = Source(), f"{name}: stop"
    async with make_host(database_url, sources=[source], recoverables=[Exiting()]) as host:
        host.quiescence.subscribe(lambda reason: plain(name))
        await eventually(lambda: source.runs == 2)
        assert error_of(await host.status()) == expected
        await eventually(lambda: f"The recoverable Exiting failed: {expected!r}" in caplog.text)
        assert error_of(await host.pause()) == expected
        assert error_of(await host.resume()) == expected
    assert "A subscriber of the quiescence signal failed" in caplog.text


@only_sqlite
@pytest.mark.parametrize("name", ERRORS)
async def test_an_exit_in_an_input_function_refuses_only_its_request(database_url, name):
    async def on_loop(request):
        await gathered(name)

    @workflow(on=[Http("/plain", input=lambda request: plain(name)), Http("/async", input=on_loop)])
    async def flow(ctx: Context, input: int) -> None: ...

    async with make_host(database_url, flow) as host, http(host) as client:
        for path in ("/plain", "/async"):
            response = await client.post(path)
            assert (response.status_code, name in response.text) == (400, True)


@only_sqlite
@pytest.mark.parametrize("name", ERRORS)
async def test_an_exit_in_a_guard_refuses_only_its_signal(database_url, name):
    ways = On("bad", to="shut", guard=lambda model, event: plain(name)), On("good", to="shut")
    door = StateMachine("door", State("open", *ways), State("shut"))
    async with make_host(database_url, door) as host:
        handle = await host.submit(door)
        await handle.signal("bad")
        await handle.signal("good")
        assert (await handle.result()).state == "shut"
        assert (await handle.get("last-refusal"))["reason"] == f"{name}: stop"


@only_sqlite
async def test_an_exit_in_a_transaction_fails_only_that_step(database_url):
    @workflow
    async def flow(ctx: Context) -> list[str]:
        calls = [ctx.transaction(name, lambda session, name: plain(name), name) for name in ERRORS]
        return [it.error_type for it in await asyncio.gather(*calls, return_exceptions=True)]

    assert await run(database_url, flow) == ERRORS


@pytest.mark.parametrize("kind", [SystemExit, KeyboardInterrupt])
def test_the_loop_of_a_sync_client_outlives_an_exit_in_one_call(kind):
    bridge = Bridge()
    with pytest.raises(kind):
        bridge.run(direct(kind.__name__))
    assert bridge.run(asyncio.sleep(0, "alive")) == "alive"
