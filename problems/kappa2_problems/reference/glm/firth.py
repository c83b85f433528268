"""Firth's objective under a canonical link: the log-likelihood plus ½ log det I, where I = XᵀWX.

It is finite under separation, but not concave, and may have several maxima.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from kappa2_problems.exact.glm_data import GlmData
from kappa2_problems.model import Array
from kappa2_problems.reference.glm.design import matrix, table
from kappa2_problems.reference.glm.likelihood import BallLikelihood, Likelihood

# Firth's estimate adds half of each row's leverage to its successes and failures. Fits with these
# constants in the leverage's place run from strong shrinkage to nearly none.
START_LEVERAGES = (1.0, 2.0**-3, 2.0**-7, 2.0**-14)


class Penalised(Likelihood):
    """The formulas, which run on floats or on balls."""

    def _weights(self, beta: Array) -> tuple[Array, Array, Array]:
        """W and its first two derivatives in η."""
        eta = self.predictor(beta)
        W = self.information(eta)
        if self.data.family == "poisson":
            return W, W, W
        return W, W * (1 - 2 * self.link.mean(eta)), W * (1 - 6 * self.link.information(eta))

    def _inverse(self, W: Array) -> Array:
        return table(self.gram(W).inv()) if W.dtype == object else np.linalg.inv(self.gram(W))

    def _variances(self, inverse: Array) -> Array:
        """xᵢᵀ I⁻¹ xᵢ."""
        return np.asarray((_product(self.X, inverse) * self.X).sum(axis=1))

    def _changes(self, W1: Array) -> Array:
        """∂ⱼI for each j. The entries Σ W′xⱼxₖxₗ are symmetric in j, k and l, so only k, l ≥ j are summed."""
        p = self.X.shape[1]
        T = np.empty((p, p, p), dtype=W1.dtype)
        for j in range(p):
            rows = self.data.X[:, j] != 0
            X = self.X[rows, j:]
            T[j, j:, j:] = T[j:, j, j:] = T[j:, j:, j] = _product(X.T, X * (W1[rows] * X[:, 0])[:, None])
        return T

    def penalty(self, eta: Array) -> Any:
        information = self.gram(self.information(eta))
        return (information.det().log() if eta.dtype == object else np.linalg.slogdet(information)[1]) / 2

    def value(self, beta: Array) -> Any:
        return super().value(beta) + self.penalty(self.predictor(beta))

    def gradient(self, beta: Array) -> Array:
        W, W1, _ = self._weights(beta)
        penalty = self.transposed_times(W1 * self._variances(self._inverse(W)))
        return np.asarray(super().gradient(beta) + penalty / 2)

    def curvature(self, beta: Array) -> Any:
        """I − ½ tr(I⁻¹ ∂ⱼ∂ₖI) + ½ tr(∂ⱼI I⁻¹ ∂ₖI I⁻¹)."""
        W, W1, W2 = self._weights(beta)
        inverse, p = self._inverse(W), len(beta)
        changes = _product(self._changes(W1).reshape(-1, p), inverse).reshape(p, p, p)
        traces = _product(changes.reshape(p, -1), changes.transpose(2, 1, 0).reshape(-1, p))
        return self.gram(W - W2 * self._variances(inverse) / 2) + (matrix(traces) if W.dtype == object else traces) / 2

    def ascent_metric(self, beta: Array) -> Any:
        curvature = self.curvature(beta)
        # A pivot of unknown sign calls for more precision, which the failure of its solve brings about.
        return super().curvature(beta) if _first_bad_pivot(curvature) < 0 else curvature


class FirthLikelihood(Penalised, BallLikelihood):
    def is_maximum(self, curvature: Any) -> bool:
        return bool(_first_bad_pivot(curvature) > 0)


def _product(A: Array, B: Array) -> Array:
    return table(matrix(A) * matrix(B)) if A.dtype == object else np.asarray(A @ B)


def _first_bad_pivot(symmetric: Any) -> Any:
    """The first pivot of elimination that is not surely positive, or else the last."""
    A = symmetric if isinstance(symmetric, np.ndarray) else table(symmetric)
    while len(A) > 1 and A[0, 0] > 0:
        A = A[1:, 1:] - np.outer(A[1:, 0] / A[0, 0], A[0, 1:])
    return A[0, 0]


def shrunken(data: GlmData) -> Iterator[GlmData]:
    """Problems whose ordinary estimates exist, and serve as starting points."""
    rounded = replace(data.astype(np.float64), X=data.X)
    for leverage in START_LEVERAGES:
        weights = rounded.weights + leverage * (data.family == "binomial")
        y = (rounded.weights * rounded.y + leverage / 2) / weights
        yield replace(rounded, y=y, weights=weights)
