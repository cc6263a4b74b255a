"""The fixed vocabulary: statuses, and the events of an instance's log and of the audit log."""

from enum import Flag, StrEnum, auto


class Status(StrEnum):
    """The status of an instance. Finished, Faulted, Cancelled and Unreachable are terminal."""

    PENDING = "Pending"
    """Waiting for a node to claim it."""
    EXECUTING = "Executing"
    """Running on a node."""
    SUSPENDED = "Suspended"
    """Waiting for a signal, a timer, a retry or its children. It holds no worker."""
    INTERRUPTED = "Interrupted"
    """Stopped by a drain, and waiting for a node to continue it."""
    PAUSED = "Paused"
    """Stopped by an operator until it is resumed."""
    IDLE = "Idle"
    """The permanent instance of a schedule, between two firings."""
    FINISHED = "Finished"
    """Ended with a result."""
    FAULTED = "Faulted"
    """Ended with an error."""
    CANCELLED = "Cancelled"
    """Ended by a cancel."""
    UNREACHABLE = "Unreachable"
    """Never started, because an earlier stage of its parent failed."""

    @classmethod
    def _missing_(cls, value: object) -> "Status | None":
        return cls.__members__.get(str(value).strip().upper().replace("CANCELED", "CANCELLED"))


TERMINAL = frozenset({Status.FINISHED, Status.FAULTED, Status.CANCELLED, Status.UNREACHABLE})
CLAIMABLE = frozenset({Status.PENDING, Status.INTERRUPTED})


class Hold(StrEnum):
    """Why a claimable instance is not claimed yet."""

    DELAY = "delay"
    OPERATOR = "operator"
    SUSPECT = "suspect"
    PARENT = "parent"
    CONCURRENCY = "concurrency"
    RATE = "rate"
    ORDER = "ordered_by"
    CODE = "code"
    """The code that last ran it could not follow its records."""


class Event(StrEnum):
    """An entry in an instance's log."""

    SUBMITTED = "WorkflowSubmitted"
    DELAY_ENDED = "DelayEnded"
    FORKED = "WorkflowForked"
    STARTED = "ExecutionStarted"
    SUSPENDED = "WorkflowSuspended"
    WOKEN = "WorkflowWoken"
    INTERRUPTED = "WorkflowInterrupted"
    REQUEUED = "WorkflowRequeued"
    RELEASED = "ExecutionReleased"
    ORPHANED = "ExecutionOrphaned"
    PAUSED = "WorkflowPaused"
    RESUMED = "WorkflowResumed"
    RESTARTED = "WorkflowRestarted"
    RETRIED = "WorkflowRetried"
    FINISHED = "WorkflowFinished"
    FAULTED = "WorkflowFaulted"
    CANCELLED = "WorkflowCancelled"
    UNREACHABLE = "WorkflowUnreachable"
    COMPENSATING = "CompensationStarted"
    STEP_FAILED = "StepFailed"
    SIGNAL_RECEIVED = "SignalReceived"
    SIGNALS_UNREAD = "SignalsUnread"
    SIGNALS_PASSED_ON = "SignalsPassedOn"
    SIGNALS_TAKEN_OVER = "SignalsTakenOver"
    DEBOUNCED = "SubmissionDebounced"
    SIGNAL_REJECTED = "SignalRejected"
    CODE_MISMATCH = "CodeMismatch"
    FIRED = "ScheduleFired"
    FIRING_FINISHED = "FiringFinished"
    FIRING_FAILED = "FiringFailed"


class Audit(StrEnum):
    """An entry in the scope's audit log."""

    PAUSE = "RuntimePauseRequested"
    RESUME = "RuntimeResumeRequested"
    FORCE = "RuntimeForceRequested"
    PAUSE_LAPSED = "RuntimePauseLapsed"
    PAUSE_REASON_ADDED = "PauseReasonAdded"
    DRAIN_STARTED = "DrainStarted"
    DRAIN_COMPLETED = "DrainCompleted"
    NODE_LOST = "NodeLost"
    NODE_PAUSE = "NodePauseRequested"
    NODE_RESUME = "NodeResumeRequested"
    INSTANCE_CANCEL = "InstanceCancelRequested"
    INSTANCE_RETRY = "InstanceRetryRequested"
    INSTANCE_PAUSE = "InstancePauseRequested"
    INSTANCE_RESUME = "InstanceResumeRequested"
    INSTANCE_START = "InstanceStartRequested"
    INSTANCE_FORK = "InstanceForkRequested"
    INSTANCE_DELETE = "InstanceDeleteRequested"
    WORKFLOW_PAUSE = "WorkflowPauseRequested"
    WORKFLOW_RESUME = "WorkflowResumeRequested"
    SCHEDULE_PAUSE = "SchedulePauseRequested"
    SCHEDULE_RESUME = "ScheduleResumeRequested"
    SCHEDULE_TRIGGER = "ScheduleTriggerRequested"
    SCHEDULE_STORE = "ScheduleStoreRequested"
    SCHEDULE_DELETE = "ScheduleDeleteRequested"
    SCHEDULE_BACKFILL = "ScheduleBackfillRequested"
    SCHEDULE_CONFLICT = "ScheduleConflict"
    SCHEDULE_SKIPPED = "ScheduleOccurrencesSkipped"
    LOG_LEVEL = "LogLevelChanged"


class Kind(StrEnum):
    """The kind of call that a record belongs to."""

    STEP = "step"
    TRANSACTION = "transaction"
    SLEEP = "sleep"
    WAIT = "wait"
    CHILDREN = "children"
    SPAWN = "spawn"
    JOIN = "join"
    COMPENSATION = "compensation"


class StepStatus(StrEnum):
    """The status of the record of a step, a wait or another of a workflow's calls."""

    ARMED = "Armed"
    STARTED = "Started"
    WAITING = "Waiting"
    RETRYING = "Retrying"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"


class SignalCheck(StrEnum):
    """What the workflow's code has made of the payload that a wait consumed. Release 1.0 stores none of these."""

    UNCHECKED = "unchecked"
    ACCEPTED = "accepted"
    REFUSED = "refused"
    """It did not fit its type, so the wait raised InvalidValue."""
    SET_ASIDE = "set aside"
    """The wait is open again, and has signals that other code may still accept."""


class SourceState(StrEnum):
    """Whether an ingress source is delivering, and how its last pause or resume went."""

    RUNNING = "Running"
    PAUSING = "Pausing"
    PAUSED = "Paused"
    PAUSE_FAILED = "PauseFailed"
    RESUMING = "Resuming"
    RESUME_FAILED = "ResumeFailed"


class Trigger(StrEnum):
    """What began a drain."""

    STOP_SIGNAL = "HostStopSignal"
    DEACTIVATION = "ShellDeactivation"
    FORCE = "OperatorForce"


class Interruption(StrEnum):
    """Why a cycle was interrupted."""

    DEADLINE = "DeadlineBreach"
    FORCE = "OperatorForce"
    HANDOVER = "Handover"
    PERSISTENCE_FAILURE = "PersistenceFailure"


class DrainResult(StrEnum):
    """How a drain ended."""

    COMPLETED = "CompletedWithinDeadline"
    """No cycle had to be cancelled."""
    EXCEEDED = "DeadlineExceeded"
    """Cycles were still running at the deadline, and were cancelled."""
    FORCED = "Forced"
    """An operator's force, or a second Ctrl-C, cut the wait short."""
    ABORTED = "AbortedByUnhandledException"
    """The drain itself failed. Crash recovery takes over what it left."""


class QuiescenceReason(Flag):
    """Why a node starts no new work. Both flags can be set at once."""

    NONE = 0
    """The node accepts work."""
    ADMINISTRATIVE_PAUSE = auto()
    """An operator has paused the scope or this node. A resume clears it."""
    DRAIN = auto()
    """The node is draining. It stays set for the rest of the generation."""

    def __str__(self) -> str:
        return ", ".join(str(flag.name).title().replace("_", "") for flag in self) or "None"


def parse_quiescence_reason(text: str) -> QuiescenceReason:
    """Parse what `str` made of a reason, as it is stored in a node's row."""
    reason = QuiescenceReason.NONE
    for flag in QuiescenceReason:
        if str(flag) in text.split(", "):
            reason |= flag
    return reason
