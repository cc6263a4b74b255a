"""Waits for a file to be written or touched: by inotify where the system gives it, and elsewhere for a short time.

watchfiles looks for its events once each `step`, so it would either add that delay or keep an idle process waking.
"""

import contextlib
import ctypes
import os
import select
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from quiesce.model.process import forks

_POLL_INTERVAL = 0.01
_IN_MODIFY, _IN_ATTRIB = 2, 4
_libc = ctypes.CDLL(None)

Wait = Callable[[float], object]
"""Returns within that many seconds, and soon after a change. It may also return without one."""


@contextlib.contextmanager
def watching(path: Path) -> Iterator[Wait]:
    # A user may have only so many inotify instances, so even Linux can refuse one.
    descriptor = _libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if sys.platform == "linux" else -1
    if descriptor < 0:
        yield _sleep
        return
    with open(descriptor, "rb", buffering=0) as events:
        forks.withhold(events)
        poller = select.poll()
        poller.register(events, select.POLLIN)

        def wait(timeout: float) -> None:
            if poller.poll(timeout * 1000):
                events.read(4096)

        yield wait if _libc.inotify_add_watch(descriptor, bytes(path), _IN_MODIFY | _IN_ATTRIB) >= 0 else _sleep


def _sleep(timeout: float) -> None:
    time.sleep(min(timeout, _POLL_INTERVAL))
