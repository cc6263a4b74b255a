"""`--env-file`."""

import io
import os
import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from pathlib import Path

from dotenv.parser import parse_stream
from dotenv.variables import Variable, parse_variables

from quiesce.cli.files import read_text
from quiesce.model.errors import UsageError
from quiesce.model.settings import PREFIX

# Linux starts no process, and so no worker, with a longer variable.
_LIMIT = 128 * 1_024
_LIMIT_NAME = "the limit of 128KiB for an env file"


def load_env_file(path: Path) -> None:
    """Variables that are already set win, also where `${NAME}` stands for one."""
    outer = {_canonical(name): value for name, value in os.environ.items()}
    found: dict[str, str] = {}
    for where, name, value in _assignments(path):
        if name not in outer:
            found[name] = _expanded(where, name, value, ChainMap(outer, found))
    for name, value in found.items():
        try:
            os.environ[name] = value
        except UnicodeError:
            raise UsageError(f"{path}: this locale cannot hold the value of {name}; set PYTHONUTF8=1") from None


def _canonical(name: str) -> str:
    """A setting's variable is read in any letter case."""
    return name.upper() if name.upper().startswith(PREFIX) else name


def _assignments(path: Path) -> Iterator[tuple[str, str, str]]:
    """Each one's place, name and value. No message shows a value, since it may be a secret."""
    # Files that were joined have a byte-order mark each.
    text = read_text(str(path), path, _LIMIT, _LIMIT_NAME).replace("\ufeff", "")
    for line in parse_stream(io.StringIO(text, newline=None)):
        source = line.original.string
        blank_lines = source.removesuffix(source.lstrip()).count("\n")
        where = f"{path}, line {line.original.line + blank_lines}"
        # The parser takes anything for a name, such as all of `NAME:value`, or PowerShell's `$env:NAME`.
        if line.error or "\0" in source or not re.fullmatch(r"[\w.-]*", line.key or ""):
            raise UsageError(f"{where}: expected NAME=value, with closed quotes")
        if line.key is not None and line.value is not None:
            yield where, _canonical(line.key), line.value


def _expanded(where: str, name: str, value: str, known: Mapping[str, str]) -> str:
    parts = list(parse_variables(value))
    for part in parts if name.startswith(PREFIX) else ():
        # An empty setting takes its default, so a missing URL would start a new SQLite database.
        if isinstance(part, Variable) and part.default is None and part.name not in known:
            raise UsageError(f"{where}: {name} uses a variable that is not set; set it, or write ${{NAME:-default}}")
    pieces = [part.resolve(known) for part in parts]
    if sum(map(len, pieces)) > _LIMIT:
        raise UsageError(f"{where}: {name} expands past {_LIMIT_NAME}")
    return "".join(pieces)
