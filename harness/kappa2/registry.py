"""Solvers by name: built in, wrapped, or loaded from a user's module or file."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, reduce
from hashlib import sha256
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

from kappa2.algorithms.base import GROUPS
from kappa2.algorithms.wrappers import WRAPPERS
from kappa2.solvers import Solver, solver
from kappa2_problems.discovery import discover
from kappa2_problems.errors import InputError, unknown

SolverSpec: TypeAlias = str | Callable[..., Any]


@cache
def built_in_solvers() -> dict[str, Solver]:
    found = discover("kappa2.algorithms", Solver)
    return {each.name: each for each in sorted(found, key=lambda each: GROUPS.index(each.group))}


def get_solver(spec: SolverSpec) -> Solver:
    """A built-in name, which may start with `centered-` or `scaled-`; `module:function`; `file.py:function`;
    or a function."""
    if not isinstance(spec, str):
        return spec if isinstance(spec, Solver) else solver(spec)
    if ":" in spec:
        return _load(spec)
    if spec in built_in_solvers():
        return built_in_solvers()[spec]
    if spec.endswith(".py"):
        raise InputError(f"Name the function in the file too, as in {spec}:fit.")
    prefix, _, inner = spec.partition("-")
    if prefix in WRAPPERS and inner:
        return WRAPPERS[prefix](get_solver(inner))
    raise unknown("solver", spec, built_in_solvers())


def get_solvers(specs: Iterable[SolverSpec]) -> list[Solver]:
    """The solvers in order. Those that share a name are told apart by their spec, or by a number."""
    specs = list(specs)
    solvers = [get_solver(spec) for spec in specs]
    names = [each.name for each in solvers]
    for at, spec in enumerate(specs):
        if names.count(names[at]) > 1:
            name = spec if isinstance(spec, str) else f"{names[at]}#{at + 1}"
            solvers[at] = replace(solvers[at], name=name)
    return solvers


def _load(spec: str) -> Solver:
    source, _, attribute = spec.rpartition(":")
    is_file = source.endswith(".py") or "/" in source
    if is_file and not Path(source).expanduser().is_file():
        raise InputError(f"The solver file {source} does not exist.")
    try:
        module = _import_file(Path(source).expanduser().resolve()) if is_file else _import_module(source)
    except (Exception, SystemExit) as error:
        raise InputError(f"{source} failed to import: {type(error).__name__}: {error}") from error
    try:
        function: Any = reduce(getattr, attribute.split("."), module)
    except AttributeError:
        public = [name for name, value in vars(module).items() if callable(value) and name[0] != "_"]
        raise unknown(f"function in {source}", attribute, public) from None
    loaded = get_solver(function if callable(function) else solver(function))
    declared_name = loaded.name != getattr(loaded.function, "__name__", type(loaded.function).__name__)
    return loaded if declared_name else replace(loaded, name=spec)


def _import_module(name: str) -> ModuleType:
    if str(Path.cwd()) not in sys.path:  # as under `python -m`, but without shadowing installed packages
        sys.path.append(str(Path.cwd()))
    return import_module(name)


def _import_file(path: Path) -> ModuleType:
    """Import under a name of its own, so that two files called solver.py do not clash."""
    name = f"_kappa2_solver_{sha256(bytes(path) + path.read_bytes()).hexdigest()[:16]}"
    if name not in sys.modules:
        if str(path.parent) not in sys.path:  # for the file's own neighbours
            sys.path.append(str(path.parent))
        loader = SourceFileLoader(name, str(path))
        spec = spec_from_loader(name, loader)
        assert spec is not None
        sys.modules[name] = module_from_spec(spec)
        try:
            loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
