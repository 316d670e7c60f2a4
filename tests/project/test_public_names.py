"""Whatever is public is a promise, so `public_names.txt` lists all of it.

After a deliberate change, run `python -m tests.project.test_public_names` to write the list again.
"""

import importlib
import inspect
import pkgutil
from pathlib import Path

import pytest

import vkcompute as vc
from vkcompute._device.device import Memory
from vkcompute._device.profile import Profile, Record
from vkcompute._device.transfers import Transfer
from vkcompute._runtime.info import Limits
from vkcompute._tensor.info import ValidRegion
from vkcompute.ops._operator import Step

pytestmark = pytest.mark.host

PINNED = Path(__file__).with_name("public_names.txt")
# Users cannot name these classes, but are handed their instances.
RETURNED = [Limits, Memory, Profile, Record, Step, Transfer, ValidRegion]


def is_public(name):
    return not name.startswith("_")


def public_modules():
    found = [name for _, name, _ in pkgutil.walk_packages(vc.__path__, "vkcompute.")]
    names = [name for name in found if all(map(is_public, name.split(".")))]
    return [vc, *map(importlib.import_module, names)]


def members(kind):
    """Without what it inherits from outside the package."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("vkcompute")]
    names = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    return sorted(filter(is_public, names))


def public_objects():
    for module in public_modules():
        # A package's other names are there for all to see. A plain module's are its imports.
        names = dir(module) if hasattr(module, "__path__") else module.__all__
        for name in sorted(filter(is_public, names)):
            yield f"{module.__name__}.{name}", getattr(module, name)


def public_names():
    for name, value in public_objects():
        yield name
        if inspect.isclass(value):
            yield from (f"{name}.{member}" for member in members(value))
    for kind in RETURNED:
        yield from (f"({kind.__name__}).{member}" for member in members(kind))


def test_the_public_names_are_the_pinned_ones():
    assert set(public_names()) == set(PINNED.read_text().split())


def test_no_private_module_is_reachable_by_a_public_name():
    leaked = [name for name, x in public_objects() if inspect.ismodule(x) and x.__name__ != name]
    assert leaked == []


def test_each_public_function_and_class_has_a_docstring():
    undocumented = [
        name
        for name, value in public_objects()
        if (inspect.isfunction(value) or inspect.isclass(value)) and not value.__doc__
    ]
    assert undocumented == []


if __name__ == "__main__":
    PINNED.write_text("".join(f"{name}\n" for name in public_names()))
