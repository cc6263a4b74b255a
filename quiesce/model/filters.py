"""Which instances a list, or a bulk repair, applies to."""

import contextlib
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, TypedDict

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationInfo, WithJsonSchema

from quiesce.model.durations import seconds
from quiesce.model.error_groups import group_of
from quiesce.model.labels import MAX_LABELS, parse_label
from quiesce.model.names import MAX_NAME, check_name, printable
from quiesce.model.statuses import Hold, Status
from quiesce.model.views import View

# `fromisoformat` alone is too lax: it reads 2026-12-25+01:00 as one o'clock, and 09.30 as a fraction of a second.
_DATE_AND_TIME = re.compile(
    r"(?P<date>\d{4}[-/.]\d\d?[-/.]\d\d?|\d{8})"
    r"(?:(?:T| +)(?P<time>\d\d?(?::\d\d(?::\d\d(?:[.,]\d+)?)?)?|\d{4}|\d{6}(?:[.,]\d+)?)"
    r"(?: ?(?:Z|UTC|GMT)| ?(?:(?P<sign>[+-])| )(?P<offset>\d\d(?::?[0-5]\d)?)(?: [A-Z]{3,5})?)?)?",
    re.ASCII,
)
_MONTHS = "JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER"
_SPELLED_DATE = re.compile(
    r"^(?:[A-Z]+, )?"
    r"(?:(?P<day>\d\d?)[ -](?P<month>[A-Z]{3,})|(?P<month_first>[A-Z]{3,}) (?P<day_second>\d\d?))"
    r",?[ -](?P<year>\d{4})(?!\d)"
)
# Pasted text brings spaces and invisible marks along, and a shortened id begins with an ellipsis.
_PADDING = r"\s\u200b-\u200f\u202a-\u202e\u2060\ufeff"
_SEARCH_TEXT = re.compile(rf"[{_PADDING}…]*+(.*[^{_PADDING}])", re.DOTALL)
_LONGEST_SEARCH = 2 * MAX_NAME + 1
"""That of a label, as `name:value`."""


def _statuses(value: Any) -> list[Status]:
    """Read one status, a list of them, or text with commas between them."""
    if value is None:
        return []
    given = value if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else [value]
    words = [word for item in given for word in str(item).split(",")]
    found = []
    for word in words:
        try:
            found.append(Status(word))
        except ValueError:
            raise ValueError(f"{word!r:.60} is not one of {', '.join(Status)}") from None
    return list(dict.fromkeys(found))


def _moment(value: Any, info: ValidationInfo) -> datetime | None:
    """Read a date, a time (UTC unless it says otherwise), or a duration before now. The context may say when now is."""
    if value is None:
        return None
    now: datetime = info.context or datetime.now(UTC)
    if isinstance(value, timedelta):
        return now - timedelta(seconds=seconds(value))
    text = _plain(value)
    with contextlib.suppress(ValueError):
        found = _date_and_time(text)
        if found:
            return _read_date_and_time(found)
        if text == "NOW":
            return now
        # Without a unit, a number could as well be a Unix time, and 02:00:00 a time of day.
        if re.search("[A-Z]", text):
            return now - timedelta(seconds=seconds(text.removeprefix("-").removesuffix(" AGO")))
    if re.match(r"\d\d?[-/.]\d\d?[-/.]\d", text):
        raise ValueError(f"{value!r:.60} may have the day or the month first; write the year first, as in 2026-12-25")
    raise ValueError(f"{value!r:.60} is not a time; write 2026-12-25, 2026-12-25T09:00:00Z, or 2h for two hours ago")


def _plain(value: Any) -> str:
    return str(value).strip().strip("\"'").upper()


def _date_and_time(text: str) -> re.Match[str] | None:
    return _DATE_AND_TIME.fullmatch(_SPELLED_DATE.sub(_in_digits, text))


def _since_1970(moment: datetime) -> datetime:
    if not datetime(1970, 1, 1, tzinfo=UTC) <= moment < datetime(9999, 1, 1, tzinfo=UTC):
        raise ValueError(f"{moment} is not between the years 1970 and 9998")
    return moment


def _in_digits(spelled: re.Match[str]) -> str:
    """Rewrite a date such as `25 DEC 2026` or `DEC 25, 2026` as `2026-12-25`."""
    day = spelled["day"] or spelled["day_second"]
    month = spelled["month"] or spelled["month_first"]
    for number, name in enumerate(_MONTHS.split(), 1):
        if name.startswith(month):
            return f"{spelled['year']}-{number}-{day}"
    raise ValueError(f"{month} is no month")


def _read_date_and_time(found: re.Match[str]) -> datetime:
    date = "".join(part.zfill(2) for part in re.split("[-/.]", found["date"]))
    time = ":".join(part.zfill(2) for part in (found["time"] or "0").split(":"))
    if found["offset"] and not found["sign"] and len(time) == len(found["offset"]) == 2:
        raise ValueError("09 15 could be an hour with its minutes, or with its offset")
    # An unescaped + in a query string arrives as a space, so an offset without a sign is east of UTC.
    return datetime.fromisoformat(f"{date}T{time}{found['sign'] or '+'}{found['offset'] or '00'}")


def _labels(value: Any) -> list[str]:
    """Read one `name:value`, or a list of them."""
    given = value if isinstance(value, list | tuple) else [value]
    if len(given) > MAX_LABELS:
        raise ValueError(f"it is given {len(given):,} times; the limit is {MAX_LABELS} labels a filter")
    for text in given:
        if not isinstance(text, str):
            raise ValueError(f"{text!r:.60} is not text; write a label as name:value, such as customer:42")
        parse_label(text)
    return list(given)


def _hold(value: Any) -> Hold | None:
    if value is None:
        return None
    for hold in Hold:
        if hold.replace("_", "") == re.sub("[-_]", "", str(value).strip().lower()):
            return hold
    raise ValueError(f"{value!r:.60} is not one of {', '.join(Hold)}")


def _search_text(typed: str) -> str:
    found = _SEARCH_TEXT.match(typed)
    if not found:
        raise ValueError("it is blank; give a part of an id, a key or a label's value")
    text = found[1]
    if len(text) > _LONGEST_SEARCH:
        raise ValueError(f"it has {len(text):,} characters; no id, key or label has over {_LONGEST_SEARCH}")
    if printable(text) != text:
        raise ValueError(f"{text!a:.60} has a line break or another control character; search for one thing at a time")
    return text


def _error_group(typed: str) -> str:
    group = group_of(typed)
    if not group:
        raise ValueError("it is blank; give an error's type, or its type and message, such as 'KeyError: price'")
    return group


def last_instant_if_date(text: str) -> str:
    """Turn a date without a time into the end of that day. Any other text stays as it is."""
    with contextlib.suppress(ValueError):
        found = _date_and_time(_plain(text))
        if found and not found["time"]:
            return f"{_read_date_and_time(found).date()} 23:59:59.999999"
    return text


def _stripped(value: Any) -> Any:
    return value.strip() if isinstance(value, str) else value


Flag = Annotated[bool, BeforeValidator(_stripped)]
NAME_SCHEMA = {"type": "string", "minLength": 1, "maxLength": MAX_NAME}
Name = Annotated[str, AfterValidator(lambda text: check_name("the value", text)), WithJsonSchema(NAME_SCHEMA)]
NodeId = Annotated[Name, BeforeValidator(_stripped), AfterValidator(str.lower)]
HoldName = Annotated[
    Hold | None, BeforeValidator(_hold), WithJsonSchema({"type": "string", "enum": list(map(str, Hold))})
]
Moment = Annotated[
    datetime | None,
    BeforeValidator(_moment),
    WithJsonSchema({"type": ["string", "null"], "examples": ["2026-12-25T09:00:00Z", "2026-12-25", "2h"]}),
]
PastMoment = Annotated[
    datetime,
    BeforeValidator(_moment),
    AfterValidator(_since_1970),
    WithJsonSchema({"type": "string", "examples": ["2026-12-25T09:00:00Z", "2026-12-25", "2h"]}),
]


class InstanceFilter(View):
    model_config = ConfigDict(extra="forbid")

    status: Annotated[list[Status], BeforeValidator(_statuses)] = Field(default_factory=list)
    workflow: Name | None = None
    parent: Name | None = Field(None, description="The id of their parent.")
    since: Moment = Field(None, description="Created at or after this time, or this long ago.")
    until: Moment = Field(None, description="Created at or before this time, or this long ago.")
    id: Name | None = Field(None, description="A prefix of their ids.")
    key: Name | None = Field(None, description="The key or the debounce's key that they were submitted with.")
    ever_interrupted: Flag | None = Field(None, description="Whether a drain has interrupted them at some time.")
    stopped_by: NodeId | None = Field(
        None, description="The id of a node whose stop cut them off, handed them over or orphaned them."
    )
    label: Annotated[list[str], BeforeValidator(_labels)] = Field(
        default_factory=list, description="A label that they have, as name:value. With several, they have all."
    )
    schedule: Name | None = Field(None, description="The name of the schedule that fired them.")
    held_by: HoldName = Field(None, description="What holds them back now.")
    ended_since: Moment = Field(None, description="Ended at or after this time, or this long ago.")
    ended_until: Moment = Field(None, description="Ended at or before this time, or this long ago.")
    q: Annotated[str, AfterValidator(_search_text)] | None = Field(
        None, description="Any part of their id, their key or a label's value, in any letter case."
    )
    error: Annotated[str, AfterValidator(_error_group)] | None = Field(
        None, description="Their error's type, or `Type: message`, in which numbers and ids may differ."
    )


Time = datetime | timedelta | str


class Filters(TypedDict, total=False):
    """The keyword arguments of `instances`, besides `workflow` and `labels`. `InstanceFilter` says what they mean."""

    status: Status | str | Iterable[Status | str] | None
    parent: str | None
    id: str | None
    key: str | None
    schedule: str | None
    held_by: str | None
    since: Time | None
    until: Time | None
    ended_since: Time | None
    ended_until: Time | None
    ever_interrupted: bool | None
    stopped_by: str | None
    q: str | None
    error: str | None
