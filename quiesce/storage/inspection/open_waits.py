"""The signals that an instance waits for. Only a Suspended one has them in its row."""

from sqlalchemy import select

from quiesce.model.codec.plain import loads
from quiesce.model.statuses import Kind, StepStatus
from quiesce.storage.backends.statements import Statement, param
from quiesce.storage.schema.tables import steps
from quiesce.storage.transaction.reader import Reader

_WAITS = 1_000
_s = steps.c
_OPEN = Statement(
    select(_s.value)
    .where(_s.instance == param("key"), _s.kind == Kind.WAIT.value, _s.status == StepStatus.WAITING.value)
    .order_by(_s.recorded_at.desc())
    .limit(_WAITS)
)


def signal_names(reader: Reader, key: str) -> list[str]:
    """The names that its open waits take, those of the latest first."""
    return [name for (names,) in reader.rows(_OPEN, key=key) for name in loads(names)]
