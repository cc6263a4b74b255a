"""Reads a JSON argument from the command line, a file or standard input, with advice on common mistakes."""

import re
from pathlib import Path
from typing import Any

from quiesce.cli.files import decode, read_text
from quiesce.model.codec import plain
from quiesce.model.codec.advice import ADVICE, UNQUOTED_NAME, UNQUOTED_TEXT, advice_for
from quiesce.model.errors import QuiesceError, UsageError

FORMS = "JSON, @FILE, or - for standard input."
_ADVICE = {
    r"\A[^\n]*\.json\Z": "to read a file, put @ before its name",
    **ADVICE,
    UNQUOTED_NAME: "names need double quotes; put single quotes around the whole value, so that the shell keeps them",
    UNQUOTED_TEXT: "text needs double quotes that the shell keeps, as in '\"text\"'",
}


def json_argument(what: str, positional: str | None, flag: str | None, max_payload: int) -> Any:
    """Return the value given as an argument or as the flag `--<what>`, or None if there is neither."""
    if positional is not None and flag is not None:
        raise UsageError(f"give the {what} once: as an argument, or with --{what}")
    given = flag if positional is None else positional
    if given is None:
        return None
    if given != "-" and not given.startswith("@"):
        return _parse(f"the {what}", decode(f"the {what}", given.encode(errors="surrogateescape")))
    # curl's spelling of standard input is @-.
    path = None if given in ("-", "@-") else Path(given[1:])
    what = f"the {what} on standard input" if path is None else f"the {what} in {path}"
    return _parse(what, read_text(what, path, max_payload, f"the limit max_payload, {max_payload} bytes"))


def _parse(what: str, text: str) -> Any:
    text = text.rstrip()
    if not text:
        raise UsageError(f"{what} is empty; for no value, leave it out or write null")
    # Some shells and job runners pass on the single quotes that a POSIX shell removes.
    quoted = re.fullmatch(r"\s*'([{\[\"].*)'", text, re.DOTALL)
    if quoted:
        text = quoted[1]
    try:
        return plain.parse(text)
    except QuiesceError:
        raise
    except ValueError as error:
        raise UsageError(f"{what} is not valid JSON: {error}{advice_for(text, _ADVICE)}") from None
