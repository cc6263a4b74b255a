"""The interface of whatever repairs the leftovers of work that died."""

import dataclasses
from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar, dataclass_transform

from quiesce.model.durations import Duration


@dataclass_transform()
class _FieldsAreDeclared:
    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        dataclasses.dataclass(cls)


class RecoveryState(_FieldsAreDeclared):
    """Unfinished work, and the action that began it. A subclass is a dataclass, not frozen, and adds its own fields."""

    node_id: str
    action_id: str


State = TypeVar("State", bound=RecoveryState)


class Recoverable(ABC, Generic[State]):
    name: str = ""
    """Its name in status and logs, if not that of its class."""
    interval: Duration | None = None
    """How often it runs, if not every `recovery_interval`."""

    @abstractmethod
    async def states(self) -> list[State]:
        """All work that is unfinished, running or not."""

    @abstractmethod
    async def recover(self, states: list[State]) -> None:
        """Repair the work whose action is no longer running. Not called when there is none."""
