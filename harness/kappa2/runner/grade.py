"""Grade one case in this process: build it, find its truth once, and judge each solver."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from kappa2.judge import Outcome, judge
from kappa2.metrics import models
from kappa2.record import CaseResult, Facts, Record, Solve
from kappa2.runner.call import call, peak_bytes, unsupported
from kappa2.runner.invariance import Invariances
from kappa2.solvers import Solver
from kappa2_problems.model import Case

# Every call of a solver goes through such a function, so that a worker can time it out and name a crash.
Watch: TypeAlias = Callable[[Solver, Callable[[], Outcome]], Outcome]
TRACED_ENTRIES = 20_000  # memory is measured from this size on, in a second call on a cell's first draw


def grade(
    case: Case,
    solvers: Sequence[Solver],
    route: str = "proven",
    watch: Watch = lambda _, run: run(),
    traced_entries: int = TRACED_ENTRIES,
) -> CaseResult:
    problem = case.build()

    def result(facts: Facts | None, solves: Sequence[Solve]) -> CaseResult:
        return CaseResult(
            case.id, case.family, problem.model, case.shape, case.dtype, case.parameters, facts, tuple(solves)
        )

    def outcome(solver: Solver) -> Outcome:
        found = watch(solver, lambda: call(solver, problem))
        if found.seconds is None or problem.X.size < traced_entries or not case.id.endswith("/draw:0"):
            return found
        return replace(found, peak_bytes=watch(solver, lambda: peak_bytes(solver, problem)).peak_bytes)

    declined = [(solver.name, failure) for solver in solvers if (failure := unsupported(solver, problem))]
    if len(declined) == len(solvers):
        return result(
            None, [Solve(name, None, "", False, (Record("coef", None, None, None, *why),)) for name, why in declined]
        )
    if problem.invariance:
        checks = Invariances(problem)
        return result(checks.facts, [checks.solve(solver, partial(watch, solver)) for solver in solvers])
    with np.errstate(all="ignore"):  # bounds overflow to inf on hopeless problems, as they should
        truth = models()[problem.model].truth(problem, route)
        facts = truth.facts
    return result(facts, [judge(truth, solver, outcome(solver)) for solver in solvers])
