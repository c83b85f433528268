"""Huber regression, as a loss for the IRLS loop.

A row whose residual passes the cut c = threshold × scale gets the weight c / |r|. Each full step lowers the
objective, and convergence is linear. Without a given scale, each step estimates it as the median |r| over
that of a normal number.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from kappa2.algorithms.base import epsilon, floating
from kappa2.algorithms.cholesky import cholesky
from kappa2.algorithms.householder import householder
from kappa2.algorithms.irls.loop import Path, State, irls
from kappa2.fit import Fit
from kappa2.solvers import Solver, solver
from kappa2_problems.exact.settings import size
from kappa2_problems.model import Array

NORMAL_MAD = NormalDist().inv_cdf(0.75)
MAX_ITERATIONS = 2000


@dataclass(frozen=True, eq=False)
class Huber:
    y: Array
    threshold: float
    given_scale: float | None

    def scale(self, linear: Array) -> float:
        return self.given_scale or float(np.median(np.abs(self.y - linear))) / NORMAL_MAD

    def __call__(self, linear: Array, last_step: float = 1.0) -> State:
        """At a scale of zero, where half the rows or more are fitted exactly, NaN weights end the loop."""
        residuals, scale = self.y - linear, self.scale(linear)
        cut = self.threshold * scale
        clipped, weights = np.clip(residuals, -cut, cut), cut / np.maximum(np.abs(residuals), cut)
        objective = float(clipped @ (2 * residuals - clipped))
        return State(linear, objective, clipped, weights, float(np.abs(linear).max()) + scale, objective)


def huber(name: str, inner: Solver, summary: str) -> Solver:
    def inliers_first(A: Array, residuals: Array) -> Fit:
        order = np.argsort(np.abs(residuals))  # a far outlier in a pivot row would spread its rounding error
        return inner(A[order], residuals[order])

    def fit(X: Any, y: Any, threshold: Any = 1.345, scale: Any = None) -> Fit:
        X, y, _ = floating(X, y)
        loss = Huber(y, float(size("threshold", threshold)), None if scale is None else float(size("scale", scale)))
        path = Path([inner(X, y).coef], [None])
        with np.errstate(all="ignore"):
            irls(X, loss, inliers_first, path, MAX_ITERATIONS, halving=False, tolerance=epsilon(X) / 8)
        scale = loss.scale(X @ path.coefs[-1])
        return Fit(path.coefs[-1], scale=scale, converged=path.converged or not scale, iterations=len(path.coefs))

    fit.__doc__ = summary
    declared = {"models": ("huber", "huber-scale"), "conventions": {"scale": "mad"}, "promise": inner.promise}
    return solver(fit, name=name, group="IRLS", **declared)


HUBER = (
    huber("irls-huber", householder, "Huber regression by IRLS, with Householder QR inside."),
    huber("irls-huber-cholesky", cholesky, "Huber regression by IRLS, with Cholesky inside."),
)
