"""Of a factorisation W^½X = QR that a fit reports. Both are measured in float64, so 1e-16 is their floor."""

from math import sqrt

import numpy as np

from kappa2.fields.conventions import ORTHOGONALITY
from kappa2.metrics import Score
from kappa2.metrics.linear.answer import norm
from kappa2.metrics.linear.attempt import Attempt, Quantity
from kappa2_problems.model import Array


def _matrix(value: object, rows: int) -> Array | None:
    try:
        matrix = np.asarray(value).astype(np.float64, casting="same_kind", copy=False)
    except (TypeError, ValueError):
        return None
    return matrix if matrix.ndim == 2 and len(matrix) == rows else None


@Quantity
def orthogonality(attempt: Attempt) -> Score | None:
    """‖QᵀQ − I‖, as the root mean square of its singular values."""
    if "Q" not in attempt.fit.fields:
        return None
    if (Q := _matrix(attempt.fit.Q, attempt.whole.n)) is None:
        return Score("orthogonality", np.inf, attempt.promise.unit, 0, "Q is no real matrix with a row for each of X")
    loss = Q.T @ Q - np.eye(Q.shape[1])
    power = ORTHOGONALITY.choices.index(ORTHOGONALITY.of(attempt.solver.conventions))
    allowed = attempt.promise.epsilon * np.float64(attempt.answer.conditioning.kappa_scaled) ** power
    error = norm(loss.ravel()) / sqrt(len(loss) or 1)
    excuse = attempt.promise.excuse or ("" if allowed < 1 else "the promise allows no correct digit")
    reason = "Q is further from orthogonal than it declares" * (not error <= allowed)
    return Score("orthogonality", error, attempt.promise.unit, np.inf if excuse else allowed, excuse or reason)


@Quantity
def factorisation(attempt: Attempt) -> Score | None:
    """‖W^½X − QR‖, in the column where it is largest against the column's norm."""
    whole, fit = attempt.whole, attempt.fit
    if "R" not in fit.fields or (Q := _matrix(fit.Q, whole.n)) is None:
        return None
    R = _matrix(fit.R, Q.shape[1])
    if R is None or R.shape[1] != whole.p:
        return Score("factorisation", np.inf, attempt.promise.unit, 0, "R does not fit Q and X")
    left = whole.A - Q @ (np.ldexp(R, -whole.conditioning.powers[:-1]) / whole.column_norms)
    error = sqrt(np.einsum("ij,ij->j", left, left).max())
    return attempt.score("factorisation", error, lambda s, e: e * (s.backward if s.promise == "normwise" else 1))
