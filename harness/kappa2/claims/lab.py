"""The bench: problems from the families, with their exact answers, in one precision."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf, log10
from typing import Any, TypeAlias

import numpy as np

from kappa2.claims.curves import Curve
from kappa2.fit import Fit
from kappa2.judge import Outcome
from kappa2.metrics import Truth, models, roundoff
from kappa2.registry import SolverSpec, get_solver
from kappa2.runner.call import call
from kappa2_problems.errors import InputError, lookup
from kappa2_problems.exact.data import fraction
from kappa2_problems.families.cases import make_case
from kappa2_problems.model import DTYPES, Array, Problem
from kappa2_problems.reference.linear import LinearReference

SHAPE = (100, 10)
REPLICATES = range(5, 1001)  # fewer leave no median to speak of


class Trial:
    """One problem. Errors are the judge's own."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.X, self.y = problem, problem.X, problem.y

    def but(self, **changes: Any) -> "Trial":
        return Trial(replace(self.problem, **changes))

    @cached_property
    def truth(self) -> Truth:
        return models()[self.problem.model].truth(self.problem, "proven")

    @cached_property
    def exact(self) -> LinearReference:
        return LinearReference.of(self.X, self.y, self.problem.weights)

    def outcome(self, solver: SolverSpec) -> Outcome:
        return call(get_solver(solver), self.problem)

    def fit(self, solver: SolverSpec) -> Fit:
        """NaN coefficients stand for a refusal."""
        result = self.outcome(solver).result
        return result if isinstance(result, Fit) else Fit(np.full(self.X.shape[1], np.nan))

    def error(self, solver: SolverSpec) -> float:
        """Of the coefficients."""
        fit = self.fit(solver)
        if not np.isfinite(fit.coef).all():
            return inf
        coef = Fit(np.asarray(fit.coef, dtype=np.float64))
        return next(iter(self.truth.scores(get_solver(solver), coef))).error


Trials: TypeAlias = Mapping[float, Sequence[Trial]]


@dataclass(frozen=True)
class Lab:
    dtype: str = "float64"
    seed: int = 0
    replicates: int = 15
    _made: dict[str, Trial] = field(default_factory=dict, repr=False, compare=False)

    def __post_init__(self) -> None:
        lookup("dtype", self.dtype, DTYPES)
        if self.replicates not in REPLICATES:
            raise InputError(f"replicates must be from {REPLICATES[0]} to {REPLICATES[-1]}, not {self.replicates}.")
        if self.seed < 0:
            raise InputError(f"seed must be at least 0, not {self.seed}.")

    @property
    def u(self) -> float:
        return roundoff(self.dtype)

    def decades(self, low: float, high: float) -> list[float]:
        """Exponents between two fractions of the digits that the precision holds: 16, or 7."""
        digits = round(-log10(self.u))
        step = 1.0 if self.dtype == "float64" else 0.5
        return [k * step for k in range(int(np.ceil(low * digits / step)), int(high * digits / step) + 1)]

    def trials(self, family: str, shape: tuple[int, int] = SHAPE, count: int = 0, /, **given: Any) -> list[Trial]:
        cases = [make_case(family, shape, self.dtype, self.seed, k, **given) for k in range(count or self.replicates)]
        for case in cases:
            if case.id not in self._made:
                self._made[case.id] = Trial(case.build())
        return [self._made[case.id] for case in cases]

    def graded(self, reach: float, spectrum: str = "one-large", **given: Any) -> Trials:
        """Graded problems by κ, from 1 to this fraction of the digits.

        With one large singular value, nearly every direction feels κ. So errors grow at their final slope from
        the start, which float32 needs: it leaves κ² only three decades of κ.
        """
        return {10**k: self.trials("graded", log10_kappa=k, spectrum=spectrum, **given) for k in self.decades(0, reach)}


def errors(trials: Trials, solver: SolverSpec) -> Curve:
    return Curve.of(trials, lambda trial: trial.error(solver))


def attainable(trials: Trials) -> Curve:
    return Curve.of(trials, lambda trial: trial.truth.bound)


def changed(trials: Sequence[Trial], levels: Iterable[float], change: Callable[[Trial, float], Trial]) -> Trials:
    """The same problems at each level of a change."""
    return {level: [change(trial, level) for trial in trials] for level in levels}


def distance(values: Any, exact: Sequence[Any]) -> float:
    """‖values − exact‖ / ‖exact‖, subtracted without rounding."""
    if not np.isfinite(values).all():
        return inf
    differences = [float(fraction(a) - fraction(b)) for a, b in zip(values, exact, strict=True)]
    return size(differences) / size(exact)


def size(values: Any) -> float:
    """The 2-norm, in float64."""
    return float(np.linalg.norm(np.asarray(values, dtype=np.float64), 2))


def wide(values: Array) -> Array:
    return values.astype(np.float64)
