"""The types in the signatures of `Context` whose modules import SQLAlchemy.

Only `typing.get_type_hints` and the like ask for them, and could not find a name that is under `TYPE_CHECKING` alone.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlmodel import Session

    from quiesce.runtime.execution.context.engine import Engine

__all__ = ["Engine", "Session"]

_MODULES = {"Engine": "quiesce.runtime.execution.context.engine", "Session": "sqlmodel"}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)
