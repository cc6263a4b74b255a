"""Waiting for a state that another process or thread brings about. The limit only ends a test that has failed."""

import asyncio
import inspect
import time

PATIENCE = 60
_POLL = 0.01


def until(condition, what="the condition", patience=PATIENCE):
    """The first true value of `condition()`."""
    give_up = time.monotonic() + patience
    while not (value := condition()):
        if time.monotonic() > give_up:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(_POLL * 3)
    return value


async def eventually(condition, what="the condition", patience=PATIENCE):
    """The same on an event loop, for a plain or async `condition`."""
    give_up = time.monotonic() + patience
    while True:
        value = condition()
        if value := (await value if inspect.isawaitable(value) else value):
            return value
        if time.monotonic() > give_up:
            raise AssertionError(f"gave up waiting for {what}")
        await asyncio.sleep(_POLL)
