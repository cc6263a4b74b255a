"""Why a bulk action leaves an instance as it is."""

from enum import StrEnum


class Skip(StrEnum):
    """Where a repair of one instance is refused for the same reason, the value is the code of that refusal."""

    ENDED = "instance-ended"
    NOT_ENDED = "not-ended"
    NOT_RETRYABLE = "not-retryable"
    COMPENSATED = "compensated"
    NO_SUCH_STEP = "step-not-found"
    KEY_TAKEN = "key-taken"
    NEEDED_BY_PARENT = "needed-by-parent"
    IDLE = "idle"
    COMPENSATING = "compensating"
    ALREADY_PAUSED = "already-paused"
    NOT_PAUSED = "not-paused"
    WITH_PARENT = "with-parent"
    CHANGED = "changed"

    @property
    def words(self) -> str:
        """The reason for people. It reads well after a count of any size, as in `Skipped 3: ...`."""
        return _WORDS[self]


_WORDS = {
    Skip.ENDED: "already ended",
    Skip.NOT_ENDED: "not ended yet",
    Skip.NOT_RETRYABLE: "neither Faulted nor Cancelled",
    Skip.COMPENSATED: "compensated, so a retry needs a step to begin from",
    Skip.NO_SUCH_STEP: "no record of that step",
    Skip.KEY_TAKEN: "an unfinished instance has the same key",
    Skip.NEEDED_BY_PARENT: "needed by a parent that may run again",
    Skip.IDLE: "idle between two firings",
    Skip.COMPENSATING: "already compensating",
    Skip.ALREADY_PAUSED: "already paused",
    Skip.NOT_PAUSED: "not paused",
    Skip.WITH_PARENT: "already done together with the parent",
    Skip.CHANGED: "changed meanwhile, and no longer a match",
}
