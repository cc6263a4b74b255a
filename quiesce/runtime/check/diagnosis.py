"""Turns what a dry run has seen of one instance into findings."""

import asyncio
import re
from collections.abc import Sequence
from typing import NamedTuple

from quiesce.model.codec.plain import loads
from quiesce.model.errors import QuiesceError, RecordedError, StartupError
from quiesce.model.failures import Failure, ungrouped
from quiesce.model.statuses import Kind, Status, StepStatus
from quiesce.model.views import FindingKind
from quiesce.runtime.check import dry_run
from quiesce.runtime.check.dry_run import DryRun, NewCall
from quiesce.runtime.execution.context import compensation
from quiesce.runtime.execution.running import body_errors
from quiesce.storage.instances import lifecycle
from quiesce.storage.instances.mismatches import Mismatch
from quiesce.storage.records.bookmarks import bookmarks_of
from quiesce.storage.records.steps import Record

_KINDS_OF_WORK = (Kind.STEP, Kind.TRANSACTION, Kind.CHILDREN, Kind.SPAWN)
_VARIABLE_PART = re.compile(r"[0-9a-f]*\d[0-9a-f]*", re.IGNORECASE)


class Finding(NamedTuple):
    kind: FindingKind
    detail: str


def generalised(text: str) -> str:
    """The text without its numbers and ids, so that `page-1` and `page-2` count as one."""
    return _VARIABLE_PART.sub("#", text)


def hung() -> Finding:
    return Finding("hung", f"its body made no ctx call for {dry_run.HUNG_AFTER:g}s; slow work belongs in a step")


async def examine(run: DryRun) -> list[Finding]:
    """Replay the run's instance, and return what is wrong. Call it in a task of its own."""
    cycle = run.cycle
    try:
        arguments = cycle.definition.arguments(cycle.input)
    except QuiesceError as error:
        return [Finding("mismatch", str(error))]
    if not cycle.journal.records:
        return []  # It has no past to follow, and a body without steps may be the work itself.
    try:
        await run.run(arguments)
    finally:
        run.close()
    await asyncio.sleep(0)  # Lets the cancelled body unwind, so that finished replays do not pile up.
    return await _findings(run)


async def _findings(run: DryRun) -> list[Finding]:
    cycle = run.cycle
    if run.is_hung:
        return [hung()]
    if cycle.is_compensating:
        return await _findings_in_compensation(run)
    if cycle.mismatch is not None:
        return [Finding("mismatch", cycle.mismatch.failure.message)]
    if run.error is not None:
        finding = await _finding_for_error(run, run.error)
        if finding is not None:
            return [finding]
    if lifecycle.is_permanent(cycle.instance) and loads(cycle.instance.firing)["keepSteps"]:
        return []  # Its records come from many firings, each of which may have taken a path of its own.
    found = [*_renamed(run), *_moved(run)]
    return found or _added(run)


async def _findings_in_compensation(run: DryRun) -> list[Finding]:
    mismatch = run.cycle.mismatch
    if mismatch is None and run.error is not None:
        mismatch = await body_errors.mismatch_in_compensation(run.cycle, run.error)
    if mismatch is None or not compensation.has_unreached(run.cycle):
        return []
    return [Finding("mismatch", f"its compensations cannot be reached: {mismatch.failure}")]


async def _finding_for_error(run: DryRun, raised: BaseException) -> Finding | None:
    cycle = run.cycle
    error = ungrouped(raised)
    failure = Failure.of(error)
    for_value = body_errors.ending_for_value(cycle, raised)
    if for_value is not None:
        return Finding("mismatch", failure.message) if isinstance(for_value, Mismatch) else None
    passed = [call for call in run.new_calls if call.was_passed]
    if passed:
        if run.has_reached_newest and not cycle.branches.has_branched:
            return None
        detail = f"the new {passed[0].kind} {passed[0].name!r} would run; the rest is inconclusive"
        return Finding("added", f"{detail}, since with None for its result the body raised {failure}")
    if isinstance(error, StartupError):
        return Finding("added", "inconclusive, since its body calls the host outside a step")
    advice = ""
    if cycle.services.deps is None and "'NoneType'" in failure.message:
        advice = "; if that is ctx.deps, give the check its deps"
    if body_errors.is_code_error(error) and await body_errors.is_short_of_last_call(cycle):
        return Finding("mismatch", f"its body raises {failure}{advice}")
    # With branches, a recorded failure can overtake the calls that came before it in the first run.
    may_have_overtaken = isinstance(error, RecordedError) and cycle.branches.has_branched
    if run.has_reached_newest or may_have_overtaken:
        return None
    return Finding("mismatch", f"it would fault before its last recorded call, since its body raises {failure}")


def _renamed(run: DryRun) -> list[Finding]:
    new = [call for call in run.new_calls if call.was_passed and call.kind in _KINDS_OF_WORK]
    skipped = [it for it in run.unreached() if it.kind in _KINDS_OF_WORK and it.status != StepStatus.RETRYING]
    if run.cycle.variables.has_been_read:
        # A loop that starts from a variable skips its earlier rounds under any code.
        loops = {generalised(call.name) for call in new}
        skipped = [record for record in skipped if generalised(record.name) not in loops]
    if not (new and skipped):
        return []
    detail = (
        f"the recorded {skipped[0].kind} {skipped[0].name!r} is never reached, and the new {new[0].name!r} would run"
    )
    if run.cycle.variables.has_been_read:
        detail += "; if a variable makes the body skip it, read that variable in a step"
    return [Finding("renamed", detail)]


def _moved(run: DryRun) -> list[Finding]:
    new_waits = [call for call in run.new_calls if call.kind is Kind.WAIT]
    for name, signals in _current_waits(run).items():
        if name in run.open_waits:
            instead = run.open_waits[name]
        else:
            # A wait that has only been renamed is for the same signals.
            renamed = next((call for call in new_waits if set(signals) <= set(call.signals)), None)
            if renamed is not None:
                new_waits.remove(renamed)
                continue
            instead = new_waits[0].signals if new_waits else ()
        if not set(signals) <= set(instead):
            then = f"would wait for {_listed(instead)}" if instead else "would not"
            return [Finding("moved", f"it waits for {_listed(signals)}, and {then}")]
    for call in new_waits:
        if _is_before_its_place(run, call) or not _is_past_its_last_wait(run):
            return [Finding("moved", f"it would wait for {_listed(call.signals)}, at a place that it has passed")]
    return []


def _current_waits(run: DryRun) -> dict[str, list[str]]:
    """The signals that the instance waits for now, by the wait's name."""
    journal = run.cycle.journal
    waits = {mark.name: list(mark.signals) for mark in bookmarks_of(run.cycle.instance.waiting_for) if mark.signals}
    # An instance that is not Suspended has no bookmarks. An older open wait may be one that a race has left behind.
    newest = journal.records.get(journal.newest_at_start or "")
    if newest is not None and _is_open_wait(newest):
        waits.setdefault(newest.name, loads(newest.value))
    return {name: signals for name, signals in waits.items() if _is_open_wait(journal.records.get(name))}


def _is_open_wait(record: Record | None) -> bool:
    return record is not None and record.kind == Kind.WAIT and not record.settled


def _is_past_its_last_wait(run: DryRun) -> bool:
    """Whether a new wait can be the instance's next work, and not one that stands before its records."""
    return run.has_reached_newest or run.cycle.variables.has_been_read or all(map(_is_open_wait, run.unreached()))


def _is_before_its_place(run: DryRun, call: NewCall) -> bool:
    """Whether the earlier code would have made this call by now, if it had had it."""
    instance = run.cycle.instance
    waits = [mark for mark in bookmarks_of(instance.waiting_for) if mark.name in run.cycle.journal.records]
    # Every branch of a suspended instance has come to a recorded call, unless a node has woken it since it was read.
    is_suspended = instance.status == Status.SUSPENDED and bool(waits)
    is_still_waiting = is_suspended and not any(run.cycle.journal.records[mark.name].settled for mark in waits)
    is_throttled = any(mark.throttle and mark.name == call.name for mark in bookmarks_of(instance.waiting_for))
    return not is_throttled and (call.precedes_a_record or is_still_waiting)


def _added(run: DryRun) -> list[Finding]:
    for call in run.new_calls:
        if call.kind is not Kind.WAIT and _is_before_its_place(run, call):
            return [Finding("added", f"the new {call.kind} {call.name!r} would run")]
    return []


def _listed(signals: Sequence[str]) -> str:
    return " or ".join(map(repr, signals))
