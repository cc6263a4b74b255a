"""What must hold after each run. Each check yields a line for every breach that the ledger and the database show."""

import collections
import itertools
import math

from quiesce.model.statuses import TERMINAL
from tests.support.streams import standing

CHECKS = {}
_ENDS = {f"Workflow{status}" for status in TERMINAL}


def check(title):
    return lambda function: CHECKS.setdefault(title, function)


def judge(ledger, stored):
    """(title, breach) for each breach."""
    return [(title, breach) for title, function in CHECKS.items() for breach in function(ledger, stored)]


def _deleted(ledger):
    return {it.id for it in ledger.noted("deleting")}


def _runs(ledger, stored):
    """The runs of steps, but for those that a frozen node began in a cycle that a peer had taken from it."""
    freezes = {it.node: it.line for it in ledger.noted("struck")}
    orphaned = {(id, execution) for id, _, event, execution in stored.log if event == "ExecutionOrphaned"}
    return [
        it
        for it in ledger.noted("began")
        if it.line < freezes.get(it.node, math.inf)
        or ((it.id, it.execution) not in orphaned and it.id in stored.statuses)
    ]


@check("nothing acknowledged is lost")
def _acknowledged(ledger, stored):
    deleted = _deleted(ledger)
    for id in sorted({it.id for it in ledger.noted("submitted")} - stored.statuses.keys() - deleted):
        yield f"the instance {id} is gone"
    for id, status in {it.id: it.status for it in ledger.noted("told") if it.id not in deleted}.items():
        if stored.statuses.get(id) != status:
            yield f"the client was told that {id} is {status}, and it is {stored.statuses.get(id)}"
    for id, step in sorted({(it.id, it.step) for it in ledger.noted("recorded") if it.id not in deleted}):
        if (id, step) not in stored.values and stored.statuses.get(id) != "Cancelled":
            yield f"{id} was given the outcome of {step}, which has no record"


@check("every answer is right")
def _answers(ledger, stored):
    return dict.fromkeys(it.text for it in ledger.noted("wrong"))


@check("no recorded step ran again")
def _repeats(ledger, stored):
    keys = {(it.id, it.step, it.execution): it.key for it in ledger.noted("began")}
    # A record that was committed just before a crash is known only from the database.
    known = [(keys.get(tuple(row)), it.line) for it in ledger.noted("survived") for row in it.records]
    known += [(it.key, it.line) for it in ledger.noted("recorded")]
    for run in _runs(ledger, stored):
        if any(key == run.key and line < run.line for key, line in known):
            yield f"{run.id}/{run.step} ran again in execution {run.execution}"
    once = collections.Counter((it.id, it.step) for it in ledger.noted("began") if it.limits.get("once"))
    yield from (f"{id}/{step} may begin once, and began {n} times" for (id, step), n in once.items() if n > 1)


@check("every transaction committed once")
def _transactions(ledger, stored):
    wanted = {(it.key, it.run) for it in ledger.noted("recorded", kind="transaction") + ledger.noted("booked")}
    rows = collections.Counter(map(tuple, stored.books))
    for key, run in sorted(wanted | rows.keys()):
        if rows[key, run] != ((key, run) in wanted):
            yield f"the run {run} has {rows[key, run]} rows, and is {'' if (key, run) in wanted else 'not '}recorded"


@check("no stale write is stored")
def _fence(ledger, stored):
    recorded = sorted(ledger.noted("recorded"), key=lambda it: it.execution)
    first = {}
    for it in recorded:
        if first.setdefault(it.key, it.run) != it.run:
            yield f"{it.id}/{it.step} gave the outcome of the run {first[it.key]}, and then that of {it.run}"
    for (id, step), run in {(it.id, it.step): it.run for it in recorded}.items():
        if run not in stored.values.get((id, step), run):
            yield f"{id}/{step} gave the outcome of the run {run}, and holds {stored.values[id, step]}"
    for earlier, later in itertools.pairwise(sorted(stored.log)):
        if earlier[0] == later[0] and earlier[2] in _ENDS and later[2] != "WorkflowRetried":
            yield f"{later[0]} logged {later[2]} after {earlier[2]}"


@check("no stream is doubled or has a gap")
def _streams(ledger, stored):
    for read in ledger.noted("read"):
        items = ledger.noted("streamed", id=read.id, reader=read.reader)
        values, offsets = [it.value for it in standing(items)], [it.offset for it in items]
        if values != read.wanted or offsets != sorted(set(offsets)):
            yield f"the {read.reader} reader of {read.id} is left with {values}, from the offsets {offsets}"


@check("no limit was exceeded")
def _limits(ledger, stored):
    runs = _runs(ledger, stored)
    yield from _slots(ledger, runs)
    yield from _rates(runs)
    turns = {}
    for run in (it for it in runs if "turn" in it.limits):
        line, position = run.limits["turn"]
        if position < turns.get(line, position):
            yield f"{run.id}/{run.step} began out of turn"
        turns[line] = position


def _slots(ledger, runs):
    ends = {it.run: it.line for it in ledger.noted("ended")}
    blows = {it.node: it.line for it in ledger.noted("struck")}

    def end_of(run):
        blow = blows.get(run.node, math.inf)
        return min(ends.get(run.run, math.inf), blow if blow > run.line else math.inf)

    for run in runs:
        for slot in run.limits.get("slots", ()):
            count = sum(slot in it.limits.get("slots", ()) and it.line <= run.line < end_of(it) for it in runs)
            if count > slot[1]:
                yield f"{slot[0]} had {count} at once, and its limit is {slot[1]}"


def _rates(runs):
    starts = collections.defaultdict(dict)
    for run in runs:
        for name, limit, window, start in run.limits.get("rates", ()):
            starts[name, limit, window].setdefault(start or run.run, run.time)
    for (name, limit, window), found in starts.items():
        times = sorted(found.values())
        for first, last in zip(times, times[limit:], strict=False):
            # The clock stands still, and the product's times run some microseconds ahead of it.
            if last - first < window - 0.01:
                yield f"{name} had {limit + 1} starts within {last - first:.0f}s, and its limit is {limit} in {window}s"


@check("every instance ended")
def _ends(ledger, stored):
    yield from (f"{id} is {status}" for id, status in sorted(stored.statuses.items()) if status not in TERMINAL)
    yield from (it.text for it in ledger.noted("stuck"))


@check("nothing is left behind")
def _leftovers(ledger, stored):
    yield from (f"{what}: {name}" for what, name in stored.leftovers)
    yield from (f"{id} was not deleted" for id in sorted(_deleted(ledger) & stored.statuses.keys()))


@check("no call failed, and no node logged an error")
def _errors(ledger, stored):
    return (it.text for it in ledger.noted("error"))
