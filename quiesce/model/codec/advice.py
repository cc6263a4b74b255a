"""Hints for the mistakes that people make when they type JSON."""

import re
from collections.abc import Mapping

UNQUOTED_NAME = r"^\{\s*\w"
UNQUOTED_TEXT = r"\A[^\W\d][^\n\"]*\Z"
ADVICE = {
    r"^```": "remove the Markdown fence around it",
    r"[\u201c\u201d\u2018\u2019]": "use straight double quotes, not curly ones",
    r"^['{\[]\s*'|^'": "JSON's quotes are double ones",
    UNQUOTED_NAME: "names need double quotes",
    r",\s*[}\]]": "JSON has no comma before a closing bracket",
    r"(?m)^\s*(//|#|/\*)": "JSON has no comments",
    r"\b(True|False|None)\b": "JSON spells them true, false and null",
    UNQUOTED_TEXT: "text needs double quotes",
}


def advice_for(text: str, advice: Mapping[str, str] = ADVICE) -> str:
    """The hint of the first pattern that the malformed text has, as the end of a sentence, or else nothing."""
    start = text.strip()[:2000]
    return next((f"; {hint}" for pattern, hint in advice.items() if re.search(pattern, start)), "")
