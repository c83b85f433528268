"""What one solver's declarations oblige it to do on one problem."""

from functools import cached_property
from math import sqrt
from typing import Any

import numpy as np

from kappa2.metrics import allowance, growth, roundoff
from kappa2.metrics.linear.answer import Answer, norm
from kappa2.metrics.linear.rowwise import rowwise
from kappa2.solvers import Solver


def terms(solver: Solver, n: int, p: int, dtype: Any) -> tuple[str, float]:
    """The kind of perturbation that a solver may commit, and its size ε."""
    # A tolerance is a columnwise promise that puts itself in the place of the roundoff.
    kind, tolerance = (solver.promise, 0.0) if isinstance(solver.promise, str) else ("columnwise", solver.promise)
    u = roundoff(dtype)
    return kind, allowance(u, n, p, tolerance)


def cutoff(solver: Solver, n: int, p: int, dtype: Any) -> float:
    """A pivot or a cut column shows a singular value only to within √p."""
    return solver.cutoff(n, p, dtype) * max(2, sqrt(p))


class Promise:
    def __init__(self, answer: Answer, solver: Solver) -> None:
        self.answer, self.solver = answer, solver
        self.u = roundoff(answer.problem.X.dtype)
        self.unit = self.u * growth(answer.n, answer.p)  # the ε of the attainable bound
        self.kind, self.epsilon = terms(solver, answer.n, answer.p, answer.problem.X.dtype)
        self.iterative = not isinstance(solver.promise, str)
        self.cutoff = cutoff(solver, answer.n, answer.p, answer.problem.X.dtype)

    @cached_property
    def rank_after_rounding(self) -> int:
        """The rank that is left whatever rounding errors the promise allows."""
        level = sqrt(self.epsilon) if self.kind == "normal-equations" else self.epsilon
        return self.answer.rank_above(level, scaled=self.kind != "normwise")

    @cached_property
    def only_coefficients(self) -> bool:
        """Whether the columns are dependent to working precision, and yet the rowwise theory holds."""
        if self.kind != "rowwise" or self.rank_after_rounding == self.answer.rank:
            return False
        theory = self.answer.once(rowwise)
        return theory is not None and theory.kappa * self.epsilon < 1

    @cached_property
    def rank_after_cutoff(self) -> int:
        if not self.cutoff:
            return self.answer.rank
        return self.answer.rank_above(self.cutoff + self.unit, self.solver.scaled_cutoff)

    @cached_property
    def excuse(self) -> str:
        """Why the solver owes no correct digit here, if it does not. Its cutoff is considered apart."""
        answer = self.answer
        if answer.rank < answer.p and self.solver.rank_policy == "full-rank":
            return f"needs full rank, and the rank is {answer.rank} of {answer.p}"
        if self.rank_after_rounding < answer.rank and not self.only_coefficients:
            return "singular to working precision"
        return self.out_of_range

    @property
    def out_of_range(self) -> str:
        return self.answer.once(_out_of_range, self.kind == "normal-equations")

    @property
    def covers(self) -> bool:
        undeclared = self.answer.rank < self.answer.p and self.solver.rank_policy is None
        return not (self.excuse or undeclared or self.rank_after_cutoff < self.answer.rank)


def _out_of_range(answer: Answer, squared: bool) -> str:
    sums = answer.y_power + np.log2([1, max(norm(answer.z), 1)])  # y, and the terms of Xβ
    if not answer.holds(np.append(answer.column_powers, sums)):
        return "too near the end of the range of the dtype"
    if squared and not (answer.x_squares_fit and answer.holds(answer.column_powers[:, None] + sums)):
        return "XᵀX or Xᵀy is outside the range of the dtype"
    limits = np.finfo(answer.problem.X.dtype)
    sizes = [abs(value) for value in answer.values.coef if value]
    if sizes and (max(sizes) > float(limits.max) or min(sizes) < float(limits.tiny)):
        return "a coefficient is outside the range of the dtype"
    return ""
