"""The errors that quiesce raises. Each carries the stable code and HTTP status that routes answer with."""

from typing import Any


class QuiesceError(Exception):
    """The base of every error that quiesce raises.

    Attributes:
        code: The stable `code` of the problem response that a route answers this error with.
        http_status: The status of that response.
    """

    code = "error"
    http_status = 400
    _call: str | None = None
    """The name of the recorded call that would raise this error again on every replay, if there is one."""


class UsageError(QuiesceError, ValueError):
    """A workflow is declared wrongly, or a call has arguments that cannot work. The message shows the fix."""

    code = "invalid-request"


class StartupError(QuiesceError):
    """A host or client cannot start because of a setting or the database, or a host is used while not running."""

    code = "not-started"
    http_status = 503


class InvalidValue(QuiesceError, ValueError):
    """A value cannot be stored as JSON, or does not fit its declared type."""

    code = "invalid-value"
    http_status = 422
    _inherited_variable: str | None = None
    """The name of the variable that does not fit, if an earlier cycle stored it."""


class LimitExceeded(QuiesceError, ValueError):
    """A value, a name or an instance's number of records is past its limit. The message gives the limit."""

    code = "limit-exceeded"
    http_status = 413


class NotFound(QuiesceError, LookupError):
    """A call names a workflow, schedule, step, variable or node that does not exist.

    `code` tells the cases apart, as in `schedule-not-found`. For an instance, it is the subclass `InstanceNotFound`.
    """

    http_status = 404

    def __init__(self, message: str, code: str = "not-found") -> None:
        super().__init__(message)
        self.code = code


class InstanceNotFound(NotFound):
    """No instance has this id in this scope."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "instance-not-found")


class Conflict(QuiesceError):
    """The call contradicts what is stored, or the state of the node.

    `code` tells the cases apart. It is `id-conflict` when an id is submitted again with another input.
    """

    http_status = 409

    def __init__(self, message: str, code: str = "conflict", **members: Any) -> None:
        super().__init__(message)
        self.code = code
        self._members = members
        """Further fields of the problem response."""


class InstanceEnded(Conflict):
    """A signal was sent to an instance that has ended."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "instance-ended")


class NotWaiting(Conflict):
    """A signal was sent with `only_if_waiting` to an instance that is not waiting for it. It was not stored."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "not-waiting")


class StimulusQueueOverflow(QuiesceError):
    """The scope is paused, and already holds `max_paused_stimuli` submissions and signals.

    It is raised only under `overflow_policy="reject"`. Repeat the call after the resume.
    """

    code = "stimulus-queue-overflow"
    http_status = 429


class DatabaseUnavailable(QuiesceError):
    """The database is unreachable, locked or full.

    A write may have been stored all the same, so repeat it under the same id or idempotency key.
    """

    code = "database-unavailable"
    http_status = 503


class LockTimeout(QuiesceError, TimeoutError):
    """The timeout of `host.lock` ran out while another holder still had the lock."""


class PermanentError(QuiesceError):
    """Raise this in a step to fail it without using its remaining attempts.

    Example:
        if response.status_code == 400:
            raise PermanentError("the address is not valid")
    """


class RecordedError(QuiesceError):
    """The base of errors that are the stored outcome of a call. Every replay raises one again, so `Retry` skips it.

    Attributes:
        name: The name of the call.
    """

    def __init__(self, name: str, *details: object) -> None:
        super().__init__(name, *details)
        self.name = self._call = name


class StepFailed(RecordedError):
    """A step has failed and will not be tried again. `ctx.step` raises it, and the workflow may catch it.

    In the cycle that ran the step, the original exception is its `__cause__`. A replay has only the attributes.

    Attributes:
        name: The step's name.
        error_type: The class name of the exception that failed the last attempt.
        message: That exception's text.
    """

    def __init__(self, name: str, error_type: str, message: str) -> None:
        super().__init__(name, error_type, message)
        self.error_type = error_type
        self.message = message

    def __str__(self) -> str:
        return f"step {self.name!r} failed with {self.error_type}: {self.message}"


class StepAmbiguous(RecordedError):
    """An `at_most_once` step was cut off before its outcome was recorded, so it may or may not have taken effect.

    Attributes:
        name: The step's name.
    """

    def __str__(self) -> str:
        return f"step {self.name!r} began and has no recorded outcome; it is at_most_once, so it is not run again"


class WaitTimeout(RecordedError):
    """No signal came before the timeout of `ctx.wait` or `ctx.wait_any`.

    Attributes:
        name: The wait's name.
    """

    def __str__(self) -> str:
        return f"wait {self.name!r} timed out"


class ChildFailed(RecordedError):
    """A child workflow ended without a result.

    Attributes:
        name: The name of the parent's call that waited for it.
        instance_id: The child's id.
        status: The child's terminal status, such as `Faulted` or `Cancelled`.
        error_type: The class name of the child's error.
        message: That error's text.
    """

    def __init__(self, name: str, instance_id: str, status: str, error_type: str, message: str) -> None:
        super().__init__(name, instance_id, status, error_type, message)
        self.instance_id = instance_id
        self.status = status
        self.error_type = error_type
        self.message = message

    def __str__(self) -> str:
        return f"child {self.instance_id} of {self.name!r} is {self.status}: {self.error_type}: {self.message}"


class WorkflowFailed(QuiesceError):
    """`handle.result()` found that the instance has ended without a result.

    Attributes:
        instance_id: The instance's id.
        status: Its terminal status: `Faulted`, `Cancelled` or `Unreachable`.
        error_type: The class name of its error, or its status if it has no error.
        message: That error's text.
    """

    def __init__(self, instance_id: str, status: str, error_type: str, message: str) -> None:
        super().__init__(instance_id, status, error_type, message)
        self.instance_id = instance_id
        self.status = status
        self.error_type = error_type
        self.message = message

    def __str__(self) -> str:
        cause = self.message if self.error_type == self.status else f"{self.error_type}: {self.message}"
        return f"instance {self.instance_id} is {self.status}: {cause}"
