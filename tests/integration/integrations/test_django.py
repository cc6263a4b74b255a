"""Django's settings are global, so each test runs tests/apps/django_site in a process of its own."""

import contextlib
import json
import os
import re
import sqlite3
import subprocess
import sys
import textwrap
from pathlib import Path

import django
import psycopg
import pytest

from tests.support.postgres import INSTALL_ADVICE, PostgresServer
from tests.support.processes import ROOT

SITE = "tests.apps.django_site"
SQLITE = {"ENGINE": "django.db.backends.sqlite3", "NAME": "site.db"}
BACKEND = "quiesce.integrations.django.TaskBackend"
OUTAGE = "test_a_task_that_loses_its_connection_runs_again"
NO_OUTAGE = "test_other_errors_of_the_database_fail_a_task"
LIFETIME = "connections.Connections.test_a_connection_lives_as_long_as_djangos_settings_say"
ASYNC_STEPS = "connections.Connections.test_async_steps_do_not_queue_for_one_thread_and_give_their_connections_back"
IN_TEST_CASE = "tasks.InsideTestCase.test_a_test_case_can_enqueue_and_read_the_result"
PRELUDE = f"""
import asyncio, os, django
django.setup()
from django.core.management import call_command
from django.db import connection, transaction
from {SITE}.models import Note

def run_tasks(*results):
    from quiesce.integrations.django import make_host
    async def main():
        async with make_host() as host:
            return [await host.handle(it.id).result(60) for it in results]
    return asyncio.run(main())
"""


class Site:
    def __init__(self, folder):
        self.folder = folder
        self.temporary = folder / "temporary"
        self.temporary.mkdir()

    def python(self, *args, database=SQLITE, module=f"{SITE}.settings", **settings):
        environment = os.environ | {
            "PYTHONPATH": str(ROOT),
            "TMPDIR": str(self.temporary),
            "DJANGO_SETTINGS_MODULE": module or "",
            "SITE_SETTINGS": json.dumps({"DATABASES": {"default": database}} | settings),
        }
        options = {"cwd": self.folder, "env": environment, "stdin": subprocess.DEVNULL, "timeout": 110}
        done = subprocess.run([sys.executable, *args], capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    def script(self, code, **options):
        return self.python("-c", PRELUDE + textwrap.dedent(code), **options)

    def run_cases(self, *labels, flags=(), **options):
        """Django's own runner, which must pass and leave nothing behind."""
        output = self.python("-m", "django", "test", *flags, *(f"{SITE}.cases_{it}" for it in labels), **options)
        assert re.search(r"\nOK.*\n(Destroying .*\n|Found .*\n|System check .*\n)*\Z", output), output
        kept = ("-nodes", ".hints", ".secret")
        assert [it for it in self.folder.rglob("*") if it != self.temporary and not it.name.endswith(kept)] == []
        return output


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def on(server, name, **more):
    address = {"HOST": "127.0.0.1", "PORT": server.port, "USER": "postgres", "NAME": name}
    return {"ENGINE": "django.db.backends.postgresql", **address, **more}


def test_the_cases_pass_on_djangos_default_test_database_in_memory(site):
    site.run_cases("sessions", "tasks", "connections")


def test_the_cases_pass_on_a_sqlite_file(site):
    labels = ["sessions", "tasks.InsideTestCase", "connections.Processes", "connections.SqliteLocks"]
    site.run_cases(*labels, database=SQLITE | {"TEST": {"NAME": "a test %41?.db"}})


def test_the_cases_pass_on_postgresql_with_persistent_connections(site, postgres):
    postgres.start()
    # The project's own database does not exist, so any use of it fails.
    database = on(postgres, "django_site", CONN_MAX_AGE=None, CONN_HEALTH_CHECKS=True)
    labels = ["sessions", "connections.Connections", "connections.Processes", IN_TEST_CASE]
    labels += [f"tasks.Attempts.{OUTAGE}", f"tasks.Attempts.{NO_OUTAGE}"]
    assert "skipped" not in site.run_cases(*labels, flags=["--noinput"], database=database)


def test_the_cases_pass_in_parallel_with_djangos_pool(site, postgres):
    postgres.start()
    options = {"pool": {"min_size": 1, "max_size": 6}, "server_side_binding": True, "isolation_level": 2}
    database = on(postgres, "django_pool", OPTIONS=options)
    site.run_cases(LIFETIME, ASYNC_STEPS, IN_TEST_CASE, flags=["--noinput", "--parallel=2"], database=database)


def test_importing_quiesce_and_the_integration_imports_no_django():
    code = "import sys, quiesce.integrations.django; quiesce.Host; sys.exit('django' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_migrate_makes_the_tables_and_flush_leaves_them(site):
    def count(table):
        with contextlib.closing(sqlite3.connect(site.folder / "site.db")) as database:
            return database.execute(f"SELECT count(*) FROM {table}").fetchone()[0]

    site.python("-m", "django", "migrate", "--run-syncdb")
    assert count("quiesce_instances") == 0
    site.script(f"""
        from {SITE}.tasks import note
        Note.objects.create(text="flushed")
        note.enqueue("kept")
        call_command("flush", interactive=False)
    """)
    assert (count("django_site_note"), count("quiesce_instances")) == (0, 1)


def test_on_sqlite_the_mode_and_the_timeout_change_only_where_the_settings_name_none(site):
    code = """
        from django.db import connections
        from quiesce.integrations.django import make_client, make_host
        connection.ensure_connection()
        make_host(), make_client(database="chosen")
        for it in connections.all():
            print(it.alias, it.cursor().execute("PRAGMA busy_timeout").fetchone()[0], it.transaction_mode)
    """
    chosen = SQLITE | {"OPTIONS": {"timeout": 2, "transaction_mode": "DEFERRED"}}
    output = site.script(code, DATABASES={"default": SQLITE, "chosen": chosen, "unused": SQLITE}, TASKS={})
    assert output.splitlines() == ["default 30000 IMMEDIATE", "chosen 2000 DEFERRED", "unused 5000 None"]


def test_as_an_installed_app_it_migrates_without_tasks_or_checks(site):
    code = """
        call_command("migrate")
        assert "quiesce_instances" in connection.introspection.table_names()
    """
    site.script(code, INSTALLED_APPS=[SITE, "quiesce.integrations.django"], TASKS={})


@pytest.mark.unmigrated
def test_the_first_task_needs_no_migration_even_inside_atomic(site, database_url, request):
    is_sqlite = database_url.startswith("sqlite")
    name = database_url.rpartition("/")[2]
    database = (
        SQLITE | {"NAME": "file:site.db?mode=rwc"} if is_sqlite else on(request.getfixturevalue("postgres"), name)
    )
    code = f"""
        call_command("migrate", run_syncdb=True)
        assert "quiesce_instances" not in connection.introspection.table_names()
        from {SITE}.tasks import note
        from {SITE}.worker import client
        with transaction.atomic():
            note.enqueue("undone")
            transaction.set_rollback(True)
        with transaction.atomic():
            Note.objects.create(text="holds the lock")
            result = note.enqueue("first")
        assert [it.id for it in client.instances()] == [result.id]
        assert run_tasks(result) == ["first"]
    """
    site.script(code, database=database)


def test_a_script_and_a_process_that_imports_it_mean_the_same_tasks(site):
    """The script has no settings module, so a worker process gets its settings by importing it too."""
    code = f"""
        import asyncio, django
        from django.conf import settings
        settings.configure(DATABASES={{"default": {SQLITE}}}, TASKS={{"default": {{"BACKEND": "{BACKEND}"}}}})
        django.setup()
        from django.db import connection
        from {"django.tasks" if django.VERSION >= (6,) else "django_tasks"} import task
        from quiesce import workflow
        from quiesce.integrations.django import make_host

        @task
        def double(n):
            return 2 * n

        def count_instances():
            return connection.cursor().execute("SELECT count(*) FROM quiesce_instances").fetchone()[0]

        @workflow
        async def count(ctx):
            return await ctx.step("count", count_instances, process=True)

        async def finish(id):
            async with make_host([count]) as host:
                await host.handle(id).result(20)
                print((await double.aget_result(id)).return_value, await (await host.submit(count)).result(60))

        if __name__ == "__main__":
            result = double.enqueue(21)
            print(double.get_result(result.id).id)
    """
    (site.folder / "one_file.py").write_text(textwrap.dedent(code))
    id = site.python("one_file.py", module=None).strip()
    finish = f"import asyncio, one_file; asyncio.run(one_file.finish({id!r}))"
    assert site.python("-c", finish, module=None) == "42 2\n"


def test_a_socket_an_odd_password_a_role_options_and_an_encoding_reach_quiesce(site):
    if not PostgresServer.is_installed():
        pytest.skip(INSTALL_ADVICE)
    password, name = "p@ss/w#rd %41?&=+ 'é\\", "a/b c?%41+"
    with contextlib.closing(PostgresServer(fsync="off", unix_socket_directories=".")) as server:
        sockets = server.folder / "data"
        with psycopg.connect(server.url(), autocommit=True) as admin:
            admin.execute('CREATE ROLE "the owner"')
            admin.execute(
                f'CREATE ROLE "a@b" LOGIN NOINHERIT IN ROLE "the owner" PASSWORD {psycopg.sql.quote(password)}'
            )
            admin.execute(f'CREATE DATABASE "{name}" OWNER "the owner" ENCODING LATIN1 TEMPLATE template0')
            Path(sockets, "pg_hba.conf").write_text('local all "a@b" scram-sha-256\n')
            admin.execute("SELECT pg_reload_conf()")
        options = {"assume_role": "the owner", "options": "-c search_path=app", "prepare_threshold": 0}
        database = on(server, name, HOST=str(sockets), USER="a@b", PASSWORD=password, OPTIONS=options)
        code = f"""
            from {SITE}.tasks import echo
            cursor = connection.cursor()
            cursor.execute("CREATE SCHEMA app")
            assert run_tasks(echo.enqueue(1)) == [[[1], {{}}]]
            cursor.execute("SELECT schemaname, tableowner FROM pg_tables WHERE tablename = 'quiesce_instances'")
            assert cursor.fetchall() == [("app", "the owner")]
            from {SITE}.worker import client
            try:
                client.submit("greet", id="日", session=connection)
            except ValueError as error:
                print(error)
        """
        assert "which the database's encoding, LATIN1, cannot hold" in site.script(code, database=database)


def test_the_system_checks_and_make_host_name_what_is_wrong(site):
    wrong = {
        "engine": {"database": "other"},
        "alias": {"database": "typo"},
        "setting": {"scoep": "a"},
        "url": {"database_url": "sqlite://"},
        "retry": {"retry": 3},
    }
    tasks = {alias: {"BACKEND": BACKEND, "OPTIONS": options} for alias, options in wrong.items()}
    code = """
        from django.core import checks
        from django.core.exceptions import ImproperlyConfigured
        from quiesce import UsageError
        from quiesce.integrations.django import make_host
        print(*checks.run_checks(), sep="\\n")
        for call in (make_host, lambda: make_host(None), lambda: make_host(database="default", database_url="x")):
            try:
                call()
            except (ImproperlyConfigured, UsageError) as error:
                print("make_host:", error)
    """
    databases = {"default": SQLITE, "other": {"ENGINE": "django.db.backends.dummy"}}
    apps = [SITE, "quiesce.integrations.django", *(["django_tasks"] if django.VERSION < (6,) else [])]
    output = site.script(code, DATABASES=databases, TASKS=tasks, INSTALLED_APPS=apps, ROOT_URLCONF=None)
    engine = "quiesce needs SQLite or PostgreSQL, but the database 'other' has ENGINE django.db.backends.dummy"
    for message in [
        f"(quiesce.E001) TASKS['engine']: {engine}",
        "TASKS['alias']: quiesce's database is 'typo', but DATABASES has only ['default', 'other']",
        "TASKS['setting']: scoep is not a setting; did you mean scope?",
        "TASKS['url']: the database is Django's",
        "(quiesce.E002) TASKS['retry']: the option retry takes a Retry",
        f"make_host: {engine}",
        "make_host: make_host takes a list of workflows",
        "make_host: the database is Django's",
    ]:
        assert message in output
    assert not (site.folder / "site.db").exists()
