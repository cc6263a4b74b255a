"""Giving instances their flow keys, which the user's functions have computed off the writer's thread."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import select

from quiesce.model.errors import LimitExceeded
from quiesce.model.failures import Failure
from quiesce.model.labels import Labels
from quiesce.model.statuses import CLAIMABLE, Hold
from quiesce.storage.admission import fair_queuing, limit_keys, limits
from quiesce.storage.admission.limit_keys import NO_KEYS, FlowKeys, Limits
from quiesce.storage.backends.charset import UnstorableText
from quiesce.storage.backends.statements import Statement, among
from quiesce.storage.instances import lifecycle, mismatches
from quiesce.storage.records import labels
from quiesce.storage.schema.instance import UNBOUND, Instance
from quiesce.storage.schema.tables import instances
from quiesce.storage.transaction.batch import Batch
from quiesce.storage.transaction.reader import Reader

_i = instances.c
_INPUTS = Statement(
    select(_i.key, _i.position, _i.input, _i.carried, _i.on_fault, _i.fair_key)
    .add_columns(_i.version, _i.firing, _i.started_at, _i.executions)
    .where(among(_i.key, "keys"))
)


@dataclass(frozen=True, slots=True)
class ServedWorkflow:
    """One version of one workflow, as a node runs it."""

    workflow: str
    version: int
    auto_resume: bool = True
    timeout: int | None = None
    limits: Limits | None = None
    on_fault: str | None = None
    is_fair: bool = False


class Unkeyed(NamedTuple):
    """An instance whose flow keys have yet to be computed."""

    key: str
    position: int
    """Shows whether the input is still current, since every new input comes with a new position."""
    lacks_defaults: bool
    input: str
    carried: str | None
    on_fault: str | None
    fair_key: str | None


@dataclass(frozen=True, slots=True)
class Binding:
    """The result of running the user's validators and key functions on one instance's input."""

    of: Unkeyed
    input: str
    keys: FlowKeys = NO_KEYS
    failure: Failure | None = None
    error: BaseException | None = None
    """The exception of that failure, for the log."""
    is_mismatch: bool = False
    """Whether the failure is that an input which earlier code accepted does not fit its type."""
    labels: Labels | None = None
    """What the workflow's `labels` function gives, if it has one that the submitter could not run."""


def lacks_defaults(version: int, firing: str | None, started_at: int | None, executions: int) -> bool:
    """Whether an input may still be as it was given: by a caller without the workflow's code, a schedule or a fork.

    Only a fork has an execution before it has started.
    """
    return version == UNBOUND or (started_at is None and (firing is not None or executions > 0))


def lacks_keys(instance: Instance, served: ServedWorkflow) -> bool:
    """Whether the instance's keys do not match the workflow's limits, or it has none for its `fair_by`."""
    lacks_fair_key = served.is_fair and instance.fair_key is None
    return lacks_fair_key or (served.limits is not None and served.limits.lacks_keys(instance))


def read_unkeyed(reader: Reader, keys: list[str]) -> list[Unkeyed]:
    return [
        Unkeyed(key, position, lacks_defaults(*state), input, carried, on_fault, fair_key)
        for key, position, input, carried, on_fault, fair_key, *state in reader.rows(_INPUTS, keys=keys)
    ]


def bind(batch: Batch, node: str, served: ServedWorkflow, bindings: Sequence[Binding]) -> None:
    """Store each instance's version, keys and input. A failure faults or holds only its own instance."""
    for binding in bindings:
        instance = batch.find(binding.of.key)
        # A peer may have bound it meanwhile, and it may even have run and restarted.
        if instance is None or instance.position != binding.of.position or instance.status not in CLAIMABLE:
            continue
        if not (instance.version == UNBOUND or lacks_keys(instance, served)) or instance.held_by == Hold.CODE:
            continue
        # An instance that has begun may have work to undo, and must not end for a key that it never needed before.
        if binding.failure is not None and (binding.is_mismatch or instance.started_at is not None):
            mismatches.hold(batch, instance, node, mismatches.Mismatch(None, binding.failure))
            continue
        failure = binding.failure or _store_labels(batch, instance, binding.labels)
        if failure is not None:
            instance.take_handler(served.on_fault)
            lifecycle.fault(batch, instance, failure, binding.error)
            continue
        _store_keys(batch, instance, served, binding.keys)
        instance.version = served.version
        if binding.input == binding.of.input:
            batch.change(instance)
        else:
            batch.change(instance, input=binding.input)


def _store_keys(batch: Batch, instance: Instance, served: ServedWorkflow, keys: FlowKeys) -> None:
    if served.limits is not None and served.limits.lacks_keys(instance):
        kept = limit_keys.decode(keys.concurrency, keys.rate, keys.listed)
        limits.shed_keys(batch, instance, kept={*kept.concurrency, *kept.rate})
        keys._replace(fair=instance.fair_key).give_to(instance)
    if instance.fair_key is None and keys.fair is not None:
        if fair_queuing.is_resuming(instance):
            instance.fair_arrival = instance.position
        instance.fair_key = keys.fair


def _store_labels(batch: Batch, instance: Instance, derived: Labels | None) -> Failure | None:
    if derived is not None:
        try:
            labels.replace_derived(batch, instance, derived)
        except (LimitExceeded, UnstorableText) as error:
            return Failure.of(error)
    return None
