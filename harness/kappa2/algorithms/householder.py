"""Householder QR: each reflection I − τvvᵀ zeroes one column below the diagonal.

It takes 2np² − 2p³/3 flops and is columnwise backward stable: the answer is exact for data whose
columns each differ from the given ones by a few u. So it loses κu, plus κ²u times the residual.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from kappa2.algorithms.base import algorithm, augmented, inverse_root, rounding_level, scatter, shape, solve_factored
from kappa2.algorithms.inference import Factored
from kappa2_problems.model import Array

GROUP = "Orthogonal"
R_TOLERANCE = 1e-7  # the default of R's lm


@dataclass(frozen=True)
class Reflections:
    """X[:, kept] = QR, with Q held as the product of its reflections."""

    V: Array  # column kept[k] is the vector of reflection k
    tau: list[float]
    kept: list[int]
    R: Array
    qty: Array  # Qᵀy

    def apply(self, c: Array, transposed: bool = False) -> Array:
        """Qc, or Qᵀc."""
        dot, axpy = get_blas_funcs(("dot", "axpy"), (self.V,))
        c = c.astype(self.V.dtype)
        steps = list(zip(self.kept, self.tau, strict=True))
        for j, tau in steps if transposed else reversed(steps):
            axpy(self.V[:, j], c, a=-tau * dot(self.V[:, j], c))
        return c

    def basis(self) -> Array:
        """The first columns of Q, one for each column kept."""
        V = self.V[:, self.kept]
        return np.asarray(get_lapack_funcs("orgqr", (V,))(V, self.tau)[0]) if self.kept else V


def triangularise(X: Array, y: Array, tolerance: float | None = None) -> Reflections:
    """Reflect [X y]. With a tolerance, pass over each column that falls below it times its own norm."""
    A, p = augmented(X, y), X.shape[1]
    nrm2, gemv, ger = get_blas_funcs(("nrm2", "gemv", "ger"), (A,))
    floors = [-1.0 if tolerance is None else tolerance * nrm2(A[:, j]) for j in range(p)]
    R = np.zeros((min(A.shape), p), dtype=A.dtype)
    kept: list[int] = []
    taus = []
    for j in range(p):
        k, v = len(kept), A[:, j]
        norm = nrm2(v[k:]) if k < len(A) else 0.0
        if norm <= floors[j]:
            continue
        # The sign opposite to v[k] keeps v[k] − diagonal free of cancellation.
        diagonal = -norm if v[k] >= 0 else norm
        R[:k, k], R[k, k] = v[:k], diagonal
        tau = (diagonal - float(v[k])) / diagonal if norm else 0.0
        if norm:
            v /= v[k] - diagonal
            v[:k], v[k] = 0, 1  # zeros on top let BLAS work on whole columns
            rest = A[:, j + 1 :]
            ger(-tau, v, gemv(1, rest, v, trans=1), a=rest, overwrite_a=True)
        kept.append(j)
        taus.append(tau)
    return Reflections(A, taus, kept, R[: len(kept), : len(kept)], A[:, p])


def factored(qr: Reflections, X: Array, **fields: Any) -> Factored:
    (n, p), rank = X.shape, len(qr.kept)
    fields |= {
        "fitted": lambda: qr.apply(np.where(np.arange(n) < rank, qr.qty, 0)),
        "residuals": lambda: qr.apply(np.where(np.arange(n) < rank, 0, qr.qty)),
        "rss": lambda: qr.qty[rank:] @ qr.qty[rank:],
    }
    if rank == p:
        fields |= {"Q": qr.basis, "R": qr.R}
    return Factored(
        scatter(solve_factored(qr.R, qr.qty[:rank], n), qr.kept, p),
        fields,
        root=lambda: inverse_root(qr.R, qr.kept, p),
        basis=qr.basis,
        effects=lambda: scatter(qr.qty[:rank], qr.kept, p),
    )


@algorithm("householder", GROUP)
def householder(X: Array, y: Array) -> Factored:
    """Householder QR without pivoting."""
    return factored(triangularise(X, y), X)


def linpack_tolerance(n: int, p: int, eps: float, least: float = R_TOLERANCE) -> float:
    return max(least, 100 * rounding_level(n, eps))  # R's own is below the noise of float32


@algorithm("linpack", GROUP, rank_policy="drop", rank_cutoff=linpack_tolerance, scaled_cutoff=True)
def linpack(X: Array, y: Array) -> Factored:
    """Householder QR with limited pivoting, as in R: columns keep their order, and negligible ones drop out."""
    qr = triangularise(X, y, linpack_tolerance(*shape(X)))
    return factored(qr, X, rank=len(qr.kept))
