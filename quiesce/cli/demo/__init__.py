"""`quiesce demo`."""

from pathlib import Path

import click

from quiesce.cli.epilog import example
from quiesce.cli.options import chosen_settings, database_flags, scope_flag


@click.command(epilog=example("demo", "demo --port 9000 --database-url sqlite:///demo.db"))
@click.option(
    "--port", type=click.IntRange(0, 65535), help="The dashboard's port on 127.0.0.1.  [default: 8000, or a free one]"
)
@database_flags
@scope_flag
def demo(port: int | None, env_file: Path | None, **flags: str | None) -> None:
    """Watch orders survive a stop.

    Runs an order workflow that feeds itself. Press Ctrl-C to see the drain, then run it again to see the interrupted
    orders continue.
    """
    # No other command should pay for importing the live view.
    from quiesce.cli.demo.run import run_demo

    run_demo(port, chosen_settings(env_file, **flags))
