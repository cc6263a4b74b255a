"""The tables of the writers' positions and receipts, and of the stored format."""

from quiesce.storage.schema.tables.base import CLUSTERED, Base, bigint_column, key_column, text_column


class PositionRow(Base, table=True):
    """The last position that each batch gave out. Rows are only added, so that no writer waits for another's."""

    __tablename__ = "quiesce_positions"
    __table_args__ = CLUSTERED

    scope: str = key_column()
    position: int = bigint_column(primary_key=True)
    writer: str = key_column()


class ReceiptRow(Base, table=True):
    """Each writer's last committed batch, which settles a commit whose answer was lost."""

    __tablename__ = "quiesce_receipts"

    writer: str = key_column()
    batch: int = bigint_column()
    at: int = bigint_column()


class FormatRow(Base, table=True):
    __tablename__ = "quiesce_format"

    identity: str = key_column()
    format: int
    oldest_format: int
    oldest_release: str = text_column()
