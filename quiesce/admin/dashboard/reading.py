"""What every page needs in order to read: a limit on the time, and its place in a list."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator

from quiesce.admin.dashboard.visit import Visit
from quiesce.model.errors import DatabaseUnavailable, UsageError

_READ_TIMEOUT = 15


@contextlib.asynccontextmanager
async def reading(visit: Visit) -> AsyncIterator[None]:
    """Limit the time of a page's reads, so that the page reports an unavailable database and does not wait for it."""
    error = visit.node.monitor.error
    if error:
        raise DatabaseUnavailable(error)
    try:
        async with asyncio.timeout(_READ_TIMEOUT):
            yield
    except TimeoutError:
        raise DatabaseUnavailable(f"{visit.node.store.database.label} does not answer") from None


def cursor_of(visit: Visit, parts: int) -> list[int]:
    text = visit.request.query_params.get("cursor", "")
    if text and not re.fullmatch(r"\.".join([r"\d{1,19}"] * parts), text, re.ASCII):
        raise UsageError("cursor: it is not one that this page gave")
    return [min(int(part), 2**62) for part in text.split(".") if part]
