"""Gives a worker its node's view of things, so that it finds the same modules and files."""

import contextlib
import functools
import importlib
import logging
import os
import pkgutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.machinery import PathFinder
from typing import Self

from quiesce.model.failures import PACKAGE_FOLDER

try:
    _FIRST_FOLDER = os.getcwd()
except OSError:
    _FIRST_FOLDER = ""
_PACKAGE_PARENT = os.path.dirname(PACKAGE_FOLDER.rstrip("/"))

STARTING_PATH = [*(os.path.join(_FIRST_FOLDER, it) for it in sys.path if isinstance(it, str)), _PACKAGE_PARENT]
"""The path by which the node imported quiesce, and so a worker does.

A folder that was added since, as `quiesce serve` adds the app's, may hide a module with a file such as `email.py`.
"""


def _import_path() -> list[str]:
    """Return `sys.path`, followed by where the node has imported from and may not find again by that path."""
    path = [entry for entry in sys.path if isinstance(entry, str)]
    # A relative entry has meant another folder if the node has changed folders since.
    earlier = [os.path.join(_FIRST_FOLDER, entry) for entry in path if not os.path.isabs(entry)]
    return [*path, *earlier, _PACKAGE_PARENT]


@functools.lru_cache(maxsize=1)
def _hidden_modules(path: tuple[str, ...]) -> list[str]:
    """The modules that the node imported by `STARTING_PATH`, and for which `path` would give other files."""
    hidden = []
    for found in pkgutil.iter_modules([entry for entry in path if entry not in STARTING_PATH]):
        file = getattr(sys.modules.get(found.name), "__file__", None)
        if file and _file_of(found.name, STARTING_PATH) == os.path.realpath(file) != _file_of(found.name, path):
            hidden.append(found.name)
    return hidden


def _file_of(module: str, path: Sequence[str]) -> str | None:
    spec = PathFinder.find_spec(module, path)
    return None if spec is None or spec.origin is None else os.path.realpath(spec.origin)


@dataclass(frozen=True)
class Setup:
    """It is sent with every attempt, since a worker is reused and its node may have changed any of this."""

    path: list[str]
    hidden_modules: list[str]
    """A worker imports these before it takes `path`, since the app may go on to import what needs them."""
    argv: list[str]
    folder: str | None
    environment: dict[bytes, bytes]
    log_levels: dict[str, int]

    @classmethod
    def of_this_process(cls) -> Self:
        try:
            folder = os.getcwd()
        except OSError:
            folder = None
        loggers = [logging.root, *logging.root.manager.loggerDict.copy().values()]
        levels = {it.name: it.level for it in loggers if isinstance(it, logging.Logger) and it.level}
        path = _import_path()
        return cls(path, _hidden_modules(tuple(path)), list(sys.argv), folder, dict(os.environb), levels)

    def apply(self, previous: Self | None) -> None:
        """Apply what has changed since `previous`. The rest stays as the worker's own imports have left it."""
        if self.folder is not None:
            with contextlib.suppress(OSError):
                os.chdir(self.folder)
        if previous is None or self.path != previous.path:
            for name in self.hidden_modules:
                importlib.import_module(name)
            sys.path[:] = self.path
        if previous is None or self.argv != previous.argv:
            sys.argv[:] = self.argv
        if previous is None or self.environment != previous.environment:
            for variable in os.environb.keys() - self.environment.keys():
                del os.environb[variable]
            os.environb.update((variable, value) for variable, value in self.environment.items() if variable)
        if previous is None or self.log_levels != previous.log_levels:
            for name in self.log_levels.keys() | (previous.log_levels if previous else ()):
                logging.getLogger(name).setLevel(self.log_levels.get(name, logging.NOTSET))
