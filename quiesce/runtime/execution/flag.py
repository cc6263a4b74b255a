"""An `asyncio.Event` for one waiter. Each cycle has one, and this costs it no queue and no coroutine."""

import asyncio
from collections.abc import Callable


class Flag:
    """Use it on its event loop only."""

    __slots__ = ("_callback", "_loop", "_waiter", "is_set")

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.is_set = False
        self._loop = loop
        self._waiter: asyncio.Future[None] | None = None
        self._callback: Callable[[], None] | None = None

    @property
    def has_callback(self) -> bool:
        return self._callback is not None

    def __call__(self, done: object) -> None:
        """It serves as a future's callback, without a bound method for the garbage collector to follow."""
        self.set()

    def set(self) -> None:
        self.is_set = True
        callback, self._callback = self._callback, None
        if callback is not None:
            callback()
        elif self._waiter is not None and not self._waiter.done():
            self._waiter.set_result(None)

    def call_when_set(self, callback: Callable[[], None]) -> None:
        """Have `callback` called once, inside the next `set`, or now if there has been one."""
        self._callback = callback
        if self.is_set:
            self.set()

    def next_set(self) -> asyncio.Future[None]:
        """Clear the flag, and return a future that resolves when it is set again."""
        self.is_set = False
        self._waiter = self._loop.create_future()
        return self._waiter
