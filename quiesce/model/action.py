"""The name of a piece of work on one node."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Action:
    """Names a piece of work on one node: an execution cycle, or a `host.action(...)` block.

    Store both fields on your own rows. A recoverable can then ask whether that work is still running, or has died.
    """

    node_id: str
    id: str
