"""Every public name is documented in full and seen by type checkers. `test_docs.py` runs the examples."""

import ast
import inspect
import re
from dataclasses import fields, is_dataclass
from functools import cached_property
from pathlib import Path

import pytest

import sceneparse

PUBLIC = {name: value for name in sceneparse.__all__ if callable(value := getattr(sceneparse, name))}
CLASSES = {name: value for name, value in PUBLIC.items() if isinstance(value, type)}
MEMBERS = {
    f"{name}.{member}": value
    for name, owner in CLASSES.items()
    for member, value in vars(owner).items()
    if not member.startswith("_") and (inspect.isroutine(value) or isinstance(value, property | cached_property))
}


def listed(docstring, heading):
    """The names that a section such as Args describes."""
    section = re.search(rf"^{heading}:\n((?:    .*\n)+)", docstring + "\n", re.M)
    return set(", ".join(re.findall(r"^    (\w[\w, ]*):", section[1], re.M)).split(", ")) if section else set()


@pytest.mark.parametrize("name", PUBLIC | MEMBERS)
def test_a_public_name_has_a_summary_its_arguments_and_an_example(name):
    value = (PUBLIC | MEMBERS)[name]
    docstring = inspect.cleandoc(value.__doc__ or "")
    assert docstring.partition("\n")[0].endswith(".") and "\nExample:\n    >>> " in docstring
    if inspect.isfunction(value):
        assert listed(docstring, "Args") == set(inspect.signature(value).parameters) - {"self"}


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_describes_each_of_its_attributes(name, scene):
    owner, instance = CLASSES[name], {"Scene": scene, "Room": scene.room}.get(name)
    names = [field.name for field in fields(owner)] if is_dataclass(owner) else vars(instance) if instance else ()
    described = [listed(inspect.cleandoc(base.__doc__ or ""), "Attributes") for base in owner.__mro__]
    own = {name for name in names if not name.startswith("_") and f"{owner.__name__}.{name}" not in MEMBERS}
    assert set().union(*described) == own


def test_the_package_describes_its_constants():
    constants = {name for name in sceneparse.__all__ if name not in PUBLIC}
    assert listed(sceneparse.__doc__, "Attributes") == constants


@pytest.mark.parametrize("function", [sceneparse.parse, sceneparse.parse_many, sceneparse.load])
def test_help_opens_with_a_short_signature(function):
    assert len(str(inspect.signature(function))) < 560


def test_type_checkers_see_every_public_name():
    imports = ast.walk(ast.parse(Path(sceneparse.__file__).read_text()))
    seen = {
        alias.asname or alias.name for node in imports if isinstance(node, ast.ImportFrom) for alias in node.names
    }
    assert seen >= set(sceneparse.__all__) == set(dir(sceneparse))
