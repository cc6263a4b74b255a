"""`quiesce check`."""

import asyncio
import contextlib
import inspect
import sys
import time
from pathlib import Path
from typing import Any

import click

from quiesce.cli.epilog import example
from quiesce.cli.errors import Exit
from quiesce.cli.loading import hosts_of, load_app, load_object
from quiesce.cli.options import chosen_settings, database_flags, scope_flag
from quiesce.cli.output import Columns, Output, say
from quiesce.host.host import Host
from quiesce.model.errors import StartupError
from quiesce.model.failures import Failure
from quiesce.model.names import counted
from quiesce.model.views import CheckFinding, CheckReport
from quiesce.runtime.check.findings import make_report

_PROGRESS_INTERVAL = 1.0
_IDS_SHOWN = 3
_COLUMNS: Columns[CheckFinding] = {
    "kind": lambda it: it.kind,
    "workflow": lambda it: it.workflow,
    "instances": lambda it: it.count,
    "such as": lambda it: ", ".join(it.ids[:_IDS_SHOWN]),
    "detail": lambda it: it.detail,
}


@click.command(
    epilog=example("check app:host", "check app:host --all --json --database-url postgresql://reader@db/shop")
)
@click.argument("target", metavar="MODULE:HOST")
@click.option("--all", "replays_all", is_flag=True, help="Replay every instance, and not a sample of each shape.")
@click.option("--deps", metavar="MODULE:NAME", help="The value of ctx.deps, or a function that returns it.")
@database_flags
@scope_flag
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def check(
    target: str, replays_all: bool, deps: str | None, env_file: Path | None, as_json: bool, **flags: str | None
) -> None:
    """Say whether this code can take over the stored instances.

    It replays the unfinished ones with no step run and nothing written, and exits with 1 if the answer is no.
    """
    chosen = chosen_settings(env_file, **flags)
    # What the app prints, at import or between steps, must not end up in the report.
    with contextlib.redirect_stdout(sys.stderr):
        hosts = hosts_of(load_app(target))
        for host in hosts:
            host._chosen = host._chosen | chosen
        report = asyncio.run(_check_all(hosts, deps, replays_all))
    Output(as_json).answer(report, _print_report)
    if not report.ok:
        raise click.exceptions.Exit(Exit.FAILED)


async def _check_all(hosts: list[Host], deps_target: str | None, replays_all: bool) -> CheckReport:
    deps = None if deps_target is None else await _load_deps(deps_target)
    reports = [await host._check(deps, replays_all, _Progress().show) for host in hosts]
    return make_report(
        checked=sum(report.checked for report in reports),
        skipped=sum(report.skipped for report in reports),
        findings=[finding for report in reports for finding in report.findings],
    )


async def _load_deps(target: str) -> Any:
    deps = load_object(target)
    if not (inspect.isfunction(deps) or inspect.isclass(deps)):
        return deps
    try:
        made = deps()
        return await made if inspect.isawaitable(made) else made
    except Exception as error:
        raise StartupError(f"--deps: calling {target} failed with {Failure.of(error)}") from None


class _Progress:
    """Prints a line at the start and then one a second, which reads as well in a pipeline's log as in a terminal."""

    def __init__(self) -> None:
        self._shown_at = time.monotonic()

    def show(self, done: int, total: int) -> None:
        if done == 0:
            say(f"Checking {counted(total, 'unfinished instance')}", err=True)
        elif time.monotonic() - self._shown_at >= _PROGRESS_INTERVAL:
            self._shown_at = time.monotonic()
            say(f"{done:,} of {max(done, total):,}", err=True)


def _print_report(output: Output, report: CheckReport) -> None:
    output.table(report.findings, _COLUMNS)
    verdict = "This code can take over." if report.ok else "This code cannot take over."
    if report.sampled:
        total = report.checked + report.skipped
        scope = f"Checked a sample of {report.checked:,} of {counted(total, 'instance')}; --all replays every one."
    else:
        scope = f"Checked {counted(report.checked, 'instance')}."
    say(f"{verdict} {scope}")
