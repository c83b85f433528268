"""Huber regression by iteratively reweighted least squares.

A row whose residual passes the cut c = threshold × scale gets the weight c / |r|. Each step lowers the
objective, and convergence is linear. Solving for the change in β makes each step refine the one
before. Without a given scale, each step estimates it as the median |r| over that of a normal number.
"""

from statistics import NormalDist
from typing import Any

import numpy as np

from kappa2.algorithms.base import epsilon, floating
from kappa2.algorithms.cholesky import cholesky
from kappa2.algorithms.householder import householder
from kappa2.fit import Fit
from kappa2.solvers import Solver, solver
from kappa2_problems.exact.settings import size

NORMAL_MAD = NormalDist().inv_cdf(0.75)
MAX_ITERATIONS = 2000
PATIENCE = 5  # steps without a new shortest one, after which small steps are taken for rounding noise


def huber(name: str, inner: Solver, summary: str) -> Solver:
    def fit(X: Any, y: Any, threshold: Any = 1.345, scale: Any = None) -> Fit:
        X, y, _ = floating(X, y)
        threshold, given = float(size("threshold", threshold)), None if scale is None else float(size("scale", scale))
        coef, shortest, stalled, converged = inner(X, y).coef, np.inf, 0, False
        for iteration in range(1, MAX_ITERATIONS + 1):  # noqa: B007
            residuals = y - X @ coef
            scale = given or float(np.median(np.abs(residuals))) / NORMAL_MAD
            if converged or not scale:  # a zero scale: half the rows or more are fitted exactly
                break
            weights = threshold * scale / np.maximum(np.abs(residuals), threshold * scale)
            order = np.argsort(-weights)  # a far outlier in a pivot row would spread its rounding error
            step = inner(X[order], residuals[order], weights=weights[order]).coef
            coef = coef + step
            moved = float(np.abs(X @ step).max())
            shortest, stalled = (moved, 0) if moved < shortest else (shortest, stalled + 1)
            noise = epsilon(X) * (float((np.abs(X) @ np.abs(coef)).max()) + scale)
            converged = moved <= noise / 8 or (stalled >= PATIENCE and moved <= np.sqrt(noise * scale) + 8 * noise)
        return Fit(coef, scale=scale, converged=converged or not scale, iterations=iteration)

    fit.__doc__ = summary
    declared = {"models": ("huber", "huber-scale"), "conventions": {"scale": "mad"}, "promise": inner.promise}
    return solver(fit, name=name, group="IRLS", **declared)


HUBER = (
    huber("irls-huber", householder, "Huber regression by IRLS, with Householder QR inside."),
    huber("irls-huber-cholesky", cholesky, "Huber regression by IRLS, with Cholesky inside."),
)
