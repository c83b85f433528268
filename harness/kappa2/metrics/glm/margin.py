"""How far a problem is from changing between overlap and separation.

Floats are enough: the margin only decides where both answers are accepted. It is measured in an
orthonormal basis of X's columns, as a fraction of the largest change in η along the same direction.
"""

from math import inf, sqrt
from typing import NamedTuple

import numpy as np
from scipy import linalg

from kappa2.metrics import allowance, roundoff
from kappa2.metrics.glm.answer import Answer, floats
from kappa2_problems.model import Array
from kappa2_problems.reference.glm.finite import column_basis


class Margin(NamedTuple):
    least: float = inf
    thin: bool = False  # of either kind: too small for any method in this dtype to have to resolve it
    thin_separation: bool = False
    tied_deviance: float = 0  # by which rounding X can raise the infimum, by putting boundary rows on the plane


def margin_of(answer: Answer) -> Margin:
    X = answer.data.X
    u = roundoff(X.dtype)
    epsilon = allowance(u, *X.shape)
    floor = sqrt(u)  # a margin m leaves a curvature of about m, which is lost below this
    overlap, kappa = _overlap(answer)
    thin = overlap < max(floor, epsilon * kappa)
    if answer.reference.exists:
        return Margin(overlap, thin)
    A, kappa = _moves(answer)
    separation, rounding = _nearest(A)[0], epsilon * kappa
    thin_separation = separation < max(floor, rounding)
    tied = answer.boundary_deviance(_tied(A, rounding)) if separation < rounding else 0
    return Margin(min(overlap, separation), thin or thin_separation, thin_separation, tied)


def _orthonormal(X: Array) -> tuple[Array, float]:
    """A basis of the columns of X, which has full rank, and κ of X with its columns scaled."""
    X = floats(X) / np.abs(floats(X)).max(axis=0)
    Q, sigma, _ = linalg.svd(X / np.linalg.norm(X, axis=0), full_matrices=False)
    return Q, float(sigma[0] / sigma[-1])


def _overlap(answer: Answer) -> tuple[float, float]:
    """By how little the inner rows escape separation, and κ of their design.

    Near separation the likelihood is flattest along the separating direction, and the fitted η follows it.
    """
    sides = answer.inner.sides
    if not (answer.reference.basis and sides.any()):
        return inf, 1.0
    Q, kappa = _orthonormal(answer.design.X)
    flattest = Q @ linalg.svd(Q * np.sqrt(answer.W)[:, None], full_matrices=False)[2][-1]
    candidates = (flattest, -flattest, answer.eta - floats(answer.inner.offset))
    margins = (
        np.where(sides, -sides * moved, np.abs(moved)).max() / gain
        for moved in candidates
        if (gain := (sides * moved).max()) > 0
    )
    return max(float(min(margins, default=inf)), 0.0), kappa


def _moves(answer: Answer) -> tuple[Array, float]:
    """How the directions that leave the inner rows alone move each boundary row to its limit, and κ of the design."""
    reference, rows = answer.reference, len(answer.inner.y)
    X = np.vstack([answer.inner.X, answer.boundary.X])
    Q, kappa = _orthonormal(X[:, column_basis(X)])
    # They are the directions in which the boundary rows have all the length.
    N = linalg.svd(Q[rows:], full_matrices=False)[2][: reference.rank - len(reference.basis)].T
    A = Q[rows:] * answer.boundary.sides[:, None] @ N
    return A / np.linalg.norm(A, axis=1).max(), kappa


def _nearest(A: Array) -> tuple[float, Array]:
    """The distance from 0 to the convex hull of the rows, and each row's share in the nearest point.

    The distance is the least that the best direction moves a row.
    """
    system, right = np.vstack([A.T, np.ones(len(A))]), np.eye(A.shape[1] + 1)[-1]
    from scipy.optimize import nnls  # slow to import, and only GLMs need it

    shares = nnls(system, right, maxiter=100 * len(A))[0]
    return float(np.linalg.norm(shares @ A) / shares.sum()), shares / shares.sum()


def _tied(A: Array, rounding: float) -> Array:
    """A mask of the rows that cancel each other to within rounding, and of those that move only when they do."""
    tied, left = np.zeros(len(A), dtype=bool), A
    while not tied.all():
        distance, shares = _nearest(left[~tied])
        if not distance < rounding:
            break
        tied[~tied] = shares >= min(sqrt(rounding), shares.max())
        _, sigma, Vt = linalg.svd(A[tied], full_matrices=False)
        span = Vt[sigma > sqrt(rounding)]
        left = A - A @ span.T @ span
        tied |= np.linalg.norm(left, axis=1) < rounding
    return tied
