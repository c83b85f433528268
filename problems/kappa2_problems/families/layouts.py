"""The same kind of numbers in other layouts of memory, and in the smallest shapes."""

import numpy as np

from kappa2_problems.families.draws import Draws, power_of_ten, response
from kappa2_problems.families.family import Choice, Number, family, tall
from kappa2_problems.families.units import NOISE, RATIO, REGRESSION, design, units
from kappa2_problems.model import STORAGES, Array, Problem


def _half_empty(draws: Draws, n: int, p: int) -> Array:
    """Half the entries are zero, but for the intercept and a diagonal that keeps the rank full."""
    filled = (draws.uniform(n, p) > 0) | np.eye(n, p, dtype=bool)
    filled[:, 0] = True
    return np.where(filled, design(draws, n, p), 0)


@family("storage", REGRESSION, layout=Choice(STORAGES), log10_ratio=RATIO, noise=NOISE)
def storage(draws: Draws, n: int, p: int, layout: str, log10_ratio: float, noise: float) -> Problem:
    """A half-empty design in mixed units, handed over as a sparse, Fortran, strided or read-only array."""
    X = _half_empty(draws, n, p)
    y = response(draws, X, noise)
    X[:, 1:] *= units(p - 1, log10_ratio)
    return Problem(X, y, storage=layout)


@family("invariance", tall(columns=3, rows_per_column=3), log10_kappa=Number(0, 0, 12), noise=NOISE)
def invariance(draws: Draws, n: int, p: int, log10_kappa: float, noise: float) -> Problem:
    """A solver is compared with itself on equivalent problems. It needs no reference, so it suits any size."""
    X = _half_empty(draws, n, p)
    X[:, -1] = X[:, 1] + power_of_ten(-log10_kappa) * X[:, -1]
    return Problem(X, response(draws, X, noise), invariance=True)


@family("one-row", lambda n, p: (1, p), log10_ratio=RATIO)
def one_row(draws: Draws, n: int, p: int, log10_ratio: float) -> Problem:
    """A single equation, with entries up to 10**log10_ratio apart."""
    return Problem(draws.uniform(1, p) * units(p, log10_ratio), draws.uniform(1))


@family("one-column", lambda n, p: (n, 1), log10_ratio=RATIO, column=Choice(("slope", "intercept")), noise=NOISE)
def one_column(draws: Draws, n: int, p: int, log10_ratio: float, column: str, noise: float) -> Problem:
    """A line through the origin or a mean, over rows up to 10**log10_ratio apart in size."""
    x = draws.uniform(n, 1) * units(8, log10_ratio)[np.arange(n) % 8, None]
    return Problem(x if column == "slope" else np.ones((n, 1)), response(draws, x, noise))


@family("square", lambda n, p: (p, p), log10_ratio=RATIO)
def square(draws: Draws, n: int, p: int, log10_ratio: float) -> Problem:
    """As many rows as columns, in mixed units: the fit is perfect and leaves no degree of freedom."""
    X = design(draws, n, p)
    X[:, 1:] *= units(p, log10_ratio)[1:]
    return Problem(X, draws.normal(n))
