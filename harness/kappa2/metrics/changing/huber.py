"""Huber regression is least squares on its inliers. Those that a perturbation could push out do not count.

The fit does not depend on how far an outlier lies. So the attainable bound and the promise `rowwise`
measure y with its outliers pulled in to the cut; the other promises measure y as it is.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from math import erf, exp, pi, sqrt
from statistics import NormalDist

import numpy as np

from kappa2.fields.changing import SCALE
from kappa2.fit import Fit
from kappa2.metrics import Model, Score
from kappa2.metrics.changing.local import Errors, Extent, Gain, Target, Terms, gain, inverse_gram, scored
from kappa2.metrics.changing.single import ObjectiveTruth
from kappa2.metrics.linear.answer import norm
from kappa2.record import Facts
from kappa2.solvers import Solver
from kappa2_problems.errors import InputError
from kappa2_problems.exact.data import fraction
from kappa2_problems.exact.integers import Exact
from kappa2_problems.exact.rationals import Rational, matrix_of, rational
from kappa2_problems.model import Array, Problem
from kappa2_problems.reference.huber import huber_objective, huber_reference, rows_fit
from kappa2_problems.reference.plain_penalised import plain_huber

NORMAL_MAD = NormalDist().inv_cdf(0.75)


def _mean_square(t: float) -> float:
    """Of a standard normal number clipped to ±t."""
    inside = erf(t / sqrt(2))
    return inside + t * t * (1 - inside) - t * sqrt(2 / pi) * exp(-t * t / 2)


# For residuals z in units of the scale, each is 1 when the scale is the one that its name defines.
SCALE_EQUATIONS: dict[str, Callable[[Array, float, int], float]] = {
    "mad": lambda z, t, p: float(np.median(np.abs(z))) / NORMAL_MAD,
    "joint": lambda z, t, p: norm(np.clip(z, -t, t)) / sqrt(len(z)),
    "proposal-2": lambda z, t, p: norm(np.clip(z, -t, t)) / sqrt((len(z) - p) * _mean_square(t)),
}


class HuberTruth(ObjectiveTruth):
    def __init__(self, problem: Problem, route: str, scale: float | None = None) -> None:
        super().__init__(problem)
        X, y, self.threshold = problem.X, problem.y, problem.needs["threshold"]
        self.scale = problem.needs["scale"] if scale is None else scale
        self.exact = huber_reference(X, y, self.threshold, self.scale)
        self.cut, self.residuals = self.threshold * self.scale, np.array(self.exact.residuals, dtype=np.float64)
        self.inliers, coef = ~np.isin(np.arange(self.n), self.exact.outliers), self.exact.coef
        if route != "proven":
            coef = plain_huber(X, y, self.threshold, self.scale, np.sign(self.residuals) * ~self.inliers)
        self.target = Target(coef, self.extent.norms, self.extent.y_norm)
        clipped = np.clip(self.residuals, -self.cut, self.cut)
        self.residual, self.pulled_in = norm(clipped), Extent.of(X, X @ self.target.coef + clipped)
        within = np.minimum(np.abs(y.astype(np.float64)), self.cut)
        self.at_zero = float(within @ (np.abs(y) - within / 2))
        self._inverses: dict[bytes, Array | None] = {}

    def _inverse(self, inliers: Array) -> Array | None:
        if inliers.tobytes() not in self._inverses:
            self._inverses[inliers.tobytes()] = inverse_gram(rows_fit(self.problem.X, self.problem.y, inliers))
        return self._inverses[inliers.tobytes()]

    def _gain(self, kind: str, inliers: Array, extent: Extent) -> Gain:
        return gain(kind, self._inverse(inliers), extent, self.target.units, self.target.coef, self.residual)

    def errors(self, terms: Terms) -> Errors:
        extent = self.pulled_in if terms is self.attainable or terms.kind == "rowwise" else self.extent
        X, inliers = self.problem.X.astype(np.float64), self.inliers
        while True:
            found = terms.errors(self._gain(terms.kind, inliers, extent), self.at_zero)
            if (M := self._inverse(inliers)) is None:
                return found
            # A row takes the root of its leverage as its share of a change in the fitted values.
            shares = np.sqrt(np.minimum(np.abs(((X @ M) * X).sum(axis=1)), 1))
            fewer = inliers & (self.cut - np.abs(self.residuals) > shares * found.fitted)
            if (fewer == inliers).all():
                return found
            inliers = fewer

    @cached_property
    def facts(self) -> Facts:
        raw, scaled = (self._gain(kind, self.inliers, self.extent).kappa for kind in ("normwise", "columnwise"))
        notes = {"outliers": len(self.exact.outliers)}
        return Facts(raw, scaled, self.residual / (self.pulled_in.y_norm or 1), self.p, notes)

    def above_minimum(self, coef: Array) -> Rational:
        X, y, b = (matrix_of(Exact.of(array)) for array in (self.problem.X, self.problem.y, coef))
        reached = huber_objective((y - X * b).entries(), rational(fraction(self.threshold) * fraction(self.scale)))
        return reached - rational(fraction(self.exact.objective))

    def scale_score(self, solver: Solver, fit: Fit) -> Score:
        """How far the scale is from solving its declared equation, at the exact fit for that scale."""

        def estimate(terms: Terms) -> float:
            return terms.epsilon + self.errors(terms).fitted / (self.scale * NORMAL_MAD)

        name, bound = SCALE.of(solver.conventions), estimate(self.attainable)
        errors = {
            each: abs(equation(self.residuals / self.scale, self.threshold, self.p) - 1)
            for each, equation in SCALE_EQUATIONS.items()
        }
        if name is None:
            return Score("scale", min(errors.values()), bound, np.inf, "no declared estimate of the scale")
        allowed = estimate(self.terms(solver)) if self.covers(solver) else np.inf
        return scored("scale", errors[name], bound, allowed, self.cause(fit))


class EstimatedScaleTruth:
    """An equation for the scale may have several roots, so each fit is judged at the scale that it reports."""

    def __init__(self, problem: Problem, route: str) -> None:
        self._problem, self._route = problem, route
        self._rough = rough = HuberTruth(problem, route, problem.offers["rough_scale"])
        self.facts, self.bound, self.sizes = rough.facts, rough.bound, rough.sizes

    def covers(self, solver: Solver) -> bool:
        return self._rough.covers(solver)

    def scores(self, solver: Solver, fit: Fit) -> Iterator[Score]:
        error = self._rough.target.error(fit.coef)
        if fit.scale is None:
            yield Score("coef", error, self.bound, np.inf, "reports no scale")
        elif not 0 < fit.scale < np.inf:
            yield Score("coef", np.inf, self.bound, self._rough.allowed(solver), f"reports a scale of {fit.scale:g}")
        else:
            try:
                own = HuberTruth(self._problem, self._route, float(fit.scale))
            except InputError:
                yield Score("coef", error, self.bound, np.inf, "no unique fit at its scale")
                return
            yield from own.scores(solver, fit)
            yield own.scale_score(solver, fit)


MODELS = Model("huber", HuberTruth), Model("huber-scale", EstimatedScaleTruth)
