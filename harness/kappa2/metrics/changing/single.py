"""What the models with one vector of coefficients share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from kappa2.fit import Fit
from kappa2.metrics import Score
from kappa2.metrics.changing.local import Errors, Extent, Target, Terms, scored
from kappa2.solvers import Solver
from kappa2_problems.exact.data import fraction
from kappa2_problems.exact.rationals import Rational, rational
from kappa2_problems.model import Array, Problem


class SingleTruth(ABC):
    target: Target

    def __init__(self, problem: Problem) -> None:
        self.problem, self.extent = problem, Extent.of(problem.X, problem.y)
        self.n, self.p = problem.X.shape
        self.sizes: dict[str, tuple[int, ...]] = {"coef": (self.p,)}
        self.attainable = Terms.attainable(self.n, self.p, problem.X.dtype)

    @abstractmethod
    def errors(self, terms: Terms) -> Errors:
        """How far the terms let the solution move."""

    @property
    def exact_coef(self) -> Sequence[Any]:
        return self.target.exact

    def terms(self, solver: Solver) -> Terms:
        return Terms.promised(solver, self.n, self.p, self.problem.X.dtype)

    def relative_residual(self, residual: float) -> float:
        return residual / (self.extent.y_norm or 1)

    @cached_property
    def bound(self) -> float:
        return self.target.bound(self.attainable, self.errors(self.attainable))

    def allowed(self, solver: Solver) -> float:
        terms = self.terms(solver)
        return self.target.allowed(terms, self.errors(terms))

    def covers(self, solver: Solver) -> bool:
        return self.allowed(solver) < 1

    def cause(self, fit: Fit) -> str:
        """Of a failure, as far as the fit shows one."""
        unsure = fit.converged is None and fit.iterations is not None
        return "stopped early" if unsure or fit.converged == 0 else ""

    def scores(self, solver: Solver, fit: Fit) -> Iterator[Score]:
        yield scored("coef", self.target.error(fit.coef), self.bound, self.allowed(solver), self.cause(fit))


class ObjectiveTruth(SingleTruth):
    """Also judges the objective, for a solver whose tolerance is on that."""

    at_zero: float  # the objective at β = 0

    @abstractmethod
    def above_minimum(self, coef: Array) -> Rational:
        """The objective at finite coefficients, less its minimum."""

    def scores(self, solver: Solver, fit: Fit) -> Iterator[Score]:
        yield from super().scores(solver, fit)
        if allowed := self.terms(solver).excess:
            excess = np.inf
            if np.isfinite(fit.coef).all():
                exact = self.above_minimum(fit.coef) / rational(fraction(self.at_zero or 1.0))
                excess = float(min(max(exact, 0), 10**300))
            yield scored("objective", excess, self.attainable.epsilon, allowed, self.cause(fit))
