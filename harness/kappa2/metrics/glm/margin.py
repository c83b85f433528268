"""How far a problem is from changing between overlap and separation.

Floats are enough: the margin only decides where both answers are accepted. It is measured in an
orthonormal basis of X's columns, as a fraction of the largest change in η along the same direction.
"""

from math import inf

import numpy as np
from scipy import linalg, optimize

from kappa2.metrics.glm.answer import Answer, floats
from kappa2_problems.model import Array
from kappa2_problems.reference.linear import LinearReference


def orthonormal(X: Array) -> tuple[Array, float]:
    """A basis of the columns of X, which has full rank, and κ of X with its columns scaled."""
    X = floats(X) / np.abs(floats(X)).max(axis=0)
    Q, sigma, _ = linalg.svd(X / np.linalg.norm(X, axis=0), full_matrices=False)
    return Q, float(sigma[0] / sigma[-1])


def overlap_margin(answer: Answer) -> tuple[float, float]:
    """By how little the inner rows escape separation, and κ of their design.

    Near separation the likelihood is flattest along the separating direction, and the fitted η follows it.
    """
    sides = answer.inner.sides
    if not (answer.reference.basis and sides.any()):
        return inf, 1.0
    Q, kappa = orthonormal(answer.design.X)
    flattest = Q @ linalg.svd(Q * np.sqrt(answer.W)[:, None], full_matrices=False)[2][-1]
    candidates = (flattest, -flattest, answer.eta - floats(answer.inner.offset))
    margins = (
        np.where(sides, -sides * moved, np.abs(moved)).max() / gain
        for moved in candidates
        if (gain := (sides * moved).max()) > 0
    )
    return max(float(min(margins, default=inf)), 0.0), kappa


def separation_margin(answer: Answer) -> tuple[float, float]:
    """The least that the best direction moves a boundary row, and κ of the whole design."""
    reference, rows = answer.reference, len(answer.inner.y)
    if reference.exists:
        return inf, 1.0
    X = np.vstack([answer.inner.X, answer.boundary.X])
    Q, kappa = orthonormal(X[:, LinearReference.of(X, np.zeros(len(X))).basis])
    # The directions that leave the inner rows alone are those in which the boundary rows have all the length.
    N = linalg.svd(Q[rows:], full_matrices=False)[2][: reference.rank - len(reference.basis)].T
    A = Q[rows:] * answer.boundary.sides[:, None] @ N
    A /= np.linalg.norm(A, axis=1).max()
    # The margin is the distance from 0 to the convex hull of the rows.
    system, right = np.vstack([A.T, np.ones(len(A))]), np.eye(A.shape[1] + 1)[-1]
    shares = optimize.nnls(system, right, maxiter=100 * len(A))[0]
    return float(np.linalg.norm(shares @ A) / shares.sum()), kappa
