"""Principal-component regression.

Beside the errors of least squares on k components, a perturbation ε‖X‖ turns the kept singular vectors
towards the others by ε‖X‖ / gap (Wedin, 1972). The problem depends on the units of the columns, so
errors are those of β itself, and every promise but `normal-equations` is taken as `normwise`.
"""

from functools import cached_property

import numpy as np

from kappa2.fit import Fit
from kappa2.metrics import Model
from kappa2.metrics.changing.local import Errors, Gain, Target, Terms
from kappa2.metrics.changing.single import SingleTruth
from kappa2.metrics.linear.answer import norm
from kappa2.record import Facts
from kappa2_problems.model import Problem
from kappa2_problems.reference.pcr import pcr_reference
from kappa2_problems.reference.plain_penalised import plain_pcr


class PCRTruth(SingleTruth):
    def __init__(self, problem: Problem, route: str) -> None:
        super().__init__(problem)
        self.components = k = problem.needs["components"]
        exact = pcr_reference(problem.X, problem.y, k)
        coef = exact.coef if route == "proven" else plain_pcr(problem.X, problem.y, k)
        sigma = [*map(float, exact.singular_values), 0.0]
        self.first, self.last, self.next, self.gap = sigma[0], sigma[k - 1], sigma[k], float(exact.gap)
        self.rank, self.residual = int(np.count_nonzero(sigma)), float(exact.rss) ** 0.5
        self.target = Target(coef, np.full(self.p, self.first), self.extent.y_norm)

    def errors(self, terms: Terms) -> Errors:
        kappa, turn, z = self.first / self.last, self.first / self.gap, norm(self.target.coef) * self.first
        f = self.extent.y_norm + z
        if terms.kind == "normal-equations":  # the gap is that between the squares
            turn *= self.first / (self.last + self.next)
            coef, reach = kappa * kappa * f + turn * (z + kappa * self.residual * self.next / self.last), turn**0.5
        else:
            coef, reach = kappa * f + turn * (z + kappa * self.residual), turn
        return terms.errors(Gain(coef, np.inf, np.inf, reach, kappa), self.extent.y_norm**2 / 2)

    def cause(self, fit: Fit) -> str:
        cut = fit.rank is not None and fit.rank < self.components
        return f"cut to rank {fit.rank:g} of {self.components}" if cut else super().cause(fit)

    @cached_property
    def facts(self) -> Facts:
        kappa, notes = self.first / self.gap, {"relative_gap": self.gap / self.last}
        return Facts(kappa, kappa, self.relative_residual(self.residual), self.rank, notes)


PCR = Model("pcr", PCRTruth)
