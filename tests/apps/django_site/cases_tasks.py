import asyncio
import contextlib
import sys
import tracemalloc
from datetime import timedelta
from http import HTTPStatus
from unittest import mock

from asgiref.sync import sync_to_async
from django.conf import settings
from django.db import OperationalError, connection, transaction
from django.test import TestCase, TransactionTestCase, override_settings, skipUnlessDBFeature
from django.utils import timezone
from django.utils.safestring import mark_safe

from quiesce import Context, InstanceInfo, LimitExceeded, Retry, StartupError, WorkflowFailed, workflow
from quiesce.integrations.django import TaskBackend, make_host
from tests.apps.django_site import tasks
from tests.apps.django_site.cases_sessions import ids, rolled_back
from tests.apps.django_site.models import Note, texts
from tests.apps.django_site.tasks import api, exceptions, signals
from tests.apps.django_site.worker import client, greet, host
from tests.support.waiting import PATIENCE, eventually


def with_backend(**params):
    return override_settings(TASKS={"default": settings.TASKS["default"] | params})


async def finished(result, on=host):
    with contextlib.suppress(WorkflowFailed):
        await on.handle(result.id).result(PATIENCE)
    await result.arefresh()
    return result


async def is_held(id):
    return (await host.handle(id).describe()).held_by == "code"


async def stored_as(module, name):
    """An instance as anyone who may submit could store it."""
    model = await tasks.note.using(run_after=timezone.now() + timedelta(days=1)).aenqueue("forged")
    input = (await host.handle(model.id).describe()).input | {"module": module, "name": name}
    return await host.submit("django.tasks.default", input)


class Results(TransactionTestCase):
    async def test_a_result_goes_from_ready_through_running_to_successful(self):
        tasks.gate.clear()
        result = await tasks.wait_at_gate.aenqueue()
        assert await tasks.wait_at_gate.aget_result(result.id) == result
        assert (result.status, result.attempts, result.started_at) == ("READY", 0, None)
        async with host:

            async def is_running():
                await result.arefresh()
                return result.status == "RUNNING"

            await eventually(is_running)
            assert (result.worker_ids, result.finished_at) == ([(await host.status()).nodes[0].id], None)
            tasks.gate.set()
            await finished(result)
        assert (result.status, result.return_value, result.errors, result.attempts) == ("SUCCESSFUL", None, [], 1)
        assert result.enqueued_at <= result.started_at == result.last_attempted_at <= result.finished_at

    async def test_plain_and_async_tasks_run_with_their_arguments_and_context(self):
        async with host:
            echo = await finished(await tasks.echo.aenqueue((1, b"b"), {2: "\0%s"}, key=None))
            asynchronous = await finished(await tasks.note_async.aenqueue("async"))
            outer = await finished(await tasks.enqueue_another.aenqueue("inner"))
            await host.handle(outer.return_value).result(PATIENCE)
            unusual = [await finished(await it.aenqueue()) for it in (tasks.other_name, tasks.Holder.inner)]
        assert echo.return_value == [[[1, "b"], {"2": "\0%s"}], {"key": None}] == [echo.args, echo.kwargs]
        assert asynchronous.return_value == [asynchronous.id, 1, "RUNNING", id(asyncio.get_running_loop())]
        assert await sync_to_async(texts)() == ["async", "inner"]
        assert [it.return_value for it in unusual] == ["found", "found"]

    async def test_a_failure_has_its_class_and_traceback_and_starts_the_fault_handler(self):
        alerted = asyncio.Queue()

        @workflow
        async def alert(ctx: Context, failed: InstanceInfo) -> None:
            await ctx.step("tell", alerted.put, failed.labels["task"])

        async with make_host([alert], on_fault=alert) as own:
            result = await finished(await tasks.fail.aenqueue("sorry"), own)
            assert await asyncio.wait_for(alerted.get(), PATIENCE) == tasks.fail.module_path
            [error] = result.errors
            assert (result.status, result.attempts, error.exception_class) == ("FAILED", 1, tasks.Refused)
            assert "raise Refused(text)" in error.traceback and error.traceback.endswith("Refused: sorry\n")

            await own.handle(result.id).retry()
            await finished(result, own)
            assert (result.status, result.attempts, len(result.errors)) == ("FAILED", 2, 2)

    async def test_a_task_that_ends_without_an_error_of_its_own_says_why(self):
        async with host:
            no_json = await finished(await tasks.unstorable.aenqueue())
            too_large = await finished(await tasks.unstorable.aenqueue(3 << 20))
            cancelled = await tasks.echo.using(run_after=timezone.now() + timedelta(days=1)).aenqueue()
            await host.handle(cancelled.id).cancel()
            await finished(cancelled)
        found = [
            (it.status, *(e.exception_class.__name__ for e in it.errors)) for it in (no_json, too_large, cancelled)
        ]
        assert found == [("FAILED", "TypeError"), ("FAILED", "LimitExceeded"), ("FAILED", "WorkflowFailed")]
        assert "Cancelled" in cancelled.errors[0].traceback

    async def test_a_long_traceback_keeps_both_its_ends(self):
        async with host:
            [error] = (await finished(await tasks.fail.aenqueue("x" * 9000 + "end"))).errors
        assert (len(error.traceback), error.traceback[:9], error.traceback[-4:]) == (8000, "Traceback", "end\n")

    async def test_only_a_tasks_id_has_a_result(self):
        async with host:
            other = await host.submit(greet, "a")
        for id in ("unknown", "", "a/b", "\0", "x" * 300, 7, other.id):
            with self.assertRaises(exceptions.TaskResultDoesNotExist):
                await api.default_task_backend.aget_result(id)
        with self.assertRaises(exceptions.TaskResultMismatch):
            await tasks.fail.aget_result((await tasks.echo.aenqueue()).id)

    async def test_the_frameworks_signals_are_sent_once_and_a_receivers_error_fails_no_task(self):
        seen = []

        def receive(sender, signal, task_result, **_):
            seen.append((sender, signal, task_result.status, sys.exc_info()[0], len(task_result.errors)))
            Note.objects.count()
            if signal is not signals.task_enqueued:
                raise RuntimeError("a receiver's own")

        order = [signals.task_enqueued, signals.task_started, signals.task_finished]
        for signal in order:
            signal.connect(receive)
            self.addCleanup(signal.disconnect, receive)
        for task, end in [
            (tasks.note, ("SUCCESSFUL", None, 0)),
            (tasks.note_async, ("SUCCESSFUL", None, 0)),
            (tasks.fail, ("FAILED", tasks.Refused, 1)),
        ]:
            seen.clear()
            result = await task.aenqueue("text")
            async with host:
                assert (await finished(result)).status == end[0]
            states = [("READY", None, 0), ("RUNNING", None, 0), end]
            assert seen == [(TaskBackend, signal, *state) for signal, state in zip(order, states, strict=True)]

    @override_settings(USE_TZ=False, TIME_ZONE="Asia/Tokyo")
    async def test_without_time_zones_the_times_are_local(self):
        before = timezone.now()
        async with host:
            result = await finished(await tasks.echo.using(run_after=before).aenqueue())
        assert before <= result.enqueued_at <= result.finished_at <= timezone.now()
        assert (await tasks.echo.aget_result(result.id)).task.run_after == before


class Enqueueing(TransactionTestCase):
    def test_a_task_commits_or_rolls_back_with_atomic(self):
        with rolled_back():
            undone = tasks.echo.enqueue()
        with transaction.atomic():
            Note.objects.create(text="holds the lock")
            kept = tasks.echo.enqueue()
            with rolled_back():
                inner = tasks.echo.enqueue()
            kept.refresh()
            self.assertRaises(exceptions.TaskResultDoesNotExist, inner.refresh)
            assert ids() == []
        assert ids() == [kept.id]
        self.assertRaises(exceptions.TaskResultDoesNotExist, undone.refresh)

    def test_what_no_node_could_run_is_refused_at_once(self):
        self.assertRaises(TypeError, tasks.echo.enqueue, object())
        self.assertRaises(ValueError, tasks.echo.enqueue, float("nan"))
        self.assertRaises(ValueError, tasks.echo.enqueue, "x" * (3 << 20))
        self.assertRaisesMessage(exceptions.TaskException, "declares no task", api.task(tasks.plain).enqueue, "a")
        assert ids() == []

    def test_arguments_far_past_a_limit_are_refused_without_a_copy(self):
        tasks.echo.enqueue()
        text, deep, circle = "é" * 20_000_000, [], []
        for _ in range(5000):
            deep = [deep]
        circle.append(circle)
        for value in (deep, circle):
            self.assertRaisesMessage(LimitExceeded, "100 levels", tasks.echo.enqueue, value)
        tracemalloc.start()
        self.addCleanup(tracemalloc.stop)
        repeated = [[part] * 200 for part in (("x" * 1000,) * 200, mark_safe("x" * 200_000), b"x" * 200_000)]
        for value in (text, {text: 1}, *repeated):
            self.assertRaisesMessage(LimitExceeded, "max_payload", tasks.echo.enqueue, value)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000

    def test_arguments_become_what_django_and_json_make_of_them(self):
        result = tasks.echo.enqueue({1: (b"a", 1.5), None: range(2), b"k": mark_safe("<b>")}, n=HTTPStatus.OK)
        result = tasks.echo.get_result(result.id)
        assert (result.args, result.kwargs) == ([{"1": ["a", 1.5], "null": [0, 1], "k": "<b>"}], {"n": 200})
        self.assertRaises(TypeError, tasks.echo.enqueue, {(1, 2): 3})

    async def test_a_higher_priority_runs_first_and_run_after_waits(self):
        run_after = timezone.now() + timedelta(days=1)
        later = await tasks.note.using(priority=100, run_after=run_after).aenqueue("later")
        overdue = tasks.note.using(run_after=timezone.now() - timedelta(days=1))
        results = [await overdue.using(priority=it).aenqueue(str(it)) for it in (-100, 0, 100, 1)]
        async with make_host(max_cycles=1) as own:
            for result in results:
                await finished(result, own)
            assert await sync_to_async(texts)() == ["100", "1", "0", "-100"]
            assert (await own.handle(later.id).describe()).held_by == "delay"
            stored = await tasks.note.aget_result(later.id)
            assert (stored.status, stored.task.priority, stored.task.run_after) == ("READY", 100, run_after)

            soon = timezone.now() + timedelta(seconds=0.3)
            assert (await finished(await tasks.note.using(run_after=soon).aenqueue("soon"), own)).started_at >= soon

    async def test_run_chooses_queues_and_any_name_works_where_none_is_declared(self):
        default, mail = await tasks.note.aenqueue("default"), await tasks.note.using(queue_name="mail").aenqueue("mail")
        async with make_host(run=["django.tasks.mail"], max_cycles=1) as own:
            assert (await finished(mail, own)).status == "SUCCESSFUL"
        await default.arefresh()
        assert default.status == "READY"
        for queues in ([], ["default", "a/b c"]):
            with with_backend(QUEUES=queues):
                async with host:
                    result = await finished(await tasks.echo.using(queue_name="a/b c").aenqueue())
                assert (await tasks.echo.aget_result(result.id)).task.queue_name == "a/b c"

    async def test_the_backends_options_reach_the_host(self):
        with with_backend(OPTIONS={"scope": "other", "carry": [tasks.tenant]}):
            async with host:
                tasks.tenant.set("acme")
                assert (await finished(await tasks.read_tenant.aenqueue())).return_value == "acme"
        assert await sync_to_async(ids)() == []
        with self.assertLogs("quiesce", "WARNING") as logs:
            make_host(scope="other")
        assert "has none of Django's tasks" in logs.output[0]


class Attempts(TransactionTestCase):
    async def test_the_retry_option_and_retry_after_give_further_attempts(self):
        with with_backend(OPTIONS={"retry": Retry(attempts=3, delay=0)}):
            async with host:
                third = await finished(await tasks.succeed_at.aenqueue(3))
                never = await finished(await tasks.succeed_at.aenqueue(4))
        assert (third.return_value, len(third.errors), third.started_at < third.last_attempted_at) == (3, 2, True)
        assert (never.status, never.attempts, len(never.errors)) == ("FAILED", 3, 3)
        async with host:
            postponed = await finished(await tasks.postpone.aenqueue())
        assert (postponed.status, postponed.attempts, postponed.errors) == ("SUCCESSFUL", 2, [])

    @skipUnlessDBFeature("has_select_for_update")
    async def test_a_task_that_loses_its_connection_runs_again(self):
        async with host:
            result = await finished(await tasks.lose_connection.aenqueue())
        assert (result.status, result.errors[0].exception_class) == ("SUCCESSFUL", OperationalError)
        assert await sync_to_async(texts)() == ["attempt 2"]

    async def test_other_errors_of_the_database_fail_a_task(self):
        async with host:
            for own in (True, False):
                result = await finished(await tasks.bad_sql.aenqueue(own))
                assert [error.exception_class for error in result.errors] == [OperationalError]

    async def test_a_task_that_a_drain_cuts_off_runs_again(self):
        tasks.gate.clear()
        self.addCleanup(tasks.gate.set)
        result = await tasks.wait_at_gate.aenqueue()
        async with make_host(cancel_grace=0.01) as own:
            await own.handle(result.id).get("history", wait=PATIENCE)
            await own.drain(force=True)
        await result.arefresh()
        assert (result.status, result.attempts) == ("READY", 1)
        async with host:
            await finished(result)
        assert (result.status, len(set(result.worker_ids))) == ("SUCCESSFUL", 2)


class StoredNames(TransactionTestCase):
    async def test_a_task_that_the_code_lacks_is_held_for_a_node_that_has_it(self):
        result = await tasks.note.aenqueue("kept")
        with mock.patch.object(tasks, "note", None), self.assertLogs("quiesce", "ERROR") as logs:
            async with host:
                await eventually(lambda: is_held(result.id))
        assert "declares no task named 'note'" in "".join(logs.output)
        async with host:
            assert (await finished(result)).return_value == "kept"

    async def test_a_stored_name_runs_nothing_but_a_task_and_imports_no_library(self):
        names = [(tasks.__name__, "plain"), ("os", "system"), ("this", "x"), ("pip._internal", "main"), ("", "")]
        names += [("django.__main__", "x"), (".tasks", "note"), (tasks.__name__, "note.func"), ("nowhere", "x")]
        async with host:
            for handle in [await stored_as(*name) for name in names]:
                await eventually(lambda handle=handle: is_held(handle.id))
        assert await sync_to_async(texts)() == []
        assert {"this", "pip", "django.__main__"}.isdisjoint(sys.modules)

    async def test_a_node_imports_the_module_of_a_task(self):
        assert "tests.apps.django_site.late_tasks" not in sys.modules
        async with host:
            handle = await stored_as("tests.apps.django_site.late_tasks", "late")
            with self.assertRaisesMessage(WorkflowFailed, "late() takes 0 positional arguments"):
                await handle.result(PATIENCE)


class InsideTestCase(TestCase):
    def test_a_test_case_can_enqueue_and_read_the_result(self):
        result = tasks.echo.enqueue(1)
        client.submit(greet, "a", session=connection)
        result.refresh()
        assert (result.status, tasks.echo.get_result(result.id).args, ids()) == ("READY", [1], [])

    async def test_on_sqlite_a_host_refuses_to_start_in_a_test_case(self):
        if connection.vendor != "sqlite":
            self.skipTest("only SQLite has one lock for all writes")
        with self.assertRaisesMessage(StartupError, "use TransactionTestCase"):
            await host.__aenter__()
