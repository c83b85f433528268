"""Cones of integer vectors, by Lawson and Hanson's non-negative least squares in exact rationals."""

import warnings
from contextlib import suppress
from functools import cached_property
from math import gcd
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat

from kappa2_problems.exact.integers import Exact, from_flint, to_flint
from kappa2_problems.exact.rank import independent_columns
from kappa2_problems.model import Array

LEAST_GUESSED = 8  # in fewer dimensions the exact steps are as fast as a guess in floats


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
    rows = to_flint(A)
    basis, nullity = (rows if len(A) <= A.shape[1] else rows.transpose() * rows).nullspace()
    N = from_flint(basis)[:, :nullity]
    for j in range(nullity):
        N[:, j] = primitive(N[:, j])
    return N


class Cone:
    """The sums Σ μᵢaᵢ with μ ≥ 0, of the rows of an integer matrix."""

    def __init__(self, A: Array) -> None:
        self.A, self.rows = A, to_flint(A)

    def shortest_sum(self, b: Array) -> tuple[Array, dict[int, Any]]:
        """The shortest d = b + Σ μᵢaᵢ, as integers up to a positive factor, and the μᵢ that are not 0.

        Every row has aᵢ·d ≥ 0. So either d = 0 and −b lies in the cone, or d is a direction that shows why not.
        """
        mu = self._guess(b)
        while True:
            used = fmpq_mat(1, len(mu), list(mu.values())) * to_flint(self.A[list(mu)])
            d = primitive(from_flint((used + to_flint(b[None, :])).numer_denom()[0])[0])
            slopes = self._slopes(d)
            steepest = min(range(len(slopes)), key=slopes.__getitem__, default=None)
            if steepest is None or slopes[steepest] >= 0:
                return d, mu
            mu = self._settle(b, mu | {steepest: fmpq(0)})

    def strict_direction(self, *more: Array) -> Array | None:
        """A d with aᵢ·d > 0 for every row, and for these others, if floats find one. None proves nothing.

        It is the point of the rows' convex hull that is nearest to 0, rounded. Unlike a shortest sum, it
        touches no row, so it needs no exact solve.
        """
        if min(self.A.shape) < LEAST_GUESSED:
            return None
        rows = np.vstack([self._floats, *(_scaled(row[None, :]) for row in more)])
        system = np.vstack([rows.T, np.ones(len(rows))])
        nearest = rough_weights(system, np.eye(len(system))[-1]) @ rows
        if not (rows @ nearest > 0).all():
            return None
        d = Exact.of(nearest).ints
        return d if min([*self._slopes(d), *(row @ d for row in more)]) > 0 else None

    def _slopes(self, d: Array) -> list[Any]:
        return list((self.rows * to_flint(d[:, None])).entries())

    def _guess(self, b: Array) -> dict[int, Any]:
        """The exact minimum over some of the rows that floats would use. Nothing rests on the choice but speed."""
        chosen: list[int] = []
        if min(self.A.shape) >= LEAST_GUESSED and b.any():
            chosen = np.flatnonzero(rough_weights(self._floats.T, -_scaled(b[None, :])[0])).tolist()
            used = self.A[chosen]
            chosen = [chosen[i] for i in independent_columns(product(used, used.T), len(b))]
        while min((mu := self._minimum(b, chosen)).values(), default=1) <= 0:
            chosen = [i for i in chosen if mu[i] > 0]
        return mu

    @cached_property
    def _floats(self) -> Array:
        return _scaled(self.A)

    def _minimum(self, b: Array, chosen: list[int]) -> dict[int, Any]:
        """Over independent rows, with μ of either sign."""
        used, right = to_flint(self.A[chosen]), -to_flint(b[:, None])
        square = len(chosen) == len(b)  # then the normal equations would only double the length of the integers
        best = used.transpose().solve(right) if square else (used * used.transpose()).solve(used * right)
        return dict(zip(chosen, best.entries(), strict=True))

    def _settle(self, b: Array, mu: dict[int, Any]) -> dict[int, Any]:
        """Move μ toward the unconstrained minimum over its rows, and let go of those that reach zero."""
        while True:
            best = self._minimum(b, list(mu))
            steps = [mu[i] / (mu[i] - best[i]) for i in mu if best[i] <= 0]
            if not steps:
                return best
            step = min(steps)
            mu = {i: moved for i in mu if (moved := mu[i] + step * (best[i] - mu[i])) > 0}


def rough_weights(A: Array, b: Array) -> Array:
    """Non-negative least squares in floats, or zeros if it fails. It is only a guess."""
    from scipy.optimize import nnls  # slow to import

    with suppress(RuntimeError, ValueError), warnings.catch_warnings(action="ignore"):
        return np.asarray(np.asarray_chkfinite(nnls(A, b, maxiter=20 * len(b))[0]))
    return np.zeros(A.shape[1])


def _scaled(A: Array) -> Array:
    """Each row over its largest entry, in floats."""
    return np.asarray(A / np.maximum(np.abs(A).max(axis=1, keepdims=True), 1), dtype=np.float64)
