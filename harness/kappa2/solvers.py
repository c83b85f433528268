"""A solver: a function of arrays, with what it declares about itself."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, overload

import numpy as np

from kappa2.fit import Fit
from kappa2_problems.errors import InputError, unknown
from kappa2_problems.model import DTYPES

PROMISES = ("rowwise", "columnwise", "normwise", "normal-equations")
RANK_POLICIES = ("full-rank", "minimum-norm", "drop", "any")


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

    def __call__(self, X: Any, y: Any, *arguments: Any, **keywords: Any) -> Fit:
        result = self.function(X, y, *arguments, **keywords)
        return result if isinstance(result, Fit) else Fit(result)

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
        return declared | {"rank_cutoff": cutoff, "summary": self.summary}

    def __repr__(self) -> str:
        return f"<solver {self.name}, promise {self.promise}>"


def _is_fraction(value: Any) -> bool:
    return isinstance(value, float | np.floating) and bool(0 < value < 1)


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
        return replace(Solver(function, name), **declared)

    return declare if function is None else declare(function)
