"""Each batch signs a receipt, which tells whether it was committed when the answer to its commit is lost."""

from typing import Any

from sqlalchemy import text

from quiesce.model.names import new_id
from quiesce.storage.backends.database import Connection
from quiesce.storage.backends.statements import Query, Statement
from quiesce.storage.schema.scope import Clock

_RECEIPT = "INSERT INTO quiesce_receipts (writer, batch, at) VALUES (:writer, :batch, :at) ON CONFLICT (writer) DO "
_SIGNING = _RECEIPT + "UPDATE SET batch = excluded.batch, at = excluded.at"
_SIGN = Statement(text(_SIGNING), hot=True)
_MOVE_AND_SIGN = Statement(
    text(f"WITH earlier AS (DELETE FROM quiesce_receipts WHERE writer = :earlier) {_SIGNING}"),
    sqlite=text("SELECT NULL"),
    hot=True,
)
# An upsert, not a read: it waits for the transaction in doubt to end, even if that one made the row.
_LAST_SIGNED = Statement(text(_RECEIPT + "UPDATE SET at = excluded.at RETURNING batch"))

_COMMITS_PER_ROW = 50
"""While any session holds an old snapshot, each update of a row must read through all its earlier versions."""


class Receipts:
    """The receipts of one writer: a row that holds the number of its last committed batch, under a changing key."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._writer = new_id()
        self._number = 0
        self._commits = 0
        self._earlier: str | None = None
        """The key of the row that the next commit deletes."""

    def sign_next(self) -> Query:
        """The statement with which the next batch stores its number."""
        self._number += 1
        if self._earlier is None:
            return _SIGN, self._receipt()
        return _MOVE_AND_SIGN, self._receipt() | {"earlier": self._earlier}

    def note_commit(self) -> None:
        """The batch that signed last is known to have been committed."""
        self._commits += 1
        self._earlier = None
        if self._commits % _COMMITS_PER_ROW == 0:
            self._earlier, self._writer = self._writer, new_id()

    def is_last_committed(self, db: Connection) -> bool:
        """Whether the batch that signed last was committed. This commits the transaction that is open on `db`."""
        signed: int = db.value(_LAST_SIGNED, **self._receipt() | {"batch": 0})
        db.commit()
        if signed == self._number:
            self.note_commit()
        return signed == self._number

    def _receipt(self) -> dict[str, Any]:
        return {"writer": self._writer, "batch": self._number, "at": self._clock.now()}
