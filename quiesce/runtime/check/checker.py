"""Goes through the unfinished instances of a scope, and replays a sample of them or all."""

from collections import Counter
from collections.abc import Callable

from quiesce.model.statuses import Status
from quiesce.model.views import CheckReport
from quiesce.runtime.check.diagnosis import Finding, generalised
from quiesce.runtime.check.findings import FindingTally, make_report
from quiesce.runtime.check.replay_thread import ReplayThread
from quiesce.runtime.check.stored_schedules import check_stored_schedules
from quiesce.runtime.execution.services import NodeServices
from quiesce.storage.instances.claiming import flow_keys
from quiesce.storage.reports import unfinished
from quiesce.storage.reports.unfinished import Stored
from quiesce.storage.schema.instance import UNBOUND, Instance

OnProgress = Callable[[int, int], None]
"""Is given how many instances are done, and about how many there are."""

_FIRST_OF_A_SHAPE = 20
_THEN_ONE_IN = 100


class Checker:
    """One check. With `replays_all` it samples nothing."""

    def __init__(self, services: NodeServices, format: int, replays_all: bool) -> None:
        self._services = services
        self._format = format
        self._replays_all = replays_all
        self._thread = ReplayThread(services)
        self._checked = 0
        self._skipped = 0
        self._seen: Counter[int] = Counter()
        """How many instances of each shape have come so far."""
        self._failing_shapes: set[int] = set()
        self._hung_shapes: dict[int, Finding] = {}
        self._tally = FindingTally()

    async def run(self, on_progress: OnProgress) -> CheckReport:
        store = self._services.store
        try:
            total = await store.read(unfinished.count)
            on_progress(0, total)
            if self._format > 1:  # Format 1 has no stored schedules.
                await check_stored_schedules(self._services, self._tally)
            page = await store.read(unfinished.read_keys, None)
            while True:
                for group in page.groups:
                    await self._check_group(await store.read(unfinished.read_group, group, self._format))
                    on_progress(self._checked + self._skipped, total)
                if page.last_key is None:
                    return make_report(self._checked, self._skipped, self._tally.findings())
                page = await store.read(unfinished.read_keys, page.last_key)
        finally:
            self._thread.close()

    async def _check_group(self, group: list[Stored]) -> None:
        sample: list[Stored] = []
        others: list[Stored] = []
        for stored in group:
            unserved = self._unserved(stored.instance)
            instance = stored.instance
            if unserved is not None:
                self._note(instance, [unserved])
            elif flow_keys.lacks_defaults(instance.version, instance.firing, instance.started_at, executions=0):
                # No code has seen its input yet, so it has no past to follow. A fork has one, and is replayed.
                self._note(instance, [])
            elif self._replays_all or self._is_in_sample(stored):
                sample.append(stored)
            else:
                others.append(stored)
        await self._replay(sample)
        # Once one instance of a shape has failed, the count of those that do is worth the time.
        suspects = [stored for stored in others if _shape(stored) in self._failing_shapes]
        await self._replay(suspects)
        self._skipped += len(others) - len(suspects)

    def _unserved(self, instance: Instance) -> Finding | None:
        catalog = self._services.catalog
        if instance.workflow not in catalog.latest:
            return Finding("unserved", "this code has no such workflow")
        if instance.version != UNBOUND and (instance.workflow, instance.version) not in catalog.versions:
            return Finding("unserved", f"this code lacks its version {instance.version}")
        return None

    def _is_in_sample(self, stored: Stored) -> bool:
        shape = _shape(stored)
        self._seen[shape] += 1
        return self._seen[shape] <= _FIRST_OF_A_SHAPE or self._seen[shape] % _THEN_ONE_IN == 0

    async def _replay(self, instances: list[Stored]) -> None:
        left = self._without_known_to_hang(instances)
        while left:
            findings = await self._thread.examine(left)
            if self._thread.is_blocked:
                self._thread.close()
                self._thread = ReplayThread(self._services)
            for stored in left:
                if stored.instance.key in findings:
                    self._note_replayed(stored, findings[stored.instance.key])
            left = self._without_known_to_hang([stored for stored in left if stored.instance.key not in findings])

    def _without_known_to_hang(self, instances: list[Stored]) -> list[Stored]:
        """Count as hung the instances that are shaped like one that hung, since each would take as long again."""
        if not self._hung_shapes:
            return instances
        left = []
        for stored in instances:
            hung = self._hung_shapes.get(_shape(stored))
            if hung is None:
                left.append(stored)
            else:
                self._note(stored.instance, [hung])
        return left

    def _note_replayed(self, stored: Stored, findings: list[Finding]) -> None:
        self._note(stored.instance, findings)
        for finding in findings:
            if finding.kind == "hung":
                self._hung_shapes[_shape(stored)] = finding
            if finding.kind != "added" and not self._replays_all:
                self._failing_shapes.add(_shape(stored))

    def _note(self, instance: Instance, findings: list[Finding]) -> None:
        self._checked += 1
        for finding in findings:
            self._tally.add(instance.workflow, finding, instance.id)


def _shape(stored: Stored) -> int:
    """Equal for instances that have made the same calls with the same outcomes, however long their loops were."""
    instance = stored.instance
    calls = frozenset((generalised(record.name), record.kind, record.status) for record in stored.records.values())
    return hash((instance.workflow, instance.version, instance.status == Status.SUSPENDED, instance.ending, calls))
