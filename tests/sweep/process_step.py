"""The step that runs in a worker process. It has a file of its own, so that the worker imports little."""

from tests.sweep.ledger import append


def work_in_process(ledger, began, emit):
    append(ledger, began)
    emit("out", began["step"])
    return began["run"]
