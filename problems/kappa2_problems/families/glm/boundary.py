"""Separation and zero cells. Everything is dyadic, since a tie made of ordinary floats is never exact."""

from itertools import combinations, product

import numpy as np

from kappa2_problems.exact.glm_data import glm_problem
from kappa2_problems.families.draws import Draws, times
from kappa2_problems.families.family import Choice, Number, family, tall
from kappa2_problems.families.glm.regular import ROOMY, dyadic_design, regular_problem
from kappa2_problems.model import Problem

BITS_PER_DIGIT = 3.32
GRID = 64
LARGEST_SIDE = 6


@family(
    "glm-margin",
    tall(columns=2, rows_per_column=4),
    separation=Choice(("overlap", "quasi", "complete")),
    log10_margin=Number(-1, -15, -1),
    link=Choice(("logit", "probit", "cloglog")),
)
def margin(draws: Draws, n: int, p: int, separation: str, log10_margin: float, link: str) -> Problem:
    """Outcomes that a plane separates, or fails to, by a margin of about 10**log10_margin.

    The first 2(p − 1) rows are anchors: p − 1 affinely independent points of the plane, each with a
    success at −ε and a failure at +ε. The others lie 1/8 or more from the plane, on their own side.
    So ε > 0 overlaps, ε = 0 leaves all but the anchors on the boundary, and ε < 0 leaves all.
    """
    epsilon = {"overlap": 1, "quasi": 0, "complete": -1}[separation] / 2 ** round(-log10_margin * BITS_PER_DIGIT)
    k = p - 1
    along = draws.integers(-GRID, GRID, n, k - 1) / GRID
    across = draws.signs(n) * draws.integers(GRID // 8, GRID, n) / GRID
    along[:k] = along[k : 2 * k] = np.eye(k, k - 1)
    across[:k], across[k : 2 * k] = -epsilon, epsilon
    # A success and a failure beside an anchor keep the plane from tilting or turning round.
    along[2 * k : 2 * k + 2], across[2 * k : 2 * k + 2] = 0, (1, -1)
    y = (across > 0).astype(np.float64)
    y[:k], y[k : 2 * k] = 1, 0
    X = np.column_stack([np.ones(n), along])
    shear = draws.signs(k) * draws.integers(2, 6, k) / 8  # so that no single column shows the plane
    return glm_problem(np.column_stack([X, times(X, shear) + across]), y, "binomial", link)


@family(
    "glm-zero-level",
    lambda n, p: ROOMY(max(n, 16), p),
    model=Choice(("poisson-log", "binomial-logit", "binomial-probit", "binomial-cloglog", "binomial-log")),
    shown=Choice(("column", "baseline", "combination")),
)
def zero_level(draws: Draws, n: int, p: int, model: str, shown: str) -> Problem:
    """A level without events: the last eighth of the rows, which are the boundary rows.

    Its indicator is the last column, the first minus the last, or the last minus the second.
    """
    zeros = n // 8
    rest = regular_problem(draws, dyadic_design(draws, n - zeros, p - 1), model)
    X = np.vstack([rest.X, dyadic_design(draws, zeros, p - 1)])
    level = (np.arange(n) >= n - zeros).astype(np.float64)
    last = {"column": level, "baseline": 1 - level, "combination": X[:, 1] + level}[shown]
    return glm_problem(np.column_stack([X, last]), np.append(rest.y, np.zeros(zeros)), rest.model, rest.offers["link"])


def _side(n: int) -> int:
    return max(side for side in range(2, LARGEST_SIDE + 1) if side == 2 or side**3 <= n)


def _cube(n: int, p: int) -> tuple[int, int]:
    side = _side(n)
    return side**3, side**3 - (side - 1) ** 3


@family("glm-table", _cube, zeros=Choice(("margin", "corners", "isolated")))
def table(draws: Draws, n: int, p: int, zeros: str) -> Problem:
    """A three-way table of counts with zero cells, under all two-way terms.

    A zero margin puts its cells on the boundary. So do opposite corners, though every margin is
    positive (Haberman, 1974). An isolated zero is the control: it has a positive fitted mean.
    """
    side = _side(n)
    cells = np.array(list(product(range(side), repeat=3)))
    dummies = [[cells[:, factor] == level for level in range(1, side)] for factor in range(3)]
    pairs = [a & b for first, second in combinations(dummies, 2) for a in first for b in second]
    X = np.column_stack([np.ones(n), *(column for factor in dummies for column in factor), *pairs])
    empty = {
        "margin": (cells[:, :2] == side - 1).all(axis=1),
        "corners": (cells == 0).all(axis=1) | (cells > 0).all(axis=1),
        "isolated": (cells == 0).all(axis=1),
    }[zeros]
    return glm_problem(X, np.where(empty, 0.0, draws.integers(1, 20, n)), "poisson")
