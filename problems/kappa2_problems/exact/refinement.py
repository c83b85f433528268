"""Least squares with many columns: refinement on a float64 preconditioner, with a proof.

Eliminating in balls takes p³ multiprecision operations. Instead, take T ≈ R⁻¹ from a float64 QR
factorisation, and prove in floats that TᵀGT ⪰ I/16 for the exact Gram matrix G. Then for any x,

    |βⱼ − xⱼ| ≤ 16 ‖row j of T‖ ‖Tᵀ(c − Gx)‖,

and the step x ← x + TTᵀ(c − Gx) gains about −log₁₀(κu) digits in p² operations. The proof goes
through up to κ of about 1e12.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import arb, arb_mat

from kappa2_problems.exact.doubled import exponents
from kappa2_problems.exact.integers import Exact, to_flint
from kappa2_problems.exact.proof import FIRST_PRECISION, PROVEN_BITS, Ball, precision
from kappa2_problems.model import Array

U = 2.0**-53
LEAST_COLUMNS = 60  # below this, elimination is as fast
MOST_ROWS_PER_COLUMN = 100  # above this, forming G takes most of the time anyway
SMALLEST_COLUMN = 2.0**-400  # keeps what underflows far below the rounding errors that are accounted for


@dataclass(frozen=True, eq=False)
class Preconditioner:
    """T = diag(2**row_powers) × ints × diag(2**column_powers). That one exists proves the rank full."""

    ints: Array
    row_powers: Array
    column_powers: Array


def precondition(X: Array, weights: Array | None) -> Preconditioner | None:
    """None where it would not pay, or where the proof fails."""
    n, p = X.shape
    exact_input = X.dtype == object or (weights is not None and weights.dtype == object)
    if exact_input or p < LEAST_COLUMNS or not p <= n <= MOST_ROWS_PER_COLUMN * p:
        return None
    with np.errstate(all="ignore"):
        A = X.astype(np.float64) if weights is None else X * np.sqrt(weights.astype(np.float64))[:, None]
        largest = np.abs(A).max(axis=0)
        if not (np.isfinite(largest).all() and largest.min() > SMALLEST_COLUMN):
            return None
        powers = exponents(largest)
        A = np.ldexp(A, -powers)
        R = np.asarray(np.linalg.qr(A, mode="r"))
        if not R.diagonal().all():
            return None
        S = np.linalg.inv(R)
        column_powers = exponents(np.abs(S).max(axis=0)) - 53
        ints = np.rint(np.ldexp(S, -column_powers))
        S = np.ldexp(ints, column_powers)
        Y = A @ S
        # A dot product of k terms errs by at most about ku times the sum of their sizes, and weighting adds 2u.
        product_error = (p + 3) * U * np.linalg.norm(np.abs(A) @ np.abs(S))
        skew = np.linalg.norm(Y.T @ Y - np.eye(p)) + n * U * np.linalg.norm(Y) ** 2
    # Then σ_min(W^½XT) ≥ √(3/4) − 1/2 > 1/3. The gap down to 1/4 covers the rounding of these two figures.
    if not (product_error <= 0.5 and skew <= 0.25):
        return None
    return Preconditioner(ints.astype(np.int64), -powers, column_powers)


def refine(gram: Exact, preconditioner: Preconditioner) -> list[Ball] | None:
    """The proven coefficients, from the Gram matrix of [X y]. None if one of them is zero, or nearly."""
    p = len(preconditioner.ints)
    with precision(FIRST_PRECISION):
        top, S = arb_mat(to_flint(gram.ints[:p])), arb_mat(to_flint(preconditioner.ints))
        St, unit = S.transpose(), arb(gram.flint_unit)
        rows, columns = (
            [arb(2) ** k for k in v.tolist()] for v in (preconditioner.row_powers, preconditioner.column_powers)
        )
        norms = np.linalg.norm(np.ldexp(preconditioner.ints, preconditioner.column_powers), axis=1)
        reach = [row * (17 * norm) for row, norm in zip(rows, norms.tolist(), strict=True)]  # 17, as `norm` is rounded
        x, before = [arb(0)] * p, arb("inf")
        while True:
            residual = top * arb_mat(p + 1, 1, [*(-value for value in x), 1]) * unit
            g = _times(columns, St * _column(_times(rows, residual)))
            size = sum((value.abs_upper() ** 2 for value in g), arb(0)).sqrt().upper()
            balls = [arb(value, (size * factor).upper()) for value, factor in zip(x, reach, strict=True)]
            if all(ball.rel_accuracy_bits() >= PROVEN_BITS for ball in balls):
                return balls
            if not size < before / 2:
                return None
            step = _times(rows, S * _column(_times(columns, _column(g))))
            x, before = [(value + change).mid() for value, change in zip(x, step, strict=True)], size


def _times(factors: list[Ball], column: Any) -> list[Ball]:
    return [factor * value for factor, value in zip(factors, column.entries(), strict=True)]


def _column(values: list[Ball]) -> Any:
    return arb_mat(len(values), 1, values)
