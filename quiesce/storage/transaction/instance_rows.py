"""Writes the rows of a batch's instances, without the columns that most instances never use.

A write costs by the column. They are left out in whole groups, so that there are few statements to keep prepared.
"""

import dataclasses
import operator
from collections import defaultdict
from collections.abc import Mapping, Sequence

from quiesce.model.statuses import Hold, Status
from quiesce.storage.backends.database import Statements
from quiesce.storage.backends.statements import Row
from quiesce.storage.schema import tables
from quiesce.storage.schema.instance import CHANGING, COLUMNS, HELD_BY_CODE, Instance, ready_queue

_USUALLY_NULL = (
    "ending",
    "deadline",
    "parent",
    "parent_epoch",
    "family",
    "ordinal",
    "stage",
    "family_limit",
    "concurrency_key",
    "rate_key",
    "schedule",
    "submission_key",
    "firing",
    "trace",
    "has_streams",
    "carried",
    "on_fault",
    "fair_key",
    "fair_arrival",
    "limit_keys",
    "job_pause",
)
_USUALLY_UNCHANGED = (
    "version",
    "source",
    "interruptions",
    "crashes",
    "failures",
    "epoch",
    "revision",
    "pausing",
    "auto_resume",
    "ending",
    "deadline",
    "concurrency_key",
    "rate_key",
    "order_key",
    "firing",
    "trace",
    "has_streams",
    "carried",
    "on_fault",
    "fair_key",
    "fair_arrival",
    "limit_keys",
    "job_pause",
)
_ALL_NULL = (None,) * len(_USUALLY_NULL)
_SHORT_INSERT = tuple(name for name in COLUMNS if name not in _USUALLY_NULL)
_NULL_ONCE_STARTED = ("held_by", "queue", "waiting_for", "wake_at", "order_key", "finished_at")
_STARTED = (None,) * len(_NULL_ONCE_STARTED)
_STARTED_INSERT = tuple(name for name in _SHORT_INSERT if name not in _NULL_ONCE_STARTED)
_null_once_started = operator.attrgetter(*_NULL_ONCE_STARTED)
_SHORT_UPDATE = tuple(name for name in CHANGING if name not in _USUALLY_UNCHANGED)
_usually_null = operator.attrgetter(*_USUALLY_NULL)
_usually_unchanged = operator.attrgetter(*_USUALLY_UNCHANGED)

LargeColumns = Mapping[str, str | None]
"""New values for any of `input`, `result`, `error` and `progress`."""


class InstanceRows:
    """Reads and writes rows that one transaction has locked, and remembers enough of each to see what has changed."""

    def __init__(self, db: Statements, scope: str) -> None:
        self._db = db
        self._scope = scope
        self._stored: dict[str, Row] = {}
        """By key, the values that the database has in the columns that are usually unchanged."""

    def load(self, row: Row) -> Instance:
        instance = Instance(*row)
        if instance.position >= HELD_BY_CODE:
            instance.position -= HELD_BY_CODE
            # A node of release 1.0 may have run it since, and leaves the position as it is.
            if instance.status == Status.PENDING and instance.held_by is None:
                instance.held_by = Hold.CODE
        self._remember(instance)
        return instance

    def insert(self, new: Sequence[tuple[Instance, str | None]]) -> None:
        """Insert each instance with its input."""
        if not new:
            return
        if not all(_usually_null(instance) == _ALL_NULL for instance, _ in new):
            columns = COLUMNS
        elif all(_null_once_started(instance) == _STARTED for instance, _ in new):
            columns = _STARTED_INSERT
        else:
            columns = _SHORT_INSERT
        values_of = operator.attrgetter(*columns)
        rows = [(*values_of(instance), self._scope, input) for instance, input in new]
        self._db.insert(tables.instances, (*columns, "scope", "input"), rows)
        for instance, _ in new:
            self._remember(instance)

    def update(self, updated: Sequence[tuple[Instance, LargeColumns]]) -> None:
        is_short = all(_usually_unchanged(instance) == self._stored.get(instance.key) for instance, _ in updated)
        columns = _SHORT_UPDATE if is_short else CHANGING
        values_of = operator.attrgetter(*columns)
        rows_by_large_columns: defaultdict[tuple[str, ...], list[Row]] = defaultdict(list)
        for instance, large in updated:
            stored = self._stored_form_of_hold(instance) if instance.held_by is Hold.CODE else instance
            rows_by_large_columns[tuple(large)].append((*values_of(stored), *large.values()))
            if not is_short:
                self._remember(instance)
        for large_columns, rows in rows_by_large_columns.items():
            self._db.update(tables.instances, (*columns, *large_columns), rows)

    def _stored_form_of_hold(self, instance: Instance) -> Instance:
        queue = ready_queue(self._scope, instance.workflow, instance.version)
        return dataclasses.replace(instance, held_by=None, queue=queue, position=instance.position + HELD_BY_CODE)

    def _remember(self, instance: Instance) -> None:
        self._stored[instance.key] = _usually_unchanged(instance)
