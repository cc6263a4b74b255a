"""The workflow that runs one of Django's tasks."""

import asyncio
import contextlib
import functools
import inspect
import traceback
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated, Any, NoReturn

from pydantic import BeforeValidator

from quiesce import Context, RetryAfter, StepFailed, Workflow, workflow
from quiesce.integrations.django import connections, framework
from quiesce.integrations.django.declared import TaskNotFound
from quiesce.integrations.django.stored import HISTORY, Enqueued, Error, History, as_json, task_result

_MAX_OUTAGES = 20
_LONGEST_OUTAGE_DELAY = 30
_MAX_WORKER_IDS = 1000
_MAX_ERRORS = 20
_MAX_TRACEBACK = 8000
_MAX_STEP_NAME = 200


@functools.cache
def task_workflow(name: str) -> Workflow[Enqueued, Any]:
    return workflow(name=name)(_run_task)


async def _run_task(ctx: Context[Any], enqueued: Enqueued) -> Any:
    try:
        # An import may be slow, or use the ORM.
        task = await asyncio.to_thread(enqueued.task)
    except TaskNotFound as error:
        await _hold(ctx, error)
    run = _Run(ctx, task, enqueued, await ctx.get(HISTORY, History()))
    attempt = run.attempt_async if inspect.iscoroutinefunction(task.func) else run.attempt
    try:
        value = await ctx.step(
            task.module_path[-_MAX_STEP_NAME:], attempt, retry=task.get_backend().options.get("retry")
        )
    except StepFailed as failure:
        # An operator's retry may fail again, so the name has the attempt's number.
        await ctx.step(f"failed-{len(run.history.worker_ids)}", run.announce_failure, failure)
        raise
    await ctx.step("finished", run.announce_success, value)
    return value


async def _hold(ctx: Context[Any], error: TaskNotFound) -> NoReturn:
    """Leave the instance to a node whose code has the task.

    quiesce holds an instance for other code when a variable from an earlier cycle does not fit its type.
    """

    def refuse(history: object) -> NoReturn:
        raise ValueError(str(error))

    unfit: Any = Annotated[Any, BeforeValidator(refuse)]
    await ctx.get(HISTORY, type=unfit)
    # There is no history, so the restart forgets no step.
    await ctx.set(HISTORY, History())
    await ctx.restart()


class _Run:
    """The attempts of one task in one cycle."""

    def __init__(self, ctx: Context[Any], task: Any, enqueued: Enqueued, history: History) -> None:
        self._ctx = ctx
        self._loop = asyncio.get_running_loop()
        self._task = task
        self._sender = type(task.get_backend())
        self._enqueued = enqueued
        self.history = history

    def attempt(self) -> Any:
        result = asyncio.run_coroutine_threadsafe(self._begin(), self._loop).result()
        framework.signals.task_started.send_robust(self._sender, task_result=result)
        with self._noting_errors():
            return as_json(self._call(result))

    async def attempt_async(self) -> Any:
        result = await self._begin()
        await framework.signals.task_started.asend_robust(self._sender, task_result=result)
        with self._noting_errors():
            return as_json(await self._call(result))

    async def _begin(self) -> Any:
        """Store that an attempt begins, so that it counts even if the node dies."""
        history = self.history
        history.worker_ids = [*history.worker_ids, self._ctx.action.node_id][-_MAX_WORKER_IDS:]
        history.last_attempted_at = datetime.now(UTC)
        history.started_at = history.started_at or history.last_attempted_at
        history.last_attempt_raised = False
        await self._ctx.set(HISTORY, history)
        return self._result("RUNNING")

    def _call(self, result: Any) -> Any:
        context = [framework.tasks.TaskContext(task_result=result)] if self._task.takes_context else []
        return self._task.func(*context, *result.args, **result.kwargs)

    @contextlib.contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except (RetryAfter, asyncio.CancelledError, GeneratorExit):
            raise
        except BaseException as error:
            history = self.history
            is_repeated = connections.is_outage(error) and history.outages < _MAX_OUTAGES
            history.outages += is_repeated
            history.errors = [*history.errors, _describe(error)][-_MAX_ERRORS:]
            history.last_attempt_raised = True
            self._ctx.checkpoint(HISTORY, history)
            if is_repeated:
                raise RetryAfter(min(2**history.outages / 4, _LONGEST_OUTAGE_DELAY)) from error
            raise

    def announce_success(self, value: object) -> None:
        result = self._result("SUCCESSFUL", datetime.now(UTC), value)
        framework.signals.task_finished.send_robust(self._sender, task_result=result)

    def announce_failure(self, failure: StepFailed) -> None:
        error = failure.__cause__ or failure
        if not self.history.last_attempt_raised:  # A hook failed, or the result could not be stored.
            self.history.errors.append(_describe(error))
            self.history.last_attempt_raised = True
            self._ctx.checkpoint(HISTORY, self.history)
        result = self._result("FAILED", datetime.now(UTC))
        own_traceback = error.__traceback__
        try:
            raise error  # Receivers, Django's own among them, read it from sys.exc_info().
        except BaseException:
            error.__traceback__ = own_traceback
            framework.signals.task_finished.send_robust(self._sender, task_result=result)

    def _result(self, status: str, finished_at: datetime | None = None, value: object = None) -> Any:
        id = self._ctx.instance_id
        return task_result(self._task, id, self._enqueued, self.history, status, finished_at, value)


def _describe(error: BaseException) -> Error:
    text = "".join(traceback.format_exception(error)).encode(errors="backslashreplace").decode()
    if len(text) > _MAX_TRACEBACK:
        start = text[: _MAX_TRACEBACK // 2] + "\n...\n"
        text = start + text[len(start) - _MAX_TRACEBACK :]
    return Error(exception_class_path=f"{type(error).__module__}.{type(error).__qualname__}", traceback=text)
