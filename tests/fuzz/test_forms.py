"""Forms, against the encoders of urllib and of an HTTP client."""

import contextlib
import urllib.parse

import httpx2
from hypothesis import strategies as st
from starlette.requests import Request

from quiesce import QuiesceError
from quiesce.web import bodies, forms
from tests.support.fuzzing import fuzz, joined

ENCODED, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
VALUES = [*"aé€😀 +&=%;:'\"\\\r\n\0", "%41", "--", "\r\n--b"]
NAMES = [*"aé€ +&=%;:'[]", "; name=", "filename"]
OPTIONS = [
    *(";", "=", '"', "'", "*", "*0", "*1*", "%ff", "\\", "é", "; boundary=b", "; charset=", "; boundary", "; name"),
    *("utf-8", "utf-16", "utf-7", "latin-1", "hex", "rot13", "idna", "utf-8''", "9" * 5_000),
]
BODIES = [b"--b", b"--", b"\r\n", b"\n", b"a", b"=", b"&", b"%", b"%e9", b"\xff", b"\0", b"\xff\xfe", b"{", b": "]


def request(content_type):
    return Request({"type": "http", "headers": [(b"content-type", content_type.encode("latin-1"))]})


@fuzz(
    st.lists(st.tuples(joined(VALUES, 4), joined(VALUES, 4)), min_size=1, max_size=4),
    st.sampled_from(["utf-8", "gb18030"]),
)
def test_an_encoded_form_reads_back(pairs, charset):
    body = urllib.parse.urlencode(pairs, encoding=charset).encode()
    assert forms.form_in(request(f"{ENCODED}; charset={charset}"), body) == pairs


@fuzz(joined([*"a=&+%;é", "%4", "1", "%c3", "%A9", "%00", "%zz", "a" * 29_999]))
def test_any_query_is_read_as_urllib_reads_it_strictly(text):
    try:
        expected = urllib.parse.parse_qsl(text, keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        expected = "malformed-form"
    try:
        found = forms.parse_encoded(text)
    except QuiesceError as error:
        found = error.code
    assert found == expected


@fuzz(st.lists(st.tuples(joined(NAMES, 4).filter(bool), joined(VALUES, 6)), min_size=1, max_size=4))
def test_a_multipart_form_reads_back(pairs):
    sent = httpx2.Request("POST", "http://127.0.0.1", files=[(name, (None, value.encode())) for name, value in pairs])
    assert forms.form_in(request(sent.headers["content-type"]), sent.read()) == pairs


@fuzz(st.sampled_from([ENCODED, MULTIPART, "application/json"]), joined(OPTIONS, 6), joined(BODIES))
def test_any_body_under_any_content_type_is_read_or_refused(label, options, body):
    for parse in (forms.form_in, forms.parse_form, bodies.parse_json):
        with contextlib.suppress(QuiesceError):
            parse(request(label + options), body)


@fuzz(joined(OPTIONS, 6), joined(OPTIONS, 6), joined(BODIES))
def test_any_part_is_read_or_refused(disposition, options, data):
    head = f"Content-Disposition: form-data; name=a{disposition}\r\nContent-Type: text/plain{options}"
    with contextlib.suppress(QuiesceError):
        body = b"--b\r\n%s\r\n\r\n%s\r\n--b--" % (head.encode(), data)
        assert forms.form_in(request(f"{MULTIPART}; boundary=b"), body)
