"""Sending solvers to worker processes.

cloudpickle sends a function by name when its module is loaded here. A worker cannot import every
such module: pytest loads test files under names that no import finds. Those travel by value.
"""

import io
import sys
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from kappa2_problems.errors import InputError


def importable(name: str) -> bool:
    """Whether a new process would find, under this name, the file that is loaded here."""
    file = getattr(sys.modules.get(name), "__file__", None)
    if not file or not file.endswith(".py"):
        return name != "__main__"
    parts, path, spec = name.split("."), None, None
    for depth in range(1, len(parts) + 1):
        # importlib.util.find_spec would answer from sys.modules.
        specs = (finder.find_spec(".".join(parts[:depth]), path, None) for finder in sys.meta_path)
        if (spec := next(filter(None, specs), None)) is None:
            return False
        path = list(spec.submodule_search_locations or ())
    return spec is not None and spec.origin in (file, "frozen")


def ship(value: object) -> bytes:
    seen = {"__main__", *cloudpickle.list_registry_pickle_by_value()}
    registered: list[ModuleType] = []

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, item: Any) -> Any:
            if isinstance(item, FunctionType | type | ModuleType):
                name = item.__name__ if isinstance(item, ModuleType) else item.__module__
                if name not in seen and name in sys.modules and not importable(name):
                    cloudpickle.register_pickle_by_value(sys.modules[name])
                    registered.append(sys.modules[name])
                seen.add(name)
            return super().reducer_override(item)

    stream = io.BytesIO()
    try:
        Pickler(stream).dump(value)
    except Exception as error:
        raise InputError(f"The solver cannot be sent to a worker process: {error}") from error
    finally:
        for module in registered:
            cloudpickle.unregister_pickle_by_value(module)
    return stream.getvalue()
