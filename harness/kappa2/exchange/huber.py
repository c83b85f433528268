"""The answer to a Huber problem that leaves the scale to the solver, under one definition of that scale.

The judge takes the solver's own scale as given. A project that tests itself has only the fit at the root
of the scale's equation, so its limits also hold what an error that passes in the scale does to the fit.
"""

from functools import cache

import numpy as np
from scipy.optimize import brentq

from kappa2.metrics.changing.huber import SCALE_EQUATIONS, HuberTruth
from kappa2.metrics.linear.answer import norm
from kappa2_problems.model import Problem

STEP = 2.0**-20  # of the scale: far above the rounding of its equation, and too short to pass many residuals


def at_estimated_scale(problem: Problem, definition: str) -> tuple[HuberTruth, float]:
    """The exact fit at a root of the equation, and the error of the coefficients for a unit error in that equation."""

    @cache
    def fit(scale: float) -> HuberTruth:
        return HuberTruth(problem, "proven", scale)

    def excess(scale: float) -> float:
        return SCALE_EQUATIONS[definition](fit(scale).residuals / scale, fit(scale).threshold, fit(scale).p) - 1

    near = float(problem.offers["rough_scale"])
    factor = 2.0 if excess(near) > 0 else 0.5  # the excess is positive at a scale that is too small
    while excess(near) * excess(near * factor) > 0:
        near *= factor
    root = float(brentq(excess, near, near * factor, xtol=np.finfo(float).tiny))
    target = fit(root).target

    def gain(scale: float) -> float:
        moved = np.array([float(a - b) for a, b in zip(fit(scale).exact_coef, target.exact, strict=True)])
        return float(norm(moved * target.units) / target.size / np.abs(excess(scale) - excess(root)))

    return fit(root), max(gain(root * (1 + step)) for step in (-STEP, STEP))
