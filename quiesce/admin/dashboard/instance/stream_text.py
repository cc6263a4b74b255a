"""Turns a stream's items into text for people."""

import json


def as_text(items: list[str]) -> str:
    """Pieces of text that bring their own spaces, as a model's tokens do, are joined. Other items get a line each."""
    values = [json.loads(item) for item in items]
    if all(isinstance(value, str) for value in values) and any(value != value.strip() for value in values):
        return "".join(values)
    return "\n".join(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False) for value in values)
