"""`quiesce throttles`."""

from typing import Any

import click

from quiesce.admin.operations import Operations
from quiesce.cli import layouts
from quiesce.cli.epilog import example
from quiesce.cli.options import ListByDefault, on_database, paging_flags, read_pages
from quiesce.cli.output import Output


@click.group(cls=ListByDefault, epilog=example("throttles"))
def throttles() -> None:
    """List the throttles that steps are using."""


@throttles.command("list", epilog=example("throttles list --json"))
@paging_flags
@on_database
async def list_throttles(operations: Operations, output: Output, **flags: Any) -> None:
    """List throttles, with how many attempts run and wait."""
    output.page(await read_pages(operations.throttles, flags), "throttles", layouts.THROTTLES)
