"""One worker that stays up and grades one problem at a time, since each answer decides the next question."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

from kappa2.gate.findings import SYMPTOM
from kappa2.gate.measurement import fails, kind_of
from kappa2.record import Facts, Record
from kappa2.registry import SolverSpec, get_solver
from kappa2.report.blocks import digits
from kappa2.runner.pool import Parcel, Settings, Workers
from kappa2.runner.shipping import ship
from kappa2.solvers import Solver
from kappa2_problems.model import Case, Problem


@dataclass(frozen=True)
class Trial:
    """One quantity of one solve."""

    problem: Problem
    record: Record
    covered: bool
    facts: Facts | None

    @property
    def fails(self) -> bool:
        return fails(self.record.verdict, self.covered)

    @property
    def shortfall(self) -> float:
        """Digits below the attainable."""
        return digits(self.record.bound) - digits(self.record.error)

    @property
    def badness(self) -> tuple[bool, bool, bool, float]:
        """Failures first; of those, the ones without a signal, and then those in the coefficients."""
        if not self.fails:
            return False, False, False, self.shortfall * (self.record.verdict == "pass")
        return True, self.record.verdict not in ("flagged", "refused"), self.record.quantity == "coef", self.shortfall

    @property
    def way(self) -> tuple[object, ...]:
        """What two failures share if they are the same."""
        record, short = self.record, self.facts is not None and self.facts.rank < self.problem.X.shape[1]
        return record.quantity, record.verdict, "" if SYMPTOM.search(record.reason) else kind_of(record.reason), short


Probe: TypeAlias = Callable[[Problem], list[Trial]]


def worst(trials: Sequence[Trial], quantities: Sequence[str] = ()) -> Trial | None:
    """Among the quantities, or all. A solve that gave no fit counts for any."""
    chosen = [t for t in trials if not quantities or t.record.quantity in quantities or t.record.error is None]
    return max(chosen, key=lambda trial: trial.badness, default=None)


def attempt(probe: Probe, problem: Problem) -> list[Trial]:
    """An edit can leave a problem that has no reference, such as a GLM with its maximum on the edge."""
    try:
        return probe(problem)
    except (ValueError, ArithmeticError):
        return []


def held_to_attainable(spec: SolverSpec) -> Solver:
    """The solver as if it promised what a columnwise backward-stable method attains."""
    return replace(get_solver(spec), promise="columnwise", rank_cutoff=None)


@dataclass(frozen=True)
class _Attainable:
    """Unpickles as the solver, so that a worker still loads it by its name."""

    spec: SolverSpec

    def __reduce__(self) -> tuple[Any, ...]:
        return held_to_attainable, (self.spec,)


@contextmanager
def open_probe(spec: SolverSpec, attainable: bool, timeout: float) -> Iterator[Probe]:
    parcel = Parcel([get_solver(spec).name], ship([_Attainable(spec) if attainable else spec]))

    def probe(problem: Problem) -> list[Trial]:
        case = Case("probe", "probe", problem.X.shape, problem.X.dtype.name, {}, partial(replace, problem))
        ((result,),) = workers.grade([case])
        (solve,) = result.solves
        return [Trial(problem, record, solve.covered, result.facts) for record in solve.records]

    with closing(Workers(parcel, Settings(1, timeout))) as workers:
        yield probe
