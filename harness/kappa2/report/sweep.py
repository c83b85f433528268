"""The coefficients' errors on the graded family, arranged by solver, residual and κ."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from math import inf
from statistics import median
from typing import NamedTuple

import numpy as np

from kappa2.store import Run

LEAST_LEVELS = 3
# Slopes are fitted where error grows freely: past the flat start, and before the last digits are gone.
LEAST_KAPPA = 5
LARGEST_ERROR = 1e-2


@dataclass
class Level:
    """The replicates at one κ. An error is inf where the solver gave no answer."""

    kappas: list[float] = field(default_factory=list)
    errors: list[float] = field(default_factory=list)
    bounds: list[float] = field(default_factory=list)


class Sweep(NamedTuple):
    dtype: str
    setting: str  # the shape, spectrum and solution
    curves: dict[str, dict[float, list[Level]]]  # by solver, then by ‖r‖/‖Xβ‖


@lru_cache(maxsize=1)
def sweeps(run: Run) -> list[Sweep]:
    """For each dtype, the setting with the most cases, if it has enough levels of κ to draw."""
    sizes: dict[str, Counter[tuple[int, int, str, str]]] = defaultdict(Counter)
    cells = run.query("SELECT dtype, n, p, parameters, count(*) FROM cases WHERE family = 'graded' GROUP BY 1, 2, 3, 4")
    for dtype, n, p, parameters, number in cells:
        values = json.loads(parameters)
        sizes[dtype][n, p, values["spectrum"], values["solution"]] += number
    found = (_sweep(run, dtype, *sizes[dtype].most_common(1)[0][0]) for dtype in sorted(sizes, reverse=True))
    return [sweep for sweep in found if sweep.curves]


def _sweep(run: Run, dtype: str, n: int, p: int, spectrum: str, solution: str) -> Sweep:
    rows = run.query(
        """SELECT solver, json_extract(parameters, '$.residual'), json_extract(parameters, '$.log10_kappa'),
                  kappa, error, bound
           FROM records WHERE family = 'graded' AND quantity = 'coef' AND verdict != 'unsupported'
           AND (dtype, n, p) = (?, ?, ?)
           AND (json_extract(parameters, '$.spectrum'), json_extract(parameters, '$.solution')) = (?, ?)""",
        *(dtype, n, p, spectrum, solution),
    )
    levels: dict[tuple[str, float], dict[float, Level]] = defaultdict(lambda: defaultdict(Level))
    for solver, residual, grade, kappa, error, bound in rows:
        level = levels[solver, residual][grade]
        level.kappas.append(kappa)
        level.errors.append(inf if error is None else error)
        level.bounds.append(bound)
    curves: dict[str, dict[float, list[Level]]] = {name: {} for name in run.solvers}
    for (solver, residual), by_grade in sorted(levels.items()):
        if len(by_grade) >= LEAST_LEVELS:
            curves[solver][residual] = [by_grade[grade] for grade in sorted(by_grade)]
    return Sweep(dtype, f"{n}×{p}, {spectrum} spectrum", {name: curve for name, curve in curves.items() if curve})


def slope(levels: list[Level]) -> float | None:
    """Of log error against log κ, over the levels up to the first whose median error is too large."""
    points = []
    for level in levels:
        if median(level.errors) > LARGEST_ERROR:
            break
        if median(level.kappas) > LEAST_KAPPA:
            points.append([(k, e) for k, e in zip(level.kappas, level.errors, strict=True) if 0 < e < inf])
    if sum(map(bool, points)) < 2:
        return None
    x, y = np.log10([point for level in points for point in level]).T
    return float(np.cov(x, y)[0, 1] / np.var(x, ddof=1)) if np.ptp(x) > 0.5 else None
