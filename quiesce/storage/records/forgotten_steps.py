"""Copies of the records that retries have forgotten, kept only so that people can see what ran before."""

from collections.abc import Sequence

from sqlalchemy import BigInteger, cast, delete, func, insert, select, tuple_

from quiesce.storage.backends.statements import Statement, among, param
from quiesce.storage.schema.instance import Instance
from quiesce.storage.schema.tables import forgotten_steps, steps
from quiesce.storage.transaction.batch import Batch

KEPT = 500
"""How many an instance keeps, the latest."""
PREVIEW = 4_000
"""A stored value is copied or shown up to one character past this, which shows that there is more."""

_s, _f = steps.c, forgotten_steps.c
_made = {
    "created_at": cast(param("created_at"), BigInteger),
    "retry": cast(param("retry"), BigInteger),
    "preview": func.substr(_s.value, 1, PREVIEW + 1),
}
_copies = select(*(_made[name] if name in _made else _s[name] for name in _f.keys()))  # noqa: SIM118
_COPY = Statement(
    insert(forgotten_steps).from_select(_f.keys(), _copies.where(_s.instance == param("key"), among(_s.name, "names")))
)
_its_own = (_f.instance == param("key"), _f.created_at == param("created_at"))
_latest = select(_f.retry, _f.name).where(*_its_own).order_by(_f.retry.desc(), _f.recorded_at.desc()).limit(KEPT)
_TRIM = Statement(delete(forgotten_steps).where(*_its_own, tuple_(_f.retry, _f.name).not_in(_latest.correlate(None))))


def keep(batch: Batch, instance: Instance, names: Sequence[str]) -> None:
    """Copy the records with these names, oldest first, before a retry deletes or changes them."""
    if names:
        its_own = {"key": instance.key, "created_at": instance.created_at}
        batch.run(_COPY, **its_own, retry=instance.logged, names=list(names[-KEPT:]))
        batch.run(_TRIM, **its_own)
