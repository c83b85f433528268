"""Solving the normal equations XᵀX β = Xᵀy with a general-purpose tool.

Forming XᵀX takes np² flops, half of what QR takes, and squares the condition number: expect an
error of κ²u whatever the residual. LAPACK is called through SciPy because `numpy.linalg` would
work on float32 input in double precision.
"""

import numpy as np
from scipy.linalg import LinAlgError, eigh, get_lapack_funcs

from kappa2.algorithms.base import algorithm, gram_noise, shape
from kappa2.fit import Fit
from kappa2_problems.model import Array

GROUP = "Information matrix"


def _lu_solve(G: Array, right: Array) -> Array:
    *_, solution, info = get_lapack_funcs("gesv", (G,))(G, right)
    if info:
        raise LinAlgError("XᵀX is singular")
    return np.asarray(solution)


@algorithm("normal", GROUP, promise="normal-equations")
def normal(X: Array, y: Array) -> Fit:
    """LU with partial pivoting on the normal equations."""
    return Fit(_lu_solve(X.T @ X, X.T @ y))


@algorithm("inverse", GROUP, promise="normal-equations")
def inverse(X: Array, y: Array) -> Fit:
    """The formula as printed: invert XᵀX, then multiply.

    The rounding error of the product points in no particular direction, so the fitted values can
    lose κ² where those of a solve lose κ.
    """
    # Solving for the rows of the inverse keeps ‖inverse × G − I‖ small, which is what the product needs.
    return Fit(_lu_solve(X.T @ X, np.eye(X.shape[1], dtype=X.dtype)).T @ (X.T @ y))


def _eigenvalue_cutoff(n: int, p: int, eps: float) -> float:
    return max(p * eps, gram_noise(n, eps))


@algorithm(
    "normal-pinv",
    GROUP,
    promise="normal-equations",
    rank_policy="minimum-norm",
    rank_cutoff=lambda n, p, eps: _eigenvalue_cutoff(n, p, eps) ** 0.5,
)
def normal_pinv(X: Array, y: Array) -> Fit:
    """The pseudo-inverse of XᵀX, from its eigenvectors.

    A cutoff of u on eigenvalues is one of √u on singular values, so it discards directions that the
    pseudo-inverse of X keeps. Unlike Cholesky, it depends on the units of the columns.
    """
    values, V = eigh(X.T @ X, driver="evd")
    kept = values > _eigenvalue_cutoff(*shape(X)) * values[-1]
    V = V[:, kept]
    return Fit(V @ (V.T @ (X.T @ y) / values[kept]), rank=int(kept.sum()))
