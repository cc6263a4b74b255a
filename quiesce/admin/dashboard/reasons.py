"""The reason that a dialog asks for."""

import unicodedata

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
