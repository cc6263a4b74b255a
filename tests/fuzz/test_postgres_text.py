"""URLs, against libpq and SQLAlchemy, and the values that quiesce binds itself, against a real server."""

import contextlib
import enum
import json

import psycopg
import pytest
import sqlalchemy as sa
from hypothesis import example
from hypothesis import strategies as st
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from quiesce import StartupError
from quiesce.model.settings import Settings
from quiesce.storage.backends.postgres.url import readings
from quiesce.storage.backends.statements import Statement
from quiesce.storage.backends.urls import database_for
from tests.support.fuzzing import fuzz, joined

WORDS = [*"aé+ :/?#@&=%,'\"\\[]", "%41", "%2F"]
URL_NOISE = [*"a1@:/?&=,[]%+#\0\ud800", "%41", "%ff", "::1", "host=", "port=", "password=", "timeout=", "dsn=", "ssl="]
SQL = [*"aé😀'\"\\%;?\n\x1a", "--", "/*", "$$", "$1", ":text", "::", "E'", "\\u0000", "\\x27", "%s", "{}"]
words = joined(WORDS, 4).filter(bool)


def escaped(text):
    return "".join(it if it in "a+" else "".join(f"%{byte:02X}" for byte in it.encode()) for it in text)


@fuzz(words, words, words, words, st.lists(st.sampled_from(["db", "db:1", "[::1]", "[::1]:2", "%2Ftmp"]), max_size=3))
def test_a_url_with_escapes_means_what_it_means_to_libpq(user, password, name, path, hosts):
    url = f"postgresql://{escaped(user)}:{escaped(password)}@{','.join(hosts)}/{escaped(name)}?sslcert={escaped(path)}"
    assert conninfo_to_dict(make_conninfo(**readings(url)[0])) == conninfo_to_dict(url)


@fuzz(words, words, words)
def test_a_url_that_sqlalchemy_writes_reads_back(user, password, path):
    url = sa.URL.create("postgresql+asyncpg", user, password, "db", 1, "shop", {"sslcert": path})
    expected = {"user": user, "password": password, "host": "db", "port": "1", "dbname": "shop", "sslcert": path}
    assert expected in readings(url.render_as_string(hide_password=False))


@fuzz(joined(URL_NOISE, 4), joined(URL_NOISE))
def test_any_url_is_read_or_refused_without_its_password(password, rest):
    try:
        assert readings(f"postgresql://me:secret{password}secret@{rest}")
    except StartupError as error:
        assert "secret" not in str(error)


class Colour(str, enum.Enum):  # noqa: UP042  Unlike a StrEnum's, its `str()` is not its value.
    RED = "red"


class Level(enum.IntEnum):
    HIGH = 3


@pytest.fixture(scope="module", params=["on", "off"])
def connection(request, postgres):
    url = f"{postgres.url()}?options=-c%20standard_conforming_strings%3D{request.param}"
    postgres.start()
    with contextlib.closing(database_for(Settings.of({"database_url": url})).connect()) as made:
        yield made


ECHO = "SELECT CAST(:text AS text), 0-CAST(:number AS bigint), CAST(:flag AS boolean), CAST(:items AS text), 'a::b'"
ECHOES = [Statement(sa.text(ECHO), hot=hot) for hot in (False, True)]


@example(Colour.RED, Level.HIGH, True, [Colour.RED])
@fuzz(st.none() | joined(SQL), st.integers(-(2**63) + 1, 2**63 - 1), st.booleans(), st.lists(joined(SQL), max_size=3))
def test_a_bound_value_comes_back_from_the_server(connection, text, number, flag, items):
    params = {"text": text, "number": number, "flag": flag, "items": items}
    connection.begin()
    try:
        answers = connection.gather(*((statement, params) for statement in ECHOES))
    finally:
        connection.rollback()
    for [(*plain, encoded, last)] in answers:
        assert (*plain, json.loads(encoded), last) == (text, -number, flag, items, "a::b")


@pytest.mark.parametrize("text", ["a\0'; SELECT 1 --", "\ud800"])
def test_text_that_the_server_cannot_hold_is_never_sent_cut_short(connection, text):
    with pytest.raises((psycopg.DataError, UnicodeError)):
        connection.rows(ECHOES[0], text=text, number=0, flag=True, items=[])
