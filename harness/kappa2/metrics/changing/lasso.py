"""The lasso is least squares on its active columns. Those that a perturbation could bring in count as active."""

from functools import cached_property

import numpy as np

from kappa2.fit import Fit
from kappa2.metrics import Model
from kappa2.metrics.changing.local import Errors, Gain, Target, Terms, gain, inverse_gram
from kappa2.metrics.changing.single import ObjectiveTruth
from kappa2.record import Facts
from kappa2_problems.exact.data import fraction
from kappa2_problems.exact.rationals import Rational, rational
from kappa2_problems.model import Array, Problem
from kappa2_problems.reference.lasso import lasso_objective, lasso_reference
from kappa2_problems.reference.plain_penalised import plain_lasso


class LassoTruth(ObjectiveTruth):
    def __init__(self, problem: Problem, route: str) -> None:
        super().__init__(problem)
        self.exact = lasso_reference(problem.X, problem.y, problem.needs["penalty"])
        self.penalty, coef = fraction(problem.needs["penalty"]), self.exact.coef
        if route != "proven":
            coef = plain_lasso(problem.X, problem.y, float(self.penalty), np.sign(np.array(coef, dtype=np.float64)))
        self.target = Target(coef, self.extent.norms, self.extent.y_norm)
        self.residual, self.at_zero = float(self.exact.rss) ** 0.5, self.extent.y_norm**2 / 2
        self.slack = np.array([float(self.penalty - abs(fraction(c))) for c in self.exact.correlations])
        self._inverses: dict[bytes, Array | None] = {}

    def _gain(self, kind: str, free: Array) -> Gain:
        if free.tobytes() not in self._inverses:
            M = np.zeros((self.p, self.p))
            if free.any():
                inverse = inverse_gram(self.exact.unpenalised.without(np.flatnonzero(~free).tolist()))
                M[np.ix_(free, free)] = np.inf if inverse is None else inverse
            self._inverses[free.tobytes()] = M
        # Rounding λ moves the fit no more than perturbing X does, since λ = |xᵀr| for an active column.
        M_free = self._inverses[free.tobytes()]
        return gain(kind, M_free, self.extent, self.target.units, self.target.coef, self.residual)

    def errors(self, terms: Terms) -> Errors:
        free = self.target.coef != 0
        while True:
            found = terms.errors(self._gain(terms.kind, free), self.at_zero)
            reach = self.extent.norms * found.fitted + terms.epsilon * self.extent.sizes(terms.kind) * self.residual
            wider = free | (self.slack <= reach)
            if (wider == free).all():
                return found
            free = wider

    @cached_property
    def facts(self) -> Facts:
        raw, scaled = (max(self._gain(kind, self.target.coef != 0).kappa, 1) for kind in ("normwise", "columnwise"))
        notes = {"active": len(self.exact.active)}
        return Facts(raw, scaled, self.relative_residual(self.residual), self.exact.unpenalised.rank, notes)

    def cause(self, fit: Fit) -> str:
        missing = ((fit.coef == 0) & (self.target.coef != 0)).any()
        return super().cause(fit) or ("leaves out a column that belongs in the model" if missing else "")

    def above_minimum(self, coef: Array) -> Rational:
        values = [rational(fraction(value)) for value in coef]
        reached = lasso_objective(self.exact.unpenalised.gram, values, rational(self.penalty))
        return reached - rational(fraction(self.exact.objective))


LASSO = Model("lasso", LassoTruth)
