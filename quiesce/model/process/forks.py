"""Keeps the node's locks and sockets from the processes that users' code forks.

A child that held them would keep a dead node's lock, port and transactions alive. In the child, each of them is
replaced by /dev/null. It is not closed, because its owner still knows the number, and would later write to or close
whatever had taken it.
"""

import contextlib
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol, TypeVar
from weakref import WeakKeyDictionary

T = TypeVar("T")


class _File(Protocol):
    def fileno(self) -> int: ...


# Owners are asked at the fork, since a number noted earlier may have been closed and given to one of the user's files.
_owners: WeakKeyDictionary[Any, Callable[[Any], Iterable[int]]] = WeakKeyDictionary()
# Held throughout each fork. Reentrant, since a signal handler may fork.
_lock = threading.RLock()
_count = 0
pid = os.getpid()
"""The id of this process, without a system call. Read it as `forks.pid`, since a fork changes it."""


def withhold(file: _File) -> None:
    """Keep this file or socket from every child that is forked from now on."""
    withhold_all(file, lambda file: [file.fileno()])


def withhold_all(owner: T, descriptors: Callable[[T], Iterable[int]]) -> None:
    """Keep an owner's descriptors from every child that is forked while the owner lives.

    `descriptors(owner)` is called in each child. It may raise if the owner is closed.
    """
    with _lock:
        _owners[owner] = descriptors


@contextlib.contextmanager
def postponed() -> Iterator[None]:
    """Hold back forks during this block, so that no child is made between opening a file and withholding it."""
    with _lock:
        yield


def count() -> int:
    """Return how many times this process has forked. If it changes during an open, a child may have the file."""
    with _lock:
        return _count


def _after_fork_in_parent() -> None:
    global _count
    _count += 1
    _lock.release()


def _after_fork_in_child() -> None:
    global pid
    pid = os.getpid()
    found: list[int] = []
    for owner, descriptors in list(_owners.items()):
        with contextlib.suppress(Exception):
            found.extend(number for number in descriptors(owner) if number >= 0)
    _owners.clear()
    _lock.release()
    if found:
        null = os.open(os.devnull, os.O_RDWR)
        for number in found:
            os.dup2(null, number, inheritable=False)
        os.close(null)


os.register_at_fork(before=_lock.acquire, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child)
