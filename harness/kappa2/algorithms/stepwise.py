"""Forward and backward selection by the change in RSS.

Forward, a column lowers the RSS by the square of y's part along its component orthogonal to the model.
Backward, it raises the RSS by β² over its diagonal entry of (XᵀX)⁻¹. The sweep reads both off one
tableau, and keeps the errors of the worst model that it has passed through.
"""

from typing import Any

import numpy as np
from scipy.linalg import LinAlgError

from kappa2.algorithms.base import epsilon, floating, rounding_level, scatter
from kappa2.algorithms.factor import QR
from kappa2.algorithms.sweep import sweep_on, tableau
from kappa2.fit import Fit
from kappa2.solvers import solver
from kappa2_problems.exact.settings import selection
from kappa2_problems.model import Array

STEPWISE = {"group": "Updating", "models": "stepwise"}


@solver(name="stepwise-qr", **STEPWISE)
def stepwise_qr(X: Any, y: Any, direction: str, steps: int) -> Fit:
    """Selection with one QR a step, which every candidate is projected on."""
    X, y, _ = floating(X, y)
    p = X.shape[1]
    forward, steps = selection(direction, steps, p)
    active = [] if forward else list(range(p))
    chosen, changes = [], []
    for _ in range(steps):
        factor = _factor(X, active)
        if forward:
            found = {j: factor.added_variable(y, X[:, j]).rss_fall for j in range(p) if j not in active}
        else:
            found = dict(zip(active, factor.coef(y) ** 2 / factor.cov().diagonal(), strict=True))
        j = (max if forward else min)(found, key=found.__getitem__)
        chosen.append(j)
        changes.append(found[j])
        active = [*active, j] if forward else [k for k in active if k != j]
    return Fit(scatter(_factor(X, active).coef(y), active, p), chosen=chosen, rss_changes=changes)


def _factor(X: Array, active: list[int]) -> QR:
    model = X[:, active] if active else np.zeros_like(X[:, :1])  # a zero column spans what no columns do
    factor = QR(model, tolerance=rounding_level(len(X), epsilon(X)))
    if factor.rank < len(active):
        raise LinAlgError("the columns of the model depend on each other to working precision")
    return factor


@solver(name="stepwise-sweep", promise="normal-equations", **STEPWISE)
def stepwise_sweep(X: Any, y: Any, direction: str, steps: int) -> Fit:
    """Selection by sweeping columns in and out of [X y]ᵀ[X y]."""
    X, y, _ = floating(X, y)
    p = X.shape[1]
    forward, steps = selection(direction, steps, p)
    T, swept = tableau(X, y), np.zeros(p, dtype=bool)

    def move(k: int) -> None:
        if not T[k, k] > 0:
            raise LinAlgError(f"column {k} depends on the others to working precision")
        sweep_on(T, k)
        swept[k] = not swept[k]

    for k in range(0 if forward else p):
        move(k)
    chosen, changes = [], []
    for _ in range(steps):
        movable = [k for k in range(p) if swept[k] != forward]
        found = {k: T[k, -1] ** 2 / T[k, k] if T[k, k] > 0 else 0 for k in movable}
        chosen.append((max if forward else min)(found, key=found.__getitem__))
        changes.append(found[chosen[-1]])
        move(chosen[-1])
    return Fit(np.where(swept, T[:-1, -1], 0), chosen=chosen, rss_changes=changes)
