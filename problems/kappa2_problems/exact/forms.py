"""xᵀb and xᵀMx for every row x of a float matrix, with error bounds, at the speed of BLAS.

Both factors are cut into integer slices of a few bits, as for the Gram matrix, so that products of
slices are exact. With β = 2**bits, slice k weighs β**-(k + 1), and level l sums the products that weigh
β**-l. Only the leading `depth` slices are kept, and what is left out goes into the bound.
"""

from functools import cache, partial
from itertools import compress
from math import ceil, inf, ldexp
from typing import Any

import numpy as np
from flint import arb, arb_mat

from kappa2_problems.exact.doubled import cut, ordered_sum, two_sum
from kappa2_problems.exact.triples import ROUNDING, Triples
from kappa2_problems.model import Array

LEAST_BITS = 18  # of a slice, with 2,000 columns
MOST_BITS = 600  # that may be wanted; the weight of the last level stays within the range of float64
CHUNK_ENTRIES = 24_000  # of X at a time, so that the levels of the product stay in cache


class Factor:
    """A column b or a symmetric matrix M of balls, for rows whose entries are below 2**powers."""

    def __init__(self, balls: Any, powers: Array, quadratic: bool) -> None:
        p, middle = len(powers), balls.mid()
        self._powers, self._quadratic = powers + 1, quadratic
        # M's upper triangle, doubled off the diagonal, has the same form.
        used = np.arange(p)[:, None] <= np.arange(p) if quadratic else np.ones((p, 1))
        self._rows, self._columns = i, j = np.nonzero(used)
        entries = compress(middle.entries(), used.ravel().tolist())
        self._mantissas, exponents = (list(map(int, part)) for part in zip(*map(arb.man_exp, entries), strict=True))
        self._exponents = self._powers[i] + quadratic * (self._powers[j] + (i != j)) + exponents
        lengths = np.array(list(map(int.bit_length, self._mantissas)))
        # In units of 2**top, the entries are below 1/2, for rows that are too.
        self.top = int(max((lengths + self._exponents)[lengths > 0].tolist(), default=0)) + 1
        halves = arb_mat(1, p, np.ldexp(0.5, powers).tolist())  # of the sizes, which may be past the largest float
        spread = halves * (balls - middle)
        spread = (8 * spread * halves.transpose() if quadratic else 2 * spread)[0, 0]
        self.radius = float(spread.rad() * arb((1, -self.top))) if spread.is_finite() else inf

    def times(self, X: Array, wanted_bits: int) -> Triples:
        """The forms of the rows of X. The slices leave out less than 2**(top − wanted_bits)."""
        n, p = X.shape
        most = ceil((wanted_bits + 2 * p.bit_length() + 7) / LEAST_BITS)
        # A level sums at most p × depth products of two slices, each of which is at most β/2.
        bits = (54 - (p * most).bit_length()) // 2
        # In units of β**-depth, a term loses under 1 to the tails of x and of the factor. For each slice of x,
        # it loses under 1/2 to the levels left out, and 1/2 to rounding in the last one.
        lost = len(self._rows) * (most + 1)
        depth = max(ceil((wanted_bits + lost.bit_length()) / bits), 2)
        stacked = cache(partial(_stacked, self._slices(bits, depth), bits))
        step = min(max(CHUNK_ENTRIES // p, 64), n)
        space, levels = np.empty(depth * p * step), np.zeros((depth + 2, n))
        scales = np.ldexp(1.0, -self._powers)[:, None]
        with np.errstate(under="ignore"):
            for start in range(0, n, step):
                rows = np.multiply(X[start : start + step].T, scales, order="C")
                x = cut(rows, bits, space[: depth * rows.size].reshape(depth, *rows.shape))
                if self._quadratic:
                    _add_quadratic(stacked(len(x)), x, bits, levels[:, start : start + step])
                else:
                    levels[2:-1, start : start + step] = stacked(len(x)) @ x.reshape(-1, x.shape[-1])
        return _total(levels, bits, self.top, self.radius + ldexp(lost, -bits * depth))

    def _slices(self, bits: int, depth: int) -> Array:
        """The transposed slices of the factor, and zeros where a negative index lands."""
        size, half, p = bits * depth, 1 << (bits - 1), len(self._powers)
        offset = sum(half << (bits * k) for k in range(depth))  # makes each digit one from −half to half
        width, shifts = size // 8 + 8, (self._exponents + size - self.top).tolist()
        whole = [(m << e if e > 0 else m >> -e) + offset for m, e in zip(self._mantissas, shifts, strict=True)]
        data = b"".join([value.to_bytes(width, "little") for value in whole])
        words = np.ndarray((width - 7, len(whole)), "<i8", data, strides=(1, width))
        starts = bits * np.arange(depth)[::-1]
        digits = words[starts // 8] >> (starts % 8)[:, None]
        digits[1:] &= 2 * half - 1
        slices = np.zeros((2 * depth - 1, p if self._quadratic else 1, p))
        slices[:depth, self._columns, self._rows] = digits - half
        return slices


def _add_quadratic(stacked: Array, x: Array, bits: int, levels: Array) -> None:
    (count, p, m), depth = x.shape, len(levels) - 2
    digits = np.empty((depth + 1, p, m))
    digits[:2] = 0
    np.matmul(stacked, x.reshape(-1, m), out=digits[2:].reshape(-1, m))
    _carry(digits, bits)  # short again, these times x are exact too
    for a in range(count):
        levels[a + 1 :] += np.einsum("lpm,pm->lm", digits[: depth + 1 - a], x[a]) * 2.0 ** (-bits * (a + 1))


def _stacked(slices: Array, bits: int, count: int) -> Array:
    """Block (l, a) is slice l − a, so that one product with `count` slices of x gives every level.

    The last level is added to the one before it: what rounding takes from their sum is as small as what is left out.
    """
    levels = np.arange((len(slices) + 1) // 2)
    blocks = slices[levels[:, None] - np.arange(count)] * np.ldexp(1.0, -bits * (levels + 2))[:, None, None, None]
    blocks[-2] += blocks[-1]
    return np.asarray(blocks[:-1].transpose(0, 2, 1, 3).reshape(-1, count * slices.shape[2]))


def _carry(levels: Array, bits: int) -> None:
    """The same sums, with level l at most half of β**-(l − 1)."""
    carry = np.empty_like(levels[0])
    for k in range(len(levels) - 1, 0, -1):
        shift = ldexp(1.5, 52 - bits * (k - 1))  # pushes all that is finer than the level above out of the mantissa
        np.add(levels[k], shift, out=carry)
        carry -= shift
        levels[k] -= carry
        levels[k - 1] += carry


def _total(levels: Array, bits: int, power: int, radius: float) -> Triples:
    _carry(levels, bits)
    levels[: len(levels) // 2 * 2 : 2] += levels[1::2]  # exact, but for a sixteenth of β**-depth in the last
    high, *rest = levels[::2][::-1]
    middle = low = np.zeros_like(high)
    for term in rest:  # zero, or about twice all those after it, so that nothing cancels
        high, carry = ordered_sum(term, high)
        middle, carry = two_sum(carry, middle)
        low = low + carry
    return Triples.summed(high, middle, low, power, radius + ROUNDING * np.abs(high))
