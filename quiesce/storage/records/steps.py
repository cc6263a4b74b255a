"""The records of an instance's calls, and its variables."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import case, delete, select, update

from quiesce.model.codec.plain import dumps, loads
from quiesce.model.durations import Micros
from quiesce.model.failures import Failure
from quiesce.model.statuses import Event, Kind, StepStatus
from quiesce.storage.backends.statements import Row, Statement, among, param
from quiesce.storage.records import streams
from quiesce.storage.schema.instance import Fence, Instance
from quiesce.storage.schema.tables import log, steps, variables
from quiesce.storage.transaction.batch import Batch
from quiesce.storage.transaction.reader import Reader

_MAX_PRELOADED_SIZE = 16_384
_MAX_MEDIUM_SIZE = 64 << 10
_MEDIUM_BUDGET = 32 << 20
"""A cycle's records come with their medium results too, until their values have this many characters."""
_PAGE = 256
_MAX_PAGED = 16 * _PAGE
"""Without statistics, PostgreSQL may sort all later records for each page."""
_LOG_KEPT = 1_000
_SETTLED = (StepStatus.SUCCEEDED, StepStatus.FAILED)
_s, _v = steps.c, variables.c
_WRITTEN_APART = ("signal_check", "reply_to", "follows")
ROW_COLUMNS = tuple(column.name for column in steps.columns if column.name not in _WRITTEN_APART)
"""The columns that `row_of` fills."""
_VARIABLE_COLUMNS = tuple(variables.columns.keys())
_FIELDS = (_s.name, _s.kind, _s.status, _s.attempts, _s.due_at, _s.started_at, _s.recorded_at, _s.error)
_is_small = (_s.size <= _MAX_PRELOADED_SIZE) | (_s.kind.not_in([Kind.STEP.value, Kind.TRANSACTION.value]))
PRELOADED = (*_FIELDS, case((_is_small, _s.value)))
"""The fields of a `Record` up to its value, without the large results of steps."""
RECORDS = Statement(select(*PRELOADED, _s.signal_check, _s.reply_to).where(_s.instance == param("key")))
_later = (_s.instance == param("key"), _s.name > param("after"))
_medium = case((_is_small | (_s.size <= _MAX_MEDIUM_SIZE), _s.value))
_PAGE_WITH_MEDIUM = Statement(
    select(*_FIELDS, _medium, _s.signal_check, _s.reply_to).where(*_later).order_by(_s.name).limit(_PAGE)
)
_REST = Statement(select(*PRELOADED, _s.signal_check, _s.reply_to).where(*_later))
RECORD = Statement(select(*_FIELDS, _s.value).where(_s.instance == param("key"), _s.name == param("name")))
_LARGE_SIZES = Statement(
    select(_s.name, _s.size).where(_s.instance == param("key"), ~_is_small).order_by(_s.recorded_at)
)
_VALUES = Statement(select(_s.name, _s.value).where(_s.instance == param("key"), among(_s.name, "names")))
_SET_SIGNAL_CHECK = Statement(
    update(steps).where(_s.instance == param("key"), _s.name == param("name")).values(signal_check=param("check"))
)
_PREDECESSORS = Statement(
    select(_s.name, _s.follows).where(_s.instance == param("key"), _s.kind == Kind.COMPENSATION.value)
)
_RECORDED_SINCE = Statement(
    select(_s.name).where(_s.instance == param("key"), _s.name == param("name"), _s.recorded_at >= param("since"))
)
_VARIABLE = Statement(select(_v.value).where(_v.instance == param("key"), _v.name == param("name")))
_CLEAR = Statement(delete(steps).where(_s.instance == param("key")))
_TRIM_LOG = Statement(delete(log).where(log.c.instance == param("key"), log.c.number <= param("upto")))


@dataclass(slots=True)
class Record:
    """The stored state of one named `ctx` call."""

    name: str
    kind: str
    status: str
    attempts: int = 0
    due_at: Micros | None = None
    started_at: Micros = 0
    recorded_at: Micros = 0
    error: str | None = None
    value: str | None = None
    """None in a succeeded step means that the value is large, and is read on demand."""
    signal_check: str | None = None
    """Only in a wait: a `SignalCheck`."""
    reply_to: str | None = None
    """Only in a wait: the id of the ask whose signal it has taken, until the reply is stored."""
    place: Micros = 0
    """The `recorded_at` for its next write: the time, made later than that of every other record of the instance."""

    @property
    def settled(self) -> bool:
        return self.status in _SETTLED

    @property
    def is_spent_compensation(self) -> bool:
        """Whether it is a compensation that has not run and never will, since the work is not this run's to undo."""
        return self.kind == Kind.COMPENSATION and self.status == StepStatus.SUCCEEDED and not self.attempts


@dataclass(slots=True)
class PendingVariables:
    """Variables, progress and emitted items that are stored together with the cycle's next write."""

    variables: dict[str, str]
    progress: str | None = None
    signal_checks: dict[str, str] = field(default_factory=dict)
    """By the name of a wait, whether its payload fitted its type."""
    items: streams.PendingItems | None = None
    kept: dict[tuple[str, str], int] = field(default_factory=dict)
    """The items that these variables' checkpoints cover, as `streams.Kept`."""


def encode_failure(failure: Failure) -> str:
    return dumps(dataclasses.asdict(failure))


def decode_failure(text: str | None) -> Failure | None:
    fields = loads(text)
    if fields is None:
        return None
    return Failure(fields["type"], fields["message"], fields.get("traceback"), fields.get("calls", []))


def row_of(key: str, execution: int, record: Record) -> Row:
    """The record as a row of the steps table, in the order of `ROW_COLUMNS`."""
    return (
        key,
        record.name,
        str(record.kind),
        str(record.status),
        record.attempts,
        execution,
        record.due_at,
        record.started_at or record.recorded_at,
        record.recorded_at,
        len(record.value or ""),
        record.error,
        record.value,
    )


def put_record(batch: Batch, instance: Instance, record: Record) -> Record:
    """Write the record at its `place`. A settled record is progress, so it resets the count of crashes."""
    record.recorded_at = record.place
    row = row_of(instance.key, instance.executions, record)
    if record.kind == Kind.WAIT:
        batch.put(steps, (*ROW_COLUMNS, "signal_check", "reply_to"), (*row, record.signal_check, record.reply_to))
    else:
        batch.put(steps, ROW_COLUMNS, row)
    if instance.crashes and record.settled:
        instance.crashes = 0
        batch.change(instance)
    return record


def put_records_last(batch: Batch, instance: Instance, changed: Sequence[Record], stored: Sequence[Record]) -> None:
    """Write the `changed` records after all that are `stored`, for a caller that has no journal to place them."""
    first_place = max(batch.now, *(record.recorded_at + 1 for record in stored), 0)
    for place, record in enumerate(changed, first_place):
        record.place = place
        put_record(batch, instance, record)


def put_variables(batch: Batch, instance: Instance, pending: PendingVariables | None) -> None:
    if pending is None:
        return
    for name, value in pending.variables.items():
        batch.put(variables, _VARIABLE_COLUMNS, (instance.key, name, batch.positions.next_time(batch.now), value))
    if pending.progress is not None:
        batch.change(instance, progress=pending.progress)
    for name, check in pending.signal_checks.items():
        batch.run(_SET_SIGNAL_CHECK, key=instance.key, name=name, check=check)
    if pending.items is not None or pending.kept:
        streams.put_output(batch, instance, pending.items, pending.kept)


def save_variables(batch: Batch, fence: Fence, pending: PendingVariables | None) -> None:
    put_variables(batch, batch.owned(fence), pending)


def save_record(
    batch: Batch, fence: Fence, record: Record, pending: PendingVariables | None, delay: int | None = None
) -> Record:
    """Write a cycle's record and pending variables. `delay` sets the record's due time by the database's clock.

    Most successful steps do not come here: `storage/writer/fast_path.py` stores them.
    """
    instance = batch.owned(fence)
    if delay is not None:
        record.due_at = batch.now + delay
    put_variables(batch, instance, pending)
    return put_record(batch, instance, record)


def save_compensation(batch: Batch, fence: Fence, record: Record, follows: str) -> Record:
    """Write the record of a compensation that has just been noted, after the call named `follows`."""
    instance = batch.owned(fence)
    record.recorded_at = record.place
    put_compensation(batch, instance, record, follows)
    return record


def put_compensation(batch: Batch, instance: Instance, record: Record, follows: str) -> None:
    batch.put(steps, (*ROW_COLUMNS, "follows"), (*row_of(instance.key, instance.executions, record), follows))


def read_predecessors(batch: Batch, key: str) -> dict[str, str | None]:
    """For each compensation, the name of the call that it was noted after. `StepRow.follows` says more."""
    return dict(batch.rows(_PREDECESSORS, key=key))


def amend_value(batch: Batch, fence: Fence, record: Record, value: str) -> None:
    """Replace a record's value, and keep its place among the others."""
    instance = batch.owned(fence)
    amended = dataclasses.replace(record, value=value)
    batch.put(steps, ROW_COLUMNS, row_of(instance.key, instance.executions, amended))


def save_failure(
    batch: Batch, fence: Fence, record: Record, pending: PendingVariables | None, delay: int | None, failure: Failure
) -> Record:
    """Write and log a failed attempt. `delay` is the time until the next attempt, or None if there is none."""
    record.error = encode_failure(failure)
    save_record(batch, fence, record, pending, delay)
    details = {"errorType": failure.type, "message": failure.message, "willRetry": delay is not None}
    batch.log(batch.owned(fence), Event.STEP_FAILED, step=record.name, attempt=record.attempts, **details)
    return record


def begin_epoch(batch: Batch, instance: Instance) -> None:
    """Start a new epoch by deleting the instance's records. Its variables and its inbox stay."""
    batch.run(_CLEAR, key=instance.key)
    streams.forget_attempts(batch, instance)
    instance.epoch += 1
    instance.failures = 0
    trim_log(batch, instance)
    batch.change(instance)


def trim_log(batch: Batch, instance: Instance) -> None:
    """Delete all but the latest log entries, so that an instance that starts over for ever does not grow."""
    if instance.logged > _LOG_KEPT:
        batch.run(_TRIM_LOG, key=instance.key, upto=instance.logged - _LOG_KEPT)


def is_stored(batch: Batch, key: str, name: str, recorded_at: Micros) -> bool:
    """Whether the database has this write of a record, or a later one."""
    return bool(batch.rows(_RECORDED_SINCE, key=key, name=name, since=recorded_at))


def load_records(batch: Batch, key: str) -> list[Record]:
    """The instance's records with only the small results of steps, for a write."""
    return [Record(*row) for row in batch.rows(RECORDS, key=key)]


def read_records(reader: Reader, key: str) -> dict[str, Record]:
    """The instance's records by name, without the large results of steps.

    Medium results come too while they fit the budget, since a second pass for them would cost as much as the first.
    """
    records: list[Record] = []
    size, after = 0, ""
    while size < _MEDIUM_BUDGET and len(records) < _MAX_PAGED:
        page = [Record(*row) for row in reader.rows(_PAGE_WITH_MEDIUM, key=key, after=after)]
        records += page
        if len(page) < _PAGE:
            break
        size += sum(len(record.value or "") for record in page)
        after = page[-1].name
    else:
        records += (Record(*row) for row in reader.rows(_REST, key=key, after=after))
    return {record.name: record for record in records}


def read_large_sizes(reader: Reader, key: str) -> dict[str, int]:
    """By name and oldest first, the size of each result that `read_records` may leave out."""
    return dict(reader.rows(_LARGE_SIZES, key=key))


def read_values(reader: Reader, key: str, names: Sequence[str]) -> dict[str, str]:
    """The values of these records by name, whatever their size."""
    return dict(reader.rows(_VALUES, key=key, names=list(names)))


def read_variable(reader: Reader, key: str, name: str) -> str | None:
    value: str | None = reader.value(_VARIABLE, key=key, name=name)
    return value
