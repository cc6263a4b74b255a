"""The records of some instances, without their values: a sample from which to describe many."""

from collections import defaultdict
from typing import NamedTuple

from sqlalchemy import select

from quiesce.model.durations import Micros
from quiesce.storage.backends.statements import Statement, among, param
from quiesce.storage.schema.tables import steps
from quiesce.storage.transaction.reader import Reader

INSTANCES = 200
RECORDS = 20_000
"""A sample ends at either limit."""


class Call(NamedTuple):
    recorded_at: Micros
    name: str
    kind: str
    status: str
    attempts: int
    started_at: Micros


_s = steps.c
_CALLS = Statement(
    select(_s.instance, *(_s[name] for name in Call._fields)).where(among(_s.instance, "keys")).limit(param("count")),
    packed=True,
)


def read(reader: Reader, keys: list[str]) -> dict[str, list[Call]]:
    """By key, the records of the first of these instances, in the order in which they were recorded."""
    found: defaultdict[str, list[Call]] = defaultdict(list)
    for key, *call in reader.rows(_CALLS, keys=keys[:INSTANCES], count=RECORDS):
        found[key].append(Call(*call))
    return {key: sorted(found[key]) for key in keys if key in found}
