"""The `quiesce` command."""

import click

from quiesce.cli.commands import Commands
from quiesce.cli.epilog import example


@click.group(
    "quiesce",
    cls=Commands,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "max_content_width": 110,
        # A setting's own name then works as its flag: --drain_deadline is --drain-deadline.
        "token_normalize_func": lambda word: word.strip().lower().replace("_", "-"),
    },
    epilog=example("demo", "serve app:host", "instances list --status faulted"),
)
@click.version_option(package_name="quiesce")
def main() -> None:
    """Durable workflows that you can stop at any moment.

    Only serve and demo run a node. The others work on the database, so they need none.
    """
