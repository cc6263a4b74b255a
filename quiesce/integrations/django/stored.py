"""A task as an instance: its input, the history of its attempts, and the `TaskResult` that they make."""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from types import NoneType
from typing import Any, Self
from urllib.parse import quote

from django.conf import settings
from django.utils import timezone
from pydantic import BaseModel

from quiesce import LimitExceeded
from quiesce.integrations.django import framework
from quiesce.integrations.django.declared import TaskNotFound, find_task, module_of

WORKFLOW = "django.tasks"
HISTORY = "history"
"""The variable that holds a task's `History`."""


def workflow_name(queue: str | None) -> str:
    """Each declared queue is a workflow, so that the setting `run` can choose queues. All others share one."""
    return WORKFLOW if queue is None else f"{WORKFLOW}.{quote(str(queue), safe='')}"


def as_json(value: object) -> Any:
    """The value as it is read back. Raises TypeError or ValueError, as Django's own backends do.

    It has yet to be checked against `max_payload`, so no plain `str` is copied, and a repeated part is converted once.
    """
    try:
        return _convert(value, {})
    except RecursionError:
        raise LimitExceeded("the value contains itself, or is past the limit of 100 levels of nesting") from None


def _convert(value: object, seen: dict[int, tuple[object, Any]]) -> Any:
    if type(value) in (str, int, bool, NoneType):
        return value
    if not isinstance(value, Mapping | Sequence):
        return json.loads(json.dumps(framework.normalize_json(value), allow_nan=False))
    if id(value) not in seen:
        # The original is kept, so that no other object gets its id.
        seen[id(value)] = value, _convert_collection(value, seen)
    return seen[id(value)][1]


def _convert_collection(value: Mapping[Any, Any] | Sequence[Any], seen: dict[int, tuple[object, Any]]) -> Any:
    if isinstance(value, str):
        return str.__str__(value)  # A SafeString's own `__str__` returns itself.
    if isinstance(value, bytes):
        return framework.normalize_json(value)
    if isinstance(value, Mapping):
        return {_key(key): _convert(item, seen) for key, item in value.items()}
    return [_convert(item, seen) for item in value]


def _key(key: object) -> str:
    if type(key) is str:
        return key
    [text] = json.loads(json.dumps(framework.normalize_json({key: None}), allow_nan=False))
    return str(text)


class Enqueued(BaseModel):
    """The input of a task's instance."""

    module: str
    name: str
    args: list[Any]
    kwargs: dict[str, Any]
    backend: str
    queue: str
    priority: int
    run_after: datetime | None
    enqueued_at: datetime

    @classmethod
    def of(cls, task: Any, args: object, kwargs: object) -> Self:
        return cls(
            module=module_of(task),
            name=task.func.__qualname__,
            args=as_json(args),
            kwargs=as_json(kwargs),
            backend=task.backend,
            queue=task.queue_name,
            priority=task.priority,
            run_after=task.run_after and task.run_after.astimezone(UTC),
            enqueued_at=datetime.now(UTC),
        )

    def as_input(self) -> dict[str, Any]:
        """Pydantic would copy the arguments before their size is checked."""
        arguments = {"args": self.args, "kwargs": self.kwargs}
        return self.model_dump(mode="json", exclude=set(arguments)) | arguments

    def task(self) -> Any:
        """The task with the options that it was enqueued with. Raises TaskNotFound."""
        declared = find_task(self.module, self.name)
        try:
            return declared.using(
                backend=self.backend, queue_name=self.queue, priority=self.priority, run_after=_local(self.run_after)
            )
        except Exception as error:
            raise TaskNotFound(f"the task {declared.module_path!r} does not fit the setting TASKS: {error}") from error


class Error(BaseModel):
    exception_class_path: str
    traceback: str


class History(BaseModel):
    """What Django reports of a task's attempts."""

    worker_ids: list[str] = []
    started_at: datetime | None = None
    last_attempted_at: datetime | None = None
    errors: list[Error] = []
    last_attempt_raised: bool = False
    outages: int = 0
    """How many attempts have ended in an outage of the database."""


def task_result(
    task: Any,
    id: str,
    enqueued: Enqueued,
    history: History,
    status: str,
    finished_at: datetime | None = None,
    return_value: object = None,
) -> Any:
    result = framework.tasks.TaskResult(
        task=task,
        id=id,
        status=framework.tasks.TaskResultStatus(status),
        enqueued_at=_local(enqueued.enqueued_at),
        started_at=_local(history.started_at),
        last_attempted_at=_local(history.last_attempted_at),
        finished_at=_local(finished_at),
        args=enqueued.args,
        kwargs=enqueued.kwargs,
        backend=enqueued.backend,
        errors=[framework.base.TaskError(**dict(error)) for error in history.errors],
        worker_ids=list(history.worker_ids),
    )
    # The framework's own backends set it in this way too.
    object.__setattr__(result, "_return_value", return_value)
    return result


def _local(time: datetime | None) -> datetime | None:
    """The time as `timezone.now()` would give it."""
    if time is None or settings.USE_TZ:
        return time
    naive: datetime = timezone.make_naive(time, timezone.get_default_timezone())
    return naive
