"""Problems whose estimate exists, in designs and units that make it hard to compute."""

from dataclasses import replace

import numpy as np

from kappa2_problems.exact.glm_data import LINKS, POWER_LINKS, glm_problem
from kappa2_problems.families.draws import Draws, planted, power_of_ten, rotate, times
from kappa2_problems.families.family import Choice, Number, family, tall
from kappa2_problems.families.graded import singular_values
from kappa2_problems.model import Array, Problem

MODEL = Choice(tuple(f"{name}-{link}" for name, links in LINKS.items() for link in links))
ROOMY = tall(columns=3, rows_per_column=4)
EPOCH = 1_700_000_000  # seconds, in November 2023


def design(draws: Draws, n: int, p: int) -> Array:
    """An intercept, and columns of variance 1."""
    return np.column_stack([np.ones(n), draws.normal(n, p - 1)])


def dyadic_design(draws: Draws, n: int, p: int) -> Array:
    """The same on a coarse grid, so that sums of its columns are exact."""
    return np.asarray(np.rint(1024 * design(draws, n, p)) / 1024)


def regular_problem(draws: Draws, X: Array, model: str, trials: int = 1, extras: str = "none") -> Problem:
    """A response whose estimate exists, and lies inside the parameter space.

    The first p rows are pinned by a positive count, a proportion inside (0, 1), or a twin row with the
    other outcome. Where a link has an edge, every row is so pinned. Means are rational functions of Xβ,
    because `exp` differs between machines.
    """
    (n, p), (name, link) = X.shape, model.split("-")
    has_edge = link in POWER_LINKS or model == "binomial-log"
    X, rows = X.copy(), np.arange(n)
    offset = (1 + draws.uniform(n)) / (-8 if model == "binomial-log" else 64 if link == "inverse" else 4)
    weights = draws.integers(1, 4, n).astype(np.float64) if extras in ("weights", "both") else None
    eta = times(X, planted(draws, p)) / np.sqrt(p)
    level = eta / (1 + np.abs(eta))  # in (−1, 1)
    pinned = (rows < p) | has_edge
    mean = 5 * (1 + 0.6 * level) * (1 + 0.6 * level)
    if name == "gamma":
        y = mean * (1 + 0.3 * draws.normal(n))
    elif name == "poisson":
        y = np.maximum(np.rint(mean + np.sqrt(mean) * draws.normal(n)), pinned)
    else:
        successes = (draws.uniform(trials, n) < 0.9 * level - 0.1).sum(axis=0)
        if trials > 1:
            y = np.where(pinned, np.clip(successes, 1, trials - 1), successes) / trials
            weights = np.full(n, float(trials)) * (1 if weights is None else weights)
        else:
            pairs = n // 2 if has_edge else p
            y = np.where(rows < p, 1.0, successes)
            X[pairs : 2 * pairs], offset[pairs : 2 * pairs] = X[:pairs], offset[:pairs]
            y[pairs : n if has_edge else 2 * pairs] = 0
    return glm_problem(X, y, name, link, weights, offset if extras in ("offset", "both") else None)


@family(
    "glm-regular",
    ROOMY,
    model=MODEL,
    trials=Number(1, 1, 100, whole=True),
    extras=Choice(("none", "weights", "offset", "both")),
)
def regular(draws: Draws, n: int, p: int, model: str, trials: int, extras: str) -> Problem:
    """A benign GLM of any family and link: 0/1 or grouped, with weights and an offset."""
    return regular_problem(draws, design(draws, n, p), model, trials, extras)


@family("glm-graded", ROOMY, model=MODEL, log10_kappa=Number(0, 0, 15))
def graded(draws: Draws, n: int, p: int, model: str, log10_kappa: float) -> Problem:
    """A benign GLM in coordinates that give X a chosen κ."""
    problem = regular_problem(draws, design(draws, n, p), model)
    scaled = problem.X * singular_values("geometric", p, log10_kappa)
    return replace(problem, X=np.column_stack([times(scaled, v) for v in rotate(draws, np.eye(p), p)]))


@family("glm-units", ROOMY, model=MODEL, log10_ratio=Number(0, 0, 30))
def units(draws: Draws, n: int, p: int, model: str, log10_ratio: float) -> Problem:
    """A benign GLM whose largest column is 10**log10_ratio times its smallest."""
    problem = regular_problem(draws, design(draws, n, p), model)
    sizes = [1, *(power_of_ten(log10_ratio * (j / (p - 2) - 0.5)) for j in range(p - 1))]
    return replace(problem, X=problem.X * sizes)


@family("glm-timestamps", ROOMY, model=MODEL, log10_span=Number(5, 3, 9))
def timestamps(draws: Draws, n: int, p: int, model: str, log10_span: float) -> Problem:
    """A benign GLM with a column of epoch seconds that spans 10**log10_span of them."""
    problem = regular_problem(draws, design(draws, n, p), model)
    problem.X[:, 1] = EPOCH + np.rint(problem.X[:, 1] * power_of_ten(log10_span) / 6)
    return problem


@family("glm-scale", ROOMY, model=Choice(("poisson-log", "gamma-log")), log10_scale=Number(0, -15, 15))
def scale(draws: Draws, n: int, p: int, model: str, log10_scale: float) -> Problem:
    """Large counts and tiny responses: y times 10**log10_scale, which moves the intercept alone."""
    problem = regular_problem(draws, design(draws, n, p), model)
    return replace(problem, y=problem.y * power_of_ten(log10_scale))


@family("glm-aliased", ROOMY, model=MODEL, column=Choice(("duplicate", "combination", "zero")))
def aliased(draws: Draws, n: int, p: int, model: str, column: str) -> Problem:
    """A benign GLM with a last column that depends exactly on the others."""
    problem = regular_problem(draws, dyadic_design(draws, n, p - 1), model)
    X = problem.X
    last = {"duplicate": X[:, 1], "combination": 3 * X[:, 0] - X[:, 1], "zero": np.zeros(n)}[column]
    return replace(problem, X=np.column_stack([X, last]))


@family("glm-saturated", lambda n, p: (p, p), model=MODEL)
def saturated(draws: Draws, n: int, p: int, model: str) -> Problem:
    """A control: a coefficient for each cell. The fit is perfect, and yet every estimate is finite."""
    X = np.eye(p)
    X[:, 0] = 1
    return regular_problem(draws, X, model, trials=20)
