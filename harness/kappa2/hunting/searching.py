"""A seeded search for the problem on which a solver falls furthest below the attainable accuracy.

It samples the families of a suite at small shapes, and then varies the worst problems so far: their
parameters, and the units and origins of their columns.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from random import Random
from time import monotonic

import numpy as np

from kappa2.gate.checking import DEFAULT_SUITE, Progress
from kappa2.gate.measurement import grouped
from kappa2.hunting.edits import editable, with_values
from kappa2.hunting.probe import Probe, Trial, attempt, open_probe, worst
from kappa2.hunting.reproducing import Repro, require_seconds, script_path, shrunken
from kappa2.registry import SolverSpec, get_solver
from kappa2.report.blocks import counted, printable
from kappa2.runner.call import unsupported
from kappa2_problems.errors import InputError
from kappa2_problems.families.cases import families, make_case, parse_shape
from kappa2_problems.families.family import Choice
from kappa2_problems.model import Case, Parameter, Problem
from kappa2_problems.suite import load_suite

DEFAULT_QUANTITIES = ("coef", "fitted")  # at short rank, only the fitted values are unique
PARENTS = 8  # the worst problems so far, from which the next is made
SAMPLED = 0.4  # the part of the budget that goes to fresh samples
UNIT_STEP = {"float64": 9, "float32": 4}  # a column's unit changes by at most so many powers of ten at once
LARGEST_UNIT = {"float64": 1e20, "float32": 1e9}  # squares stay in range, so this hunts rounding and not overflow


@dataclass(frozen=True)
class Candidate:
    case: Case
    edited: bool  # whether the problem is no longer the case's own
    trial: Trial


@dataclass(frozen=True, repr=False)
class Hunt:
    solver: str
    problems: int  # that were tried
    shortfall: float  # the most digits below the attainable on any of them
    repro: Repro | None  # of the worst, if it is a failure

    @property
    def found(self) -> bool:
        return self.repro is not None

    def __repr__(self) -> str:
        head = f"Tried {printable(self.solver)} on {counted(self.problems, 'problem')}."
        if self.repro:
            return f"{head} The worst is {self.shortfall:.1f} digits below the attainable.\n{self.repro!r}"
        return f"{head} No failure: the worst is {self.shortfall:.1f} digits below the attainable, within the margin."


@dataclass(frozen=True)
class _Space:
    cells: list[list[Case]]  # by family, so that each is sampled as often
    largest: tuple[int, int]
    seed: int
    random: Random

    def sample(self) -> Case:
        cell = self.random.choice(self.random.choice(self.cells))
        return self.redraw(cell, dict(cell.parameters))

    def redraw(self, case: Case, parameters: dict[str, Parameter]) -> Case:
        n, p = self.largest
        columns = self.random.randint(min(2, p), p)
        shape = self.random.randint(min(columns + 1, n), n), columns
        return make_case(case.family, shape, case.dtype, self.seed, self.random.randrange(10**6), **parameters)

    def vary_parameter(self, case: Case) -> Case:
        parameters, kinds = dict(case.parameters), families()[case.family].parameters
        if kinds:
            name = self.random.choice(sorted(kinds))
            if isinstance(kind := kinds[name], Choice):
                parameters[name] = self.random.choice(kind.names)
            else:
                value = float(parameters[name])
                moved = self.random.choice((value + self.random.uniform(-2, 2), value * self.random.uniform(0.1, 2)))
                parameters[name] = min(max(round(moved, 0 if kind.whole else 2), kind.low), kind.high)
        return self.redraw(case, parameters)

    def vary_column(self, problem: Problem) -> Problem:
        """Other units, another origin, or an intercept: what sets real data apart from test matrices."""
        j, dtype = self.random.randrange(problem.X.shape[1]), problem.X.dtype.name
        column, power = problem.X[:, j].astype(np.float64), self.random.randint(1, UNIT_STEP[dtype])
        with np.errstate(all="ignore"):
            shifted = column + np.abs(column).max() * 10.0**power
            moved = self.random.choice((column * 10.0**power, column / 10.0**power, shifted, np.ones_like(column)))
        in_range = 1 / LARGEST_UNIT[dtype] < np.abs(moved).max() < LARGEST_UNIT[dtype]
        return with_values(problem, "X", np.s_[:, j], moved if in_range else column)


def _search(
    probe: Probe, space: _Space, quantities: Sequence[str], budget: int, seconds: float, advance: Callable[[int], None]
) -> tuple[list[Candidate], int]:
    """The worst candidates, and how many problems were tried."""
    deadline, random = monotonic() + seconds, space.random
    parents: list[Candidate] = []
    for tried in range(1, budget + 1):
        parent = random.choice(parents) if parents and tried > SAMPLED * budget else None
        if parent and editable(parent.trial.problem) and random.random() < 0.6:
            case, problem, edited = parent.case, space.vary_column(parent.trial.problem), True
        else:
            case = space.vary_parameter(parent.case) if parent else space.sample()
            problem, edited = case.build(), False
        advance(1)
        if (trial := worst(attempt(probe, problem), quantities)) and trial.record.verdict != "unsupported":
            parents = sorted([*parents, Candidate(case, edited, trial)], key=lambda c: c.trial.badness, reverse=True)
            del parents[PARENTS:]
            if trial.record.verdict in ("crashed", "timeout"):  # nothing is worse, and each costs a worker
                return [Candidate(case, edited, trial)], tried
        if monotonic() > deadline:
            break
    return parents, tried


def hunt(
    solver: SolverSpec,
    *,
    budget: int = 1000,
    seconds: float = 60,
    seed: int = 0,
    quantities: Sequence[str] = DEFAULT_QUANTITIES,
    suite: str | Path | None = None,
    shape: str = "10x4",
    dtype: str | None = None,
    timeout: float = 10,
    out: str | Path | None = None,
    progress: Progress = lambda _: nullcontext(lambda _: None),
) -> Hunt:
    """Search `budget` problems of up to `shape` for the solver's worst, and shrink it if it is a failure.

    The solver is held to the attainable accuracy, whatever it promises. `out` is a file for the script.
    """
    if budget < 1:
        raise InputError(f"The budget must be at least 1 problem, not {budget}.")
    require_seconds(seconds)
    loaded, path = get_solver(solver), script_path(out)
    quantities = [quantities] if isinstance(quantities, str) else quantities
    cells = load_suite(suite or DEFAULT_SUITE, shape, dtype or loaded.dtypes[0], seed=seed).cells
    obstacles = [unsupported(loaded, case.build()) for case, _ in cells]
    if all(obstacles) and (first := obstacles[0]):
        raise InputError(f"{loaded.name} takes no problem of the suite: it {first.reason}.")
    taken = [case for (case, _), obstacle in zip(cells, obstacles, strict=True) if not obstacle]
    space = _Space(list(grouped(taken, lambda case: case.family).values()), parse_shape(shape), seed, Random(seed))
    with open_probe(solver, True, timeout) as probe, progress(budget) as advance:
        probe(taken[0].build())  # a solver that cannot load must not pass for one without failures
        found, tried = _search(probe, space, quantities, budget, seconds, advance)
    if not any(each.trial.fails or each.trial.record.verdict == "pass" for each in found):
        raise InputError(f"{loaded.name} was never judged on {' or '.join(quantities)}, so nothing could be found.")
    best = found[0]
    if not best.trial.fails:
        return Hunt(loaded.name, tried, best.trial.shortfall, None)
    origin = f"a variation of {best.case.id}" if best.edited else best.case.id
    generated, quantity = None if best.edited else best.case, best.trial.record.quantity
    result = shrunken(solver, best.trial.problem, generated, origin, quantity, seconds, timeout, path)
    return Hunt(loaded.name, tried, best.trial.shortfall, result)
