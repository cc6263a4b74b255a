"""Copies of arguments and results that can be compared later, with everything that is not data left out."""

import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import inspect
import pathlib
import types
import uuid
from collections.abc import Callable, Collection, Mapping
from typing import Any

from pydantic import BaseModel

from quiesce.runtime.declaration.definition import Definition
from quiesce.runtime.declaration.workflow import Call
from quiesce.runtime.execution.context.child_types import Child, Stage

_SCALARS = (
    types.NoneType,
    int,
    float,
    complex,
    str,
    bytes,
    bytearray,
    range,
    enum.Enum,
    uuid.UUID,
    pathlib.PurePath,
    decimal.Decimal,
    fractions.Fraction,
    datetime.date,
    datetime.time,
    datetime.timedelta,
)


def snapshot(value: object, opaque: Collection[int] = ()) -> str:
    """Render a value as text, so that NaN equals itself and later changes to the value do not show.

    An object that is not data, or whose `id()` is in `opaque`, is rendered as its type alone.
    """
    if isinstance(value, _SCALARS):
        return repr(value)
    kind = type(value).__name__
    if id(value) in opaque:
        return f"<{kind}>"
    inner = functools.partial(snapshot, opaque={*opaque, id(value)})
    match value:
        case Call():
            return f"{value._definition.name}.call({inner(value._input)})"
        case Stage():
            return f"Stage({inner(value._calls)})"
        case Child():
            return f"Child({value.id})"
        case Mapping():
            return "{" + ", ".join(sorted(f"{inner(key)}: {inner(item)}" for key, item in value.items())) + "}"
        case set() | frozenset():
            return "{" + ", ".join(sorted(map(inner, value))) + "}"
        case list() | tuple():
            return "[" + ", ".join(map(inner, value)) + "]"
        case BaseModel():
            names = [*type(value).model_fields, *(value.model_extra or ())]
        case _ if dataclasses.is_dataclass(type(value)):
            names = [field.name for field in dataclasses.fields(value) if field.compare]  # type: ignore[arg-type]
        case _:
            return f"<{kind}>"
    fields = ", ".join(f"{name}={inner(getattr(value, name, None))}" for name in names)
    return f"{kind}({fields})"


def bound_values(function: Callable[..., Any], workflow: Definition, has_branches: bool) -> list[object]:
    """Return the data bound into a step's function: a partial's arguments, a method's object, or captured locals."""
    if isinstance(function, functools.partial):
        return [*bound_values(function.func, workflow, has_branches), *function.args, *function.keywords.values()]
    code = getattr(inspect.unwrap(workflow.function), "__code__", None)
    values: list[object] = []
    if inspect.ismethod(function):
        values = [function.__self__]
    elif inspect.isfunction(function) and code and function.__qualname__.startswith(f"{code.co_qualname}."):
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        values = [_contents(cell) for name, cell in cells if name not in code.co_freevars]
        values += function.__defaults__ or ()
    # Concurrent branches fill a shared container in whichever order they run, so there only scalars are compared.
    return [it for it in values if isinstance(it, _SCALARS) or (_is_data(it) and not has_branches)]


def _is_data(value: object) -> bool:
    is_container = isinstance(value, Mapping | set | frozenset | list | tuple | BaseModel)
    return is_container or dataclasses.is_dataclass(type(value))


def services_in(deps: object, depth: int = 3) -> list[object]:
    """Return `deps` and the objects that it holds, which a drill does not compare: fakes record their own calls."""
    services = [deps]
    if depth:
        held = deps if isinstance(deps, dict) else getattr(deps, "__dict__", {})
        for value in list(held.values()):
            services += services_in(value, depth - 1)
    return services


def _contents(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # The variable is assigned further down the workflow.
        return cell
