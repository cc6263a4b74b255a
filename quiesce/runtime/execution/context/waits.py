"""Sleeps and waits for signals."""

import dataclasses
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from quiesce.model.codec.codec import Codec
from quiesce.model.codec.plain import dumps, loads
from quiesce.model.durations import Duration, Micros, micros, seconds, to_micros
from quiesce.model.errors import InvalidValue, WaitTimeout
from quiesce.model.failures import Failure
from quiesce.model.names import check_name
from quiesce.model.signal import Signal, Timeout
from quiesce.model.statuses import Kind, SignalCheck, StepStatus
from quiesce.runtime.execution.context import mistakes
from quiesce.runtime.execution.cycle import Cycle, UnfitSignal
from quiesce.storage.instances import mismatches, signals
from quiesce.storage.records import steps
from quiesce.storage.records.bookmarks import Bookmark
from quiesce.storage.records.steps import Record


async def sleep(cycle: Cycle, name: str, length: Duration | datetime, record: Record | None) -> None:
    if record is None:
        record = Record(name, Kind.SLEEP, StepStatus.WAITING, started_at=cycle.now())
        record.due_at, delay = _due_or_length(length)
        record = await cycle.write(steps.save_record, record, None, delay)
    while not record.settled:
        if cycle.now() < (record.due_at or 0):
            await cycle.wait(Bookmark(name, "sleep", until=record.due_at))
        else:
            slept = dataclasses.replace(record, status=StepStatus.SUCCEEDED)
            record = await cycle.write(steps.save_record, slept, None)


async def wait(cycle: Cycle, name: str, names: Sequence[str], timeout: Timeout, record: Record | None) -> Signal:
    return Signal(**loads((await _receive(cycle, name, names, timeout, None, record)).value))


async def wait_for_payload(
    cycle: Cycle, name: str, signal: str | None, timeout: Timeout, codec: Codec | None, record: Record | None
) -> Any:
    if record is None and timeout is None:
        mistakes.warn_of_misplaced_timeout(name, signal)
    signal = check_name("a signal's name", name if signal is None else signal)
    is_replayed = record is not None and record.settled
    record = await _receive(cycle, name, [signal], timeout, codec, record)
    received = loads(record.value)
    if codec is None:
        return received["payload"]
    what = f"the signal {signal!r}"
    sent = dumps(received["payload"])
    filled = codec.pin_defaults(sent, what, cycle.services.settings.max_payload)
    try:
        payload = codec.decode(filled, what)
    except InvalidValue as error:
        if record.signal_check == SignalCheck.ACCEPTED:
            await cycle.stop_for_mismatch(name, error)
        error._call = name  # The signal is consumed, so an operator's retry waits for another.
        since = record.recorded_at if is_replayed else cycle.journal.last_place
        cycle.unfit_signals += (UnfitSignal(error, record, since),)
        if not is_replayed:
            record.signal_check = SignalCheck.REFUSED
            cycle.variables.note_signal_check(name, SignalCheck.REFUSED)
        raise
    if cycle.is_replaying_body():
        return payload
    if record.signal_check != SignalCheck.ACCEPTED:
        cycle.variables.note_signal_check(name, SignalCheck.ACCEPTED)
    if filled != sent:
        await cycle.write(steps.amend_value, record, dumps(received | {"payload": loads(filled)}))
    return payload


async def _receive(
    cycle: Cycle, name: str, names: Sequence[str], timeout: Timeout, codec: Codec | None, record: Record | None
) -> Record:
    """The wait's record once it has a signal. Raises WaitTimeout."""
    length = None
    # A timeout that is worked out from the clock may be negative by the time of a replay, which has no use for it.
    if record is None:
        cycle.services.store.charset.check_all("a signal's name", names)
        record = Record(name, Kind.WAIT, StepStatus.WAITING, started_at=cycle.now())
        if timeout is not None:
            record.due_at, length = _due_or_length(timeout)
    has_rejected_signals = not record.settled and record.signal_check == SignalCheck.SET_ASIDE
    if has_rejected_signals:
        record = await _try_rejected_signals(cycle, record, names, codec)
    elif cycle.is_one_of_many_waits(record):
        await cycle.wait_unchecked(Bookmark(name, "signal", names, record.due_at))
    while not record.settled:
        open_wait = dataclasses.replace(record, value=dumps(names))
        record, nudges = await cycle.write(signals.look, open_wait, length, codec is not None)
        if not record.settled:
            bookmark = Bookmark(name, "signal", names, record.due_at, has_rejected_signals=has_rejected_signals)
            await cycle.wait(bookmark, nudges)
    cycle.journal.keep(record)  # For `reply`.
    if record.value is None:
        raise WaitTimeout(name)
    return record


async def _try_rejected_signals(cycle: Cycle, wait: Record, names: Sequence[str], codec: Codec | None) -> Record:
    """Give the wait its oldest set-aside signal that fits this code, among those that this node has not tried."""
    store = cycle.services.store
    for id in await store.read(mismatches.untried_signals, cycle.fence, wait, wait_out_outage=True):
        signal = await store.read(mismatches.read_signal, cycle.fence.key, id, wait_out_outage=True)
        if signal is None:
            continue
        try:
            _check_fit(Signal(**loads(signal)), names, codec)
        except InvalidValue as error:
            await cycle.write(mismatches.reject_signal_again, wait.name, id, signal, Failure.of(error))
        else:
            check = SignalCheck.ACCEPTED.value
            settled = dataclasses.replace(wait, status=StepStatus.SUCCEEDED, value=signal, signal_check=check)
            return await cycle.write(mismatches.accept_signal, settled, id)
    return wait


def _check_fit(signal: Signal, names: Sequence[str], codec: Codec | None) -> None:
    if signal.name not in names:
        raise InvalidValue(f"the wait is not for the signal {signal.name!r}")
    if codec is not None:
        codec.decode(dumps(signal.payload), f"the signal {signal.name!r}")


def _due_or_length(when: Duration | datetime) -> tuple[Micros | None, int | None]:
    """Either the time at which a wait is due, or its length, which the write adds to the database's clock."""
    if isinstance(when, datetime):
        return to_micros(when), None
    return None, micros(seconds(when))
