"""What steps did and what the client was told, in order. It is kept outside the database, and outlives each node."""

import json
import os
from types import SimpleNamespace


def append(path, fields):
    """One system call, so that a SIGKILL loses no line and the lines of several processes do not mix."""
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        os.write(descriptor, f"{json.dumps(fields)}\n".encode())
    finally:
        os.close(descriptor)


class Ledger:
    """With a `path`, each entry is also written there, for a run that has several processes."""

    def __init__(self, path=None):
        self.path = path
        self._entries = []

    def note(self, what, **fields):
        fields["what"] = what
        self._entries.append(fields)
        if self.path is not None:
            append(self.path, fields)

    def reload(self):
        """Take in what other processes have noted."""
        if self.path is not None and self.path.exists():
            self._entries = [json.loads(line) for line in self.path.read_text().splitlines()]

    def noted(self, what, **wanted):
        """The entries of one kind that have these fields, oldest first. Each has its `line`."""
        return [
            SimpleNamespace(line=line, **entry)
            for line, entry in enumerate(self._entries)
            if entry["what"] == what and wanted.items() <= entry.items()
        ]

    def __str__(self):
        return "\n".join(f"{line:4} {json.dumps(entry)}" for line, entry in enumerate(self._entries))
