"""What the least-squares algorithms share: checked input, weights, and triangular solves."""

import warnings
from collections.abc import Callable
from math import sqrt
from typing import Any

import numpy as np
from scipy.linalg import LinAlgError, LinAlgWarning, get_lapack_funcs, svdvals

from kappa2.algorithms.inference import Factored, Inference, reported, without_rows
from kappa2.fit import Fit
from kappa2.solvers import Solver, solver
from kappa2_problems.exact.data import regression
from kappa2_problems.model import Array

GROUPS = (
    "Information matrix",
    "Orthogonal",
    "Repaired",
    "Wrapped",
    "Recipes",
    "Iterative",
    "IRLS",
    "Updating",
    "Constrained",
    "Penalised",
)


def algorithm(
    name: str, group: str, formulas: type[Inference] = Inference, **declared: Any
) -> Callable[[Callable[[Array, Array], Fit | Factored]], Solver]:
    """Make a solver of an unweighted method. It must leave X and y as they are, and work in their dtype.

    A method that hands over its factors gets the statistics that `formulas` makes of them.
    """
    declared = {"name": name, "group": group, "rank_policy": "full-rank"} | declared

    def wrap(method: Callable[[Array, Array], Fit | Factored]) -> Solver:
        def fit(X: Any, y: Any, weights: Any = None, new_X: Any = None) -> Fit:
            X, y, weights = floating(X, y, weights)
            if declared["rank_policy"] == "full-rank" and len(X) < X.shape[1]:
                raise LinAlgError(f"{name} needs at least as many rows as columns")
            if weights is None:
                found = method(X, y)
            else:
                root = np.sqrt(weights)
                found = method(X * root[:, None], y * root)
            if isinstance(found, Factored):
                return reported(found, X, y, weights, new_X, formulas)
            return found if weights is None else Fit(found.coef, **without_rows(found.fields))

        fit.__doc__ = method.__doc__
        return solver(fit, **declared)

    return wrap


def floating(X: Any, y: Any, weights: Any = None) -> tuple[Array, Array, Array | None]:
    """Checked input in one dtype: float32 if X and y both are, else float64."""
    X, y, weights = regression(X, y, weights)
    dtype = np.float32 if X.dtype == y.dtype == np.float32 else np.float64
    weights = None if weights is None else weights.astype(dtype, copy=False)
    return X.astype(dtype, copy=False), y.astype(dtype, copy=False), weights


def augmented(X: Array, y: Array) -> Array:
    """A copy of [X y] with contiguous columns, which BLAS can update in place."""
    A = np.empty((len(X), X.shape[1] + 1), dtype=X.dtype, order="F")
    for start in range(0, len(X), 512):  # transposing in pieces that fit the cache is several times faster
        A[start : start + 512, :-1] = X[start : start + 512]
    A[:, -1] = y
    return A


def rounding_level(n: int, eps: float) -> float:
    """What rounding makes of an exact zero, relative to the terms of sums over n rows, with room to spare."""
    return 6 * eps * max(1.0, sqrt(n / 100))


def gram_noise(n: int, eps: float) -> float:
    """The same for a pivot of XᵀX. It is larger because a constant column rounds the same way in every row."""
    return eps * max(6.0, 3 * sqrt(n))


def shape(X: Array) -> tuple[int, int, float]:
    """The arguments of a cutoff."""
    return len(X), X.shape[1], epsilon(X)


def usual_cutoff(n: int, p: int, eps: float) -> float:
    """max(n, p) × eps as in NumPy and MATLAB, kept above rounding noise for tiny matrices."""
    return max(n, p, 16) * eps


def epsilon(X: Array) -> float:
    return float(np.finfo(X.dtype).eps)


def back_substitute(R: Array, c: Array, transposed: bool = False) -> Array:
    """Solve Rb = c, or Rᵀb = c, for upper triangular R."""
    if not len(R):
        return c
    b, info = get_lapack_funcs("trtrs", (R,))(R, c, trans=int(transposed))
    if info:
        raise LinAlgError(f"column {info - 1} depends on the columns before it")
    return np.asarray(b)


def warn_if_singular(R: Array, n: int, squared: bool = False) -> None:
    """Warn if rounding alone could have made R nonsingular. `squared` is for an R that came from XᵀX."""
    level = rounding_level(n, epsilon(R)) ** (0.5 if squared else 1)
    with np.errstate(all="ignore"):
        R = R / np.abs(R).max(axis=0)
        R /= np.sqrt(np.einsum("ij,ij->j", R, R))
    if not np.isfinite(R).all():  # a zero column or an overflow, which the solve itself shows
        return
    # The cheap 1-norm estimate clears most matrices; it can be off by a factor of about p.
    # R is its own LU factorisation; SciPy wraps `trcon` only from 1.15.
    if get_lapack_funcs("gecon", (R,))(R, np.abs(R).sum(axis=0).max())[0] < 10 * len(R) * level:
        sigma = svdvals(R, check_finite=False)
        if sigma[-1] < level * sigma[0]:
            warnings.warn("the columns are dependent to working precision", LinAlgWarning, stacklevel=2)


def solve_factored(R: Array, c: Array, n: int) -> Array:
    """The coefficients from a QR factorisation of n rows, with c = Qᵀy."""
    warn_if_singular(R, n)
    return back_substitute(R, c)


def scatter(values: Array, kept: Any, p: int) -> Array:
    """Coefficients, or rows, for all p columns: `values` for those kept, and zero for those dropped."""
    coef = np.zeros((p, *values.shape[1:]), dtype=values.dtype)
    coef[kept] = values
    return coef


def inverse_root(R: Array, kept: Any = slice(None), p: int | None = None) -> Array:
    """R⁻¹, whose product with its transpose is (XᵀX)⁻¹, with its rows in the places of the columns kept."""
    # Solving for the rows keeps ‖R⁻¹R − I‖ small, so that each standard error is as good as one solve.
    inverse = back_substitute(R, np.eye(len(R), dtype=R.dtype), transposed=True).T
    return scatter(inverse, kept, len(R) if p is None else p)


def from_triangle(coef: Array, R: Array, c: Array, /, **fields: Any) -> Factored:
    """Of a full-rank, unpivoted method with RᵀR = XᵀX and Rβ = c."""
    basis = (lambda: fields["Q"]) if "Q" in fields else None
    return Factored(coef, fields, lambda: inverse_root(R), basis=basis, effects=lambda: c)
