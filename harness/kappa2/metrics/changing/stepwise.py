"""Stepwise selection, judged along the solver's own path, so that a tie may go either way.

The root of a change in RSS is the distance between the fitted values of two models. Its error is at
most the sum of theirs, and two candidates that are within their errors of each other are tied.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from math import sqrt

import numpy as np

from kappa2.fit import Fit
from kappa2.metrics import Model, Score, roundoff
from kappa2.metrics.changing.local import Extent, Gain, Terms, scored
from kappa2.metrics.changing.updating import State, kept_errors, worst
from kappa2.record import Facts
from kappa2.solvers import Solver
from kappa2_problems.exact.settings import selection
from kappa2_problems.model import Array, Problem
from kappa2_problems.reference.linear import LinearReference
from kappa2_problems.reference.stepwise import stepwise_reference
from kappa2_problems.reference.updating import Checkpoint

Columns = frozenset[int]


class StepwiseTruth:
    def __init__(self, problem: Problem, route: str) -> None:
        X, y, needs = problem.X, problem.y, problem.needs
        self.problem, self.route, (self.n, self.p) = problem, route, X.shape
        self.forward, steps = selection(needs["direction"], needs["steps"], self.p)
        self.whole, self.extent = LinearReference.of(X, y), Extent.of(X, y)
        self.sizes: dict[str, tuple[int, ...]] = {"coef": (self.p,), "steps": (steps,)}
        self.attainable = Terms.attainable(self.n, self.p, X.dtype)
        self._states: dict[Columns, State] = {}
        self._distances: dict[Columns, dict[int, float]] = {}
        self.exact = stepwise_reference(X, y, needs["direction"], steps)
        self.exact_path = self._path(self.exact.chosen)
        self.bound = self._state(self.exact_path[-1]).bound

    @cached_property
    def facts(self) -> Facts:
        return self._state(self.exact_path[-1]).facts()

    def _path(self, chosen: list[int]) -> list[Columns]:
        start = frozenset() if self.forward else frozenset(range(self.p))
        return [start ^ frozenset(chosen[:done]) for done in range(len(chosen) + 1)]

    def _state(self, columns: Columns) -> State:
        if columns not in self._states:
            point = Checkpoint(0, list(range(self.n)), sorted(columns), self.whole)
            self._states[columns] = State(self.problem, point, self.route)
        return self._states[columns]

    def _candidates(self, path: list[Columns]) -> dict[int, float]:
        """The root of the change in RSS for each column that may move next."""
        if (columns := path[-1]) not in self._distances:
            tableau = self.exact.first
            for before, after in pairwise(path):
                tableau = tableau.after(*before ^ after)
            self._distances[columns] = {j: sqrt(float(change)) for j, change in tableau.rss_changes.items()}
        return self._distances[columns]

    def _gain(self, kind: str, path: list[Columns]) -> Gain:
        """Of the last model of a path."""
        counted = path if kind == "normal-equations" else path[-1:]
        states = [self._state(columns) for columns in counted if columns]
        return kept_errors(kind, states, [self.extent] * len(states))[-1] if states else Gain(0, 0, 0, 1, 0)

    def _allowed(self, terms: Terms, path: list[Columns]) -> float:
        return self._state(path[-1]).target.allowed(terms, terms.errors(self._gain(terms.kind, path)))

    def _blur(self, terms: Terms, path: list[Columns], column: int) -> float:
        """The error that the terms allow in the root of the change that this column makes next."""
        found = [terms.errors(self._gain(terms.kind, each)) for each in (path, [*path, path[-1] ^ {column}])]
        if terms is not self.attainable and any(each.singular for each in found):
            return np.inf
        return sum(each.fitted for each in found)

    def _terms(self, solver: Solver) -> Terms:
        return Terms.promised(solver, self.n, self.p, self.problem.X.dtype)

    def covers(self, solver: Solver) -> bool:
        terms, path = self._terms(solver), self.exact_path
        return all(self._allowed(terms, path[: at + 1]) < 1 for at, columns in enumerate(path) if columns)

    def scores(self, solver: Solver, fit: Fit) -> Iterator[Score]:
        terms = self._terms(solver)
        if fit.chosen is None or not self._possible(fit.chosen):
            error = self._state(self.exact_path[-1]).target.error(fit.coef)
            yield Score("coef", error, self.bound, np.inf, "does not say which columns it chose")
            if fit.chosen is not None:
                allowed = terms.epsilon if self.covers(solver) else np.inf
                yield Score("chosen", np.inf, self.attainable.epsilon, allowed, "chose a column that cannot move")
            return
        chosen = fit.chosen.astype(int).tolist()
        path = self._path(chosen)
        last = self._state(path[-1])
        yield scored("coef", last.target.error(fit.coef), last.bound, self._allowed(terms, path))
        if chosen:
            yield worst([self._choice(terms, path[: at + 1], j) for at, j in enumerate(chosen)])
        if chosen and fit.rss_changes is not None:
            yield worst([self._change(terms, path[: at + 1], j, fit.rss_changes[at]) for at, j in enumerate(chosen)])

    def _possible(self, chosen: Array) -> bool:
        if not np.isin(chosen, np.arange(self.p)).all():
            return False
        listed = chosen.astype(int).tolist()
        path = self._path(listed)
        return all(j in self._candidates(path[: at + 1]) for at, j in enumerate(listed))

    def _choice(self, terms: Terms, path: list[Columns], column: int) -> Score:
        """How much better the best column is, in the root of its change over ‖y‖."""
        candidates, size = self._candidates(path), self.extent.y_norm or 1.0
        best = (max if self.forward else min)(candidates, key=candidates.__getitem__)
        bound, allowed = (sum(self._blur(each, path, j) for j in (column, best)) for each in (self.attainable, terms))
        score = scored("chosen", abs(candidates[best] - candidates[column]) / size, bound / size, allowed / size)
        wrong = f"chose column {column} at step {len(path)}, where {best} is better"
        return score._replace(reason=wrong) if score.error > score.allowed else score

    def _change(self, terms: Terms, path: list[Columns], column: int, reported: float) -> Score:
        root = self._candidates(path)[column]
        size = max(root, roundoff(self.problem.X.dtype) * self.extent.y_norm) ** 2 or 1.0
        blurs = (self._blur(each, path, column) for each in (self.attainable, terms))
        bound, allowed = (blur * (2 * root + blur) / size for blur in blurs)
        if terms.kind == "normal-equations":  # the change may be a difference of two sums of squares
            allowed += 2 * terms.epsilon * self._gain(terms.kind, [*path, path[-1] ^ {column}]).rss / size
        return scored("rss_changes", abs(reported - root * root) / size, bound, allowed)


STEPWISE = Model("stepwise", StepwiseTruth)
