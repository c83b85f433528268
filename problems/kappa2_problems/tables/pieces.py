"""Exact columns held as a few columns of floats, so that `gram` multiplies them at the speed of BLAS."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import reduce
from math import gcd, lcm
from operator import add
from typing import NamedTuple

import numpy as np

from kappa2_problems.exact.gram import gram
from kappa2_problems.exact.integers import Exact
from kappa2_problems.model import Array

WORD_BITS = 16
WORDS = 3  # in a piece: float64 holds 48 bits exactly
MAX_DENOMINATOR_BITS = 1200  # enough for 30 digits of the smallest float
QUOTIENT_BITS = 320
PRIME = 3_141_592_653_589_793_239  # fits a machine word, and has no pattern in base 2 or 10 that data could share


class Pieces(NamedTuple):
    """The column Σ floats[k] × units[k]. Each piece of a number has that number's sign."""

    floats: Array
    units: Sequence[Fraction] = (Fraction(1),)

    @classmethod
    def of_words(cls, words: Array, signs: Array, unit: Fraction) -> "Pieces":
        """From a row of 16-bit words for each magnitude, the lowest first."""
        used = np.flatnonzero(np.bitwise_or.reduce(words, axis=0))
        starts = range(used[0], used[-1] + 1, WORDS) if used.size else [0]
        places = 2.0 ** (WORD_BITS * np.arange(WORDS))
        parts = (words[:, start : start + WORDS] for start in starts)
        floats = np.array([part @ places[: part.shape[1]] * signs for part in parts])
        return cls(floats, [unit * 2 ** (WORD_BITS * start) for start in starts])

    @classmethod
    def of(cls, column: Exact) -> "Pieces":
        sizes = np.abs(column.ints)
        count = sizes.max().bit_length() // WORD_BITS + 1
        words = np.frombuffer(b"".join([size.to_bytes(2 * count, "little") for size in sizes]), "<u2")
        return cls.of_words(words.reshape(-1, count), np.where(column.ints < 0, -1, 1), column.unit)

    def exact(self) -> Exact:
        def piece(floats: Array, unit: Fraction) -> Exact:
            if (np.abs(floats) < 2**63).all() and ((whole := floats.astype(np.int64)) == floats).all():
                return Exact(whole.astype(object), unit)
            return Exact((exact := Exact.of(floats)).ints, exact.unit * unit)

        return reduce(add, map(piece, self.floats, self.units))

    def minus(self, floats: Array) -> Array:
        """The exact differences, rounded."""
        rest = self.exact() - Exact.of(floats)
        return np.asarray(rest.ints * rest.unit.numerator / rest.unit.denominator, dtype=np.float64)

    def fractions(self) -> Array:
        exact = self.exact()
        return np.asarray(np.frompyfunc(Fraction, 2, 1)(exact.ints * exact.unit.numerator, exact.unit.denominator))


class Block(NamedTuple):
    """Some rows of a model."""

    X: list[Pieces]
    y: Pieces
    weights: Pieces | None = None
    offset: Pieces | None = None


def over_one_unit(rationals: Array) -> Pieces:
    """Exactly, unless the common denominator is out of reach, as after dividing by a column.

    Then each number moves by about 2**-250 of the largest, to one with the same residue modulo `PRIME`.
    That leaves the rank modulo `PRIME` as it was.
    """
    tops, bottoms = (np.array([int(getattr(value, part)) for value in rationals], dtype=object) for part in "pq")
    common = 1
    for bottom in set(bottoms):
        if (common := lcm(common, bottom)).bit_length() > MAX_DENOMINATOR_BITS:
            break
    else:
        return Pieces.of(Exact(tops * (common // bottoms), Fraction(1, common)))
    largest = max(top.bit_length() - bottom.bit_length() for top, bottom in zip(tops, bottoms, strict=True) if top)
    tops = tops << (bits := max(QUOTIENT_BITS - largest, 0))
    inverses = {bottom: pow(bottom, -1, PRIME) for bottom in set(bottoms)}
    ints = tops // bottoms
    ints += (tops * np.array([inverses[bottom] for bottom in bottoms], dtype=object) - ints) % PRIME
    return Pieces.of(Exact(ints, Fraction(1, 2**bits)))


def gram_of(blocks: Iterable[Block]) -> Exact:
    """[X y]ᵀ W [X y]: that of all the pieces, with the rows and columns of each column's pieces added up."""
    return reduce(add, (part for block in blocks for part in _grams([*block.X, block.y], block.weights)))


def _grams(columns: list[Pieces], weights: Pieces | None) -> Iterable[Exact]:
    Z = np.vstack([column.floats for column in columns]).T
    units = [unit for column in columns for unit in column.units]
    common = Fraction(gcd(*(unit.numerator for unit in units)), lcm(*(unit.denominator for unit in units)))
    factors = np.array([int(unit / common) for unit in units], dtype=object)
    starts = np.cumsum([0, *(len(column.units) for column in columns[:-1])])
    for w, unit in zip(*weights, strict=True) if weights else [(None, Fraction(1))]:
        if w is None or w.any():
            G = gram(Z[:, :-1], Z[:, -1], w)
            rows = np.add.reduceat(G.ints * factors[:, None], starts)
            yield Exact(np.add.reduceat(rows * factors, starts, axis=1), G.unit * common**2 * unit)
