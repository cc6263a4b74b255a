"""Whether cancelling a waiting coroutine could run the user's code."""

import asyncio
import contextlib
import linecache
import textwrap

import pytest

from quiesce import WaitTimeout
from quiesce.runtime.execution.running.cleanup import has_cleanup

WITHOUT = [
    "await future",
    "await inner(future)",
    "async for _ in items(future): pass",
    "[await it for it in [future]]",
    "try: await future\nexcept Exception: pass",
    "try: await future\nexcept (WaitTimeout, asyncio.TimeoutError): pass",
    "try: await future\nexcept* ERRORS: pass",
    "local = KeyError\ntry: await future\nexcept local: pass",
    "try: 1 / 0\nexcept BaseException: await future",
    "try: pass\nexcept BaseException: pass\nelse: await future",
    "try: pass\nfinally: await future",
    "with contextlib.ExitStack(): pass\nawait future\ntry: pass\nfinally: pass",
    "with contextlib.suppress(WaitTimeout): await future",
    "async with asyncio.TaskGroup(): await future",
    "async with asyncio.TaskGroup() as group: group.create_task(inner(future))",
    "for _ in (it for it in [1]): await future",
    "async for _ in relayed([1]): await future",
    "lines = opened()\nfor _ in lines: pass\nawait future",
    "proxy = Unloaded()\nawait future",
]
WITH = [
    "try: await future\nfinally: pass",
    "try: await inner(future)\nexcept: raise",
    "try: await future\nexcept BaseException: raise",
    "try: await future\nexcept (KeyError, asyncio.CancelledError): raise",
    "try: await future\nexcept* asyncio.CancelledError: pass",
    "try: await future\nexcept ERRORS[0]: pass",
    "Exception = BaseException\ntry: await future\nexcept Exception: raise",
    "try: 1 / 0\nexcept Exception: await future\nfinally: pass",
    "try:\n    try: await future\n    except KeyError: pass\nfinally: pass",
    "with contextlib.ExitStack(): await future",
    "with contextlib.suppress(asyncio.CancelledError): await future",
    "async with asyncio.TaskGroup(), asyncio.Lock(): await future",
    "async with contextlib.AsyncExitStack() as stack: stack.push_async_callback(inner, future)",
    "async with asyncio.timeout(60): await future",
    "await asyncio.wait_for(future, 60)",
    "await asyncio.sleep(60)",
    "async for _ in guarded_items(future): pass",
    "for _ in opened(): await future",
    "for _ in enumerate(zip([1], opened())): await future",
    "for _ in told_of_closing(): await future",
    "async for _ in relayed(opened()): await future",
    "lines = opened()\nnext(lines)\nlambda: lines\nawait future",
    "await Compiled(future)",
]


def opened():
    with contextlib.ExitStack():
        yield


def told_of_closing():
    with contextlib.suppress(GeneratorExit):
        yield


async def relayed(items):
    for item in items:
        yield item


class Unloaded:
    """Like Django's lazy objects, which load themselves when they are asked for their class."""

    @property
    def __class__(self):
        raise AssertionError


class Compiled:
    """Like a coroutine of Cython's, it has no frame to show what a cancellation would do."""

    __slots__ = ("_future", "_iterator")

    def __init__(self, future):
        self._future, self._iterator = future, future.__await__()

    def __await__(self):
        return self

    def __next__(self):
        return next(self._iterator)


async def inner(future):
    await future


async def items(future):
    yield await future


async def guarded_items(future):
    with contextlib.ExitStack():
        yield await future


async def verdict(body, path, on_disk=lambda source: source):
    source = f"async def function(future):\n{textwrap.indent(body, '    ')}\n"
    path.write_text(on_disk(source))
    linecache.checkcache(str(path))
    names = globals() | {"ERRORS": (WaitTimeout, KeyError)}
    exec(compile(source, str(path), "exec"), names)
    task = asyncio.create_task(names["function"](asyncio.get_running_loop().create_future()))
    await asyncio.sleep(0)
    try:
        return has_cleanup(task.get_coro())
    finally:
        task.cancel()
        await asyncio.wait([task])


@pytest.mark.parametrize("body", WITHOUT + WITH)
async def test_only_a_block_that_a_cancellation_would_run_counts(body, tmp_path):
    assert await verdict(body, tmp_path / "app.py") == (body in WITH)


@pytest.mark.parametrize("on_disk", [lambda source: "", lambda source: "\n" + source, lambda source: "def ("])
async def test_any_block_counts_if_the_source_is_missing_or_has_changed(on_disk, tmp_path):
    assert await verdict("try: await future\nexcept OSError: pass", tmp_path / "changed.py", on_disk)
    assert not await verdict("await future", tmp_path / "plain.py", on_disk)
