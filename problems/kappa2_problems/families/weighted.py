"""Benign designs under awkward weights."""

import numpy as np

from kappa2_problems.families.draws import Draws, power_of_ten, response
from kappa2_problems.families.family import Number, family, tall
from kappa2_problems.families.units import NOISE, REGRESSION, design
from kappa2_problems.model import Problem


@family("stiff", REGRESSION, log10_ratio=Number(0, 0, 60), noise=NOISE)
def stiff(draws: Draws, n: int, p: int, log10_ratio: float, noise: float) -> Problem:
    """p / 2 rows, placed at random, weigh 10**log10_ratio times the rest, which still decide the fit."""
    X = design(draws, n, p)
    levels = np.where(draws.permutation(n) < p // 2, power_of_ten(log10_ratio / 2), power_of_ten(-log10_ratio / 2))
    return Problem(X, response(draws, X, noise), needs={"weights": levels * (1 + draws.uniform(n) / 2)})


@family("zero-weights", tall(columns=2, rows_per_column=3), share=Number(0.5, 0, 1), noise=NOISE)
def zero_weights(draws: Draws, n: int, p: int, share: float, noise: float) -> Problem:
    """A share of the rows are outliers of weight zero. At least p + 2 rows keep their weight."""
    X = design(draws, n, p)
    ignored = draws.permutation(n) < min(round(share * n), n - p - 2)
    y = response(draws, X, noise) + 100 * ignored * draws.signs(n)
    return Problem(X, y, needs={"weights": np.where(ignored, 0, 1 + draws.uniform(n) / 2)})


@family("integer-weights", REGRESSION, largest=Number(5, 1, 1e7, whole=True), noise=NOISE)
def integer_weights(draws: Draws, n: int, p: int, largest: int, noise: float) -> Problem:
    """Counts from 1 to `largest` as weights, in an array of integers."""
    X = design(draws, n, p)
    return Problem(X, response(draws, X, noise), needs={"weights": draws.integers(1, largest, n)})
