"""Release 1.0, from the repository's history."""

import contextlib
import subprocess
import tempfile
from pathlib import Path

import click

COMMIT = "14c8de06b7b9f1d910e9cb475de61f3ed6a6ea7f"
ROOT = Path(__file__).parents[2]


class NoHistory(click.ClickException):
    """The benchmarks show it as one line, and tests skip with it."""


@contextlib.contextmanager
def checked_out():
    """A folder in which `quiesce` is release 1.0, and the tests and benchmarks are today's. Raises NoHistory."""
    try:
        archive = subprocess.run(["git", "archive", COMMIT, "quiesce"], cwd=ROOT, capture_output=True, check=True)
    except (FileNotFoundError, subprocess.CalledProcessError):
        advice = "use a clone with the whole history, or run `git fetch --unshallow`"
        raise NoHistory(f"git cannot read release 1.0; {advice}") from None
    with tempfile.TemporaryDirectory(prefix="quiesce-release-") as name:
        subprocess.run(["tar", "-x", "-C", name], input=archive.stdout, check=True)
        for package in ("benchmarks", "tests"):
            (Path(name) / package).symlink_to(ROOT / package)
        yield Path(name)
