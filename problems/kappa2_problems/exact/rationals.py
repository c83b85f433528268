"""flint's exact rationals, for answers that rest on a comparison: a sign, a tie or an active set."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from flint import arb, fmpq, fmpq_mat

from kappa2_problems.exact.integers import Exact, to_flint
from kappa2_problems.exact.proof import FIRST_PRECISION, Mpf, precision, to_mpf

Rational: TypeAlias = Any
Matrix: TypeAlias = Any


def rational(value: Fraction | float) -> Rational:
    return fmpq(*value.as_integer_ratio())


def matrix_of(array: Exact) -> Matrix:
    """A vector becomes a column."""
    ints = array.ints if array.ints.ndim == 2 else array.ints[:, None]
    return fmpq_mat(to_flint(ints)) * array.flint_unit


def block(array: Exact, rows: Sequence[int], columns: Sequence[int]) -> Matrix:
    return matrix_of(array[np.ix_(np.array(rows, dtype=int), np.array(columns, dtype=int))])


def column(values: Iterable[Rational]) -> Matrix:
    entries = list(values)
    return fmpq_mat(len(entries), 1, entries)


def mpfs(values: Iterable[Rational]) -> tuple[Mpf, ...]:
    with precision(FIRST_PRECISION):
        return tuple(to_mpf(arb(value)) for value in values)
