"""TaskBackend: enqueues Django's tasks as instances, and reads their results."""

import functools
import logging
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS, connections
from pydantic import ValidationError

from quiesce import InstanceInfo, InstanceNotFound, QuiesceError, Retry, Status, SyncClient, UsageError
from quiesce.integrations.django import framework, receivers
from quiesce.integrations.django.database import MigrationBlocked
from quiesce.integrations.django.declared import TaskNotFound, find_task
from quiesce.integrations.django.stored import HISTORY, WORKFLOW, Enqueued, Error, History, task_result, workflow_name

logger = logging.getLogger("quiesce")

_MAX_LABEL = 200


class TaskBackend(framework.BaseTaskBackend):  # type: ignore[misc]
    """A backend for `django.tasks`, and for its backport `django-tasks`. The host from `make_host` runs the tasks.

    A task is stored in Django's database, on Django's connection, so it commits or rolls back with
    `transaction.atomic()`. Its result's id is the id of its instance. It runs again if its node dies, if a drain cuts
    it off, or if it loses its connection to the database.

    `OPTIONS` may have `database`, an alias in `DATABASES`; `retry`, a `quiesce.Retry` for tasks that raise; and any of
    quiesce's settings, such as `scope`, which `make_host` and `make_client` then use too.

    Example:
        TASKS = {"default": {"BACKEND": "quiesce.integrations.django.TaskBackend"}}
    """

    supports_defer = True
    supports_async_task = True
    supports_get_result = True
    supports_priority = True

    def __init__(self, alias: str, params: dict[str, Any]) -> None:
        super().__init__(alias, params)
        self._settings = {name: value for name, value in self.options.items() if name not in ("database", "retry")}
        self._database = receivers.follow(self.options.get("database", DEFAULT_DB_ALIAS), self._settings)

    def enqueue(self, task: Any, args: Any, kwargs: Any) -> Any:
        """Store the task in the current transaction, or commit it at once outside one. Returns its `TaskResult`."""
        self.validate_task(task)
        try:
            find_task(task.func.__module__, task.func.__qualname__)
        except TaskNotFound as error:
            raise framework.InvalidTask(f"No node could find this task: {error}") from None
        id, enqueued = str(uuid.uuid4()), Enqueued.of(task, args, kwargs).model_copy(update={"backend": self.alias})
        try:
            self._submit(id, enqueued)
        except MigrationBlocked:
            logger.warning("quiesce's tables are not migrated yet, so the task %s is stored just after the commit", id)
            connections[self._database.alias].on_commit(functools.partial(self._submit, id, enqueued))
        connection = connections[self._database.alias]
        if connection.in_atomic_block:
            connection.on_commit(_Uncommitted(id, enqueued))
        result = task_result(task, id, enqueued, History(), "READY")
        framework.signals.task_enqueued.send(type(self), task_result=result)
        return result

    def _submit(self, id: str, enqueued: Enqueued) -> None:
        run_after = enqueued.run_after
        self._database.client().submit(
            workflow_name(enqueued.queue if self.queues else None),
            enqueued.as_input(),
            id=id,
            delay=None if run_after is None else max((run_after - datetime.now(UTC)).total_seconds(), 0),
            priority=enqueued.priority,
            labels={"task": f"{enqueued.module}.{enqueued.name}"[-_MAX_LABEL:]},
            session=connections[self._database.alias],
        )

    def get_result(self, result_id: str) -> Any:
        """Read a task's `TaskResult`. Raises `TaskResultDoesNotExist`, also once retention has deleted it."""
        id = str(result_id)
        for _, callback, *_ in connections[self._database.alias].run_on_commit:
            if isinstance(callback, _Uncommitted) and callback.id == id:
                return task_result(_task_of(callback.enqueued), id, callback.enqueued, History(), "READY")
        try:
            handle = self._database.client().handle(id)
            # In this order, so that a task that has ended has its whole history.
            info = handle.describe()
            if not f"{info.workflow}.".startswith(f"{WORKFLOW}."):
                raise framework.exceptions.TaskResultDoesNotExist(result_id)
            enqueued, history = Enqueued.model_validate(info.input), handle.get(HISTORY, History())
        except (InstanceNotFound, UsageError, ValidationError, MigrationBlocked):
            raise framework.exceptions.TaskResultDoesNotExist(result_id) from None
        status = _status(info, history)
        if status == "FAILED" and (info.status is not Status.FAULTED or not history.last_attempt_raised):
            history.errors.append(_error_of_instance(info))
        return task_result(_task_of(enqueued), id, enqueued, history, status, info.finished_at, info.result)

    def check(self, **kwargs: Any) -> Iterator[Any]:
        """Django's system checks for this backend. They open no connection."""
        where = f"TASKS[{self.alias!r}]"
        try:
            SyncClient(**self._database.settings())
        except (ImproperlyConfigured, QuiesceError) as error:
            yield checks.Error(f"{where}: {error}", id="quiesce.E001")
        if not isinstance(self.options.get("retry"), Retry | None):
            yield checks.Error(f"{where}: the option retry takes a Retry, such as Retry(attempts=3)", id="quiesce.E002")


@dataclass(frozen=True)
class _Uncommitted:
    """Notes a task that only its own transaction can see. Django drops it at the commit, or with a rollback."""

    id: str
    enqueued: Enqueued

    def __call__(self) -> None:
        """It has nothing to do at the commit."""


def _task_of(enqueued: Enqueued) -> Any:
    try:
        return enqueued.task()
    except TaskNotFound as error:
        raise framework.InvalidTask(str(error)) from None


def _status(info: InstanceInfo, history: History) -> str:
    if info.finished_at is not None:
        return "SUCCESSFUL" if info.status is Status.FINISHED else "FAILED"
    return "RUNNING" if info.status is Status.EXECUTING and history.worker_ids else "READY"


def _error_of_instance(info: InstanceInfo) -> Error:
    """For a task that has failed with no exception of its own, as when it was cancelled or its nodes kept dying."""
    cause = f": {info.error.type}: {info.error.message}" if info.error else ""
    return Error(exception_class_path="quiesce.WorkflowFailed", traceback=f"The task is {info.status}{cause}")
