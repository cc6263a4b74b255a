"""The type of what a `ctx` call returns, which does nothing until it is awaited."""

from collections.abc import Coroutine
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")
Pending: TypeAlias = Coroutine[Any, Any, T]
