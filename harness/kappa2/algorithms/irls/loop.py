"""The IRLS loop. Each step solves a weighted least-squares problem for the change in β.

With score s and weight W for each row, the step minimises Σ W (s/W − xᵀδ)². Under a canonical link this
is Newton's method; under another it is Fisher scoring, which can diverge unless its steps are halved.
Solving for the change makes each step a step of iterative refinement too.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np

from kappa2.algorithms.base import epsilon
from kappa2.fit import Fit
from kappa2_problems.model import Array

DEVIANCE_TOLERANCE = 1e-8  # the default of R's glm
STEP_TOLERANCE = 1e-8  # on the error left in η
SHORT_STEP = 1e-4  # only a step as short as this says how fast the next ones shrink
MAX_HALVINGS = 52  # after these a step has lost every bit
NOISE_ROOM = 100  # over the rounding error of a single operation

Inner: TypeAlias = Callable[[Array, Array], Fit]


@dataclass(frozen=True, eq=False)
class State:
    """The loss at one linear predictor."""

    linear: Array  # Xβ
    objective: float  # NaN or inf if a mean is invalid
    score: Array  # minus half the objective's derivative in each row's η
    weights: Array
    unit: Array | float  # the change in η that is large for each row
    gross: float  # the size of the terms that cancel in the objective


class Loss(Protocol):
    def __call__(self, linear: Array, last_step: float = 1.0) -> State: ...


@dataclass
class Path:
    coefs: list[Array]  # the start, and then one for each step
    ranks: list[int | None]  # what the inner solver reported on the way to each
    converged: bool = False
    lightest: float = 1.0  # the least weight over the greatest, at convergence


def weighted_step(
    X: Array, state: State, inner: Inner, coef: Array | None, space: Array | None = None
) -> tuple[Array, int | None]:
    """The next coefficients, and the rank if the inner solver reports one."""
    root = np.sqrt(state.weights)
    A = np.multiply(X, root[:, None], out=space)
    residual = np.divide(state.score, root, out=np.zeros_like(root), where=root > 0)
    if coef is not None:
        change = inner(A, residual)
        if change.rank is None or change.rank == len(coef):
            return coef + change.coef, change.rank
    # The textbook form, in which a dropped column gets a zero coefficient rather than a zero change.
    fit = inner(A, root * state.linear + residual)
    return fit.coef, fit.rank


def irls(
    X: Array,
    loss: Loss,
    inner: Inner,
    path: Path,
    limit: int,
    *,
    halving: bool,
    on_deviance: bool = False,
    tolerance: float = STEP_TOLERANCE,
) -> None:
    """Continue a path until it converges or has `limit` steps.

    `on_deviance` stops as R does, when the deviance stands still. That also happens under separation,
    and at once if y is tiny. The other rule waits for η to stand still to within `tolerance`, which it never does
    under separation.
    """
    coef, eps, last = path.coefs[-1], epsilon(X), np.inf
    state, sizes, space = loss(X @ coef), _column_sizes(X), np.empty_like(X)
    while len(path.coefs) <= limit and _is_usable(state):
        target, rank = weighted_step(X, state, inner, coef, space)
        linear = X @ target
        moved = np.abs(linear - state.linear)
        step = float(np.max(moved / state.unit))
        noise = NOISE_ROOM * eps * float(sizes @ np.abs(coef))  # in η
        reached = loss(linear, step)
        ceiling = state.objective + NOISE_ROOM * eps * state.gross + noise * float(np.abs(state.score).sum())
        for _ in range(MAX_HALVINGS if halving else 0):
            if reached.objective <= ceiling:
                break
            target = (coef + target) / 2
            reached = loss(X @ target, step)
        if not np.isfinite(target).all() or (halving and not reached.objective <= ceiling):
            break
        path.coefs.append(target)
        path.ranks.append(rank)
        if on_deviance:
            change = abs(reached.objective - state.objective)
            path.converged = change < max(DEVIANCE_TOLERANCE, eps) * (abs(reached.objective) + 0.1)
        elif noise >= np.min(state.unit):  # some η has no digit left, as on the edge of the valid means
            path.converged = False
        elif step < last:
            path.converged = _little_is_left(step, last, tolerance)
        else:  # no longer shrinking: only rounding may be the cause
            path.converged = bool(np.all(moved <= np.maximum(noise, NOISE_ROOM * tolerance * state.unit)))
        if path.converged:
            path.lightest = float(reached.weights.min() / reached.weights.max())
            break
        coef, state, last = target, reached, step


def _column_sizes(X: Array) -> Array:
    """Of a sample of the rows, which is enough for a level of rounding."""
    return np.asarray(np.abs(X[:: max(len(X) // 1000, 1)]).max(axis=0))


def _is_usable(state: State) -> bool:
    return bool(np.isfinite(state.objective + state.weights.sum() + state.score.sum()))


def _little_is_left(step: float, last: float, tolerance: float) -> bool:
    """Steps that go on shrinking by the factor step/last add up to step²/(last − step)."""
    return step <= tolerance or (step <= SHORT_STEP and last < 1 and step * step <= tolerance * (last - step))
