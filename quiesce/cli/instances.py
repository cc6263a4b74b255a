"""`quiesce submit` and `quiesce instances`."""

import functools
import json
import shlex
from collections.abc import Mapping
from typing import Any

import click

from quiesce.admin import requests
from quiesce.admin.operations import Operations
from quiesce.cli import layouts
from quiesce.cli.epilog import example
from quiesce.cli.errors import Exit, failure
from quiesce.cli.options import (
    ListByDefault,
    on_database,
    paging_flags,
    parse_request,
    read_pages,
    reason_flag,
    together,
)
from quiesce.cli.output import Columns, Output, say
from quiesce.cli.values import FORMS, json_argument
from quiesce.model.errors import UsageError
from quiesce.model.filters import InstanceFilter
from quiesce.model.labels import parse_label
from quiesce.model.names import counted, suggestion
from quiesce.model.skips import Skip
from quiesce.model.statuses import TERMINAL, Hold, Status
from quiesce.model.views import Affected, InstanceInfo, Page

_filter_flags = together(
    click.option("--search", "-q", "q", metavar="TEXT", help="Any part of the id, the key or a label's value."),
    click.option("--status", multiple=True, metavar="STATUS", help=f"{', '.join(Status)}. Repeatable."),
    click.option("--workflow", metavar="NAME", help="Only instances of this workflow."),
    click.option("--label", multiple=True, metavar="NAME:VALUE", help="Only those with this label. Repeatable."),
    click.option("--schedule", metavar="NAME", help="Only those that this schedule fired."),
    click.option("--held-by", metavar="HOLD", help=f"Only those held back by one of: {', '.join(Hold)}."),
    click.option("--error", metavar="ERROR", help="Only those with this type of error, or this 'Type: message'."),
    click.option("--parent", metavar="ID", help="Only children of this instance."),
    click.option("--since", metavar="TIME", help="Created since: a date, a time (UTC), or 2h for two hours ago."),
    click.option("--until", metavar="TIME", help="Created up to this time."),
    click.option("--ended-since", metavar="TIME", help="Ended at or after this time."),
    click.option("--ended-until", metavar="TIME", help="Ended up to this time."),
    click.option("--id", metavar="PREFIX", help="Only ids with this prefix."),
    click.option("--key", help="Only those that were submitted with this key."),
    click.option(
        "--ever-interrupted/--never-interrupted", default=None, help="Only those that were, or were not, interrupted."
    ),
    click.option("--stopped-by", metavar="NODE", help="Only those that the stop or the loss of this node affected."),
)
_id_argument = click.argument("instance", metavar="ID")
_optional_id_argument = click.argument("instance", metavar="[ID]", required=False)


@click.command(epilog=example("""submit fulfil '{"sku": "A-7"}' --id order-1042""", "submit fulfil @order.json"))
@click.argument("workflow")
@click.argument("value", metavar="[INPUT]", required=False)
@click.option("--input", metavar="JSON", help=f"The same as the argument: {FORMS}")
@click.option("--id", help="Submitting an id again starts nothing.")
@click.option("--delay", metavar="DURATION", help="Start no sooner than this from now.")
@click.option("--priority", type=int, help="Higher runs first.  [default: 0]")
@click.option("--label", multiple=True, metavar="NAME:VALUE", help="A label to find it by. Repeatable.")
@click.option("--key", help="Give the unfinished instance with this key, if there is one.")
@click.option("--signal", metavar="NAME", help="Send this signal to the instance, in the same commit.")
@click.option("--payload", metavar="JSON", help="The payload of --signal.")
@click.option("--debounce", metavar="DURATION", help="Start once --key has had no submission for this long.")
@click.option("--max-wait", metavar="DURATION", help="The longest that --debounce waits after the first submission.")
@on_database
async def submit(operations: Operations, output: Output, value: str | None, input: str | None, **flags: Any) -> None:
    """Start a workflow, and print the instance's id."""
    max_payload = operations._gateway.settings.max_payload
    for flag, needed in (("payload", "signal"), ("max_wait", "debounce"), ("debounce", "key")):
        if flags[flag] is not None and flags[needed] is None:
            raise UsageError(f"--{flag.replace('_', '-')} needs --{needed}")
    given = json_argument("input", value, input, max_payload)
    payload, max_wait = json_argument("payload", None, flags.pop("payload"), max_payload), flags.pop("max_wait")
    if flags["signal"] is not None:
        flags["signal"] = {"name": flags["signal"], "payload": payload}
    if flags["debounce"] is not None:
        flags["debounce"] = {"key": flags["key"], "period": flags["debounce"], "maxWait": max_wait}
    labels: dict[str, str] = {}
    for name, text in map(parse_label, flags.pop("label")):
        if labels.setdefault(name, text) != text:
            raise UsageError(f"--label: {name!r} is given twice, with different values")
    request = parse_request(requests.Submit, flags | {"input": given, "labels": labels})
    workflows = (await read_pages(operations.workflows, {"every_page": True})).items
    accepted = await operations.submit(request)
    output.answer(accepted, accepted.id)
    served = [workflow.name for workflow in workflows if workflow.versions]
    if request.workflow not in served and accepted.status not in TERMINAL:
        hint = suggestion(request.workflow, served)
        say(f"Note: no live node runs {request.workflow}, so the instance waits for one{hint}", err=True)


@click.group(cls=ListByDefault, epilog=example("instances list --status faulted", "instances show order-1042"))
def instances() -> None:
    """Find, inspect, signal and repair instances."""


@instances.command("list", epilog=example("instances list --workflow fulfil --status faulted --since 2h"))
@_filter_flags
@paging_flags
@on_database
async def list_instances(operations: Operations, output: Output, **flags: Any) -> None:
    """List instances, newest first."""
    output.page(await read_pages(operations.instances, flags, requests.InstanceQuery), "instances", layouts.INSTANCES)


@instances.command(epilog=example("instances show order-1042", "instances show order-1042 --json | jq .result"))
@_id_argument
@on_database
async def show(operations: Operations, output: Output, instance: str) -> None:
    """Show an instance with its steps, variables, children and log."""
    output.answer(await operations.instance(instance), layouts.instance)
    if not output.is_for_people:
        return

    def section(title: str, page: Page[Any], columns: Columns[Any], command: str) -> None:
        output.table(page.items, columns, title)
        if page.next_cursor is not None:
            say(f"... and more: quiesce instances {command} {shlex.quote(instance)} --all")

    first = requests.Paging.of({})
    section("Steps", await operations.steps(instance, first), layouts.STEPS, "steps")
    section("Variables", await operations.variables(instance, first), layouts.VARIABLES, "variables")
    children = await operations.instances(requests.InstanceQuery.of({"parent": instance}))
    section("Children", children, layouts.INSTANCES, "list --parent")
    section("Log", await operations.log(instance, first), layouts.LOG, "log")


@instances.command(epilog=example("instances steps order-1042 --json"))
@_id_argument
@paging_flags
@on_database
async def steps(operations: Operations, output: Output, instance: str, **flags: Any) -> None:
    """List an instance's recorded steps, oldest first."""
    output.page(await read_pages(functools.partial(operations.steps, instance), flags), "steps", layouts.STEPS)


@instances.command(epilog=example("instances log order-1042 --all"))
@_id_argument
@paging_flags
@on_database
async def log(operations: Operations, output: Output, instance: str, **flags: Any) -> None:
    """Show an instance's log, oldest first."""
    output.page(await read_pages(functools.partial(operations.log, instance), flags), "log entries", layouts.LOG)


@instances.command(epilog=example("instances variables nightly-sync"))
@_id_argument
@paging_flags
@on_database
async def variables(operations: Operations, output: Output, instance: str, **flags: Any) -> None:
    """List an instance's variables."""
    page = await read_pages(functools.partial(operations.variables, instance), flags)
    output.page(page, "variables", layouts.VARIABLES)


@instances.command(epilog=example("instances get order-1042 quote --wait 30s"))
@_id_argument
@click.argument("name")
@click.option("--wait", metavar="DURATION", help="Wait this long for it to be set, up to an hour.")
@on_database
async def get(operations: Operations, output: Output, instance: str, name: str, **flags: Any) -> None:
    """Print one of an instance's variables as JSON."""
    variable = await operations.variable(instance, name, parse_request(requests.VariableQuery, flags))
    output.answer(variable, json.dumps(variable.value, ensure_ascii=False))


@instances.command(
    epilog=example("instances follow chat-7 tokens", "instances follow import-3 rows --json --after 200")
)
@_id_argument
@click.argument("stream")
@click.option("--after", type=int, default=0, metavar="OFFSET", help="Begin after the item with this offset.")
@on_database
async def follow(operations: Operations, output: Output, instance: str, stream: str, after: int) -> None:
    """Print a stream's items as they come, until the instance has ended."""
    async for item in operations.handle(instance).stream(stream, after):
        fields = {"offset": item.offset, "step": item.step, "value": item.value, "retractsAfter": item.retracts_after}
        output.line(fields, layouts.stream_item(item))


@instances.command(epilog=example("""instances signal order-1042 packed '{"boxes": 2}'"""))
@_id_argument
@click.argument("name")
@click.argument("value", metavar="[PAYLOAD]", required=False)
@click.option("--payload", metavar="JSON", help=f"The same as the argument: {FORMS}")
@click.option("--idempotency-key", metavar="KEY", help="A signal that repeats a key is dropped.")
@click.option("--only-if-waiting", is_flag=True, help="Refuse unless the instance is waiting for this signal.")
@on_database
async def signal(
    operations: Operations,
    output: Output,
    instance: str,
    name: str,
    value: str | None,
    payload: str | None,
    **flags: Any,
) -> None:
    """Send a signal to an instance."""
    given = json_argument("payload", value, payload, operations._gateway.settings.max_payload)
    accepted = await operations.signal(instance, name, given, **flags)
    output.answer(accepted, f"Sent {name} to {instance}.")


@instances.command(epilog=example("""instances ask cart-7 add '{"sku": "A-7"}' --timeout 10s"""))
@_id_argument
@click.argument("name")
@click.argument("value", metavar="[PAYLOAD]", required=False)
@click.option("--payload", metavar="JSON", help=f"The same as the argument: {FORMS}")
@click.option("--idempotency-key", metavar="KEY", help="A repeated key sends nothing, and gives the same reply.")
@click.option("--timeout", metavar="DURATION", help="How long to wait, up to an hour.  [default: 30s]")
@on_database
async def ask(operations: Operations, output: Output, instance: str, name: str, **flags: Any) -> None:
    """Send a signal to an instance, and print its reply as JSON."""
    given = json_argument("payload", flags["value"], flags["payload"], operations._gateway.settings.max_payload)
    query = parse_request(requests.Asking, {"timeout": flags["timeout"]})
    reply = await operations.ask(instance, name, given, flags["idempotency_key"], query)
    if not reply.replied:
        raise failure(f"{instance} did not reply within {query.timeout:g}s; the signal is stored", Exit.TIMED_OUT)
    output.answer(reply, json.dumps(reply.value, ensure_ascii=False))


@instances.command(epilog=example("instances cancel order-1042", "instances cancel --workflow import --until 1d"))
@_optional_id_argument
@_filter_flags
@reason_flag
@click.option("--force", is_flag=True, help="End it at once, without running its compensations.")
@on_database
async def cancel(operations: Operations, output: Output, instance: str | None, **flags: Any) -> None:
    """Cancel one instance, or all that match a filter."""
    if instance is None:
        affected = await operations.cancel_all(parse_request(requests.BulkCancel, flags))
        _print_affected(output, "Cancelled", affected)
    else:
        _print_status(output, await operations.cancel(instance, parse_request(requests.Cancel, _without_filter(flags))))


@instances.command(
    epilog=example("instances retry order-1042 --from-step charge", "instances retry --status faulted --since 2h")
)
@_optional_id_argument
@_filter_flags
@reason_flag
@click.option("--from-step", metavar="NAME", help="Also forget this step and all that were recorded after it.")
@on_database
async def retry(operations: Operations, output: Output, instance: str | None, **flags: Any) -> None:
    """Run a faulted or cancelled instance again, or all that match a filter."""
    if instance is None:
        affected = await operations.retry_all(parse_request(requests.BulkRetry, flags))
        _print_affected(output, "Retried", affected)
    else:
        _print_status(output, await operations.retry(instance, parse_request(requests.Retry, _without_filter(flags))))


@instances.command(
    epilog=example('instances pause order-1042 --reason "address in doubt"', "instances pause import-7 --children")
)
@_optional_id_argument
@_filter_flags
@reason_flag
@click.option("--children", is_flag=True, help="Also pause its live descendants that are not detached.")
@on_database
async def pause(operations: Operations, output: Output, instance: str | None, **flags: Any) -> None:
    """Hold one instance at its next step boundary, or all that match a filter."""
    if instance is None:
        affected = await operations.pause_all(parse_request(requests.BulkPause, flags))
        _print_affected(output, "Paused", affected)
        return
    request = parse_request(requests.PauseInstance, _without_filter(flags))
    paused = await operations.pause_instance(instance, request)
    remark = ", and pauses at its next step boundary" if paused.status is Status.EXECUTING else ""
    if any(status not in TERMINAL for status in paused.children):
        advice = "" if request.children else "; --children pauses them too"
        remark += f". Its children: {layouts.children(paused)}{advice}"
    _print_status(output, paused, remark)


@instances.command(epilog=example("instances resume order-1042", "instances resume --workflow import --status paused"))
@_optional_id_argument
@_filter_flags
@reason_flag
@on_database
async def resume(operations: Operations, output: Output, instance: str | None, **flags: Any) -> None:
    """Release a paused or interrupted instance, or all that match a filter.

    The descendants that `pause --children` holds are released with it.
    """
    if instance is None:
        affected = await operations.resume_all(parse_request(requests.BulkResume, flags))
        _print_affected(output, "Resumed", affected)
    else:
        request = parse_request(requests.Reasoned, _without_filter(flags))
        _print_status(output, await operations.resume_instance(instance, request))


@instances.command("start-now", epilog=example("instances start-now reminder-1042"))
@_id_argument
@reason_flag
@on_database
async def start_now(operations: Operations, output: Output, instance: str, **flags: Any) -> None:
    """End the delay or debounce that an instance was submitted with."""
    _print_status(output, await operations.start_now(instance, parse_request(requests.Reasoned, flags)))


@instances.command(
    epilog=example(
        "instances fork order-1042 --from-step ship", "instances fork run-7 --from-step plan --input @input.json"
    )
)
@_id_argument
@click.option("--from-step", metavar="NAME", required=True, help="The first recorded call that is not copied.")
@click.option("--id", help="The fork's id. Repeating the command with it starts nothing.")
@click.option("--input", metavar="JSON", help=f"Another input: {FORMS}")
@click.option("--version", type=int, help="Another version of the workflow.")
@reason_flag
@on_database
async def fork(operations: Operations, output: Output, instance: str, input: str | None, **flags: Any) -> None:
    """Start a new instance with copies of the records before a step, and print its id."""
    given = json_argument("input", None, input, operations._gateway.settings.max_payload)
    accepted = await operations.fork(instance, parse_request(requests.Fork, flags | {"input": given}))
    output.answer(accepted, accepted.id)


@instances.command(epilog=example("instances delete order-1042", "instances delete --label customer:42"))
@_optional_id_argument
@_filter_flags
@reason_flag
@on_database
async def delete(operations: Operations, output: Output, instance: str | None, **flags: Any) -> None:
    """Delete one ended instance, or all that match a filter, with their ended children. It cannot be undone."""
    if instance is None:
        affected = await operations.delete_all(parse_request(requests.BulkDelete, flags))
    else:
        affected = await operations.delete(instance, parse_request(requests.Reasoned, _without_filter(flags)))
    _print_affected(output, "Deleted", affected)


def _without_filter(flags: Mapping[str, Any]) -> dict[str, Any]:
    if any(flags.get(name) not in (None, ()) for name in InstanceFilter.model_fields):
        raise UsageError("give an instance's id or a filter, not both")
    return {name: value for name, value in flags.items() if name not in InstanceFilter.model_fields}


def _print_affected(output: Output, done: str, affected: Affected) -> None:
    skips = (f" Skipped {count:,}: {Skip(reason).words}." for reason, count in affected.skipped.items())
    output.answer(affected, f"{done} {counted(affected.count, 'instance')}.{''.join(skips)}")


def _print_status(output: Output, instance: InstanceInfo, remark: str = "") -> None:
    if not remark and instance.compensating and instance.status not in TERMINAL:
        remark = ", and is compensating"
    output.answer(instance, f"{instance.id} is {instance.status}{remark}.")
