"""Which errors count as the same: those that differ only in their numbers and ids."""

import re

READ = 400
"""So many characters of an error are looked at."""
_KEPT = 160
_SPACE = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
# A status code stays, since a 503 is worth a retry where a 400 is not.
_CODE_OR_NUMBER = re.compile(
    r"(?P<code>\b(?:http|status|code|errno|error)\W{1,3}\d{1,3}(?![\w-]))|(?<![\w-])(?=[\w-]*\d)[\w-]+", re.IGNORECASE
)


def group_of(error: str) -> str:
    """Turn `ValueError: order 1042 is late` into `ValueError: order # is late`. A group is its own group."""
    type, colon, message = _SPACE.sub(" ", error[:READ]).partition(":")
    message = _CODE_OR_NUMBER.sub(lambda found: found["code"] or "#", message.strip())
    return f"{type.strip()}{colon} {message[:_KEPT]}".rstrip()


def selects(wanted: str, group: str) -> bool:
    """Whether the filter `error`, which is a group or only a type, selects this group."""
    return wanted in (group, group.partition(":")[0])
