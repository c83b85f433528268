"""A solver against itself: changes to a problem that must not change its answer. No reference is needed."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kappa2.fields.conventions import OVERWRITES
from kappa2.fit import Fit
from kappa2.judge import Outcome, checked, record, signal_of
from kappa2.metrics import Score
from kappa2.metrics.linear.rough import Rough
from kappa2.record import Failure, Record, Solve
from kappa2.runner.call import call, unsupported
from kappa2.solvers import Solver
from kappa2_problems.families.draws import Draws
from kappa2_problems.model import Array, Problem

Run = Callable[[Callable[[], Outcome]], Outcome]
BASE = ""  # the name of the side that is the problem itself
# One column grows by this power of two and another shrinks: in float64, as revenue stands to a rate.
UNIT_POWERS = {"float64": 14, "float32": 5}
LARGEST_COUNT = 3


class Pair(NamedTuple):
    """Two problems with one answer, once `restore` has put the second's coefficients in the first's terms."""

    name: str
    matters: str  # what the answer depends on, if the two differ
    first: Problem
    second: Problem
    restore: Callable[[Array], Array] = lambda coef: coef
    first_name: str = BASE  # the second side has the name of the pair

    @property
    def sides(self) -> dict[str, Problem]:
        return {self.first_name: self.first, self.name: self.second}


def pairs(problem: Problem) -> Iterator[Pair]:
    X, y, draws = problem.X, problem.y, Draws("invariance")
    n, p = X.shape
    yield Pair("repeat", "the call", problem, replace(problem))
    rows, columns = draws.permutation(n), np.roll(np.arange(p)[::-1], 1)  # an intercept stays first
    yield Pair("row_order", "the order of the rows", problem, replace(problem, X=X[rows], y=y[rows]))
    reordered = replace(problem, X=X[:, columns])
    yield Pair("column_order", "the order of the columns", problem, reordered, lambda coef: coef[np.argsort(columns)])
    powers = np.zeros(p, dtype=np.int32)
    powers[1], powers[-1] = UNIT_POWERS[X.dtype.name], -UNIT_POWERS[X.dtype.name]
    scaled = replace(problem, X=np.ldexp(X, powers))
    yield Pair("scaling", "the scale of the columns", problem, scaled, lambda coef: np.ldexp(coef, powers))
    counts = draws.integers(1, LARGEST_COUNT, n)
    repeated = replace(problem, X=X.repeat(counts, axis=0), y=y.repeat(counts))
    weighted = replace(problem, needs={"weights": counts.astype(X.dtype)})
    yield Pair("weights", "whether rows are repeated or weighted", repeated, weighted, first_name="repeated_rows")
    yield Pair("sparse", "whether X is sparse", problem, replace(problem, storage="csr"))
    yield Pair("layout", "the layout of X in memory", problem, replace(problem, storage="fortran"))


def sides(problem: Problem) -> dict[str, Problem]:
    """Every problem that a solver may be called on, by name."""
    return {name: side for pair in pairs(problem) for name, side in pair.sides.items()}


class Invariances:
    def __init__(self, problem: Problem) -> None:
        self._problem, self._pairs = problem, list(pairs(problem))
        self._rough = {
            side: Rough(side) for side in {side for pair in self._pairs for side in (pair.first, pair.second)}
        }
        self.facts = self._rough[problem].facts

    def solve(self, solver: Solver, run: Run) -> Solve:
        changed: list[bool] = []

        def watched(X: Array, y: Array, **keywords: Any) -> Fit:
            fit = solver(X, y, **keywords)
            changed.append(not (np.array_equal(X, self._problem.X) and np.array_equal(y, self._problem.y)))
            return fit

        def outcome(name: str, side: Problem) -> Outcome:
            return run(lambda: bare_call(solver, side, watched if name == BASE else solver))

        return self.judge(solver, outcome, lambda: changed[0])

    def judge(
        self, solver: Solver, outcome: Callable[[str, Problem], Outcome], changed_input: Callable[[], bool]
    ) -> Solve:
        """`outcome` is asked once for each side that counts, and answers as `bare_call` does."""
        base = outcome(BASE, self._problem)
        covered = self._rough[self._problem].allowed(solver) < 1
        if isinstance(base.result, Failure):
            covered &= base.result.verdict != "unsupported"
            return Solve(solver.name, None, base.warning, covered, (Record("coef", None, None, None, *base.result),))

        records = [
            self._compared(solver, pair, [base if name == BASE else outcome(name, s) for name, s in pair.sides.items()])
            for pair in self._pairs
            if not unsupported(solver, pair.second)
        ]
        if not OVERWRITES.of(solver.conventions):
            changed = changed_input()
            records.append(record(Score("invariance_input", changed, 0, 0, "changed its input" * changed), ""))
        # No time is given, since the call also compared its input.
        return Solve(solver.name, None, signal_of(base.result, base.warning), covered, tuple(records))

    def _compared(self, solver: Solver, pair: Pair, outcomes: list[Outcome]) -> Record:
        name, rough = f"invariance_{pair.name}", (self._rough[pair.first], self._rough[pair.second])
        # Each answer may be off by what the promise allows on its own problem.
        bound, allowed = sum(side.bound for side in rough), sum(side.allowed(solver) for side in rough)
        fits, signal = [], ""
        for outcome in outcomes:
            if isinstance(outcome.result, Failure):
                excused = outcome.result.verdict == "refused" and not allowed < 1
                return Record(name, None, bound, None, "unjudged" if excused else outcome.result[0], outcome.result[1])
            fits.append(outcome.result)
            signal = signal or signal_of(outcome.result, outcome.warning)
        with np.errstate(all="ignore"):
            error = rough[0].distance(fits[0].coef, pair.restore(fits[1].coef))
        if not allowed < 1:
            return record(Score(name, error, bound, np.inf, "the promise allows no correct digit"), signal)
        return record(
            Score(name, error, bound, allowed, "" if error <= allowed else f"depends on {pair.matters}"), signal
        )


def bare_call(solver: Solver, problem: Problem, function: Callable[..., Fit]) -> Outcome:
    """Only the coefficients are compared, so no other field need be computed."""

    def bare(X: Any, y: Any, **keywords: Any) -> Fit:
        whole = function(X, y, **keywords)
        return Fit(whole.coef, converged=whole.converged)

    outcome = call(solver, problem, bare)
    if isinstance(outcome.result, Failure):
        return outcome
    return replace(outcome, result=checked(outcome.result, {"coef": problem.X.shape[1:]}))
