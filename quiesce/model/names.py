"""Checks, generates and derives ids and names, and formats them for messages."""

import difflib
import hashlib
import json
import re
from collections.abc import Iterable, Sequence

import uuid_utils

from quiesce.model.errors import LimitExceeded, UsageError

MAX_NAME = 200
_FORBIDDEN = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class NameTooLong(LimitExceeded, UsageError):
    http_status = 400


def check_name(what: str, name: object) -> str:
    """Return `name` if it can be stored as a name, or raise UsageError. `what` names it in the error."""
    if type(name) is str and 0 < len(name) <= MAX_NAME and name.isprintable():
        return name
    if not isinstance(name, str) or not name:
        raise UsageError(f"{what} must be text of 1 to {MAX_NAME} characters, not {name!r:.60}")
    if len(name) > MAX_NAME:
        raise NameTooLong(f"{what} has {len(name):,} characters; the limit is {MAX_NAME} characters a name")
    bad = _FORBIDDEN.search(name)
    if bad:
        raise UsageError(f"{what} {name!a} contains a control character or lone surrogate, {bad[0]!a}")
    return name


def check_id(what: str, name: object) -> str:
    """Check a name that also serves as one segment of a URL path."""
    text = check_name(what, name)
    if "/" in text:
        raise UsageError(f"{what} {text!r} contains '/'")
    return text


def check_count(what: str, count: object) -> int:
    if not isinstance(count, int) or isinstance(count, bool) or not 0 < count < 2**31:
        raise UsageError(f"{what} must be a whole number of 1 or more, not {count!r}")
    return count


def check_choice(what: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise UsageError(f"{what} must be {' or '.join(map(repr, choices))}, not {value!r}")


def new_id() -> str:
    return str(uuid_utils.uuid7())


def derive(*parts: str | int) -> str:
    """Hash a sequence of parts into a stable name. Stored ids depend on it, so it can never change."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def printable(text: str) -> str:
    """Escape control characters, so that the text cannot forge a log line or steer a terminal."""
    return _FORBIDDEN.sub(lambda found: ascii(found[0])[1:-1], text)


def counted(count: int, noun: str) -> str:
    """Format a count with its noun, as in `1 cycle` or `1,200 cycles`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggestion(name: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """Return `; did you mean ...?` with the nearest known name, or nothing if none is near."""
    nearest = difflib.get_close_matches(name[:MAX_NAME], list(known), n=1, cutoff=cutoff)
    return f"; did you mean {nearest[0]}?" if nearest else ""
