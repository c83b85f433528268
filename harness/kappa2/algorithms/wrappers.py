"""Centering and column scaling, around any least-squares solver."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kappa2.algorithms.base import floating
from kappa2.algorithms.cholesky import cholesky
from kappa2.algorithms.inference import OF_THE_FIT, OF_THE_ROWS, constant_columns
from kappa2.algorithms.intercept import MovedIntercept
from kappa2.algorithms.svd import svd
from kappa2.fields.conventions import P_VALUES, SPARSE
from kappa2.fit import Fit
from kappa2.solvers import Solver, solver
from kappa2_problems.exact.doubled import column_powers
from kappa2_problems.model import Array

# By a change of variables that keeps the intercept.
UNCHANGED = ("residuals", "rank", "converged", "iterations", "vif", *OF_THE_FIT, *OF_THE_ROWS)


def scaled(inner: Callable[..., Any]) -> Solver:
    """Scale each column by a power of two, which is exact, so that its largest entry is near 1.

    Rank cutoffs and the SVD then stop depending on units. Unpivoted QR and Cholesky do not change.
    """
    wrapped = solver(inner)

    def fit(X: Array, y: Array, weights: Array | None) -> Fit:
        powers = column_powers(X if weights is None else X * np.sqrt(weights)[:, None])
        result = _call(wrapped, np.ldexp(X, -powers), y, weights)

        def fields() -> dict[str, Any]:
            units = {"se": powers, "cov": powers + powers[:, None]}
            rescaled = {name: partial(_rescaled, result, name, -units[name]) for name in _kept(result, tuple(units))}
            return _kept(result, (*UNCHANGED, "fitted", "t", "p", "sequential_ss")) | rescaled

        return Fit.deferred(np.ldexp(result.coef, -powers), fields)

    promise = "columnwise" if wrapped.promise == "normwise" else wrapped.promise
    return _around(wrapped, "scaled", fit, promise=promise, scaled_cutoff=True)


def centered(inner: Callable[..., Any]) -> Solver:
    """Subtract the means from y and from every column but the intercept; without one, change nothing.

    This removes the part of κ that offsets cause. The intercept column stays in the problem, so that
    rounding in the means is fitted rather than ignored.
    """
    wrapped = solver(inner)
    normal = P_VALUES.of(wrapped.conventions) == "normal"

    def fit(X: Array, y: Array, weights: Array | None) -> Fit:
        constant = np.flatnonzero(constant_columns(X))
        if not constant.size:
            return _call(wrapped, X, y, weights)
        means, y_mean = np.average(X, axis=0, weights=weights), np.average(y, weights=weights)
        means[constant] = X[0, constant]  # another constant column must become zero, not rounding noise
        means[k := int(constant[0])] = 0
        X_centered = X - means
        result = _call(wrapped, X_centered, y - y_mean, weights)
        coef = np.array(result.coef)
        coef[k] += (y_mean - means @ np.where(np.isnan(coef), 0, coef)) / X[0, k]
        moved = MovedIntercept(result, X_centered, weights, k, means / X[0, k], coef[k], normal)
        return Fit.deferred(coef, lambda: _kept(result, UNCHANGED) | moved.fields())

    return _around(wrapped, "centered", fit)


def _call(inner: Solver, X: Array, y: Array, weights: Array | None) -> Fit:
    return inner(X, y) if weights is None else inner(X, y, weights=weights)


def _rescaled(result: Fit, name: str, powers: Array) -> Array | None:
    with np.errstate(over="ignore"):
        return None if (values := getattr(result, name)) is None else np.ldexp(values, powers)


def _kept(result: Fit, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name, value in result.fields.items() if name in names}


def _around(inner: Solver, prefix: str, fit: Callable[..., Fit], **changes: Any) -> Solver:
    def weighted(X: Any, y: Any, weights: Any = None) -> Fit:
        return fit(*floating(X, y, weights))

    def unweighted(X: Any, y: Any) -> Fit:
        return fit(*floating(X, y))

    function = weighted if "weights" in inner.keywords else unweighted
    function.__doc__ = f"{inner.name} on {prefix} columns."
    # The shortest solution in the new variables is another one in the old, and rows change in size.
    policy = "any" if inner.rank_policy == "minimum-norm" else inner.rank_policy
    changes = {"promise": inner.promise} | changes
    if changes["promise"] == "rowwise":
        changes["promise"] = "columnwise"
    name = f"{prefix}-{inner.name}"
    changes["conventions"] = {key: value for key, value in inner.conventions.items() if key != SPARSE.name}
    return replace(inner, function=function, name=name, group="Wrapped", rank_policy=policy, **changes)


WRAPPERS = {"centered": centered, "scaled": scaled}
COMPARED_BY_DEFAULT = (centered(cholesky), scaled(svd))
