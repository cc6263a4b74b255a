"""`quiesce serve`."""

import functools
import gc
import os
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import click

from quiesce.cli.envfile import load_env_file
from quiesce.cli.epilog import example
from quiesce.cli.loading import load_app
from quiesce.cli.logs import configure_logging
from quiesce.cli.options import env_file_flag
from quiesce.host.group import HostGroup
from quiesce.host.os_signals import SERVE_STOP_SIGNALS
from quiesce.host.serve.listener import listen
from quiesce.host.serve.server import Server, exit_now
from quiesce.host.serve.workers import reload_on, supervise
from quiesce.model.errors import UsageError
from quiesce.model.settings import SECRETS, Settings

Command = TypeVar("Command", bound=Callable[..., Any])

_RELOAD_DEFAULTS = {"drain_deadline": "2s"}
"""A developer who saves a file would rather have a step run again than wait for it."""


def setting_flags(command: Command) -> Command:
    """Add a flag for each setting that is not a secret."""
    for name, field in reversed(Settings.model_fields.items()):
        flag = "--" + name.replace("_", "-")
        if field.annotation is bool:
            command = click.option(f"{flag}/--no-{flag[2:]}", name, default=None, help=field.description)(command)
        elif name not in SECRETS:
            command = click.option(flag, name, metavar="VALUE", help=field.description)(command)
    return command


@click.command(epilog=example("serve app:host --port 8000 --drain-deadline 25s"))
@click.argument("target", metavar="MODULE:HOST")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535), help="0 picks a free one.")
@click.option("--workers", default=1, type=click.IntRange(1), help="Processes, each a node of its own.")
@click.option("--reload", is_flag=True, help="Drain and start again when the code changes.")
@env_file_flag
@click.option("--log-format", type=click.Choice(["text", "json"]), default="text", help="json is one object a line.")
@setting_flags
def serve(
    target: str, host: str, port: int, workers: int, reload: bool, env_file: Path | None, log_format: str, **flags: Any
) -> None:
    """Run a host or a group. SIGTERM, SIGHUP or Ctrl-C drains it.

    Secrets have no flag, since flags show in the process list: set QUIESCE_ADMIN_SECRET,
    QUIESCE_DATABASE_PASSWORD and QUIESCE_OIDC_CLIENT_SECRET.
    """
    if reload and workers > 1:
        raise UsageError("--reload runs one process, so it cannot be combined with --workers")
    _exit_on_stop_signal()
    configure_logging(log_format)
    chosen = {name: value for name, value in flags.items() if value is not None}
    Settings.of(chosen)  # Refuses a bad flag before any worker starts.
    if env_file is not None and not reload:
        load_env_file(env_file)
    work = functools.partial(_run_server, target, chosen, log_format, listen(host, port))
    # A parent has run none of the app's code, so it need not spend `shutdown_timeout` on an orderly exit.
    if reload:
        exit_now(reload_on(_changed_files(env_file), functools.partial(work, env_file, _RELOAD_DEFAULTS)))
    if workers > 1:
        exit_now(supervise(work, workers))
    sys.exit(work())


def _run_server(
    target: str,
    flags: dict[str, Any],
    log_format: str,
    listener: socket.socket,
    env_file: Path | None = None,
    defaults: dict[str, Any] | None = None,
) -> int:
    _exit_on_stop_signal()
    configure_logging(log_format)
    if env_file is not None:
        load_env_file(env_file)
    # Collecting the libraries' objects takes most of the time at exit. The app is imported after the freeze, so its
    # own objects are still finalised.
    gc.freeze()
    app = load_app(target)
    hosts = app._hosts.values() if isinstance(app, HostGroup) else [app]
    for host in hosts:
        host._chosen = host._chosen | flags
        host._defaults = defaults or {}
    return Server(app, listener).run()


def _exit_on_stop_signal() -> None:
    """Exit at once on a stop signal, until a host starts and installs its own handler.

    There is nothing to store before then, and a container's first process would ignore an unhandled SIGTERM.
    """
    for number in SERVE_STOP_SIGNALS:
        signal.signal(number, lambda *_: exit_now(0))


def _changed_files(env_file: Path | None) -> Iterator[str]:
    # Only `--reload` needs it.
    from watchfiles import Change, PythonFilter, watch

    is_code = PythonFilter()
    env_path = env_file and os.path.abspath(env_file)

    def matters(change: Change, path: str) -> bool:
        return path == env_path or is_code(change, path)

    for changes in watch(os.getcwd(), watch_filter=matters, ignore_permission_denied=True):
        yield os.path.relpath(min(path for _, path in changes))
