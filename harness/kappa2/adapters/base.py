"""What the adapters share: finding a library, the terms it is held to, and handing it the intercept."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from importlib import metadata
from typing import Any

import numpy as np

from kappa2.algorithms.base import usual_cutoff
from kappa2.fit import Fit
from kappa2.solvers import Library, Solver, solver
from kappa2_problems.model import Array

GROUP = "Libraries"
TIGHTEST = 1e-14  # a stopping rule on an objective in float64 cannot be met reliably below this
# A stopping rule limits the last change, not the distance left, and L-BFGS has a floor of its own at 64 eps.
TIGHT_PROMISE = 100 * TIGHTEST
PATIENCE = 100  # Newton steps allowed at that tolerance: enough to take a separated fit to the limit of float64


def python_library(distribution: str, *modules: str) -> Library:
    def find() -> str | None:
        try:
            return metadata.version(distribution)
        except metadata.PackageNotFoundError:
            return None

    return Library(distribution, find, f"Run: pip install {distribution}", modules)


def adapter(name: str, library: Library, **declared: Any) -> Callable[[Callable[..., Any]], Solver]:
    """Every library gets the same cutoff: it may cut what rounding hides once the columns are scaled.

    Its own default is not declared. A caller who passes no cutoff has asked for the fit of all the
    columns, and a default that loses one to its units is the very thing to be found.
    """
    terms = {"rank_policy": "any", "rank_cutoff": usual_cutoff, "scaled_cutoff": True}
    return solver(name=name, library=library, group=GROUP, **terms | declared)


def glm_adapters(
    name: str, library: Library, make: Callable[..., Callable[..., Fit]], tightest: Mapping[str, Any], **declared: Any
) -> tuple[Solver, Solver]:
    """A GLM solver at its defaults, and as NAME-tight. `make` takes the library's settings and returns the function.

    Defaults mostly measure the stopping rule; the second solver shows what the method can do.
    """
    conventions = declared["conventions"]
    default = adapter(name, library, models=tuple(conventions["links"]), **declared)(make())
    tight = make(**tightest)
    tight.__doc__ = f"{name} at a tolerance of {TIGHTEST:g}."
    named = isinstance(default.promise, str)
    promise = {"conventions": conventions | {"tolerance": TIGHT_PROMISE}} if named else {"promise": TIGHT_PROMISE}
    return default, replace(solver(default, name=f"{name}-tight", dtypes="float64", **promise), function=tight)


@dataclass(frozen=True)
class Intercept:
    """A constant column, for libraries whose users leave it out of X and let them fit it."""

    column: int | None = None
    value: float = 1.0

    @classmethod
    def of(cls, X: Any) -> "Intercept":
        low, high = (np.ravel(dense(extreme)) for extreme in (X.min(axis=0), X.max(axis=0)))
        constant = np.flatnonzero((low == high) & (low != 0))
        if not constant.size or X.shape[1] == 1:  # such libraries refuse an X with no columns
            return cls()
        column = int(constant[np.argmax(low[constant] == 1)])
        return cls(column, float(low[column]))

    def __bool__(self) -> bool:
        return self.column is not None

    def without(self, X: Any) -> Any:
        if self.column is None:
            return X
        return np.delete(X, self.column, axis=1) if isinstance(X, np.ndarray) else X[:, self.others(X.shape[1])]

    def others(self, p: int) -> list[int]:
        return [j for j in range(p) if j != self.column]

    def fits(self, new_X: Array | None) -> bool:
        """Whether the library can predict at these rows: it takes their constant to be the same."""
        return new_X is not None and (self.column is None or bool((new_X[:, self.column] == self.value).all()))

    def restore(self, slopes: Any, intercept: Any) -> Array:
        """One value for each column of X, from the library's."""
        if self.column is None:
            return np.ravel(slopes)
        return np.insert(np.ravel(slopes), self.column, np.ravel(intercept)[0] / self.value)


def dense(X: Any) -> Array:
    return np.asarray(X.toarray() if hasattr(X, "toarray") else X)
