"""A long conversation is not replayed at each message."""

import pytest

from quiesce import workflow
from quiesce.runtime.execution.running import kept_workflow
from tests.support import only_sqlite
from tests.support.agents import Script, agent_of, durable, names_of
from tests.support.hosts import make_host
from tests.support.probes import waits_for


@only_sqlite
@pytest.mark.parametrize("is_hook", [False, True])
async def test_a_conversation_that_waits_between_runs_is_kept_and_can_still_be_replayed(
    database_url, monkeypatch, is_hook
):
    monkeypatch.setattr(kept_workflow, "MIN_CALLS", 1)
    model, calls = Script(), []
    agent = agent_of(model)

    async def converse(ctx):
        calls.append(None)
        history = []
        for turn in range(3):
            result = await agent.run(await ctx.wait(f"message-{turn}"), message_history=history)
            history = result.all_messages()
        return [result.output, len(history)]

    @workflow
    async def chat(ctx):
        if is_hook:
            return await converse(ctx)
        with durable(ctx):
            return await converse(ctx)

    hooks = [durable] if is_hook else []
    async with make_host(database_url, chat, around_cycle=hooks) as host:
        handle = await host.submit(chat, id="chat")
        for turn in range(2):
            await waits_for(handle, f"message-{turn}")
            await handle.signal(f"message-{turn}", f"hello {turn}")
        await waits_for(handle, "message-2")
        assert len(calls) == 1
    async with make_host(database_url, chat, around_cycle=hooks) as host:
        await host.handle("chat").signal("message-2", "bye")
        assert (await host.handle("chat").result(), model.repeated) == (["bye", 6], {})
        assert (await names_of(host.handle("chat")))[:3] == [f"helper-{run}/model-1" for run in (1, 2, 3)]
