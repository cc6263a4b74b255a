"""The rights that the upgrade page asks for are enough for a role that had rights on single tables of 1.0."""

import pytest
from sqlalchemy import make_url, text
from sqlalchemy.exc import DBAPIError
from sqlmodel import Session

from tests.compatibility.test_promises import RELEASES, restore
from tests.support.hosts import make_host
from tests.support.sql import engine_for

pytestmark = [pytest.mark.unmigrated, pytest.mark.parametrize("database_url", ["postgres"], indirect=True)]


def execute(url, statement):
    with engine_for(url) as engine, engine.begin() as connection:
        connection.execute(text(statement))


async def test_a_role_that_submits_in_its_sessions_needs_only_the_grants_of_the_upgrade_page(database_url):
    restore(RELEASES[0], database_url)
    role = f"app_{make_url(database_url).database}"
    execute(database_url, f"CREATE ROLE {role} LOGIN")
    execute(database_url, f"GRANT SELECT, INSERT, UPDATE ON ALL TABLES IN SCHEMA public TO {role}")

    async def submit_and_signal(id, **options):
        with engine_for(make_url(database_url).set(username=role).render_as_string()) as engine, Session(engine) as app:
            handle = await host.submit("order", id=id, session=app, **options)
            await handle.signal("packed", session=app)
            app.commit()
        return await handle.describe()

    async with make_host(database_url) as host:
        with pytest.raises(DBAPIError, match="permission denied for table quiesce_positions"):
            await submit_and_signal("refused")
        execute(database_url, f"GRANT SELECT, INSERT ON quiesce_positions TO {role}")
        assert (await submit_and_signal("plain")).status == "Pending"
        execute(database_url, f"GRANT SELECT, INSERT, UPDATE ON quiesce_labels TO {role}")
        assert (await submit_and_signal("labelled", labels={"customer": "42"})).labels == {"customer": "42"}
