import contextlib
import io
import os
import re
import subprocess
from unittest import mock

import pytest
from dotenv.parser import parse_stream
from dotenv.variables import Variable, parse_variables
from hypothesis import given, settings
from hypothesis import strategies as st

from quiesce import UsageError
from quiesce.cli import envfile
from quiesce.cli.envsyntax import BadLine, Reference, assignments, parts_of

PIECES = [*"Aé.='\"\\#n \t\n\r\0\x0b\xa0$:", "A=", "\nB=", "export ", "'A'", '"a b"', " #", "${", ":-", "}"]
texts = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
exhaustively = settings(max_examples=500, derandomize=True, deadline=None, database=None)


def as_dotenv_reads(text):
    """It takes anything for a name, such as PowerShell's `$env:NAME`, and quiesce refuses those."""
    found = []
    for binding in parse_stream(io.StringIO(text, newline=None)):
        source = binding.original.string
        line = binding.original.line + source.removesuffix(source.lstrip()).count("\n")
        if binding.error or "\0" in source or not re.fullmatch(r"[\w.-]*", binding.key or ""):
            return line
        if binding.key is not None and binding.value is not None:
            found.append((line, binding.key, binding.value))
    return found


def as_quiesce_reads(text):
    try:
        return list(assignments(text))
    except BadLine as error:
        return error.line


@exhaustively
@given(st.sampled_from(["", "A="]), texts)
def test_lines_are_read_as_python_dotenv_reads_them(start, text):
    assert as_quiesce_reads(start + text) == as_dotenv_reads(start + text)


@exhaustively
@given(st.lists(st.sampled_from(["${", "}", ":-", ":", "$", "A"]), max_size=12).map("".join))
def test_references_are_found_as_python_dotenv_finds_them(value):
    expected = [
        Reference(it.name, it.default) if isinstance(it, Variable) else it.value for it in parse_variables(value)
    ]
    assert [part for part in parts_of(value) if part != ""] == expected


@pytest.mark.parametrize(
    ("start", "repeated", "end"),
    [
        ("A=x", " ", "y"),
        ("A=x", "\t", ""),
        ("A", " ", "x"),
        ("export", " ", "'"),
        ("A='x'", " ", "y"),
        ("", "\n", "A=1"),
        ("A=", "${", ""),
        ("A=", "${", ":x}"),
        ("A=", "${B:-", ""),
        ('A="', '\\"', ""),
        ("A='", "a\n", ""),
    ],
)
def test_no_shape_of_file_takes_quadratic_time(tmp_path, monkeypatch, start, repeated, end):
    """At this size, quadratic time is hours, so the test would not end."""
    monkeypatch.setattr(envfile, "_LIMIT", 2**22)
    (tmp_path / ".env").write_text(start + repeated * (2**21 // len(repeated)) + end)
    with mock.patch.dict(os.environ), contextlib.suppress(UsageError):
        envfile.load_env_file(tmp_path / ".env")


def test_short_lines_cannot_multiply_one_long_value(tmp_path):
    lines = ["LONG=" + "x" * 2**16, *(f"COPY_{n}=${{LONG}}" for n in range(40))]
    (tmp_path / ".env").write_text("\n".join(lines))
    with mock.patch.dict(os.environ), pytest.raises(UsageError, match=r"line 33: .* past the limit of 2MiB"):
        envfile.load_env_file(tmp_path / ".env")


def test_the_longest_variable_is_one_with_which_a_process_still_starts(tmp_path):
    longest = "LONG=" + "é" * (2**16 - 3)
    (tmp_path / ".env").write_text(f"{longest}x", "utf-8")
    with mock.patch.dict(os.environ):
        with pytest.raises(UsageError, match="LONG expands past the limit of 128KiB"):
            envfile.load_env_file(tmp_path / ".env")
        (tmp_path / ".env").write_text(longest, "utf-8")
        envfile.load_env_file(tmp_path / ".env")
        subprocess.run(["true"], check=True)
