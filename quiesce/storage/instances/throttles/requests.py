"""What nodes ask of throttles. A batch only collects the requests, and `settling.settle` answers them together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeVar, TypeVarTuple

from quiesce.storage.instances.throttles.state import Limits
from quiesce.storage.schema.instance import Fence
from quiesce.storage.transaction.batch import Batch

T = TypeVar("T")
Args = TypeVarTuple("Args")


@dataclass(frozen=True, slots=True)
class Ticket:
    """Identifies one attempt to its throttle."""

    throttle: str
    limits: Limits
    fence: Fence
    step: str
    waiter_id: str
    """The same in every cycle, so that the step keeps its position."""
    token: str
    """The id of its place. An earlier attempt of the step may still hold another."""


@dataclass(slots=True)
class Answer:
    """Is filled in before the commit."""

    is_granted: bool = False
    nudges: int = 0
    reserved_steps: Sequence[str] = ()
    """The instance's steps for which the throttle is keeping a place."""


@dataclass(frozen=True, slots=True)
class Ask:
    """Take a place, or else join the line. For an attempt that has its place, check that it may still begin."""

    ticket: Ticket
    answer: Answer


@dataclass(frozen=True, slots=True)
class Begin:
    """The function has begun."""

    ticket: Ticket


@dataclass(frozen=True, slots=True)
class Release:
    """The attempt is over, or is no longer wanted."""

    ticket: Ticket
    answer: Answer
    counts_start: bool
    """Whether the function has begun, with no `Begin` sent."""
    hold: int
    """For how many microseconds no attempt may begin."""
    leaves_line: bool
    """Whether the attempt was still waiting. Otherwise a waiter with its id is a later attempt."""


@dataclass(frozen=True, slots=True)
class Decline:
    """The cycle leaves the step to the next one, with its position."""

    ticket: Ticket


@dataclass(frozen=True, slots=True)
class Review:
    """The throttle's timer is due."""

    throttle: str


@dataclass(frozen=True, slots=True)
class DropStrays:
    """Free the node's places, except those that it knows of."""

    throttle: str
    node: str
    is_known: Callable[[str], bool]


Request: TypeAlias = Ask | Begin | Release | Decline | Review | DropStrays


class Unsettled(list[Request]):
    """What a batch has asked of throttles. `consequences.settle` empties it."""


def send(batch: Batch, *requests: Request) -> None:
    batch.state(Unsettled).extend(requests)


def ask(batch: Batch, fence: Fence, ticket: Ticket) -> Answer:
    batch.owned(fence)
    answer = Answer()
    send(batch, Ask(ticket, answer))
    return answer


def release_with(
    batch: Batch, fence: Fence, release: Release, operation: Callable[[Batch, Fence, *Args], T], *args: *Args
) -> T:
    """Store an attempt's outcome, and give its place back in the same commit. That is done under a lost fence too."""
    send(batch, release)
    return operation(batch, fence, *args)
