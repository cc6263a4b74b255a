"""Commands for the whole scope: status, pause, resume, force, audit and log-level."""

import time
from typing import Any

import click

from quiesce.admin import requests
from quiesce.admin.control import find_node
from quiesce.admin.operations import Operations
from quiesce.cli import layouts
from quiesce.cli.epilog import example
from quiesce.cli.errors import Exit, failure
from quiesce.cli.options import on_database, paging_flags, parse_request, read_pages, reason_flag
from quiesce.cli.output import Output, as_text, say
from quiesce.model.names import counted
from quiesce.model.views import RuntimeStatus

_REMINDER_INTERVAL = 5.0


@click.command(epilog=example("status", "status --json | jq .quiet"))
@on_database
async def status(operations: Operations, output: Output) -> None:
    """Show whether work is accepted, and the live nodes."""
    output.answer(await operations.status(), layouts.status)


@click.command(epilog=example('pause --reason "database upgrade" --wait 2m', "pause --node ID --hold --wait"))
@reason_flag
@click.option("--node", metavar="ID", help="Pause only this node, for as long as it lives. `status` lists the ids.")
@click.option("--hold", is_flag=True, help="Also stop running cycles, at their next step boundary.")
@click.option(
    "--wait",
    is_flag=False,
    flag_value="5m",
    metavar="[DURATION]",
    help="Wait until nothing runs, for 5m by default, and exit with 6 if the time runs out.",
)
@click.option("--persist", is_flag=True, help="Stay paused after every node has stopped. Required if no node runs.")
@on_database
async def pause(operations: Operations, output: Output, **flags: Any) -> None:
    """Stop new work on every node, or on one."""
    request = parse_request(requests.Pause, flags)
    answer = await operations.pause(request, _Progress(request.wait or 0, request.node).show)
    output.answer(answer, layouts.status)
    if request.wait is None:
        return
    if request.node is None:
        is_paused, is_quiet = answer.state.paused_at is not None, answer.quiet
    else:
        node = find_node(answer, request.node)
        if node is None:
            raise failure("the node stopped while this command waited", Exit.CONFLICT)
        is_paused, is_quiet = node.pause is not None, node.quiet
    if not is_paused:
        raise failure("the pause was lifted while this command waited", Exit.CONFLICT)
    if not is_quiet:
        cause = _waiting_for(answer, request.node)
        raise failure(f"not quiet after {request.wait:g}s: {cause}; the pause stays", Exit.TIMED_OUT)


class _Progress:
    """Reports a wait on standard error: a line for each change, and a reminder every few seconds."""

    def __init__(self, wait: float, node: str | None) -> None:
        self._node = node
        self._deadline = time.monotonic() + wait
        self._shown = ""
        self._remind_at = 0.0

    def show(self, status: RuntimeStatus) -> None:
        waiting_for = _waiting_for(status, self._node)
        now = time.monotonic()
        if waiting_for != self._shown or now >= self._remind_at:
            self._shown = waiting_for
            self._remind_at = now + _REMINDER_INTERVAL
            say(f"Waiting up to {max(self._deadline - now, 0):.0f}s more: {waiting_for}", err=True)


def _waiting_for(status: RuntimeStatus, only: str | None) -> str:
    """Say why the scope, or `only` one node, is not quiet yet."""
    nodes = [node for node in status.nodes if only in (None, node.id)]
    accepting = sum(node.reason == "None" for node in nodes)
    if accepting:
        return f"{counted(accepting, 'node')} not paused yet"
    busy = [node.active_execution_cycle_count for node in nodes if node.active_execution_cycle_count]
    if busy:
        return f"{counted(sum(busy), 'cycle')} running on {counted(len(busy), 'node')}"
    return "instances are still Executing"


@click.command(epilog=example('resume --reason "upgrade done"', "resume --node ID"))
@reason_flag
@click.option("--node", metavar="ID", help="End the pause of this one node, and not that of the scope.")
@on_database
async def resume(operations: Operations, output: Output, **flags: Any) -> None:
    """Let work start again."""
    output.answer(await operations.resume(parse_request(requests.Resume, flags)), layouts.status)


@click.command(epilog=example('force --node all --reason "runaway import"'))
@reason_flag
@click.option("--node", metavar="ID|all", help="Needed when more than one node is running.")
@on_database
async def force(operations: Operations, output: Output, **flags: Any) -> None:
    """Interrupt a node's cycles at once.

    The node drains with a deadline of zero. Its process stays up, and takes no more work until it is restarted.
    """
    output.answer(await operations.force(parse_request(requests.Force, flags)), layouts.forced)


@click.command(epilog=example("audit --all"))
@paging_flags
@on_database
async def audit(operations: Operations, output: Output, **flags: Any) -> None:
    """Show who changed what, oldest first."""
    output.page(await read_pages(operations.audit, flags), "audit entries", layouts.AUDIT)


@click.command("log-level", epilog=example("log-level debug --logger shop.payments --for 15m"))
@click.argument("word", metavar="LEVEL", required=False)
@click.option("--level", help="DEBUG, INFO, WARNING, ERROR or CRITICAL; the same as the argument.")
@click.option("--logger", help="The logger's name.  [default: quiesce]")
@click.option("--for", "duration", metavar="DURATION", help="How long the change lasts.  [default: 10m]")
@on_database
async def log_level(
    operations: Operations,
    output: Output,
    word: str | None,
    level: str | None,
    logger: str | None,
    duration: str | None,
) -> None:
    """Change a logger's level on every node, for a time."""
    if (word is None) == (level is None):
        raise failure("give one level, as in `quiesce log-level debug`", Exit.USAGE)
    request = parse_request(
        requests.LogLevel, {"level": word if level is None else level, "logger": logger, "for": duration}
    )
    changed = await operations.set_log_level(request)
    output.answer(changed, f"The logger {changed.logger} is at {changed.level} until {as_text(changed.until)}.")
