"""Release 1.0, built and installed from its commit."""

import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path

import click

COMMIT = "14c8de06b7b9f1d910e9cb475de61f3ed6a6ea7f"
ROOT = Path(__file__).parents[2]
# The dependencies are this environment's, so that nothing is downloaded.
_INSTALL = ["install", "--quiet", "--disable-pip-version-check", "--no-index", "--no-deps", "--no-build-isolation"]


class NoHistory(click.ClickException):
    """The benchmarks show it as one line, and tests skip with it."""


@contextlib.contextmanager
def installed_release():
    """A folder in which `quiesce` is release 1.0, and the tests and benchmarks are today's. Raises NoHistory."""
    with tempfile.TemporaryDirectory(prefix="quiesce-release-") as name:
        source, folder = Path(name) / "source.tar", Path(name) / "installed"
        try:
            subprocess.run(["git", "archive", "--output", source, COMMIT], cwd=ROOT, capture_output=True, check=True)
        except (FileNotFoundError, subprocess.CalledProcessError):
            advice = "use a clone with the whole history, or run `git fetch --unshallow`"
            raise NoHistory(f"git cannot read release 1.0; {advice}") from None
        subprocess.run([sys.executable, "-m", "pip", *_INSTALL, "--target", folder, source], check=True)
        for package in ("benchmarks", "tests"):
            (folder / package).symlink_to(ROOT / package)
        yield folder
