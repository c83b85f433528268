"""Tables that fill themselves, so that a new family, algorithm or quantity is one new file."""

from importlib import import_module
from pkgutil import walk_packages
from typing import TypeVar

T = TypeVar("T")


def discover(package: str, kind: type[T]) -> list[T]:
    """Every instance of `kind` that a module under `package` holds, by name or in a tuple."""
    found: dict[int, T] = {}
    for module in walk_packages(import_module(package).__path__, f"{package}."):
        for value in vars(import_module(module.name)).values():
            for item in value if isinstance(value, tuple) else (value,):
                if isinstance(item, kind):
                    found[id(item)] = item
    return list(found.values())
