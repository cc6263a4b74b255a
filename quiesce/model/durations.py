"""Durations as people write them, and instants as storage keeps them."""

import math
import re
from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias

from quiesce.model.errors import UsageError

Duration: TypeAlias = timedelta | float | str
"""A `timedelta`, a number of seconds, or text such as `250ms`, `1h30m`, `2d`, `PT30S` or `00:00:30`."""
Micros: TypeAlias = int
"""Microseconds since 1970, by the database's clock."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SHORTEST = 0.001
_LONGEST = 100 * 366 * 86_400
_LONGEST_TEXT = 100
_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)"
_UNITS = {
    spelling: size
    for size, spellings in {
        0.001: "ms msec msecs millis millisecond milliseconds",
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3_600: "h hr hrs hour hours",
        86_400: "d day days",
        604_800: "w wk wks week weeks",
    }.items()
    for spelling in spellings.split()
}
_PART = re.compile(rf"({_NUMBER})\s*([a-z]+)[\s,]*(?:and\s+(?=\d))?")
_ISO = re.compile(rf"p(?=.*\d)((?:{_NUMBER}[wd])*)(?:t((?:{_NUMBER}[hms])+))?")
_CLOCK = re.compile(r"(?:(\d+)(?:\.| days?, ))?(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)")
_FORMS = "write 250ms, 30s, 1h30m, 2d, PT30S or 00:00:30"
_AMBIGUITIES = {
    r"\d\s*(y|yrs?|years?|mo|months?)\b|^p[\dwd]*\d[ym]": "months and years vary in length, so write days, as in 30d",
    r"^\d+:\d\d$": "it could be hours or minutes, so write 1h30m, 1m30s or 01:30:00",
    r"\d,\d": "a comma could be a decimal point or group digits, so write 1.5s or 1500ms",
}
_MIN_RETENTION = 60


def seconds(duration: Duration) -> float:
    """Return a duration in seconds, or raise UsageError saying how to write one."""
    value = _read(duration)
    if value is None or math.isnan(value):
        text = duration[:_LONGEST_TEXT].strip().lower() if isinstance(duration, str) else ""
        advice = next((hint for pattern, hint in _AMBIGUITIES.items() if re.search(pattern, text)), _FORMS)
        raise UsageError(f"{duration!r:.60} is not a duration; {advice}")
    if value < 0:
        raise UsageError(f"the duration {duration!r} is negative")
    if value > _LONGEST:
        raise UsageError(f"the duration {duration!r:.60} is longer than 100 years")
    return value


def positive_seconds(what: str, duration: Duration) -> float:
    """Like `seconds`, for a duration of 1 ms or more. `what` names it in the error."""
    value = seconds(duration)
    if value == 0:
        raise UsageError(f"{what} must be longer than zero")
    if value < _SHORTEST:
        raise UsageError(f"{what} must be 1ms or longer")
    return value


def _read(duration: object) -> float | None:
    """Return the seconds, not yet checked for their range, or None for what is not a duration."""
    if isinstance(duration, timedelta):
        return duration.total_seconds()
    if isinstance(duration, int | float) and not isinstance(duration, bool):
        if isinstance(duration, float) and math.isnan(duration):
            return None
        # Clamped to just outside the valid range, since a huge integer would overflow a float.
        return float(max(-1, min(duration, _LONGEST + 1)))
    if not isinstance(duration, str) or len(duration) > _LONGEST_TEXT:
        return None
    text = duration.strip().lower()
    if text.startswith("-"):
        size = _read(text[1:])
        return None if size is None else -abs(size)
    if re.fullmatch(_NUMBER, text):
        return float(text)
    clock = _CLOCK.fullmatch(text)
    if clock:
        days, hours, minutes, rest = (float(part or 0) for part in clock.groups())
        return days * 86_400 + hours * 3_600 + minutes * 60 + rest
    iso = _ISO.fullmatch(text)
    if iso:
        text = iso[1] + (iso[2] or "")
    parts = _PART.findall(text)
    if not parts or _PART.sub("", text) or any(unit not in _UNITS for _, unit in parts):
        return None
    return float(sum(float(number) * _UNITS[unit] for number, unit in parts))


def micros(length: float) -> int:
    """Convert seconds to microseconds, the unit of stored times."""
    return round(length * 1_000_000)


def to_datetime(instant: Micros) -> datetime:
    return _EPOCH + timedelta(microseconds=instant)


def to_micros(moment: datetime) -> Micros:
    if moment.utcoffset() is None:
        raise UsageError(f"{moment} has no time zone, so nodes could disagree on it; give it one, such as tzinfo=UTC")
    return (moment - _EPOCH) // timedelta(microseconds=1)


def rfc3339(instant: Micros) -> str:
    return to_datetime(instant).isoformat().replace("+00:00", "Z")


def retention_seconds(value: Any, at_least: float = _MIN_RETENTION) -> float:
    """Return a retention period in seconds, which is infinite for `forever`."""
    if str(value).strip().lower() == "forever":
        return math.inf
    length = seconds(value) and positive_seconds("retention", value)
    if 0 < length < at_least:
        raise ValueError(f"a retention of {value!r} is too short; it is 0, a minute at least, or 'forever'")
    return length
