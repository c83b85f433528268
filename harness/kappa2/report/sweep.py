"""The coefficients' errors on the graded family, summed up by solver, residual and κ."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from math import inf, log10
from typing import NamedTuple, TypeAlias

from kappa2.report.blocks import digits
from kappa2.report.joins import SCORES
from kappa2.report.spread import Spread
from kappa2.store import Run

LEAST_LEVELS = 3
MOST_CURVES = 4
WIDEST = 20  # log₁₀ κ at which an axis ends; larger values are drawn there
# Slopes are fitted where error grows freely: past the flat start, and before the last digits are gone.
FIRST_FITTED = {"float64": 2, "float32": 1}  # log₁₀ κ
LEAST_DIGITS = 2
CLIFF = 3  # digits lost in one step beyond what κ² explains: a rank cutoff, which has no slope
FULL_DIGITS = {"float64": 53 * log10(2), "float32": 24 * log10(2)}
SETTING = "dtype, n, p, json_extract(parameters, '$.spectrum'), json_extract(parameters, '$.solution')"


@dataclass
class Level:
    """The replicates at one κ."""

    log_kappa: Spread = field(default_factory=Spread)
    achieved: Spread = field(default_factory=Spread)  # digits, where there was an answer
    attainable: Spread = field(default_factory=Spread)
    warned: int = 0
    # Σ1, Σx, Σy, Σx² and Σxy, for the regression of y = log error on x = log κ.
    sums: tuple[float, ...] = (0, 0, 0, 0, 0)

    def add(self, kappa: float, error: float | None, bound: float | None, signal: str) -> None:
        x = min(log10(max(kappa, 1)), WIDEST)
        self.log_kappa.add(x)
        self.attainable.add(digits(bound))
        if error is not None and error < inf:
            self.achieved.add(digits(error))
            self.warned += bool(signal)
            if error:
                y, (n, sx, sy, sxx, sxy) = log10(error), self.sums
                self.sums = n + 1, sx + x, sy + y, sxx + x * x, sxy + x * y

    @property
    def unanswered(self) -> int:
        return self.log_kappa.count - self.achieved.count


Curve: TypeAlias = dict[float, Level]  # by the log₁₀ κ that was asked for, in rising order


class Sweep(NamedTuple):
    dtype: str
    setting: str  # the shape and spectrum
    curves: dict[str, dict[float, Curve]]  # by solver, then by ‖r‖/‖Xβ‖

    def levels(self) -> dict[float, set[float]]:
        """The grades of κ at each residual."""
        found: dict[float, set[float]] = defaultdict(set)
        for curves in self.curves.values():
            for residual, curve in curves.items():
                found[residual].update(curve)
        return dict(sorted(found.items()))

    def main_residuals(self) -> list[float]:
        """Those with the most levels, thinned to the few that one panel can show."""
        levels = self.levels()
        most = max(map(len, levels.values()))
        full = [residual for residual, grades in levels.items() if len(grades) == most]
        return sorted({full[round(k * (len(full) - 1) / (MOST_CURVES - 1))] for k in range(MOST_CURVES)})


@lru_cache(maxsize=1)
def sweeps(run: Run) -> list[Sweep]:
    """For each dtype, the setting with the most levels of κ, if it has enough to draw."""
    settings = run.query(
        f"""SELECT {SETTING} FROM cases WHERE family = 'graded' AND kappa IS NOT NULL GROUP BY 1, 2, 3, 4, 5
            ORDER BY dtype DESC, count(DISTINCT json_extract(parameters, '$.log10_kappa')), count(*)"""
    )
    best = {setting["dtype"]: tuple(setting) for setting in settings}
    return [sweep for setting in best.values() if (sweep := _sweep(run, *setting)).curves]


def _sweep(run: Run, dtype: str, n: int, p: int, spectrum: str, solution: str) -> Sweep:
    rows = run.query(
        f"""SELECT solver, json_extract(parameters, '$.residual'), json_extract(parameters, '$.log10_kappa'),
                   kappa, error, bound, signal
            FROM {SCORES}
            WHERE quantity = 'coef' AND outcome != 'unsupported' AND kappa IS NOT NULL
            AND family = 'graded' AND ({SETTING}) = (?, ?, ?, ?, ?)""",
        *(dtype, n, p, spectrum, solution),
    )
    levels: dict[tuple[str, float], Curve] = defaultdict(lambda: defaultdict(Level))
    for solver, residual, grade, kappa, error, bound, signal in rows:
        levels[solver, residual][round(grade, 1)].add(kappa, error, bound, signal)
    curves: dict[str, dict[float, Curve]] = {name: {} for name in run.solvers}
    for (solver, residual), curve in sorted(levels.items()):
        if len(curve) >= LEAST_LEVELS:
            curves[solver][residual] = dict(sorted(curve.items()))
    return Sweep(dtype, f"{n}×{p}, {spectrum} spectrum", {name: each for name, each in curves.items() if each})


def slope(curve: Curve, dtype: str) -> float | None:
    """Of log error against log κ, over the levels before the first at which the solver has all but failed."""
    fitted: list[Level] = []
    for grade, level in curve.items():
        if level.unanswered >= level.achieved.count or level.achieved.median < LEAST_DIGITS:
            break
        if fitted:
            step = level.log_kappa.median - fitted[-1].log_kappa.median
            if level.achieved.low < fitted[-1].achieved.low - 2 * step - CLIFF:
                break
        if grade >= FIRST_FITTED[dtype] and level.sums[0]:
            fitted.append(level)
    if len(fitted) < 2 or fitted[-1].log_kappa.median - fitted[0].log_kappa.median < 0.5:
        return None
    n, sx, sy, sxx, sxy = map(sum, zip(*(level.sums for level in fitted), strict=True))
    return float((n * sxy - sx * sy) / (n * sxx - sx * sx))
