"""Random designs whose singular values, solution and residual are set independently."""

from collections.abc import Callable

import numpy as np

from kappa2_problems.families.draws import Draws, length, planted, power_of_ten, response, rotate
from kappa2_problems.families.family import Choice, Number, family, tall
from kappa2_problems.model import Array, Problem

LOG10_KAPPA = Number(0, 0, 20)
RESIDUAL = Number(0, 0, 1e6)  # ‖r‖ / ‖Xβ‖


def singular_values(spectrum: str, k: int, log10_kappa: float) -> Array:
    """k values from 1 down to 1/κ."""
    steps, least = np.arange(k) / max(k - 1, 1), power_of_ten(-log10_kappa)
    spectra: dict[str, Callable[[], Array]] = {
        "geometric": lambda: np.array([power_of_ten(-log10_kappa * step) for step in steps.tolist()]),
        "arithmetic": lambda: (1 - steps) + steps * least,
        "one-small": lambda: np.where(steps < 1, 1, least),
        "one-large": lambda: np.where(steps > 0, least, 1),
    }
    return np.asarray(spectra[spectrum]())


def with_spectrum(draws: Draws, n: int, p: int, sigma: Array, along: Array, residual: float) -> Problem:
    """X = UΣVᵀ and y = X V along + r, where r is orthogonal to X and ‖r‖ / ‖Xβ‖ = residual."""
    k = len(sigma)
    Z = np.zeros((n, p + 1))
    Z[:k, :p] = (rotate(draws, np.eye(p, k), k) * sigma).T
    Z[:k, p] = sigma * along
    if n > k:
        outside = draws.uniform(n - k)
        Z[k:, p] = outside * (residual * length(Z[:k, p]) / length(outside))
    Z = rotate(draws, Z, k)
    return Problem(Z[:, :p], Z[:, p])


@family(
    "graded",
    log10_kappa=LOG10_KAPPA,
    residual=RESIDUAL,
    spectrum=Choice(("geometric", "arithmetic", "one-small", "one-large")),
    solution=Choice(("mixed", "large", "small")),
)
def graded(draws: Draws, n: int, p: int, log10_kappa: float, residual: float, spectrum: str, solution: str) -> Problem:
    """A chosen κ, spectrum and residual, with β along all, the largest or the smallest singular vectors.

    Rounding the entries caps the κ achieved near 1/u.
    """
    k = min(n, p)
    along = planted(draws, k)
    if solution != "mixed":
        along[np.arange(k) != (0 if solution == "large" else k - 1)] = 0
    return with_spectrum(draws, n, p, singular_values(spectrum, k, log10_kappa), along, residual)


@family("collinear", tall(columns=2), log10_kappa=LOG10_KAPPA, noise=RESIDUAL)
def collinear(draws: Draws, n: int, p: int, log10_kappa: float, noise: float) -> Problem:
    """Independent columns, but the last differs from the first by one part in 10**log10_kappa."""
    X = draws.normal(n, p)
    X[:, -1] = X[:, 0] + power_of_ten(-log10_kappa) * X[:, -1]
    return Problem(X, response(draws, X, noise))


@family("gap", tall(columns=2), log10_gap=Number(0, 0, 20), residual=Number(0.01, 0, 1e6))
def gap(draws: Draws, n: int, p: int, log10_gap: float, residual: float) -> Problem:
    """Singular values from 1 to 1/2, and one of 10**-log10_gap that walks across the usual rank cutoffs.

    The last direction carries as much of y as any other, so cutting it shows in the fitted values.
    """
    sigma = np.append(1 - np.arange(p - 1) / (2 * p), power_of_ten(-log10_gap))
    return with_spectrum(draws, n, p, sigma, planted(draws, p) / sigma, residual)
