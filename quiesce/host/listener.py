"""The port of `quiesce serve` and of the demo."""

import contextlib
import errno
import socket

from quiesce.model.errors import StartupError

_BACKLOG = 2048


def listen(host: str, port: int) -> socket.socket:
    """Before anything else, so that a port in use stops the start with nothing claimed."""
    try:
        found = socket.getaddrinfo(host.strip().strip("[]"), port, type=socket.SOCK_STREAM)
        # `localhost` may resolve to ::1 first, while clients and probes try 127.0.0.1.
        family, kind, protocol, _, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        with contextlib.ExitStack() as failing:
            listener = failing.enter_context(socket.socket(family, kind, protocol))
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(address)
            # Binding alone would not keep out a second server that is starting too.
            listener.listen(_BACKLOG)
            failing.pop_all()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        flag = "--port" if getattr(error, "errno", None) in (errno.EADDRINUSE, errno.EACCES) else "--host"
        raise StartupError(f"cannot listen on {host}:{port}: {cause}; choose another with {flag}") from None
    return listener
