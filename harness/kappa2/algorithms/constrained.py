"""Least squares subject to Cβ = d.

The null-space method and LAPACK's gglse use orthogonal transformations only, and weighting is as good
with pivoting. The KKT system holds XᵀX and, through its multipliers, CCᵀ, so it squares both κ.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import LinAlgError, get_lapack_funcs, qr

from kappa2.algorithms.base import back_substitute, epsilon, floating, solve_factored
from kappa2.algorithms.householder import householder
from kappa2.algorithms.normal import lu_solve
from kappa2.fit import Fit
from kappa2.solvers import Solver, solver
from kappa2_problems.errors import InputError
from kappa2_problems.exact.doubled import column_powers
from kappa2_problems.exact.settings import constraints
from kappa2_problems.model import Array

Method = Callable[[Array, Array, Array, Array], Array]


def constrained(name: str, promise: str = "columnwise") -> Callable[[Method], Solver]:
    """The method gets independent constraints, with the columns of X and the rows of C scaled to about 1."""

    def wrap(method: Method) -> Solver:
        def fit(X: Any, y: Any, C: Any, d: Any) -> Fit:
            X, y, _ = floating(X, y)
            C, d = (array.astype(X.dtype) for array in constraints(C, d, X.shape[1]))
            columns = np.where(X.any(axis=0), column_powers(X), 0)
            C = np.ldexp(C, -columns)
            rows = np.where(C.any(axis=1), column_powers(C.T), 0)
            C, d = _independent(np.ldexp(C, -rows[:, None]), np.ldexp(d, -rows))
            if len(X) + len(C) < X.shape[1]:
                raise InputError("The solution is not unique: X and C together have fewer rows than columns.")
            X = np.ldexp(X, -columns)
            return Fit(np.ldexp(method(X, y, C, d) if len(C) else householder(X, y).coef, -columns))

        fit.__doc__ = method.__doc__
        return solver(fit, name=name, group="Constrained", models="constrained", promise=promise)

    return wrap


def _independent(C: Array, d: Array) -> tuple[Array, Array]:
    """Without the constraints that the others imply to working precision."""
    R, order = qr(C.T, mode="r", pivoting=True)
    level = max(C.shape) * epsilon(C)
    rank = int((np.abs(R.diagonal()) > level * abs(R[0, 0])).sum())
    kept, implied = order[:rank], order[rank:]
    shortest = back_substitute(R[:rank, :rank], d[kept], transposed=True)  # in the basis Q
    missed = np.abs(shortest @ R[:rank, rank:] - d[implied])
    if (wrong := missed > 10 * level * (np.abs(d[implied]) + abs(R[0, 0]) * np.linalg.norm(shortest))).any():
        raise InputError(
            f"The constraints are inconsistent to working precision: row {implied[wrong][0]} of C is zero or a "
            "combination of other rows, but its d is not the same combination."
        )
    return C[np.sort(kept)], d[np.sort(kept)]


@constrained("null-space")
def null_space(X: Array, y: Array, C: Array, d: Array) -> Array:
    """A solution of Cβ = d from the QR of Cᵀ, plus the best vector of the null space of C."""
    k, (Q, R) = len(C), qr(C.T)
    particular, Z = Q[:, :k] @ back_substitute(R[:k], d, transposed=True), Q[:, k:]
    return np.asarray(particular + Z @ householder(X @ Z, y - X @ particular).coef if Z.size else particular)


@constrained("gglse")
def gglse(X: Array, y: Array, C: Array, d: Array) -> Array:
    """LAPACK's gglse, by the generalised RQ factorisation of C and X."""
    *_, coef, info = get_lapack_funcs("gglse", (X,))(X, C, y, d)
    if info:
        raise LinAlgError("X and C together have dependent columns")
    return np.asarray(coef)


@constrained("weighting")
def weighting(X: Array, y: Array, C: Array, d: Array) -> Array:
    """The constraints as the first rows of the data, weighted by 1/eps, in a QR with column pivoting."""
    weight = 1 / epsilon(X)
    Q, R, order = qr(np.vstack([weight * C, X]), mode="economic", pivoting=True)
    # Undoing the weight in the triangular system keeps it from looking singular.
    rows = np.where(np.arange(len(R)) < len(C), 1 / weight, 1).astype(X.dtype)
    coef = solve_factored(R * rows[:, None], Q.T @ np.append(weight * d, y) * rows, len(X))
    return np.asarray(coef[np.argsort(order)])


@constrained("kkt", promise="normal-equations")
def kkt(X: Array, y: Array, C: Array, d: Array) -> Array:
    """LU on the normal equations bordered by the constraints."""
    G, p = X.T @ X, X.shape[1]
    size = G.diagonal().max() or 1  # pivoting needs the two blocks at one scale
    system = np.block([[G / size, C.T], [C, np.zeros((len(C),) * 2, dtype=X.dtype)]])
    return lu_solve(system, np.append(X.T @ y / size, d), "the KKT system")[:p]
