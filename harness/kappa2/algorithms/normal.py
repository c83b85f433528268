"""Solving the normal equations XᵀX β = Xᵀy with a general-purpose tool.

Forming XᵀX takes np² flops, half of what QR takes, and squares the condition number: expect an
error of κ²u whatever the residual. LAPACK is called through SciPy because `numpy.linalg` would
work on float32 input in double precision.
"""

import numpy as np
from scipy.linalg import LinAlgError, eigh, get_lapack_funcs

from kappa2.algorithms.base import algorithm, gram_noise, shape
from kappa2.algorithms.cholesky import GROUP
from kappa2.algorithms.inference import Factored
from kappa2_problems.model import Array


def lu_solve(G: Array, right: Array, name: str = "XᵀX") -> Array:
    *_, solution, info = get_lapack_funcs("gesv", (G,))(G, right)
    if info:
        raise LinAlgError(f"{name} is singular")
    return np.asarray(solution)


def _inverted(G: Array) -> Array:
    # Solving for the rows of the inverse keeps ‖inverse × G − I‖ small, which is what a product with it needs.
    return lu_solve(G, np.eye(len(G), dtype=G.dtype)).T


@algorithm("normal", GROUP, promise="normal-equations")
def normal(X: Array, y: Array) -> Factored:
    """LU with partial pivoting on the normal equations."""
    G = X.T @ X
    return Factored(lu_solve(G, X.T @ y), inverse=lambda: _inverted(G))


@algorithm("inverse", GROUP, promise="normal-equations")
def inverse(X: Array, y: Array) -> Factored:
    """The formula as printed: invert XᵀX, then multiply.

    The rounding error of the product points in no particular direction, so the fitted values can
    lose κ² where those of a solve lose κ.
    """
    M = _inverted(X.T @ X)
    return Factored(M @ (X.T @ y), inverse=lambda: M)


def _eigenvalue_cutoff(n: int, p: int, eps: float) -> float:
    return max(p * eps, gram_noise(n, eps))


@algorithm(
    "normal-pinv",
    GROUP,
    promise="normal-equations",
    rank_policy="minimum-norm",
    rank_cutoff=lambda n, p, eps: _eigenvalue_cutoff(n, p, eps) ** 0.5,
)
def normal_pinv(X: Array, y: Array) -> Factored:
    """The pseudo-inverse of XᵀX, from its eigenvectors.

    A cutoff of u on eigenvalues is one of √u on singular values, so it discards directions that the
    pseudo-inverse of X keeps. Unlike Cholesky, it depends on the units of the columns.
    """
    values, V = eigh(X.T @ X, driver="evd")
    kept = values > _eigenvalue_cutoff(*shape(X)) * values[-1]
    V = V[:, kept]
    coef = V @ (V.T @ (X.T @ y) / values[kept])
    return Factored(coef, {"rank": int(kept.sum())}, root=lambda: V / np.sqrt(values[kept]))
