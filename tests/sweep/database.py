"""A node's view of the database, in which every commit and every other call is subject to the node's fate."""

import collections
import contextlib
import functools
import sys

from sqlalchemy import text

from quiesce import DatabaseUnavailable
from quiesce.storage.backends.statements import Statement


class UnseenCommit(BaseException):
    """The product has a way to commit that the sweep does not know. No handler of the product's may swallow this."""


class Pool:
    """Connections that pass from node to node, since opening one costs more than the rest of a run."""

    def __init__(self, database):
        self._database = database
        self._idle = collections.defaultdict(list)

    def take(self, timeout):
        # Each kind of caller has a timeout of its own, so a connection keeps the statements that it has prepared.
        with contextlib.suppress(IndexError):
            return self._idle[timeout].pop()
        connection = self._database.connect(timeout=timeout)
        if connection.dialect == "sqlite":
            # Only nodes crash here, and never the machine.
            connection.run(Statement(text("PRAGMA synchronous = OFF")))
        return connection

    def give_back(self, timeout, connection):
        try:
            connection.rollback()
        except DatabaseUnavailable:
            connection.close()
        else:
            self._idle[timeout].append(connection)

    def close(self):
        for connections in self._idle.values():
            while connections:
                connections.pop().close()


class Connection:
    """Any method whose name begins with `commit` is taken for a commit."""

    def __init__(self, real, fate, release):
        self._real = real
        self._fate = fate
        self._release = release
        self._is_in_transaction = False

    def __getattr__(self, name):
        member = getattr(self._real, name)
        if not callable(member):
            return member
        wrapped = functools.partial(self._commit if name.startswith("commit") else self._call, member)
        setattr(self, name, wrapped)
        return wrapped

    def _call(self, method, /, *args, **options):
        self._fate.admit(self.rollback if self._is_in_transaction else None)
        if not self._is_in_transaction and args and getattr(args[0], "writes", False):
            raise UnseenCommit("a statement has written outside a transaction")
        return method(*args, **options)

    def _commit(self, method, /, *args, **options):
        caller = sys._getframe(1)
        is_lease = caller.f_code.co_name == "renew"
        place = "lease" if is_lease else caller.f_globals["__name__"].rpartition(".")[2]
        self._is_in_transaction = False
        return self._fate.commit(place, functools.partial(method, *args, **options), self.rollback)

    def begin(self, *args, **options):
        if self._is_in_transaction:
            raise UnseenCommit("a transaction has ended without a call of commit or rollback")
        self._call(self._real.begin, *args, **options)
        self._is_in_transaction = True

    def rollback(self):
        self._is_in_transaction = False
        self._real.rollback()

    def close(self):
        release, self._release = self._release, None
        if release is not None:
            release(self._real)


class Database:
    """The database of a node that is really killed. Only its commits differ from the real one's."""

    def __init__(self, real, fate):
        self._real = real
        self._fate = fate

    def __getattr__(self, name):
        return getattr(self._real, name)

    def connect(self, **options):
        return Connection(self._real.connect(**options), self._fate, lambda real: real.close())

    @contextlib.contextmanager
    def transaction(self, engine):
        self._fate.admit()
        with contextlib.ExitStack() as stack:
            yield stack.enter_context(self._real.transaction(engine))
            roll_back = functools.partial(stack.__exit__, DatabaseUnavailable, DatabaseUnavailable(""), None)
            self._fate.commit("transaction", stack.close, roll_back)


class SharedDatabase(Database):
    """The database of a node in the sweep's own process. `present` has the ids of the nodes that count as alive."""

    def __init__(self, real, fate, pool, present):
        super().__init__(real, fate)
        self.node = None
        self._pool = pool
        self._present = present

    def connect(self, *, timeout=None, create=False):
        self._fate.admit()
        return Connection(self._pool.take(timeout), self._fate, functools.partial(self._pool.give_back, timeout))

    def announce(self, scope, origin, hints, run):
        """Hints between nodes may be lost, and here they are."""

    def listen(self, scope, origin, listener, stop):
        stop.wait()

    def interrupt_listener(self, scope, origin):
        return True

    @contextlib.contextmanager
    def hold_presence(self, node):
        self.node = node
        self._present.add(node)
        yield

    def is_present(self, node):
        """This stands in for a lease that has lapsed. The lock file of a killed node on SQLite is read as usual."""
        by_its_file = self._real.is_present(node)
        return node in self._present if by_its_file is None else by_its_file
