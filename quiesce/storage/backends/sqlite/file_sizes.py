"""Reads the size of the file at a path, without reading its times.

Since Linux 6.13, a write to a file whose times have been read gives it new ones. A `stat` of the WAL after each commit
would therefore make the next commit write the file's inode too. Python has no `statx` before 3.15.
"""

import ctypes
import os
import struct
import sys

_AT_FDCWD = -100
_STATX_INO_AND_SIZE = 0x300
_STATX = struct.Struct("=32xQQ88xII112x")
"""Of Linux's `struct statx`: the inode, the size, and the device's two numbers."""
_statx = getattr(ctypes.CDLL(None), "statx", None) if sys.platform == "linux" else None


class SizeReader:
    """For one file and one thread at a time."""

    def __init__(self, path: str, identity: os.stat_result) -> None:
        self._path = os.fsencode(path)
        self._identity = identity.st_ino, os.major(identity.st_dev), os.minor(identity.st_dev)
        self._found = ctypes.create_string_buffer(_STATX.size)

    def read(self) -> int | None:
        """Returns None unless the path still leads to that file, and where the system has no `statx` or refuses it."""
        if _statx is None or _statx(_AT_FDCWD, self._path, 0, _STATX_INO_AND_SIZE, self._found) != 0:
            return None
        inode, size, major, minor = _STATX.unpack(self._found.raw)
        return size if (inode, major, minor) == self._identity else None
