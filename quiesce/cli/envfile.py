"""Loads the file that `--env-file` names into the environment."""

import os
from collections import ChainMap
from collections.abc import Iterator, Mapping
from pathlib import Path

from quiesce.cli import envsyntax
from quiesce.cli.files import read_text
from quiesce.model.errors import UsageError
from quiesce.model.settings import PREFIX

# Linux refuses to start a process, such as a worker, with a longer variable.
_LIMIT = 128 * 1_024
_LIMIT_NAME = "the limit of 128KiB for an env file"
# Short lines that each name one long value would otherwise expand to gigabytes.
_TOTAL_LIMIT = 16 * _LIMIT


def load_env_file(path: Path) -> None:
    """Add a file's variables to the environment. A variable that is already set wins, in `${NAME}` references too."""
    environment = {_canonical(name): value for name, value in os.environ.items()}
    found: dict[str, str] = {}
    total = 0
    for where, name, value in _assignments(path):
        if name in environment:
            continue
        found[name] = _expanded(where, name, value, ChainMap(environment, found))
        total += len(found[name])
        if total > _TOTAL_LIMIT:
            raise UsageError(f"{where}: the values so far expand past the limit of 2MiB for all of an env file")
    for name, value in found.items():
        try:
            os.environ[name] = value
        except UnicodeError:
            raise UsageError(f"{path}: this locale cannot hold the value of {name}; set PYTHONUTF8=1") from None


def _canonical(name: str) -> str:
    """Return a setting's variable name in upper case, since settings are read in any case, and others unchanged."""
    return name.upper() if name.upper().startswith(PREFIX) else name


def _assignments(path: Path) -> Iterator[tuple[str, str, str]]:
    """Yield each assignment's location, name and value. No error message shows a value, since it may be a secret."""
    # A file made by concatenating others can have several byte-order marks.
    text = read_text(str(path), path, _LIMIT, _LIMIT_NAME).replace("\ufeff", "")
    try:
        for line, name, value in envsyntax.assignments(text):
            yield f"{path}, line {line}", _canonical(name), value
    except envsyntax.BadLine as error:
        raise UsageError(f"{path}, line {error.line}: expected NAME=value, with closed quotes") from None


def _expanded(where: str, name: str, value: str, known: Mapping[str, str]) -> str:
    pieces = []
    for part in envsyntax.parts_of(value):
        if isinstance(part, str):
            pieces.append(part)
        elif part.name in known:
            pieces.append(known[part.name])
        elif part.default is not None:
            pieces.append(part.default)
        elif name.startswith(PREFIX):
            # An empty setting takes its default, so a missing URL would start a new SQLite database.
            raise UsageError(f"{where}: {name} uses a variable that is not set; set it, or write ${{NAME:-default}}")
    # Characters are counted first, since the joined pieces could be gigabytes.
    if sum(map(len, pieces)) > _LIMIT or _size_in_environment(name, "".join(pieces)) > _LIMIT:
        raise UsageError(f"{where}: {name} expands past {_LIMIT_NAME}")
    return "".join(pieces)


def _size_in_environment(name: str, value: str) -> int:
    return len(f"{name}={value}\0".encode(errors="replace"))
