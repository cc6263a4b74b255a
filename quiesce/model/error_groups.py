"""Which errors count as the same: those that differ only in their numbers and ids."""

import re

READ = 400
"""So many characters of an error are looked at."""
_KEPT = 160
_SPACE = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
_STEPS_ERROR = re.compile(r"\bfailed with (\w+)")
"""The type of a step's own error, in the message of a StepFailed."""
# A status code stays, since a 503 is worth a retry where a 400 is not.
_STATUS_CODE = r"\b(?:http|status|code|errno|error)\W{1,3}\d{1,3}(?![\w-])"
_WORD_WITH_DIGIT = r"(?<![\w-])(?=[\w-]*\d)[\w-]+"
_KEPT_OR_REPLACED = re.compile(rf"(?P<kept>{_STATUS_CODE}|{_STEPS_ERROR.pattern})|{_WORD_WITH_DIGIT}", re.IGNORECASE)


def group_of(error: str) -> str:
    """Turn `ValueError: order 1042 is late` into `ValueError: order # is late`. A group is its own group."""
    type, colon, message = _SPACE.sub(" ", error[:READ]).partition(":")
    message = _KEPT_OR_REPLACED.sub(lambda found: found["kept"] or "#", message.strip())
    return f"{type.strip()}{colon} {message[:_KEPT]}".rstrip()


def selects(wanted: str, error: str) -> bool:
    """Whether the filter `error` selects this one. It is a group, or the type of the error or of its step's error."""
    if ":" in wanted:
        return wanted == group_of(error)
    return wanted in (error.partition(":")[0], *_STEPS_ERROR.findall(error))
