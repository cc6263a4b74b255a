"""Stores values as JSON text and rebuilds them from their types."""

import base64
import contextlib
import functools
import json
from types import NoneType
from typing import Any, Literal

from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError, SchemaValidator

from quiesce.model.codec.plain import BYTES_TAG, NotPlain, TooLarge, dumps, flatten, too_deep
from quiesce.model.codec.records import (
    has_every_field,
    holds_iterator,
    leaves_beside,
    load_columns,
    map_tables,
    refuse_other_class,
    replace_records,
    validate_table,
)
from quiesce.model.codec.scalars import is_numpy_number, may_hold_wide_integer, python_number, refuse_rounding
from quiesce.model.codec.schemas import (
    adaptable,
    fail_fast_validator,
    has_changing_defaults,
    list_fields,
    refuse_shadowing_aliases,
    schema_nodes,
)
from quiesce.model.errors import InvalidValue, LimitExceeded, QuiesceError
from quiesce.model.failures import Failure, message_of
from quiesce.model.process.interrupts import is_from_signal

_MAX_PROBLEMS = 5
_LARGE = 16_384


class Codec:
    """Encodes and decodes the values of one type. In each method, `what` names the value in errors."""

    def __init__(self, annotation: Any) -> None:
        self.typed = annotation is not Any and annotation is not object
        try:
            self._adapter: TypeAdapter[Any] = TypeAdapter(adaptable(annotation))
            self._adapter.rebuild()
            nodes = list(schema_nodes(self._adapter.core_schema))
        except (PydanticUserError, TypeError, NameError, RecursionError) as error:
            raise InvalidValue(
                f"{getattr(annotation, '__name__', annotation)} cannot be stored as JSON "
                f"({str(error).partition('. ')[0].splitlines()[0]}); use a Pydantic model, a dataclass or plain JSON"
            ) from error
        refuse_shadowing_aliases(nodes)
        self._has_changing_defaults = has_changing_defaults(nodes)
        self.list_fields = list_fields(nodes)
        self._has_bytes = any(node.get("type") == "bytes" for node in nodes)
        self._has_floats = any(node.get("type") == "float" for node in nodes)
        self._has_iterators = any(node.get("type") == "generator" for node in nodes)
        self._has_unions = any(node.get("type") == "union" for node in nodes)
        self._has_tables = any(hasattr(node.get("cls"), "__table__") for node in nodes)
        self.is_for_none = annotation is NoneType or not self.typed
        self._has_validators = any(str(node.get("type")).startswith("function-") for node in nodes)
        self.has_serialisers = any("serialization" in node for node in nodes)
        self._has_json_form = any(str(node.get("when_used")).startswith("json") for node in nodes if "function" in node)

    def round_trip(self, value: Any, what: str, limit: int) -> tuple[str, Any]:
        """The text to store, and the value as a replay would rebuild it."""
        if value is None and self.is_for_none:
            return "null", None
        text = self._text(value, what, limit)
        if self._has_changing_defaults and not has_every_field(value):
            text = self.pin_defaults(text, what, limit)
        rebuilt = self.decode(text, what)
        if self._has_validators:
            # Writing a value uses up its iterators, and a serialiser may use up anything, such as a stream.
            is_reusable = not (self._has_iterators or self.has_serialisers)
            self._refuse_drift(value, text, rebuilt if is_reusable else self.decode(text, what), what, limit)
        if self._has_unions:
            refuse_other_class(value, rebuilt, what)
        if self._has_floats and may_hold_wide_integer(text):
            _refuse_rounding(value, rebuilt, what)
        return text, rebuilt

    def normalise(self, text: str, what: str, limit: int) -> str:
        """The text as its type writes it, with its defaults, so that every replay sees the same ones."""
        value = self.decode(text, what)
        normal = self._text(value, what, limit)
        # An equal text is not returned, since the caller would then hold a large value twice.
        return normal if normal != text and self._reads_as(normal, value) else text

    def pin_defaults(self, text: str, what: str, limit: int) -> str:
        """Normalise the text if its type has a default that changes, such as `uuid4`, and the value can be stored."""
        if self._has_changing_defaults:
            with contextlib.suppress(InvalidValue, LimitExceeded):
                return self.normalise(text, what, limit)
        return text

    def _reads_as(self, text: str, value: Any) -> bool:
        """Whether `text` decodes to `value`. A validator may refuse its own output, or change it a second time."""
        try:
            return bool(self.decode(text, "it") == value)
        except BaseException as error:
            _raise_if_from_signal(error)
            return False

    def reads_alike(self, text: str, other: str, limit: int) -> bool:
        """Whether a randomised serialiser wrote both texts from equal values.

        Equality decides only where texts cannot, since a model's own `__eq__` may look at nothing but its id.
        """
        try:
            value = self.decode(text, "it")
            is_random = self._text(value, "it", limit) != self._text(value, "it", limit)
        except (InvalidValue, LimitExceeded):
            return False
        return is_random and self._reads_as(other, value)

    def encode(self, value: Any, what: str, limit: int, *, infer: bool = False) -> str:
        """Return the text to store. An untyped value must be plain JSON, unless `infer` is set for a typed reader."""
        text = self._text(value, what, limit, infer)
        may_be_rounded = self._has_floats and may_hold_wide_integer(text)
        if not (self._has_validators or may_be_rounded):
            return text
        try:
            rebuilt = self.decode(text, what)
        except InvalidValue:
            return text  # The error is raised when the value is decoded.
        if may_be_rounded:
            _refuse_rounding(value, rebuilt, what)
        if self._has_validators:
            self._refuse_drift(value, text, rebuilt, what, limit)
        return text

    def _refuse_drift(self, value: Any, text: str, rebuilt: Any, what: str, limit: int) -> None:
        try:
            drifts = self._drifts(value, text, rebuilt, limit)
        except BaseException as error:
            _raise_if_from_signal(error)
            return  # What cannot be written a second time, or compared, shows no drift.
        if drifts:
            raise InvalidValue(
                f"{what} cannot be stored: a validator of its type changes it each time that it is read; "
                "make the validator leave its own output as it is"
            )

    def _drifts(self, value: Any, text: str, rebuilt: Any, limit: int) -> bool:
        """Whether a validator changes the value at each read.

        Plain JSON has yet to be validated, so for it the one change that reading makes is the right one.
        """
        second_text = self._text(rebuilt, "it", limit)
        if second_text == text or value == json.loads(text):
            return False
        third_text = self._text(self.decode(second_text, "it"), "it", limit)
        # Order does not count, since `list(set(tags))` may shuffle each time.
        if _unordered(json.loads(second_text)) == _unordered(json.loads(third_text)):
            return False
        return not self.reads_alike(text, second_text, limit)

    def _text(self, value: Any, what: str, limit: int, infer: bool = False) -> str:
        """The value as JSON text of at most `limit` bytes. Raises InvalidValue or LimitExceeded."""
        try:
            if type(value) is int and not self._has_validators:
                text = repr(value)  # What the lines below would give, several times faster.
            elif self.typed or infer:
                text = dumps(self._flatten(value, limit))
            else:
                text = dumps(flatten(value, rich=False, limit=limit))
        except TooLarge as error:
            raise _too_large(what, f"at least {error.size:,}", limit) from None
        except NotPlain as error:
            raise InvalidValue(
                f"{what} cannot be rebuilt on replay: {error}; annotate the function or pass type="
            ) from None
        except QuiesceError as error:
            raise type(error)(f"{what} cannot be stored: {error}") from None
        except BaseException as error:
            _raise_if_from_signal(error)
            cause = message_of(error) if isinstance(error, Exception) else str(Failure.of(error))
            if isinstance(error, RecursionError) or "Circular reference" in cause:
                raise LimitExceeded(f"{what} cannot be stored: {too_deep()}") from None
            raise InvalidValue(f"{what} cannot be stored as JSON: {cause}") from None
        if len(text) > limit:
            size = _size_in_utf8(text, limit)
            if size > limit:
                raise _too_large(what, f"{size:,}", limit)
        return text

    def _flatten(self, value: Any, limit: int) -> Any:
        is_scalar = value is None or type(value) in (int, bool, str)
        if is_scalar and not (self._has_validators and self._has_randomised_form(value, limit)):
            return flatten(value, rich=True, limit=limit)
        if type(value) in (list, dict) and not self.has_serialisers:
            # Pydantic would copy all of it before its size was known.
            with contextlib.suppress(InvalidValue):
                plain = flatten(value, rich=False, limit=limit)
                if not self.typed:
                    return plain
        if self._has_tables or not self.typed:
            map_tables(value, load_columns)
        if not self.typed:
            value = replace_records(value, functools.partial(_in_randomised_form, limit=limit))
        try:
            # Python mode shows what JSON mode would alter in silence: NaN, secrets, and bytes that are not text.
            flat = self._dump(value, "python", limit)
        except PydanticSerializationError as error:
            _raise_if_from_signal(error)
            return self._dump(value, "json", limit)
        # A type that says how it is written as JSON may be able to read nothing else.
        if self._has_json_form and (not self._has_bytes or self._has_randomised_form(value, limit)):
            return self._dump(value, "json", limit)
        return flat

    def _has_randomised_form(self, value: Any, limit: int) -> bool:
        """Whether its JSON differs each time, as under encryption. Any other form would be stored in the clear."""
        if not self.has_serialisers or holds_iterator(value):
            return False
        try:
            return bool(self._dump(value, "json", limit) != self._dump(value, "json", limit))
        except (ValueError, TypeError) as error:
            _raise_if_from_signal(error)
            return False

    def _dump(self, value: Any, mode: Literal["python", "json"], limit: int) -> Any:
        fallback = _known_to_json if mode == "json" else None
        dumped = self._adapter.dump_python(
            value, mode=mode, by_alias=False, round_trip=True, warnings=False, fallback=fallback
        )
        return flatten(dumped, rich=True, limit=limit)

    @functools.cached_property
    def _fail_fast_validator(self) -> SchemaValidator:
        return fail_fast_validator(self._adapter.core_schema)

    def decode(self, text: str, what: str) -> Any:
        """Rebuild a value from its text. Raises InvalidValue if it does not fit the type."""
        if not self.typed:
            return json.loads(text)
        validator = self._fail_fast_validator if len(text) > _LARGE else self._adapter.validator
        try:
            if self._has_bytes and BYTES_TAG in text:
                value = json.loads(text, object_hook=_untag_bytes)
                value = validator.validate_python(value, strict=False, by_alias=True, by_name=True)
            else:
                value = validator.validate_json(text, by_alias=True, by_name=True)
            return map_tables(value, validate_table) if self._has_tables else value
        except ValidationError as error:
            raise InvalidValue(f"{what} does not fit its type: {describe_problems(error)}") from None
        except BaseException as error:
            _raise_if_from_signal(error)
            raise InvalidValue(f"{what} does not fit its type: {Failure.of(error)}") from error


def codec_for(annotation: Any) -> Codec:
    """The codec of a type, cached if the type is hashable. Raises InvalidValue if JSON cannot hold it."""
    try:
        # The repr tells `int | float` from `float | int`, which compare equal.
        return _cached(annotation, None if isinstance(annotation, type) else repr(annotation))
    except TypeError:
        return Codec(annotation)


@functools.lru_cache(maxsize=1024)
def _cached(annotation: Any, spelling: str | None) -> Codec:
    return Codec(annotation)


def _in_randomised_form(record: Any, limit: int) -> Any:
    """Without a type, Pydantic runs neither a dataclass's serialisers nor those that are for JSON alone."""
    codec = _codec_with_hidden_serialisers(record.__class__)
    if codec is not None and codec._has_randomised_form(record, limit):
        return codec._flatten(record, limit)
    return record


@functools.lru_cache(maxsize=1024)
def _codec_with_hidden_serialisers(kind: type) -> Codec | None:
    try:
        codec = codec_for(kind)
    except InvalidValue:
        return None
    return codec if codec._has_json_form or not hasattr(kind, "__pydantic_serializer__") else None


def _known_to_json(value: Any) -> Any:
    if not is_numpy_number(value):
        raise PydanticSerializationError(f"Unable to serialize unknown type: {type(value)}")
    return python_number(value)


def _refuse_rounding(value: Any, rebuilt: Any, what: str) -> None:
    for leaf, rebuilt_leaf in leaves_beside(value, rebuilt):
        refuse_rounding(leaf, rebuilt_leaf, what)


def _raise_if_from_signal(error: BaseException) -> None:
    """Ctrl-C must reach the caller, though it came during a validator. Pydantic wraps what a serialiser raises."""
    cause = error
    while isinstance(cause, PydanticSerializationError) and cause.__cause__ is not None:
        cause = cause.__cause__
    if is_from_signal(cause):
        raise cause from None


def describe_problems(error: ValidationError) -> str:
    """One line that names each bad field, and repeats none of the values."""
    problems = []
    for problem in error.errors(include_url=False, include_input=False)[:_MAX_PROBLEMS]:
        field = ".".join(map(str, problem["loc"]))
        message = problem["msg"].removeprefix("Value error, ")
        problems.append(f"{field:.200}: {message}" if field else message)
    return "; ".join(problems)


def _unordered(plain: Any) -> Any:
    if isinstance(plain, dict):
        return {key: _unordered(item) for key, item in sorted(plain.items())}
    return sorted(map(_unordered, plain), key=dumps) if isinstance(plain, list) else plain


def _too_large(what: str, size: str, limit: int) -> LimitExceeded:
    return LimitExceeded(f"{what} is {size} bytes; the limit max_payload is {limit} bytes")


def _size_in_utf8(text: str, limit: int) -> int:
    """Return the size of the JSON without its Unicode escapes, which do not count against the user's limit."""
    if len(text) > 6 * limit or "\\u" not in text:
        return len(text)
    return len(json.dumps(json.loads(text), separators=(",", ":"), ensure_ascii=False).encode())


def _untag_bytes(found: dict[str, Any]) -> Any:
    text = found.get(BYTES_TAG)
    if len(found) == 1 and isinstance(text, str):
        return base64.b64decode(text, validate=True)
    return found
