"""Ports for servers that bind them later, or again after a restart, and that nothing else is given meanwhile.

A port from `bind(0)` would not do: the system may hand it out again at once, to this process or another.
"""

import contextlib
import functools
import itertools
import socket

_BLOCK = 400
# Above the ports that browsers refuse, and below those that the system chooses from, for outgoing connections too.
_BLOCKS = range(11_000, 32_768 - _BLOCK, _BLOCK)


@functools.cache
def _own_ports():
    """A block belongs to the process that has bound its first port for UDP, until that process ends."""
    for first in _BLOCKS:
        with socket.socket(type=socket.SOCK_DGRAM) as lock, contextlib.suppress(OSError):
            lock.bind(("127.0.0.1", first))
            lock.detach()
            return itertools.cycle(range(first, first + _BLOCK))
    raise RuntimeError(f"other processes have all {len(_BLOCKS)} blocks of ports; run fewer workers")


def unused_port():
    for port in itertools.islice(_own_ports(), _BLOCK):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise RuntimeError(f"all {_BLOCK} ports of this process are in use")
