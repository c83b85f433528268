"""Firth's objective under a canonical link: the log-likelihood plus ½ log det I, where I = XᵀWX.

It is finite under separation, but not concave, and may have several maxima.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from kappa2_problems.exact.glm_data import GlmData
from kappa2_problems.model import Array
from kappa2_problems.reference.glm.design import matrix, vector
from kappa2_problems.reference.glm.likelihood import BallLikelihood

# Firth's estimate adds half of each row's leverage to its successes and failures. Fits with these
# constants in the leverage's place run from strong shrinkage to nearly none.
START_LEVERAGES = (1.0, 2.0**-3, 2.0**-7, 2.0**-14)


class FirthLikelihood(BallLikelihood):
    def _weights(self, beta: Array) -> tuple[Array, Array, Array]:
        """W and its first two derivatives in η."""
        eta = self.predictor(beta)
        W = self.information(eta)
        if self.data.family == "poisson":
            return W, W, W
        return W, W * (1 - 2 * self.link.mean(eta)), W * (1 - 6 * self.link.information(eta))

    def _variances(self, inverse: Any) -> Array:
        """xᵢᵀ I⁻¹ xᵢ."""
        return np.asarray((vector(matrix(self.X) * inverse).reshape(self.X.shape) * self.X).sum(axis=1))

    def penalty(self, eta: Array) -> Any:
        return self.gram(self.information(eta)).det().log() / 2

    def value(self, beta: Array) -> Any:
        return super().value(beta) + self.penalty(self.predictor(beta))

    def gradient(self, beta: Array) -> Array:
        W, W1, _ = self._weights(beta)
        penalty = self.transposed_times(W1 * self._variances(self.gram(W).inv()))
        return np.asarray(super().gradient(beta) + penalty / 2)

    def curvature(self, beta: Array) -> Any:
        """I − ½ tr(I⁻¹ ∂ⱼ∂ₖI) + ½ tr(I⁻¹ ∂ⱼI I⁻¹ ∂ₖI)."""
        W, W1, W2 = self._weights(beta)
        inverse = self.gram(W).inv()
        changes = [inverse * self.gram(W1 * column) for column in self.X.T]
        left = matrix(np.array([vector(change) for change in changes]))
        right = matrix(np.array([vector(change.transpose()) for change in changes]))
        return self.gram(W - W2 * self._variances(inverse) / 2) + left * right.transpose() / 2

    def ascent_metric(self, beta: Array) -> Any:
        curvature = self.curvature(beta)
        # A pivot of unknown sign calls for more precision, which the failure of its solve brings about.
        return super().curvature(beta) if _first_bad_pivot(curvature) < 0 else curvature

    def is_maximum(self, curvature: Any) -> bool:
        return bool(_first_bad_pivot(curvature) > 0)


def _first_bad_pivot(symmetric: Any) -> Any:
    """The first pivot of elimination that is not surely positive, or else the last."""
    A = vector(symmetric).reshape(symmetric.nrows(), -1)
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
