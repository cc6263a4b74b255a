"""Values as people read them. Everything here returns plain text, which the templates escape."""

import json
import re
from datetime import datetime
from typing import Any

from quiesce.model.durations import Micros, to_datetime
from quiesce.storage.records.forgotten_steps import PREVIEW

_MAX_SHOWN = 20_000
_UNITS = (("d", 86_400), ("h", 3_600), ("m", 60), ("s", 1))
_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def number(value: float) -> str:
    return f"{round(value, 2):,}"


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{max(seconds, 0) * 1000:.0f}ms" if seconds >= 0.001 else "<1ms"
    if seconds < 10:
        return f"{seconds:.1f}".removesuffix(".0") + "s"
    parts: list[str] = []
    rest = round(seconds)
    for unit, size in _UNITS:
        count, rest = divmod(rest, size)
        if count or parts:
            parts.append(f"{count:,}{unit}" if count else "")
    return " ".join(parts[:2]).strip()


def moment(value: datetime | Micros | str) -> datetime:
    if isinstance(value, str):
        return datetime.fromisoformat(value)
    return value if isinstance(value, datetime) else to_datetime(value)


def relative(then: datetime, now: datetime) -> str:
    seconds = (now - then).total_seconds()
    if abs(seconds) < 1:
        return "just now"
    length = duration(round(abs(seconds)))
    return f"{length.split()[0]} ago" if seconds > 0 else f"in {length}"


def short_id(id: str) -> str:
    """Shorten a UUID to its end. Generated ids begin with their time, so it is the end that tells them apart."""
    return f"…{id[-8:]}" if _UUID.fullmatch(id) else id


def words(name: str) -> str:
    """Turn `RuntimePauseRequested` into `Runtime pause requested`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).capitalize()


def timing(stored: str) -> str:
    """Turn `every 21600s` into `every 6h`, using the largest unit that is exact."""
    found = re.fullmatch(r"every (\d+)s", stored)
    if found is None:
        return stored
    unit, size = next((unit, size) for unit, size in _UNITS if int(found[1]) % size == 0)
    return f"every {int(found[1]) // size}{unit}"


def pretty(value: Any) -> str:
    # Indenting is done in Python, and would hold up the event loop for a value that is mostly cut off anyway.
    text = json.dumps(value, ensure_ascii=False)
    if len(text) > _MAX_SHOWN:
        return f"{text[:_MAX_SHOWN]}\n… the first {_MAX_SHOWN:,} of {len(text):,} characters. The API has them all."
    return json.dumps(value, ensure_ascii=False, indent=2)


def preview(stored: str) -> str:
    if len(stored) > PREVIEW:
        return f"{stored[:PREVIEW]}\n… the first {PREVIEW:,} characters. The API has them all."
    return pretty(json.loads(stored))
