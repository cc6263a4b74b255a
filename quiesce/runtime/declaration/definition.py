"""A workflow's function with its checked options, as the engine sees it."""

import dataclasses
import functools
import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Protocol, TypedDict, TypeVar

from pydantic import BaseModel

from quiesce.model.codec import annotations
from quiesce.model.codec.codec import Codec, codec_for
from quiesce.model.durations import Duration, positive_seconds, retention_seconds
from quiesce.model.errors import InvalidValue, UsageError
from quiesce.model.failures import Failure
from quiesce.model.labels import Label, LabelFunction, check_labels
from quiesce.model.names import check_count, check_id, derive, suggestion
from quiesce.model.policies import Concurrency, KeyFunction, Rate, Retry, check_key_function
from quiesce.model.process.interrupts import is_from_signal
from quiesce.model.schedules import Schedule
from quiesce.model.statuses import Hold
from quiesce.model.triggers import Http
from quiesce.runtime.declaration.limit_lists import name_keys, read_limits
from quiesce.storage.admission.limit_keys import NO_KEYS, FlowKeys, LimitKeys, Limits

T = TypeVar("T")

ONCE = Retry(attempts=1)


class Declared(Protocol):
    """A `Workflow`, which this module cannot import."""

    _definition: "Definition"


class Options(TypedDict, total=False):
    """The keywords of `@workflow`, whose docstring describes them."""

    name: str | None
    version: int
    on: Sequence[Http | Schedule]
    retry: Retry
    timeout: Duration | None
    auto_resume: bool
    concurrency: Concurrency | Sequence[Concurrency] | None
    rate: Rate | Sequence[Rate] | None
    fair_by: KeyFunction | None
    ordered_by: KeyFunction | None
    labels: LabelFunction | None
    on_fault: Declared | None
    retention: Duration | None
    failed_retention: Duration | None


class Definition:
    def __init__(
        self, function: Callable[..., Awaitable[Any]], options: Options, local_names: Mapping[str, Any] | None = None
    ) -> None:
        """`local_names` resolves the postponed annotations of a workflow that is declared inside a function."""
        self._local_names = local_names
        for option in options:
            if option not in Options.__annotations__:
                raise UsageError(f"@workflow has no option {option}{suggestion(option, Options.__annotations__)}")
        self.function = function
        self.name = check_id("a workflow's name", options.get("name") or getattr(function, "__name__", None))
        self.input_parameter = _input_parameter(self.name, function)
        self.version = check_count("a workflow's version", options.get("version", 1))
        self.triggers = _triggers(options.get("on", ()))
        self.retry = check_option("retry", options.get("retry"), Retry, "Retry(attempts=3)") or ONCE
        self.auto_resume = bool(options.get("auto_resume", True))
        self._declared_limits = read_limits(options.get("concurrency"), options.get("rate"))
        self.fair_by = options.get("fair_by")
        check_key_function("fair_by", self.fair_by)
        self.ordered_by = options.get("ordered_by")
        check_key_function("ordered_by", self.ordered_by)
        self.labels = options.get("labels")
        check_key_function("labels", self.labels)
        self.on_fault = check_handler(options.get("on_fault"))
        self.timeout = _optional(functools.partial(positive_seconds, "timeout"), options.get("timeout"))
        self.retention = _optional(retention_seconds, options.get("retention"))
        self.failed_retention = _optional(retention_seconds, options.get("failed_retention"))

    @functools.cached_property
    def limits(self) -> Limits | None:
        if not self._declared_limits and self.ordered_by is None:
            return None
        return Limits(tuple(declared.limit for declared in self._declared_limits), self.ordered_by is not None)

    # Types are read at first use, since an annotation may name a class further down its module.
    @functools.cached_property
    def input_codec(self) -> Codec:
        if self.input_parameter is None:
            return codec_for(Any)
        try:
            found = annotations.annotation(
                annotations.unwrap(self.function), self.input_parameter.name, self._local_names
            )
        except NameError as error:
            raise UsageError(
                f"the input type of {self.name} is needed at run time, and {error}; import it outside TYPE_CHECKING"
            ) from None
        return codec_for(Any if isinstance(found, TypeVar) else found)

    @functools.cached_property
    def result_codec(self) -> Codec:
        return codec_for(annotations.result_type(self.function, self._local_names))

    def arguments(self, stored: str) -> tuple[Any, ...]:
        """Decode a stored input into the arguments that the function takes after `ctx`."""
        if self.input_parameter is None:
            return ()
        if stored == "null" and self.input_parameter.default is not inspect.Parameter.empty:
            return (self.input_parameter.default,)
        return (self.input_codec.decode(stored, f"the input of {self.name}"),)

    def encode_input(self, value: Any, limit: int) -> str:
        """Encode the input as it was given. `normalise` checks it against its type."""
        if self.input_parameter is not None:
            return self.input_codec.encode(value, f"the input of {self.name}", limit)
        if value is not None and value != {}:
            raise InvalidValue(f"the workflow {self.name} takes no input; to give it one, declare it as (ctx, input)")
        return "null"

    def normalise(self, given: str, limit: int) -> str:
        """Check an encoded input against its type, and return it with its defaults filled in."""
        if self.input_parameter is None or not self.input_codec.typed:
            return given
        if given == "null":
            self.arguments(given)  # Refuses it, unless the parameter has a default or takes None.
            return given
        return self.input_codec.normalise(given, f"the input of {self.name}", limit)

    def flow_keys(self, scope: str, stored: str, fair_key: str | None = None) -> FlowKeys:
        """Run the key functions on a stored input. Whatever one raises becomes InvalidValue.

        `fair_key` is one that the instance has already, as from its parent.
        """
        if self.limits is None and self.fair_by is None:
            return NO_KEYS
        arguments = self.arguments(stored)
        value = arguments[0] if arguments else None

        def key(limit: str, function: KeyFunction | None) -> str:
            try:
                found = function(value) if function else None
                return derive(scope, self.name, limit, codec_for(Any).encode(found, "its key", 2**20, infer=True))
            except BaseException as error:
                if is_from_signal(error):
                    raise
                raise InvalidValue(f"the {limit} key of {self.name} failed with {Failure.of(error)}") from error

        slots, rates = (name_keys(self._declared_limits, hold, key) for hold in (Hold.CONCURRENCY, Hold.RATE))
        return FlowKeys(
            slots[0] if slots else None,
            rates[0] if rates else None,
            key("ordered_by", self.ordered_by) if self.ordered_by else None,
            LimitKeys(self.limits.signature, slots, rates).encode() if self.limits else None,
            fair_key or (key("fair_by", self.fair_by) if self.fair_by else None),
        )

    def derive_labels(self, stored: str) -> dict[str, Label]:
        """Run the `labels` function on a stored input. Whatever it raises becomes InvalidValue."""
        if self.labels is None:
            return {}
        arguments = self.arguments(stored)
        try:
            return check_labels(self.labels(arguments[0] if arguments else None), is_derived=True)
        except BaseException as error:
            if is_from_signal(error):
                raise
            raise InvalidValue(f"the labels function of {self.name} failed with {Failure.of(error)}") from error


def _input_parameter(name: str, function: Callable[..., Any]) -> inspect.Parameter | None:
    """Check the function's signature, and return its input parameter if it has one."""
    if not annotations.is_async(function):
        raise UsageError(f"the workflow {name} must be an `async def`; plain functions can be its steps")
    signature = annotations.signature(function)
    positional = [it for it in signature.parameters.values() if it.kind <= it.POSITIONAL_OR_KEYWORD][:2]
    if not annotations.takes(function, len(positional) or 1):
        raise UsageError(f"the workflow {name} must take (ctx) or (ctx, input); put several values in a model")
    if positional and _cannot_be_context(positional[0]):
        raise UsageError(
            f"the workflow {name} must take ctx first, not {positional[0].name}: write `async def {name}(ctx, input)`"
        )
    return positional[1] if len(positional) == 2 else None


def _cannot_be_context(parameter: inspect.Parameter) -> bool:
    kind = parameter.annotation
    is_value = isinstance(kind, type) and (
        issubclass(kind, BaseModel | str | int | dict) or dataclasses.is_dataclass(kind)
    )
    return is_value or parameter.name == "self"


def _triggers(given: Any) -> tuple[Http | Schedule, ...]:
    triggers = tuple(given) if isinstance(given, list | tuple) else (given,)
    for trigger in triggers:
        if not isinstance(trigger, Http | Schedule):
            raise UsageError(f'on= takes Http, Cron and Every triggers, such as [Http("/orders")], not {trigger!r}')
    return triggers


def check_handler(given: object) -> Definition | None:
    """Return the definition of the workflow that was given as `on_fault`, if one was. Raises UsageError."""
    definition = getattr(given, "_definition", None)
    if given is not None and (not isinstance(definition, Definition) or not hasattr(given, "call")):
        raise UsageError(f"on_fault takes a workflow, which @workflow makes of a function, not {given!r:.60}")
    return definition


def check_option(option: str, value: T | None, kind: type[T], example: str) -> T | None:
    """Return `value` if it is None or a `kind`. Otherwise raise UsageError, showing `example`."""
    if value is not None and not isinstance(value, kind):
        raise UsageError(f"write {option}={example}, not {option}={value!r}")
    return value


def _optional(read: Callable[[Any], float], value: Duration | None) -> float | None:
    return None if value is None else read(value)
