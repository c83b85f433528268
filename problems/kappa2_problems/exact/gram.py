"""The Gram matrix [X y]ᵀ W [X y], without any rounding.

Each column is scaled below 1 by a power of two and cut into integer slices of b bits. With
m × 2**(2b) ≤ 2**53, every sum of m products of slices is an integer that float64 holds, so BLAS
computes it exactly in any order, with or without fused multiply-add. Rows that need too many
slices, and decimal or rational data, are multiplied as big integers instead.
"""

from fractions import Fraction
from functools import reduce
from operator import add

import numpy as np

from kappa2_problems.exact.doubled import cut, exponents, two_product
from kappa2_problems.exact.integers import Exact, from_flint, side_by_side, symmetric, to_flint
from kappa2_problems.model import Array

CHUNK = 1024  # rows in one BLAS product: its slices stay in cache
MAX_SLICES = 15
BLOCK = 64 * CHUNK  # 64 chunks × 15 products of at most 2**53 cannot overflow int64
SMALLEST_WEIGHT = 2.0**-400  # times any entry that can be sliced, this stays clear of underflow


def gram(X: Array, y: Array, weights: Array | None = None) -> Exact:
    """For finite floats or Fractions, as `data.regression` gives them."""
    exact_input = any(array is not None and array.dtype == object for array in (X, y, weights))
    route = _by_integers if exact_input else _by_slices
    blocks = (slice(start, start + BLOCK) for start in range(0, len(X), BLOCK))
    return reduce(add, (route(X[rows], y[rows], _rows(weights, rows)) for rows in blocks))


def _rows(weights: Array | None, rows: slice | Array) -> Array | None:
    return None if weights is None else weights[rows]


def _by_integers(X: Array, y: Array, weights: Array | None) -> Exact:
    Z = side_by_side(Exact.of(X), Exact.of(y))
    left = right = to_flint(Z.ints)
    unit = Z.unit**2
    if weights is not None:
        w = Exact.of(weights)
        right, unit = to_flint(Z.ints * w.ints[:, None]), unit * w.unit
    return Exact(from_flint(left.transpose() * right), unit)


def _by_slices(X: Array, y: Array, weights: Array | None) -> Exact:
    n, q = len(X), X.shape[1] + 1
    m = min(n, CHUNK)
    bits = (53 - (m - 1).bit_length()) // 2
    powers = exponents(np.append(_column_maxima(X), np.abs(y).max()))
    scales = np.ldexp(1.0, -powers)[:, None]
    weight_power = 0 if weights is None else int(exponents(weights.max()))
    space = np.empty((1 if weights is None else 3, MAX_SLICES * q * m))
    chunks = _chunks(n, weights, weight_power, bits)
    levels = np.zeros((chunks[-1][1] + 2 * MAX_SLICES - 1, q, q), dtype=np.int64)
    depth = 1
    too_wide = np.zeros(n, dtype=bool)
    with np.errstate(under="ignore"):
        for rows, level in chunks:
            wide = too_wide[rows]
            Z = np.empty((q, len(wide)))
            Z[:-1], Z[-1] = X[rows].T, y[rows]
            _scale(Z, scales, wide)
            if weights is None:
                left = right = _cut(Z, bits, space[0], wide)
            else:
                w = np.ldexp(weights[rows].astype(np.float64), bits * level - weight_power)
                wide |= (w < SMALLEST_WEIGHT) & (weights[rows] > 0)
                right = _cut_product(Z, w, bits, space[1:], wide)
                left = _cut(Z, bits, space[0], wide)
            if wide.any():
                left[:, :, wide], too_wide[rows] = 0, wide
            depth = max(depth, level + _accumulate(levels[level:], left, right))

    def joined(levels: Array, shifts: Array) -> Array:
        total = reduce(lambda total, level: (total << bits) + level, levels.astype(object))
        return np.asarray(total << shifts.astype(object))

    shifts = powers - powers.min()
    unit = Fraction(2) ** (2 * int(powers.min()) + weight_power - bits * (depth + 1))
    total = Exact(symmetric(joined, levels[:depth], shifts[:, None] + shifts), unit)
    if too_wide.any():
        total += _by_integers(X[too_wide], y[too_wide], _rows(weights, too_wide))
    return total


def _chunks(n: int, weights: Array | None, weight_power: int, bits: int) -> list[tuple[slice | Array, int]]:
    """The rows of each product, and the level at which their weights start. Like weights need the fewest slices."""
    slices = [slice(start, start + CHUNK) for start in range(0, n, CHUNK)]
    if weights is None or n <= CHUNK:
        return [(rows, 0) for rows in slices]
    starts = np.where(weights > 0, (weight_power - np.frexp(weights)[1]) // bits, 0).astype(np.int16)
    order = np.argsort(starts, kind="stable")
    return [(order[rows] if starts.any() else rows, int(starts[order[rows.start]])) for rows in slices]


def _column_maxima(X: Array) -> Array:
    maxima = [np.abs(X[start : start + CHUNK].T, order="C").max(axis=1) for start in range(0, len(X), CHUNK)]
    return np.asarray(reduce(np.maximum, maxima))


def _scale(Z: Array, scales: Array, wide: Array) -> None:
    """Scale in place. An entry that underflows to zero marks its row; a subnormal one fails in `_cut`."""
    nonzero = Z != 0
    Z *= scales
    if (lost := nonzero & (Z == 0)).any():
        wide |= lost.any(axis=0)


def _cut(Z: Array, bits: int, space: Array, wide: Array) -> Array:
    """Use up Z, whose entries are below 1, as integer slices. Marks the rows of which some is left."""
    slices = cut(Z, bits, space[: MAX_SLICES * Z.size].reshape(MAX_SLICES, *Z.shape))
    if len(slices) == MAX_SLICES:
        wide |= Z.any(axis=0)
    return slices


def _cut_product(Z: Array, w: Array, bits: int, space: Array, wide: Array) -> Array:
    high, low = two_product(Z, w)
    # Past the first, which is zero for `low`, slices are at most 2**(bits - 1), so their sums fit.
    short, long = sorted((_cut(high, bits, space[0], wide), _cut(low, bits, space[1], wide)), key=len)
    long[: len(short)] += short
    return long


def _accumulate(levels: Array, left: Array, right: Array) -> int:
    """Add the product of slices i and j to level i + j. Returns the number of levels touched."""
    (a, q, m), b = left.shape, len(right)
    products = (left.reshape(-1, m) @ right.reshape(-1, m).T).astype(np.int64).reshape(a, q, b, q)
    for i in range(a):
        levels[i : i + b] += products[i].transpose(1, 0, 2)
    return len(left) + b - 1
