"""What the commands that work on the database share: their flags, their connection and their paging."""

import asyncio
import functools
import getpass
import os
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

from quiesce.admin import requests
from quiesce.admin.operations import Operations
from quiesce.cli.envfile import load_env_file
from quiesce.cli.output import Output
from quiesce.host.client import Client
from quiesce.model.names import printable
from quiesce.model.views import Page

Item = TypeVar("Item")
RequestType = TypeVar("RequestType", bound=requests.Request)
Function = Callable[..., Any]


def together(*decorators: Callable[[Function], Function]) -> Callable[[Function], Function]:
    """Combine decorators into one, as if they were stacked in this order."""

    def decorate(function: Function) -> Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


env_file_flag = click.option(
    "--env-file", metavar="FILE", type=Path, help="NAME=value lines. The environment wins over them."
)
database_flags = together(
    click.option("--database-url", metavar="URL", help="By default QUIESCE_DATABASE_URL, or sqlite:///quiesce.db."),
    env_file_flag,
)
scope_flag = click.option("--scope", help="By default QUIESCE_SCOPE, or default.")
reason_flag = click.option("--reason", help="Why, for the audit log.")
paging_flags = together(
    click.option("--limit", type=int, help="Rows on a page, up to 1000.  [default: 100]"),
    click.option("--cursor", help="Continue after the page that gave this cursor."),
    click.option("--all", "every_page", is_flag=True, help="Follow the cursor to the end."),
)


def chosen_settings(env_file: Path | None, **flags: str | None) -> dict[str, Any]:
    """Load `env_file` into the environment, and return the settings that were given as flags, which override it."""
    if env_file is not None:
        load_env_file(env_file)
    return {name: value for name, value in flags.items() if value is not None}


def user_name() -> str:
    try:
        return printable(getpass.getuser())
    except (KeyError, OSError):  # Containers often run under an id that has no name.
        return f"uid {os.getuid()}"


def parse_request(kind: type[RequestType], flags: Mapping[str, Any]) -> RequestType:
    """Validate the flags that were given as a request of this kind."""
    return kind.of({name: value for name, value in flags.items() if value is not None})


def on_database(command: Callable[..., Awaitable[None]]) -> Function:
    """Turn `async def command(operations, output, **flags)` into a click callback that connects to the database."""

    @database_flags
    @scope_flag
    @click.option("--json", "as_json", is_flag=True, help="Print the JSON of the admin route.")
    @functools.wraps(command)
    def run(database_url: str | None, env_file: Path | None, scope: str | None, as_json: bool, **flags: Any) -> None:
        async def connected(client: Client) -> None:
            async with client:
                operations = Operations(await client._connect(), node=None, by=user_name())
                await command(operations, Output(as_json), **flags)

        settings = chosen_settings(env_file, database_url=database_url, scope=scope)
        asyncio.run(connected(Client(**settings)))

    return run


async def read_pages(
    read: Callable[[Any], Awaitable[Page[Item]]],
    flags: Mapping[str, Any],
    kind: type[requests.Paging] = requests.Paging,
) -> Page[Item]:
    """Read the page that the paging flags ask for, or with --all every page, joined into one."""
    fields = {name: value for name, value in flags.items() if value is not None}
    if not fields.pop("every_page", False):
        return await read(parse_request(kind, fields))
    query = parse_request(kind, {"limit": requests.MAX_LIMIT} | fields)
    page = await read(query)
    items = list(page.items)
    while page.next_cursor is not None:
        page = await read(query.model_copy(update={"cursor": page.next_cursor}))
        items += page.items
    return page.model_copy(update={"items": items})


class ListByDefault(click.Group):
    """A group that runs its `list` command when no command is named."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        unnamed = not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names)
        return super().parse_args(ctx, ["list", *args] if unnamed else args)
