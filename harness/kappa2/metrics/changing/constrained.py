"""Least squares under Cβ = d.

With [M K; Kᵀ −H] the inverse of [XᵀX Cᵀ; C 0], perturbing the constraints adds

    K (δd − δC β) − M δCᵀ μ

to the change in β (Eldén, 1980). Each row of C may err by ε times its norm, or under `normwise` by ε‖C‖.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from kappa2.fit import Fit
from kappa2.metrics import Model, Score
from kappa2.metrics.changing.local import Errors, Gain, Target, Terms, gain, operator_norm, scored
from kappa2.metrics.changing.single import SingleTruth
from kappa2.metrics.linear.answer import norm
from kappa2.record import Facts
from kappa2.solvers import Solver
from kappa2_problems.exact.doubled import SplitMatrix
from kappa2_problems.exact.proof import prove
from kappa2_problems.exact.settings import constraints
from kappa2_problems.model import Array, Problem
from kappa2_problems.reference.conditioning import root_norm
from kappa2_problems.reference.constrained import constrained_reference
from kappa2_problems.reference.plain_penalised import plain_constrained


class ConstrainedTruth(SingleTruth):
    def __init__(self, problem: Problem, route: str) -> None:
        super().__init__(problem)
        C, d = constraints(problem.needs["C"], problem.needs["d"], self.p)
        exact = constrained_reference(problem.X, problem.y, C, d)
        self.C, self.d = C[exact.kept].astype(np.float64), d[exact.kept].astype(np.float64)
        self.redundant = len(exact.kept) < len(C)
        coef = exact.coef if route == "proven" else plain_constrained(problem.X, problem.y, self.C, self.d)
        self.target = Target(coef, self.extent.norms, self.extent.y_norm)
        self.residual, self.multipliers = float(exact.rss) ** 0.5, np.array(exact.multipliers, dtype=np.float64)
        entries = prove(lambda matrix: matrix(exact.system).inv().entries())
        inverse, p = np.array(list(map(float, entries))).reshape(exact.system.nrows(), -1), self.p
        self.M, self.K, self.H = inverse[:p, :p], inverse[:p, p:], -inverse[p:, p:]

    def _rows(self, kind: str) -> tuple[Array, float]:
        """What each constraint's perturbation is measured against, and the size of the constraints' terms."""
        sizes = self.extent.sizes(kind)
        scaled = self.C / sizes
        rows = np.ones(len(scaled)) if kind == "normwise" else np.linalg.norm(scaled, axis=1)
        rows = rows * operator_norm(scaled / rows[:, None])
        return rows, norm(self.d / rows) + norm(sizes * self.target.coef)

    def _gain(self, kind: str) -> Gain:
        units, sizes, (rows, terms) = self.target.units, self.extent.sizes(kind), self._rows(kind)
        free = gain(kind, self.M, self.extent, units, self.target.coef, self.residual)
        pull = norm(rows * self.multipliers)
        if kind == "normal-equations":  # elimination on the whole system also perturbs its block of zeros
            terms += pull
        coef = free.coef + operator_norm(self.M * np.outer(units, sizes)) * pull
        coef += operator_norm(self.K * np.outer(units, rows)) * terms
        turned = free.kappa * root_norm(self.H * np.outer(rows, rows))  # as the null space of C turns
        kappa = max(free.kappa, operator_norm(self.K * np.outer(sizes, rows)), turned)
        return free._replace(coef=coef, kappa=kappa)

    def errors(self, terms: Terms) -> Errors:
        return terms.errors(self._gain(terms.kind), self.extent.y_norm**2 / 2 + self.residual**2 / 2)

    def covers(self, solver: Solver) -> bool:
        # LAPACK and the textbooks ask for independent constraints.
        return super().covers(solver) and not self.redundant

    @cached_property
    def facts(self) -> Facts:
        kappas = (max(self._gain(kind).kappa, 1) for kind in ("normwise", "columnwise"))
        return Facts(next(kappas), next(kappas), self.relative_residual(self.residual), self.p)

    def scores(self, solver: Solver, fit: Fit) -> Iterator[Score]:
        yield from super().scores(solver, fit)
        violation = np.full(len(self.d), np.inf)
        if np.isfinite(fit.coef).all():
            high, low = SplitMatrix(self.C).times(fit.coef)
            violation = (high - self.d) + low
        terms = self.terms(solver)
        (rows, size), (own_rows, own_size) = self._rows("columnwise"), self._rows(terms.kind)
        if terms.kind == "normal-equations":
            own_size += norm(own_rows * self.multipliers)
        size = size or 1.0
        allowed = terms.epsilon * float((own_rows / rows).max()) * (own_size or size) / size
        error = norm(violation / rows) / size
        yield scored("constraints", error, self.attainable.epsilon, allowed if self.covers(solver) else np.inf)


CONSTRAINED = Model("constrained", ConstrainedTruth)
