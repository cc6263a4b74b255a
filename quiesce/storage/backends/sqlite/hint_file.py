"""Passes hints between the processes of one machine, through a small file for each scope.

The file has a slot for each kind of hint, and a sender overwrites the slot with its origin and the time. It is a plain
file, since a pipe or a socket beside the database would break the programs that copy its folder.
"""

import contextlib
import hashlib
import os
import stat
import struct
import threading
import time
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path

from quiesce.storage.backends.database import Hint
from quiesce.storage.backends.sqlite import file_watch

_SLOT = struct.Struct("=IQ")
_OFFSETS = {hint: number * _SLOT.size for number, hint in enumerate(Hint)}
_SIZE = len(Hint) * _SLOT.size
_FLAGS = os.O_NOFOLLOW | os.O_NONBLOCK
# A process with very many scopes must not use up its user's inotify instances, or poll quickly for each.
_watches = threading.BoundedSemaphore(16)


class HintFile:
    """One writer's use of a scope's file in `folder`. A file that cannot be used only loses hints."""

    def __init__(self, database: Path, folder: Path, scope: str, origin: str) -> None:
        self._database = database
        self._path = folder / f"{hashlib.sha256(scope.encode()).hexdigest():.16}.hints"
        self._origin = zlib.crc32(origin.encode())

    def send(self, hints: Collection[Hint]) -> None:
        with contextlib.suppress(OSError), self._opened(os.O_WRONLY) as descriptor:
            for hint in hints:
                os.pwrite(descriptor, _SLOT.pack(self._origin, time.time_ns()), _OFFSETS[hint])

    def wake_receivers(self) -> None:
        with contextlib.suppress(OSError):
            os.utime(self._path)

    def receive(self, interval: float, stop: threading.Event) -> Iterator[list[Hint]]:
        """Yield other writers' hints as they come, and an empty list every `interval` seconds, until `stop` is set."""
        while not stop.is_set():
            if _watches.acquire(blocking=False):
                try:
                    with contextlib.suppress(OSError):
                        yield from self._receive_until_replaced(interval, stop)
                finally:
                    _watches.release()
            if not stop.wait(interval):
                yield []

    def _receive_until_replaced(self, interval: float, stop: threading.Event) -> Iterator[list[Hint]]:
        self._create()
        with self._opened(os.O_RDONLY) as descriptor, file_watch.watching(self._path) as wait:
            identity = os.fstat(descriptor)
            slots = _read_slots(descriptor)
            while os.path.samestat(identity, os.stat(self._path)):
                yield []
                due = time.monotonic() + interval
                while time.monotonic() < due:
                    if stop.is_set():
                        return
                    wait(max(due - time.monotonic(), 0))
                    before, slots = slots, _read_slots(descriptor)
                    hints = [] if slots == before else self._sent_by_others(before, slots)
                    if hints:
                        yield hints

    def _sent_by_others(self, before: bytes, after: bytes) -> list[Hint]:
        slots = zip(Hint, _SLOT.iter_unpack(before), _SLOT.iter_unpack(after), strict=True)
        return [hint for hint, old, new in slots if new != old and new[0] != self._origin]

    def _create(self) -> None:
        """Give it the database's mode and owner, as SQLite does its own files, so that the same users can write."""
        like = os.stat(self._database)
        with contextlib.suppress(OSError), self._opened(os.O_WRONLY | os.O_CREAT | os.O_EXCL) as descriptor:
            os.fchmod(descriptor, stat.S_IMODE(like.st_mode))
            os.fchown(descriptor, like.st_uid, like.st_gid)

    @contextlib.contextmanager
    def _opened(self, flags: int) -> Iterator[int]:
        descriptor = os.open(self._path, flags | _FLAGS, 0o600)
        try:
            yield descriptor
        finally:
            os.close(descriptor)


def _read_slots(descriptor: int) -> bytes:
    return os.pread(descriptor, _SIZE, 0).ljust(_SIZE, b"\0")
