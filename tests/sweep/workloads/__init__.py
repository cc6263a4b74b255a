"""The workloads, by name. Each is small, since a sweep runs it twice for each of its commits."""

from tests.sweep.workloads import children, limits, messages, operators, recovery, schedules, steps
from tests.sweep.workloads.workload import WORKLOADS

__all__ = ["WORKLOADS", "children", "limits", "messages", "operators", "recovery", "schedules", "steps"]
