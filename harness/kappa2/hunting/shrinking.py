"""Fewer rows, fewer columns and rounder numbers, for as long as the solver fails in the same way."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from time import monotonic
from typing import Any

import numpy as np

from kappa2.hunting.edits import arrays, editable, with_values, without_columns, without_rows
from kappa2.hunting.probe import Probe, Trial, attempt
from kappa2_problems.families.cases import make_case
from kappa2_problems.model import Array, Case, Problem

# A failure must not fade to one that another BLAS kernel would hide. It keeps this part of its lost digits.
KEPT_SHORTFALL = 0.8
REDRAWS = 6  # of a family at each smaller shape
MOST_ENTRIES_ONE_BY_ONE = 300
PRECISIONS = (1, 2, 3, 4, 6, 8, 10, 12, 14)  # significant digits


@dataclass
class _Shrinker:
    probe: Probe
    first: Trial
    best: Trial
    deadline: float

    def accepts(self, make: Callable[..., Problem], *arguments: Any) -> bool:
        if monotonic() > self.deadline:
            return False
        problem, (n, p) = make(*arguments), self.first.problem.X.shape
        rows, columns = problem.X.shape
        if not rows or columns < min(p, 2) or (n > p and rows <= columns):  # it should still look like a regression
            return False
        least = min(self.first.shortfall, KEPT_SHORTFALL * self.first.shortfall)
        for trial in attempt(self.probe, problem):
            if trial.fails and trial.way == self.first.way and trial.shortfall >= least:
                self.best = trial
                return True
        return False

    def redraw(self, case: Case) -> None:
        """A family keeps its κ at a smaller shape, which cutting columns off does not."""
        any(self.accepts(smaller.build) for smaller in _smaller_cases(case))

    def cut(self, axis: int, without: Callable[[Problem, range], Problem]) -> None:
        """Remove halves, then quarters, and so on down to single rows or columns."""
        length = self.best.problem.X.shape[axis] // 2
        while length:
            start = 0
            while start + length <= self.best.problem.X.shape[axis]:
                if not self.accepts(without, self.best.problem, range(start, start + length)):
                    start += length
            length //= 2

    def tame(self) -> None:
        """Bring each column as near to 1 as the failure allows, so that the data looks like anyone's."""
        for j in range(self.best.problem.X.shape[1]):
            largest = float(np.abs(self.best.problem.X[:, j]).max())
            power = Decimal(largest).adjusted()
            step = power
            while step:
                shifted = [float(Decimal(str(value)).scaleb(-step)) for value in self.best.problem.X[:, j]]
                if self.accepts(with_values, self.best.problem, "X", np.s_[:, j], shifted):
                    power -= step
                step = int(math.copysign(min(abs(step) // 2, abs(power)), step))

    def round(self) -> None:
        for name, array in arrays(self.best.problem).items():
            columns = [np.s_[:, j] for j in range(array.shape[1])] if array.ndim == 2 else []
            entries = list(np.ndindex(array.shape)) if array.size <= MOST_ENTRIES_ONE_BY_ONE else []
            places: list[Any] = [..., *columns, *entries]
            for place in places:
                values = arrays(self.best.problem)[name][place]
                for precision in PRECISIONS:
                    rounder = _rounded(values, precision)
                    if np.array_equal(rounder, values) or self.accepts(
                        with_values, self.best.problem, name, place, rounder
                    ):
                        break


def _rounded(values: Array, precision: int) -> Array:
    rounder = [float(f"{value:.{precision}g}") for value in np.ravel(values)]
    with np.errstate(over="ignore"):
        return np.reshape(rounder, np.shape(values)).astype(values.dtype)


def _smaller_cases(case: Case) -> Iterator[Case]:
    """The smallest first."""
    n, p = case.shape
    columns = sorted({k for k in (2, 3, 4, 6, p // 2, p) if 1 < k <= p})
    shapes = {
        make_case(case.family, (rows, k), case.dtype, **case.parameters).shape  # type: ignore[arg-type]
        for k in columns
        for rows in (k + 1, 2 * k + 2, 5 * k, n // 4, n // 2)
        if rows
    }
    for shape in sorted(shapes, key=lambda shape: (shape[0] * shape[1], shape)):
        if shape != case.shape and shape[0] <= n and shape[1] <= p:
            yield from (make_case(case.family, shape, case.dtype, 0, d, **case.parameters) for d in range(REDRAWS))


def shrink(probe: Probe, failing: Trial, generated: Case | None, seconds: float) -> Trial:
    """`generated` is the case that the problem came from, if a family made it as it stands."""
    shrinker, last = _Shrinker(probe, failing, failing, monotonic() + seconds), None
    if generated:
        shrinker.redraw(generated)
    if editable(failing.problem):
        shrinker.tame()
    # Each accepted step leaves fewer entries or fewer digits, so this ends.
    while editable(failing.problem) and shrinker.best is not last:
        last = shrinker.best
        shrinker.cut(1, without_columns)
        shrinker.cut(0, without_rows)
        shrinker.round()
    return shrinker.best
