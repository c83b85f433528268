"""The lasso, ½‖y − Xβ‖² + λ‖β‖₁, by following its solution as λ falls (Osborne, Presnell and Turlach, 2000).

With the active columns X₁ = QR and their signs s, the solution is R⁻¹(Qᵀy − λR⁻ᵀs) until a coefficient
reaches zero or another column's correlation reaches λ. Each stretch is solved afresh, so errors do not
carry over from one to the next.
"""

from typing import Any

import numpy as np
from scipy.linalg import qr

from kappa2.algorithms.base import back_substitute, scatter
from kappa2.algorithms.ridge import penalised
from kappa2.fit import Fit
from kappa2.solvers import solver

STRETCHES_PER_COLUMN = 50


@solver(name="lasso-qr", group="Penalised", models="lasso")
def lasso_qr(X: Any, y: Any, penalty: Any) -> Fit:
    """The lasso's path of solutions, with a QR of the active columns."""
    X, y, penalty = penalised(X, y, penalty)
    n, p = X.shape
    signs = np.zeros(p, dtype=X.dtype)
    for stretch in range(1, STRETCHES_PER_COLUMN * p + 1):
        active = np.flatnonzero(signs)
        Q, R = qr(X[:, active], mode="economic") if active.size else (X[:, :0], X[:0, :0])
        c, w = Q.T @ y, back_substitute(R, signs[active], transposed=True)
        # On this stretch the coefficients are free − λ × shrink, and the correlations are left + λ × lean.
        free, shrink, lean = back_substitute(R, c), back_substitute(R, w), X.T @ (Q @ w)
        residual = y - Q @ c
        left = X.T @ (residual - Q @ (Q.T @ residual))
        with np.errstate(divide="ignore", invalid="ignore"):
            room = 1 - np.sign(left) * lean
            events = np.where((room > 0) & (len(active) < n), np.abs(left) / room, 0)
            events[active] = np.where(signs[active] * shrink < 0, free / shrink, 0)
        j = int(events.argmax())
        coef = scatter(back_substitute(R, c - penalty * w), active, p)
        if events[j] <= penalty:
            return Fit(coef, converged=True, iterations=stretch)
        signs[j] = 0 if signs[j] else np.sign(left[j])
    return Fit(coef, converged=False, iterations=stretch)
