"""Solvers by name: built in, adapted from a library, registered by a package, wrapped, or from the user's code."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial, reduce
from hashlib import sha256
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.metadata import EntryPoint, entry_points
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

from kappa2.algorithms.base import GROUPS
from kappa2.algorithms.wrappers import WRAPPERS
from kappa2.external import program_solver
from kappa2.solvers import Library, Solver, solver
from kappa2_problems.discovery import discover
from kappa2_problems.errors import InputError, unknown

SolverSpec: TypeAlias = str | Callable[..., Any]

ENTRY_POINT_GROUP = "kappa2.solvers"
PROGRAM_PREFIX = "cmd:"
# Within a group, solvers are listed by the first word of their name in this order, and then alphabetically.
TEXTBOOK_ORDER = (
    *("inverse", "normal", "seminormal", "cholesky", "sweep"),
    *("householder", "givens", "cgs", "cgs2", "mgs", "svd", "pivoted", "linpack"),
    *("numpy", "scipy", "statsmodels", "sklearn"),
)


class Listed(NamedTuple):
    """A solver that has a name, whether or not it can run here."""

    name: str
    solver: Solver | None  # None for an entry point that cannot be used
    status: str  # "built in", the library and its version, "not installed", or what is wrong
    available: bool


def _by_name(package: str) -> dict[str, Solver]:
    def position(value: str, order: tuple[str, ...]) -> int:
        return order.index(value) if value in order else len(order)

    def key(each: Solver) -> tuple[int, str, int, str]:
        return position(each.group, GROUPS), each.group, position(each.name.split("-")[0], TEXTBOOK_ORDER), each.name

    return {each.name: each for each in sorted(discover(package, Solver), key=key)}


@cache
def built_in_solvers() -> dict[str, Solver]:
    """Our own algorithms."""
    return _by_name("kappa2.algorithms")


@cache
def adapters() -> dict[str, Solver]:
    """The libraries' solvers, installed or not. Finding them imports no library."""
    return _by_name("kappa2.adapters")


def _entry_points() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name)}


def known_solvers() -> list[Listed]:
    """Built-in algorithms, adapters and registered solvers. It imports the packages that register one."""
    listed = [Listed(name, each, "built in", True) for name, each in built_in_solvers().items()]
    listed += [_listed(each) for each in adapters().values()]
    for name, entry in _entry_points().items():
        if name in built_in_solvers() or name in adapters():
            listed.append(Listed(name, None, f"{entry.value} is registered under a name that is taken", False))
            continue
        try:
            listed.append(_listed(_registered(entry)))
        except InputError as error:
            listed.append(Listed(name, None, str(error), False))
    return listed


def _listed(each: Solver) -> Listed:
    declared = each.description()
    status = f"{declared['library'] or each.group} {declared['version']}".strip()
    return Listed(each.name, each, status if each.installed else "not installed", each.installed)


def default_solvers() -> list[str]:
    """The names of all that can run here."""
    return [each.name for each in known_solvers() if each.available]


def get_solver(spec: SolverSpec) -> Solver:
    """A name from `kappa2 list`, which may start with `centered-` or `scaled-`; `module:function`;
    `file.py:function`; `cmd:PROGRAM`; or a function."""
    if not isinstance(spec, str):
        return spec if isinstance(spec, Solver) else solver(spec)
    if spec.startswith(PROGRAM_PREFIX):
        return program_solver(spec.removeprefix(PROGRAM_PREFIX))
    found = _load(spec) if ":" in spec else _named(spec)
    if found.library:
        found.library.require(by=spec)
    return found


def _named(name: str) -> Solver:
    for table in (built_in_solvers, adapters):
        if name in table():
            return table()[name]
    if entry := _entry_points().get(name):
        return _registered(entry)
    if name.endswith(".py"):
        raise InputError(f"Name the function in the file too, as in {name}:fit.")
    prefix, _, inner = name.partition("-")
    if prefix in WRAPPERS and inner:
        return WRAPPERS[prefix](get_solver(inner))
    raise unknown("solver", name, [*built_in_solvers(), *adapters(), *_entry_points()])


def _registered(entry: EntryPoint) -> Solver:
    try:
        loaded = solver(entry.load())
    except (Exception, SystemExit) as error:
        raise InputError(f"{entry.name} ({entry.value}) failed to load: {type(error).__name__}: {error}") from error
    if loaded.library or not entry.dist:
        return replace(loaded, name=entry.name)
    package = Library(entry.dist.name, partial(str, entry.dist.version), remedy="")
    return replace(loaded, name=entry.name, library=package)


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
