"""Cron expressions, against the sets of values that they were written from."""

import contextlib
import itertools
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import example
from hypothesis import strategies as st

from quiesce import Cron, UsageError
from quiesce.model.durations import to_datetime, to_micros
from quiesce.model.schedules import next_occurrence, read_timing
from tests.support.fuzzing import fuzz, joined

MONTHS = dict(
    enumerate(["jan", "February", "MAR", "apr", "may", "june", "jul", "aug", "sept", "oct", "nov", "December"], 1)
)
DAYS = dict(enumerate(["sun", "Monday", "tues", "wed", "thurs", "FRI", "sat", "sunday"]))
NOISE = [*"0157*/-,#?L\0٣", "31", "60", "LW", "sun", "feb", "9" * 30]
ZONE_NOISE = [*"/._ \0\ud800é", "..", "Europe", "Berlin", "UTC", "+02:00", "__init__", ".py", "zone.tab", "a/" * 400]
START = datetime(2026, 12, 25, tzinfo=UTC)


@st.composite
def fields(draw, low, high, names=None):
    """A field's text, and the values that it stands for."""
    size = high - low + (names is not DAYS)
    steps = st.integers(1, size - 1)
    if draw(st.booleans()):
        step = draw(steps)
        return "*" if step == 1 else f"*/{step}", set(range(low, high + 1, step))
    terms, values = [], set()
    for first, last in draw(st.lists(st.tuples(*[st.integers(low, high)] * 2).map(sorted), min_size=1, max_size=2)):
        step = draw(steps)
        spell = names.get if names and draw(st.booleans()) and (first, last) != (0, 7) else str
        terms.append(spell(first) if first == last else f"{spell(first)}-{spell(last)}/{step}".removesuffix("/1"))
        values |= set(range(first, last + 1, step))
    return draw(st.sampled_from([",", ", "])).join(terms), values


def matching(second, minute, hour, day, month, weekday):
    """The occurrences of the next 30 years, by trying each day."""
    weekdays = {it % 7 for it in weekday[1]}
    combine = all if "*" in day[0] + weekday[0] else any
    for date in (START + timedelta(days=n) for n in range(30 * 366)):
        if date.month in month[1] and combine([date.day in day[1], date.isoweekday() % 7 in weekdays]):
            for h, m, s in itertools.product(sorted(hour[1]), sorted(minute[1]), sorted(second[1])):
                yield date.replace(hour=h, minute=m, second=s)


@fuzz(st.tuples(fields(0, 59), fields(0, 59), fields(0, 23), fields(1, 31), fields(1, 12, MONTHS), fields(0, 7, DAYS)))
def test_an_expression_fires_when_its_fields_match(given):
    expression = " ".join(text for text, _ in given)
    expected = list(itertools.islice(matching(*given), 5))
    if not expected:
        with pytest.raises(UsageError, match="never fires"):
            Cron(expression)
        return
    found = read_timing(str(Cron(expression)))._after(to_micros(START) - 1)
    assert list(map(to_datetime, itertools.islice(found, len(expected)))) == expected


@fuzz(st.integers(0, 4), joined(NOISE, 5))
def test_any_field_is_refused_or_fires_the_same_once_it_is_stored(index, text):
    with contextlib.suppress(UsageError):
        cron = Cron(" ".join(text if n == index else "*" for n in range(5)))
        assert next_occurrence(cron, to_micros(START)) == next_occurrence(read_timing(str(cron)), to_micros(START))


@pytest.mark.parametrize(("field", "day"), [("7#1", 3), ("0#1", 3), ("sun#1", 3), ("7L", 31), ("0L", 31), ("5L", 29)])
def test_the_first_and_last_weekday_of_a_month(field, day):
    assert to_datetime(next_occurrence(Cron(f"0 0 * 1 {field}"), to_micros(START))) == datetime(
        2027, 1, day, tzinfo=UTC
    )


@example("a/" * 2_000 + "b")
@example("__init__/a")
@fuzz(joined(ZONE_NOISE, 4))
def test_any_zone_is_refused_or_reads_back(name):
    try:
        cron = Cron("0 9 * * *", name)
    except UsageError as error:
        assert "is not a known time zone" in str(error)
    else:
        assert read_timing(str(cron)).tz == cron.tz


def test_a_run_of_spaces_takes_linear_time():
    """At this size, quadratic time is hours, so the test would not end."""
    assert str(Cron("0 9 * *" + " " * 2**22 + "mon")) == "0 9 * * mon UTC"
