"""The tables of rates, fair keys and throttles."""

from quiesce.storage.schema.tables.base import CLUSTERED, Base, bigint_column, index, key_column, text_column


class RateRow(Base, table=True):
    """The state of one flow key. `starts` is the JSON of a `storage.admission.windows.Window`."""

    __tablename__ = "quiesce_rates"
    __table_args__ = (index("rates_timed", "scope", "wake_at"),)

    key: str = key_column()
    scope: str = text_column()
    wake_at: int = bigint_column()
    expires_at: int = bigint_column()
    starts: str = text_column()


class FairPlaceRow(Base, table=True):
    """An instance that waits for its key's turn. `storage.admission.fair_queuing` says what the columns mean.

    It stands in for indexes on the instances, which a migration could not build without holding up live nodes.
    """

    __tablename__ = "quiesce_fair_places"
    __table_args__ = (
        index("fair_places_by_line", "line", "position"),
        index("fair_places_by_lane", "lane", "position"),
        CLUSTERED,
    )

    instance: str = key_column()
    lane: str = text_column()
    line: str = text_column()
    position: int = bigint_column()


class FairClockRow(Base, table=True):
    """The highest position that one writer has started in a lane. Each has its own row, so none waits for another."""

    __tablename__ = "quiesce_fair_clocks"
    __table_args__ = (index("fair_clocks_by_age", "scope", "at"), CLUSTERED)

    lane: str = key_column()
    writer: str = key_column()
    scope: str = text_column()
    position: int = bigint_column()
    at: int = bigint_column()


class ThrottleRow(Base, table=True):
    """A throttle that is in use. `state` is the JSON of a `storage.instances.throttles.state.State`."""

    __tablename__ = "quiesce_throttles"
    __table_args__ = (
        index("throttles_timed", "scope", "wake_at"),
        index("throttles_unserved", "scope", "unserved_since", where="unserved_since IS NOT NULL"),
    )

    scope: str = key_column()
    name: str = key_column()
    wake_at: int = bigint_column()
    unserved_since: int | None = bigint_column()
    """Set while it has waiters whose workflow is paused or has no node."""
    state: str = text_column()


class ThrottleWaiterRow(Base, table=True):
    """`storage.instances.throttles.state.Waiter` says what the columns mean. One that was passed over has no `line`."""

    __tablename__ = "quiesce_throttle_waiters"
    __table_args__ = (
        index("throttle_waiters_in_line", "line", "position", "id", where="line IS NOT NULL"),
        index("throttle_waiters_by_instance", "instance"),
        CLUSTERED,
    )

    id: str = key_column()
    line: str | None = text_column()
    position: int = bigint_column()
    instance: str = text_column()
    step: str = text_column()
    run: str = text_column()
    declined_in: int | None = bigint_column()
    concurrency: int | None
    rate: int | None
    period: int = bigint_column()
