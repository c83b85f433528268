"""The least-squares fit in plain mpmath: slow, short, and sharing no arithmetic with the proven route.

The data is scaled to integers, so that `fdot` gives the exact Gram matrix and fraction-free
elimination the exact rank. The values are confirmed by doubling the precision, not proven.
"""

from dataclasses import dataclass
from math import lcm
from typing import Any

from mpmath import mp

from kappa2_problems.exact.data import fraction, regression

AGREED_BITS = 120


@dataclass(frozen=True)
class PlainReference:
    coef: tuple[Any, ...]
    se: tuple[Any, ...]
    rss: Any
    rank: int


def plain_reference(X: Any, y: Any, weights: Any = None) -> PlainReference:
    X, y, weights = regression(X, y, weights)
    p, context = X.shape[1], mp.clone()
    columns, scale = _integers([*X.T, y])
    (w,), weight_scale = _integers([[1] * len(y) if weights is None else weights])
    width = max(abs(value).bit_length() for column in columns for value in column)
    context.prec = 2 * width + max(w).bit_length() + len(y).bit_length() + 2 * AGREED_BITS
    weighted = [[a * b for a, b in zip(w, column, strict=True)] for column in columns]
    G = [[int(context.fdot(a, b)) for b in columns] for a in weighted]
    pivots = _pivots(G)
    basis = [j for j in pivots if j < p]
    values = _confirmed(context, G, basis)
    coef, variances = values[:p], values[p:-1]
    rss = values[-1] if p in pivots else context.zero
    df = sum(map(bool, w)) - len(basis)
    se = [context.sqrt(variance * rss / df) if df else context.nan for variance in variances]
    rss /= scale**2 * weight_scale
    return PlainReference(tuple(map(_export, coef)), tuple(map(_export, se)), _export(rss), len(basis))


def _integers(columns: list[Any]) -> tuple[list[list[int]], int]:
    exact = [[fraction(value) for value in column] for column in columns]
    scale = lcm(*{value.denominator for column in exact for value in column})
    return [[int(value * scale) for value in column] for column in exact], scale


def _pivots(G: list[list[int]]) -> list[int]:
    """The columns that do not depend on earlier ones, by Bareiss's elimination."""
    G, pivots, previous = [row[:] for row in G], [], 1
    for k in range(len(G)):
        if G[k][k]:
            for i in range(k + 1, len(G)):
                for j in range(i, len(G)):
                    G[i][j] = (G[k][k] * G[i][j] - G[k][i] * G[k][j]) // previous
            pivots.append(k)
            previous = G[k][k]
    return pivots


def _confirmed(context: Any, G: list[list[int]], basis: list[int]) -> list[Any]:
    """Double the precision until each value either stays put or, being zero, shrinks with the noise."""
    before = None
    while True:
        try:
            now = _solve(context, G, basis)
        except ZeroDivisionError:
            now = None
        if before and now:
            pairs = list(zip(before, now, strict=True))
            steady = [abs(a - b) <= context.ldexp(abs(b), -AGREED_BITS) for a, b in pairs]
            noise = [abs(b) <= context.ldexp(abs(a), -context.prec // 4) for a, b in pairs]
            if all(a or b for a, b in zip(steady, noise, strict=True)):
                return [value if kept else context.zero for value, kept in zip(now, steady, strict=True)]
        before = now
        context.prec *= 2


def _solve(context: Any, G: list[list[int]], basis: list[int]) -> list[Any]:
    """The minimum-norm coefficients, the diagonal of (XᵀWX)⁺ and the RSS."""
    p = len(G) - 1
    if not basis:
        return [context.zero] * (2 * p) + [context.mpf(G[p][p])]
    square = context.matrix([[G[i][j] for j in basis] for i in basis])
    right = context.matrix([G[i][p] for i in basis])
    if len(basis) == p:
        coef, inverse = context.lu_solve(square, right), context.inverse(square)
    else:
        C = context.matrix([G[i][:p] for i in basis])
        lift = C.T * context.inverse(C * C.T)
        coef, inverse = lift * right, lift * square * lift.T
    rss = G[p][p] - context.fdot(coef, G[p][:p])
    return [*coef, *(inverse[j, j] for j in range(p)), rss]


def _export(value: Any) -> Any:
    return mp.mpf(value, prec=AGREED_BITS - 8)
