"""Durable workflows that you can stop at any moment.

Declare workflows with `workflow`, run them in a `Host`, and reach them from other processes with a `Client` or a
`SyncClient`. The public names are those in `__all__`: here, in `quiesce.testing`, and in each module of
`quiesce.integrations`.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from quiesce.host.client import Client
    from quiesce.host.group import HostGroup
    from quiesce.host.host import Host
    from quiesce.host.sync import SyncClient
    from quiesce.host.sync_handle import SyncHandle
    from quiesce.ingress.brokers.message import BrokerMessage
    from quiesce.ingress.brokers.nats import NatsSource
    from quiesce.ingress.brokers.rabbitmq import RabbitMqSource
    from quiesce.model.action import Action
    from quiesce.model.errors import (
        ChildFailed,
        Conflict,
        DatabaseUnavailable,
        InstanceEnded,
        InstanceNotFound,
        InvalidValue,
        LimitExceeded,
        LockTimeout,
        NotFound,
        NotWaiting,
        PermanentError,
        QuiesceError,
        StartupError,
        StepAmbiguous,
        StepFailed,
        StimulusQueueOverflow,
        UsageError,
        WaitTimeout,
        WorkflowFailed,
    )
    from quiesce.model.policies import Concurrency, Debounce, Rate, Retry, RetryAfter, Throttle
    from quiesce.model.schedules import Cron, Every, Firing
    from quiesce.model.signal import Signal
    from quiesce.model.statuses import QuiescenceReason, Status
    from quiesce.model.triggers import Http
    from quiesce.model.views import (
        AuditEntry,
        CheckReport,
        DrainOutcome,
        InstanceInfo,
        RuntimeStatus,
        ScheduleInfo,
        StepInfo,
    )
    from quiesce.recovery.recoverable import Recoverable, RecoveryState
    from quiesce.runtime.client.handle import Handle
    from quiesce.runtime.client.stream_reader import StreamItem
    from quiesce.runtime.declaration.workflow import Call, Workflow
    from quiesce.runtime.execution.context.child_types import Child, MemberReport, Stage, StageFailed, StageReport
    from quiesce.runtime.execution.context.context import Context
    from quiesce.runtime.machines import After, MachineSnapshot, On, State, StateMachine, Transition
    from quiesce.runtime.quiescence_signal import QuiescenceSignal
    from quiesce.runtime.sources.ingress_source import IngressSource, Intake
    from quiesce.runtime.workflow_decorator import workflow
    from quiesce.web.event_stream import EventStream

__all__ = [
    "Action",
    "After",
    "AuditEntry",
    "BrokerMessage",
    "Call",
    "CheckReport",
    "Child",
    "ChildFailed",
    "Client",
    "Concurrency",
    "Conflict",
    "Context",
    "Cron",
    "DatabaseUnavailable",
    "Debounce",
    "DrainOutcome",
    "EventStream",
    "Every",
    "Firing",
    "Handle",
    "Host",
    "HostGroup",
    "Http",
    "IngressSource",
    "InstanceEnded",
    "InstanceInfo",
    "InstanceNotFound",
    "Intake",
    "InvalidValue",
    "LimitExceeded",
    "LockTimeout",
    "MachineSnapshot",
    "MemberReport",
    "NatsSource",
    "NotFound",
    "NotWaiting",
    "On",
    "PermanentError",
    "QuiesceError",
    "QuiescenceReason",
    "QuiescenceSignal",
    "RabbitMqSource",
    "Rate",
    "Recoverable",
    "RecoveryState",
    "Retry",
    "RetryAfter",
    "RuntimeStatus",
    "ScheduleInfo",
    "Signal",
    "Stage",
    "StageFailed",
    "StageReport",
    "StartupError",
    "State",
    "StateMachine",
    "Status",
    "StepAmbiguous",
    "StepFailed",
    "StepInfo",
    "StimulusQueueOverflow",
    "StreamItem",
    "SyncClient",
    "SyncHandle",
    "Throttle",
    "Transition",
    "UsageError",
    "WaitTimeout",
    "Workflow",
    "WorkflowFailed",
    "workflow",
]

# Each name is imported at its first use, so that declaring workflows, or a worker process, loads no database layer.
_NAMES_BY_MODULE = {
    "host.client": ["Client"],
    "host.group": ["HostGroup"],
    "host.host": ["Host"],
    "host.sync": ["SyncClient"],
    "host.sync_handle": ["SyncHandle"],
    "ingress.brokers.message": ["BrokerMessage"],
    "ingress.brokers.nats": ["NatsSource"],
    "ingress.brokers.rabbitmq": ["RabbitMqSource"],
    "model.action": ["Action"],
    "model.errors": [
        "ChildFailed",
        "Conflict",
        "DatabaseUnavailable",
        "InstanceEnded",
        "InstanceNotFound",
        "InvalidValue",
        "LimitExceeded",
        "LockTimeout",
        "NotFound",
        "NotWaiting",
        "PermanentError",
        "QuiesceError",
        "StartupError",
        "StepAmbiguous",
        "StepFailed",
        "StimulusQueueOverflow",
        "UsageError",
        "WaitTimeout",
        "WorkflowFailed",
    ],
    "model.policies": ["Concurrency", "Debounce", "Rate", "Retry", "RetryAfter", "Throttle"],
    "model.schedules": ["Cron", "Every", "Firing"],
    "model.signal": ["Signal"],
    "model.statuses": ["QuiescenceReason", "Status"],
    "model.triggers": ["Http"],
    "model.views": [
        "AuditEntry",
        "CheckReport",
        "DrainOutcome",
        "InstanceInfo",
        "RuntimeStatus",
        "ScheduleInfo",
        "StepInfo",
    ],
    "recovery.recoverable": ["Recoverable", "RecoveryState"],
    "runtime.client.handle": ["Handle"],
    "runtime.client.stream_reader": ["StreamItem"],
    "runtime.declaration.workflow": ["Call", "Workflow"],
    "runtime.execution.context.child_types": ["Child", "MemberReport", "Stage", "StageFailed", "StageReport"],
    "runtime.execution.context.context": ["Context"],
    "runtime.machines": ["After", "MachineSnapshot", "On", "State", "StateMachine", "Transition"],
    "runtime.quiescence_signal": ["QuiescenceSignal"],
    "runtime.sources.ingress_source": ["IngressSource", "Intake"],
    "runtime.workflow_decorator": ["workflow"],
    "web.event_stream": ["EventStream"],
}
_MODULES = {name: f"quiesce.{module}" for module, names in _NAMES_BY_MODULE.items() for name in names}


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # A type checker would accept every misspelt name.

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        # A node must not import a name later, when that would stall its event loop or a deploy has replaced the files.
        for wanted in __all__ if name in ("Host", "HostGroup") else [name]:
            globals()[wanted] = getattr(importlib.import_module(_MODULES[wanted]), wanted)
        return globals()[name]
