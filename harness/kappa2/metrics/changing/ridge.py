"""Ridge regression is least squares on [X; I] with weight λ on the new rows, and is judged as that."""

from collections.abc import Iterator
from dataclasses import replace
from math import sqrt

import numpy as np

from kappa2.fields.changing import STOPS_ON
from kappa2.fit import Fit
from kappa2.metrics import MARGIN, Model, Score
from kappa2.metrics.linear.truth import LinearTruth
from kappa2.solvers import Solver
from kappa2_problems.exact.settings import size
from kappa2_problems.model import Problem

QUANTITIES = ("coef", "coef_worst", "backward")  # the others would describe the rows that were added


class RidgeTruth:
    def __init__(self, problem: Problem, route: str) -> None:
        (n, p), dtype = problem.X.shape, problem.X.dtype
        weights = np.append(np.ones(n), np.full(p, float(size("penalty", problem.needs["penalty"], zero=True))))
        X, y = np.vstack([problem.X, np.eye(p, dtype=dtype)]), np.append(problem.y, np.zeros(p, dtype))
        self.linear = LinearTruth(Problem(X, y, needs={"weights": weights}), route)
        self.facts, self.bound = self.linear.facts, self.linear.bound
        self.exact_coef = self.linear.answer.values.coef
        self.sizes: dict[str, tuple[int, ...]] = {"coef": (p,)}

    def covers(self, solver: Solver) -> bool:
        return self.linear.covers(_as_linear(solver))

    def scores(self, solver: Solver, fit: Fit) -> Iterator[Score]:
        found = self.linear.scores(_as_linear(solver), Fit(fit.coef, converged=fit.converged))
        return (score for score in found if score.quantity in QUANTITIES)


def _as_linear(solver: Solver) -> Solver:
    if isinstance(solver.promise, str) or STOPS_ON.of(solver.conventions) != "objective":
        return solver
    # An excess of 30 t in the sum of squares is an error of √(30 t) in the fitted values.
    return replace(solver, promise=sqrt(solver.promise / MARGIN))


RIDGE = Model("ridge", RidgeTruth)
