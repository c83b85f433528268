"""The kinds of problem that a practitioner can tell apart, and how each solver fares on each."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from math import log10
from typing import NamedTuple, TypeAlias

from kappa2.report.blocks import digits
from kappa2.report.joins import SCORES
from kappa2.report.spread import Spread
from kappa2.store import Run

Shape: TypeAlias = tuple[int, int]

NEAR = 30  # an error within this multiple of the bound keeps the attainable accuracy: LAPACK's margin
WELL_CONDITIONED = 100  # scaled κ, up to which even κ² costs only two digits more
LEAST_TIMINGS = 3
LINEAR = ("well conditioned", "ill conditioned, close fit", "ill conditioned, large residual", "short rank")


@dataclass
class Showing:
    """One solver in one regime, on the problems where some digit is attainable."""

    taken: int = 0
    kept: int = 0
    surplus: float = 0  # the sum of its digits less the attainable ones
    log_seconds: dict[Shape, Spread] = field(default_factory=lambda: defaultdict(Spread))


class Standing(NamedTuple):
    solver: str
    taken: int
    kept: int
    surplus: float  # the mean
    seconds: float | None  # the median, at the regime's shape


class Regime(NamedTuple):
    name: str
    linear: bool
    dtype: str
    shape: Shape
    standings: list[Standing]  # those that kept the largest share first, and the fastest first among equals

    @property
    def title(self) -> str:
        return self.name if self.dtype == "float64" else f"{self.name}, {self.dtype}"


def regime_of(model: str, short: bool, kappa: float, residual: float) -> str:
    if model != "gaussian":
        return model
    if short:
        return LINEAR[3]
    # The bound is u (κ + κ² ‖r‖/‖y‖), so the residual is large where its term leads.
    return LINEAR[0] if kappa <= WELL_CONDITIONED else LINEAR[1] if kappa * residual <= 1 else LINEAR[2]


@lru_cache(maxsize=1)
def regimes(run: Run) -> list[Regime]:
    rows = run.query(
        f"""SELECT model, rank < p, kappa_scaled, coalesce(residual, 0), dtype, n, p, solver, outcome, error, bound,
                  seconds
           FROM {SCORES}
           WHERE quantity = 'coef' AND outcome != 'unsupported' AND bound * ? < 1 AND kappa_scaled IS NOT NULL""",
        NEAR,
    )
    found: dict[tuple[str, str], dict[str, Showing]] = defaultdict(lambda: defaultdict(Showing))
    # Firth's estimate answers another question than its rivals do.
    apart = {name for name, each in run.solvers.items() if each["conventions"].get("estimate") == "firth"}
    for model, short, kappa, residual, dtype, n, p, solver, outcome, error, bound, seconds in rows:
        if solver in apart:
            continue
        showing = found[dtype, regime_of(model, short, kappa, residual)][solver]
        showing.taken += 1
        showing.kept += error is not None and error <= NEAR * bound and outcome not in ("silent", "crashed", "timeout")
        showing.surplus += digits(error) - digits(bound)
        if seconds:
            showing.log_seconds[n, p].add(log10(seconds))
    order = sorted(found, key=lambda key: (key[0] != "float64", (*LINEAR, key[1]).index(key[1]), key[1]))
    return [_regime(name, dtype, found[dtype, name]) for dtype, name in order]


def _regime(name: str, dtype: str, showings: dict[str, Showing]) -> Regime:
    # A solver that declines most of the problems would win by skipping the hard ones.
    most = max(showing.taken for showing in showings.values())
    rivals = {solver: showing for solver, showing in showings.items() if 2 * showing.taken >= most}
    shape = _timed_shape(list(rivals.values()))
    standings = []
    for solver, each in rivals.items():
        seconds = 10 ** each.log_seconds[shape].median if shape in each.log_seconds else None
        standings.append(Standing(solver, each.taken, each.kept, each.surplus / each.taken, seconds))
    standings.sort(key=lambda each: (-each.kept / each.taken, each.seconds is None, each.seconds))
    return Regime(name, name in LINEAR, dtype, shape, standings)


def _timed_shape(showings: list[Showing]) -> Shape:
    """The largest on which the most accurate solvers all have enough timings, or else the best covered."""
    best = max(each.kept / each.taken for each in showings)
    leaders = [each.log_seconds for each in showings if each.kept / each.taken == best]

    def merit(shape: Shape) -> tuple[int, int]:
        timings = sum(min(each[shape].count, LEAST_TIMINGS) for each in leaders if shape in each)
        return timings, shape[0] * shape[1] ** 2

    return max(sorted({shape for each in showings for shape in each.log_seconds}), key=merit, default=(0, 0))
