"""Least squares with many columns: refinement on a float64 preconditioner, with a proof.

Eliminating in balls takes p³ multiprecision operations. Instead, take T ≈ R⁻¹ from a float64 QR
factorisation, and prove in floats that H = TᵀGT ⪰ λI for the exact Gram matrix G. Then for any x,

    |βⱼ − xⱼ| ≤ ‖row j of T‖ ‖Tᵀ(c − Gx)‖ / λ,

and the step x ← x + TH⁻¹Tᵀ(c − Gx) takes p² operations. XT is formed with some twenty bits more than
float64 has, so the proof goes through up to κ of about 1e18.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from flint import arb, arb_mat

from kappa2_problems.exact.doubled import column_powers, on_grid
from kappa2_problems.model import Array

U = 2.0**-53
LEAST_COLUMNS = 36  # below this, elimination is as fast
MOST_ROWS_PER_COLUMN = 100  # above this, forming G takes most of the time anyway
# Within these, what underflows is far below the rounding errors that are accounted for.
WIDEST_POWER = 800
WIDEST_FACTOR = 2.0**100


class Preconditioner(NamedTuple):
    """That one exists proves the rank full."""

    T: Any  # an arb_mat of floats
    inverse: Array  # of H, roughly
    reach: Any  # a column of ‖row j of T‖ / λ, rounded up


def precondition(X: Array, weights: Array | None) -> Preconditioner | None:
    """None where it would not pay, or where the proof fails."""
    n, p = X.shape
    exact_input = X.dtype == object or (weights is not None and weights.dtype == object)
    if exact_input or p < LEAST_COLUMNS or not p <= n <= MOST_ROWS_PER_COLUMN * p:
        return None
    with np.errstate(all="ignore"):
        # A row's power of two goes into A, which is exact; the rest of its weight is applied after the product.
        factors, row_powers = np.frexp(np.sqrt(np.ones((n, 1)) if weights is None else weights[:, None].astype(float)))
        A = X * np.ldexp(np.sign(factors), row_powers)
        powers = column_powers(A)
        if not (np.isfinite(A).all() and np.abs(powers).max() < WIDEST_POWER):
            return None
        A *= np.ldexp(1.0, -powers)
        try:
            S = np.linalg.inv(np.linalg.qr(A * factors, mode="r"))
            Y, error = _product(A, S)
            Y *= factors
            H = Y.T @ Y
            inverse = np.linalg.inv(H)
            shift = 0.5 / np.linalg.norm(inverse)
            np.linalg.cholesky(H - shift * np.eye(p))
        except np.linalg.LinAlgError:
            return None
        # Forming H errs by nu times its trace, and a Cholesky factorisation that ends is exact within pu times it.
        # So with both conditions, σ_min(W^½XT) ≥ (√(1/2) − 1/5) √shift, and λ = shift / 4 has room for rounding.
        proven = 2 * (n + p + 2) * U * np.trace(H) < shift / 2 and error < np.sqrt(shift) / 5
        if not (proven and max(np.linalg.norm(S), 1 / shift) < WIDEST_FACTOR):
            return None
        reach = np.ldexp(np.linalg.norm(S, axis=1) * 4 / shift, -powers)
        T = np.ldexp(S, -powers[:, None])
    return Preconditioner(arb_mat(p, p, T.ravel().tolist()), inverse, arb_mat(p, 1, reach.tolist()))


def _product(A: Array, S: Array) -> tuple[Array, float]:
    """AS for entries of A below 1, and a bound on the norm of its error, with 3u to spare for weighting it."""
    p, norm = len(S), np.linalg.norm
    bits, scales = (53 - p.bit_length()) // 2, np.ldexp(1.0, column_powers(S))
    A_top, S_top = on_grid(A, bits), on_grid(S / scales, bits) * scales  # their product is exact
    A_rest, S_rest = A - A_top, S - S_top
    Y = A_top @ S_top + (A_top @ S_rest + A_rest @ S)
    # A dot product of k terms errs by at most about ku times the sum of their sizes.
    return Y, float((p + 2) * U * (norm(A_top) * norm(S_rest) + norm(A_rest) * norm(S)) + 4 * U * norm(Y))


def refinements(G: Any, c: Any, unit: Any, preconditioner: Preconditioner) -> Iterator[Any]:
    """Ever narrower columns of balls around G⁻¹c, until the precision is used up. G × unit is the Gram matrix."""
    T, inverse, reach = preconditioner
    x, before = arb_mat(len(inverse), 1), arb("inf")
    while True:
        g = (c - G * x).transpose() * T * unit
        size = (g * g.transpose())[0, 0].abs_upper().sqrt().upper()
        yield x + reach * arb(0, size)
        if not 0 < size < before / 2:
            return
        step = inverse @ np.fromiter(map(float, (g / size).entries()), np.float64)
        x, before = (x + T * arb_mat(len(step), 1, step.tolist()) * size).mid(), size
