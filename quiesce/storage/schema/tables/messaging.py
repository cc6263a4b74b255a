"""The tables of signals, asks and keyed submissions.

A row's `created_at` is that of its instance. It tells the instance from an earlier one with its id, whose rows the
retention of release 1.0 has left.
"""

from quiesce.storage.schema.tables.base import CLUSTERED, Base, bigint_column, index, key_column, text_column


class SignalRow(Base, table=True):
    """A consumed signal stays, without its payload, while its key can still stop a repeat."""

    __tablename__ = "quiesce_signals"
    __table_args__ = (
        index("signals_inbox", "instance", "name", "position", where="consumed_at IS NULL"),
        index("signals_unannounced", "scope", "position", where="announced_at IS NULL"),
        index("signals_buffered", "scope", "position", where="buffered_at IS NOT NULL"),
        index("signals_consumed", "scope", "consumed_at", where="consumed_at IS NOT NULL"),
    )

    instance: str = key_column()
    key: str = key_column()
    scope: str = text_column()
    name: str = text_column()
    position: int = bigint_column()
    source: str | None = text_column()
    buffered_at: int | None = bigint_column()
    announced_at: int | None = bigint_column()
    consumed_at: int | None = bigint_column()
    payload: str | None = text_column()
    sent_at: int | None = bigint_column()
    """None in a signal from release 1.0, whose position is its time."""
    passes_on: bool | None
    """Whether it came with a keyed submission, and so goes to a successor if it is left unread."""
    ask: str | None = text_column()
    """The id of the ask that sent it."""


class AskRow(Base, table=True):
    """A signal whose sender waits for a reply."""

    __tablename__ = "quiesce_asks"
    __table_args__ = (index("asks_by_instance", "instance"), index("asks_by_age", "scope", "updated_at"))

    id: str = key_column()
    instance: str = text_column()
    created_at: int = bigint_column()
    scope: str = text_column()
    signal: str = text_column()
    """The key of its signal's row."""
    updated_at: int = bigint_column()
    wait: str | None = text_column()
    """The name of the wait that has taken the signal."""
    mismatch: int | None = bigint_column()
    """While the signal is set aside: the id of its row among the mismatches."""
    rejection: str | None = text_column()
    reply: str | None = text_column()


class KeyRow(Base, table=True):
    """A keyed instance's place in its line. `storage.admission.key_lines.Place` says what the columns mean."""

    __tablename__ = "quiesce_keys"
    __table_args__ = (
        index("keys_by_instance", "instance"),
        index("keys_by_name", "scope", "submission_key", "created_at"),
        CLUSTERED,
    )

    line: str = key_column()
    number: int = bigint_column(primary_key=True)
    first_number: int = bigint_column()
    instance: str = text_column()
    created_at: int = bigint_column()
    scope: str = text_column()
    submission_key: str = text_column()
    due_at: int | None = bigint_column()
    debounced_since: int | None = bigint_column()


class FollowUpRow(Base, table=True):
    """Something to do once a keyed instance has ended. It outlasts an end that a node of release 1.0 has written."""

    __tablename__ = "quiesce_follow_ups"
    __table_args__ = CLUSTERED

    instance: str = key_column()
    id: str = key_column()
    created_at: int = bigint_column()
    line: str = text_column()
    signals: int
    """How many signals to pass on it stands for. With zero, it stands for a later instance that waits in the line."""
    inherited: bool
    """Whether those signals came from a predecessor."""


class AliasRow(Base, table=True):
    """The id of a keyed submission that was given an existing instance, kept so that a repeat is recognised."""

    __tablename__ = "quiesce_aliases"
    __table_args__ = (index("aliases_by_instance", "instance"), index("aliases_by_age", "scope", "at"), CLUSTERED)

    key: str = key_column()
    """`scope/id`, or `scope/id/hash` for the signal that a submission with this id has stored."""
    instance: str = text_column()
    created_at: int = bigint_column()
    scope: str = text_column()
    at: int = bigint_column()
