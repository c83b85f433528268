"""xᵀb and xᵀMx for every row x of a float matrix, as balls, at the speed of BLAS.

Both factors are cut into integer slices of a few bits, as for the Gram matrix, so that products of
slices are exact. Only the leading `depth` slices are kept, and what is left out goes into the radius.
"""

from math import ceil
from typing import Any

import numpy as np
from flint import arb

from kappa2_problems.exact.proof import precision
from kappa2_problems.model import Array
from kappa2_problems.reference.balls import objects

MAX_DEPTH = 32  # slices; the weight of the last stays within the range of float64
CHUNK_ENTRIES = 4096  # of the product at a time, so that its levels stay in cache


def forms(X: Array, powers: Array, B: Array, wanted_bits: int) -> Array:
    """For the rows x of X / 2**powers, whose entries are below 1: xᵀB for a vector of balls, xᵀBx for a matrix.

    The radii are about 2**-wanted_bits times the largest entry of B, if B's own allow it.
    """
    n, p = X.shape
    bits = (53 - (p * MAX_DEPTH).bit_length()) // 2
    depth = min(ceil((wanted_bits + 2 * p.bit_length() + 5) / bits), MAX_DEPTH)
    with precision(bits * (depth + 4)):
        slices, top, spread = _cut_balls(B, bits, depth)
        # Each of the p terms lacks the tail of x, the tail of B and at most `depth` products of slices.
        error = p**B.ndim * (spread + arb(2 * depth + 8) * arb(2) ** (-bits * depth))
        step = max(CHUNK_ENTRIES // slices.shape[-1], 64)
        pieces = (np.ldexp(X[start : start + step].astype(np.float64), -powers) for start in range(0, n, step))
        with np.errstate(under="ignore"):
            terms = np.hstack([_terms(_cut(piece, bits, depth), slices, bits, B.ndim == 2) for piece in pieces])
        total = np.full(n, arb(0, error), dtype=object)
        for term in terms[terms.any(axis=1)]:
            total += term
        return np.asarray(total * arb(2) ** top)


def _cut(values: Array, bits: int, depth: int) -> Array:
    """Use up values below 1 as integer slices; slice k has the weight 2**(-bits (k + 1))."""
    slices = np.empty((len(values), depth, values.shape[1]))
    for k in range(depth):
        values *= 2.0**bits
        slices[:, k] = whole = np.rint(values)
        values -= whole
        if not values.any():
            return slices[:, : k + 1]
    return slices


def _cut_balls(B: Array, bits: int, depth: int) -> tuple[Array, int, Any]:
    """The slices of B / 2**top, last first; top; and the largest radius in that unit."""
    mantissa, exponent = max(map(arb.abs_upper, B.flat)).man_exp()
    top = int(exponent) + mantissa.bit_length()
    scaled = (ball.mid().floor().unique_fmpz() for ball in B.ravel() * arb(2) ** (bits * depth - top))
    rest = objects(map(int, scaled))
    slices = np.empty((depth, B.size))
    for k in range(depth - 1):
        slices[k] = rest & ((1 << bits) - 1)
        rest >>= bits
    slices[-1] = rest
    return slices.reshape(depth, len(B), -1), top, max(map(arb.rad, B.flat)) / arb(2) ** top


def _terms(x: Array, B: Array, bits: int, quadratic: bool) -> Array:
    """Rows of floats whose exact sum is the form."""
    (n, count, p), (depth, _, width) = x.shape, B.shape
    # Level l sums the products of slices a and l − a, and has the weight 2**(-bits (l + 2)).
    levels, first = np.empty((depth, n, width)), 2
    for level in range(depth):
        pairs = B[depth - 1 - level :][:count].reshape(-1, width)
        np.matmul(x.reshape(n, count * p)[:, : len(pairs)], pairs, out=levels[level])
    if quadratic:
        # Short again, these times x are exact too. The weights start at 2**0.
        products = x @ _carried(levels, bits).transpose(1, 2, 0)
        levels, first = np.zeros((depth + count + 1, n)), 1
        for a in range(count):
            levels[a : a + depth + 2] += products[:, a].T
    digits = _carried(levels.reshape(-1, n), bits)
    # Two neighbouring digits fit in one float. The number of rows must not depend on the chunk.
    padded = np.zeros((2 * (depth // 2 + 3), n))
    padded[: len(digits)] = digits[: len(padded)]
    padded *= np.ldexp(1.0, -bits * (np.arange(len(padded)) + first - 2))[:, None]
    return np.asarray(padded[::2] + padded[1::2])


def _carried(levels: Array, bits: int) -> Array:
    """The same sums in digits of at most 2**(bits − 1), with two more on top."""
    digits = np.zeros((len(levels) + 2, *levels.shape[1:]))
    digits[2:] = levels
    carry = np.empty_like(levels[0])
    for k in range(len(digits) - 1, 0, -1):
        np.rint(np.multiply(digits[k], 2.0**-bits, out=carry), out=carry)
        digits[k - 1] += carry
        carry *= 2.0**bits
        digits[k] -= carry
    return digits
