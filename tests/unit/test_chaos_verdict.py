"""The chaos run's verdict, on made-up evidence: what it must find, and the least that a failover excuses."""

import contextlib
import json
import sqlite3

import pytest

from tests.chaos.app import LETTER_TIMEOUT
from tests.chaos.evidence import Evidence
from tests.chaos.ledger import Entry
from tests.chaos.load import Order
from tests.chaos.snapshot import End, Failover, Outcome, Snapshot
from tests.chaos.streams import LENGTHS
from tests.chaos.verdict import judge

PAYMENT = [Order("a", "payment", 1, "Finished", 2)]
MAILBOX = [Order("a", "mailbox", None, "Finished", [0, 1, 2, 3])]
LINE = [Order(id, "ordered", "key", "Finished", "key") for id in "ab"]


def breaches(words, *notes, group=(), stored=None, survived=None, lost=None, **more):
    """Of the one invariant whose title has these words. A note is (what, id, step, value, execution, node)."""
    entries = [Entry(line, float(line), *note) for line, note in enumerate(notes)]
    failovers = [Failover(survived or Snapshot(), lost or Snapshot())]
    evidence = Evidence([group] if group else [], entries, stored or Snapshot(), failovers=failovers, **more)
    (found,) = [found for title, found in judge(evidence).items() if words in title]
    return found


def outcome(run, step="book", id="a"):
    return Outcome(id, step, "step", "Succeeded", json.dumps(run))


def ran(run, step="book", id="a", node="n"):
    return [(what, id, step, run, int(run[0]), node) for what in ("began", "ended", "recorded")]


def sent(id, letter=None):
    return [("asked", id, letter), ("acknowledged", id, letter)]


def finished(result):
    return Snapshot(instances={"a"}, ends={End("a", "Finished", json.dumps(result))})


def test_a_stream_must_be_whole_and_single_unless_a_failover_took_its_offsets():
    def found(live, late, **more):
        notes = [
            ("streamed", "a", when, [[offset, *item] for offset, item in enumerate(items, 1)])
            for when, items in (("live", live), ("late", late))
        ]
        return breaches("no stream", *notes, group=[Order("a", "narrator", None, "Finished", None)], **more)

    whole = [(step, [n, "2:y"], None) for step, length in LENGTHS.items() for n in range(length)]
    void, marker = ("resuming", [0, "1:x"], None), ("resuming", None, 0)
    assert not found([void, marker, *whole], whole, stored=Snapshot(outcomes={outcome("2:y", "restarting")}))
    assert found(whole, whole, stored=Snapshot(outcomes={outcome("3:z", "restarting")}))
    assert found([void, *whole], whole) and found(whole[1:], whole) and found([marker, *whole], whole)
    assert found(whole, [void, marker, *whole])
    lost = Snapshot(offsets={("a", 1)})
    assert not found([void, *whole], whole, lost=lost)
    assert found(whole, [void, *whole], lost=lost)


@pytest.mark.parametrize(
    "had",
    [
        Snapshot(instances={"a"}),
        Snapshot(ends={End("a", "Finished", "2")}),
        Snapshot(outcomes={outcome("1:x")}),
        Snapshot(signals={("a", "0")}),
        Snapshot(books={("a", "payment", 1)}),
    ],
)
def test_what_the_replica_had_must_stay(had):
    assert breaches("promoted replica", survived=had)
    assert not breaches("promoted replica", survived=had, stored=had)


def test_a_failover_excuses_no_submission_that_is_lost_in_the_end():
    assert breaches("acknowledged submission", *sent("a"), group=PAYMENT, lost=Snapshot(instances={"a"}))
    assert not breaches("acknowledged submission", *sent("a"), group=PAYMENT, stored=finished(2))


@pytest.mark.parametrize("words", ["starts again", "no outcome is replaced"])
def test_a_step_runs_again_only_if_the_failover_took_that_very_outcome(words):
    notes, stored = [*ran("1:x"), *ran("1:y")], Snapshot(outcomes={outcome("1:y")})
    assert breaches(words, *notes, stored=stored, lost=Snapshot(outcomes={outcome("1:z")}))
    assert not breaches(words, *notes, stored=stored, lost=Snapshot(outcomes={outcome("1:x")}))


def test_a_step_whose_outcome_was_lost_is_recorded_again_before_the_end():
    lost = Snapshot(outcomes={outcome("1:x")})
    assert breaches("on the strength", stored=finished(2), lost=lost)
    assert not breaches("on the strength", stored=finished(2) | Snapshot(records={("a", "book")}), lost=lost)


def test_only_a_cycle_whose_claim_was_lost_may_begin_a_recorded_step():
    notes = [*ran("1:x"), ("began", "a", "book", "1:y", 1, "stale")]
    assert breaches("starts again", *notes, lost=Snapshot(claims={("a", 1, "another")}))
    assert not breaches("starts again", *notes, lost=Snapshot(claims={("a", 1, "stale")}))


def test_an_at_most_once_step_begins_once_more_for_each_lost_record():
    lost, twice = Snapshot(records={("a", "charge")}), [*ran("1:x", "charge"), *ran("1:y", "charge")]
    assert breaches("at-most-once", *twice, group=PAYMENT)
    assert not breaches("at-most-once", *twice, group=PAYMENT, lost=lost)
    assert breaches("at-most-once", *twice, *ran("2:z", "charge"), group=PAYMENT, lost=lost)


@pytest.mark.parametrize(
    ("entries", "is_right"), [([], False), (["orm"], True), (["orm", "orm"], False), (["draft"], False)]
)
def test_a_transaction_leaves_one_row_even_if_an_earlier_one_was_lost(entries, is_right):
    stored = Snapshot(outcomes={outcome("1:y")}, books={("a", entry, n) for n, entry in enumerate(entries)})
    lost = Snapshot(outcomes={outcome("1:x")})
    assert bool(breaches("exactly once", *ran("1:x"), *ran("1:y"), stored=stored, lost=lost)) != is_right


def test_an_end_changes_only_if_the_failover_took_it():
    told = ("told", "a", None, "Cancelled")
    assert breaches("terminal", told, stored=finished(2))
    assert not breaches("terminal", told, stored=finished(2), lost=Snapshot(ends={End("a", "Cancelled")}))


def test_signals_are_read_once_in_the_order_of_the_sendings_that_survived():
    notes = [*sent("a"), *(note for letter in "0123" for note in sent("a", letter))]
    assert not breaches("consumed once", *notes, group=MAILBOX, stored=finished([0, 1, 2, 3]))
    assert breaches("consumed once", *notes, group=MAILBOX, stored=finished([0, 1, 2, 1]))
    assert breaches("consumed once", *notes, group=MAILBOX, stored=finished([0, 2, 3, 1]))
    assert not breaches("consumed once", *notes, *sent("a", "1"), group=MAILBOX, stored=finished([0, 2, 3, 1]))
    assert breaches("consumed once", *notes, *sent("a", "1"), group=MAILBOX, stored=finished([0, 3, 2, 1]))


def test_a_line_keeps_its_order_when_it_runs_again():
    notes = [*sent("a"), *sent("b"), *ran("1:w", "last"), *ran("1:x", "first", "b")]
    stored = Snapshot(outcomes={outcome("1:y", "last"), outcome("1:z", "first", "b")})
    first, second = ran("1:y", "last"), ran("1:z", "first", "b")
    assert not breaches("ordered_by", *notes, *first, *second, group=LINE, stored=stored)
    assert breaches("ordered_by", *notes, *second, *first, group=LINE, stored=stored)


@pytest.mark.parametrize(
    ("seconds", "is_right"), [(-2 * LETTER_TIMEOUT, False), (5, False), (2 * LETTER_TIMEOUT, True)]
)
def test_a_wait_times_out_only_after_a_leap_past_its_timeout(seconds, is_right):
    leap = [(what, "clock", None, seconds) for what in ("stepping", "stepped")]
    timeout = ("timed-out", "a", "letter-0", 0)
    assert bool(breaches("times out", *sent("a"), *leap, *sent("a", "0"), timeout)) != is_right
    assert breaches("times out", *sent("a"), *sent("a", "0"), *leap, timeout)
    assert breaches("times out", *leap, *sent("a"), timeout)


def test_a_reply_is_neither_lost_nor_replaced():
    asked, told = ("questioned", "a", "q"), ("replied", "a", "q", ["q", 1])
    first, second = (Snapshot(replies={("a", "q", f'["q",{execution}]')}) for execution in (1, 2))
    assert not breaches("own reply", asked, told, stored=first)
    assert breaches("own reply", asked, stored=first)
    assert breaches("own reply", asked, told, stored=second)
    assert not breaches("own reply", asked, told, stored=second, lost=first)


@pytest.mark.parametrize("readers", ["", "a", "ab"])
def test_a_keyed_signal_is_read_once(readers):
    waits = {Outcome(id, "coin-0", "wait", "Succeeded", '{"payload": "k.0"}') for id in readers}
    assert bool(breaches("keyed signal", ("delivered", "k.0"), stored=Snapshot(outcomes=waits))) == (readers != "a")


def test_a_checkpoint_outlives_an_interruption_but_need_not_outlive_a_crash():
    made, stored = ("checkpointed", "a", "chore", None, 1), Snapshot(interruptions={("a", 1)})
    assert breaches("checkpoint", made, ("resumed", "a", "chore", 0, 2), stored=stored)
    assert not breaches("checkpoint", made, ("resumed", "a", "chore", 1, 2), stored=stored)
    assert not breaches("checkpoint", made, ("resumed", "a", "chore", 0, 2))


@pytest.mark.parametrize(("words", "what"), [("no node dies", "died"), ("forked worker", "inherited")])
def test_harm_to_a_node_is_a_breach(words, what):
    assert breaches(words, (what, "a"))
    assert not breaches(words)


def test_a_damaged_sqlite_file_is_found(tmp_path):
    path = tmp_path / "chaos.db"
    (tmp_path / "ledger.jsonl").touch()
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript("""
            CREATE TABLE quiesce_instances (key, status, result, error);
            CREATE TABLE quiesce_steps (instance, name, kind, status, value);
            CREATE TABLE quiesce_log (instance, event, execution, payload);
            CREATE TABLE quiesce_signals (instance, key);
            CREATE TABLE quiesce_aliases (key);
            CREATE TABLE quiesce_asks (instance, signal, reply);
            CREATE TABLE quiesce_locks (name, token);
            CREATE TABLE quiesce_streams (instance, last_offset);
            CREATE TABLE quiesce_labels (instance, name, value);
            CREATE TABLE chaos_books (instance, entry);
            CREATE INDEX by_entry ON chaos_books (entry);
            INSERT INTO chaos_books VALUES ('a', 'payment');
        """)

    def damage():
        return judge(Evidence.collect(tmp_path, f"sqlite:///{path}", [], []))["the database's file is sound"]

    assert damage() == []
    path.write_bytes(path.read_bytes().replace(b"payment", b"damaged", 1))
    assert "by_entry" in damage()[0]
    path.write_bytes(b"\xff" * 4096)
    assert "cannot be read" in damage()[0]


def test_an_occurrence_of_a_stored_schedule_fires_once():
    def found(*fired):
        books = {(f"instance-{n}", f"statement {entry}", 1) for n, entry in enumerate(fired)}
        return breaches("no occurrence fires twice", stored=Snapshot(books=books))

    assert not found("free 09:00", "free 09:01", "limited 09:00")
    assert found("free 09:00", "free 09:00", "limited 09:00") == ["statement free 09:00 fired 2 times"]
    assert found("free 09:00") == ["the stored schedule limited never fired"]


def ended(status, results, step):
    """Instances that have these results by id, each after one step."""
    ends = {End(id, status, json.dumps(result)) for id, result in results.items()}
    return Snapshot(set(results), ends, outcomes={outcome(f"1:{id}", step, id) for id in results})


@pytest.mark.parametrize("status", ["Finished", "Cancelled"])
def test_only_the_loser_of_a_race_is_undone(status):
    stored = ended(status, {"a": None}, "quote")
    assert bool(breaches("loser", stored=stored)) == (status == "Cancelled")
    assert bool(breaches("loser", ("ended", "a", "withdraw"), stored=stored)) == (status == "Finished")


@pytest.mark.parametrize("handlers", ["", "x", "xy"])
def test_a_fault_has_one_handler(handlers):
    stored = ended("Faulted", {"a": None}, "hold") | ended("Finished", dict.fromkeys(handlers, "a"), "page")
    found = breaches("its handler", group=[Order("a", "saga", True, "Faulted", None)], stored=stored)
    assert bool(found) == (handlers != "x")


def test_the_last_draft_is_indexed_once_unless_a_failover_came_near():
    def found(results, *notes, labels=None):
        stored = ended("Finished", results, "index") | Snapshot(drafts=set((labels or results).items()))
        group = [Order("a", "editor", None, "Finished", None)]
        return breaches("a debounce", ("asked", "a"), *notes, ("revised", "a"), group=group, stored=stored)

    assert not found({"x": "a.1", "y": "a.3"})
    assert found({"x": "a.1"}) and found({"x": "a.3", "y": "a.3"}) and found({"x": "a.3"}, labels={"x": "a.0"})
    assert not found({"x": "a.1"}, ("lagging", "replica"), ("promoted", "replica"))


@pytest.mark.parametrize(("outline", "write"), [("1:o", "2:y"), ("2:x", "2:y"), ("1:o", "1:w")])
def test_a_fork_shares_only_the_earlier_step(outline, write):
    original = {outcome("1:o", "outline"), outcome("1:w", "write")}
    forked = {outcome(outline, "outline", "a.fork"), outcome(write, "write", "a.fork")}
    stored = Snapshot(ends={End("a.fork", "Finished")}, outcomes=original | forked)
    group = [Order("a", "essay", None, "Finished", None)]
    found = breaches("a fork copies", ("asked", "a"), ("revised", "a"), group=group, stored=stored)
    assert bool(found) == ((outline, write) != ("1:o", "2:y"))


def test_only_the_traceback_of_a_declined_saga_is_excused():
    traceback = "    | Traceback (most recent call last):\n    |   File ...\n"
    declined = f"12:00 ERROR [saga a] Instance 'a' of saga faulted: PermanentError: declined\n{traceback}"
    assert breaches("traceback", logs={"node": declined}) == []
    assert breaches("traceback", logs={"node": f"{declined}12:01 ERROR A write failed\n{traceback}"}) != []
