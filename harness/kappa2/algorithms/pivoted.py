"""Householder QR with column pivoting: XP = QR, taking the longest remaining column at each step.

The diagonal of R falls, and the rank is where it falls below a cutoff. That usually works, though
not for Kahan's matrix, and it depends on the units of the columns.
"""

import numpy as np
from scipy import linalg

from kappa2.algorithms.base import algorithm, back_substitute, inverse_root, scatter, shape, usual_cutoff
from kappa2.algorithms.householder import GROUP
from kappa2.algorithms.inference import Factored
from kappa2_problems.model import Array


def rank_of(R: Array, X: Array) -> int:
    diagonal = np.abs(R.diagonal())
    return int((diagonal > usual_cutoff(*shape(X)) * diagonal[0]).sum())


def _basic(c: Array, R: Array, kept: Array, **fields: int) -> Factored:
    rank, p = len(kept), R.shape[1]
    R = R[:rank, :rank]
    return Factored(scatter(back_substitute(R, c[:rank]), kept, p), fields, lambda: inverse_root(R, kept, p))


@algorithm("pivoted", GROUP, rank_policy="drop", rank_cutoff=usual_cutoff)
def pivoted(X: Array, y: Array) -> Factored:
    """Pivoted QR, with the basic solution: columns past the rank get zero."""
    c, R, order = linalg.qr_multiply(X, y, mode="right", pivoting=True)
    rank = rank_of(R, X)
    return _basic(c, R, order[:rank], rank=rank)


@algorithm("pivoted-min-norm", GROUP, rank_policy="minimum-norm", rank_cutoff=usual_cutoff)
def pivoted_min_norm(X: Array, y: Array) -> Factored:
    """Pivoted QR, then a second QR from the right for the minimum-norm solution."""
    c, R, order = linalg.qr_multiply(X, y, mode="right", pivoting=True)
    rank, p = rank_of(R, X), X.shape[1]
    if rank in (0, p):
        return _basic(c, R, order[:rank], rank=rank)
    # The leading rows of R are TᵀZᵀ, and the shortest solution lies in the span of Z.
    Z, T = linalg.qr(R[:rank].T, mode="economic")
    coef = scatter(Z @ back_substitute(T, c[:rank], transposed=True), order, p)
    return Factored(coef, {"rank": rank}, lambda: scatter(back_substitute(T, Z.T).T, order, p))


@algorithm("householder-sorted", GROUP, promise="rowwise")
def householder_sorted(X: Array, y: Array) -> Factored:
    """Pivoted QR with the largest rows first, which keeps each row's error small against that row.

    This is the method for weights that differ by many orders of magnitude (Powell and Reid, 1969;
    Cox and Higham, 1998). There a tiny diagonal entry is information, so nothing is cut.
    """
    rows = np.argsort(-np.abs(X).max(axis=1), kind="stable")
    c, R, order = linalg.qr_multiply(X[rows], y[rows], mode="right", pivoting=True)
    return _basic(c, R, order)
