"""The invariants. Each yields a line for every breach that the evidence shows."""

import collections
import itertools
import re

from tests.chaos import keys, limits, races, revisions, schedules, streams, throttles
from tests.chaos.app import CONCURRENCY, LETTER_TIMEOUT, LETTERS, RATE, WINDOW
from tests.chaos.snapshot import TERMINAL
from tests.chaos.steps import execution_of

INVARIANTS = {}
DECLINED_SAGA = re.compile(r"^.* of saga faulted: PermanentError: declined\n(?:    \| .*\n)*", re.M)
"""The record of the one fault that the load asks for."""


def invariant(title):
    return lambda check: INVARIANTS.setdefault(title, check)


def judge(evidence):
    return {title: list(check(evidence)) for title, check in INVARIANTS.items()}


def _wrong_ends(evidence, orders):
    for order in orders:
        status, result = evidence.status(order.id), evidence.result(order.id)
        is_excused = status == "Cancelled" and order.cancel_after is not None
        if evidence.noted("acknowledged", order.id) and not is_excused:
            error = evidence.ends[order.id].error if order.id in evidence.ends else None
            if order.workflow == "mailbox" and result:
                result = sorted(result)  # Their order has a check of its own.
            if (status, result, error) != (order.status, order.result, "declined" if status == "Faulted" else None):
                yield f"{order.id} is {status} with {error or result!r}, not {order.status} with {order.result!r}"


@invariant("every acknowledged submission ends, with the right result")
def _submissions(evidence):
    yield from _wrong_ends(evidence, evidence.orders)
    yield from (f"{id} has not ended" for id in sorted(evidence.stored.instances - evidence.ends.keys()))
    yield from (f"{it.id} was never taken" for it in evidence.orders if not evidence.noted("acknowledged", it.id))


@invariant("all that a promoted replica had is still there, unchanged")
def _survivors(evidence):
    for failover in evidence.failovers:
        for kind, facts in (failover.survived - evidence.stored).facts().items():
            if kind != "locks":
                yield from (f"missing from the {kind}: {fact}" for fact in sorted(facts, key=str))


@invariant("no instance finishes on the strength of an outcome that a failover took")
def _no_gaps(evidence):
    for id, step in sorted({(it.id, it.step) for it in evidence.lost.outcomes if it.kind in ("step", "transaction")}):
        # A record, not an outcome: an at-most-once step whose beginning survived is rightly left without one.
        if evidence.status(id) == "Finished" and (id, step) not in evidence.stored.records:
            yield f"{id} is Finished without a record of {step}"


@invariant("no step starts again after its outcome was recorded")
def _no_repeats(evidence):
    for recorded in evidence.under_claims_that_stand("recorded"):
        if recorded.value in evidence.lost_runs:
            continue
        # An older execution may wake from a freeze and start one step more. The fence keeps that from being stored.
        for began in evidence.under_claims_that_stand("began", recorded.id, recorded.step):
            if began.line > recorded.line and began.execution >= recorded.execution:
                yield f"{began.id}/{began.step}: recorded in execution {recorded.execution}, run in {began.execution}"


@invariant("an at-most-once step runs at most once")
def _at_most_once(evidence):
    for (order,) in evidence.groups_of("payment"):
        forgotten = sum((order.id, "charge") in failover.lost.records for failover in evidence.failovers)
        if (runs := len(evidence.noted("began", order.id, "charge"))) > 1 + forgotten:
            yield f"{order.id} was charged {runs} times"


@invariant("a transactional step commits exactly once")
def _exactly_once(evidence):
    rows = collections.Counter(id for id, _, _ in evidence.stored.books)
    expected = {it.id for it in evidence.noted("recorded") if it.step == "book" and it.value not in evidence.lost_runs}
    expected |= {id for id, step in evidence.runs if step == "book"}
    for id in sorted(expected | rows.keys()):
        if rows[id] != (id in expected):
            yield f"{id} has {rows[id]} rows in the books, and its step is {'' if id in expected else 'not '}recorded"
    for id, entry, _ in sorted(evidence.stored.books):
        if entry in ("draft", "withdrawn", "forbidden"):
            yield f"{id} has a row that is {entry}"


@invariant("every acknowledged signal is consumed once, in order")
def _signals(evidence):
    for (order,) in evidence.groups_of("mailbox"):
        letters = evidence.result(order.id) or []
        if evidence.noted("acknowledged", order.id) and sorted(letters) != list(range(LETTERS)):
            yield f"{order.id} is {evidence.status(order.id)}, and read {letters}"
        elif any(
            evidence.was_sent_before((order.id, str(second)), (order.id, str(first)))
            for first, second in itertools.combinations(letters, 2)
        ):
            yield f"{order.id} read {letters}"


@invariant("every ask gets its own reply, and a repeat gets the same")
def _replies(evidence):
    return keys.check_replies(evidence)


@invariant("every keyed signal is read once, by some instance of its key")
def _keyed_signals(evidence):
    return keys.check_coins(evidence)


@invariant("no wait times out unless the clock leaps past its timeout before its signal is sent")
def _timeouts(evidence):
    steps = zip(evidence.noted("stepping"), evidence.noted("stepped"), strict=True)
    leaps = [(before.line, after.line) for before, after in steps if before.value > LETTER_TIMEOUT]
    for timeout in evidence.noted("timed-out"):
        asked = evidence.noted("asked", timeout.id)[0]
        letters = [evidence.noted("acknowledged", timeout.id, str(n)) for n in range(timeout.value + 1)]
        sent = max(it[-1].line if it else timeout.line for it in letters)
        if not any(asked.line < after and before < min(sent, timeout.line) for before, after in leaps):
            yield f"{timeout.id}/{timeout.step} timed out"


@invariant("a checkpoint made before an interruption is there for the next cycle")
def _checkpoints(evidence):
    for made in evidence.noted("checkpointed"):
        if (made.id, made.execution) in evidence.stored.interruptions and made.id not in evidence.set_back:
            for resumed in evidence.noted("resumed", made.id):
                if resumed.value < made.execution < resumed.execution:
                    yield f"{made.id}: execution {resumed.execution} did not find the checkpoint of {made.execution}"


@invariant("no stream is doubled or has a gap, for a reader that follows it or comes late")
def _streams(evidence):
    return streams.breaches(evidence)


@invariant("no terminal status changes")
def _terminal(evidence):
    lost = {(end.id, end.status) for end in evidence.lost.ends}
    for told in itertools.chain(*map(evidence.noted, ("acknowledged", "cancelled", "told"))):
        if told.value in TERMINAL and told.value != evidence.status(told.id) and (told.id, told.value) not in lost:
            yield f"{told.id}: a client was told {told.value}, and it is now {evidence.status(told.id)}"


@invariant("no stale node's write is stored, and no outcome is replaced")
def _fence(evidence):
    lost = {(end.id, end.status) for end in evidence.lost.ends}
    for (id, step), run in evidence.runs.items():
        author = execution_of(run)
        latest = max((it.execution for it in evidence.under_claims_that_stand("began", id, step)), default=0)
        if latest > author:
            yield f"{id}/{step} holds the outcome of execution {author}, which execution {latest} had replaced"
        for cancel in evidence.noted("cancelled", id):
            is_final = cancel.value == "Cancelled" and (id, "Cancelled") not in lost
            if is_final and evidence.stored_run(id, step)[0] > cancel.line:
                yield f"{id}/{step} began after the instance was cancelled, and its outcome is stored"
    for seen in evidence.noted("recorded"):
        run = evidence.runs.get((seen.id, seen.step))
        if run != seen.value and seen.value not in evidence.lost_runs:
            yield f"{seen.id}/{seen.step} gave the outcome of the run {seen.value}, and now holds that of {run}"


@invariant("children give their results in order, and a stage is a barrier")
def _families(evidence):
    orders = [order for (order,) in evidence.groups_of("family")]
    yield from _wrong_ends(evidence, orders)
    for order in orders:
        for last in (it for it in evidence.noted("on-stage", order.id) if it.value == 2):
            if not {0, 1} <= {it.value for it in evidence.noted("off-stage", order.id) if it.line < last.line}:
                yield f"{order.id} began its second stage before the first had ended"


def _crowding(evidence, groups, limit):
    """Only runs whose outcome is stored count, since those alone were made under a fence that held."""
    for group in groups:
        runs = [run for order in group if (run := evidence.stored_run(order.id, "occupy"))]
        if (most := max((sum(run[0] <= it[0] <= run[-1] for run in runs) for it in runs), default=0)) > limit:
            yield f"{group[0].input} had {most} at once, and its limit is {limit}"


@invariant("no concurrency limit is exceeded")
def _concurrency(evidence):
    return _crowding(evidence, evidence.groups_of("limited"), CONCURRENCY)


@invariant("no list of limits is exceeded, and no ended instance keeps a place")
def _lists(evidence):
    yield from limits.check_slots(evidence)
    yield from limits.check_places(evidence)


@invariant("no rate limit is exceeded")
def _rate(evidence):
    yield from _starts(evidence, "rated", RATE, WINDOW)
    yield from _starts(evidence, "tenant", limits.RATE, limits.WINDOW)


def _starts(evidence, workflow, rate, window):
    # A step forward ends a window early, as it does any timer.
    leaps = [it.time for it in evidence.noted("stepping") + evidence.noted("stepped") if it.value > 0]
    for group in evidence.groups_of(workflow):
        # An instance was let through at some moment between the request and its first step.
        notes = [(evidence.noted("asked", it.id), evidence.under_claims_that_stand("began", it.id)) for it in group]
        spans = [(asked[0].time, began[0].time) for asked, began in notes if began]
        for opens, _ in spans:
            count = sum(opens <= asked and began < opens + window for asked, began in spans)
            if count > rate and not any(opens <= leap <= opens + window for leap in leaps):
                yield f"{group[0].input} started {count} within {window}s, and its limit is {rate}"


@invariant("no throttle is exceeded, and none of its places stays taken")
def _throttles(evidence):
    return throttles.breaches(evidence)


@invariant("instances with one ordered_by key run one after another")
def _order(evidence):
    for group in evidence.groups_of("ordered"):
        for earlier, later in itertools.combinations(group, 2):
            if not evidence.was_sent_before((earlier.id, None), (later.id, None)):
                continue
            ended, began = evidence.noted("recorded", earlier.id, "last"), evidence.noted("began", later.id)
            # After a failover both may run again, and then the runs that are stored must be in order too.
            last, first = evidence.stored_run(earlier.id, "last"), evidence.stored_run(later.id, "first")
            if (began and not (ended and ended[0].line < began[0].line)) or (last and first and first[0] < last[-1]):
                yield f"{later.id} began before {earlier.id} had ended"


@invariant("no compensation is lost, needless or out of order")
def _compensations(evidence):
    for (order,) in evidence.groups_of("saga"):
        status = evidence.status(order.id)
        is_undone = status in ("Faulted", "Cancelled")
        owed = [step for step in ("debit", "hold") if is_undone and (order.id, step) in evidence.runs]
        undone = [it.step.removeprefix("undo-") for it in evidence.noted("ended", order.id) if "undo" in it.step]
        # More may have been undone, for a cancel or a step that a failover took.
        is_excused = order.id in evidence.set_back and set(owed) <= set(undone)
        if list(dict.fromkeys(undone)) != owed and not is_excused:
            yield f"{order.id} is {status}, owed the undoing of {owed}, and undid {undone}"


@invariant("the loser of a race is undone, and its winner is not")
def _races(evidence):
    return races.check_losers(evidence)


@invariant("each fault starts its handler once")
def _handlers(evidence):
    paged = collections.Counter(evidence.result(id) for id, step in evidence.runs if step == "page")
    for (order,) in evidence.groups_of("saga"):
        if paged[order.id] != (evidence.status(order.id) == "Faulted"):
            yield f"{order.id} is {evidence.status(order.id)}, and started {paged[order.id]} handlers"


@invariant("a debounce runs its last input once, under that input's label")
def _debounces(evidence):
    return revisions.check_debounces(evidence)


@invariant("a fork copies the steps before its own, and runs the rest")
def _forked_instances(evidence):
    return revisions.check_forks(evidence)


@invariant("each occurrence of a schedule is admitted once")
def _schedule(evidence):
    ticks = collections.Counter(int(entry.split()[1]) for _, entry, _ in evidence.stored.books if "tick" in entry)
    if not ticks:
        yield "the schedule never fired"
    for number in range(min(ticks, default=0), max(ticks, default=-1) + 1):
        if ticks[number] != 1:
            yield f"occurrence {number} fired {ticks[number]} times"


@invariant("no occurrence fires twice, although its stored schedule is replaced and backfilled")
def _stored_schedules(evidence):
    return schedules.check_occurrences(evidence)


@invariant("no lock has two holders whose writes are stored")
def _locks(evidence):
    lost = {name for name, _ in evidence.lost.locks}
    return _crowding(evidence, [group for group in evidence.groups_of("locker") if group[0].input not in lost], 1)


@invariant("the database's file is sound")
def _integrity(evidence):
    return evidence.damage


@invariant("a forked worker holds neither its node's port nor its locks")
def _forks(evidence):
    return (f"the worker of {it.id} holds a {it.value}" for it in evidence.noted("inherited"))


@invariant("no node dies of a step, or by itself")
def _deaths(evidence):
    return (f"{it.id}: exited with {it.value}" for it in evidence.noted("died"))


@invariant("no node hangs, logs a traceback or refuses a good request")
def _manners(evidence):
    yield from (f"{entry.id}: {entry.value}" for entry in evidence.noted("misbehaved"))
    for name, log in evidence.logs.items():
        if "Traceback" in DECLINED_SAGA.sub("", log):
            yield f"{name} has a traceback"
