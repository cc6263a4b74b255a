"""The step that runs in a worker process. It has a file of its own, so that the worker imports little."""

import subprocess

from tests.chaos.ledger import new_run, note


def work_in_process(name, id, execution, node):
    run = new_run(execution)
    note("began", id, name, run, execution, node)
    subprocess.run(["sleep", "0.2"], check=True)
    return run
