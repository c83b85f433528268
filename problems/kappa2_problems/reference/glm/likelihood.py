"""The log-likelihood of a whole data set and its derivatives, in floats or in balls."""

from functools import cached_property
from typing import Any

import numpy as np

from kappa2_problems.exact.glm_data import GlmData
from kappa2_problems.model import Array
from kappa2_problems.reference.glm.curves import CURVES, WALL
from kappa2_problems.reference.glm.design import BallDesign, balls


def open_rows(data: GlmData) -> Array:
    """The rows whose likelihood stays finite on the edge of the valid means, so that a maximum can lie there."""
    sign = CURVES[data.family, data.link].valid_sign
    return np.asarray((data.y == (data.family == "binomial")) & (sign != 0))


class Likelihood:
    """In floats. Beyond the edge of an open row the likelihood is continued, less a parabola.

    The continuation is concave and agrees with the likelihood on the valid side. So its maximum is
    valid just if the likelihood has a maximum that is not on the edge.
    """

    def __init__(self, data: GlmData) -> None:
        self.data, self.link = data, CURVES[data.family, data.link]
        self.y, self.weights = self.convert(data.y), self.convert(data.weights)
        self.offset = self.convert(data.offset) if data.offset.any() else None
        binomial = data.family == "binomial"
        first, second = np.flatnonzero(data.y != 0), np.flatnonzero((data.y != 1) | (not binomial))
        self.parts = [
            (first, self.weights[first] * self.y[first], self.link.first),
            (second, self.weights[second] * (1 - self.y[second] if binomial else 1), self.link.second),
        ]
        if data.link != "sqrt" and (walled := np.flatnonzero(open_rows(data))).size:  # −η² is a parabola already
            stiffness = self.weights[walled] / self.convert(data.y.max(keepdims=True) + (not data.y.any()))
            self.parts.append((walled, stiffness, WALL.mirrored() if binomial else WALL))

    @cached_property
    def X(self) -> Array:
        return self.convert(self.data.X)

    def convert(self, values: Array) -> Array:
        return values.astype(np.float64, copy=False)

    def times(self, beta: Array) -> Array:
        return np.asarray(self.X @ beta)

    def transposed_times(self, v: Array) -> Array:
        return np.asarray(v @ self.X)

    def gram(self, weights: Array) -> Any:
        return self.X.T @ (self.X * weights[:, None])

    def predictor(self, beta: Array) -> Array:
        return self.times(beta) if self.offset is None else self.times(beta) + self.offset

    def by_row(self, what: str, eta: Array) -> Array:
        """The `value`, `slope` or `bend` of each row's log-likelihood."""
        total = np.zeros_like(eta)
        for rows, factor, curve in self.parts:
            total[rows] += factor * getattr(curve, what)(eta[rows])
        return total

    def value(self, beta: Array) -> Any:
        return self.by_row("value", self.predictor(beta)).sum()

    def gradient(self, beta: Array) -> Array:
        return self.transposed_times(self.by_row("slope", self.predictor(beta)))

    def curvature(self, beta: Array) -> Any:
        """Minus the Hessian."""
        return self.gram(self.by_row("bend", self.predictor(beta)))

    def ascent_metric(self, beta: Array) -> Any:
        """A positive definite matrix for Newton's step."""
        return self.curvature(beta)

    def information(self, eta: Array) -> Array:
        return np.asarray(self.weights * self.link.information(eta))


class BallLikelihood(Likelihood):
    """In balls, at the precision in force when it is made. Its matrices are arb_mat."""

    def __init__(self, data: GlmData) -> None:
        super().__init__(data)
        self.design = BallDesign(data.X)

    def convert(self, values: Array) -> Array:
        return balls(values)

    def times(self, beta: Array) -> Array:
        return self.design.times(beta)

    def transposed_times(self, v: Array) -> Array:
        return self.design.transposed_times(v)

    def gram(self, weights: Array) -> Any:
        return self.design.gram(weights)

    def is_maximum(self, curvature: Any) -> bool:
        """Whether a stationary point with this nonsingular curvature is a maximum."""
        return True

    def deviances(self, eta: Array) -> Array:
        """Twice the shortfall of each row's log-likelihood from that of μ = y."""
        y, w, family = self.y, self.weights, self.data.family
        if family == "gamma":
            best = -w * (1 + np.log(y))
        else:
            best = -w * y if family == "poisson" else np.zeros_like(y)
            rows = np.flatnonzero((self.data.y != 0) & (self.data.y != 1))
            best[rows] += w[rows] * y[rows] * np.log(y[rows])
            if family == "binomial":
                best[rows] += w[rows] * (1 - y[rows]) * np.log1p(-y[rows])
        return np.asarray(2 * (best - self.by_row("value", eta)))
