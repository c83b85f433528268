"""Gram-Schmidt: build Q a column at a time by subtracting projections, in 2np² flops.

The classical form takes all projections from the original column and loses orthogonality as κ²u;
doing it twice restores it. The modified form subtracts one projection at a time and loses κu. That
is harmless if y is treated as one more column, and costs κ²u if Qᵀy is formed afterwards.
"""

from functools import partial

import numpy as np
from scipy.linalg import LinAlgError, get_blas_funcs

from kappa2.algorithms.base import algorithm, augmented, from_triangle, solve_factored
from kappa2.algorithms.householder import GROUP
from kappa2.algorithms.inference import Factored
from kappa2_problems.model import Array


def _normalise(A: Array, j: int) -> float:
    norm = float(get_blas_funcs("nrm2", (A,))(A[:, j]))
    if not norm:
        raise LinAlgError(f"column {j} depends on the columns before it")
    A[:, j] /= norm
    return norm


def classical(X: Array, y: Array, passes: int) -> tuple[Array, Array]:
    """[Q r] and [R c], where r is what is left of y."""
    A, p = augmented(X, y), X.shape[1]
    R = np.zeros((p, p + 1), dtype=A.dtype)
    for j in range(p + 1):
        Q = A[:, :j]
        for _ in range(passes):
            projections = Q.T @ A[:, j]
            A[:, j] -= Q @ projections
            R[:j, j] += projections
        if j < p:
            R[j, j] = _normalise(A, j)
    return A, R


def modified(X: Array, y: Array) -> tuple[Array, Array]:
    """[Q r] and [R c], where r is what is left of y."""
    A, p = augmented(X, y), X.shape[1]
    gemv, ger = get_blas_funcs(("gemv", "ger"), (A,))
    R = np.zeros((p, p + 1), dtype=A.dtype)
    for j in range(p):
        R[j, j] = _normalise(A, j)
        q, rest = A[:, j], A[:, j + 1 :]
        R[j, j + 1 :] = gemv(1, rest, q, trans=1)
        ger(-1, q, R[j, j + 1 :], a=rest, overwrite_a=True)
    return A, R


def _swept_back(A: Array) -> Array:
    """What is left of y, projected again from the last column to the first (Björck and Paige, 1992).

    Q has lost orthogonality, so without this the residual is not orthogonal to X to working precision.
    """
    r = A[:, -1].copy()
    for q in A.T[-2::-1]:
        r -= (q @ r) * q
    return r


def _fit(A: Array, R: Array, sweep_back: bool = False) -> Factored:
    Q, R, c = A[:, :-1], R[:, :-1], R[:, -1]
    r = partial(_swept_back, A) if sweep_back else A[:, -1]
    return from_triangle(solve_factored(R, c, len(A)), R, c, residuals=r, Q=Q, R=R)


@algorithm("cgs", GROUP, promise="normal-equations", conventions={"orthogonality": "kappa^2"})
def cgs(X: Array, y: Array) -> Factored:
    """Classical Gram-Schmidt."""
    return _fit(*classical(X, y, passes=1))


@algorithm("cgs2", GROUP)
def cgs2(X: Array, y: Array) -> Factored:
    """Classical Gram-Schmidt, with each column orthogonalised twice."""
    return _fit(*classical(X, y, passes=2))


@algorithm("mgs", GROUP, conventions={"orthogonality": "kappa"})
def mgs(X: Array, y: Array) -> Factored:
    """Modified Gram-Schmidt on [X y]."""
    return _fit(*modified(X, y), sweep_back=True)


@algorithm("mgs-qty", GROUP, promise="normal-equations", conventions={"orthogonality": "kappa"})
def mgs_qty(X: Array, y: Array) -> Factored:
    """Modified Gram-Schmidt on X, then Qᵀy as if Q were orthogonal."""
    A, R = modified(X, y)
    Q, R = A[:, :-1], R[:, :-1]
    c = Q.T @ y
    return from_triangle(solve_factored(R, c, len(X)), R, c, Q=Q, R=R)
