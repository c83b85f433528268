"""Householder QR with iterative refinement of the augmented system (Björck, 1967).

    r + Xβ = y
       Xᵀr = 0

The defects f and g of these equations are kept in doubled precision, and the QR factors solve for
the corrections. Each step gains about −log₁₀(κu) digits in O(np) flops. Refining r along with β is
what removes the κ² term of a large residual.
"""

import numpy as np

from kappa2.algorithms.base import algorithm, back_substitute, epsilon, from_triangle, solve_factored
from kappa2.algorithms.householder import triangularise
from kappa2.algorithms.inference import Factored
from kappa2.algorithms.seminormal import GROUP
from kappa2_problems.exact.doubled import SplitMatrix, column_powers, doubled_sum
from kappa2_problems.model import Array

MAX_STEPS = 15


@algorithm("refined", GROUP)
def refined(X: Array, y: Array) -> Factored:
    """Householder QR with extra-precise iterative refinement."""
    (n, p), dtype, eps = X.shape, X.dtype, epsilon(X)
    powers, y_power = column_powers(X), column_powers(y)
    X, y = np.ldexp(X, -powers), np.ldexp(y, -y_power)  # so that Xᵀr cannot overflow or underflow
    qr, split = triangularise(X, y), SplitMatrix(X)
    step, rotated = solve_factored(qr.R, qr.qty[:p], n), qr.qty.copy()
    h = np.zeros(p, dtype=dtype)
    coef, f, g = (step.astype(np.float64), np.zeros(p)), (y.astype(np.float64), np.zeros(n)), (np.zeros(p),) * 2
    r, converged = np.zeros(n), False
    for _ in range(MAX_STEPS):
        rotated[:p] = h
        r_step = qr.apply(rotated).astype(np.float64)
        r += r_step
        f = doubled_sum(*f, -r_step, *split.times(-step))
        g = doubled_sum(*g, *split.transposed_times(-r_step))
        h = back_substitute(qr.R, g[0].astype(dtype), transposed=True)
        rotated = qr.apply(f[0], transposed=True)
        step = back_substitute(qr.R, rotated[:p] - h)
        coef = doubled_sum(*coef, step.astype(np.float64))
        if converged := bool(np.abs(step).max() <= eps * max(np.abs(coef[0]).max(), eps)):
            break
    rotated[:p] = h
    residuals = np.ldexp(r + qr.apply(rotated), y_power).astype(dtype)
    solution = np.ldexp(coef[0], y_power - powers).astype(dtype)
    return from_triangle(
        solution, np.ldexp(qr.R, powers), np.ldexp(qr.qty[:p], y_power), residuals=residuals, converged=converged
    )
