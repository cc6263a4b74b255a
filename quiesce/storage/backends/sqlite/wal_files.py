"""The three files of a database in WAL mode, held open to notice what anything but SQLite does to them."""

import contextlib
import fcntl
import os
import weakref
import zlib
from pathlib import Path
from typing import NamedTuple

from quiesce.storage.backends.sqlite import file_descriptors, file_locks, wal_index
from quiesce.storage.backends.sqlite.file_sizes import SizeReader
from quiesce.storage.backends.sqlite.wal_index import WalIndex

_SAMPLE_SIZE = 256 * 1024
_RESTORE_ADVICE = (
    "stop every process that uses it, put the right file in place, remove any -wal and -shm files "
    "that belong to another, and start again"
)
_RESTART_ADVICE = "stop every process that uses the database, run PRAGMA integrity_check on it, and start again"


class OpenFile(NamedTuple):
    path: str
    descriptor: int
    identity: os.stat_result

    def is_replaced(self) -> bool:
        """Whether its path leads to another file with content. SQLite makes an empty one where it finds none."""
        try:
            found = os.stat(self.path)
        except FileNotFoundError:
            return False
        return found.st_size > 0 and not os.path.samestat(found, self.identity)


def open_file(path: Path, cleanup: contextlib.ExitStack) -> OpenFile:
    descriptor = file_descriptors.take(path)
    cleanup.callback(file_descriptors.give_back, descriptor)
    return OpenFile(str(path), descriptor, os.fstat(descriptor))


class FileChanged(Exception):
    """Something other than SQLite has changed a file. The message names no path, since readiness shows it."""


class _Content(NamedTuple):
    """The database file as it was between two checkpoints."""

    checkpoints: tuple[bytes, int, int]
    size_and_time: tuple[int, int]
    checksum: int


class WalFiles:
    """The three open files. Any thread may call `read_index`, and one at a time the other methods."""

    def __init__(self, database: OpenFile, wal: OpenFile, index: OpenFile) -> None:
        self._database = database
        self._wal = wal
        self._index = index
        self._read_wal_size = SizeReader(wal.path, wal.identity).read
        self.read_index = wal_index.IndexReader(index.descriptor).read
        self.write_lock = file_locks.WriteLock(wal.descriptor, index.descriptor)
        self.has_ofd_locks = self.write_lock.has_ofd_locks
        self._last_index: WalIndex | None = None
        self._content: _Content | None = None
        self._descriptors = [database.descriptor, wal.descriptor, index.descriptor]
        self._replacement: int | None = None
        self._release = weakref.finalize(self, _give_back, os.getpid(), self._descriptors)
        self._release.atexit = False

    def release(self) -> None:
        self._release()

    def has_stale_index_for(self, database: OpenFile) -> bool:
        """Whether this is the same database with a -shm file that has gone. A forked child may ask too."""
        return os.path.samestat(database.identity, self._database.identity) and not _is_at_its_path(self._index)

    def renew_posix_lock(self) -> bool:
        """Give SQLite back its lock on the database file, in case it was dropped."""
        return file_locks.set_posix_lock(self._database.descriptor, file_locks.DATABASE_IN_USE)

    def check(self) -> WalIndex | None:
        """Raises FileChanged unless a process that opened the paths now would find every commit so far."""
        index = self.read_index()
        database = _same_file(self._database, "database file", _RESTORE_ADVICE)
        wal_size = self._read_wal_size() or _same_file(self._wal, "database's -wal file", _RESTART_ADVICE).st_size
        _same_file(self._index, "database's -shm file", _RESTART_ADVICE)
        if index is not None:
            self._check_database_content(index, database)
            self._check_wal_content(index, wal_size)
            self._check_index_content(index)
        return index

    def check_wal_size(self, index: WalIndex) -> None:
        """Raises FileChanged if the WAL is truncated. Call it before a write, which would hide the gap."""
        if os.lseek(self._wal.descriptor, 0, os.SEEK_END) < index.wal_size:
            raise _overwritten("database's -wal file", _RESTART_ADVICE)

    def _check_database_content(self, index: WalIndex, found: os.stat_result) -> None:
        """Only a checkpoint writes to the database file, and the index shows each one."""
        known = self._content
        size_and_time = (found.st_size, found.st_mtime_ns)
        if index.is_checkpoint_unfinished:
            return
        if known is not None and (known.checkpoints, known.size_and_time) == (index.checkpoints, size_and_time):
            return
        checksum = self._checksum(found.st_size)
        after = self.read_index()
        if after is None or after.checkpoints != index.checkpoints:
            return
        # The checksum tells a write from `touch`.
        if known is not None and known.checkpoints == index.checkpoints and known.checksum != checksum:
            raise _overwritten("database file", _RESTORE_ADVICE)
        self._content = _Content(index.checkpoints, size_and_time, checksum)

    def _checksum(self, size: int) -> int:
        """A checksum of the size and both ends: the tables' root pages are at the start, and the newest at the end."""
        start = os.pread(self._database.descriptor, _SAMPLE_SIZE, 0)
        end = os.pread(self._database.descriptor, _SAMPLE_SIZE, max(size - _SAMPLE_SIZE, _SAMPLE_SIZE))
        return zlib.crc32(end, zlib.crc32(start, size % 2**32))

    def _check_wal_content(self, index: WalIndex, size: int) -> None:
        if index.frames == 0:
            return
        if size >= index.wal_size and wal_index.salt_of_wal(self._wal.descriptor) == index.salt:
            return
        # Another process may have started the WAL again since the index was read.
        after = self.read_index()
        if after is not None and after.salt == index.salt:
            raise _overwritten("database's -wal file", _RESTART_ADVICE)

    def _check_index_content(self, index: WalIndex) -> None:
        last, self._last_index = self._last_index, index
        if last is not None and last.salt == index.salt and last.frames > index.frames:
            raise _overwritten("database's -shm file", _RESTART_ADVICE)

    def keep_other_processes_out(self) -> None:
        """Lock the files after a change, since a process that opens them cannot see that they do not match."""
        self.write_lock.exclude_quiesce()
        self.write_lock.exclude_other_programs()
        if self.has_ofd_locks and self._replacement is None and self._database.is_replaced():
            self._replacement = file_descriptors.take(Path(self._database.path))
            self._descriptors.append(self._replacement)
        if self._replacement is not None:
            # Even one that only reads would checkpoint the old WAL into the new file as it closes.
            file_locks.set_ofd_lock(self._replacement, fcntl.F_RDLCK, file_locks.DATABASE_IN_USE)

    def is_checkpoint_a_rescue(self) -> bool:
        """Whether the WAL has lost its place beside the database file, while both are as SQLite left them."""
        known, index = self._content, self.read_index()
        if known is None or index is None or self._database.is_replaced() or self._wal.is_replaced():
            return False
        database, wal = os.fstat(self._database.descriptor), os.fstat(self._wal.descriptor)
        return (
            known.size_and_time == (database.st_size, database.st_mtime_ns)
            and wal.st_size >= index.wal_size
            and wal_index.salt_of_wal(self._wal.descriptor) == index.salt
            and not (_is_at_its_path(self._database) and _is_at_its_path(self._wal))
        )


def _give_back(pid: int, descriptors: list[int]) -> None:
    # A forked child has closed them already, and their numbers may be in use again.
    if pid == os.getpid():
        file_descriptors.give_back(*descriptors)


def _is_at_its_path(file: OpenFile) -> bool:
    return os.path.exists(file.path) and os.path.samestat(os.stat(file.path), file.identity)


def _same_file(file: OpenFile, name: str, advice: str) -> os.stat_result:
    try:
        found = os.stat(file.path)
    except (FileNotFoundError, NotADirectoryError):
        raise FileChanged(f"the {name} was removed or renamed while in use; {advice}") from None
    if found.st_ino != file.identity.st_ino or found.st_dev != file.identity.st_dev:
        raise FileChanged(f"the {name} was replaced while in use; {advice}")
    return found


def _overwritten(name: str, advice: str) -> FileChanged:
    return FileChanged(f"the {name} was overwritten while in use; {advice}")
