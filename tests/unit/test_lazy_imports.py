"""What each way into the package imports, and that importing names at their first use hides none of them."""

import inspect
import json
import subprocess
import sys
import typing

import click
import pytest
from sqlmodel import Session

import quiesce
from quiesce.cli import main

_ENGINE = {"sqlalchemy", "sqlmodel", "starlette", "anyio", "quiesce.storage.store", "quiesce.model.views"}
_ONLY_WHEN_USED = {"alembic", "authlib", "jinja2", "rich", "opentelemetry", "nats", "aio_pika", "psycopg"}


def printed_by(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def imported_by(code):
    return set(printed_by(f"{code}\nimport json, sys\nprint(json.dumps(list(sys.modules)))"))


def test_declaring_a_workflow_imports_no_database_or_web_layer():
    code = """
from quiesce import Concurrency, Context, Cron, Http, PermanentError, Retry, Signal, Stage, workflow

@workflow(on=[Http("/orders"), Cron("0 * * * *")], retry=Retry(attempts=3), concurrency=Concurrency(2), retention="1d")
async def fulfil(ctx: Context, order: int) -> str: ...
"""
    assert not imported_by(code) & (_ENGINE | _ONLY_WHEN_USED)


def test_a_worker_process_imports_no_database_or_web_layer():
    assert not imported_by("import quiesce.runtime.execution.steps.worker_main") & (_ENGINE | _ONLY_WHEN_USED)


def test_the_list_of_commands_imports_no_command():
    imported = imported_by("from quiesce.cli import main\nmain(['--help'], standalone_mode=False)")
    assert not imported & (_ENGINE | _ONLY_WHEN_USED | {"pydantic", "asyncio"})


def test_the_list_of_commands_gives_the_first_line_of_each():
    context = click.Context(main, terminal_width=100)
    listed, expected = context.make_formatter(), context.make_formatter()
    main.format_commands(context, listed)
    click.Group.format_commands(main, context, expected)
    assert listed.getvalue() == expected.getvalue()


def test_a_process_with_a_host_has_every_public_name_already():
    code = """
import json, sys, quiesce
listed = set(dir(quiesce))
from quiesce import Host
before = set(sys.modules)
from quiesce import *
print(json.dumps([*(set(quiesce.__all__) - listed), *(set(sys.modules) - before)]))
"""
    assert printed_by(code) == []


def test_an_unknown_name_is_an_error():
    with pytest.raises(ImportError, match="Hots"):
        from quiesce import Hots  # noqa: F401


def test_the_annotations_of_context_can_be_resolved():
    for _, method in inspect.getmembers(quiesce.Context, inspect.isfunction):
        typing.get_type_hints(method)
    parameters, _ = typing.get_args(typing.get_type_hints(quiesce.Context.transaction)["fn"])
    assert parameters[0] is Session
