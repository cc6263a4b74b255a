"""The scope's row, which every write reads first together with the clock."""

import dataclasses
import time
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import literal, select

from quiesce.model.codec.plain import loads
from quiesce.model.durations import Micros
from quiesce.storage.backends.statements import CLOCK, Row, Statement, param
from quiesce.storage.schema.tables import scopes

LaterReasons = list[tuple[Micros, str, str]]
"""The time, author and text of each reason that a repeated pause has added, oldest first."""


class Pause(NamedTuple):
    """The pause of the scope, or of one node."""

    at: Micros
    by: str
    reason: str | None
    holds: bool
    later: LaterReasons


@dataclass(frozen=True, slots=True)
class Control:
    """What operators have asked of every node."""

    version: int = 0
    """Incremented by each change. A node publishes the version that it has put into effect."""
    paused_at: Micros | None = None
    pause_reason: str | None = None
    paused_by: str | None = None
    pause_persists: bool = False
    pause_holds: bool = False
    persist_by_default: bool = False
    stimulus_limit: int | None = None
    """With `persist_by_default`, the settings of the latest node to start, kept so that clients obey them too."""
    paused_workflows: str = "[]"
    log_levels: str = "{}"
    paused_nodes: str | None = None
    """JSON: a `Pause` by node id. It is here so that each claim reads it, and so that it outlasts a lost lease."""
    later_reasons: str | None = None
    """JSON: a pause's time, and its `LaterReasons`. A resume by release 1.0 leaves them, so the time must match."""

    @property
    def paused(self) -> bool:
        return self.paused_at is not None

    @property
    def pause(self) -> Pause | None:
        if self.paused_at is None:
            return None
        paused_at, later = loads(self.later_reasons) or (None, [])
        later = later if paused_at == self.paused_at else []
        return Pause(self.paused_at, self.paused_by or "", self.pause_reason, bool(self.pause_holds), later)

    @property
    def node_pauses(self) -> dict[str, Pause]:
        if self.paused_nodes is None:
            return {}
        return {node: Pause(*fields) for node, fields in loads(self.paused_nodes).items()}

    def pauses(self, node: str) -> bool:
        """Whether the node is paused, with the scope or on its own."""
        return self.paused or node in self.node_pauses


CONTROL_COLUMNS = tuple(field.name for field in dataclasses.fields(Control))
CLOCK_AND_CONTROL = select(CLOCK, *(scopes.c[name] for name in CONTROL_COLUMNS)).select_from(
    select(literal(1)).subquery("one").outerjoin(scopes, scopes.c.scope == param("scope"))
)
READ_CONTROL = Statement(CLOCK_AND_CONTROL, hot=True)

SET_BACK = 30_000_000
"""A stored time this far ahead of a batch's shows that the clock was set back. No wait for a lock is as long."""


class Clock:
    """The database's time, plus an offset that tests can move."""

    def __init__(self) -> None:
        self.offset = 0
        self._skew = 0

    def now(self) -> Micros:
        """Estimate the time from the last reading. Whatever is stored uses the reading of its own transaction."""
        return time.time_ns() // 1000 + self._skew + self.offset

    def read(self, row: Row) -> tuple[Micros, Control]:
        """Set the clock from a row of READ_CONTROL, and return that row's time and control state."""
        local = time.time_ns() // 1000
        stored = row[0] or local
        self._skew = stored - local
        has_scope_row = row[1] is not None
        control = Control(*row[1:]) if has_scope_row else Control()
        return stored + self.offset, control
