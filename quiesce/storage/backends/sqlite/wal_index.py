"""The header of the -shm file, in which SQLite says how far the WAL is written and checkpointed."""

import os
import struct

_HEADER_SIZE = 48
_LAYOUT = struct.Struct("=14xHI12x8s8x48xI28xI")
_WAL_HEADER_SIZE = 32
_FRAME_HEADER_SIZE = 24


class WalIndex:
    """One reading of the header."""

    __slots__ = ("checkpoint_target", "checkpoints", "frames", "header", "is_checkpoint_unfinished", "salt", "wal_size")

    def __init__(self, data: bytes) -> None:
        page_size, frames, salt, checkpointed, checkpoint_target = _LAYOUT.unpack(data)
        self.header = data[:_HEADER_SIZE]
        """Differs after every commit."""
        self.frames: int = frames
        self.salt: bytes = salt
        """Differs each time that the WAL starts again from its beginning."""
        self.checkpoint_target: int = checkpoint_target
        """The frame up to which a checkpoint has begun to copy."""
        self.checkpoints: tuple[bytes, int, int] = salt, checkpointed, checkpoint_target
        """Changes before SQLite writes to the database file, and again afterwards."""
        # A writer that starts the WAL again resets the frames first, and the other two after them.
        self.is_checkpoint_unfinished: bool = checkpointed != checkpoint_target or checkpointed > frames
        """Also true after recovery from a crash, until the next checkpoint."""
        frame_size = _FRAME_HEADER_SIZE + (65536 if page_size == 1 else page_size)
        self.wal_size: int = _WAL_HEADER_SIZE + frames * frame_size if frames else 0
        """The least size of the WAL that this describes."""


class IndexReader:
    """Reads the header of one -shm file. Any thread may call it."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._last: tuple[bytes, WalIndex | None] = b"", None
        """A commit reads three times, and usually only the last of them finds a change."""

    def read(self) -> WalIndex | None:
        """Returns None while a writer is changing the header, which its two copies show by differing."""
        data = os.pread(self._descriptor, _LAYOUT.size, 0)
        known, index = self._last
        if data != known:
            is_whole = len(data) == _LAYOUT.size and data[:_HEADER_SIZE] == data[_HEADER_SIZE : 2 * _HEADER_SIZE]
            index = WalIndex(data) if is_whole else None
            self._last = data, index
        return index


def salt_of_wal(descriptor: int) -> bytes:
    return os.pread(descriptor, 8, 16)
