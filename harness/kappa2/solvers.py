"""A solver: a function of arrays, with what it declares about itself."""

import inspect
import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from importlib import import_module
from typing import Any, overload

import numpy as np

from kappa2.fields.conventions import check_conventions
from kappa2.fit import Fit
from kappa2_problems.errors import InputError, lookup, unknown
from kappa2_problems.exact.glm_data import LINKS
from kappa2_problems.model import DTYPES

PROMISES = ("rowwise", "columnwise", "normwise", "normal-equations")
RANK_POLICIES = ("full-rank", "minimum-norm", "drop", "any")
GLM_FAMILIES = tuple(LINKS)


@dataclass(frozen=True, eq=False)
class Library:
    """Software that an adapter drives, and that may be absent."""

    name: str
    find: Callable[[], str | None]  # its version, or None if it is not installed; this must not import it
    remedy: str  # how to install it
    modules: tuple[str, ...] = ()  # imported before the first solve

    @cached_property
    def version(self) -> str | None:
        return self.find()

    def require(self, by: str) -> None:
        if self.version is None:
            raise InputError(f"The solver {by} needs {self.name}, which is not installed. {self.remedy}")

    def load(self) -> None:
        for module in self.modules:
            if module not in sys.modules:
                try:
                    with warnings.catch_warnings(action="ignore"):  # they would be taken for a solve's signal
                        import_module(module)
                except Exception as error:
                    raise InputError(f"{self.name} failed to import: {type(error).__name__}: {error}") from error


@dataclass(frozen=True, eq=False, repr=False)
class Solver:
    """See docs/solvers.md for the meaning of each declaration."""

    function: Callable[..., Any]
    name: str
    promise: str | float = "columnwise"
    models: tuple[str, ...] = ("gaussian",)
    dtypes: tuple[str, ...] = tuple(DTYPES)
    rank_policy: str | None = None
    rank_cutoff: float | Callable[[int, int, float], float] | None = None  # a function takes n, p and eps
    scaled_cutoff: bool = False  # the cutoff applies after scaling the columns to unit norm
    harmless_warnings: tuple[str, ...] = ()  # regular expressions for warnings that are no signal
    conventions: Mapping[str, Any] = field(default_factory=dict)
    group: str = "Yours"
    version: str = ""
    library: Library | None = None

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"A solver must be a function of X and y, not {type(self.function).__name__}.")
        if isinstance(self.promise, str) and self.promise not in PROMISES:
            raise unknown("promise", self.promise, PROMISES)
        if not isinstance(self.promise, str) and not _is_fraction(self.promise):
            raise InputError(f"A promise is a name or a tolerance between 0 and 1, not {self.promise!r}.")
        if self.rank_policy is not None and self.rank_policy not in RANK_POLICIES:
            raise unknown("rank policy", self.rank_policy, RANK_POLICIES)
        if not (self.rank_cutoff is None or callable(self.rank_cutoff) or _is_fraction(self.rank_cutoff)):
            raise InputError(f"rank_cutoff is a number between 0 and 1 or a function, not {self.rank_cutoff!r}.")
        for dtype in self.dtypes:
            if dtype not in DTYPES:
                raise unknown("dtype", dtype, DTYPES)
        _check_conventions(self.conventions)

    def __call__(self, X: Any, y: Any, *arguments: Any, **keywords: Any) -> Fit:
        self.load()
        result = self.function(X, y, *arguments, **keywords)
        return result if isinstance(result, Fit) else Fit(result)

    def load(self) -> None:
        """Import its library now, so that no solve is charged for that."""
        if self.library:
            self.library.load()

    @property
    def installed(self) -> bool:
        return self.library is None or self.library.version is not None

    @cached_property
    def keywords(self) -> dict[str, bool]:
        """The names that the signature asks for after X and y, and whether each must be given."""
        try:
            parameters = list(inspect.signature(self.function).parameters.values())
        except ValueError:  # compiled functions may have no signature
            return {}
        data = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)][:2]
        named = (p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY))
        return {p.name: p.default is p.empty for p in named if not any(p is d for d in data)}

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.function) or "").partition("\n")[0]

    def cutoff(self, n: int, p: int, dtype: Any) -> float:
        """The fraction of the largest singular value below which the solver may cut; 0 if it declares none."""
        if callable(self.rank_cutoff):
            return float(self.rank_cutoff(n, p, float(np.finfo(dtype).eps)))
        return float(self.rank_cutoff or 0)

    def description(self) -> dict[str, Any]:
        """The declarations as plain data, for storing with a run."""
        declared = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "function"}
        cutoff = "depends on the shape" if callable(self.rank_cutoff) else self.rank_cutoff
        library = self.library and self.library.name
        version = self.version or (self.library and self.library.version) or ""
        return declared | {"rank_cutoff": cutoff, "summary": self.summary, "library": library, "version": version}

    def __repr__(self) -> str:
        return f"<solver {self.name}, promise {self.promise}>"


def _check_conventions(declared: Mapping[str, Any]) -> None:
    if not isinstance(declared, Mapping):
        raise InputError(f"conventions is a dict, such as {{'sparse': True}}, not {declared!r}.")
    check_conventions({name: value for name, value in declared.items() if name not in ("links", "tolerance")})
    if "tolerance" in declared and not _is_fraction(declared["tolerance"]):
        raise InputError(f"The convention tolerance is a number between 0 and 1, not {declared['tolerance']!r}.")
    links = declared.get("links", {})
    if not isinstance(links, Mapping) or not all(isinstance(names, list | tuple) for names in links.values()):
        raise InputError(f"The convention links is a dict, such as {{'binomial': ['logit']}}, not {links!r}.")
    for family, names in links.items():
        choices = lookup("GLM family", family, LINKS)
        for name in names:
            if name not in choices:
                raise unknown(f"{family} link", name, choices)


def _is_fraction(value: Any) -> bool:
    return isinstance(value, float | np.floating) and bool(0 < value < 1)


def _implied_models(plain: Solver) -> tuple[str, ...]:
    """A function that asks for `family` fits GLMs, and least squares too if that is its default."""
    if "family" not in plain.keywords:
        return plain.models
    default = inspect.signature(plain.function).parameters["family"].default
    return (*plain.models, *GLM_FAMILIES) if default == "gaussian" else GLM_FAMILIES


@overload
def solver(function: Callable[..., Any], /, **declared: Any) -> Solver: ...
@overload
def solver(**declared: Any) -> Callable[[Callable[..., Any]], Solver]: ...
def solver(function: Callable[..., Any] | None = None, /, **declared: Any) -> Any:
    """Declare what a function cannot show: its promise, models, dtypes, rank policy and conventions."""
    known = [f.name for f in fields(Solver) if f.name != "function"]
    for name in declared:
        if name not in known:
            raise unknown("declaration", name, known)
    for name in declared.keys() & {"models", "dtypes", "harmless_warnings"}:
        values = declared[name] if isinstance(declared[name], list | tuple | set) else [declared[name]]
        declared[name] = tuple(getattr(value, "__name__", None) or str(value) for value in values)

    def declare(function: Callable[..., Any]) -> Solver:
        if isinstance(function, Solver):
            return replace(function, **declared)
        name = getattr(function, "__name__", type(function).__name__)
        plain = Solver(function, name)
        return replace(replace(plain, models=_implied_models(plain)), **declared)

    return declare if function is None else declare(function)
