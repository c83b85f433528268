"""Grade cases in this process: build each, find its truth once, and judge each solver.

A batch goes through each step together. Small problems then take a quarter less time than one
after another, since the code of a step stays in the processor's caches.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from kappa2.judge import Outcome, judge_together
from kappa2.metrics import Truth, models
from kappa2.record import CaseResult, Facts, Record, Solve
from kappa2.runner.call import call, peak_bytes, unsupported
from kappa2.runner.invariance import Invariances
from kappa2.solvers import Solver
from kappa2_problems.model import Case

# Every call of a solver goes through such a function, so that a worker can time it out and name a crash.
# Its first argument is the place of the case in its batch.
Watch: TypeAlias = Callable[[int, Solver, Callable[[], Outcome]], Outcome]
TRACED_ENTRIES = 20_000  # memory is measured from this size on, in a second call on a cell's first draw


def grade(case: Case, solvers: Sequence[Solver], route: str = "proven") -> CaseResult:
    return grade_batch([case], solvers, route)[0]


def grade_batch(
    cases: Sequence[Case],
    solvers: Sequence[Solver],
    route: str = "proven",
    watch: Watch = lambda at, solver, run: run(),
    traced_entries: int = TRACED_ENTRIES,
) -> list[CaseResult]:
    problems = [case.build() for case in cases]
    facts: list[Facts | None] = [None] * len(cases)
    solves: list[list[Solve]] = [[] for _ in cases]
    truths: dict[int, Truth] = {}
    for at, problem in enumerate(problems):
        declined = [(solver.name, failure) for solver in solvers if (failure := unsupported(solver, problem))]
        if len(declined) == len(solvers):
            solves[at] = [
                Solve(name, None, "", False, (Record("coef", None, None, None, *why),)) for name, why in declined
            ]
        elif problem.invariance:
            checks = Invariances(problem)
            facts[at], solves[at] = (
                checks.facts,
                [checks.solve(solver, partial(watch, at, solver)) for solver in solvers],
            )
        else:
            with np.errstate(all="ignore"):  # bounds overflow to inf on hopeless problems, as they should
                truths[at] = models()[problem.model].truth(problem, route)
                facts[at] = truths[at].facts

    def outcome(at: int, solver: Solver) -> Outcome:
        problem = problems[at]
        found = watch(at, solver, lambda: call(solver, problem))
        if found.seconds is None or problem.X.size < traced_entries or not cases[at].id.endswith("/draw:0"):
            return found
        return replace(found, peak_bytes=watch(at, solver, lambda: peak_bytes(solver, problem)).peak_bytes)

    for solver in solvers:
        judged = judge_together(solver, ((truth, outcome(at, solver)) for at, truth in truths.items()))
        for at, solve in zip(truths, judged, strict=True):
            solves[at].append(solve)
    return [
        CaseResult(case.id, case.family, problem.model, case.shape, case.dtype, case.parameters, known, tuple(found))
        for case, problem, known, found in zip(cases, problems, facts, solves, strict=True)
    ]
