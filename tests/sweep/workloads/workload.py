"""A workload is a client's script, with the workflows that it needs."""

from collections.abc import Callable
from typing import NamedTuple

WORKLOADS = {}


def _any_slots(chance):
    return {"max_cycles": chance.choice([1, 2, 100, 100])}


class Workload(NamedTuple):
    name: str
    script: Callable
    workflows: tuple
    recoverables: tuple = ()
    """Each is made from its node."""
    settings: Callable = _any_slots
    """Gives the nodes' settings, by chance."""
    has_processes: bool = False


def workload(*workflows, **options):
    def register(script):
        WORKLOADS[script.__name__] = Workload(script.__name__, script, workflows, **options)

    return register
