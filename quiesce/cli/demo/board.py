"""What the demo knows of its orders: the stored statuses, beside the work that this process has really done."""

import re
import time
from dataclasses import dataclass, field
from typing import Literal

from quiesce.admin import requests
from quiesce.admin.operations import Operations
from quiesce.cli.demo.shop import STEPS, Work, Workshop, fulfil, order_for
from quiesce.cli.options import read_pages
from quiesce.cli.output import words
from quiesce.model.errors import InstanceNotFound
from quiesce.model.names import counted
from quiesce.model.statuses import TERMINAL, Status, StepStatus
from quiesce.model.views import DrainOutcome, InstanceSummary, RuntimeState

DRAIN_DEADLINE = 2.0
FIRST_NUMBER = 1001
_REMEMBERED = 40

StepState = Literal["kept", "done", "running", "cut off", "to do"]


def _number(id: str) -> int | None:
    return int(found[1]) if (found := re.fullmatch(r"order-([0-9]{1,9})", id)) else None


@dataclass
class Row:
    id: str
    status: Status
    kept: list[str] = field(default_factory=list)
    """The steps that an earlier run recorded."""
    is_carried_over: bool = False
    work: dict[str, Work] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return words(self.id)

    @property
    def goods(self) -> str:
        return "" if (number := _number(self.id)) is None else str(order_for(number))

    def state(self, step: str) -> StepState:
        if (work := self.work.get(step)) is None:
            return "kept" if step in self.kept else "to do"
        if work.is_done:
            return "done"
        return "running" if self.status in (Status.EXECUTING, Status.PENDING) else "cut off"

    def steps(self, *states: StepState) -> list[str]:
        return [step for step in STEPS if self.state(step) in states]


class Board:
    def __init__(self) -> None:
        self.workshop: Workshop = {}
        self.rows: dict[str, Row] = {}
        self.carried_over: list[Row] = []
        self.next_number = FIRST_NUMBER
        self.finished = 0
        self.state: RuntimeState | None = None
        self.outcome: DrainOutcome | None = None

    async def recall(self, operations: Operations) -> None:
        """Read what earlier runs left, before this one can change it."""
        numbers = [_number(it.id) or 0 for it in await self._newest(operations)]
        self.next_number = max([FIRST_NUMBER - 1, *numbers]) + 1
        unfinished = {"workflow": fulfil.name, "status": list(set(Status) - TERMINAL), "every_page": True}
        for instance in reversed((await read_pages(operations.instances, unfinished, requests.InstanceQuery)).items):
            steps = (await operations.steps(instance.id, requests.Paging.of({}))).items
            kept = [step.name for step in steps if step.status is StepStatus.SUCCEEDED]
            self.rows[instance.id] = Row(instance.id, instance.status, kept, is_carried_over=True)
        self.carried_over = list(self.rows.values())

    async def refresh(self, operations: Operations) -> None:
        newest = {it.id: it.status for it in reversed(await self._newest(operations))}
        for id, status in newest.items():
            if id not in self.rows and (status not in TERMINAL or id in self.workshop):
                self.rows[id] = Row(id, status)
        for row in list(self.rows.values()):
            if row.id in newest:
                self._update(row, newest[row.id])
            elif row.status in TERMINAL:
                self._forget(row)
            else:
                try:
                    self._update(row, (await operations.instance(row.id)).status)
                except InstanceNotFound:
                    self._forget(row)
        self.state = (await operations.status()).state

    async def _newest(self, operations: Operations) -> list[InstanceSummary]:
        query = requests.InstanceQuery.of({"workflow": fulfil.name, "limit": _REMEMBERED})
        return (await operations.instances(query)).items

    def _update(self, row: Row, status: Status) -> None:
        self.finished += status is Status.FINISHED and row.status is not Status.FINISHED
        row.status, row.work = status, self.workshop.get(row.id, {})

    def _forget(self, row: Row) -> None:
        del self.rows[row.id]
        self.workshop.pop(row.id, None)

    def having(self, status: Status) -> list[Row]:
        return [row for row in self.rows.values() if row.status is status]

    @property
    def time_left(self) -> float | None:
        """Until the deadline, once a drain has begun."""
        if self.state is None or self.state.drain_started_at is None:
            return None
        return max(DRAIN_DEADLINE - (time.time() - self.state.drain_started_at.timestamp()), 0)

    @property
    def is_paused(self) -> bool:
        return self.state is not None and self.state.paused_at is not None

    def continuity(self) -> str | None:
        """Counted from the functions that were called, so a repeat would show."""
        if not (rows := self.carried_over):
            return None
        finished = sum(row.status is Status.FINISHED for row in rows)
        kept = sum(len(row.kept) for row in rows)
        repeated = sum(step in row.work for row in rows for step in row.kept)
        return (
            f"{finished} of {counted(len(rows), 'order')} from the last run finished: "
            f"{counted(kept, 'finished step')} kept, {repeated} repeated."
        )

    def farewell(self) -> list[str]:
        lines = []
        if (outcome := self.outcome) is not None:
            took = (outcome.completed_at - outcome.started_at).total_seconds()
            lost = len(outcome.persistence_failures)
            interrupted = counted(outcome.execution_cycles_force_cancelled_count, "order")
            stored = f"{lost} of them not stored" if lost else "all stored"
            lines.append(f"Drained in {took:.1f}s ({outcome.overall_result}): {interrupted} interrupted, {stored}.")
        if self.having(Status.INTERRUPTED):
            lines.append("Run the same command again: they continue, and no finished step is repeated.")
        return lines
