"""Which rows are fitted only in the limit, and what that does to each coefficient. All of it is exact."""

from functools import cache
from math import inf, lcm, nan

import numpy as np

from kappa2_problems.exact.cone import Cone, balanced_integers, null_space, primitive, product
from kappa2_problems.exact.data import fraction
from kappa2_problems.model import Array
from kappa2_problems.reference.glm.certificate import Certificate, holds, settles


def separation(X: Array, sides: Array) -> Certificate:
    """The checked certificate of the largest set of boundary rows, for integer X.

    Among the directions that leave the pinned rows alone, minimise ‖Σλᵢaᵢ‖ over λ ≥ 1. A zero sum
    is the witness. Any other is a direction: set aside the rows that it moves, and repeat.
    """
    N = null_space(X[sides == 0])
    A = product(X * sides[:, None], N)
    boundary, direction = np.zeros(len(X), dtype=bool), np.zeros(N.shape[1], dtype=object)
    while True:
        free = np.flatnonzero(~boundary & (sides != 0))
        cone = Cone(A[free])
        strict = cone.strict_direction()
        d, extra = cone.shortest_sum(A[free].sum(axis=0)) if strict is None else (strict, {})
        if not d.any():
            break
        # Enough of the old direction that the new one cannot undo it.
        times = max(-(A[boundary] @ d) // (A[boundary] @ direction), default=0)
        direction = primitive((max(times, 0) + 1) * direction + d)
        boundary[free] = A[free] @ d > 0
    unit = lcm(*(int(mu.q) for mu in extra.values()))
    witness = np.full(len(X), unit, dtype=object)
    for i, mu in extra.items():
        witness[free[i]] += int((mu * unit).p)
    certificate = Certificate(boundary, N @ direction, witness)
    if not holds(certificate, X, sides):
        raise ArithmeticError("the certificate of existence does not hold")
    return certificate


def limits(X: Array, sides: Array, certificate: Certificate) -> list[float]:
    """For each coefficient: 0 if it is finite, else +inf, −inf, or NaN if the data leaves it undetermined.

    Let N span the directions that leave the other rows alone. Coefficient j goes to +∞ on every path
    to the supremum just if row j of N lies in the cone of the boundary rows aᵢN.
    """
    boundary = certificate.boundary
    N = null_space(X[~boundary])
    A = product(X[boundary] * sides[boundary, None], N)
    cone = Cone(A)
    refuting: list[Array] = []  # a direction that refutes one sign often refutes many

    @cache
    def in_cone(*entries: int) -> bool:
        c = np.array(entries, dtype=object)
        known = next((d for d in refuting if c @ d < 0), None)
        found = cone.strict_direction(-c) if known is None else known
        d, multipliers = cone.shortest_sum(-c) if found is None else (found, {})
        if not settles(A, c, d, multipliers):
            raise ArithmeticError("the certificate of a sign does not hold")
        if known is None and d.any():
            refuting.append(d)
        return not d.any()

    def limit(c: Array, along: int) -> float:
        if not c.any():
            return 0.0
        if not along:  # one path leaves it where it is
            return nan
        sign = 1 if along > 0 else -1
        return sign * inf if in_cone(*primitive(sign * c)) else nan

    return [limit(c, along) for c, along in zip(N, certificate.direction, strict=True)]


def positive_point(X: Array, offset: Array) -> Array | None:
    """Coefficients, as Fractions, that make every xᵢ·β + offsetᵢ positive; None if there are none."""
    rows = np.column_stack([X, offset])
    rows = np.vstack([rows, np.eye(1, rows.shape[1], X.shape[1])])  # the offset counts positively
    exact = np.vectorize(fraction, otypes=[object])(rows)
    ints = balanced_integers(exact)
    certificate = separation(ints, np.ones(len(ints), dtype=int))
    if not certificate.boundary.all():
        return None
    direction = certificate.direction * np.abs(ints).max(axis=0) / np.abs(exact).max(axis=0)
    return np.asarray(direction[:-1] / direction[-1])
