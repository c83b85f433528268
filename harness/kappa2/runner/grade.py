"""Grade one case in this process: build it, find its truth once, and judge each solver."""

from collections.abc import Callable, Sequence

import numpy as np

from kappa2.judge import Outcome, judge
from kappa2.metrics import models
from kappa2.record import CaseResult
from kappa2.runner.call import call
from kappa2.solvers import Solver
from kappa2_problems.model import Case, Problem


def grade(
    case: Case,
    solvers: Sequence[Solver],
    route: str = "proven",
    run: Callable[[Solver, Problem], Outcome] = call,
) -> CaseResult:
    problem = case.build()
    with np.errstate(all="ignore"):  # bounds overflow to inf on hopeless problems, as they should
        truth = models()[problem.model].truth(problem, route)
        facts = truth.facts
    solves = tuple(judge(truth, solver, run(solver, problem)) for solver in solvers)
    return CaseResult(case.id, case.family, problem.model, case.shape, case.dtype, case.parameters, facts, solves)
