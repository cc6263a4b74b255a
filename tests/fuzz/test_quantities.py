"""Durations, sizes and counts, against exact arithmetic and the spellings of Python and pydantic."""

import contextlib
from datetime import timedelta
from decimal import Decimal

import pytest
from hypothesis import example
from hypothesis import strategies as st
from pydantic import TypeAdapter

from quiesce import StartupError, UsageError
from quiesce.model.durations import seconds
from quiesce.model.settings import Settings
from tests.support.fuzzing import fuzz, joined

SECONDS = {"ms": Decimal("0.001"), "s": 1, " Secs": 1, "m": 60, " minutes": 60, "H": 3_600, "d": 86_400, "w": 604_800}
BYTES = {"kB": 10**3, " MB": 10**6, "g": 10**9, "KiB": 2**10, " mi": 2**20, "GiB": 2**30}
NOISE = [*"019.,:-_ \n\0٣²eptdhmsbkiy", "00", "59", "000", "ms", "and ", " days, ", "inf", "nan", "9" * 30]
numbers = st.decimals(0, 999, places=2)
TIMEDELTA = TypeAdapter(timedelta)


def setting(name, value):
    return getattr(Settings.of({name: value}), name)


@fuzz(st.lists(st.tuples(numbers, st.sampled_from(list(SECONDS))), min_size=1, max_size=4), st.sampled_from(["", ", "]))
def test_a_duration_is_the_sum_of_its_parts(parts, between):
    text = between.join(f"{number}{unit}" for number, unit in parts)
    assert seconds(text) == pytest.approx(float(sum(number * SECONDS[unit] for number, unit in parts)), rel=1e-12)


@fuzz(st.timedeltas(timedelta(0), timedelta(days=364)))
def test_a_timedelta_reads_back_as_python_and_pydantic_write_it(length):
    for text in (str(length), TIMEDELTA.dump_python(length, mode="json")):
        assert seconds(text) == pytest.approx(length.total_seconds(), rel=1e-12)


@fuzz(joined(NOISE) | st.integers() | st.floats())
def test_anything_is_a_duration_in_range_or_is_refused(value):
    with contextlib.suppress(UsageError):
        assert 0 <= seconds(value) <= 100 * 366 * 86_400


@example(Decimal("4.10"), " MB")
@fuzz(numbers, st.sampled_from(list(BYTES)))
def test_a_size_is_exact(number, unit):
    size = int(number * BYTES[unit])
    if 1 <= size < 2**31:
        assert setting("max_payload", f"{number}{unit}") == size
    else:
        with pytest.raises(StartupError, match="not a size"):
            setting("max_payload", f"{number}{unit}")


@fuzz(st.integers(1, 2**31 - 1), st.sampled_from(["{}", "{:,}", "{:_}", " {} "]))
def test_a_count_and_a_number_of_bytes_read_back(number, form):
    assert setting("max_cycles", form.format(number)) == setting("max_payload", form.format(number)) == number


@pytest.mark.parametrize(("name", "text"), [("max_payload", "0,500MB"), ("max_cycles", "0,100")])
def test_a_decimal_comma_is_not_taken_for_a_group_of_digits(name, text):
    with pytest.raises(StartupError, match=name):
        setting(name, text)


@fuzz(st.sampled_from(list(Settings.model_fields)), joined(NOISE))
def test_any_text_is_taken_for_a_setting_or_refused_in_one_line(name, text):
    try:
        setting(name, text)
    except StartupError as error:
        assert name in str(error)
        assert str(error).isprintable()
