"""Turns an expected error into one line and an exit code."""

import contextlib
import os
import sys
from collections.abc import Iterator
from enum import IntEnum
from typing import Any

import click

from quiesce.model import errors
from quiesce.model.names import printable


class Exit(IntEnum):
    FAILED = 1
    MISTAKE = 2
    NOT_FOUND = 3
    CONFLICT = 4
    UNAVAILABLE = 5
    TIMED_OUT = 6
    INTERRUPTED = 130
    PIPE_CLOSED = 141


_CODES = {
    (errors.UsageError, errors.StartupError, errors.InvalidValue, errors.LimitExceeded): Exit.MISTAKE,
    (errors.NotFound,): Exit.NOT_FOUND,
    (errors.Conflict, errors.StimulusQueueOverflow): Exit.CONFLICT,
    (errors.DatabaseUnavailable,): Exit.UNAVAILABLE,
}


def failure(message: str, code: Exit) -> click.ClickException:
    error = click.ClickException(printable(message))
    error.exit_code = int(code)  # type: ignore[misc]
    return error


def as_click_error(error: errors.QuiesceError) -> click.ClickException:
    return failure(str(error), next((code for kinds, code in _CODES.items() if isinstance(error, kinds)), Exit.FAILED))


@contextlib.contextmanager
def _in_one_line() -> Iterator[None]:
    try:
        yield
    except errors.QuiesceError as error:
        raise as_click_error(error) from None
    except click.exceptions.NoArgsIsHelpError:
        raise
    except click.UsageError as error:
        hint = f" (see `{error.ctx.command_path} --help`)" if error.ctx else ""
        raise failure(" ".join(error.format_message().split()) + hint, Exit.MISTAKE) from None
    except KeyboardInterrupt:
        raise click.exceptions.Exit(Exit.INTERRUPTED) from None
    except BrokenPipeError:
        # Python flushes again at exit, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise click.exceptions.Exit(Exit.PIPE_CLOSED) from None
    except OSError as error:
        raise failure(str(error), Exit.FAILED) from None


class Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _in_one_line():
            return super().parse_args(ctx, args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        word = args[0].lower()
        meant = [f"'{name} {word}'" for name, it in self.commands.items() if word in getattr(it, "commands", ())]
        if meant and word not in self.commands:
            ctx.fail(f"No such command {word!r}. Did you mean {' or '.join(meant)}?")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _in_one_line():
            return super().invoke(ctx)
