"""A workflow's limits, and the keys under which an instance counts against them."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from quiesce.model.codec.plain import dumps, loads
from quiesce.model.names import derive
from quiesce.model.statuses import Hold
from quiesce.storage.schema.instance import Instance


class Limit(NamedTuple):
    """One `Concurrency` or `Rate`. `window` is a rate's length in microseconds."""

    hold: Hold
    limit: int
    window: int = 0
    function: str = ""
    """Describes its key function, and is empty if it has none."""
    suffix: str = ""
    """Keeps its keys apart from those of a similar limit, whose function may give the same values."""


@dataclass(frozen=True)
class Limits:
    """The limits of one workflow. Those of `concurrency` come first, and within a kind those with a key function."""

    entries: tuple[Limit, ...] = ()
    ordered: bool = False

    @functools.cached_property
    def signature(self) -> str | None:
        """Tells which limit each stored key is for. None without a list, when the keys are those of release 1.0."""
        if len(self.entries) == len({entry.hold for entry in self.entries}):
            return None
        return derive(*(f"{entry.hold} {entry.function} {entry.suffix}" for entry in self.entries))[:8]

    @functools.cached_property
    def _wanted(self) -> tuple[bool, bool, bool]:
        holds = {entry.hold for entry in self.entries}
        return Hold.CONCURRENCY in holds, Hold.RATE in holds, self.ordered

    def lacks_keys(self, instance: Instance) -> bool:
        """Whether the instance's flow keys differ from the set that these limits need."""
        if self._wanted != (bool(instance.concurrency_key), bool(instance.rate_key), bool(instance.order_key)):
            return True
        return keys_of(instance).signature != self.signature


class LimitKeys(NamedTuple):
    """An instance's keys, in the order of `Limits.entries`."""

    signature: str | None
    concurrency: Sequence[str]
    rate: Sequence[str]

    def encode(self) -> str | None:
        """The value of the column `limit_keys`."""
        return None if self.signature is None else dumps(list(self))


class FlowKeys(NamedTuple):
    """The keys under which an instance counts against its workflow's limits, and takes its turns."""

    concurrency: str | None = None
    rate: str | None = None
    order: str | None = None
    listed: str | None = None
    """The value of `Instance.limit_keys`."""
    fair: str | None = None

    @classmethod
    def of(cls, instance: Instance) -> "FlowKeys":
        limits = instance.concurrency_key, instance.rate_key, instance.order_key, instance.limit_keys
        return cls(*limits, instance.fair_key)

    def give_to(self, instance: Instance) -> None:
        instance.concurrency_key, instance.rate_key, instance.order_key, instance.limit_keys, instance.fair_key = self


NO_KEYS = FlowKeys()


def keys_of(instance: Instance) -> LimitKeys:
    return decode(instance.concurrency_key, instance.rate_key, instance.limit_keys)


def decode(concurrency_key: str | None, rate_key: str | None, limit_keys: str | None) -> LimitKeys:
    firsts = [concurrency_key] if concurrency_key else [], [rate_key] if rate_key else []
    if limit_keys is None:
        return LimitKeys(None, *firsts)
    keys = LimitKeys(*loads(limit_keys))
    # Release 1.0 replaces the keys that it knows, and leaves the list.
    return keys if (keys.concurrency[:1], keys.rate[:1]) == firsts else LimitKeys("", *firsts)


def without_suffix(name: str) -> str:
    """The name that the key would have under a single limit."""
    return name.partition(":")[0]


def combination_of(instance: Instance) -> str:
    """The name of a queue for the instances that need exactly the same keys to start."""
    keys = keys_of(instance)
    return derive("combination", *keys.concurrency, *(keys.rate if instance.started_at is None else ()))
