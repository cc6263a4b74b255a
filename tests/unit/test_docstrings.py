"""Every public class, function, method and property has a docstring."""

import ast
import dataclasses
import enum
import functools
import inspect
import subprocess
import sys
import textwrap
from typing import NamedTuple

import pydantic
import pytest

import quiesce
import quiesce.testing
from tests.compatibility.surface import import_integrations
from tests.support.processes import ROOT


def has_docstring(thing):
    """Look in the source, since dataclasses, named tuples and enums make up a `__doc__` where there is none."""
    definition = ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]
    return bool(ast.get_docstring(definition))


def function_of(member):
    """Return the function behind a method or property, or None for any other attribute."""
    if isinstance(member, property):
        member = member.fget
    elif isinstance(member, functools.cached_property):
        member = member.func
    elif isinstance(member, classmethod | staticmethod):
        member = member.__func__
    return member if inspect.isfunction(member) else None


def undocumented(name, thing, package="quiesce"):
    """Yield the names that lack a docstring. One that is inherited from a base class in `package` counts."""
    if not inspect.isclass(thing):
        if not inspect.getdoc(thing):
            yield name
        return
    bases = [base for base in thing.__mro__ if base.__module__.partition(".")[0] == package]
    if not any(has_docstring(base) for base in bases):
        yield name
    definitions = {}
    for base in bases:
        for attribute, member in vars(base).items():
            function = function_of(member)
            # Pydantic adds functions of its own to a model's class.
            if function and not attribute.startswith("_") and function.__module__.partition(".")[0] == package:
                definitions.setdefault(attribute, []).append(function)
    for attribute, functions in definitions.items():
        if not any(inspect.cleandoc(function.__doc__ or "") for function in functions):
            yield f"{name}.{attribute}"


def undocumented_in(module):
    return [found for name in module.__all__ for found in undocumented(name, getattr(module, name))]


@pytest.mark.parametrize("module", [quiesce, quiesce.testing], ids=lambda module: module.__name__)
def test_everything_public_has_a_docstring(module):
    missing = undocumented_in(module)
    assert not missing, f"write docstrings for: {', '.join(missing)}"


def test_everything_public_in_an_integration_has_a_docstring():
    missing = subprocess.check_output([sys.executable, "-m", __name__], cwd=ROOT, text=True).split()
    assert not missing, f"write docstrings for: {', '.join(missing)}"


@dataclasses.dataclass
class BareDataclass:
    value: int


class BareTuple(NamedTuple):
    value: int


class BareEnum(enum.Enum):
    ONE = 1


class BareModel(pydantic.BaseModel):
    _private: int = 0


class Base:
    """Documented."""

    def overridden(self):
        """Documented."""

    def inherited(self): ...


class Derived(Base):
    def overridden(self): ...

    def _private(self): ...

    @property
    def plain(self): ...

    @functools.cached_property
    def cached(self): ...

    @classmethod
    def of(cls): ...


THIS_PACKAGE = __name__.partition(".")[0]


@pytest.mark.parametrize("thing", [BareDataclass, BareTuple, BareEnum, BareModel, Base.inherited])
def test_a_missing_or_generated_docstring_is_found(thing):
    assert list(undocumented("thing", thing, THIS_PACKAGE)) == ["thing"]


def test_each_kind_of_member_is_checked_and_may_inherit_its_docstring():
    found = set(undocumented("Derived", Derived, THIS_PACKAGE))
    assert found == {"Derived.inherited", "Derived.plain", "Derived.cached", "Derived.of"}


if __name__ == "__main__":
    for integration in import_integrations():
        print(*undocumented_in(integration))
