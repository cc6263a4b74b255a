"""An agent's requests and tool calls are steps, and a replay gives each its own result."""

import asyncio
import itertools
import subprocess
import sys
from dataclasses import dataclass, field

import pytest
from pydantic import BaseModel
from pydantic_ai import (
    BinaryContent,
    FunctionToolset,
    ModelResponse,
    ModelRetry,
    RunContext,
    TextPart,
    Tool,
    ToolReturn,
    UserError,
)
from pydantic_ai.capabilities import Hooks, Instrumentation
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.models.test import TestModel
from pydantic_ai.toolsets import AbstractToolset, DynamicToolset

from quiesce import UsageError, WorkflowFailed, workflow
from quiesce.integrations.pydantic_ai import Durable, durable
from quiesce.testing import TestHost, shutdown_drill
from tests.support.agents import Script, agent_of, asking, names_of, run_and_replay


def counter(name="count", **options):
    """A tool that gives 1, 2, 3 and so on, so that a repeated call or a swapped result shows."""
    numbers = itertools.count(1)

    async def count() -> int:
        return next(numbers)

    return Tool(count, name=name, **options)


def numbering_model():
    """Answers with the prompt and the number of the request."""
    numbers = itertools.count(1)

    async def respond(messages, info):
        return ModelResponse([TextPart(f"{messages[-1].parts[-1].content} {next(numbers)}")])

    return FunctionModel(respond)


def whole(result):
    return result.output, result.all_messages(), result.usage


def test_importing_quiesce_does_not_import_pydantic_ai():
    code = "import sys, quiesce.integrations; quiesce.Host; sys.exit('pydantic_ai' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


async def test_outside_a_workflow_the_agent_runs_as_usual():
    async def respond(messages, info):
        return ModelResponse([TextPart("plain")])

    # This model cannot stream, so the option must not ask it to.
    assert (await agent_of(FunctionModel(respond), durability=Durable(stream="text")).run("go")).output == "plain"
    agent = agent_of(Script([("count", {})]), counter())
    assert [(await agent.run("go")).output for _ in range(2)] == ["1", "2"]


async def test_equal_calls_and_reused_ids_keep_their_own_results():
    model = Script([("count", {}), ("count", {})], [("count", {}), ("count", {})])
    agent = agent_of(model, counter())

    async def body(ctx):
        return whole(await agent.run("go"))

    (output, _, usage), names = await run_and_replay(body)
    assert (output, usage.requests, usage.tool_calls, model.repeated) == ("3 4", 3, 4, {})
    calls = [f"helper-1/count-{turn}.{call}" for turn in (1, 2) for call in (1, 2)]
    assert names == [*calls, "helper-1/model-1", "helper-1/model-2", "helper-1/model-3"]


async def test_parallel_calls_overlap_and_may_start_in_another_order_in_a_replay():
    hooks, began, both = Hooks(), {}, asyncio.Barrier(2)
    numbers = itertools.count(1)

    @hooks.on.before_tool_execute
    async def take_turns(run, *, call, tool_def, args):
        first = began.setdefault(run.deps.execution, asyncio.Event())
        if call.tool_call_id == f"call-{run.deps.execution % 2}":
            first.set()
        else:
            await first.wait()
        return args

    async def meet() -> int:
        number = next(numbers)
        await both.wait()
        return number

    agent = agent_of(Script([("meet", {}), ("meet", {})]), meet, capabilities=[hooks])

    async def body(ctx):
        # Not the output, which a replay takes from the last response whatever the tools gave.
        return [part.content for part in (await agent.run("go", deps=ctx)).all_messages()[2].parts]

    assert (await run_and_replay(body))[0] == [2, 1]


async def test_runs_in_sequence_and_in_several_blocks_are_numbered_and_continue_a_history():
    agent = agent_of(numbering_model())

    async def body(ctx):
        first = await agent.run("same")
        with durable(ctx):
            second = await agent.run("same", message_history=first.all_messages())
        with durable(ctx, "review"):
            third = await agent.run("same", run_id="mine")
        return whole(second), second.new_messages(), third.output

    ((output, history, _), new, third), names = await run_and_replay(body)
    assert (output, len(history), len(new), third) == ("same 2", 4, 2, "same 3")
    assert names == ["helper-1/model-1", "helper-2/model-1", "review/helper-1/model-1"]


async def test_runs_are_numbered_under_any_task_factory_and_in_a_block_that_a_hook_has_entered():
    agent = agent_of(numbering_model())

    async def traced(coroutine):
        return await coroutine

    @workflow
    async def ask(ctx) -> None:
        await agent.run("go")
        await asyncio.create_task(agent.run("go"))
        with durable(ctx):
            await agent.run("go")

    # As Sentry's integration for asyncio does.
    asyncio.get_running_loop().set_task_factory(lambda loop, it, **options: asyncio.Task(traced(it), **options))
    async with TestHost([ask], around_cycle=[durable]) as host:
        handle = await host.submit(ask)
        await handle.result()
        first, branch, second = [step.name for step in await handle.steps()]
    assert (first, second) == ("helper-1/model-1", "helper-2/model-1")
    assert len(branch) > len(first)


async def test_gathered_runs_with_equal_prompts_keep_their_results():
    agent = agent_of(numbering_model())

    async def body(ctx):
        return [whole(it) for it in await asyncio.gather(*(agent.run(prompt) for prompt in ["a", "a", "b"]))]

    results, _ = await run_and_replay(body)
    assert len({output for output, _, _ in results}) == len({history[0].run_id for _, history, _ in results}) == 3


@dataclass
class User:
    id: int
    log: list = field(default_factory=list)


@pytest.mark.parametrize("differs", ["prompt", "deps", "history", "model", "block"])
async def test_branches_that_reach_their_runs_in_another_order_keep_their_results(differs):
    model = numbering_model()
    agent = agent_of(model, durability=Durable(models={f"m{n}": FunctionModel(model.function) for n in range(2)}))
    histories = [(await agent_of(TestModel()).run(f"earlier {n}")).all_messages() for n in range(2)]

    async def body(ctx):
        first_is_done = asyncio.Event()

        async def branch(n):
            if n != ctx.execution % 2:
                await first_is_done.wait()
            with durable(ctx, f"branch-{n}" if differs == "block" else None):
                result = await agent.run(
                    f"go {n}" if differs == "prompt" else "go",
                    model=f"m{n}" if differs == "model" else None,
                    deps=User(n if differs == "deps" else 0, log=[ctx.execution]),
                    message_history=histories[n] if differs == "history" else None,
                )
            first_is_done.set()
            return result.output.split()[-1]

        return await asyncio.gather(branch(0), branch(1))

    assert (await run_and_replay(body))[0] == ["2", "1"]


async def test_the_name_of_a_concurrent_run_never_changes():
    agent = agent_of(numbering_model())

    async def body(ctx):
        await asyncio.gather(agent.run(["look", BinaryContent(b"x", media_type="image/png")], deps=User(1)))

    assert (await run_and_replay(body))[1] == ["helper-3937dd6cbdae/model-1"]


@pytest.mark.parametrize(
    ("changes", "findings"),
    [({"instructions": "Be brief.", "durability": Durable(stream="text")}, []), ({"name": "other"}, ["renamed"])],
)
async def test_a_deploy_may_change_the_prompt_and_the_check_finds_a_renamed_agent(changes, findings, tmp_path):
    def release(prompt, **options):
        agent = agent_of(Script([("count", {}), ("count", {})]), counter(), **options)

        @workflow(name="ask")
        async def ask(ctx) -> None:
            with durable(ctx):
                await agent.run(prompt)
            await ctx.wait("end")

        return ask

    url = f"sqlite:///{tmp_path}/quiesce.db"
    async with TestHost([release("old")], database_url=url) as host:
        await host.submit("ask")
        await host.settle()
    async with TestHost([release("new", **changes)], database_url=url) as host:
        assert [finding.kind for finding in (await host.check()).findings] == findings


async def test_a_fake_gives_a_tools_result_or_the_models_text():
    for step, output in [("*/count-1.2", "1 faked"), ("*/model-2", "faked")]:
        ask = asking(agent_of(Script([("count", {}), ("count", {})]), counter()))
        async with TestHost([ask]) as host:
            host.fake(step, returns="faked")
            assert await (await host.submit(ask)).result() == output


async def test_a_concurrent_run_keeps_its_records_when_only_the_agent_changes():
    def release(n):
        model = FunctionModel(numbering_model().function, model_name=f"model-{n}")
        return agent_of(model, system_prompt=f"It is day {n}.")

    async def body(ctx):
        agent = release(ctx.execution)
        first = await agent.run("go")
        [second] = await asyncio.gather(agent.run("on", message_history=first.all_messages(), deps=User(1)))
        return second.output

    assert (await run_and_replay(body))[0] == "on 2"


@pytest.mark.parametrize("is_step", [True, False])
async def test_an_agent_that_a_tool_calls_keeps_its_result_and_its_usage(is_step):
    inner = agent_of(numbering_model(), name="inner")

    async def delegate(run: RunContext) -> str:
        return (await inner.run("sub", usage=run.usage)).output

    agent = agent_of(Script([("delegate", {}), ("delegate", {})]), Tool(delegate, durable=is_step))

    async def body(ctx):
        return whole(await agent.run("go"))

    (output, _, usage), names = await run_and_replay(body)
    assert (sorted(output.split()), usage.requests) == (["1", "2", "sub", "sub"], 4)
    suffix = "" if is_step else "/inner-1/model-1"
    assert names[:2] == [f"helper-1/delegate-1.1{suffix}", f"helper-1/delegate-1.2{suffix}"]


async def test_an_agent_inside_a_step_of_the_workflows_own_is_part_of_that_step():
    agent = agent_of(numbering_model())

    async def body(ctx):
        async def whole_run() -> str:
            with durable(ctx):
                return (await agent.run("inside")).output

        return await ctx.step("whole", whole_run), (await agent.run("outside")).output

    assert await run_and_replay(body) == (("inside 1", "outside 2"), ["helper-1/model-1", "whole"])


class City(BaseModel):
    name: str
    people: int


async def test_retries_validation_errors_and_structured_output_replay_as_they_ran():
    asked = []

    def check(run: RunContext, people: int) -> None:
        asked.append(("check", people))

    def census(people: int) -> City:
        asked.append(("census", people))
        if people < 0:
            raise ModelRetry("not negative")
        return City.model_validate({"name": "Oslo", "people": people or "none"})

    turns = [[("census", {"people": people})] for people in ("many", -1, 0, 7)]
    model = Script(*turns, [("final_result", {"name": "Oslo"})], [("final_result", {"name": "Oslo", "people": 7})])
    agent = agent_of(model, Tool(census, args_validator=check), output_type=City, retries=5)

    async def body(ctx):
        return whole(await agent.run("go"))

    (output, history, _), _ = await run_and_replay(body)
    assert (output, model.repeated) == (City(name="Oslo", people=7), {})
    assert asked == [(what, people) for people in (-1, 0, 7) for what in ("check", "census")]
    plain = (await agent.run("go")).all_messages()
    assert [type(part) for it in history for part in it.parts] == [type(part) for it in plain for part in it.parts]


async def test_binary_content_survives():
    image = BinaryContent(bytes(range(256)), media_type="image/png")

    def photo() -> BinaryContent:
        return image

    def scan() -> ToolReturn:
        return ToolReturn("scanned\x00", content=["the page", image], metadata={"pages": 1})

    agent = agent_of(TestModel(custom_output_text="seen"), photo, scan)

    async def body(ctx):
        return (await agent.run(["look", image])).all_messages()

    history, _ = await run_and_replay(body)
    photographed, scanned, shown = history[2].parts
    assert (photographed.content.data, shown.content[-1].data) == (image.data, image.data)
    assert (scanned.content, scanned.metadata) == ("scanned\x00", {"pages": 1})


async def test_a_replay_neither_connects_to_an_mcp_server_nor_builds_a_dynamic_toolset():
    from fastmcp.server import FastMCP
    from fastmcp.server.middleware import Middleware
    from pydantic_ai.mcp import MCPToolset

    cycle, used_in = [0], set()

    class Watch(Middleware):
        async def on_message(self, context, call_next):
            used_in.add(("mcp", cycle[0]))
            return await call_next(context)

    def build(run):
        used_in.add(("dynamic", cycle[0]))
        return FunctionToolset([count])

    server, count = FastMCP("remote", middleware=[Watch()]), counter()
    server.tool(counter().function, name="remote")
    toolsets = [MCPToolset(server, id="mcp"), DynamicToolset(build, id="dynamic")]
    agent = agent_of(Script([("remote", {}), ("count", {})], [("remote", {}), ("count", {})]), toolsets=toolsets)

    async def body(ctx):
        cycle[0] = ctx.execution
        return whole(await agent.run("go"))

    (output, _, _), names = await run_and_replay(body)
    assert (output, used_in) == ("2 2", {("mcp", 1), ("dynamic", 1)})
    assert {"helper-1/mcp.tools-1", "helper-1/dynamic.tools-1", "helper-1/remote-2.1"} <= set(names)


async def test_a_toolset_whose_calls_cannot_be_steps_is_refused_with_the_remedy():
    functions = FunctionToolset([counter()])

    class Custom(AbstractToolset):
        id = "custom"

        async def get_tools(self, ctx):
            return await functions.get_tools(ctx)

        async def call_tool(self, name, tool_args, ctx, tool):
            return await functions.call_tool(name, tool_args, ctx, tool)

    model = Script([("count", {})])

    async def body(ctx):
        with pytest.raises(UsageError, match=r"DynamicToolset\(lambda run: Custom"):
            await agent_of(model, toolsets=[Custom()]).run("go")
        with pytest.raises(UserError, match="cannot be added at runtime"):
            await agent_of(model).run("go", toolsets=[functions])
        return (await agent_of(model, toolsets=[DynamicToolset(lambda run: Custom(), id="custom")]).run("go")).output

    assert (await run_and_replay(body))[0] == "1"


async def test_any_name_of_an_agent_or_a_tool_fits_a_step():
    long = "t" * 300
    agent = agent_of(
        Script([(long + "a", {}), (long + "b", {})]), counter(long + "a"), counter(long + "b"), name="a\nb"
    )

    async def body(ctx):
        return (await agent.run("go")).output

    output, names = await run_and_replay(body)
    assert (output, len(names)) == ("1 1", 4)


async def test_a_replay_reports_no_request_twice():
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, spans = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    tracing = Instrumentation(InstrumentationSettings(tracer_provider=provider))
    agent = agent_of(Script([("count", {})]), counter(), capabilities=[tracing])

    async def body(ctx):
        return (await agent.run("go")).output

    await run_and_replay(body)
    kinds = sorted(span.name.split()[0] for span in spans.get_finished_spans())
    assert kinds == ["chat", "chat", "execute_tool", "invoke_agent"]


async def test_the_drill_finds_nothing_in_a_workflow_that_stores_the_history():
    agent = agent_of(Script([("upper", {"text": "a"})]), Tool(lambda text: text.upper(), name="upper"))

    @workflow
    async def converse(ctx) -> str:
        with durable(ctx):
            result = await agent.run("go")
        await ctx.step("save", len, result.all_messages_json())
        return result.output

    (await shutdown_drill(converse)).check()


async def test_instances_that_share_an_agent_share_no_names():
    ask = asking(agent_of(numbering_model()))
    async with TestHost([ask]) as host:
        handles = [await host.submit(ask) for _ in range(3)]
        assert sorted([await handle.result() for handle in handles]) == ["go 1", "go 2", "go 3"]
        assert [await names_of(handle) for handle in handles] == [["helper-1/model-1"]] * 3


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda ctx: durable("ctx").__enter__(), "takes the workflow's ctx"),
        (lambda ctx: durable(ctx, "").__enter__(), "1 or more characters"),
        (lambda ctx: Durable(stream=True), 'stream="tokens"'),
        (lambda ctx: Durable(retry=3), r"retry=Retry\(attempts=3\)"),
    ],
)
async def test_a_wrong_argument_is_named(mistake, advice):
    async def body(ctx):
        with pytest.raises(UsageError, match=advice):
            mistake(ctx)

    await run_and_replay(body)


async def test_two_branches_cannot_share_a_blocks_name():
    @workflow
    async def fan_out(ctx) -> None:
        async def branch():
            with durable(ctx, "same"):
                pass

        await asyncio.gather(branch(), branch())

    async with TestHost([fan_out]) as host:
        with pytest.raises(WorkflowFailed, match="two branches have a durable block named 'same'"):
            await (await host.submit(fan_out)).result()
