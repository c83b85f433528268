"""Small Poisson problems on which the IRLS iteration itself goes wrong."""

import numpy as np

from kappa2_problems.exact.glm_data import glm_problem
from kappa2_problems.families.draws import Draws, power_of_ten
from kappa2_problems.families.family import Number, family
from kappa2_problems.families.glm.regular import ROOMY, design, regular_problem
from kappa2_problems.model import Problem


@family("glm-pseudo-aliasing", lambda n, p: (3, 2), log10_count=Number(1, 0, 12))
def pseudo_aliasing(draws: Draws, n: int, p: int, log10_count: float) -> Problem:
    """x = (0, 1, 1) and y = (0, c, 2c). As the first row's weight vanishes, two independent columns look aliased."""
    X = np.array([[1.0, 0], [1, 1], [1, 1]])
    return glm_problem(X, np.arange(3) * power_of_ten(log10_count), "poisson")


@family("glm-divergence", lambda n, p: (5, 2), height=Number(10, 1, 1000, whole=True))
def divergence(draws: Draws, n: int, p: int, height: int) -> Problem:
    """The identity link on x = (0, 1, 1, 1, 2) and y = (h, 1, 1, 1, h + 2).

    Observed information in the slope is about 5(h + 1)/(2h + 5) times the expected. From h = 6 that
    exceeds 2, and full scoring steps move away from the maximum.
    """
    X = np.column_stack([np.ones(5), [0, 1, 1, 1, 2]])
    return glm_problem(X, np.array([height, 1.0, 1, 1, height + 2]), "poisson", "identity")


@family("glm-overshoot", ROOMY, log10_distance=Number(2, 0, 6))
def overshoot(draws: Draws, n: int, p: int, log10_distance: float) -> Problem:
    """Counts in the thousands that rise with a column, and one zero far out along it.

    The zero has almost no weight at the usual start, so the first step gives it an enormous mean.
    """
    problem = regular_problem(draws, design(draws, n, p), "poisson-log")
    X = problem.X
    y = np.rint(100 * problem.y * (3 + X[:, 1]) * (3 + X[:, 1])) + 1
    X[-1, 1], y[-1] = power_of_ten(log10_distance), 0
    return glm_problem(X, y, "poisson")
