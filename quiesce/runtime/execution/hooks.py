"""The hooks of `around_cycle` and `around_step`: context managers that see an error, and change no outcome."""

import inspect
import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from quiesce.model.codec import annotations
from quiesce.model.errors import UsageError
from quiesce.model.failures import if_printable
from quiesce.model.process.interrupts import is_from_signal

logger = logging.getLogger("quiesce")

Hook = Callable[..., AbstractContextManager[object]]

_PLAIN_ADVICE = "write it as a plain `def` under @contextlib.contextmanager"


def check_hooks(option: str, hooks: object, parameters: Sequence[str]) -> tuple[Hook, ...]:
    """Return the hooks that were given for `option`, each of which must take `parameters`. Raises UsageError."""
    if not isinstance(hooks, list | tuple):
        raise UsageError(f"{option} takes a list of functions, such as {option}=[my_hook], not {hooks!r:.60}")
    for hook in hooks:
        if not callable(hook):
            raise UsageError(f"{option} takes functions that give a context manager, not {hook!r:.60}")
        inner = inspect.unwrap(hook)
        if annotations.is_async(inner) or inspect.isasyncgenfunction(inner):
            raise UsageError(f"the {option} hook {_name(hook)} is async; {_PLAIN_ADVICE}")
        if inspect.isgeneratorfunction(hook):
            raise UsageError(f"the {option} hook {_name(hook)} is a bare generator; {_PLAIN_ADVICE}")
        if not annotations.takes(hook, len(parameters)):
            raise UsageError(f"the {option} hook {_name(hook)} must take ({', '.join(parameters)})")
    return tuple(hooks)


def _name(hook: Hook) -> str:
    return getattr(hook, "__qualname__", None) or f"{hook!r:.60}"


class HookStack:
    """The hooks of one cycle or one attempt. The first is the outermost.

    Unlike `contextlib.ExitStack`, it lets no hook swallow or replace an error.
    """

    def __init__(self, hooks: Sequence[Hook], *args: Any) -> None:
        self._hooks = hooks
        self._args = args
        self._entered: list[tuple[Hook, AbstractContextManager[object]]] = []

    def enter(self) -> None:
        """If a hook raises, those before it are exited with that error, and it is raised."""
        try:
            for hook in self._hooks:
                manager = hook(*self._args)
                if not isinstance(manager, AbstractContextManager):
                    raise UsageError(f"the hook {_name(hook)} gave no plain context manager; {_PLAIN_ADVICE}")
                manager.__enter__()
                self._entered.append((hook, manager))
        except BaseException as error:
            self.exit(error)
            raise

    def exit(self, error: BaseException | None) -> None:
        """Exit the hooks that are still entered, and show each of them `error`."""
        traceback = None if error is None else error.__traceback__
        while self._entered:
            hook, manager = self._entered.pop()
            try:
                manager.__exit__(None if error is None else type(error), error, traceback)
            except BaseException as raised:
                if is_from_signal(raised):
                    raise
                # The collector closes an abandoned coroutine in another context, where no hook can reset a variable.
                if raised is not error and not isinstance(error, GeneratorExit):
                    message = "The hook %s failed on exit, which changes no outcome"
                    logger.error(message, _name(hook), exc_info=if_printable(raised))
            if error is not None:
                error.__traceback__ = traceback  # Passing through a generator has added the hook's frames.

    def __enter__(self) -> None:
        self.enter()

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        self.exit(error)
