"""`irls-limit`: find the rows that are fitted only in the limit, fit the others, and report what is infinite.

Let aᵢ = xᵢ for a row that is fitted best as η → +∞ and −xᵢ as η → −∞. A direction d with every aᵢ·d ≥ 0,
which leaves the remaining rows alone, takes each row with aᵢ·d > 0 to its limit. Such directions come from
non-negative least squares, in an orthonormal basis of X's columns, where units and offsets play no part.

Aliasing is decided on X and the boundary on the signs of y. Neither looks at the working weights, so a
weight that vanishes is never taken for an aliased column.
"""

from functools import partial
from typing import Any

import numpy as np
from scipy import linalg

from kappa2.algorithms.base import back_substitute, epsilon, scatter
from kappa2.algorithms.irls.fitting import Variant, glm_algorithm
from kappa2.algorithms.irls.losses import Deviance
from kappa2.algorithms.irls.variants import BY_QR, QR, independent_columns
from kappa2.fit import Fit
from kappa2_problems.exact.doubled import column_powers
from kappa2_problems.exact.glm_data import GlmData
from kappa2_problems.model import Array

# A row within this angle of a plane counts as on it. Two rows that are 1e-6 from opposite fix a
# direction only to about u/1e-6, so much less could not be told from rounding.
TIE = 1e-9
CLEAR = 30  # a row must be this many ties off the plane to count as moved
KAPPA_ROOM = 10  # the basis is right to about κu

NEWTON = Variant(QR, cautious=False, loss=partial(Deviance, newton=True))


def shortest_sum(A: Array, b: Array, tie: float) -> Array:
    """The direction of the shortest b + Σ μᵢaᵢ with μ ≥ 0, or zero (Lawson and Hanson). Rows have length 1."""
    used, mu, d = np.zeros(0, dtype=int), np.zeros(0), b
    Q, R = np.eye(len(b)), np.zeros((len(b), 0))  # of the rows in use, as columns
    noise = len(b) * epsilon(A) * linalg.norm(b)
    for _ in range(100 * len(b)):  # about 2p rounds are usual; only rounding could make it cycle
        length = linalg.norm(d)
        if length <= noise or len(used) == len(b):
            break
        slopes = A @ d / length
        if slopes.min(initial=0) >= -tie:
            return np.asarray(d / length)
        used, mu = np.append(used, np.argmin(slopes)), np.append(mu, 0)
        Q, R = linalg.qr_insert(Q, R, A[used[-1]], len(used) - 1, "col", check_finite=False)
        while True:
            k = len(used)
            best = back_substitute(R[:k], -b @ Q[:, :k])
            if (best > 0).all():
                break
            steps = np.where(best > 0, np.inf, np.nan_to_num(mu / (mu - best)))
            kept = np.arange(k) != np.argmin(steps)
            used, mu = used[kept], np.maximum(mu + steps.min() * (best - mu), 0)[kept]
            if not len(used):
                return np.zeros_like(b)
            Q, R = linalg.qr_delete(Q, R, int(np.argmin(steps)), 1, "col", check_finite=False)
        # As a projection, d is orthogonal to the rows in use however short it is.
        mu, d = best, Q[:, k:] @ (b @ Q[:, k:])
    return np.zeros_like(b)


def _null_space(rows: Array, tie: float) -> Array:
    """Orthonormal columns that no row, of length at most 1, sees."""
    p = rows.shape[1]
    _, sigma, Vt = linalg.svd(np.vstack([rows, np.zeros((p, p))]), full_matrices=False)
    return np.asarray(Vt[sigma <= tie * max(sigma[0], 1)].T)


def _unit_rows(A: Array, floor: float) -> Array:
    lengths = np.linalg.norm(A, axis=1, keepdims=True)
    return np.asarray(A / np.where(lengths > floor, lengths, np.inf))


def _limits(cone: Array, coefficients: Array, tie: float) -> Array:
    """A coefficient goes to +∞ if every direction that takes all the boundary rows to their limits raises it."""
    directions: list[Array] = []  # one that lowers a coefficient often lowers many

    def rises(c: Array) -> bool:
        if not any(-c @ d > CLEAR * tie for d in directions):
            d = shortest_sum(cone, -c, tie)
            if not -c @ d > CLEAR * tie:
                return True
            directions.append(d)
        return False

    return np.array(
        [0 if not c.any() else np.inf if rises(c) else -np.inf if rises(-c) else np.nan for c in coefficients]
    )


def boundary_and_limits(X: Array, sides: Array) -> tuple[Array, Array, int]:
    """For X of full rank: the boundary rows; each coefficient's limit, or 0 if finite; the other rows' rank."""
    X = np.ldexp(X.astype(np.float64), -column_powers(X))
    n, p = X.shape
    boundary, limits = np.zeros(n, dtype=bool), np.zeros(p)
    if not (p and sides.any()):
        return boundary, limits, p
    R = linalg.qr(X, mode="raw")[1]
    tie = max(TIE, KAPPA_ROOM * epsilon(X) * np.linalg.cond(R))
    basis = _unit_rows(back_substitute(R, X.T, transposed=True).T, 0)  # equal rows of X stay equal
    A = _unit_rows(basis * sides[:, None] @ _null_space(basis[sides == 0], tie), tie)
    while A.size:
        rest = A[~boundary]
        moved = rest @ shortest_sum(rest, rest.sum(axis=0), tie) > CLEAR * tie
        if not moved.any():
            break
        boundary[~boundary] = moved
    N = _null_space(basis[~boundary], tie) if boundary.any() else np.zeros((p, 0))
    if not N.size:
        return np.zeros(n, dtype=bool), limits, p
    cone = _unit_rows(basis[boundary] * sides[boundary, None] @ N, 0)
    limits = _limits(cone, _unit_rows(_unit_rows(back_substitute(R, np.eye(p)), 0) @ N, tie), tie)
    return boundary, limits, p - N.shape[1]


def _limit(data: GlmData, start: Array | None, iterations: int) -> Fit:
    p, kept = data.X.shape[1], independent_columns(data)
    boundary, limits, rank = boundary_and_limits(data.X[:, kept], data.sides)
    rest = data.rows(~boundary).columns(kept)
    inner = independent_columns(rest, rank) if boundary.any() else list(range(rank))
    rest, columns = rest.columns(inner), [kept[j] for j in inner]
    if inner:
        fit = NEWTON(rest, start if len(columns) == p else None, iterations)
    else:
        none = np.zeros(0, dtype=data.X.dtype)
        deviance = Deviance(rest)(np.zeros_like(rest.y)).objective
        fit = Fit(none, se=none, converged=bool(np.isfinite(deviance)), iterations=0, deviance=deviance)
    limits = scatter(limits.astype(data.X.dtype), kept, p)
    finite = limits == 0
    found: dict[str, Any] = {"rank": len(kept), "separated": bool(boundary.any()), "boundary": boundary}
    found["se"] = lambda: np.where(finite, scatter(fit.se, columns, p), np.nan)
    return Fit(np.where(finite, scatter(fit.coef, columns, p), limits), **(fit.fields | found))


irls_limit = glm_algorithm(
    "irls-limit",
    "Finds the boundary rows, fits the others by Newton steps, and reports infinite estimates. The one to use.",
    _limit,
    conventions={"separation": "limit"},
    **BY_QR,
)
