"""Encodes what `ctx.emit` is given, in a node or in a worker process."""

from typing import Any

from quiesce.model.codec.codec import codec_for
from quiesce.model.names import check_name


def encode_item(stream: str, value: object, max_payload: int) -> str:
    what = f"an item of the stream {check_name('the name of a stream', stream)!r}"
    return codec_for(Any).encode(value, what, max_payload, infer=True)
