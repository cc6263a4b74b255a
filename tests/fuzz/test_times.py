"""The times of filters, against what the standard library writes."""

import contextlib
import email.utils
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import strategies as st

from quiesce import UsageError
from quiesce.admin.requests import InstanceQuery
from quiesce.model.durations import rfc3339, to_micros
from tests.support.fuzzing import fuzz, joined

NOISE = [*"019TZ:+-/., \0٣", "2026", "2026-01-05", "0001-01-01", "9999-12-31", "09:00", "24", "Jan", "UTC", "h", " ago"]
zones = st.integers(-14 * 60, 14 * 60).map(lambda minutes: timezone(timedelta(minutes=minutes)))
moments = st.datetimes(datetime(1970, 1, 2), datetime(9998, 1, 1), timezones=zones)


def since(value):
    return InstanceQuery.of({"since": value}).since


@fuzz(moments)
def test_a_time_reads_back_however_it_is_written(moment):
    exact = [moment, moment.isoformat(), moment.isoformat().replace("+", " "), rfc3339(to_micros(moment))]
    assert [since(it) for it in exact] == [moment] * len(exact)
    forms = ["%Y%m%dT%H%M%S%z", "%Y/%m/%d %H:%M:%S %z", "%B %d, %Y %H:%M:%S %z", "%d-%b-%Y %H:%M:%S%z"]
    whole = [email.utils.format_datetime(moment), *map(moment.strftime, forms)]
    assert [since(it) for it in whole] == [moment.replace(microsecond=0)] * len(whole)


@fuzz(joined(NOISE))
def test_any_text_is_the_time_that_python_reads_or_is_refused(text):
    with contextlib.suppress(UsageError):
        found = since(text)
        to_micros(found)
        with contextlib.suppress(ValueError):
            expected = datetime.fromisoformat(text)
            assert found == expected.replace(tzinfo=expected.tzinfo or UTC)


@pytest.mark.parametrize(
    "text",
    [
        "1 Jan 20261",  # The last digit is not a part of the day.
        "5 marraskuuta 2026",  # November.
        "2026-01-05 09 15",  # No offset of 15 hours.
        "2026-01-05 09:00+01:75",
    ],
)
def test_what_only_resembles_a_time_is_refused(text):
    with pytest.raises(UsageError, match="2026-12-25"):
        since(text)


@pytest.mark.parametrize("text", ["5 Sept 2026", "5 sep 2026", "September 5, 2026"])
def test_a_month_may_be_cut_short(text):
    assert since(text) == datetime(2026, 9, 5, tzinfo=UTC)
