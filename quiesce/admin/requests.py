"""Operators' requests, validated the same way whether they come from a route, the command line or the dashboard."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError, WithJsonSchema

from quiesce.model.codec.codec import describe_problems
from quiesce.model.durations import positive_seconds, seconds
from quiesce.model.errors import UsageError
from quiesce.model.filters import NAME_SCHEMA, Flag, InstanceFilter, Name, PastMoment
from quiesce.model.names import check_id, printable, suggestion
from quiesce.model.schedules import Delivery, Misfire
from quiesce.model.views import View

MAX_LIMIT = 1_000
_LONGEST_WAIT = 3_600
_TAKE_LISTS = ("status", "label", "input")
_LEVELS = ("DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL")


def _level(value: Any) -> str:
    level = str(value).strip().upper()
    if level == "WARN":
        level = "WARNING"
    if level not in _LEVELS:
        raise ValueError(f"{value!r:.40} is not one of {', '.join(_LEVELS)}")
    return level


_DURATION = {"type": ["string", "number", "null"], "examples": ["30s"]}
Seconds = Annotated[
    float | None, BeforeValidator(lambda it: None if it is None else seconds(it)), WithJsonSchema(_DURATION)
]
PositiveSeconds = Annotated[float, BeforeValidator(lambda it: positive_seconds("it", it)), WithJsonSchema(_DURATION)]
Wait = Annotated[float, Field(le=_LONGEST_WAIT), BeforeValidator(seconds), WithJsonSchema(_DURATION)]
Id = Annotated[str, AfterValidator(lambda text: check_id("the value", text)), WithJsonSchema(NAME_SCHEMA)]
NodeId = Annotated[Name, AfterValidator(lambda text: text.strip().lower())]
# PostgreSQL's text cannot hold NUL.
Reason = Annotated[str, Field(max_length=2_000), AfterValidator(lambda text: text.replace("\0", "\ufffd"))]


class Request(View):
    model_config = ConfigDict(extra="forbid")

    @classmethod
    def of(cls, fields: Any, now: datetime | None = None) -> Self:
        """Validate fields given by name or by alias. Raise a UsageError that names the field at fault.

        A filter's durations count back from `now`, which is by default the present.
        """
        if not isinstance(fields, Mapping | None):
            raise UsageError("the body must be a JSON object")
        aliases = {name: field.alias or name for name, field in cls.model_fields.items()}
        given: dict[str, Any] = {}
        for name, value in (fields or {}).items():
            alias = aliases.get(name) or str(name)
            if alias not in aliases.values():
                raise UsageError(f"{printable(alias):.200}: unknown field{suggestion(alias, aliases.values())}")
            if isinstance(value, list) and value and alias not in _TAKE_LISTS:
                raise UsageError(f"{alias}: it takes one value, and was repeated or given a list")
            # Many clients write null for a field that they leave out.
            if value is not None and given.setdefault(alias, value) != value:
                raise UsageError(f"{alias}: it is given twice, with different values")
        try:
            return cls.model_validate(given, context=now)
        except ValidationError as error:
            raise UsageError(describe_problems(error)) from None


class Reasoned(Request):
    reason: Reason | None = Field(None, description="Kept in the audit log.")


class Resume(Reasoned):
    node: NodeId | None = Field(None, description="End the pause of this one node, and not that of the scope.")


class Pause(Reasoned):
    node: NodeId | None = Field(None, description="Pause only the node with this id, for as long as it lives.")
    hold: Flag = Field(False, description="Running cycles stop at their next step boundary, and wait as Pending.")
    wait: Seconds = Field(None, description="Answer when the scope or the node is quiet, or after this long.")
    persist: Flag = Field(False, description="The pause outlives every node.")


class Force(Reasoned):
    node: Name | None = Field(None, description="A node's id, or all. By default the node that answers.")


class SignalFields(Request):
    name: Name
    payload: Any = None


class DebounceFields(Request):
    key: Name
    period: Annotated[float, BeforeValidator(seconds), WithJsonSchema(_DURATION)]
    max_wait: Seconds = None


class Submit(Request):
    workflow: Id
    input: Any = None
    id: Id | None = None
    delay: Seconds = None
    priority: int = Field(0, gt=-(2**31), lt=2**31)
    labels: dict[str, str] | None = Field(None, description="Up to 20 names, each with a text.")
    key: Name | None = Field(None, description="Gives the workflow's unfinished instance with this key, if any.")
    signal: SignalFields | None = Field(None, description="Stored in the same commit, for the instance that is given.")
    debounce: DebounceFields | None = Field(None, description="Start once its key has been quiet for `period`.")


class PauseInstance(Reasoned):
    children: Flag = Field(False, description="Also pause its live descendants that are not detached.")


class Cancel(Reasoned):
    force: Flag = Field(False, description="Skip compensations.")


class Retry(Reasoned):
    from_step: Name | None = Field(None, description="Also forget this step and all recorded after it.")


class Fork(Reasoned):
    from_step: Name = Field(description="The first recorded call that is not copied.")
    id: Id | None = Field(None, description="The fork's id. A repeat with the same id gives the same fork.")
    input: Any = Field(None, description="By default the original's.")
    version: int | None = Field(None, ge=1, lt=2**31, description="By default the original's.")


class BulkDelete(Reasoned, InstanceFilter):
    pass


class BulkPause(PauseInstance, InstanceFilter):
    pass


class BulkResume(Reasoned, InstanceFilter):
    pass


class BulkCancel(Cancel, InstanceFilter):
    pass


class BulkRetry(Retry, InstanceFilter):
    pass


class SetSchedule(Reasoned):
    name: Id
    workflow: Id
    cron: str | None = Field(None, description="A cron expression. Give either this or `every`.")
    tz: str | None = Field(None, description="The time zone of `cron`. By default UTC.")
    every: Seconds = Field(None, description="An interval.")
    input: Any = None
    delivery: Delivery | None = None
    misfire: Misfire | None = Field(None, description="By default latest with `cron`, and skip with `every`.")
    max_outstanding: int | None = Field(None, ge=1, lt=2**31, description="Firings that may be unfinished at once.")
    keep_steps: Flag = Field(False, description="A permanent instance keeps its steps between firings.")
    job: Id | None = Field(None, description="Permanent schedules of a workflow with the same job share an instance.")


class Backfill(Reasoned):
    since: PastMoment = Field(description="Occurrences at or after this time, or this long ago.")
    until: PastMoment = Field(description="Occurrences at or before this time, or this long ago.")


class LogLevel(Request):
    logger: Name = "quiesce"
    level: Annotated[str, BeforeValidator(_level), WithJsonSchema({"type": "string", "enum": list(_LEVELS)})]
    duration: PositiveSeconds = Field(600, alias="for")


class Paging(Request):
    limit: int = Field(100, ge=1, le=MAX_LIMIT)
    cursor: str | None = Field(None, max_length=1_200, description="The nextCursor of the page before.")


class Search(Request, InstanceFilter):
    pass


class InstanceQuery(Paging, InstanceFilter):
    pass


class Signalling(Request):
    only_if_waiting: Flag = Field(False, description="Refuse unless the instance waits for this signal now.")


class Asking(Request):
    timeout: Wait = Field(30, description="How long to wait for the reply, up to an hour.")


class VariableQuery(Request):
    wait: Wait = Field(0, description="How long to wait for the variable to be set, up to an hour.")
