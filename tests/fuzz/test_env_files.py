"""Whole env files, against python-dotenv. `tests/unit/cli/test_env_syntax.py` does the same for single lines."""

import contextlib
import io
import os
from unittest import mock

import pytest
from dotenv import dotenv_values
from hypothesis import strategies as st

from quiesce import UsageError
from quiesce.cli.envfile import load_env_file
from tests.support.fuzzing import fuzz, joined

VALUES = [*"aé€ =#$:", "${A}", "${B}", "${C:-c d}", "\\n", "\\\\"]
BYTES = [b"A=", b"QUIESCE_A=", *(bytes([it]) for it in b"\n\r\0\x1a\xe9'\"\\}"), b"${", b"\xff\xfe", b"\xef\xbb\xbf"]
forms = st.sampled_from(["{}={}", "export {} = '{}'", '{}="{}" # note', '{}="{}\n"', "# {}={}"])
lines = st.builds(str.format, forms, st.sampled_from("ABC"), joined(VALUES, 4))


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("env") / ".env"

    def loaded(content):
        path.write_bytes(content)
        with mock.patch.object(os, "environ", {}):
            load_env_file(path)
            return os.environ

    return loaded


@fuzz(st.lists(lines, min_size=1), st.sampled_from(["\n", "\r\n"]), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_a_file_gives_what_python_dotenv_gives_however_it_is_saved(load, lines, ending, encoding):
    text = "\n".join(lines)
    with mock.patch.object(os, "environ", {}):
        expected = dotenv_values(stream=io.StringIO(text))
    assert load(text.replace("\n", ending).encode(encoding)) == expected


@fuzz(joined(BYTES))
def test_any_bytes_are_refused_or_give_what_an_environment_can_hold(load, content):
    with contextlib.suppress(UsageError):
        for name, value in load(content).items():
            assert "=" not in name
            assert b"\0" not in (name + value).encode()
