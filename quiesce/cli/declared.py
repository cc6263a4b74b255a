"""The commands of `quiesce workflows`."""

from typing import Any

import click

from quiesce.admin.operations import Operations
from quiesce.admin.requests import Reasoned
from quiesce.cli import layouts
from quiesce.cli.epilog import example
from quiesce.cli.options import (
    ListByDefault,
    on_database,
    paging_flags,
    parse_request,
    read_pages,
    reason_flag,
    together,
)
from quiesce.cli.output import Output

by_name = together(click.argument("name"), reason_flag, on_database)


@click.group(cls=ListByDefault, epilog=example("workflows", "workflows pause fulfil"))
def workflows() -> None:
    """List, pause and resume workflows."""


@workflows.command("list", epilog=example("workflows list --json"))
@paging_flags
@on_database
async def list_workflows(operations: Operations, output: Output, **flags: Any) -> None:
    """List workflows, with the versions that live nodes run."""
    output.page(await read_pages(operations.workflows, flags), "workflows", layouts.WORKFLOWS)


@workflows.command("pause", epilog=example('workflows pause fulfil --reason "carrier is down"'))
@by_name
async def pause_workflow(operations: Operations, output: Output, name: str, **flags: Any) -> None:
    """Start no cycle of one workflow until it is resumed."""
    changed = await operations.set_workflow_paused(name, True, parse_request(Reasoned, flags))
    output.answer(changed, f"The workflow {name} is paused.")


@workflows.command("resume", epilog=example("workflows resume fulfil"))
@by_name
async def resume_workflow(operations: Operations, output: Output, name: str, **flags: Any) -> None:
    """Let a paused workflow run again."""
    changed = await operations.set_workflow_paused(name, False, parse_request(Reasoned, flags))
    output.answer(changed, f"The workflow {name} is resumed.")
