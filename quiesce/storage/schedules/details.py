"""What the page of one schedule shows beyond its `ScheduleInfo`."""

from typing import NamedTuple

from quiesce.model.codec.plain import loads
from quiesce.model.views import ScheduleInfo
from quiesce.storage.backends.statements import Statement, param
from quiesce.storage.schedules import listing
from quiesce.storage.schedules.rows import TABLES, in_scope
from quiesce.storage.transaction.reader import Reader

_DETAILS = [Statement(in_scope(it, it.c.template, it.c.backfill).where(it.c.name == param("name"))) for it in TABLES]


class Details(NamedTuple):
    input: str
    """JSON."""
    max_outstanding: int | None
    keep_steps: bool
    backfill_left: int
    """How many occurrences backfills have yet to fire."""


def read(reader: Reader, schedule: ScheduleInfo) -> Details:
    for stored, backfill in reader.rows(_DETAILS[schedule.stored], name=schedule.name):
        template = loads(stored)
        limit = template["maxOutstanding"] or None  # It is 0 with `job=`.
        return Details(template["input"], limit, template["keepSteps"], len(loads(backfill) or ()))
    raise listing.missing(reader, schedule.name)
