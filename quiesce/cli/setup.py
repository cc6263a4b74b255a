"""`quiesce token` and `quiesce migrate`."""

from pathlib import Path

import click

from quiesce.cli.epilog import example
from quiesce.cli.loading import hosts_of, load_app
from quiesce.cli.options import chosen_settings, database_flags, user_name
from quiesce.cli.output import say
from quiesce.model.durations import seconds
from quiesce.model.errors import StartupError, UsageError
from quiesce.model.names import check_name
from quiesce.model.settings import Settings
from quiesce.storage.backends.sqlite.database import Sqlite
from quiesce.storage.backends.urls import database_for
from quiesce.storage.schema import schema
from quiesce.web.auth import INVOKE, MANAGE, READ, issue_token
from quiesce.web.secret import find_secret

_PERMISSIONS = {name.lower(): name for name in (MANAGE, READ, INVOKE)}


@click.command(epilog=example("token --subject ci --permission InvokeWorkflows --ttl 30d"))
@click.option("--subject", help="The name in the audit log.  [default: your user name]")
@click.option(
    "--permission",
    "permissions",
    multiple=True,
    default=[MANAGE],
    metavar="NAME",
    help=f"{MANAGE} (the default), {READ} or {INVOKE}. Repeatable.",
)
@click.option("--ttl", default="1h", metavar="DURATION", show_default=True, help="How long the token is valid.")
@database_flags
def token(
    subject: str | None, permissions: tuple[str, ...], ttl: str, database_url: str | None, env_file: Path | None
) -> None:
    """Print a bearer token for the admin routes."""
    subject = user_name() if subject is None else check_name("--subject", subject)
    granted: list[str] = []
    for given in permissions:
        names = given.replace(",", " ").split() or [given]  # An empty value is refused, not skipped.
        granted += map(_permission, names)
    lifetime = _lifetime(ttl)
    settings = Settings.resolve(chosen_settings(env_file, database_url=database_url))
    click.echo(issue_token(_secret(settings), settings.audience, subject, granted, lifetime))


def _permission(word: str) -> str:
    if word.lower() not in _PERMISSIONS:
        raise UsageError(f"--permission: {word!r:.60} is not one of {', '.join(_PERMISSIONS.values())}")
    return _PERMISSIONS[word.lower()]


def _lifetime(ttl: str) -> float:
    try:
        length = seconds(ttl)
    except ValueError as error:
        raise UsageError(f"--ttl: {error}") from None
    if length < 1:
        raise UsageError("--ttl is at least 1s")
    return length


def _secret(settings: Settings) -> str:
    if settings.admin_secret is not None:
        return settings.admin_secret.get_secret_value()
    if not settings.admin_auth:
        raise StartupError("admin_auth is off, so the admin routes need no token")
    if settings.oidc_issuer is not None:
        raise StartupError("tokens come from oidc_issuer; to make them here too, set QUIESCE_ADMIN_SECRET")
    database = database_for(settings)
    if isinstance(database, Sqlite) and database.path is not None:
        # No node would know a secret made beside a mistyped path.
        if not database.path.is_file():
            raise StartupError(
                f"there is no database at {database.path}; start the host or run `quiesce migrate` first, "
                "or set QUIESCE_ADMIN_SECRET"
            )
        secret = find_secret(settings, database)
        if secret is not None:
            return secret
    raise StartupError("the setting admin_secret is unset; set QUIESCE_ADMIN_SECRET to the secret of the nodes")


@click.command(epilog=example("migrate --database-url postgresql://owner@db/shop", "migrate app:host"))
@click.argument("target", metavar="[MODULE:HOST]", required=False)
@database_flags
def migrate(target: str | None, database_url: str | None, env_file: Path | None) -> None:
    """Create the tables, or bring them up to this release.

    Given a host, it uses that host's settings, such as a function in database_password.
    """
    chosen = chosen_settings(env_file, database_url=database_url)
    in_code = [{}] if target is None else [host._chosen for host in hosts_of(load_app(target))]
    for settings in in_code:
        _migrate(Settings.resolve(settings | chosen))


def _migrate(settings: Settings) -> None:
    database = database_for(settings)
    found = schema.ensure(database, migrate=True, wait=settings.startup_wait)
    say(f"The schema of {database.label} is up to date, at format {found.format}.")
