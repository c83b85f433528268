"""The textbook matrices. The matrix is fixed by its shape and parameters; the response is drawn."""

from math import sqrt

import numpy as np

from kappa2_problems.families.draws import Draws, power_of_ten, response
from kappa2_problems.families.family import Number, family, tall
from kappa2_problems.families.graded import LOG10_KAPPA
from kappa2_problems.model import Array, Problem

NOISE = Number(0, 0, 1e6)


def powers(base: Array, count: int) -> Array:
    """Columns base**0 to base**(count - 1), by repeated products."""
    columns = [np.ones_like(base)]
    for _ in range(count - 1):
        columns.append(columns[-1] * base)
    return np.column_stack(columns)


@family("vandermonde", tall(), noise=NOISE)
def vandermonde(draws: Draws, n: int, p: int, noise: float) -> Problem:
    """Powers 0 to p − 1 of equally spaced points in [0, 1]; κ grows about 5.8-fold with each column."""
    X = powers(np.arange(n) / max(n - 1, 1), p)
    return Problem(X, response(draws, X, noise))


@family("hilbert", tall(), noise=NOISE)
def hilbert(draws: Draws, n: int, p: int, noise: float) -> Problem:
    """Entries 1 / (i + j + 1); κ grows exponentially with the number of columns."""
    X = 1 / (np.arange(n)[:, None] + np.arange(p) + 1.0)
    return Problem(X, response(draws, X, noise))


@family("lauchli", lambda n, p: (p + 1, p), log10_kappa=LOG10_KAPPA, noise=NOISE)
def lauchli(draws: Draws, n: int, p: int, log10_kappa: float, noise: float) -> Problem:
    """A row of ones above εI, with ε = 10**-log10_kappa: XᵀX rounds to singular once ε² < u.

    Its condition number is √(p + ε²) / ε (Läuchli, 1961).
    """
    X = np.vstack([np.ones(p), power_of_ten(-log10_kappa) * np.eye(p)])
    return Problem(X, response(draws, X, noise))


@family("kahan", lambda n, p: (p, p), cosine=Number(0.3, 0, 0.99))
def kahan(draws: Draws, n: int, p: int, cosine: float) -> Problem:
    """A triangle that column pivoting leaves as it is, though it is far nearer singular than it looks.

    Row i is sⁱ (0, …, 0, 1, −c, …, −c) with s² + c² = 1 (Kahan, 1966). All columns would have norm 1;
    each is shrunk by a hair more than the one before, so that rounding cannot reorder them.
    """
    rows = powers(np.array([sqrt(1 - cosine * cosine)]), p).T
    X = rows * (np.eye(p) - cosine * np.triu(np.ones((p, p)), 1)) * (1 - np.arange(p) * 2.0**-18)
    return Problem(X, response(draws, X, 0))
