"""Shifted Cholesky QR (Fukaya, Kannan, Nakatsukasa, Yamamoto and Yanagisawa, 2020).

A pass factors QᵀQ = SᵀS and replaces Q by QS⁻¹, in 2np² flops, all of them in matrix products.
Where Cholesky would break down, a shift of the diagonal lets it finish, and the pass still divides
κ by about 1/√u. A pass on a nearly orthogonal Q leaves it orthogonal to working precision.
"""

import numpy as np
from scipy.linalg import LinAlgError, get_blas_funcs

from kappa2.algorithms.base import algorithm, augmented, epsilon, from_triangle, rounding_level, solve_factored
from kappa2.algorithms.cholesky import factor
from kappa2.algorithms.inference import Factored
from kappa2.algorithms.seminormal import GROUP
from kappa2_problems.exact.doubled import column_powers
from kappa2_problems.model import Array

MAX_PASSES = 8


@algorithm("cholesky-qr", GROUP)
def cholesky_qr(X: Array, y: Array) -> Factored:
    """Shifted Cholesky QR, repeated until Q is orthogonal."""
    n, p = X.shape
    Q = augmented(X, y)[:, :p]
    powers = column_powers(Q)
    np.ldexp(Q, -powers, out=Q)  # so that QᵀQ cannot overflow
    R = identity = np.eye(p, dtype=X.dtype)
    trsm = get_blas_funcs("trsm", (Q,))
    for _ in range(MAX_PASSES):
        G = Q.T @ Q
        last = np.linalg.norm(G - identity) < 0.5
        try:
            S = factor(G)
        except LinAlgError:
            S = factor(G + np.diag(G.diagonal()) * (p * rounding_level(n, epsilon(X))))
        Q, R = trsm(1, S, Q, side=1, overwrite_b=True), S @ R
        if last:
            c = Q.T @ y
            coef, R = np.ldexp(solve_factored(R, c, n), -powers), np.ldexp(R, powers)
            return from_triangle(coef, R, c, Q=Q, R=R)
    raise LinAlgError(f"the columns are still not orthogonal after {MAX_PASSES} passes")
