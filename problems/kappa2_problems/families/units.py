"""Data as it is really recorded: in mixed units, far from the origin, or at an extreme scale."""

from dataclasses import dataclass

import numpy as np

from kappa2_problems.families.classic import powers
from kappa2_problems.families.draws import Draws, power_of_ten, response
from kappa2_problems.families.family import Choice, Number, family, tall
from kappa2_problems.model import Array, Problem

NOISE = Number(0.1, 0, 1e6)
RATIO = Number(0, 0, 30)  # the units reach 1e±15, whose squares float32 still holds
REGRESSION = tall(columns=2, rows_per_column=2)
ORIGINS = {"years": 2000.0, "seconds": 1.75e9, "nanoseconds": 1.75e18}
MAX_DEGREE = 9  # 10,000⁹ is within float32


def design(draws: Draws, n: int, p: int) -> Array:
    """An intercept beside independent columns of unit variance."""
    X = draws.normal(n, p)
    X[:, 0] = 1
    return X


def units(count: int, log10_ratio: float) -> Array:
    """Scales from 10**(log10_ratio / 2) down to its reciprocal, in equal steps."""
    return np.array([power_of_ten(log10_ratio * (0.5 - k / max(count - 1, 1))) for k in range(count)])


@family("mixed-units", tall(columns=3, rows_per_column=2), log10_ratio=RATIO, noise=NOISE)
def mixed_units(draws: Draws, n: int, p: int, log10_ratio: float, noise: float) -> Problem:
    """An intercept and unrelated predictors that matter equally, in units up to 10**log10_ratio apart."""
    X = design(draws, n, p)
    y = response(draws, X, noise)
    X[:, 1:] = (X[:, 1:] + 3) * units(p - 1, log10_ratio)
    return Problem(X, y)


@family(
    "offset",
    REGRESSION,
    log10_offset=Number(0, 0, 16),
    clock=Choice(tuple(ORIGINS)),
    within=Choice(("X", "y")),
    noise=NOISE,
)
def offset(draws: Draws, n: int, p: int, log10_offset: float, clock: str, within: str, noise: float) -> Problem:
    """A time, as a predictor or as the response, whose origin is 10**log10_offset times its window."""
    X = design(draws, n, p)
    X[:, 1] = 2 * np.arange(n) / (n - 1) - 1
    y = response(draws, X, noise)
    origin, window = ORIGINS[clock], ORIGINS[clock] * power_of_ten(-log10_offset)
    if within == "y":
        return Problem(X, origin + window / 2 * y)
    X[:, 1] = origin + window / 2 * X[:, 1]
    return Problem(X, y)


@family("polynomial", lambda n, p: REGRESSION(n, min(p, MAX_DEGREE + 1)), start=Number(0, 0, 9000), noise=NOISE)
def polynomial(draws: Draws, n: int, p: int, start: float, noise: float) -> Problem:
    """Raw powers 0 to p − 1 of 36 years from `start`; every degree matters to the response."""
    years = np.floor(36 * np.arange(n) / n) if n >= 36 else np.arange(n, dtype=np.float64)
    return Problem(powers(start + years, p), response(draws, powers(2 * years / years[-1] - 1, p), noise))


@dataclass(frozen=True, eq=False)
class _Scaled(Problem):
    """The end of the range depends on the dtype, so the scale is applied in rounding."""

    reaches: tuple[float, float] = (0, 0)

    def rounded(self, dtype: str) -> Problem:
        room = np.finfo(dtype).maxexp - 1
        X, y = (
            np.ldexp(values, round(room * reach)) for values, reach in zip((self.X, self.y), self.reaches, strict=True)
        )
        return Problem(X, y).rounded(dtype)


@family("magnitude", REGRESSION, reach=Number(0, -1, 1), scaled=Choice(("both", "X", "y")), noise=NOISE)
def magnitude(draws: Draws, n: int, p: int, reach: float, scaled: str, noise: float) -> Problem:
    """Benign data times a power of two: at a reach of 1 it touches overflow, and at −1 underflow."""
    X = draws.uniform(n, p)
    X[:, 0] = 1
    y = response(draws, X, noise)
    return _Scaled(X, y / np.abs(y).max(), reaches=(reach * (scaled != "y"), reach * (scaled != "X")))


@family("trend", REGRESSION, step=Number(5, 1e-6, 1e6), noise=Number(1, 0, 1e6))
def trend(draws: Draws, n: int, p: int, step: float, noise: float) -> Problem:
    """A long straight line with a scatter of `noise`. With many rows in float32, cutoffs like n × eps reach it."""
    X = design(draws, n, p)
    X[:, 1] = step * np.arange(n)
    return Problem(X, 500 + 3 * X[:, 1] + noise * draws.normal(n))
