"""The workflows that a host was given, and what storage needs to know of them."""

from collections.abc import Iterable

from quiesce.model.durations import micros
from quiesce.model.errors import UsageError
from quiesce.model.names import suggestion
from quiesce.model.schedules import Schedule
from quiesce.model.settings import InvalidSetting, Settings
from quiesce.runtime.declaration.definition import Definition
from quiesce.runtime.declaration.workflow import Workflow, definition_of
from quiesce.storage.cleanup.retention import Policy
from quiesce.storage.instances.claiming.flow_keys import ServedWorkflow
from quiesce.storage.schedules.outlook import Duties
from quiesce.storage.schedules.rows import Defined
from quiesce.storage.schema.instance import NO_HANDLER


class Catalog:
    def __init__(self, workflows: Iterable[object] = (), on_fault: Definition | None = None) -> None:
        """`on_fault` is the handler of each workflow that names none."""
        self.on_fault = on_fault
        if isinstance(workflows, Workflow) or not isinstance(workflows, Iterable):
            raise UsageError("Host takes a list of workflows, such as Host([fulfil])")
        self.versions: dict[tuple[str, int], Definition] = {}
        for definition in map(definition_of, workflows):
            if self.versions.setdefault((definition.name, definition.version), definition) is not definition:
                raise UsageError(
                    f"two workflows are named {definition.name} with version {definition.version}; "
                    "give one of them another name= or version="
                )
        self._add_handlers()
        self.latest = {name: self.versions[name, version] for name, version in sorted(self.versions)}
        """The highest version of each workflow."""
        self._schedules = self._find_schedules()

    def _add_handlers(self) -> None:
        """Add each handler that was not given itself, since its instances would otherwise wait for ever."""
        for first in [self.on_fault, *(definition.on_fault for definition in self.versions.values())]:
            handler = first
            while handler is not None and all(name != handler.name for name, _ in self.versions):
                self.versions[handler.name, handler.version] = handler
                handler = handler.on_fault

    def handler_of(self, definition: Definition) -> str | None:
        """The `on_fault` to store with the workflow's instances."""
        handler = definition.on_fault or self.on_fault
        if handler is None:
            return None
        return NO_HANDLER if handler.name == definition.name else handler.name

    def require(self, definition: Definition) -> None:
        """Raise UsageError unless the host has some version of this workflow."""
        if definition.name not in self.latest:
            raise UsageError(
                f"the workflow {definition.name} was not given to this host; add it to Host([...]), "
                "and use the setting `run` if other nodes should run it"
            )

    def served_workflows(self, settings: Settings) -> list[ServedWorkflow]:
        """Return the workflows that this node claims, as the setting `run` narrows them."""
        unknown = (settings.run or frozenset()) - self.latest.keys()
        if unknown:
            name = min(unknown)
            raise InvalidSetting(
                f"the setting run names {name!r}, which this host lacks{suggestion(name, self.latest)}"
            )
        served = [it for it in self.versions.values() if settings.run is None or it.name in settings.run]
        return [_served(definition, self.handler_of(definition)) for definition in served]

    def retention_policies(self) -> list[Policy]:
        return [Policy(it.name, it.retention, it.failed_retention) for it in self.latest.values()]

    def _find_schedules(self) -> dict[str, tuple[Schedule, Definition]]:
        """Collect the schedules of each workflow's highest version. Older ones only finish their instances."""
        found: dict[str, tuple[Schedule, Definition]] = {}
        for definition in self.latest.values():
            schedules = [trigger for trigger in definition.triggers if isinstance(trigger, Schedule)]
            for schedule in schedules:
                name = schedule.name or definition.name
                if name in found:
                    raise UsageError(f"two schedules are named {name}; give each its own name=")
                found[name] = schedule, definition
        return found

    def declarer_of(self, schedule: str) -> str | None:
        """The name of the workflow that declares a schedule with this name, if any does."""
        return self._schedules[schedule][1].name if schedule in self._schedules else None

    def schedules(self, settings: Settings) -> Duties:
        """Return the schedules that this node admits."""
        declared = []
        for name, (schedule, definition) in self._schedules.items():
            given = definition.encode_input(schedule.input, settings.max_payload)
            definition.normalise(given, settings.max_payload)  # An input that does not fit stops the start.
            declared.append(Defined(name, schedule, definition.name, definition.version, given))
        return Duties(declared, (name for name in self.latest if settings.run is None or name in settings.run))


def _served(definition: Definition, on_fault: str | None) -> ServedWorkflow:
    return ServedWorkflow(
        definition.name,
        definition.version,
        auto_resume=definition.auto_resume,
        timeout=None if definition.timeout is None else micros(definition.timeout),
        limits=definition.limits,
        is_fair=definition.fair_by is not None,
        on_fault=on_fault,
    )
