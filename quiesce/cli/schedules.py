"""The commands of `quiesce schedules`."""

from typing import Any

import click

from quiesce.admin.operations import Operations
from quiesce.admin.requests import Backfill, Reasoned, SetSchedule
from quiesce.cli import layouts
from quiesce.cli.declared import by_name
from quiesce.cli.epilog import example
from quiesce.cli.options import ListByDefault, on_database, paging_flags, parse_request, read_pages, reason_flag
from quiesce.cli.output import Output, say
from quiesce.cli.values import FORMS, json_argument
from quiesce.model.names import counted
from quiesce.model.views import Page, ScheduleInfo


@click.group(cls=ListByDefault, epilog=example("schedules list", "schedules trigger nightly"))
def schedules() -> None:
    """List, store, fire, pause and remove schedules."""


@schedules.command("list", epilog=example("schedules list --json"))
@paging_flags
@on_database
async def list_schedules(operations: Operations, output: Output, **flags: Any) -> None:
    """List schedules, with their next and last firing."""
    output.page(await read_pages(operations.schedules, flags), "schedules", layouts.SCHEDULES)


@schedules.command("trigger", epilog=example('schedules trigger nightly --reason "rerun after the fix"'))
@by_name
async def trigger_schedule(operations: Operations, output: Output, name: str, **flags: Any) -> None:
    """Fire a schedule now, and print the instance's id."""
    accepted = await operations.trigger_schedule(name, parse_request(Reasoned, flags))
    output.answer(accepted, accepted.id)


@schedules.command("pause", epilog=example("schedules pause nightly"))
@by_name
async def pause_schedule(operations: Operations, output: Output, name: str, **flags: Any) -> None:
    """Stop a schedule from firing."""
    changed = await operations.set_schedule_paused(name, True, parse_request(Reasoned, flags))
    output.answer(changed, f"The schedule {name} is paused.")


@schedules.command("resume", epilog=example("schedules resume nightly"))
@by_name
async def resume_schedule(operations: Operations, output: Output, name: str, **flags: Any) -> None:
    """Let a paused schedule fire again."""
    changed = await operations.set_schedule_paused(name, False, parse_request(Reasoned, flags))
    missed = operations.catching_up(changed)
    output.answer(changed, f"The schedule {name} is resumed. {missed or ''}".rstrip())


@schedules.command("show", epilog=example("schedules show report-42 --json"))
@click.argument("name")
@on_database
async def show_schedule(operations: Operations, output: Output, name: str) -> None:
    """Show one schedule."""
    output.answer(await operations.schedule(name), _as_table)


def _as_table(output: Output, schedule: ScheduleInfo) -> None:
    output.page(Page(items=[schedule]), "schedules", layouts.SCHEDULES)


@schedules.command("set", epilog=example("""schedules set report-42 report 42 --cron "0 9 * * mon" --tz Asia/Tokyo"""))
@click.argument("name")
@click.argument("workflow")
@click.argument("value", metavar="[INPUT]", required=False)
@click.option("--cron", metavar="EXPRESSION", help="Fire on this cron expression.")
@click.option("--tz", metavar="ZONE", help="The time zone of --cron.  [default: UTC]")
@click.option("--every", metavar="DURATION", help="Fire at this interval.")
@click.option("--input", metavar="JSON", help=f"The same as the argument: {FORMS}")
@click.option("--delivery", metavar="KIND", help="occurrence or permanent.  [default: occurrence]")
@click.option("--misfire", metavar="POLICY", help="skip, latest or all.  [default: latest, or skip with --every]")
@click.option("--max-outstanding", type=int, help="Firings that may be unfinished at once.")
@click.option("--keep-steps", is_flag=True, help="A permanent instance keeps its steps between firings.")
@click.option("--job", help="Share the permanent instance with the workflow's other schedules of this job.")
@reason_flag
@on_database
async def set_schedule(
    operations: Operations, output: Output, value: str | None, input: str | None, **flags: Any
) -> None:
    """Store a schedule, or replace a stored one."""
    given = json_argument("input", value, input, operations._gateway.settings.max_payload)
    stored = await operations.set_schedule(parse_request(SetSchedule, flags | {"input": given}))
    state = "is paused" if stored.paused else f"next fires at {stored.next_firing_at:%Y-%m-%d %H:%M:%S} UTC"
    output.answer(stored, f"The schedule {stored.name} is stored, and {state}.")
    if not stored.active:
        say(f"Note: no live node runs {stored.workflow}, so the schedule waits for one", err=True)


@schedules.command("delete", epilog=example("schedules delete report-42"))
@by_name
async def delete_schedule(operations: Operations, output: Output, name: str, **flags: Any) -> None:
    """Remove a stored schedule, or one that code has dropped."""
    removed = await operations.delete_schedule(name, parse_request(Reasoned, flags))
    output.answer(removed, f"The schedule {name} is removed.")


@schedules.command("backfill", epilog=example("schedules backfill nightly --since 2026-12-01 --until now"))
@click.option("--since", metavar="TIME", required=True, help="A date, a time (UTC), or 2h for two hours ago.")
@click.option("--until", metavar="TIME", required=True, help="The end of the range, which is included.")
@by_name
async def backfill(operations: Operations, output: Output, name: str, **flags: Any) -> None:
    """Fire the occurrences of a past range that have not fired."""
    answer = await operations.backfill(name, parse_request(Backfill, flags))
    output.answer(answer, f"The schedule {name} fires {counted(answer.count, 'occurrence')} that had not fired.")
