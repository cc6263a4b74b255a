"""Reads the instances that match a filter, a page at a time."""

from quiesce.model.filters import InstanceFilter
from quiesce.model.views import InstanceInfo
from quiesce.runtime.client.handle import Connect
from quiesce.storage.finding import search
from quiesce.storage.reports import listing

_KEYS_PER_SEARCH = 500
_PAGE = 50
"""Few, since each instance comes with its input and result."""


class InstancePages:
    """It holds no connection or transaction between pages, so its caller may take any time, or stop early."""

    def __init__(self, connect: Connect, wanted: InstanceFilter) -> None:
        self._connect = connect
        self._wanted = wanted
        self._keys: list[str] = []
        self._cursor: str | None = None
        self._has_searched = False

    @property
    def has_more(self) -> bool:
        return bool(self._keys or self._cursor or not self._has_searched)

    async def read(self) -> list[InstanceInfo]:
        """The next page. It may be empty although more follow."""
        store = (await self._connect()).store
        if not self._keys:
            count = _KEYS_PER_SEARCH if self._has_searched else _PAGE
            self._keys, self._cursor = await store.read(search.find_keys, self._wanted, count, self._cursor)
            self._has_searched = True
        page = await store.read(listing.describe_matching, self._wanted, self._keys[:_PAGE])
        del self._keys[:_PAGE]
        return page
