"""Migrates again and again, each time with a SIGKILL some statements later, until a migration commits.

Its argument is how many statements later. It prints a line for each migration: how it ended, the stored format,
and a hash of the stored schema. Each is a fork, so the imports are paid for once.
"""

import gc
import hashlib
import itertools
import os
import signal
import sys

import sqlalchemy as sa

from quiesce.model.settings import Settings
from quiesce.storage.backends.urls import database_for
from quiesce.storage.schema import schema
from tests.support.sql import query

URL = os.environ["QUIESCE_DATABASE_URL"]
SCHEMA = (
    "SELECT sql FROM sqlite_master ORDER BY name"
    if URL.startswith("sqlite")
    else "SELECT relname, relnatts FROM pg_class WHERE relname LIKE 'quiesce%' ORDER BY relname"
)


def migrate(url):
    schema.ensure(database_for(Settings.of({"database_url": url})), migrate=True)


def migrate_and_die(statements):
    counter = itertools.count(1)

    @sa.event.listens_for(sa.Engine, "after_cursor_execute")
    def count(*_):
        if next(counter) == statements:
            os.kill(os.getpid(), signal.SIGKILL)

    migrate(URL)
    os._exit(0)


def report(ending):
    [stored] = query(URL, "SELECT format FROM quiesce_format")
    print(ending, stored["format"], hashlib.sha256(repr(query(URL, SCHEMA)).encode()).hexdigest(), flush=True)


if __name__ == "__main__":
    migrate("sqlite://")  # This imports what Alembic loads late.
    gc.disable()  # A collection would make each fork copy all the pages.
    report("before")
    for statements in itertools.count(1, int(sys.argv[1])):
        child = os.fork()
        if not child:
            migrate_and_die(statements)
        ending = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        report(ending)
        if ending != -signal.SIGKILL:
            break
