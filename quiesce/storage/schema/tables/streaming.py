"""The tables of streams."""

from quiesce.storage.schema.tables.base import CLUSTERED, Base, bigint_column, key_column, text_column


class StreamRow(Base, table=True):
    """One stream of an instance. `item_count` and `size` count what is not void, and `largest` is its largest chunk."""

    __tablename__ = "quiesce_streams"
    __table_args__ = CLUSTERED

    instance: str = key_column()
    name: str = key_column()
    last_offset: int = bigint_column()
    item_count: int = bigint_column()
    size: int = bigint_column()
    largest: int = bigint_column()
    revision: int = bigint_column()
    """Rises with each write of its items, checkpoints or retractions, so that a cycle can tell that one is lost."""


class StreamChunkRow(Base, table=True):
    """Consecutive items of one step, a line of JSON for each. A marker has `retracts_after` and no items."""

    __tablename__ = "quiesce_stream_chunks"

    instance: str = key_column()
    stream: str = key_column()
    last_offset: int = bigint_column(primary_key=True)
    step: str = text_column()
    item_count: int
    size: int = bigint_column()
    retracts_after: int | None = bigint_column()
    lines: str = text_column()


class StreamAttemptRow(Base, table=True):
    """Where a step's latest attempt began in a stream, and how many of its items its stored checkpoint covers."""

    __tablename__ = "quiesce_stream_attempts"
    __table_args__ = CLUSTERED

    instance: str = key_column()
    epoch: int = bigint_column(primary_key=True)
    step: str = key_column()
    stream: str = key_column()
    first_offset: int | None = bigint_column()
    kept: int | None = bigint_column()
