"""Notices that a running node's tables have been dropped, or dropped and made anew."""

import logging

from quiesce.model.errors import DatabaseUnavailable
from quiesce.storage.backends.database import Statements
from quiesce.storage.schema import schema

logger = logging.getLogger("quiesce")

_REPLACED = "quiesce's tables were dropped and made anew, without this node's instances; restart the node"


class TableGuard:
    """Holds the outcome of the last check, which any thread may read."""

    def __init__(self, identity: str, label: str) -> None:
        self.fault: str | None = None
        """Why the tables cannot be used. Readiness shows it to anyone, so it does not name the database."""
        self._identity = identity
        self._label = label

    def check(self, db: Statements) -> None:
        """Look at the tables, and log any change. Raises DatabaseUnavailable if they cannot be used."""
        fault = self._find_fault(db)
        earlier = self.fault
        if fault is not None and fault != earlier:
            logger.error("This node has stopped using %s: %s", self._label, fault)
        elif fault is None and earlier is not None:
            logger.warning("The tables in %s are back", self._label)
        self.fault = fault
        self.raise_if_faulty()

    @property
    def error(self) -> str | None:
        """The fault, with the name of the database."""
        fault = self.fault
        return fault and f"cannot use {self._label}: {fault}"

    def raise_if_faulty(self) -> None:
        error = self.fault and self.error
        if error is not None:
            raise DatabaseUnavailable(error)

    def _find_fault(self, db: Statements) -> str | None:
        missing = schema.describe_missing_tables(db)
        if missing is not None:
            return missing
        found = schema.read(db)
        if found is None:
            return "the table quiesce_format is empty"
        return None if found.identity == self._identity else _REPLACED
