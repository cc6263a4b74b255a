"""What the audit log says of each node's stop: its drain, its loss, or both."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from quiesce.model.statuses import Audit, DrainResult
from quiesce.model.views import AuditEntry
from quiesce.storage.reports import audit_log
from quiesce.storage.transaction.reader import Reader

_ENTRIES = 400
_ALWAYS_SHOWN = 4
_MOST_SHOWN = 12
_ONE_DEPLOY = timedelta(hours=24)
_WARNED_FOR = timedelta(hours=1)


@dataclass
class Stop:
    at: datetime
    """The time of its latest entry."""
    node: str | None
    """None for a node of release 1.0."""
    hostname: str | None = None
    pid: int | None = None
    trigger: str | None = None
    """None if no drain began."""
    outcome: dict[str, Any] | None = None
    losses: list[AuditEntry] = field(default_factory=list)
    """Newest first. A node that was only frozen comes back, and can be lost again."""

    @property
    def orphaned(self) -> int:
        return sum(loss.payload["instanceCount"] for loss in self.losses)

    @property
    def is_lost(self) -> bool:
        """A node that has drained and left nothing may be killed: a forced one has no other end."""
        return bool(self.losses) and (self.outcome is None or self.orphaned > 0)

    @property
    def is_uneventful(self) -> bool:
        outcome = self.outcome
        if outcome is None or self.is_lost or outcome["overallResult"] == DrainResult.ABORTED:
            return False
        return not (outcome["executionCyclesForceCancelledCount"] or outcome["executionCyclesHandedOverCount"])


def recent(reader: Reader) -> list[Stop]:
    """The latest stops, newest first."""
    return group(audit_log.backwards(reader, _ENTRIES, None, only_stops=True).entries.values())


def group(entries: Iterable[AuditEntry]) -> list[Stop]:
    """One stop for each node, from entries that are newest first."""
    stops: dict[object, Stop] = {}
    for index, entry in enumerate(entries):
        payload = entry.payload
        stop = stops.setdefault(payload.get("node") or index, Stop(entry.at, payload.get("node")))
        stop.hostname = stop.hostname or payload.get("hostname")
        stop.pid = stop.pid or payload.get("pid")
        stop.trigger = stop.trigger or payload.get("trigger")
        if entry.event == Audit.DRAIN_COMPLETED:
            stop.outcome = payload
        elif entry.event == Audit.NODE_LOST:
            stop.losses.append(entry)
    return list(stops.values())


def worth_showing(stops: list[Stop]) -> list[Stop]:
    """The latest few, and those of the day before them that stopped work. A later, uneventful stop hides none."""
    earlier = [it for it in stops[_ALWAYS_SHOWN:] if not it.is_uneventful and it.at > stops[0].at - _ONE_DEPLOY]
    return (stops[:_ALWAYS_SHOWN] + earlier)[:_MOST_SHOWN]


def lately_lost(stops: list[Stop], live: Iterable[str], now: datetime) -> list[Stop]:
    """The stops to warn of: those of the nodes that were lost within the hour, and have not come back."""
    back = set(live)
    return [it for it in stops if it.is_lost and it.node not in back and it.losses[0].at > now - _WARNED_FOR]
