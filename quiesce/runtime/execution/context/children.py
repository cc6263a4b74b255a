"""Children and stages, as a parent's cycle sees them."""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

from quiesce.model.codec.plain import dumps, loads
from quiesce.model.errors import ChildFailed, InvalidValue, UsageError
from quiesce.model.names import derive
from quiesce.model.statuses import Kind, Status, StepStatus
from quiesce.runtime.declaration.definition import Definition
from quiesce.runtime.declaration.workflow import Call
from quiesce.runtime.execution.context.child_types import Child, MemberReport, Stage, StageFailed, StageReport
from quiesce.runtime.execution.cycle import Cycle
from quiesce.storage.admission.submissions import Submission
from quiesce.storage.instances import families, races, retries
from quiesce.storage.records import joins
from quiesce.storage.records.bookmarks import Bookmark
from quiesce.storage.records.steps import Record

Result = TypeVar("Result", covariant=True)

_SHORTEST_POLL = 1_000_000
_LONGEST_POLL = 300_000_000


class _Member(NamedTuple):
    """One child that a call is about to start."""

    call: Call[Any]
    is_essential: bool = True
    """Whether its failure fails the call."""
    stage: int | None = None


async def _start(
    cycle: Cycle,
    record: Record,
    members: Sequence[_Member],
    limit: int | None = None,
    detached: bool = False,
    is_race: bool = False,
) -> Record:
    """Store the children as one family, in the commit that stores the call's record."""
    parent, settings = cycle.instance, cycle.services.settings
    trace = cycle.services.telemetry.current_trace()
    carried = cycle.services.carry.capture(parent.carried)
    children = []
    digest = ""
    for call, is_essential, stage in members:
        definition = call._definition
        cycle.services.catalog.require(definition)
        input = definition.normalise(definition.encode_input(call._input, settings.max_payload), settings.max_payload)
        digest = derive(digest, definition.name, input, is_essential, stage or 0)
        submission = Submission("", definition.name, definition.version, input, source=parent.source, trace=trace)
        submission.carried = carried
        submission.labels = definition.derive_labels(input)
        with contextlib.suppress(InvalidValue):  # The claim meets the same error, and faults this child alone.
            submission.keys = definition.flow_keys(settings.scope, input, parent.fair_key)
        children.append(families.Child(submission, is_essential, stage))
    # The digest keeps a call that `fromStep` forgot from taking the results of other inputs for its own.
    key = derive(parent.key, cycle.child_seed, parent.epoch, parent.revision, record.name, digest)
    if is_race:
        key = joins.RACE + key
    for ordinal, child in enumerate(children):
        child.submission.id = joins.child_id(key, ordinal)
    record.started_at = cycle.now()
    record.value = dumps({"family": key})
    return await cycle.write(retries.start_or_retry, families.Family(key, children, limit, detached), record)


async def _collect(
    cycle: Cycle, record: Record, definitions: Sequence[Definition], return_exceptions: bool
) -> list[Any]:
    """Wait for the whole family, then give each child's result or its ChildFailed."""
    await _check_call(cycle, record, definitions, is_race=False)
    if cycle.is_one_of_many_waits(record):
        await cycle.wait_unchecked(_bookmark(cycle, record))
    while not record.settled:
        record, nudges = await cycle.write(joins.look, record, return_exceptions)
        if not record.settled:
            await cycle.wait(_bookmark(cycle, record), nudges)
    outcomes = await _outcomes(cycle, record, definitions)
    return [outcomes[ordinal] for ordinal in range(len(definitions))]


async def _check_call(cycle: Cycle, record: Record, definitions: Sequence[Definition], *, is_race: bool) -> None:
    """Hold the instance if the code has made a race of another call of children, or the reverse.

    A dry run cannot wait for the children, so it tries those that have ended, and goes no further.
    """
    if joins.is_race(joins.family_of(record)) != is_race:
        was, now = ("another call of children", "a race") if is_race else ("a race", "another call of children")
        error = UsageError(f"the name {record.name!r} was recorded for {was} and is now used for {now}")
        await cycle.stop_for_mismatch(record.name, error)
    if not record.settled and cycle.is_replaying_body():
        results = await cycle.services.store.read(joins.read_results, joins.family_of(record), wait_out_outage=True)
        if results:  # Those of a fork's original may have been deleted.
            await _check_count(cycle, record, len(results), definitions)
        for ordinal, text in results.items():
            if text is not None:
                await _decode_result(cycle, record, definitions[ordinal], text)
        await cycle.stop_here()


async def _check_count(cycle: Cycle, record: Record, count: int, definitions: Sequence[Definition]) -> None:
    if count != len(definitions):
        error = UsageError(
            f"{record.name!r} started {count} children and is now given {len(definitions)}; "
            "whatever decides them belongs in a step"
        )
        await cycle.stop_for_mismatch(record.name, error)


async def _decode_result(cycle: Cycle, record: Record, definition: Definition, text: str) -> Any:
    try:
        return definition.result_codec.decode(text, f"the result of {definition.name}")
    except InvalidValue as error:
        await cycle.stop_for_mismatch(record.name, error)


def _bookmark(cycle: Cycle, record: Record) -> Bookmark:
    until = None
    if joins.is_copied(record):
        # A child's end wakes only its own parent, so a fork looks again from time to time.
        waited = cycle.now() - record.started_at
        until = cycle.now() + min(max(waited // 10, _SHORTEST_POLL), _LONGEST_POLL)
    return Bookmark(record.name, "children", until=until, family=joins.family_of(record))


async def _outcomes(cycle: Cycle, record: Record, definitions: Sequence[Definition]) -> dict[int, Any]:
    """By ordinal, the result or the ChildFailed of each child that a settled call gives."""
    joined = loads(record.value)
    await _check_count(cycle, record, joined["count"], definitions)
    if joins.has_all_results(joined):
        results = dict(enumerate(joined["results"] or ()))
    else:
        results = await cycle.services.store.read(joins.read_results, joined["family"], wait_out_outage=True)
        for text in results.values():
            cycle.journal.count_value(text)
    outcomes: dict[int, Any] = {
        int(ordinal): ChildFailed(record.name, *failure) for ordinal, failure in joined["failures"].items()
    }
    for ordinal in joins.ordinals_with_results(joined):
        outcomes[ordinal] = await _decode_result(cycle, record, definitions[ordinal], results[ordinal] or "null")
    return outcomes


def _raise_first(outcomes: list[Any], return_exceptions: bool) -> list[Any]:
    if not return_exceptions:
        for outcome in outcomes:
            if isinstance(outcome, ChildFailed):
                raise outcome
    return outcomes


async def run_all(
    cycle: Cycle,
    name: str,
    calls: Sequence[Call[Any]],
    limit: int | None,
    return_exceptions: bool,
    record: Record | None,
) -> list[Any]:
    members = [_Member(call) for call in calls]
    record = record or await _start(cycle, Record(name, Kind.CHILDREN, StepStatus.WAITING), members, limit)
    return _raise_first(
        await _collect(cycle, record, [call._definition for call in calls], return_exceptions), return_exceptions
    )


async def run_one(cycle: Cycle, name: str, call: Call[Any], return_exceptions: bool, record: Record | None) -> Any:
    return (await run_all(cycle, name, [call], None, return_exceptions, record))[0]


async def race(cycle: Cycle, name: str, calls: Sequence[Call[Any]], record: Record | None) -> tuple[int, Any]:
    members = [_Member(call) for call in calls]
    record = record or await _start(cycle, Record(name, Kind.CHILDREN, StepStatus.WAITING), members, is_race=True)
    definitions = [call._definition for call in calls]
    await _check_call(cycle, record, definitions, is_race=True)
    while not record.settled:
        record, nudges = await cycle.write(races.look, record)
        if not record.settled:
            await cycle.wait(_bookmark(cycle, record), nudges)
    [(index, outcome)] = (await _outcomes(cycle, record, definitions)).items()
    if isinstance(outcome, ChildFailed):
        raise outcome
    return index, outcome


async def spawn(cycle: Cycle, name: str, call: Call[Result], detached: bool, record: Record | None) -> Child[Result]:
    spawned = Record(name, Kind.SPAWN, StepStatus.SUCCEEDED)
    record = record or await _start(cycle, spawned, [_Member(call)], detached=detached)
    return Child(joins.child_id(joins.family_of(record), 0), str(record.value), call._definition)


async def join(cycle: Cycle, name: str, child: Child[Any], return_exceptions: bool, record: Record | None) -> Any:
    record = record or Record(name, Kind.JOIN, StepStatus.WAITING, started_at=cycle.now(), value=child._spawned)
    if joins.is_copied(record):
        cycle.journal.keep(record)  # For a `compensate` that follows it.
    return _raise_first(await _collect(cycle, record, [child._definition], return_exceptions), return_exceptions)[0]


async def run_stages(cycle: Cycle, name: str, stages: Sequence[Stage], record: Record | None) -> StageReport:
    occupied = [stage for stage in stages if stage._calls]
    members = [_Member(call, stage._stops, number) for number, stage in enumerate(occupied) for call in stage._calls]
    record = record or await _start(cycle, Record(name, Kind.CHILDREN, StepStatus.WAITING), members)
    outcomes = await _collect(cycle, record, [member.call._definition for member in members], return_exceptions=False)
    family = loads(record.value)["family"]
    reports = iter(
        _report(joins.child_id(family, ordinal), member.call._definition.name, outcomes[ordinal])
        for ordinal, member in enumerate(members)
    )
    report = StageReport([[next(reports) for _ in stage._calls] for stage in stages])
    for member, outcome in zip(members, outcomes, strict=True):
        if member.is_essential and isinstance(outcome, ChildFailed):
            raise StageFailed(name, report)
    return report


def _report(id: str, workflow: str, outcome: Any) -> MemberReport:
    if isinstance(outcome, ChildFailed):
        return MemberReport(id, workflow, Status(outcome.status), None, outcome.error_type, outcome.message)
    return MemberReport(id, workflow, Status.FINISHED, outcome)
