"""Tells whether an error that left the workflow's body is its failure, a bad signal, or the work of a code change."""

from quiesce.model.errors import InvalidValue, UsageError
from quiesce.model.failures import Failure, leaves
from quiesce.model.statuses import SignalCheck
from quiesce.runtime.execution.cycle import Cycle, UnfitSignal
from quiesce.runtime.execution.output.variables import mismatch_for_variable
from quiesce.storage.instances import lifecycle, mismatches
from quiesce.storage.instances.cycles import RejectSignals
from quiesce.storage.instances.mismatches import Mismatch, Rejection

_CODE_ERRORS = (NameError, AttributeError, TypeError, LookupError, ImportError, UsageError)


def ending_for_value(cycle: Cycle, error: BaseException) -> RejectSignals | Mismatch | None:
    """The ending if the error is that of a variable or a signal's payload, or None if it counts as any other error."""
    return mismatch_for_variable(error) or _ending_for_signal(cycle, error)


def _ending_for_signal(cycle: Cycle, error: BaseException) -> RejectSignals | Mismatch | None:
    raised = [unfit for unfit in cycle.unfit_signals if any(unfit.error is leaf for leaf in leaves(error))]
    if len(raised) < len(leaves(error)):
        return None
    for unfit in raised:
        if _may_have_been_accepted(cycle, unfit):
            return Mismatch(unfit.wait.name, Failure.of(unfit.error))
    if not all(_can_be_set_aside(cycle, unfit) for unfit in raised):
        return None
    # Also those of other branches, whose errors `gather` has dropped.
    unfit_signals = [unfit for unfit in cycle.unfit_signals if _can_be_set_aside(cycle, unfit)]
    return RejectSignals([Rejection(unfit.wait, Failure.of(unfit.error)) for unfit in unfit_signals])


def _may_have_been_accepted(cycle: Cycle, unfit: UnfitSignal) -> bool:
    """Whether earlier code may have taken the payload without storing that it did."""
    if unfit.wait.signal_check == SignalCheck.UNCHECKED:
        return cycle.journal.last_progress > unfit.since  # A crash lost the mark, and the workflow had gone on.
    return unfit.wait.signal_check != SignalCheck.REFUSED  # Release 1.0 consumed it.


def _can_be_set_aside(cycle: Cycle, unfit: UnfitSignal) -> bool:
    return cycle.journal.last_progress <= unfit.since and not _may_have_been_accepted(cycle, unfit)


def is_code_error(error: BaseException) -> bool:
    """Whether the error is of a kind that a broken release raises."""
    for leaf in leaves(error):
        # As for a type that cannot be stored. The error of a wait's payload names its call, and has rules of its own.
        is_bad_value = isinstance(leaf, InvalidValue) and leaf._call is None
        if is_bad_value or isinstance(leaf, _CODE_ERRORS):
            return True
    return False


async def is_short_of_last_call(cycle: Cycle) -> bool:
    """Whether the cycle has neither recorded anything nor come back to the last call that an earlier one reached."""
    journal = cycle.journal
    newest = journal.newest_at_start
    if newest is None or journal.has_recorded:
        return False
    if not journal.has_reached(newest):
        return True
    if journal.has_made_new_call:
        return False
    with cycle.branches:  # Or the cycle could suspend for another branch's wait meanwhile.
        store = cycle.services.store
        recorded = frozenset(journal.records)
        return await store.read(mismatches.went_past, cycle.fence.key, newest, recorded, wait_out_outage=True)


async def mismatch_in_compensation(cycle: Cycle, error: BaseException) -> Mismatch | None:
    """The mismatch, if a code change has ended the replay for compensations with this error."""
    ending = ending_for_value(cycle, error)
    failure = Failure.of(error)
    if isinstance(ending, Mismatch):
        mismatch = ending
    elif is_code_error(error):
        mismatch = Mismatch(cycle.journal.newest_at_start, failure)
    else:
        return None
    with cycle.branches:
        cause = await cycle.services.store.read(lifecycle.read_failure, cycle.fence.key, wait_out_outage=True)
    began_the_compensation = cause is not None and (cause.type, cause.message) == (failure.type, failure.message)
    return None if began_the_compensation else mismatch
