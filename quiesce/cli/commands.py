"""The top-level group, which imports only the command that is run."""

import difflib
import gc
import importlib
import sys
from types import ModuleType
from typing import Any, NamedTuple

import click

from quiesce.cli.errors import reporting_errors


class _Entry(NamedTuple):
    module: str
    summary: str
    """The first line of the command's docstring, for `quiesce --help`."""


_ENTRIES = {
    "audit": _Entry("control", "Show who changed what, oldest first."),
    "check": _Entry("check", "Say whether this code can take over the stored instances."),
    "demo": _Entry("demo", "Watch orders survive a stop."),
    "force": _Entry("control", "Interrupt a node's cycles at once."),
    "instances": _Entry("instances", "Find, inspect, signal and repair instances."),
    "log-level": _Entry("control", "Change a logger's level on every node, for a time."),
    "migrate": _Entry("setup", "Create the tables, or bring them up to this release."),
    "pause": _Entry("control", "Stop new work on every node, or on one."),
    "resume": _Entry("control", "Let work start again."),
    "schedules": _Entry("schedules", "List, store, fire, pause and remove schedules."),
    "serve": _Entry("serve", "Run a host or a group."),
    "status": _Entry("control", "Show whether work is accepted, and the live nodes."),
    "submit": _Entry("instances", "Start a workflow, and print the instance's id."),
    "throttles": _Entry("throttles", "List the throttles that steps are using."),
    "token": _Entry("setup", "Print a bearer token for the admin routes."),
    "workflows": _Entry("declared", "List, pause and resume workflows."),
}


def _import(name: str) -> ModuleType:
    """Spare the garbage collector the libraries' objects, which it would go through during the import and at exit."""
    if name not in sys.modules:
        gc.disable()
        try:
            importlib.import_module(name)
            gc.freeze()
        finally:
            gc.enable()
    return sys.modules[name]


class Commands(click.Group):
    """Reports errors in one line, and suggests the group of a misplaced subcommand."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_ENTRIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _ENTRIES:
            return None
        module = _import(f"quiesce.cli.{_ENTRIES[cmd_name].module}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, _ENTRIES[name].summary) for name in self.list_commands(ctx)])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with reporting_errors():
            return super().parse_args(ctx, args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        word = args[0].lower()
        suggestions = [] if word in _ENTRIES else self._suggest(ctx, word)
        if suggestions:
            ctx.fail(f"No such command {word!r}. Did you mean {' or '.join(suggestions)}?")
        return super().resolve_command(ctx, args)

    def _suggest(self, ctx: click.Context, word: str) -> list[str]:
        groups = [name for name in _ENTRIES if word in getattr(self.get_command(ctx, name), "commands", ())]
        close = difflib.get_close_matches(word, _ENTRIES, n=1)
        return [f"'{name} {word}'" for name in groups] or [repr(name) for name in close]

    def invoke(self, ctx: click.Context) -> Any:
        with reporting_errors():
            return super().invoke(ctx)
