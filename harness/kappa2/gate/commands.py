"""The command that shows a failure again."""

import os
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from kappa2.gate.measurement import Row
from kappa2.gate.result import Reproduce


def spec_of(solver: str | Callable[..., Any]) -> str | None:
    """How the command line names a solver, if it can. It cannot name a closure, or one in a notebook."""
    if isinstance(solver, str):
        return solver
    function = getattr(solver, "function", solver)
    module = sys.modules.get(getattr(function, "__module__", ""))
    if module is None or module.__name__ == "__main__":
        return None
    name = next((name for name, value in vars(module).items() if value is solver), None)
    if name is None or not getattr(module, "__file__", None):
        return None
    from kappa2.runner.shipping import importable

    if module.__name__.startswith("kappa2."):
        return str(getattr(solver, "name", name))
    # A lone file may be importable only because pytest put its folder on the path.
    in_package = module.__package__ and importable(module.__name__)
    return f"{module.__name__ if in_package else os.path.relpath(str(module.__file__))}:{name}"


def reproducer(solver: str | Callable[..., Any], problems: Sequence[Path] = ()) -> Reproduce:
    spec = spec_of(solver)

    def reproduce(row: Row) -> str:
        files = [] if "/seed:" in row.case_id else list(map(str, problems))
        if spec is None:
            name = getattr(getattr(solver, "function", solver), "__name__", "")
            arguments = [name if name.isidentifier() else "solver", repr(row.case_id), f"quantity={row.quantity!r}"]
            return f"kappa2.repro({', '.join(arguments)}{f', problems={files!r}' if files else ''})"
        options = [word for file in files for word in ("--problems", file)]
        return shlex.join(["kappa2", "repro", spec, row.case_id, "--quantity", row.quantity, *options])

    return reproduce
