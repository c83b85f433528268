"""Cholesky's method: XᵀX = RᵀR, then two triangular solves.

It takes np² + p³/3 flops and loses κ²u, where κ is that of X with its columns scaled: the method
does not notice units. Near κ = 1/√u it may fail, or succeed with no digit right.
"""

from typing import Any

import numpy as np
from scipy.linalg import LinAlgError, get_lapack_funcs

from kappa2.algorithms.base import (
    algorithm,
    back_substitute,
    epsilon,
    from_triangle,
    gram_noise,
    inverse_root,
    scatter,
    warn_if_singular,
)
from kappa2.algorithms.inference import Factored
from kappa2_problems.model import Array

GROUP = "Information matrix"
# How a method that drops columns by `is_noise` is declared.
DROPS_NOISE: dict[str, Any] = {
    "promise": "normal-equations",
    "rank_policy": "drop",
    "rank_cutoff": lambda n, p, eps: (p * gram_noise(n, eps)) ** 0.5,
    "scaled_cutoff": True,
}


def factor(G: Array) -> Array:
    """The upper triangular R with RᵀR = G."""
    R, info = get_lapack_funcs("potrf", (G,))(G)
    if info:
        raise LinAlgError(f"XᵀX is not positive definite: pivot {info - 1} is not above zero")
    return np.asarray(R)


def solve_normal(R: Array, right: Array) -> Array:
    """Solve RᵀR b = right."""
    return back_substitute(R, back_substitute(R, right, transposed=True))


def is_noise(pivot: float, norm: float, combination: Array, norms: Array, X: Array) -> bool:
    """Whether a pivot of XᵀX could be rounding error alone.

    The pivot is ‖x − X₁t‖², where t is the `combination` of earlier columns nearest to x. Its error
    is about u (‖x‖² + Σ tₖ²‖xₖ‖²), which a fixed tolerance on ‖x‖² misses when t is large.
    """
    terms = combination * norms
    return bool(pivot <= gram_noise(len(X), epsilon(X)) * (norm * norm + terms @ terms) < np.inf)


@algorithm("cholesky", GROUP, promise="normal-equations")
def cholesky(X: Array, y: Array) -> Factored:
    """Cholesky factorisation of XᵀX."""
    R = factor(X.T @ X)
    warn_if_singular(R, len(X), squared=True)
    c = back_substitute(R, X.T @ y, transposed=True)
    return from_triangle(back_substitute(R, c), R, c)


@algorithm("cholesky-zeroed", GROUP, **DROPS_NOISE)
def cholesky_zeroed(X: Array, y: Array) -> Factored:
    """Cholesky a column at a time, with small pivots zeroed and their columns dropped."""
    G = X.T @ X
    norms, R = np.sqrt(G.diagonal()), np.zeros_like(G)
    kept: list[int] = []
    for j in range(len(G)):
        k = len(kept)
        column = back_substitute(R[:k, :k], G[kept, j], transposed=True)
        pivot = G[j, j] - column @ column
        if not is_noise(pivot, norms[j], back_substitute(R[:k, :k], column), norms[kept], X):
            R[:k, k], R[k, k] = column, np.sqrt(pivot)
            kept.append(j)
    R, p = R[: len(kept), : len(kept)], len(G)
    c = back_substitute(R, (X.T @ y)[kept], transposed=True)
    coef = scatter(back_substitute(R, c), kept, p)
    return Factored(coef, {"rank": len(kept)}, lambda: inverse_root(R, kept, p), effects=lambda: scatter(c, kept, p))
