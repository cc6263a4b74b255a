"""A signal to an instance, and how long a wait for one may last."""

from datetime import datetime
from typing import Any, NamedTuple, TypeAlias

from quiesce.model.durations import Duration

Timeout: TypeAlias = Duration | datetime | None


class Signal(NamedTuple):
    """A signal's `name` and `payload`. `submit` takes one, and `ctx.wait_any` gives one, with plain JSON as payload."""

    name: str
    payload: Any = None
