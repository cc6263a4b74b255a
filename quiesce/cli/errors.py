"""Turns an expected error into one line and an exit code."""

import contextlib
import os
import sys
from collections.abc import Iterator
from enum import IntEnum
from typing import IO, Any, TextIO

import click

from quiesce.model import errors
from quiesce.model.names import printable


class Exit(IntEnum):
    """The exit codes of the commands."""

    FAILED = 1
    USAGE = 2
    NOT_FOUND = 3
    CONFLICT = 4
    UNAVAILABLE = 5
    TIMED_OUT = 6
    INTERRUPTED = 130
    PIPE_CLOSED = 141


_CODES = {
    (errors.UsageError, errors.StartupError, errors.InvalidValue, errors.LimitExceeded): Exit.USAGE,
    (errors.NotFound,): Exit.NOT_FOUND,
    (errors.Conflict, errors.StimulusQueueOverflow): Exit.CONFLICT,
    (errors.DatabaseUnavailable,): Exit.UNAVAILABLE,
}


class _Failure(click.ClickException):
    def show(self, file: IO[Any] | None = None) -> None:
        # The exit code must tell the error's kind even when the message cannot be written.
        with contextlib.suppress(OSError):
            super().show(file)
        _drop_if_unwritable(sys.stderr)


def failure(message: str, code: Exit) -> click.ClickException:
    """Return the exception that makes click print `message` and exit with `code`."""
    error = _Failure(printable(message))
    error.exit_code = int(code)  # type: ignore[misc]
    return error


def as_click_error(error: errors.QuiesceError) -> click.ClickException:
    for kinds, code in _CODES.items():
        if isinstance(error, kinds):
            return failure(str(error), code)
    return failure(str(error), Exit.FAILED)


@contextlib.contextmanager
def reporting_errors() -> Iterator[None]:
    try:
        yield
    except errors.QuiesceError as error:
        raise as_click_error(error) from None
    except click.exceptions.NoArgsIsHelpError:
        raise
    except click.UsageError as error:
        hint = f" (see `{error.ctx.command_path} --help`)" if error.ctx else ""
        raise failure(" ".join(error.format_message().split()) + hint, Exit.USAGE) from None
    except KeyboardInterrupt:
        raise click.exceptions.Exit(Exit.INTERRUPTED) from None
    except BrokenPipeError:
        _drop_if_unwritable(sys.stdout)
        raise click.exceptions.Exit(Exit.PIPE_CLOSED) from None
    except OSError as error:
        _drop_if_unwritable(sys.stdout)
        raise failure(str(error), Exit.FAILED) from None


def _drop_if_unwritable(stream: TextIO) -> None:
    """Python flushes again at exit, and would then print the same error and exit with 120."""
    try:
        print(end="", file=stream, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
