"""Parses cron expressions and time zones as people write them, with errors that say how to fix one."""

import functools
import re
from datetime import UTC, datetime, timezone, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from quiesce.model.errors import UsageError
from quiesce.model.names import suggestion

_ALIASES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_MONTHS = "january february march april may june july august september october november december"
_DAYS = "sunday monday tuesday wednesday thursday friday saturday"
# Each machine gives these its own meaning, so nodes could disagree.
_LOCAL_ZONES = ("localtime", "posixrules")
# ZoneInfo imports a package for each part of a name that it finds no file for, so it is given no other text.
_ZONE_NAME = re.compile(r"[A-Za-z][\w+-]*(?:/[A-Za-z][\w+-]*){0,3}", re.ASCII)


class _Field(NamedTuple):
    name: str
    size: int
    allowed: str
    """The values that it takes, for error messages."""
    words: str = ""
    """The names that it takes in place of numbers, with spaces between them."""


_FIELDS = (
    _Field("second", 60, "0-59"),
    _Field("minute", 60, "0-59"),
    _Field("hour", 24, "0-23"),
    _Field("day of the month", 31, "1-31 or L"),
    _Field("month", 12, "1-12 or jan-dec", _MONTHS),
    _Field("day of the week", 7, "0-7 or sun-sat", _DAYS),
)


def read_expression(expression: str) -> tuple[str, ...]:
    """Return the six fields of a cron expression, seconds first, as cronsim takes them. Raises UsageError."""
    text = re.sub(r" ?([,-]) ?", r"\1", " ".join(str(expression).lower().split()))
    try:
        return _read(text)
    except CronSimError as error:
        raise UsageError(f"the cron expression {expression!r:.200} is not valid: {error}") from None


def _read(text: str) -> tuple[str, ...]:
    if text.startswith(("cron_tz=", "tz=")):
        raise CronSimError('give its zone apart, as tz="Europe/Berlin"')
    given = _ALIASES.get(text, text).split()
    if len(given) not in (5, 6):
        raise CronSimError(f"it needs 5 fields, 6 with seconds first, or one of {', '.join(_ALIASES)}")
    if given[-3] == "?" and re.search(r"(?<![#/])\d", given[-1]):
        raise CronSimError("dialects that have ? number the days of the week differently; name them, as in mon-fri")
    has_seconds = len(given) == 6
    fields = given if has_seconds else ["0", *given]
    try:
        return tuple(_read_field(index, field) for index, field in enumerate(fields))
    except CronSimError as error:
        hint = "; six fields begin with the seconds" if has_seconds else ""
        raise CronSimError(f"{error}{hint}") from None


@functools.lru_cache(maxsize=1_024)
def _read_field(index: int, given: str) -> str:
    field = _FIELDS[index]

    def shortened(word: re.Match[str]) -> str:
        return word[0][:3] if any(it.startswith(word[0]) for it in field.words.split()) else word[0]

    text = "*" if given == "?" and field.name.startswith("day") else re.sub("[a-z]+", shortened, given)
    # Sunday is both 0 and 7, and cronsim reads its name as 0 even at the end of a range.
    text = re.sub(r"(?<!sun)(?<!0)-sun", "-7", text)
    # cronsim takes a starred time for a frequent one, which a clock change may skip or repeat.
    if text == f"*/{field.size}" and field.name in ("minute", "hour"):
        text = "0"
    try:
        CronSim(" ".join(text if n == index else "*" for n in range(6)), datetime.now(UTC))
    except (CronSimError, ValueError):
        advice = f"it takes {field.allowed}, in lists, steps and ranges that run upwards"
        raise CronSimError(f"{given!r:.40} is no {field.name}: {advice}") from None
    if any(int(step) > field.size for step in re.findall(r"/(\d+)", text)):
        raise CronSimError(f"{given!r:.40} steps past the last {field.name}; for such an interval, use Every")
    return text


def read_offset(name: str) -> tzinfo | None:
    """Return the `datetime.timezone` that prints as `name`, such as UTC+02:00, or None."""
    return datetime.strptime(name, "UTC%z").tzinfo if name.startswith(("UTC+", "UTC-")) else None


def read_zone(tz: str | tzinfo) -> tzinfo:
    """Return the time zone that `tz` names, or raise UsageError.

    It must have the same name in every process, since that name is part of a schedule's stored timing.
    """
    if isinstance(tz, timezone):
        return timezone(tz.utcoffset(None))
    name = str(getattr(tz, "key", tz)).strip().replace(" ", "_")
    if _ZONE_NAME.fullmatch(name) and name.lower() not in _LOCAL_ZONES:
        try:
            return ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            pass
    zones, wanted = _known_zones(), name.lower()
    for zone in zones:
        if zone.lower() == wanted:
            return ZoneInfo(zone)
    # An abbreviation or an offset is one letter from a zone that is hours away, so only places are suggested.
    places = [zone for zone in zones if "/" in zone and not zone.startswith("Etc/")]
    ending = f"/{wanted}"
    cities = [f"; did you mean {zone}?" for zone in places if zone.lower().endswith(ending)]
    advice = cities[0] if cities else suggestion(name, places, cutoff=0.8)
    raise UsageError(f"{tz!r:.80} is not a known time zone{advice or '; name a place, such as America/Los_Angeles'}")


@functools.cache
def _known_zones() -> list[str]:
    """Cached, since listing them opens hundreds of files."""
    return sorted(zone for zone in available_timezones() if not zone.endswith(_LOCAL_ZONES))
