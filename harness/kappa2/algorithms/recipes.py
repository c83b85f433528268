"""Popular formulas that are right on paper and lose digits in floats.

Each is Householder QR with one step swapped, and reports only what that step touches. They keep
Householder's promise, so every silent failure of theirs is the cost of the recipe.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import fdtr, stdtr

from kappa2.algorithms.base import algorithm, floating, scatter
from kappa2.algorithms.householder import factored, triangularise
from kappa2.algorithms.inference import Factored, Inference, constant_columns, row_squares
from kappa2.algorithms.normal import lu_solve
from kappa2.fit import Fit
from kappa2.solvers import Solver, solver
from kappa2_problems.model import Array

GROUP = "Recipes"


class Recipe(Inference):
    touches: tuple[str, ...]

    def fields(self) -> dict[str, Any]:
        return {name: value for name, value in super().fields().items() if name in self.touches}


class RssBySubtraction(Recipe):
    """The RSS as ‖y‖² − ‖c‖², which cancels when the fit is close."""

    touches = ("rss", "sigma", "se", "f")

    @cached_property
    def rss(self) -> Any:
        assert self.found.effects
        y, c = self.weighted(self.y), self.found.effects()
        return y @ y - c @ c


class CovByInverse(Recipe):
    """The covariance from an inverted XᵀX, which loses κ² however the coefficients were found."""

    touches = ("cov", "se", "t", "vif")

    @cached_property
    def inverse(self) -> Array:
        X = self.weighted(self.X)
        identity = np.eye(X.shape[1], dtype=X.dtype)
        try:
            return lu_solve(X.T @ X, identity)
        except np.linalg.LinAlgError:
            return np.full_like(identity, np.nan)


class PByCdf(Recipe):
    """p-values as 1 − cdf, which cannot go below the roundoff."""

    touches = ("p", "f_p")

    @property
    def p(self) -> Array:
        return np.asarray(2 * (1 - stdtr(self._df, np.abs(self.t))))

    @property
    def f_p(self) -> Any:
        return 1 - fdtr(self.X.dtype.type(self.df_model), self._df, np.maximum(self.f, 0))


def _householder_with(name: str, formulas: type[Recipe]) -> Solver:
    def method(X: Array, y: Array) -> Factored:
        return factored(triangularise(X, y), X)

    method.__doc__ = formulas.__doc__
    return algorithm(name, GROUP, formulas)(method)


RECIPES = (
    _householder_with("rss-by-subtraction", RssBySubtraction),
    _householder_with("cov-by-inverse", CovByInverse),
    _householder_with("p-by-cdf", PByCdf),
)


@solver(name="one-pass-centering", group=GROUP, rank_policy="full-rank")
def one_pass_centering(X: Any, y: Any) -> Fit:
    """Centred sums of products as Σxy − n x̄ȳ, which cancels when the means are large.

    The slopes solve the centred normal equations. Without an intercept there is nothing to centre.
    """
    X, y, _ = floating(X, y)
    constant = np.flatnonzero(constant_columns(X))
    if not constant.size or X.shape[1] == 1:
        return Fit(RECIPES[0](X, y).coef)
    others = np.delete(np.arange(X.shape[1]), constant[0])
    Z = np.column_stack([X[:, others], y])
    means = Z.mean(axis=0)
    S = Z.T @ Z - len(Z) * np.outer(means, means)
    slopes = lu_solve(S[:-1, :-1], S[:-1, -1])
    coef = scatter(slopes, others, X.shape[1])
    coef[constant[0]] = (means[-1] - means[:-1] @ slopes) / X[0, constant[0]]
    return Fit(coef, sst=S[-1, -1], r2=lambda: 1 - row_squares((y - X @ coef)[None])[0] / S[-1, -1])
