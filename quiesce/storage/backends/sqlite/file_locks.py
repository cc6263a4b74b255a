"""Locks on SQLite's files that other code in the process cannot drop.

SQLite takes POSIX locks, and a process loses all those on a file when it closes any descriptor of it, as a copy does.
An open-file-description (OFD) lock lasts as long as its own descriptor, and every SQLite respects it, since the two
kinds conflict. The offsets are part of SQLite's file format.
"""

import fcntl
import os
import struct
import sys

_FLOCK = struct.Struct("hhqqi0q")
"""Linux's `struct flock`: type, whence, start, length and pid."""

Range = tuple[int, int]
"""A start and a length."""

WHOLE_FILE = (0, 0)
DATABASE_IN_USE = (0x40000002, 510)
"""In the database file. A connection that closes removes the WAL if it can lock this alone."""
INDEX_IN_USE = (128, 1)
"""In the -shm file. A connection that opens empties that file if it can lock this alone."""
WRITER = (120, 1)
"""In the -shm file: the one write lock."""

_SHARED = fcntl.LOCK_SH | fcntl.LOCK_NB
# Packed once, since every commit uses them.
_SHARE_WRITER = _FLOCK.pack(fcntl.F_RDLCK, os.SEEK_SET, *WRITER, 0)
_FREE_WRITER = _FLOCK.pack(fcntl.F_UNLCK, os.SEEK_SET, *WRITER, 0)


def has_ofd_locks(descriptor: int) -> bool:
    if sys.platform != "linux" or not hasattr(fcntl, "F_OFD_SETLK"):
        return False
    try:
        is_locked_by_another(descriptor)
    except OSError:
        return False  # Some sandboxes and file systems lack them.
    return True


def is_locked_by_another(descriptor: int) -> bool:
    """Whether anything else locks the file. Only OFD locks can see the POSIX locks of their own process."""
    found = fcntl.fcntl(descriptor, fcntl.F_OFD_GETLK, _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, *WHOLE_FILE, 0))
    return bool(_FLOCK.unpack(found)[0] != fcntl.F_UNLCK)


def set_ofd_lock(descriptor: int, kind: int, where: Range) -> bool:
    """`kind` is F_RDLCK, F_WRLCK or F_UNLCK. False when another lock is in the way."""
    try:
        fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, _FLOCK.pack(kind, os.SEEK_SET, *where, 0))
    except (BlockingIOError, PermissionError):
        return False
    return True


def set_posix_lock(descriptor: int, where: Range) -> bool:
    """Takes a shared lock. This changes the very locks that SQLite holds for the process."""
    start, length = where
    try:
        fcntl.lockf(descriptor, _SHARED, length, start)
    except (BlockingIOError, PermissionError):
        return False
    return True


class WriteLock:
    """Excludes other writers even if SQLite's own write lock is dropped.

    quiesce's writers exclude each other by `flock` on the WAL, which SQLite never locks. Any other program is excluded
    by an OFD lock, where the system has them.
    """

    def __init__(self, wal: int, index: int) -> None:
        self._wal = wal
        self._index = index
        self.has_ofd_locks = has_ofd_locks(index)

    def exclude_quiesce(self) -> bool:
        """Keep quiesce's other writers out, before a transaction begins. Returns False if one has the lock."""
        try:
            fcntl.flock(self._wal, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def take_over_from_sqlite(self) -> bool:
        """Inside a write transaction, replace SQLite's lock. False if it was dropped and another program has it."""
        if not self.has_ofd_locks:
            return True
        # Shared locks keep a writer out too, and can overlap, so the byte is never free in between.
        try:
            fcntl.lockf(self._index, _SHARED, WRITER[1], WRITER[0])
            fcntl.fcntl(self._index, fcntl.F_OFD_SETLK, _SHARE_WRITER)
        except (BlockingIOError, PermissionError):
            return False
        return True

    def exclude_other_programs(self) -> bool:
        return self.has_ofd_locks and set_ofd_lock(self._index, fcntl.F_RDLCK, WRITER)

    def admit_other_programs(self) -> None:
        if self.has_ofd_locks:
            fcntl.fcntl(self._index, fcntl.F_OFD_SETLK, _FREE_WRITER)

    def release(self) -> None:
        self.admit_other_programs()
        fcntl.flock(self._wal, fcntl.LOCK_UN)
