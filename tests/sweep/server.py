"""The database that all runs of a sweep share, each in a scope of its own."""

import contextlib

from sqlalchemy import create_engine, text

from quiesce.model.settings import Settings
from quiesce.storage.backends.statements import Statement
from quiesce.storage.backends.urls import database_for
from quiesce.storage.schema import schema
from tests.support.waiting import until
from tests.sweep.database import Pool

_TABLES = (
    "CREATE TABLE IF NOT EXISTS sweep_books (scope text, key text, run text)",
    "CREATE INDEX IF NOT EXISTS sweep_books_by_scope ON sweep_books (scope)",
)
_OTHER_SESSIONS = """
    SELECT pid FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()
"""


class Server:
    def __init__(self, url):
        self.url = url
        self.database = self.open()
        self.pool = Pool(self.database)
        self.engine = create_engine(url.replace("postgresql://", "postgresql+psycopg://"))
        """The app's own, for calls with `session=`."""
        schema.ensure(self.database, migrate=True)
        for statement in _TABLES:
            self.write(statement)

    def open(self):
        return database_for(Settings.of({"database_url": self.url, "lease": "1h"}))

    @contextlib.contextmanager
    def _connection(self):
        connection = self.pool.take(None)
        try:
            yield connection
        finally:
            self.pool.give_back(None, connection)

    def read(self, sql, **parameters):
        with self._connection() as connection:
            return connection.rows(Statement(text(sql)), **parameters)

    def write(self, sql, **parameters):
        with self._connection() as connection:
            connection.begin()
            connection.run(Statement(text(sql)), **parameters)
            connection.commit()

    def wait_for_killed_sessions(self):
        """PostgreSQL may still be making a commit that another thread had sent. A lease is longer than that."""
        if self.database.dialect == "postgresql":
            until(lambda: not self.read(_OTHER_SESSIONS), "the sessions of the killed node to end")

    def close(self):
        """Close the connections. Later calls open new ones."""
        self.pool.close()
        self.engine.dispose()
