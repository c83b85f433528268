"""Scripts of changes to the rows and the columns, and stepwise selection."""

from collections.abc import Sequence
from math import sqrt

import numpy as np

from kappa2_problems.exact.settings import DIRECTIONS, FIT, Step
from kappa2_problems.families.draws import Draws, power_of_ten, response
from kappa2_problems.families.family import Choice, Number, family, tall
from kappa2_problems.families.graded import LOG10_KAPPA, RESIDUAL
from kappa2_problems.families.penalised import geometric, limited
from kappa2_problems.model import Problem

START = 4  # rows for each column that a stream starts with, and that a window holds
MOST_LEFT_OUT = 20


def _scripted(data: Problem, *script: Step) -> Problem:
    return Problem(data.X, data.y, "updating", {"script": script})


def _first_rows(count: int) -> Step:
    return "add_rows", tuple(range(count))


def _with_checkpoints(changes: Sequence[Sequence[Step]]) -> list[Step]:
    """A fit at the start, after 1, 2, 4, … changes, and at the end."""
    script = [FIT]
    for done, steps in enumerate(changes, start=1):
        script += [*steps, FIT] if done.bit_count() == 1 or done == len(changes) else steps
    return script


@family(
    "stream",
    tall(rows_per_column=START + 1),
    block=Number(1, 1, 10**6, whole=True),
    log10_kappa=LOG10_KAPPA,
    residual=RESIDUAL,
)
def stream(draws: Draws, n: int, p: int, block: int, log10_kappa: float, residual: float) -> Problem:
    """Rows that arrive one at a time, or in blocks, and never leave."""
    changes = [[("add_rows", tuple(range(i, min(i + block, n))))] for i in range(START * p, n, block)]
    return _scripted(geometric(draws, n, p, log10_kappa, residual), _first_rows(START * p), *_with_checkpoints(changes))


@family(
    "window", tall(rows_per_column=START + 1), log10_burst=Number(0, 0, 12), log10_kappa=LOG10_KAPPA, residual=RESIDUAL
)
def window(draws: Draws, n: int, p: int, log10_burst: float, log10_kappa: float, residual: float) -> Problem:
    """A sliding window of 4p rows. The first p rows are 10**log10_burst times as large, and soon leave."""
    data, width = geometric(draws, n, p, log10_kappa, residual), START * p
    sizes = np.where(np.arange(n) < p, power_of_ten(log10_burst), 1.0)
    changes = [[("add_rows", (i,)), ("drop_rows", (i - width,))] for i in range(width, n)]
    return _scripted(Problem(data.X * sizes[:, None], data.y * sizes), _first_rows(width), *_with_checkpoints(changes))


@family("deletion", tall(rows_per_column=START), log10_leverage=Number(1, 0, 30), noise=Number(0.01, 0, 1e6))
def deletion(draws: Draws, n: int, p: int, log10_leverage: float, noise: float) -> Problem:
    """The last row is added and deleted again. Its leverage h has h / (1 − h) near 10**log10_leverage."""
    X = draws.normal(n, p)
    y = response(draws, X, noise)
    size = sqrt(power_of_ten(log10_leverage) * n / p)
    X[-1], y[-1] = X[-1] * size, y[-1] * size
    return _scripted(Problem(X, y), _first_rows(n - 1), FIT, ("add_rows", (n - 1,)), FIT, ("drop_rows", (n - 1,)), FIT)


@family("leave-one-out", tall(rows_per_column=START), log10_kappa=LOG10_KAPPA, residual=Number(0.01, 0, 1e6))
def leave_one_out(draws: Draws, n: int, p: int, log10_kappa: float, residual: float) -> Problem:
    """Each of the first 20 rows is deleted in turn, and put back after a fit."""
    turns = [step for i in range(min(n, MOST_LEFT_OUT)) for step in (("drop_rows", (i,)), FIT, ("add_rows", (i,)))]
    return _scripted(geometric(draws, n, p, log10_kappa, residual), _first_rows(n), FIT, *turns)


@family(
    "columns",
    tall(columns=3, rows_per_column=2),
    log10_kappa=LOG10_KAPPA,
    changes=Number(4, 0, 1000, whole=True),
    noise=Number(0.01, 0, 1e6),
)
def columns(draws: Draws, n: int, p: int, log10_kappa: float, changes: int, noise: float) -> Problem:
    """A column that nearly repeats the first comes in and goes out; then the others come and go at random."""
    X = draws.normal(n, p)
    X[:, -1] = X[:, 0] + power_of_ten(-log10_kappa) * X[:, -1]
    script = [("drop_columns", (p - 1,)), _first_rows(n), FIT]
    out = {p - 1}
    for j in [p - 1, p - 1, *draws.integers(1, p - 2, changes).tolist()]:
        script += [("add_columns" if j in out else "drop_columns", (j,)), FIT]
        out ^= {j}
    return _scripted(Problem(X, response(draws, X, noise)), *script)


@family(
    "stepwise",
    limited("stepwise", tall(columns=3, rows_per_column=START)),
    direction=Choice(DIRECTIONS),
    log10_kappa=LOG10_KAPPA,
    residual=RESIDUAL,
    ties=Choice(("none", "exact")),
)
def stepwise(draws: Draws, n: int, p: int, direction: str, log10_kappa: float, residual: float, ties: str) -> Problem:
    """Forward selection of all columns but one, or backward removal of a third. Columns 0 and 1 may tie exactly."""
    data = geometric(draws, n, p, log10_kappa, residual)
    X, y, half = data.X.copy(), data.y.copy(), n // 2
    if ties == "exact":  # swapping the two columns then only reorders the rows
        X[n - half :], y[n - half :] = X[:half, [1, 0, *range(2, p)]], y[:half]
        X[half : n - half, 1] = X[half : n - half, 0]
    return Problem(X, y, "stepwise", {"direction": direction, "steps": p - 1 if direction == "forward" else p // 3})
