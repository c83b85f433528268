"""Sums and matrix-vector products in twice the precision of float64, on ordinary BLAS."""

from typing import TypeAlias

import numpy as np

from kappa2_problems.model import Array

MATRIX_BITS = 27  # two such slices, and a remainder in float64, give 107 bits
LOWEST_EXPONENT = -1000  # keeps 2**-exponent finite for columns of subnormal numbers

Halves: TypeAlias = tuple[Array, Array, Array]


def exponents(largest: Array) -> Array:
    """For each magnitude, an e with magnitude < 2**e."""
    return np.asarray(np.maximum(np.frexp(largest)[1], LOWEST_EXPONENT))


def column_powers(X: Array) -> Array:
    """For each column, the power of two just above its largest entry. Scaling by it is exact."""
    return exponents(np.maximum(X.max(axis=0), -X.min(axis=0)).astype(np.float64))


def two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """a + b rounded, and its exact rounding error (Knuth)."""
    total = a + b
    b_part = total - a
    error = b - b_part
    b_part -= total
    b_part += a
    error += b_part
    return total, error


def ordered_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The same in half the operations, where a is zero or |a| ≥ |b| (Dekker)."""
    total = a + b
    return total, b - (total - a)


def two_product(a: Array, b: Array) -> tuple[Array, Array]:
    """a × b rounded, and its exact rounding error, barring overflow and underflow (Dekker)."""
    return product_of_halves(halves(a), halves(b))


def halves(a: Array) -> Halves:
    """a, and two numbers of 26 bits that sum to it (Veltkamp)."""
    high = (2.0**27 + 1) * a
    high -= high - a
    return a, high, a - high


def product_of_halves(left: Halves, right: Halves) -> tuple[Array, Array]:
    (a, a_high, a_low), (b, b_high, b_low) = left, right
    product, error = a * b, a_high * b_high
    error -= product
    error += a_high * b_low
    error += a_low * b_high
    error += a_low * b_low
    return product, error


def doubled_sum(*terms: Array) -> tuple[Array, Array]:
    """The sum as high + low, where high is the sum rounded to float64."""
    high, low = two_sum(terms[0], terms[1])
    for term in terms[2:]:
        high, error = two_sum(high, term)
        low += error
    return two_sum(high, low)


def cut(values: Array, bits: int, slices: Array) -> Array:
    """Move values below 1 into as many of the integer slices as they need; slice k weighs 2**(-bits (k + 1)).

    What does not fit stays in `values`.
    """
    for k, whole in enumerate(slices):
        values *= 2.0**bits
        values -= np.rint(values, out=whole)
        if not (values[0, 0] or (values != 0).any()):
            return slices[: k + 1]
    return slices


def on_grid(values: Array, bits: int) -> Array:
    """Values below 1, rounded to multiples of 2**-bits."""
    shift = 1.5 * 2.0 ** (52 - bits)  # adding this pushes everything finer out of the mantissa
    rounded = values + shift
    rounded -= shift
    return rounded


def _slices(values: Array, bits: int, count: int) -> Array:
    """Values below 1 as `count` slices on ever finer grids, and what is left. They sum to the values."""
    parts = np.empty((count + 1, *values.shape))
    rest = values
    for k in range(count):
        parts[k] = on_grid(rest, bits * (k + 1))
        rest = np.subtract(rest, parts[k], out=parts[count])
    return parts


class SplitMatrix:
    """A matrix cut into slices whose products with a sliced vector are exact in any order of summation.

    A product comes back as high + low. Its error is about 2**-106 times the largest product of a
    column's largest entry and its factor.
    """

    def __init__(self, X: Array) -> None:
        self._exponents = column_powers(X)
        self._parts = _slices(X * np.ldexp(1.0, -self._exponents), MATRIX_BITS, 2)

    def times(self, v: Array) -> tuple[Array, Array]:
        scaled = np.ldexp(v.astype(np.float64), self._exponents)
        return _product(scaled, self._parts.transpose(0, 2, 1))

    def transposed_times(self, v: Array) -> tuple[Array, Array]:
        high, low = _product(v.astype(np.float64), self._parts)
        return np.ldexp(high, self._exponents), np.ldexp(low, self._exponents)


def _product(v: Array, parts: Array) -> tuple[Array, Array]:
    exponent = exponents(np.abs(v).max())
    v = np.ldexp(v, -exponent)
    bits = max(53 - MATRIX_BITS - len(v).bit_length(), 1)
    pieces = _slices(v, bits, -(-2 * MATRIX_BITS // bits))
    first, second = pieces @ parts[0], pieces @ parts[1]
    large = -(-MATRIX_BITS // bits)
    # Terms that are 2**-54 of the largest need no compensation.
    small = first[-1] + second[large:].sum(axis=0) + v @ parts[2]
    high, low = doubled_sum(*first[:-1], *second[:large], small)
    return np.ldexp(high, exponent), np.ldexp(low, exponent)
