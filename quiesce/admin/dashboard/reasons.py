"""The reason that a dialog asks for, and the fields that go with it."""

import unicodedata
from typing import Any

from quiesce.admin.dashboard.visit import Form
from quiesce.model.errors import UsageError


def check_reason(form: Form, *, is_required: bool) -> None:
    """Refuse a reason that would show as nothing. An optional one may be left empty."""
    reason = form.get("reason")
    # The categories of separators, and of control and format characters.
    if reason is None or any(unicodedata.category(character)[0] not in "ZC" for character in reason):
        return
    if is_required:
        raise UsageError("the reason is blank; say why, for whoever reads the audit log")
    if reason:
        raise UsageError("the reason is blank; say why, or leave the field empty")


def fields_given(form: Form, *names: str) -> dict[str, Any]:
    """The reason and these fields, without those that were left empty."""
    return {name: form[name] for name in ("reason", *names) if form.get(name, "").strip()}
