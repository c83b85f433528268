"""A script of changes, judged at every checkpoint.

The attainable error is that of a fresh fit of the rows that are in. A promise is measured against all
the rows that were ever added, since a factor keeps the rounding errors of a row that has left it. An
inverse also keeps those of the worst state it was in, so `normal-equations` never tightens again.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from kappa2.fit import Fit
from kappa2.metrics import ROWS_WITHOUT_GROWTH, Model, Score, roundoff
from kappa2.metrics.changing.local import Extent, Gain, Target, Terms, gain, inverse_gram, scored
from kappa2.metrics.linear.answer import norm
from kappa2.record import Facts
from kappa2.solvers import Solver
from kappa2_problems.exact.settings import replay
from kappa2_problems.model import Array, Problem
from kappa2_problems.reference.crosscheck import plain_reference
from kappa2_problems.reference.updating import Checkpoint, updating_reference


class State:
    """The exact fit of some rows and columns of a problem."""

    def __init__(self, problem: Problem, point: Checkpoint, route: str) -> None:
        self.point, self.dtype = point, problem.X.dtype
        X, y = problem.X[point.rows], problem.y[point.rows]
        self.extent, self.M = Extent.of(X, y), inverse_gram(point.fit)
        values = point.fit if route == "proven" else plain_reference(X[:, point.columns], y)
        coef = dict(zip(point.columns, values.coef, strict=True))
        padded = [coef.get(j, zero) for j, zero in enumerate(point.coef)]
        self.target, self.rss = Target(padded, self.extent.norms, self.extent.y_norm), float(values.rss)
        self.attainable = Terms.attainable(len(X), len(point.columns), self.dtype)
        self.fresh = self.gain("columnwise", self.extent)
        self.bound = self.target.bound(self.attainable, self.attainable.errors(self.fresh))

    def gain(self, kind: str, extent: Extent) -> Gain:
        columns, target = self.point.columns, self.target
        return gain(kind, self.M, extent.on(columns), target.units[columns], target.coef[columns], self.rss**0.5)

    def facts(self, **notes: float) -> Facts:
        residual = min(self.rss**0.5 / (self.extent.y_norm or 1), 1)
        return Facts(self.gain("normwise", self.extent).kappa, self.fresh.kappa, residual, self.point.whole.rank, notes)


def kept_errors(kind: str, states: Sequence[State], extents: Sequence[Extent]) -> list[Gain]:
    """The gains of successive states. Under `normal-equations`, none is below an earlier one."""
    gains = [state.gain(kind, extent) for state, extent in zip(states, extents, strict=True)]
    if kind != "normal-equations":
        return gains
    # An error in β counts in the units of the columns, which change with the rows.
    units = np.array([Gain(size, 1, 1, 1, size) for size in (norm(state.target.units) for state in states)])
    return [Gain(*row) for row in (np.maximum.accumulate(np.array(gains) / units) * units).tolist()]


def worst(scores: Sequence[Score]) -> Score:
    """The one that breaks its promise by most, or else the largest error."""

    def badness(score: Score) -> tuple[float, float]:
        error = np.inf if np.isnan(score.error) else score.error
        return error / score.allowed if error > score.allowed else 0, error

    return max(scores, key=badness)


class UpdatingTruth:
    def __init__(self, problem: Problem, route: str) -> None:
        self.problem, X, y = problem, problem.X, problem.y
        self.states = [State(problem, point, route) for point in updating_reference(X, y, problem.needs["script"])]
        self.sizes = {"coef": (len(self.states), X.shape[1]), "checkpoints": (len(self.states),)}
        self.bound = max(state.bound for state in self.states)
        self.exact_coef = [state.target.exact for state in self.states]
        self.histories: list[tuple[Extent, int]] = []  # at each checkpoint: all rows added, and the n of `growth`
        self._odds: list[float] = []  # h / (1 − h), of each row that was deleted just before a checkpoint
        seen, changes = np.zeros((X.shape[1] + 1,) * 2), 0
        added: list[int] = []
        deleted: list[int] = []
        for action, indices, _, columns in replay(problem.needs["script"], *X.shape):
            # Each step rounds the whole factor, so it counts as much as a small fit does.
            changes += max(len(indices), ROWS_WITHOUT_GROWTH) if indices else 0
            if action == "add_rows":
                added += indices
            elif action == "fit":
                seen, added = seen + Extent.of(X[added], y[added]).gram, []
                if len(deleted) == 1 and (M := self.states[len(self.histories)].M) is not None:
                    row = X[deleted[0], sorted(columns)].astype(np.float64)
                    self._odds.append(float(row @ M @ row))
                self.histories.append((Extent(seen), changes))
            deleted = indices if action == "drop_rows" else []
        self._gains: dict[str, list[Gain]] = {}

    @cached_property
    def facts(self) -> Facts:
        notes = {"leverage_odds": max(self._odds)} if self._odds else {}
        return max(self.states, key=lambda state: state.bound).facts(**notes)

    def _promised(self, solver: Solver) -> Iterator[tuple[State, Terms, Gain]]:
        p, dtype = self.problem.X.shape[1], self.problem.X.dtype
        terms = [Terms.promised(solver, changes, p, dtype) for _, changes in self.histories]
        if (kind := terms[0].kind) not in self._gains:
            self._gains[kind] = kept_errors(kind, self.states, [seen for seen, _ in self.histories])
        return zip(self.states, terms, self._gains[kind], strict=True)

    def covers(self, solver: Solver) -> bool:
        return all(state.target.allowed(terms, terms.errors(g)) < 1 for state, terms, g in self._promised(solver))

    def scores(self, solver: Solver, fit: Fit) -> Iterator[Score]:
        promised = list(self._promised(solver))
        each = [
            scored("coef", state.target.error(coef), state.bound, state.target.allowed(terms, terms.errors(g)))
            for coef, (state, terms, g) in zip(fit.coef, promised, strict=True)
        ]
        detail = {
            "updates": [state.point.updates for state in self.states],
            "errors": [_shown(score.error) for score in each],
            "bounds": [_shown(score.bound) for score in each],
        }
        yield worst(each)._replace(detail=detail)
        if fit.checkpoint_rss is not None:
            yield worst([_rss_score(rss, *at) for rss, at in zip(fit.checkpoint_rss, promised, strict=True)])


def _rss_score(reported: Array, state: State, terms: Terms, promised: Gain) -> Score:
    size = max(state.rss, (roundoff(state.dtype) * state.extent.y_norm) ** 2) or 1.0

    def estimate(found: Gain, epsilon: float) -> float:
        return (epsilon * found.rss + (epsilon * found.fitted) * (epsilon * found.fitted)) / size

    allowed = np.inf if terms.singular(promised.kappa) else estimate(promised, terms.epsilon)
    return scored(
        "rss", abs(float(reported) - state.rss) / size, estimate(state.fresh, state.attainable.epsilon), allowed
    )


def _shown(error: float) -> float:
    return float(f"{error:.2g}") if error < 1 else 1.0


UPDATING = Model("updating", UpdatingTruth)
