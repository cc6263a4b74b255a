"""How the fuzz tests search: briefly and with a fixed seed, or at random for `FUZZ_EXAMPLES` examples each."""

import os

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

_EXAMPLES = os.environ.get("FUZZ_EXAMPLES")
_SETTINGS = settings(
    max_examples=int(_EXAMPLES or 60),
    derandomize=_EXAMPLES is None,
    deadline=None,
    database=None,
    print_blob=True,
    suppress_health_check=[HealthCheck.too_slow],
)


def fuzz(*strategies):
    return lambda test: _SETTINGS(given(*strategies)(test))


def joined(pieces, count=10):
    """Up to `count` of the pieces in a row. They reach much more of a parser than random characters do."""
    return st.lists(st.sampled_from(pieces), max_size=count).map(pieces[0][:0].join)
