"""Cones of integer vectors, by Lawson and Hanson's non-negative least squares in exact rationals."""

from math import gcd
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat

from kappa2_problems.exact.integers import Exact, from_flint, to_flint
from kappa2_problems.model import Array


def balanced_integers(X: Array) -> Array:
    """X with each column multiplied by a positive number, so that all are integers of about one size."""
    columns = [primitive(Exact.of(column).ints) for column in X.T]
    widths = [int(np.abs(column).max()).bit_length() for column in columns]
    return np.column_stack([column << (max(widths) - width) for column, width in zip(columns, widths, strict=True)])


def primitive(v: Array) -> Array:
    return np.asarray(v // (gcd(*v) or 1))


def product(A: Array, B: Array) -> Array:
    return from_flint(to_flint(A) * to_flint(B))


def null_space(A: Array) -> Array:
    """Integer columns that span the solutions of Ad = 0."""
    basis, nullity = to_flint(product(A.T, A)).nullspace()
    N = from_flint(basis)[:, :nullity]
    for j in range(nullity):
        N[:, j] = primitive(N[:, j])
    return N


def shortest_sum(A: Array, b: Array) -> tuple[Array, dict[int, Any]]:
    """The shortest d = b + Σ μᵢaᵢ with μ ≥ 0, as integers up to a positive factor, and the μᵢ that are not 0.

    Every row has aᵢ·d ≥ 0. So either d = 0 and −b lies in the cone of the rows, or d is a direction
    that shows why not.
    """
    rows, d = to_flint(A), b
    mu: dict[int, Any] = {}
    while d.any():
        slopes = (rows * to_flint(d[:, None])).entries()
        steepest = min(range(len(slopes)), key=slopes.__getitem__, default=None)
        if steepest is None or slopes[steepest] >= 0:
            break
        mu = _settle(A, b, mu | {steepest: fmpq(0)})
        used = fmpq_mat(1, len(mu), list(mu.values())) * to_flint(A[list(mu)])
        d = primitive(from_flint((used + to_flint(b[None, :])).numer_denom()[0])[0])
    return d, mu


def _settle(A: Array, b: Array, mu: dict[int, Any]) -> dict[int, Any]:
    """Move μ toward the unconstrained minimum over its rows, and let go of those that reach zero."""
    while True:
        used = to_flint(A[list(mu)])
        best = dict(zip(mu, (used * used.transpose()).solve(-used * to_flint(b[:, None])).entries(), strict=True))
        steps = [mu[i] / (mu[i] - best[i]) for i in mu if best[i] <= 0]
        if not steps:
            return best
        step = min(steps)
        mu = {i: moved for i in mu if (moved := mu[i] + step * (best[i] - mu[i])) > 0}
