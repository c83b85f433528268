"""Huber regression at a given scale, in exact rationals.

Once it is known which residuals pass the cut c = threshold × scale, and on which side, the fit solves
X_inᵀX_in β = X_inᵀy_in + c X_outᵀ signs. Newton's method proposes such splits. One is accepted only
when the exact solution of its equations splits the rows in the same way, which is the optimality condition.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from flint import fmpq

from kappa2_problems.errors import InputError
from kappa2_problems.exact.data import fraction, regression
from kappa2_problems.exact.gram import gram
from kappa2_problems.exact.integers import Exact
from kappa2_problems.exact.proof import Mpf
from kappa2_problems.exact.rationals import Matrix, Rational, column, matrix_of, mpfs, rational
from kappa2_problems.exact.settings import size, within_limit
from kappa2_problems.model import Array
from kappa2_problems.reference.linear import LinearReference

OUTLIER_WEIGHT = fmpq(1, 2**60)  # stands in for zero while the inliers alone do not determine a step
STEP_BITS = 400  # a step is rounded to these, or the rationals would grow without end


@dataclass(frozen=True, eq=False)
class HuberReference:
    coef: tuple[Mpf, ...]
    objective: Mpf  # Σρ(r), in the units of y²: r²/2 within the cut c, and c|r| − c²/2 beyond
    outliers: list[int]  # the rows beyond the cut
    residuals: tuple[Mpf, ...] = field(repr=False)


def huber_reference(X: Any, y: Any, threshold: Any = 1.345, scale: Any = 1) -> HuberReference:
    """The exact minimiser of Σρ(r / scale), where ρ(z) is z²/2 up to the threshold and linear beyond it."""
    cut = rational(size("threshold", threshold) * size("scale", scale))
    X, y, _ = regression(X, y)
    p = within_limit("huber", X.shape[1])
    if (whole := LinearReference.of(X, y)).rank < p:
        raise InputError(f"The Huber fit is not unique: X has rank {whole.rank}, with {p} columns.")
    A, b = matrix_of(Exact.of(X)), matrix_of(Exact.of(y))
    coef = column(rational(fraction(value)) for value in whole.coef)
    for _ in range(100 + 20 * p):
        before = (b - A * coef).entries()
        sides = [(r > cut) - (r < -cut) for r in before]
        inliers = rows_fit(X, y, np.array(sides) == 0)
        hessian = matrix_of(inliers.gram[:p, :p])
        if inliers.rank < p:
            hessian += matrix_of(whole.gram[:p, :p]) * OUTLIER_WEIGHT
        clipped = [side * cut if side else r for side, r in zip(sides, before, strict=True)]
        step = hessian.solve(A.transpose() * column(clipped))
        # Times the common denominator, so that no residual has to be reduced to its lowest terms.
        whole_coef, unit = (coef + step).numer_denom()
        after, edge = (b * unit - A * whole_coef).entries(), cut * unit
        if inliers.rank == p and all(s * r >= edge if s else abs(r) <= edge for s, r in zip(sides, after, strict=True)):
            if rows_fit(X, y, np.array([abs(r) < edge for r in after])).rank < p:
                break
            outliers = [i for i, r in enumerate(after) if abs(r) > edge]
            objective, *residuals = mpfs([huber_objective(after, edge) / unit**2, *(r / unit for r in after)])
            return HuberReference(mpfs((coef + step).entries()), objective, outliers, tuple(residuals))
        if not any(step.entries()):
            break
        step = _shortened(step)
        coef += _shortened(step * _best_length(before, (A * step).entries(), cut))
    raise InputError(
        "No unique Huber fit was found: the residuals within threshold × scale are too few to determine "
        "the coefficients. Use a larger scale."
    )


def huber_objective(residuals: list[Rational], cut: Rational) -> Rational:
    return sum(r * r / 2 if abs(r) <= cut else cut * (abs(r) - cut / 2) for r in residuals)


def rows_fit(X: Array, y: Array, chosen: Array) -> LinearReference:
    """Least squares on the chosen rows, of which there may be none."""
    return LinearReference(gram(X, y, chosen.astype(np.float64)), int(chosen.sum()))


def _best_length(residuals: list[Rational], moves: list[Rational], cut: Rational) -> Rational:
    """The t that minimises Σρ(r − t × move), in floats: it only steers the search."""
    longest = max(map(abs, moves))
    r, q = np.array([float(r / cut) for r in residuals]), np.array([float(move / longest) for move in moves])
    low, high = 0.0, 1.0
    while np.clip(r - high * q, -1, 1) @ q > 0:
        low, high = high, 4 * high
    for _ in range(100):
        middle = (low + high) / 2
        low, high = (middle, high) if np.clip(r - middle * q, -1, 1) @ q > 0 else (low, middle)
    return rational(fraction(high)) * cut / longest


def _shortened(step: Matrix) -> Matrix:
    units = [fmpq(2) ** (value.p.bit_length() - value.q.bit_length() - STEP_BITS) for value in step.entries()]
    return column((value / unit).floor() * unit for value, unit in zip(step.entries(), units, strict=True))
