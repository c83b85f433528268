"""What the adapters share: finding a library, the terms it is held to, and handing it the intercept."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata
from typing import Any

import numpy as np

from kappa2.algorithms.base import usual_cutoff
from kappa2.solvers import Library, Solver, solver
from kappa2_problems.model import Array

GROUP = "Libraries"


def python_library(distribution: str, *modules: str) -> Library:
    def find() -> str | None:
        try:
            return metadata.version(distribution)
        except metadata.PackageNotFoundError:
            return None

    return Library(distribution, find, f"Run: pip install {distribution}, or pip install 'kappa2[libraries]'", modules)


def adapter(name: str, library: Library, **declared: Any) -> Callable[[Callable[..., Any]], Solver]:
    """Every library gets the same cutoff: it may cut what rounding hides once the columns are scaled.

    Its own default is not declared. A caller who passes no cutoff has asked for the fit of all the
    columns, and a default that loses one to its units is the very thing to be found.
    """
    terms = {"rank_policy": "any", "rank_cutoff": usual_cutoff, "scaled_cutoff": True}
    return solver(name=name, library=library, group=GROUP, **terms | declared)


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
        return np.delete(X, self.column, axis=1) if isinstance(X, np.ndarray) else X.tocsr()[:, self._others(X)]

    def _others(self, X: Any) -> Array:
        return np.flatnonzero(np.arange(X.shape[1]) != self.column)

    def restore(self, slopes: Any, intercept: Any) -> Array:
        """One value for each column of X, from the library's."""
        if self.column is None:
            return np.ravel(slopes)
        return np.insert(np.ravel(slopes), self.column, np.ravel(intercept)[0] / self.value)


def dense(X: Any) -> Array:
    return np.asarray(X.toarray() if hasattr(X, "toarray") else X)
