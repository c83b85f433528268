"""Problems that constrain or penalise the coefficients, or bound the influence of a row."""

import numpy as np

from kappa2_problems.exact.settings import MOST_COLUMNS
from kappa2_problems.families.draws import Draws, length, planted, power_of_ten, times, total
from kappa2_problems.families.family import Choice, Number, Shaper, family, tall
from kappa2_problems.families.graded import RESIDUAL, singular_values, with_spectrum
from kappa2_problems.model import Problem

HUBER_THRESHOLD = 1.345  # 95% efficient for normal errors


def limited(model: str, shape: Shaper = lambda n, p: (n, p)) -> Shaper:
    """With no more columns than the model's reference takes."""
    return lambda n, p: shape(n, min(p, MOST_COLUMNS[model]))


def geometric(draws: Draws, n: int, p: int, log10_kappa: float, residual: float) -> Problem:
    """‖X‖ = 1, with evenly graded singular values and a solution along all of them."""
    k = min(n, p)
    return with_spectrum(draws, n, p, singular_values("geometric", k, log10_kappa), planted(draws, k), residual)


@family(
    "constrained",
    tall(columns=4),
    log10_kappa_c=Number(0, 0, 15),
    log10_kappa=Number(0, 0, 15),
    residual=RESIDUAL,
    conflict=Number(0, 0, 1e6),
)
def constrained(
    draws: Draws, n: int, p: int, log10_kappa_c: float, log10_kappa: float, residual: float, conflict: float
) -> Problem:
    """p/2 equality constraints Cβ = d with a chosen κ(C), which move the free solution by about `conflict`."""
    X, C = geometric(draws, n, p, log10_kappa, 0).X, geometric(draws, p // 2, p, log10_kappa_c, 0).X
    coef, noise = planted(draws, p), draws.uniform(n)
    signal = times(X, coef)
    y = signal + noise * (residual * length(signal) / length(noise))
    return Problem(X, y, "constrained", {"C": C, "d": times(C, coef + conflict * planted(draws, p))})


@family("ridge", log10_penalty=Number(0, -40, 20), log10_kappa=Number(10, 0, 20), residual=RESIDUAL)
def ridge(draws: Draws, n: int, p: int, log10_penalty: float, log10_kappa: float, residual: float) -> Problem:
    """A penalty λ‖β‖² on a design with ‖X‖ = 1, so that κ is at most about 1/√λ."""
    data = geometric(draws, n, p, log10_kappa, residual)
    return Problem(data.X, data.y, "ridge", {"penalty": power_of_ten(log10_penalty)})


@family(
    "lasso",
    limited("lasso"),
    log10_penalty=Number(-1, -30, 1),
    log10_kappa=Number(1, 0, 20),
    residual=Number(0.01, 0, 1e6),
)
def lasso(draws: Draws, n: int, p: int, log10_penalty: float, log10_kappa: float, residual: float) -> Problem:
    """A penalty λ‖β‖₁, as a fraction of the least one that makes every coefficient zero."""
    data = geometric(draws, n, p, log10_kappa, residual)
    largest = float(np.abs(total(data.X * data.y[:, None])).max())
    return Problem(data.X, data.y, "lasso", {"penalty": largest * power_of_ten(log10_penalty)})


def _even_rows(n: int, p: int) -> tuple[int, int]:
    n, p = tall(columns=4, rows_per_column=2)(n, p)
    return n + n % 2, p


@family("pcr", limited("pcr", _even_rows), log10_gap=Number(0, 0, 15), log10_kappa=Number(1, 0, 15), residual=RESIDUAL)
def pcr(draws: Draws, n: int, p: int, log10_gap: float, log10_kappa: float, residual: float) -> Problem:
    """p/2 components of a chosen κ; the next singular value is smaller by a relative gap of 10**-log10_gap / 2.

    The lower half of X is the negative of the upper, so that centring the columns changes nothing.
    """
    k = p // 2
    kept = singular_values("geometric", k, log10_kappa)
    cut = kept[-1] * (1 - power_of_ten(-log10_gap) / 2) * singular_values("geometric", p - k, 1)
    half = with_spectrum(draws, n // 2, p, np.append(kept, cut), planted(draws, p), residual)
    return Problem(np.vstack([half.X, -half.X]), np.append(half.y, -half.y), "pcr", {"components": k})


@family(
    "huber",
    limited("huber", tall(columns=2, rows_per_column=8)),
    log10_outlier=Number(1, 0, 15),
    log10_kappa=Number(0, 0, 15),
    noise=Number(0.1, 1e-12, 1e3),
    scale=Choice(("fixed", "estimated")),
)
def huber(draws: Draws, n: int, p: int, log10_outlier: float, log10_kappa: float, noise: float, scale: str) -> Problem:
    """An intercept, normal errors of size `noise`, and a tenth of the rows 10**log10_outlier times as far out."""
    X = np.column_stack([np.ones(n), geometric(draws, n, p - 1, log10_kappa, 0).X * np.sqrt(n)])
    errors = draws.normal(n)
    far = draws.permutation(n)[: n // 10]
    errors[far] = planted(draws, len(far)) * power_of_ten(log10_outlier)
    y = times(X, planted(draws, p)) + noise * errors
    if scale == "fixed":
        return Problem(X, y, "huber", {"threshold": HUBER_THRESHOLD, "scale": float(noise)})
    return Problem(X, y, "huber-scale", {"threshold": HUBER_THRESHOLD}, {"rough_scale": float(noise)})
