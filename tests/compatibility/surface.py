"""Describes all that a program can rely on, and finds what a later description has taken away."""

import dataclasses
import enum
import importlib
import inspect
import json
import pkgutil
import re
import subprocess
import sys

import click
from pydantic import BaseModel

import quiesce
import quiesce.integrations
import quiesce.testing
from quiesce.admin.routes import ENDPOINTS
from quiesce.cli import main
from quiesce.model.settings import Settings
from quiesce.model.statuses import Audit, Event
from tests.support.processes import ROOT

_BY_POSITION = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
_PROTOCOLS = ("__init__", "__call__", "__aenter__", "__enter__")


def describe():
    """Maps each thing to its parameters, as [name, kind, is required]."""
    found = {f"setting {name}": [] for name in Settings.model_fields}
    found |= {f"@workflow option {name}": [] for name in quiesce.runtime.declaration.definition.Options.__annotations__}
    found |= {f"event {event}": [] for event in (*Event, *Audit)}
    found |= _modules(quiesce, quiesce.testing)
    for endpoint in ENDPOINTS:
        route = f"route {endpoint.method} {endpoint.path} {endpoint.status} {endpoint.permission}"
        fields = endpoint.fields.model_fields if endpoint.fields else {}
        found[route] = [[it.alias or name, "KEYWORD_ONLY", it.is_required()] for name, it in fields.items()]
        if endpoint.response is None:
            continue
        schema = endpoint.response.model_json_schema(mode="serialization")
        for model, shape in {endpoint.response.__name__: schema, **schema.get("$defs", {})}.items():
            found |= {f"json {model}.{name}": [] for name in shape.get("properties", shape.get("enum", ()))}
    return dict(sorted((found | _commands("quiesce", main)).items()))


def describe_integrations():
    """The same for the integrations. They are imported in another process, since Django's settings are global."""
    return json.loads(subprocess.check_output([sys.executable, "-m", __name__], cwd=ROOT))


def import_integrations():
    """Their modules. This sets Django's settings, so call it in a process of its own."""
    from django.conf import settings

    settings.configure(INSTALLED_APPS=["django_tasks"])
    found = pkgutil.iter_modules(quiesce.integrations.__path__, "quiesce.integrations.")
    return [importlib.import_module(it.name) for it in found]


def _integrations():
    found = _modules(*import_integrations())
    # The other members of their classes are called by the library, and change when it does.
    return {name: found[name] for name in sorted(found) if name.removesuffix(".__init__").count(".") == 3}


def _modules(*modules):
    found = {}
    for module in modules:
        for name in module.__all__:
            found |= _python(f"{module.__name__}.{name}", getattr(module, name))
    return found


def _python(name, thing):
    if not inspect.isclass(thing):
        return {name: _parameters(thing)}
    found = {name: []} | {f"{name} is a {base.__name__}": [] for base in thing.__mro__[1:] if _is_public(base)}
    fields = thing.model_fields if issubclass(thing, BaseModel) else getattr(thing, "_fields", ())
    fields = [field.name for field in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else fields
    fields = thing.__members__ if issubclass(thing, enum.Enum) else fields
    found |= {f"{name}.{field}": [] for field in fields if not field.startswith("_")}
    for owner in reversed([base for base in thing.__mro__ if base.__module__.startswith("quiesce")]):
        for member, value in vars(owner).items():
            if member == "__init__" and inspect.isfunction(value) and not dataclasses.is_dataclass(owner):
                assigned = re.findall(r"self\.([a-z]\w*)(?::.*)? = ", inspect.getsource(value))
                found |= {f"{name}.{attribute}": [] for attribute in assigned}
            is_internal = member == "__init__" and thing.__name__ in _MADE_BY_QUIESCE
            if (member in _PROTOCOLS and not is_internal) or not member.startswith(("_", "model_")):
                found[f"{name}.{member}"] = _parameters(value) if inspect.isfunction(value) else []
    return found


_MADE_BY_QUIESCE = {"Call", "Child", "Context", "Handle", "Intake", "QuiescenceSignal", "SyncHandle", "Workflow"}
_MADE_BY_QUIESCE |= {"Action", "BrokerMessage", "DrillReport", "Finding", "MemberReport", "StageReport"}


def _is_public(base):
    return base.__name__ in quiesce.__all__ or (base.__module__ == "builtins" and issubclass(base, Exception))


def _parameters(function):
    parameters = inspect.signature(function).parameters.values()
    return [[it.name, it.kind.name, it.default is it.empty and "VAR" not in it.kind.name] for it in parameters]


def _commands(path, command):
    parameters = [
        [spelling, "POSITIONAL_ONLY" if isinstance(parameter, click.Argument) else "KEYWORD_ONLY", parameter.required]
        for parameter in command.params
        for spelling in (*parameter.opts, *parameter.secondary_opts)
    ]
    found = {f"command {path}": parameters}
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            found |= _commands(f"{path} {name}", command.get_command(context, name))
    return found


def breaks(released, present):
    """Each way in which a program written against `released` could fail against `present`."""
    found = [f"{name} is gone" for name in released if name not in present]
    for name in released.keys() & present.keys():
        old, new = ({it[0]: it for it in side[name]} for side in (released, present))
        old_order, new_order = ([it[0] for it in side.values() if it[1] in _BY_POSITION] for side in (old, new))
        if new_order[: len(old_order)] != old_order:
            found.append(f"{name} has changed its positional parameters")
        for parameter, kind, _ in old.values():
            if parameter not in new or new[parameter][1] not in (kind, "POSITIONAL_OR_KEYWORD"):
                found.append(f"{name} no longer takes {parameter} as it did")
        required = {it[0] for it in new.values() if it[2]} - {it[0] for it in old.values() if it[2]}
        found += [f"{name} now requires {parameter}" for parameter in required]
    return sorted(found)


if __name__ == "__main__":
    print(json.dumps(_integrations()))
