"""Giving a type to Pydantic, and reading the schema that it makes of it."""

import functools
import operator
import sys
import types
import typing
from collections.abc import Iterator
from typing import Any

import typing_extensions
from pydantic_core import SchemaValidator

_SEQUENCES = ("list", "set", "frozenset", "tuple")
_FIELD_HOLDERS = ("model-fields", "dataclass-args", "typed-dict")


def adaptable(annotation: Any) -> Any:
    """Before Python 3.12, Pydantic takes only the TypedDict of typing_extensions."""
    if sys.version_info >= (3, 12):
        return annotation
    if typing.is_typeddict(annotation):
        fields = typing.get_type_hints(annotation, include_extras=True)
        make: Any = typing_extensions.TypedDict
        return make(annotation.__name__, {name: _field(annotation, name, kind) for name, kind in fields.items()})
    origin, given = typing.get_origin(annotation), typing.get_args(annotation)
    if all(map(operator.is_, adapted := tuple(map(adaptable, given)), given)):
        return annotation
    return functools.reduce(operator.or_, adapted) if origin is types.UnionType else origin[adapted]


def _field(holder: Any, name: str, kind: Any) -> Any:
    is_required = name in holder.__required_keys__
    if (origin := typing.get_origin(kind)) in (typing.Required, typing.NotRequired):
        is_required, [kind] = origin is typing.Required, typing.get_args(kind)
    optional: Any = typing.NotRequired
    return adaptable(kind) if is_required else optional[adaptable(kind)]


def schema_nodes(schema: Any) -> Iterator[dict[str, Any]]:
    if isinstance(schema, dict):
        yield schema
        schema = [item for key, item in schema.items() if not _is_users_own(schema, key)]
    if isinstance(schema, list | tuple):
        for item in schema:
            yield from schema_nodes(item)


def _is_users_own(node: dict[Any, Any], key: object) -> bool:
    """Whether `key` holds any value rather than more schema. In a dict of fields, it is only a field's name."""
    return key in ("metadata", "default") and isinstance(node.get("type"), str)


def impatient_validator(schema: Any) -> SchemaValidator | None:
    """One that stops at a collection's first bad item. Pydantic's own takes a gigabyte to list those of 2 MB."""
    options: dict[str, Any] = {"_use_prebuilt": False}  # Or each model would go on using its own.
    try:
        return SchemaValidator(_failing_fast(schema), **options)
    except TypeError:
        return None


def _failing_fast(schema: Any) -> Any:
    if type(schema) in (list, tuple):
        return type(schema)(map(_failing_fast, schema))
    if not isinstance(schema, dict):
        return schema
    copy = {key: item if _is_users_own(schema, key) else _failing_fast(item) for key, item in schema.items()}
    return copy | {"fail_fast": True} if schema.get("type") in (*_SEQUENCES, "dict") else copy


def list_fields(nodes: list[dict[str, Any]]) -> set[str]:
    """The fields of the outermost model, dataclass or typed dict that take a list."""
    fields: Any = next((node["fields"] for node in nodes if node.get("type") in _FIELD_HOLDERS), {})
    found = set()
    for name, schema in fields.items() if isinstance(fields, dict) else ((field["name"], field) for field in fields):
        alias = schema.get("validation_alias")
        while "schema" in schema and schema["type"] not in ("model", "dataclass"):
            schema = schema["schema"]
        if schema["type"] in _SEQUENCES:
            found |= {name, alias} if isinstance(alias, str) else {name}
    return found
