"""Reads the large results of recorded steps ahead of a replay, a page at a time."""

import asyncio
from collections.abc import Collection

from quiesce.storage.records import steps
from quiesce.storage.store import Store

_READ_AHEAD = 4 << 20
"""How many characters may have been read for calls that the replay has not come to."""


class LargeResults:
    """The results of one instance that its journal was loaded without."""

    def __init__(self, store: Store, key: str, names: Collection[str]) -> None:
        self._store = store
        self._key = key
        self._names = names
        self._reading = asyncio.Lock()
        self._unread: dict[str, int] | None = None
        """Their sizes by name, oldest first."""
        self._read: dict[str, str] = {}

    async def take(self, name: str) -> str | None:
        """A step's result, or None if its record is gone. It is not kept, since a name is used once a cycle."""
        if name not in self._read:
            async with self._reading:
                if name not in self._read:
                    await self._read_page(name)
        return self._read.pop(name, None)

    async def _read_sizes(self) -> dict[str, int]:
        return await self._store.read(steps.read_large_sizes, self._key, wait_out_outage=True)

    async def _read_page(self, name: str) -> None:
        if self._unread is None:
            sizes = await self._read_sizes() if len(self._names) > 1 else {}
            self._unread = {other: size for other, size in sizes.items() if other in self._names}
        self._unread.pop(name, None)
        room = _READ_AHEAD - sum(map(len, self._read.values()))
        ahead = []
        for other, size in self._unread.items():
            room -= size
            if room < 0:
                break
            ahead.append(other)
        self._read |= await self._store.read(steps.read_values, self._key, [name, *ahead], wait_out_outage=True)
        for other in ahead:
            del self._unread[other]
