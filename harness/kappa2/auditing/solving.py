"""Solvers on the user's data. They run in the ordinary workers, so a crash or a hang costs one row."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from kappa2.record import VERDICTS, Record, Solve, Verdict
from kappa2.registry import SolverSpec, default_solvers, get_solver, get_solvers
from kappa2.runner.call import unsupported
from kappa2.runner.pool import Settings, grade_all
from kappa2_problems.model import Case, Problem

# Up to these sizes every solver that fits the model runs by default.
ALL_SOLVERS_ENTRIES = 200_000
ALL_SOLVERS_GLM_ENTRIES = 20_000
USUAL_SOLVERS = (
    "cholesky",
    "householder",
    "numpy",
    "statsmodels",
    "sklearn",
    "irls-qr",
    "statsmodels-glm",
    "sklearn-glm",
)
# What a user reads off a fit. A solver's other quantities are for `kappa2 run` to judge.
JUDGED = ("coef", "coef_worst", "coef_finite", "fitted", "se", "existence", "excess_deviance")


class Chosen(NamedTuple):
    specs: list[SolverSpec]
    left_out: int = 0  # because the data is large


@dataclass(frozen=True)
class Graded:
    """Errors are relative, and None where the solver gives no such value."""

    name: str
    library: str | None
    verdict: Verdict
    reason: str
    signal: str  # the warning or other sign of trouble that the caller got, if any
    error: float | None  # of the coefficients together, each in units of its column
    worst_error: float | None  # of the least accurate coefficient
    se_error: float | None
    seconds: float | None


def choose_solvers(wanted: str | Callable[..., Any] | Sequence[SolverSpec] | None, problem: Problem) -> Chosen:
    named: list[SolverSpec] = [wanted] if isinstance(wanted, str) or callable(wanted) else list(wanted or ())
    own = [spec for spec in dict.fromkeys(named) if spec not in ("all", "none")]
    get_solvers(own)  # a bad name is reported before anything runs
    if wanted is not None and "all" not in named:
        return Chosen(own)
    able = [name for name in default_solvers() if name not in own and _answers(name, problem)]
    limit = ALL_SOLVERS_ENTRIES if problem.model == "gaussian" else ALL_SOLVERS_GLM_ENTRIES
    chosen = able if wanted is not None or problem.X.size <= limit else [name for name in able if name in USUAL_SOLVERS]
    return Chosen([*own, *chosen], len(able) - len(chosen))


def _answers(name: str, problem: Problem) -> bool:
    solver = get_solver(name)
    return not unsupported(solver, problem) and solver.conventions.get("estimate") != "firth"


def grade_problems(problems: Sequence[Problem], specs: list[SolverSpec], settings: Settings) -> list[list[Graded]]:
    """For each problem, a result for each solver."""
    if not specs:
        return [[] for _ in problems]
    cases = [
        Case(f"audit/{at}", "audit", problem.X.shape, "float64", {}, partial(_itself, problem))
        for at, problem in enumerate(problems)
    ]
    libraries = {solver.name: solver.library.name if solver.library else None for solver in get_solvers(specs)}
    with closing(grade_all(cases, specs, settings)) as batches:
        solves = {result.case_id: result.solves for batch in batches for result in batch}
    return [[_graded(solve, libraries[solve.solver]) for solve in solves[case.id]] for case in cases]


def _itself(problem: Problem) -> Problem:
    return problem


def _graded(solve: Solve, library: str | None) -> Graded:
    records = {record.quantity: record for record in solve.records}
    judged = [record for record in solve.records if record.quantity in JUDGED]
    decisive = min(judged, key=lambda record: VERDICTS.index(record.verdict))
    reason = decisive.reason if decisive.quantity == "coef" or not decisive.reason else _named(decisive)

    def error(*quantities: str) -> float | None:
        return next((records[name].error for name in quantities if name in records), None)

    errors = error("coef_finite", "coef"), error("coef_worst"), error("se")
    return Graded(solve.solver, library, decisive.verdict, reason, solve.signal, *errors, solve.seconds)


def _named(record: Record) -> str:
    return f"{record.quantity}: {record.reason}"
