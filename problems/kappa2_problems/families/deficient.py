"""Designs of exactly short rank.

A rounded sum of float columns is independent of them, so every dependence here is a copy, a
zero, or a relation between small integers, which float32 holds too.
"""

from math import isqrt

import numpy as np

from kappa2_problems.families.draws import Draws, planted, response
from kappa2_problems.families.family import Choice, Number, family, tall
from kappa2_problems.families.graded import LOG10_KAPPA, singular_values, with_spectrum
from kappa2_problems.families.units import NOISE, design
from kappa2_problems.model import Array, Problem


def indicators(levels: Array, count: int) -> Array:
    return np.asarray(levels[:, None] == np.arange(count), dtype=np.float64)


def levels(draws: Draws, n: int, count: int) -> Array:
    """Unbalanced levels of a factor, each of which occurs."""
    return np.append(np.arange(count), draws.integers(0, count - 1, n - count))[draws.permutation(n)]


@family(
    "redundant",
    tall(columns=3),
    column=Choice(("duplicate", "zero", "constant")),
    count=Number(1, 1, 1000, whole=True),
    noise=NOISE,
)
def redundant(draws: Draws, n: int, p: int, column: str, count: int, noise: float) -> Problem:
    """An intercept and random columns, of which `count` (at most p − 2) are copies, zeros or constants."""
    X = design(draws, n, p)
    source, *others = 1 + draws.permutation(p - 1)
    for j in others[:count]:
        X[:, j] = {"duplicate": X[:, source], "zero": 0, "constant": j / 10}[column]
    return Problem(X, response(draws, X, noise))


@family("combination", tall(columns=3), count=Number(1, 1, 1000, whole=True), noise=NOISE)
def combination(draws: Draws, n: int, p: int, count: int, noise: float) -> Problem:
    """Integer columns, of which `count` (at most p − 2) are integer combinations of the others."""
    rank = max(p - count, 2)
    base = draws.integers(-50, 50, n, rank)
    base[:rank] += 51 * rank * np.eye(rank, dtype=np.int64) * (n < 2 * rank)  # so that few rows are independent
    factors = draws.integers(1, 3, rank, p - rank) * draws.signs(rank, p - rank).astype(np.int64)
    X = np.hstack([base, base @ factors])[:, draws.permutation(p)].astype(np.float64)
    return Problem(X, response(draws, X, noise))


@family("dummy-trap", tall(columns=5, rows_per_column=2), factors=Number(2, 1, 2, whole=True), noise=NOISE)
def dummy_trap(draws: Draws, n: int, p: int, factors: int, noise: float) -> Problem:
    """An intercept beside every level of one or two factors; each factor costs one in rank."""
    counts = [p - 1] if factors == 1 else [(p - 1) // 2, p // 2]
    codes = [levels(draws, n, count) for count in counts]
    if factors == 2:  # every level meets the first level of the other factor, which connects the design
        a, b = counts
        codes[0][: a + b] = np.append(np.arange(a), np.zeros(b))
        codes[1][: a + b] = np.append(np.zeros(a), np.arange(b))
    X = np.column_stack([np.ones(n), *map(indicators, codes, counts)])
    return Problem(X, response(draws, X, noise))


def _factorial_shape(n: int, p: int) -> tuple[int, int]:
    cells = max(isqrt(p), 2) ** 2
    return max(n, 2 * cells), cells


@family("empty-cells", _factorial_shape, count=Number(1, 1, 1000, whole=True), noise=NOISE)
def empty_cells(draws: Draws, n: int, p: int, count: int, noise: float) -> Problem:
    """Two crossed factors with their interaction, sum-coded; each of `count` empty cells costs one in rank."""
    k = isqrt(p)
    filled = draws.permutation(p)[min(count, p - 2) :]
    coding = np.column_stack([np.ones(k), np.vstack([np.eye(k - 1), -np.ones(k - 1)])])
    X = np.kron(coding, coding)[filled[levels(draws, n, len(filled))]] + 0.0  # + 0.0 clears the sign of −0
    return Problem(X, response(draws, X, noise))


@family("paired", tall(columns=4, rows_per_column=2), leagues=Number(2, 1, 1000, whole=True), noise=NOISE)
def paired(draws: Draws, n: int, p: int, leagues: int, noise: float) -> Problem:
    """Score differences between p teams in `leagues` (at most p / 2) that never meet; each costs one in rank."""
    leagues = min(leagues, p // 2)
    home = np.append(np.arange(p), draws.integers(0, p - 1, n - p))
    size = (p - 1 - home % leagues) // leagues + 1
    # The first p games go round each league, which connects it.
    ahead = 1 + np.append(np.zeros(p, dtype=np.int64), draws.integers(0, p, n - p)) % (size - 1)
    away = home % leagues + (home // leagues + ahead) % size * leagues
    X = indicators(home, p) - indicators(away, p)
    return Problem(X, response(draws, X, noise))


@family("wide", lambda n, p: (n, p) if n < p else (max(p // 2, 1), max(p, 2)), log10_kappa=LOG10_KAPPA)
def wide(draws: Draws, n: int, p: int, log10_kappa: float) -> Problem:
    """Fewer rows than columns, with a chosen κ."""
    return with_spectrum(draws, n, p, singular_values("geometric", n, log10_kappa), planted(draws, n), 0)
